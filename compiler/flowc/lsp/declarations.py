"""Where the fields of a type are declared."""

from __future__ import annotations

from collections.abc import Iterator

from flowc.analysis.checked import Checked
from flowc.ir.expressions import Previous
from flowc.ir.types import ByName, ListOf, Record, Type, fields_of, members, non_null
from flowc.lsp.view import View
from flowc.source import Span
from flowc.syntax import Node

Declared = dict[Type, dict[str, Span]]


def declarations(checked: Checked) -> Declared:
    """For each object type of a spec and of its sub-workflows, its fields' keys."""
    found: Declared = {}
    specs = [checked]
    for one in specs:
        spec = one.spec
        for named in spec.types.by_name.values():
            found.update(_within(named.type, named.node))
        found.update(_records(spec.inputs, spec.root.get("inputs")))
        found.update(_records(spec.vars, spec.root.get("vars")))
        for step in spec.steps.values():
            output = step.settings.get("output")
            read = _records if output and output.fields else _within
            found.update(read(step.ref.yields, output))
            if step.inner and step.inner not in specs:
                specs.append(step.inner)
        if one.output:
            found.update(_built(one.result, spec.root.fields["output"]))
        for previous in (templates.previous for templates in one.templates.values()):
            if isinstance(previous, Previous) and previous.is_join:
                steps = (
                    spec.symbols.steps.get(name) for name in fields_of(previous.type)
                )
                found[previous.type] = {s.name: s.span for s in steps if s}
        if isinstance(one.result, ByName) and spec.output_from:
            found[one.result] = {step.name: step.span for step in spec.output_from}
    return found


def _keys(node: Node) -> dict[str, Span]:
    return {key: value.head for key, value in node.fields.items()}


def _records(type_: Type, node: Node | None) -> Iterator[tuple[Type, dict[str, Span]]]:
    """`node` maps the fields of `type_` to their declarations."""
    if node is None or not isinstance(type_, Record):
        return
    yield type_, _keys(node)
    for name, inner in fields_of(type_).items():
        yield from _within(inner, node.get(name))


def _within(type_: Type, node: Node | None) -> Iterator[tuple[Type, dict[str, Span]]]:
    """`node` declares `type_`."""
    type_ = non_null(type_)
    if node and isinstance(type_, ListOf):
        yield from _within(
            type_.item, node.items[0] if node.items else node.get("items")
        )
    elif node:
        yield from _records(type_, node.get("properties"))


def _built(type_: Type, node: Node) -> Iterator[tuple[Type, dict[str, Span]]]:
    """The objects that the root `output` writes out."""
    if node.fields:
        yield type_, _keys(node)
        for name, inner in fields_of(type_).items():
            yield from _built(inner, node.fields[name])


def wanted_under_with(view: View, keys: tuple[str, ...]) -> tuple[Type, Checked] | None:
    """The type that a sub-workflow wants at these keys from the root, and that spec."""
    path = view.nodes[2].get_any_case("workflow")
    inner = view.included(path) if path else None
    if inner is None:
        return None
    wanted: Type | None = inner.spec.inputs
    for key in keys[3:]:
        if wanted:
            wanted = non_null(wanted)
            wanted = (
                wanted.item
                if isinstance(wanted, ListOf)
                else fields_of(wanted).get(key)
            )
    return (wanted, inner) if wanted else None


def field_spans(declared: Declared, owner: Type, name: str) -> list[Span]:
    known = (declared.get(option, {}) for option in members(owner))
    return [keys[name] for keys in known if name in keys]
