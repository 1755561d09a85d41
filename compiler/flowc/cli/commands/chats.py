"""`flowc chats`"""

from __future__ import annotations

import json
from dataclasses import asdict
from typing import TextIO

import click

from flowc.project.tables import age, table
from flowc_runtime.cli.flags import store_option
from flowc_runtime.cli.stores import open_store
from flowc_runtime.cli.streams import console_session, one_line, print_result, say
from flowc_runtime.durable.store import ChatInfo, Store
from flowc_runtime.durable.store.chat_folders import ChatFolders


@click.command("chats")
@click.argument("chat_id", metavar="[ID]", required=False)
@click.option("--json", "as_json", is_flag=True, help="Print it as JSON.")
@click.option(
    "--delete",
    multiple=True,
    metavar="ID",
    help="Delete this conversation, with the runs of its turns.",
)
@store_option
def command(
    chat_id: str | None, as_json: bool, delete: tuple[str, ...], store: str | None
) -> None:
    """List the conversations, print the one of this ID, or delete some."""
    with console_session(env=False) as stdout:
        opened = open_store(store)
        for doomed in dict.fromkeys(delete):
            opened.delete_chat(doomed)
            say(f"Deleted the conversation {doomed}.")
        if chat_id is not None:
            _print(opened, chat_id, as_json, stdout)
        elif not delete:
            _list(opened.chats(), as_json, stdout)


def _list(chats: list[ChatInfo], as_json: bool, stdout: TextIO) -> None:
    if as_json:
        print_result(stdout, json.dumps([_json(asdict(chat)) for chat in chats]))
    elif not chats:
        say("No conversations are kept in this folder.")
    else:
        heading = ("ID", "WORKFLOW", "TURNS", "LAST", "AGENT", "STATUS", "")
        print_result(stdout, table([heading, *map(_row, chats)]))


def _row(chat: ChatInfo) -> tuple[str, ...]:
    return (
        chat.id,
        one_line(chat.workflow, 30),
        str(chat.turns),
        age(chat.updated),
        one_line(chat.agent or "", 30),
        chat.status,
        one_line(chat.error or (f"run {chat.run_id}" if chat.run_id else ""), 70),
    )


def _print(store: Store, chat_id: str, as_json: bool, stdout: TextIO) -> None:
    folders = ChatFolders(store)
    with folders.reading(chat_id) as file:
        if file is None:
            raise folders.not_found(chat_id)
        turns = file.turns()
    if as_json:
        print_result(stdout, json.dumps([_json(asdict(turn)) for turn in turns]))
    else:
        said = (f"You: {t.message}\n{t.agent or t.workflow}: {t.answer}" for t in turns)
        print_result(stdout, "\n\n".join(said))


def _json(fields: dict[str, object]) -> dict[str, object]:
    return {"runId" if name == "run_id" else name: v for name, v in fields.items()}
