from __future__ import annotations

import click

from flowc.lsp.server import create_server


@click.command("lsp")
# Many clients add this flag of their own accord.
@click.option("--stdio", is_flag=True, hidden=True, expose_value=False)
def command() -> None:
    """Start the language server, on stdio. Your editor runs this."""
    create_server().start_io()
