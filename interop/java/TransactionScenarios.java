import com.azure.messaging.servicebus.ServiceBusMessage;
import com.azure.messaging.servicebus.models.AbandonOptions;
import com.azure.messaging.servicebus.models.CompleteOptions;
import com.azure.messaging.servicebus.models.DeadLetterOptions;
import com.azure.messaging.servicebus.models.DeferOptions;
import java.util.List;

class TransactionScenarios extends Scenarios {
    TransactionScenarios() {
        scenario("local-transaction", bus -> {
            var queue = bus.queue();
            queue.send("request");
            var receiver = queue.receiver();
            var request = takeOne(receiver);

            var undone = queue.sender.createTransaction();
            queue.sender.sendMessage(new ServiceBusMessage("never"), undone);
            receiver.complete(request, new CompleteOptions().setTransactionContext(undone));
            queue.sender.rollbackTransaction(undone);
            hasBodies(queue.peek(), "request");

            bus.advanceMinutes(2);
            var done = queue.sender.createTransaction();
            receiver.complete(takeOne(receiver), new CompleteOptions().setTransactionContext(done));
            queue.sender.sendMessage(new ServiceBusMessage("reply"), done);
            queue.sender.sendMessages(List.of(new ServiceBusMessage("a"), new ServiceBusMessage("b")), done);
            queue.sender.scheduleMessage(
                    new ServiceBusMessage("later"), bus.now().plusDays(1), done);
            hasBodies(queue.peek(), "request");
            queue.sender.commitTransaction(done);
            equal(queue.peek().stream().map(Checks::textOf).sorted().toList(), List.of("a", "b", "later", "reply"));

            var messages = take(receiver, 3);
            var settling = receiver.createTransaction();
            receiver.deadLetter(messages.get(0), new DeadLetterOptions().setTransactionContext(settling));
            receiver.defer(messages.get(1), new DeferOptions().setTransactionContext(settling));
            receiver.abandon(messages.get(2), new AbandonOptions().setTransactionContext(settling));
            hasBodies(queue.deadLetters().peek());
            receiver.commitTransaction(settling);
            hasBodies(queue.deadLetters().peek(), "reply");
            equal(textOf(receiver.receiveDeferredMessage(messages.get(1).getSequenceNumber())), "a");
            hasBodies(take(receiver, 1), "b");
        });

        scenario("cross-entity-transaction", bus -> {
            var input = bus.queue();
            var outputs = List.of(bus.queue(), bus.queue());
            input.send("undone", "done");
            var clients = Bus.newClients(Bus.CONNECTION_STRING).enableCrossEntityTransactions();
            var receiver = input.through(clients).receiver();
            var senders = outputs.stream()
                    .map(output -> output.through(clients).sender)
                    .toList();
            for (var message : take(receiver, 2)) {
                var transaction = receiver.createTransaction();
                receiver.complete(message, new CompleteOptions().setTransactionContext(transaction));
                for (var sender : senders) sender.sendMessage(new ServiceBusMessage(textOf(message)), transaction);
                for (var output : outputs) hasBodies(output.peek());
                if (textOf(message).equals("done")) receiver.commitTransaction(transaction);
                else receiver.rollbackTransaction(transaction);
            }
            for (var output : outputs) hasBodies(output.consume(1), "done");
            hasBodies(input.peek(), "undone");
        });
    }
}
