"""The ways in which a run can end without a result."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Self

from flowc_runtime.core.effects import Ask
from flowc_runtime.core.keys import StepKey
from flowc_runtime.definitions.usage import Usage


class FlowError(Exception):
    """The base of every error that a run raises."""

    run_id: str = ""
    usage: Usage = Usage()
    """What the run had spent by then."""
    details: dict[str, Any] | None = None
    """The JSON data under the `with` of the `fail` step that raised it."""

    def __init__(self, message: str, *, blamed: Sequence[StepKey] = ()) -> None:
        super().__init__(message)
        self.blamed = tuple(blamed)
        """The keys of the effects at fault, which a resumed run performs afresh."""


class SetupError(FlowError):
    """A bad input, option or environment, found before any model was called."""


class RunChanged(SetupError):
    """A resume would leave behind a question or a call that the run is committed to."""


class AlreadyAnswered(SetupError):
    """An answer contradicts the one that its question already has."""


def no_task(workflow: str) -> SetupError:
    return SetupError(f"{workflow} has no task: give one with --task")


class RunFailed(FlowError):
    """The run started, and could not go on."""


class StepFailed(RunFailed):
    """The one failure that `retries`, `onError` and `continueOnError` can handle."""

    retryable = False
    """Whether the cause may pass by itself: a rate limit, an outage or a time-out."""

    def __init__(
        self, step: str, reason: str, *, blamed: Sequence[StepKey] = ()
    ) -> None:
        super().__init__(f"{step} failed: {reason}", blamed=blamed)
        self.step, self.reason = step, reason

    def restated(self, reason: str, blamed: Sequence[StepKey]) -> Self:
        error = type(self)(self.step, reason, blamed=blamed)
        error.details = self.details
        return error


class FailStepReached(StepFailed):
    """The spec itself says that the run fails here."""


class InvalidInputs(StepFailed):
    """What a step is given, or sets, cannot be worked out or is out of bounds."""


class DeadEnd(RunFailed):
    """A flow cannot go on with the values it has. In a sub-workflow, its step fails."""


class ExpressionFailed(DeadEnd):
    """An index out of range or a division by zero, which no type rules out."""


class LimitReached(RunFailed):
    """The run used up one of its `limits`, or a step's `maxVisits`."""


class TooManyVisits(LimitReached):
    def __init__(self, step: str, most: int) -> None:
        self.fact = f"{step} reached maxVisits ({most})"
        super().__init__(f"{self.fact}; raise it, or end the loop by `visits`")


class OutcomeUnknown(RunFailed):
    """A function step was interrupted, and only a person can say it may run again."""

    def __init__(self, step: str, *others: str) -> None:
        self.steps = (step, *others)
        were, they = ("were", "they") if others else ("was", "it")
        super().__init__(
            f"{', '.join(self.steps)} {were} interrupted, so whether {they} took "
            "effect is unknown. Redo what is safe to run again"
        )


class Waiting(FlowError):
    """The run can go no further until a person answers."""

    def __init__(self, questions: Sequence[Ask], in_doubt: Sequence[str] = ()) -> None:
        names = ", ".join(question.name for question in questions)
        super().__init__(f"waiting for an answer to {names}")
        self.questions, self.in_doubt = tuple(questions), tuple(in_doubt)
        """The interrupted function steps that a person must say may run again."""

    @classmethod
    def together(cls, waits: Sequence[Waiting]) -> Waiting:
        questions = [question for wait in waits for question in wait.questions]
        in_doubt = {step for wait in waits for step in wait.in_doubt}
        return cls(sorted(questions, key=lambda q: q.key.text), sorted(in_doubt))


class ListenerFailed(FlowError):
    """Ends a run whose `on_event` has raised. The caller gets that exception instead."""

    def __init__(self, error: Exception) -> None:
        own = f"on_event raised {error!r}"
        super().__init__(str(error) if isinstance(error, FlowError) else own)


class EffectFailed(Exception):
    """A call failed for good. The message is fit to show, and holds no secret."""

    retryable = False


class CallInterrupted(EffectFailed):
    """A tool's call was sent and never answered, so it may have taken effect."""


class ResultUnusable(CallInterrupted):
    """The user's code ran to its end, so it may have acted, but its result is no data."""


class CallTimedOut(CallInterrupted):
    """Its server is still there, and may yet carry the call out."""
