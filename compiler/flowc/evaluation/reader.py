"""Reads an eval file, and reports each mistake in it where it stands."""

from __future__ import annotations

import json
import os.path
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from importlib.resources import files
from pathlib import Path

from flowc.analysis.checked import Checked
from flowc.analysis.includes import Read, included_name
from flowc.analysis.lowering import lower
from flowc.analysis.pipeline import analyse
from flowc.analysis.resolve.imports import Imports
from flowc.diagnostics import Problems, suggest
from flowc.evaluation import step_checks
from flowc.evaluation.judge_spec import SETTINGS, judge_tree
from flowc.evaluation.plan import BASE, Plan, Variant
from flowc.evaluation.scores import FunctionScore, Score, ScoreChecker
from flowc.evaluation.variants import overlay
from flowc.ir.spec import Spec
from flowc.project.loading import read_bytes, read_file
from flowc.rows.cells import Notation
from flowc.rows.data_files import BadData, DataFile, open_data
from flowc.rows.inputs import InputColumns, column_names, fillable
from flowc.source import Source, Span
from flowc.syntax import Node, decode, parse
from flowc.syntax.schema import Subschema
from flowc.syntax.validate import validated

_HOW_TO_SAY = '`decimalMark: "{}"`', "`dateOrder: {}`"


def read_files(spec: Path, eval_file: Path) -> tuple[Plan | None, Problems]:
    """The spec's own problems come first."""
    problems = Problems()
    spec_source = decode(str(spec), read_file(spec), problems)
    source = decode(str(eval_file), read_file(eval_file), problems)
    if not (spec_source and source):
        return None, problems
    return read_plan(source, spec_source, read_bytes)


def read_plan(source: Source, spec: Source, read: Read) -> tuple[Plan | None, Problems]:
    checked, problems = analyse(spec, read)
    own = Problems()
    plan = None
    tree = parse(source, own)
    root = tree and validated(tree, _schema(), "an eval file", own)
    if root and checked and not problems.has_errors:
        plan = _Reader(root, checked, read, own).plan()
    problems += sorted(own, key=lambda problem: problem.span.start)
    return None if problems.has_errors else plan, problems


@cache
def _schema() -> Subschema:
    return Subschema(
        json.loads(files("flowc_schema").joinpath("eval.schema.json").read_bytes())
    )


