"""What generated control flow relies on: items, retries, limits, routes and joins."""

import asyncio
import dataclasses
import json
from importlib.resources import files

import pytest

import flowc_runtime
from flowc.codegen.names import snake
from flowc.ir.spec import DEFAULT_MODEL
from flowc_runtime import (
    Agent,
    Budget,
    LimitReached,
    McpServer,
    RunFailed,
    StepFailed,
)
from flowc_runtime.core.effects import Reply
from flowc_runtime.core.errors import EffectFailed
from flowc_runtime.core.runner import MAX_VISITS
from support.compiling import workflow_of
from support.fake_effects import FakeEffects, in_turn, seen
from support.project import agent, graph

DOWN = EffectFailed("the server is down")
NEVER = lambda call: asyncio.Event().wait()


def run(spec, script=None, others=None, files=None, **inputs):
    effects = FakeEffects(script) if script else FakeEffects()
    effects.others = others
    effects.result = effects.run(workflow_of(spec, **(files or {})), **inputs)
    return effects


def test_items_slide_and_keep_their_order():
    last_is_in = asyncio.Event()

    async def script(call):
        if seen(call) == "0":
            await last_is_in.wait()
        if seen(call) == "4":
            last_is_in.set()
        return f"<{seen(call)}>"

    worker = agent("W", forEach="[0, 1, 2, 3, 4]", maxParallel=2, prompt="{{ item }}")
    assert run(graph([worker]), script).result.output == [f"<{n}>" for n in range(5)]


def test_an_item_without_a_prompt_follows_what_is_upstream():
    effects = run(graph(["A", agent("W", forEach="['x']")], "A>W"))
    assert seen(effects.to("W")[0]) == "the task\n\n[A]\nA says hi\n\n[Your item]\nx"


def test_a_function_under_for_each_is_given_the_item():
    step = {"name": "F", "function": "json:dumps", "forEach": "inputs.items"}
    spec = graph([], steps=[step], inputs={"items": ["integer"]})
    assert run(
        spec, others=lambda call: call.args[0] * 2, items=[1, 2]
    ).result.output == ["2", "4"]
    assert run(spec, items=[]).result.output == []


def test_a_function_that_returns_the_wrong_type_fails_its_step():
    step = {"name": "F", "function": "json:dumps", "output": {"n": "integer"}}
    with pytest.raises(StepFailed, match="F failed: .*wrong type: n: "):
        run(graph([], steps=[step]), others=lambda call: {"n": "1"})


def test_retries_have_keys_of_their_own():
    effects = run(graph([agent("A", retries=2)]), in_turn(DOWN, DOWN, "fine"))
    assert [call.key.text for call in effects.calls] == [
        "A#1:turn1",
        "A#1~1:turn1",
        "A#1~2:turn1",
    ]
    assert effects.result.output == "fine"


def test_a_failed_step_cancels_its_siblings():
    with pytest.raises(StepFailed, match="B failed: the server is down"):
        run(
            graph("SABJ", "S>A S>B A>J B>J"),
            lambda c: {"A": NEVER, "B": lambda _: DOWN}.get(c.path[0], str)(c),
        )


def test_a_time_out_can_be_gone_past():
    agents = [
        agent("A", timeoutSeconds=0.01, continueOnError=True),
        agent("B", prompt="{{ A | default('late') }}"),
    ]
    effects = run(
        graph(agents, "A>B"),
        lambda call: NEVER(call) if call.path == ("A",) else seen(call),
    )
    assert effects.result.output == "late"


def test_a_step_that_fails_in_a_later_pass_becomes_undefined():
    agents = [
        agent("A", continueOnError=True),
        agent("B", prompt="{{ A | default('gone') }}"),
    ]
    routes = [{"when": "visits.B < 2", "to": "A"}, {"to": "$end"}]
    spec = graph(agents, "A>B", branches=[{"from": "B", "routes": routes}])
    effects = run(spec, in_turn("first", "b", DOWN, "b"))
    assert [seen(call) for call in effects.to("B")] == ["first", "gone"]
    assert [event.to for event in effects.of_type("route_chosen")] == ["A", "$end"]


@pytest.mark.parametrize(
    "limits", [{"maxModelCalls": 1}, {"maxTotalTokens": 10}, {"maxTotalTokens": 15}]
)
def test_a_limit_is_not_a_failure_to_go_past(limits):
    spec = graph(
        ["A", agent("B", continueOnError=True, retries=3)],
        "A>B",
        limits=limits,
        output="done",
    )
    with pytest.raises(LimitReached, match=next(iter(limits))):
        run(spec)


