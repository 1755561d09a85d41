"""Draws a workflow as a Mermaid flowchart."""

from __future__ import annotations

import re
from itertools import pairwise

from flowc.analysis.checked import Checked
from flowc.analysis.resolve.model import Step

Arrow = tuple[Step, Step, str]

_SHAPES = {
    "agent": '["{}"]',
    "start": '(["{}"])',
    "end": '(["{}"])',
    "function": '[/"{}"/]',
    "workflow": '[["{}"]]',
    "ask": '{{{{"{}"}}}}',
}


def arrows(checked: Checked) -> list[Arrow]:
    """Each way from one step to the next, with its label."""
    spec = checked.spec
    wiring, roles = spec.wiring, spec.roles
    if spec.kind == "Magentic":
        manager = roles["manager"]
        team = [step for step in spec.steps.values() if step is not manager]
        rounds = [
            a
            for s in team
            for a in ((manager, s, "instructs"), (s, manager, "reports"))
        ]
        return [
            (wiring.start, manager, ""),
            *rounds,
            (manager, wiring.end, "final answer"),
        ]
    if spec.kind == "DeepResearch":
        chain = [
            (a, b, "") for a, b in pairwise([wiring.start, *roles.values(), wiring.end])
        ]
        return [*chain, (roles["critic"], roles["researcher"], "gaps")]
    found = []
    for edge in wiring.edges:
        label = edge.label or (edge.when.text if edge.when else "")
        found.append((edge.source, edge.target, label))
    for choice in wiring.choices:
        otherwise = "otherwise" if choice.by == "routes" else f"by {choice.by}"
        found += [
            (e.source, e.target, e.when.text if e.when else otherwise)
            for e in choice.edges
        ]
    ending = (
        checked.paths.topology.sources[wiring.end]
        if checked.paths
        else spec.steps.values()
    )
    drawn = {source for source, target, _ in found if target is wiring.end}
    label = "answers" if spec.kind == "Handoff" else str(wiring.aggregation or "")
    return [
        *found,
        *((step, wiring.end, label) for step in ending if step not in drawn),
    ]


def flowchart(checked: Checked) -> str:
    wiring = checked.spec.wiring
    ids = {
        step: f"n{n}"
        for n, step in enumerate(
            [wiring.start, *checked.spec.steps.values(), wiring.end]
        )
    }
    lines = ["flowchart TD"]
    for step, node in ids.items():
        name = step.kind if step.kind in ("start", "end") else step.name
        if "forEach" in step.settings:
            name += f" (for each of {step.settings['forEach'].text})"
        lines.append(f"    {node}{_SHAPES[step.kind].format(_plain(name))}")
    for source, target, label in arrows(checked):
        words = f'|"{_plain(label)}"|' if label.strip() else ""
        lines.append(f"    {ids[source]} -->{words} {ids[target]}")
    return "\n".join(lines) + "\n"


def _plain(words: str) -> str:
    """Mermaid's entity codes keep quotes, HTML and Markdown from being read as such."""
    return re.sub(
        r"[^\w .,()=!?+/-]", lambda found: f"#{ord(found[0])};", " ".join(words.split())
    )