class _Reader:
    def __init__(
        self, root: Node, base: Checked, read: Read, problems: Problems
    ) -> None:
        self._root = root
        self._base = base
        self._read = read
        self._problems = problems
        self._source = base.spec.source
        self._tree = parse(self._source, Problems()) or base.spec.root
        self._top = Span(root.span.source, root.span.start, root.span.start + 1)
        said = map(root.get, ("decimalMark", "dateOrder"))
        mark, order = (node.text if node else None for node in said)
        self._notation = Notation(mark, order, _HOW_TO_SAY)
        self._scores = self._section("scores")
        bindings = base.spec.root.get("bindings")
        self._imports = Imports(bindings, lambda module, _: module, problems)

    def plan(self) -> Plan | None:
        spec = lower(self._base)
        data, columns = self._data(spec)
        self._check_scores()
        variants = [Variant(BASE, spec, None, self._typed_scores(self._base, data))]
        for name, node in self._section("variants").items():
            with self._blaming(node, f"in the variant `{name}`"):
                variants += self._variant(name, node, data)
        call = self._check_steps(variants)
        judges = {}
        for name, node in self._scores.items():
            if node.get("judge"):
                with self._blaming(node, "for this judge"):
                    if checked := self._analysed(judge_tree(node, self._tree)):
                        judges[name] = lower(checked)
        if not (data and columns):
            return None
        return Plan(
            data=data,
            columns=columns,
            variants=variants,
            judges=judges,
            definitions={
                name: (node.get("function") or node.get("judge") or node).text
                for name, node in self._scores.items()
            },
            require={k: node.plain() for k, node in self._section("require").items()},
            call=call,
            call_span=self._place_of("call"),
            answers={k: node.text for k, node in self._section("answers").items()},
        )

    def _data(self, spec: Spec) -> tuple[DataFile | None, InputColumns | None]:
        node = self._root.fields["data"]
        given = self._section("inputs")
        known = fillable(spec)
        for name in given.keys() - known.keys():
            message = f"the spec has no input `{name}`"
            hint = suggest(name, known)
            self._problems.error(given[name].head, "unknown-field", message, hint)
        mapping = {name: each.text for name, each in given.items() if name in known}
        try:
            wanted = column_names(spec, mapping).values()
            data = open_data(Path(included_name(node)), wanted)
        except (BadData, ValueError) as error:
            message, _, hint = str(error).partition(". ")
            hint = hint or "Give its path from the folder of this file."
            self._problems.error(node.span, "missing-file", message.rstrip("."), hint)
            return None, None
        columns = InputColumns(data, spec, mapping, self._notation)
        # After a misspelt input, one that has no column is not reported too.
        for name, message, hint in (
            columns.unfilled if mapping.keys() == given.keys() else ()
        ):
            if name not in given:
                hint += f" To name a column, write `inputs: {{{name}: COLUMN}}`."
            self._problems.error(
                given.get(name, node).span, "missing-input", message, hint
            )
        return data, columns

    def _check_scores(self) -> None:
        section, error = self._root.fields["scores"], self._problems.error
        if not self._scores and not section.broken:
            hint = "Add one, such as `right: output == row.label`."
            error(section.head, "missing-key", "there is no score", hint)
        for name, node in self._scores.items():
            kinds = node.fields.keys() & {"function", "judge"}
            if isinstance(node.value, dict) and len(kinds) != 1 and not node.broken:
                message = f"`{name}` needs exactly one of `function` and `judge`"
                error(node.head, "missing-key", message, "Or write an expression.")
            for key in SETTINGS if kinds == {"function"} else ():
                if misplaced := node.get(key):
                    message = f"`{key}` applies only to a judge"
                    error(misplaced.head, "misplaced-key", message, "Remove it.")
        for name, node in self._section("require").items():
            if name not in self._scores and not section.broken:
                message = f"there is no score named `{name}`"
                error(node.head, "unknown-name", message, suggest(name, self._scores))

    def _typed_scores(
        self, checked: Checked, data: DataFile | None
    ) -> dict[str, Score]:
        checker = ScoreChecker(checked, data, self._notation, self._problems)
        scores: dict[str, Score] = {}
        for name, node in self._scores.items():
            if function := node.get("function"):
                found = self._imports.require(function, "function")
                scores[name] = FunctionScore(found, function.span)
            elif question := node.get("judge"):
                scores[name] = checker.judge(question)
            elif not isinstance(node.value, dict):
                scores[name] = checker.expression(node)
        return scores

    def _variant(self, name: str, node: Node, data: DataFile | None) -> list[Variant]:
        changes = dict(node.fields)
        model = None
        error = self._problems.error
        if name == BASE:
            hint = "That is the spec as it stands. Give the variant another name."
            error(node.head, "duplicate-name", "`base` is taken", hint)
        for key, value in node.fields.items():
            if key.lower() == "model":
                if not (model := changes.pop(key).text):
                    error(
                        value.head,
                        "wrong-type",
                        "`model` must be text",
                        "Name a model.",
                    )
            elif key.lower() == "modelid":
                hint = (
                    "Write `model` for every agent's model, or put it under an agent."
                )
                error(
                    changes.pop(key).head,
                    "unknown-key",
                    "`modelId` cannot stand here",
                    hint,
                )
            elif key.lower() == "inputs":
                hint = "Every variant is given the same rows. Change it in the spec."
                error(
                    changes.pop(key).head,
                    "misplaced-key",
                    "`inputs` cannot differ",
                    hint,
                )
        checked = self._analysed(overlay(self._tree, changes, self._problems))
        if not checked:
            return []
        return [Variant(name, lower(checked), model, self._typed_scores(checked, data))]

    def _analysed(self, tree: Node) -> Checked | None:
        checked, found = analyse(self._source, self._read, tree)
        self._problems += (problem for problem in found if problem.severity == "error")
        return None if found.has_errors else checked

    def _check_steps(self, variants: list[Variant]) -> frozenset[str]:
        names = node.items if (node := self._root.get("call")) else []
        bound = self._imports.bindings
        call = frozenset(name.text for name in names)
        call |= {str(bound[name]) for name in call & bound.keys()}
        specs = [variant.spec for variant in variants]
        found = Problems()
        step_checks.check_call_names(
            specs, [n for n in names if n.text not in bound], found
        )
        for spec in specs if not found and not self._root.broken else ():
            step_checks.check_functions(spec, call, self._place_of("call"), found)
        answers = self._section("answers")
        step_checks.check_answers(specs, answers, self._place_of("answers"), found)
        self._problems += dict.fromkeys(found)
        return call

    @contextmanager
    def _blaming(self, node: Node, where: str) -> Iterator[None]:
        """What is wrong within is said once, and in this file, even if it shows in the spec."""
        count = len(self._problems)
        yield
        known = {(p.span, p.code) for p in self._problems[:count]}
        found, self._problems[count:] = self._problems[count:], []
        for problem in (p for p in found if (p.span, p.code) not in known):
            span, message = problem.span, problem.message
            if span.source != node.span.source:
                line, _ = span.source.position(span.start)
                place = f"{os.path.basename(span.source.name)}:{line}"
                span, message = node.head, f"{where}, {place}: {message}"
            elif not node.head.start <= span.start <= node.span.end:
                message = f"{where}, {message}"
            self._problems.append(replace(problem, span=span, message=message))

    def _section(self, key: str) -> dict[str, Node]:
        return node.fields if (node := self._root.get(key)) else {}

    def _place_of(self, key: str) -> Span:
        return node.head if (node := self._root.get(key)) else self._top
