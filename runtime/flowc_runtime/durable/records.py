"""What is kept of each effect."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal

from flowc_runtime.core.digests import Identity
from flowc_runtime.core.effects import Call, Effect, ListTools, Reply, Tool
from flowc_runtime.core.errors import CallInterrupted, EffectFailed, ResultUnusable
from flowc_runtime.core.keys import StepKey
from flowc_runtime.definitions.usage import Usage
from flowc_runtime.human.answers import Pending

Outcome = dict[str, Any]
"""One of `value`, `reply`, `tools`, `failure` and `unknown`, and a function's `events`.

`ran`, beside `unknown`: the call ended, but with a result that could not be kept.
A `lost_reply` is only the usage of one that broke off, and its record never stands.
"""

UNKNOWN_OUTCOME = (
    "this call was interrupted, so its outcome is unknown. "
    "It may or may not have taken effect, and it was not sent again."
)


@dataclass(frozen=True, slots=True)
class Record:
    id: int
    """When it began. With `ended`, a count that gives the order of the whole run."""
    key: StepKey
    step: str
    identity: Identity
    outcome: Outcome | None = None
    """None if it began and never ended."""
    ended: int = 0
    state: Literal["current", "left", "dropped"] = "current"
    """`left`: by `--allow-changes`. `dropped`: it failed the run, or was done again."""
    acts: Literal["", "tool", "function"] = ""
    """For a call that is not read-only, its kind."""
    about: str = ""
    """Such a call, as messages name it."""
    about_for_model: str = ""
    """The same without the values under its plugin's `with`, if it has any."""
    place: str = ""
    """Its idempotency key within the run."""
    source: str = ""
    """A tool's plugin or server."""
    plugin_fields: dict[str, Any] | None = None
    """That plugin's fields after the call, if they can be given back to it."""
    question: Pending | None = None
    copy_of: int | None = None
    """The record that it took its outcome from, without a call of its own."""
    request: list[Any] | None = None
    """What a model was sent, masked, in the form of `durable.requests`."""
    changed_variables: tuple[str, ...] = ()
    """Secrets in its outcome that now have other values. This is never stored."""

    @property
    def told(self) -> str:
        """An acting call, as a model may be told of it."""
        return self.about_for_model or self.about

    @property
    def failed(self) -> bool:
        return self.outcome is not None and "failure" in self.outcome

    @property
    def is_unknown(self) -> bool:
        return bool(self.acts) and (self.outcome is None or "unknown" in self.outcome)

    @property
    def took_effect(self) -> bool:
        """Whether it is an acting call that succeeded, or may have."""
        return bool(self.acts) and not self.failed

    @property
    def answer(self) -> str | None:
        return self.outcome["value"] if self.question and self.outcome else None

    @property
    def is_waiting(self) -> bool:
        return bool(self.question) and self.outcome is None and self.state == "current"


def outcome_of(effect: Effect[Any], result: Any) -> Outcome:
    if isinstance(result, Reply):
        return {"reply": asdict(result)}
    if isinstance(effect, ListTools):
        return {"tools": [asdict(tool) for tool in result]}
    return {"value": result}


def outcome_of_error(error: EffectFailed) -> Outcome:
    if isinstance(error, ResultUnusable):
        return {"unknown": str(error), "ran": True}
    return {"unknown" if isinstance(error, CallInterrupted) else "failure": str(error)}


def result_of(outcome: Outcome) -> Any:
    match outcome:
        case {"failure": message}:
            raise EffectFailed(message)
        case {"unknown": message}:
            raise CallInterrupted(message)
        case {"reply": reply}:
            return _reply(reply)
        case {"tools": tools}:
            return tuple(Tool(**tool) for tool in tools)
    return outcome["value"]


def paid_for(records: Iterable[Record]) -> Iterator[Usage]:
    """Every reply that was paid for, whether or not it still stands."""
    for record in records:
        match record.outcome:
            case {"reply": reply} if record.copy_of is None:
                yield _reply(reply).usage
            case {"lost_reply": usage}:
                yield Usage.from_json(usage)


def usage_of(records: Iterable[Record]) -> Usage:
    return sum(paid_for(records), Usage())


def _reply(data: dict[str, Any]) -> Reply:
    calls = tuple(Call(**call) for call in data["calls"])
    reply = Reply(**data)
    return replace(reply, calls=calls, warnings=tuple(reply.warnings))
