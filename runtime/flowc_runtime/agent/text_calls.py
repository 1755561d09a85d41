"""Tool calls that a model wrote as text, which its server did not recognise."""

from __future__ import annotations

import ast
import json
import re
import warnings
from collections.abc import Sequence
from typing import Any

from flowc_runtime.agent.structured_output import decode
from flowc_runtime.core.effects import Call, Tool
from flowc_runtime.definitions.validation import InvalidAnswer

_Written = tuple[str, dict[str, Any]]
"""A tool's name, and its arguments."""

_NAMESPACE = r"(?:(?:functions|default_api)\.)?"
_NAME = rf"{_NAMESPACE}(?P<name>[\w-]++)"
# Markup that only a call has.
_MARKER = (
    r"<(?:\w+:)?(?:tool|function)_calls?>|<tool_use>|\[TOOL_CALLS\]"
    r"|<function=|<invoke name="
    r"|<[|｜](?:python_(?:tag|start)|tool[_▁](?:call|sep)[\w▁]*+)[|｜]>|\bto=functions\."
)
_STARTS_WITH_MARKER = re.compile(rf"\s*+(?:{_MARKER})")
# What chat templates put around and between calls.
_WRAPPING = re.compile(
    r"(?:[\s,;]|`{3,}+(?:json|xml|python|tool_\w+)?|`|\[TOOL_CALLS\]"
    r"|</?(?:\w+:)?(?:tool_calls?|function_calls?|tool_use|tools)>|</(?:function|arguments)>"
    r"|<\|start\|>assistant|<\|channel\|>\w++|function(?=<｜tool▁sep)"
    r"|<[|｜][\w▁]++[|｜]>)*+"
)
# A name, and then the arguments as JSON.
_NAME_BEFORE_JSON = re.compile(
    rf"(?:<function=|<name>|to=|Action: *+)?{_NAME}"
    r"(?:>|</name>\s*+<arguments>|\[ARGS\]|:\d++|\s++Action Input:)?"
    r"(?:\s|<[|｜][\w▁]++[|｜]>|`{3}|json)*+(?=\{)"
)
# Each XML form: how a call opens, one argument, and how the call closes.
_XML_FORMS = [
    [re.compile(rf"\s*+{part}", re.DOTALL) for part in form]
    for form in (
        (
            rf"<function={_NAME}>",
            r"<parameter=([^<>]++)>(.*?)</parameter>",
            "</function>",
        ),
        (
            rf'<invoke name="{_NAME}">',
            r'<parameter name="([^"<>]++)"[^<>]*+>(.*?)</parameter>',
            "</invoke>",
        ),
        (
            rf"{_NAME}(?=\s*+(?:<arg_key>|</tool_call>))",
            r"<arg_key>([^<>]++)</arg_key>\s*+<arg_value>(.*?)</arg_value>",
            "</tool_call>",
        ),
    )
]
_PYTHON_CALL = re.compile(r"\[?\s*+[\w.]++\(")
_NAME_KEYS = ("name", "tool", "tool_name", "function", "action", "recipient_name")
_ARGUMENT_KEYS = (
    *("arguments", "parameters", "params", "args"),
    *("input", "tool_input", "action_input"),
)
_ARGUMENTS_KEY = re.compile(rf"""["'](?:{"|".join(_ARGUMENT_KEYS)})["']\s*+:""")
_JSON_WORDS = {"true": True, "false": False, "null": None}


def calls_in_text(text: str, tools: Sequence[Tool]) -> tuple[Call, ...]:
    """The calls, with empty ids, if the text holds nothing else. An answer has none.

    Raises `InvalidAnswer` for a call that is broken, or that stands beside other text.
    """
    offered = {tool.name: tool for tool in tools}
    if not offered:
        return ()
    marked = bool(_STARTS_WITH_MARKER.match(text))
    try:
        written = _Reader(text, offered, marked).calls()
    except InvalidAnswer as error:
        if marked or _holds_call(text, offered):
            raise InvalidAnswer(
                f"it holds a tool call written as text, which was not made: {error}. "
                "Either call the tool, with nothing else in the reply, "
                "or give your answer without the call"
            ) from None
        return ()
    return tuple(
        Call("", name, json.dumps(arguments, ensure_ascii=False))
        for name, arguments in written
    )


def _holds_call(text: str, offered: dict[str, Tool]) -> bool:
    """Whether a tool's name stands in the syntax of a call, and is not just mentioned."""
    name = rf"{_NAMESPACE}(?:{'|'.join(map(re.escape, offered))})(?![\w-])"
    name_key = rf"""["'](?:{"|".join(_NAME_KEYS)})["']\s*+:\s*+["']{name}["']"""
    after_marker = (
        rf"""(?:{_MARKER})[\s\["']*+(?:<name>)?(?:{name}|\{{\s*+{name_key})"""
    )
    python_line = (
        rf"""^[\[`]?{name}\((?= *+(?:\w++ *+=|["'{{)]|\r?$))"""
        r"""(?:"[^"\n]*+"|'[^'\n]*+'|[^)\n])*+(?:\)[\]`,; \r]*+)?$"""
    )
    json_line = rf"""^(?:Action: *+)?{name}(?:\s++Action Input:| *+\{{\s*+["}}])"""
    forms = rf"{after_marker}|{python_line}|{json_line}|^print\(default_api\.{name}\("
    if re.search(forms, text.strip(), re.MULTILINE):
        return True
    return bool(re.search(name_key, text) and _ARGUMENTS_KEY.search(text))


