"""How the cost of `flowc batch` grows with its rows."""

import csv
import shutil
import sys
from pathlib import Path

from bench import expect
from contenders.workloads import answer_of
from table import Row, short

SIZES = 10_000, 100_000
TARGET, MOST_MEGABYTES = 12, 300
SPEC = """\
workflowType: Sequential
inputs: {ticket: string}
task: "{{ inputs.ticket }}"
agents: [{name: A0, instructions: You are A0., modelId: now}]
"""


def batches(bench):
    """One process for each size, with a model call for each row. Then the same again."""
    folder, flowc = bench.folder, Path(sys.executable).with_name("flowc")
    (folder / "tickets.yaml").write_text(SPEC)
    command = flowc, "batch", "tickets.yaml", "rows.csv", "-o", "out.csv", "-q"
    first, again = [], []
    for size in SIZES:
        shutil.rmtree(folder / ".flowc", ignore_errors=True)
        with (folder / "rows.csv").open("w") as file:
            file.write("id,ticket\n")
            file.writelines(f"{n},Order {n} was charged twice.\n" for n in range(size))
        for costs, calls in ((first, size), (again, 0)):
            costs.append(cost := bench.process(*command))
            expect(len(cost.pop("calls")) == calls, f"it did not make {calls} calls")
            _check_results(folder / "out.csv", size)
    for name, (small, large) in (("A batch", first), ("The same again", again)):
        measure = f"{name}, {SIZES[0]:,} → {SIZES[1]:,} rows"
        cells = {"flowc": f"{short(small['cpu'])} → {short(large['cpu'])}"}
        ratio = large["cpu"] / small["cpu"]
        yield Row(f"{measure}, CPU (s)", cells, ratio, TARGET, "times")
        low, high = small["memory"] / 1e6, large["memory"] / 1e6
        cells = {"flowc": f"{short(low)} → {short(high)}"}
        yield Row(f"{measure}, memory (MB)", cells, high, MOST_MEGABYTES, "MB")
    stored = [path for path in (folder / ".flowc").rglob("*") if path.is_file()]
    megabytes = sum(path.stat().st_size for path in stored) / 1e6
    cells = {"flowc": f"{short(megabytes)} MB"}
    yield Row(f"The store after {SIZES[1]:,} rows", cells, len(stored), 5, "files")


def _check_results(path, size):
    with path.open(encoding="utf-8-sig", newline="") as file:
        rows = enumerate(csv.DictReader(file))
        right = sum(
            (r["id"], r["output"]) == (str(n), answer_of("A0")) for n, r in rows
        )
    expect(right == size, f"{right} of {size} rows have their result")
