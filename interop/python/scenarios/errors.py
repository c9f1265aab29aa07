from azure.core.exceptions import ClientAuthenticationError, ResourceNotFoundError
from azure.servicebus.exceptions import (
    MessageSizeExceededError,
    MessagingEntityDisabledError,
    MessagingEntityNotFoundError,
    ServiceBusAuthenticationError,
    ServiceBusQuotaExceededError,
)

from bus import Queue, with_key
from checks import eventually, has_bodies, refused


async def missing_entity(bus):
    queue = Queue(bus, "missing", bus.client)
    with refused(MessagingEntityNotFoundError):
        await queue.send("a")
    with refused(MessagingEntityNotFoundError):
        await queue.consume(1)
    with refused(ResourceNotFoundError):
        await bus.admin.get_queue("missing")


async def wrong_key(bus):
    queue, wrong = await bus.queue(), with_key("RootManageSharedAccessKey", "wrong")
    with refused(ServiceBusAuthenticationError):
        await queue.through(bus.new_client(wrong)).send("a")
    with refused(ClientAuthenticationError):
        await bus.new_admin(wrong).get_queue(queue.name)


async def message_too_large(bus):
    queue = await bus.queue()
    with refused(MessageSizeExceededError):
        await queue.send("x" * 300_000)
    await queue.send("small")
    has_bodies(await queue.peek(), "small")


async def full_queue(bus):
    queue = await bus.queue(max_size_in_megabytes=1)
    text = "x" * 250_000
    await queue.send(*[text] * 4)
    with refused(ServiceBusQuotaExceededError):
        await queue.send(text)
    await queue.consume(1)
    await eventually(queue.total, 3)
    await queue.send(text)


async def status(bus):
    queue = await bus.queue()
    await queue.send("before")
    await queue.update(status="SendDisabled")
    with refused(MessagingEntityDisabledError):
        await queue.send("refused")
    await queue.update(status="ReceiveDisabled")
    await queue.send("after")
    with refused(MessagingEntityDisabledError):
        await queue.consume(1)
    await queue.update(status="Active")
    has_bodies(await queue.consume(2), "before", "after")
