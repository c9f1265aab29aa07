import com.azure.core.amqp.AmqpRetryOptions;
import com.azure.core.http.policy.FixedDelayOptions;
import com.azure.core.http.policy.RetryOptions;
import com.azure.core.util.BinaryData;
import com.azure.messaging.servicebus.ServiceBusClientBuilder;
import com.azure.messaging.servicebus.administration.ServiceBusAdministrationClient;
import com.azure.messaging.servicebus.administration.ServiceBusAdministrationClientBuilder;
import com.azure.messaging.servicebus.administration.models.CreateQueueOptions;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.time.Duration;
import java.time.OffsetDateTime;
import java.util.Deque;
import java.util.Map;
import java.util.concurrent.ConcurrentLinkedDeque;

/** The clients of one scenario, and the entities that it makes. */
class Bus implements AutoCloseable {
    static final String CONNECTION_STRING = System.getenv("BUSWAY_CONNECTION_STRING");
    static final String ADDRESS = System.getenv("INTEROP_ADDRESS");

    private static final HttpClient HTTP = HttpClient.newHttpClient();
    private static final ServiceBusAdministrationClient SHARED_ADMIN = newAdmin(CONNECTION_STRING);

    final ServiceBusAdministrationClient admin = SHARED_ADMIN;

    /** Clients of one builder share a connection. */
    final ServiceBusClientBuilder clients = newClients(CONNECTION_STRING);

    private final Deque<AutoCloseable> owned = new ConcurrentLinkedDeque<>();
    private final String prefix;
    private int names;

    Bus(String prefix) {
        this.prefix = prefix;
    }

    /** No client retries, so that a fault shows as a failure and not as a pause. */
    static ServiceBusClientBuilder newClients() {
        return new ServiceBusClientBuilder()
                .retryOptions(new AmqpRetryOptions().setMaxRetries(0).setTryTimeout(Checks.PATIENCE));
    }

    static ServiceBusClientBuilder newClients(String connectionString) {
        return newClients().connectionString(connectionString);
    }

    static ServiceBusAdministrationClient newAdmin(String connectionString) {
        var noRetries = new RetryOptions(new FixedDelayOptions(0, Duration.ZERO));
        return new ServiceBusAdministrationClientBuilder()
                .connectionString(connectionString)
                .retryOptions(noRetries)
                .buildClient();
    }

    static String withKey(String name, String key) {
        return "Endpoint=sb://%s;SharedAccessKeyName=%s;SharedAccessKey=%s;UseDevelopmentEmulator=true"
                .formatted(ADDRESS, name, key);
    }

    /** Moves the server's clock, and gives the time that it then shows. */
    OffsetDateTime advanceMinutes(int minutes) throws Exception {
        var reading = post("http://" + ADDRESS + "/$dev/clock", "{\"advanceMs\": %d}".formatted(minutes * 60_000));
        return OffsetDateTime.parse(
                (String) BinaryData.fromString(reading).toObject(Map.class).get("now"));
    }

    static String post(String url, String body) throws Exception {
        var request = HttpRequest.newBuilder(URI.create(url))
                .POST(HttpRequest.BodyPublishers.ofString(body))
                .build();
        var response = HTTP.send(request, HttpResponse.BodyHandlers.ofString());
        Checks.equal(response.statusCode(), 200);
        return response.body();
    }

    OffsetDateTime now() throws Exception {
        return advanceMinutes(0);
    }

    <T extends AutoCloseable> T own(T client) {
        owned.push(client);
        return client;
    }

    String newName() {
        return prefix + "-" + ++names;
    }

    Queue queue() {
        return queue(new CreateQueueOptions());
    }

    Queue queue(CreateQueueOptions options) {
        return new Queue(this, admin.createQueue(newName(), options).getName(), clients);
    }

    Topic topic() {
        return new Topic(this, admin.createTopic(newName()).getName());
    }

    @Override
    public void close() throws Exception {
        for (var client : owned) client.close();
    }
}
