"""Random specs in which money moves, and the edits that a person might make to them."""

from dataclasses import dataclass, field
from itertools import count

TRANSFER, PAY = "support.world:transfer", "support.world:pay"
KINDS = ("gate", "tool", "items", "parallel", "inner", "plain")


@dataclass
class Block:
    kind: str
    name: str
    settings: dict = field(default_factory=dict)
    words: str = "Do it."
    threshold: int = 5
    needs_approval: bool = False
    parts: list = field(default_factory=list)

    def walk(self):
        yield self
        for part in self.parts:
            yield from part.walk()


def random_blocks(rng, numbers=None, depth=0):
    numbers = numbers or count()
    blocks = []
    for _ in range(rng.randint(2, 3) if depth < 2 else 1):
        kind = rng.choice(KINDS if depth < 2 else KINDS[:3])
        block = Block(kind, f"B{next(numbers)}", needs_approval=rng.random() < 0.5)
        if kind in ("tool", "inner", "plain"):
            block.settings["retries"] = rng.choice([0, 0, 1, 2])
            if rng.random() < 0.3:
                block.settings["timeoutSeconds"] = rng.choice([1, 2, 4])
        if kind in ("tool", "inner", "plain", "items"):
            block.settings["continueOnError"] = rng.random() < 0.3
        if kind == "items":
            block.settings["maxParallel"] = rng.choice([1, 2, 8])
        if kind in ("parallel", "inner"):
            block.parts = random_blocks(rng, numbers, depth + 1)
        blocks.append(block)
    return blocks


def edit(rng, blocks):
    block = rng.choice([each for top in blocks for each in top.walk()])
    match rng.choice(["words", "threshold", "approval", "limit"]):
        case "words":
            block.words += " Be exact."
        case "threshold":
            block.threshold = rng.choice([0, 5, 10])
        case "approval":
            block.needs_approval = not block.needs_approval
        case "limit" if "retries" in block.settings:
            block.settings["retries"] = rng.choice([0, 1, 2])
            block.settings["timeoutSeconds"] = rng.choice([1, 4, 50])


def specs_of(blocks):
    """The spec, and its sub-workflows by the stems of their files."""
    files = {}
    return _Writer(files).spec(blocks), files


class _Writer:
    def __init__(self, files):
        self.files = files
        self.agents, self.steps, self.edges, self.routes = [], [], [], []

    def spec(self, blocks):
        last = self.mark("Start")
        for block in blocks:
            last = self.add(block, last)
        wiring = {"edges": self.edges, "conditionalEdges": self.routes}
        return {
            "workflowType": "Conditional",
            "inputs": {"to": ["string"]},
            "task": "Pay them.",
            "agents": self.agents or None,
            "steps": self.steps,
            "orchestration": {"startAgent": "Start", **wiring},
            "output": "done",
        }

    def mark(self, name, *after):
        step = {"name": name, "function": TRANSFER, "with": {"at": name}}
        return self.step(step | {"readOnly": True}, *after)

    def step(self, step, *after):
        is_agent = not step.keys() & {"function", "workflow", "ask"}
        (self.agents if is_agent else self.steps).append(step)
        self.edges += [{"from": source, "to": step["name"]} for source in after]
        return step["name"]

    def add(self, block, after):
        name = block.name
        step = {"name": name, **block.settings}
        agent = step | {"instructions": block.words}
        match block.kind:
            case "plain":
                return self.step(agent, after)
            case "tool":
                gated = ["pay"] * block.needs_approval
                tools = {"prompt": "Pay.", "plugins": [PAY], "approveTools": gated}
                return self.step(agent | tools, after)
            case "items":
                each = {"forEach": "inputs.to", "with": {"who": "{{ item }}"}}
                return self.step(step | each | {"function": TRANSFER}, after)
            case "inner":
                self.files[name] = _Writer(self.files).spec(block.parts)
                given = {"workflow": f"{name}.json", "with": {"to": "{{ inputs.to }}"}}
                return self.step(step | given, after)
            case "parallel":
                fork = self.mark(f"{name}Fork", after)
                ends = [self.add(part, fork) for part in block.parts]
                return self.mark(f"{name}Join", *ends)
        return self.gate(block, agent, after)

    def gate(self, block, agent, after):
        name, gate, pay = block.name, f"{block.name}Gate", f"{block.name}Pay"
        self.step(agent | {"output": {"total": "integer", "who": "string"}}, after)
        self.step({"name": gate, "ask": "Pay?", "choices": ["approve", "deny"]})
        who = {"who": f"{{{{ {name}.who }}}}"}
        self.step({"name": pay, "function": TRANSFER, "with": who})
        end = self.mark(f"{name}End", pay)
        over = {"when": f"{name}.total > {block.threshold}", "to": gate}
        approved = {"when": f'{gate} == "approve"', "to": pay}
        self.routes.append({"from": name, "routes": [over, {"to": pay}]})
        self.routes.append({"from": gate, "routes": [approved, {"to": end}]})
        return end
