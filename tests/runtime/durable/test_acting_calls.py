"""Retries, time-outs and crashes repeat no call that acts on the world."""

import asyncio

import pytest

from flowc_runtime import StepFailed, Waiting
from flowc_runtime.core.effects import FunctionCall, ModelCall, ToolCall
from flowc_runtime.core.errors import CallInterrupted, EffectFailed
from support.compiling import workflow_of
from support.flows import calling, results_in
from support.model_server import Fail, Say, in_turn
from support.project import agent, graph

TRANSFER, PAY = "support.world:transfer", "support.world:pay"


def calls(world, kind):
    return [call for call in world.begun if isinstance(call, kind)]


def test_an_agents_retry_gets_the_result_of_the_call_that_it_made(world):
    def script(call):
        if not results_in(call):
            return calling("pay", amount=5)
        return results_in(call)[0] if call.key.visits[0].attempt else EffectFailed("x")

    world.script = script
    workflow = workflow_of(graph([agent("A", plugins=[PAY], retries=1)]))
    assert world.run(workflow).output.startswith("paid")
    assert len(calls(world, ToolCall)) == 1


def test_a_retried_sub_workflow_keeps_what_led_it_to_pay(world):
    pay = {"name": "Pay", "function": TRANSFER, "with": {"who": "{{ Who }}"}}
    inner = graph(["Who", "Tell"], "Who>Pay Pay>Tell", steps=[pay])
    replies = iter(["ann", EffectFailed("down"), "told"])
    world.script = lambda call: next(replies)
    step = {"name": "Inner", "workflow": "inner.json", "retries": 1}
    assert world.run(workflow_of(graph([], steps=[step]), inner=inner)).output == "told"
    assert [call.kwargs for call in calls(world, FunctionCall)] == [{"who": "ann"}]


def test_a_function_keeps_its_place_over_its_retries(world):
    faults = iter([EffectFailed("busy"), None])
    world.failure = lambda call: next(faults)
    step = {"name": "Pay", "function": TRANSFER, "with": {"n": 1}, "retries": 1}
    world.run(workflow_of(graph([], steps=[step])))
    assert [call.place for call in calls(world, FunctionCall)] == ["Pay#1", "Pay#1"]


def test_a_reordered_list_repeats_no_payment_of_a_later_attempt(world):
    pay = {"name": "Pay", "function": TRANSFER, "with": {"who": "{{ item }}"}}
    inputs = {"to": ["string"]}
    pay |= {"forEach": "inputs.to", "maxParallel": 1}
    step = {"name": "All", "workflow": "inner.json", "with": {"to": "{{ inputs.to }}"}}
    spec = graph([], steps=[step | {"retries": 1}], inputs=inputs)
    workflow = workflow_of(spec, inner=graph([], steps=[pay], inputs=inputs))
    faults = iter([EffectFailed("a"), None, None, EffectFailed("c")])
    world.failure = lambda call: next(faults, None)
    with pytest.raises(StepFailed):
        world.run(workflow, inputs={"to": ["a", "b", "c"]})
    world.clear()
    world.resume(workflow, inputs={"to": ["b", "a", "c"]})
    assert [call.kwargs["who"] for call in calls(world, FunctionCall)] == ["c"]


@pytest.mark.parametrize("read_only", [False, True])
def test_a_tool_call_that_a_crash_cut_off(world, read_only):
    """The model asks twice for the call, whatever it is told."""
    world.script = lambda call: (
        calling("pay", amount=5) if len(results_in(call)) < 2 else results_in(call)[0]
    )
    world.delay = lambda effect: 1
    plugin = {"use": PAY, "readOnly": read_only}
    workflow = workflow_of(graph([agent("A", plugins=[plugin])]))
    world.interrupt_at = 5
    with pytest.raises(asyncio.CancelledError):
        world.run(workflow)
    result = world.resume(workflow)
    if read_only:
        assert (result.status, len(calls(world, ToolCall))) == ("completed", 3)
    else:
        assert (result.status, len(calls(world, ToolCall))) == ("incomplete", 1)
        assert "unknown" in result.output and "pay(amount=5)" in result.warnings[0]


