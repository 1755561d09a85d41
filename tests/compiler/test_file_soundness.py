"""Whatever the checks let a spec do with files is well typed, and prints no file."""

import json
import random

from flowc_runtime import File
from support.compiling import checked, code_of, imported
from support.fake_effects import FakeEffects
from support.project import graph

INPUTS = {
    "one": "file",
    "maybe": "file?",
    "many": ["file"],
    "doc": "Doc",
    "n": "integer",
}
VALUES = [*(f"inputs.{name}" for name in INPUTS), "inputs", "inputs.doc.body", "item"]
FORMS = [
    *("{a}", "{a}.name", "{a}.size > 1", "{a} | default({b})", "{a} | default([])"),
    *("[{a}, {b}]", "{a} + {b}", "{a}[0]", "{a} | last", "{a} if inputs.n else {b}"),
    *("{a} | tojson", "{a} | join('')", "{a} ~ ''", "{a} == {b}", "{a} | length"),
    *("{a}[:1]", "{a} | unique | list", "{a} | sort", "{a} | max", "{a} is defined"),
    *("[inputs.doc] | map(attribute='body') | list", "{a} | sort(attribute='name')"),
]


def expression(rng, depth=2):
    if not depth or rng.random() < 0.25:
        return rng.choice(VALUES)
    a, b = (expression(rng, depth - 1) for _ in "ab")
    return rng.choice(FORMS).format(a=f"({a})", b=f"({b})")


def spec_of(prompts, attached):
    agent = {"name": "A", "forEach": "inputs.many", "attach": ["item", *attached]}
    agent["prompt"] = "<" + "".join(f"{{{{ {each} }}}}" for each in prompts)
    types = {"Doc": {"properties": {"title": "string", "body": "file"}}}
    return graph([agent], types=types, inputs=INPUTS, output="{{ inputs }}")


def test_accepted_expressions_are_well_typed_and_print_no_file(tmp_path, linted):
    rng, prompts, attached = random.Random(0), [], []
    for written in dict.fromkeys(expression(rng) for _ in range(250)):
        prompts += [written] * bool(checked(spec_of([written], []))[0])
        attached += [written] * bool(checked(spec_of([], [written]))[0])
    assert len(prompts) > 10 and len(attached) > 10
    code = code_of(spec_of(prompts, attached))
    (tmp_path / "files_flow.py").write_text(code, encoding="utf-8")
    assert linted(tmp_path) == ""
    a, b, c = (File(name.encode(), "text/plain", name) for name in "abc")
    for maybe, n in ((None, 0), (c, 1)):
        effects, module = FakeEffects(lambda call: "words"), imported(code)
        doc = module.Doc(title="t", body=b)
        effects.run(module.workflow, one=a, maybe=maybe, many=[b, c], doc=doc, n=n)
        said = [e.prompt for e in effects.events if e.type == "item_started"]
        assert len(said) == 2 and "sha256" not in json.dumps(said)
        assert "File(" not in json.dumps(said)
