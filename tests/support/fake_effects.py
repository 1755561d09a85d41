"""Runs a workflow in process, against a script in place of the world."""

import asyncio
import inspect
import json

from flowc_runtime.core import effects
from flowc_runtime.core.state import RunState
from flowc_runtime.flow.execute import execute
from flowc_runtime.human.timers import Timers


def in_turn(*replies):
    """A script that gives these replies in order, and then repeats the last."""
    queue = list(replies)
    return lambda effect: queue.pop(0) if len(queue) > 1 else queue[0]


def seen(call):
    """A model call's text, less the instructions."""
    return "\n".join(m.content for m in call.messages if m.role != "system")


class FakeEffects:
    """`script(effect)` gives text, JSON data, a `Reply` or an exception, or awaits one.

    It gets model calls; `others` gets every other effect but timers.
    """

    def __init__(self, script=lambda call: f"{call.path[-1]} says hi", others=None):
        self.script, self.others = script, others
        self.performed, self.events, self.bound = [], [], ()

    @property
    def calls(self):
        return [e for e in self.performed if isinstance(e, effects.ModelCall)]

    @property
    def speakers(self):
        return [call.path[-1] for call in self.calls if call.purpose == "answer"]

    def to(self, name):
        return [c for c in self.calls if c.path[-1] == name and c.purpose == "answer"]

    def of_type(self, kind):
        return [event for event in self.events if event.type == kind]

    async def perform(self, effect):
        if isinstance(effect, effects.Timer):
            return await Timers().wait(effect)
        self.performed.append(effect)
        is_model = isinstance(effect, effects.ModelCall)
        result = (self.script if is_model else self.others)(effect)
        if inspect.isawaitable(result):
            result = await result
        if isinstance(result, Exception):
            raise result
        if is_model and not isinstance(result, effects.Reply):
            said = result if isinstance(result, str) else json.dumps(result)
            return effects.Reply(said, input_tokens=7, output_tokens=3)
        return result

    def run(self, workflow, task=None, **inputs):
        shared = RunState("r1", self, self.events.append, bound=self.bound)
        return asyncio.run(execute(workflow, workflow.inputs(**inputs), task, shared))