def test_a_tool_call_that_was_never_answered_is_not_sent_again(world):
    world.script = lambda call: (
        calling("pay", amount=5) if len(results_in(call)) < 2 else "done"
    )
    world.failure = lambda call: CallInterrupted("it timed out")
    result = world.run(workflow_of(graph([agent("A", plugins=[PAY])])))
    assert (result.status, len(calls(world, ToolCall))) == ("incomplete", 1)


def test_a_time_out_does_not_outlive_a_changed_comparison(world):
    def workflow(sign):
        routes = [{"when": f"First.n {sign} 5", "to": "Slow"}, {"to": "Fast"}]
        agents = [agent("First", output={"n": "integer"}), "Slow", "Fast"]
        inner = graph(agents, branches=[{"from": "First", "routes": routes}])
        step = {"name": "Inner", "workflow": "inner.json", "timeoutSeconds": 10}
        last = agent("Last", prompt="{{ Inner | default('timed out') }}")
        steps = [step | {"continueOnError": True}]
        spec = graph([last], "Inner>Last", start="Inner", steps=steps)
        return workflow_of(spec, inner=inner)

    replies = {"First": {"n": 9}, "Fast": "in time", "Last": EffectFailed("down")}
    world.script = lambda call: replies.get(call.path[-1], call.messages[-1].content)
    world.delay = lambda e: 99 if "Slow" in e.path else 1
    with pytest.raises(StepFailed):
        world.run(workflow(">"))
    assert "timed out" in calls(world, ModelCall)[-1].messages[-1].content
    del replies["Last"]
    assert world.resume(workflow("<")).output == "in time"


SLOW_PAYMENT = """
    import time
    from pathlib import Path

    def pay(amount):
        with open("begun.txt", "a") as file:
            file.write("x")
        while not Path("go").exists():
            time.sleep(0.01)
        time.sleep(0.2)
        return "paid"

    def let_go(amount):
        while not Path("begun.txt").exists():
            time.sleep(0.01)
        Path("go").touch()
        if not Path("mended").exists():
            raise ValueError("not yet")
"""


def function(name, target, **settings):
    return {
        "name": name,
        "function": f"bank:{target}",
        "with": {"amount": 1},
    } | settings


def test_a_plain_function_is_finished_and_recorded_when_another_branch_fails(project):
    project.write("bank.py", SLOW_PAYMENT)
    steps = [function("Pay", "pay"), function("Other", "let_go")]
    spec = graph(["S"], "S>Pay S>Other", steps=steps, output="{{ Pay }}")
    project.run(spec, "--run-id", "r1", code=1)
    project.write("mended", "")
    assert project.flowc("resume", "r1").stdout == "paid\n"
    assert project.read("begun.txt") == "x"


def test_a_late_result_does_not_replace_a_handled_time_out(project):
    project.write("bank.py", SLOW_PAYMENT)
    steps = [
        function("Pay", "pay", timeoutSeconds=0.2, continueOnError=True),
        function("Other", "let_go"),
    ]
    spec = graph([], "Pay>Other", steps=steps, output="{{ Pay | default('late') }}")
    project.run(spec, "--run-id", "r1", code=1)
    project.write("mended", "")
    assert project.flowc("resume", "r1").stdout == "late\n"
    assert project.read("begun.txt") == "x"


@pytest.mark.parametrize(
    "decorator, second", [("@dataclass", "2"), ("", "1\n\n(Note: the run was resumed")]
)
def test_a_plugin_gets_its_fields_back_or_says_that_it_may_not(
    project, decorator, second
):
    source = f"""
        from dataclasses import dataclass

        {decorator}
        class Cart:
            count: int = 0

            def add(self) -> int:
                self.count += 1
                return self.count
    """
    project.write("shop.py", source)
    add = Say(calls=[("add", {})])
    project.model.script = in_turn(add, Fail(400), add, "done")
    project.run(graph([agent("A", plugins=["shop:Cart"])]), "--run-id", "r1", code=1)
    project.flowc("resume", "r1")
    assert project.model.requests[-1].results[1].startswith(second)


def test_a_misspelt_approval_lets_no_tool_run(project):
    project.write("shop.py", "def pay() -> str:\n    return 'paid'\n")
    spec = graph([agent("A", plugins=["shop:pay"], approveTools=["pya"])])
    said = project.flowc("run", project.write("job.yaml", spec), code=2).stderr
    assert "pya" in said and not project.model.requests


