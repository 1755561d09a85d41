import asyncio
import json
import re

import pytest

from flowc_runtime import Agent, Budget, Record, SetupError, StepFailed, Subworkflow
from flowc_runtime.core import effects
from flowc_runtime.core.errors import EffectFailed
from flowc_runtime.teams import deep_research
from support.budget_oracle import assert_well_formed, size, tokens
from support.fake_effects import FakeEffects, in_turn, seen
from support.flows import assert_distinct_keys, calling, results_in, tool, workflow_of

ROLES = {
    role: Agent(role, plugins=[len] if role == "researcher" else [])
    for role in ("clarifier", "planner", "researcher", "critic", "synthesizer")
}
FILE = "sessions/research-r1.json"


def research(budget=None, **settings):
    return workflow_of(
        lambda run: deep_research(run, **{**ROLES, **settings}),
        *ROLES.values(),
        budget=budget or Budget(),
    )


def questions(*names):
    return [{"subQuestion": name, "searchHints": [f"hint-{name}"]} for name in names]


def look_up(call):
    name = re.search(r"SUB_QUESTION:\n(.*)", seen(call))[1]
    if name.startswith("bad"):
        return EffectFailed("down")
    if not results_in(call):
        return calling("search", query=name)
    urls = [f"https://example.org/{name}", "https://example.org/invented"]
    return {
        "summary": f"On {name}. " + "detail " * 60 + f"TAIL-{name}.",
        "sources": [{"title": name, "url": url, "snippet": "s"} for url in urls],
    }


class World(FakeEffects):
    def __init__(self, files=(), person=None, **scripts):
        self.files, self.person = dict(files), person
        scripts = {
            "planner": in_turn(questions("q1", "q2")),
            "researcher": look_up,
            "critic": in_turn("OK"),
            "synthesizer": in_turn("# Report\n\nA fact [1]."),
            **scripts,
        }
        super().__init__(
            lambda call: (
                "gist" if call.purpose == "summary" else scripts[call.path[-1]](call)
            ),
            self._others,
        )

    def _others(self, effect):
        match effect:
            case effects.ListTools():
                return (tool("search"),)
            case effects.ToolCall(arguments={"query": query}):
                return json.dumps([{"link": f"https://example.org/{query}"}])
            case effects.CanAsk():
                return self.person is not None
            case effects.Ask():
                return self.person(effect)
            case effects.ReadFile():
                return self.files.get(effect.file)
        self.files[effect.file] = effect.text


def test_two_rounds_give_a_cited_report_and_its_files():
    world = World(critic=in_turn(questions("q3"), "OK"))
    report = world.run(research()).output
    assert report == "# Report\n\nA fact [1].\n\n## Sources\n\n" + "\n".join(
        f"- [{n}] q{n}: <https://example.org/q{n}>" for n in (1, 2, 3)
    )
    assert world.files["reports/research-r1.md"] == f"{report}\n"
    saved = json.loads(world.files[FILE])
    assert (saved["version"], saved["topic"]) == (1, "THE-TASK")
    assert [finding["round"] for finding in saved["findings"]] == [1, 1, 2]
    review = seen(world.to("critic")[1])
    assert "TAIL-q3" in review and "TAIL-q1" not in review
    assert len(re.search(r"^- q1: On q1.*", review, re.MULTILINE)[0]) == 120
    assert "hint-q1" in seen(world.to("researcher")[0]) and not world.to("clarifier")
    assert "invented" not in seen(world.to("synthesizer")[0]) + world.files[FILE]
    assert_distinct_keys(world)


def test_iterations_are_bounded_and_the_last_critique_is_passed_on():
    world = World(critic=in_turn(*(questions(f"more{n}") for n in range(20))))
    result = world.run(research(max_iterations=12))
    assert result.status == "incomplete"
    assert "Still open at maxResearchIterations: more11" in result.warnings
    assert "The research ended before these:\n\n- more11\n" in result.output
    assert len(world.of_type("round_started")) == 12
    assert re.search(r"CRITIC_REPORT:\n.*more11", seen(world.to("synthesizer")[0]))


def test_researchers_run_in_a_bounded_window():
    running, widths = set(), []

    async def researcher(call):
        running.add(call.key.text)
        widths.append(len(running))
        for _ in range(10):
            await asyncio.sleep(0)
        running.remove(call.key.text)
        return look_up(call)

    plan = questions(*(f"q{n}" for n in range(15)))
    World(planner=in_turn(plan), researcher=researcher).run(research(max_parallel=3))
    assert max(widths) == 3


