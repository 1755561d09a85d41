"""Takes over the runs that flowc 0.1 recorded, in its store or on Temporal.

It kept a hash of each whole request, and none of its decisions. So the first resume
lays each request out as 0.1 did, to see that it is the same, and decides as 0.1 did.
What is reached then gets an identity of today's kind. Nothing here may follow later
changes to the rest of flowc.
"""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any, Literal

from flowc_runtime.core import effects, history
from flowc_runtime.core.digests import Identity, digest, digest_of_arguments
from flowc_runtime.core.journal import Decision
from flowc_runtime.core.keys import StepKey
from flowc_runtime.definitions.steps import Agent
from flowc_runtime.definitions.validation import InvalidAnswer, adapter, validate
from flowc_runtime.definitions.values import plain, text
from flowc_runtime.definitions.workflow import Located
from flowc_runtime.durable.records import Outcome, Record
from flowc_runtime.durable.storage import Json
from flowc_runtime.flow.selection import first_word

Origin = Literal["0.1 store", "0.1 Temporal"]
Entry = tuple[str, str, Outcome | None]
"""A key, the hash of its request, and its outcome if it had one."""

_DEFAULT_MODEL = "gpt-4"
_TOOL_CALL = re.compile(r"(.+)\.call(\d+)(\.approval)?")
_BUILT_IN = ("GetCurrentTime", "GetWeather", "google_search", "web_search")
_JSON_OPENING = re.compile(r'\{\s*["}]|\[')


def is_legacy(record: Record) -> bool:
    return record.identity.spec in ("0.1 store", "0.1 Temporal")


def info(data: Json) -> Json:
    kept = {k: v for k, v in data.items() if k not in ("sittings", "masked")}
    questions = [_without_hash(question) for question in data["questions"]]
    return kept | {"attempts": data["sittings"], "questions": questions}


def records(
    origin: Origin, entries: Iterable[Entry], waiting: Sequence[Json]
) -> list[Json]:
    """`entries` come in the order in which they ended, and then the `waiting` questions."""
    shown = {question["key"]: _without_hash(question) for question in waiting}
    by_key = {key: (request, outcome) for key, request, outcome in entries}
    for question in waiting:
        by_key.setdefault(question["key"], (question["fingerprint"], None))
    replies = {k: o["reply"] for k, (_, o) in by_key.items() if o and "reply" in o}
    converted = []
    for number, (written, (request, outcome)) in enumerate(by_key.items(), 1):
        key = StepKey.parse(written)
        record: Json = {
            "id": number,
            "ended": number,
            "key": written,
            "step": key.label,
        }
        record |= {"identity": [origin, request], "outcome": outcome}
        record |= _particulars(key, outcome, replies)
        if outcome is None and written in shown:
            record["question"] = shown[written]
        converted.append(record)
    return converted


def _without_hash(question: Json) -> Json:
    return {name: value for name, value in question.items() if name != "fingerprint"}


def _particulars(key: StepKey, outcome: Outcome | None, replies: Json) -> Json:
    def question(name: str) -> Json:
        asked = {"id": name, "name": name, "text": "", "choices": [], "key": key.text}
        return {"question": asked}

    if key.part == "call":
        about = f"{key.describe()}'s call"
        return {"acts": "function", "about": about, "place": key.at("").text}
    if key.part in ("ask", "review"):
        return question(key.path[-1] if key.part == "ask" else "PlanReview")
    if outcome and "tools" in outcome:
        tools = [t | {"read_only": _is_built_in(t["name"])} for t in outcome["tools"]]
        return {"outcome": {"tools": tools}}
    if not (found := _TOOL_CALL.fullmatch(key.part)) or key.part.startswith("select."):
        return {}
    calls = replies.get(key.at(found[1]).text, {}).get("calls", ())
    calls = [call for call in calls if not call["name"].startswith("transfer_to_")]
    call = next(iter(calls[int(found[2]) :]), {"name": "a tool", "arguments": ""})
    name, arguments = call["name"], call["arguments"] or "{}"
    particulars: Json = {}
    with suppress(ValueError):
        if "${secret:" not in arguments:
            given = digest_of_arguments(json.loads(arguments))
            particulars["identity"] = [name, given]
    if found[3]:
        return particulars | question(f"{key.path[-1]}.{name}")
    if outcome and (said := outcome.get("value", "")).startswith("Error: "):
        kind = "unknown" if "may or may not have taken effect" in said else "failure"
        particulars["outcome"] = {kind: said.removeprefix("Error: ")}
    if not _is_built_in(name):
        about = f"{key.describe()}'s call {name}({arguments[:200]})"
        particulars |= {"acts": "tool", "about": about, "place": key.text}
    return particulars


def _is_built_in(tool: str) -> bool:
    return tool in (*_BUILT_IN, "code_interpreter")


def is_call(record: Record, call: effects.FunctionCall) -> bool:
    return _has_hash(record, "FunctionCall", [call.target, call.args, call.kwargs])


def holds(
    record: Record,
    effect: effects.Effect[Any],
    identity: Identity,
    located: Located | None,
    is_unchanged: bool,
) -> bool:
    """A request that cannot be laid out again holds while the run's inputs are the same."""
    match effect:
        case effects.FunctionCall():
            is_stand_in = effect.target == "$bind" and is_unchanged
            return is_stand_in or is_call(record, effect)
        case effects.Ask() if effect.key.part == "ask" and not effect.optional:
            fields = [effect.name, effect.text, effect.choices, False]
            # On Temporal too, one that waited was hashed as the store did it.
            as_stored = digest(json.dumps(["Ask", fields])) == record.identity.given
            return as_stored or _has_hash(record, "Ask", fields)
        case effects.ModelCall() if effect.basis and located:
            model = (
                identity.model if record.identity.spec == "0.1 store" else effect.model
            )
            model = _DEFAULT_MODEL if identity.is_default_model else model
            if first := _first_request(record, model, located, **effect.basis):
                return _has_hash(record, "ModelCall", first)
        case effects.ModelCall() if not effect.key.part.startswith("turn1."):
            if effect.key.part != "turn1":
                return True  # All that it follows from has been replayed.
        case effects.ListTools() | effects.ToolCall() | effects.Ask():
            return True
    return is_unchanged


