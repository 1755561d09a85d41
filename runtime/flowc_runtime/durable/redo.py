"""Which steps `--redo` names."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from flowc_runtime.api.options import ResumeOptions
from flowc_runtime.core.errors import SetupError
from flowc_runtime.definitions.steps import Function

if TYPE_CHECKING:
    from flowc_runtime.definitions.workflow import WorkflowDefinition


def steps_to_redo(
    workflow: WorkflowDefinition[Any, Any], options: ResumeOptions
) -> list[str]:
    """Their labels. A step of a sub-workflow needs its path only if it has a namesake."""
    redo, bound = options.get("redo") or (), options.get("bind") or ()
    if not redo:
        return []
    known = {
        label: step.name
        for path, step, _ in workflow.walk()
        if (label := "/".join(path)) in bound or isinstance(step, Function)
    }
    return [_label(name, known) for name in ([redo] if isinstance(redo, str) else redo)]


def _label(given: str, known: dict[str, str]) -> str:
    if given in known:
        return given
    meant = [label for label, name in known.items() if name == given]
    if len(meant) > 1:
        raise SetupError(f"several steps are named {given}; redo {' or '.join(meant)}")
    if not meant:
        raise SetupError(
            f"cannot redo {given}: only a function step can be "
            f"redone (function steps: {', '.join(known) or 'none'})"
        )
    return meant[0]
