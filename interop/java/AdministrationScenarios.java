import com.azure.core.amqp.exception.AmqpErrorCondition;
import com.azure.core.exception.ResourceExistsException;
import com.azure.messaging.servicebus.ServiceBusFailureReason;
import com.azure.messaging.servicebus.ServiceBusMessage;
import com.azure.messaging.servicebus.administration.models.AccessRights;
import com.azure.messaging.servicebus.administration.models.AuthorizationRule;
import com.azure.messaging.servicebus.administration.models.CreateQueueOptions;
import com.azure.messaging.servicebus.administration.models.QueueProperties;
import com.azure.messaging.servicebus.administration.models.SharedAccessAuthorizationRule;
import com.azure.messaging.servicebus.administration.models.SubscriptionProperties;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;

class AdministrationScenarios extends Scenarios {
    private static final String OLD_KEY = "A".repeat(43) + "=";
    private static final String SECONDARY_KEY = "B".repeat(43) + "=";
    private static final String NEW_KEY = "C".repeat(43) + "=";

    AdministrationScenarios() {
        scenario("administration", bus -> {
            var admin = bus.admin;
            expect(!admin.getNamespaceProperties().getName().isEmpty(), "the namespace has no name");

            var queue = bus.queue(new CreateQueueOptions()
                    .setLockDuration(Duration.ofSeconds(45))
                    .setUserMetadata("<mine> & more"));
            queue.update(properties -> properties.setMaxDeliveryCount(4));
            var got = admin.getQueue(queue.name);
            equal(
                    List.of(got.getLockDuration().toSeconds(), got.getUserMetadata(), got.getMaxDeliveryCount()),
                    List.of(45L, "<mine> & more", 4));
            refused(ResourceExistsException.class, () -> admin.createQueue(queue.name));
            admin.deleteQueue(queue.name);
            equal(admin.getQueueExists(queue.name), false);

            var topic = bus.topic();
            var hour = Duration.ofHours(1);
            equal(
                    admin.updateTopic(admin.getTopic(topic.name).setDefaultMessageTimeToLive(hour))
                            .getDefaultMessageTimeToLive(),
                    hour);
            topic.subscribe("all");
            admin.updateSubscription(admin.getSubscription(topic.name, "all").setMaxDeliveryCount(2));
            equal(
                    admin.listSubscriptions(topic.name).stream()
                            .map(SubscriptionProperties::getMaxDeliveryCount)
                            .toList(),
                    List.of(2));
            admin.deleteSubscription(topic.name, "all");
            equal(admin.getSubscriptionExists(topic.name, "all"), false);
            admin.deleteTopic(topic.name);
            equal(admin.getTopicExists(topic.name), false);
        });

        scenario("paging", bus -> {
            var made = Arrays.stream(numbered(105))
                    .map(number -> bus.admin.createQueue("paged-" + number).getName())
                    .toList();
            equal(
                    bus.admin.listQueues().stream()
                            .map(QueueProperties::getName)
                            .filter(name -> name.startsWith("paged-"))
                            .toList(),
                    made);
        });

        scenario("counts", bus -> {
            var queue = bus.queue();
            queue.send("dead", "a", "b");
            queue.sender.scheduleMessage(
                    new ServiceBusMessage("later"), bus.now().plusDays(1));
            var receiver = queue.receiver();
            receiver.deadLetter(takeOne(receiver));
            var counts = queue.counts();
            equal(
                    List.of(
                            counts.getActiveMessageCount(),
                            counts.getDeadLetterMessageCount(),
                            counts.getScheduledMessageCount()),
                    List.of(2, 1, 1));
            equal(counts.getTotalMessageCount(), 4L);

            var topic = bus.topic();
            topic.subscribe("all");
            topic.send("a");
            equal(bus.admin.getTopicRuntimeProperties(topic.name).getSubscriptionCount(), 1);
            equal(bus.admin.getSubscriptionRuntimeProperties(topic.name, "all").getActiveMessageCount(), 1);
        });

        scenario("authorization-rules", bus -> {
            var queue = queueWithSendRule(bus);
            equal(bus.admin.getQueue(queue.name).getAuthorizationRules().get(0).getPrimaryKey(), OLD_KEY);
            holderOf(OLD_KEY, queue).send("allowed");
            refused(
                    AmqpErrorCondition.UNAUTHORIZED_ACCESS,
                    () -> holderOf(OLD_KEY, queue).consume(1));
            refused(
                    ServiceBusFailureReason.UNAUTHORIZED,
                    () -> holderOf(OLD_KEY, bus.queue()).send("elsewhere"));
            hasBodies(queue.peek(), "allowed");
        });

        scenario("key-rotation", bus -> {
            var queue = queueWithSendRule(bus);
            holderOf(OLD_KEY, queue).send("old");
            queue.update(properties -> properties.getAuthorizationRules().set(0, sendRule(NEW_KEY)));
            refused(
                    ServiceBusFailureReason.UNAUTHORIZED,
                    () -> holderOf(OLD_KEY, queue).send("replaced"));
            holderOf(SECONDARY_KEY, queue).send("secondary");
            holderOf(NEW_KEY, queue).send("new");
            hasBodies(queue.peek(), "old", "secondary", "new");
        });
    }

    private static AuthorizationRule sendRule(String primaryKey) {
        return new SharedAccessAuthorizationRule("sender", primaryKey, SECONDARY_KEY, List.of(AccessRights.SEND));
    }

    private static Queue queueWithSendRule(Bus bus) {
        var options = new CreateQueueOptions();
        options.getAuthorizationRules().add(sendRule(OLD_KEY));
        return bus.queue(options);
    }

    private static Queue holderOf(String key, Queue queue) {
        return queue.through(Bus.newClients(Bus.withKey("sender", key)));
    }
}
