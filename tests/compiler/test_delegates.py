"""Agents and workflows that an agent calls as tools."""

import json

import pytest

from flowc_runtime import LimitReached, RunChanged, StepFailed, Waiting
from flowc_runtime.core.effects import Call, ModelCall, Reply, ToolCall
from flowc_runtime.core.errors import EffectFailed
from support.compiling import checked, workflow_of
from support.fake_effects import seen
from support.flows import calling, results_in
from support.world import World

PAYS = {"plugins": ["support.world:pay"]}
TRIED = {"vars": {"tried": {"items": "string", "default": []}}}
DOWN = EffectFailed("down")


@pytest.fixture
def world(monkeypatch, tmp_path):
    return World(monkeypatch, tmp_path)


def team(boss=(), helper=(), *others, **root):
    agents = [
        {"name": "Boss", "delegates": ["Helper"], **dict(boss)},
        {"name": "Helper", **dict(helper)},
        *others,
    ]
    return {"workflowType": "Sequential", "task": "TASK", "agents": agents, **root}


def asking(*requests, tool="ask_Helper"):
    arguments = [json.dumps({"request": r} if type(r) is str else r) for r in requests]
    return Reply("", tuple(Call(f"c{n}", tool, a) for n, a in enumerate(arguments)))


def script(*requests, helper=lambda call: seen(call).upper()):
    """Boss asks all of these in one reply, and then says what it was told."""

    def reply(call):
        if call.path[-1] != "Boss":
            return helper(call)
        return "|".join(results_in(call)) or asking(*requests)

    return reply


def paying(call):
    return "paid" if results_in(call) else calling("pay", amount=5)


def paid(world):
    return [call.arguments for call in world.begun if isinstance(call, ToolCall)]


def codes(spec, **files):
    return [problem.code for problem in checked(spec, **files)[1]]


def test_calls_are_numbered_by_the_reply_and_not_by_timing(world):
    world.script = script(*"abcdefghijkl")
    result = world.run(workflow_of(team()))
    assert result.output == "|".join("ABCDEFGHIJKL") and result.usage.model_calls == 14
    started = [e for e in world.events() if e["type"] == "step_started"][1:]
    assert [(e["step"], e["place"], e["prompt"]) for e in started[::11]] == [
        ("Boss/Helper", "Boss#1/Helper#1", "a"),
        ("Boss/Helper", "Boss#1/Helper#12", "l"),
    ]


@pytest.mark.parametrize(
    "prompt, expected", [("{{ request }}!", "A!"), ("No. {{ inputs.n }}", "NO. 3\n\nA")]
)
def test_a_prompt_never_loses_the_request(world, prompt, expected):
    inputs = {"n": {"type": "integer", "default": 3}}
    world.script = script("a")
    spec = team(helper={"prompt": prompt}, inputs=inputs)
    assert world.run(workflow_of(spec)).output == expected


def test_a_bad_request_goes_back_to_the_model(world):
    world.script = script({"question": "a"}, " ", "b")
    result = world.run(workflow_of(team()))
    assert result.output.count("Error: bad arguments") == 2 and not result.warnings
    assert "Boss#1/Helper#1:turn1" in world.keys(ModelCall)


def test_a_failure_is_told_and_warned_of_and_can_be_redone(world):
    workflow = workflow_of(team())
    world.script = script("a", helper=lambda call: DOWN)
    result = world.run(workflow)
    assert result.output == "Error: Helper failed: down"
    assert result.warnings == ["Boss/Helper failed: down"]
    world.script = script("a")
    world.clear()
    assert world.resume(workflow, redo=["Helper"]).output == "A"
    assert world.keys(ModelCall) == ["Boss#1/Helper#1:turn1", "Boss#1:turn2"]


@pytest.mark.parametrize(
    "spec, error",
    [
        (team(limits={"maxModelCalls": 2}), LimitReached),
        (team(helper={"maxVisits": 1}), LimitReached),
        (team({"timeoutSeconds": 5}), StepFailed),
    ],
)
def test_a_limit_or_the_callers_time_out_is_never_text(world, spec, error):
    world.script = script("a", "b")
    world.delay = lambda effect: 60 * len(effect.key.visits[1:])
    with pytest.raises(error):
        world.run(workflow_of(spec))
    assert "Boss#1:turn2" not in world.keys(ModelCall)
    assert not any(effect.key.visits[1:] for effect in world.ended[2:])


def test_approvals_inside_wait_and_commit_the_run(world):
    helper = PAYS | {"approveTools": ["pay"]}
    workflow = workflow_of(team(helper=helper))
    world.script = script("a", "b", helper=paying)
    with pytest.raises(Waiting) as waiting:
        world.run(workflow, answers={"Helper.pay": "approve"})
    ids = [question.id for question in waiting.value.questions]
    assert len(ids) == 2 and not world.keys(ToolCall)
    answers = dict(zip(ids, ["approve", "deny"]))
    with pytest.raises(RunChanged, match="Helper"):
        edited = team(helper=helper | {"instructions": "New."})
        world.resume(workflow_of(edited), answers=answers)
    world.resume(workflow, answers=answers)
    assert world.keys(ToolCall) == ["Boss#1/Helper#1:turn1.call0"]