class _Reader:
    """Reads a text that must be all calls. Raises `InvalidAnswer` if it is not."""

    def __init__(self, text: str, offered: dict[str, Tool], marked: bool) -> None:
        self._text, self._offered, self._marked = text, offered, marked
        self._position = 0

    def calls(self) -> list[_Written]:
        written: list[_Written] = []
        while self._take(_WRAPPING) and self._position < len(self._text):
            written += self._next()
        if self._marked and not written:
            raise InvalidAnswer("it names no tool")
        for name, _ in written:
            self._tool(name)
        return written

    def _next(self) -> list[_Written]:
        if _PYTHON_CALL.match(self._text, self._position):
            return self._python()
        if self._text.startswith(("{", "["), self._position):
            return self._from_json(self._json())
        if named := self._take(_NAME_BEFORE_JSON):
            return [(named["name"], self._json())]
        for opening, argument, closing in _XML_FORMS:
            if named := self._take(opening):
                return [self._xml(self._tool(named["name"]), argument, closing)]
        raise InvalidAnswer("there is other text beside it")

    def _take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if found := pattern.match(self._text, self._position):
            self._position = found.end()
        return found

    def _tool(self, name: str) -> Tool:
        if name not in self._offered:
            known = ", ".join(self._offered)
            raise InvalidAnswer(f"there is no tool named {name}, only {known}")
        return self._offered[name]

    def _json(self) -> Any:
        data, self._position = decode(self._text, self._position)
        return data

    def _from_json(self, data: Any) -> list[_Written]:
        if isinstance(data, dict) and set(data) == {"tool_calls"}:
            data = data["tool_calls"]
        items = data if isinstance(data, list) and data else [data]
        return [self._from_object(item) for item in items]

    def _from_object(self, item: Any) -> _Written:
        fields = _without_labels(item)
        if set(fields) == {"function"}:
            fields = _without_labels(fields["function"])
        name = fields.pop(next((k for k in _NAME_KEYS if k in fields), ""), None)
        if not fields and self._marked:
            # Without markup, {"name": …} may well be a typed answer.
            fields = {"arguments": {}}
        key, arguments = fields.popitem() if len(fields) == 1 else ("", None)
        if not isinstance(name, str) or key not in _ARGUMENT_KEYS:
            raise InvalidAnswer('a call has just a "name" and "arguments"')
        if isinstance(arguments, str):
            arguments = _whole_json(arguments)
        if not isinstance(arguments, dict):
            raise InvalidAnswer("its arguments are not a JSON object")
        return name.removeprefix("functions."), arguments

    def _xml(
        self, tool: Tool, argument: re.Pattern[str], closing: re.Pattern[str]
    ) -> _Written:
        arguments: dict[str, Any] = {}
        while found := self._take(argument):
            key, words = found[1].strip(), found[2]
            if key in arguments or "<parameter" in words or "<arg_key>" in words:
                raise InvalidAnswer(f"its argument {key} is repeated or not closed")
            schema = tool.parameters.get("properties", {}).get(key)
            arguments[key] = _typed(words, schema if isinstance(schema, dict) else {})
        if not self._take(closing):
            raise InvalidAnswer("its tags are not closed")
        return tool.name, arguments

    def _python(self) -> list[_Written]:
        """`name(key=value)`, several of them, or a list of them, up to the last bracket."""
        start, text = self._position, self._text
        self._position = max(text.rfind(")"), text.rfind("]"), start) + 1
        try:
            with warnings.catch_warnings(action="ignore"):
                lines = ast.parse(text[start : self._position]).body
            nodes = [
                line.value if isinstance(line, ast.Expr) else line for line in lines
            ]
            return [
                _from_python(call)
                for node in nodes
                for call in (
                    node.elts if isinstance(node, ast.List | ast.Tuple) else [node]
                )
            ]
        except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
            raise InvalidAnswer(
                "it is not just names with key=value arguments"
            ) from None


def _without_labels(item: Any) -> dict[str, Any]:
    fields = item if isinstance(item, dict) else {}
    return {key: value for key, value in fields.items() if key not in ("id", "type")}


def _whole_json(words: str) -> Any:
    data, end = decode(words.strip(), 0)
    if end < len(words.strip()):
        raise InvalidAnswer("its arguments are not one JSON value")
    return data


def _typed(words: str, schema: dict[str, Any]) -> Any:
    """XML does not tell `7` from `"7"`, but the tool's schema does."""
    words = words.removeprefix("\n").removesuffix("\n")
    kinds = str([one.get("type") for one in schema.get("anyOf", [schema])])
    if "null" in kinds and words in ("null", "None"):
        return None
    if "string" in kinds:
        return words
    try:
        return _whole_json(words.lower() if "boolean" in kinds else words)
    except InvalidAnswer:
        return words


class _JsonWords(ast.NodeTransformer):
    def visit_Name(self, node: ast.Name) -> ast.expr:
        return ast.Constant(_JSON_WORDS[node.id]) if node.id in _JSON_WORDS else node


def _from_python(node: ast.AST) -> _Written:
    match node:  # Gemini's form.
        case ast.Call(ast.Name("print"), [ast.Call() as printed], []):
            node = printed
    if not isinstance(node, ast.Call) or node.args:
        raise ValueError("not a call by keywords")
    arguments = {
        keyword.arg: ast.literal_eval(_JsonWords().visit(keyword.value))
        for keyword in node.keywords
        if keyword.arg
    }
    if len(arguments) < len(node.keywords):
        raise ValueError("a keyword is repeated")
    name = re.sub(f"^{_NAMESPACE}", "", ast.unparse(node.func))
    return name, json.loads(json.dumps(arguments, allow_nan=False))
