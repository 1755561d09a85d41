import pytest

from flowc_runtime import Provider, StepFailed
from support.live_runs import answer, replying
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


def test_code_is_hosted_only_on_the_providers_own_endpoint(
    server, provider, monkeypatch
):
    answer(provider=provider, code_interpreter=True)
    monkeypatch.setattr("flowc_runtime.providers.endpoints._OWN_HOSTS", (".127.0.0.1",))
    answer(code_interpreter=True)
    elsewhere, own = server.requests
    assert list(elsewhere.tools) == ["code_interpreter"]
    hosted = {"type": "code_interpreter", "container": {"type": "auto"}}
    assert own.is_responses and own.body["tools"] == [hosted]
