"""Turns one run's events into spans, by OpenTelemetry's conventions for GenAI."""

from __future__ import annotations

import json
import os
import time
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field

from opentelemetry import trace
from opentelemetry.trace import Span, SpanKind, StatusCode
from opentelemetry.util.types import AttributeValue

from flowc_runtime import events
from flowc_runtime.core.keys import StepKey
from flowc_runtime.definitions.usage import Usage
from flowc_runtime.definitions.values import text
from flowc_runtime.live import Setup

Attributes = dict[str, AttributeValue]

id_seed: ContextVar[str] = ContextVar("id_seed", default="")
"""Names the span being started, where its ids must not be random."""

_CAPTURE = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"
_OPERATIONS = {
    "agent": ("invoke_agent", "gen_ai.agent.name"),
    "workflow": ("invoke_workflow", "gen_ai.workflow.name"),
}
_FINISHES = {"filtered": "content_filter", "refused": "refusal"}
_NOTED = {
    "route_chosen": ("to",),
    "round_started": ("round",),
    "context_trimmed": ("action", "messages"),
    "model_retried": ("wait_seconds",),
    "model_waiting": ("reason",),
    "model_resumed": (),
    "step_retried": (),
    "answer_rejected": (),
    "answer_cut": (),
}
"""The events that are noted on a span, with those of their fields that hold no text."""


@dataclass
class _Open:
    span: Span
    step: str
    parent: _Open | None
    children: dict[str, None] = field(default_factory=dict)


