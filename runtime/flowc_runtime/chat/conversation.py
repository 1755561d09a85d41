"""What `workflow.chat` gives."""

from __future__ import annotations

from collections.abc import Coroutine, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, Generic, TypeVar, Unpack, cast

from flowc_runtime.api import runs, streaming
from flowc_runtime.api.eager import counts_as_async
from flowc_runtime.api.options import (
    ChatOptions,
    Options,
    ResumeOptions,
    TurnOptions,
    check_names,
    with_snapshot,
)
from flowc_runtime.chat.backends import ChatBackend, MemoryBackend, StoreBackend
from flowc_runtime.chat.messages import inputs_for
from flowc_runtime.chat.turns import ChatReply, Turns
from flowc_runtime.core.errors import SetupError
from flowc_runtime.definitions.values import Record
from flowc_runtime.definitions.workflow import WorkflowDefinition
from flowc_runtime.durable.store import RunNotFound
from flowc_runtime.durable.store.chat_folders import check_id
from flowc_runtime.durable.store.chats import ChatTurnInfo
from flowc_runtime.environment.snapshot import Snapshot

In = TypeVar("In", bound=Record)
Out = TypeVar("Out")

_FOR_A_NEW_TURN = ("inputs", "demo", "answers")


class Chat(Generic[In, Out]):
    """A conversation. A turn's own options replace those that it was opened with."""

    def __init__(
        self,
        workflow: WorkflowDefinition[In, Out],
        chat_id: str,
        options: ChatOptions,
        origin: Path | None = None,
    ) -> None:
        check_names(options, ChatOptions.__optional_keys__)
        check_id(chat_id)
        self.id, self._workflow = chat_id, workflow
        self._options: dict[str, Any] = dict(options)
        if (env := options.get("env")) is not None:
            self._options["env"] = Snapshot(env).own
        store = runs.checked_store(self._options.pop("store", None))
        self._backend: ChatBackend = (
            MemoryBackend(workflow, chat_id)
            if store is None or options.get("demo")
            else StoreBackend(workflow, chat_id, store, origin)
        )
        self._turns = Turns(workflow, self._backend, origin)

    @counts_as_async
    def send(
        self, message: str, **options: Unpack[TurnOptions]
    ) -> Coroutine[Any, Any, ChatReply[Out]]:
        """Takes a turn. Raises `RunBusy` while another one runs or waits."""
        return self._start(*self._turn(message, options))

    def stream(
        self, message: str, **options: Unpack[TurnOptions]
    ) -> streaming.Stream[Out]:
        """The events of a turn. A failure is raised after the last of them."""
        inputs, whole = self._turn(message, options)
        start = partial(self._start, inputs)
        return streaming.stream(start, whole, self._workflow.output)

    @counts_as_async
    def resume(
        self, **options: Unpack[ResumeOptions]
    ) -> Coroutine[Any, Any, ChatReply[Out]]:
        """Goes on with the turn that waits, or that failed last."""
        check_names(options, ResumeOptions.__optional_keys__ - {"store", "task"})
        kept = {k: v for k, v in self._options.items() if k not in _FOR_A_NEW_TURN}
        whole = cast(ResumeOptions, _laid_over(kept, options))
        return self._turns.resume(None, with_snapshot(whole))

    def turns(self) -> list[ChatTurnInfo]:
        """Oldest first, each with its `message`, `answer`, `agent` and `run_id`."""
        with self._backend.reading() as file:
            return file.turns() if file else []

    def is_waiting(self) -> bool:
        """Whether a turn waits for a person, as far as is known without Temporal."""
        with self._backend.reading() as file, suppress(RunNotFound):
            if file and (run := file.open_run()):
                info = self._backend.info(run.run_id)
                return (info.chat, info.status) == (self.id, "waiting")
        return False

    def delete(self) -> None:
        """With the recorded runs of its turns."""
        self._backend.delete()

    async def _start(self, inputs: In, options: Options) -> ChatReply[Out]:
        return await self._turns.start(inputs, options)

    def _turn(self, message: str, options: TurnOptions) -> tuple[In, Options]:
        check_names(options, TurnOptions.__optional_keys__)
        if not (isinstance(message, str) and message.strip()):
            raise SetupError("a message must be a text that is not empty")
        whole = _laid_over(self._options, {**options, "task": message})
        inputs = inputs_for(self._workflow, message, whole.pop("inputs", None))
        return inputs, with_snapshot(cast(Options, whole))


def _laid_over(kept: Mapping[str, Any], own: Mapping[str, Any]) -> dict[str, Any]:
    """A turn that sets one variable must not lose the tenant's key."""
    env = {**kept.get("env", {}), **Snapshot(own.get("env")).own}
    return {**kept, **own, "env": env}
