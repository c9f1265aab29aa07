import com.azure.messaging.servicebus.ServiceBusMessage;
import com.azure.messaging.servicebus.ServiceBusReceivedMessage;
import com.azure.messaging.servicebus.administration.models.CreateQueueOptions;
import com.azure.messaging.servicebus.models.AbandonOptions;
import com.azure.messaging.servicebus.models.DeadLetterOptions;
import com.azure.messaging.servicebus.models.ServiceBusMessageState;
import com.azure.messaging.servicebus.models.ServiceBusReceiveMode;
import java.util.Arrays;
import java.util.List;
import java.util.Map;

class QueueScenarios extends Scenarios {
    QueueScenarios() {
        scenario("send-and-complete", bus -> {
            var queue = bus.queue();
            queue.send("a", "b", "c");
            var messages = queue.consume(3);
            hasBodies(messages, "a", "b", "c");
            equal(
                    messages.stream()
                            .map(ServiceBusReceivedMessage::getSequenceNumber)
                            .toList(),
                    List.of(1L, 2L, 3L));
            equal(messages.get(0).getDeliveryCount(), 0L);
            hasBodies(queue.peek());
        });

        scenario("batch", bus -> {
            var queue = bus.queue();
            var batch = queue.sender.createMessageBatch();
            var sent = Arrays.stream(numbered(1000))
                    .map(number -> number + "x".repeat(5000))
                    .takeWhile(text -> batch.tryAddMessage(new ServiceBusMessage(text)))
                    .toArray(String[]::new);
            expect(sent.length > 40 && sent.length < 1000, "a full batch held " + sent.length);
            queue.sender.sendMessages(batch);
            hasBodies(queue.consume(sent.length), sent);
        });

        scenario("receive-and-delete", bus -> {
            var queue = bus.queue();
            queue.send("a", "b", "c");
            var receiver = bus.own(queue.receivers()
                    .receiveMode(ServiceBusReceiveMode.RECEIVE_AND_DELETE)
                    .buildClient());
            hasBodies(take(receiver, 2), "a", "b");
            hasBodies(queue.peek(), "c");
        });

        scenario("abandon", bus -> {
            var queue = bus.queue();
            queue.send("a", "b");
            var receiver = queue.receiver();
            var first = takeOne(receiver);
            receiver.abandon(first, new AbandonOptions().setPropertiesToModify(Map.of("try", 2)));
            var again = takeOne(receiver);
            equal(
                    List.of(
                            textOf(again),
                            again.getDeliveryCount(),
                            again.getApplicationProperties().get("try")),
                    List.of("a", 1L, 2));
            expect(!again.getLockToken().equals(first.getLockToken()), "the lock token was used again");
        });

        scenario("defer", bus -> {
            var queue = bus.queue();
            queue.send("later", "now");
            var receiver = queue.receiver();
            var first = takeOne(receiver);
            receiver.defer(first);
            hasBodies(queue.consume(1), "now");
            equal(queue.peek().get(0).getState(), ServiceBusMessageState.DEFERRED);
            var deferred = receiver.receiveDeferredMessage(first.getSequenceNumber());
            equal(textOf(deferred), "later");
            receiver.complete(deferred);
            hasBodies(queue.peek());
        });

        scenario("dead-letter", bus -> {
            var queue = bus.queue();
            queue.send("explained", "unexplained");
            var receiver = queue.receiver();
            var messages = take(receiver, 2);
            var options =
                    new DeadLetterOptions().setDeadLetterReason("Invalid").setDeadLetterErrorDescription("No address");
            receiver.deadLetter(messages.get(0), options);
            receiver.deadLetter(messages.get(1));
            var dead = queue.deadLetters().consume(2);
            hasBodies(dead, "explained", "unexplained");
            equal(dead.get(0).getDeadLetterReason(), "Invalid");
            equal(dead.get(0).getDeadLetterErrorDescription(), "No address");
            equal(dead.get(1).getDeadLetterReason(), null);
            hasBodies(queue.peek());
        });

        scenario("delivery-limit", bus -> {
            var queue = bus.queue(new CreateQueueOptions().setMaxDeliveryCount(3));
            queue.send("poison");
            var receiver = queue.receiver();
            for (long earlierDeliveries = 0; earlierDeliveries < 3; earlierDeliveries++) {
                var message = takeOne(receiver);
                equal(message.getDeliveryCount(), earlierDeliveries);
                receiver.abandon(message);
            }
            equal(queue.deadLetters().consume(1).get(0).getDeadLetterReason(), "MaxDeliveryCountExceeded");
        });

        scenario("peek", bus -> {
            var queue = bus.queue();
            queue.send("a", "b", "c");
            var receiver = queue.receiver();
            hasBodies(receiver.peekMessages(2), "a", "b");
            hasBodies(receiver.peekMessages(2), "c");
            hasBodies(receiver.peekMessages(2));
            equal(textOf(receiver.peekMessage(2)), "b");
            equal(takeOne(receiver).getDeliveryCount(), 0L);
        });
    }
}
