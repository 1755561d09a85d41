import json
import random
from importlib.resources import files

import pytest
import yaml
from jsonschema import Draft202012Validator

from flowc.diagnostics import Problems
from flowc.project.rendering import as_github, as_json, as_text
from flowc.source import Source
from flowc.syntax import is_spec, read_spec
from flowc.syntax.schema import root_schema

SCHEMA = json.loads(files("flowc_schema").joinpath("workflow.schema.json").read_text())
SPEC = """\
workflowType: Conditional
inputs: {ticket: string, tags: [{enum: [a, 1, true]}], n: {type: integer, default: 1}}
task: "Ticket: {{ inputs.ticket }}\\n"
defaults: {modelId: m, temperature: 0.5}
agents:
  - &first
    name: A
    instructions: |
      Sort it.
    tools: [CodeInterpreter]
    output: {to: {properties: {city: string}}}
  - {<<: *first, name: B, maxVisits: 2, metadata: {Any: [thing]}}
steps: [{name: C, function: 'm:f', with: {x: [1]}}, {name: D, ask: Go, choices: [y, n]}]
orchestration:
  startAgent: A
  edges: [{from: [A, B], to: C}]  # a join
  conditionalEdges: [{from: C, routes: [{when: x, to: D}, {to: $end}]}]
  concurrent: {participantAgents: [A], aggregationStrategy: Vote}
mcpServers: [{name: s, command: c, args: [a], env: {K: v}}]
providers: {p: {baseUrl: u, api: chat}}
deepResearch: {planner: {}, researcher: {name: R}, critic: {}, synthesizer: {}}
settings: {timeout: 30, other: 1}
output: {reply: x}
"""


def read(text, name="job.yaml"):
    problems = Problems()
    return read_spec(Source(name, text), problems), problems


def clean(text):
    spec, problems = read(text)
    assert not problems
    return spec.plain()


def test_a_canonical_spec_is_left_as_it_is():
    data = yaml.safe_load(SPEC)
    assert clean(SPEC) == data == read(json.dumps(data), "job.json")[0].plain()


@pytest.mark.parametrize(
    "written, canonical",
    [
        ("WORKFLOWTYPE: deepresearch", "workflowType: DeepResearch"),
        (
            "Agents: [{Name: aB, Tools: [codeinterpreter], Plugins: [timeplugin, m:F]}]",
            "agents: [{name: aB, tools: [CodeInterpreter], plugins: [TimePlugin, m:F]}]",
        ),
        (
            "inputs: {Type: {Type: STRING}, type: [Integer]}",
            "inputs: {Type: {type: string}, type: [integer]}",
        ),
        (
            "orchestration: {edges: [{From: 1, To: [$END, End]}]}",
            "orchestration: {edges: [{from: '1', to: [$end, End]}]}",
        ),
        (
            "defaults: {modelId: 3.10, prompt: True, maxVisits: 3.0, retries: 010}",
            "defaults: {modelId: '3.10', prompt: 'True', maxVisits: 3, retries: 10}",
        ),
        (
            "mcpServers: [{name: s, args: [--port, 8080], env: {a: 1, A: '', b: }}]",
            "mcpServers: [{name: s, args: [--port, '8080'], env: {a: '1', A: ''}}]",
        ),
        (
            "settings: {Timeout: '1.5', RetryAttempts: ' 3', Mode: '3', mode: null}",
            "settings: {timeout: 1.5, retryAttempts: 3, Mode: '3', mode: null}",
        ),
        (
            "{manager: , outputFrom: [], name: '', task: '', settings: {timeout: ''}}",
            "{task: '', settings: {}}",
        ),
        (
            "agents: [&a {Name: A}, {<<: *a, name: B}]",
            "agents: [{name: A}, {name: B}]",
        ),
        (
            "defaults: &a {ModelId: 3.10}\nsettings: {copy: *a}",
            "defaults: {modelId: '3.10'}\nsettings: {copy: {ModelId: 3.1}}",
        ),
    ],
)
def test_canonical_spelling(written, canonical):
    assert repr(clean(written)) == repr(yaml.safe_load(canonical))


@pytest.mark.parametrize(
    "text",
    [
        "inputs: {a: {enum: [1, '1', true, 1.5], default: ''}, b: {default: []}}",
        "output: {Name: [1, null, {A: true}]}",
        "bindings: {timeplugin: 'm:f'}\ndefaults: {plugins: [timeplugin]}",
    ],
)
def test_what_is_the_users_own_is_untouched(text):
    assert repr(clean(text)) == repr(yaml.safe_load(text))


