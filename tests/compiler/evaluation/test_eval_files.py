"""`flowc check` points at each mistake in an eval file."""

import pytest

SPEC = """
workflowType: Conditional
inputs: {ticket: string}
task: "{{ inputs.ticket }}"
agents:
  - {name: Sorter, output: {kind: {enum: [a, b]}}}
  - {name: Extra, prompt: "{{ Sorter.kind }}"}
steps:
  - {name: Gate, ask: Send?, choices: [send, drop]}
orchestration:
  startAgent: Sorter
  conditionalEdges:
    - {from: Sorter, routes: [{when: Sorter.kind == "a", to: Extra}, {to: Gate}]}
  edges: [{from: Extra, to: Gate}]
"""
SOUND = {
    "data": "rows.csv",
    "scores": "{right: Sorter.kind == row.label}",
    "answers": "{Gate: send}",
}


def problems(project, code=2, target="job.yaml", **keys):
    project.write("job.yaml", SPEC)
    project.write("rows.csv", "ticket,label\nx,a\n")
    lines = [f"{key}: {value}" for key, value in (SOUND | keys).items() if value]
    project.write("job.eval.yaml", "\n".join(lines))
    found = project.flowc("check", target, "--format", "json", code=code).json
    assert all(each["file"] == "job.eval.yaml" for each in found)
    return [
        each | {"at": lines[each["line"] - 1][each["column"] - 1 :]} for each in found
    ]


@pytest.mark.parametrize(
    ("keys", "code", "at"),
    [
        ({"data": "gone.csv"}, "missing-file", "gone.csv"),
        ({"inputs": "{tiket: label}"}, "unknown-field", "tiket"),
        ({"inputs": "{ticket: text}"}, "missing-input", "text"),
        ({"requires": "{right: 1}"}, "unknown-key", "requires"),
        ({"require": "{rigth: 1}"}, "unknown-name", "rigth"),
        ({"require": "{right: high}"}, "wrong-type", "high"),
        ({"scores": "{s: Sorter.knd == row.label}"}, "unknown-field", "knd"),
        ({"scores": "{s: Sorter.kind == row.lable}"}, "unknown-field", "lable"),
        ({"scores": '{s: Sorter.kind == "c"}'}, "not-in-enum", '"c"'),
        ({"scores": "{s: Sorter.kind}"}, "type-mismatch", "Sorter"),
        ({"scores": "{s: Extra == row.label}"}, "maybe-undefined", "Extra"),
        ({"scores": "{s: {function: metrics.f}}"}, "unknown-function", "metrics"),
        ({"scores": "{s: {judge: Is it good}}"}, "bad-value", "Is it"),
        ({"scores": "{s: {modelId: m}}"}, "missing-key", "s:"),
        (
            {"scores": "{s: {judge: '{{ output }}', provider: p}}"},
            "unknown-provider",
            "p}",
        ),
        ({"variants": "{base: {model: m}}"}, "duplicate-name", "base"),
        ({"variants": "{v: {agents: {Sortr: {}}}}"}, "unknown-step", "Sortr"),
        ({"variants": "{v: {agents: {Extra: {promt: x}}}}"}, "unknown-key", "promt"),
        (
            {"variants": "{v: {agents: {Extra: {prompt: '{{ no }}'}}}}"},
            "unknown-name",
            "no ",
        ),
        (
            {"variants": "{v: {agents: {Sorter: {output: {kind: {enum: [b]}}}}}}"},
            "not-in-enum",
            "v:",
        ),
        ({"call": "[Nobody]"}, "unknown-step", "Nobody"),
        ({"answers": "{Gate: sned}"}, "bad-value", "sned"),
    ],
)
def test_a_mistake_is_named_where_it_stands(project, keys, code, at):
    (found,) = [
        each for each in problems(project, **keys) if each["severity"] == "error"
    ]
    assert found["code"] == code and found["at"].startswith(at)


@pytest.mark.parametrize("target", ["job.yaml", "job.eval.yaml", "."])
def test_it_is_checked_with_its_spec(project, target):
    assert problems(project, 0, target) == []
    (warning,) = problems(project, 0, target, answers=None)
    assert "nobody answers `Gate`" in warning["message"]
