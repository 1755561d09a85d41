import json
import random

import pytest

from flowc.diagnostics import Problems
from flowc.source import Source
from flowc.syntax import parse

WORDS = ["a", "é", "🙂", "{{", "x.y", " ", "   ", "n"]
FOLDS = ["\n  ", "  \n    ", "\n\n  ", "\n \n\n  \t"]
ESCAPES = ["\\n", "\\\\", '\\"', "\\u00e9", "\\t", "\\/"]
LINES = [
    "\n   ",
    "\n\n   ",
    "  \n   ",
    "\n      ",
    "\n   \t",
    "\n     \n   ",
    "#",
    ": ",
]
STYLES = {
    "plain": ("w", FOLDS + ["'", "\\"], "w"),
    "single": ("'", FOLDS + ["''", "\\", '"'], "'"),
    "double": (
        '"',
        FOLDS + ESCAPES + ["\\\n  ", "\\\n\n  ", "\\ ", "\\x41", "\\U0001F600", "'"],
        '"',
    ),
    "literal": ("| # w\n   w", LINES, ""),
    "literal, kept": ("|+\n\n   w", LINES, "\n\n"),
    "literal, indented": ("|2-\n     ", LINES, ""),
    "folded": (">\n   w", LINES, ""),
    "folded, stripped": (">-\n\n   w", LINES, "\n"),
    "json": ('"', ESCAPES + ["\\ud83d\\ude00", "\t", "\u2028", "'"], '"'),
}


def value_of(text, name="a.yaml"):
    problems = Problems()
    node = parse(Source(name, text), problems)
    assert not problems, text
    return node.get("key")


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("bom, newline", [("", "\n"), ("\ufeff", "\r\n")])
def test_a_slice_is_found_in_the_file(style, bom, newline):
    rng = random.Random(style)
    opening, pieces, closing = STYLES[style]
    marks = [f"M{n}_" for n in range(4)]
    for _ in range(150):
        noise = [
            "".join(rng.choices(WORDS + pieces, k=rng.randrange(6))) for _ in marks
        ]
        written = opening + "".join(map(str.__add__, noise, marks)) + closing
        if style == "json":
            text = bom + f'{{"é🙂": 1,{newline}"key": {written}}}'
            node = value_of(text, "a.json")
            assert node.value == json.loads(written, strict=False)
        else:
            prefix = rng.choice(["", "&w ", "!!str ", "&w !!str # w\n  "])
            text = f"{bom}é🙂: 1\nkey: {prefix}{written}\nz: 1".replace("\n", newline)
            node = value_of(text)
        for mark in marks:
            start, at = node.value.index(mark), text.index(mark)
            span = node.span_within(start, start + len(mark))
            assert (span.start, span.end) == (at, at + len(mark)), text
        for index in range(len(node.value) + 1):
            assert node.offset_of(node.span_within(index, index).start) == index, text


def test_a_slice_covers_whole_escapes():
    text = 'key: "a\\u00e9\\nb"'
    span = value_of(text).span_within(1, 3)
    assert text[span.start : span.end] == "\\u00e9\\n"


def test_offsets_outside_the_value():
    node = value_of('key: "ab" # c')
    assert [node.offset_of(at) for at in range(5, 10)] == [None, 0, 1, 2, None]
    assert value_of("key: [a]").offset_of(6) is None


@pytest.mark.parametrize("written", ["", "''", "|\n", "ab", "12"])
def test_a_slice_past_the_end_stays_in_the_value(written):
    node = value_of(f"key: {written}")
    span = node.span_within(5, 9)
    assert node.span.start <= span.start <= span.end <= node.span.end


def test_an_alias_has_its_own_key_and_the_text_of_its_anchor():
    text = "first: &a 'x y'\nkey: *a"
    node = value_of(text)
    assert node.key_span.start == text.index("key")
    assert node.span_within(2, 3).start == text.index("y")