class Spans:
    """A listener. The run's span has the place "", and the caller's span as parent."""

    def __init__(
        self,
        setup: Setup,
        *,
        clock: Callable[[], int] = time.time_ns,
        is_replaying: Callable[[], bool] = lambda: False,
        seed: str = "",
    ) -> None:
        """A span that ends during a replay has been sent already."""
        self._setup = setup
        self._seed = seed
        self._clock, self._is_replaying = clock, is_replaying
        self._tracer = trace.get_tracer("flowc")
        self._open: dict[str, _Open] = {}
        wish = os.environ.get(_CAPTURE, "").strip().lower()
        self._captures = wish in ("true", "span_only", "span_and_event")

    def __call__(self, event: events.Event) -> None:
        match event:
            case events.RunStarted():
                about: Attributes = {
                    "gen_ai.workflow.name": event.workflow,
                    "flowc.run.id": event.run_id,
                    "flowc.demo": event.demo,
                }
                self._start("", "", "invoke_workflow", event.workflow, about)
            case events.RunCompleted():
                about = {"flowc.status": event.status, **_cost(event.usage)}
                about["flowc.warnings"] = len(event.warnings)
                self._note_warnings(event.warnings)
                fault = "run_failed" if event.status == "failed" else ""
                self._end("", about, fault, event.error or "")
            case events.StepEvent() if self._open:
                self._on_step(event)

    def _on_step(self, event: events.StepEvent) -> None:
        place, step = event.place, event.step
        match event:
            case events.StepStarted():
                operation, name = _OPERATIONS.get(event.kind, ("step", "flowc.step"))
                about: Attributes = {name: step, "flowc.step.kind": event.kind}
                about |= self._message("input", "user", event.prompt)
                self._start(place, step, operation, step, about)
            case events.ItemStarted():
                about = self._message("input", "user", event.prompt)
                self._start(place, step, "item", step, about)
            case events.StepCompleted() | events.ItemCompleted():
                self._end(place, self._message("output", "assistant", event.value))
            case events.StepFailed() | events.ItemFailed():
                self._end(place, {}, "step_failed", event.error)
            case events.ModelCalled():
                model = self._setup.models.get(event.model, event.model)
                about = {
                    "gen_ai.provider.name": self._setup.provider_name(
                        step, event.model
                    ),
                    "gen_ai.request.model": model,
                    "flowc.purpose": event.purpose,
                }
                self._start(place, step, "chat", model, about)
            case events.ModelReplied():
                finish = _FINISHES.get(event.finish, event.finish)
                about = {"gen_ai.response.finish_reasons": [finish]}
                self._end(place, about | _usage(events.usage_in(event)))
            case events.ReplyLost():
                span = (self._open.get(place) or self._around(place, step)).span
                about = _usage(events.usage_in(event))
                span.add_event(f"flowc.{event.type}", about, self._clock())
            case events.ModelFailed():
                self._end(place, {}, "model_failed", event.error)
            case events.ToolCalled():
                about = {"gen_ai.tool.name": event.tool, "gen_ai.tool.type": "function"}
                if self._captures:
                    about["gen_ai.tool.call.arguments"] = event.arguments
                self._start(place, step, "execute_tool", event.tool, about)
            case events.ToolReturned():
                about = {"gen_ai.tool.call.result": event.result}
                fault = "tool_error" if event.result.startswith("Error") else ""
                self._end(place, about if self._captures else {}, fault, event.result)
            case _ if event.type in _NOTED:
                about = {name: getattr(event, name) for name in _NOTED[event.type]}
                around = self._open.get(place) or self._around(place, step)
                around.span.add_event(f"flowc.{event.type}", about, self._clock())
                if isinstance(event, events.StepRetried):
                    self._cut_short(around)

    def _note_warnings(self, warnings: Sequence[str]) -> None:
        """A warning may quote an error, and so a prompt or an answer."""
        if run := self._open.get(""):
            for warning in warnings:
                about = {"message": warning} if self._captures else {}
                run.span.add_event("flowc.warning", about, self._clock())

    def _start(
        self, place: str, step: str, operation: str, subject: str, about: Attributes
    ) -> None:
        parent = self._around(place, step) if place else None
        if parent:
            parent.children[place] = None
            about |= {"flowc.step": step, "flowc.place": place}
        if operation not in ("step", "item"):
            about["gen_ai.operation.name"] = operation
        token = id_seed.set(self._seed and f"{self._seed} {place}")
        span = self._tracer.start_span(
            f"{operation} {subject}",
            trace.set_span_in_context(parent.span) if parent else None,
            SpanKind.CLIENT if operation == "chat" else SpanKind.INTERNAL,
            about,
            start_time=self._clock(),
        )
        id_seed.reset(token)
        self._open[place] = _Open(span, step, parent)

    def _end(
        self, place: str, about: Attributes, fault: str = "", reason: str = ""
    ) -> None:
        if (ending := self._open.pop(place, None)) is None:
            return
        self._cut_short(ending)
        if ending.parent:
            del ending.parent.children[place]
        ending.span.set_attributes(about)
        if fault:
            # An error often quotes the prompt or the answer.
            ending.span.set_status(StatusCode.ERROR, reason if self._captures else None)
            ending.span.set_attribute("error.type", fault)
        if not self._is_replaying():
            ending.span.end(self._clock())

    def _cut_short(self, outer: _Open) -> None:
        """What is cancelled, timed out or left waiting has no last event of its own."""
        for place in list(outer.children):
            self._end(place, {"flowc.unfinished": True})

    def _around(self, place: str, step: str) -> _Open:
        key = StepKey.parse(place)
        for scope in key.enclosing():
            if scope != key and scope.text in self._open:
                return self._open[scope.text]
        if not key.visits:
            # A summary is placed by its text, since several steps may share it.
            for other, candidate in reversed(self._open.items()):
                if candidate.step == step and not StepKey.parse(other).part:
                    return candidate
        return self._open[""]

    def _message(self, direction: str, role: str, value: object) -> Attributes:
        if not self._captures:
            return {}
        message = {"role": role, "parts": [{"type": "text", "content": text(value)}]}
        if direction == "output":
            message["finish_reason"] = "stop"
        shown = json.dumps([message], ensure_ascii=False)
        return {f"gen_ai.{direction}.messages": shown}


def _usage(usage: Usage) -> Attributes:
    return {
        "gen_ai.usage.input_tokens": usage.input_tokens,
        "gen_ai.usage.output_tokens": usage.output_tokens,
        "gen_ai.usage.cache_read.input_tokens": usage.cached_tokens,
        **_cost(usage),
    }


def _cost(usage: Usage) -> Attributes:
    return {} if usage.cost_usd is None else {"flowc.cost_usd": usage.cost_usd}
