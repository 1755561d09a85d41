"""What the name at a place in a spec is, and where it is declared."""

from __future__ import annotations

import json
from dataclasses import dataclass, field, replace

from flowc.analysis.includes import Read
from flowc.analysis.resolve.declarations import StepDecl
from flowc.diagnostics import clipped
from flowc.ir import types
from flowc.ir.expressions import (
    Expr,
    Inputs,
    Item,
    LoopVariable,
    Previous,
    StepValue,
    Task,
    Vars,
)
from flowc.ir.printing import spell
from flowc.ir.types import Record, Type
from flowc.lsp.declarations import declarations, field_spans, wanted_under_with
from flowc.lsp.expression_context import ExpressionContext, fragment_at
from flowc.lsp.fragments import KEYWORDS, REST_OF_WORD, operand
from flowc.lsp.named_types import type_named_at
from flowc.lsp.notation import about, in_full
from flowc.lsp.view import FindView, View, description, holds, step_summary, view_at
from flowc.source import Source, Span
from flowc.syntax import Node


@dataclass(frozen=True)
class Symbol:
    span: Span
    signature: str
    about: str = ""
    declared: list[Span] = field(default_factory=list)
    step: StepDecl | None = None


def symbol_at(
    source: Source, offset: int, read: Read, find_view: FindView = view_at
) -> Symbol | None:
    view = find_view(source, offset, read, False)
    if view is None:
        return None
    found = _key(view) if view.on_key else _value(view) or _in_expression(view)
    if word := type_named_at(view):
        found = _named_type(view, *word)
    if found is None:
        return None

    def as_typed(span: Span) -> Span:
        if span.source is not view.repaired.source:
            return span
        return Span(
            source, view.repaired.back(span.start), view.repaired.back(span.end)
        )

    declared = list(map(as_typed, found.declared))
    return replace(found, span=as_typed(found.span), declared=declared)


def _step(span: Span, step: StepDecl) -> Symbol:
    signature = f"({step_summary(step)}) {step.ref.name}: {in_full(step.ref.type)}"
    return Symbol(span, signature, description(step), [step.ref.span], step)


def _named_type(view: View, span: Span, name: str) -> Symbol | None:
    if (named := view.spec.types.by_name.get(name)) is None:
        return None
    written = in_full(named.type).removeprefix(f"{name} ")
    return Symbol(
        span, f"(type) {name}: {written}", about(named.type), [named.node.head]
    )


def _field(
    span: Span, what: str, owner: Type, name: str, at: list[Span]
) -> Symbol | None:
    options = (types.fields_of(option) for option in types.members(owner))
    having = [fields[name] for fields in options if name in fields]
    if not having:
        return None
    signature = f"({what}) {name}: {in_full(types.union(having))}"
    if isinstance(owner, Record) and owner.fields[name].default is not None:
        signature += f" = {json.dumps(owner.fields[name].default, ensure_ascii=False)}"
    own = owner.fields[name].description if isinstance(owner, Record) else ""
    return Symbol(span, signature, own or about(having[0]), at)


def _key(view: View) -> Symbol | None:
    span, name = view.node.head, view.keys[-1]
    if view.role == "argument" and view.keys[3:]:
        if found := wanted_under_with(view, view.keys[:-1]):
            wanted, inner = found
            at = field_spans(declarations(inner), wanted, name)
            return _field(span, "input", wanted, name, at)
        return None
    if [key.lower() for key in view.keys[2:-1]] == ["set"]:
        at = field_spans(declarations(view.checked), view.spec.vars, name)
        return _field(span, "variable", view.spec.vars, name, at)
    for owner, keys in declarations(view.checked).items():
        if keys.get(name) == span:
            what = "input" if owner is view.spec.inputs else "field"
            return _field(span, what, owner, name, [span])
    return None


