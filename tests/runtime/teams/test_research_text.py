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
        '[{"sub_question": "a", "search_hints": "h"}, {"SubQuestion": "b"}]',
    ],
)
def test_questions_are_found(answer):
    expected = [("a", ["h"]), ("b", [])]
    assert [(q.question, q.hints) for q in parsing.read_plan(answer)] == expected
    assert parsing.read_critique(answer)[1] == parsing.read_plan(answer)


@pytest.mark.parametrize(
    "answer",
    [
        "[]",
        "First a, then b.",
        f'[{{"subQuestion": "a" "x": 1}}, {B}]',
        parsing.QUESTIONS,
    ]
    + [f'[{A}, {{"question": "b"}}]', f'[{A}, "b"]', f"Not [{A}] but [{B}]"]
    + [f'{{"done": [{A}], "next": [{B}]}}', '[{"subQuestion": "a", "hints": ["h"]}]'],
)
def test_no_plan_or_half_a_plan_is_invalid(answer):
    with pytest.raises(InvalidAnswer):
        parsing.read_plan(answer)


@pytest.mark.parametrize(
    "answer",
    ["OK", "'ok'.", "**OK**", "```text\nOK\n```", "ОК", "[]", '{"questions": []}'],
)
def test_the_critic_says_ok(answer):
    assert parsing.read_critique(answer)[1] == []


@pytest.mark.parametrize(
    "answer",
    ["Not OK", "It is not OK.", "OK, here are the gaps: costs", "Look at costs"]
    + ["OK, but costs are missing.", "I do not think it is OK."]
    + ["Coverage: OK / Accuracy: poor", "Coverage: OK\nAccuracy: poor", "Poor.\nOK"]
    + ['{"coverage": "OK", "accuracy": "poor"}', "[] Accuracy is poor.", "OK?"]
    + ['{"covered": []}', '{"questions": null}', "{}", '["OK"]'],
)
def test_the_critic_does_not_say_ok(answer):
    with pytest.raises(InvalidAnswer):
        parsing.read_critique(answer)


def test_a_finding_is_found_with_loose_sources():
    answer = (
        'Here: {"result": {"summary": "s", "sources": ["a/b", {"link": "c/d"}, {}]}}'
    )
    summary, sources = parsing.read_finding(answer)
    assert (summary, [source.url for source in sources]) == ("s", ["a/b", "c/d", ""])


@pytest.mark.parametrize(
    "answer",
    [
        parsing.FINDING,
        '{"summary": "one", "sources": []} {"summary": "two", "sources": []}',
        '[{"summary": "one"}, {"summary": "two"}]',
        '{"note": "a \\d", "old": {"summary": "s", "sources": []}}',
        'The ticket is {"summary": "Printer on fire"}, but it was a drill.',
        '{"summary": "s", "references": ["a/b"]}',
    ],
)
def test_a_doubtful_finding_is_invalid(answer):
    with pytest.raises(InvalidAnswer):
        parsing.read_finding(answer)


@pytest.mark.parametrize(
    ("answer", "topic"),
    [
        ("Thanks.\n**READY:** Why do bees dance?", "Why do bees dance?"),
        ("READY:\nBees\nin 2020", "Bees\nin 2020"),
        ("I will say READY: <topic> soon. Which year?", None),
        ("I am not READY: which year?", None),
    ],
)
def test_ready_starts_a_line(answer, topic):
    assert parsing.ready_topic(parsing.read_clarification(answer)) == topic


@pytest.mark.parametrize(
    "answer",
    ["I am not READY: tell me more.", "Which year?\nREADY: Bees", "READY: <topic>"]
    + ["READY: Bees\nOr wasps?", "READY: Bees\nREADY: Wasps"],
)
def test_a_doubtful_ready_is_invalid(answer):
    with pytest.raises(InvalidAnswer):
        parsing.read_clarification(answer)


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


API = "https://api.x.org/v1"


def state_with(*sources):
    finding = Finding(
        round=1, question="q", summary=f"Call {API}.", sources=list(sources)
    )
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
        ("## Sources\n\n| Source | Share |\n|---|---|\n| Cows | 32% |", None),
        ("Text.\n\n**Sources**\n- Livestock\n- Rice\n\n[1]: a note", None),
        (f"## Read next\n\n- {URL}\n\n## Sources\n\n1. {URL} is out of date", None),
        (f"In [0, 1], x[0], m[1][7] and [1]({URL}).", None),
        ("Bad [3], [^9].", "Bad [unverified], [unverified]."),
        ("Aged [18-65], [2, 7]", "Aged [18-65] [unverified], [2, 7] [unverified]"),
        (f"See [1]({FAKE}).", "See [unverified]."),
        (f"See [this]({FAKE}) or <{FAKE}>.", "See this [unverified] or [unverified]."),
        (f"Call {API}.", f"Call `{API}` [unverified]."),
        (f"Text [1].\n\n## Sources\n1. [A]({URL})\n- [2] docs/b.md", "Text [1]."),
        ("Text [2].\n\n**References:**\n1. docs/b.md", "Text [2]."),
        (
            f"Text.\n## Sources\n1. Smith, {FAKE}",
            "Text.\n## Sources\n1. Smith, [unverified]",
        ),
        ("```markdown\n# Title [3]\n```", "# Title [unverified]"),
    ],
)
def test_the_report_cites_only_true_sources(draft, body):
    finished = report.finish(report.read_draft(draft, STATE), STATE)
    assert finished.text == (body or draft) + LISTED


def test_what_is_unverified_is_named():
    draft = f"So [1], [3], [3], fact[4], x[0] and [this]({FAKE})."
    assert report.finish(draft, STATE).unverified == ["[3]", "[4]", FAKE]


@pytest.mark.parametrize(
    "draft",
    ["So [1].\n\n## Quellen\n1. docs/b.md", f"So [2].\n\n[2] Other words, {URL}"]
    + [f"So [2]({URL}).", f"## Sources\n{URL}"],
)
def test_a_draft_with_its_own_numbering_or_no_text_is_invalid(draft):
    with pytest.raises(InvalidAnswer):
        report.read_draft(draft, STATE)


def test_a_title_stays_text():
    state = state_with(source(URL, f"<b>x</b>\n- [9] [y]({FAKE})"))
    last = report.finish("Text.", state).text.splitlines()[-1]
    assert last == rf"- [1] \<b\>x\</b\> - \[9\] \[y\](): <{URL}>"
