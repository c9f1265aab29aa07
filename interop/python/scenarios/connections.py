import asyncio
import os
import time
import urllib.request

from azure.core.credentials import AccessToken
from azure.servicebus import ServiceBusMessage, TransportType

from bus import ADDRESS, CONNECTION_STRING, OPTIONS, Queue, take
from checks import equal, eventually, has_bodies, numbered

TLS_CONNECTION_STRING = CONNECTION_STRING.replace(";UseDevelopmentEmulator=true", "")
CUSTOM_ENDPOINT = {"custom_endpoint_address": f"sb://{ADDRESS}"}


def tls_endpoint(bus):
    """Only one of the two flavours' servers can have port 5671."""
    return {} if bus.flavour.has_default_tls_port else CUSTOM_ENDPOINT


async def _round_trip(bus, admin, client):
    """Administration, a message of several frames, a management request and a settlement."""
    queue, text = Queue(bus, (await admin.create_queue(next(bus.names))).name, client), "x" * 200_000
    await queue.send(text)
    has_bodies(await queue.peek(), text)
    has_bodies(await queue.consume(1), text)
    await eventually(queue.total, 0)


async def tls(bus):
    client = bus.new_client(TLS_CONNECTION_STRING, **tls_endpoint(bus))
    await _round_trip(bus, bus.new_admin(TLS_CONNECTION_STRING), client)


async def websockets(bus):
    options = {"transport_type": TransportType.AmqpOverWebsocket, **CUSTOM_ENDPOINT}
    for connection_string in (CONNECTION_STRING, TLS_CONNECTION_STRING):
        await _round_trip(bus, bus.admin, bus.new_client(connection_string, **options))


async def token_credential(bus):
    credential = bus.flavour.Credential(AccessToken(os.environ["INTEROP_TOKEN"], int(time.time()) + 3600))
    admin = bus.own(bus.flavour.Admin(ADDRESS, credential, **OPTIONS))
    client = bus.own(bus.flavour.Client("localhost", credential, **OPTIONS, **tls_endpoint(bus)))
    await _round_trip(bus, admin, client)


async def streaming(bus):
    queue, received = await bus.queue(), []
    await queue.send([ServiceBusMessage(text) for text in numbered(50)])
    async with queue.receiver(prefetch_count=10) as receiver:
        async for message in receiver:
            await receiver.complete_message(message)
            received.append(message)
            if len(received) == 50:
                await queue.send("late")
            elif len(received) == 51:
                break
    has_bodies(received, *numbered(50), "late")
    await eventually(queue.total, 0)


async def twenty_clients(bus):
    queue = await bus.queue()

    async def work(text):
        own = queue.through(bus.new_client())
        await own.send(text)
        return str(*await own.consume(1))

    equal(sorted(await asyncio.gather(*map(work, numbered(20)))), numbered(20))
    await eventually(queue.total, 0)


async def restart(bus):
    """Last, because the server's clock starts afresh."""
    retrying = bus.own(bus.flavour.Client.from_connection_string(CONNECTION_STRING))
    queue = (await bus.queue()).through(retrying)
    await queue.send("completed", "locked")
    await queue.consume(1)
    receiver = queue.receiver()
    await take(receiver, 1)
    urllib.request.urlopen(os.environ["INTEROP_RESTART_URL"], b"").close()
    await queue.send("after")
    has_bodies(await take(receiver, 2), "locked", "after")
