"""Types the templates, expressions and templated data of a spec."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from jinja2 import nodes

from flowc.analysis.expressions.hints import blame_odd_names
from flowc.analysis.expressions.printed_files import check_not_printed
from flowc.analysis.expressions.scope import Scope, Site
from flowc.analysis.expressions.typer import Typer
from flowc.diagnostics import Problems
from flowc.ir import types
from flowc.ir.expressions import INVALID, Const, Expr, Template
from flowc.ir.operations import const, list_literal, object_literal, text
from flowc.ir.types import ListOf
from flowc.syntax import Node
from flowc.syntax.jinja_parser import Parsed


class TemplateChecker:
    def __init__(self, problems: Problems) -> None:
        self.problems = problems
        self.sites: list[Site] = []

    def template(self, node: Node, scope: Scope, passes_null: bool = False) -> Expr:
        if node.is_template:
            rule = partial(Typer.template, passes_null=passes_null)
            return self._typed(Site(node, scope, bare=False), rule)
        self.sites.append(Site(node, scope, bare=False))
        return const(node.text)

    def text(self, node: Node, scope: Scope) -> Template:
        found = self.template(node, scope)
        if types.holds_file(found.type):
            check_not_printed(text([found]), node, self.problems)
        return Template(text([found]), node.text, node.span)

    def expression(self, node: Node, scope: Scope) -> Expr:
        """One that stands without braces."""
        return self._typed(Site(node, scope, bare=True), Typer.expression)

    def condition(self, node: Node, scope: Scope, defined: frozenset[Expr]) -> Template:
        found = self._typed(Site(node, scope, bare=True), Typer.condition, defined)
        return Template(found, node.text, node.span)

    def _typed(
        self,
        site: Site,
        rule: Callable[[Typer, nodes.Node], Expr],
        defined: frozenset[Expr] = frozenset(),
    ) -> Expr:
        self.sites.append(site)
        parsed = Parsed(site.node)
        count = len(self.problems)
        tree = parsed.parse(site.bare, self.problems)
        known = defined | site.scope.defined
        found = (
            rule(Typer(parsed, site.scope, self.problems, known), tree)
            if tree
            else INVALID
        )
        check_not_printed(found, site.node, self.problems)
        if len(self.problems) > count:
            self.problems[count:] = blame_odd_names(site, self.problems[count:])
        return found

    def items(self, node: Node, scope: Scope) -> Template:
        """The list that a step runs for."""
        found = self.expression(node, scope)
        if found.type is types.UNKNOWN or (
            types.is_list(found.type) and found.type != ListOf(types.NOTHING)
        ):
            return Template(found, node.text, node.span)
        message = f"`forEach` needs a list, and this is {types.describe(found.type)}"
        self.problems.error(
            node.span,
            "type-mismatch",
            message,
            "Name a list, such as a field declared `[string]`.",
        )
        return Template(INVALID, node.text, node.span)

    def data(self, node: Node, scope: Scope, name: str) -> Expr:
        """Data whose strings are templates. `name` is for the class of an object."""
        match node.value:
            case str():
                return self.template(node, scope, passes_null=True)
            case list(items):
                args = tuple(self.data(item, scope, f"{name} item") for item in items)
                return list_literal(args)
            case dict(fields):
                entries = {
                    k: self.data(v, scope, f"{name} {k}")
                    for k, v in fields.items()
                    if not v.is_blank
                }
                return object_literal(name, entries)
            case None if not node.is_blank:
                return Const(None, types.ANY_JSON)
            case None:
                self.problems.error(
                    node.span,
                    "wrong-type",
                    "this item is empty",
                    "Give it a value, or remove it.",
                )
                return INVALID
            case value:
                return const(value)
