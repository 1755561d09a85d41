"""No key of the schema is accepted and then dropped: changing it changes the module."""

import json
import re
from collections import defaultdict
from functools import reduce
from operator import getitem
from pathlib import Path

import pytest
import yaml

from flowc.analysis.resolve.steps import KINDS
from flowc.codegen.module import generate
from flowc.ir.scalars import SCALARS
from flowc.syntax.schema import root_schema
from support.compiling import checked

WITHOUT_EFFECT = {"$schema", "metadata", "label"}
"""For editors, for the spec's owner, and for `flowc graph`."""

SCHEMA = root_schema().schema
SAMPLES = yaml.safe_load(Path(__file__).with_name("every_key.yaml").read_text("utf-8"))
OTHER_WORDS = ("A", "B", "number", "other.yaml", "shapes2.yaml", "Size")
INNER = {
    "workflowType": "Sequential",
    "inputs": {"topic": "string"},
    "agents": [{"name": "Only"}],
}

SHAPES = {
    name: {"properties": {name.lower(): "integer"}}
    for name in ("Circle", "Square", "Size")
}
FILES = {
    "note": "Read it.",
    "inner": INNER,
    "other": INNER,
    "shapes": {"types": SHAPES},
    "shapes2": {"types": SHAPES | {"Size": "number"}},
}


def forms(schema, place):
    """The ways to write a value, each with its place in the schema."""
    if "$ref" in schema:
        name = schema["$ref"].removeprefix("#/$defs/")
        yield from forms(SCHEMA["$defs"][name], name)
    else:
        yield schema, place
        for option in schema.get("anyOf", []):
            yield from forms(option, place)


def inside(form):
    """The schema of a list's items, or of the values under a user's own names."""
    return form.get("items") or form.get("additionalProperties") or {}


def keys_in(schema, place="root", seen=None):
    seen = set() if seen is None else seen
    for form, where in forms(schema, place):
        if form and id(form) not in seen:
            seen.add(id(form))
            for key, inner in form.get("properties", {}).items():
                yield f"{where}.{key}"
                yield from keys_in(inner, f"{where}.{key}", seen)
            yield from keys_in(inside(form), where, seen)


def uses_in(data, schema=SCHEMA, place="root", path=()):
    """Each key of the schema that a spec uses, with its path in the spec."""
    for form, where in forms(schema, place):
        for key, value in entries(data):
            if inner := form.get("properties", {}).get(key):
                yield f"{where}.{key}", (*path, key)
                yield from uses_in(value, inner, f"{where}.{key}", (*path, key))
            elif inside(form):
                yield from uses_in(value, inside(form), where, (*path, key))


def entries(data):
    if isinstance(data, dict):
        return list(data.items())
    return list(enumerate(data)) if isinstance(data, list) else []


def edits(data, path):
    """Copies of the data in which the value at the path is left out, or changed."""
    key, *rest = path
    if not rest:
        without = data.copy()
        del without[key]
        yield without
    for value in edits(data[key], rest) if rest else others(data[key]):
        changed = data.copy()
        changed[key] = value
        yield changed


def others(value):
    for key, _ in entries(value):
        yield from edits(value, [key])
    if isinstance(value, str):
        yield from (f"{value}x", f"not {value}", "${OTHER}", *OTHER_WORDS)
    elif type(value) in (int, float):
        yield value + 1


def variants(spec, path):
    yield from edits(spec, path)
    if path[-1] == "name":  # What refers to it must follow.
        name = reduce(getitem, path, spec)
        yield json.loads(json.dumps(spec).replace(f'"{name}"', f'"{name}x"'))


def module_of(spec):
    ir, _ = checked(spec, **FILES)
    # The digests change with almost any edit, used or not.
    return ir and re.sub(r"digest=.\w+.", "", generate(ir))


@pytest.fixture(scope="module")
def uses():
    found = defaultdict(list)
    for name, spec in SAMPLES.items():
        module = module_of(spec)
        assert module, f"{name} has errors: {checked(spec, **FILES)[1]}"
        for key, path in uses_in(spec):
            found[key].append((len(json.dumps(spec)), spec, module, path))
    return {key: sorted(each, key=lambda use: use[0]) for key, each in found.items()}


@pytest.mark.parametrize("key", list(keys_in(SCHEMA)))
def test_the_key_changes_the_module(key, uses):
    assert key in uses, f"use {key} in every_key.yaml"
    has_effect = any(
        module_of(edited) not in (None, module)
        for _, spec, module, path in uses[key]
        for edited in variants(spec, path)
    )
    assert has_effect == (key.rpartition(".")[2] not in WITHOUT_EFFECT)


def test_the_schema_has_the_compilers_scalars_and_step_kinds():
    definitions = SCHEMA["$defs"]
    short = definitions["type"]
    long = definitions["typeDetails"]["properties"]["type"]
    assert short["anyOf"][0]["enum"] == list(SCALARS)
    assert set(long["anyOf"][0]["enum"]) == {*SCALARS, "array", "object"}
    assert set(KINDS) <= set(definitions["step"]["properties"])
