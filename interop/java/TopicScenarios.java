import com.azure.core.exception.HttpResponseException;
import com.azure.messaging.servicebus.ServiceBusMessage;
import com.azure.messaging.servicebus.administration.models.CorrelationRuleFilter;
import com.azure.messaging.servicebus.administration.models.CreateRuleOptions;
import com.azure.messaging.servicebus.administration.models.CreateSubscriptionOptions;
import com.azure.messaging.servicebus.administration.models.FalseRuleFilter;
import com.azure.messaging.servicebus.administration.models.RuleProperties;
import com.azure.messaging.servicebus.administration.models.SqlRuleAction;
import com.azure.messaging.servicebus.administration.models.SqlRuleFilter;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;

class TopicScenarios extends Scenarios {
    TopicScenarios() {
        scenario("topics", bus -> {
            var topic = bus.topic();
            var first = topic.subscribe("first");
            var second = topic.subscribe("second");
            topic.send("news");
            hasBodies(first.consume(1), "news");
            var receiver = second.receiver();
            receiver.deadLetter(takeOne(receiver));
            hasBodies(second.deadLetters().peek(), "news");
            hasBodies(first.deadLetters().peek());
        });

        scenario("sql-rules", bus -> {
            var topic = bus.topic();
            var filter = new SqlRuleFilter("colour LIKE 'r%' AND quantity > 5");
            var rule = new CreateRuleOptions(filter).setAction(new SqlRuleAction("SET quantity = quantity * 2"));
            bus.admin.createSubscription(topic.name, "large", "only", new CreateSubscriptionOptions(), rule);
            topic.sender.sendMessages(
                    List.of(order("few", "red", 1), order("blue", "blue", 10), order("match", "red", 10)));
            var messages = topic.source("large").peek();
            hasBodies(messages, "match");
            equal(messages.get(0).getApplicationProperties().get("quantity"), 20L);
            var stored = (SqlRuleFilter)
                    bus.admin.getRule(topic.name, "large", "only").getFilter();
            equal(stored.getSqlExpression(), filter.getSqlExpression());
            var refusal = refused(
                    HttpResponseException.class, () -> bus.admin.createRule(topic.name, "broken", "large", broken()));
            equal(refusal.getResponse().getStatusCode(), 400);
        });

        scenario("correlation-rules", bus -> {
            var topic = bus.topic();
            var subscription = topic.subscribe("some");
            bus.admin.createRule(topic.name, "red", "some", redOrders());
            bus.admin.deleteRule(topic.name, "some", "$Default");
            topic.sender.sendMessages(List.of(order("blue", "blue", 1), order("match", "red", 1)));
            var rules = bus.admin.listRules(topic.name, "some").stream().toList();
            equal(rules.size(), 1);
            equal(((CorrelationRuleFilter) rules.get(0).getFilter()).getProperties(), Map.of("colour", "red"));
            bus.admin.updateRule(topic.name, "some", rules.get(0).setFilter(new FalseRuleFilter()));
            topic.sender.sendMessage(order("too late", "red", 1));
            hasBodies(subscription.peek(), "match");
        });

        scenario("rules-over-amqp", bus -> {
            var topic = bus.topic();
            var subscription = topic.subscribe("some");
            var manager = bus.own(bus.clients
                    .ruleManager()
                    .topicName(topic.name)
                    .subscriptionName("some")
                    .buildClient());
            manager.createRule("red", redOrders());
            manager.createRule(
                    "large",
                    new CreateRuleOptions(new SqlRuleFilter("quantity > 5"))
                            .setAction(new SqlRuleAction("SET big = TRUE")));
            manager.deleteRule("$Default");
            refused(RuntimeException.class, () -> manager.createRule("broken", broken()));
            var filters = manager.listRules().stream()
                    .collect(Collectors.toMap(RuleProperties::getName, RuleProperties::getFilter));
            equal(filters.keySet(), Set.of("red", "large"));
            equal(((SqlRuleFilter) filters.get("large")).getSqlExpression(), "quantity > 5");
            equal(((CorrelationRuleFilter) filters.get("red")).getLabel(), "order");
            topic.sender.sendMessages(
                    List.of(order("neither", "blue", 1), order("red", "red", 1), order("large", "blue", 10)));
            var messages = subscription.peek();
            hasBodies(messages, "red", "large");
            equal(messages.get(1).getApplicationProperties().get("big"), true);
        });
    }

    private static ServiceBusMessage order(String text, String colour, long quantity) {
        var message = new ServiceBusMessage(text).setSubject("order");
        message.getApplicationProperties().putAll(Map.of("colour", colour, "quantity", quantity));
        return message;
    }

    private static CreateRuleOptions redOrders() {
        var filter = new CorrelationRuleFilter().setLabel("order");
        filter.getProperties().put("colour", "red");
        return new CreateRuleOptions(filter);
    }

    private static CreateRuleOptions broken() {
        return new CreateRuleOptions(new SqlRuleFilter("colour = = 1"));
    }
}
