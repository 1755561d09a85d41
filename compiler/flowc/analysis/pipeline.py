"""From text to the IR. This touches no file: `read` fetches those."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING

from flowc.analysis.checked import Checked
from flowc.analysis.includes import Files, Read
from flowc.diagnostics import Diagnostic, Problems
from flowc.source import Source, Span
from flowc.syntax import Node

if TYPE_CHECKING:
    from flowc.ir.spec import Spec

MAX_ERRORS = 100
"""Looking for what each misspelling meant would take long in a spec full of them."""


def check(source: Source, read: Read) -> tuple[Spec | None, Problems]:
    """The IR of a spec, or None if it has errors."""
    from flowc.analysis.lowering import lower  # `flowc check` starts without it.

    checked, problems = analyse(source, read)
    return lower(checked) if checked and not problems.has_errors else None, problems


def analyse(
    source: Source, read: Read, tree: Node | None = None
) -> tuple[Checked | None, Problems]:
    """All that is wrong with a spec and its sub-workflows, in the order of the files.

    `tree` stands in for what the spec's file holds.
    """
    problems = _Capped()
    checked = None
    files = Files(read, problems)
    with suppress(_Enough):
        checked = files.check(source, tree)
        if checked and checked.has_untrusted and not problems.has_errors:
            from flowc.analysis.lowering import lower
            from flowc.analysis.untrusted.check import check_untrusted

            checked.unsafe_in_chat = check_untrusted(lower(checked), problems)
    ranks = {name: rank for rank, name in enumerate(files.names)}
    # One mistake under `defaults` or an anchor is met again for each step that has it.
    distinct: dict[tuple[Span, str], Diagnostic] = {}
    for problem in problems:
        distinct.setdefault((problem.span, problem.code), problem)

    def place(problem: Diagnostic) -> tuple[int, int]:
        return ranks.get(problem.span.source.name, 0), problem.span.start

    return checked, Problems(sorted(distinct.values(), key=place))


def analyse_types(source: Source, read: Read) -> Problems:
    """All that is wrong with a file that specs import."""
    problems = _Capped()
    with suppress(_Enough):
        Files(read, problems).types.read(source)
    return Problems(dict.fromkeys(problems))


class _Enough(Exception):
    pass


class _Capped(Problems):
    def __init__(self) -> None:
        super().__init__()
        self._places: set[Span] = set()

    def error(self, span: Span, code: str, message: str, hint: str) -> None:
        if len(self._places) == MAX_ERRORS:
            super().error(
                span,
                "too-large",
                f"the checks stop after {MAX_ERRORS} errors",
                "Mend these, and check again.",
            )
            raise _Enough
        self._places.add(span)
        super().error(span, code, message, hint)
