"""Whatever passes the checks is well typed, and never meets a null or a wrong variant."""

import json
import os
import random
import re
from collections import Counter
from datetime import date
from decimal import Decimal

import jinja2
import pytest

from flowc_runtime import LimitReached, text
from flowc_runtime.definitions.validation import (
    DECIMAL_PATTERN,
    strict_schema,
    validate,
)
from support.compiling import checked, code_of, imported
from support.fake_effects import FakeEffects
from support.random_typed_specs import for_flowc, random_text, random_typed_spec

SPECS = int(os.environ.get("FLOWC_TEST_CASES", "15"))
SEED = int(os.environ.get("FLOWC_TEST_SEED", "0"))
OWN_FIELDS = {"X": "by", "Y": "parts", "Z": "class", "Cash": "coins", "Step": "card"}


class Environment(jinja2.Environment):
    """Jinja, to which null is undefined. To print what is undefined is an error."""

    def getitem(self, obj, argument):
        found = super().getitem(obj, argument)
        return self.undefined() if found is None else found

    getattr = getitem


def printed(value):
    assert not isinstance(value, jinja2.Undefined)
    return f"{value:f}" if isinstance(value, Decimal) else text(value)


JINJA = Environment(undefined=jinja2.ChainableUndefined, finalize=printed)
JINJA.globals |= {"d": Decimal, "t": date.fromisoformat}
JINJA.tests |= {name: lambda v, own=own: own in v for name, own in OWN_FIELDS.items()}


def expected(template, names):
    template = re.sub(r"\b([dt])('[\d.-]+')", r"\1(\2)", template)
    template = template.replace(".parts %}", ".parts if one is not none %}")
    return JINJA.from_string(template).render(with_python_scalars(names))


def with_python_scalars(data, key=""):
    if isinstance(data, dict):
        return {k: with_python_scalars(v, k) for k, v in data.items()}
    if isinstance(data, list):
        return list(map(with_python_scalars, data))
    if data and key in ("sum", "tip", "cap"):
        return Decimal(data)
    return date.fromisoformat(data) if data and key in ("date", "due") else data


def faulty_lines(spec):
    errors = (p.span for p in checked(for_flowc(spec))[1] if p.severity == "error")
    return [
        s.source.text.splitlines()[s.source.position(s.start)[0] - 1] for s in errors
    ]


def sound_spec(rng):
    """Offers random templates to a random graph, and keeps those that the checker does."""
    while faulty_lines(spec := random_typed_spec(rng)):
        pass
    agents = spec["agents"]
    steps = [agent["name"] for agent in agents]
    kept = {name: [] for name in [*steps, "$end"]}
    for _ in range(12):
        for n, agent in enumerate(agents):
            owners = [*steps[max(0, n - 3) : n] * 2, "inputs.shape", "inputs.maybe"]
            owners += ["item"] * 3 * ("forEach" in agent)
            agent["prompt"] = random_text(rng, "piece", owners)
        spec["output"] = {"last": random_text(rng, "piece", steps)}
        faulty = "".join(faulty_lines(spec))
        offered = [*(agent["prompt"] for agent in agents), spec["output"]["last"]]
        for name, piece in zip(kept, offered):
            kept[name] += [piece] * (json.dumps(for_flowc(piece)) not in faulty)
    for agent in agents:
        agent["prompt"] = "<" + " ".join(kept[agent["name"]])
    spec["output"] = {f"f{n}": piece for n, piece in enumerate(["-", *kept["$end"]])}
    return spec


def random_data(schema, rng):
    if "enum" in schema:
        return rng.choice(schema["enum"])
    if "anyOf" in schema:
        return random_data(rng.choice(schema["anyOf"]), rng)
    if schema["type"] == "object":
        return {k: random_data(v, rng) for k, v in schema["properties"].items()}
    if schema["type"] == "array":
        return [random_data(schema["items"], rng) for _ in range(rng.randrange(3))]
    options = {
        DECIMAL_PATTERN: [
            "0.10",
            "0.1",
            "2.00",
            "-7",
            "0.00000000",
            "123456789012345.67",
        ],
        "date": ["2027-01-31", "1999-12-31"],
        "date-time": ["2027-01-31T09:30:00Z"],
        "boolean": [True, False],
        "integer": [0, 3],
        "string": ["", "x"],
        "null": [None],
    }
    return rng.choice(
        options[schema.get("pattern") or schema.get("format") or schema["type"]]
    )


def run_once(spec, workflow, rng, outcomes):
    prompts = {agent["name"]: agent["prompt"] for agent in spec["agents"]}
    each = {agent["name"] for agent in spec["agents"] if "forEach" in agent}
    inputs = random_data(strict_schema(workflow.inputs), rng)
    effects = FakeEffects(lambda call: random_data(call.schema, rng))
    try:
        effects.run(workflow, **dict(validate(workflow.inputs, inputs)))
        outcomes["completed"] += 1
    except LimitReached as error:
        assert "maxVisits" in str(error)
    names = {"inputs": inputs}
    for event in effects.events:
        if event.type == "item_started":
            item = {"item": inputs["all"][event.index]}
            assert event.prompt == expected(prompts[event.step], names | item)
        elif event.type == "step_started" and event.step not in each:
            assert event.prompt == expected(prompts[event.step], names)
            outcomes["prompts"] += 1
        elif event.type == "step_completed":
            names.pop(event.step, None)
            names |= {} if event.value is None else {event.step: event.value}


@pytest.fixture(scope="module")
def specs():
    rng = random.Random(SEED)
    return [(spec := sound_spec(rng), code_of(for_flowc(spec))) for _ in range(SPECS)]


def test_they_run_and_print_what_jinja_would(specs):
    rng, outcomes = random.Random(SEED), Counter()
    for spec, code in specs:
        workflow = imported(code).workflow
        for _ in range(5):
            try:
                run_once(spec, workflow, rng, outcomes)
            except Exception as error:
                error.add_note(code)
                raise
    assert outcomes["completed"] > SPECS and outcomes["prompts"] > 5 * SPECS
    assert any("as_variant(" in code for _, code in specs)


def test_they_pass_mypy_and_ruff(specs, tmp_path, linted):
    for number, (_, code) in enumerate(specs):
        (tmp_path / f"random{number}_flow.py").write_text(code, encoding="utf-8")
    assert linted(tmp_path) == ""
