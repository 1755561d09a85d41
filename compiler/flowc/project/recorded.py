"""A recorded run, as `flowc report` and `flowc test --from-run` read it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from flowc.codegen.module import spec_named_in
from flowc.project.loading import SUFFIXES, BadUse, from_here, module_path
from flowc.project.visits import Trace, Visit
from flowc_runtime.definitions.values import each_text
from flowc_runtime.durable.records import Outcome, Record
from flowc_runtime.durable.store import RunInfo, Store, StoreError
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


def read_run(run_id: str) -> Recorded:
    store = Store()
    try:
        info, events = store.info(run_id), store.events(run_id)
        records, files = store.records(run_id), store.files(run_id)
    except StoreError as error:
        raise BadUse(f"{error}.") from None
    held = ("inputs", "defaults", "task", "model", "output", "error")
    info = replace(
        info,
        questions=tuple(q._replace(text=_masked(q.text)) for q in info.questions),
        **{name: _masked(getattr(info, name)) for name in held},
    )
    spec = _spec_of(from_here(store.origin(info)))
    return Recorded(info, Trace(events), records, spec, files=files)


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
