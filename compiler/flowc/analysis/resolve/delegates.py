"""Reads `delegates`: which steps each agent may call as tools."""

from __future__ import annotations

from flowc.analysis.resolve.declarations import SpecDecl, StepDecl
from flowc.diagnostics import Problems, suggest
from flowc.source import Span
from flowc.syntax import Node

MAX_DEPTH = 20
NOT_FOR_DELEGATES = {
    "forEach": "Its caller may ask it several times in one reply.",
    "maxParallel": "Use `limits.maxParallel` to bound the model calls in flight.",
    "continueOnError": "Its caller is told of a failure, and goes on.",
    "onError": "Its caller is told of a failure, and goes on.",
}


def named_as_delegates(root: Node) -> set[str]:
    agents = node.items if (node := root.get("agents")) else []
    lists = filter(None, (agent.get("delegates") for agent in agents))
    return {name.text for names in lists for name in names.items}


def resolve_delegates(spec: SpecDecl, problems: Problems) -> None:
    for step in spec.steps.values():
        if step.kind == "agent" and (names := step.settings.get("delegates")):
            spec.partial |= bool(names.broken)
            for name in names.items:
                if delegate := _named(name, spec, problems):
                    step.delegates.setdefault(delegate, name.span)
        spec.partial |= "delegates" in step.broken
    depths: dict[StepDecl, int] = {}
    for step in spec.steps.values():
        if not _follow(step, [], depths, problems):
            # Which of them the edges should reach is then anybody's guess.
            spec.partial = True
            for each in spec.steps.values():
                each.delegates.clear()
            return


def _named(name: Node, spec: SpecDecl, problems: Problems) -> StepDecl | None:
    step = spec.steps.get(name.text)
    if step is None:
        if not spec.partial:
            message = f"there is no step named `{name.text}`"
            hint = suggest(name.text, spec.steps, "Declare it under `agents`.")
            problems.error(name.span, "unknown-step", message, hint)
        spec.partial = True
    elif step.kind not in ("agent", "workflow", "broken"):
        message = f"`{name.text}` is neither an agent nor a `workflow` step"
        hint = "List a function under `plugins`. Put other steps in a workflow of their own."
        problems.error(name.span, "bad-delegate", message, hint)
        spec.partial = True
    return step


def _follow(
    step: StepDecl,
    callers: list[StepDecl],
    depths: dict[StepDecl, int],
    problems: Problems,
) -> bool:
    """Notes what the step's delegates set. False after a cycle, or too long a chain."""
    if step in depths:
        return True
    chain, depth = [*callers, step], 0
    for delegate, span in step.delegates.items():
        if delegate in chain:
            names = " → ".join(s.ref.name for s in chain[chain.index(delegate) :])
            message = f"`{delegate.ref.name}` delegates to itself: {names} → {delegate.ref.name}"
            hint = "A delegate's answer goes back to its caller by itself. To pass work to and fro, use a Handoff."
            problems.error(span, "delegate-cycle", message, hint)
            return False
        if len(chain) + depths.get(delegate, 0) > MAX_DEPTH:
            return _too_deep(span, problems)
        if not _follow(delegate, chain, depths, problems):
            return False
        depth = max(depth, depths[delegate] + 1)
        step.ref.delegates_set |= delegate.ref.changes
    depths[step] = depth
    return True


def _too_deep(span: Span, problems: Problems) -> bool:
    message = f"delegates may nest {MAX_DEPTH} deep"
    problems.error(span, "too-large", message, "Let an earlier agent call this one.")
    return False
