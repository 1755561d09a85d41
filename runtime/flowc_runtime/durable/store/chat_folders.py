"""The conversations of a store, one folder for each."""

from __future__ import annotations

import shutil
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from flowc_runtime.core.digests import digest
from flowc_runtime.durable.info import RunInfo
from flowc_runtime.durable.records import Record
from flowc_runtime.durable.store.chats import DATABASE, ChatFile, TurnRun
from flowc_runtime.durable.store.errors import (
    RunBusy,
    RunNotFound,
    StoreError,
    explained,
)
from flowc_runtime.durable.store.locks import is_locked, lock
from flowc_runtime.durable.unanswered import if_it_acted

_LONGEST_ID = 200


@dataclass(frozen=True, kw_only=True)
class ChatInfo:
    id: str
    workflow: str = ""
    turns: int = 0
    updated: float = 0.0
    """Seconds since the epoch."""
    agent: str | None = None
    """The one that answered last."""
    run_id: str | None = None
    """That of a turn which was begun, and is not part of the conversation yet."""
    status: str = "idle"
    """Or that run's status, `on Temporal`, or `unreadable`, which `error` explains."""
    error: str | None = None


class Runs(Protocol):
    folder: Path

    def info(self, run_id: str) -> RunInfo: ...

    def records(self, run_id: str) -> list[Record]: ...

    def delete(self, run_id: str) -> None: ...

    def make_room(self, folder: Path) -> None: ...


def check_id(chat_id: object) -> None:
    is_text = isinstance(chat_id, str) and chat_id.isprintable() and chat_id.strip()
    if not is_text or len(str(chat_id)) > _LONGEST_ID:
        raise StoreError(
            f"{chat_id!r:.60} cannot be a conversation's id. "
            f"Use one line of text, of up to {_LONGEST_ID} characters"
        )


def busy(chat_id: str, why: str = "is still running; let it end") -> RunBusy:
    return RunBusy(f"a turn of the conversation {chat_id} {why}")


class ChatFolders:
    def __init__(self, runs: Runs) -> None:
        self._runs = runs

    def all(self) -> list[ChatInfo]:
        with explained(self._runs.folder):
            files = list(self._runs.folder.glob(f"chats/*/{DATABASE}"))
        found = filter(None, (self._listed(file.parent) for file in files))
        return sorted(found, key=lambda chat: chat.updated, reverse=True)

    @contextmanager
    def reading(self, chat_id: str) -> Iterator[ChatFile | None]:
        """None if there is no such conversation."""
        with self._reading(self._folder_of(chat_id)) as file:
            yield file

    @contextmanager
    def writing(self, chat_id: str) -> Iterator[ChatFile]:
        """Locks it for one turn, and makes it if it is new."""
        folder = self._folder_of(chat_id)
        with explained(self._runs.folder):
            self._runs.make_room(folder)
            folder.mkdir(0o700, exist_ok=True)
        with self._locked(folder, chat_id), closing(ChatFile(folder, chat_id)) as file:
            yield file

    def catch_up(self, info: RunInfo) -> None:
        """Joins a run that ended just before its process did."""
        if info.chat and info.added:
            with suppress(StoreError), self.reading(info.chat):
                pass

    def give_up(self, info: RunInfo) -> None:
        """Before a run is deleted, its conversation learns of what it has done."""
        if not info.chat:
            return
        with suppress(StoreError), self.reading(info.chat) as file:
            records = () if info.added else self._runs.records(info.id)
            if file and (added := if_it_acted(info, records)):
                file.join(info, added)

    def delete(self, chat_id: str) -> None:
        """With the runs of its turns, which hold its messages too."""
        folder = self._folder_of(chat_id)
        if not folder.is_dir():
            raise self.not_found(chat_id)
        with self._locked(folder, chat_id):
            for run_id in self._run_ids(folder):
                with suppress(RunNotFound):
                    if self._is_turn_of(run_id, chat_id):
                        self._runs.delete(run_id)
            with explained(self._runs.folder):
                shutil.rmtree(folder)

    def not_found(self, chat_id: str) -> RunNotFound:
        return RunNotFound(
            f"there is no conversation {chat_id} in {self._runs.folder}; "
            "`flowc chats` lists them"
        )

    def _is_turn_of(self, run_id: str, chat_id: str) -> bool:
        try:
            return self._runs.info(run_id).chat == chat_id
        except StoreError:  # It is damaged, or gone.
            return True

    def _run_ids(self, folder: Path) -> list[str]:
        with suppress(StoreError), closing(ChatFile(folder)) as file:
            runs = file.runs() if file.exists else ()
            return [run.run_id for run in runs if run.temporal is None]
        return []

    @contextmanager
    def _reading(self, folder: Path) -> Iterator[ChatFile | None]:
        if not (folder / DATABASE).exists():
            yield None
            return
        with closing(ChatFile(folder)) as file:
            info = self._info_of(file.open_run()) if file.exists else None
            if info and info.added:
                file.join(info, info.added)
            yield file if file.exists else None

    def _info_of(self, run: TurnRun | None) -> RunInfo | None:
        with suppress(StoreError):  # It may be gone, or just being made.
            return self._runs.info(run.run_id) if run and run.temporal is None else None
        return None

    def _listed(self, folder: Path) -> ChatInfo | None:
        try:
            with self._reading(folder) as file:
                return self._described(file) if file else None
        except StoreError as error:
            return ChatInfo(id=folder.name, status="unreadable", error=str(error))

    def _described(self, file: ChatFile) -> ChatInfo | None:
        last = next(iter(file.turns(after=file.length - 1)), None)
        info = self._info_of(run := file.open_run())
        is_remote = run is not None and run.temporal is not None
        if not (last or info or is_remote):
            return None
        return ChatInfo(
            id=file.id,
            workflow=info.workflow if info else last.workflow if last else "",
            turns=file.length,
            updated=(file.folder / DATABASE).stat().st_mtime,
            agent=last.agent if last else None,
            run_id=run.run_id if run and (info or is_remote) else None,
            status=info.status if info else "on Temporal" if is_remote else "idle",
        )

    @contextmanager
    def _locked(self, folder: Path, chat_id: str) -> Iterator[None]:
        if is_locked(folder):  # `lock` would wait a moment, and hold up the event loop.
            raise busy(chat_id)
        try:
            held = lock(folder)
        except RunBusy:
            raise busy(chat_id) from None
        with closing(held):
            yield

    def _folder_of(self, chat_id: str) -> Path:
        """Named by a digest, as an id may hold `/`, or differ from another only in case."""
        check_id(chat_id)
        return self._runs.folder / "chats" / digest(chat_id)
