"""Starts the server and the contenders' processes, and checks what they do."""

import http.client
import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from threading import Timer

HERE = Path(__file__).resolve().parent
CONTENDERS = HERE / "contenders"
PROCESS_SECONDS = 900
PAYLOAD_TOLERANCE = 1.25
NO_TELEMETRY = {
    "ENABLE_INSTRUMENTATION": "false",
    "AGENT_FRAMEWORK_USER_AGENT_DISABLED": "true",
    "LANGSMITH_TRACING": "false",
}


def expect(holds, complaint):
    if not holds:
        raise SystemExit(f"The benchmark is void: {complaint}")


def expect_same_calls(logs):
    """The same agents, models, tools, mode and texts, in about as many bytes."""
    calls = {name: sorted(call for call, _ in log) for name, log in logs.items()}
    sizes = {name: sum(size for _, size in log) for name, log in logs.items()}
    for name, made in calls.items():
        odd = sorted(set(made) ^ set(calls["flowc"]))[:2]
        expect(made == calls["flowc"], f"{name} and flowc made other calls: {odd}")
    alike = max(sizes.values()) <= PAYLOAD_TOLERANCE * min(sizes.values())
    expect(alike, f"the bytes sent differ too much: {sizes}")


class Bench:
    def __init__(self, pythons, samples, folder, port):
        self.pythons, self.samples = pythons, samples
        self.folder, self._port = folder, port
        # Nothing is inherited, so no real key, endpoint or proxy can take part.
        self._environment = NO_TELEMETRY | {
            "OPENAI_BASE_URL": f"http://127.0.0.1:{port}/v1",
            "OPENAI_API_KEY": "sk-benchmark-0123456789abcdef",
            "HOME": str(folder),
            "PYTHONUTF8": "1",
        }

    def calls(self):
        """What the server was sent since this was last asked."""
        connection = http.client.HTTPConnection("127.0.0.1", self._port, timeout=60)
        connection.request("GET", "/log")
        log = json.load(connection.getresponse())
        connection.close()
        return log

    @contextmanager
    def worker(self, contender, module=None):
        """Gives a function that has the contender make one run.

        It checks the result, unless None is expected.
        """
        script = [CONTENDERS / "worker.py", module or f"with_{contender}"]
        with self._started([self.pythons[contender], *script]) as process:

            def run(workload, size, expected, traced=False):
                print(json.dumps([workload, size, traced]), file=process.stdin)
                process.stdin.flush()
                line = process.stdout.readline()
                expect(line, f"{contender} failed at {workload}\n{self._errors()}")
                cost = json.loads(line)
                wrong = f"{contender} gave {cost['result'][:200]!r} for {workload}"
                expect(expected in (None, cost["result"]), wrong)
                return cost | {"calls": self.calls()}

            yield run

    def process(self, *command):
        """Runs a command to its end."""
        began = time.perf_counter()
        with self._started(command) as process:
            output = process.stdout.read()
            _, status, usage = os.wait4(process.pid, 0)
            wall = time.perf_counter() - began
        expect(status == 0, f"{command} failed\n{self._errors()}")
        cost = {
            "cpu": usage.ru_utime + usage.ru_stime,
            "memory": usage.ru_maxrss * 1024,
        }
        return cost | {"result": output, "wall": wall, "calls": self.calls()}

    @contextmanager
    def _started(self, command):
        with (
            open(self.folder / "stderr", "a") as errors,
            subprocess.Popen(
                command,
                cwd=self.folder,
                env=self._environment,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                text=True,
            ) as process,
        ):
            deadline = Timer(PROCESS_SECONDS, process.kill)
            deadline.start()
            try:
                yield process
            finally:
                deadline.cancel()

    def _errors(self):
        return (self.folder / "stderr").read_text()[-2000:]


@contextmanager
def open_bench(pythons, samples):
    command, pipe = [sys.executable, HERE / "server.py"], subprocess.PIPE
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen(command, stdin=pipe, stdout=pipe) as server,
    ):
        yield Bench(pythons, samples, Path(folder), int(server.stdout.readline()))
