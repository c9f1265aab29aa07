import com.azure.core.amqp.AmqpTransportType;
import com.azure.core.credential.AccessToken;
import com.azure.core.credential.TokenCredential;
import com.azure.messaging.servicebus.ServiceBusClientBuilder;
import com.azure.messaging.servicebus.ServiceBusMessage;
import com.azure.messaging.servicebus.administration.ServiceBusAdministrationClient;
import com.azure.messaging.servicebus.administration.ServiceBusAdministrationClientBuilder;
import java.time.OffsetDateTime;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.Executors;
import java.util.stream.Collectors;
import reactor.core.publisher.Mono;

class ConnectionScenarios extends Scenarios {
    /**
     * With no flag and no port of its own, the SDK would dial 5671, which this server was not asked
     * to take.
     */
    private static final String TLS_ENDPOINT = "https://" + Bus.ADDRESS;

    private static final String TLS_CONNECTION_STRING =
            Bus.CONNECTION_STRING.replace(";UseDevelopmentEmulator=true", "");

    ConnectionScenarios() {
        scenario("tls", bus -> {
            var clients = Bus.newClients(TLS_CONNECTION_STRING).customEndpointAddress(TLS_ENDPOINT);
            roundTrip(bus, Bus.newAdmin(TLS_CONNECTION_STRING), clients);
        });

        scenario(
                "websockets",
                bus -> roundTrip(
                        bus,
                        bus.admin,
                        Bus.newClients(TLS_CONNECTION_STRING).transportType(AmqpTransportType.AMQP_WEB_SOCKETS)));

        scenario("token-credential", bus -> {
            var token = new AccessToken(
                    System.getenv("INTEROP_TOKEN"), OffsetDateTime.now().plusHours(1));
            TokenCredential credential = request -> Mono.just(token);
            var admin = new ServiceBusAdministrationClientBuilder()
                    .credential("localhost", credential)
                    .buildClient();
            roundTrip(
                    bus,
                    admin,
                    Bus.newClients().credential("localhost", credential).customEndpointAddress(TLS_ENDPOINT));
        });

        scenario("streaming", bus -> {
            var queue = bus.queue();
            var handled = new CopyOnWriteArrayList<String>();
            queue.sender.sendMessages(
                    Arrays.stream(numbered(50)).map(ServiceBusMessage::new).toList());
            bus.own(bus.clients
                            .processor()
                            .queueName(queue.name)
                            .maxConcurrentCalls(4)
                            .prefetchCount(10)
                            .processMessage(context -> handled.add(textOf(context.getMessage())))
                            .processError(context ->
                                    handled.add(context.getException().toString()))
                            .buildProcessorClient())
                    .start();
            eventually(queue::total, 0L);
            equal(handled.stream().sorted().toList(), List.of(numbered(50)));

            var sessions = SessionScenarios.queueWith(bus, "a1", "b1", "a2", "b2", "a3");
            handled.clear();
            bus.own(bus.clients
                            .sessionProcessor()
                            .queueName(sessions.name)
                            .maxConcurrentSessions(2)
                            .processMessage(context -> handled.add(textOf(context.getMessage())))
                            .processError(context ->
                                    handled.add(context.getException().toString()))
                            .buildProcessorClient())
                    .start();
            eventually(sessions::total, 0L);
            equal(
                    handled.stream().collect(Collectors.groupingBy(text -> text.charAt(0))),
                    Map.of('a', List.of("a1", "a2", "a3"), 'b', List.of("b1", "b2")));
        });

        scenario("twenty-clients", bus -> {
            var queue = bus.queue();
            var received = new CopyOnWriteArrayList<String>();
            var clients = Arrays.stream(numbered(20))
                    .map(text -> Executors.callable(() -> {
                        var own = queue.through(Bus.newClients(Bus.CONNECTION_STRING));
                        own.send(text);
                        received.add(textOf(own.consume(1).get(0)));
                    }));
            for (var outcome : Executors.newCachedThreadPool().invokeAll(clients.toList())) outcome.get();
            equal(received.stream().sorted().toList(), List.of(numbered(20)));
        });

        // Last, because the server's clock starts afresh.
        scenario("restart", bus -> {
            var queue = bus.queue().through(new ServiceBusClientBuilder().connectionString(Bus.CONNECTION_STRING));
            queue.send("completed", "locked");
            queue.consume(1);
            takeOne(queue.receiver());
            Bus.post(System.getenv("INTEROP_RESTART_URL"), "");
            queue.send("after");
            hasBodies(queue.consume(2), "locked", "after");
        });
    }

    /** Administration, a message of several frames, a management request and a settlement. */
    private static void roundTrip(Bus bus, ServiceBusAdministrationClient admin, ServiceBusClientBuilder clients) {
        var queue = new Queue(bus, admin.createQueue(bus.newName()).getName(), clients);
        var text = "x".repeat(200_000);
        queue.send(text);
        hasBodies(queue.peek(), text);
        hasBodies(queue.consume(1), text);
    }
}
