"""Random graphs run exactly as a small reference scheduler says, whatever the timing."""

import asyncio
import json
import os
import random
import re
from collections import Counter

import pytest

from flowc.codegen.module import generate
from flowc_runtime import StepFailed
from flowc_runtime.core.errors import EffectFailed
from flowc_runtime.core.scheduler import AFTER_RESULTS
from flowc_runtime.core.state import RunState
from flowc_runtime.flow.execute import execute
from support.compiling import checked, imported
from support.fake_effects import FakeEffects, seen
from support.random_graphs import OUTPUT, random_graph

GRAPHS = int(os.environ.get("FLOWC_TEST_CASES", "100"))


class Reference:
    """A step starts once it is led to and nothing under way can still lead to it."""

    def __init__(self, graph):
        self.graph, self.running = graph, {}
        self.led_to = {name: set() for name in graph.first}
        self.ended_by = None
        self.visits = Counter()

    def reaches(self, start, goal, barred=lambda source, target: False):
        found, waiting = set(), [start]
        while waiting:
            source = waiting.pop()
            new = {
                t for t in self.graph.targets(source) - found if not barred(source, t)
            }
            found |= new
            waiting += new
        return goal in found

    def dominates(self, head, step):
        return head == step or not any(
            first == step or self.reaches(first, step, lambda _, t: t == head)
            for first in self.graph.first
            if first != head
        )

    def may_lead(self, other, step):
        def repeats_a_loop_around_step(source, head):
            inside = step in (head, source) or self.reaches(
                step, source, lambda _, t: t == head
            )
            return (
                self.dominates(head, source) and self.dominates(head, step) and inside
            )

        return other != step and self.reaches(other, step, repeats_a_loop_around_step)

    def start_ready(self):
        active = {*self.running, *self.led_to}
        ready = [s for s in self.led_to if not any(self.may_lead(o, s) for o in active)]
        ends = self.graph.ends
        if ending := [
            step for step in self.graph.names if step in ends and step in ready
        ]:
            self.ended_by = min(ending, key=lambda step: ends[step] != "fail")
            return
        for step in ready:
            self.running[step] = self.led_to.pop(step)

    def finish(self, step, value):
        self.visits[step] += 1
        upstream = self.running.pop(step)
        upstream |= {f"{step} {self.visits[step]}"} if value else set()
        for target in self.graph.taken(step, value):
            self.led_to.setdefault(target, set()).update(upstream)


def spec_of(graph):
    output = {**OUTPUT, "id": "string"}
    return {
        "workflowType": "Conditional",
        "task": "go",
        "defaults": {"output": output, "maxVisits": 1000},
        "contextBudget": {"historyWindowMessages": 10**6, "maxInputTokens": 10**9},
        "agents": [graph.agent(name) for name in graph.names if name not in graph.ends],
        "steps": [{"name": name, kind: name} for name, kind in graph.ends.items()],
        "orchestration": graph.orchestration(),
        "output": "done",
    }


async def drive(workflow, graph, answers, timing):
    """Lets one call finish at a time, and returns what each visit saw."""
    reference, in_flight, saw = Reference(graph), {}, {}

    def script(call):
        assert call.path[0] not in in_flight
        in_flight[call.path[0]] = (call, asyncio.get_running_loop().create_future())
        return in_flight[call.path[0]][1]

    effects = FakeEffects(script)
    state = RunState("r", effects, effects.events.append)
    run = asyncio.create_task(execute(workflow, workflow.inputs(), None, state))
    for _ in range(60):
        await state.scheduler.turn(AFTER_RESULTS)
        reference.start_ready()
        assert in_flight.keys() == reference.running.keys()
        if winner := reference.ended_by:
            if graph.ends[winner] == "return":
                assert run.result().output == winner
            else:
                assert isinstance(run.exception(), StepFailed)
                assert run.exception().reason == winner
            assert all(reply.cancelled() for _, reply in in_flight.values())
            return None  # How far the others got is a matter of timing.
        if not in_flight:
            assert run.result().output == "done" and not reference.led_to
            return saw
        step = timing.choice(sorted(in_flight))
        call, reply = in_flight.pop(step)
        visit = f"{step} {reference.visits[step] + 1}"
        saw[visit] = re.findall(r'"id": "(.*?)"', seen(call))
        assert sorted(saw[visit]) == sorted(reference.running[step])
        rng = random.Random(f"{answers} {visit}")
        value = {
            "a": rng.random() < 0.5,
            "b": rng.random() < 0.5,
            "k": rng.choice("xyz"),
        }
        if step in graph.on_error and rng.random() < 0.4:
            reference.finish(step, None)
            reply.set_result(EffectFailed("down"))
        else:
            reference.finish(step, value)
            reply.set_result(json.dumps({**value, "id": visit}))
    run.cancel()
    return None


@pytest.mark.parametrize("seed", range(4))
def test_random_graphs_follow_the_reference(seed):
    rng, shapes, ends_early = random.Random(seed), Counter(), seed % 2
    wanted = ["Graph()", "while", "match step", "parallel", "skip"]
    wanted += ["early_return", "run.failure", "except"] * ends_early
    while shapes["all"] < GRAPHS:
        graph = random_graph(rng, ends_early)
        result, problems = checked(spec_of(graph))
        if problems.has_errors or len(graph.names) < 3:
            continue
        code = generate(result)
        shapes.update(["all", *(word for word in wanted if word in code)])
        workflow = imported(code).workflow
        for answers in range(3):
            try:
                first, second = (
                    asyncio.run(drive(workflow, graph, answers, rng)) for _ in "12"
                )
                assert first == second or None in (first, second)
            except AssertionError as error:
                error.add_note(f"{graph}\n{code}")
                raise
    assert all(
        shapes[word] for word in wanted
    ), "the graphs no longer cover every shape"
