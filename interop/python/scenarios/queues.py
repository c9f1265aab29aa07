from azure.servicebus import ServiceBusMessage, ServiceBusMessageState, ServiceBusReceiveMode
from azure.servicebus.exceptions import MessageSizeExceededError

from bus import take
from checks import equal, eventually, has_bodies, numbered, refused


async def send_and_complete(bus):
    queue = await bus.queue()
    await queue.send("a", "b", "c")
    messages = await queue.consume(3)
    has_bodies(messages, "a", "b", "c")
    equal([(message.sequence_number, message.delivery_count) for message in messages], [(1, 0), (2, 0), (3, 0)])
    await eventually(queue.total, 0)


async def batch(bus):
    queue = await bus.queue()
    full, sent = await queue.sender.create_message_batch(), []
    with refused(MessageSizeExceededError):
        for number in numbered(1000):
            text = number + "x" * 5000
            full.add_message(ServiceBusMessage(text))
            sent.append(text)
    assert len(sent) > 40
    await queue.send(full)
    has_bodies(await queue.consume(len(sent)), *sent)


async def receive_and_delete(bus):
    queue = await bus.queue()
    await queue.send("a", "b", "c")
    has_bodies(await take(queue.receiver(receive_mode=ServiceBusReceiveMode.RECEIVE_AND_DELETE), 2), "a", "b")
    has_bodies(await queue.peek(), "c")


async def abandon(bus):
    queue = await bus.queue()
    await queue.send("a", "b")
    receiver = queue.receiver()
    [first] = await take(receiver, 1)
    first_token = first.lock_token
    await receiver.abandon_message(first)
    [again] = await take(receiver, 1)
    equal((str(again), again.delivery_count), ("a", 1))
    assert again.lock_token != first_token


async def defer(bus):
    queue = await bus.queue()
    await queue.send("later", "now")
    receiver = queue.receiver()
    [first] = await take(receiver, 1)
    await receiver.defer_message(first)
    has_bodies(await take(receiver, 1), "now")
    equal((await receiver.peek_messages(sequence_number=1))[0].state, ServiceBusMessageState.DEFERRED)
    deferred = await receiver.receive_deferred_messages(first.sequence_number)
    has_bodies(deferred, "later")
    await receiver.complete_message(deferred[0])
    has_bodies(await queue.peek(), "now")


async def dead_letter(bus):
    queue = await bus.queue()
    await queue.send("explained", "unexplained")
    receiver = queue.receiver()
    explained, unexplained = await take(receiver, 2)
    await receiver.dead_letter_message(explained, reason="Invalid", error_description="No address")
    await receiver.dead_letter_message(unexplained)
    equal(
        [(str(m), m.dead_letter_reason, m.dead_letter_error_description) for m in await queue.dead_letters.consume(2)],
        [("explained", "Invalid", "No address"), ("unexplained", None, None)],
    )
    has_bodies(await queue.peek())


async def delivery_limit(bus):
    queue = await bus.queue(max_delivery_count=3)
    await queue.send("poison")
    receiver = queue.receiver()
    for earlier_deliveries in range(3):
        [message] = await take(receiver, 1)
        equal(message.delivery_count, earlier_deliveries)
        await receiver.abandon_message(message)
    [dead] = await queue.dead_letters.consume(1)
    equal(dead.dead_letter_reason, "MaxDeliveryCountExceeded")


async def peek(bus):
    queue = await bus.queue()
    await queue.send("a", "b", "c")
    receiver = queue.receiver()
    has_bodies(await receiver.peek_messages(2), "a", "b")
    has_bodies(await receiver.peek_messages(2, sequence_number=3), "c")
    has_bodies(await receiver.peek_messages(2, sequence_number=4))
    [first] = await take(receiver, 1)
    equal((str(first), first.delivery_count), ("a", 0))
