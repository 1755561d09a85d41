"""Finding a typed answer in what a model wrote."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import Any, NoReturn

from flowc_runtime.definitions.exact import written_number
from flowc_runtime.definitions.validation import InvalidAnswer, as_object, validate
from flowc_runtime.definitions.values import Record, json_fields

# A bracket, or a key whose object has lost its braces.
_JSON_SYNTAX = re.compile(
    r'[{}\[\]]|"[^"\n]{1,80}"\s*+:\s*+(?=["{\[\d-]|true|false|null)'
)
# Brackets as prose has them: {name}, {{ name }}, {a, b}, [see above], [^1].
_WORDS_IN_BRACKETS = re.compile(
    r"\{\{?+ ?[\w.-]++(?:, ?[\w.-]++)*+ ?\}\}?|\[(?:\^|[^\W\d])[^\[\]{}\"]*+\]"
)
_CITATION = re.compile(r"\[[\d\s,;.–-]++\]")
_LINE_END = re.compile(r"[ \t\r]*+(?:\n|\Z)")
_OPENING_FENCE = re.compile(r"\ufeff?\s*+(?:(?:`{3,}+|~{3,}+) ?[\w-]*+|`)?\s*+")
_CLOSING_FENCE = re.compile(r"[\s`~]*+")


def read_answer(shape: Any, text: str, *, prose_allowed: bool) -> Any:
    """The one JSON value in the text, as this type. Raises `InvalidAnswer`."""
    data = only_value(text, prose_allowed=prose_allowed)
    asked = as_object(shape)
    if asked is not shape and isinstance(data, list):
        data = {"value": data}  # It can be nothing else.
    elif asked is not shape and "value" not in data:
        raise InvalidAnswer('it must stand under the key "value", as in {"value": …}')
    try:
        value = validate(asked, data)
    except RecursionError:
        raise InvalidAnswer("its JSON is nested too deeply") from None
    _check_keys(value, data)
    return value if asked is shape else value.value


def only_value(text: str, *, prose_allowed: bool) -> Any:
    """The text's JSON object or list, if nothing else in it could be the answer."""
    found: tuple[Any, int, int] | None = None
    citation, position = "", 0
    while syntax := _JSON_SYNTAX.search(text, position):
        start = syntax.start()
        if words := _WORDS_IN_BRACKETS.match(text, start):
            position = words.end()
        elif (numbers := _CITATION.match(text, start)) and not _stands_alone(numbers):
            citation, position = numbers[0], numbers.end()
        elif syntax[0] in "{[":
            data, position = decode(text, start)
            if found:
                raise InvalidAnswer("it holds more than one JSON value")
            found = data, start, position
        else:
            raise InvalidAnswer(
                f"its JSON is broken: {syntax[0].strip()} stands outside any value"
            )
    if not found:
        raise InvalidAnswer("it holds no JSON object")
    data, start, end = found
    if citation and isinstance(data, list) and not (data and isinstance(data[0], dict)):
        raise InvalidAnswer(f"it holds more than one JSON value, counting {citation}")
    if not prose_allowed and not (
        _OPENING_FENCE.fullmatch(text, 0, start) and _CLOSING_FENCE.fullmatch(text, end)
    ):
        raise InvalidAnswer("it holds other text beside the JSON")
    return data


def decode(text: str, start: int) -> tuple[Any, int]:
    """The JSON value that starts here, and where it ends. Raises `InvalidAnswer`."""
    try:
        return _DECODER.raw_decode(text, start)
    except RecursionError:
        raise InvalidAnswer("its JSON is nested too deeply") from None
    except ValueError as error:
        raise InvalidAnswer(f"its JSON is broken: {error}") from None


def _stands_alone(found: re.Match[str]) -> bool:
    """Whether it has a line to itself."""
    text = found.string
    if not _LINE_END.match(text, found.end()):
        return False
    return not text[text.rfind("\n", 0, found.start()) + 1 : found.start()].strip()


def _check_keys(value: object, data: Any) -> None:
    """A default must not stand in for a field that was misnamed, wrapped or misplaced."""
    strays, gaps = dict[str, str](), dict[str, str]()
    for place, unknown, missing in _odd_keys(value, data, ""):
        if unknown and missing:
            raise InvalidAnswer(
                f"{place} has the unknown key {next(iter(unknown))!r}, "
                f"and lacks {', '.join(map(repr, missing))}"
            )
        strays |= {key: place for key, held in unknown.items() if held is not None}
        gaps |= dict.fromkeys(missing, place)
    for key, place in gaps.items():
        if key in strays:
            raise InvalidAnswer(
                f"{strays[key]} has the key {key!r}, which {place} lacks"
            )


def _odd_keys(
    value: object, data: Any, place: str
) -> Iterator[tuple[str, dict[str, Any], list[str]]]:
    """Each object's place, the entries that nobody asked for, and the keys left out."""
    if isinstance(value, list) and isinstance(data, list):
        for index, (item, written) in enumerate(zip(value, data)):
            yield from _odd_keys(item, written, f"{place}[{index}]")
    elif isinstance(value, Record) and isinstance(data, dict):
        unknown, missing = dict(data), []
        for key, (name, held) in zip(json_fields(type(value)), value):
            if key in data or name in data:
                written = unknown.pop(key if key in data else name, None)
                yield from _odd_keys(held, written, f"{place}.{key}")
            else:
                missing.append(key)
        yield place.lstrip(".") or "it", unknown, missing


def refuse_constant(word: str) -> NoReturn:
    raise ValueError(f"{word} is not JSON")


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(fields := dict(pairs)) < len(pairs):
        ((key, _),) = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"an object has the key {key!r} more than once")
    return fields


_DECODER = json.JSONDecoder(
    strict=False,
    parse_float=partial(written_number, whole_as_integer=True),  # 3.0 is an integer.
    parse_constant=refuse_constant,
    object_pairs_hook=_object,
)
