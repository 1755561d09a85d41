"""`--temporal`: the run happens on workers, and this process only follows it."""

from __future__ import annotations

import os
import shlex
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn, TextIO, cast

from flowc_runtime.api.options import CommonOptions, ResumeOptions
from flowc_runtime.api.resumption import finished
from flowc_runtime.api.runs import module_of
from flowc_runtime.cli.flags import Flags
from flowc_runtime.cli.follow import follow
from flowc_runtime.cli.inputs import read_inputs
from flowc_runtime.cli.resuming import changes_of, only_reprints
from flowc_runtime.cli.streams import print_result
from flowc_runtime.core.errors import SetupError
from flowc_runtime.environment.secrets import Secrets
from flowc_runtime.flow.execute import Result
from flowc_runtime.temporal.connecting import connect, explained
from flowc_runtime.temporal.executions import find
from flowc_runtime.temporal.submitting import Submitter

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
    path = Path(os.path.relpath(origin or module_of(workflow)))

    async def driver(options: CommonOptions) -> Result[Any]:
        client = await connect(flags.temporal or "")
        with explained():
            submitter = Submitter(client, workflow, path, cast(ResumeOptions, options))
            return await submitter.start(run_id, inputs)

    follow(driver, flags, stdout, _option(flags))


def resume(
    run_id: str,
    load: Callable[[Path], WorkflowDefinition[Any, Any]],
    flags: Flags,
    stdout: TextIO,
) -> NoReturn:
    """Temporal keeps the whole run, so any checkout of the project can resume it."""

    async def driver(options: CommonOptions) -> Result[Any]:
        client = await connect(flags.temporal or "")
        with explained():
            found = await find(client, run_id)
            info, origin = found.info, found.origin
            if only_reprints(info, origin, flags):
                return finished(info, options.get("on_event"), Secrets())
            if not origin.is_file():
                raise SetupError(
                    f"run {run_id} needs {origin}; resume it in the folder that holds that"
                )
            workflow = load(origin)
            own = changes_of(workflow, flags, info)
            submitter = Submitter(client, workflow, origin, {**own, **options})
            if flags.dry_run:
                print_result(stdout, await submitter.describe(found))
                sys.exit(0)
            return await submitter.resume(found)

    follow(driver, flags, stdout, _option(flags))


def _option(flags: Flags) -> str:
    return (
        f"--temporal {shlex.quote(flags.temporal)}" if flags.temporal else "--temporal"
    )
