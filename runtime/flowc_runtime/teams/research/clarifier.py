"""Narrowing the topic with a person, if one is there."""

from __future__ import annotations

from flowc_runtime.agent.verdicts import Reader
from flowc_runtime.core import branch
from flowc_runtime.core.digests import Identity, digest_of
from flowc_runtime.core.effects import Ask, CanAsk, Message
from flowc_runtime.core.errors import StepFailed
from flowc_runtime.core.history import Entry
from flowc_runtime.definitions.steps import Agent
from flowc_runtime.teams.conversation import Conversation
from flowc_runtime.teams.research import prompts
from flowc_runtime.teams.research.parsing import read_clarification, ready_topic


async def clarify(conversation: Conversation, clarifier: Agent[str], turns: int) -> str:
    """The topic. Short of a `READY`, it is the task with whatever the person said."""
    run = conversation.run
    runner, effects = run.runner, run.runner.state.effects
    path = (*runner.key.path, clarifier.name)
    if not await effects.perform(CanAsk(runner.key.at("research.person"), path)):
        return run.task
    brief, heard = f"{prompts.topic(run.task)}\n\n{prompts.CLARIFY}", [run.task]
    for _ in range(turns):
        try:
            said = await conversation.ask(
                clarifier,
                brief,
                given=runner.seen_so_far(),
                reader=Reader(str, read_clarification),
            )
        except StepFailed as error:
            if not clarifier.continue_on_error:
                raise
            runner.state.warn(f"{error}. The topic was not narrowed further.")
            break
        if topic := ready_topic(said):
            return topic
        key = runner.latest[clarifier.name].at("ask")
        answer = await effects.perform(
            Ask(
                key,
                path,
                clarifier.name,
                said,
                optional=True,
                identity=Identity(given=digest_of(said)),
            )
        )
        if not answer:
            runner.state.warn(f"The research went on without an answer to: {said}")
            break
        branch.note(key.text, answer)
        heard.append(f"Asked: {said}\nAnswered: {answer}")
        exchange = Entry(Message("assistant", said), Message("user", answer))
        conversation.history = conversation.history.after(exchange)
    else:
        runner.state.warn(
            f"{clarifier.name} had not settled the topic after maxClarifierTurns ({turns})."
        )
    return "\n\n".join(heard)
