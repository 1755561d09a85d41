"""The model APIs, from the server's side."""

import json
import re
import uuid
from itertools import pairwise

_NEXT_ROLES = {
    None: ("system", "user"),
    "system": ("user",),
    "user": ("assistant",),
    "assistant": ("user", "tool"),
    "tool": ("tool", "assistant", "user"),
}


def complaint(request):
    """What OpenAI or a local chat template would hold against the request."""
    body, messages = request.body, request.messages
    functions = [tool for tool in body.get("tools", []) if "container" not in tool]
    if body.get("tools") == [] or len(functions) != len(request.tools):
        return "the tools are empty, or share a name"
    for name, tool in request.tools.items():
        if not re.fullmatch(r"[\w-]{1,64}", name, re.ASCII):
            return f"{name!r} is not a tool's name"
        if "properties" not in tool["parameters"] or '"$ref"' in json.dumps(tool):
            return f"the schema of {name} has a $ref, or no properties"
    if "stream_options" in body and not body.get("stream"):
        return "stream_options without stream"
    roles = [message["role"] for message in messages]
    for before, role in pairwise([None, *roles]):
        if role not in _NEXT_ROLES[before]:
            return f"a message of {role} follows one of {before}"
    if roles[-1] not in ("user", "tool"):
        return f"the last message is of {roles[-1]}"
    calls = [call for message in messages for call in message.get("tool_calls", [])]
    ids = [call["id"] for call in calls]
    if not all(ids) or len(set(ids)) < len(ids):
        return "tool call ids are empty or repeated"
    if ids != [m["tool_call_id"] for m in messages if m["role"] == "tool"]:
        return "tool calls and their results do not pair up"
    for call in calls:
        json.loads(call["function"]["arguments"])
    return None


def as_chat_messages(items):
    messages = []
    for item in items:
        kind = item.get("type", "message")
        if kind == "message":
            content = item["content"]
            if not isinstance(content, str):
                content = "".join(part.get("text", "") for part in content)
            messages.append({"role": item["role"], "content": content})
        elif kind == "function_call":
            if messages[-1]["role"] != "assistant":
                messages.append({"role": "assistant", "content": ""})
            function = {"name": item["name"], "arguments": item["arguments"]}
            call = {"id": item["call_id"], "function": function}
            messages[-1].setdefault("tool_calls", []).append(call)
        elif kind == "function_call_output":
            result = {"content": item["output"], "tool_call_id": item["call_id"]}
            messages.append({"role": "tool", **result})
    return messages


def _calls(say):
    return [
        (
            f"call_{uuid.uuid4().hex[:12]}",
            name,
            arguments if isinstance(arguments, str) else json.dumps(arguments),
        )
        for name, arguments in say.calls
    ]


