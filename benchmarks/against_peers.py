"""The measures that compare flowc with the others."""

import sys
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from statistics import median

from bench import CONTENDERS, expect, expect_same_calls
from contenders.workloads import CRITICAL_PATH_SECONDS, WORD, answer_of, names
from table import Row, short

PEERS = ("agent_framework", "langgraph")
FLOWC = Path(sys.executable).with_name("flowc")


def in_turn(bench, trials):
    """One warm-up and then the samples, each contender taking its turn in each round."""
    rounds = [
        {name: trial() for name, trial in trials.items()}
        for _ in range(1 + bench.samples)
    ]
    for costs in rounds:
        expect_same_calls({name: cost["calls"] for name, cost in costs.items()})
    return lambda key, scale: {
        name: scale * median(costs[name][key] for costs in rounds[1:])
        for name in trials
    }


def race(bench, *work):
    with ExitStack() as stack:
        runs = {name: stack.enter_context(bench.worker(name)) for name in bench.pythons}
        trials = {name: partial(run, *work) for name, run in runs.items()}
        return in_turn(bench, trials)


def row(measure, figures, target, base=None, basis="of the best peer"):
    cells = {name: short(figure) for name, figure in figures.items()}
    base = base or min(figures[peer] for peer in PEERS)
    return Row(measure, cells, figures["flowc"] / base, target, basis)


def steps(bench):
    costs = race(bench, "chain", 100, answer_of("A99"))
    yield row("CPU per step, chain of 100 (ms)", costs("cpu", 1000 / 100), 0.4)
    costs = race(bench, "conversation", 40, answer_of("A39"))
    yield row("CPU per step, 40 with full history (ms)", costs("cpu", 1000 / 40), 0.4)


def tools(bench):
    costs = race(bench, "tools", 40, answer_of("A0"))
    yield row("CPU per tool round, 40 rounds (ms)", costs("cpu", 1000 / 40), 0.4)


def parallel(bench):
    costs = race(bench, "parallel", 200, "".join(map(answer_of, names(200))))
    yield row("200 parallel agents at 200 ms, wall (ms)", costs("wall", 1000), 0.6)


def chunks(bench):
    for mode, words in (("burst", "in a burst"), ("paced", "1 ms apart")):
        costs = race(bench, "stream", f"{mode}-1000", "|".join([WORD] * 1000))
        yield row(f"CPU per chunk, 1,000 {words} (µs)", costs("cpu", 1000), 0.3)


def uneven(bench):
    walls = race(bench, "uneven", 0, answer_of("Join"))("wall", 1000)
    path = 1000 * CRITICAL_PATH_SECONDS
    yield row("Uneven branches, wall (ms)", walls, 1.05, path, "of the critical path")


def _spec(bench, workload, size):
    code = f"import sys; sys.path[0] = {str(CONTENDERS)!r}; import specs; "
    code += f"print(specs.write({workload!r}, {size}).stem)"
    return bench.process(sys.executable, "-c", code)["result"].strip()


def process(bench):
    stem = _spec(bench, "conversation", 3)
    bench.process(FLOWC, "build", f"{stem}.yaml")

    def trial(name):
        peer = CONTENDERS / f"with_{name}.py"
        script = f"{stem}_flow.py" if name == "flowc" else peer
        cost = bench.process(bench.pythons[name], script)
        right = cost["result"].strip() == answer_of("A2").strip()
        expect(right, f"{name} printed {cost['result']!r}")
        return cost

    costs = in_turn(bench, {name: partial(trial, name) for name in bench.pythons})
    yield row("3-agent process, wall (ms)", costs("wall", 1000), 1)
    yield row("3-agent process, peak memory (MB)", costs("memory", 1e-6), 1)


def commands(bench):
    stem = _spec(bench, "routes", 20)

    def flowc(command):
        (bench.folder / f"{stem}_flow.py").unlink(missing_ok=True)
        return bench.process(FLOWC, command, f"{stem}.yaml")

    def sdk():
        return bench.process(bench.pythons["openai"], "-c", "import openai")

    for command, target in (("check", 0.5), ("build", 1)):
        trials = {"flowc": partial(flowc, command), "openai": sdk}
        walls = in_turn(bench, trials)("wall", 1000)
        measure = f"`flowc {command}`, 20 agents (ms)"
        yield row(measure, walls, target, walls["openai"], "of `import openai`")
