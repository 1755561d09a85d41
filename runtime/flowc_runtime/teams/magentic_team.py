"""Magentic: a manager plans, picks a speaker each round, and replans when stuck."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from flowc_runtime import events
from flowc_runtime.core import branch
from flowc_runtime.core.digests import Identity
from flowc_runtime.core.effects import Ask
from flowc_runtime.core.errors import StepFailed
from flowc_runtime.core.history import labelled
from flowc_runtime.definitions.steps import Agent
from flowc_runtime.definitions.values import text, to_json
from flowc_runtime.flow.run import Run
from flowc_runtime.teams import magentic_prompts as prompts
from flowc_runtime.teams.conversation import Conversation, Member
from flowc_runtime.teams.magentic_prompts import Ledger


async def magentic(
    run: Run,
    manager: Agent[Any],
    members: Sequence[Member],
    *,
    max_rounds: int = 10,
    max_stalls: int = 3,
    max_resets: int = 2,
    plan_review: bool = False,
) -> str:
    """The manager's final answer. At a limit it is its best, and the run incomplete."""
    team = _Team(run, manager, members, plan_review)
    state = run.runner.state
    await team.plan(prompts.FACTS, prompts.PLAN)
    stalls = resets = 0
    limit = f"maxRoundCount ({max_rounds})"
    rounds = state.max_rounds or max_rounds
    for number in range(1, rounds + 1):
        ledger = await team.ledger(number)
        if ledger.is_request_satisfied:
            if number == 1:
                notice = f"{team.label} answers alone: it asked no member of its team."
                state.emit(events.Notice(notice))
            return await team.write("answer", prompts.ANSWER)
        stuck = ledger.is_in_loop or not ledger.is_progress_being_made
        stalls = stalls + 1 if stuck else max(0, stalls - 1)
        if stalls <= max_stalls:
            await team.delegate(ledger)
        elif resets == max_resets:
            limit = f"maxResetCount ({max_resets})"
            break
        elif number < rounds:
            stalls, resets = 0, resets + 1
            await team.start_afresh()
    answer = await team.write("best answer", prompts.BEST_ANSWER)
    state.warn(
        f"{team.label} stopped at {limit}, so this is only its best answer so far",
        incomplete=True,
    )
    return answer


class _Team:
    def __init__(
        self, run: Run, manager: Agent[Any], members: Sequence[Member], review: bool
    ) -> None:
        self._run, self._runner, self._review = run, run.runner, review
        self._members = {member.name: member for member in members}
        self._manager: Agent[Any] = replace(
            manager,
            instructions=manager.instructions or prompts.INSTRUCTIONS,
            output=str,
            max_visits=None,
        )
        ledger = prompts.ledger_for(tuple(self._members))
        self._judge = replace(self._manager.without_tools(), output=ledger)
        self._start = branch.current.get().history
        self._conversation = Conversation(run, self._start)
        self._notes: dict[str, str] = {}
        self._heard = False
        self.label = "/".join((*run.runner.key.path, manager.name))

    async def plan(self, for_facts: str, for_plan: str) -> None:
        self._notes["FACTS"] = await self.write("facts", for_facts)
        self._notes["PLAN"] = await self.write("plan", for_plan)
        wishes: list[str] = []
        while self._review and (feedback := await self._feedback()) is not None:
            wishes.append(feedback)
            request = prompts.REVISE.format(feedback="\n".join(wishes))
            self._notes["PLAN"] = await self.write(wishes, request)

    async def start_afresh(self) -> None:
        notice = f"{self.label} finds the team stuck, and makes a new plan."
        self._runner.state.emit(events.Notice(notice))
        await self.plan(prompts.FACTS_AGAIN, prompts.PLAN_AGAIN)
        self._conversation.history, self._heard = self._start, False

    async def write(self, purpose: object, request: str) -> str:
        answer: str = await self._ask(self._manager, purpose, request)
        return answer

    async def ledger(self, number: int) -> Ledger:
        runner = self._runner
        key = runner.next_key(self._manager)
        runner.state.emit(events.RoundStarted(key.label, key.text, number))
        request = prompts.LEDGER.format(names=to_json(list(self._members)))
        if not self._heard:
            request = f"{request}\n\n{prompts.NOBODY_HEARD}"
        sample = self._sample_ledger(number)
        ledger: Ledger = await self._ask(self._judge, "ledger", request, sample)
        return ledger

    async def delegate(self, ledger: Ledger) -> None:
        member, conversation = self._members[ledger.next_speaker], self._conversation
        self._run.chose(self._manager, member)
        author = f"{self._manager.name} to {member.name}"
        closing = labelled(author, ledger.instruction).content
        try:
            if isinstance(member, Agent):
                value = await conversation.ask(
                    member, self._run.task, closing, given=self._runner.seen_so_far()
                )
            else:
                value = await conversation.include(
                    member, closing, sender=self._manager, bounded=False
                )
        except StepFailed as error:
            if not member.continue_on_error:
                raise
            self._runner.state.warn(str(error))
            value = f"(Failed, and gave no answer: {error.reason})"
        conversation.add(author, ledger.instruction)
        conversation.add(member.name, text(value))
        self._heard = True

    async def _ask(
        self,
        agent: Agent[Any],
        purpose: object,
        request: str,
        sample: str | None = None,
    ) -> Any:
        team = [(name, _about(member)) for name, member in self._members.items()]
        listed = "\n".join(
            f"- {name}: {about}" if about else f"- {name}" for name, about in team
        )
        return await self._conversation.ask(
            agent,
            f"TASK:\n{self._run.task}\n\nTEAM:\n{listed}",
            request,
            given=[self._runner.seen_so_far(), team, purpose],
            notes=[f"{label}:\n{words}" for label, words in self._notes.items()],
            sample=sample,
        )

    async def _feedback(self) -> str | None:
        """What a person wants changed in the plan, or None once they approve it."""
        state, key = self._runner.state, self._runner.latest[self._manager.name]
        words = prompts.REVIEW.format(plan=self._notes["PLAN"])
        question = Ask(
            key.at("review"),
            key.path,
            "PlanReview",
            words,
            sample="approve",
            identity=Identity(given=self._runner.seen_so_far()),
        )
        answer = await state.effects.perform(question) or ""
        return None if answer.strip(" \t\r\n.!").lower() == "approve" else answer

    def _sample_ledger(self, number: int) -> str:
        names = list(self._members)
        ledger = Ledger(
            reason="[demo] reason",
            is_request_satisfied=number > len(names),
            is_in_loop=False,
            is_progress_being_made=True,
            next_speaker=names[(number - 1) % len(names)],
            instruction="[demo] instruction",
        )
        return to_json(ledger)


def _about(member: Member) -> str:
    if isinstance(member, Agent):
        return member.description
    return member.description or member.workflow.description
