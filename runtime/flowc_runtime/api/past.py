"""A conversation's data on its way into a run and out of it, where secrets are known."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from flowc_runtime.core.effects import Message
from flowc_runtime.core.errors import SetupError
from flowc_runtime.core.past import Json, Past, entry_json
from flowc_runtime.core.state import RunState
from flowc_runtime.definitions.files import File, FileContents, each_file
from flowc_runtime.definitions.values import each_text, plain
from flowc_runtime.durable.info import RunInfo
from flowc_runtime.durable.records import Record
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


def closed_turn(info: RunInfo, is_joined: bool) -> SetupError:
    fact = "is part of" if is_joined else "was left behind by"
    return SetupError(
        f"run {info.id} {fact} the conversation {info.chat}, so it cannot go on "
        "or be changed; send another message instead"
    )


def added_by(
    state: RunState,
    output: object,
    records: Iterable[Record],
    plugins: PluginState,
    secrets: Secrets,
) -> Json | None:
    """What a turn that has a result adds to its conversation."""
    if not (state.past and state.turn_changes):
        return None
    added = state.turn_changes(output)
    added["values"] |= _changed_by_code(state, plugins)
    added["entries"][-1:-1] = _cut_off(records)
    return _without_secrets(added, secrets)


def _cut_off(records: Iterable[Record]) -> list[Json]:
    """A note of the calls of steps that were stopped, whose results no agent was given."""
    acted = [
        r for r in records if r.took_effect and r.state != "dropped" and not r.copy_of
    ]
    stopped = {record.step for record in acted if record.is_unknown}
    lines = [
        f"- {r.about} {'may or may not have taken' if r.is_unknown else 'took'} effect."
        for r in acted
        if r.step in stopped
    ]
    note = "\n".join(["[A step was cut off after these calls.]", *lines])
    return [entry_json([Message("user", note)])] if lines else []


def values_so_far(state: RunState, plugins: PluginState, secrets: Secrets) -> Json:
    """What a turn leaves in the conversation's `vars` and plugins, if it ends here."""
    hidden: Json = secrets.hide(_changed_by_code(state, plugins))
    return hidden


def _changed_by_code(state: RunState, plugins: PluginState) -> Json:
    """Files are whole in it, as a reference holds only within this run."""
    before = state.past.values if state.past else {}
    with FileContents().in_use():
        now = {"plugins": plugins.save_all()}
        if state.vars is not None:
            now["vars"] = plain(state.vars)
        now = each_file(File.inline, now)
    return {name: v for name, v in now.items() if v != before.get(name, {})}


def _without_secrets(data: Json, secrets: Secrets) -> Json:
    def masked(value: Any) -> Any:
        return each_text(secrets.mask, value)

    values = {
        name: secrets.hide(value) if name in _READ_BY_CODE else masked(value)
        for name, value in data["values"].items()
    }
    return data | {"entries": masked(data["entries"]), "values": values}
