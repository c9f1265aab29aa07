from azure.core.exceptions import HttpResponseError
from azure.servicebus import ServiceBusMessage
from azure.servicebus.management import CorrelationRuleFilter, FalseRuleFilter, SqlRuleAction, SqlRuleFilter

from bus import take
from checks import equal, has_bodies, listed, refused


def order(text, colour, quantity):
    return ServiceBusMessage(text, subject="order", application_properties={"colour": colour, "quantity": quantity})


async def _selecting(bus, **rule):
    topic = await bus.topic()
    subscription = await topic.subscribe("some")
    await bus.admin.create_rule(topic.name, "some", "only", **rule)
    await bus.admin.delete_rule(topic.name, "some", "$Default")
    return topic, subscription


async def topics(bus):
    topic = await bus.topic()
    first, second = await topic.subscribe("first"), await topic.subscribe("second")
    await topic.send("news")
    has_bodies(await first.consume(1), "news")
    receiver = second.receiver()
    await receiver.dead_letter_message(*await take(receiver, 1))
    has_bodies(await second.dead_letters.consume(1), "news")
    has_bodies(await first.dead_letters.peek())


async def sql_rules(bus):
    sql = SqlRuleFilter("colour LIKE 'r%' AND quantity > @least", parameters={"@least": 5})
    topic, subscription = await _selecting(bus, filter=sql, action=SqlRuleAction("SET quantity = quantity * 2"))
    await topic.send(order("few", "red", 1), order("blue", "blue", 10), order("match", "red", 10))
    [match] = await subscription.peek()
    equal((str(match), match.application_properties[b"quantity"]), ("match", 20))
    rule = await bus.admin.get_rule(topic.name, "some", "only")
    equal((rule.filter.sql_expression, rule.filter.parameters), (sql.sql_expression, {"@least": 5}))
    with refused(HttpResponseError, "position"):
        await bus.admin.create_rule(topic.name, "some", "broken", filter=SqlRuleFilter("colour = = 1"))


async def correlation_rules(bus):
    red_orders = CorrelationRuleFilter(label="order", properties={"colour": "red"})
    topic, subscription = await _selecting(bus, filter=red_orders)
    await topic.send(order("blue", "blue", 1), order("match", "red", 1))
    [rule] = await listed(bus.admin.list_rules(topic.name, "some"))
    equal((rule.name, rule.filter.label, rule.filter.properties), ("only", "order", {"colour": "red"}))
    rule.filter = FalseRuleFilter()
    await bus.admin.update_rule(topic.name, "some", rule)
    await topic.send(order("too late", "red", 1))
    has_bodies(await subscription.peek(), "match")
