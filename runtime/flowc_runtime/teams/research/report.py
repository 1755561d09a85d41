"""Holds a report to flowc's own list of sources."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator

from flowc_runtime.definitions.validation import InvalidAnswer
from flowc_runtime.teams.research.findings import Findings, Source

UNVERIFIED = "[unverified]"

_CODE = re.compile(r"(^ {0,3}```.*?^ {0,3}```|`[^`\n]+`)", re.DOTALL | re.MULTILINE)
_WHOLE_FENCE = re.compile(r"```(?:markdown|md)\n(.*)\n```", re.DOTALL)
_NUMBERS = r"\[\^?(\d{1,3}(?:\s*[,;–-]\s*\d{1,3})*)\]"
_URL = r"(?:https?|file)://(?:[^\s<>()\[\]\"]|\([^\s()]*\))*[^\s<>()\[\]\".,;:!?*'](?:\([^\s()]*\))?"
_TARGET = r"\((?P<target>(?:[^\s()]|\([^\s()]*\))+)(?: \"[^\"\n]*\")?\)"
_REFERENCE = re.compile(
    rf"{_NUMBERS}(?:\((?=[^\s()]*[/.])[^\s()]+\))?"
    rf"|!?\[(?P<label>[^\[\]\n]*)\]{_TARGET}"
    rf"|(?P<url>{_URL})"
)
_SOURCES_HEADING = re.compile(
    r"[#*_\s]*(?:\d+\.\s*)?(?:list of |список (?:использованных )?)?"
    r"(?:sources?|references?|bibliography|citations|works cited|источник(?:и|ов)"
    r"|литератур[аы]|ссылки|quellen|fuentes|referencias|références|参考文献)"
    r"(?: (?:used|cited|consulted)| (?:and|&) \w+)?[*_:\s]*",
    re.IGNORECASE,
)
_HEADING = re.compile(r"#{1,6}\s|\*\*[^*]+\*\*:?\s*$")
_LIST_ITEM = re.compile(rf"\s*(?:[-*+]\s|\d+[.)]\s|\[\^?\d+\]|\||<?{_URL})|\s+\S")
_CITED_CLAIM = re.compile(rf"(?!.*://).*[^\W\d] ?{_NUMBERS}.*[.!]\s*")
_SOURCE_LINE = re.compile(
    rf"\s*(?:[-*+]\s+)?\[\^?\d+\](?::|.*{_URL})"
    rf"|\s*(?:[-*+]|\d+[.)])\s+(?:<?{_URL}>?|\[[^\]]*\]\({_URL}\))\s*$"
)


def without_citations(summary: str) -> str:
    """A researcher's own numbers would be mistaken for flowc's."""
    return _outside_code(summary, lambda prose: re.sub(rf" {_NUMBERS}", "", prose))


def finish(draft: str, state: Findings) -> str:
    """The draft with only true citations, and then the gaps and the sources."""
    numbered = state.numbered_sources()
    draft = draft.strip()
    if fenced := _WHOLE_FENCE.fullmatch(draft):
        draft = fenced[1]

    def check(found: re.Match[str]) -> str:
        if found[1]:
            return _citation(found[1], len(numbered))
        url = found["url"] or found["target"]
        if url in numbered or url in state.topic or url.startswith("#"):
            return found[0]
        label = _REFERENCE.sub(check, found["label"] or "")
        return UNVERIFIED if label in ("", UNVERIFIED) else f"{label} {UNVERIFIED}"

    body = "\n".join(_without_source_lists(draft)).strip()
    if not body:
        raise InvalidAnswer("it lists sources, but holds no report")
    parts = [_outside_code(body, lambda prose: _REFERENCE.sub(check, prose))]
    if gaps := state.gaps():
        listed = "\n".join(f"- {_as_text(question)}" for question in gaps)
        parts.append(f"## Gaps\n\nResearch on these questions failed:\n\n{listed}")
    sources = "\n".join(f"- [{n}] {_entry(source)}" for n, source in numbered.values())
    parts.append(f"## Sources\n\n{sources or 'No tool returned a source.'}")
    return "\n\n".join(parts)


def _outside_code(markdown: str, change: Callable[[str], str]) -> str:
    pieces = _CODE.split(markdown)
    pieces[::2] = map(change, pieces[::2])
    return "".join(pieces)


def _citation(numbers: str, known: int) -> str:
    parts = [part.strip() for part in re.split("[,;]", numbers)]
    true = [
        part
        for part in parts
        if all(1 <= int(number) <= known for number in re.findall(r"\d+", part))
    ]
    if true == parts:
        return f"[{numbers}]"
    return f"[{', '.join(true)}]" if true else UNVERIFIED


def _without_source_lists(draft: str) -> Iterator[str]:
    for heading, *lines in _sections(draft):
        if _SOURCES_HEADING.fullmatch(heading):
            items = [line for line in lines if _LIST_ITEM.match(line)]
            # A list that makes cited claims is part of the report: on energy sources, say.
            if not any(map(_CITED_CLAIM.fullmatch, lines)) and (
                items or not any(lines)
            ):
                for line in lines:
                    if line.strip() and line not in items and not line.endswith(":"):
                        yield f"{line}\n"
                continue
        yield heading
        yield from lines


def _sections(draft: str) -> list[list[str]]:
    """Each heading with its lines, less those that are just a source."""
    sections, in_code = [[""]], False
    for line in draft.splitlines():
        in_code ^= line.lstrip().startswith("```")
        if not in_code and (_HEADING.match(line) or _SOURCES_HEADING.fullmatch(line)):
            sections.append([line])
        elif in_code or not _SOURCE_LINE.match(line):
            sections[-1].append(line)
    return sections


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
