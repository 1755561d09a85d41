"""A version of a workflow, and the task queue that its workers share."""

from __future__ import annotations

import ast
import linecache
import re
from dataclasses import dataclass
from typing import Any

from flowc_runtime.core.digests import digest
from flowc_runtime.core.errors import SetupError
from flowc_runtime.definitions.workflow import WorkflowDefinition
from flowc_runtime.live import Setup


def task_queue(workflow: WorkflowDefinition[Any, Any]) -> str:
    """Named for the module's code, so a worker with another module gets none of its runs."""
    file = workflow.flow.__code__.co_filename
    if not (code := "".join(linecache.getlines(file, workflow.flow.__globals__))):
        raise SetupError(f"Temporal needs the text of {file}, to tell versions apart")
    name = re.sub(r"[^\w.-]", "_", workflow.name, flags=re.ASCII)[:100]
    return f"flowc-{name}-{digest(ascii(_shape(ast.parse(code).body)))[:16]}"


def _shape(node: object) -> object:
    """Unlike the text or `ast.dump`, the same whatever the layout or Python's version."""
    if isinstance(node, ast.AST):
        fields = sorted(ast.iter_fields(node))
        parts = [(name, _shape(v)) for name, v in fields if v is not None and v != []]
        return type(node).__name__, parts
    return [_shape(item) for item in node] if isinstance(node, list) else node


@dataclass(frozen=True)
class Hosted:
    setup: Setup
    heartbeat_seconds: float
    """How long a call's worker may be silent before it counts as dead."""


HOSTED: dict[str, Hosted] = {}
"""By task queue. Temporal makes each run's object itself, and passes it nothing."""
