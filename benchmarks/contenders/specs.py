"""flowc's spec for each workload. A setting that is not here has its default."""

from itertools import pairwise
from pathlib import Path

import yaml
from workloads import (
    LOOP_MODEL,
    LOOP_ROUNDS,
    PARALLEL_MODEL,
    TASK,
    UNEVEN,
    instructions,
    names,
)

PREVIOUS = "{{ previous }}"
VERDICT = {"good": "boolean", "reason": "string"}


def write(workload, size):
    path = Path(f"{workload}_{size}.yaml".replace("-", "_"))
    spec = {"workflowType": "Sequential", "task": TASK} | globals()[workload](size)
    path.write_text(yaml.safe_dump(spec, sort_keys=False))
    return path


def _agent(name, model="now", **more):
    return {"name": name, "instructions": instructions(name), "modelId": model, **more}


def _graph(agents, edges, choices=()):
    wiring = {
        "startAgent": agents[0]["name"],
        "edges": [{"from": source, "to": target} for source, target in edges],
        "conditionalEdges": [
            {"from": source, "routes": [{"when": f"{source}.good", "to": a}, {"to": b}]}
            for source, a, b in choices
        ],
    }
    return {"agents": agents, "orchestration": wiring}


def chain(size):
    return {"agents": [_agent(name, prompt=PREVIOUS) for name in names(size)]}


def conversation(size):
    return {"agents": [_agent(name) for name in names(size)]}


def trimmed_tools(size):
    plugins = ["workloads:look_up"]
    agent = _agent("A0", f"tools-{size}", plugins=plugins, maxToolRounds=size)
    return {"agents": [agent]}


def tools(size):
    """The window is widened, so that flowc sends the same history as the others."""
    return trimmed_tools(size) | {"contextBudget": {"historyWindowMessages": 2 * size}}


def long_loop(_):
    plugins = ["workloads:look_up_long"]
    return {
        "agents": [_agent("A0", LOOP_MODEL, plugins=plugins, maxToolRounds=LOOP_ROUNDS)]
    }


def parallel(size):
    return {
        "workflowType": "Concurrent",
        "agents": [_agent(name, PARALLEL_MODEL) for name in names(size)],
        "orchestration": {"concurrent": {"participantAgents": names(size)}},
    }


def stream(model):
    return {"agents": [_agent("A0", model)]}


def uneven(_):
    agents = [_agent(name, model, prompt=PREVIOUS) for name, model in UNEVEN.items()]
    agents[-1]["prompt"] = "{{ A2 }}\n{{ B2 }}"
    branches = (["Start", f"{b}1", f"{b}2", "Join"] for b in "AB")
    return _graph(agents, [edge for branch in branches for edge in pairwise(branch)])


def items(_):
    agent = _agent("A0", forEach="inputs.pages", prompt="{{ item }}")
    return {"inputs": {"pages": ["string"]}, "agents": [agent]}


def limited(model):
    spec = items(0)
    spec["agents"][0]["modelId"] = model
    return spec


def service(_):
    """A tool round, parallel branches and a timer: all that starts a task."""
    agents = [_agent("A0", "tools-1", plugins=["workloads:look_up"]), _agent("A1")]
    return parallel(2) | {"agents": agents, "limits": {"timeoutSeconds": 60}}


def _blocks(size, wire):
    """Blocks of four agents in a row. The last of each reads its first, and A0."""
    steps, agents, edges, choices = names(size), [], [], []
    for at in range(0, size, 4):
        a, b, c, d = steps[at : at + 4]
        prompt = f"{{{{ {a}.reason }}}} {{{{ A0.reason }}}}"
        agents += [_agent(a, output=VERDICT), _agent(b), _agent(c, output=VERDICT)]
        agents.append(_agent(d, prompt=prompt))
        plain, chosen = wire(a, b, c, d)
        edges += plain + [(d, following) for following in steps[at + 4 : at + 5]]
        choices += chosen
    return _graph(agents, edges, choices)


def routes(size):
    return _blocks(size, lambda a, b, c, d: ([(b, d), (c, d)], [(a, b, c)]))


def diamonds(size):
    return _blocks(size, lambda a, b, c, d: ([(a, b), (a, c), (b, d), (c, d)], []))


def loops(size):
    return _blocks(size, lambda a, b, c, d: ([(a, b), (b, c)], [(c, d, b)]))
