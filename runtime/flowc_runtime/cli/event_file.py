"""`--events`: one line of JSON for each event, written as it happens."""

from __future__ import annotations

import json
import os
import re
import sys
from contextlib import suppress
from datetime import UTC, datetime
from typing import TextIO

from flowc_runtime import events
from flowc_runtime.cli.streams import say
from flowc_runtime.core.errors import SetupError

_AN_EVENT = re.compile(rb'\{"type": "\w+", "time": "\d{4}-')
_OWNER_ONLY = 0o600


class EventLog:
    def __init__(self, path: str, stdout: TextIO) -> None:
        # Opening these by name would write over what else goes to the same file.
        shared = {"-": stdout, "/dev/stdout": stdout, "/dev/stderr": sys.stderr}.get(
            path
        )
        self._path, self._replaces = path, not shared and os.path.isfile(path)
        try:
            if self._replaces:
                _take_over(path)
            # Appending, so that a run that is refused leaves the last log as it was.
            flags = os.O_WRONLY | os.O_CREAT | os.O_APPEND
            target = (
                os.dup(shared.fileno()) if shared else os.open(path, flags, _OWNER_ONLY)
            )
            self._file = open(target, "a", encoding="utf-8")  # noqa: SIM115
        except OSError as error:
            raise SetupError(
                f"cannot write --events {path}: {error.strerror}"
            ) from None

    def write(self, event: events.Event) -> None:
        if self._file.closed or isinstance(event, events.Streamed):
            return
        now = datetime.now(UTC).isoformat(timespec="milliseconds")
        line = json.dumps({"type": event.type, "time": now} | event.as_json())
        try:
            if isinstance(event, events.RunStarted) and self._replaces:
                self._file.truncate(0)
            self._file.write(f"{line}\n")
            self._file.flush()
        except OSError as error:
            say(
                f"warning: events are no longer written to {self._path}: {error.strerror}"
            )
            self.close()

    def close(self) -> None:
        with suppress(OSError):
            self._file.close()


def _take_over(path: str) -> None:
    with open(path, "rb") as file:
        start = file.read(200)
    if start and not _AN_EVENT.match(start):
        raise SetupError(
            f"--events {path} is not an event log of flowc's, so it is left alone; "
            "move it, or choose another path"
        )
    os.chmod(path, _OWNER_ONLY)
