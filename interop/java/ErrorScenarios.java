import com.azure.core.amqp.exception.AmqpErrorCondition;
import com.azure.core.exception.ClientAuthenticationException;
import com.azure.core.exception.ResourceNotFoundException;
import com.azure.messaging.servicebus.ServiceBusFailureReason;
import com.azure.messaging.servicebus.administration.models.CreateQueueOptions;
import com.azure.messaging.servicebus.administration.models.EntityStatus;

class ErrorScenarios extends Scenarios {
    ErrorScenarios() {
        scenario("missing-entity", bus -> {
            var queue = new Queue(bus, "missing", bus.clients);
            refused(ServiceBusFailureReason.MESSAGING_ENTITY_NOT_FOUND, () -> queue.send("a"));
            refused(AmqpErrorCondition.NOT_FOUND, () -> queue.consume(1));
            refused(ResourceNotFoundException.class, () -> bus.admin.getQueue("missing"));
        });

        scenario("wrong-key", bus -> {
            var queue = bus.queue();
            var wrong = Bus.withKey("RootManageSharedAccessKey", "wrong");
            refused(
                    ServiceBusFailureReason.UNAUTHORIZED,
                    () -> queue.through(Bus.newClients(wrong)).send("a"));
            refused(
                    ClientAuthenticationException.class,
                    () -> Bus.newAdmin(wrong).getQueue(queue.name));
        });

        scenario("message-too-large", bus -> {
            var queue = bus.queue();
            refused(ServiceBusFailureReason.MESSAGE_SIZE_EXCEEDED, () -> queue.send("x".repeat(300_000)));
            queue.send("small");
            hasBodies(queue.peek(), "small");
        });

        scenario("full-queue", bus -> {
            var queue = bus.queue(new CreateQueueOptions().setMaxSizeInMegabytes(1));
            var text = "x".repeat(250_000);
            queue.send(text, text, text, text);
            refused(ServiceBusFailureReason.QUOTA_EXCEEDED, () -> queue.send(text));
            queue.consume(1);
            queue.send(text);
        });

        scenario("status", bus -> {
            var queue = bus.queue();
            queue.send("before");
            queue.update(properties -> properties.setStatus(EntityStatus.SEND_DISABLED));
            refused(ServiceBusFailureReason.MESSAGING_ENTITY_DISABLED, () -> queue.send("refused"));
            queue.update(properties -> properties.setStatus(EntityStatus.RECEIVE_DISABLED));
            queue.send("after");
            refused(AmqpErrorCondition.ENTITY_DISABLED_ERROR, () -> queue.consume(1));
            queue.update(properties -> properties.setStatus(EntityStatus.ACTIVE));
            hasBodies(queue.consume(2), "before", "after");
        });
    }
}
