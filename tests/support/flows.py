"""Hand-written workflows for tests of the runtime."""

import json

from flowc_runtime import Record, Workflow
from flowc_runtime.core.effects import Call, Reply, Tool


def workflow_of(flow, *steps, **settings):
    """`flow(run)` is the control flow."""
    settings = {"inputs": Record, "task": "THE-TASK", **settings}
    settings.setdefault("default_model", "gpt-4")
    return Workflow("job", lambda run, inputs: flow(run), steps=steps, **settings)


def tool(name, description=""):
    return Tool(name, description, {"type": "object", "properties": {}}, name)


def calling(*names, said="", **arguments):
    """A reply that calls each of these tools with these arguments."""
    calls = (Call(f"c{n}", name, json.dumps(arguments)) for n, name in enumerate(names))
    return Reply(said, tuple(calls))


def results_in(call):
    return [message.content for message in call.messages if message.role == "tool"]


def assert_distinct_keys(world):
    keys = [effect.key.text for effect in world.performed]
    assert len(set(keys)) == len(keys)
