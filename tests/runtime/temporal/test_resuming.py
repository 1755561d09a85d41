"""Edits, upgrades and answers: a run on Temporal keeps its commitments."""

import asyncio
from pathlib import Path

import pytest

from flowc.project.loading import load
from flowc_runtime import AlreadyAnswered, SetupError
from flowc_runtime.temporal.connecting import connect
from flowc_runtime.temporal.executions import find
from flowc_runtime.temporal.submitting import Submitter
from support.project import agent, graph, wait_for

BANK = """
    import pathlib, time

    def pay(who):
        with open("paid", "a") as file:
            print(who, file=file)
        return "paid"

    def linger(previous):
        while not pathlib.Path("go").exists():
            time.sleep(0.02)
        return "lingered"
"""


@pytest.fixture(autouse=True)
def bank(project):
    project.write("bank.py", BANK)
    project.write("paid", "")


def invoice(over=1000, closing="not paid"):
    steps = [
        {"name": "Gate", "ask": "Pay {{ A.total }}?", "choices": ["approve", "reject"]},
        {"name": "Pay", "function": "bank:pay", "with": {"who": "{{ inputs.to }}"}},
    ]
    large = [{"when": f"A.total > {over}", "to": "Gate"}, {"to": "Pay"}]
    approved = [{"when": 'Gate == "approve"', "to": "Pay"}, {"to": "$end"}]
    return graph(
        [agent("A", output={"total": "number"})],
        steps=steps,
        branches=[{"from": "A", "routes": large}, {"from": "Gate", "routes": approved}],
        inputs={"to": {"type": "string", "default": "ann"}},
        output=f"{{{{ Pay | default('{closing}') }}}}",
    )


async def resume(cluster, **options):
    client, spec = await connect(cluster.address), Path("job.yaml")
    submitter = Submitter(client, load(spec).workflow, spec, options)
    return await submitter.resume(await find(client, cluster.run_id))


def test_a_rejection_never_pays_whichever_workers_live(project, cluster):
    project.model.script = lambda request: {"total": 5000}
    project.write("job.yaml", invoice())
    project.write("raised/job.yaml", invoice(over=10_000))
    project.write("reworded/job.yaml", invoice(closing="declined"))
    for folder in ("raised", "reworded"):
        project.write(f"{folder}/bank.py", BANK)
    for folder in (".", "raised", "reworded"):
        cluster.worker(f"{folder}/job.yaml")
    cluster.run(code=3)
    before = cluster.describe()

    project.write("job.yaml", invoice(over=10_000))
    for options in ([], ["--allow-changes"]):
        refused = cluster.resume("--answer", "Gate=reject", *options, code=2)
        assert "the question Gate" in refused.stderr
    assert "So it is refused" in cluster.resume("--dry-run").stdout
    assert cluster.describe() == before

    project.write("job.yaml", invoice(closing="declined"))
    assert cluster.resume("--answer", "Gate=reject").json["output"] == "declined"
    assert cluster.describe().task_queue != before.task_queue
    contradicted = cluster.resume("--answer", "Gate=approve", code=2)
    assert "already answered 'reject'" in contradicted.stderr
    assert project.read("paid") == ""

    cluster.resume("--rerun", "Gate", "--input", "to=bob", code=3)
    done = cluster.resume("--answer", "Gate=approve").json
    assert (done["output"], done["usage"]["modelCalls"]) == ("paid", 1)
    assert (project.read("paid"), project.speakers) == ("bob\n", ["A"])

    # Of two resumes at once one goes on, whether or not the run has to move.
    async def twice():
        both = (resume(cluster, answers={"Gate": "approve"}) for _ in range(2))
        return await asyncio.gather(*both, return_exceptions=True)

    for closing in ("declined", "not paid"):
        project.write("paid", "")
        project.write("job.yaml", invoice(closing="declined"))
        cluster.run(code=3)
        project.write("job.yaml", invoice(closing=closing))
        ends = sorted(asyncio.run(twice()), key=lambda e: isinstance(e, SetupError))
        assert ends[0].output == "paid" and "from elsewhere" in str(ends[1])
        assert project.read("paid") == "ann\n"


