"""Running a workflow from the command line: `python x_flow.py` and `flowc run`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from flowc_runtime.cli.commands import start
from flowc_runtime.cli.flags import Flags, run_options
from flowc_runtime.cli.inputs import describe_inputs
from flowc_runtime.cli.streams import console_session

if TYPE_CHECKING:
    from flowc_runtime.definitions.workflow import WorkflowDefinition


def main(workflow: WorkflowDefinition[Any, Any]) -> None:
    """Runs the workflow with the process's arguments, and exits."""

    @click.command(
        help=workflow.description or f"Runs the {workflow.name} workflow.",
        epilog=describe_inputs(workflow.inputs),
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    @run_options
    def command(**given: Any) -> None:
        flags = Flags(**given)
        with console_session() as stdout:
            start(workflow, flags, stdout)

    command()
