"""What a caller can set for one run."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from typing import TYPE_CHECKING, Any, TypedDict

from flowc_runtime.core.errors import SetupError

if TYPE_CHECKING:
    from flowc_runtime.definitions.values import Record
    from flowc_runtime.durable.store import Store
    from flowc_runtime.events import Listener
    from flowc_runtime.human.answers import Answers
    from flowc_runtime.human.handler import Asker
    from flowc_runtime.live import Connections


class CommonOptions(TypedDict, total=False):
    task: str | None
    """Replaces the spec's task."""
    model: str | None
    """Replaces every agent's model."""
    bind: Mapping[str, Callable[..., Any]]
    """Functions that stand in for steps, by name; `Outer/Inner` in a sub-workflow."""
    on_event: Listener | None
    """Called with each event, on the event loop."""
    deltas: bool
    """Whether events include the pieces of streaming text. `stream` turns it on."""
    connections: Connections | None
    """Shares HTTP connections and MCP servers between runs."""
    store: Store | None
    """Records the run, so that it can be resumed. Without one nothing is written."""
    answers: Answers
    """Answers to questions, by name or id. Each is used once; a list gives several."""
    ask: Asker | None
    """Called, or awaited, with each question that `answers` leaves open."""


class ResumeOptions(CommonOptions, total=False):
    inputs: Record | Mapping[str, object] | None
    """Replaces those of the run's inputs that it sets."""
    redo: Collection[str]
    """Steps whose failed or interrupted items and visits are tried again."""
    rerun: Collection[str]
    """Finished steps that are repeated, even if they acted or were answered."""
    allow_changes: bool
    """Goes on even if a change leaves a question or an acting call behind."""


class Options(CommonOptions, total=False):
    demo: bool
    """Runs the control flow on sample answers. It calls and records nothing."""
    run_id: str | None
    """Names the run. The default is random."""


def check_names(options: Mapping[str, object], known: Collection[str]) -> None:
    if unknown := [name for name in options if name not in known]:
        raise SetupError(
            f"unknown option {', '.join(unknown)}; "
            f"the options are {', '.join(sorted(known))}"
        )
