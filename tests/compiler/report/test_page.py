import html
import os
import re
import shutil
import subprocess

import pytest

from flowc_runtime.durable.store import Store
from support.model_server import Fail, Say, in_turn
from support.project import API_KEY, agent, graph, speaker
from support.sample_specs import BUG, ROUTED, each_item

MARKUP = '</pre></title></svg><img src=x onerror="document.body.remove()"><script>1'
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")


def report(project, spec=None, *replies, args=(), code=0):
    if spec:
        project.model.script = in_turn(*replies)
        project.run(spec, "--run-id", "r1", *args, code=code)
    assert project.flowc("report", "r1").stdout == "run-r1.html\n"
    return project.read("run-r1.html")


def nodes(page):
    found = re.findall(r'class="node (\w+)"[^>]*><title>([^:<]+)', page)
    return {name: state for state, name in found}


def words(page):
    body = page.partition("<body>")[2].partition("<script>")[0]
    return " ".join(html.unescape(re.sub("<[^>]+>", " ", body)).split())


def test_the_graph_marks_the_path_taken(project):
    page = report(project, ROUTED, BUG, "fixed", "written")
    ran = dict.fromkeys(["Sort", "Fix", "Write"], "completed")
    assert nodes(page) == ran | {"Plan": "idle", "start": "end", "end": "end"}
    assert page.count('class="edge taken"') == 4
    assert page.count('class="edge idle"') == 2
    assert "You are <Fix>." in words(page)


@pytest.mark.parametrize(
    "now, note",
    [
        (None, "was not found"),
        ("agents: [", "no longer fits"),
        (graph("AB", "A>B"), "no longer fits"),
        (graph(["Sort", "Write", "Fix"], "Sort>Write Write>Fix"), "no longer fits"),
        (ROUTED, "saved after this run"),
    ],
)
def test_the_spec_may_have_gone_or_changed(project, now, note):
    report(project, ROUTED, BUG, "fixed", "written")
    (project.folder / "job.yaml").unlink()
    if now:
        project.write("job.yaml", now)
    page = report(project)
    assert note in page and "You are" not in page
    assert nodes(page)["Fix"] == "completed"
    assert page.count('class="edge taken"') == 4


def test_a_run_of_the_module_finds_its_spec(project):
    project.model.script = in_turn(BUG, "fixed", "written")
    module = project.module(ROUTED)
    module.workflow.run_sync(module.Inputs(), store=Store(), run_id="r1")
    assert nodes(report(project))["Plan"] == "idle"


def test_a_step_tells_of_its_calls_tools_trimming_and_faults(project):
    project.write("own.py", "def find(query: str) -> str: return 'long ' * 500")
    finder = agent("A", plugins=["own:find"], retries=1, prompt="the prompt")
    spec = graph([finder], contextBudget={"maxToolResultTokens": 50})
    call = Say("Looking.", [("find", {"query": "q"})], reasoning="Hmm.", usage=(7, 3))
    said = words(report(project, spec, Fail(400, "no luck"), call, f"it is {API_KEY}"))
    for part in (
        "Prompt the prompt",
        "no luck",
        "was tried again",
        "7 in, 3 out",
        "Reasoning Hmm. Reply Looking.",
        'Arguments {"query": "q"} Result long long',
        "1 message cut short",
        "Tokens: 27 in, 13 out",
        "Answer it is ***",
    ):
        assert part in said
    assert API_KEY not in said


def test_a_failed_run_opens_at_its_failure_and_shows_the_overlap(project):
    replies = {"A": "a", "B": Say("b", delay=1), "C": Fail(400, "no luck")}
    spec = graph("ABCD", "A>B A>C B>D C>D")
    page = report(project, spec, lambda request: replies[speaker(request)], code=1)
    assert [nodes(page)[name] for name in "BCD"] == ["stopped", "failed", "idle"]
    assert re.findall(r'class="step (\w+)" open', page) == ["failed"]
    assert "Go to C" in page and "Most at once 2" in words(page)


def test_items_sub_workflows_and_questions(project):
    project.write(
        "inner.yaml", graph([], steps=[{"name": "Q", "ask": "Ok {{ task }}?"}])
    )
    spec = each_item({"name": "Sub", "workflow": "inner.yaml"})
    page = report(project, spec, "", args=["--input", 'xs=["a", "b"]'], code=3)
    assert nodes(page)["Sub"] == nodes(page)["Q"] == "waiting"
    for part in ("Inside Sub", "item 2", "Waiting for Q#2 Ok b?"):
        assert part in words(page)
    project.flowc("resume", "r1", "--answer", "Q#1=x", "--answer", "Q#2=y")
    assert "resumed 1 time" in words(report(project))


def test_it_replaces_only_its_own_pages(project):
    page = report(project, graph("A"), "a")
    assert report(project) == project.flowc("report", "r1", "-o", "-").stdout == page
    project.flowc("report", "r1", "-o", "new/")
    assert project.read("new/run-r1.html") == page
    spec = project.read("job.yaml")
    assert (
        "left alone" in project.flowc("report", "r1", "-o", "job.yaml", code=2).stderr
    )
    assert project.read("job.yaml") == spec
    assert "no run r2" in project.flowc("report", "r2", code=2).stderr


@pytest.mark.skipif(not CHROMIUM, reason="no chromium is on PATH")
def test_in_a_browser_text_stays_text_and_the_policy_admits_only_our_own(project):
    named = agent(MARKUP, prompt=MARKUP)
    page = report(project, graph([named], name=MARKUP), MARKUP)
    stranger = "<script>document.body.remove()</script></body>"
    project.write("page.html", page.replace("</body>", stranger).encode())
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run"]
    flags += ["--disable-background-networking", "--disable-component-update"]
    flags += ["--disable-sync", f"--user-data-dir={project.folder / 'profile'}"]
    flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    address = f"{(project.folder / 'page.html').as_uri()}#step-1"
    done = subprocess.run(
        [CHROMIUM, *flags, "--enable-logging=stderr", "--dump-dom", address],
        capture_output=True,
        encoding="utf-8",
        timeout=120,
        check=True,
    )
    assert f"<pre>{html.escape(MARKUP, quote=False)}</pre>" in done.stdout
    assert "<img" not in re.sub(r'title="[^"]*"', "", done.stdout)
    assert 'class="step completed" open' in done.stdout
    (refused,) = (line for line in done.stderr.splitlines() if ":CONSOLE" in line)
    assert "script-src" in refused


def test_a_route_to_the_end_is_drawn_as_taken_beside_another_edge(project):
    routes = [{"when": "A.again", "to": "B"}, {"to": "$end"}]
    spec = graph(
        [agent("A", output={"again": "boolean"}), "B", "C"],
        "A>C",
        branches=[{"from": "A", "routes": routes}],
        output="{{ C }}",
    )
    page = report(project, spec, {"again": False}, "done")
    assert page.count('class="edge taken"') == 4  # start>A, A>C, A>end and C>end


def test_an_agent_without_a_prompt_shows_the_answers_that_it_was_sent(project):
    spec = graph([*"ABC", agent("D", prompt="Go.")], "A>B B>C C>D")
    text = words(report(project, spec, "first", "second", "third", "fourth"))
    assert "Also sent: 1 answer From A first" in text
    assert (
        "Also sent: 2 answers 1 from further back, under their steps From B second"
        in text
    )
    assert text.count("Also sent") == 2