def test_an_upgraded_worker_takes_over_a_waiting_run(project, cluster):
    manager = {"enablePlanReview": True, "maxRoundCount": 2}
    project.write("job.yaml", {"task": "t", "agents": [agent("A")], "manager": manager})
    ledger = {
        "reason": "so",
        "is_request_satisfied": True,
        "is_in_loop": False,
        "is_progress_being_made": True,
        "next_speaker": "A",
        "instruction": "Go.",
    }
    project.model.script = lambda r: ledger if r.schema else "said"
    old = cluster.worker()
    cluster.run(code=3)
    (question,), paid_for = cluster.questions(), len(project.model.requests)
    old.terminate()
    assert old.wait(30) == 0
    cluster.signal({"key": question["key"], "value": "approve"})
    upgraded = """
        from flowc.cli import main
        from flowc_runtime.teams import magentic_prompts as prompts

        prompts.INSTRUCTIONS += "!"
        main()
    """
    script = project.write("upgraded.py", upgraded)
    project.start("python", script, "worker", "job.yaml", *cluster.flags)
    assert cluster.on_handle(lambda run: run.result())["output"] == "said"
    later = project.model.requests[paid_for:]
    assert len(later) == 2 and all("saw it.!" in request.system for request in later)


def test_questions_are_answered_while_other_branches_go_on(project, cluster):
    steps = [
        {"name": "Side", "function": "bank:linger", "readOnly": True},
        {"name": "Q", "ask": "First?", "choices": ["yes", "no"]},
        {"name": "R", "ask": "Second?"},
        {"name": "Pay", "function": "bank:pay", "with": {"who": "{{ Q }} {{ R }}"}},
    ]
    spec = graph("A", "A>Side A>Q Q>R R>Pay", steps=steps, output="{{ Side }}")
    project.write("job.yaml", spec)
    project.model.script = lambda request: "a"
    cluster.worker()

    def finish(paid):
        wait_for(lambda: project.read("paid") == paid)
        project.write("go", "")

    def again():
        project.write("paid", "")
        (project.folder / "go").unlink()

    def wait_for_question(name):
        wait_for(lambda: [q["name"] for q in cluster.questions()] == [name])

    # By signal, of which only one that fits a question that waits counts.
    cluster.submit()
    wait_for_question("Q")
    cluster.signal("nonsense")
    for step, value in [("R", "early"), ("Q", "eh"), ("Q", "NO")]:
        cluster.signal({"key": f"{step}#1:ask", "value": value})
    wait_for_question("R")
    assert "already answered 'no'" in cluster.resume("--answer", "Q=yes", code=2).stderr
    assert "still running" in cluster.resume("--task", "other", code=2).stderr
    cluster.signal({"key": "R#1:ask", "value": "late"})
    finish("no late\n")
    assert cluster.resume().json["output"] == "lingered"

    # By a person at the follower, beside an answer given in advance.
    again()

    async def person(question):
        return {"First?": "yes"}[question.text]

    async def with_a_person():
        client, spec = await connect(cluster.address), Path("job.yaml")
        options = {"ask": person, "answers": {"R": "ahead"}}
        submitter = Submitter(client, load(spec).workflow, spec, options)
        running = submitter.start(f"{cluster.run_id}-2", {})
        return await asyncio.gather(running, asyncio.to_thread(finish, "yes ahead\n"))

    assert asyncio.run(with_a_person())[0].output == "lingered"

    # By a second follower, for a question that waits and one that is yet to come.
    again()
    cluster.submit()
    wait_for_question("Q")

    async def joining():
        def release():
            wait_for_question("R")
            project.write("go", "")

        joined = resume(cluster, answers={"Q": "no", "R": "joined"})
        return await asyncio.gather(joined, asyncio.to_thread(release))

    assert asyncio.run(joining())[0].output == "lingered"
    assert project.read("paid") == "no joined\n"

    # A person who is too late is told so.
    async def slow_person(question):
        await asyncio.to_thread(cluster.signal, {"key": "Q#1:ask", "value": "yes"})
        return "no"

    cluster.run(code=3)
    with pytest.raises(AlreadyAnswered, match="'yes' from elsewhere first"):
        asyncio.run(resume(cluster, ask=slow_person))
