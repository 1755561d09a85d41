"""Reading the roles' answers, checking sources, and finishing the report."""

import json

import pytest

from flowc_runtime.core.effects import Call
from flowc_runtime.definitions.validation import InvalidAnswer
from flowc_runtime.teams.research import parsing, report
from flowc_runtime.teams.research.evidence import returned
from flowc_runtime.teams.research.findings import Finding, Findings, Source

A, B = '{"subQuestion": "a", "searchHints": ["h"]}', '{"subQuestion": "b"}'


@pytest.mark.parametrize(
    "answer",
    [
        f"[{A}, {B}]",
        f"Plan, after [1]:\n```json\n[{A}, {B}, {A}]\n```\nOK?",
        f'{{"questions": [{A}, {B}]}}',
        f"1. {A}\n2. {B}",
        f'<think>{{"subQuestion": "c"}}</think>In {parsing.QUESTIONS}: [{A}, {B}]',
        '[{"sub_question": "a", "search_hints": "h"}, {"SubQuestion": "b"}]',
    ],
)
def test_questions_are_found(answer):
    expected = [("a", ["h"]), ("b", [])]
    assert [(q.question, q.hints) for q in parsing.read_plan(answer)] == expected
    assert parsing.read_critique(answer)[1] == parsing.read_plan(answer)


@pytest.mark.parametrize(
    "answer", ["[]", "First a, then b.", f'[{{"subQuestion": "a" "x": 1}}, {B}]']
)
def test_no_plan_or_half_a_plan_is_invalid(answer):
    with pytest.raises(InvalidAnswer):
        parsing.read_plan(answer)


@pytest.mark.parametrize(
    "answer",
    ["OK", "'ok'.", "**OK**", "Score: 9/10\nOK", "```\nOK\n```", "ОК", "[]"]
    + [
        '{"verdict": "OK"}',
        '{"questions": []}',
        "<think>Gaps?</think>OK",
        "OK. No gaps.",
    ]
    + ["Coverage is 9/10, so my answer is OK.", "OK, the findings cover the topic."],
)
def test_the_critic_says_ok(answer):
    assert parsing.read_critique(answer)[1] == []


@pytest.mark.parametrize(
    "answer",
    ["Not OK", "It is not OK.", "OK, here are the gaps: costs", "Look at costs"]
    + ["OK, but costs are missing.", "I do not think it is OK."]
    + ["Part A: OK. Part B: missing"],
)
def test_the_critic_does_not_say_ok(answer):
    with pytest.raises(InvalidAnswer):
        parsing.read_critique(answer)


def test_a_finding_is_found_with_loose_sources():
    answer = (
        'Here: {"result": {"summary": "s", "sources": ["a/b", {"link": "c/d"}, {}]}}'
    )
    summary, sources = parsing.read_finding(answer)
    assert (summary, [source.url for source in sources]) == ("s", ["a/b", "c/d"])
    with pytest.raises(InvalidAnswer):
        parsing.read_finding(parsing.FINDING)


def test_a_clarifier_that_quotes_its_format_is_not_ready():
    assert parsing.ready_topic("I will say READY: <topic> soon. Which year?") is None


def source(url, title=""):
    return Source(title=title, url=url, snippet="")


URL = "https://x.org/a"


@pytest.mark.parametrize(
    ("url", "result", "counts"),
    [
        (URL, f"See {URL}.", True),
        (URL, f"[t]({URL}), and more", True),
        (URL, f"{URL}b and {URL}", True),
        (URL, '{"link": "https:\\/\\/x.org\\/a"}', True),
        (URL, str([{"url": URL, "title": "t"}]), True),
        (f"{URL}/é", json.dumps({"link": f"{URL}/é"}), True),
        (f"{URL}_(b)", f"({URL}_(b))", True),
        ("docs/a b.md", "docs/a b.md:12: text", True),
        ("C:\\docs\\a.md", json.dumps(["C:\\docs\\a.md"]), True),
        ("file:///docs/a.md", "<file:///docs/a.md>", True),
        *((URL, f"{URL}{more}", False) for more in ("b", "/b", ".html", "?q=1", "#b")),
        ("https://x.org", "https://x.org:8080/", False),
        ("a.md", "docs/a.md", False),
        (URL, f"https://archive.org/{URL}", False),
        ("the", "in the text", False),
        (URL, f"Error: cannot reach {URL}", False),
    ],
)
def test_a_source_counts_only_if_returned_whole(url, result, counts):
    assert bool(returned([source(url)], [(Call("c", "t", "{}"), result)])) == counts


@pytest.mark.parametrize(
    ("result", "counts"),
    [
        (f"No results for {URL}", False),
        (f"Failed to fetch {URL} - status code 404", False),
        (json.dumps({"error": "unknown page", "url": URL}), False),
        (json.dumps({"query": URL, "results": []}), False),
        (f"Contents of {URL}:\nBees dance.", True),
    ],
)
def test_an_echo_in_a_complaint_is_no_source(result, counts):
    call = Call("c", "fetch", json.dumps({"url": URL}))
    assert bool(returned([source(URL)], [(call, result)])) == counts


def state_with(*sources):
    finding = Finding(round=1, question="q", summary="s", sources=list(sources))
    return Findings(version=1, topic="t", findings=[finding, finding])


STATE = state_with(source(URL, "A"), source("docs/b.md"))
LISTED = f"\n\n## Sources\n\n- [1] A: <{URL}>\n- [2] `docs/b.md`"
FAKE = "https://fake.org/x"


@pytest.mark.parametrize(
    ("draft", "body"),
    [
        (
            f"True [1][2], [1, 2], {URL}, in [2024], `a[7]`.\n```\nb[9] {FAKE}\n```",
            None,
        ),
        ("## Sources\n\nWind and sun [1].\n\n## Sources of error\n\n- Noise", None),
        ("## Sources\n\n- Wind gives a third [1].\n- Sun gives less.\n\n## End", None),
        ("Bad [3], [0], [^9], [1-5].", "Bad " + ", ".join(["[unverified]"] * 4) + "."),
        ("Half [2, 7].", "Half [2]."),
        (f"See [1]({FAKE}).", "See [1]."),
        (f"See [this]({FAKE}) or {FAKE}.", "See this [unverified] or [unverified]."),
        (f"Text [1].\n\n## Sources\n1. {FAKE}\n2. Smith, 2020", "Text [1]."),
        ("Text.\n\n**References:**\n- Smith, 2020\n\n## End", "Text.\n\n## End"),
        (f"Text.\n## Источники\n[1] Иванов\n    {FAKE}", "Text."),
        (f"Text.\n\n[1]: {FAKE}\n[2] Made up, {FAKE}", "Text."),
        ("```markdown\n# Title [3]\n```", "# Title [unverified]"),
    ],
)
def test_the_report_cites_only_true_sources(draft, body):
    assert report.finish(draft, STATE) == (body or draft) + LISTED


def test_a_title_stays_text():
    state = state_with(source(URL, f"<b>x</b>\n- [9] [y]({FAKE})"))
    last = report.finish("Text.", state).splitlines()[-1]
    assert last == rf"- [1] \<b\>x\</b\> - \[9\] \[y\](): <{URL}>"
