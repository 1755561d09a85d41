"""`flowc serve`"""

from __future__ import annotations

import asyncio
import os
import sys
from pathlib import Path

import click

from flowc.project.answering import answering_steps
from flowc.project.loading_together import load_together
from flowc_runtime.cli.flags import store_option
from flowc_runtime.cli.signals import log_runs
from flowc_runtime.cli.stores import open_store
from flowc_runtime.cli.streams import console_session, say


@click.command("serve")
@click.argument("specs", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option(
    "--http",
    "port",
    type=click.IntRange(0, 65535),
    metavar="PORT",
    help="Serve on streamable HTTP, at /mcp and /v1, in place of stdio.",
)
@click.option(
    "--host",
    help="Where HTTP listens (127.0.0.1). Off loopback, FLOWC_TOKEN must be set.",
)
@store_option
def command(
    specs: tuple[Path, ...], port: int | None, host: str | None, store: str | None
) -> None:
    """Serve workflows as the tools of an MCP server, and as chat models."""
    from flowc_runtime.serve.http import Endpoint
    from flowc_runtime.serve.server import Service
    from flowc_runtime.serve.transports import on_http, on_stdio

    if host is not None and port is None:
        raise click.UsageError("--host goes with --http PORT")
    with console_session() as stdout:
        token = os.environ.get("FLOWC_TOKEN", "").strip()
        endpoint = Endpoint(host or "127.0.0.1", port or 0, token)
        loaded = load_together(specs).items()
        workflows = {path: each.workflow for path, each in loaded}
        answering = {path: answering_steps(each.spec) for path, each in loaded}
        service = Service(workflows, answering, open_store(store))
        log_runs()
        serving = f"Serving {', '.join(service.tools)}"
        if port is None:
            say(f"{serving} on stdio.")
            sys.exit(asyncio.run(on_stdio(service, stdout)))
        with endpoint.listen() as listener:
            url = f"http://{endpoint.url_host}:{listener.getsockname()[1]}/mcp"
            note = " (FLOWC_TOKEN is required)" if token else ""
            say(f"{serving} at {url}{note}")
            if models := ", ".join(service.models):
                say(f"Chat models at {url.removesuffix('mcp')}v1: {models}")
            sys.exit(asyncio.run(on_http(service, endpoint, listener)))
