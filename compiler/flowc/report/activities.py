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
from flowc.report.requests import Request, Requests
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
    trouble: str = ""
    """A word or two for its step's row."""
    is_summary: bool = False
    request: Request | None = None
    why_no_request: str = ""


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


def activities(visit: Visit, run: Recorded, requests: Requests) -> Iterator[Activity]:
    endings = {e.data["place"]: e for e in visit.events if e.data["type"] in _ENDINGS}
    for _, at, data in visit.events:
        if data["type"] not in ("model_called", "tool_called"):
            if moment := _moment(data, at):
                yield moment
            continue
        ending = endings.get(data["place"])
        told = data | (ending.data if ending else {})
        if "tool" in data:
            call = _tool(told, at, visit, run)
        else:
            call = _model(told, at, visit, run)
            # A call that a dead or live process began has no record, or one from before.
            if ending or run.info.status not in ("running", "interrupted"):
                call.request = requests.of(data["place"], ending is not None)
        if ending:
            call.end = ending.elapsed
        else:
            call.facts.append("no result")
        yield call
    if (said := run.person_said(visit)) is not None:
        at = visit.end or visit.start
        yield Activity("note", "A person answered", at, texts={"": said})


def _model(told: dict[str, Any], at: float, visit: Visit, run: Recorded) -> Activity:
    is_summary = told["purpose"] == "summary"
    title = f"{'Summary by' if is_summary else 'Call to'} {told['model']}"
    call = Activity("model", title, at, is_summary=is_summary)
    call.why_no_request = (
        "flowc 0.1 made this call, and did not record what it sent."
        if "finish" in told
        else "What this call sent is not recorded."
    )
    if "error" in told:
        call.is_bad = True
        if told["error"] == visit.error:
            call.facts.append("failed")
        else:
            call.texts["Error"], call.trouble = told["error"], "call failed"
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


def _tool(told: dict[str, Any], at: float, visit: Visit, run: Recorded) -> Activity:
    call = Activity("tool", f"Tool {told['tool']}", at)
    call.texts["Arguments"] = told["arguments"]
    if "result" in told:
        call.texts["Result"] = told["result"]
        is_own = "value" in run.outcomes.get(told["place"], {})
        is_own |= any(called.value == told["result"] for called in visit.children)
        if told["result"].startswith("Error: ") and not is_own:
            is_denied = run.said(f"{told['place']}.approval") == "deny"
            call.facts.append("denied" if is_denied else "failed")
            call.is_bad = True
            call.trouble = f"tool {call.facts[-1]}"
    return call


def _moment(data: dict[str, Any], at: float) -> Activity | None:
    def fault(title: str, trouble: str = "retried", **texts: str) -> Activity:
        return Activity("fault", title, at, texts=texts, is_bad=True, trouble=trouble)

    match data["type"]:
        case "context_trimmed":
            what = _TRIMMED[data["action"]].format(counted(data["messages"], "message"))
            return Activity(
                "trim", f"Over the context budget: {what}", at, trouble="trimmed"
            )
        case "answer_cut":
            most = data["max_output_tokens"]
            return Activity(
                "trim",
                f"maxOutputTokens ({most}) cut the answer",
                at,
                trouble="answer cut",
            )
        case "step_retried":
            return fault("The step failed, and was tried again", Error=data["error"])
        case "model_retried":
            title = f"The call was sent again after {data['wait_seconds']:.1f} s"
            return fault(title, Error=data["error"])
        case "reply_lost":
            return fault(
                f"A reply was paid for and not used: {spent(usage_in(data))}",
                "reply lost",
            )
        case "answer_rejected":
            texts = {"Answer": data["answer"], "Reason": data["reason"]}
            return fault("The answer was rejected", "answer rejected", **texts)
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
