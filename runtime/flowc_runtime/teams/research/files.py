"""Where one piece of research keeps its findings and its report."""

from __future__ import annotations

import re
from itertools import count
from pathlib import PurePosixPath

from flowc_runtime import events
from flowc_runtime.core.digests import digest
from flowc_runtime.core.effects import ReadFile, WriteFile
from flowc_runtime.core.errors import EffectFailed, FlowError, RunFailed, SetupError
from flowc_runtime.core.runner import Runner
from flowc_runtime.teams.research.findings import Findings, Unreadable, dump, parse

_UNSAFE = re.compile(r"[^\w.-]")


class Files:
    """In a demo, reads and writes nothing."""

    def __init__(self, runner: Runner, owner: str, sessions: str, reports: str) -> None:
        self._shared, self._place = runner.state, runner.place
        self._path = (*runner.place.path, owner)
        self._sessions, self._reports = PurePosixPath(sessions), PurePosixPath(reports)
        self._numbers = count(1)
        self._id = ""

    async def open(self, resume_id: str | None) -> Findings | None:
        """Settles the id, and gives the findings to go on from, if any."""
        if self._shared.demo:
            return None
        if resume_id:
            return await self._resume(resume_id)
        stem = _UNSAFE.sub("_", self._shared.run_id)
        if self._place.key:
            stem += f"-{digest(ascii(self._place.key))[:8]}"
        self._id, numbers = stem, count(2)
        while await self._read() is not None:
            self._id = f"{stem}-{next(numbers)}"
        return None

    async def save(self, findings: Findings) -> None:
        await self._write(self._findings_file, dump(findings))

    async def publish(self, report: str) -> None:
        file = str(self._reports / f"research-{self._id}.md")
        await self._write(file, f"{report}\n")
        if not self._shared.demo:
            where = (
                f"The report is in {file}, and its findings in {self._findings_file}."
            )
            self._shared.emit(events.Notice(where))

    @property
    def _findings_file(self) -> str:
        return str(self._sessions / f"research-{self._id}.json")

    async def _resume(self, resume_id: str) -> Findings:
        if _UNSAFE.search(resume_id):
            raise self._refusal(
                f"resumeSessionId {resume_id!r} is not an id: "
                "give just the <id> of a research-<id>.json in sessionsDir"
            )
        self._id = resume_id
        try:
            if (saved := await self._read()) is None:
                raise Unreadable("does not exist")
            return parse(saved)
        except Unreadable as error:
            raise self._refusal(
                f"{self._findings_file} {error}. Nothing was changed; "
                "correct it, or remove resumeSessionId to start afresh"
            ) from None

    async def _read(self) -> str | None:
        request = ReadFile(self._next_key(), self._path, self._findings_file)
        try:
            return await self._shared.effects.perform(request)
        except EffectFailed as error:
            raise self._refusal(f"the findings cannot be read: {error}") from None

    async def _write(self, file: str, words: str) -> None:
        if self._shared.demo:
            return
        request = WriteFile(self._next_key(), self._path, file, words)
        try:
            await self._shared.effects.perform(request)
        except EffectFailed as error:
            message = f"the research cannot be saved: {error}"
            raise RunFailed(message, blamed=[request.key]) from None

    def _next_key(self) -> str:
        return f"{self._place.key}:research.file{next(self._numbers)}"

    def _refusal(self, message: str) -> FlowError:
        """Inside another workflow, models may already have been called."""
        if self._place.key:
            return RunFailed(message, blamed=[f"{self._place.key}:research.file1"])
        return SetupError(message)
