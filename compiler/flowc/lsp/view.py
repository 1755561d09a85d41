"""What stands at one place in a spec, and what the compiler knows about the spec."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import assert_never

from flowc.analysis.checked import Checked
from flowc.analysis.includes import Read, included_name
from flowc.analysis.pipeline import analyse
from flowc.analysis.resolve.declarations import SpecDecl, StepDecl
from flowc.diagnostics import Problems
from flowc.lsp.recovery import Repaired, repair
from flowc.source import Source, Span
from flowc.syntax import Node, decode, parse

_AGENT = r"(?:agents/#|defaults|manager|deepresearch/\w+)"
_STEP = r"(?:agents|steps)/#"
_EDGE = r"orchestration/(?:edges|conditionaledges)/#"
_FIELDS = rf"(?:inputs|vars|types|(?:{_STEP}|defaults)/output)"
_WITHIN_A_TYPE = r"(?:/#|/items|/properties/[^/]+)*"
_ROLES = {
    "type": rf"{_FIELDS}/[^/]+{_WITHIN_A_TYPE}(?:/type|/oneof(?:/#)?)?"
    rf"|(?:{_STEP}|defaults)/output",
    "import": r"imports(?:/#)?",
    "step": rf"orchestration/startagent(?:/#)?|{_EDGE}/from(?:/#)?|outputfrom(?:/#)?"
    r"|orchestration/concurrent/participantagents(?:/#)?",
    "target": rf"{_EDGE}/(?:to|tooptions|routes/#/to)(?:/#)?|{_STEP}/onerror",
    "option": rf"{_EDGE}/parameters/(?:keywords/.+|default)",
    "delegate": r"agents/#/delegates(?:/#)?",
    "declaration": rf"(?:{_AGENT}|{_STEP})/name",
    "server": rf"{_AGENT}/mcpservers(?:/#)?",
    "provider": rf"{_AGENT}/provider",
    "file": rf"{_STEP}/workflow",
    "prompt file": rf"(?:task|{_AGENT}/(?:instructions|prompt))/file",
    "argument": rf"{_STEP}/with(?:/.*)?",
    "condition": rf"{_EDGE}/(?:routes/#/)?when",
    "items": rf"{_AGENT}/attach(?:/#)?|(?:{_STEP}|defaults)/foreach",
    "template": rf"{_AGENT}/validate/with/.+|task|output(?:/.*)?|(?:{_AGENT}|{_STEP})/(?:instructions|prompt|ask)"
    rf"|{_STEP}/(?:set/.+|fail|return(?:/.*)?)|vars/[^/]+/default(?:/.*)?|{_AGENT}/plugins/#/with/.+",
}
"""What a value is, by its keys in lower case. `#` is an item of a list."""


@dataclass(frozen=True)
class View:
    checked: Checked
    repaired: Repaired
    read: Read
    offset: int
    """In the repaired text, as are the spans of all nodes."""
    keys: tuple[str, ...]
    nodes: tuple[Node, ...]
    """From the root to the value at the offset, with parts that the schema refuses."""
    on_key: bool

    @property
    def spec(self) -> SpecDecl:
        return self.checked.spec

    @property
    def node(self) -> Node:
        return self.nodes[-1]

    @property
    def role(self) -> str:
        path = "/".join(self.keys).lower()
        return next((r for r, form in _ROLES.items() if re.fullmatch(form, path)), "")

    def around(self, key: str) -> list[Node]:
        """The value, or the items, under a key of the nearest mapping that has it."""
        for node in reversed(self.nodes):
            if found := node.get_any_case(key):
                return found.items or [found]
        return []

    def included_source(self, path: Node) -> Source | None:
        name = included_name(path)
        try:
            return decode(name, self.read(name), Problems())
        except (OSError, ValueError):
            return None

    def included(self, path: Node) -> Checked | None:
        """A sub-workflow, even one with errors."""
        source = self.included_source(path)
        return analyse(source, self.read)[0] if source else None


FindView = Callable[[Source, int, Read, bool], View | None]
"""`view_at`, or its like for a prompt file."""


def view_at(source: Source, offset: int, read: Read, typing: bool) -> View | None:
    """`typing` is for a cursor, where there may be no value yet."""
    repaired, filled = repair(source, offset if typing else None)
    at = filled if typing else repaired.forward(offset + 1) - 1
    root = parse(repaired.source, Problems())
    checked = analyse(repaired.source, read)[0]
    if root is None or checked is None:
        return None
    keys: list[str] = []
    nodes = [root]
    while not holds(nodes[-1].key_span, at) and (inner := _child(nodes[-1], at)):
        keys.append(inner[0])
        nodes.append(inner[1])
    on_key = holds(nodes[-1].key_span, at)
    if not on_key and isinstance(nodes[-1].value, dict | list):
        return None
    return View(checked, repaired, read, at, tuple(keys), tuple(nodes), on_key)


def _child(node: Node, offset: int) -> tuple[str, Node] | None:
    children = [*node.fields.items(), *(("#", item) for item in node.items)]
    keyed = (pair for pair in children if holds(pair[1].key_span, offset))
    within = (pair for pair in children if holds(pair[1].span, offset))
    return next(keyed, None) or next(within, None)


def holds(span: Span | None, offset: int) -> bool:
    return span is not None and span.start <= offset < span.end


def step_summary(step: StepDecl) -> str:
    match step.kind:
        case "agent" | "function" | "return" | "fail":
            return step.kind
        case "ask":
            return "question"
        case "workflow":
            return "sub-workflow"
        case "broken":
            return "step"
        case _:
            assert_never(step.kind)


def description(step: StepDecl) -> str:
    return node.text if (node := step.settings.get("description")) else ""
