"""Where one piece of research keeps its findings and its report."""

from __future__ import annotations

import re
from itertools import count
from pathlib import PurePosixPath

from flowc_runtime import events
from flowc_runtime.core import branch
from flowc_runtime.core.digests import Identity, digest
from flowc_runtime.core.effects import ReadFile, WriteFile
from flowc_runtime.core.errors import EffectFailed, FlowError, RunFailed, SetupError
from flowc_runtime.core.keys import StepKey
from flowc_runtime.core.runner import Runner
from flowc_runtime.teams.research.findings import (
    VERSION,
    Findings,
    Question,
    Unreadable,
    dump,
    parse,
)

_UNSAFE = re.compile(r"[^\w.-]")
_SAMPLE = dump(
    Findings(
        version=VERSION,
        topic="[demo] topic",
        findings=[],
        open_questions=[Question(question="[demo] question")],
    )
)


class Files:
    def __init__(self, runner: Runner, owner: str, sessions: str, reports: str) -> None:
        self._state, self._key = runner.state, runner.key
        self._path = (*runner.key.path, owner)
        self._sessions, self._reports = PurePosixPath(sessions), PurePosixPath(reports)
        self._keys: list[StepKey] = []
        self._id = ""

    async def open(self, resume_id: str | None) -> Findings | None:
        """Settles the id, and gives the findings to go on from, if any."""
        if resume_id:
            return await self._resume(resume_id)
        stem = _UNSAFE.sub("_", self._state.run_id)
        if self._key.visits:
            stem += f"-{digest(ascii(self._key.text))[:8]}"
        self._id, numbers = stem, count(2)
        while await self._read() is not None:
            self._id = f"{stem}-{next(numbers)}"
        return None

    async def save(self, findings: Findings) -> None:
        await self._write(self._findings_file, dump(findings))

    async def publish(self, report: str) -> None:
        file = str(self._reports / f"research-{self._id}.md")
        if await self._write(file, f"{report}\n"):
            where = (
                f"The report is in {file}, and its findings in {self._findings_file}."
            )
            self._state.emit(events.Notice(where))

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
            if (saved := await self._read(_SAMPLE)) is None:
                raise Unreadable("does not exist")
            branch.note(saved)
            return parse(saved)
        except Unreadable as error:
            raise self._refusal(
                f"{self._findings_file} {error}. Nothing was changed; "
                "correct it, or remove resumeSessionId to start afresh"
            ) from None

    async def _read(self, sample: str | None = None) -> str | None:
        file = self._findings_file
        request = ReadFile(
            self._next_key(), self._path, file, sample, identity=Identity(file)
        )
        try:
            return await self._state.effects.perform(request)
        except EffectFailed as error:
            raise self._refusal(f"the findings cannot be read: {error}") from None

    async def _write(self, file: str, words: str) -> bool:
        request = WriteFile(
            self._next_key(),
            self._path,
            file,
            words,
            identity=Identity(file, digest(words)),
        )
        try:
            return await self._state.effects.perform(request)
        except EffectFailed as error:
            message = f"the research cannot be saved: {error}"
            raise RunFailed(message, blamed=[request.key]) from None

    def _next_key(self) -> StepKey:
        self._keys.append(self._key.at(f"research.file{len(self._keys) + 1}"))
        return self._keys[-1]

    def _refusal(self, message: str) -> FlowError:
        """Inside another workflow, models may already have been called."""
        kind = RunFailed if self._key.visits else SetupError
        return kind(message, blamed=self._keys)
