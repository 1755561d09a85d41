"""Whatever a spec holds, the outcome is a module or diagnostics."""

import copy
import json
import os
import random
from collections import Counter
from pathlib import Path

import yaml

from flowc.codegen.module import generate
from flowc.project.mermaid import flowchart
from flowc.project.rendering import as_text
from support.compiling import checked

CASES = 10 * int(os.environ.get("FLOWC_TEST_CASES", "100"))
HERE = Path(__file__).parent
WORDS = [
    *(
        "A",
        "A.n",
        "A.k",
        "A.tags",
        "A.rows",
        "inputs",
        "task",
        "previous",
        "visits",
        "steps",
        "item",
        "loop",
    ),
    *(
        "1",
        "-1",
        "0",
        "1e999",
        "9" * 5000,
        "2.5",
        '"x"',
        "'\\ud800'",
        "'\\x'",
        "''",
        "true",
        "none",
        "[]",
        "{}",
    ),
    *(
        "+",
        "-",
        "*",
        "/",
        "//",
        "%",
        "**",
        "~",
        "==",
        "<",
        "in",
        "not",
        "and",
        "or",
        "if",
        "else",
        "=",
        ":",
    ),
    *(
        "is defined",
        "is",
        "| default(1)",
        "| default",
        "| join",
        "| first",
        "| length",
        "| tojson",
        "|",
    ),
    *("(", ")", "[", "]", "[0]", ",", ".", ".k", ".0", "\r", "\n", "é", "#"),
]
TAGS = [
    *(
        "{{ _ }}",
        "{{ _ }}",
        "{{- _ -}}",
        "{% if _ %}a{% endif %}",
        "{% for x in _ %}{{ x }}{% endfor %}",
    ),
    *(
        "{% for _ in A.rows %}{{ loop._ }}{% else %}{% endfor %}",
        "{% _ %}",
        "{{ _",
        "{% raw %}_",
    ),
]
NOT_YAML = ("code-fence", "no-break-space")
INNER = {"workflowType": "Sequential", "agents": [{"name": "Only"}]}


def outcome(spec):
    try:
        result, problems = checked(spec, **{"fan-out": INNER, "inner": INNER})
        assert all(problem.message and problem.hint for problem in problems)
        as_text(problems, colour=False).encode()
        if problems.has_errors:
            return "diagnostics"
        compile(generate(result).encode(), "module", "exec")
        flowchart(result)
    except Exception as error:
        error.add_note(repr(spec))
        raise
    return "module"


def test_random_expressions():
    rng, outcomes = random.Random(0), Counter()
    output = {
        "n": "integer",
        "k": {"enum": ["x", "y"]},
        "tags": ["string"],
        "rows": [{"properties": {"k": "string"}}],
    }
    for _ in range(CASES):
        words = " ".join(rng.choices(WORDS, k=rng.choice([1, 2, 3, 3, 3, 5])))
        second, routes = {"name": "B"}, [{"to": "B"}]
        match rng.randrange(4):
            case 0:
                routes = [{"when": words, "to": "B"}, {"to": "$end"}]
            case 1:
                second |= {"forEach": words, "prompt": "{{ item }}"}
            case _:
                second["prompt"] = rng.choice(TAGS).replace("_", words)
        orchestration = {
            "startAgent": "A",
            "conditionalEdges": [{"from": "A", "routes": routes}],
        }
        agents = [{"name": "A", "output": output}, second]
        outcomes[
            outcome(
                {
                    "workflowType": "Conditional",
                    "agents": agents,
                    "orchestration": orchestration,
                }
            )
        ] += 1
    assert len(outcomes) == 2


def places(data):
    for key in data if isinstance(data, dict) else range(len(data)):
        yield data, key
        if isinstance(data[key], dict | list):
            yield from places(data[key])


def test_specs_with_parts_lost_or_swapped():
    rng, outcomes = random.Random(0), Counter()
    specs = [
        yaml.load(path.read_text("utf-8"), yaml.CSafeLoader)
        for path in sorted(HERE.glob("*/*.yaml"))
        if path.stem not in NOT_YAML
    ]
    specs += [
        yaml.safe_load(
            (HERE.parents[1] / "specs/release-notes.yaml").read_text("utf-8")
        )
    ]
    parts = [(key, data[key]) for spec in specs for data, key in places(spec)]
    for _ in range(CASES):
        spec = copy.deepcopy(rng.choice(specs))
        for _ in range(rng.randint(1, 2)):
            data, key = rng.choice(list(places(spec)) or [({"": 0}, "")])
            other_key, other = copy.deepcopy(rng.choice(parts))
            match rng.randrange(4):
                case 0:
                    del data[key]
                case 1 if isinstance(data, dict):
                    data[str(other_key)] = other
                case 2:
                    data[key] = copy.deepcopy(
                        rng.choice([v for k, v in parts if k == key] or [other])
                    )
                case _:
                    data[key] = other
        outcomes[outcome(json.loads(json.dumps(spec, default=str)))] += 1
    assert len(outcomes) == 2
