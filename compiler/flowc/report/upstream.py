"""The earlier answers that an agent without `prompt` was sent."""

from __future__ import annotations

from flowc.diagnostics import counted
from flowc.project.visits import Visit
from flowc.report.activities import Activity, shown
from flowc.report.timeline import Row


def answers_sent(rows: dict[Visit, Row]) -> dict[Visit, Activity]:
    """The answers directly before are shown whole, and the rest only counted.

    To show them all at every step would make the page grow with the square of the run.
    """
    bits = {visit: 1 << number for number, visit in enumerate(rows)}
    upstream: dict[Visit, int] = {}
    notes = {}
    for visit, row in rows.items():
        upstream[visit] = 0
        direct = [one for one in visit.after if one.status == "completed"]
        for one in visit.after:
            upstream[visit] |= upstream[one] | (bits[one] * (one.status == "completed"))
        if row.sees_upstream and (total := upstream[visit].bit_count()):
            note = Activity(
                "note", f"Also sent: {counted(total, 'answer')}", visit.start
            )
            note.texts = {f"From {rows[one].name}": shown(one.value) for one in direct}
            if further := total - len(direct):
                note.facts.append(f"{further:,} from further back, under their steps")
            if row.count("trim"):
                note.facts.append("before trimming")
            notes[visit] = note
    return notes
