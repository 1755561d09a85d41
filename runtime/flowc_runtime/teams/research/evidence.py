"""Whether a tool really returned a source that a researcher claims."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Sequence

from flowc_runtime.core.effects import Call
from flowc_runtime.teams.research.findings import Source

_LOCATOR = re.compile(r"\w[/\\.:]+\w|^/\w")
_OPENS = frozenset("\"'`<>([{*=:,;|“‘«")
_ENDS = re.compile(r"""[.,;:!?)\]}*']*(?:[\s"`<>|”’»]|\\[nt"]|\]\(|\Z)""")
_LINE_NUMBER = re.compile(r":\d+\b")
_COMPLAINT = re.compile(
    r"\b(error|fail\w*|not found|no (results?|match\w*|such)|nothing|cannot|could not"
    r"|unable|invalid|denied|forbidden|timed out|40\d|50\d)\b|\"(results|organic|items|hits)\": ?\[\]",
    re.IGNORECASE,
)


def returned(
    sources: Sequence[Source], results: Sequence[tuple[Call, str]]
) -> list[Source]:
    """The sources whose whole URL or path stands in a result."""
    evidence = [
        ("\n".join(_texts(call.arguments)), "\n".join(_texts(result)))
        for call, result in results
        if not result.startswith("Error")
    ]
    kept: list[Source] = []
    for source in sources:
        url = source.url
        is_new = _LOCATOR.search(url) and url.isprintable() and source not in kept
        if is_new and any(_shows(url, asked, result) for asked, result in evidence):
            kept.append(source)
    return kept


def _shows(url: str, asked: str, result: str) -> bool:
    # A tool that was given the URL may only be saying that it found nothing there.
    if url in asked and _COMPLAINT.search(result.replace(url, "", 3)[:120]):
        return False
    for found in re.finditer(re.escape(url), result):
        before = result[found.start() - 1] if found.start() else " "
        if (before.isspace() or before in _OPENS) and (
            _ENDS.match(result, found.end())
            or ("://" not in url and _LINE_NUMBER.match(result, found.end()))
        ):
            return True
    return False


def _texts(raw: str) -> Iterator[str]:
    """The text, and if it is JSON then each of its strings, with escapes undone."""
    yield raw
    try:
        waiting = [json.loads(raw)]
    except (ValueError, RecursionError):
        return
    while waiting:
        match waiting.pop():
            case str(words):
                yield words
            case list(items):
                waiting += items
            case dict(fields):
                waiting += [*fields, *fields.values()]
