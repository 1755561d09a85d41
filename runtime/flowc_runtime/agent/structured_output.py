"""Finding a typed answer in what a model wrote."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any

from flowc_runtime.definitions.validation import InvalidAnswer, validate

_THINKING = re.compile(r"\s*<think>.*?(</think>|\Z)", re.DOTALL)
_OPENING = re.compile(r'\{\s*["}]|\[')


def _number(written: str) -> float:
    """To JSON Schema, 3.0 is an integer."""
    number = float(written)
    return int(number) if number.is_integer() and abs(number) < 2**53 else number


def without_thinking(answer: str) -> str:
    """The text after a leading `<think>` block."""
    thinking = _THINKING.match(answer)
    return answer[thinking.end() :] if thinking else answer


def json_values(answer: str) -> Iterator[Any]:
    """Each outermost JSON object or list in the text, fenced or not."""
    decoder = json.JSONDecoder(strict=False, parse_float=_number)
    answer, position = without_thinking(answer), 0
    while opening := _OPENING.search(answer, position):
        try:
            value, position = decoder.raw_decode(answer, opening.start())
        except json.JSONDecodeError as error:
            # A value inside a broken one is not the answer.
            position = max(error.pos, opening.start() + 1)
        except (RecursionError, ValueError):
            return
        else:
            yield value


def read_answer(shape: Any, answer: str) -> Any:
    """The one value of this type in the text."""
    found: list[Any] = []
    reason, longest = "it holds no complete JSON value", 0
    for data in json_values(answer):
        try:
            found.append(validate(shape, data))
        except InvalidAnswer as error:
            if (size := len(str(data))) > longest:
                reason, longest = str(error), size
    if not found:
        raise InvalidAnswer(reason)
    if any(value != found[0] for value in found):
        raise InvalidAnswer("it holds several JSON values that differ")
    return found[0]
