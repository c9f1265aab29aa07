import com.azure.messaging.servicebus.ServiceBusClientBuilder;
import com.azure.messaging.servicebus.ServiceBusMessage;
import com.azure.messaging.servicebus.ServiceBusReceiverClient;
import com.azure.messaging.servicebus.ServiceBusSenderClient;
import com.azure.messaging.servicebus.ServiceBusSessionReceiverClient;
import com.azure.messaging.servicebus.administration.models.QueueProperties;
import com.azure.messaging.servicebus.administration.models.QueueRuntimeProperties;
import java.time.Duration;
import java.util.function.Consumer;

class Queue extends Source {
    final String name;
    final ServiceBusSenderClient sender;
    private final ServiceBusClientBuilder clients;

    Queue(Bus bus, String name, ServiceBusClientBuilder clients) {
        super(bus, () -> clients.receiver().queueName(name));
        this.name = name;
        this.clients = clients;
        this.sender = bus.own(clients.sender().queueName(name).buildClient());
    }

    Queue through(ServiceBusClientBuilder otherClients) {
        return new Queue(bus, name, otherClients);
    }

    void send(String... texts) {
        for (var text : texts) sender.sendMessage(new ServiceBusMessage(text));
    }

    ServiceBusSessionReceiverClient sessions() {
        return bus.own(clients.sessionReceiver()
                .queueName(name)
                .maxAutoLockRenewDuration(Duration.ZERO)
                .buildClient());
    }

    ServiceBusReceiverClient session(String id) {
        return bus.own(sessions().acceptSession(id));
    }

    QueueRuntimeProperties counts() {
        return bus.admin.getQueueRuntimeProperties(name);
    }

    long total() {
        return counts().getTotalMessageCount();
    }

    void update(Consumer<QueueProperties> change) {
        var properties = bus.admin.getQueue(name);
        change.accept(properties);
        bus.admin.updateQueue(properties);
    }
}
