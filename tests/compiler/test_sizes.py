"""Specs that are small to write and huge to compile are built, or refused at once."""

from itertools import pairwise

from flowc.codegen.module import generate
from support.compiling import checked, code_of, workflow_of
from support.fake_effects import FakeEffects, seen


def chain(*agents, **root):
    return {"workflowType": "Sequential", "task": "t", "agents": list(agents), **root}


def codes(spec, **files):
    return [problem.code for problem in checked(spec, **files)[1]]


def prompt_of(template):
    effects = FakeEffects()
    effects.run(workflow_of(chain({"name": "A", "prompt": template})))
    return seen(effects.calls[0])


def test_a_template_of_many_tags():
    assert prompt_of('{% if task %}a "b"\n{% endif %}x' * 2000) == 'a "b"\nx' * 2000


def test_a_text_of_many_lines():
    assert prompt_of("line\n" * 5000) == "line\n" * 5000


def test_an_expression_that_doubles_at_each_level():
    expression = "task == 'x'"
    for _ in range(18):
        expression = f"(task == 'a') == ({expression}) == (task == 'b')"
    assert codes(chain({"name": "A", "prompt": f"{{{{ {expression} }}}}"})) == [
        "too-large"
    ]


def test_sub_workflows_that_double_at_each_level():
    def twice(name):
        steps = [{"name": step, "workflow": f"{name}.yaml"} for step in "AB"]
        return {"workflowType": "Sequential", "steps": steps}

    files = {f"f{n}": twice(f"f{n + 1}") for n in range(18)} | {
        "f18": chain({"name": "A"}, task=None)
    }
    assert codes(twice("f0"), **files) == ["too-large"]


def test_the_checks_stop_after_a_hundred_errors():
    agents = ({"name": f"A{n}", "prompt": f"{{{{ B{n} }}}}"} for n in range(300))
    assert codes(chain(*agents)) == ["unknown-name"] * 100 + ["too-large"]


def test_a_value_is_tested_again_long_after_a_route_narrowed_it(tmp_path, linted):
    names = [f"A{n}" for n in range(40)]
    agents = [{"name": n, "output": {"kind": {"enum": [*"abc"]}}} for n in names]
    agents.append({"name": "Last", "prompt": "{{ A0.kind == 'b' }}"})
    choices = [
        {
            "from": name,
            "routes": [{"when": f"{name}.kind == 'a'", "to": to}, {"to": "$end"}],
        }
        for name, to in zip(names, [*names[1:], "Last"])
    ]
    wiring = {"startAgent": "A0", "conditionalEdges": choices}
    code = code_of(chain(*agents, orchestration=wiring, output="done"))
    (tmp_path / "long_flow.py").write_text(code)
    assert linted(tmp_path) == ""


def test_many_ways_out_do_not_each_list_all_the_outputs():
    def size(count):
        names = [f"A{n:03}" for n in range(count)]
        agents = [{"name": name, "output": {"ok": "boolean"}} for name in names]
        choices = [
            {"from": name, "routes": [{"when": f"{name}.ok", "to": to}, {"to": "$end"}]}
            for name, to in pairwise(names)
        ]
        wiring = {"startAgent": names[0], "conditionalEdges": choices}
        spec = chain(*agents, orchestration=wiring, outputFrom=names)
        return len(generate(checked(spec)[0]))

    assert size(200) < 2.1 * size(100)
