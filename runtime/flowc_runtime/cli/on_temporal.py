"""`--temporal`: the run happens on workers, and this process only follows it."""

from __future__ import annotations

import os
import shlex
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn, TextIO

from flowc_runtime.api import runs
from flowc_runtime.api.options import ResumeOptions
from flowc_runtime.cli.flags import Flags
from flowc_runtime.cli.follow import follow
from flowc_runtime.cli.inputs import read_inputs
from flowc_runtime.core.errors import SetupError
from flowc_runtime.flow.execute import Result
from flowc_runtime.live import Secrets, Setup
from flowc_runtime.temporal.connecting import connect, explained
from flowc_runtime.temporal.submitting import Earlier, Submitter, find
from flowc_runtime.temporal.wire import Ending

if TYPE_CHECKING:
    from flowc_runtime.definitions.workflow import WorkflowDefinition


def start(
    workflow: WorkflowDefinition[Any, Any],
    flags: Flags,
    stdout: TextIO,
    origin: Path | None,
) -> NoReturn:
    if flags.demo:
        raise SetupError("a demo runs on this machine: leave out --demo or --temporal")
    inputs = read_inputs(workflow.inputs, flags)
    run_id = flags.run_id or os.urandom(8).hex()
    path = Path(os.path.relpath(origin or workflow.flow.__code__.co_filename))

    async def driver(options: ResumeOptions) -> Result[Any]:
        client = await connect(flags.temporal or "")
        with explained():
            submitter = Submitter(client, workflow, path, options)
            return await submitter.start(run_id, inputs)

    follow(driver, flags, stdout, _option(flags))


def resume(
    run_id: str,
    load: Callable[[Path], WorkflowDefinition[Any, Any]],
    flags: Flags,
    stdout: TextIO,
) -> NoReturn:
    """Temporal keeps the whole run, so any checkout of the project can resume it."""

    async def driver(options: ResumeOptions) -> Result[Any]:
        client = await connect(flags.temporal or "")
        with explained():
            earlier = await find(client, run_id)
            origin, ending = earlier.origin, earlier.ending
            if ending and ending.status == "completed":
                needed = origin.is_file() and "${secret:" in str(ending.output)
                workflow = load(origin) if needed else None
                return _reprint(earlier, ending, workflow, flags, options)
            if not origin.is_file():
                raise SetupError(
                    f"run {run_id} needs {origin}; resume it in the folder that holds that"
                )
            workflow = load(origin)
            changed = read_inputs(workflow.inputs, flags, spare=earlier.start.inputs)
            options = options | {"redo": flags.redo}
            submitter = Submitter(client, workflow, origin, options)
            return await submitter.resume(earlier, changed)

    follow(driver, flags, stdout, _option(flags))


def _reprint(
    earlier: Earlier,
    ending: Ending,
    workflow: WorkflowDefinition[Any, Any] | None,
    flags: Flags,
    options: ResumeOptions,
) -> Result[Any]:
    run_id = earlier.execution.id
    flags.refuse_changes(run_id)
    name = workflow.name if workflow else earlier.origin.stem
    runs.retell(options, run_id, name, ending.output, ending.usage)
    secrets = Setup.offline(workflow).secrets if workflow else Secrets()
    return Result("completed", secrets.reveal(ending.output), ending.usage, run_id)


def _option(flags: Flags) -> str:
    return (
        f"--temporal {shlex.quote(flags.temporal)}" if flags.temporal else "--temporal"
    )
