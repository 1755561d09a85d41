"""`flowc estimate`: no run passes its bounds, and plain shapes reach them."""

import json
import os
import random
from collections import Counter
from itertools import pairwise

import pytest

from flowc.analysis.bounds import defaults
from flowc.project.estimates import at_list_prices, most_calls, unbounded
from flowc_runtime import RunFailed
from flowc_runtime.agent import loop, model_calls
from flowc_runtime.core import runner
from flowc_runtime.definitions.settings import Budget
from flowc_runtime.definitions.steps import Agent
from flowc_runtime.teams import deep_research, magentic
from support.compiling import checked, workflow_of
from support.project import agent, graph
from support.random_graphs import OUTPUT, random_graph
from support.worst_model import BUDGET, PRICES, WorstModel

CASES = int(os.environ.get("FLOWC_TEST_CASES", "60"))
PAY = "support.world:pay"
COMMON = {
    "task": "go",
    "inputs": {"xs": {"items": {"enum": ["p", "q"]}, "minItems": 1, "maxItems": 3}},
    "prices": PRICES,
}


def bounds(spec, **files):
    found = at_list_prices(checked(spec, **files)[0])
    return found.fewest, most_calls(found)


def asked(name, **settings):
    return agent(name, prompt="go", **settings)


def routes(source, *ways):
    ways = [
        {"to": w} if isinstance(w, str) else dict(zip(["when", "to"], w)) for w in ways
    ]
    return {"from": source, "routes": ways}


def spent(spec, seed, malice, **files):
    """The model of a run that completed, or None."""
    workflow = workflow_of(spec, **files) if isinstance(spec, dict) else spec
    model = WorstModel(workflow, random.Random(seed), malice)
    try:
        model.run(workflow, xs=["p", "q", "p"][: 1 + 2 * (malice > 0)])
    except RunFailed:
        return None
    return model


TYPED = {"output": {"a": "boolean"}}
INNER = graph([asked("I", **TYPED)])
PLAIN = {
    "chain": (graph([asked("A"), asked("B")], "A>B"), 2, 2),
    "no prompts": (graph("AB", "A>B"), 2, 2),
    "repairs": (graph([agent("A", **TYPED)]), 1, 3),
    "retries": (graph([asked("A", retries=2, **TYPED)]), 1, 9),
    "kept once": (graph([asked("A", keepHistory=True)]), 1, 1),
    "kept in a loop": (
        graph(
            [asked("A", keepHistory=True, maxOutputTokens=50)],
            branches=[routes("A", ("visits.A == 3", "$end"), "A")],
        ),
        3,
        3,
    ),
    "fallback": (graph([asked("A", fallbackModels=["spare"])]), 1, 2),
    "items": (graph([asked("A", forEach="inputs.xs", **TYPED)]), 1, 9),
    "sliced": (graph([asked("A", forEach="inputs.xs[:2]")]), 0, 2),
    "parallel": (graph(list(map(asked, "ABCD")), "A>B A>C B>D C>D"), 4, 4),
    "routes": (
        graph(
            [asked("A", **TYPED), *map(asked, "BCDE")],
            "B>C C>E D>E",
            branches=[routes("A", ("A.a", "B"), "D")],
        ),
        3,
        6,
    ),
    "counted loop": (
        graph([asked("A")], branches=[routes("A", ("visits.A == 3", "$end"), "A")]),
        3,
        3,
    ),
    "review loop": (
        graph(
            [asked("Draft"), asked("Review", **TYPED), asked("Fix")],
            "Draft>Review Fix>Draft",
            branches=[routes("Review", ("Review.a and visits.Fix < 2", "Fix"), "$end")],
            output="{{ Draft }}",
        ),
        2,
        14,
    ),
    "tools": (
        graph(
            [asked("A", plugins=[PAY], maxToolRounds=3, **TYPED)],
            contextBudget={"strategy": "truncate"},
        ),
        1,
        7,
    ),
    "sub-workflow": (
        graph(
            [], steps=[{"name": "S", "workflow": "inner.json", "forEach": "inputs.xs"}]
        ),
        1,
        9,
    ),
}


@pytest.mark.parametrize("name", PLAIN)
def test_a_plain_shape_reaches_its_bound(name):
    spec, fewest, most = PLAIN[name]
    spec, inner = (s | COMMON | {"defaults": {"modelId": "m"}} for s in (spec, INNER))
    del inner["inputs"]
    assert bounds(spec, inner=inner) == (fewest, most)
    workflow = workflow_of(spec, inner=inner)
    runs = (spent(workflow, seed, 1) for seed in range(40))
    assert any(run and run.replies == most for run in runs)


def random_settings(rng, typed=True):
    settings = {"modelId": "m", "maxOutputTokens": rng.choice([20, 60, 400])}
    options = {
        "retries": 1,
        "fallbackModels": ["spare"],
        "plugins": [PAY],
        "keepHistory": True,
    }
    settings |= {k: v for k, v in options.items() if rng.random() < 0.2}
    if "plugins" in settings:
        settings["maxToolRounds"] = rng.randint(1, 4)
    return settings | ({"output": OUTPUT} if typed else {})


