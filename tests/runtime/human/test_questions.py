import asyncio
import threading

import pytest

from flowc_runtime import (
    Agent,
    AlreadyAnswered,
    Limits,
    Question,
    Record,
    RunChanged,
    RunFailed,
    SetupError,
    Subworkflow,
    Waiting,
)
from flowc_runtime.core.effects import ToolCall
from flowc_runtime.core.errors import EffectFailed
from flowc_runtime.teams import deep_research
from support.flows import calling, results_in, workflow_of
from support.world import pay

A = Agent("A")
GATE = Question("Gate", choices=["send", "drop"])


def asking(*texts, **settings):
    async def flow(run):
        return [await run.ask(GATE, text) for text in texts]

    return workflow_of(flow, GATE, **settings)


def waits(start, workflow, **options):
    with pytest.raises(Waiting) as raised:
        start(workflow, **options)
    return {question.id: question.text for question in raised.value.questions}


def paying(world, amounts):
    payer = Agent("A", plugins=[pay], approve_tools=["pay"], max_parallel=20)

    def script(call):
        amount = int(call.messages[-1].content) if not results_in(call) else None
        return "".join(results_in(call)) or calling("pay", amount=amount)

    world.script = script
    return workflow_of(
        lambda run: run.for_each(payer, amounts, lambda n: run.agent(payer, str(n))),
        payer,
    )


def paid(world):
    return [e.arguments["amount"] for e in world.begun if isinstance(e, ToolCall)]


def test_an_answer_is_used_once(world):
    workflow = asking("one?", "two?", "three?")
    assert waits(world.run, workflow, answers={"Gate": "send"}) == {"Gate": "two?"}
    result = world.resume(workflow, answers={"Gate": ["DROP", "send"]})
    assert result.output == ["send", "drop", "send"]


def test_wrong_answers_are_named_together_before_anything_runs(world):
    with pytest.raises(SetupError) as raised:
        world.run(asking("one?"), answers={"Gate": "maybe", "Gaet": "send"})
    assert str(raised.value).splitlines() == [
        "'maybe' does not answer Gate; choose one of: send, drop",
        "there is no question Gaet to answer (questions: Gate)",
    ]
    assert not world.store.runs()


def test_ids_follow_the_items_and_never_change_their_meaning(world):
    workflow = paying(world, range(1, 13))
    shown = waits(world.run, workflow)
    assert list(shown) == [f"A.pay#{n}" for n in range(1, 13)]
    assert all(f'"amount": {n}}}' in shown[f"A.pay#{n}"] for n in range(1, 13))
    with pytest.raises(SetupError, match="by id: A.pay#1, A.pay#2"):
        world.resume(workflow, answers={"A.pay": "approve"})

    answers = dict.fromkeys(set(shown) - {"A.pay#11"}, "deny") | {"A.pay#2": "approve"}
    assert waits(world.resume, workflow, answers=answers) == {
        "A.pay#11": shown["A.pay#11"]
    }
    with pytest.raises(AlreadyAnswered, match="A.pay#2 was already answered 'approve'"):
        world.resume(workflow, answers={"A.pay#2": "deny"})
    world.resume(workflow, answers={"A.pay#2": "approve", "A.pay#11": "approve"})
    assert paid(world) == [2, 11]


def test_an_answer_in_advance_does_not_go_to_the_faster_question(world):
    shown = waits(world.run, paying(world, [5, 500]), answers={"A.pay": "approve"})
    assert len(shown) == 2 and not paid(world)
    world.run(paying(world, [5]), "r2", answers={"A.pay": "approve"})
    assert paid(world) == [5]


@pytest.mark.parametrize("answer", ["send", ["send", "send"]])
def test_an_answer_is_not_taken_for_a_question_that_has_changed(world, answer):
    waits(world.run, asking("Send $5?"))
    edited = asking("Send $500?")
    with pytest.raises(RunChanged, match="Gate would now ask"):
        world.resume(edited, answers={"Gate": answer}, allow_changes=True)
    assert waits(world.resume, edited, allow_changes=True) == {"Gate": "Send $500?"}
    assert world.resume(asking("Send $500?"), answers={"Gate": "drop"}).output == [
        "drop"
    ]


