import com.azure.messaging.servicebus.ServiceBusClientBuilder;
import com.azure.messaging.servicebus.ServiceBusReceivedMessage;
import com.azure.messaging.servicebus.ServiceBusReceiverClient;
import com.azure.messaging.servicebus.models.SubQueue;
import java.time.Duration;
import java.util.List;
import java.util.function.Supplier;

/** Whatever can be read. */
class Source {
    final Bus bus;
    private final Supplier<ServiceBusClientBuilder.ServiceBusReceiverClientBuilder> builder;

    Source(Bus bus, Supplier<ServiceBusClientBuilder.ServiceBusReceiverClientBuilder> builder) {
        this.bus = bus;
        this.builder = builder;
    }

    /** A lock must lapse when a scenario moves the clock, and not be renewed behind its back. */
    ServiceBusClientBuilder.ServiceBusReceiverClientBuilder receivers() {
        return builder.get().maxAutoLockRenewDuration(Duration.ZERO);
    }

    ServiceBusReceiverClient receiver() {
        return bus.own(receivers().buildClient());
    }

    Source deadLetters() {
        return new Source(bus, () -> builder.get().subQueue(SubQueue.DEAD_LETTER_QUEUE));
    }

    List<ServiceBusReceivedMessage> consume(int count) {
        var receiver = receiver();
        var messages = Checks.take(receiver, count);
        messages.forEach(receiver::complete);
        return messages;
    }

    List<ServiceBusReceivedMessage> peek() {
        return receiver().peekMessages(250, 0).stream().toList();
    }
}
