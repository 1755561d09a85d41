import json
import random

import pytest
from pydantic import Field

from flowc_runtime import Record
from flowc_runtime.agent.structured_output import read_answer
from flowc_runtime.definitions.validation import InvalidAnswer


class Note(Record):
    class_: str = Field("", validation_alias="class", serialization_alias="class")
    line: int = 0


class Review(Record):
    blocking: bool = False
    notes: list[Note] = Field(default_factory=list)


GOOD = '{"blocking": true, "notes": []}'


def read(text, shape=Review, prose_allowed=True):
    return read_answer(shape, text, prose_allowed=prose_allowed)


@pytest.mark.parametrize(
    "form",
    ["@", "\ufeff @\n", "```json\n@\n```", "```JSON\r\n@\r\n```\r\n", "```@```"]
    + ["~~~\n@\n~~~", "`@`", "```json\n@"],
)
def test_fences_are_always_tolerated(form):
    assert read(form.replace("@", GOOD), prose_allowed=False).blocking


@pytest.mark.parametrize(
    "form",
    ["Mine: @", "@, but it was refunded", "```\n@\n```Refunded", "As [1] says:\n@"]
    + ["Dear {name}, {{ x }} [^1] @", "@\n[1] Smith"]
    + ["- [x] read\n- [ ] [a link](b), x[0], [2-4]\n@", 'It says "no": so @'],
)
def test_prose_is_tolerated_only_where_allowed(form):
    assert read(form.replace("@", GOOD)).blocking
    with pytest.raises(InvalidAnswer, match="other text beside"):
        read(form.replace("@", GOOD), prose_allowed=False)


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("It blocks.", "no JSON object"),
        (f"{GOOD} {GOOD}", "more than one JSON value"),
        (f'The format is {GOOD}. Mine: {{"blocking": "no"}}', "more than one"),
        (f"{GOOD}\n[1, 2]", "more than one"),
        (f'{{"note": "a \\d", "old": {GOOD}}}', r"broken: Invalid \\escape"),
        (f"{GOOD} No: {{blocking: false}}", "broken"),
        (f"{GOOD} No: {{'blocking': False}}", "broken"),
        (f'{GOOD} No: {{"blocking": fal', "broken"),
        (f"{{old = {GOOD}}}", "broken"),
        (f"[draft, {GOOD}]", "broken"),
        (f'"old": {GOOD}', '"old": stands outside'),
        ('{"notes": []}, "blocking": true}', '"blocking": stands outside'),
        (f"{GOOD}]", "] stands outside"),
        ('{"blocking": true, "blocking": false}', "key 'blocking' more than once"),
        ('{"notes": [{"line": NaN}]}', "NaN is not JSON"),
        (f'{{"review": {GOOD}}}', "unknown key 'review', and lacks 'blocking'"),
        ('{"notes": [{}, {"class": "a", "Line": 3}]}', r"notes\[1\] has .* 'Line'"),
    ],
)
def test_a_doubtful_answer_is_refused_with_its_reason(text, reason):
    with pytest.raises(InvalidAnswer, match=reason):
        read(text)


def test_keys_may_be_missing_or_extra_but_not_both():
    assert read('{"notes": [{"class": "a", "line": 3.0, "why": 1}]}') == Review(
        notes=[Note(class_="a", line=3)]
    )


def test_a_citation_is_never_taken_for_a_list():
    assert read("These:\n[1, 2]\n", list[int]) == [1, 2]
    for text in ("As [1] says, 3 and 4.", "It is [3, 4], unlike\n[1]"):
        with pytest.raises(InvalidAnswer):
            read(text, list[int])


@pytest.mark.parametrize(
    "piece", ["[", "{", '{"a":', "[1] ", "[a", '"', '"a" ', "`", " ", "{a,", "9", "{}"]
)
def test_a_long_repetition_is_refused(piece):
    with pytest.raises(InvalidAnswer):
        read(f"{piece * 100_000}x y{GOOD}", prose_allowed=False)


PROSE = [
    "Sure!",
    "See [1], [2, 3].",
    "Use {name}.",
    "[a](b)",
    'A "word".',
    "x[0]",
    ":]",
]


def review(chance):
    words = ["a", "}", '{"blocking": false}', "```", "[1]", '"', "\\", "\n"]
    notes = [
        {"class": chance.choice(words), "line": chance.randrange(99)}
        for _ in range(chance.randrange(3))
    ]
    return {"blocking": chance.random() < 0.5, "notes": notes}


def damaged(chance, written):
    """Cut short, or with one mark of its syntax lost, or in another notation."""
    marks = [n for n, mark in enumerate(written) if mark in '{}[]":,']
    lost = chance.choice(marks)
    broken = chance.choice(
        [
            written[: chance.randrange(1, len(written))],
            written[:lost] + written[lost + 1 :],
            written.replace('"', chance.choice(["'", "", "“"])),
            written[:-1] + ",}",
        ]
    )
    try:
        json.loads(broken)
    except ValueError:
        return broken
    return written[:-1]


def test_a_buried_answer_is_found_or_refused_and_never_replaced():
    chance, found = random.Random(13), 0
    for _ in range(5000):
        known = review(chance)
        written = json.dumps(known, indent=chance.choice([None, 2]))
        decoy = json.dumps(review(chance))
        answers = [written] * 3 + [
            damaged(chance, written),
            f'{{"review": {written}}}',
            damaged(chance, f'{{"old": {decoy}, "new": {written}}}'),
            f"{written[:-1]}, {decoy[1:]}",
        ]
        others = [*PROSE, decoy, damaged(chance, decoy), f"[{decoy}]"]
        parts = [chance.choice(answers), *chance.sample(others, chance.randrange(4))]
        chance.shuffle(parts)
        forms = ["{}", "{}", "```json\n{}\n```", "`{}`"]
        text = chance.choice([" ", "\n"]).join(
            chance.choice(forms).format(part) for part in parts
        )
        try:
            value = read(text, prose_allowed=chance.random() < 0.8)
        except InvalidAnswer:
            continue
        assert value.model_dump() == known, text
        found += 1
    assert found > 800
