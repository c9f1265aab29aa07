from azure.servicebus import ServiceBusMessage

from bus import take
from checks import equal, eventually, has_bodies, numbered


def partitions_of(messages):
    return {message.sequence_number >> 48 for message in messages}


async def forwarding(bus):
    target = await bus.queue()
    middle = await bus.queue(forward_to=target.name)
    topic = await bus.topic()
    await topic.subscribe("onward", forward_to=middle.name)
    await topic.send("a", "b", "c")
    has_bodies(await target.consume(3), "a", "b", "c")
    await eventually(middle.total, 0)


async def dead_letter_forwarding(bus):
    target = await bus.queue()
    queue = await bus.queue(forward_dead_lettered_messages_to=target.name)
    await queue.send("a")
    receiver = queue.receiver()
    await receiver.dead_letter_message(*await take(receiver, 1), reason="Invalid")
    [forwarded] = await target.consume(1)
    equal((forwarded.dead_letter_reason, forwarded.dead_letter_source), ("Invalid", queue.name))


async def partitioning(bus):
    queue = await bus.queue(enable_partitioning=True)
    await queue.send(*numbered(32))
    equal(await queue.total(), 32)
    equal(len(partitions_of(await queue.consume(32))), 16)
    await queue.send(*[ServiceBusMessage(text, partition_key="key") for text in numbered(5)])
    keyed = await queue.consume(5)
    has_bodies(keyed, *numbered(5))
    equal(len(partitions_of(keyed)), 1)
