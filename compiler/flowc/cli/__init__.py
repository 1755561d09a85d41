"""The `flowc` command. Each subcommand is imported only when it is called."""

from __future__ import annotations

from importlib import import_module

import click

COMMANDS = {
    "init": "Write a starter spec, its tests and the editor set-up.",
    "check": "Report every mistake in specs.",
    "build": "Write each spec's Python module.",
    "test": "Run specs' test cases, without a model.",
    "estimate": "Print the most that a run can cost.",
    "run": "Compile a spec in memory and run it.",
    "chat": "Hold a conversation with a workflow.",
    "resume": "Go on with a run, repeating no finished call.",
    "batch": "Run a spec for each row of a data file.",
    "eval": "Score a spec and its variants on labelled rows.",
    "runs": "List or delete recorded runs.",
    "chats": "List, print or delete conversations.",
    "report": "Write a run as one HTML page.",
    "graph": "Print a spec as a Mermaid flowchart.",
    "schema": "Print the JSON Schema of a spec.",
    "serve": "Serve workflows as MCP tools and chat models.",
    "worker": "Run workflows for a Temporal server.",
    "lsp": "Start the language server, on stdio.",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = import_module(f"flowc.cli.commands.{cmd_name}").command
        return command

    def format_commands(
        self, ctx: click.Context, formatter: click.HelpFormatter
    ) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:
            ctx.exit(130)
        except ImportError as error:
            if not (error.name or "").startswith("flowc_runtime"):
                raise
            raise click.ClickException(
                f"flowc's runtime is missing or of another version ({error}). Installing "
                "flowc-runtime beside flowc does that: run `pip uninstall flowc-runtime`, "
                "then `pip install --force-reinstall path/to/flowc`."
            ) from None


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="flowc")
def main() -> None:
    """Compiles multi-agent workflow specs into typed Python modules."""
