"""Whatever passes the checks is well typed, runs, and prints what Jinja would."""

import json
import os
import random
import re
from collections import Counter

import jinja2
import pytest

from flowc_runtime import LimitReached, RunFailed, text, to_json
from flowc_runtime.core.errors import EffectFailed
from flowc_runtime.definitions.validation import strict_schema
from support.compiling import checked, code_of, imported
from support.fake_effects import FakeEffects
from support.flows import calling, results_in
from support.random_specs import DELEGATE, EACH_CELL, random_spec

SPECS = int(os.environ.get("FLOWC_TEST_CASES", "60"))
SEED = int(os.environ.get("FLOWC_TEST_SEED", "0"))


class Environment(jinja2.Environment):
    """Jinja, with flowc's rules for null."""

    def getitem(self, obj, argument):
        found = super().getitem(obj, argument)
        return self.undefined() if found is None else found

    def evaluate(self, template, names):
        is_whole = template.startswith("{{")
        return self.compile_expression(template[2:-2])(names) if is_whole else template

    def render(self, template, names):
        cell = EACH_CELL.replace("loop.first", "cells is filled_from(loop.index0)")
        cell = cell.replace("loop.last", "cells is filled_to(loop.index)")
        template = re.sub(
            rf"{{% for cell in (.*?) %}}{re.escape(EACH_CELL)}(.*?){{% endfor %}}",
            r"{% set cells = \1 | list %}{% for cell in cells %}{% if cell is not none %}"
            + cell
            + r"\2{% endif %}{% endfor %}",
            template,
        )
        return self.from_string(template).render(names)


def kept(items):
    return [i for i in items if i is not None] if isinstance(items, list) else items


JINJA = Environment(
    undefined=jinja2.ChainableUndefined,
    finalize=lambda value: "" if isinstance(value, jinja2.Undefined) else text(value),
)
JINJA.filters |= {
    "tojson": to_json,
    "join": lambda items, between: between.join(map(text, kept(items))),
    "first": lambda items: JINJA.getitem(kept(items), 0),
    "last": lambda items: JINJA.getitem(kept(items), -1),
}
JINJA.tests |= {
    "filled_from": lambda cells, start: not kept(cells[:start]),
    "filled_to": lambda cells, end: not kept(cells[end:]),
}


def sound_spec(rng):
    """Offers random templates to a random graph, and keeps those that the checker does."""
    while True:
        spec, writer = random_spec(rng)
        if not checked(spec)[1].has_errors:
            break
    places = [(agent, f"/agents/{n}") for n, agent in enumerate(spec["agents"])]
    kept = {where: [] for _, where in places}
    for _ in range(8):
        for agent, _ in places:
            agent["prompt"] = writer.piece()
        fields = {f"f{rng.randrange(9)}": writer.piece()} if "output" in spec else {}
        trial = spec | ({"output": fields} if fields else {})
        errors = [p for p in checked(trial)[1] if p.severity == "error"]
        lines = {
            p.span.source.text.splitlines()[p.span.source.position(p.span.start)[0] - 1]
            for p in errors
        }

        def is_sound(piece, lines=lines):
            return not any(json.dumps(piece) in line for line in lines)

        for agent, where in places:
            kept[where] += filter(is_sound, [agent["prompt"]])
        spec.get("output", {}).update((k, v) for k, v in fields.items() if is_sound(v))
    for agent, where in places:
        agent["prompt"] = "<" + " ".join(kept[where])
    return spec


def random_data(schema, rng):
    if "enum" in schema:
        return rng.choice(schema["enum"])
    match schema["type"]:
        case "object":
            return {k: random_data(v, rng) for k, v in schema["properties"].items()}
        case "array":
            return [
                random_data(schema["items"], rng)
                for _ in range(rng.choice([0, 2, 2, 2, 3]))
            ]
    options = {"boolean": [True, False], "integer": [0, 1, 2, -3], "number": [0.0, 1.5]}
    return rng.choice(options.get(schema["type"], ["", "x", " a{{b}} "]))


