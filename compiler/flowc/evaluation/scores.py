"""The three kinds of score, typed against one variant of the spec."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import TypeAlias

from jinja2 import nodes

from flowc.analysis.checked import Checked
from flowc.analysis.checks.reads import check_reads, check_take_part
from flowc.analysis.expressions.lookup import GUARD
from flowc.analysis.expressions.scope import Read, Scope
from flowc.analysis.expressions.typer import Typer
from flowc.analysis.graph.paths import Paths
from flowc.diagnostics import Diagnostic, Problems
from flowc.evaluation.labels import ROW, Labels, infer_labels
from flowc.ir import types
from flowc.ir.expressions import INVALID, Attribute, Compare, Expr, Result
from flowc.ir.imports import Import
from flowc.ir.operations import text
from flowc.ir.scalars import BOOLEAN
from flowc.ir.types import UNKNOWN, Enum, Record, Type
from flowc.rows.cells import BadCell, Notation
from flowc.rows.data_files import DataFile
from flowc.source import Span
from flowc.syntax import Node
from flowc.syntax.jinja_parser import Parsed


@dataclass(frozen=True)
class Classification:
    """The two sides of `Step.field == row.label`, where that is an enum."""

    answer: Expr
    label: str
    options: tuple[str, ...]


@dataclass(frozen=True)
class ExpressionScore:
    expr: Expr
    labels: Labels

    @property
    def classification(self) -> Classification | None:
        if isinstance(self.expr, Compare) and self.expr.op == "==":
            sides = self.expr.left, self.expr.right
            for answer, label in (sides, sides[::-1]):
                match label, answer.type:
                    case Attribute(Result(name="row"), name), Enum(values):
                        return Classification(answer, name, (*map(str, values),))
        return None


@dataclass(frozen=True)
class FunctionScore:
    function: Import
    span: Span


@dataclass(frozen=True)
class JudgeScore:
    question: Expr
    labels: Labels


Score: TypeAlias = ExpressionScore | FunctionScore | JudgeScore


@dataclass
class _Scope(Scope):
    result: Type = field(default=UNKNOWN)
    row: Type = field(default=UNKNOWN)

    def names(self) -> dict[str, Expr]:
        """Only what a run's record holds."""
        own = {"output": Result(self.result, "output"), ROW: Result(self.row, ROW)}
        return {"inputs": super().names()["inputs"]} | own


def _with_own_hint(problem: Diagnostic) -> Diagnostic:
    word = problem.span.source.text[problem.span.start : problem.span.end]
    if problem.code == "unknown-name" and word in ("vars", "task", "previous"):
        return replace(
            problem, hint="A score reads `output`, `inputs`, `row` and steps."
        )
    return problem


class ScoreChecker:
    def __init__(
        self,
        checked: Checked,
        data: DataFile | None,
        notation: Notation,
        problems: Problems,
    ) -> None:
        """`data` is None if it cannot be read, which has been reported."""
        self._checked = checked
        self._data = data
        self._notation = notation
        self._problems = problems

    def expression(self, node: Node) -> ExpressionScore:
        expr, labels = self._typed(node, bare=True)
        if expr.type not in (BOOLEAN, UNKNOWN) and not types.is_numeric(expr.type):
            message = (
                "a score must be a boolean or a number, and this is "
                + types.describe(expr.type)
            )
            hint = "Compare it with a label, as in `== row.label`."
            self._problems.error(node.span, "type-mismatch", message, hint)
        return ExpressionScore(expr, labels)

    def judge(self, node: Node) -> JudgeScore:
        question, labels = self._typed(node, bare=False)
        if "{{" not in node.text:
            message = "the judge sees only this text, which is the same for every row"
            hint = "Put in what it is to judge, such as `{{ output }}`."
            self._problems.error(node.span, "bad-value", message, hint)
        return JudgeScore(text([question]), labels)

    def _typed(self, node: Node, bare: bool) -> tuple[Expr, Labels]:
        parsed = Parsed(node)
        problems = self._problems
        labels = Labels(Record(ROW, {}, partial=True), {})

        def quietly(part: nodes.Node) -> Expr:
            typer = Typer(parsed, self._scope(labels), Problems())
            return typer.expression(part, guarded=True)

        if (tree := parsed.parse(bare, problems)) is None:
            return INVALID, labels
        try:
            labels = infer_labels(tree, self._data, self._notation, quietly)
        except BadCell as error:
            message, _, hint = str(error).rpartition(". ")
            problems.error(node.span, "unknown-field", message, f"{hint}.")
        scope = self._scope(labels)
        typer = Typer(parsed, scope, problems)
        count = len(problems)
        expr = typer.expression(tree) if bare else typer.template(tree)
        problems[count:] = map(_with_own_hint, problems[count:])
        if paths := self._checked.paths:
            for read in scope.reads:
                self._check_read(read, paths)
            check_take_part(scope.reads, paths, problems)
        return expr, labels

    def _check_read(self, read: Read, paths: Paths) -> None:
        """A score is worked out wherever the run gets its result: at its end, or a `return`."""
        spec = self._checked.spec
        found = Problems()
        returns = (step for step in spec.refs if step.ends == "return")
        ends = [end for end in (spec.wiring.end, *returns) if end in paths.runs]
        for end in ends:
            check_reads([read], end, paths, found)
        if len(found) == len(ends) and all(p.code == "never-defined" for p in found):
            self._problems += found[:1]
        elif found and read.of_value and not read.guarded:
            doubts = (p.message for p in found if p.code == "maybe-undefined")
            unsure = f"`{read.step.name}` may not have run when the run ends"
            self._problems.error(
                read.span, "maybe-undefined", next(doubts, unsure), GUARD
            )

    def _scope(self, labels: Labels) -> _Scope:
        checked = self._checked
        result = types.non_null(checked.result)
        return _Scope(checked.spec.symbols, result=result, row=labels.type)
