import com.azure.core.amqp.exception.AmqpErrorCondition;
import com.azure.core.amqp.exception.AmqpException;
import com.azure.core.util.IterableStream;
import com.azure.messaging.servicebus.ServiceBusException;
import com.azure.messaging.servicebus.ServiceBusFailureReason;
import com.azure.messaging.servicebus.ServiceBusReceivedMessage;
import com.azure.messaging.servicebus.ServiceBusReceiverClient;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.function.Supplier;
import java.util.stream.IntStream;

class Checks {
    static final Duration PATIENCE = Duration.ofSeconds(30);

    static void expect(boolean holds, String otherwise) {
        if (!holds) throw new AssertionError(otherwise);
    }

    static <T> void equal(T got, T wanted) {
        if (!Objects.deepEquals(got, wanted))
            throw new AssertionError("got %.500s, wanted %.500s".formatted(got, wanted));
    }

    static void hasBodies(Iterable<ServiceBusReceivedMessage> messages, String... wanted) {
        equal(IterableStream.of(messages).stream().map(Checks::textOf).toList(), List.of(wanted));
    }

    static <T> void eventually(Supplier<T> read, T wanted) throws InterruptedException {
        var deadline = Instant.now().plus(PATIENCE);
        while (!read.get().equals(wanted) && Instant.now().isBefore(deadline)) Thread.sleep(50);
        equal(read.get(), wanted);
    }

    /** The SDK wraps some failures, so the one that is wanted may be a cause. */
    static <T extends Throwable> T refused(Class<T> type, Runnable operation) {
        try {
            operation.run();
        } catch (RuntimeException failure) {
            for (Throwable cause = failure; cause != null; cause = cause.getCause()) {
                if (type.isInstance(cause)) return type.cast(cause);
            }
            throw failure;
        }
        throw new AssertionError("wanted " + type.getSimpleName() + ", and nothing was thrown");
    }

    static void refused(ServiceBusFailureReason reason, Runnable operation) {
        var failure = refused(ServiceBusException.class, operation);
        if (!reason.equals(failure.getReason())) throw new AssertionError("got " + failure.getReason(), failure);
    }

    /** For the calls whose failures the SDK passes on as they came. */
    static void refused(AmqpErrorCondition condition, Runnable operation) {
        var failure = refused(AmqpException.class, operation);
        if (condition != failure.getErrorCondition())
            throw new AssertionError("got " + failure.getErrorCondition(), failure);
    }

    /** Receives exactly this many, however many calls it takes. */
    static List<ServiceBusReceivedMessage> take(ServiceBusReceiverClient receiver, int count) {
        var messages = new ArrayList<ServiceBusReceivedMessage>();
        var deadline = Instant.now().plus(PATIENCE);
        while (messages.size() < count && Instant.now().isBefore(deadline)) {
            receiver.receiveMessages(count - messages.size(), PATIENCE).forEach(messages::add);
        }
        equal(messages.size(), count);
        return messages;
    }

    static ServiceBusReceivedMessage takeOne(ServiceBusReceiverClient receiver) {
        return take(receiver, 1).get(0);
    }

    static String textOf(ServiceBusReceivedMessage message) {
        return message.getBody().toString();
    }

    static String[] numbered(int count) {
        return IntStream.range(0, count).mapToObj("%03d"::formatted).toArray(String[]::new);
    }
}
