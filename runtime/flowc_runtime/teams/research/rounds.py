"""The course of a piece of research, from the topic to the report."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

from flowc_runtime import events
from flowc_runtime.agent.verdicts import Reader
from flowc_runtime.core import branch
from flowc_runtime.core.errors import StepFailed
from flowc_runtime.core.history import History
from flowc_runtime.definitions.steps import Agent
from flowc_runtime.definitions.values import to_json
from flowc_runtime.flow.run import Run
from flowc_runtime.teams.conversation import Conversation
from flowc_runtime.teams.research import parsing, prompts, report
from flowc_runtime.teams.research.clarifier import clarify
from flowc_runtime.teams.research.evidence import returned
from flowc_runtime.teams.research.files import Files
from flowc_runtime.teams.research.findings import (
    VERSION,
    Finding,
    Findings,
    Question,
    Source,
)

_SAMPLE_PLAN = to_json([{"subQuestion": f"[demo] question {n}"} for n in (1, 2)])
_SAMPLE_FINDING = to_json({"summary": "[demo] finding", "sources": []})


async def deep_research(
    run: Run,
    *,
    clarifier: Agent[Any] | None = None,
    planner: Agent[Any],
    researcher: Agent[Any],
    critic: Agent[Any],
    synthesizer: Agent[Any],
    max_iterations: int = 2,
    max_parallel: int = 4,
    max_clarifier_turns: int = 5,
    window: int = 10,
    sessions_dir: str = "./sessions",
    reports_dir: str = "./reports",
    resume_id: str | None = None,
) -> str:
    """The report, in Markdown. It is also saved, as are the findings behind it."""
    files = Files(run.runner, researcher.name, sessions_dir, reports_dir)
    researcher = replace(
        researcher,
        max_parallel=max_parallel,
        max_visits=researcher.max_visits or max_iterations,
    )
    state = await files.open(resume_id)
    is_resumed = state is not None
    if state is None:
        opening = Conversation(run, branch.current.get().history, window)
        topic = run.task
        if clarifier:
            topic = await clarify(
                replace(opening), _plain(clarifier), max_clarifier_turns
            )
        state = Findings(version=VERSION, topic=topic, findings=[])
    roles = _Roles(run, window, run.runner.seen_so_far())
    if not is_resumed:
        state.open_questions = await _plan(opening, planner, topic)
    elif not state.open_questions:
        await roles.criticise(critic, state)
        await files.save(state)
    for _ in range(max_iterations):
        if not state.open_questions:
            break
        await roles.research(researcher, state)
        await files.save(state)
        await roles.criticise(critic, state)
        await files.save(state)
    result = await roles.synthesise(synthesizer, state)
    await files.publish(result)
    return result


def _plain(role: Agent[Any]) -> Agent[Any]:
    """A role's format is fixed, and is asked for in words rather than by a schema."""
    return replace(role, output=str)


async def _plan(
    opening: Conversation, planner: Agent[Any], topic: str
) -> list[Question]:
    try:
        questions: list[Question] = await opening.ask(
            _plain(planner),
            prompts.topic(topic),
            prompts.PLAN,
            given=opening.run.runner.seen_so_far(),
            reader=Reader(list[Question], parsing.read_plan),
            sample=_SAMPLE_PLAN,
        )
    except StepFailed as error:
        if not planner.continue_on_error:
            raise
        opening.run.runner.state.warn(f"{error}. The topic is the one question.")
        return [Question(question=topic)]
    return questions


@dataclass
class _Roles:
    run: Run
    window: int
    topic_digest: str

    async def research(self, researcher: Agent[Any], state: Findings) -> None:
        """Answers the open questions, or states them as gaps."""
        runner, number = self.run.runner, state.rounds + 1
        key = runner.next_key(researcher)
        runner.state.emit(events.RoundStarted(key.label, key.text, number))
        questions = state.open_questions
        failures: list[StepFailed] = []

        async def answer(question: Question) -> Finding:
            finding = Finding(round=number, question=question.question)
            try:
                await self._look_up(researcher, state.topic, question, finding)
            except StepFailed as error:
                failures.append(error)
                finding.gap = error.reason
                self._warn(f"{error}. It was researching: {question.question}")
            if len(failures) == len(questions) and not state.findings:
                blamed = [each for failure in failures for each in failure.blamed]
                reason = f"no question was answered: {failures[0].reason}"
                raise StepFailed(key.label, reason, blamed=blamed)
            return finding

        state.findings += await self.run.for_each(researcher, questions, answer)
        state.open_questions, state.critique = [], ""

    async def criticise(self, critic: Agent[Any], state: Findings) -> None:
        budget = self.run.runner.workflow.budget
        shown = prompts.for_critic(state, budget, critic.instructions)
        try:
            state.critique, state.open_questions = await self._shown(shown.history).ask(
                _plain(critic),
                prompts.topic(state.topic),
                prompts.CRITICISE,
                given=self.run.runner.seen_so_far(),
                cuts=shown.cuts,
                reader=Reader(tuple[str, list[Question]], parsing.read_critique),
                sample="OK",
            )
        except StepFailed as error:
            if not critic.continue_on_error:
                raise
            self._warn(f"{error}. The latest findings were not checked for gaps.")

    async def synthesise(self, synthesizer: Agent[Any], state: Findings) -> str:
        budget = self.run.runner.workflow.budget
        shown = prompts.for_synthesizer(state, budget, synthesizer.instructions)
        draft: str = await self._shown(shown.history).ask(
            _plain(synthesizer),
            prompts.topic(state.topic),
            prompts.SYNTHESISE,
            given=self.run.runner.seen_so_far(),
            cuts=shown.cuts,
            reader=Reader(str, lambda answer: report.read_draft(answer, state)),
        )
        result, unverified = report.finish(draft, state)
        if unverified:
            self._warn(
                f"The report cited what no tool returned: {', '.join(unverified)}"
            )
        for question in state.gaps():
            self._warn(
                f"Still open, as its research failed: {question}", incomplete=True
            )
        for question in state.unresearched():
            self._warn(
                f"Still open at maxResearchIterations: {question}", incomplete=True
            )
        return result

    async def _look_up(
        self, researcher: Agent[Any], topic: str, question: Question, finding: Finding
    ) -> None:
        conversation = self._shown(History())
        finding.summary, claimed = await conversation.ask(
            _plain(researcher),
            prompts.for_researcher(topic, question),
            prompts.RESEARCH,
            given=[self.topic_digest, question],
            reader=Reader(tuple[str, list[Source]], parsing.read_finding),
            sample=_SAMPLE_FINDING,
        )
        # A bound function is the user's own code, and vouches for what it returns.
        bound = self.run.runner.is_bound(researcher)
        kept = claimed if bound else returned(claimed, conversation.results)
        finding.sources = [source for source in kept if source.url]
        if dropped := [
            s.url or repr(s.title) for s in claimed if s not in finding.sources
        ]:
            self._warn(
                f"Sources dropped, as no tool returned them: {', '.join(dropped)}"
            )

    def _shown(self, history: History) -> Conversation:
        return Conversation(self.run, history, self.window)

    def _warn(self, message: str, *, incomplete: bool = False) -> None:
        self.run.runner.state.warn(message, incomplete=incomplete)
