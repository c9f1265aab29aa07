import com.azure.messaging.servicebus.ServiceBusClientBuilder;
import com.azure.messaging.servicebus.ServiceBusMessage;

public class Hello {
    public static void main(String[] args) {
        var builder = new ServiceBusClientBuilder().connectionString(System.getenv("BUSWAY_CONNECTION_STRING"));
        try (var sender = builder.sender().queueName("greetings").buildClient();
                var receiver = builder.receiver().queueName("greetings").buildClient()) {
            sender.sendMessage(new ServiceBusMessage("Hello"));

            for (var message : receiver.receiveMessages(1)) {
                System.out.println("Received: " + message.getBody());
                receiver.complete(message);
            }
        }
    }
}
