import pytest

from flowc_runtime import Provider, Record, StepFailed
from support.live_runs import answer, of_type, replying, streamed_answer
from support.model_server import Fail, Say, stream_of


def ping() -> str:
    return "pong"


THOUGHTFUL = Say("Let me see.", calls=[("ping", "{broken")], reasoning="hm")


@pytest.fixture
def provider(server):
    return Provider("p", base_url=server.url, api="responses")


@pytest.mark.parametrize("deltas", [False, True])
def test_reasoning_is_carried_and_nothing_is_stored(server, provider, deltas):
    replying(server, THOUGHTFUL, "ok", provider=provider, plugins=[ping], deltas=deltas)
    body = server.requests[1].body
    assert body["store"] is False and body["include"] == ["reasoning.encrypted_content"]
    _, reasoning, message, call, result = body["input"]
    assert reasoning["encrypted_content"] == "sealed:hm"
    assert message["content"][0]["text"] == "Let me see."
    assert call["arguments"] == "{}" and result["call_id"] == call["call_id"]


def test_a_fallback_model_gets_no_foreign_reasoning(server, provider):
    settings = {"provider": provider, "plugins": [ping], "fallback_models": ["other"]}
    replying(server, THOUGHTFUL, Fail(400), "ok", **settings)
    assert "sealed" not in str(server.requests[2].body)


def test_a_model_without_reasoning(server, provider):
    def script(request):
        if "reasoning" in request.body:
            return Fail(400, "'reasoning.effort' is not supported with this model.")
        if "include" in request.body:
            return Fail(400, "Encrypted content is not supported with this model.")
        return "ok"

    settings = {"provider": provider, "plugins": [ping], "enable_thinking": True}
    assert replying(server, script, **settings) == "ok"


def test_failures_inside_a_stream(server, provider):
    error = {"code": "server_error", "message": "oops"}
    failed = stream_of({"type": "response.failed", "response": {"error": error}})
    quota = stream_of({"type": "error", "code": "insufficient_quota", "message": "pay"})
    with pytest.raises(StepFailed, match="out of credit"):
        replying(server, failed, quota, provider=provider, deltas=True)
    assert len(server.requests) == 2


def test_a_refusal(server, provider):
    message = {"type": "message", "content": [{"type": "refusal", "refusal": "No."}]}
    with pytest.raises(StepFailed, match="refused: No."):
        replying(server, Say(extra={"output": [message]}), provider=provider)


def test_code_is_hosted_only_on_the_providers_own_endpoint(server, provider, request):
    answer(provider=provider, code_interpreter=True)
    request.getfixturevalue("first_party")
    answer(code_interpreter=True)
    elsewhere, own = server.requests
    assert list(elsewhere.tools) == ["code_interpreter"]
    hosted = {"type": "code_interpreter", "container": {"type": "auto"}}
    assert own.is_responses and own.body["tools"] == [hosted]


def said(text, phase):
    content = [{"type": "output_text", "text": text}]
    return {"type": "message", "role": "assistant", "phase": phase, "content": content}


def output_of(*items, announced=True):
    """`announced`: a stream gives an item's phase before its text."""

    def script(request):
        if not request.body.get("stream"):
            return Say(extra={"output": items})
        events = []
        for item in items:
            if announced:
                events.append({"type": "response.output_item.added", "item": item})
            for part in item.get("content", ()):
                events.append(
                    {"type": "response.output_text.delta", "delta": part["text"]}
                )
        done = {"type": "response.completed", "response": {"output": items}}
        return stream_of(*events, done)

    return script


DRAFTING, REFUNDED = said("I will draft it.", "commentary"), said(
    "Done.", "final_answer"
)


@pytest.mark.parametrize(
    "deltas, announced", [(False, True), (True, True), (True, False)]
)
def test_commentary_is_no_answer(server, provider, deltas, announced):
    events, settings = [], {"provider": provider, "deltas": deltas}
    both = output_of(DRAFTING, REFUNDED, announced=announced)
    assert replying(server, both, events=events, **settings) == "Done."
    assert streamed_answer(events) == "Done." * deltas
    assert bool(of_type(events, "text_retracted")) != announced
    assert of_type(events, "model_replied")[0].reasoning == "I will draft it."
    with pytest.raises(StepFailed, match="empty"):
        replying(server, output_of(DRAFTING, announced=announced), **settings)


class Verdict(Record):
    fine: bool


@pytest.mark.parametrize("deltas", [False, True])
def test_each_phase_goes_back(server, provider, deltas):
    call = {"type": "function_call", "call_id": "c", "name": "ping", "arguments": "{}"}
    replies = output_of(DRAFTING, call), output_of(REFUNDED), {"fine": True}
    settings = {"provider": provider, "plugins": [ping], "output": Verdict}
    replying(server, *replies, deltas=deltas, **settings)
    turns = [
        i for i in server.requests[-1].body["input"] if i.get("role") == "assistant"
    ]
    assert turns == [DRAFTING, REFUNDED | {"content": "Done."}]


def test_an_expired_container_is_not_replayed(server, first_party):
    code = {"type": "code_interpreter_call", "container_id": "cntr_1", "code": "x = 7"}
    call = {"type": "function_call", "call_id": "c", "name": "ping", "arguments": "{}"}

    def later(request):
        expired = "cntr_1" in str(request.body)
        return Fail(400, "Container is expired.") if expired else request.text

    events, settings = [], {"code_interpreter": True, "plugins": [ping]}
    history = replying(server, output_of(code, call), later, events=events, **settings)
    assert "x = 7" in history and "pong" in history
    assert "container had expired" in of_type(events, "warning")[0].message


def test_a_cut_answer_that_llama_cpp_calls_completed(server, provider):
    events, cut = [], Say("I was a", usage=(13, 3))
    replying(server, cut, provider=provider, max_output_tokens=3, events=events)
    assert of_type(events, "model_replied")[0].finish == "length"
