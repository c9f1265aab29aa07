import com.azure.core.amqp.AmqpRetryOptions;
import com.azure.core.amqp.exception.AmqpErrorCondition;
import com.azure.messaging.servicebus.ServiceBusFailureReason;
import com.azure.messaging.servicebus.ServiceBusMessage;
import com.azure.messaging.servicebus.ServiceBusReceiverClient;
import com.azure.messaging.servicebus.administration.models.CreateQueueOptions;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.TimeoutException;

class SessionScenarios extends Scenarios {
    SessionScenarios() {
        scenario("session-by-id", bus -> {
            var queue = queueWith(bus, "a1", "b1", "a2", "b2", "a3");
            hasBodies(take(queue.session("a"), 3), "a1", "a2", "a3");
            var rival = queue.through(Bus.newClients(Bus.CONNECTION_STRING));
            refused(AmqpErrorCondition.SESSION_CANNOT_BE_LOCKED, () -> rival.session("a"));
            refused(UnsupportedOperationException.class, () -> queue.send("no session"));
        });

        scenario("next-session", bus -> {
            var queue = queueWith(bus, "a1", "b1");
            for (var id : List.of("a", "b")) {
                var receiver = bus.own(queue.sessions().acceptNextSession());
                equal(receiver.getSessionId(), id);
                hasBodies(take(receiver, 1), id + "1");
            }
            var brief = new AmqpRetryOptions().setMaxRetries(0).setTryTimeout(Duration.ofSeconds(3));
            var impatient = queue.through(Bus.newClients(Bus.CONNECTION_STRING).retryOptions(brief));
            refused(TimeoutException.class, () -> impatient.sessions().acceptNextSession());
        });

        scenario("session-state", bus -> {
            var queue = queueWith(bus);
            var state = new byte[] {1, 2};
            try (var first = queue.session("a")) {
                equal(first.getSessionState(), null);
                first.setSessionState(state);
            }
            var second = acceptWhenFree(queue, "a");
            equal(second.getSessionState(), state);
            second.setSessionState(null);
            equal(second.getSessionState(), null);
        });

        scenario("session-lock", bus -> {
            var queue = queueWith(bus, "a completed", "a held too long");
            var receiver = queue.session("a");
            var messages = take(receiver, 2);
            var firstExpiry = receiver.renewSessionLock();
            bus.advanceMinutes(3);
            equal(Duration.between(firstExpiry, receiver.renewSessionLock()).toMinutes(), 3L);
            bus.advanceMinutes(3);
            receiver.complete(messages.get(0));
            bus.advanceMinutes(3);
            refused(ServiceBusFailureReason.SESSION_LOCK_LOST, receiver::renewSessionLock);
            var again =
                    takeOne(queue.through(Bus.newClients(Bus.CONNECTION_STRING)).session("a"));
            equal(List.of(textOf(again), again.getDeliveryCount()), List.of("a held too long", 1L));
        });
    }

    /** The first letter of each text names its session. */
    static Queue queueWith(Bus bus, String... texts) {
        var queue = bus.queue(new CreateQueueOptions().setSessionRequired(true).setLockDuration(Duration.ofMinutes(5)));
        for (var text : texts) queue.sender.sendMessage(new ServiceBusMessage(text).setSessionId(text.substring(0, 1)));
        return queue;
    }

    /**
     * The SDK's close returns before the link has gone, but the next available session is one that is
     * free.
     */
    private static ServiceBusReceiverClient acceptWhenFree(Queue queue, String id) {
        queue.sender.sendMessage(new ServiceBusMessage("wake").setSessionId(id));
        return queue.bus.own(queue.sessions().acceptNextSession());
    }
}
