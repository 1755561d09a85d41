"""Learning from a refusal what a server cannot do for a model.

Names say nothing reliable about a model, so each setting is tried as it was given.
"""

from __future__ import annotations

import re

from flowc_runtime.providers.request import Json, Quirk

_UNSUPPORTED = re.compile(
    r"support|unrecogni[sz]ed|unknown|unexpected|unavailable|deprecated"
    r"|not (permitted|allowed)|extra.(forbidden|inputs)|must be verified"
)
# Each quirk, the fields that it takes out or changes, and how a refusal names them.
_SIGNS: tuple[tuple[Quirk, tuple[str, ...], str], ...] = (
    ("no encrypted reasoning", ("include",), r"encrypted|\binclude\b"),
    ("no temperature", ("temperature",), "temperature"),
    (
        "other token limit",
        ("max_tokens", "max_completion_tokens"),
        r"max_(completion_)?tokens(?! is too large)",
    ),
    ("no stream options", ("stream_options",), "stream_options"),
    ("no stream", ("stream",), r"\bstream(ing)?\b"),
    ("no schema", ("response_format", "text"), r"response_format|json_schema|\.format"),
)


def quirk_behind(
    server_message: str, body: Json, known: frozenset[Quirk]
) -> Quirk | None:
    if _UNSUPPORTED.search(server_message):
        for quirk, fields, sign in _SIGNS:
            sent = any(field in body for field in fields)
            if sent and quirk not in known and re.search(sign, server_message):
                return quirk
    # Servers word this one in too many ways to tell, so it is simply tried.
    thinks = "reasoning_effort" in body or "reasoning" in body
    return "no thinking" if thinks and "no thinking" not in known else None
