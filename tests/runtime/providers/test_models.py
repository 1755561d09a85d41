"""What holds for all three APIs, streamed or not."""

import asyncio
import re
import threading
from dataclasses import replace
from email.utils import formatdate

import pytest

from flowc_runtime import Agent, Provider, Record, StepFailed
from flowc_runtime.live import Connections
from flowc_runtime.providers.apis import APIS
from support.live_runs import (
    KEY,
    alone,
    answer,
    of_type,
    reply_of,
    replying,
    streamed_answer,
)
from support.model_server import Fail, ModelServer, Raw, Say, in_turn


class Verdict(Record):
    fine: bool


def add(a: int, b: int) -> int:
    return a + b


@pytest.fixture(params=[api + how for api in APIS for how in ("", "-stream")])
def wire(request, server):
    api, _, stream = request.param.partition("-")
    provider = Provider("p", base_url=server.url, api=api)
    return {"provider": provider, "deltas": bool(stream)}


def test_text_and_usage(server, wire):
    events, said = [], " Жизнь 🙂\u2028\n\ndata: <b> "
    assert replying(server, Say(said, usage=(31, 7)), events=events, **wire) == said
    (replied,) = of_type(events, "model_replied")
    assert (replied.input_tokens, replied.output_tokens) == (31, 7)
    streamed = "".join(event.text for event in of_type(events, "text_delta"))
    assert streamed == (said if wire["deltas"] else "")


def test_missing_usage_is_estimated(server, wire):
    events = []
    replying(server, Say("word " * 80, usage=None), events=events, **wire)
    (replied,) = of_type(events, "model_replied")
    assert replied.input_tokens > 0 and replied.output_tokens == 100


def test_tools_and_then_a_typed_answer(server, wire):
    calls = Say(calls=[("add", {"a": 1, "b": 2}), ("add", {"a": 3, "b": 4})])
    replies = (calls, "all is well", {"fine": True})
    assert replying(server, *replies, plugins=[add], output=Verdict, **wire).fine
    _, second, third = server.requests
    assert second.results == ["3", "7"]
    assert third.schema["required"] == ["fine"] and not third.tools


@pytest.mark.parametrize(
    "reply",
    [
        Say("\n<think>a < b</think>\n\nYes."),
        Say("a < b\r\n</think>\r\n\r\nYes."),
        Say("Yes.", reasoning="a < b"),
    ],
)
def test_reasoning_is_kept_apart(server, wire, reply):
    events = []
    assert replying(server, reply, events=events, **wire) == "Yes."
    assert of_type(events, "model_replied")[0].reasoning == "a < b"
    if wire["deltas"]:
        assert streamed_answer(events) == "Yes."
        assert (
            "".join(e.text for e in of_type(events, "reasoning_delta")).strip()
            == "a < b"
        )


@pytest.mark.parametrize(
    "text",
    [
        "<thi",
        "<thing>x",
        "Use <think>a</think> tags.",
        "End with </think> always.",
        "Write:\n<think>\na\n</think>\nso.",
        "End with:\n```\n</think>\n```",
    ],
)
def test_what_only_resembles_thinking_is_text(server, text):
    assert replying(server, text, deltas=True) == text


def test_reasoning_may_leave_a_code_block_open(server):
    assert replying(server, "Try\n```\nx = 1\n</think>\nYes.") == "Yes."


@pytest.mark.parametrize(
    "reply, reason",
    [
        (Say("half", finish="length"), "cut off"),
        (Say("some", finish="content_filter"), "content filter"),
        (Say("<think>still thinking"), "empty"),
        (Say("Only thought.\n</think>\n"), "empty"),
        (Say("some", finish="sensitive"), "content filter"),
        (Say("half", finish="network_error"), r"broke off.*Tried 3 times"),
        (Say("half", finish="steered"), r"may not be whole.*\(steered\)"),
    ],
)
def test_a_bad_answer_fails(server, wire, reply, reason):
    with pytest.raises(StepFailed, match=reason):
        replying(server, reply, **wire)


def test_a_full_context_is_not_taken_for_the_agents_own_limit(server, wire):
    full = Say("half", finish="model_context_window_exceeded")
    with pytest.raises(StepFailed, match="model_context_window_exceeded"):
        replying(server, full, max_output_tokens=9, **wire)


def test_the_schema_is_stated_once_where_the_format_may_be_ignored(server, wire):
    settings = {"output": Verdict, "instructions": "Judge.", **wire}
    replying(server, "no JSON", {"fine": True}, **settings)
    for request in server.requests:
        assert request.schema and request.system.startswith("Judge.\n\n")
        assert request.system.count('"properties"') == 1
        assert request.system.endswith("}")
    replying(server, {"fine": True}, **settings | {"instructions": request.system})
    assert server.requests[-1].system == request.system


def test_the_apis_own_maker_heeds_the_format(server, wire, first_party):
    provider = replace(wire.pop("provider"), api_key="${OPENAI_API_KEY}")
    replying(server, {"fine": True}, output=Verdict, provider=provider, **wire)
    assert server.requests[0].schema and not server.requests[0].system


@pytest.mark.parametrize("name", ["multi_tool_use.parallel", "3d", "", "é" * 99])
def test_an_invented_name_is_mended_in_the_history(server, wire, name):
    replying(server, Say(calls=[(name, {})]), "ok", plugins=[add], **wire)
    (call,) = server.requests[1].messages[1]["tool_calls"]
    assert re.fullmatch(r"[A-Za-z_][\w-]{0,63}", call["function"]["name"], re.ASCII)


