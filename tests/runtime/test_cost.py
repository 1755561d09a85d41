"""What a run is charged for, and where that is shown."""

import json

import pytest

from support.model_server import Fail, Raw, Say, in_turn, stream_of
from support.project import agent, graph

PRICES = {"m": {"input": 1000, "cachedInput": 100, "output": 2000}}
REPLY = 0.04  # 20 tokens in and 10 out.


def priced(agents="A", edges="", **root):
    return graph(agents, edges, defaults={"modelId": "m"}, prices=PRICES, **root)


def usage(project, spec, *args, **how):
    return project.run(spec, "--json", *args, **how).json["usage"]


def test_cost_is_shown_wherever_usage_is(project):
    counts = {"prompt_tokens": 1000, "completion_tokens": 10, "total_tokens": 1100}
    counts["prompt_tokens_details"] = {"cached_tokens": 600}
    project.model.script = in_turn(Say("ok", usage=None, extra={"usage": counts}))
    done = project.run(priced(), "--json", "--events", "events.jsonl")
    assert done.json["usage"] == {
        "modelCalls": 1,
        "inputTokens": 1000,
        "outputTokens": 100,
        "cachedTokens": 600,
        "costUsd": 0.66,
    }
    assert "1 model call, 1,100 tokens (600 cached), $0.66\n" in done.stderr
    events = {event["type"]: event for event in project.events()}
    assert events["model_replied"]["cost_usd"] == 0.66
    assert events["run_completed"]["usage"]["cost_usd"] == 0.66
    assert "$0.66" in project.flowc("runs").stdout
    project.flowc("report", done.json["runId"], "-o", "run.html")
    assert "<dt>Cost</dt><dd>$0.66" in project.read("run.html")
    assert "1,000 in (600 cached), 100 out, $0.66" in project.read("run.html")


def test_one_unknown_price_leaves_the_cost_unknown(project):
    done = project.run(priced(["A", agent("B", modelId="other")], "A>B"), "--json")
    assert done.json["usage"]["costUsd"] is None
    project.flowc("report", done.json["runId"], "-o", "run.html")
    assert "<dt>Cost" not in project.read("run.html")
    assert "$" not in done.stderr.splitlines()[-1] + project.flowc("runs").stdout


def test_prices_hold_in_sub_workflows_and_for_a_model_in_a_variable(project):
    project.write("plain.yaml", graph([agent("A", modelId="${MODEL}")]))
    own = {"m": {"input": 0, "output": 100}}
    project.write("own.yaml", graph([agent("A", modelId="m")], prices=own))
    steps = [{"name": n, "workflow": f"{n.lower()}.yaml"} for n in ("Plain", "Own")]
    spec = graph([], "Plain>Own", steps=steps, prices=PRICES)
    assert usage(project, spec, env={"MODEL": "m"})["costUsd"] == REPLY + 0.001


def test_a_reply_keeps_its_cost_and_stands_when_prices_change(project):
    project.model.script = in_turn("a", Fail(400), "b")
    project.run(priced("AB", "A>B"), "--run-id", "r", code=1)
    dearer = {"m": {"input": 10_000, "output": 20_000}}
    project.write("job.yaml", priced("AB", "A>B") | {"prices": dearer})
    spent = project.flowc("resume", "r", "--json").json["usage"]
    assert (spent["modelCalls"], spent["costUsd"]) == (2, 0.44)
    assert project.speakers == ["A", "B", "B"]


def test_replies_that_were_no_answer_or_were_superseded_count(project):
    bad = [Say("half", finish=why) for why in ("content_filter", "length")]
    project.model.script = in_turn(*bad, "a", Fail(400), "fine")
    spec = priced([agent("A", retries=2), "B"], "A>B")
    assert usage(project, spec, "--run-id", "r", code=1)["costUsd"] == 0.12
    spec["agents"][0]["instructions"] += " Be brief."
    project.write("job.yaml", spec)
    assert project.flowc("resume", "r", "--json").json["usage"]["costUsd"] == 0.2


def broken_off(**error):
    counts = {"prompt_tokens": 20, "completion_tokens": 10}
    piece = {"choices": [{"delta": {"content": "so far"}}], "usage": counts}
    return stream_of(piece, {"error": {"message": "the GPU fell over", **error}})


def test_a_stream_that_broke_off_counts_in_every_later_attempt(project, monkeypatch):
    monkeypatch.setattr("flowc_runtime.providers.retries.FIRST_WAIT", 0)
    project.model.script = in_turn(broken_off(), "a", *[broken_off()] * 3, "b")
    args = "--run-id", "r", "--events", "events.jsonl"
    assert usage(project, priced("AB", "A>B"), *args, code=1)["costUsd"] == 0.2
    lost = [(e["step"], e["cost_usd"]) for e in project.events() if "lost" in e["type"]]
    assert lost == [("A", REPLY), *[("B", REPLY)] * 3]
    spent = project.flowc("resume", "r", "--json").json["usage"]
    assert (spent["modelCalls"], spent["costUsd"]) == (6, 0.24)


