"""A fan-out against limits that no contender is told of."""

from contenders.workloads import LIMITED_CALLS, LIMITED_IDEAL_SECONDS, answer_of
from table import Row

LIMITS = {
    "atonce-5": "5 at once",
    "told-10": "10 a second, with `retry-after-ms`",
    "bare-10": "10 a second, bare",
}


def limits(bench):
    """One run each: it is long, and the server's clock sets its time."""
    for model, limit in LIMITS.items():
        finished, refused, walls = {}, {}, {}
        for name in bench.pythons:
            with bench.worker(name) as run:
                run("chain", 1, answer_of("A0"))
                cost = run("limited", model, None)
            finished[name] = cost["result"].count(answer_of("A0"))
            refused[name] = sum(call == "429" for call, _ in cost["calls"])
            walls[name] = cost["wall"]
        whole = [name for name in walls if finished[name] == LIMITED_CALLS]
        lost = LIMITED_CALLS - finished["flowc"]
        yield Row(f"{limit}: items finished", _cells(finished), lost, 0, "lost")
        yield Row(f"{limit}: 429s drawn", _cells(refused), refused["flowc"], 30)
        times = {name: f"{walls[name]:.1f}" for name in whole}
        ratio = walls["flowc"] / LIMITED_IDEAL_SECONDS
        yield Row(f"{limit}: time for all (s)", times, ratio, 1.15, "of the ideal")


def _cells(counts):
    return {name: str(count) for name, count in counts.items()}