RETURNS_AN_OBJECT = """
    def pay(amount: int):
        with open("ledger", "a") as ledger:
            ledger.write("paid")
        return object()
"""


def test_a_function_whose_result_is_no_json_is_not_called_again(project):
    project.write("bank.py", RETURNS_AN_OBJECT)
    step = {"name": "Pay", "function": "bank:pay", "with": {"amount": 5}}
    project.run(graph([], steps=[step]), "--run-id", "r1", code=1)
    said = project.flowc("resume", "r1", code=1).stderr
    assert "it ran, but the object" in said and "--redo Pay" in said
    assert project.read("ledger") == "paid"
    project.write("bank.py", RETURNS_AN_OBJECT.replace("object()", "1"))
    project.flowc("resume", "r1", "--redo", "Pay")
    assert project.read("ledger") == "paidpaid"


def test_a_tool_whose_result_is_no_json_is_not_called_again(project):
    project.write("bank.py", RETURNS_AN_OBJECT)
    pay = Say(calls=[("pay", {"amount": 5})])
    project.model.script = in_turn(pay, pay, "done")
    done = project.run(graph([agent("A", plugins=["bank:pay"])]), "--json", code=4)
    assert project.read("ledger") == "paid"
    (warning,) = done.json["warnings"]
    assert "pay(amount=5) was made, but what it returned" in warning


def test_a_typed_answer_that_names_a_tool_makes_no_call(world):
    plan = {"tool": "pay", "args": {"amount": 5}}
    world.script = lambda call: plan
    output = {"tool": "string", "args": {"properties": {"amount": "integer"}}}
    workflow = workflow_of(graph([agent("A", plugins=[PAY], output=output)]))
    assert world.run(workflow).output.model_dump() == plan
    assert not calls(world, ToolCall)


def test_a_call_of_unknown_outcome_is_not_sent_in_another_spelling(project):
    project.write("bank.py", RETURNS_AN_OBJECT.replace("int)", "int, fee: int = 0)"))
    same = [{"amount": 5}, {"amount": "5"}, {"fee": 0, "amount": 5}]
    replies = [Say(calls=[("pay", each)]) for each in [*same, {"amount": 5, "fee": 1}]]
    project.model.script = in_turn(*replies, "done")
    spec = graph([agent("A", plugins=["bank:pay"])])
    project.run(spec, "--run-id", "r1", code=4)
    project.flowc("resume", "r1", code=4)
    assert project.read("ledger") == "paidpaid"


def test_a_denied_call_is_not_made_when_the_gate_was_lifted(world):
    world.script = lambda call: calling("pay", amount=5)
    with pytest.raises(Waiting):
        world.run(workflow_of(graph([agent("A", plugins=[PAY], approveTools=["pay"])])))
    edited = workflow_of(graph([agent("A", plugins=[PAY])]))
    with pytest.raises(Waiting):
        world.resume(edited, answers={"A.pay": "deny"})
    assert not calls(world, ToolCall)


def test_redo_of_a_sub_workflow_tries_its_interrupted_function(world):
    pay = {"name": "Pay", "function": TRANSFER, "with": {"n": 1}}
    step = {"name": "Inner", "workflow": "inner.json"}
    workflow = workflow_of(graph([], steps=[step]), inner=graph([], steps=[pay]))
    world.interrupt_at = 1
    with pytest.raises(asyncio.CancelledError):
        world.run(workflow)
    assert world.resume(workflow, redo=["Inner"]).status == "completed"
    assert [call.place for call in calls(world, FunctionCall)] == ["Inner#1/Pay#1"] * 2


def test_a_failed_run_names_its_calls_of_unknown_outcome(project):
    source = """
        import asyncio

        began = asyncio.Event()

        async def pay():
            began.set()
            await asyncio.Event().wait()

        async def crash():
            await began.wait()
            raise ValueError("no")
    """
    project.write("bank.py", source)
    project.model.script = in_turn(Say(calls=[("pay", {})]))
    crash = {"name": "Crash", "function": "bank:crash"}
    payer = agent("A", plugins=["bank:pay"])
    spec = graph([payer], steps=[crash], start=["A", "Crash"], output="done")
    (warning,) = project.run(spec, "--json", code=1).json["warnings"]
    assert "pay" in warning and warning.endswith("may or may not have taken effect")
