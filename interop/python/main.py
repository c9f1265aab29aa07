"""Runs the scenarios of ../scenarios.json through azure-servicebus: main.py sync|async SCENARIO..."""

import asyncio
import inspect
import sys
import traceback
from concurrent.futures import ThreadPoolExecutor

from bus import Bus
from flavours import FLAVOURS
from scenarios import administration, connections, errors, messages, queues, routing, sessions, timing, topics

SCENARIO_TIMEOUT_SECONDS = 90
MOST_BLOCKING_CALLS = 32


def all_scenarios():
    """Every coroutine of those modules is a scenario, unless its name starts with an underscore."""
    for module in (queues, messages, timing, topics, sessions, routing, errors, administration, connections):
        for name, value in vars(module).items():
            if inspect.iscoroutinefunction(value) and value.__module__ == module.__name__ and name[0] != "_":
                yield name.replace("_", "-"), value


async def main(flavour, *chosen):
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(MOST_BLOCKING_CALLS))
    for name, scenario in all_scenarios():
        if name not in chosen:
            continue
        try:
            async with Bus(FLAVOURS[flavour], name) as bus:
                await asyncio.wait_for(scenario(bus), SCENARIO_TIMEOUT_SECONDS)
            print("PASSED", name, flush=True)
        except Exception:
            print(f"{traceback.format_exc()}FAILED {name}", flush=True)


asyncio.run(main(*sys.argv[1:]))
