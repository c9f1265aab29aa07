import com.azure.messaging.servicebus.ServiceBusMessage;
import com.azure.messaging.servicebus.ServiceBusReceivedMessage;
import com.azure.messaging.servicebus.administration.models.CreateQueueOptions;
import com.azure.messaging.servicebus.administration.models.CreateSubscriptionOptions;
import com.azure.messaging.servicebus.models.DeadLetterOptions;
import java.util.List;

class RoutingScenarios extends Scenarios {
    RoutingScenarios() {
        scenario("forwarding", bus -> {
            var target = bus.queue();
            var middle = bus.queue(new CreateQueueOptions().setForwardTo(target.name));
            var topic = bus.topic();
            bus.admin.createSubscription(
                    topic.name, "onward", new CreateSubscriptionOptions().setForwardTo(middle.name));
            topic.send("a", "b", "c");
            hasBodies(target.consume(3), "a", "b", "c");
            eventually(middle::total, 0L);
        });

        scenario("dead-letter-forwarding", bus -> {
            var target = bus.queue();
            var queue = bus.queue(new CreateQueueOptions().setForwardDeadLetteredMessagesTo(target.name));
            queue.send("a");
            var receiver = queue.receiver();
            receiver.deadLetter(takeOne(receiver), new DeadLetterOptions().setDeadLetterReason("Invalid"));
            var forwarded = target.consume(1).get(0);
            equal(
                    List.of(forwarded.getDeadLetterReason(), forwarded.getDeadLetterSource()),
                    List.of("Invalid", queue.name));
        });

        scenario("partitioning", bus -> {
            var queue = bus.queue(new CreateQueueOptions().setPartitioningEnabled(true));
            queue.send(numbered(32));
            equal(queue.total(), 32L);
            equal(partitionsOf(queue.consume(32)), 16L);
            for (var text : numbered(5)) queue.sender.sendMessage(new ServiceBusMessage(text).setPartitionKey("key"));
            var keyed = queue.consume(5);
            hasBodies(keyed, numbered(5));
            equal(partitionsOf(keyed), 1L);
        });
    }

    private static long partitionsOf(List<ServiceBusReceivedMessage> messages) {
        return messages.stream()
                .map(message -> message.getSequenceNumber() >> 48)
                .distinct()
                .count();
    }
}
