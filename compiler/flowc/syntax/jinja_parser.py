"""Jinja's parser, made to keep exact text and to give each node its offset."""

from __future__ import annotations

import re
import warnings
from bisect import bisect_left
from collections.abc import Iterator
from functools import cache
from itertools import accumulate

from jinja2 import Environment, TemplateSyntaxError, nodes
from jinja2.lexer import Token, TokenStream
from jinja2.parser import Parser

from flowc.diagnostics import Problems
from flowc.source import Span
from flowc.syntax import Node

MAX_DEPTH = 50
_RAW = "To keep braces as text, put them between `{% raw %}` and `{% endraw %}`."


_BARE = 'Write a bare expression, such as `Step.field == "value"`.'
_OPERATORS = "Use `and`, `or`, `not` and `==`, and put text in quotes."
_NESTING = dict.fromkeys("([{", 1) | dict.fromkeys(")]}", -1)
_WORDING = {
    "end of print statement": "}}",
    "end of statement block": "%}",
    "expected token": "expected",
}


@cache
def _environment() -> Environment:
    # No text holds a lone surrogate, so `{#` is plain text.
    return Environment(
        comment_start_string="\ud800",
        comment_end_string="\ud801",
        keep_trailing_newline=True,
    )


class Parsed:
    """A node's `lineno` is the offset of its token in the text."""

    def __init__(self, scalar: Node) -> None:
        self.scalar = scalar
        self.text = scalar.text
        self._ends: dict[int, int] = {}
        self._last = self._opened = 0

    def parse(self, bare: bool, problems: Problems) -> nodes.Node | None:
        """`bare` is for an expression that stands without braces."""
        environment = _environment()
        parser = Parser(environment, "")
        try:
            with warnings.catch_warnings(action="ignore"):
                parser.stream = TokenStream(self._tokens(bare), None, None)
                tree: nodes.Node = parser.parse_expression() if bare else parser.parse()
            if not parser.stream.eos:
                parser.fail(f"unexpected `{parser.stream.current.value}`")
            if _depth(tree) <= MAX_DEPTH:
                return tree
            raise RecursionError
        except RecursionError:
            message = f"this is nested more than {MAX_DEPTH} levels deep"
            problems.error(
                self.scalar.span,
                "too-large",
                message,
                "Split it, or move it to a function step.",
            )
        except (TemplateSyntaxError, ValueError) as error:
            self._report(error, bare, problems)
        return None

    def span(self, node: nodes.Node) -> Span:
        """From the node's first token to its last."""
        offsets = [
            n.lineno for n in (node, *node.find_all(nodes.Node)) if n.lineno is not None
        ]
        last = max(offsets, default=0)
        end = self._ends.get(last, last + 1)
        if isinstance(node, nodes.Getattr):
            end = self.attribute_start(node) + len(node.attr)
        return self.scalar.span_within(min(offsets, default=0), end)

    def written(self, node: nodes.Node) -> str:
        """The node's own text, with the brackets that belong to it."""
        starts = [
            self.attribute_start(n) if isinstance(n, nodes.Getattr) else n.lineno
            for n in (node, *node.find_all(nodes.Node))
            if n.lineno is not None
        ]
        tokens = list(self._ends)
        first, last = bisect_left(tokens, min(starts)), bisect_left(tokens, max(starts))
        while True:
            steps = (
                _NESTING.get(self.text[at : self._ends[at]], 0)
                for at in tokens[first : last + 1]
            )
            depths = list(accumulate(steps))
            if min(depths) < 0:
                first -= 1
            elif depths[-1]:
                last += 1
            else:
                return " ".join(
                    self.text[tokens[first] : self._ends[tokens[last]]].splitlines()
                )

    def word(self, node: nodes.Node) -> Span:
        """The name of an attribute, filter, test or tag."""
        if isinstance(node, nodes.Getattr):
            start = self.attribute_start(node)
            return self.scalar.span_within(start, start + len(node.attr))
        return self.scalar.span_within(
            node.lineno, self._ends.get(node.lineno, node.lineno + 1)
        )

    def token(self, node: nodes.Const) -> str:
        """A constant as it is written."""
        return self.text[node.lineno : self._ends[node.lineno]]

    def attribute_start(self, node: nodes.Getattr) -> int:
        return self.text.find(node.attr, node.lineno)

    def _tokens(self, bare: bool) -> Iterator[Token]:
        lexer = _environment().lexer
        # The lexer would turn every kind of line end into one.
        masked = self.text.replace("\r", " ")
        position = 0
        for _, kind, value in lexer.tokeniter(
            masked, None, None, "variable" if bare else None
        ):
            start = masked.find(value, position)
            position = self._ends[start] = start + len(value)
            self._last = start if kind != "whitespace" else self._last
            if kind.endswith("_begin"):
                self._opened = start
            if kind == "data":
                yield Token(start, kind, self.text[start:position])
            else:
                yield from lexer.wrap([(start, kind, value)])

    def _report(self, error: Exception, bare: bool, problems: Problems) -> None:
        said = str(getattr(error, "message", error)).replace("'", "`").rstrip(".")
        for jinjas, ours in _WORDING.items():
            said = said.replace(jinjas, ours)
        start = self._last
        hint = _BARE if bare else _RAW
        if bare and "{{" in self.text:
            start = self.text.index("{{")
            said = "an expression stands here without braces"
        elif said.startswith("unexpected char"):
            said = said.rpartition(" at ")[0]
            hint = _OPERATORS
            rest = self.text[self._ends.get(start, 0) :]
            start = len(self.text) - len(rest.lstrip())
        elif block := re.search(r"needs to be closed is `(\w+)`", said):
            said = said.partition(". ")[0].replace(
                "Unexpected end of template", f"`{block[1]}` is never closed"
            )
            start, hint = self._opened, f"Close it with `{{% end{block[1]} %}}`."
        elif "end of template" in said:
            said = said.replace("end of template", "end")
            start = start if bare else self._opened
        span = self.scalar.span_within(start, min(start + 1, len(self.text)))
        problems.error(span, "template-syntax", said[:1].lower() + said[1:], hint)


def _depth(node: nodes.Node) -> int:
    below = [_depth(child) for child in node.iter_child_nodes()]
    arms = len(node.elif_) if isinstance(node, nodes.If) else 0
    return 1 + arms + max(below, default=0)
