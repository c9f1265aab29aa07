"""The SDK's synchronous and asynchronous clients behind one shape, so that each scenario is written once."""

import asyncio
import re
from types import SimpleNamespace

import azure.servicebus
import azure.servicebus.aio
import azure.servicebus.aio.management
import azure.servicebus.management

# The methods that are not coroutines in the asynchronous clients either.
IMMEDIATE = re.compile(r"get_\w+_(sender|receiver)|list_\w+")


class InThreads:
    """Makes an object of the synchronous SDK awaitable, by calling it in a thread."""

    def __init__(self, target):
        self._target = target

    def __getattr__(self, name):
        value = getattr(self._target, name)
        if name == "session":
            return InThreads(value)
        if not callable(value):
            return value
        if IMMEDIATE.fullmatch(name):
            return lambda *args, **kwargs: InThreads(value(*args, **kwargs))
        return lambda *args, **kwargs: asyncio.to_thread(value, *args, **kwargs)

    async def __aenter__(self):
        await asyncio.to_thread(self._target.__enter__)
        return self

    async def __aexit__(self, *exception):
        await asyncio.to_thread(self._target.__exit__, *exception)

    async def __aiter__(self):
        items = iter(self._target)
        while (item := await asyncio.to_thread(next, items, None)) is not None:
            yield item


class FixedCredential:
    def __init__(self, token):
        self.token = token

    def get_token(self, *scopes, **options):
        return self.token


class AsyncFixedCredential(FixedCredential):
    async def get_token(self, *scopes, **options):
        return self.token


FLAVOURS = {
    "sync": SimpleNamespace(
        Client=azure.servicebus.ServiceBusClient,
        Admin=azure.servicebus.management.ServiceBusAdministrationClient,
        Credential=FixedCredential,
        awaitable=InThreads,
        has_default_tls_port=True,
    ),
    "async": SimpleNamespace(
        Client=azure.servicebus.aio.ServiceBusClient,
        Admin=azure.servicebus.aio.management.ServiceBusAdministrationClient,
        Credential=AsyncFixedCredential,
        awaitable=lambda client: client,
        has_default_tls_port=False,
    ),
}