def test_the_run_has_a_deadline():
    with pytest.raises(LimitReached, match="timed out"):
        run(graph("A", settings={"timeout": "0.01"}), NEVER)


def test_max_parallel_bounds_the_calls_in_flight():
    flying, most = set(), []

    async def script(call):
        flying.add(call.key.text)
        await asyncio.sleep(0)
        most.append(len(flying))
        flying.remove(call.key.text)
        return "ok"

    run(
        graph([agent("W", forEach="[1, 2, 3, 4, 5]")], limits={"maxParallel": 2}),
        script,
    )
    assert max(most) == 2


def test_a_sub_workflows_own_limit_fails_only_its_step():
    inner = graph("AB", "A>B", limits={"maxModelCalls": 1})
    step = {"name": "T", "workflow": "inner.yaml", "continueOnError": True}
    effects = run(
        graph([], steps=[step], output="{{ T | default('over') }}"),
        files={"inner": inner},
    )
    assert (effects.result.output, effects.result.usage.model_calls) == ("over", 1)


def test_a_sub_workflows_bounds_hold_for_its_inputs():
    inner = graph("A", inputs={"n": {"type": "integer", "maximum": 3}})
    step = {"name": "T", "workflow": "inner.yaml", "with": {"n": "{{ 2 * 2 }}"}}
    with pytest.raises(StepFailed, match="T failed: its inputs are not valid: n"):
        run(graph([], steps=[step]), files={"inner": inner})


def test_an_index_out_of_range_fails_the_run():
    with pytest.raises(RunFailed, match="index out of range"):
        run(
            graph([agent("A", prompt="{{ inputs.xs[2] }}")], inputs={"xs": ["string"]}),
            xs=[],
        )


def test_a_selection_must_be_one_of_the_options():
    choice = {"from": "A", "toOptions": ["B", "C"], "selectionFunction": "json:dumps"}
    spec = graph("ABC", branches=[choice])
    assert run(spec, others=lambda call: call.args[1][1]).speakers == ["A", "C"]
    with pytest.raises(RunFailed, match="not one of B, C"):
        run(spec, others=lambda call: "D")


def test_a_failed_participant_is_left_out_unless_all_are():
    spec = {
        "workflowType": "Concurrent",
        "task": "t",
        "defaults": {"continueOnError": True},
        "agents": [agent(name) for name in "ABC"],
        "orchestration": {"concurrent": {"participantAgents": ["C", "B", "A"]}},
    }
    output = run(spec, lambda call: DOWN if call.path == ("B",) else "ok").result.output
    assert list(output) == ["C", "A"]
    with pytest.raises(RunFailed, match="every participant failed"):
        run(spec, in_turn(DOWN))


def test_the_runtimes_defaults_are_the_schemas():
    schema = json.loads(
        files("flowc_schema").joinpath("workflow.schema.json").read_bytes()
    )
    elsewhere = {"max_visits": MAX_VISITS, "model": DEFAULT_MODEL}
    elsewhere |= {"read_only": False, "untrusted": False}
    sections = {
        Budget: schema["properties"]["contextBudget"]["properties"],
        McpServer: schema["$defs"]["mcpServer"]["properties"],
        Agent: schema["$defs"],
    }
    for settings, keys in sections.items():
        ours = {field.name: field.default for field in dataclasses.fields(settings)}
        theirs = {
            snake(k).replace("model_id", "model"): v["default"]
            for k, v in keys.items()
            if "default" in v
        }
        assert theirs and theirs.items() <= (ours | elsewhere).items()


def test_the_public_names(snapshot):
    assert flowc_runtime.__all__ == snapshot


def test_a_failed_item_is_named():
    worker = agent("W", forEach="[1, 2]", prompt="{{ item }}")
    with pytest.raises(StepFailed, match=r"down \(in item 2\)"):
        run(graph([worker]), lambda call: DOWN if seen(call) == "2" else "ok")


def test_the_token_limit_holds_for_a_last_call_inside_a_sub_workflow():
    step = {"name": "T", "workflow": "inner.yaml"}
    spec = graph([], steps=[step], limits={"maxTotalTokens": 500})
    with pytest.raises(LimitReached, match="maxTotalTokens.*501 were used$"):
        run(
            spec, in_turn(Reply("long", output_tokens=501)), files={"inner": graph("A")}
        )