def _value(view: View) -> Symbol | None:
    spec, role, span, name = view.spec, view.role, view.node.span, view.node.text
    if (
        role in ("step", "target", "option", "declaration", "delegate")
        and name in spec.steps
    ):
        return _step(span, spec.steps[name])
    if role == "server" and (server := spec.servers.get(name)):
        return Symbol(span, f"(MCP server) {name}", "", [server.fields["name"].span])
    if role == "provider" and (provider := spec.providers.get(name)):
        declared = provider.head
        return Symbol(span, f"(provider) {name}", "", [declared])
    if role == "prompt file" and (source := view.included_source(view.node)):
        return Symbol(span, clipped(source.text.strip(), 600), "", [Span(source, 0, 0)])
    if role == "import" and (source := view.included_source(view.node)):
        return Symbol(span, f"(types) {name}", "", [Span(source, 0, 0)])
    if role == "file" and (inner := view.included(view.node)):
        signature = (
            f"inputs: {in_full(inner.spec.inputs)}\nresult: {in_full(inner.result)}"
        )
        said = inner.spec.root.get("description")
        top = Span(inner.spec.source, 0, 0)
        return Symbol(span, signature, said.text if said else "", [top])
    if role == "file" and (source := view.included_source(view.node)):
        return Symbol(span, f"(sub-workflow) {name}", "", [Span(source, 0, 0)])
    return None


def _in_expression(view: View) -> Symbol | None:
    node, text = view.node, view.node.text
    index = node.offset_of(view.offset)
    if index is None or not (rest := REST_OF_WORD.match(text, index)):
        return None
    end = rest.end()
    typed = fragment_at(view, end)
    if typed and typed.quote and typed.follows("["):
        end = text.find(typed.quote, end)
        typed = fragment_at(view, end) if end >= 0 else None
    elif typed and typed.quote:
        return None
    if typed is None or not typed.word:
        return None
    context = ExpressionContext(view, typed)
    name = typed.word
    span = node.span_within(end - len(name), end)
    if not holds(span, view.offset):
        return None
    if typed.quote or typed.follows("."):
        return _member(view, span, operand(typed.tokens[:-1]), name, context)
    if typed.follows("is") or typed.tokens[-2:] == ["is", "not"]:
        return _named_type(view, span, name)
    if typed.follows("|", "for") or name in KEYWORDS:
        return None
    return _name(view, span, name, context)


def _member(
    view: View, span: Span, owner: str, name: str, context: ExpressionContext
) -> Symbol | None:
    step = context.scope.steps.get(name)
    if step and owner == "errors" and context.scope.has_errors:
        said = f"Why {name} failed, if its latest visit did."
        return Symbol(span, f"errors.{name}: string", said, [step.span])
    if owner in ("steps", "visits"):
        if step and owner == "visits":
            said = f"How often {name} has run."
            return Symbol(span, f"visits.{name}: integer", said, [step.span])
        return _step(span, context.declaration(step)) if step else None
    type_ = context.value(owner).type
    what = "input" if type_ is view.spec.inputs else "field"
    at = field_spans(declarations(view.checked), type_, name)
    return _field(span, what, type_, name, at)


def _name(
    view: View, span: Span, name: str, context: ExpressionContext
) -> Symbol | None:
    value = context.scope.names().get(name)
    if value is None:
        step = context.scope.steps.get(name)
        return _step(span, context.declaration(step)) if step else None
    said = f"The value of {value.step.name}." if isinstance(value, StepValue) else ""
    signature = f"{name}: {in_full(value.type)}"
    return Symbol(
        span, signature, said or about(value.type), _origin(view, value, context)
    )


def _origin(view: View, value: Expr, context: ExpressionContext) -> list[Span]:
    nodes: list[Node | None] = []
    match value:
        case LoopVariable(name, depth) if name != "loop":
            start = context.loops[depth].start
            return [view.node.span_within(start, start + len(name))]
        case StepValue(step):
            return [step.span]
        case Previous() if view.role == "condition":
            return [step.span for step in context.owners]
        case Previous(at):
            edges = view.spec.wiring.all_edges
            sources = dict.fromkeys(e.source for e in edges if e.target is at)
            return [step.span for step in sources]
        case Item():
            owners = map(context.declaration, context.owners)
            nodes = [step.settings.get("forEach") for step in owners]
        case Inputs() | Vars() | Task():
            nodes = [view.spec.root.get(spell(value))]
    return [node.key_span for node in nodes if node and node.key_span]
