from datetime import timedelta

from azure.servicebus import ServiceBusMessage, ServiceBusMessageState
from azure.servicebus.exceptions import MessageLockLostError

from bus import advance_clock, server_now, take
from checks import equal, eventually, has_bodies, listed, refused


async def lock_renewal(bus):
    queue = await bus.queue(lock_duration="PT5M")
    await queue.send("a")
    receiver = queue.receiver()
    [message] = await take(receiver, 1)
    first_expiry = message.locked_until_utc
    advance_clock(minutes=3)
    assert await receiver.renew_message_lock(message) - first_expiry >= timedelta(minutes=3)
    advance_clock(minutes=3)
    await receiver.complete_message(message)
    await eventually(queue.total, 0)


async def lock_expiry(bus):
    queue = await bus.queue()
    await queue.send("a")
    async with queue.receiver() as receiver:
        [message] = await take(receiver, 1)
        advance_clock(minutes=2)
        with refused(MessageLockLostError):
            await receiver.renew_message_lock(message)
        with refused(MessageLockLostError):
            await receiver.complete_message(message)
    [again] = await queue.consume(1)
    equal(again.delivery_count, 1)


async def time_to_live(bus):
    queue = await bus.queue(default_message_time_to_live="PT1H", dead_lettering_on_message_expiration=True)
    await queue.send(ServiceBusMessage("brief", time_to_live=timedelta(minutes=1)), "lasting")
    advance_clock(minutes=2)
    [lasting] = await queue.consume(1)
    equal((str(lasting), lasting.expires_at_utc - lasting.enqueued_time_utc), ("lasting", timedelta(hours=1)))
    [dead] = await queue.dead_letters.consume(1)
    equal(dead.dead_letter_reason, "TTLExpiredException")


async def scheduling(bus):
    queue = await bus.queue()
    due = server_now() + timedelta(minutes=5)
    numbers = await queue.sender.schedule_messages([ServiceBusMessage("kept"), ServiceBusMessage("cancelled")], due)
    await queue.send(ServiceBusMessage("sent", scheduled_enqueue_time_utc=due + timedelta(seconds=2)))
    await queue.sender.cancel_scheduled_messages(numbers[1])
    equal([message.state for message in await queue.peek()], [ServiceBusMessageState.SCHEDULED] * 2)
    await queue.send("at once")
    advance_clock(minutes=6)
    has_bodies(await queue.consume(3), "at once", "kept", "sent")
    await eventually(queue.total, 0)


async def duplicates(bus):
    queue = await bus.queue(requires_duplicate_detection=True, duplicate_detection_history_time_window="PT5M")
    await queue.send(ServiceBusMessage("first", message_id="same"), ServiceBusMessage("repeat", message_id="same"))
    advance_clock(minutes=6)
    await queue.send(ServiceBusMessage("after the window", message_id="same"))
    has_bodies(await queue.peek(), "first", "after the window")


async def auto_delete(bus):
    idle, used = [await bus.queue(auto_delete_on_idle="PT5M") for _ in range(2)]
    advance_clock(minutes=3)
    await used.send("a")
    advance_clock(minutes=3)

    async def remaining():
        return {queue.name for queue in await listed(bus.admin.list_queues())} & {idle.name, used.name}

    await eventually(remaining, {used.name})
