"""Runs one variant, or one judge, for one row."""

from __future__ import annotations

import sys
import sysconfig
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Any

from flowc.evaluation.reuse import SECONDS, EarlierCalls, Reusing, server_identity
from flowc.project.visits import Trace
from flowc.rows.inputs import Given
from flowc.rows.running import Ending, Job, record
from flowc.rows.spending import Account, CostReached
from flowc_runtime.api.execution import Execution, StartingPoint
from flowc_runtime.core.digests import digest_of
from flowc_runtime.core.effects import Ask, Effect, Effects
from flowc_runtime.definitions.usage import Usage
from flowc_runtime.definitions.values import plain
from flowc_runtime.durable.info import RunInfo
from flowc_runtime.durable.policy import Records
from flowc_runtime.durable.store.batch import BatchFile, BatchRun
from flowc_runtime.human.answers import PresetAnswers
from flowc_runtime.live import Connections


@dataclass(frozen=True)
class FinishedRun:
    ending: Ending
    inputs: Any
    """As JSON data, with their defaults."""
    trace: Trace
    usage: Usage
    """With `seconds`, as if none of its calls had been on record."""
    seconds: float


@dataclass(frozen=True)
class Runner:
    job: Job
    file: BatchFile
    connections: Connections
    code: str
    answers: Mapping[str, str]
    permit: Callable[[Effect[Any]], None] = lambda effect: None
    is_judge: bool = False

    async def run(self, tag: str, given: Given, account: Account) -> FinishedRun:
        """Runs with the same `tag` share their replies. Raises `CostReached`."""
        job = self.job
        earlier = self.file.tagged(tag)
        inputs = job.inputs(given)
        servers = sorted(
            map(server_identity, filter(None, job.setup.endpoints.values()))
        )
        version = digest_of(
            job.version(inputs, given.task), self.code, self.answers, servers
        )
        for run in (each for each in earlier if each.note.get("version") == version):
            info = run.started()
            ending = job.ending_of(info) if info else None
            # A run with a remark may have gone on without a call that got no reply.
            if ending and ending.status == "completed" and not ending.remark:
                return _finished(run, info, ending, plain(inputs))
        run = self.file.new_run(tag)
        setup = job.setup.for_another_run()
        run.annotate({"version": version})
        calls = EarlierCalls(earlier, setup, with_failed=not self.is_judge)
        start = StartingPoint(
            PresetAnswers(job.workflow, {}), Records((), setup.models)
        )

        def reusing(effects: Effects) -> Effects:
            return Reusing(
                effects, calls, run, setup, start.files, self.code, self.permit
            )

        options = job.options(given.task, self.connections)
        if self.answers:
            options["ask"] = self._answer
        execution = Execution(job.workflow, inputs, run.id, options, setup, start)
        ending = await record(job, execution, run, job.new_info(run), account, reusing)
        if ending.status == "pending":
            raise CostReached
        if ending.status == "waiting":
            asked = ending.error.rpartition("\n")[0]
            error = f"{asked}\nThe eval file has no answer to this under `answers`."
            ending = Ending("failed", error=error, run_id=run.id)
        return _finished(run, run.started(), ending, plain(inputs))

    async def _answer(self, ask: Ask) -> str | None:
        return self.answers.get(ask.name)


def _finished(
    run: BatchRun, info: RunInfo | None, ending: Ending, inputs: Any
) -> FinishedRun:
    usage = info.usage if info else Usage()
    return FinishedRun(
        ending, inputs, Trace(run.events()), usage, run.note.get(SECONDS, 0)
    )


def digest_of_code(folder: Path) -> str:
    """Of the modules that have been imported from the spec's folder or below it."""
    installed = (sysconfig.get_path("purelib"), sysconfig.get_path("stdlib"))
    hashed = sha256()
    folder = folder.resolve()
    for name, module in sorted(sys.modules.items()):
        file = getattr(module, "__dict__", {}).get("__file__")
        is_ours = name.partition(".")[0] in ("flowc", "flowc_runtime", "__main__")
        if not isinstance(file, str) or is_ours or file.startswith(installed):
            continue
        if (path := Path(file)).is_relative_to(folder) and path.is_file():
            hashed.update(name.encode() + path.read_bytes())
    return hashed.hexdigest()[:12]
