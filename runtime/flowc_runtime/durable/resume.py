"""Deciding whether a run may go on, and from which of its records."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from flowc_runtime.core.errors import RunChanged, SetupError
from flowc_runtime.core.keys import StepKey
from flowc_runtime.definitions.steps import Hook
from flowc_runtime.definitions.workflow import WorkflowDefinition
from flowc_runtime.durable import explain, format1
from flowc_runtime.durable.commitments import DryRun, RunRequest
from flowc_runtime.durable.policy import Records
from flowc_runtime.durable.questions import number_questions, preset_answers
from flowc_runtime.durable.records import Record
from flowc_runtime.human.answers import Answers, PresetAnswers

Path = tuple[str, ...]


@dataclass
class ResumePlan:
    """Nothing in it is saved until the run goes on."""

    request: RunRequest
    replay: DryRun
    redo: list[str]
    reasons: list[str]
    """What has changed, as far as the options and the spec's digest tell."""
    numbered: Counter[str]
    is_changed: bool
    rerun: list[Path]

    @property
    def records(self) -> Records:
        return self.replay.records

    def left_behind(self) -> list[Record]:
        """Without those that `--rerun` waives."""
        return [r for r in self._unreached() if not _is_in(r.key, self.rerun)]

    def _unreached(self) -> list[Record]:
        left = self.replay.left_behind()
        if self.is_changed:
            return left
        # An item that an earlier resume put first may have failed before these began.
        return [record for record in left if not self.replay.was_cut_short(record)]

    def describe(self) -> str:
        run_id, left = self.request.run_id, self.left_behind()
        return explain.dry_run(run_id, self.replay, left, self.reasons)

    def accept(self, answers: Answers, allow_changes: bool) -> PresetAnswers:
        """Raises a `SetupError` unless the run may go on with these answers."""
        replay, records, run_id = self.replay, self.records, self.request.run_id
        for record in list(replay.moot_questions()):
            records.drop(record)
        number_questions(records, self.numbered)
        preset = preset_answers(self.request.workflow, answers, records)
        left = self._unreached()
        missed = [r for r in left if r.is_waiting and preset.is_pinned(r.key)]
        if missed or (self.left_behind() and not allow_changes):
            raise RunChanged(
                explain.refusal(run_id, replay, left, self.reasons, missed)
            )
        for record in left:
            records.put(replace(record, state="left"))
        for record in records:
            is_unreached = record.state == "current" and record.id not in replay.reached
            if is_unreached and format1.is_legacy(record):
                records.drop(record)
        return preset


async def plan_resume(
    request: RunRequest,
    stored: Sequence[Record],
    models: Mapping[str, str],
    *,
    numbered: Mapping[str, int],
    spec_digest: str,
    redo: Collection[str],
    rerun: Collection[str],
) -> ResumePlan:
    to_redo = _paths(request.workflow, stored, redo, "redo")
    to_rerun = _paths(request.workflow, stored, rerun, "rerun")
    is_edited = spec_digest not in ("", request.workflow.digest)  # Format 1 kept none.
    reasons = ["the spec was edited"] if is_edited else []
    reasons += request.changes
    records = Records(stored, models)
    if to_redo:
        as_it_is = await DryRun(request, Records(stored, models)).run()
        for label, paths in to_redo.items():
            _forget_failures(label, paths, as_it_is, records)
            reasons.append(f"--redo tries {label} again")
    for label, paths in to_rerun.items():
        _forget_all(label, paths, records)
        reasons.append(f"--rerun repeats {label}")
    labels = ["/".join(path) for paths in to_redo.values() for path in paths]
    replay = await DryRun(request, records, labels).run()
    is_changed = bool(is_edited or not spec_digest or request.changes or to_rerun)
    waived = [path for paths in to_rerun.values() for path in paths]
    return ResumePlan(
        request, replay, labels, reasons, Counter(numbered), is_changed, waived
    )


def _forget_failures(
    label: str, paths: list[Path], replay: DryRun, records: Records
) -> None:
    failures = replay.state.failures
    blamed = [key for at, keys in failures.items() if at.path in paths for key in keys]
    if not blamed and not any(_is_in(e.key, paths) for e in replay.blocked):
        raise SetupError(
            f"cannot redo {label}: it has no failed or interrupted visit or item. "
            f"To repeat what it has finished, use --rerun {label}"
        )
    records.drop_blamed(blamed)
    for record in filter(None, map(records.at, blamed)):
        if record.acts == "function" and record.key.path in paths:
            records.drop(record)  # It ran, but gave a value of the wrong type.


def _forget_all(label: str, paths: list[Path], records: Records) -> None:
    own = [record for record in records if _is_in(record.key, paths)]
    if not own:
        raise SetupError(f"cannot rerun {label}: it has not run yet")
    # One that waits stays, so that its answer goes to no other question.
    for record in (record for record in own if not record.is_waiting):
        if record.state != "dropped" and record.key.part != "items":
            records.drop(record)


def _is_in(key: StepKey, paths: list[Path]) -> bool:
    return any(key.path[: len(path)] == path for path in paths)


def _paths(
    workflow: WorkflowDefinition[Any, Any],
    stored: Sequence[Record],
    names: Iterable[str],
    verb: str,
) -> dict[str, list[Path]]:
    """Each step's label, with its path. A delegate has one under each of its callers.

    A step of a sub-workflow needs its whole label only if it has a namesake.
    """
    known = [path for path, step, _ in workflow.walk() if not isinstance(step, Hook)]
    paths, called = {}, _under_callers(workflow, stored) if names else {}
    for name in [names] if isinstance(names, str) else names:
        meant = [path for path in (*known, *called) if "/".join(path) == name]
        meant = meant or [path for path in known if path[-1] == name]
        if len(meant) > 1:
            either = " or ".join(map("/".join, meant))
            raise SetupError(f"several steps are named {name}; {verb} {either}")
        if not meant:
            steps = ", ".join(map("/".join, known))
            raise SetupError(f"cannot {verb} {name}: the steps are {steps}")
        under = [path for path, declared in called.items() if declared in meant]
        paths["/".join(meant[0])] = under or meant
    return paths


def _under_callers(
    workflow: WorkflowDefinition[Any, Any], stored: Sequence[Record]
) -> dict[Path, Path]:
    """The recorded paths that lead through a delegate's caller, each as it is declared."""
    found = {}
    for whole in dict.fromkeys(record.key.path for record in stored):
        for path in (whole[:depth] for depth in range(2, len(whole) + 1)):
            with suppress(KeyError):  # An edit has removed the step.
                if (declared := workflow.locate(path).path) != path:
                    found[path] = declared
    return found
