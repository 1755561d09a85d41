"""Holds a report to flowc's own list of sources."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import NamedTuple

from flowc_runtime.definitions.validation import InvalidAnswer
from flowc_runtime.teams.research.findings import Findings, Numbered, Source

UNVERIFIED = "[unverified]"

_CODE = re.compile(r"(^ {0,3}```.*?^ {0,3}```|`[^`\n]+`)", re.DOTALL | re.MULTILINE)
_WHOLE_FENCE = re.compile(r"```(?:markdown|md)\n(.*)\n```", re.DOTALL)
# No source has the number 0, or one of four digits: `[0, 1]` and `[2024]` are data.
_NUMBERS = r"\[\^?(?P<numbers>[1-9]\d{0,2}(?:\s*[,;–-]\s*[1-9]\d{0,2})*)\]"
_URL = r"(?:https?|file)://(?:[^\s<>()\[\]\"]|\([^\s()]*\))*[^\s<>()\[\]\".,;:!?*'](?:\([^\s()]*\))?"
_TARGET = r"(?:[^\s()]|\([^\s()]*\))+"
_REFERENCE = re.compile(
    rf"(?P<index>(?<=[A-Za-z_])(?:\[\d+\])++(?!\())"
    rf"|{_NUMBERS}(?:\((?=[^\s()]*[/.])(?P<link>{_TARGET})\))?"
    rf"|!?\[(?P<label>[^\[\]\n]*)\]\((?P<target>{_TARGET})(?: \"[^\"\n]*\")?\)"
    rf"|<(?P<enclosed>{_URL})>|(?P<url>{_URL})"
)
_SOURCES_HEADING = re.compile(
    r"^[#*_ ]*+(?:sources|references)[*_: \r]*+$", re.IGNORECASE | re.MULTILINE
)
_LIST_ENTRY = re.compile(
    r"\s*+(?:[-*+] )?(?:\[\^?(?P<cited>\d{1,3})\]|(?P<counted>\d{1,3})[.)] )?(?P<rest>.*)"
)
_NUMBERED_URL = re.compile(rf"\s*+(?:[-*+] )?\[\^?(\d+)\](?>[^\[]*?({_URL}))[^\w\[]*+$")


class Report(NamedTuple):
    text: str
    unverified: list[str]
    """Each citation and link of the draft that is not on the list of sources."""


def numbers_as_code(summary: str) -> str:
    """A researcher's own numbers would be mistaken for flowc's."""
    return _outside_code(
        summary, lambda prose: re.sub(f"(?:{_NUMBERS})+", r"`\g<0>`", prose)
    )


def read_draft(draft: str, state: Findings) -> str:
    """The report's own text. Raises `InvalidAnswer` if it has numbered the sources anew."""
    draft = draft.strip()
    if fenced := _WHOLE_FENCE.fullmatch(draft):
        draft = fenced[1]
    numbered = state.numbered_sources()
    prose = "".join(_CODE.split(draft)[::2])
    references = list(_REFERENCE.finditer(prose))
    cited = {
        n
        for r in references
        for n in re.findall(r"\d+", r["numbers"] or r["index"] or "")
    }
    claims = [(r["numbers"], r["link"]) for r in references if r["link"] in numbered]
    for line in prose.splitlines():
        if (listed := _listed_source(line, numbered)) and listed[0] in cited:
            claims.append(listed)
        elif given := _NUMBERED_URL.match(line):
            claims += [(given[1], given[2])] if given[2] in numbered else []
    for number, url in claims:
        if number != str(numbered[url][0]):
            raise InvalidAnswer(
                f"it gives the number {number} to {url}, which is [{numbered[url][0]}]. "
                "Cite by the numbers given, and write no list of sources"
            )
    if headings := list(_SOURCES_HEADING.finditer(draft)):
        lines = filter(str.strip, draft[headings[-1].end() :].splitlines())
        if all(_listed_source(line, numbered) for line in lines):
            # It says nothing that flowc's own list will not.
            draft = draft[: headings[-1].start()].rstrip()
    if not draft:
        raise InvalidAnswer("it lists sources, but holds no report")
    return draft


def finish(draft: str, state: Findings) -> Report:
    """The draft with false citations marked, and then what is open and the sources."""
    citations = _Citations(state)
    parts = [_outside_code(draft, citations.marked)]
    for heading, questions in (
        ("## Gaps\n\nResearch on these questions failed:", state.gaps()),
        ("## Open questions\n\nThe research ended before these:", state.unresearched()),
    ):
        if questions:
            parts += [heading, "\n".join(f"- {_as_text(one)}" for one in questions)]
    numbered = state.numbered_sources().values()
    sources = "\n".join(f"- [{n}] {_entry(source)}" for n, source in numbered)
    parts.append(f"## Sources\n\n{sources or 'No tool returned a source.'}")
    return Report("\n\n".join(parts), list(dict.fromkeys(citations.unverified)))


class _Citations:
    def __init__(self, state: Findings) -> None:
        self._numbered = state.numbered_sources()
        self._in_topic = set(re.findall(_URL, state.topic))
        self._in_findings = {
            url
            for finding in state.findings
            for words in (finding.summary, *(s.snippet for s in finding.sources))
            for url in re.findall(_URL, words)
        }
        self.unverified: list[str] = []

    def marked(self, prose: str) -> str:
        return _REFERENCE.sub(self._checked, prose)

    def _checked(self, found: re.Match[str]) -> str:
        url = found["link"] or found["target"] or found["enclosed"] or found["url"]
        if url and not (
            url in self._numbered or url in self._in_topic or url[0] == "#"
        ):
            self.unverified.append(url)
            # An address that the findings speak of is data, though it is no source.
            shown = f"`{url}`" if url in self._in_findings else ""
            label = self.marked(found["label"] or "") if found["label"] != url else ""
            return " ".join(filter(None, (label, shown, UNVERIFIED)))
        numbers = re.findall(r"\d+", found["numbers"] or found["index"] or "")
        if all(float(number) <= len(self._numbered) for number in numbers):
            return found[0]
        self.unverified.append(found[0])
        if found["index"]:
            # `x[7]` may be an index as well as a citation, so only the warning tells of it.
            return found[0]
        # `[18-65]` and `[404]` may be data, so they stay beside their mark.
        return UNVERIFIED if len(found["numbers"]) <= 2 else f"{found[0]} {UNVERIFIED}"


def _listed_source(line: str, numbered: Numbered) -> tuple[str, str] | None:
    """The number, if any, and the URL of a line that holds just one known source."""
    entry = _LIST_ENTRY.match(line)
    assert entry
    rest = entry["rest"]
    for url, (_, source) in numbered.items():
        if url in rest:
            others = set(re.findall(r"\w+", rest.replace(url, " ").casefold()))
            if others <= set(re.findall(r"\w+", source.title.casefold())):
                return entry["cited"] or entry["counted"] or "", url
    return None


def _outside_code(markdown: str, change: Callable[[str], str]) -> str:
    pieces = _CODE.split(markdown)
    pieces[::2] = map(change, pieces[::2])
    return "".join(pieces)


def _entry(source: Source) -> str:
    url = source.url
    if re.fullmatch(r"(https?|file)://[^\s<>]+", url):
        shown = f"<{url}>"
    else:
        shown = f"`` {url} ``" if "`" in url else f"`{url}`"
    title = _as_text(re.sub(_URL, "", source.title)) if source.title != url else ""
    return f"{title}: {shown}" if title else shown


def _as_text(words: str) -> str:
    return re.sub(r"([\\`*\[\]<>])", r"\\\1", " ".join(words.split()))