def test_what_was_reported_is_pruned_and_marked():
    spec, problems = read(
        "task: [t]\nzzz: 1\n"
        "agents: [{nmae: A, maxVisits: 0, tols: 3}, {prompt: p}, {name: [B]}]\n"
        "inputs: {a: [[]], b: string}\n"
    )
    assert len(problems) == 8
    assert spec.plain() == {"agents": [{"name": "A"}], "inputs": {"b": "string"}}
    assert spec.broken == {"task", "?"}
    assert spec.get("agents").broken == {"*"}
    assert spec.get("agents").items[0].broken == {"maxVisits", "tools"}
    assert spec.get("inputs").broken == {"a"}


def test_a_misspelt_key_never_replaces_the_real_one():
    spec, problems = read("tsak: a\ntask: b")
    assert (spec.plain(), len(problems)) == ({"task": "b"}, 1)


def test_ten_thousand_agents():
    rows = (
        f"  - {{name: A{n}, prompt: p, output: {{a: string}}}}" for n in range(10_000)
    )
    assert len(clean("agents:\n" + "\n".join(rows))["agents"]) == 10_000


def test_every_key_has_hover_text():
    Draft202012Validator.check_schema(SCHEMA)
    seen, waiting = set(), [root_schema()]
    while waiting:
        for form in set(waiting.pop().forms) - seen:
            seen.add(form)
            waiting += filter(None, [form.each, *form.properties.values()])
            for key, shape in form.properties.items():
                about = form.schema["properties"][key] | shape.schema
                assert about["description"].endswith("."), key
    assert len(seen) > 100


@pytest.mark.parametrize(
    "text",
    [
        "workflowType: deepResearch",
        "settings: {timeout: '300', retryAttempts: '3'}",
        "mcpServers: [{name: s, transport: HTTP, args: [8080], env: }]",
        "{manager: , defaults: {modelId: 3.5, tools: }, inputs: {a: [String]}}",
    ],
)
def test_editors_accept_what_flowc_does(text):
    clean(text)
    Draft202012Validator(SCHEMA).validate(yaml.safe_load(text))


PIECES = [
    *"{}[]:,-?&*!|>'\"#%@\\\t\n \r\0\x85\u2028\ufeff\ud800é🙂",
    *("{{", "}}", ": ", "- ", "\n  ", "<<: ", "*first", "&first ", "!!int ", "!%ff "),
    *("---\n", "null", "-1", "1e999", "2.5", "true", '""', "[]", "{}", "\\ud83d", "/*"),
]
VALUES = [None, "", "x", "3", -1, 0, 2.5, 1e300, True, [], {}, [[]], [None], {"a": 1}]


def with_damaged_text(rng, text):
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(len(text))
        text = text[:at] + rng.choice(PIECES) + text[at + rng.choice([0, 1, 5]) :]
    return text


def with_damaged_values(rng, data):
    if rng.random() < 0.04:
        return rng.choice(VALUES)
    if isinstance(data, dict):
        return {key: with_damaged_values(rng, value) for key, value in data.items()}
    if isinstance(data, list):
        return [with_damaged_values(rng, item) for item in data]
    return data


@pytest.mark.parametrize("seed", range(3))
def test_any_damage_gives_a_conforming_tree_or_diagnostics(seed):
    rng, data = random.Random(seed), yaml.safe_load(SPEC)
    validator = Draft202012Validator(SCHEMA)
    for _ in range(100):
        for name, text in (
            ("a.yaml", with_damaged_text(rng, SPEC)),
            ("a.json", with_damaged_text(rng, json.dumps(data, indent=1))),
            ("a.json", json.dumps(with_damaged_values(rng, data))),
        ):
            spec, problems = read(text, name)
            is_spec(Source(name, text))
            assert spec or problems, text
            if spec:
                validator.validate(spec.plain())
                json.dumps(spec.plain(), allow_nan=False, ensure_ascii=False).encode()
            for problem in problems:
                assert 0 <= problem.span.start <= problem.span.end <= len(text), text
                assert problem.hint.endswith((".", "?")), text
            (as_text(problems, True) + as_json(problems) + as_github(problems)).encode()
