"""The command that goes on with a run, as the terminal and the report show it."""

from __future__ import annotations

import shlex
from collections.abc import Iterable, Sequence


def resume_command(
    run_id: str,
    resume_with: str = "",
    questions: Iterable[tuple[str, Sequence[str]]] = (),
    redo: Iterable[str] = (),
) -> str:
    """`resume_with` is quoted already. Each question is its id and its choices."""
    words = [word for step in redo for word in ("--redo", step)]
    for label, choices in questions:
        words += ["--answer", f"{label}={'|'.join(choices) or '<answer>'}"]
    parts = "flowc resume", shlex.quote(run_id), resume_with, shlex.join(words)
    return " ".join(filter(None, parts))
