"""What the names mean in the expression at the cursor, as the compiler sees them."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from flowc.analysis.checks.graphs import draw
from flowc.analysis.checks.reads import check_reads
from flowc.analysis.expressions.lookup import loop_fields
from flowc.analysis.expressions.scope import Read, Scope
from flowc.analysis.expressions.typer import Typer
from flowc.analysis.resolve.declarations import GRAPHS, StepDecl
from flowc.diagnostics import Problems
from flowc.ir import types
from flowc.ir.expressions import INVALID, Expr, LoopVariable, Previous
from flowc.ir.operations import object_literal, value_of
from flowc.ir.step_ref import StepRef
from flowc.ir.types import item_type
from flowc.lsp.fragments import Fragment, fragment
from flowc.lsp.view import View, holds
from flowc.source import Source, Span
from flowc.syntax import Node
from flowc.syntax.jinja_parser import Parsed

_BARE = ("condition", "items")
_LOOP = object_literal(
    "loop", loop_fields(LoopVariable("", 0, types.UNKNOWN), INVALID)
).type


@dataclass
class _InLoops(Scope):
    variables: dict[str, Expr] = field(default_factory=dict)

    def names(self) -> dict[str, Expr]:
        return super().names() | self.variables


def fragment_at(view: View, index: int) -> Fragment | None:
    """The expression that leads up to an index in the value's text."""
    if view.on_key or view.role not in (*_BARE, "template", "argument"):
        return None
    return fragment(view.node.text[:index], bare=view.role in _BARE)


class ExpressionContext:
    def __init__(self, view: View, typed: Fragment) -> None:
        self._view = view
        self.owners = self._owners()
        """The steps that the expression belongs to, or whose edge it guards."""
        self.scope = _InLoops(
            **vars(replace(self._scope(), reads=[], variable_reads=[]))
        )
        self.loops = typed.loops
        for depth, loop in enumerate(typed.loops):
            item = item_type(self.value(loop.items).type) or types.UNKNOWN
            self.scope.variables[loop.name] = LoopVariable(loop.name, depth, item)
            self.scope.variables["loop"] = LoopVariable("loop", depth, _LOOP)

    def value(self, expression: str) -> Expr:
        span = Span(Source("", expression), 0, len(expression))
        parsed = Parsed(Node(expression, span))
        problems = Problems()
        tree = parsed.parse(True, problems)
        typer = Typer(parsed, self.scope, problems, self.scope.defined)
        return typer.expression(tree) if tree else INVALID

    def can_read(self, step: StepRef, guarded: bool, of_value: bool = True) -> bool:
        paths, after = self._view.checked.paths, self._is_after_the_step
        if paths is None:
            return not of_value or self._may_come_first(step, after)
        problems = Problems()
        for owner in self.owners:
            if owner not in paths.runs and step is owner and not after:
                return False
            if owner in paths.runs and step not in paths.runs:
                return False
            read = Read(step, step.span, guarded, of_value)
            check_reads([read], owner, paths, problems, after)
        return not problems

    @property
    def _is_after_the_step(self) -> bool:
        view = self._view
        return view.role == "condition" or "set" in map(str.lower, view.keys[2:3])

    def _may_come_first(self, step: StepRef, after: bool) -> bool:
        """With edges missing, only a step that surely comes later is ruled out."""
        drawn = draw(self._view.spec)
        return not any(
            (
                not after
                if step is owner
                else {step, owner} <= drawn.index.keys()
                and drawn.waits_for(step, owner)
                and not drawn.share_a_cycle(step, owner)
            )
            for owner in self.owners
        )

    def declaration(self, step: StepRef) -> StepDecl:
        return self._view.spec.steps[step.name]

    def _owners(self) -> list[StepRef]:
        view, steps = self._view, self._view.spec.steps
        if view.role == "condition":
            return [steps[n.text].ref for n in view.around("from") if n.text in steps]
        if view.keys[0].lower() == "output":
            return [view.spec.wiring.end]
        return [
            step.ref
            for step in steps.values()
            if any(
                node.span.source == view.node.span.source
                and holds(node.span, view.offset)
                for node in step.settings.values()
            )
        ]

    def _scope(self) -> Scope:
        view, spec = self._view, self._view.spec
        sites = (s for s in view.checked.sites if s.node.span == view.node.span)
        in_graph = spec.kind in GRAPHS
        # There is no site in an entry that still lacks a required key.
        unfinished = Scope(
            spec.symbols, has_steps=in_graph, previous=INVALID if in_graph else None
        )
        scope = next((site.scope for site in sites), unfinished)
        if view.role == "condition":
            sources = self.owners
        elif scope.previous is INVALID:
            edges = spec.wiring.all_edges
            sources = [edge.source for edge in edges if edge.target in self.owners]
        else:
            return scope
        if len(set(sources)) == 1:
            return replace(scope, previous=value_of(sources[0]))
        if sources and view.role == "condition":
            either = types.union(step.type for step in sources)
            return replace(scope, previous=Previous(spec.wiring.end, either))
        return scope
