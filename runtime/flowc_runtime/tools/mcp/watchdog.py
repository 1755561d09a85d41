"""A small process that stops an MCP server's process group if the run is killed.

An idle server ends when its stdin closes, but a busy one is not reading it. Linux's
parent-death signal would reach only the first process of the group, and is sent when
the thread that started it ends.
"""

from __future__ import annotations

import os
import subprocess
import sys

# Its stdin closes when the run dies, unless a fork of the run still holds the pipe.
_PROGRAM = """
import os, select, signal, sys, time
run, group, grace = int(sys.argv[1]), int(sys.argv[2]), float(sys.argv[3])
while os.getppid() == run and not select.select([0], [], [], 1)[0]:
    pass
os.killpg(group, signal.SIGTERM)
time.sleep(grace)
os.killpg(group, signal.SIGKILL)
"""


class Watchdog:
    def __init__(self, group: int, grace_seconds: float) -> None:
        arguments = map(str, (os.getpid(), group, grace_seconds))
        self._process = subprocess.Popen(
            [sys.executable, "-I", "-S", "-c", _PROGRAM, *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,  # It must outlast a signal to the run's own group.
        )

    def dismiss(self) -> None:
        with self._process:
            self._process.kill()
