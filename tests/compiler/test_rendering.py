import json
import re

import pytest

from flowc.diagnostics import Problems
from flowc.project.rendering import as_github, as_json, as_text
from flowc.source import Source, Span


def about(text, word, code="bad-value", name="job.yaml", message="it is wrong"):
    problems, start = Problems(), text.index(word)
    span = Span(Source(name, text), start, start + len(word))
    problems.error(span, code, message, "Mend it.")
    return problems


def test_text():
    problems = about("a: 1\nb: oops\n", "oops")
    problems.warning(problems[0].span, "odd", "it is odd", "Look.")
    assert as_text(problems, colour=False) == (
        "job.yaml:2:4: error[bad-value]: it is wrong\n"
        " 2 | b: oops\n"
        "   |    ^^^^\n"
        "   hint: Mend it.\n"
        "\n"
        "job.yaml:2:4: warning[odd]: it is odd\n"
        " 2 | b: oops\n"
        "   |    ^^^^\n"
        "   hint: Look.\n"
    )
    coloured = as_text(problems, colour=True)
    assert "\x1b[1;31merror" in coloured
    assert re.sub("\x1b.*?m", "", coloured) == as_text(problems, colour=False)


@pytest.mark.parametrize(
    "text, word, shown, indent, carets",
    [
        ("\ta: oops", "oops", "    a: oops", 7, 4),
        ("日本🙂: 語", "語", "日本🙂: 語", 8, 2),
        ("e\u0301: oops", "oops", "e\u0301: oops", 3, 4),
        ("\x1b\u202e oops", "oops", "\\x1b\\u202e oops", 11, 4),
        ("a: one\r\n  two", "one\r\n  two", "a: one", 3, 3),
        ("a", "", "a", 0, 1),
        ("x" * 999 + "oops" + "y" * 999, "oops", f"…{'x' * 50}oops{'y' * 66}…", 51, 4),
    ],
    ids=["tab", "wide", "combining", "control", "two lines", "no width", "long"],
)
def test_carets_stand_under_the_place(text, word, shown, indent, carets):
    rows = as_text(about(text, word), colour=False).split("\n")
    assert rows[1:3] == [f" 1 | {shown}", f"   | {' ' * indent}{'^' * carets}"]


def test_names_and_messages_cannot_drive_the_terminal():
    problems = about("a", "a", name="\x1b[2J.yaml", message="`\n::error::\x07`")
    first = as_text(problems, colour=False).split("\n")[0]
    assert first == "\\x1b[2J.yaml:1:1: error[bad-value]: `\\n::error::\\x07`"


def test_a_reported_secret_is_masked_under_every_problem():
    text = "{k: hunter2, b: oops}"
    problems = about(text, "oops") + about(text, "hunter2", "literal-secret")
    assert as_text(problems, colour=False).count("{k: *******, b: oops}") == 2


@pytest.mark.parametrize(
    "line",
    [
        '"ApiKey": "hunter2hunter2"',
        "apiKey: ${KEY:-hunter2}",
        "Authorization: Basic hunter2",
        "headers: Bearer hunter2hunter2",
        "GITHUB_TOKEN: hunter2hunter2",
        "args: [--api-key, hunter2hunter2]",
        'args: ["--token", "hunter2hunter2"]',
        "url: https://me:hunter2@host/mcp",
        "url: https://host/mcp?k=hunter2",
    ],
)
def test_a_likely_secret_is_masked_though_not_reported(line):
    assert "hunter2" not in as_text(about(f"oops {line}", "oops"), colour=False)


@pytest.mark.parametrize(
    "line",
    [
        'apiKey: "${KEY}"',
        "Authorization: Bearer ${KEY}",
        "maxOutputTokens: 123456789",
        "prompt: 'Authorization: {{ Check.reslt }}'",
        "prompt: 'See https://host/?q={{inputs.qery}}'",
    ],
)
def test_what_is_no_secret_is_shown(line):
    assert line in as_text(about(line, ":"), colour=False)


def test_json():
    assert json.loads(as_json(about("a: 1\né: oops", "oops"))) == [
        {
            "file": "job.yaml",
            "line": 2,
            "column": 4,
            "severity": "error",
            "code": "bad-value",
            "message": "it is wrong",
            "hint": "Mend it.",
        }
    ]
    assert as_json(Problems()) == "[]\n"


def test_github():
    problems = about("a: oops\nb", "oops\nb", name="a,b:c.yaml", message="5%\r\n::x")
    assert as_github(problems) == (
        "::error file=a%2Cb%3Ac.yaml,line=1,col=4,endColumn=7,title=bad-value"
        "::5%25%0D%0A::x%0AMend it.\n"
    )