def random_budget(rng):
    options = {
        "maxInputTokens": rng.choice([1500, 3000]),
        "strategy": rng.choice(["summarize", "truncate"]),
        "summaryMaxTokens": 100,
    }
    chosen = {k: v for k, v in options.items() if rng.random() < 0.5}
    return BUDGET | chosen | {"historyWindowMessages": rng.choice([2, 4, 40])}


def random_flow(rng):
    while len((shape := random_graph(rng)).names) < 4:
        pass
    wiring, agents = shape.orchestration(), []
    for name in shape.names:
        ways = [*shape.edges.get(name, ()), *shape.routes.get(name, ())]
        is_tested = any(when for when, _ in ways)
        step = {"name": name, "maxVisits": 4, **random_settings(rng, is_tested)}
        if rng.random() < 0.4:
            step["prompt"] = "{{ task }} {{ inputs.xs | join(', ') }}"
        if not is_tested and rng.random() < 0.2:
            step["forEach"] = "inputs.xs"
        agents.append(step)
    for choice in wiring["conditionalEdges"]:
        if rng.random() < 0.6:
            test = rng.choice(
                ["and visits.{} < 2", "or visits.{} == 2", "or visits.{} > 2"]
            )
            choice["routes"][0]["when"] += " " + test.format(rng.choice(shape.names))
    if rng.random() < 0.3:
        agents[0] |= {"delegates": ["Helper"], "maxToolRounds": 2}
        agents.append({"name": "Helper", **random_settings(rng, False)})
    spec = {"workflowType": "Conditional", "agents": agents, "output": "done"}
    return spec | {"orchestration": wiring}


def random_team(rng):
    def member(name, **more):
        return {"name": name, **random_settings(rng, False), **more}

    kind = rng.choice(["Magentic", "Handoff", "DeepResearch"])
    spec = {"workflowType": kind, "agents": [member(name) for name in "ABC"]}
    if kind == "Magentic":
        manager = {"modelId": "m", "maxOutputTokens": 400, "maxStallCount": 1}
        return spec | {"manager": manager | {"maxRoundCount": rng.randint(1, 6)}}
    if kind == "Handoff":
        pairs = ["AB", "BC", *rng.sample(["AC", "BA", "CA"], rng.randint(0, 2))]
        for each in spec["agents"]:
            each |= {"maxVisits": 3, "maxToolRounds": 2}
        edges = [{"from": source, "to": target} for source, target in pairs]
        return spec | {"orchestration": {"startAgent": "A", "edges": edges}}
    names = ["Planner", "Researcher", "Critic", "Synthesizer"]
    roles = {name.lower(): member(name, keepHistory=False) for name in names}
    return {"workflowType": kind, "deepResearch": roles}


@pytest.mark.parametrize("make", [random_flow, random_team])
def test_no_run_passes_the_bounds(make):
    rng, seen = random.Random(0), Counter()
    while seen["specs"] < CASES:
        spec = make(rng) | COMMON | {"contextBudget": random_budget(rng)}
        if (sound := checked(spec)[0]) is None:
            seen["refused"] += 1
            assert seen["refused"] < 50 * CASES
            continue
        found, workflow = at_list_prices(sound), workflow_of(spec)
        seen["specs"] += 1
        seen["priced"] += not found.most.dollars.missing
        assert most_calls(found), unbounded(found)
        for seed, malice in enumerate([1, 0.7, 0]):
            if run := spent(workflow, seed, malice):
                shown = json.dumps(spec)
                assert found.fewest <= run.replies <= most_calls(found), shown
                assert run.dollars <= found.most.dollars.value, shown
                seen["runs"] += 1
                seen["summaries"] += any(c.purpose == "summary" for c in run.calls)
    assert seen["runs"] > CASES and min(seen["summaries"], seen["priced"]) > CASES / 8


def test_the_defaults_are_the_runtimes():
    budget, team = Budget(), magentic.__kwdefaults__ | deep_research.__kwdefaults__
    assert {k: v for k, v in vars(defaults).items() if k.isupper()}.items() >= {
        "MAX_VISITS": runner.MAX_VISITS,
        "MAX_TOOL_ROUNDS": Agent("A").max_tool_rounds,
        "MAX_REPAIRS": loop.MAX_REPAIRS,
        "SUMMARY_ATTEMPTS": model_calls.SUMMARY_ATTEMPTS,
        "HISTORY_TOKENS": budget.tokens,
        "HISTORY_MESSAGES": budget.history_window_messages,
        "TOOL_RESULT_TOKENS": budget.max_tool_result_tokens,
        "SUMMARY_TOKENS": budget.summary_max_tokens,
        "MAGENTIC_ROUNDS": team["max_rounds"],
        "MAGENTIC_STALLS": team["max_stalls"],
        "MAGENTIC_RESETS": team["max_resets"],
        "RESEARCH_ITERATIONS": team["max_iterations"],
        "CLARIFIER_TURNS": team["max_clarifier_turns"],
        "RESEARCH_WINDOW": team["window"],
    }.items()


