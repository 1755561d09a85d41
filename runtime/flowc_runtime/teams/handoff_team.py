"""Handoff: agents pass one conversation along, until one of them answers."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from flowc_runtime.agent.loop import Transferred
from flowc_runtime.agent.structured_output import only_value
from flowc_runtime.core import branch
from flowc_runtime.core.effects import Call, Tool
from flowc_runtime.core.errors import StepFailed
from flowc_runtime.core.state import StepContext
from flowc_runtime.definitions.steps import Agent
from flowc_runtime.definitions.tool_names import by_tool_name
from flowc_runtime.definitions.validation import InvalidAnswer
from flowc_runtime.definitions.values import text
from flowc_runtime.flow.run import Run
from flowc_runtime.teams.conversation import Conversation, Member

_PARAMETERS = {
    "type": "object",
    "properties": {
        "note": {"type": "string", "description": "What they should know, if anything."}
    },
}


async def handoff(
    run: Run, start: Member, edges: Mapping[Any, Sequence[Member]]
) -> Any:
    """The value of the first agent to answer without a transfer."""
    targets = {source.name: to for source, to in edges.items()}
    conversation = Conversation(run, branch.current.get().history)
    members = (start, *(member for to in edges.values() for member in to))
    chat, last = run.chat, run.chat and run.chat.speaker
    speaker = next((member for member in members if member.name == last), start)
    senders: list[Agent[Any]] = []
    while True:
        if chat:
            chat.handed_to = speaker.name
            # A workflow has no transfers, so the next turn goes to whoever sent it there.
            chat.speaker = speaker.name if isinstance(speaker, Agent) else chat.speaker
        try:
            if not isinstance(speaker, Agent):
                sender = senders[-1] if senders else None
                return await conversation.include(speaker, sender=sender, bounded=True)
            value, target = await _visit(
                conversation, speaker, targets.get(speaker.name, ())
            )
        except StepFailed as error:
            if not (speaker.continue_on_error and senders):
                raise
            run.runner.state.warn(str(error))
            conversation.add(speaker.name, f"(Failed, so it is yours: {error.reason})")
            target = senders.pop()
        else:
            if target is None:
                return value
            senders.append(speaker)
        run.chose(speaker, target)
        speaker = target


async def _visit(
    conversation: Conversation, agent: Agent[Any], targets: Sequence[Member]
) -> tuple[Any, Member | None]:
    """The agent's answer, or else whom it transferred the conversation to."""
    run = conversation.run
    agent = run.for_turn(agent)
    by_tool = by_tool_name("transfer_to_", {target.name: target for target in targets})
    exits = tuple(_tool(name, target) for name, target in by_tool.items())
    unheard = (
        n for n, t in by_tool.items() if t.name != agent.name and not run.visits(t)
    )
    sample = next(unheard, None)
    chosen: Member | None = None

    async def body(context: StepContext) -> Any:
        nonlocal chosen
        try:
            return await conversation.turn(
                context, agent, run.task, exits=exits, sample=sample
            )
        except Transferred as transfer:
            chosen = by_tool[transfer.call.name]
            said = [*conversation.remarks, *_notes(transfer.call)]
            return "\n\n".join([*said, f"(Transferred to {chosen.name}.)"])

    given = [run.runner.seen_so_far(), [(t.name, t.description) for t in targets]]
    value = await run.runner.step(agent, body, prompt=run.task, given=given)
    if chosen:
        _hand_over_results(conversation, agent, chosen)
        conversation.add(agent.name, value)
    return value, chosen


def _hand_over_results(
    conversation: Conversation, sender: Agent[Any], target: Member
) -> None:
    """Only a model can call `read_more`, so any other target gets them whole."""
    if not (pages := conversation.pages):
        return
    runner = conversation.run.runner
    whole = not isinstance(target, Agent) or runner.is_bound(target)
    for call, result in conversation.results:
        author = f"{sender.name} called {call.name}({call.arguments})"
        files = conversation.returned_files.get(call, ())
        conversation.add(author, pages.hand_over(call, result, whole=whole), files)
    if not whole:
        return
    losses = [
        f"it takes only text, so it was not given the file {file.name}"
        for entry in conversation.history.entries
        for file in entry.files
    ]
    for loss in (*losses, *pages.unread()):
        runner.state.warn(f"{runner.next_key(target).describe()}: {loss}")


def _tool(name: str, target: Member) -> Tool:
    about = f"Hands the conversation over to {target.name}. {target.description}"
    return Tool(name, about.strip(), _PARAMETERS)


def _notes(call: Call) -> list[str]:
    """Whatever the agent put in the arguments, under any name."""
    try:
        arguments = only_value(call.arguments or "{}", prose_allowed=False)
    except InvalidAnswer:
        return [call.arguments]
    values = arguments.values() if isinstance(arguments, dict) else ()
    return [text(value) for value in values if value]