def test_a_failed_researcher_is_a_stated_gap():
    world = World(
        planner=in_turn(questions("bad1", "q1")),
        critic=in_turn(questions("bad2"), "OK"),
    )
    result = world.run(research())
    assert "failed:\n\n- bad1\n- bad2\n" in result.output
    assert result.status == "incomplete"
    assert "Still open, as its research failed: bad2" in result.warnings
    failed = [event.place for event in world.of_type("item_failed")]
    assert failed == ["researcher#1[0]", "researcher#2[0]"]
    assert "bad1\nGAP" in seen(world.to("critic")[0])


def test_the_run_fails_if_every_researcher_does():
    world = World(planner=in_turn(questions("bad1", "bad2")))
    with pytest.raises(StepFailed, match="no question was answered: down") as failure:
        world.run(research())
    assert set(failure.value.blamed) > {call.key for call in world.to("researcher")}
    assert not world.files


def test_roles_that_may_fail_are_done_without():
    roles = ("clarifier", "planner", "critic")
    scripts = dict.fromkeys(roles, lambda call: EffectFailed("down"))
    lenient = {role: Agent(role, continue_on_error=True) for role in roles}
    world = World(person=in_turn("yes"), **scripts)
    result = world.run(research(**lenient))
    assert "example.org/THE-TASK" in result.output and result.status == "completed"
    assert all(any(role in said for said in result.warnings) for role in roles)


def test_a_mixed_verdict_is_asked_for_again():
    world = World(
        critic=in_turn("Coverage: OK / Accuracy: poor", questions("q3"), "OK")
    )
    assert "example.org/q3" in world.run(research()).output


def test_dropped_sources_and_false_citations_are_warned_of():
    result = World(synthesizer=in_turn("So [7].")).run(research())
    assert list(result.warnings) == [
        "Sources dropped, as no tool returned them: https://example.org/invented",
        "The report cited what no tool returned: [7]",
    ]


def test_a_researchers_numbers_are_kept_but_are_no_citations():
    world = World(researcher=in_turn({"summary": "Aged [18, 65], says [2]."}))
    world.run(research())
    assert "Aged [18, 65], says [2]." in world.files[FILE]
    assert "Aged `[18, 65]`, says `[2]`." in seen(world.to("synthesizer")[0])


@pytest.mark.parametrize(("role", "said"), [("critic", "OK"), ("synthesizer", "It is")])
def test_a_cut_answer_leaves_the_research_incomplete(role, said):
    world = World(**{role: in_turn(effects.Reply(said, finish="length"))})
    result = world.run(research(**{role: Agent(role, max_output_tokens=2)}))
    assert result.status == "incomplete" and "maxOutputTokens" in str(result.warnings)


@pytest.mark.parametrize("role", ["critic", "synthesizer"])
@pytest.mark.parametrize(("most", "words"), [(None, 20_000), (7000, 2000)])
def test_findings_go_whole_unless_a_limit_forbids(role, most, words):
    world = World(
        planner=in_turn(questions("a", "b", "c")),
        researcher=in_turn({"summary": "detail " * words + "END"}),
        critic=in_turn("OK"),
    )
    result = world.run(research(Budget(max_input_tokens=most)))
    assert seen(world.to(role)[0]).count("detail " * words + "END") == 3
    assert result.status == "completed" and not world.of_type("context_trimmed")


def test_a_limit_leaves_the_newest_findings_whole_and_the_run_incomplete():
    budget = Budget(max_input_tokens=1500)
    world = World(planner=in_turn(questions(*(f"q{n}" for n in range(20)))))
    result = world.run(research(budget))
    brief = seen(world.to("synthesizer")[0])
    assert tokens(brief, budget) <= 1500
    assert "critic: it was shown only the start of" in str(result.warnings)
    whole = [f"TAIL-q{n}." in brief for n in range(20)]
    assert whole == sorted(whole) and not whole[0]
    assert result.status == "incomplete"
    assert f"the start of {whole.count(False)} of 20 findings" in str(result.warnings)
    assert re.search(r"^- q0: On q0.* \[1\]$", brief, re.MULTILINE)


def test_long_research_keeps_to_the_budget():
    budget = Budget(max_input_tokens=1000, tokenizer="chars")
    rounds = (questions(*(f"q{n}-{k}" for k in range(8))) for n in range(10))
    world = World(critic=in_turn(*rounds))
    assert "A fact [1]." in world.run(research(budget, max_iterations=10)).output
    assert max(size(call, budget) for call in world.calls) <= 1000


