import json

import pytest

from flowc_runtime.agent.text_calls import calls_in_text
from flowc_runtime.core.effects import Tool
from flowc_runtime.definitions.validation import InvalidAnswer

PROPERTIES = {
    "id": {"type": "integer"},
    "zip": {"anyOf": [{"type": "string"}, {"type": "null"}]},
    "all": {"type": "boolean"},
}
TOOLS = [Tool("look", "", {"properties": PROPERTIES}), Tool("pay", "", {})]
ARGUMENTS = '{"id": 7, "zip": "10115", "all": true}'
CALL = f'{{"name": "look", "arguments": {ARGUMENTS}}}'
PAY = '{"name": "pay", "arguments": {}}'
PYTHON = "look(id=7, zip='10115', all=True)"


def xml(form):
    pairs = [("id", "7"), ("zip", "10115"), ("all", "True")]
    return "\n".join(form.format(*pair) for pair in pairs)


PARAMETERS = xml("<parameter={}>\n{}\n</parameter>")


def calls(text):
    return [(c.id, c.name, json.loads(c.arguments)) for c in calls_in_text(text, TOOLS)]


@pytest.mark.parametrize(
    "text",
    [
        CALL,
        f"```json\n{CALL}\n```",
        f"<tool_call>\n{CALL}\n</tool_call>",
        f"<tool_call>[{CALL}]</tool_call>",
        f"<tool_call>{CALL}",
        f"<tools>{CALL}</tools>",
        f"[TOOL_CALLS] [{CALL}]",
        f"[TOOL_CALLS]look[ARGS]{ARGUMENTS}",
        f"[TOOL_CALLS]look{ARGUMENTS}",
        f"<|python_tag|>{CALL.replace('arguments', 'parameters')}<|eom_id|>",
        f'{{"type": "function", "function": {CALL}}}',
        json.dumps(
            {"tool_calls": [{"id": "1", "name": "look", "arguments": ARGUMENTS}]}
        ),
        f"<function=look>{ARGUMENTS}</function>",
        f"<tool_call>\n<function=look>\n{PARAMETERS}\n</function>\n</tool_call>",
        f"<tool_call><name>look</name><arguments>{ARGUMENTS}</arguments></tool_call>",
        f"<tool_call>look\n{xml('<arg_key>{}</arg_key><arg_value>{}</arg_value>')}</tool_call>",
        '<function_calls><invoke name="look">'
        + xml('<parameter name="{}">{}</parameter>')
        + "</invoke></function_calls>",
        f"<|tool_call_begin|>functions.look:0<|tool_call_argument_begin|>{ARGUMENTS}<|tool_call_end|>",
        f"<｜tool▁call▁begin｜>function<｜tool▁sep｜>look\n```json\n{ARGUMENTS}\n```<｜tool▁call▁end｜>",
        f"<|channel|>commentary to=functions.look <|constrain|>json<|message|>{ARGUMENTS}<|call|>",
        PYTHON,
        f"<|python_start|>[{PYTHON.replace('True', 'true')}]<|python_end|>",
        f"```tool_code\n{PYTHON}\n```",
        f"```tool_code\nprint(default_api.{PYTHON})\n```",
        f"<tool_use><name>look</name><arguments>{ARGUMENTS}</arguments></tool_use>",
        f"Action: look\nAction Input: {ARGUMENTS}",
        f"look {ARGUMENTS}",
        f'{{"tool": "look", "args": {ARGUMENTS}}}',
        f'{{"tool_name": "look", "parameters": {ARGUMENTS}}}',
        f'{{"function": "look", "params": {ARGUMENTS}}}',
        f'{{"action": "look", "action_input": {ARGUMENTS}}}',
        f'{{"recipient_name": "functions.look", "parameters": {ARGUMENTS}}}',
    ],
)
def test_a_call_is_read_and_is_refused_beside_text(text):
    assert calls(text) == [("", "look", json.loads(ARGUMENTS))]
    assert calls_in_text(text, []) == ()
    for beside in (f"Let me see.\n{text}", f"{text}\nIt is paid."):
        with pytest.raises(InvalidAnswer, match="was not made"):
            calls(beside)


@pytest.mark.parametrize(
    "text",
    [f"[{CALL}, {PAY}]", f"{CALL}; {PAY}", f"[{PYTHON}, pay()]", f"{PYTHON}\npay()"]
    + [f'<tool_call>{CALL}</tool_call>\n<tool_call>{{"name": "pay"}}</tool_call>'],
)
def test_several_calls_keep_their_order(text):
    assert calls(text) == [("", "look", json.loads(ARGUMENTS)), ("", "pay", {})]


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (CALL[:-3], "JSON is broken"),
        (CALL.replace('"', "'"), "JSON is broken"),
        (CALL.replace('"zip"', '"id"'), "more than once"),
        ('{"name": "look", "arguments": [7]}', "not a JSON object"),
        ('{"name": "look", "description": "d", "parameters": {}}', "has just"),
        (f"[{CALL}, {PAY.replace('pay', 'steal')}]", "no tool named steal"),
        (f"<tool_call>{PAY.replace('pay', 'Pay')}", "no tool named Pay, only look"),
        ("<tool_call></tool_call>", "names no tool"),
        (f"<function=look>{PARAMETERS}", "not closed"),
        (
            "<function=look><parameter=zip>1<parameter=id>7</parameter></function>",
            "zip is repeated or not closed",
        ),
        *(
            (text, "key=value")
            for text in ("look(id=7", "look('7')", "look(id=x)", "look(id=1, id=2)")
        ),
    ],
)
def test_a_broken_call_goes_back(text, reason):
    with pytest.raises(InvalidAnswer, match=reason):
        calls(text)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "[]",
        "look",
        "I used look(id=7), and then `pay`.",
        "look(id=7) gave 900 (refunded)",
        "pay(ment) is due",
        "Models write <tool_call> tags when they look things up.",
        '{"name": "look"}',
        '{"name": "Ada", "arguments": {"for": 1}}',
        "```python\ndef look(id=7):\n    pay()\n```",
        "print(1)",
        "Action: pay",
        '{"action": "pay", "reason": "It is due."}',
    ],
)
def test_a_mention_is_no_call(text):
    assert calls(text) == []


@pytest.mark.parametrize(
    "piece",
    ["[", "(", "<", "<|a", "`", " ", "a", "\n", "<tool_call> ", '"name" ', "f("],
)
def test_a_long_repetition_is_no_call(piece):
    assert calls(f"x{piece * 50_000}") == []
