"""libyaml's errors, retold as the slip that most likely caused them."""

from __future__ import annotations

import re

import yaml

from flowc.source import Source, Span
from flowc.syntax.reader import Unreadable, too_deep

QUOTE_TEMPLATE = (
    "YAML reads the braces of this template as a mapping",
    'Quote the whole value, as in "{{ previous }}".',
)
_QUOTE = "Quote the whole value, or write it as a block after `|`."
_ALIGN = "Line it up with its neighbours. Each line of a `|` block must be indented."
_VALUE = re.compile(r"(?: *+-(?= ))*+ *+(?:[\w$\"' -]++: ++)?")
_ODD_SPACE = re.compile(r"(?m)(?:^ *-?|^[ -]*\w+:)([\xa0\u2000-\u200a\u202f\u3000])")
_LINE_SEPARATOR = re.compile(r"[\x85\u2028\u2029]")

# By words of libyaml's message; the first that is found wins.
_KNOWN = {
    "Unicode character escape": (
        "this escape is no Unicode character",
        "Write the character itself, or one escape for all of it: `\\U0001F600`.",
    ),
    "escape|hexdecimal": (
        "this is no escape that YAML knows",
        "Write a backslash as `\\\\`, or use single quotes, which need no escapes.",
    ),
    "quoted scalar": ("this quote is never closed", "Add the closing quote."),
    "flow sequence": (
        "expected `,` or `]`",
        "Close the list with `]`, and quote any item that holds `: `, `?` or brackets.",
    ),
    "flow mapping": (
        "expected `,` or `}`",
        "Close the mapping with `}`, and quote any value with `: `, `?` or brackets.",
    ),
    "expected ':'": (
        "expected a key and `:` on this line",
        "Write `key: value` with a space after the colon. Indent it if it is text.",
    ),
    "block scalar": (
        "a block's text must be indented on the lines after its `|` or `>`",
        "Move the text there, or quote it if the `|` or `>` is part of it.",
    ),
    "cannot start any token|an alias|an anchor|a tag": (
        "a value that starts with this character needs quotes",
        _QUOTE,
    ),
    "sequence entries": (
        "a list cannot start on the line of its key",
        "Start each `- item` on a line of its own, or quote the value if it is text.",
    ),
}
_SHOWN_WHERE_THEY_BEGIN = ("quoted scalar", "expected ':'", "cannot start")


def explain(error: yaml.MarkedYAMLError, source: Source) -> Unreadable:
    text = source.text
    shift = text.startswith("\ufeff")
    at = error.problem_mark.index + shift if error.problem_mark else 0
    began = error.context_mark.index + shift if error.context_mark else at
    said = f"{error.problem} {error.context}"

    def refusal(start: int, message: str, hint: str, width: int = 1) -> Unreadable:
        start = min(start, len(text.rstrip()))
        span = Span(source, start, min(start + width, len(text)))
        return Unreadable(span, "syntax", message, hint)

    if "depth" in said:  # libyaml looks ahead, and may reach its own limit first.
        return too_deep(Span(source, at, min(at + 1, len(text))))
    line_start = text.rfind("\n", 0, at) + 1
    before = text[line_start:at]
    lead = _VALUE.match(text, line_start)
    value = lead.end() if lead else line_start
    suspect = began if "expected ':'" in said else at
    if stray := _LINE_SEPARATOR.search(text, text.rfind("\n", 0, suspect) + 1, suspect):
        message = f"YAML takes the character U+{ord(stray[0]):04X} for a line break"
        return refusal(stray.start(), message, "Replace it with a space or a new line.")
    if space := _ODD_SPACE.search(
        text, text.rfind("\n", 0, max(line_start - 1, 0)) + 1, at + 2
    ):
        message = (
            f"U+{ord(space[1]):04X} looks like a space, but YAML takes it for text"
        )
        return refusal(space.start(1), message, "Replace it with a plain space.")
    if not before.strip() and (text.startswith("\t", at) or "tab char" in said):
        return refusal(at, "a tab cannot indent YAML", "Indent with spaces.")
    if "quoted scalar" not in said:
        if text.startswith(("{{", "{%"), value) and value <= at:
            return refusal(value, *QUOTE_TEMPLATE, width=2)
        if text.startswith(("{{", "{%"), at):
            return refusal(at, *QUOTE_TEMPLATE, width=2)
    if "mapping values" in said:
        if ": " in before:
            return refusal(at, "a value that holds `: ` needs quotes", _QUOTE)
        hint = "Line it up with its neighbours, and see that the key above has its `:`."
        return refusal(at, "this key continues the text of the line above", hint)
    for words, (message, hint) in _KNOWN.items():
        if re.search(words, said):
            if words == "escape|hexdecimal" or words.startswith("Unicode"):
                return refusal(text.rfind("\\", 0, at + 1), message, hint, width=2)
            if words.startswith("flow") and began < line_start:
                line, _ = source.position(began)
                message += f" in the brackets that open on line {line}"
            early = words.startswith(_SHOWN_WHERE_THEY_BEGIN)
            return refusal(began if early else at, message, hint)
    if before.strip(" -") and "block" in said:
        return refusal(
            at, "the value goes on after its closing quote or bracket", _QUOTE
        )
    if "block" in said or "document start" in said:
        return refusal(at, "this line does not fit the indentation above it", _ALIGN)
    hint = "Look for a stray bracket or comma. Quote text that holds punctuation."
    return refusal(at, f"this is not valid YAML: {error.problem}", hint)
