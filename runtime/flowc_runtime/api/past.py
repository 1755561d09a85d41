"""A conversation's data on its way into a run and out of it, where secrets are known."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from flowc_runtime.core.past import Json, Past
from flowc_runtime.core.state import RunState
from flowc_runtime.definitions.values import each_text
from flowc_runtime.durable.info import RunInfo
from flowc_runtime.environment.secrets import Secrets
from flowc_runtime.live.plugin_state import PluginState

_READ_BY_CODE = ("vars", "plugins")
"""These get their secrets back. What only a model reads stays masked."""


def with_secrets(past: Past, secrets: Secrets) -> Past:
    values = {
        name: secrets.reveal(value) if name in _READ_BY_CODE else value
        for name, value in past.values.items()
    }
    return replace(past, values=values)


def as_turn(
    info: RunInfo, past: Past, secrets: Secrets, *, copy: bool = False
) -> RunInfo:
    """It refers to its conversation. Without one, or away from it, it needs a copy."""
    own = _without_secrets(past.as_json(), secrets) if copy or not past.chat else None
    return replace(info, chat=past.chat, turn=past.turn, past=own)


def copy_in(info: RunInfo) -> Past | None:
    return Past(**info.past, chat=info.chat, turn=info.turn) if info.past else None


def added_by(
    state: RunState, output: object, plugins: PluginState, secrets: Secrets
) -> Json | None:
    """What a turn that has a result adds to its conversation."""
    if not (state.past and state.turn_changes):
        return None
    added = state.turn_changes(output)
    if (fields := plugins.save_all()) != state.past.values.get("plugins", {}):
        added["values"]["plugins"] = fields
    return _without_secrets(added, secrets)


def _without_secrets(data: Json, secrets: Secrets) -> Json:
    def masked(value: Any) -> Any:
        return each_text(secrets.mask, value)

    values = {
        name: secrets.hide(value) if name in _READ_BY_CODE else masked(value)
        for name, value in data["values"].items()
    }
    return data | {"entries": masked(data["entries"]), "values": values}
