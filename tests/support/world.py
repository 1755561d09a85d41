"""A scripted world behind a whole session: the store and people are the real ones."""

import asyncio
import json
import random
from dataclasses import replace

from flowc_runtime import Store
from flowc_runtime.api import execution
from flowc_runtime.core import effects
from support.flows import tool
from support.virtual_time import run_in_virtual_time


def pay(amount: int) -> str:
    """Stands in a `plugins` list. The world answers in its place."""
    raise AssertionError(amount)


def work(value):
    """Stands in a function step. The world answers in its place."""
    raise AssertionError(value)


def transfer(**details):
    """As `work`, for a step with `with`."""
    raise AssertionError(details)


class World:
    """`script(call)` gives a model's text, data, `Reply` or exception.

    `delay(effect)` gives the seconds that an effect takes on a virtual clock.
    `failure(call)` may give an exception for a tool or function to raise.
    """

    def __init__(self, monkeypatch, folder):
        monkeypatch.setattr(execution, "LiveEffects", lambda *_, **__: self)
        monkeypatch.setenv("OPENAI_API_KEY", "sk-world-0123456789")
        monkeypatch.delenv("OPENAI_BASE_URL", raising=False)
        self.store = Store(folder / ".flowc")
        self.script = lambda call: f"{call.path[-1]} says hi"
        self.random = random.Random(0)
        self.delay = lambda effect: self.random.random()
        self.failure = lambda call: None
        self.clear()

    def clear(self):
        self.begun, self.ended, self.files = [], [], {}
        self.moments, self.interrupt_at = 0, None

    def run(self, workflow, run_id="r1", inputs=None, **options):
        inputs = workflow.inputs(**inputs or {})
        return self._drive(
            workflow.run(inputs, run_id=run_id, store=self.store, **options)
        )

    def resume(self, workflow, run_id="r1", **options):
        return self._drive(workflow.resume(run_id, store=self.store, **options))

    def keys(self, kind):
        return [effect.key.text for effect in self.begun if isinstance(effect, kind)]

    def events(self, run_id="r1"):
        return [event.data for event in self.store.events(run_id)]

    def moment(self):
        self.moments += 1
        if self.moments == self.interrupt_at:
            self.interrupted = asyncio.get_running_loop().time()
            self._task.cancel()

    async def perform(self, effect):
        self.begun.append(effect)
        self.moment()
        await asyncio.sleep(self.delay(effect))
        result = self._result(effect)
        self.ended.append(effect)
        self.moment()
        if isinstance(result, Exception):
            raise result
        return result

    def _drive(self, work):
        async def main():
            self._task = asyncio.current_task()
            return await work

        return run_in_virtual_time(main())

    def _result(self, effect):
        match effect:
            case effects.ToolCall() | effects.FunctionCall() if fault := self.failure(
                effect
            ):
                return fault
            case effects.ListTools():
                takes = {
                    "type": "object",
                    "properties": {"amount": {"type": "integer"}},
                }
                source = "support.world:pay"
                return (replace(tool("pay"), parameters=takes, source=source),)
            case effects.ToolCall():
                return "paid at https://example.com/receipt"
            case effects.FunctionCall():
                return f"worked on {effect.args[0] if effect.args else effect.kwargs}"
            case effects.ReadFile():
                return self.files.get(effect.file)
            case effects.WriteFile():
                self.files[effect.file] = effect.text
                return None
        said = self.script(effect)
        if isinstance(said, effects.Reply | Exception):
            return said
        text = said if isinstance(said, str) else json.dumps(said)
        return effects.Reply(text, input_tokens=len(effect.key.text), output_tokens=3)