def test_an_answer_to_a_question_left_behind_never_goes_to_its_successor(world):
    def flow_with(prompt):
        async def flow(run):
            return await run.ask(GATE, await run.agent(A, prompt))

        return workflow_of(flow, A, GATE)

    waits(world.run, flow_with("old"))
    world.script = lambda call: EffectFailed("down")
    with pytest.raises(RunFailed):
        world.resume(flow_with("new"), allow_changes=True)
    world.script = lambda call: "something else"
    with pytest.raises(SetupError, match="has not been asked anew"):
        world.resume(flow_with("new"), answers={"Gate": "send"})
    assert waits(world.resume, flow_with("new")) == {"Gate": "something else"}


def test_time_outs_stand_still_while_a_person_thinks(world):
    async def slow(question):
        await asyncio.sleep(3600)
        return "send"

    workflow = asking("one?", limits=Limits(timeout_seconds=5))
    assert world.run(workflow, ask=slow).output == ["send"]


def test_a_plain_callback_blocks_no_other_branch():
    other_branch_ran = threading.Event()

    async def flow(run):
        return await run.parallel(run.ask(GATE, "one?"), run.agent(A))

    def person(question):
        return "send" if other_branch_ran.wait(30) else "drop"

    bind = {"A": lambda text: other_branch_ran.set()}
    result = workflow_of(flow, GATE, A).run_sync(Record(), ask=person, bind=bind)
    assert result.output[0] == "send"


@pytest.mark.parametrize(
    "person, error, words",
    [
        (lambda question: None, Waiting, "waiting for an answer to Gate"),
        (lambda question: "maybe", RunFailed, "must be send or drop, not 'maybe'"),
        (lambda question: 1 / 0, RunFailed, "asking Gate failed: ZeroDivisionError"),
    ],
)
def test_a_callback_that_gives_no_answer(person, error, words):
    with pytest.raises(error, match=words):
        asking("one?").run_sync(Record(), ask=person)


def test_a_demo_takes_given_answers_and_asks_nobody():
    options = {"demo": True, "answers": {"Gate": "drop"}, "ask": lambda question: 1 / 0}
    assert asking("one?", "two?").run_sync(Record(), **options).output == [
        "drop",
        "send",
    ]


@pytest.mark.parametrize("answers, topic", [({}, "THE-TASK"), ({"A": "1969"}, "1969")])
def test_the_clarifier_runs_only_with_somebody_to_answer(world, answers, topic):
    others = {
        name: Agent(name) for name in ("planner", "researcher", "critic", "synthesizer")
    }

    def script(call):
        last = call.messages[-1].content
        if call.path == ("planner",):
            return EffectFailed(last)
        return "READY: 1969" if "1969" in last else "Which year?"

    world.script = script
    workflow = workflow_of(
        lambda run: deep_research(run, clarifier=A, **others),
        A,
        *others.values(),
        asks=["A"],
    )
    with pytest.raises(RunFailed, match=f"TOPIC:\n{topic}"):
        world.run(workflow, answers=answers)


def test_a_question_whose_branch_has_failed_no_longer_waits(world):
    async def inner_flow(run):
        return await run.parallel(run.ask(GATE, "moot?"), run.agent(A))

    inner = Subworkflow("Inner", workflow_of(inner_flow, GATE, A))

    async def flow(run):
        await run.continue_on_error(run.workflow(inner, Record()))
        return await run.ask(GATE, "real?")

    world.script = lambda call: EffectFailed("down")
    workflow = workflow_of(flow, inner, GATE)
    assert waits(world.run, workflow) == {"Gate": "real?"}
    assert world.resume(workflow, answers={"Gate": "drop"}).output == "drop"
