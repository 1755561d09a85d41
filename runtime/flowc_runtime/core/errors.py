"""The ways in which a run can end without a result."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from flowc_runtime.definitions.usage import Usage

if TYPE_CHECKING:
    from flowc_runtime.core.effects import Ask


class FlowError(Exception):
    """The base of every error that a run raises."""

    run_id: str = ""
    usage: Usage = Usage()
    """What the run had spent by then."""


class SetupError(FlowError):
    """A bad input, option or environment, found before any model was called."""


def no_task(workflow: str) -> SetupError:
    return SetupError(f"{workflow} has no task: give one with --task")


class RunFailed(FlowError):
    def __init__(self, message: str, *, blamed: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.blamed = tuple(blamed)
        """The keys of the effects at fault, which a resumed run performs afresh."""


class StepFailed(RunFailed):
    """The one failure that `retries` and `continueOnError` can handle."""

    def __init__(self, step: str, reason: str, *, blamed: Sequence[str] = ()) -> None:
        super().__init__(f"{step} failed: {reason}", blamed=blamed)
        self.step, self.reason = step, reason


class DeadEnd(RunFailed):
    """A flow cannot go on with the values it has. In a sub-workflow, its step fails."""


class LimitReached(RunFailed):
    """The run used up one of its `limits`, or a step's `maxVisits`."""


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

    def __init__(self, questions: Sequence[Ask]) -> None:
        names = ", ".join(question.name for question in questions)
        super().__init__(f"waiting for an answer to {names}")
        self.questions = tuple(questions)


class EffectFailed(Exception):
    """A call failed for good. The message is fit to show, and holds no secret."""


class CallInterrupted(EffectFailed):
    """A tool's call was sent and never answered, so it may have taken effect."""


class DemoStopped(Exception):
    """Sample answers cannot take the control flow any further."""
