"""What a turn that ended without an answer adds to its conversation."""

from __future__ import annotations

from collections.abc import Sequence

from flowc_runtime.core.effects import Message
from flowc_runtime.core.past import Json, entry_json
from flowc_runtime.definitions.values import each_text, text
from flowc_runtime.durable.info import RunInfo
from flowc_runtime.durable.records import Record
from flowc_runtime.environment.secrets import without_placeholders

_LONGEST_RESULT = 500


def if_it_acted(info: RunInfo, records: Sequence[Record]) -> Json | None:
    """Its message, its calls and the values that it had set, or it might act again."""
    acted = [record for record in records if record.took_effect and not record.copy_of]
    if not acted:
        return None
    lines = ["(This turn ended without an answer, after these calls.)"]
    for record in acted:
        value = (record.outcome or {}).get("value")
        gave = f"gave: {text(value)[:_LONGEST_RESULT]}"
        outcome = "may or may not have taken effect." if record.is_unknown else gave
        lines.append(f"- {record.told} {outcome}")
    said = [Message("user", info.task or ""), Message("assistant", "\n".join(lines))]
    entries = each_text(without_placeholders, [entry_json([each]) for each in said])
    return {"agent": None, "entries": entries, "values": info.values_so_far}
