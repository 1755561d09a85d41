"""What can come next in a template or a bare expression."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Literal

from flowc.analysis.expressions.list_filters import TESTS
from flowc.analysis.resolve.declarations import StepDecl
from flowc.ir import types
from flowc.ir.filters import FILTERS, Filter
from flowc.ir.scalars import BOOLEAN
from flowc.ir.types import Enum, Type
from flowc.ir.variants import variants_of
from flowc.lsp.expression_context import ExpressionContext
from flowc.lsp.fragments import KEYWORDS, Fragment, ends_value, operand
from flowc.lsp.notation import about, brief
from flowc.lsp.view import description, step_summary

_TAGS = ("if", "elif", "else", "endif", "for", "endfor", "raw")
_RESERVED = KEYWORDS | {
    "steps",
    "visits",
    "true",
    "false",
    "none",
    "True",
    "False",
    "None",
}


@dataclass(frozen=True)
class Suggestion:
    label: str
    text: str
    """What is inserted."""
    kind: Literal[
        "step", "name", "field", "key", "value", "filter", "keyword", "module", "type"
    ]
    detail: str = ""
    about: str = ""


def step_suggestion(step: StepDecl, text: str) -> Suggestion:
    detail = f"{brief(step.ref.type)} ({step_summary(step)})"
    return Suggestion(text, text, "step", detail, description(step))


def suggestions_in(
    typed: Fragment, context: ExpressionContext, style: str
) -> list[Suggestion]:
    """`style` is that of the scalar, whose own quote is best avoided inside it."""
    quote = "'" if style in ('"', "json") else '"'
    tokens = typed.tokens
    if literals := _filter_argument(typed, context) or _literals(typed, context):
        return [_literal(suggestion, typed.quote, quote) for suggestion in literals]
    if typed.follows("==", "!=") and not typed.quote:
        compared = context.value(operand(tokens[:-1])).type
        if compared == BOOLEAN:
            return _keywords("true", "false")
    if typed.quote:
        return []
    if typed.follows("."):
        members = _members(operand(tokens[:-1]), context)
        return [suggestion for suggestion in members if suggestion.label.isidentifier()]
    if typed.follows("|"):
        return _filters(operand(tokens[:-1]), context)
    if typed.follows("is") or tokens[-2:] == ["is", "not"]:
        tested = operand(tokens[: -1 if typed.follows("is") else -2])
        options = variants_of(context.value(tested).type)
        variants = [
            Suggestion(one.name, one.name, "type", brief(one, True), about(one))
            for one in options
            if one.is_named and options[1:]
        ]
        return [*variants, *_keywords("defined")]
    if typed.in_tag and not tokens:
        return _keywords(*_TAGS)
    if typed.follows("for") or (tokens and ends_value(tokens[-1])):
        return []
    return _names(context, quote)


def _keywords(*words: str) -> list[Suggestion]:
    return [Suggestion(word, word, "keyword") for word in words]


def _literals(typed: Fragment, context: ExpressionContext) -> list[Suggestion]:
    """The values of an enum being compared, or the keys that fit in `[…]`."""
    tokens = typed.tokens
    if typed.follows("==", "!="):
        return _values(context.value(operand(tokens[:-1])).type, [])
    if not typed.follows("[", ",") or "[" not in tokens:
        return []
    opening = len(tokens) - 1 - tokens[::-1].index("[")
    before, listed = tokens[:opening], tokens[opening + 1 :]
    if before[-1:] == ["in"] and "]" not in listed:
        before = before[: -2 if before[-2:] == ["not", "in"] else -1]
        return _values(context.value(operand(before)).type, listed)
    return [] if listed else _members(operand(before), context)


def _filter_argument(typed: Fragment, context: ExpressionContext) -> list[Suggestion]:
    """The fields that a filter of a list can name, or the tests of `selectattr`."""
    tokens = typed.tokens
    if "(" not in tokens:
        return []
    opening = len(tokens) - 1 - tokens[::-1].index("(")
    given, applied = tokens[opening + 1 :], tokens[max(0, opening - 2) : opening]
    if applied[:1] != ["|"] or ")" in given:
        return []
    selects = applied[1] in ("selectattr", "rejectattr")
    if selects and given[1:] == [","]:
        return [Suggestion(name, name, "value") for name in TESTS]
    if given[-2:] == ["attribute", "="] or (selects and not given):
        return _members(f"({operand(tokens[: opening - 2])} | first)", context)
    return []


def _values(type_: Type, listed: list[str]) -> list[Suggestion]:
    taken = {token.strip("\"'") for token in listed}
    enums = [option for option in types.members(type_) if isinstance(option, Enum)]
    return [
        Suggestion(str(value), str(value), "value", brief(types.base(enum)))
        for enum in enums
        for value in enum.values
        if str(value) not in taken
    ]


def _literal(suggestion: Suggestion, opened: str, preferred: str) -> Suggestion:
    if suggestion.kind == "value" and suggestion.detail == "integer":
        return suggestion
    text = _quoted(suggestion.label, opened or preferred)
    return replace(suggestion, text=text[1:-1] if opened else text)


def _quoted(text: str, quote: str) -> str:
    text = text.replace("\\", "\\\\").replace("\n", "\\n").replace(quote, f"\\{quote}")
    return f"{quote}{text}{quote}"


def _members(owner: str, context: ExpressionContext) -> list[Suggestion]:
    if owner == "steps":
        return _steps(context)
    if owner == "visits":
        return [
            Suggestion(step.name, step.name, "step", "integer")
            for step in context.scope.steps.values()
            if context.can_read(step, guarded=True, of_value=False)
        ]
    if owner == "errors" and context.scope.has_errors:
        return [
            Suggestion(step.name, step.name, "step", "string, if it has failed")
            for step in context.scope.steps.values()
            if step.is_failure_handled and context.can_read(step, guarded=True)
        ]
    options = [types.fields_of(o) for o in types.members(context.value(owner).type)]
    suggestions = []
    for name in dict.fromkeys(name for fields in options for name in fields):
        having = [fields[name] for fields in options if name in fields]
        unsure = ", may be undefined" if len(having) < len(options) else ""
        detail = brief(types.union(having)) + unsure
        suggestions.append(Suggestion(name, name, "field", detail, about(having[0])))
    return suggestions


def _steps(context: ExpressionContext) -> list[Suggestion]:
    suggestions = []
    for step in context.scope.steps.values():
        if context.can_read(step, guarded=True):
            suggestion = step_suggestion(context.declaration(step), step.name)
            is_sure = context.can_read(step, guarded=False)
            unsure = "" if is_sure else ", may be undefined"
            suggestions.append(replace(suggestion, detail=suggestion.detail + unsure))
    return suggestions


def _filters(value: str, context: ExpressionContext) -> list[Suggestion]:
    """Those that take this value, or all if its type is not known."""
    subject = context.value(value).type
    results = {name: _result(name, value, subject, context) for name in FILTERS}
    fitting = [
        Suggestion(name, name, "filter", brief(result), FILTERS[name].help)
        for name, result in results.items()
        if result and result is not types.UNKNOWN
    ]
    if subject is types.UNKNOWN:
        return [
            Suggestion(name, name, "filter", "", one.help)
            for name, one in FILTERS.items()
        ]
    return fitting


def _result(
    name: str, value: str, subject: Type, context: ExpressionContext
) -> Type | None:
    """Of a filter that needs a field, with the first that suits it."""
    if isinstance(one := FILTERS[name], Filter):
        return one.result(subject)
    item = types.item_type(subject) or subject
    fields = types.fields_of(types.members(item)[0]) if "attribute" in one.names else {}
    forms = ["", *(f"(attribute={field!r})" for field in fields)]
    found = (context.value(f"{value} | {name}{form}").type for form in forms)
    return next((type_ for type_ in found if type_ is not types.UNKNOWN), None)


def _names(context: ExpressionContext, quote: str) -> list[Suggestion]:
    names = context.scope.names()
    suggestions = [
        Suggestion(name, name, "name", brief(value.type))
        for name, value in names.items()
    ]
    for suggestion in _steps(context):
        name = suggestion.label
        if not name.isidentifier() or name in names or name in _RESERVED:
            name = f"steps[{_quoted(name, quote)}]"
        suggestions.append(replace(suggestion, label=name, text=name))
    if context.scope.steps:
        suggestions.append(
            Suggestion("steps", "steps", "name", "each step's value, by name")
        )
        suggestions.append(
            Suggestion("visits", "visits", "name", "how often each step has run")
        )
    steps = context.scope.steps.values()
    if context.scope.has_errors and any(step.is_failure_handled for step in steps):
        suggestions.append(Suggestion("errors", "errors", "name", "why a step failed"))
    return suggestions
