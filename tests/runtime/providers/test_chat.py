"""The ways in which servers depart from Chat Completions."""

import json

import pytest

from flowc_runtime import Provider, StepFailed
from support.live_runs import answer, reply_of, replying
from support.model_server import Raw, Say, in_turn, stream_of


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


def test_openrouters_reasoning_is_joined_before_it_goes_back(server):
    def detail(kind, index=0, **fields):
        return {"type": f"reasoning.{kind}", "index": index, **fields}

    pieces = [
        detail("text", text="I "),
        detail("text", text="see", signature=None),
        detail("text", signature="SIG"),
        detail("summary", summary="a"),
        detail("summary", 1, summary="b"),
        *(detail("encrypted", data=data) for data in "xy"),
    ]
    thoughts = [delta(reasoning_details=[each]) for each in pieces]
    first = stream_of(*thoughts, piece(A, "shout", id="x"), "[DONE]")
    replying(server, first, "done", plugins=[shout], deltas=True)
    assert server.requests[1].messages[1]["reasoning_details"] == [
        detail("text", text="I see", signature="SIG"),
        *pieces[3:],
    ]


def test_thinking_that_shows_only_in_the_total(server):
    usage = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 200}
    server.script = in_turn(Say("ok", extra={"usage": usage}))
    assert reply_of().output_tokens == 100


def test_a_closing_stop_does_not_hide_the_reason_before_it(server):
    cut = stream_of(delta("length", content="half"), delta("stop"), "[DONE]")
    with pytest.raises(StepFailed, match="cut off"):
        replying(server, cut, deltas=True)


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


@pytest.mark.parametrize("api", ["chat", "responses", "anthropic"])
def test_ollama_is_asked_about_a_prompt_near_its_context(server, api):
    provider = Provider("p", base_url=server.url, api=api)
    settings = {"instructions": "字" * 400, "provider": provider, "model": "m"}
    overflow = Raw(
        '{"error": "the input length exceeds the context length"}', status=400
    )
    loaded = {"name": "m:latest", "context_length": 512}
    server.routes["/api/ps"] = lambda request: {"models": [loaded]}
    server.routes["/api/chat"] = in_turn({"done": True}, overflow)
    assert replying(server, from_ollama(500), **settings) == "hm"
    with pytest.raises(StepFailed, match="OLLAMA_CONTEXT_LENGTH"):
        replying(server, from_ollama(500), **settings)
