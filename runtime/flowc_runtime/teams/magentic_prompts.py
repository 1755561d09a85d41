"""What a Magentic manager is asked, and the ledger that it answers each round."""

from __future__ import annotations

from functools import lru_cache
from typing import Any, Literal

from pydantic import create_model

from flowc_runtime.definitions.values import Record

INSTRUCTIONS = (
    "You manage a team. You plan its work, give one member at a time a job, and "
    "check what comes back. You never claim that work was done unless you saw it."
)
FACTS = (
    "Before planning, list briefly: the facts that the task gives, the facts to look "
    "up, the facts to work out, and your guesses. Do not solve the task yet."
)
PLAN = (
    "Write a short plan for the task, as numbered steps. Name the member who does "
    "each step. Not every member need take part."
)
FACTS_AGAIN = (
    "The team is stuck. Rewrite the facts, adding all that was learnt in the "
    "conversation above: it is about to be cleared."
)
PLAN_AGAIN = (
    "The team is stuck. Say in a sentence what went wrong above, then write a new "
    "short plan that avoids it. Name the member who does each step."
)
REVISE = "A person reviewed the plan. Write it again, whole, heeding this:\n{feedback}"
REVIEW = "{plan}\n\nAnswer `approve`, or say what to change."
LEDGER = """\
Judge the work so far. Reply with one JSON object that has these fields:
- reason: a sentence on where things stand
- is_request_satisfied: true only if the conversation holds all that the task asks for
- is_in_loop: true if the same requests or answers keep coming back
- is_progress_being_made: true at the start, or if the latest answer added something
- next_speaker: one of {names}
- instruction: what that member should do now, in words addressed to them"""
NOBODY_HEARD = (
    "No member has spoken yet, so no step of the plan is done. If the task needs any "
    "member's work, is_request_satisfied is false."
)
ANSWER = (
    "The work is done. Write the final answer to the task, for the person who set it, "
    "who has not seen the conversation."
)
BEST_ANSWER = (
    "The team must stop here, with the work unfinished. Write the best answer that "
    "the work so far supports, and say plainly what is missing or unchecked."
)


class Ledger(Record):
    reason: str
    is_request_satisfied: bool
    is_in_loop: bool
    is_progress_being_made: bool
    next_speaker: str
    instruction: str


@lru_cache(maxsize=256)
def ledger_for(names: tuple[str, ...]) -> type[Ledger]:
    """A ledger whose `next_speaker` is one of these."""
    speaker: Any = Literal[names]
    return create_model("Ledger", __base__=Ledger, next_speaker=(speaker, ...))
