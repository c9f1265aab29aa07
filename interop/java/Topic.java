import com.azure.messaging.servicebus.ServiceBusMessage;
import com.azure.messaging.servicebus.ServiceBusSenderClient;

class Topic {
    final String name;
    final ServiceBusSenderClient sender;
    private final Bus bus;

    Topic(Bus bus, String name) {
        this.bus = bus;
        this.name = name;
        this.sender = bus.own(bus.clients.sender().topicName(name).buildClient());
    }

    void send(String... texts) {
        for (var text : texts) sender.sendMessage(new ServiceBusMessage(text));
    }

    Source subscribe(String subscription) {
        bus.admin.createSubscription(name, subscription);
        return source(subscription);
    }

    Source source(String subscription) {
        return new Source(bus, () -> bus.clients.receiver().topicName(name).subscriptionName(subscription));
    }
}
