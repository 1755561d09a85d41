"""What a step can cost, for its hover."""

from __future__ import annotations

from flowc.analysis.includes import Read
from flowc.analysis.pipeline import check
from flowc.ir.step_ref import StepRef
from flowc.project import estimates


def bound_of(step: StepRef, read: Read) -> str:
    """Empty for a step that calls no model, and while its spec has errors."""
    spec, _ = check(step.span.source, read)
    parts = list(estimates.at_list_prices(spec).parts) if spec else []
    parts += [inner for part in parts for inner in part.parts if step.is_delegate]
    found = next((part for part in parts if part.name == step.name), None)
    if found is None or not found.most.calls:
        return ""
    said = f"Model replies in a run: {estimates.calls_in_words(found)}"
    said += f" ({found.drivers})." if found.fewest < found.most.calls.value else "."
    if missing := found.most.dollars.missing:
        return f"{said} Its cost has no bound, as {missing[0]}.".replace("`", "")
    return f"{said} It costs at most {estimates.dollars_in_words(found.most.dollars)}."
