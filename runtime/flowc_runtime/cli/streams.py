"""The process around a run: its environment, its output streams and its exit."""

from __future__ import annotations

import logging
import os
import re
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from pathlib import Path
from typing import TextIO

from flowc_runtime import tracing
from flowc_runtime.core.errors import FlowError, SetupError

CANCELLED = 130

_NO_LOG = logging.NullHandler()
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def harmless(text: str) -> str:
    """Text in which a terminal finds no commands."""
    text = text.replace("\r\n", "\n")
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text)


def one_line(text: str, width: int = 100) -> str:
    line = harmless(" ".join(text[: width * 4].split()))
    return line if len(line) <= width else f"{line[: width - 3]}..."


def say(text: str, end: str = "\n") -> None:
    """Writes to stderr. A run goes on when nobody reads it any more."""
    try:
        sys.stderr.write(harmless(text) + end)
        sys.stderr.flush()
    except OSError:
        _discard(sys.stderr)


def complain(error: object) -> None:
    say(f"error: {error}".replace("\n", "\n       "))


def print_result(stdout: TextIO, text: str) -> None:
    text = harmless(text) if stdout.isatty() else text
    try:
        stdout.write(text if text.endswith("\n") else f"{text}\n")
        stdout.flush()
    except OSError as error:
        _discard(stdout)
        if not isinstance(error, BrokenPipeError):
            complain(f"cannot write the result: {error.strerror}")
            sys.exit(1)


@contextmanager
def console_session(*, env: bool = True) -> Iterator[TextIO]:
    """Gives the stream for the result; all else that is printed goes to stderr."""
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    # Without a handler, the MCP SDK's tracebacks would be printed amid a run's progress.
    for name in ("mcp", "client"):
        logging.getLogger(name).addHandler(_NO_LOG)
    try:
        if env:
            load_env()
            tracing.export_from_environment()
        with _reserved_stdout() as stdout, redirect_stdout(sys.stderr):
            yield stdout
    except FlowError as error:
        complain(error)
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(CANCELLED)
    finally:
        signal.signal(signal.SIGTERM, before)


def load_env() -> None:
    for name, value in read_env().items():
        try:
            os.environ.setdefault(name, value)
        except ValueError as error:
            raise SetupError(
                f".env holds what no variable can ({error}); save it as UTF-8 text"
            ) from None


def read_env() -> dict[str, str]:
    """What `.env` in the working folder sets. Values are taken as they stand."""
    # A virtual environment is often named `.env` too.
    if not (path := Path(".env")).exists() or path.is_dir():
        return {}
    from dotenv.parser import parse_stream

    try:
        with path.open(encoding="utf-8-sig") as file:
            lines = list(parse_stream(file))
    except OSError as error:
        raise SetupError(f"cannot read .env: {error.strerror}") from None
    except UnicodeDecodeError:
        raise SetupError(".env is not UTF-8 text; save it as UTF-8") from None
    values = {}
    for line in lines:
        if line.error or "=" in (line.key or ""):
            text = line.original.string
            number = line.original.line + text.count("\n", 0, -len(text.lstrip()))
            raise SetupError(
                f".env:{number}: expected NAME=value, with any quotes closed"
            )
        if line.key and line.value is not None:
            values[line.key] = line.value
    return values


@contextmanager
def _reserved_stdout() -> Iterator[TextIO]:
    """Takes over the descriptor too, which a step's child processes would write to."""
    original: TextIO = sys.stdout
    if sys.__stdout__ is not sys.stdout:
        yield original
        return
    with open(os.dup(1), "w", encoding="utf-8", errors="backslashreplace") as stdout:
        os.dup2(2, 1)
        try:
            yield stdout
        finally:
            with suppress(OSError):
                original.flush()
            os.dup2(stdout.fileno(), 1)


def _discard(stream: TextIO) -> None:
    """Python would otherwise try again, and complain, as it exits."""
    with suppress(OSError), open(os.devnull, "w") as nowhere:
        os.dup2(nowhere.fileno(), stream.fileno())
