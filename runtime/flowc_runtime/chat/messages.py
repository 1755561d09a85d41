"""A person's message as a run's inputs, and a caller's own history as its past."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from pydantic import ValidationError

from flowc_runtime.core.effects import Message
from flowc_runtime.core.errors import FlowError, SetupError
from flowc_runtime.core.history import labelled
from flowc_runtime.core.past import Past, entry_json
from flowc_runtime.definitions.files import FileContents
from flowc_runtime.definitions.validation import explain
from flowc_runtime.definitions.values import Record, json_fields, plain
from flowc_runtime.definitions.workflow import WorkflowDefinition

Messages = Iterable[Mapping[str, Any]]
"""Each with a `role` and a `content`, oldest first."""


def message_input(
    workflow: WorkflowDefinition[Any, Any], given: Iterable[str] = ()
) -> str | None:
    """The one required text that is not given, or else the one that is the whole task."""
    fields = {n: f for n, f in json_fields(workflow.inputs).items() if n not in given}
    texts = [name for name, field in fields.items() if field.annotation is str]
    if required := [name for name, field in fields.items() if field.is_required()]:
        return required[0] if required[0] in texts and not required[1:] else None
    for name in texts if callable(write := workflow.task) else ():
        with suppress(ValidationError, FlowError, LookupError, ArithmeticError):
            inputs = workflow.inputs.model_validate_json(json.dumps({name: "\0"}))
            if callable(write) and write(inputs).strip() == "\0":
                return name
    return None


def takes_a_text(workflow: WorkflowDefinition[Any, Any]) -> bool:
    fields = workflow.inputs.model_fields.values()
    return bool(message_input(workflow)) or not any(f.is_required() for f in fields)


def check_safe_in_chat(workflow: WorkflowDefinition[Any, Any]) -> None:
    if workflow.unsafe_in_chat:
        raise SetupError(
            f"{workflow.name} is not safe in a conversation, where "
            f"{workflow.unsafe_in_chat}. Put the tool under `approveTools`, or give "
            "the agent a `prompt` that passes only typed fields"
        )


def inputs_for(
    workflow: WorkflowDefinition[Any, Any],
    message: str,
    given: Record | Mapping[str, object] | None,
) -> Any:
    """A mapping may leave one input to the message."""
    if given is not None and not isinstance(given, Mapping):
        return given
    data = dict(given or {})
    if name := message_input(workflow, data):
        data[name] = message
    try:
        with FileContents().in_use():
            return workflow.inputs.model_validate_json(json.dumps(plain(data)))
    except ValidationError as error:
        if name:
            raise SetupError(f"the inputs are not valid: {explain(error)}") from None
        raise SetupError(
            f"{workflow.name} needs more than one text: "
            f"pass inputs=Inputs(...) as well ({explain(error)})"
        ) from None


def past_of(history: Messages, name: str = "history") -> Past:
    """Each user message stays or goes with its answer."""
    exchanges: list[list[Message]] = []
    for index, message in enumerate(history):
        role, words = read(message, f"{name}[{index}]")
        if not words.strip():
            continue
        if role == "assistant" and exchanges and len(exchanges[-1]) == 1:
            exchanges[-1].append(Message("assistant", words))
        elif role == "user":
            exchanges.append([Message("user", words)])
        else:
            exchanges.append([labelled(role, words)])
    return Past([entry_json(exchange) for exchange in exchanges])


def read(message: object, place: str) -> tuple[str, str]:
    """Its role and its text."""
    match message:
        case {"role": str(role), "content": str(words)}:
            return role, words
        case {"role": str(role), "content": None}:
            return role, ""
        case {"role": str(role), "content": [*parts]} if _all_text(parts):
            return role, "\n".join(part["text"] for part in parts)
    raise SetupError(
        f'{place} must be a mapping with a "role" and a "content" of text, '
        'such as {"role": "user", "content": "Hello"}'
    )


def _all_text(parts: Sequence[object]) -> bool:
    return all(isinstance(p, Mapping) and isinstance(p.get("text"), str) for p in parts)
