"""Learning from a refusal what a server cannot do for a model.

Names say nothing reliable about a model, so each setting is tried as it was given, and
changed only when a refusal names it.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import get_args

from flowc_runtime.providers.errors import NO_FILES, ProviderError
from flowc_runtime.providers.request import Adjustments, Effort, Feature, Request

Body = Mapping[str, object]

_EFFORTS: tuple[Effort, ...] = get_args(Effort)
_UNSUPPORTED = re.compile(
    r"support|unrecogni[sz]ed|unknown|unexpected|unavailable|deprecated|may only"
    r"|not (permitted|allowed)|extra.(forbidden|inputs)|must be verified|expected tags"
)
# Each feature, the fields of the body that it is sent in, and how a refusal names it.
_FEATURES: tuple[tuple[Feature, tuple[str, ...], str], ...] = (
    ("encrypted reasoning", ("include",), r"encrypted|\binclude\b"),
    ("temperature", ("temperature",), "temperature"),
    (
        "token limit's name",
        ("max_tokens", "max_completion_tokens"),
        r"max_(completion_)?tokens(?! is too large)",
    ),
    ("template arguments", ("chat_template_kwargs",), "chat_template_kwargs"),
    ("stream options", ("stream_options",), "stream_options"),
    ("stream", ("stream",), r"\bstream(ing)?\b"),
    ("tool choice", ("tool_choice",), r"tool.?choice"),
    ("cache marks", ("messages",), "cache_control"),
    (
        "response format",
        ("response_format", "text", "output_config"),
        r"response.format|json_schema|\.format|output.format|structured output",
    ),
)
_NAMES_EFFORT = re.compile(r"(\b|_|reasoning)effort\b")
_NAMES_THINKING = re.compile(r"\b(think|thinking|reasoning)\b(?!\W+(block|item))")
_MUST_THINK = re.compile(r"mandatory|cannot be disabled|only works in")
_LISTS_VALUES = re.compile(r"\b(?:supported|valid|allowed) values|one of|should be")
_NO_RESPONSES = re.compile(
    r"operation.?(is )?(not.?|un)(supported|allowed)"
    r"|support.{0,40}responses|responses.{0,60}(support|enabled)"
)
_NEEDS_TOOLS = re.compile(r"without .?tools|toolconfig|must define .?tools")
_NO_CONTAINER = re.compile(r"container.{0,80}(expired|not found)|expected container_id")
_OUTPUT_LIMIT = re.compile(r"max_tokens: \d+ > (\d+)")


def adjust(request: Request, body: Body, error: ProviderError) -> Adjustments | None:
    """What to try after this refusal of this body, if anything."""
    known = request.adjustments
    return next((a for a in _remedies(request, body, error) if a != known), None)


def lasting(adjustments: Adjustments) -> Adjustments:
    """What holds for the model's other calls too."""
    passing = {"code container", "files from tools"}
    return replace(adjustments, refused=adjustments.refused - passing)


def warnings(request: Request, body: Body) -> tuple[str, ...]:
    """Each of the agent's settings that the request went without."""
    if request.call.purpose != "answer":
        return ()
    losses = _losses(request, body)
    return tuple(f"{request.step}: {request.model} {loss}" for loss in losses)


def _losses(request: Request, body: Body) -> Iterator[str]:
    for file in request.withheld_files:
        yield f"cannot take {file.name} ({file.media_type}) from a tool, so it ran without"
    if request.temperature != request.call.temperature:
        yield "takes no temperature, so it ran without"
    wanted, effort = request.wanted_effort, request.effort
    if effort != wanted:
        if effort is None:
            yield "takes no thinking settings, so it ran without"
        elif not request.allows("thinking with tools"):
            yield (
                "cannot think while it has tools on Chat Completions, so it ran "
                "without thinking; use a provider with `api: responses`"
            )
        else:
            yield f"does not take the thinking level {wanted}, so it ran at {effort}"
    budget = request.call.thinking_tokens or 0
    match body.get("thinking"):
        case {"budget_tokens": int(sent)} if sent < budget:
            yield (
                f"must think within its limit on output ({body['max_tokens']}), so it "
                f"ran with a thinking budget of {sent} and not {budget}"
            )
    if not request.allows("code container"):
        yield "lost the files and variables of its code, as their container had expired"


def _remedies(
    request: Request, body: Body, error: ProviderError
) -> Iterator[Adjustments]:
    said, known = error.server_message, request.adjustments
    may_switch = request.endpoint.chosen_api is None and not request.hosted_code
    if request.api == "responses" and _NO_CONTAINER.search(said):
        yield known.without("code container")
    from_tools = any(m.files and m.role == "tool" for m in request.call.messages)
    if from_tools and NO_FILES.search(said):
        yield known.without("files from tools")
    if _NEEDS_TOOLS.search(said) and "tools" not in body:
        yield known.without("past calls without tools")
    if (limit := _OUTPUT_LIMIT.search(said)) and not request.call.max_output_tokens:
        yield replace(known, max_tokens=int(limit[1]))
    if request.api == "chat" and "tools" in body and "/responses" in said:
        if may_switch and request.allows("responses"):
            yield known.without("chat")
        yield known.without("thinking with tools")
    if _UNSUPPORTED.search(said):
        for feature, fields, name in _FEATURES:
            if any(field in body for field in fields) and re.search(name, said):
                yield known.without(feature)
    if request.effort:
        yield from _other_thinking(request, body, said)
    has_no_responses = error.kind == "no such API" or _NO_RESPONSES.search(said)
    if request.api == "responses" and may_switch and has_no_responses:
        yield known.without("responses")


def _other_thinking(request: Request, body: Body, said: str) -> Iterator[Adjustments]:
    known, sent = request.adjustments, request.effort
    is_refused = _UNSUPPORTED.search(said) or _MUST_THINK.search(said)
    if not (_NAMES_EFFORT.search(said) or is_refused and _NAMES_THINKING.search(said)):
        return
    match body.get("thinking"):
        case {"type": "adaptive"}:
            yield known.without("adaptive thinking")
        case {"type": "enabled"}:
            yield known.without("thinking budget")
        case {"type": "disabled"}:
            yield replace(known, effort="low")
    if known.effort is None and sent and request.allows("thinking with tools"):
        listed = re.findall(r"\w+", "".join(_LISTS_VALUES.split(said, 1)[1:]))
        if levels := [e for e in _EFFORTS[1:] if e in listed and e != sent]:
            rank = _EFFORTS.index
            nearest = min(levels, key=lambda level: abs(rank(level) - rank(sent)))
            yield replace(known, effort=nearest)
        elif sent == "none" and _MUST_THINK.search(said):
            yield replace(known, effort="low")
    yield known.without("thinking")
