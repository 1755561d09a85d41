"""Works out a spec's expression over a run's JSON data, by the code that modules get."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from importlib import import_module
from typing import Any

from flowc.codegen.json_expressions import is_fetched, json_expression
from flowc.ir import types
from flowc.ir.expressions import Expr, StepError, Visits
from flowc.ir.operations import root_of
from flowc.ir.printing import spell, spell_step
from flowc.ir.scalars import Scalar
from flowc.ir.spec import Spec
from flowc.ir.types import ListOf, Nullable, Record, Type
from flowc.project.visits import Trace, Visit, declared_label
from flowc_runtime.definitions.values import plain

Known = Mapping[str, Any]
"""JSON data by the way it is spelt: `output`, `Writer` or `visits.Writer`."""


class Undefined(Exception):
    """The run has no such value."""


def evaluate(expr: Expr, spec: Spec, known: Known) -> Any:
    """Raises `Undefined`."""
    # Only the expression becomes code. Answers reach it as data, through `read`.
    code, needed = json_expression(expr, spec)
    names = {one.name: getattr(import_module(one.module), one.name) for one in needed}
    shapes = {spell(part): part.type for part in expr.walk() if is_fetched(part)}

    def read(name: str) -> Any:
        return with_python_scalars(known.get(name), shapes[name])

    names |= {"read": read, "defined": _defined}
    try:
        return eval(f"({code})", names)
    except (LookupError, TypeError, ValueError, ArithmeticError) as error:
        raise Undefined from error


def operands(expr: Expr, spec: Spec, known: Known) -> Iterator[tuple[str, Any]]:
    """Each value that it reads; None for one that is undefined."""
    for path in dict.fromkeys(_paths(expr)):
        try:
            yield spell(path), plain(evaluate(path, spec, known))
        except Undefined:
            yield spell(path), None


def known_of_steps(spec: Spec, trace: Trace, visits: Iterable[Visit]) -> dict[str, Any]:
    """Each step's last value or error, and its count, by these visits and those to delegates."""
    finished = (visit for visit in trace.walk() if visit.status != "unfinished")
    visits = [*visits, *(v for v in finished if v.step != declared_label(v) == v.name)]
    counts = Counter(map(declared_label, visits))
    known: dict[str, Any] = {
        spell(Visits(s.ref)): counts[name] for name, s in spec.steps.items()
    }
    for visit in visits:
        label = declared_label(visit)
        failed = visit.status == "failed"
        known[spell_step(label)] = None if failed else visit.value
        if step := spec.steps.get(label):
            known[spell(StepError(step.ref))] = visit.error if failed else None
    return known


def with_python_scalars(data: Any, type_: Type) -> Any:
    """JSON data with its dates, times and decimals as Python's own, so that they compare."""
    for option in types.members(types.non_null(type_)):
        known = types.fields_of(option)
        if isinstance(option, Scalar) and option.kind.parse and isinstance(data, str):
            with suppress(ValueError):
                return option.kind.parse(data)
        elif isinstance(option, ListOf) and isinstance(data, list):
            return [with_python_scalars(item, option.item) for item in data]
        elif isinstance(data, dict) and known and data.keys() <= known.keys():
            found = {k: with_python_scalars(v, known[k]) for k, v in data.items()}
            left_out = (k for k in known if isinstance(known[k], Nullable))
            return {k: None for k in left_out if isinstance(option, Record)} | found
    return data


def _paths(expr: Expr) -> Iterator[Expr]:
    if is_fetched(root_of(expr)):
        yield expr
    else:
        for operand in expr.operands:
            yield from _paths(operand)


def _defined(value: object) -> object:
    if value is None:
        raise Undefined
    return value