def run_once(spec, result, workflow, rng, outcomes):
    agents = {agent["name"]: agent for agent in spec["agents"]}
    inputs = random_data(strict_schema(workflow.inputs), rng)

    def script(call):
        if (
            agents[call.path[0]].keys() & {"continueOnError", "onError"}
            and rng.random() < 0.5
        ):
            return EffectFailed("down")
        if call.tools and len(results_in(call)) < 2:
            return calling(f"ask_{DELEGATE}", request="help")
        return random_data(call.schema, rng) if call.schema else "words"

    effects = FakeEffects(script)
    output = None
    try:
        output = to_json(effects.run(workflow, **inputs).output)
        outcomes["completed"] += 1
    except LimitReached as error:
        assert "maxVisits" in str(error)
    except RunFailed as error:
        assert "index out of range in `" in str(error) or error.reason == "stopped"
    task = f"go {inputs['n']}"
    values, visits = {}, dict.fromkeys(agents, 0)
    variables = {
        "k": "x",
        "n": inputs["n"],
        "r": 0.5,
        "tags": [],
        "rows": inputs["rows"],
    }
    errors, starts = {}, spec["orchestration"]["startAgent"]
    starts = [starts] if isinstance(starts, str) else starts

    def assigned(agent, value):
        known = {"vars": variables, "previous": value}
        templates = agent.get("set", {}).items()
        return variables | {name: JINJA.evaluate(t, known) for name, t in templates}

    for event in effects.events:
        if getattr(event, "step", "").endswith(f"/{DELEGATE}"):
            if event.type == "step_started" and event.prompt:
                names = {"inputs": inputs, "vars": variables}
                own = JINJA.render(agents[DELEGATE]["prompt"], names)
                assert event.prompt == f"{own}\n\nhelp"
                outcomes["delegated"] += 1
            elif event.type == "step_completed":
                variables = assigned(agents[DELEGATE], event.value)
            continue
        if event.type == "step_completed" and event.step not in agents:
            assert output in (None, to_json(event.value))
            outcomes["returned"] += 1
            return
        if getattr(event, "step", None) not in agents:
            continue
        # One whose prompt could not be worked out starts without any.
        if event.type == "step_started" and event.prompt:
            names = {"inputs": inputs, "task": task, "visits": visits, **values}
            names |= {"vars": variables, "errors": errors}
            before = {name: values[name] for name in event.after if name in values}
            if getattr(result.steps[event.step].previous, "is_join", False):
                is_first = event.step in starts and not visits[event.step]
                names["previous"] = ({"$start": task} if is_first else {}) | before
            elif before or not event.after:
                names["previous"] = next(iter(before.values()), task)
            assert event.prompt == JINJA.render(agents[event.step]["prompt"], names)
            outcomes["prompts"] += 1
            outcomes["nulls"] += any(
                None in v for v in values.values() if type(v) is list
            )
        elif event.type in ("step_completed", "step_failed"):
            visits[event.step] += 1
            values.pop(event.step, None)
            errors.pop(event.step, None)
            if event.type == "step_failed":
                errors[event.step] = event.error
                continue
            values[event.step] = event.value
            variables = assigned(agents[event.step], event.value)
    if output and (wanted := spec.get("outputFrom")):
        assert output == to_json({n: values[n] for n in wanted if n in values})
    elif output and "output" not in spec:
        assert output in [to_json(value) for value in values.values()]


@pytest.fixture(scope="module")
def specs():
    rng = random.Random(SEED)
    return [(spec := sound_spec(rng), code_of(spec)) for _ in range(SPECS)]


def test_they_run_and_print_what_jinja_would(specs):
    rng, outcomes = random.Random(SEED), Counter()
    for spec, code in specs:
        result, workflow = checked(spec)[0], imported(code).workflow
        for _ in range(6):
            try:
                run_once(spec, result, workflow, rng, outcomes)
            except Exception as error:
                error.add_note(code)
                raise
    assert outcomes["completed"] > SPECS and outcomes["prompts"] > 5 * SPECS
    assert outcomes["nulls"] > SPECS / 10 and outcomes["returned"]
    assert outcomes["delegated"]


def test_they_pass_mypy_and_ruff(specs, tmp_path, linted):
    for number, (_, code) in enumerate(specs):
        (tmp_path / f"random{number}_flow.py").write_text(code, encoding="utf-8")
    assert linted(tmp_path) == ""