def test_asking_a_delegate_can_need_approval(world):
    world.script = script("a")
    workflow = workflow_of(team({"approveTools": ["ask_Helper"]}))
    result = world.run(workflow, answers={"Boss.ask_Helper": "deny"})
    assert "denied" in result.output and len(world.keys(ModelCall)) == 2


@pytest.mark.parametrize("retried", ["Boss", "Helper"])
def test_a_retry_pays_and_sets_once(world, retried):
    helper = PAYS | {"set": {"tried": "{{ vars.tried + [request] }}"}}
    spec = team(helper=helper, **TRIED, output="{{ vars.tried }}")
    spec["agents"][retried == "Helper"]["retries"] = 1
    usual = script("a", helper=paying)

    def fails_once(call):
        is_first = call.key.visits[-1].attempt == 0 and call.path[-1] == retried
        return DOWN if is_first and results_in(call) else usual(call)

    world.script = fails_once
    assert world.run(workflow_of(spec)).output == ["a"]
    assert len(world.keys(ToolCall)) == 1


def test_one_that_failed_after_acting_is_not_asked_the_same_again(world):
    def reply(call):
        if call.path[-1] == "Helper":
            return DOWN if results_in(call) else paying(call)
        return results_in(call)[1] if results_in(call)[1:] else asking("a")

    world.script = reply
    told = world.run(workflow_of(team(helper=PAYS))).output
    assert "pay(amount=5)" in told and len(world.keys(ToolCall)) == 1


def rewording(*rounds, failing="a"):
    """Boss asks one round of requests after another. Helper pays, and fails for some."""

    def reply(call):
        if call.path == ("Boss",):
            asked = sum(bool(message.calls) for message in call.messages)
            tool = call.tools[0].name
            return asking(*rounds[asked], tool=tool) if rounds[asked:] else "done"
        if call.path[-1] == "Middle":
            return "sorry" if results_in(call) else asking(seen(call))
        fails = results_in(call) and seen(call)[0] in failing
        return DOWN if fails else paying(call)

    return reply


@pytest.mark.parametrize(
    "rounds, failing, payments",
    [
        (["a", "b"], "a", 1),
        (["a", "b", "c"], "ab", 1),
        (["a", "b", "c"], "a", 2),
        (["a", "bc"], "a", 2),
        (["ab"], "a", 2),
        (["a", "b"], "", 2),
    ],
)
def test_asked_again_in_other_words_it_takes_over_the_calls_of_the_failed_request(
    world, rounds, failing, payments
):
    world.script = rewording(*rounds, failing=failing)
    workflow = workflow_of(team(helper=PAYS | {"keepHistory": len(rounds) == 1}))
    assert world.run(workflow).output == "done" and len(paid(world)) == payments


def test_so_it_does_through_another_delegate_and_after_a_resume(world):
    def spec(**root):
        middle = {"name": "Middle", "delegates": ["Helper"]}
        return workflow_of(team({"delegates": ["Middle"]}, PAYS, middle, **root))

    world.script = rewording("a", "b")
    with pytest.raises(LimitReached):
        world.run(spec(limits={"maxModelCalls": 6}))
    assert world.resume(spec()).output == "done" and len(paid(world)) == 1
    assert "Boss#1/Middle#2/Helper#1:turn2" in world.keys(ModelCall)


def test_a_function_that_its_time_out_cuts_off_leaves_the_run_incomplete(world):
    pay = {"name": "Pay", "function": "support.world:transfer", "with": {"to": 4711}}
    spec = team(
        steps=[{"name": "Helper", "workflow": "inner.yaml", "timeoutSeconds": 5}]
    )
    del spec["agents"][1]
    world.script = script("a")
    world.delay = lambda effect: 99 if effect.path[-1] == "Pay" else 1
    inner = {"workflowType": "Sequential", "steps": [pay]}
    result = world.run(workflow_of(spec, inner=inner))
    assert result.status == "incomplete" and "4711" in result.warnings[-1]
    assert result.output.endswith("Boss/Helper/Pay's call")


def test_its_caller_is_not_told_the_values_under_with(world):
    plugin = {"use": "support.world:pay", "with": {"amount": 4711}}
    world.script = script("a", helper=lambda c: DOWN if results_in(c) else paying(c))
    told = world.run(workflow_of(team(helper={"plugins": [plugin]}))).output
    assert paid(world) == [{"amount": 4711}] and told.endswith("call pay()")


@pytest.mark.parametrize("name", ["Helper", "Boss/Helper"])
def test_rerun_repeats_just_the_delegate(world, name):
    workflow, world.script = workflow_of(team()), script("a")
    world.run(workflow)
    world.clear()
    world.resume(workflow, rerun=[name])
    assert world.keys(ModelCall) == ["Boss#1/Helper#1:turn1"]


