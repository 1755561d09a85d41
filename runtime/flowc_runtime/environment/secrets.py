"""Keeping secrets out of errors, events and records."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any
from urllib.parse import quote, quote_plus

from pydantic import BaseModel

from flowc_runtime.definitions.values import each_text
from flowc_runtime.environment.text_search import TextSearch, any_of
from flowc_runtime.events import Event, Listener, ReasoningDelta, TextDelta

MASK = "***"
_OPENING = "${secret:"
_END = 8
"""The fewest characters of a shortened secret that are masked."""
_PLACEHOLDER = re.compile(r"\$\{secret:(?::|[\w.-]+:[\w-]+\})")
_CREDENTIAL = re.compile(r"(?i)(?:^|[_.])(?:pass|pwd|secret|token)_*$|passw(?:or)?d_*$")
# Switches, and what guides tell people to set where nothing is protected.
_DUMMIES = re.compile(
    "true|false|none|null|anything|lm-studio|no-key|not-needed|placeholder|dummy"
    "|admin|changeme|example|password|postgres|root|secret|test|token",
    re.IGNORECASE,
)


def _escaped(value: str) -> str:
    return json.dumps(value, ensure_ascii=False)[1:-1]


def _ascii(value: str) -> str:
    return json.dumps(value)[1:-1]


_SPELLINGS: dict[str, Callable[[str], str]] = {
    "json": _escaped,
    "ascii": _ascii,
    "json-json": lambda value: _escaped(_escaped(value)),
    "ascii-json": lambda value: _escaped(_ascii(value)),
    "url": lambda value: quote(value, safe="", errors="replace"),
    "path": lambda value: quote(value, errors="replace"),
    "form": lambda value: quote_plus(value, errors="replace"),
    "raw": str,
    "python": lambda value: repr(value)[1:-1],
}


def _is_distinctive(name: str, value: str) -> bool:
    """Masking `1`, `debug` or `ollama` would garble text and protect nothing."""
    least = 4 if _CREDENTIAL.search(name) else 8 if value.isalpha() else 6
    return len(value) >= least and not _DUMMIES.fullmatch(value)


def _without_ends_of(secret: str, text: str) -> str:
    """An error may shorten what it quotes, as pydantic's do, and so show most of a key."""
    head, tail, rest = secret[:_END], secret[-_END:], rf"\S{{0,{len(secret)}}}?"

    def masked(found: re.Match[str]) -> str:
        return MASK if found[0] in secret else found[0]

    if head in text:
        text = re.sub(rf"{re.escape(head)}{rest}(?=\.{{3}}|…)", masked, text)
    if tail in text:
        text = re.sub(rf"(?:(?<=\.{{3}})|(?<=…)){rest}{re.escape(tail)}", masked, text)
    return text


def without_placeholders(text: str) -> str:
    """A recorded text as events have it, with its secrets masked."""
    escape = f"{_OPENING}:"
    return _PLACEHOLDER.sub(lambda m: _OPENING if m[0] == escape else MASK, text)


def variables_in(data: Any) -> tuple[str, ...]:
    """The names of the secrets whose placeholders are in this JSON data."""
    found = _PLACEHOLDER.findall(json.dumps(data))
    return tuple(dict.fromkeys(filter(None, (each.split(":")[1] for each in found))))


