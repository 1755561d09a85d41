"""The commands that go on with a run."""

from __future__ import annotations

from flowc.project.recorded import Recorded
from flowc_runtime.cli.resume_command import resume_command
from flowc_runtime.human.answers import Pending


def to_go_on(run: Recorded) -> str:
    """What the terminal said when the run stopped. Empty if there is nothing to do."""
    info = run.info
    if info.status not in ("waiting", "failed", "cancelled", "interrupted"):
        return ""
    if info.bound:
        return (
            f"Resume it from Python, with the same `bind` for {', '.join(info.bound)}."
        )
    asked = [(q.id, q.choices) for q in info.questions if info.status == "waiting"]
    redo = info.in_doubt if info.status == "failed" else ()
    return resume_command(info.id, run.resume_with, asked, redo)


def for_each_choice(run: Recorded, question: Pending) -> dict[str, str]:
    return {
        choice: (
            ""
            if run.info.bound
            else resume_command(run.info.id, run.resume_with, [(question.id, [choice])])
        )
        for choice in question.choices
    }
