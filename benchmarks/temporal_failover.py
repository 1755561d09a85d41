"""Runs many workflows on three Temporal workers, kills one, and counts the damage.

    python benchmarks/temporal_failover.py [--runs 200]
    python benchmarks/temporal_failover.py --long 500

It needs `temporal` on PATH, and starts all that it uses on loopback. `--long` makes
one run of that many model calls with full prompts, and measures its history.
"""

import argparse
import asyncio
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import chdir
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from flowc.project.loading import load
from flowc_runtime.temporal.connecting import connect
from flowc_runtime.temporal.submitting import Submitter
from support.model_server import ModelServer, Say
from support.project import SETTINGS, Project, agent, graph, speaker
from support.temporal import dev_server

DEADLINE_SECONDS = 480
MODEL_CALLS_PER_RUN = 5
TOOLS = '''
    import asyncio, base64, os

    async def pay(order: str) -> str:
        """Pays for an order."""
        with open("payments", "a") as payments:
            payments.write(order + "\\n")
        await asyncio.sleep(1)
        return "paid"

    def read() -> str:
        """Gives a page of text that does not compress."""
        return base64.b64encode(os.urandom(30_000)).decode()
'''


def pay_and_report(request):
    """Each answer names its run, so a result from the wrong run would show."""
    name, order = speaker(request), request.text.split()[0]
    if name == "Payer" and not request.results:
        return Say(calls=[("pay", {"order": order})], delay=1)
    if name == "Payer":
        return Say("paid" if request.results == ["paid"] else "unknown", delay=1)
    return Say(request.text if name == "Join" else f"{order}-{name}", delay=1)


def start_workers(project, address, count):
    command = ("flowc", "worker", "job.yaml", "--temporal", address)
    workers = [project.start(*command, stdout=subprocess.DEVNULL) for _ in range(count)]
    for worker in workers:
        worker.stderr.readline()
    return workers


async def failover(project, address, runs):
    agents = [
        "Start",
        "Side",
        agent("Payer", plugins=["tools:pay"]),
        agent("Join", prompt="{{ task }} {{ Start }} {{ Side }} {{ Payer }}"),
    ]
    edges = "Start>Side Start>Payer Side>Join Payer>Join"
    spec = Path(project.write("job.yaml", graph(agents, edges)))
    project.model.script, requests = pay_and_report, project.model.requests
    victim = start_workers(project, address, 3)[0]
    client, workflow, began = await connect(address), load(spec).workflow, time.time()
    orders = [f"order{number}" for number in range(runs)]
    following = asyncio.gather(
        *(Submitter(client, workflow, spec, {"task": o}).start(o, {}) for o in orders),
        return_exceptions=True,
    )
    while len(requests) < runs * MODEL_CALLS_PER_RUN * 0.6:
        await asyncio.sleep(0.01)
    victim.kill()
    killed = time.time()
    outputs = [getattr(end, "output", repr(end)) for end in await following]
    right = Counter(
        output.rpartition(" ")[2]
        for o, output in zip(orders, outputs)
        if output.startswith(f"{o} {o}-Start {o}-Side ")
    )
    calls = Counter((speaker(r), r.text.split()[0], bool(r.results)) for r in requests)
    payments = Counter(project.read("payments").split())
    return {
        "runs finished with the right result": f"{right.total()} of {runs}",
        "model calls needed": runs * MODEL_CALLS_PER_RUN,
        "model calls repeated": calls.total() - len(calls),
        "tool calls made": payments.total(),
        "tool calls repeated": payments.total() - len(payments),
        "tool calls reported to the model as unknown": right["unknown"],
        "seconds until the kill": round(killed - began),
        "seconds in all": round(time.time() - began),
    }


async def long_run(project, address, calls):
    reader = agent("Reader", plugins=["tools:read"], maxToolRounds=calls)
    spec = Path(project.write("job.yaml", graph([reader])))
    requests = project.model.requests

    def script(request):
        reading = request.tools and len(requests) < calls
        noise = os.urandom(400).hex()
        return Say(noise, calls=[("read", {})] if reading else [])

    project.model.script = script
    start_workers(project, address, 1)
    client, began = await connect(address), time.time()
    result = await Submitter(client, load(spec).workflow, spec, {}).start("long", {})
    info = (await client.get_workflow_handle("long").describe()).raw_info
    return {
        "model calls": result.usage.model_calls,
        "MB sent to the model": round(sum(len(r.text) for r in requests) / 1e6, 1),
        "MB of history": round(info.history_size_bytes / 1e6, 1),
        "events of history": info.history_length,
        "seconds in all": round(time.time() - began),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--long", type=int, metavar="CALLS")
    given = parser.parse_args()
    for name in [name for name in os.environ if name.startswith(SETTINGS)]:
        del os.environ[name]
    with (
        tempfile.TemporaryDirectory() as folder,
        chdir(folder),
        dev_server() as address,
        ModelServer() as model,
        Project(Path(folder), model) as project,
    ):
        os.environ.update(project.provider)
        project.write("tools.py", TOOLS)
        trial, size = (long_run, given.long) if given.long else (failover, given.runs)
        work = asyncio.wait_for(trial(project, address, size), DEADLINE_SECONDS)
        for name, value in asyncio.run(work).items():
            print(f"{name}: {value}")


if __name__ == "__main__":
    main()
