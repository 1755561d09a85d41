from __future__ import annotations

import json
import sys
from pathlib import Path
from statistics import median

import click

from flowc.analysis.bounds.visits import Estimate
from flowc.diagnostics import counted
from flowc.project import estimates
from flowc.project.loading import BadUse, module_path, require
from flowc.project.tables import table
from flowc_runtime.cli.flags import store_option
from flowc_runtime.cli.stores import open_store
from flowc_runtime.cli.streams import harmless
from flowc_runtime.definitions.usage import format_cost
from flowc_runtime.durable.store import StoreError

_MOST_CAUSES = 12


@click.command("estimate")
@click.argument("spec", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option(
    "--max-calls",
    type=click.IntRange(0),
    metavar="N",
    help="Exit 1 if a run can pay for more replies.",
)
@click.option(
    "--max-cost",
    type=click.FloatRange(0),
    metavar="USD",
    help="Exit 1 if a run can cost more.",
)
@click.option("--json", "as_json", is_flag=True, help="Print the totals as JSON.")
@store_option
def command(
    spec: Path,
    max_calls: int | None,
    max_cost: float | None,
    as_json: bool,
    store: str | None,
) -> None:
    """Print the fewest and the most model replies that a run of SPEC can pay for."""
    found = estimates.at_list_prices(require(spec))
    costs = _recorded_costs(spec, store)
    calls = estimates.most_calls(found)
    dollars = estimates.most_dollars(found)
    if as_json:
        data = {
            "modelCalls": {"min": found.fewest, "max": calls},
            "costUsd": {"max": dollars, "typical": median(costs) if costs else None},
            "unbounded": estimates.unbounded(found),
        }
        click.echo(json.dumps(data))
    else:
        click.echo(harmless("\n".join(_lines(found, costs))).encode())
    faults = []
    if max_calls is not None and (calls is None or calls > max_calls):
        count = "any number of" if calls is None else f"{calls:,}"
        faults.append(f"can pay for {count} replies, and --max-calls is {max_calls}")
    if max_cost is not None and not (dollars is not None and dollars <= max_cost):
        cost = "any amount" if dollars is None else format_cost(dollars)
        faults.append(f"can cost {cost}, and --max-cost is {max_cost:g}")
    for fault in faults:
        click.echo(f"error: a run of {spec} {fault}", err=True)
    sys.exit(1 if faults else 0)


def _recorded_costs(spec: Path, folder: str | None) -> list[float]:
    own = {spec.resolve(), module_path(spec).resolve()}
    try:
        store = open_store(folder)
        runs = store.runs(status="completed")
    except StoreError as error:
        raise BadUse(f"{error}.") from None
    costs = (run.usage.cost_usd for run in runs if store.origin(run).resolve() in own)
    return [cost for cost in costs if cost is not None]


def _lines(found: Estimate, costs: list[float]) -> list[str]:
    in_all = estimates.calls_in_words(found)
    rows = [
        ("STEP", "REPLIES", "MOST COST", "THE MOST COMES FROM"),
        *estimates.rows(found),
        ("In all", in_all, estimates.dollars_in_words(found.most.dollars), ""),
    ]
    lines = [table(rows)]
    if found.fewest > found.most.calls.value:
        lines += ["", "No run can complete: raise `limits.maxModelCalls`."]
    if costs:
        runs = counted(len(costs), "completed run")
        middle, highest = format_cost(median(costs)), format_cost(max(costs))
        lines += [
            "",
            f"In {runs}, the median cost was {middle}, and the highest {highest}.",
        ]
    if causes := estimates.unbounded(found):
        lines += ["", "There is no bound, because:"]
        lines += (f"  - {cause}" for cause in causes[:_MOST_CAUSES])
        if more := len(causes[_MOST_CAUSES:]):
            lines.append(f"  - and {more} more, which --json lists")
        limits = []
        if found.most.calls.missing:
            limits.append("`limits.maxModelCalls`")
        if found.most.dollars.missing:
            limits.append("`limits.maxCostUsd`")
        lines.append(f"Or bound the whole run with {' and '.join(limits)}.")
    return lines
