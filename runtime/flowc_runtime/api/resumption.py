"""Taking a recorded run up again, wherever it is kept."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, Generic, TypeVar, cast

from flowc_runtime import events
from flowc_runtime.api.execution import Execution, StartingPoint, check_setup
from flowc_runtime.api.limits import tightened
from flowc_runtime.api.options import Options, ResumeOptions
from flowc_runtime.api.own_variables import require_again
from flowc_runtime.api.past import copy_in, with_secrets
from flowc_runtime.core.errors import RunChanged, SetupError
from flowc_runtime.core.past import Past
from flowc_runtime.definitions.files import FileContents, with_references
from flowc_runtime.definitions.settings import Limits
from flowc_runtime.definitions.validation import InvalidAnswer, validate
from flowc_runtime.definitions.values import Record, each_text, json_fields, plain
from flowc_runtime.definitions.workflow import WorkflowDefinition
from flowc_runtime.durable.commitments import RunRequest
from flowc_runtime.durable.info import RunInfo
from flowc_runtime.durable.policy import Records
from flowc_runtime.durable.questions import preset_answers
from flowc_runtime.durable.recorder import restored, revealed
from flowc_runtime.durable.resume import ResumePlan, plan_resume
from flowc_runtime.durable.storage import RunStorage
from flowc_runtime.environment.secrets import (
    Secrets,
    variables_in,
    without_placeholders,
)
from flowc_runtime.environment.snapshot import Snapshot
from flowc_runtime.flow.execute import Result
from flowc_runtime.live import Setup

In = TypeVar("In", bound=Record)
Out = TypeVar("Out")


class Resumption(Generic[In, Out]):
    """Nothing is written to the storage until the run goes on."""

    def __init__(
        self,
        workflow: WorkflowDefinition[In, Out],
        storage: RunStorage,
        info: RunInfo,
        options: ResumeOptions,
        setup: Setup | None = None,
        past: Past | None = None,
    ) -> None:
        """`setup` is one that has been checked for these options."""
        self._setup = setup
        self._storage, self._info, self._past = storage, info, past or copy_in(info)
        self._variables = Snapshot.of(options.get("env"))
        limits = options.get("limits") or Limits(**info.limits)
        self._workflow = tightened(workflow, limits)
        self._options = cast(
            Options, {**options, "env": self._variables, "limits": limits}
        )
        self._given = options
        self._secrets = (
            setup or Setup.offline(workflow, None, self._variables)
        ).secrets
        self._files = FileContents(storage.files())

    async def run(self) -> Result[Out]:
        if self.is_finished:
            with self._files.in_use(), self._masking_refusals():
                return self._finished()
        return await (await self.prepare()).record(self._storage, self._info)

    async def prepare(self) -> Execution[In, Out]:
        """Raises a `SetupError`, such as `RunChanged`, if the run may not go on."""
        with self._files.in_use():
            request = self._request()
        if not self._given.get("allow_changes"):
            require_again(self._info, self._variables)
        setup = self._setup or check_setup(self._workflow, self._options)
        plan = await self._plan(request, setup)
        answers = self._given.get("answers") or {}
        with self._masking_refusals():
            preset = plan.accept(answers, self._given.get("allow_changes", False))
        is_in_doubt = bool(plan.replay.in_doubt)
        start = StartingPoint(
            preset, plan.records, plan.numbered, plan.redo, is_in_doubt, self._files
        )
        inputs = cast(In, request.inputs)
        return Execution(
            self._workflow,
            inputs,
            self._info.id,
            self._options,
            setup,
            start,
            self._past,
        )

    async def describe(self) -> str:
        """What `run` would replay, redo and leave behind."""
        if self.is_finished:
            return f"Run {self._info.id} is completed, so resuming it only prints its result."
        with self._files.in_use():
            request = self._request()
        setup = Setup.offline(self._workflow, request.model, self._variables)
        return setup.secrets.mask((await self._plan(request, setup)).describe())

    @property
    def is_finished(self) -> bool:
        again = self._given.get("redo") or self._given.get("rerun")
        return self._info.status == "completed" and not again

    @contextmanager
    def _masking_refusals(self) -> Iterator[None]:
        """They quote questions and answers."""
        try:
            yield
        except SetupError as error:
            error.args = (self._secrets.mask(str(error)),)
            raise

    async def _plan(self, request: RunRequest, setup: Setup) -> ResumePlan:
        with self._files.in_use():
            return await plan_resume(
                request,
                [restored(data, setup.secrets) for data in self._storage.records()],
                setup.models,
                numbered=self._info.numbered,
                spec_digest=self._info.digest,
                redo=self._given.get("redo") or (),
                rerun=self._given.get("rerun") or (),
            )

    def _request(self) -> RunRequest:
        """The run as it was, but for what the options change."""
        info, options, changes = self._info, self._options, list[str]()
        bound = set(options.get("bind") or ())
        if unbound := set(info.bound) - bound:
            raise SetupError(
                f"run {info.id} had functions bound to {', '.join(sorted(unbound))}; "
                "resume it from Python, with the same `bind`"
            )

        def settled(name: str, new: Any, old: Any, option: str) -> Any:
            before, is_same = revealed(info, name, old, self._secrets)
            if new is None and not is_same:
                raise RunChanged(
                    f"run {info.id}'s {name} holds a value of "
                    f"{', '.join(variables_in(old))}, which is not kept, and the variable "
                    f"may have changed since. Set it as it was, or pass {option}"
                )
            if new is not None and new != before:
                changes.append(f"{name} was changed")
            return before if new is None else new

        task = options["task"] = settled(
            "task", options.get("task"), info.task, "--task"
        )
        model = settled("model", options.get("model") or None, info.model, "--model")
        options["model"] = model
        given = self._given_inputs()
        data = {
            name: settled(
                f"inputs.{name}",
                given.get(name),
                info.inputs.get(name),
                f"--input {name}=…",
            )
            for name in json_fields(self._workflow.inputs)
            if name in given or name in info.inputs
        }
        try:
            inputs = validate(self._workflow.inputs, data | given, "forbid")
        except InvalidAnswer as error:
            raise SetupError(
                f"the run's inputs do not fit the workflow ({error}); "
                "give them with `flowc resume --input`, or `inputs=`"
            ) from None
        past = self._past and with_secrets(self._past, self._secrets)
        return RunRequest(
            info.id, self._workflow, inputs, task, model, bound, (*changes,), past
        )

    def _given_inputs(self) -> dict[str, Any]:
        given = self._given.get("inputs") or {}
        if isinstance(given, Record):
            return given.model_dump(mode="json", exclude_unset=True)
        if not isinstance(given, Mapping):
            raise SetupError("inputs must be the module's Inputs(...), or a mapping")
        data: dict[str, Any] = plain(dict(given))
        referring: dict[str, Any] = with_references(data)
        return referring

    def _finished(self) -> Result[Out]:
        info, options = self._info, self._given
        given = options.get("inputs") or options.get("task") or options.get("model")
        if given and self._request().changes:
            raise SetupError(
                f"run {info.id} is completed; to change it, start a new run"
            )
        if answers := options.get("answers"):
            stored = (restored(data, self._secrets) for data in self._storage.records())
            preset_answers(self._workflow, answers, Records(stored))
        result = finished(info, options.get("on_event"), self._secrets)
        try:
            return replace(
                result, output=validate(self._workflow.output, result.output)
            )
        except InvalidAnswer as error:
            raise SetupError(
                f"run {info.id} is completed, but its result no longer fits the "
                f"workflow ({error}); `flowc resume {info.id}` prints it"
            ) from None


def finished(
    info: RunInfo, listener: events.Listener | None, secrets: Secrets
) -> Result[Any]:
    """A completed run's result as JSON data, with just its first and last event."""
    masked, warnings = each_text(without_placeholders, info.output), [*info.warnings]
    output, is_same = revealed(info, "output", info.output, secrets)
    if not is_same:
        variables = ", ".join(variables_in(info.output))
        output = masked
        warnings.append(f"the result held a value of {variables}, which shows as ***")
    if listener:
        listener(events.RunStarted(info.id, info.workflow, False))
        for warning in warnings:
            listener(events.Warned(warning))
        listener(
            events.RunCompleted(
                info.id, "completed", masked, info.usage, None, (*warnings,)
            )
        )
    return Result("completed", output, info.usage, info.id, warnings)