@pytest.mark.parametrize(
    ("first", "calls"),
    [
        (Say("whole", cut=True), 2),
        (Fail(500), 1),
        (stream_of({"error": {"message": "no", "code": "server_error"}}), 1),
        (Raw(json.dumps({"error": {"message": "no", "code": 503}})), 1),
    ],
)
def test_only_a_try_that_the_model_began_on_counts(project, monkeypatch, first, calls):
    monkeypatch.setattr("flowc_runtime.providers.retries.FIRST_WAIT", 0)
    project.model.script = in_turn(first, "ok")
    assert usage(project, priced())["modelCalls"] == calls


@pytest.mark.parametrize(
    "limits", [{"maxModelCalls": 3}, {"maxTotalTokens": 95}, {"maxCostUsd": 0.125}]
)
def test_limits_hold_between_the_tries_of_a_call(project, monkeypatch, limits):
    monkeypatch.setattr("flowc_runtime.providers.retries.FIRST_WAIT", 0)
    project.model.script = in_turn(*[broken_off(code="overloaded")] * 5, "ok")
    spec = priced([agent("A", retries=1)], limits=limits)
    stopped = project.run(spec, "--json", "--run-id", "r", code=1).json
    assert stopped["error"].startswith(f"limits.{next(iter(limits))}")
    assert stopped["usage"]["costUsd"] == 0.12 and len(project.model.requests) == 3
    project.write("job.yaml", spec | {"limits": {"maxModelCalls": 6}})
    assert project.flowc("resume", "r", "--json").json["usage"]["costUsd"] == 0.24


def test_a_sub_workflows_limit_holds_between_tries_too(project, monkeypatch):
    monkeypatch.setattr("flowc_runtime.providers.retries.FIRST_WAIT", 0)
    project.model.script = in_turn(*[broken_off(code="overloaded")] * 2, Fail(400), "b")
    project.write("inner.yaml", priced(limits={"maxModelCalls": 2}))
    steps = [{"name": "Inner", "workflow": "inner.yaml", "continueOnError": True}]
    spec = priced("B", "Inner>B", steps=steps, start="Inner")
    project.run(spec, "--run-id", "r", code=1)
    done = project.flowc("resume", "r", "--json").json
    assert "maxModelCalls (2)" in done["warnings"][0]
    assert project.speakers == ["A", "A", "B", "B"]


def test_a_call_that_cost_nothing_uses_up_no_limit(project):
    project.model.script = lambda r: "ok" if r.body["model"] == "m" else Fail(404)
    agents = [agent(name, modelId="gone", fallbackModels=["m"]) for name in "AB"]
    spec = priced(agents, "A>B", limits={"maxModelCalls": 2})
    assert usage(project, spec)["modelCalls"] == 2


def test_a_lost_reply_counts_once_with_a_fallback(project):
    project.model.script = in_turn(broken_off(), "ok")
    spec = priced([agent("A", fallbackModels=["m"])], settings={"retryAttempts": 0})
    assert usage(project, spec)["costUsd"] == 2 * REPLY


@pytest.mark.parametrize(
    ("first", "args"),
    [
        (agent("A", modelId="other"), ()),
        (agent("A", fallbackModels=["other"]), ()),
        (agent("A"), ("--model", "other")),
    ],
)
def test_a_money_limit_needs_every_price(project, first, args):
    spec = priced([first], limits={"maxCostUsd": 1})
    refused = project.run(spec, *args, code=2)
    assert "needs the price of other" in refused.stderr and not project.model.requests
    project.run(spec, "--demo")


def test_a_money_limit_needs_the_prices_of_all_within_it_and_no_others(project):
    project.write("inner.yaml", priced(limits={"maxCostUsd": 1}))
    steps = [{"name": "Inner", "workflow": "inner.yaml"}]
    spec = graph([agent("B", modelId="other")], "B>Inner", steps=steps)
    project.run(spec)
    project.write("inner.yaml", graph([agent("A", modelId="other")]))
    project.run(graph([], steps=steps, limits={"maxCostUsd": 1}), code=2)


def test_a_money_limit_says_that_it_cannot_count_earlier_replies(project):
    project.model.script = in_turn("a", Fail(400), "b")
    project.run(priced("AB", "A>B") | {"prices": {}}, "--run-id", "r", code=1)
    project.write("job.yaml", priced("AB", "A>B", limits={"maxCostUsd": 1}))
    done = project.flowc("resume", "r", "--json").json
    assert done["usage"]["costUsd"] is None and "unknown price" in done["warnings"][0]


def test_warnings_are_in_the_list_of_runs_and_lead_the_report(project):
    project.model.script = in_turn(Say("half", finish="length"))
    project.run(graph([agent("A", maxOutputTokens=9)]), "--run-id", "r")
    (warning,) = project.flowc("runs", "--json").json[0]["warnings"]
    assert f"1 warning: {warning[:20]}" in project.flowc("runs").stdout
    project.flowc("report", "r", "-o", "run.html")
    page = project.read("run.html")
    assert page.index("<h3>1 warning") < page.index("<h3>Result")
    assert "Notices" not in page
