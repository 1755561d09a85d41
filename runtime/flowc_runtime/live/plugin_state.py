"""What a plugin or server remembers between calls, across a resume."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import fields, is_dataclass
from typing import Any, get_type_hints

from pydantic import BaseModel

from flowc_runtime.definitions.validation import adapter, validate

Fields = dict[str, Any]

_LOST = "$lost"
"""Among a plugin's saved fields, if JSON could not hold them all."""


class PluginState:
    def __init__(self, instances: Mapping[str, object]) -> None:
        """`instances` are those made for this run, by their source."""
        self._instances = instances
        self._restarted: set[str] = set()

    def save(self, source: str) -> Fields | None:
        """None for anything but a dataclass or a pydantic model."""
        plugin = self._instances.get(source)
        if (shapes := _declared_fields(plugin)) is None:
            return None
        saved: Fields = {}
        for name, shape in shapes.items():
            with suppress(Exception):  # Any of the user's types may be here.
                value = getattr(plugin, name)
                data = adapter(shape).dump_python(value, mode="json", warnings=False)
                if validate(shape, data) == value:
                    saved[name] = data
        private = getattr(plugin, "__pydantic_private__", None) or ()
        held = {*shapes, *getattr(plugin, "__dict__", ()), *private}
        return saved if held <= set(saved) else saved | {_LOST: True}

    def save_all(self) -> dict[str, Fields]:
        saved = ((source, self.save(source)) for source in self._instances)
        return {source: fields for source, fields in saved if fields is not None}

    def restore(self, saved: Mapping[str, Fields], called: Collection[str]) -> None:
        """`called` are the sources that may remember something, `saved` or not."""
        whole = {
            source for source, data in saved.items() if self._restore(source, data)
        }
        self._restarted = set(called) - whole

    def annotated(self, source: str, result: str) -> str:
        """The first result after a resume says what may have been forgotten."""
        if source not in self._restarted:
            return result
        self._restarted.remove(source)
        return (
            f"{result}\n\n(Note: the run was resumed and {source} was restarted, "
            "so any state that it kept from earlier calls may be lost.)"
        )

    def _restore(self, source: str, saved: Fields) -> bool:
        plugin = self._instances.get(source)
        shapes, is_whole = _declared_fields(plugin) or {}, _LOST not in saved
        for name in saved.keys() - {_LOST}:
            try:
                object.__setattr__(plugin, name, validate(shapes[name], saved[name]))
            except Exception:  # noqa: BLE001 - the class may have been edited
                is_whole = False
        return is_whole


def _declared_fields(plugin: object) -> dict[str, Any] | None:
    if isinstance(plugin, BaseModel):
        return {name: f.annotation for name, f in type(plugin).model_fields.items()}
    if not is_dataclass(plugin):
        return None
    try:
        hints = get_type_hints(type(plugin))
    except NameError:  # A type that is imported only for type checking.
        hints = {}
    return {field.name: hints.get(field.name, Any) for field in fields(plugin)}
