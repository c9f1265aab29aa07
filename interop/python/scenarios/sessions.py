from datetime import timedelta

from azure.servicebus import NEXT_AVAILABLE_SESSION, ServiceBusMessage
from azure.servicebus.exceptions import (
    OperationTimeoutError,
    ServiceBusError,
    SessionCannotBeLockedError,
    SessionLockLostError,
)

from bus import advance_clock, server_now, take
from checks import equal, has_bodies, listed, numbered, refused


def in_sessions(*texts):
    """The first letter names the session."""
    return [ServiceBusMessage(text, session_id=text[0]) for text in texts]


async def _accept(queue, session_id, **options):
    return await queue.bus.enter_async_context(queue.receiver(session_id=session_id, **options))


async def session_by_id(bus):
    queue = await bus.queue(requires_session=True)
    await queue.send(*in_sessions("a1", "b1", "a2", "b2", "a3"))
    has_bodies(await take(await _accept(queue, "a"), 3), "a1", "a2", "a3")
    with refused(SessionCannotBeLockedError):
        await _accept(queue, "a")
    with refused(ServiceBusError, "amqp:not-allowed"):
        await queue.send("no session")


async def next_session(bus):
    queue = await bus.queue(requires_session=True)
    await queue.send(*in_sessions("a1", "b1"))
    for session_id in "ab":
        receiver = await _accept(queue, NEXT_AVAILABLE_SESSION)
        equal(receiver.session.session_id, session_id)
        has_bodies(await take(receiver, 1), session_id + "1")
    with refused(OperationTimeoutError):
        await _accept(queue, NEXT_AVAILABLE_SESSION, max_wait_time=1)


async def session_state(bus):
    queue = await bus.queue(requires_session=True)
    async with queue.receiver(session_id="a") as first:
        equal(await first.session.get_state(), None)
        await first.session.set_state("step 2")
    async with queue.receiver(session_id="a") as second:
        equal(await second.session.get_state(), b"step 2")
        await second.session.set_state(None)
        equal(await second.session.get_state(), None)


async def session_lock(bus):
    queue = await bus.queue(requires_session=True, lock_duration="PT5M")
    await queue.send(*in_sessions("a1"))
    receiver = await _accept(queue, "a")
    await take(receiver, 1)
    first_expiry = receiver.session.locked_until_utc
    advance_clock(minutes=3)
    assert await receiver.session.renew_lock() - first_expiry >= timedelta(minutes=3)
    advance_clock(minutes=3)
    await receiver.session.set_state("still held")
    advance_clock(minutes=3)
    with refused(SessionLockLostError):
        await receiver.session.renew_lock()
    [again] = await take(await _accept(queue, "a"), 1)
    equal(again.delivery_count, 1)


async def session_listing(bus):
    queue = await bus.queue(requires_session=True)
    equal(await listed(bus.client.list_queue_sessions(queue.name)), [])
    await queue.send([ServiceBusMessage("a", session_id=session_id) for session_id in numbered(120)])
    equal(sorted(await listed(bus.client.list_queue_sessions(queue.name))), numbered(120))
    since = server_now() - timedelta(seconds=1)
    await (await _accept(queue, "007")).session.set_state("changed")
    equal(await listed(bus.client.list_queue_sessions(queue.name, state_updated_after=since)), ["007"])
