"""Starting and resuming a run, from the options of a command."""

from __future__ import annotations

import asyncio
import json
import shlex
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn, TextIO

from flowc_runtime.api import runs
from flowc_runtime.api.options import CommonOptions, Options
from flowc_runtime.api.resumption import finished
from flowc_runtime.chat import resuming
from flowc_runtime.cli.flags import Flags
from flowc_runtime.cli.follow import follow, is_terminal
from flowc_runtime.cli.inputs import read_inputs, samples
from flowc_runtime.cli.resuming import changes_of, only_reprints
from flowc_runtime.cli.stores import naming, open_store
from flowc_runtime.cli.streams import print_result, say
from flowc_runtime.core.errors import SetupError
from flowc_runtime.environment.secrets import Secrets
from flowc_runtime.flow.execute import Result
from flowc_runtime.live import NoProvider, checked_setup

if TYPE_CHECKING:
    from flowc_runtime.definitions.workflow import WorkflowDefinition

_BANNER = """\
DEMO: no model provider is set, so every answer below is a sample.
For real answers set OPENAI_API_KEY, OPENAI_BASE_URL, ANTHROPIC_API_KEY, OLLAMA_HOST,
or AZURE_OPENAI_ENDPOINT with AZURE_OPENAI_API_KEY, in the environment or in .env."""


def start(
    workflow: WorkflowDefinition[Any, Any],
    flags: Flags,
    stdout: TextIO,
    origin: Path | None = None,
) -> NoReturn:
    if flags.chat is not None:
        from flowc_runtime.cli.chatting import one_turn

        one_turn(workflow, flags, stdout, origin)
    if flags.temporal is not None:
        from flowc_runtime.cli import on_temporal

        on_temporal.start(workflow, flags, stdout, origin)
    demo = flags.demo or falls_to_demo(workflow, flags, stdout)
    made_up = samples(workflow.inputs, flags) if demo else {}
    data = made_up | read_inputs(workflow.inputs, flags, spare=made_up)
    inputs = workflow.inputs.model_validate_json(json.dumps(data))
    if made_up:
        say(f"The demo uses samples for these inputs: {', '.join(made_up)}.")

    store = open_store(flags.store)

    async def driver(options: CommonOptions) -> Result[Any]:
        whole: Options = {**options, "demo": demo, "run_id": flags.run_id}
        return await runs.run(workflow, inputs, whole | {"store": store}, origin)

    follow(driver, flags, stdout, shlex.join(naming(store)))


def resume(
    run_id: str,
    load: Callable[[Path], WorkflowDefinition[Any, Any]],
    flags: Flags,
    stdout: TextIO,
) -> NoReturn:
    """`load` gives the workflow of a spec or a module."""
    if flags.temporal is not None:
        from flowc_runtime.cli import on_temporal

        on_temporal.resume(run_id, load, flags, stdout)
    store = open_store(flags.store)
    info = store.info(run_id)

    origin = store.origin(info)
    if only_reprints(info, origin, flags):

        async def reprint(options: CommonOptions) -> Result[Any]:
            return finished(info, options.get("on_event"), Secrets())

        follow(reprint, flags, stdout)
    if not origin.is_file():
        raise SetupError(f"run {run_id} needs {origin}, which is gone; put it back")
    workflow = load(origin)
    own = changes_of(workflow, flags, info) | {"store": store}
    if flags.dry_run:
        own |= {"task": flags.task, "model": flags.model}
        described = asyncio.run(resuming.describe(workflow, run_id, own, origin))
        print_result(stdout, described)
        sys.exit(0)

    async def driver(options: CommonOptions) -> Result[Any]:
        return await resuming.resume(workflow, run_id, {**own, **options}, origin)

    follow(driver, flags, stdout, shlex.join(naming(store)))


def falls_to_demo(
    workflow: WorkflowDefinition[Any, Any], flags: Flags, stdout: TextIO
) -> bool:
    if not is_terminal(stdout):
        return False
    try:
        checked_setup(workflow, model=flags.model)
    except NoProvider:
        rule = "=" * 76
        say(f"{rule}\n{_BANNER}\n{rule}")
        return True
    except SetupError:
        pass  # The run reports it, after any fault in the inputs.
    return False
