"""The options that every way of running from the command line shares."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import click

F = TypeVar("F", bound=Callable[..., Any])
Pairs = tuple[tuple[str, str], ...]


@dataclass(frozen=True, kw_only=True)
class Flags:
    inputs: Pairs = ()
    input_files: Pairs = ()
    task: str | None = None
    model: str | None = None
    answers: Pairs = ()
    as_json: bool = False
    events: str | None = None
    quiet: bool = False
    demo: bool = False
    run_id: str | None = None
    chat: str | None = None
    redo: tuple[str, ...] = ()
    rerun: tuple[str, ...] = ()
    allow_changes: bool = False
    dry_run: bool = False
    store: str | None = None
    temporal: str | None = None
    """Empty leaves the address to Temporal's own settings."""

    @property
    def only_resumes(self) -> bool:
        """Whether a completed run needs nothing but its result printed."""
        changes = (self.inputs, self.input_files, self.task, self.model, self.answers)
        return not any((*changes, self.redo, self.rerun, self.dry_run))


def store_option(command: F) -> F:
    about = "The folder of recorded runs, if not FLOWC_STORE or .flowc."
    return click.option("--store", metavar="DIR", help=about)(command)


def temporal_option(about: str) -> Callable[[F], F]:
    return click.option(
        "--temporal", is_flag=False, flag_value="", metavar="[HOST:PORT]", help=about
    )


def run_options(command: F) -> F:
    command = click.option("--run-id", metavar="ID", help="Name the run.")(command)
    about = "Take one turn of this conversation, with --task as its message."
    command = click.option("--chat", metavar="ID", help=about)(command)
    return _shared_options(_demo_option(command))


def chat_options(command: F) -> F:
    about = "Go on with this conversation, or begin it. The default is a new one."
    command = temporal_option("Run each turn on Temporal's workers.")(command)
    command = _inputs_and_model(_demo_option(store_option(command)))
    return click.option("--chat", metavar="ID", help=about)(command)


def _demo_option(command: F) -> F:
    about = "Use sample answers; call and record nothing."
    return click.option("--demo", is_flag=True, help=about)(command)


def resume_options(command: F) -> F:
    options = [
        click.option(
            "--redo",
            multiple=True,
            metavar="STEP",
            help="Try its failed or interrupted items and visits again.",
        ),
        click.option(
            "--rerun",
            multiple=True,
            metavar="STEP",
            help="Repeat a finished step, even if it acted.",
        ),
        click.option(
            "--allow-changes",
            is_flag=True,
            help="Go on even if that leaves a question or an acting call behind.",
        ),
        click.option(
            "--dry-run",
            is_flag=True,
            help="Print what would be replayed, redone and left behind.",
        ),
    ]
    for option in reversed(options):
        command = option(command)
    return _shared_options(command)


def _inputs_and_model(command: F) -> F:
    options = [
        _pairs(
            "--input", "inputs", "NAME=VALUE", "An input: text as it is, else JSON."
        ),
        _pairs(
            "--input-file",
            "input_files",
            "NAME=PATH",
            "An input from a file, or - for stdin.",
        ),
        click.option("--model", callback=_text, help="Use this model for every agent."),
    ]
    for option in reversed(options):
        command = option(command)
    return command


def _shared_options(command: F) -> F:
    options = [
        _inputs_and_model,
        click.option("--task", callback=_text, help="Replace the task."),
        _pairs("--answer", "answers", "QUESTION=ANSWER", "Answer a question, once."),
        click.option(
            "--json",
            "as_json",
            is_flag=True,
            help="Print status, output, id and usage.",
        ),
        click.option("--events", metavar="FILE", help="Write events as JSON Lines."),
        click.option("-q", "--quiet", is_flag=True, help="Show no progress."),
        store_option,
        temporal_option("Run on Temporal's workers, and follow from here."),
    ]
    for option in reversed(options):
        command = option(command)
    return command


def _pairs(flag: str, name: str, form: str, about: str) -> Callable[[F], F]:
    def split(context: object, option: object, values: tuple[str, ...]) -> Pairs:
        for value in values:
            if "=" not in value:
                raise click.BadParameter(f"{value!r} is not of the form {form}")
            if name != "input_files":
                _text(context, option, value)
        return tuple((k, v) for k, _, v in (value.partition("=") for value in values))

    return click.option(
        flag, name, multiple=True, metavar=form, help=about, callback=split
    )


def _text(context: object, option: object, value: str | None) -> str | None:
    try:
        (value or "").encode()
    except UnicodeEncodeError:
        raise click.BadParameter("it is not text in this terminal's encoding") from None
    return value
