"""The workloads on flowc: each spec is built, and its generated module imported."""

import sys
from functools import cache
from importlib import import_module
from subprocess import run as execute

import specs
from workloads import LIMITED_CALLS, TASK, answer_of

from flowc_runtime import Connections, Store, events

shared = Connections()
"""Kept from run to run, as the others keep their client."""

FLOWC = [sys.executable, "-c", "from flowc.cli import main; main()"]


@cache
def built(workload, size):
    spec = specs.write(workload, size)
    execute([*FLOWC, "build", spec], check=True, capture_output=True)
    return import_module(f"{spec.stem}_flow")


def runner(module, inputs=None, read=str, **options):
    async def run():
        given = module.Inputs(**inputs or {})
        result = await module.workflow.run(given, connections=shared, **options)
        return read(result.output)

    return run


def chain(size):
    return runner(built("chain", size))


def recorded_chain(size):
    return runner(built("chain", size), store=Store())


def conversation(size):
    return runner(built("conversation", size))


def tools(size):
    return runner(built("tools", size))


def trimmed_tools(size):
    return runner(built("trimmed_tools", size))


def long_loop(_):
    return runner(built("long_loop", 0))


def parallel(size):
    return runner(built("parallel", size), read=lambda o: "".join(o.values()))


def uneven(size):
    return runner(built("uneven", size))


def items(size):
    pages = [answer_of(f"Page{page}") for page in range(size)]
    return runner(built("items", 0), {"pages": pages}, "".join)


def limited(model):
    return runner(built("limited", model), {"pages": [TASK] * LIMITED_CALLS}, "".join)


def stream(model):
    module = built("stream", model)

    async def run():
        heard = module.workflow.stream(module.Inputs(), connections=shared)
        return "|".join([e.text async for e in heard if type(e) is events.TextDelta])

    return run
