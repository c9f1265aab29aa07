import com.azure.core.amqp.models.AmqpMessageBody;
import com.azure.messaging.servicebus.ServiceBusMessage;
import com.azure.messaging.servicebus.ServiceBusReceivedMessage;
import com.azure.messaging.servicebus.administration.models.CreateQueueOptions;
import java.net.URI;
import java.time.Duration;
import java.util.Date;
import java.util.List;
import java.util.Map;
import java.util.UUID;

class MessageScenarios extends Scenarios {
    MessageScenarios() {
        scenario("properties", bus -> {
            var queue = bus.queue();
            var values = Map.<String, Object>ofEntries(
                    Map.entry("text", "blåbær ☃"),
                    Map.entry("flag", true),
                    Map.entry("byte", (byte) -1),
                    Map.entry("short", (short) 2),
                    Map.entry("int", -3),
                    Map.entry("long", 1L << 60),
                    Map.entry("float", 0.5f),
                    Map.entry("double", 0.1),
                    Map.entry("char", 'c'),
                    Map.entry("uuid", UUID.randomUUID()),
                    Map.entry("date", new Date()),
                    Map.entry("uri", URI.create("urn:example")),
                    Map.entry("span", Duration.ofSeconds(90)));
            var sent = new ServiceBusMessage(new byte[] {0, -1})
                    .setMessageId("id")
                    .setCorrelationId("correlation")
                    .setSubject("subject")
                    .setContentType("image/png")
                    .setTo("to")
                    .setReplyTo("reply")
                    .setSessionId("key")
                    .setReplyToSessionId("reply session")
                    .setPartitionKey("key")
                    .setTimeToLive(Duration.ofHours(1));
            sent.getApplicationProperties().putAll(values);
            queue.sender.sendMessage(sent);
            for (var got : List.of(queue.peek().get(0), queue.consume(1).get(0))) {
                equal(got.getBody().toBytes(), new byte[] {0, -1});
                equal(
                        List.of(
                                got.getMessageId(),
                                got.getCorrelationId(),
                                got.getSubject(),
                                got.getContentType(),
                                got.getTo(),
                                got.getReplyTo(),
                                got.getSessionId(),
                                got.getReplyToSessionId(),
                                got.getPartitionKey(),
                                got.getTimeToLive()),
                        List.of(
                                "id",
                                "correlation",
                                "subject",
                                "image/png",
                                "to",
                                "reply",
                                "key",
                                "reply session",
                                "key",
                                Duration.ofHours(1)));
                equal(got.getApplicationProperties(), values);
            }
        });

        scenario("amqp-bodies", bus -> {
            var queue = bus.queue();
            var value = new ServiceBusMessage(AmqpMessageBody.fromValue(42));
            value.getRawAmqpMessage().getFooter().put("x-mine", "kept");
            queue.sender.sendMessage(value);
            queue.sender.sendMessage(new ServiceBusMessage(AmqpMessageBody.fromSequence(List.of("a", 1L))));
            var received = queue.consume(2).stream()
                    .map(ServiceBusReceivedMessage::getRawAmqpMessage)
                    .toList();
            equal(received.get(0).getBody().getValue(), 42);
            equal(received.get(0).getFooter().get("x-mine"), "kept");
            equal(received.get(1).getBody().getSequence(), List.of("a", 1L));
        });

        scenario("large-message", bus -> {
            var queue = bus.queue(new CreateQueueOptions().setMaxMessageSizeInKilobytes(10240));
            var text = "0123456789".repeat(500_000);
            queue.send(text);
            hasBodies(queue.consume(1), text);
        });
    }
}
