"""What a caller can set for one run."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from typing import TYPE_CHECKING, Any, TypedDict, TypeVar, cast

from flowc_runtime.core.errors import SetupError
from flowc_runtime.environment.snapshot import Snapshot

if TYPE_CHECKING:
    from flowc_runtime.definitions.settings import Limits
    from flowc_runtime.definitions.values import Record
    from flowc_runtime.durable.store import Store
    from flowc_runtime.events import Listener
    from flowc_runtime.human.answers import Answers
    from flowc_runtime.human.asker import Asker
    from flowc_runtime.live import Connections


class _Shared(TypedDict, total=False):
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
    answers: Answers
    """Answers to questions, by name or id. Each is used once; a list gives several."""
    ask: Asker | None
    """Called, or awaited, with each question that `answers` leaves open."""
    env: Mapping[str, str] | None
    """Variables for this run, laid over the process's."""
    deps: object
    """Reaches tools and functions as `context.deps`. It is never recorded."""
    limits: Limits | None
    """Tightens the spec's limits."""
    temporal: str | None
    """Submits the run to the workers of the Temporal at this `HOST:PORT`."""


class CommonOptions(_Shared, total=False):
    task: str | None
    """Replaces the spec's task."""
    store: Store | None
    """Records the run, so that it can be resumed. Without one nothing is written."""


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


class _WithInputs(_Shared, total=False):
    inputs: Record | Mapping[str, object] | None
    """The workflow's inputs. A mapping may leave one text to the message."""


class ChatOptions(_WithInputs, total=False):
    store: Store | None
    """Keeps the conversation, and records its turns."""
    demo: bool


class TurnOptions(_WithInputs, total=False):
    run_id: str | None


Given = TypeVar("Given", bound=CommonOptions)


def with_snapshot(options: Given) -> Given:
    """With every variable read now, so that no later change reaches the run."""
    common: CommonOptions = options
    return cast(Given, {**options, "env": Snapshot.of(common.get("env"))})


def check_names(options: Mapping[str, object], known: Collection[str]) -> None:
    if unknown := [name for name in options if name not in known]:
        raise SetupError(
            f"unknown option {', '.join(unknown)}; "
            f"the options are {', '.join(sorted(known))}"
        )