def test_editing_a_delegate_keeps_its_callers_request(world):
    world.script = script("a")
    with pytest.raises(LimitReached):
        world.run(workflow_of(team(limits={"maxModelCalls": 2})))
    world.clear()
    world.resume(workflow_of(team((), {"temperature": 1})))
    assert world.keys(ModelCall) == ["Boss#1/Helper#1:turn1", "Boss#1:turn2"]


def test_delegates_that_set_or_remember_take_turns(world):
    helper = {"keepHistory": True, "set": {"tried": "{{ vars.tried + [Helper] }}"}}
    world.script = script(*"abc", helper=lambda call: seen(call).replace("\n", ""))
    world.delay = lambda effect: 9 - effect.key.visits[-1].number
    spec = team(helper=helper, **TRIED, output="{{ vars.tried }}")
    assert world.run(workflow_of(spec)).output == ["a", "aab", "aabaabc"]


def test_a_workflow_takes_the_inputs_that_with_leaves_and_may_ask_a_person(world):
    inner = {
        "workflowType": "Sequential",
        "inputs": {"customer": "integer", "days": "integer"},
        "steps": [{"name": "Gate", "ask": "{{ inputs.customer }}, {{ inputs.days }}?"}],
    }
    spec = team((), {"workflow": "inner.yaml", "with": {"customer": 17}})
    workflow = workflow_of(spec, inner=inner)
    world.script = script({"customer": 666, "days": "4"}, {"dais": 4})
    with pytest.raises(Waiting) as waiting:
        world.run(workflow)
    assert [question.text for question in waiting.value.questions] == ["17, 4?"]
    (tool,) = world.begun[0].tools
    assert list(tool.parameters["properties"]) == ["days"]
    said = world.resume(workflow, answers={"Gate": "yes"}).output
    assert said.startswith("yes|Error: bad arguments")


def test_it_works_in_a_handoff_under_for_each_in_a_sub_workflow(world):
    inner = team(workflowType="Handoff", orchestration={"startAgent": "Boss"})
    each = {"name": "Each", "workflow": "inner.yaml", "forEach": "['x', 'y']"}
    spec = {"workflowType": "Sequential", "steps": [each]}
    world.script = script("a")
    assert world.run(workflow_of(spec, inner=inner | {"task": None})).output == [
        "A",
        "A",
    ]
    assert "Each#1[1]/Boss#1/Helper#1:turn1" in world.keys(ModelCall)


def test_a_delegates_variables_race_as_its_callers_would():
    sets = {"set": {"tried": []}}
    beside = {"name": "Other", "prompt": "{{ vars.tried }}"}
    both = {"concurrent": {"participantAgents": ["Boss", "Other"]}}
    spec = team(
        (), sets, beside, **TRIED, workflowType="Concurrent", orchestration=both
    )
    assert codes(spec) == ["race"]
    assert codes(team({"forEach": "[1, 2]"}, sets, **TRIED)) == ["race"]


@pytest.mark.parametrize("key", ["plugins", "validate"])
def test_a_with_cannot_read_what_the_agents_own_delegates_set(key):
    fixed = {"use": "bank:pay", "with": {"to": "{{ vars.tried }}"}}
    reads, sets = {key: [fixed] if key == "plugins" else fixed}, {"set": {"tried": []}}
    assert codes(team(reads, sets, **TRIED)) == ["race"]
    assert codes(team((), reads | sets, **TRIED)) == []


def test_a_team_member_reads_what_a_delegate_set_before_its_turn(world):
    plugin = {"use": "support.world:pay", "with": {"amount": "{{ vars.owed }}"}}
    payer = {"name": "Payer", "instructions": "{{ vars.owed }}", "plugins": [plugin]}
    spec = team(
        (),
        {"set": {"owed": 7}},
        payer,
        vars={"owed": {"type": "integer", "default": 1}},
        workflowType="Handoff",
        orchestration={
            "startAgent": "Boss",
            "edges": [{"from": "Boss", "to": "Payer"}],
        },
    )

    def reply(call):
        if call.path == ("Boss",):
            return calling("transfer_to_Payer") if results_in(call) else asking("a")
        if call.path == ("Payer",) and not results_in(call):
            return calling("pay")
        return call.messages[0].content

    world.script = reply
    assert world.run(workflow_of(spec)).output == "7"
    assert paid(world) == [{"amount": 7}]


def test_a_team_member_has_delegates_that_are_no_members():
    steps = [{"name": "Inner", "workflow": "inner.yaml"}]
    spec = team(
        {"delegates": ["Helper", "Inner"]}, workflowType="Magentic", steps=steps
    )
    workflow, events = workflow_of(spec, inner=team()), []
    workflow.run_sync(workflow.inputs(), demo=True, on_event=events.append)
    started = {event.step for event in events if event.type == "step_started"}
    inner = {"Boss/Inner", "Boss/Inner/Boss", "Boss/Inner/Boss/Helper"}
    assert started == {"Manager", "Boss", "Boss/Helper", *inner}


def test_a_delegate_is_bound_by_its_own_name(world):
    world.script = script("a")
    result = world.run(workflow_of(team()), bind={"Helper": str.upper})
    assert result.output == "worked on a"
