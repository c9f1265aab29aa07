from datetime import timedelta

from azure.core.exceptions import ResourceExistsError, ResourceNotFoundError
from azure.servicebus import ServiceBusMessage
from azure.servicebus.exceptions import ServiceBusAuthenticationError, ServiceBusAuthorizationError
from azure.servicebus.management import AuthorizationRule

from bus import server_now, take, with_key
from checks import equal, eventually, has_bodies, listed, numbered, refused

OLD_KEY, SECONDARY_KEY, NEW_KEY = (letter * 43 + "=" for letter in "ABC")


def send_rule():
    return AuthorizationRule(
        type="SharedAccessAuthorizationRule",
        claim_type="SharedAccessKey",
        claim_value="None",
        rights=["Send"],
        key_name="sender",
        primary_key=OLD_KEY,
        secondary_key=SECONDARY_KEY,
    )


async def administration(bus):
    admin = bus.admin
    assert (await admin.get_namespace_properties()).name

    queue = await bus.queue(lock_duration="PT45S", user_metadata="<mine> & more")
    await queue.update(max_delivery_count=4)
    got = await admin.get_queue(queue.name)
    equal((got.lock_duration.seconds, got.user_metadata, got.max_delivery_count), (45, "<mine> & more", 4))
    with refused(ResourceExistsError):
        await admin.create_queue(queue.name)
    await admin.delete_queue(queue.name)
    with refused(ResourceNotFoundError):
        await admin.get_queue(queue.name)

    topic = await bus.topic()
    await admin.update_topic(await admin.get_topic(topic.name), default_message_time_to_live=timedelta(hours=1))
    equal((await admin.get_topic(topic.name)).default_message_time_to_live, timedelta(hours=1))
    await topic.subscribe("all")
    await admin.update_subscription(topic.name, await admin.get_subscription(topic.name, "all"), max_delivery_count=2)
    equal([each.max_delivery_count for each in await listed(admin.list_subscriptions(topic.name))], [2])
    await admin.delete_subscription(topic.name, "all")
    equal(await listed(admin.list_subscriptions(topic.name)), [])
    await admin.delete_topic(topic.name)
    with refused(ResourceNotFoundError):
        await admin.get_topic(topic.name)


async def paging(bus):
    made = [(await bus.admin.create_queue(f"paged-{number}")).name for number in numbered(105)]
    names = [queue.name for queue in await listed(bus.admin.list_queues_runtime_properties())]
    equal([name for name in names if name.startswith("paged-")], made)


async def counts(bus):
    queue = await bus.queue()
    await queue.send("dead", "a", "b")
    await queue.sender.schedule_messages(ServiceBusMessage("later"), server_now() + timedelta(days=1))
    receiver = queue.receiver()
    await receiver.dead_letter_message(*await take(receiver, 1))

    async def by_state():
        got = await queue.counts()
        return got.active_message_count, got.dead_letter_message_count, got.scheduled_message_count

    await eventually(by_state, (2, 1, 1))
    equal(await queue.total(), 4)

    topic = await bus.topic()
    await topic.subscribe("all")
    await topic.send("a")
    equal((await bus.admin.get_topic_runtime_properties(topic.name)).subscription_count, 1)
    equal((await bus.admin.get_subscription_runtime_properties(topic.name, "all")).active_message_count, 1)


async def authorization_rules(bus):
    queue, other = await bus.queue(authorization_rules=[send_rule()]), await bus.queue()
    equal([rule.primary_key for rule in (await bus.admin.get_queue(queue.name)).authorization_rules], [OLD_KEY])
    client = bus.new_client(with_key("sender", OLD_KEY))
    await queue.through(client).send("allowed")
    with refused(ServiceBusAuthorizationError):
        await queue.through(client).consume(1)
    with refused(ServiceBusAuthenticationError):
        await other.through(client).send("elsewhere")
    has_bodies(await queue.peek(), "allowed")


async def key_rotation(bus):
    queue = await bus.queue(authorization_rules=[send_rule()])

    def holder_of(key):
        return queue.through(bus.new_client(with_key("sender", key)))

    await holder_of(OLD_KEY).send("old")
    settings = await bus.admin.get_queue(queue.name)
    settings.authorization_rules[0].primary_key = NEW_KEY
    await bus.admin.update_queue(settings)
    with refused(ServiceBusAuthenticationError):
        await holder_of(OLD_KEY).send("replaced")
    await holder_of(SECONDARY_KEY).send("secondary")
    await holder_of(NEW_KEY).send("new")
    has_bodies(await queue.peek(), "old", "secondary", "new")
