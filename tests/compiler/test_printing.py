"""What the printer spells reads back as the same expression."""

import random

import pytest

from flowc.analysis.expressions.scope import Scope
from flowc.analysis.expressions.templates import TemplateChecker
from flowc.analysis.resolve.declarations import Symbols
from flowc.diagnostics import Problems
from flowc.ir.operations import value_of
from flowc.ir.printing import spell
from flowc.source import Source, Span
from flowc.syntax import Node
from support.compiling import checked
from support.random_specs import FIELDS, Writer


@pytest.fixture(scope="module")
def typed():
    agents = [{"name": name, "output": FIELDS} for name in ("A", "My Step", "task")]
    spec, _ = checked(
        {"workflowType": "Sequential", "inputs": FIELDS, "agents": agents}
    )
    steps = {name: step.ref for name, step in spec.steps.items()}
    scope = Scope(Symbols(spec.inputs, steps), previous=value_of(steps["A"]))

    def expression(text):
        source, problems = Source("", f"{{{{ {text} }}}}"), Problems()
        node = Node(source.text, Span(source, 0, len(source.text)))
        found = TemplateChecker(problems).template(node, scope)
        return None if problems else found

    return expression


@pytest.mark.parametrize(
    "text",
    [
        "A.tags | length > 2",
        "(A.rows | first).k is defined",
        'steps["My Step"].n - (visits["My Step"] - 1)',
        'steps["task"].k | default("x") | upper',
    ],
)
def test_it_adds_no_brackets(text, typed):
    assert spell(typed(text)) == text


def test_random_expressions(typed):
    writer, count = Writer(random.Random(0), ["A"]), 0
    for kind in ("bool", "int", "str", "list", "any") * 100:
        if expr := typed(writer.expression(kind)):
            count += 1
            assert typed(spell(expr)) == expr, spell(expr)
    assert count > 200
