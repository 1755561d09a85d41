"""Choosing a route or a winner, so that the choice stands when the run is resumed."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, Literal, cast

from pydantic import create_model

from flowc_runtime.agent.loop import Turn
from flowc_runtime.core.digests import Identity, digest_of, digest_of_arguments
from flowc_runtime.core.effects import FunctionCall
from flowc_runtime.core.errors import DeadEnd, EffectFailed, StepFailed
from flowc_runtime.core.journal import Decision
from flowc_runtime.core.keys import StepKey
from flowc_runtime.core.runner import Runner
from flowc_runtime.definitions.steps import Agent, Hook, Step, function_name
from flowc_runtime.definitions.values import Record, plain
from flowc_runtime.flow.selection import count_votes, match_keywords

_QUOTED_CHARACTERS = 200
_NO_MATCH = "$none"


@dataclass(frozen=True)
class KeywordChoice:
    answer: str
    options: Sequence[str]
    keywords: Mapping[str, str]
    default: str | None

    async def make(
        self, runner: Runner, source: Step, turn: tuple[Agent[Any], str] | None
    ) -> str:
        """`turn` is the agent that answered and its task, if the step is an agent."""
        key, journal = runner.latest[source.name], runner.state.journal
        given = digest_of(self.answer, self.options, self.keywords, self.default)
        decision = Decision(key.at("route"), Identity(given=given), vars(self))
        # An empty record: the answer was unclear then, and the agent was asked.
        if (choice := journal.recall(decision)) is None:
            choice = match_keywords(
                self.answer, self.options, self.keywords, self.default
            )
            journal.remember(decision, choice or "")
        if choice:
            if self._is_guess(choice):
                runner.state.warn(
                    f"{key.describe(runner.state.positions)}: its answer matches no "
                    f"keyword or option, so it went to the first, {choice}. "
                    "Set `parameters.default` to say where such answers go"
                )
            return str(choice)
        cut = "…" if self.answer[_QUOTED_CHARACTERS:] else ""
        unclear = (
            f"the answer of {key.label} does not choose one of "
            f"{', '.join(self.options)}: {self.answer[:_QUOTED_CHARACTERS] + cut!r}"
        )
        if turn is None or runner.is_bound(source):
            raise DeadEnd(f"{unclear}. Add `parameters.default`, or use `routes`")
        try:
            return await self._ask(runner, key, given, *turn)
        except StepFailed as error:
            message = f"{unclear}. Asked to choose, it failed: {error.reason}"
            raise DeadEnd(message, blamed=error.blamed) from None

    def _is_guess(self, choice: str) -> bool:
        """A first option with no keyword of its own is plainly meant for all the rest."""
        if self.default or choice not in self.keywords.values():
            return False
        found = match_keywords(self.answer, self.options, self.keywords, _NO_MATCH)
        return found == _NO_MATCH and choice == self.options[0]

    async def _ask(
        self, runner: Runner, key: StepKey, given: str, agent: Agent[Any], task: str
    ) -> str:
        chooser = replace(
            agent.without_tools(), output=_choice_among(tuple(self.options))
        )
        about = {step.name: step.description for step in runner.workflow.steps}
        about["$end"] = "The work ends here."
        listed = "\n".join(
            f"- {name}: {about[name]}" if about.get(name) else f"- {name}"
            for name in self.options
        )
        question = (
            f"You answered:\n{self.answer}\n\n"
            f"Which one of these does your answer choose?\n{listed}"
        )
        context = runner.context(chooser, key, [given, task])
        turn = Turn(context, chooser, task, closing=question, name="choose")
        return cast(str, (await turn.take()).choice)


@lru_cache(maxsize=256)
def _choice_among(options: tuple[str, ...]) -> type[Any]:
    choice: Any = Literal[options]
    return create_model("Choice", __base__=Record, choice=(choice, ...))


def winner(runner: Runner, answers: Mapping[str, object]) -> str:
    """The first participant to give the commonest answer."""
    state, identity = runner.state, Identity(given=digest_of(answers))
    decision = Decision(runner.key.at("vote"), identity, {"answers": answers})
    leaders: list[str] | None = state.journal.recall(decision)
    if leaders is None:
        leaders = count_votes(answers)
        state.journal.remember(decision, leaders)
    if leaders[1:]:
        where = runner.key.describe() or runner.workflow.name
        state.warn(
            f"the vote in {where} is a tie between the answers of {', '.join(leaders)}, "
            f"so the result is only that of {leaders[0]}",
            incomplete=True,
        )
    return leaders[0]


async def select(
    runner: Runner,
    hook: Hook,
    source: Step,
    answer: str,
    options: Sequence[str],
    parameters: Mapping[str, object],
) -> str:
    key = runner.latest[source.name].at(f"select.{hook.name}")
    choice = await call_hook(runner, hook, key, answer, options, parameters)
    if choice not in options:
        message = (
            f"{hook.name} chose {choice!r} after {source.name}, "
            f"which is not one of {', '.join(options)}"
        )
        raise DeadEnd(message, blamed=[key])
    return cast(str, choice)


async def call_hook(runner: Runner, hook: Hook, key: StepKey, *given: object) -> Any:
    name, args = function_name(hook.function), tuple(map(plain, given))
    call = FunctionCall(
        key,
        (*runner.key.path, hook.name),
        name,
        args,
        read_only=True,
        identity=Identity(name, digest_of_arguments(args)),
    )
    try:
        return await runner.state.effects.perform(call)
    except EffectFailed as error:
        raise DeadEnd(f"{hook.name} failed: {error}", blamed=[key]) from None
