"""The clients of one scenario, and the entities that it makes."""

import json
import os
import time
import urllib.request
from contextlib import AsyncExitStack
from datetime import datetime
from itertools import count

from azure.servicebus import ServiceBusMessage, ServiceBusSubQueue

from checks import PATIENCE_SECONDS, equal

CONNECTION_STRING = os.environ["BUSWAY_CONNECTION_STRING"]
ADDRESS = os.environ["INTEROP_ADDRESS"]

# No client retries, so that a fault shows as a failure and not as a pause.
OPTIONS = {"retry_total": 0, "connection_verify": os.environ["INTEROP_CA_FILE"]}


def with_key(name, key):
    return f"Endpoint=sb://{ADDRESS};SharedAccessKeyName={name};SharedAccessKey={key};UseDevelopmentEmulator=true"


def advance_clock(minutes):
    """Moves the server's clock, and gives the time that it then shows."""
    body = json.dumps({"advanceMs": minutes * 60_000}).encode()
    with urllib.request.urlopen(f"http://{ADDRESS}/$dev/clock", body) as response:
        return datetime.fromisoformat(json.load(response)["now"].replace("Z", "+00:00"))


def server_now():
    return advance_clock(minutes=0)


async def take(receiver, wanted):
    """Receives exactly this many, however many calls it takes."""
    messages = []
    deadline = time.monotonic() + PATIENCE_SECONDS
    while len(messages) < wanted and time.monotonic() < deadline:
        messages += await receiver.receive_messages(wanted - len(messages), max_wait_time=5)
    equal(len(messages), wanted)
    return messages


class Bus(AsyncExitStack):
    def __init__(self, flavour, prefix):
        super().__init__()
        self.flavour = flavour
        self.names = (f"{prefix}-{number}" for number in count(1))
        self.client = self.new_client()
        self.admin = self.new_admin()

    def own(self, client):
        client = self.flavour.awaitable(client)
        self.push_async_callback(client.close)
        return client

    def new_client(self, connection_string=CONNECTION_STRING, **options):
        return self.own(self.flavour.Client.from_connection_string(connection_string, **OPTIONS, **options))

    def new_admin(self, connection_string=CONNECTION_STRING):
        return self.own(self.flavour.Admin.from_connection_string(connection_string, **OPTIONS))

    async def queue(self, **settings):
        created = await self.admin.create_queue(next(self.names), **settings)
        return Queue(self, created.name, self.client)

    async def topic(self):
        created = await self.admin.create_topic(next(self.names))
        return Topic(self, created.name)


class Destination:
    """A queue or a topic."""

    async def send(self, *items):
        """Sends each on its own. A string is a body."""
        for item in items:
            await self.sender.send_messages(ServiceBusMessage(item) if isinstance(item, str) else item)


class Source:
    """Whatever can be read."""

    def __init__(self, receiver):
        self.receiver = receiver

    @property
    def dead_letters(self):
        return Source(lambda: self.receiver(sub_queue=ServiceBusSubQueue.DEAD_LETTER))

    async def consume(self, wanted):
        async with self.receiver() as receiver:
            messages = await take(receiver, wanted)
            for message in messages:
                await receiver.complete_message(message)
            return messages

    async def peek(self):
        async with self.receiver() as receiver:
            return await receiver.peek_messages(250)


class Queue(Source, Destination):
    def __init__(self, bus, name, client):
        super().__init__(lambda **options: client.get_queue_receiver(name, **options))
        self.bus = bus
        self.name = name
        self.sender = client.get_queue_sender(name)

    def through(self, client):
        return Queue(self.bus, self.name, client)

    async def counts(self):
        return await self.bus.admin.get_queue_runtime_properties(self.name)

    async def total(self):
        return (await self.counts()).total_message_count

    async def update(self, **changes):
        await self.bus.admin.update_queue(await self.bus.admin.get_queue(self.name), **changes)


class Topic(Destination):
    def __init__(self, bus, name):
        self.bus = bus
        self.name = name
        self.sender = bus.client.get_topic_sender(name)

    async def subscribe(self, name, **settings):
        await self.bus.admin.create_subscription(self.name, name, **settings)
        return Source(lambda **options: self.bus.client.get_subscription_receiver(self.name, name, **options))
