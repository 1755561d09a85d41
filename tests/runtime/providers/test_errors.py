"""How providers report their limits and their faults."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from flowc_runtime import Provider, StepFailed
from flowc_runtime.providers.rate_limit_headers import quota_left, requested_wait
from flowc_runtime.providers.transport import Transport
from support.live_runs import of_type, replying
from support.model_server import Fail, Raw, Say, stream_of


@pytest.mark.parametrize(
    "headers, text, seconds",
    [
        ({"retry-after-ms": "250", "retry-after": "1"}, "try again in 9s", 0.25),
        ({"retry-after": "soon"}, "Please try again in 5.4s. Visit", 5.4),
        ({}, "Please try again in 1m30.5s", 90.5),
        ({}, "try again in 20ms", 0.02),
        ({}, "Please retry after 6 seconds.", 6),
        ({}, '[{"error": {"details": [{"retryDelay": "4s"}]}}]', 4),
        ({}, "Please try again in a moment", None),
    ],
)
def test_the_wait_that_is_asked_for(headers, text, seconds):
    assert requested_wait(headers, text) == seconds


def test_the_quota_that_runs_out_first():
    openai = {
        "x-ratelimit-remaining-requests": "9",
        "x-ratelimit-reset-requests": "120ms",
        "x-ratelimit-remaining-tokens": "250",
        "x-ratelimit-reset-tokens": "6m0s",
    }
    assert (quota_left(openai, 10), quota_left(openai, 100)) == ((9, 0.12), (2, 360))
    later = datetime.now(UTC) + timedelta(hours=1)
    anthropic = {
        "anthropic-ratelimit-requests-remaining": "0",
        "anthropic-ratelimit-requests-reset": f"{later:%Y-%m-%dT%H:%M:%SZ}",
    }
    assert quota_left(anthropic, 10) == (0, pytest.approx(3600, abs=600))
    assert quota_left({"x-ratelimit-remaining-requests": "-1"}, 10) is None


def failed(error):
    return {"type": "response.failed", "response": {"status": "failed", "error": error}}


def with_wait(stream):
    stream.headers = {"retry-after-ms": "10"}
    return stream


SLOW_DOWN = {"code": "rate_limit_exceeded", "message": "Please try again in 10ms."}
AZURE = {"type": "error", "error": {"type": "too_many_requests", "message": "Busy."}}
BEDROCK = {"type": "throttlingException", "message": "Too many tokens, please wait."}
GEMINI = [{"error": {"message": "Too fast.", "details": [{"retryDelay": "0.01s"}]}}]


@pytest.mark.parametrize(
    "api, limit, said",
    [
        ("chat", stream_of({"error": SLOW_DOWN}), "try again in 10ms"),
        ("chat", Raw(json.dumps(GEMINI), status=429), "Too fast."),
        ("chat", with_wait(stream_of({"error": BEDROCK})), "Too many tokens"),
        ("responses", stream_of(failed(SLOW_DOWN)), "try again in 10ms"),
        ("responses", with_wait(stream_of(failed(None), AZURE)), "Busy."),
        ("responses", with_wait(stream_of(failed(None))), ""),
    ],
)
def test_a_rate_limit_is_waited_out_however_it_is_told(server, api, limit, said):
    events, provider = [], Provider("p", base_url=server.url, api=api)
    settings = {"provider": provider, "deltas": True, "events": events}
    assert replying(server, *[limit] * 4, "ok", **settings) == "ok"
    for retry in of_type(events, "model_retried"):
        assert "is limiting requests" in retry.error and said in retry.error
        assert retry.wait_seconds == 0.01


def test_a_policy_code_is_final(server):
    refusal = stream_of(failed({"code": "bio_policy", "message": "Flagged."}))
    provider = Provider("p", base_url=server.url, api="responses")
    with pytest.raises(StepFailed, match=r"stopped the request \(bio_policy: Flagged"):
        replying(server, refusal, "ok", provider=provider, deltas=True)


def test_openrouter_gives_the_cause_in_its_metadata(server):
    raw = json.dumps({"error": {"message": "prompt is too long: 9 tokens"}})
    error = {"message": "Provider returned error", "metadata": {"raw": raw}}
    with pytest.raises(StepFailed, match="too long: 9 tokens.*maxInputTokens"):
        replying(server, Raw(json.dumps({"error": error}), status=400))


def test_a_tool_call_that_groq_cannot_read_is_asked_for_again(server):
    bad = Fail(400, "Failed to call a function.", code="tool_use_failed")
    assert replying(server, bad, "ok", enable_thinking=True) == "ok"
    assert server.requests[0].body == server.requests[1].body


def test_a_request_that_could_never_fit_the_limit_is_not_waited_for(server):
    huge = Fail(429, "Request too large for m on tokens per min (TPM): Limit 10")
    with pytest.raises(StepFailed, match="maxInputTokens"):
        replying(server, huge, "ok")


def test_a_conflict_is_tried_again(server):
    assert replying(server, Fail(409), "ok") == "ok"


def test_a_server_that_goes_down_amid_its_first_answer_is_waited_for(server):
    assert replying(server, Say("whole", cut=True), *[Fail(502)] * 4, "ok") == "ok"


def test_an_outage_at_the_first_call_is_waited_out_over_https(server, monkeypatch):
    send = Transport.handle_async_request

    def without_tls(transport, request):
        request.url = request.url.copy_with(scheme="http")
        return send(transport, request)

    monkeypatch.setattr(Transport, "handle_async_request", without_tls)
    provider = Provider("p", base_url=server.url.replace("http:", "https:"))
    assert replying(server, *[Fail(502)] * 4, "ok", provider=provider) == "ok"
