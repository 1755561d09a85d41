"""Turns a recorded run into a case."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

from flowc.ir.spec import Spec
from flowc.ir.steps import Agent, Subworkflow
from flowc.ir.teams import PLAN_REVIEW
from flowc.project.loading import BadUse
from flowc.project.recorded import Recorded
from flowc.project.visits import Visit, declared_label
from flowc.testing.answers import ASK, FAIL, STALLED, TO
from flowc.testing.display import Inline
from flowc.testing.participants import (
    REPLY,
    Participant,
    is_final_request,
    participants_of,
)
from flowc_runtime.core.keys import StepKey


class Transcriber:
    def __init__(self, run: Recorded, spec: Spec, whole: bool) -> None:
        """`whole` answers for each sub-workflow, rather than for its steps."""
        self._run = run
        self._participants = participants_of(spec)
        self._whole = whole

    def case(self, name: str) -> dict[str, Any]:
        info, top = self._run.info, self._run.trace.top
        steps = Inline(
            visit.step
            for visit in top
            if visit.status != "unfinished" and not self._is_filled_in(visit)
        )
        case: dict[str, Any] = {"name": name, "inputs": info.inputs, "task": info.task}
        case["answers"] = [answer for visit in top for answer in self._answers(visit)]
        case["expect"] = {"status": info.status, "steps": steps, "output": info.output}
        if info.status == "completed":
            del case["expect"]["status"]
        if info.output is None:
            del case["expect"]["output"]
        return {k: value for k, value in case.items() if value not in (None, {}, [])}

    def _part(self, visit: Visit) -> Participant:
        if (label := declared_label(visit)) not in self._participants:
            raise BadUse(
                f"run {self._run.info.id} has a step {visit.step}, and the spec no "
                "longer does. Record a run of the spec as it is now."
            )
        return self._participants[label]

    def _is_filled_in(self, visit: Visit) -> bool:
        if self._part(visit).role != "manager" or visit.status == "failed":
            return False
        if isinstance(visit.value, dict):
            return bool(visit.value["is_request_satisfied"])
        return not is_final_request(visit.prompt)

    def _answers(self, visit: Visit) -> Iterator[dict[str, Any]]:
        participant = self._part(visit)
        label = declared_label(visit)
        if participant.step.ref.ends:
            return
        is_entered = participant.is_workflow and label not in self._run.info.bound
        if (participant.has_items and not visit.is_item) or (
            is_entered and not self._whole
        ):
            for child in visit.children:
                yield from self._answers(child)
            return
        if not self._is_filled_in(visit):
            retries = visit.of_type("step_retried")
            for attempt, retry in enumerate(retries):
                yield from self._delegations(visit, attempt)
                yield {label: {FAIL: retry["error"]}}
            yield from self._delegations(visit, len(retries))
            if visit.status == "failed":
                yield {label: {FAIL: visit.error}}
            elif visit.status == "completed":
                yield {label: self._value(visit, participant)}
        said = self._run.person_said(visit)
        if participant.role == "manager" and said is not None:
            yield {label.removesuffix(visit.name) + PLAN_REVIEW: said}
        elif (
            participant.role == "clarifier"
            and f"{visit.place}:ask" in self._run.outcomes
        ):
            yield {label + REPLY: said or ""}

    def _delegations(self, visit: Visit, attempt: int) -> Iterator[dict[str, Any]]:
        for called in visit.children if visit.kind == "agent" else ():
            if StepKey.parse(called.place).visits[-2].attempt != attempt:
                continue
            step = self._part(called).step
            asked = {"request": called.prompt}
            if isinstance(step, Subworkflow) and step.spec.inputs.fields:
                inputs = json.loads(called.prompt)
                fixed = step.arguments or {}
                asked = {key: one for key, one in inputs.items() if key not in fixed}
            elif isinstance(step, Agent) and step.prompt:
                asked = {}  # The request is somewhere within it.
            yield {declared_label(visit): {ASK: called.name, **asked}}
            yield from self._answers(called)

    def _value(self, visit: Visit, participant: Participant) -> Any:
        value = visit.value
        match participant.role:
            case "manager" if isinstance(value, dict):
                stalled = value["is_in_loop"] or not value["is_progress_being_made"]
                return {TO: value["next_speaker"]} | (
                    {STALLED: True} if stalled else {}
                )
            case "planner":
                return [question["question"] for question in value]
            case "critic":
                return [question["question"] for question in value[1]] or "OK"
            case "researcher":
                return self._finding(visit)
            case "synthesizer":
                # Its value is the report after flowc has worked on it.
                replies = [event["place"] for event in visit.of_type("model_replied")]
                keys = [key for key in replies if not key.startswith(":")]
                return self._run.said(keys[-1] if keys else f"{visit.place}:call")
        if participant.targets and (transfers := visit.of_type("route_chosen")):
            return {TO: transfers[0]["to"]}
        return value

    def _finding(self, item: Visit) -> Any:
        summary, sources = item.value
        if item.parent and item.parent.value:
            # Only the round's value tells which of the sources a tool had returned.
            sources = item.parent.value[item.item]["sources"]
        return {"summary": summary, "sources": sources} if sources else summary