def test_bedrock_is_told_the_tools_of_past_calls(server, wire):
    def bedrock(request):
        if not request.tools:
            return Fail(400, "Bedrock doesn't support tool calling without `tools=`")
        return {"fine": True}

    replies = (Say(calls=[("add", {"a": 1, "b": 2})]), "well", bedrock)
    assert replying(server, *replies, plugins=[add], output=Verdict, **wire).fine
    last = server.requests[-1]
    assert list(last.tools) == ["add"] and "none" in str(last.body["tool_choice"])


def test_half_a_surrogate_pair(server, wire):
    # A stream's pieces have three characters, so it splits the first pair.
    events, said = [], Say("ok\ud83d\ude00 \ud83d", reasoning="hm\ud83d\ude00")
    assert replying(server, said, events=events, **wire) == "ok😀 \ufffd"
    assert of_type(events, "model_replied")[0].reasoning == "hm😀"
    assert streamed_answer(events) == "ok😀 " * wire["deltas"]


def test_half_a_surrogate_pair_in_a_request(server, wire):
    replying(server, "ok", instructions="é \ud83d.", **wire)
    assert server.requests[-1].system == "é ?."


@pytest.mark.parametrize("kind", ["application/json", "text/event-stream"])
@pytest.mark.parametrize("status", [200, 502])
def test_a_connection_that_is_lost_amid_a_body_is_retried(server, wire, kind, status):
    lost = Raw('{"a', kind, status, hang_up=True)
    assert replying(server, lost, "whole", **wire) == "whole"


def test_cached_tokens_are_part_of_the_input(server, wire):
    counts = {"cached_tokens": 60, "cache_write_tokens": 30}
    usage = {
        "chat": {"prompt_tokens": 100, "prompt_tokens_details": counts},
        "responses": {"input_tokens": 100, "input_tokens_details": counts},
        "anthropic": {
            "input_tokens": 10,
            "cache_read_input_tokens": 60,
            "cache_creation_input_tokens": 30,
        },
    }[wire["provider"].api]
    server.script = in_turn(Say("ok", extra={"usage": usage}))
    got = reply_of(**wire)
    assert (got.input_tokens, got.cached_tokens, got.cache_write_tokens) == (
        100,
        60,
        30,
    )


def test_passing_faults_are_retried(server, wire):
    events, busy = [], Fail(429, headers={"retry-after": "0.02"})
    cut = Say("half of an answer", cut=True)
    assert replying(server, busy, cut, "whole", events=events, **wire) == "whole"
    first, second = of_type(events, "model_retried")
    assert first.wait_seconds == 0.02 and "cut off" in second.error


def test_retry_attempts_is_the_workflows(server):
    server.script = in_turn(Fail(503, "overloaded"))
    with pytest.raises(StepFailed, match="overloaded.*Tried 4 times"):
        alone(Agent("A"), retry_attempts=3).run_sync(Record())
    assert len(server.requests) == 4


@pytest.mark.parametrize(
    "reply, message",
    [
        (Fail(401, f"bad key {KEY}"), r"bad key \*\*\*.*check OPENAI_API_KEY"),
        (Fail(404, "model 'gpt-4' not found"), "no model named 'gpt-4'.*--model"),
        (Fail(404, "File Not Found"), "check OPENAI_BASE_URL"),
        (Fail(429, "pay up", code="insufficient_quota"), "out of credit"),
        (Fail(400, "exceeds the available context size"), "maxInputTokens"),
        (Fail(400, "no", code="content_filter"), "content filter"),
        (Fail(400, "temperature must be at most 2"), "at most 2"),
        (Fail(429, headers={"retry-after": formatdate(2**32)}), "asks for a wait"),
        (Raw("<html>Sign in</html>", "text/html"), "not JSON"),
        (Raw('{"status": "ok"}'), "another shape"),
    ],
)
def test_a_lasting_fault_is_explained_and_not_retried(server, reply, message):
    with pytest.raises(StepFailed, match=message):
        replying(server, reply, temperature=3)
    assert len(server.requests) == 1


def test_an_unreachable_server(server, monkeypatch):
    with ModelServer() as gone:
        url = gone.url.replace("//", "//me:hunter2222@")
    monkeypatch.setenv("OPENAI_BASE_URL", f"{url}?token=abcdef123")
    with pytest.raises(StepFailed) as failure:
        answer()
    assert f"cannot reach {gone.url} (Connection refused)" in str(failure.value)


def test_a_redirect_is_not_followed(server):
    with ModelServer() as other:
        moved = Fail(307, headers={"location": f"{other.url}/chat/completions"})
        with pytest.raises(StepFailed, match="redirects to 127.0.0.1"):
            replying(server, moved)
        assert not other.requests


def test_many_runs_share_connections_and_none_queues(server):
    everyone = threading.Barrier(120, timeout=20)
    server.script = lambda request: f"number {everyone.wait()}"
    workflow = alone(Agent("A"))

    async def main():
        async with Connections() as shared:
            runs = [workflow.run(Record(), connections=shared) for _ in range(120)]
            done = await asyncio.gather(*runs)
        assert len(asyncio.all_tasks()) == 1
        return {result.output for result in done}

    assert len(asyncio.run(main())) == 120
