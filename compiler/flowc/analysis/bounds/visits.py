"""What one visit to a step can use, with its items, attempts and delegates."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import assert_never

from flowc.analysis.bounds import defaults
from flowc.analysis.bounds.bound import ONE, Bound, Spend
from flowc.analysis.bounds.sizes import Sizes, entries_in_a_reply, reply_tokens
from flowc.analysis.bounds.turns import (
    Entries,
    Shown,
    TurnBound,
    Turns,
    counted_as,
    tool_rounds,
    uses_tools,
)
from flowc.ir.spec import Spec
from flowc.ir.step_ref import StepRef
from flowc.ir.steps import Agent, Fail, Function, Question, Return, Step, Subworkflow


@dataclass(frozen=True)
class Estimate:
    """Of a step or a whole workflow, in a run that completes."""

    name: str
    fewest: int = 0
    most: Spend = field(default_factory=Spend)
    drivers: str = ""
    """How `most` comes about, in words."""
    parts: Sequence[Estimate] = ()
    """A workflow's steps, or an agent's delegates, for one call of it."""

    def times(self, fewest: int, most: Bound | int, words: str) -> Estimate:
        most = most if isinstance(most, Bound) else Bound(most)
        drivers = self.drivers
        if most != ONE and drivers:
            is_sum = " + " in drivers and not drivers.endswith(")")
            drivers = f"({drivers})" if is_sum else drivers
            drivers = f"{counted_as(most.value, words)} × {drivers}"
        return replace(
            self, fewest=self.fewest * fewest, most=self.most * most, drivers=drivers
        )

    def plus(self, spend: Spend, words: str) -> Estimate:
        drivers = " + ".join(filter(None, [self.drivers, words]))
        return replace(self, most=self.most + spend, drivers=drivers)


class Visits:
    def __init__(
        self,
        spec: Spec,
        sizes: Sizes,
        turns: Turns,
        inner: Callable[[Subworkflow], Estimate],
    ) -> None:
        self._spec = spec
        self._sizes = sizes
        self._turns = turns
        self._inner = inner
        self._delegates: dict[StepRef, Estimate] = {}

    def of(
        self, step: Step, shown: Callable[[Agent], Shown], visits: int | None = None
    ) -> Estimate:
        """`shown` gives what an agent without `prompt` starts from.

        `visits` is the most that the step has in a run, if that is known.
        """
        match step:
            case Agent(prompt=None):
                return self.of_agent(step, shown(step), visits)
            case Agent(prompt=prompt) if prompt:
                task = self._sizes.tokens(prompt.expr, step)
                return self.of_agent(step, Shown(task), visits)
            case Subworkflow():
                inner = self._inner(step)
                drivers = "its workflow" if inner.most.calls else ""
                return self._repeated(step, replace(inner, drivers=drivers))
            case Agent() | Function() | Question() | Return() | Fail():
                return Estimate(step.ref.name)
            case _:
                assert_never(step)

    def of_agent(
        self, agent: Agent, shown: Shown, visits: int | None = None, /, **role: bool
    ) -> Estimate:
        """`role` is as for `Turns.bound`."""
        starts = [shown]
        if agent.keep_history and visits != 1:
            starts = [self._with_earlier_visit(agent, shown)]
            if visits and agent.prompt and not uses_tools(agent):
                starts.append(_with_all_earlier_visits(agent, shown, visits - 1))
        turns = (self._turns.bound(agent, start, **role) for start in starts)
        found = self.of_turn(agent, min(turns, key=lambda t: t.spend.calls.value))
        for ref in agent.delegates if role.get("has_tools", True) else ():
            found = self._with_delegate(found, agent, self._spec.steps[ref.name])
        return self._repeated(agent, found)

    def of_turn(self, agent: Agent, turn: TurnBound) -> Estimate:
        return Estimate(agent.ref.name, 1, turn.spend, " + ".join(turn.parts))

    def _repeated(self, step: Step, once: Estimate) -> Estimate:
        # A failure of the provider's costs nothing, and the run may go on from it.
        is_needed = not step.ref.is_failure_handled
        found = replace(once, name=step.ref.name)
        found = found.times(is_needed, 1 + (step.limits.retries or 0), "attempt")
        if step.for_each is None:
            return found
        fewest = self._sizes.fewest_items(step.for_each.expr)
        return found.times(fewest, self._sizes.calls(step), "item")

    def _with_delegate(self, found: Estimate, caller: Agent, step: Step) -> Estimate:
        if step.ref not in self._delegates:
            request = self._sizes.given_to(step)
            self._delegates[step.ref] = self.of(step, lambda _: Shown(request))
        calls = entries_in_a_reply(caller, "calls") * tool_rounds(caller)
        if calls.missing:
            cause = f"{caller.ref.name} may call {step.ref.name} any number of times"
            calls = Bound.unlimited(f"{cause}: set `maxVisits` on {step.ref.name}")
        calls = calls.at_most(step.limits.max_visits)
        used = self._delegates[step.ref].times(0, calls, "call")
        found = found.plus(used.most, f"calls of {step.ref.name}")
        return replace(found, parts=[*found.parts, used])

    def _with_earlier_visit(self, agent: Agent, shown: Shown) -> Shown:
        """The last visit's prompt, its latest round and its answer are not yet fitted."""
        turns = self._turns
        reply = reply_tokens(agent) + defaults.OWN_WORDS
        whole = [Entries(ONE, shown.task), *shown.newest]
        latest = Entries(Bound(3), reply * 2 + max(turns.tokens, turns.result_tokens))
        kept = Entries(
            shown.kept.number + turns.window, shown.kept.tokens + turns.tokens
        )
        return replace(shown, older=[*shown.older, *whole, latest], kept=kept)


def _with_all_earlier_visits(agent: Agent, shown: Shown, count: int) -> Shown:
    """Each leaves its prompt, its answer, and two messages for each repair."""
    prompts = Entries(Bound(count), shown.task + defaults.OWN_WORDS)
    answers = Entries(Bound(count), reply_tokens(agent))
    repairs = Entries(
        Bound(count * 2 * defaults.MAX_REPAIRS),
        reply_tokens(agent) + defaults.OWN_WORDS,
    )
    return replace(shown, older=[prompts, answers, repairs])
