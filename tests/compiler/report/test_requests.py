"""The page against the server's log: each step shows what its model received."""

import json
import os
from itertools import count

import pytest

from flowc_runtime.durable.store import Store
from support.model_server import Fail, Say, in_turn
from support.project import API_KEY, agent, graph, speaker
from support.reports import copy_first_releases_runs, report, requests_on, words
from support.sample_specs import (
    BUG,
    HANDOFF,
    MAGENTIC,
    RESEARCH,
    ROUTED,
    each_item,
    ledger,
)

TOOL = 'def find(query: str) -> str:\n    """Finds."""\n    return f"{query}\\n\\nfound " * 40'
FINDER = agent("A", plugins=["own:find"], output={"n": "integer"})
FIND = Say("Looking.", [("find", {"query": "q"})])


def logged(request):
    """What the server got, in the page's form."""
    parts, called = [], {}
    for message in request.messages:
        role, calls = message["role"], message.get("tool_calls") or ()
        if role == "tool":
            name = called[message["tool_call_id"]]
            parts.append([f"Result of {name}", message["content"]])
        elif message["content"] or not calls:
            parts.append([role.title(), message["content"]])
        for call in calls:
            name = called[call["id"]] = call["function"]["name"]
            parts.append([f"Assistant calls {name}", call["function"]["arguments"]])
    for name, tool in request.tools.items():
        about = f"{tool['description']}\n{json.dumps(tool['parameters'])}"
        parts.append([f"Tool on offer: {name}", about.strip()])
    if request.schema:
        parts.append(["Schema of the answer", json.dumps(request.schema)])
    return parts


def assert_shows_the_log(project, page, requests=None):
    requests = requests or project.model.requests
    assert sorted(requests_on(page)) == sorted(map(logged, requests))


def numbered():
    numbers = count()
    return lambda request: f"answer {next(numbers)}\n\n" + "and so on " * 30


def budget(strategy):
    return {"contextBudget": {"strategy": strategy, "historyWindowMessages": 2}}


def team(*ledgers):
    judge, others = in_turn(*ledgers), numbered()
    return lambda request: (judge if request.schema else others)(request)


THREE = {"task": "the task", "agents": [*map(agent, "ABC")]}
CHAIN = graph("ABCDEF", "A>B B>C C>D D>E E>F")
LONG_TEAM = MAGENTIC | {"manager": {"maxStallCount": 0, "maxResetCount": 1}}
ROUNDS = [*map(ledger, "ABAB")]
DONE = ledger("A", done=True)
RUNS = {
    "sequential": (THREE | {"workflowType": "Sequential"}, [numbered()]),
    "concurrent": (
        THREE
        | {
            "workflowType": "Concurrent",
            "orchestration": {"concurrent": {"participantAgents": [*"ABC"]}},
        },
        [numbered()],
    ),
    "conditional": (ROUTED, [BUG, numbered()]),
    "truncated": (CHAIN | budget("truncate"), [numbered()]),
    "summarised": (CHAIN | budget("summarize"), [numbered()]),
    "tools and a rejected answer": (graph([FINDER]), [FIND, FIND, "no", {"n": 1}]),
    "a cut tool result": (
        graph([FINDER], contextBudget={"maxToolResultTokens": 50}),
        [FIND, {"n": 1}],
    ),
    "a fallback": (graph([agent("A", fallbackModels=["b"])]), [Fail(400), "a"]),
    "a retry": (graph([agent("A", retries=1)]), [Fail(400), "a"]),
    "a new plan": (
        LONG_TEAM,
        [team(*ROUNDS, ledger("A", stuck=True), *ROUNDS, DONE)],
    ),
    "a trimmed team": (LONG_TEAM | budget("summarize"), [team(*ROUNDS, DONE)]),
    "a delegate": (
        graph([agent("A", delegates=["B"]), "B"]),
        [Say(calls=[("ask_B", {"request": "Help."})]), numbered()],
    ),
    "handoff": (HANDOFF, [Say("Over.", [("transfer_to_Sales", {})]), "sold"]),
    "research": (
        RESEARCH,
        [
            lambda request: {
                "Clarifier": "READY",
                "Planner": [{"subQuestion": "Why?"}, {"subQuestion": "How?"}],
                "Researcher": {"summary": "So.", "sources": []},
                "Critic": "OK",
                "Synthesizer": "The report.",
            }[speaker(request)]
        ],
    ),
}


@pytest.mark.parametrize("name", RUNS)
def test_the_page_shows_what_the_server_got(project, name):
    project.write("own.py", TOOL)
    spec, replies = RUNS[name]
    os.environ["SERPER_API_KEY"] = API_KEY
    page = report(project, spec, *replies)
    assert_shows_the_log(project, page)
    assert ("Over the context budget" in page) == any(
        word in name for word in ("truncated", "summarised", "cut", "trimmed")
    )
    assert ("makes a new plan" in page) == (name == "a new plan")


@pytest.mark.parametrize("api", ["responses", "anthropic"])
def test_so_it_does_on_the_other_apis(project, api):
    project.write("own.py", TOOL)
    address = project.model.url if api == "responses" else project.model.root
    os.environ["ITS_KEY"] = API_KEY
    provider = {"api": api, "baseUrl": address, "apiKey": "${ITS_KEY}"}
    finder = FINDER | {"provider": "p", "modelId": "m"}
    spec = graph([finder], providers={"p": provider})
    assert_shows_the_log(project, report(project, spec, FIND, "no", {"n": 1}))


def test_each_request_stands_under_its_own_step(project):
    project.write("inner.yaml", graph([agent("In", prompt="Do {{ task }}.")]))
    spec = each_item({"name": "Sub", "workflow": "inner.yaml"})
    page = report(project, spec, "ok", args=["--input", 'xs=["a", "b"]'])
    rows = page.split('<details id="step-')[1:]
    sent = [[dict(request)["User"] for request in requests_on(row)] for row in rows]
    assert sent == [[], [], ["Do a."], [], ["Do b."]]


def test_a_replayed_step_shows_what_was_sent_then_and_a_redone_one_what_is_now(project):
    spec = graph("ABCD", "A>B B>C C>D")
    failed = report(project, spec, "a", "b", "c", Fail(400), "d", code=1)
    assert_shows_the_log(project, failed)
    spec["agents"][3]["instructions"] = "New words."
    project.write("job.yaml", spec | budget("truncate"))
    project.flowc("resume", "r1")
    *kept, _, redone = project.model.requests
    assert_shows_the_log(project, report(project), [*kept, redone])


def test_a_call_that_never_came_back_shows_what_it_sent(project):
    spec = graph([agent("A", timeoutSeconds=0.5)])
    project.run(spec)  # So that the time limit is not spent on imports.
    page = report(project, spec, Say("late", delay=30), code=1)
    assert "no result" in page
    assert requests_on(page) == [logged(project.model.requests[0])]


def test_a_secret_is_in_neither_the_record_nor_the_page(project):
    page = report(project, graph("AB", "A>B"), f"it is {API_KEY}", "b")
    assert API_KEY in project.model.requests[1].text
    assert dict(requests_on(page)[1])["User"].endswith("it is ***")
    assert API_KEY not in f"{page}{Store().records('r1')}"


def test_a_run_of_the_first_release_says_that_it_has_no_requests(project):
    copy_first_releases_runs(project)
    page = project.flowc("report", "magentic", "-o", "-").stdout
    said = words(page)
    assert said.count("did not record what it sent") == said.count("Call to") > 0
    assert not requests_on(page)