@pytest.mark.parametrize(
    "settings, key",
    [
        ({"forEach": "inputs.any"}, "`inputs.any` may have any number of items"),
        ({"maxOutputTokens": None}, "maxOutputTokens"),
        ({"modelId": "my-own"}, "my-own has no known price"),
        ({"prompt": "{{ inputs.text }}"}, "`inputs.text` may be any length"),
        ({"plugins": [PAY]}, "maxInputTokens"),
    ],
)
def test_what_is_missing_is_named(settings, key):
    step = asked("A", modelId="m", maxOutputTokens=9) | settings
    inputs = {"any": ["integer"], "text": "string"}
    spec = graph([step], inputs=inputs, prices=PRICES)
    (cause,) = unbounded(at_list_prices(checked(spec)[0]))
    assert key in cause


def test_limits_cut_the_bounds():
    step = asked("A", modelId="m", maxOutputTokens=1000, forEach="inputs.any")
    spec = graph([step], inputs={"any": ["integer"]}, prices=PRICES)

    def most(**limits):
        found = at_list_prices(checked(spec | {"limits": limits})[0]).most
        return found.calls.value, round(found.dollars.value, 2)

    assert most(maxModelCalls=50) == (50, 0.53)
    assert most(maxModelCalls=50, maxCostUsd=0.2) == (50, 0.2)
    assert most(maxModelCalls=50, maxTotalTokens=10_000) == (50, 0.1)


def dollars(spec, **files):
    return at_list_prices(checked(spec | {"prices": PRICES}, **files)[0]).most.dollars


def test_a_sub_workflows_cost_limit_holds_if_passing_it_ends_the_run():
    inner = graph([asked("A", modelId="m")], limits={"maxCostUsd": 0.5})
    step = {"name": "S", "workflow": "inner.json"}
    assert dollars(graph([], steps=[step]), inner=inner).value == 0.5
    assert dollars(graph([], steps=[step | {"retries": 1}]), inner=inner).missing


def test_the_task_is_as_long_as_what_it_is_made_from():
    small = {"modelId": "m", "maxOutputTokens": 10}
    inputs = {"text": {"type": "string", "maxLength": 10_000}}
    taskless = graph([agent("A", **small)], inputs=inputs)
    del taskless["task"]
    assert 0.06 < dollars(taskless).value < 0.07

    # A delegate with inputs keeps its own task.
    inputs = {"n": "integer"}
    inner = graph([agent("A", **small)], inputs=inputs, task="long " * 200_000)
    boss = asked("Boss", delegates=["S"], maxToolRounds=1, **small)
    step = {"name": "S", "workflow": "inner.json", "maxVisits": 1}
    budget = {"contextBudget": {"maxInputTokens": 1000, "strategy": "truncate"}}
    inner |= {"contextBudget": {"strategy": "truncate", "maxInputTokens": 2_000_000}}
    assert dollars(graph([boss], steps=[step]) | budget, inner=inner).value > 1


def test_a_long_handoff_needs_no_deep_stack():
    names = [f"A{n}" for n in range(350)]
    spec = graph(names, " ".join(f"{a}>{b}" for a, b in pairwise(names)))
    del spec["orchestration"]["conditionalEdges"]
    spec["workflowType"], spec["limits"] = "Handoff", {"maxModelCalls": 500}
    assert bounds(spec) == (1, 500)


def test_a_limit_below_the_fewest_replies_is_pointed_out(project):
    spec = graph([asked("A"), asked("B")], "A>B", limits={"maxModelCalls": 1})
    said = project.flowc("estimate", project.write("job.yaml", spec)).stdout
    assert "No run can complete: raise `limits.maxModelCalls`." in said


def test_the_command(project):
    step = asked("A", modelId="m", maxOutputTokens=100, **TYPED)
    project.write("job.yaml", graph([step], prices={"m": {"input": 0, "output": 1000}}))
    project.model.script = lambda request: {"a": True}
    project.run("job.yaml")
    said = project.flowc("estimate", "job.yaml", "--max-calls", "3").stdout
    assert "A       1 to 3   $0.30      1 answer + 2 repairs" in said
    assert "the median cost was $0.010" in said
    over = project.flowc("estimate", "job.yaml", "--json", "--max-cost", "0.25", code=1)
    assert over.json == {
        "modelCalls": {"min": 1, "max": 3},
        "costUsd": {"max": 0.3, "typical": 0.01},
        "unbounded": [],
    }
    assert "can cost $0.30, and --max-cost is 0.25" in over.stderr
