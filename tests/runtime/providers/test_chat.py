"""The ways in which servers depart from Chat Completions."""

import json
from dataclasses import replace

import pytest

from flowc_runtime import Agent, Provider, Record, StepFailed
from support.live_runs import alone, answer, of_type, replying
from support.model_server import Fail, Raw, Say, in_turn, stream_of


def shout(word: str) -> str:
    return word.upper()


def delta(finish=None, **fields):
    return {"choices": [{"delta": fields, "finish_reason": finish}]}


def piece(arguments, name=None, **fields):
    function = {"name": name, "arguments": arguments}
    return delta(tool_calls=[{"function": function, **fields}])


A, B = '{"word": "a"}', '{"word": "b"}'
TWO_CALLS = {
    "one index": [
        piece(A, "shout", index=0, id="x"),
        piece(B, "shout", index=0, id="y"),
    ],
    "one id": [piece(A, "shout", index=0, id="x"), piece(B, "shout", index=0, id="x")],
    "no index or id": [piece(A[:4], "shout"), piece(A[4:]), piece(B, "shout", id="")],
    "objects": [piece(json.loads(text), "shout", index=0) for text in (A, B)],
    "interleaved": [
        piece(A[:4], "shout", index=0, id="x"),
        piece(B[:4], "shout", index=1, id="y"),
        piece(A[4:], index=0),
        piece(B[4:], index=1),
    ],
    "repeated name": [
        piece(text, "shout", index=index, id=f"c{index}")
        for index, whole in enumerate((A, B))
        for text in ("", whole[:4], whole[4:], "")
    ],
}


@pytest.mark.parametrize("pieces", TWO_CALLS.values(), ids=TWO_CALLS)
def test_streamed_calls(server, pieces):
    calls = stream_of({}, {"choices": []}, {"choices": [{}]}, *pieces, delta("stop"))
    replying(server, calls, calls, "done", plugins=[shout], deltas=True)
    assert server.requests[-1].results == ["A", "B", "A", "B"]


@pytest.mark.parametrize(
    "reply",
    [
        stream_of(delta(content="hi"), "[DONE]"),
        stream_of(delta(content=[{"type": "text", "text": "hi"}]), delta("stop")),
        Raw(
            f": alive\r\n\r\ndata:{json.dumps(delta('stop', content='hi'))}",
            "text/event-stream",
        ),
        Raw(
            'data: {"choices":\ndata: [{"delta": {"content": "hi"}}]}\n\ndata: [DONE]\n\n'
        ),
        Raw('{"choices": [{"message": {"content": "hi"}}]}'),
    ],
)
def test_odd_but_whole_answers(server, reply):
    assert replying(server, reply, deltas=True) == "hi"
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    "ending",
    [{"error": {"message": "overloaded"}}, delta("error"), '{"choices": [{"del'],
)
def test_a_stream_that_breaks_is_retried(server, ending):
    broken = stream_of(delta(content="half"), ending, "[DONE]")
    assert replying(server, broken, "whole", deltas=True) == "whole"


def test_a_refusal(server):
    with pytest.raises(StepFailed, match="refused: I will not"):
        replying(server, stream_of(delta("stop", refusal="I will not")), deltas=True)


def test_extra_fields_go_back_with_their_calls(server):
    signature = {"google": {"thought_signature": "abc"}}
    call = piece(A, "shout", id="x", extra_content=signature)
    thoughts = [delta(reasoning_content=text) for text in ("I ", "see")]
    first = stream_of(*thoughts, call, "[DONE]")
    replying(server, first, "done", plugins=[shout], deltas=True)
    said = server.requests[1].messages[1]
    assert said["reasoning_content"] == "I see"
    assert said["tool_calls"][0]["extra_content"] == signature


def test_settings_on_the_wire(server):
    provider = Provider("p", base_url=server.url, extra_body={"top_k": 3})
    settings = {"enable_thinking": True, "thinking_budget_tokens": 2048}
    answer(provider=provider, temperature=0, max_output_tokens=9, **settings)
    answer()
    full, bare = (request.body for request in server.requests)
    assert set(bare) == {"model", "messages"}
    assert full == bare | {
        "temperature": 0,
        "max_tokens": 9,
        "reasoning_effort": "low",
        "chat_template_kwargs": {"enable_thinking": True},
        "top_k": 3,
    }


REFUSALS = {
    "reasoning_effort": '"smol" does not support thinking',
    "temperature": "Unsupported value: 'temperature' does not support 0.2",
    "max_tokens": "'max_tokens' is not supported. Use 'max_completion_tokens' instead.",
    "stream_options": "Unrecognized request argument supplied: stream_options",
    "response_format": "'response_format' of type 'json_schema' is not supported",
}


class Verdict(Record):
    fine: bool


def test_refused_settings_are_dropped_once_and_for_all(server):
    def script(request):
        refusals = [why for field, why in REFUSALS.items() if field in request.body]
        return Fail(400, refusals[0]) if refusals else {"fine": True}

    async def twice(run, inputs):
        await run.ask(agent, "first")
        return await run.ask(agent, "second")

    server.script, events = script, []
    agent = Agent(
        "A", temperature=0.2, max_output_tokens=9, enable_thinking=True, output=Verdict
    )
    workflow = replace(alone(agent), flow=twice)
    assert workflow.run_sync(Record(), deltas=True, on_event=events.append).output.fine
    assert len(server.requests) == len(REFUSALS) + 2
    last = server.requests[-1]
    assert last.body["max_completion_tokens"] == 9 and '"fine"' in last.text
    assert len(of_type(events, "notice")) == 2


def from_ollama(prompt_tokens):
    extra = {"system_fingerprint": "fp_ollama"}
    return Say("hm", usage=(prompt_tokens, 1), extra=extra)


@pytest.mark.parametrize("deltas", [False, True])
def test_ollama_has_read_fewer_tokens_than_there_are_words(server, deltas):
    settings = {"instructions": "apple pear " * 500, "deltas": deltas}
    assert replying(server, from_ollama(1010), **settings) == "hm"
    assert replying(server, Say("hm", usage=(512, 1)), **settings) == "hm"
    with pytest.raises(StepFailed, match="OLLAMA_CONTEXT_LENGTH"):
        replying(server, from_ollama(512), **settings)


@pytest.mark.parametrize("api", ["chat", "responses"])
def test_ollama_is_asked_about_a_prompt_near_its_context(server, api):
    provider = Provider("p", base_url=server.url, api=api)
    settings = {"instructions": "字" * 400, "provider": provider}
    overflow = Raw(
        '{"error": "the input length exceeds the context length"}', status=400
    )
    loaded = {"name": "gpt-4:latest", "context_length": 512}
    server.routes["/api/ps"] = lambda request: {"models": [loaded]}
    server.routes["/api/chat"] = in_turn({"done": True}, overflow)
    assert replying(server, from_ollama(500), **settings) == "hm"
    with pytest.raises(StepFailed, match="OLLAMA_CONTEXT_LENGTH"):
        replying(server, from_ollama(500), **settings)
