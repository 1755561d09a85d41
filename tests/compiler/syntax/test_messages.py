"""Each mistake beside what flowc says about it."""

import pytest

from flowc.diagnostics import Problems
from flowc.project.rendering import as_text
from flowc.syntax import decode, read_spec

AGENT = "agents:\n  - name: A\n"
YAML = {
    "syntax": {
        "bare template": "task: {{ inputs.x }}\n",
        "bare template and text": "task: {{ inputs.x }} please\n",
        "bare template with a filter": "task: {{ a | default('x', true) }}: b\n",
        "bare tag": "task: {% if a %}b{% endif %}\n",
        "template in braces": "agents: [{name: A, prompt: Fix {{ previous }}}]\n",
        "colon in a value": "task: Urgent: {{ x }}\n",
        "text after a quote": 'task: "a" == b\n',
        "apostrophe": "task: 'it's fine'\n",
        "open quote": 'task: "hello\nname: x\n',
        "open list": "outputFrom: [A, B\ntask: t\n",
        "open mapping": "limits: {maxParallel: 1\n",
        "tab": "agents:\n\t- name: A\n",
        "key indented too far": AGENT + "      instructions: i\n",
        "key indented too little": AGENT + "   instructions: i\n",
        "block line not indented": "task: |\n  one\ntwo\nname: x\n",
        "text beside a block mark": "task: > 3 items\n",
        "no space after the colon": "name: x\ntask:t\nagents: []\n",
        "reserved character": "task: `ls` it\n",
        "list beside its key": "agents: - name: A\n",
        "backslash": 'task: "C:\\dir"\n',
        "surrogates": 'task: "\\ud83d\\ude00"\n',
        "pasted line separator": "task: |\n  one\u2028two\nname: x\n".encode(),
        "two documents": "task: a\n---\ntask: b\n",
        "list as a key": "[a]: b\n",
    },
    "encoding": {
        "control character": "task: a\x1b[2Jb\n",
        "code page": "name: x\ntask: café\n".encode("cp1252"),
        "UTF-16": "task: t\n".encode("utf-16"),
    },
    "empty-file": {"only a comment": "# later\n"},
    "too-deep": {"brackets": "task: " + "[" * 70},
    "too-large": {
        "aliases": "a0: &a0 x\n"
        + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(7))
    },
    "bad-alias": {
        "misspelt": "task: &shared t\nname: *shraed\n",
        "holds itself": "settings: &a {b: *a}\n",
        "merge of text": "settings: {<<: text}\n",
    },
    "unsupported-tag": {
        "Python": "task: !!python/name:os.getcwd\n",
        "not UTF-8": "task: !%C0%80 t\n",
    },
    "duplicate-key": {
        "exact": "task: a\ntask: b\n",
        "by case": "task: a\nTask: b\n",
    },
    "unknown-key": {
        "misspelt": AGENT + "    instrutcions: i\n",
        "misspelt and required": "agents: [{nmae: A}]\n",
        "unlike any": "limits: {colour: red}\n",
        "indented root key": AGENT + "    orchestration: {}\n",
        "comma in braces": "agents: [{name: A, instructions: Hi, friend}]\n",
        "no space in braces": "providers: {p: {apiKey:hunter2}}\n",
        "fields without properties": "inputs: {address: {city: string}}\n",
        "once under an anchor": "agents: [&a {name: A, promt: p}, {<<: *a, name: B}]\n",
    },
    "missing-key": {
        "name": "agents:\n  - instructions: i\n",
        "empty target": "orchestration:\n  edges:\n    - from: A\n      to:\n",
        "roles": "deepResearch:\n  planner: {}\n  researcher: {}\n",
    },
    "wrong-type": {
        "root": "- a\n",
        "text for a list": AGENT + "    plugins: TimePlugin\n",
        "text for an agent": "agents: [A]\n",
        "mapping for a list": "agents:\n  Writer: {instructions: i}\n",
        "mapping for text": "task: {topic}\n",
        "yes": AGENT + "    enableThinking: yes\n",
        "fraction": AGENT + "    maxVisits: 2.5\n",
        "unit": "settings: {timeout: 30s}\n",
        "not a number": AGENT + "    temperature: .nan\n",
        "field without a type": "inputs:\n  ticket:\n",
    },
    "bad-value": {
        "misspelt word": "workflowType: Sequental\n",
        "plugin as a tool": AGENT + "    tools: [TimePlugin]\n",
        "two item types": "inputs: {n: [low, high]}\n",
        "range": AGENT + "    temperature: 7\n",
        "numeric text": 'settings: {timeout: "0"}\n',
        "empty name": 'agents: [{name: ""}]\n',
        "empty enum": "inputs: {n: {enum: []}}\n",
    },
}
JSON = {
    "syntax": {
        "no comma": '{\n  "task": "t"\n  "name": "n"\n}',
        "quote in text": '{"task": "say "hi""}',
        "single quotes": "{'task': 't'}",
        "no colon": '{"task" "t"}',
        "bare word": '{"task": True}',
        "open mapping": '{\n  "task": "t",\n',
        "wrong bracket": '{"agents": [{"name": "A"}}',
        "open text": '{"task": "one\ntwo"}',
        "open comment": '{/* "task": "t"}',
        "backslash": '{"task": "C:\\dir"}',
        "more after the end": '{"task": "t"}, "name": "n"}',
    },
    "encoding": {"lone surrogate": '{"task": "\\ud83d"}'},
    "duplicate-key": {"exact": '{"task": "a", "task": "b"}'},
}
CASES = [
    pytest.param(f"job.{suffix}", code, text, id=f"{suffix} {code}, {name}")
    for suffix, codes in (("yaml", YAML), ("json", JSON))
    for code, cases in codes.items()
    for name, text in cases.items()
]


@pytest.mark.parametrize("name, code, text", CASES)
def test_one_mistake_gives_one_message(name, code, text, snapshot):
    problems = Problems()
    data = text if isinstance(text, bytes) else text.encode()
    if source := decode(name, data, problems):
        read_spec(source, problems)
    assert [problem.code for problem in problems] == [code]
    shown = text if isinstance(text, str) and "\x1b" not in text else repr(text)
    assert f"{shown.rstrip()}\n~~~\n{as_text(problems, colour=False)}" == snapshot
