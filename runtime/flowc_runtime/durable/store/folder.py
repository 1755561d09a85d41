"""The folder that holds the records, one folder for each run or batch."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Literal

from flowc_runtime.core.digests import digest_of
from flowc_runtime.durable.info import STATUSES, RunInfo, RunStatus, TimedEvent
from flowc_runtime.durable.recorder import restored
from flowc_runtime.durable.records import Record, usage_of
from flowc_runtime.durable.store.batch import ROW_ID, BatchFile, BatchRun, is_batch
from flowc_runtime.durable.store.batch_rows import (
    find_row,
    listed_batch,
    locked_batch,
    row_to_resume,
)
from flowc_runtime.durable.store.chat_folders import ChatFolders, ChatInfo
from flowc_runtime.durable.store.database import Database
from flowc_runtime.durable.store.errors import RunNotFound, StoreError, explained
from flowc_runtime.durable.store.locks import is_locked, lock
from flowc_runtime.environment.secrets import Secrets

_SAFE_ID = re.compile(r"[A-Za-z0-9_]([A-Za-z0-9._-]{0,98}[A-Za-z0-9_-])?")


class Store:
    """Many processes may share one. Nothing is written until a run starts."""

    def __init__(self, folder: str | os.PathLike[str] | None = None) -> None:
        """The default is that of the commands: `FLOWC_STORE`, or else `.flowc`."""
        if folder is None:
            folder = os.path.expanduser(os.environ.get("FLOWC_STORE") or ".flowc")
        self.folder = Path(folder).absolute()

    def runs(
        self, *, status: RunStatus | None = None, workflow: str | None = None
    ) -> list[RunInfo]:
        """Newest first: every run, or those with this status or of this workflow."""
        if status not in (None, *STATUSES):
            raise StoreError(f"{status!r} is no status; they are {', '.join(STATUSES)}")
        with explained(self.folder):
            found = [self._listed(folder) for folder in self.folder.glob("runs/*/")]
        wanted = (run for run in found if run.matches(status, workflow))
        return sorted(wanted, key=lambda run: run.started, reverse=True)

    def chats(self) -> list[ChatInfo]:
        """Every conversation, the latest to change first."""
        return ChatFolders(self).all()

    def delete_chat(self, chat_id: str) -> None:
        """With the runs of its turns."""
        ChatFolders(self).delete(chat_id)

    def info(self, run_id: str) -> RunInfo:
        running = is_locked(self._holding(run_id))
        with self._opened(run_id) as database:
            own_id = database.id if isinstance(database, BatchRun) else run_id
            info = replace(RunInfo.from_json(database.info()), id=own_id)
            if info.status != "running":
                return info
            records = [restored(data, Secrets()) for data in database.records()]
        waiting = (r.question for r in records if r.question and r.is_waiting)
        info = replace(info, usage=usage_of(records), questions=tuple(waiting))
        return info if running else replace(info, status="interrupted")

    def events(self, run_id: str) -> list[TimedEvent]:
        """The run's events, without deltas, as if it had never been interrupted.

        What a resumed run replayed is there once, with the time it first had. What
        was redone, after a failure or an edit, is there only as it was redone.
        """
        with self._opened(run_id) as database:
            return database.events()

    def records(self, run_id: str) -> list[Record]:
        """Also those that no longer stand. Secrets are placeholders."""
        with self._opened(run_id) as database:
            return [restored(data, Secrets()) for data in database.records()]

    def files(self, run_id: str) -> dict[str, bytes]:
        """The bytes of the run's files, by the `sha256` in their references."""
        with self._opened(run_id) as database:
            return database.files()

    def origin(self, run: RunInfo) -> Path:
        """Where the spec or module of the run is now."""
        return Path(os.path.normpath(self.folder.parent / run.origin))

    def relative(self, path: Path) -> str:
        """As `origin` is kept, so that a project which is moved keeps its runs."""
        whole, project = Path(os.path.abspath(path)), self.folder.parent
        return str(
            whole.relative_to(project) if whole.is_relative_to(project) else whole
        )

    def delete(self, run_id: str) -> None:
        if row := ROW_ID.fullmatch(run_id):
            raise StoreError(f"{run_id} is one row; delete all of {row['batch']}")
        folder = self._existing(run_id)
        with closing(lock(folder)), explained(folder):
            ChatFolders(self).give_up(self._listed(folder))
            shutil.rmtree(folder)

    @contextmanager
    def create(self, run_id: str) -> Iterator[Database]:
        """Locks a new run, for this process to drive."""
        folder = self._folder_of(run_id)
        with explained(self.folder):
            self.make_room(folder)
            try:
                folder.mkdir(0o700)
            except FileExistsError:
                raise StoreError(
                    f"there is already a run {run_id}. Choose another id, go on with "
                    f"`flowc resume {run_id}`, or `flowc runs --delete {run_id}`"
                ) from None
        with ExitStack() as stack:
            try:
                stack.enter_context(closing(lock(folder)))
                database = stack.enter_context(closing(Database(folder, create=True)))
            except StoreError:
                shutil.rmtree(folder, ignore_errors=True)
                raise
            yield database

    @contextmanager
    def batch(self, kind: Literal["batch", "eval"], *name: str) -> Iterator[BatchFile]:
        """Locks the batch of this name, and makes it if it is new."""
        folder = self._folder_of(f"{kind}-{digest_of(*name)[:8]}")
        with explained(self.folder):
            self.make_room(folder)
            folder.mkdir(0o700, exist_ok=True)
        with locked_batch(folder, create=True) as file:
            yield file

    @contextmanager
    def reopen(self, run_id: str) -> Iterator[Database | BatchRun]:
        """Locks a recorded run, for this process to drive."""
        if is_batch(folder := self._holding(run_id)):
            with locked_batch(folder) as file:
                yield row_to_resume(file, run_id)
            return
        with closing(lock(folder)), closing(Database(folder)) as database:
            database.verify()
            yield database

    def make_room(self, folder: Path) -> None:
        self.folder.mkdir(0o700, parents=True, exist_ok=True)
        # A folder that holds other things too must not be hidden from git.
        folder.parent.mkdir(0o700, exist_ok=True)
        alone = set(os.listdir(self.folder)) <= {"runs", "chats", ".gitignore"}
        ignore = (self.folder if alone else folder.parent) / ".gitignore"
        if not ignore.exists() or not ignore.stat().st_size:
            ignore.touch(0o600)
            ignore.write_text("*\n")

    @contextmanager
    def _opened(self, run_id: str) -> Iterator[Database | BatchRun]:
        """To read it, without the lock."""
        if is_batch(folder := self._holding(run_id)):
            with closing(BatchFile(folder)) as file:
                yield find_row(file, run_id)
        else:
            with closing(Database(folder)) as database:
                yield database

    def _holding(self, run_id: str) -> Path:
        """The run's own folder, or its batch's."""
        row = ROW_ID.fullmatch(run_id)
        return self._existing(row["batch"] if row else run_id)

    def _listed(self, folder: Path) -> RunInfo:
        try:
            return listed_batch(folder) if is_batch(folder) else self.info(folder.name)
        except StoreError as error:
            time = folder.stat().st_mtime if folder.exists() else 0
            run = RunInfo(id=folder.name, started=time, updated=time)
            if is_locked(folder):
                return run
            return replace(run, status="unreadable", error=str(error))

    def _folder_of(self, run_id: str) -> Path:
        if not _SAFE_ID.fullmatch(run_id):
            raise StoreError(
                f"{run_id!r} cannot be a run's id. Use up to 100 letters, digits, "
                "'_', '-' and '.', starting with a letter or digit"
            )
        return self.folder / "runs" / run_id

    def _existing(self, run_id: str) -> Path:
        folder = self._folder_of(run_id)
        with explained(self.folder):
            if folder.is_dir():
                return folder
        raise RunNotFound(
            f"there is no run {run_id} in {self.folder}. `flowc runs` lists the runs "
            "started in this folder; demos are not recorded, and a run on Temporal "
            "is resumed with --temporal"
        )
