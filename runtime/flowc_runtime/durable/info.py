"""What the store tells of a run."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field, fields
from typing import Any, Literal, NamedTuple, get_args

from flowc_runtime.definitions.usage import Usage
from flowc_runtime.events import Status
from flowc_runtime.human.answers import Pending

RunStatus = Status | Literal["running", "interrupted", "unreadable"]
STATUSES = tuple(name for names in get_args(RunStatus) for name in get_args(names))


@dataclass(frozen=True, kw_only=True)
class RunInfo:
    """Secrets in it are replaced by placeholders."""

    id: str
    status: RunStatus = "running"
    """`interrupted`: its process died. `unreadable`: `error` says why."""
    workflow: str = ""
    origin: str = ""
    """The spec or module that was run, from the folder that holds the store."""
    inputs: dict[str, Any] = field(default_factory=dict)
    """Those that were given, without defaults."""
    defaults: dict[str, Any] = field(default_factory=dict)
    """The inputs that took their default. A resume goes by the spec, not by these."""
    task: str | None = None
    """What replaced the spec's task, if anything did. Likewise `model`."""
    model: str | None = None
    bound: tuple[str, ...] = ()
    limits: dict[str, Any] = field(default_factory=dict)
    """Those that the caller set, which hold for a resume too."""
    env: dict[str, str] = field(default_factory=dict)
    """The names of the variables that the caller set, each with a short checksum."""
    chat: str = ""
    turn: int = 0
    """The conversation that it is a turn of, if any, and its number there."""
    past: dict[str, Any] | None = field(default=None, repr=False)
    """What came before it, where no conversation in the same store has that."""
    added: dict[str, Any] | None = field(default=None, repr=False)
    """What it adds to its conversation, once it has a result."""
    values_so_far: dict[str, Any] = field(default_factory=dict, repr=False)
    """Until then, the conversation's `vars` and plugin fields, if it has changed them."""
    started: float = 0.0
    """Seconds since the epoch. Likewise `updated`."""
    updated: float = 0.0
    attempts: int = 0
    """How often it was started or resumed."""
    usage: Usage = field(default_factory=Usage)
    output: Any = None
    warnings: tuple[str, ...] = ()
    error: str | None = None
    questions: tuple[Pending, ...] = ()
    """Those that still need an answer."""
    in_doubt: tuple[str, ...] = ()
    """The interrupted function steps that a resume needs `--redo` for."""
    numbered: dict[str, int] = field(default_factory=dict)
    """The last number that each name's questions were given."""
    summary: str = ""
    """For a batch or an evaluation, how its rows ended."""
    digest: str = ""
    """That of the spec, when it was last run."""
    checks: dict[str, str] = field(default_factory=dict)
    """A digest of each value here that held a secret, to tell if that has changed."""

    def matches(self, status: str | None, workflow: str | None) -> bool:
        return status in (None, self.status) and workflow in (None, self.workflow)

    def as_json(self) -> dict[str, Any]:
        data = {each.name: getattr(self, each.name) for each in fields(self)}
        questions = [question._asdict() for question in self.questions]
        return data | {"usage": asdict(self.usage), "questions": questions}

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> RunInfo:
        typed: dict[str, Any] = {
            "bound": tuple(data["bound"]),
            "in_doubt": tuple(data.get("in_doubt", ())),
            "usage": Usage.from_json(data["usage"]),
            "warnings": tuple(data.get("warnings", ())),
            "questions": tuple(map(Pending.from_json, data["questions"])),
        }
        return cls(**data | typed)


class TimedEvent(NamedTuple):
    time: float
    """When it first happened, in seconds since the epoch."""
    elapsed: float
    """Seconds into the run, leaving out the pauses before each resume."""
    data: dict[str, Any]
    """As `Event.as_json` gives it."""
