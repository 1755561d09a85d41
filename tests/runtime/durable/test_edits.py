"""Resuming after a change redoes what the change touched, and nothing else."""

import pytest

from flowc_runtime.durable.store import Store
from support.model_server import Fail, Say
from support.project import agent, graph, speaker

SLOW = {"timeoutSeconds": 0.3, "continueOnError": True}
LAST = agent("Last", prompt="{{ Step | default('timed out') }}")


def fail_at_last(project, spec, reply=lambda request: request.text, **how):
    project.model.script = lambda r: Fail(400) if speaker(r) == "Last" else reply(r)
    project.run(spec, "--run-id", "r1", code=1, **how)
    project.model.requests.clear()
    project.model.script = lambda r: r.text if speaker(r) == "Last" else reply(r)


def resumed(project, *args, **how):
    return project.flowc("resume", "r1", "--json", *args, **how).json["output"]


def slow_when_old(request):
    is_slow = "old" in request.text and speaker(request) != "First"
    return Say(request.text, delay=30 * is_slow)


@pytest.mark.parametrize("now", ["old", "new"])
def test_a_time_out_holds_for_what_the_step_was_shown(project, now):
    def spec(words):
        agents = [agent("First", prompt=words), agent("Step", **SLOW), LAST]
        return graph(agents, "First>Step Step>Last")

    fail_at_last(project, spec("old"), slow_when_old)
    project.write("job.yaml", spec(now))
    assert resumed(project).endswith({"old": "timed out", "new": "new"}[now])
    assert ("Step" in project.speakers) == (now == "new")


@pytest.mark.parametrize("now", ["old", "new"])
def test_a_time_out_holds_for_the_sub_workflow_as_it_was(project, now):
    def inner(words):
        agents = ["S", "A", agent("B", prompt=words), "C", agent("J", prompt="{{ B }}")]
        project.write("inner.yaml", graph(agents, "S>A A>B S>C B>J C>J"))

    inner("old")
    steps = [{"name": "Step", "workflow": "inner.yaml", **SLOW, "timeoutSeconds": 2}]
    spec = graph([LAST], "Step>Last", start="Step", steps=steps)
    fail_at_last(project, spec, slow_when_old)
    inner(now)
    assert resumed(project) == {"old": "timed out", "new": "new"}[now]


@pytest.mark.parametrize("gives, calls", [("task", 2), ("step", 1)])
def test_a_function_runs_again_only_if_it_read_the_old_task(project, gives, calls):
    source = f"""
        from flowc_runtime import Context

        def work(context: Context, n: int):
            with open("calls.txt", "a") as file:
                file.write("x")
            return context.{gives}
    """
    project.write("mine.py", source)
    steps = [
        {"name": "Step", "function": "mine:work", "with": {"n": 1}, "readOnly": True}
    ]
    spec = graph([LAST], "Step>Last", start="Step", steps=steps)
    project.model.script = lambda request: Fail(400)
    project.run(spec, "--run-id", "r1", code=1)
    project.flowc("resume", "r1", code=1)
    project.model.script = lambda request: request.text
    assert resumed(project, "--task", "NEW") == {"task": "NEW", "step": "Step"}[gives]
    assert project.read("calls.txt") == "x" * calls


def test_the_model_counts_with_its_variables_read(project):
    spec = graph([agent("Step", modelId="${MODEL}"), LAST], "Step>Last")
    fail_at_last(project, spec, lambda r: r.body["model"], env={"MODEL": "small"})
    assert resumed(project, env={"MODEL": "large"}) == "large"


def test_a_providers_extra_body_is_part_of_the_request(project):
    def spec(top_k):
        mine = {"baseUrl": project.model.url, "extraBody": {"top_k": top_k}}
        agents = [agent("Step", provider="mine"), LAST]
        return graph(agents, "Step>Last", providers={"mine": mine})

    fail_at_last(project, spec(1), lambda r: f"top {r.body['top_k']}")
    project.write("job.yaml", spec(2))
    assert resumed(project) == "top 2"


def test_a_plugin_of_the_same_name_from_another_module_is_listed_afresh(project):
    def spec(module):
        project.write(f"{module}.py", f'def pay() -> str:\n    """By {module}."""')
        return graph([agent("Step", plugins=[f"{module}:pay"]), LAST], "Step>Last")

    def described(request):
        return request.body["tools"][0]["function"]["description"]

    fail_at_last(project, spec("card"), described)
    project.write("job.yaml", spec("cash"))
    assert resumed(project) == "By cash."


def test_a_question_that_waits_leaves_no_time_out_behind(project):
    inner = graph("A", "A>Gate", steps=[{"name": "Gate", "ask": "Well?"}])
    project.write("inner.yaml", inner)
    each = {"forEach": "inputs.items", "maxParallel": 2, "timeoutSeconds": 10}
    steps = [{"name": "Step", "workflow": "inner.yaml", **each}]
    spec = graph([], steps=steps, inputs={"items": ["string"]})
    project.run(spec, "--input", 'items=["a", "b", "c"]', "--run-id", "r1", code=3)
    timers = [r for r in Store().records("r1") if r.key.part == "timer" and r.outcome]
    assert not [timer for timer in timers if timer.state == "current"]
    answers = [f"--answer=Gate#{n}={n}" for n in (1, 2, 3)]
    assert resumed(project, *answers) == ["1", "2", "3"]