def _pieces(text):
    size = max(3, len(text) // 50)
    return [text[start : start + size] for start in range(0, len(text), size)]


def chat_reply(say):
    message = {"role": "assistant", "content": say.text or None}
    if say.reasoning:
        message["reasoning_content"] = say.reasoning
    if say.calls:
        message["tool_calls"] = [
            {"id": id, "type": "function", "function": {"name": n, "arguments": a}}
            for id, n, a in _calls(say)
        ]
    finish = say.finish or ("tool_calls" if say.calls else "stop")
    reply = {"choices": [{"index": 0, "message": message, "finish_reason": finish}]}
    if say.usage:
        reply["usage"] = dict(zip(("prompt_tokens", "completion_tokens"), say.usage))
    return reply | say.extra


def chat_events(request, say):
    whole = chat_reply(say)
    deltas = [{"role": "assistant", "content": ""}]
    deltas += [{"reasoning_content": piece} for piece in _pieces(say.reasoning)]
    deltas += [{"content": piece} for piece in _pieces(say.text)]
    for index, (id, name, arguments) in enumerate(_calls(say)):
        pieces = [{"id": id, "function": {"name": name, "arguments": ""}}]
        pieces += [{"function": {"arguments": piece}} for piece in _pieces(arguments)]
        deltas += [{"tool_calls": [{"index": index, **piece}]} for piece in pieces]
    choices = [{"delta": delta, "finish_reason": None} for delta in deltas]
    choices.append({"delta": {}, "finish_reason": whole["choices"][0]["finish_reason"]})
    events = [{"choices": [choice]} for choice in choices]
    if say.usage and request.body.get("stream_options", {}).get("include_usage"):
        events.append({"choices": [], "usage": whole["usage"]})
    return [*(event | say.extra for event in events), "[DONE]"]


def responses_reply(say):
    output = []
    if say.reasoning:
        summary = [{"type": "summary_text", "text": say.reasoning}]
        sealed = {"summary": summary, "encrypted_content": f"sealed:{say.reasoning}"}
        output.append({"type": "reasoning", "id": "rs_1", **sealed})
    if say.text:
        content = [{"type": "output_text", "text": say.text}]
        output.append({"type": "message", "role": "assistant", "content": content})
    output += [
        {"type": "function_call", "call_id": id, "name": name, "arguments": arguments}
        for id, name, arguments in _calls(say)
    ]
    reply = {"status": "completed", "output": output, "error": None}
    if say.finish not in ("", "stop", "tool_calls"):
        reason = "max_output_tokens" if say.finish == "length" else say.finish
        reply |= {"status": "incomplete", "incomplete_details": {"reason": reason}}
    if say.usage:
        reply["usage"] = dict(zip(("input_tokens", "output_tokens"), say.usage))
    return reply | say.extra


def responses_events(request, say):
    whole = responses_reply(say)
    events = [{"type": "response.created"}]
    for kind, text in (("reasoning_summary", say.reasoning), ("output", say.text)):
        event = {"type": f"response.{kind}_text.delta"}
        events += [event | {"delta": piece} for piece in _pieces(text)]
    events += [
        {"type": "response.output_item.done", "item": i} for i in whole["output"]
    ]
    return [*events, {"type": f"response.{whole['status']}", "response": whole}]


def anthropic_as_chat_messages(body):
    """Raises `ValueError` for what Anthropic refuses."""
    turns = [{"role": "system", "content": body["system"]}] if "system" in body else []
    if json.dumps(body).count('"cache_control"') > 4 or not body["max_tokens"]:
        raise ValueError("too many cache marks, or no max_tokens")
    messages = []
    for turn in turns + body["messages"]:
        role, blocks = turn["role"], turn["content"]
        texts = [block["text"] for block in blocks if block["type"] == "text"]
        if not blocks or not all(text.strip() for text in texts):
            raise ValueError("a turn or a text is blank")
        messages += [
            {"role": "tool", "content": b["content"], "tool_call_id": b["tool_use_id"]}
            for b in blocks
            if b["type"] == "tool_result"
        ]
        calls = [
            {
                "id": b["id"],
                "function": {"name": b["name"], "arguments": json.dumps(b["input"])},
            }
            for b in blocks
            if b["type"] == "tool_use"
        ]
        if texts or calls:
            said = {"role": role, "content": "".join(texts)}
            messages.append(said | {"tool_calls": calls} if calls else said)
    return messages


def anthropic_reply(say):
    content = []
    if say.reasoning:
        content.append(
            {"type": "thinking", "thinking": say.reasoning, "signature": "SIG"}
        )
    if say.text:
        content.append({"type": "text", "text": say.text})
    content += [
        {"type": "tool_use", "id": id, "name": name, "input": json.loads(arguments)}
        for id, name, arguments in _calls(say)
    ]
    reason = say.finish or ("tool_use" if say.calls else "end_turn")
    reply = {"content": content, "stop_reason": reason.replace("length", "max_tokens")}
    if say.usage:
        reply["usage"] = dict(zip(("input_tokens", "output_tokens"), say.usage))
    return reply | say.extra


def anthropic_events(request, say):
    whole = anthropic_reply(say)
    usage = whole.pop("usage", {})
    events = [
        {"type": "message_start", "message": {"usage": usage | {"output_tokens": 0}}}
    ]
    for index, block in enumerate(whole.pop("content")):
        start, deltas = dict(block), []
        for field in ("text", "thinking", "signature"):
            if field in block:
                start[field] = ""
                pieces = (
                    [block[field]] if field == "signature" else _pieces(block[field])
                )
                deltas += [{"type": f"{field}_delta", field: each} for each in pieces]
        if "input" in block:
            start["input"], pieces = {}, _pieces(json.dumps(block["input"]))
            deltas += [{"type": "input_json_delta", "partial_json": p} for p in pieces]
        events.append(
            {"type": "content_block_start", "index": index, "content_block": start}
        )
        events += [
            {"type": "content_block_delta", "index": index, "delta": d} for d in deltas
        ]
        events += [{"type": "ping"}, {"type": "content_block_stop", "index": index}]
    written = {"input_tokens": None, "output_tokens": usage.get("output_tokens")}
    events.append({"type": "message_delta", "delta": whole, "usage": written})
    return [*events, {"type": "message_stop"}]
