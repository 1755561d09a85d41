"""The options that `flowc batch` and `flowc eval` share."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, TypeVar

import click

from flowc_runtime.cli.flags import store_option

F = TypeVar("F", bound=Callable[..., Any])


def _dollars(context: object, option: object, value: float | None) -> float | None:
    if value is not None and not 0 < value < math.inf:
        raise click.BadParameter("give a sum above 0, in dollars")
    return value


def row_options(command: F) -> F:
    options = [
        click.option(
            "--parallel",
            type=click.IntRange(1, 10_000),
            default=16,
            metavar="N",
            help="The most rows at once; 16 by default.",
        ),
        click.option(
            "--max-cost",
            type=float,
            callback=_dollars,
            metavar="USD",
            help="Stop before this command spends more.",
        ),
        click.option(
            "--demo", is_flag=True, help="Use sample answers; call and record nothing."
        ),
        store_option,
        click.option("-q", "--quiet", is_flag=True, help="Show no progress."),
    ]
    for option in reversed(options):
        command = option(command)
    return command
