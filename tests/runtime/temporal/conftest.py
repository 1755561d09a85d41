import asyncio
import os
import signal
import threading

import pytest

from support.project import wait_for


@pytest.fixture
def cluster(address, project):
    # A run waits for a worker for ever, so a broken test is given a Ctrl+C.
    watchdog = threading.Timer(120, signal.raise_signal, [signal.SIGINT])
    watchdog.start()
    yield Cluster(project, address)
    watchdog.cancel()


class Cluster:
    """Workers are processes of their own; the commands that follow a run have no key."""

    def __init__(self, project, address):
        self.project, self.address = project, address
        self.flags = ("--temporal", address)
        self.run_id = os.urandom(4).hex()

    def worker(self, *specs, **how):
        flags = (*self.flags, "--heartbeat-timeout", "3")
        specs = specs or ("job.yaml",)
        log = self.project.folder / f"worker-{os.urandom(2).hex()}.log"
        with log.open("w") as file:
            worker = self.project.start(
                "flowc", "worker", *specs, *flags, stderr=file, **how
            )
        wait_for(lambda: "Working on" in log.read_text() or worker.poll())
        assert worker.poll() is None, log.read_text()
        return worker

    def run(self, *args, spec="job.yaml", **how):
        self.run_id = os.urandom(4).hex()
        return self._flowc("run", spec, "--run-id", self.run_id, *args, **how)

    def resume(self, *args, **how):
        return self._flowc("resume", self.run_id, *args, **how)

    def start(self, *args):
        named = ("--run-id", self.run_id, "--json", *self.flags)
        return self.project.start("flowc", "run", "job.yaml", *named, *args)

    def history(self):
        """Of the latest run: its size in bytes, its length, and all its text."""
        import zlib

        from flowc_runtime.temporal.connecting import connect

        def texts(message):
            for field, value in message.ListFields():
                if field.name == "data" and value[:1] == b"x":
                    yield zlib.decompress(value).decode()
                elif field.message_type:
                    parts = value if field.is_repeated else [value]
                    parts = value.values() if hasattr(value, "items") else parts
                    for part in parts:
                        yield from texts(part) if hasattr(part, "ListFields") else ()

        async def fetch():
            run = (await connect(self.address)).get_workflow_handle(self.run_id)
            return (await run.fetch_history()).events

        events = asyncio.run(fetch())
        text = "".join(f"{event}{''.join(texts(event))}" for event in events)
        return sum(event.ByteSize() for event in events), len(events), text

    def _flowc(self, *args, **how):
        keyless = {"OPENAI_BASE_URL": None, "OPENAI_API_KEY": None}
        return self.project.flowc(
            *args, "--json", *self.flags, **{"env": keyless} | how
        )
