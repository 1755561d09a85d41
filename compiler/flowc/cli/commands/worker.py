"""`flowc worker`"""

from __future__ import annotations

import asyncio
import sys
from pathlib import Path

import click

from flowc.project.loading_together import load_together
from flowc_runtime.cli.signals import Stop, log_runs
from flowc_runtime.cli.streams import console_session, say
from flowc_runtime.live import checked_setup_of_spec


@click.command("worker")
@click.argument("specs", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option(
    "--temporal",
    "address",
    default="",
    metavar="HOST:PORT",
    help="Temporal's address, if not that of TEMPORAL_ADDRESS or the profile.",
)
@click.option(
    "--max-calls",
    type=click.IntRange(min=1),
    default=100,
    show_default=True,
    help="Model, tool and function calls at once, for each workflow.",
)
@click.option(
    "--heartbeat-timeout",
    type=click.FloatRange(2, 3600),
    default=15,
    show_default=True,
    metavar="SECONDS",
    help="How long a worker may be silent before another takes over.",
)
def command(
    specs: tuple[Path, ...], address: str, max_calls: int, heartbeat_timeout: float
) -> None:
    """Run workflows for Temporal, until stopped."""

    async def serve() -> int:
        client = await connect(address, quiet=False)
        stop = Stop(f"Stopping: the calls under way have {GRACE_SECONDS} s to finish.")
        for setup in setups:
            say(f"Working on the task queue {task_queue(setup.workflow)}.")
        await work(
            client,
            setups,
            stop,
            max_calls=max_calls,
            heartbeat_seconds=heartbeat_timeout,
        )
        return stop.exit_code

    with console_session():
        from flowc_runtime.durable.live_replay import GRACE_SECONDS
        from flowc_runtime.temporal.connecting import connect, task_queue
        from flowc_runtime.temporal.worker import work

        setups = [
            checked_setup_of_spec(path, loaded.workflow)
            for path, loaded in load_together(specs).items()
        ]
        log_runs()
        sys.exit(asyncio.run(serve()))