def _has_hash(record: Record, kind: str, fields: list[Any]) -> bool:
    origin, expected = record.identity[:2]
    request = (
        [kind, fields] if origin == "0.1 store" else [kind, record.key.text, fields]
    )
    return digest(json.dumps(request)) == expected


def _first_request(
    record: Record,
    model: str,
    located: Located,
    *,
    agent: Agent[Any],
    task: str,
    upstream: Sequence[history.Entry] | None,
    tools: Sequence[effects.Tool],
) -> list[Any] | None:
    """None where 0.1 may have trimmed the request, or showed an item with its list."""

    def fields(**named: object) -> object:
        return list(named.values()) if record.identity.spec == "0.1 store" else named

    def message(role: str, content: str) -> object:
        return fields(role=role, content=content, calls=[], call_id="", carry=None)

    if upstream is None or record.key.part != "turn1":
        return None
    system = [message("system", agent.instructions)] if agent.instructions else []
    words = "\n\n".join(filter(None, [task, *(e.transcript() for e in upstream)]))
    offered = [
        fields(
            name=t.name,
            description=t.description,
            parameters=t.parameters,
            own_name=t.own_name,
        )
        for t in tools
    ]
    schema = None if tools or agent.output is str else _schema(agent.output)
    provider, budget = agent.provider, located.workflow.budget
    request = [
        model,
        [*system, message("user", words)],
        provider.name if provider else None,
        offered,
        schema,
        agent.temperature,
        agent.max_output_tokens,
        agent.enable_thinking,
        agent.thinking_budget_tokens,
        dict(provider.extra_body) or None if provider else None,
    ]
    size = len(json.dumps(request)) + 8 * (len(upstream) + len(tools))
    fits = size <= (budget.max_input_tokens or 32000) * min(1, budget.chars_per_token)
    is_whole = fits and len(upstream) <= budget.history_window_messages
    return request if is_whole or not upstream else None


def _schema(shape: Any) -> Json:
    whole = adapter(shape).json_schema()

    def strict(schema: Json) -> Json:
        if reference := schema.get("$ref"):
            schema = whole["$defs"][reference.rpartition("/")[2]] | schema
        dropped = ("title", "default", "$defs", "$ref")
        result = {name: part for name, part in schema.items() if name not in dropped}
        if "const" in result:
            result["enum"] = [result.pop("const")]
        if "items" in result:
            result["items"] = strict(result["items"])
        if "properties" in result:
            named = {name: strict(part) for name, part in result["properties"].items()}
            result |= {"properties": named, "required": list(named)}
            result["additionalProperties"] = False
        return result

    return strict(whole)


def decided(decision: Decision, legacy: Sequence[Record]) -> Any:
    """What 0.1 decided there, as `Journal.recall` gives it, or None."""
    key, basis = decision.key, decision.basis
    if key.part.endswith(".verdict"):
        return _verdict(key, legacy, **basis)
    if key.part == "route":
        return _route(basis["answer"], basis["options"], basis["keywords"])
    if key.part == "vote":
        ballots = [
            "".join(text(a).casefold().split()) for a in basis["answers"].values()
        ]
        ((winner, _),) = Counter(ballots).most_common(1)
        return [list(basis["answers"])[ballots.index(winner)]]
    if key.part == "together":  # One failed item failed them all, and the run went on.
        own = [r.id for r in legacy if r.key.is_within(key.at(""))]
        return (bool(own) and max(own) < max(r.id for r in legacy)) or None
    return None


def _verdict(
    key: StepKey, legacy: Sequence[Record], reply: effects.Reply, judge: Any
) -> Json | None:
    if reply.calls or reply.text.strip("`(){}. \n") in judge.exits:
        return None
    turns = [r.key.part for r in legacy if r.key.visits == key.visits]
    number = int(re.findall(r"\d+", key.part)[0])
    if any(re.match(rf"turn{number + 1}\b", part) for part in turns):
        return {"rejected": ["it is not in the format asked for"]}
    if judge.reader:
        return None
    if judge.output is str:
        return {}
    found = []
    for data in _json_values(reply.text):
        with suppress(InvalidAnswer):
            found.append(plain(validate(judge.output, data)))
    return (
        {"value": found[0]} if found and found.count(found[0]) == len(found) else None
    )


def _json_values(answer: str) -> Iterator[Any]:
    def number(written: str) -> float:
        return int(value) if (value := float(written)).is_integer() else value

    decoder, position = json.JSONDecoder(strict=False, parse_float=number), 0
    while opening := _JSON_OPENING.search(answer, position):
        try:
            value, position = decoder.raw_decode(answer, opening.start())
        except json.JSONDecodeError as error:
            position = max(error.pos, opening.start() + 1)
        else:
            yield value


def _route(answer: str, options: Sequence[str], keywords: dict[str, str]) -> str:
    cues = [*keywords.items(), *((first_word(name), name) for name in options)]
    said = answer.casefold()
    return next((to for cue, to in cues if cue and cue.casefold() in said), options[0])
