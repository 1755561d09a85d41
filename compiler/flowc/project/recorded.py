"""A recorded run, as `flowc report` and `flowc test --from-run` read it."""

from __future__ import annotations

import asyncio
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from flowc.codegen.module import spec_named_in
from flowc.project.loading import SUFFIXES, BadUse, from_here, module_path
from flowc.project.visits import Trace, Visit
from flowc_runtime.cli.stores import naming, open_store
from flowc_runtime.cli.streams import load_env
from flowc_runtime.core.errors import FlowError
from flowc_runtime.definitions.values import each_text
from flowc_runtime.durable.records import Outcome, Record
from flowc_runtime.durable.store import RunInfo
from flowc_runtime.environment.secrets import without_placeholders

_masked = partial(each_text, without_placeholders)


@dataclass(frozen=True)
class Recorded:
    """Each secret in it is `***`."""

    info: RunInfo
    trace: Trace
    records: list[Record]
    spec: Path | None
    """None if it is no longer where the run, or the run's module, had it."""
    resume_with: str = ""
    """What `flowc resume ID` needs besides, to find this run."""
    files: Mapping[str, bytes] = field(default_factory=dict)

    @property
    def has_result(self) -> bool:
        return self.info.status in ("completed", "incomplete")

    @cached_property
    def outcomes(self) -> dict[str, Outcome]:
        """What each effect gave, by its key. Secrets are placeholders."""
        current = (record for record in self.records if record.state == "current")
        return {record.key.text: record.outcome for record in current if record.outcome}

    def said(self, key: str) -> Any:
        """The text of a model's reply, or what a function or a person gave."""
        outcome = self.outcomes.get(key, {})
        said = outcome["reply"]["text"] if "reply" in outcome else outcome.get("value")
        return _masked(said)

    def person_said(self, visit: Visit) -> str | None:
        """The answer to a plan that was reviewed, or to a clarifier's question."""
        if visit.kind != "agent":
            return None
        said = self.said(f"{visit.place}:review")
        answer: str | None = self.said(f"{visit.place}:ask") if said is None else said
        return answer


def read_run(
    run_id: str, folder: str | None = None, temporal: str | None = None
) -> Recorded:
    """From the store in that folder, or from the Temporal at that address."""
    try:
        if temporal is None:
            store = open_store(folder)
            info = store.info(run_id)
            events = store.events(run_id)
            records = store.records(run_id)
            files = store.files(run_id)
            origin = store.origin(info)
            where = naming(store)
        else:
            load_env()
            from flowc_runtime.temporal.reading import read

            run = asyncio.run(read(temporal, run_id))
            info, events, records = run.info, run.events, run.records
            origin = run.found.origin
            files = dict(run.found.run.files())
            where = ["--temporal", *filter(None, [temporal])]
    except FlowError as error:
        raise BadUse(f"{error}.") from None
    held = ("inputs", "defaults", "task", "model", "output", "error")
    info = replace(
        info,
        questions=tuple(q._replace(text=_masked(q.text)) for q in info.questions),
        **{name: _masked(getattr(info, name)) for name in held},
    )
    spec = _spec_of(from_here(origin.absolute()))
    return Recorded(info, Trace(events), records, spec, shlex.join(where), files)


def _spec_of(origin: Path) -> Path | None:
    if origin.suffix != ".py":
        return origin if origin.is_file() else None
    try:
        named = spec_named_in(origin.read_text("utf-8-sig"))
    except (OSError, UnicodeDecodeError):
        named = None
    beside = (
        file
        for file in sorted(origin.parent.glob("*"))
        if file.suffix.lower() in SUFFIXES
        and (file.name == named if named else module_path(file) == origin)
    )
    return next(beside, None)
