import com.azure.core.util.IterableStream;
import com.azure.messaging.servicebus.ServiceBusFailureReason;
import com.azure.messaging.servicebus.ServiceBusMessage;
import com.azure.messaging.servicebus.administration.models.CreateQueueOptions;
import com.azure.messaging.servicebus.models.ServiceBusMessageState;
import java.time.Duration;
import java.util.List;
import java.util.function.Consumer;

class TimeScenarios extends Scenarios {
    TimeScenarios() {
        scenario("lock-renewal", bus -> {
            var queue = bus.queue(new CreateQueueOptions().setLockDuration(Duration.ofMinutes(5)));
            queue.send("a");
            var receiver = queue.receiver();
            var message = takeOne(receiver);
            var firstExpiry = message.getLockedUntil();
            bus.advanceMinutes(3);
            equal(
                    Duration.between(firstExpiry, receiver.renewMessageLock(message))
                            .toMinutes(),
                    3L);
            bus.advanceMinutes(3);
            receiver.complete(message);
            hasBodies(queue.peek());
        });

        scenario("lock-expiry", bus -> {
            var queue = bus.queue();
            queue.send("a");
            var receiver = queue.receiver();
            var message = takeOne(receiver);
            bus.advanceMinutes(2);
            refused(ServiceBusFailureReason.MESSAGE_LOCK_LOST, () -> receiver.renewMessageLock(message));
            refused(ServiceBusFailureReason.MESSAGE_LOCK_LOST, () -> receiver.complete(message));
            equal(queue.consume(1).get(0).getDeliveryCount(), 1L);
        });

        scenario("time-to-live", bus -> {
            var queue = bus.queue(new CreateQueueOptions()
                    .setDefaultMessageTimeToLive(Duration.ofHours(1))
                    .setDeadLetteringOnMessageExpiration(true));
            queue.sender.sendMessage(new ServiceBusMessage("brief").setTimeToLive(Duration.ofMinutes(1)));
            queue.send("lasting");
            bus.advanceMinutes(2);
            var lasting = queue.consume(1).get(0);
            equal(textOf(lasting), "lasting");
            equal(Duration.between(lasting.getEnqueuedTime(), lasting.getExpiresAt()), Duration.ofHours(1));
            equal(queue.deadLetters().consume(1).get(0).getDeadLetterReason(), "TTLExpiredException");
        });

        scenario("scheduling", bus -> {
            var queue = bus.queue();
            var due = bus.now().plusMinutes(5);
            var both = List.of(new ServiceBusMessage("kept"), new ServiceBusMessage("cancelled"));
            var numbers = IterableStream.of(queue.sender.scheduleMessages(both, due)).stream()
                    .toList();
            queue.sender.cancelScheduledMessage(numbers.get(1));
            queue.sender.sendMessage(new ServiceBusMessage("sent").setScheduledEnqueueTime(due.plusSeconds(1)));
            hasBodies(queue.peek(), "kept", "sent");
            equal(queue.peek().get(0).getState(), ServiceBusMessageState.SCHEDULED);
            queue.send("at once");
            bus.advanceMinutes(6);
            hasBodies(queue.consume(3), "at once", "kept", "sent");
            hasBodies(queue.peek());
        });

        scenario("duplicates", bus -> {
            var queue = bus.queue(new CreateQueueOptions()
                    .setDuplicateDetectionRequired(true)
                    .setDuplicateDetectionHistoryTimeWindow(Duration.ofMinutes(5)));
            Consumer<String> send = text -> queue.sender.sendMessage(new ServiceBusMessage(text).setMessageId("same"));
            send.accept("first");
            send.accept("repeat");
            bus.advanceMinutes(6);
            send.accept("after the window");
            hasBodies(queue.peek(), "first", "after the window");
        });

        scenario("auto-delete", bus -> {
            var options = new CreateQueueOptions().setAutoDeleteOnIdle(Duration.ofMinutes(5));
            var idle = bus.queue(options);
            var used = bus.queue(options);
            bus.advanceMinutes(3);
            used.send("a");
            bus.advanceMinutes(3);
            eventually(() -> bus.admin.getQueueExists(idle.name), false);
            hasBodies(used.peek(), "a");
        });
    }
}
