"""What happened during one visit, in words."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from flowc.diagnostics import counted
from flowc.project.recorded import Recorded
from flowc.project.visits import Visit
from flowc_runtime.definitions.usage import Usage, format_cost

_TRIMMED = {
    "dropped": "{} dropped from the context",
    "summarised": "{} folded into a summary",
    "cut": "{} cut short",
}
_ONE_LINE = 60
_ENDINGS = {"model_replied", "model_failed", "tool_returned"}


@dataclass
class Activity:
    kind: str
    """`model`, `tool`, `trim`, `fault` or `note`."""
    title: str
    start: float
    end: float | None = None
    """None for a moment, and for a call that never came back."""
    facts: list[str] = field(default_factory=list)
    texts: dict[str, str] = field(default_factory=dict)
    is_bad: bool = False


def shown(value: object) -> str:
    if isinstance(value, str):
        return value
    if len(line := json.dumps(value, ensure_ascii=False)) <= _ONE_LINE:
        return line
    return json.dumps(value, indent=2, ensure_ascii=False)


def usage_in(reply: dict[str, Any]) -> Usage:
    """From its event, which has no cost if 0.1 stored it."""
    tokens = reply["input_tokens"], reply["output_tokens"]
    return Usage(1, *tokens, reply.get("cached_tokens", 0), reply.get("cost_usd"))


def spent(usage: Usage) -> str:
    cached = f" ({usage.cached_tokens:,} cached)" if usage.cached_tokens else ""
    cost = "" if usage.cost_usd is None else f", {format_cost(usage.cost_usd)}"
    return f"{usage.input_tokens:,} in{cached}, {usage.output_tokens:,} out{cost}"


def activities(visit: Visit, run: Recorded) -> Iterator[Activity]:
    endings = {e.data["place"]: e for e in visit.events if e.data["type"] in _ENDINGS}
    for _, at, data in visit.events:
        if data["type"] not in ("model_called", "tool_called"):
            if moment := _moment(data, at):
                yield moment
            continue
        ending = endings.get(data["place"])
        told = data | (ending.data if ending else {})
        call = _tool(told, at) if "tool" in data else _model(told, at, visit, run)
        if ending:
            call.end = ending.elapsed
        else:
            call.facts.append("no result")
        yield call
    if (said := run.person_said(visit)) is not None:
        at = visit.end or visit.start
        yield Activity("note", "A person answered", at, texts={"": said})


def _model(told: dict[str, Any], at: float, visit: Visit, run: Recorded) -> Activity:
    purpose = "Summary by" if told["purpose"] == "summary" else "Call to"
    call = Activity("model", f"{purpose} {told['model']}", at)
    if "error" in told:
        call.is_bad = True
        if told["error"] == visit.error:
            call.facts.append("failed")
        else:
            call.texts["Error"] = told["error"]
    if "finish" in told:
        call.facts.append(spent(usage_in(told)))
        if told["finish"] != "stop":
            call.facts.append(f"ended: {told['finish']}")
        reply = run.said(told["place"]) or ""
        rejected = [event["answer"] for event in visit.of_type("answer_rejected")]
        if reply in (visit.value, *rejected) or _parsed(reply) == visit.value:
            reply = ""
        texts = {"Reasoning": told["reasoning"], "Reply": reply}
        call.texts = {label: text for label, text in texts.items() if text.strip()}
    return call


def _tool(told: dict[str, Any], at: float) -> Activity:
    call = Activity("tool", f"Tool {told['tool']}", at)
    call.texts["Arguments"] = told["arguments"]
    if "result" in told:
        call.texts["Result"] = told["result"]
        call.is_bad = told["result"].startswith("Error")
    return call


def _moment(data: dict[str, Any], at: float) -> Activity | None:
    def fault(title: str, **texts: str) -> Activity:
        return Activity("fault", title, at, texts=texts, is_bad=True)

    match data["type"]:
        case "context_trimmed":
            what = _TRIMMED[data["action"]].format(counted(data["messages"], "message"))
            return Activity("trim", f"Over the context budget: {what}", at)
        case "answer_cut":
            most = data["max_output_tokens"]
            return Activity("trim", f"maxOutputTokens ({most}) cut the answer", at)
        case "step_retried":
            return fault("The step failed, and was tried again", Error=data["error"])
        case "model_retried":
            title = f"The call was sent again after {data['wait_seconds']:.1f} s"
            return fault(title, Error=data["error"])
        case "reply_lost":
            return fault(f"A reply was paid for and not used: {spent(usage_in(data))}")
        case "answer_rejected":
            texts = {"Answer": data["answer"], "Reason": data["reason"]}
            return fault("The answer was rejected", **texts)
        case "custom":
            texts = {} if data["data"] is None else {"": shown(data["data"])}
            return Activity("note", f"Event {data['name']}", at, texts=texts)
        case "output":
            return Activity("note", "Output", at, texts={"": shown(data["value"])})
    return None


def _parsed(text: str) -> object:
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    return text
