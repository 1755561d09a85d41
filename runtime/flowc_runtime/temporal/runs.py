"""`temporal=`: the run happens on workers, and the caller only follows it."""

from __future__ import annotations

import json
import os
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar, cast

from temporalio.client import Client

from flowc_runtime.api import runs
from flowc_runtime.api.options import CommonOptions, Options, ResumeOptions, check_names
from flowc_runtime.core.errors import SetupError
from flowc_runtime.core.past import Past
from flowc_runtime.definitions.files import FileContents
from flowc_runtime.definitions.validation import validate
from flowc_runtime.definitions.values import Record, json_fields, plain
from flowc_runtime.definitions.workflow import WorkflowDefinition
from flowc_runtime.environment.snapshot import Snapshot
from flowc_runtime.flow.execute import Result
from flowc_runtime.temporal.connecting import connect, explained
from flowc_runtime.temporal.executions import find
from flowc_runtime.temporal.submitting import Submitter

In = TypeVar("In", bound=Record)
Out = TypeVar("Out")


async def run(
    workflow: WorkflowDefinition[In, Out],
    inputs: In,
    options: Options,
    origin: Path | None = None,
    past: Past | None = None,
) -> Result[Out]:
    check_names(options, Options.__optional_keys__)
    runs.check_inputs(workflow, inputs)
    run_id = options.get("run_id") or os.urandom(8).hex()
    path = Path(os.path.relpath(origin or runs.module_of(workflow)))
    given = {
        name: value
        for name, (attribute, value) in zip(json_fields(type(inputs)), inputs)
        if attribute in inputs.model_fields_set
    }
    client = await _connect(options)
    with explained():
        submitter = Submitter(client, workflow, path, cast(ResumeOptions, options))
        return await _typed(
            client, workflow, await submitter.start(run_id, given, past)
        )


async def resume(
    workflow: WorkflowDefinition[In, Out], run_id: str, options: ResumeOptions
) -> Result[Out]:
    check_names(options, ResumeOptions.__optional_keys__)
    client = await _connect(options)
    with explained():
        found = await find(client, run_id)
        here = Path(os.path.relpath(runs.module_of(workflow)))
        if found.info.workflow != workflow.name and found.origin != here:
            raise SetupError(
                f"{run_id} is a run of {found.info.workflow}, not {workflow.name}"
            )
        submitter = Submitter(client, workflow, found.origin, options)
        return await _typed(client, workflow, await submitter.resume(found))


async def _connect(options: CommonOptions) -> Client:
    given: dict[str, Any] = dict(options)
    is_given = {
        "env": Snapshot.of(options.get("env")).own,
        "deps": options.get("deps") is not None,
        **{name: given.get(name) for name in ("bind", "store", "demo")},
    }
    if local := [name for name in is_given if is_given[name]]:
        raise SetupError(
            f"a run on Temporal happens on its workers, so it takes no {' or '.join(local)}"
        )
    if not isinstance(address := options.get("temporal"), str):
        raise SetupError('temporal must be an address, such as "localhost:7233"')
    return await connect(address)


async def _typed(
    client: Client, workflow: WorkflowDefinition[In, Out], result: Result[Any]
) -> Result[Out]:
    contents = FileContents()
    with contents.in_use():
        data = plain(result.output)
        if '"sha256"' in json.dumps(data):
            contents.by_hash |= (await find(client, result.run_id)).run.files()
        return replace(result, output=validate(workflow.output, data))
