import asyncio
import os
import signal
import threading
import zlib

import pytest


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

    def worker(self, *specs, options=(), is_watched=False, **how):
        """Returns at once, since a run waits for its worker.

        One that `is_watched` is soon missed if it dies, and soon hears of Ctrl+C.
        """
        silence = "5" if is_watched else "30"
        flags = (*self.flags, "--heartbeat-timeout", silence, *options)
        specs = specs or ("job.yaml",)
        log = self.project.folder / f"worker-{os.urandom(2).hex()}.log"
        with log.open("w") as file:
            return self.project.start(
                "flowc", "worker", *specs, *flags, stderr=file, **how
            )

    def run(self, *args, spec="job.yaml", **how):
        self.run_id = os.urandom(4).hex()
        return self._flowc("run", spec, "--run-id", self.run_id, *args, **how)

    def resume(self, *args, **how):
        return self._flowc("resume", self.run_id, *args, **how)

    def start(self, *args):
        named = ("--run-id", self.run_id, "--json", *self.flags)
        return self.project.start("flowc", "run", "job.yaml", *named, *args)

    def submit(self, *args):
        """Starts a run and kills its follower."""
        self.run_id = os.urandom(4).hex()
        follower = self.start(*args)
        assert self.run_id in follower.stderr.readline()
        follower.kill()

    def on_handle(self, use):
        """Awaits `use` with the handle of the latest run's workflow."""
        from flowc_runtime.temporal.connecting import connect

        async def connected():
            return await use(
                (await connect(self.address)).get_workflow_handle(self.run_id)
            )

        return asyncio.run(connected())

    def describe(self):
        return self.on_handle(lambda run: run.describe()).raw_info

    def questions(self):
        return self.on_handle(lambda run: run.query("progress", 0))["questions"]

    def signal(self, answer):
        self.on_handle(lambda run: run.signal("answer", answer))

    def history_text(self):
        """All that the latest execution holds, with what is compressed in the clear."""

        def texts(message):
            for field, value in message.ListFields():
                if field.name == "data" and value[:1] == b"x":
                    yield zlib.decompress(value).decode(errors="replace")
                elif field.message_type:
                    parts = value if field.is_repeated else [value]
                    parts = value.values() if hasattr(value, "items") else parts
                    for part in parts:
                        yield from texts(part) if hasattr(part, "ListFields") else ()

        events = self.on_handle(lambda run: run.fetch_history()).events
        return "".join(f"{event}{''.join(texts(event))}" for event in events)

    def _flowc(self, *args, **how):
        keyless = {"OPENAI_BASE_URL": None, "OPENAI_API_KEY": None}
        return self.project.flowc(
            *args, "--json", *self.flags, **{"env": keyless} | how
        )