class Secrets:
    def __init__(
        self,
        values: Mapping[str, str] | None = None,
        unnamed: Mapping[str, str] | None = None,
    ) -> None:
        """`values` are by a name that stays the same when the secret is changed.

        `unnamed` are variables that the spec does not name. Of two names for one value,
        a placeholder has the spec's, which is the likelier to be set on a resume.
        """
        self._values: dict[str, str] = {}
        for given in (values, unnamed):
            for name, value in sorted((given or {}).items()):
                label = re.sub(r"[^\w.-]", "_", name, flags=re.ASCII)
                self._values.setdefault(label, value)

    def mask(self, text: str) -> str:
        search = self._search
        if search.found_in(text):
            text = search.pattern.sub(MASK, text)
        if "..." in text or "…" in text:
            for value in self._long_values:
                text = _without_ends_of(value, text)
        return text

    def masking(self, listener: Listener) -> Listener:
        """A listener that passes each event on without its secrets."""
        return _MaskingListener(self, listener).hear if self._values else listener

    def hide(self, data: Any) -> Any:
        """JSON data with a named placeholder in each secret's place."""
        return each_text(self._hide, data)

    def reveal(self, data: Any) -> Any:
        """Undoes `hide`. The placeholder of a secret that is no longer set stays."""
        return each_text(self._reveal, data)

    def _hide(self, text: str) -> str:
        if _OPENING not in text and not self._search.found_in(text):
            return text
        swaps = {**self._placeholders, _OPENING: f"{_OPENING}:"}
        return any_of(swaps).sub(lambda found: swaps[found[0]], text)

    def _reveal(self, text: str) -> str:
        if _OPENING not in text:
            return text
        swaps = {**self._spellings, f"{_OPENING}:": _OPENING}
        return _PLACEHOLDER.sub(lambda found: swaps.get(found[0], found[0]), text)

    @cached_property
    def _spellings(self) -> dict[str, str]:
        return {
            f"{_OPENING}{name}:{kind}}}": spell(value)
            for name, value in self._values.items()
            for kind, spell in _SPELLINGS.items()
        }

    @cached_property
    def _placeholders(self) -> dict[str, str]:
        return {
            spell(value): f"{_OPENING}{name}:{kind}}}"
            for name, value in reversed(self._values.items())
            if _is_distinctive(name, value)
            for kind, spell in reversed(_SPELLINGS.items())
        }

    @cached_property
    def _long_values(self) -> list[str]:
        return [value for value in self._values.values() if len(value) >= 2 * _END]

    @cached_property
    def _search(self) -> TextSearch:
        return TextSearch(self._placeholders)


class _MaskingListener:
    def __init__(self, secrets: Secrets, listener: Listener) -> None:
        self._secrets, self._mask, self._listener = secrets, secrets.mask, listener
        self._held: dict[str, TextDelta | ReasoningDelta] = {}

    def hear(self, event: Event) -> None:
        if isinstance(event, (TextDelta, ReasoningDelta)):
            self._hear_delta(event)
            return
        if self._held and (held := self._held.pop(getattr(event, "place", ""), None)):
            self._listener(held)
        changes = {
            name: masked
            for name, value in vars(event).items()
            if (masked := self._masked(value)) is not value
        }
        self._listener(replace(event, **changes) if changes else event)

    def _hear_delta(self, delta: TextDelta | ReasoningDelta) -> None:
        """Holds back an ending that the next delta may complete to a secret."""
        text = delta.text
        if held := self._held.pop(delta.place, None):
            if held.type == delta.type:
                text = held.text + text
            else:
                self._listener(held)
        text = self._mask(text)
        if (start := self._secrets._search.unfinished_at(text)) is not None:
            self._held[delta.place] = type(delta)(delta.step, delta.place, text[start:])
            text = text[:start]
        if text is delta.text:
            self._listener(delta)
        elif text:
            self._listener(type(delta)(delta.step, delta.place, text))

    def _masked(self, value: Any) -> Any:
        """The very same object, unless it holds a secret."""
        masked: Any
        if isinstance(value, str):
            return self._mask(value)
        if isinstance(value, dict):
            masked = {self._masked(k): self._masked(v) for k, v in value.items()}
        elif isinstance(value, list):
            masked = [self._masked(item) for item in value]
        elif isinstance(value, tuple):
            masked = tuple(self._masked(item) for item in value)
        elif isinstance(value, BaseModel):
            masked = value.model_copy(update=self._masked(dict(value)))
        else:
            return value
        return value if masked == value else masked
