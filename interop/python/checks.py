import asyncio
import time
from contextlib import contextmanager

PATIENCE_SECONDS = 30


def equal(got, wanted):
    if got != wanted:
        raise AssertionError(f"got {got!r:.500}, wanted {wanted!r:.500}")


def has_bodies(messages, *wanted):
    equal([str(message) for message in messages], list(wanted))


@contextmanager
def refused(error_type, text=""):
    try:
        yield
    except error_type as error:
        if text not in str(error):
            raise
    else:
        raise AssertionError(f"wanted {error_type.__name__}, and nothing was raised")


async def eventually(read, wanted):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while (got := await read()) != wanted and time.monotonic() < deadline:
        await asyncio.sleep(0.05)
    equal(got, wanted)


async def listed(items):
    return [item async for item in items]


def numbered(count):
    return [f"{index:03}" for index in range(count)]
