"""The effects of a case: its answers in place of models, functions and people."""

from __future__ import annotations

import asyncio
from collections import defaultdict, deque
from typing import Any, NoReturn, TypeVar, cast

from flowc.diagnostics import counted
from flowc.project.loading import Loaded
from flowc.project.visits import Trace, Visit
from flowc.testing.answers import FILLER
from flowc.testing.cases import Answer, Case, Failure
from flowc.testing.item_order import ItemOrder
from flowc.testing.participants import REPLY, is_final_request, participants_of
from flowc_runtime import events
from flowc_runtime.core import effects
from flowc_runtime.core.effects import Reply
from flowc_runtime.core.errors import RunFailed, StepFailed, Waiting
from flowc_runtime.core.keys import StepKey
from flowc_runtime.core.scheduler import AT_REST, Scheduler
from flowc_runtime.definitions.steps import Agent, Hook
from flowc_runtime.definitions.validation import is_object
from flowc_runtime.definitions.values import plain, text
from flowc_runtime.durable.store import TimedEvent
from flowc_runtime.live import Connections, LiveEffects, Setup
from flowc_runtime.teams.magentic_prompts import Ledger

R = TypeVar("R")

RUN_ID = "flowc-test"


class Script:
    def __init__(self, case: Case, loaded: Loaded, connections: Connections) -> None:
        self._case = case
        self._workflow = loaded.workflow
        self._participants = participants_of(loaded.spec)
        self._items = ItemOrder()
        self.scheduler = Scheduler()
        self._left: dict[str, deque[Answer]] = defaultdict(deque)
        for answer in case.answers:
            self._left[answer.step].append(answer)
        setup = Setup.offline(loaded.workflow)
        self._real = LiveEffects(
            setup, connections, run_id=RUN_ID, emit=self.on_event, deltas=False
        )
        self._objections: dict[str, object] = {}
        """What each agent's validator last said. The agent then takes its next answer."""
        self.trace = Trace()
        self.filled_in: set[Visit | None] = set()
        """The manager's visits that need no answer, such as those for its plan."""
        self.failures: list[Failure] = []

    @property
    def bound(self) -> set[str]:
        """Sub-workflows answered whole, and researchers, whose sources then count."""
        return {
            label
            for label, participant in self._participants.items()
            if participant.role == "researcher"
            or (participant.is_workflow and self._left[label])
        }

    @property
    def unused(self) -> list[Answer]:
        left = {answer for queue in self._left.values() for answer in queue}
        return [answer for answer in self._case.answers if answer in left]

    def on_event(self, event: events.Event) -> None:
        self.trace.add(TimedEvent(0, 0, {"type": event.type, **vars(event)}))
        if isinstance(event, events.ItemCompleted | events.ItemFailed):
            item = self.trace.at(StepKey.parse(event.place))
            assert item
            self._items.item_ended(item)
        elif isinstance(event, events.AnswerRejected) and (
            event.reason != self._objections.get(event.step)
        ):
            self._stop(f"{event.step}'s answer is not valid: {event.reason}")

    async def perform(self, effect: effects.Effect[R]) -> R:
        await self._items.turn_of(self.trace.at(effect.key))
        return cast(R, await self._perform(effect, "/".join(self._declared(effect))))

    def _declared(self, effect: effects.Effect[Any]) -> tuple[str, ...]:
        """A delegate has one list of answers, whoever asks it."""
        return self._workflow.locate(effect.path).path if effect.path else ()

    async def _perform(self, effect: effects.Effect[Any], label: str) -> object:
        match effect:
            case effects.ModelCall(purpose="summary"):
                return Reply(FILLER)
            case effects.ModelCall() if self._participants[label].role == "manager":
                return await self._manage(effect, label)
            case effects.ModelCall():
                return self._reply(effect, await self._take(label, effect))
            case effects.ListTools():
                agent = self._workflow.locate(effect.path).step
                assert isinstance(agent, Agent)
                gated = (
                    n for n in agent.approve_tools if n not in agent.delegates_by_tool
                )
                return tuple(effects.Tool(name, "", {}) for name in gated)
            case effects.FunctionCall() if not self._is_real(effect, label):
                return (await self._take(label, effect)).data
            case effects.FunctionCall() | effects.ReadFile():
                with self.scheduler.outside():
                    result = await self._real.perform(effect)
                if isinstance(effect, effects.FunctionCall) and effect.validates:
                    self._objections[label] = result
                return result
            case effects.Ask(key=key) if key.part.endswith(".approval"):
                return "approve"
            case effects.Ask():
                return await self._ask(effect)
            case effects.CanAsk():
                return bool(self._left[label])
            case effects.Timer(seconds=seconds):
                await asyncio.sleep(seconds)
        return None

    def _is_real(self, call: effects.FunctionCall, label: str) -> bool:
        if call.validates or isinstance(self._workflow.locate(call.path).step, Hook):
            return True
        return label in self._case.call and not self._left[label]

    def _reply(self, call: effects.ModelCall, answer: Answer) -> Reply:
        if answer.form == "ask":
            agent = self._workflow.locate(call.path).step
            assert isinstance(agent, Agent)
            tools = {step.name: name for name, step in agent.delegates_by_tool.items()}
            asked = effects.Call("ask", tools[answer.data], text(answer.arguments))
            return Reply("", (asked,))
        if answer.form != "to":
            agent = self._workflow.locate(call.path).step
            shape = agent.output if isinstance(agent, Agent) else str
            is_whole = shape is str or is_object(shape)
            return Reply(text(answer.data if is_whole else {"value": answer.data}))
        # The tools that transfer come last, in the order of the edges.
        targets = self._participants[answer.step].targets
        tool = call.tools[targets.index(answer.data) - len(targets)]
        return Reply("", (effects.Call("transfer", tool.name, "{}"),))

    async def _manage(self, call: effects.ModelCall, label: str) -> Reply:
        visit = self.trace.at(call.key)
        left = self._left[label]
        if visit and is_final_request(visit.prompt):
            answer = await self._take(label, call)
            if answer.form == "to":
                self._stop(f"{label} has reached a limit, and must give its answer")
            return Reply(answer.data)
        if call.schema is None:
            # Facts and plans take no answer, but a failure that is next falls here.
            if left and left[0].form == "fail" and left[0] is self.unused[0]:
                await self._take(label, call)
            self.filled_in.add(visit)
            return Reply(FILLER)
        if is_done := bool(left) and left[0].form == "value":
            self.filled_in.add(visit)
        answer = left[0] if is_done else await self._take(label, call)
        ledger = Ledger(
            reason=FILLER,
            is_request_satisfied=is_done,
            is_in_loop=False,
            is_progress_being_made=not answer.stalled,
            next_speaker=(
                self._participants[label].targets[0] if is_done else answer.data
            ),
            instruction=FILLER,
        )
        return Reply(text(plain(ledger)))

    async def _ask(self, ask: effects.Ask) -> object:
        name = ask.name + REPLY if ask.optional else ask.name
        label = "/".join((*self._declared(ask)[:-1], name))
        if not self._left[label] and self._case.status == "waiting":
            self._items.parked(self.trace.at(ask.key))
            raise Waiting([ask])
        return (await self._take(label, ask)).data

    async def _take(self, label: str, effect: effects.Effect[Any]) -> Answer:
        if not self._left[label]:
            # A scripted failure in another branch may yet cancel this one.
            await self.scheduler.turn(AT_REST + 1)
            self._stop(self._lacking(label, effect), *self._hints(label))
        answer = self._left[label].popleft()
        if answer.form == "fail":
            await self.scheduler.turn(AT_REST)
            raise StepFailed(effect.step, answer.data)
        return answer

    def _lacking(self, label: str, effect: effects.Effect[Any]) -> str:
        if objection := self._objections.get(label):
            return f"{label}'s validator sent its last answer back: {objection}"
        given = sum(answer.step == label for answer in self._case.answers)
        visit = self.trace.at(effect.key)
        before = [earlier.step for earlier in visit.after] if visit else []
        when = f" after {', '.join(before)}" if before else ""
        has = f"has used its {counted(given, 'answer')}" if given else ""
        return f"{label} runs{when}, but {has or 'has no answer'}"

    def _hints(self, label: str) -> list[str]:
        if self._participants[label].can_be_called:
            return ["Give it one, or list it under `call` to run it for real."]
        return []

    def _stop(self, message: str, *details: str) -> NoReturn:
        """Neither `retries` nor `continueOnError` handles this."""
        self.failures.append(Failure(self._case.span, message, details))
        raise RunFailed(message)