def test_the_window_is_each_roles():
    def researcher(call):
        rounds = len(world.to("researcher"))
        return calling("search", query="q") if rounds < 6 else {"summary": "found"}

    world = World(planner=in_turn(questions("q")), researcher=researcher)
    world.run(research(window=4))
    assert max(len(results_in(call)) for call in world.to("researcher")) == 2


def test_the_clarifier_asks_until_it_is_ready():
    clarifier = in_turn("Which year?", "Thanks.\n**READY:** Bees in 2020")
    world = World(person=in_turn("2020"), clarifier=clarifier)
    world.run(research())
    second = world.to("clarifier")[1]
    assert [m.content for m in second.messages[1:]] == ["Which year?", "2020"]
    assert_well_formed(second)
    assert seen(world.to("planner")[0]).startswith("TOPIC:\nBees in 2020\n\nSplit")


def test_a_clarifier_that_is_never_ready_loses_no_answer():
    world = World(person=in_turn("ONE", "TWO"), clarifier=in_turn("More?"))
    result = world.run(research(max_clarifier_turns=2))
    assert "maxClarifierTurns (2)" in str(result.warnings)
    assert len(world.to("clarifier")) == 2
    assert re.search("THE-TASK.*ONE.*TWO", seen(world.to("planner")[0]), re.DOTALL)
    assert_distinct_keys(world)


def test_a_question_that_the_person_passes_over_is_warned_of():
    world = World(person=in_turn(""), clarifier=in_turn("Which year?"))
    assert "an answer to: Which year?" in str(world.run(research()).warnings)


@pytest.mark.parametrize("ended_by", ["limit", "crash"])
def test_resuming_goes_on_from_the_findings(ended_by):
    if ended_by == "limit":
        first = World(critic=in_turn(questions("q3")))
        first.run(research(max_iterations=1))
        second = World(first.files)
    else:
        first = World(critic=in_turn(EffectFailed("down")))
        with pytest.raises(StepFailed):
            first.run(research())
        second = World(first.files, critic=in_turn(questions("q3"), "OK"))
    report = second.run(research(resume_id="r1"), task="another").output
    assert "[1] q1" in report and "[3] q3" in report and not second.to("planner")
    assert len(second.to("researcher")) == 2
    assert len(json.loads(second.files[FILE])["findings"]) == 3


@pytest.mark.parametrize(
    ("saved", "fault"),
    [
        (None, "does not exist"),
        ("", "is damaged"),
        ('{"version": 1, "topic": "t", "findi', "is damaged"),
        ('{"version": 1, "topic": "t", "findings": [3]}', r"damaged: findings\[0\]"),
        ("[]", "no known format version"),
        ('{"version": 2}', "needs a newer flowc"),
        (EffectFailed("not UTF-8"), "cannot be read: not UTF-8"),
    ],
)
def test_findings_that_cannot_be_resumed_are_left_alone(saved, fault):
    world = World({FILE: saved})
    with pytest.raises(SetupError, match=fault):
        world.run(research(resume_id="r1"))
    assert not world.calls and world.files == {FILE: saved}


@pytest.mark.parametrize("resume_id", ["../x", "x/../../y", "/x", "a\\b", "C:x"])
def test_an_id_cannot_leave_its_folder(resume_id):
    world = World()
    with pytest.raises(SetupError, match="is not an id"):
        world.run(research(resume_id=resume_id))
    assert not world.performed


def test_fresh_research_overwrites_nothing():
    world = World({FILE: "older"})
    world.run(research())
    assert world.files[FILE] == "older" and "reports/research-r1-2.md" in world.files


def test_two_research_steps_in_one_run_get_different_ids():
    a, b = Subworkflow("A", research()), Subworkflow("B", research())
    world = World()
    both = lambda run: run.parallel(
        run.workflow(a, Record()), run.workflow(b, Record())
    )
    world.run(workflow_of(both, a, b))
    assert len(world.files) == 4
    assert_distinct_keys(world)


def test_a_demo_touches_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    heard = []
    result = research().run_sync(Record(), demo=True, on_event=heard.append)
    assert result.status == "completed" and "[demo]" in result.output
    steps = [event.step for event in heard if event.type == "step_completed"]
    assert steps == ["planner", "researcher", "critic", "synthesizer"]
    research(resume_id="x").run_sync(Record(), demo=True)
    assert not list(tmp_path.iterdir())
