"""Works out one variant's scores for one run."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from decimal import Decimal
from functools import reduce
from importlib import import_module
from typing import Any, assert_never, cast

from flowc.diagnostics import Problems, clipped
from flowc.evaluation.labels import ROW
from flowc.evaluation.plan import Variant
from flowc.evaluation.results import Sample, Scored
from flowc.evaluation.runner import FinishedRun, Runner
from flowc.evaluation.scores import ExpressionScore, FunctionScore, JudgeScore, Score
from flowc.project.evaluation import Undefined, evaluate, known_of_steps, operands
from flowc.rows.data_files import Json, Row
from flowc.rows.inputs import Given
from flowc.rows.spending import Account
from flowc_runtime.core.digests import digest
from flowc_runtime.core.errors import EffectFailed
from flowc_runtime.definitions.values import to_json
from flowc_runtime.user_code import calls
from flowc_runtime.user_code.signatures import Signature

Functions = Mapping[str, Callable[..., object]]


def import_functions(scores: Mapping[str, Score], problems: Problems) -> Functions:
    found = {}
    for name, score in scores.items():
        if not isinstance(score, FunctionScore):
            continue
        wanted = score.function
        try:
            module: Any = import_module(wanted.module)
            function = found[name] = reduce(getattr, wanted.name.split("."), module)
        except (Exception, SystemExit) as error:  # noqa: BLE001 - it is the user's code
            message = f"cannot import `{wanted}`: {calls.Raised(error).located}"
            hint = "Check the spelling, and put the module beside the spec."
            problems.error(score.span, "bad-import", message, hint)
            continue
        signature = Signature.of(function) if callable(function) else None
        if not signature or signature.refusal(2) or signature.contexts:
            message = f"`{wanted}` cannot be called with the result and the row"
            hint = "Define it as `def score(output, row)`."
            problems.error(score.span, "type-mismatch", message, hint)
    return found


class Scorer:
    def __init__(
        self,
        variant: Variant,
        functions: Functions,
        judges: Mapping[str, Runner],
        mask: Callable[[str], str],
    ) -> None:
        self._variant = variant
        self._functions = functions
        self._judges = judges
        self._mask = mask

    async def sample(
        self, ran: FinishedRun, row: Row, tag: str, account: Account
    ) -> Sample:
        known = self._known(ran)
        scores = {}
        for name, score in self._variant.scores.items():
            if not isinstance(score, FunctionScore):
                known[ROW] = score.labels.values(row)
            if not ran.ending.has_result:
                scored = Scored(0.0)
            else:
                try:
                    scored = await self._scored(name, score, known, row, tag, account)
                except Undefined as error:
                    scored = _without_value(error)
            if isinstance(score, ExpressionScore):
                scored = scored._replace(classes=self._classes(score, known, ran))
            scores[name] = scored._replace(note=self._mask(scored.note))
        return Sample(ran.ending, scores, ran.usage, ran.seconds)

    async def _scored(
        self,
        name: str,
        score: Score,
        known: dict[str, Any],
        row: Row,
        tag: str,
        account: Account,
    ) -> Scored:
        spec = self._variant.spec
        match score:
            case ExpressionScore(expr):
                read = operands(expr, spec, known)
                note = "; ".join(f"{n} is {clipped(to_json(v), 200)}" for n, v in read)
                return _number(evaluate(expr, spec, known), note)
            case FunctionScore():
                return await self._called(self._functions[name], known["output"], row)
            case JudgeScore(template):
                question = evaluate(template, spec, known)
                # The same question gets the same verdict, whichever variant led to it.
                own = f"{tag}/{digest(question)}"
                given = Given({"question": question}, None)
                ran = await self._judges[name].run(own, given, account)
                return _verdict(ran)
            case _:
                assert_never(score)

    async def _called(
        self, function: Callable[..., object], output: Any, row: Row
    ) -> Scored:
        cells = {
            n: json.loads(c) if isinstance(c, Json) else c for n, c in row.cells.items()
        }
        try:
            arguments = Signature.of(function).fit((output, cells), {}, cast(Any, None))
            return _number(await calls.call(function, arguments))
        except calls.Raised as raised:
            return Scored(None, f"its function raised {raised.located}")
        except EffectFailed as error:
            return Scored(None, str(error))

    def _classes(
        self, score: ExpressionScore, known: dict[str, Any], ran: FinishedRun
    ) -> tuple[str, str | None] | None:
        sides = score.classification
        if not sides or (label := known[ROW][sides.label]) is None:
            return None
        try:
            answer = evaluate(sides.answer, self._variant.spec, known)
        except Undefined:
            answer = None
        is_given = answer is not None and ran.ending.has_result
        return str(label), str(answer) if is_given else None

    def _known(self, ran: FinishedRun) -> dict[str, Any]:
        finished = (visit for visit in ran.trace.top if visit.status != "unfinished")
        known = known_of_steps(self._variant.spec, ran.trace, finished)
        return known | {"inputs": ran.inputs, "output": ran.ending.output}


def _number(value: object, note: str = "") -> Scored:
    if isinstance(value, int | float | Decimal):
        # By way of a decimal, which takes an integer of any size.
        number = float(Decimal(value))
        if abs(number) < 1e100:
            return Scored(number, note)
    shown = clipped(to_json(value), 60)
    return Scored(None, f"it gave {shown}, which is no boolean or finite number")


def _without_value(error: Undefined) -> Scored:
    """What the run did not give counts against it. A fault in the score does not."""
    if isinstance(error.__cause__, ArithmeticError):
        return Scored(None, f"it could not be worked out: {error.__cause__}")
    return Scored(0.0, "it reads a value that the run did not give")


def _verdict(ran: FinishedRun) -> Scored:
    ending = ran.ending
    if ending.status != "completed":
        return Scored(
            None, f"the judge failed: {ending.remark.removeprefix('Judge failed: ')}"
        )
    return Scored(float(ending.output["verdict"]), ending.output["reason"])
