"""`flowc chat`"""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from flowc.project.loading import load
from flowc_runtime.cli.chatting import converse
from flowc_runtime.cli.commands import falls_to_demo
from flowc_runtime.cli.flags import Flags, chat_options
from flowc_runtime.cli.streams import console_session


@click.command("chat")
@click.argument("spec", type=click.Path(path_type=Path))
@chat_options
def command(spec: Path, **given: Any) -> None:
    """Hold a conversation with a workflow: each line is a message."""
    with console_session() as stdout:
        workflow = load(spec).workflow
        flags = Flags(**given)
        if not flags.demo and flags.temporal is None:
            flags = replace(flags, demo=falls_to_demo(workflow, flags, stdout))
        converse(workflow, flags, stdout, spec)
