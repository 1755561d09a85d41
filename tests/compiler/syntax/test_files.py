import json

import pytest

from flowc.diagnostics import Problems
from flowc.source import Source
from flowc.syntax import MAX_BYTES, decode, is_spec, parse, reader

DATA = {"task": "Café 🙂\nnext", "agents": [{"name": "A", "temperature": 0.5}]}
JSON = json.dumps(DATA, indent=2, ensure_ascii=False)
YAML = "task: |-\n  Café 🙂\n  next\nagents:\n  - {name: A, temperature: 0.5}\n"


def load(name, text):
    problems = Problems()
    source = decode(name, text.encode(), problems)
    node = source and parse(source, problems)
    return node and node.plain(), [problem.code for problem in problems]


@pytest.mark.parametrize("name, text", [("a.json", JSON), ("a.yml", YAML)])
@pytest.mark.parametrize("bom", ["", "\ufeff"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_as_editors_save_it(name, text, bom, newline):
    assert load(name, bom + text.replace("\n", newline)) == (DATA, [])


@pytest.mark.parametrize(
    "name, text",
    [
        ("A.JSON", json.dumps(DATA, indent="\t")),
        ("a.json", "// a\n" + JSON.replace('"task"', '/* "b" */ "task"') + "// c"),
        ("a.jsonc", JSON.replace("0.5", "0.5,").replace("]", ",],")),
        ("a.yaml", JSON),
        ("a.yaml", f"%YAML 1.2\n---\n{YAML}...\n"),
        ("a.yaml", f"---\n{YAML}---\n# nothing more\n"),
    ],
)
def test_as_people_write_it(name, text):
    assert load(name, text) == (DATA, [])


def test_comment_marks_inside_json_text_are_text():
    assert load("a.json", '["http://a /* b */,]"]') == (["http://a /* b */,]"], [])


@pytest.mark.parametrize(
    "word",
    ["yes", "No", "on", "off", "1:30", "2026-01-01", "01234", "1_000", "=", "1.2.3"]
    + [".nan", ".inf", "1e999", "9" * 5000],
    ids=lambda word: word[:12],
)
def test_yaml_words_stay_words(word):
    assert load("a.yaml", f"a: {word}") == ({"a": word}, [])


def test_yaml_data():
    text = "[1, -2, 1.50, 1e3, .5, 0x1F, True, ~, '1', !!str 1, !!int '1', {1: a, null: b}]"
    data = [1, -2, 1.5, 1e3, 0.5, 31, True, None, "1", "1", 1, {"1": "a", "null": "b"}]
    assert repr(load("a.yaml", text)) == repr((data, []))


def test_own_keys_beat_merged_ones_and_earlier_merges_beat_later():
    text = "- &a {x: 1, y: 1}\n- &b {y: 2, z: 2}\n- {x: 3, <<: [*a, *b], '<<': 4}"
    data, codes = load("a.yaml", text)
    assert (data[2], codes) == ({"x": 3, "y": 1, "z": 2, "<<": 4}, [])


@pytest.mark.parametrize("name", ["a.json", "a.yaml"])
def test_the_first_of_two_keys_is_kept(name):
    assert load(name, '{"a": 1, "a": 2}') == ({"a": 1}, ["duplicate-key"])


@pytest.mark.parametrize("name", ["a.json", "a.yaml"])
def test_limits(name, monkeypatch):
    depth = reader.MAX_DEPTH
    assert load(name, "[" * depth + "]" * depth)[1] == []
    assert load(name, "[" * (depth + 1) + "]" * (depth + 1)) == (None, ["too-deep"])
    assert load(name, "[" * 1_000_000) == (None, ["too-deep"])
    assert load(name, " " * (MAX_BYTES + 1)) == (None, ["too-large"])
    monkeypatch.setattr(reader, "MAX_VALUES", 4)
    assert load(name, '{"a": [1, 2]}')[1] == []
    assert load(name, '{"a": [1, 2, 3]}') == (None, ["too-large"])


def test_aliases_count_as_what_they_stand_for():
    deep = "".join(f"- &a{n + 1} [*a{n}]\n" for n in range(100))
    assert load("a.yaml", "- &a0 x\n" + deep) == (None, ["too-deep"])
    long = f"- &a {'x' * 100_000}\n" + "- *a\n" * 1000
    assert load("a.yaml", long) == (None, ["too-large"])
    merges = "".join(f"- &a{n + 1} {{<<: [*a{n}, *a{n}]}}\n" for n in range(25))
    assert load("a.yaml", "- &a0 {k: v}\n" + merges) == (None, ["too-large"])


@pytest.mark.parametrize(
    "name, text, expected",
    [
        ("a.yaml", "AGENTS: []", True),
        ("a.json", '{"DeepResearch": {}}', True),
        ("a.yaml", "task: a: b\nsteps:\n", True),
        ("a.yaml", '{task: "a, steps: [', False),
        ("a.yaml", "{task: a b: c, steps: []}", True),
        ("a.json", '{"task": "t" "agents": []}', True),
        ("a.json", '{"task": "t,\n"agents": []}', True),
        ("a.json", '{"workflowType": "x", "manager": {,\n"agents": []}', True),
        ("ci.yaml", "jobs:\n  test:\n    steps: []", False),
        ("ci.yaml", "jobs: a: b\n  steps: []", False),
        ("other.json", '{"jobs": {"steps": [] oops}}', False),
        ("a.test.yaml", "- expect:\n    steps: [A]", False),
        ("a.yaml", "", False),
    ],
)
def test_which_files_of_a_folder_are_specs(name, text, expected):
    assert is_spec(Source(name, text)) is expected


@pytest.mark.parametrize("name, text", [("a.json", JSON), ("a.yml", YAML)])
@pytest.mark.parametrize("before", ["", "\n", "Here is your spec:\n\n"])
@pytest.mark.parametrize("fence", ["```", "~~~"])
def test_a_markdown_fence_is_named(name, text, before, fence):
    problems, opening = Problems(), f"{fence}{name[2:]}"
    source = Source(name, f"{before}{opening}\n{text}\n{fence}\n")
    assert parse(source, problems) is None
    (problem,) = problems
    assert problem.message == "this is a Markdown code fence"
    assert source.text[problem.span.start : problem.span.end] == opening
