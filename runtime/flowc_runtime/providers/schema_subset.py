"""The part of an answer's schema that a server can enforce. flowc checks the whole."""

from __future__ import annotations

from typing import Any

from flowc_runtime.definitions.validation import DECIMAL_PATTERN
from flowc_runtime.providers.endpoints import Endpoint

_WORDING = {
    "format": "Its format is {}.",
    "pattern": "It matches the regular expression {}",
    "minLength": "It has at least {} characters.",
    "maxLength": "It has at most {} characters.",
    "minItems": "It has at least {} items.",
    "maxItems": "It has at most {} items.",
    "minimum": "It is at least {}.",
    "maximum": "It is at most {}.",
    "x-minimum": "It is at least {}.",
    "x-maximum": "It is at most {}.",
}


def enforceable(schema: dict[str, Any], endpoint: Endpoint) -> dict[str, Any]:
    """A rule that the server would refuse or get wrong is said in a description instead."""
    result = dict(schema)
    if "properties" in schema:
        fields = schema["properties"].items()
        result["properties"] = {k: enforceable(v, endpoint) for k, v in fields}
    if "items" in schema:
        result["items"] = enforceable(schema["items"], endpoint)
    if "anyOf" in schema:
        result["anyOf"] = [enforceable(option, endpoint) for option in schema["anyOf"]]
    moved = [
        w for w in _WORDING if w in schema and not _enforces(endpoint, w, schema[w])
    ]
    if moved:
        said = (_WORDING[word].format(result.pop(word)) for word in moved)
        result["description"] = " ".join([schema.get("description", ""), *said]).strip()
    return result


def _enforces(endpoint: Endpoint, word: str, value: object) -> bool:
    if (
        endpoint.is_first_party
        and endpoint.api != "anthropic"
        and not endpoint.is_openai
    ):
        return False  # Azure lists all of these as unsupported.
    if word == "pattern":
        # Local servers turn a pattern into a grammar, and know only some of its syntax.
        return endpoint.is_openai or value == DECIMAL_PATTERN
    return word in ("format", "minItems", "maxItems", "minimum", "maximum")
