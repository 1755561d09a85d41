import json
import sys
from typing import Annotated

import pytest
from pydantic import Field

from flowc_runtime import Agent, Provider, Record, SetupError, StepFailed
from flowc_runtime.live import NoProvider, checked_setup
from support.live_runs import KEY, alone, answer, of_type, replying
from support.model_server import Fail, Raw, Say, stream_of

OWN_KEY = "sk-ant-0123456789"
THOUGHTFUL = Say("Let me see.", calls=[("ping", {})], reasoning="I should ping")


def ping() -> str:
    return "pong"


@pytest.fixture
def claude(server, monkeypatch):
    """The settings of an agent that goes to the server by the default route."""
    monkeypatch.delenv("OPENAI_BASE_URL")
    monkeypatch.delenv("OPENAI_API_KEY")
    monkeypatch.setenv("ANTHROPIC_API_KEY", OWN_KEY)
    monkeypatch.setenv("ANTHROPIC_BASE_URL", server.root)
    return {"model": "claude-test"}


def routes(**settings):
    endpoints = checked_setup(alone(Agent("A", **settings))).endpoints.values()
    return [(endpoint.address.url, endpoint.api) for endpoint in endpoints]


def test_each_model_has_its_own_default_provider(claude, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_BASE_URL")
    with pytest.raises(NoProvider, match="only models named claude-…, and not gpt-x"):
        routes(model="gpt-x")
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("MODEL", "claude-test")
    assert routes(model="${MODEL}", fallback_models=["gpt-x"]) == [
        ("https://api.anthropic.com", "anthropic"),
        ("https://api.openai.com/v1", "responses"),
    ]


@pytest.mark.parametrize(
    "name", ["OPENAI_BASE_URL", "AZURE_OPENAI_ENDPOINT", "OLLAMA_HOST"]
)
def test_a_named_server_gets_claude_models_too(claude, monkeypatch, name):
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", KEY)
    monkeypatch.setenv(name, "http://127.0.0.1:1")
    ((url, api),) = routes(**claude)
    assert url.startswith("http://127.0.0.1:1") and api != "anthropic"


def test_a_declared_provider_is_anthropic_itself_unless_it_has_a_url(claude):
    with pytest.raises(SetupError, match="api.anthropic.com needs a key"):
        routes(provider=Provider("p", api="anthropic"))


def test_without_the_sdk(claude, monkeypatch):
    monkeypatch.setitem(sys.modules, "anthropic", None)
    with pytest.raises(SetupError, match="extra `anthropic`, which is not installed"):
        routes(**claude)


def test_anthropics_variables_reach_no_other_server(server, claude, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_CUSTOM_HEADERS", "X-Team: ours-0123")
    monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", "token-0123456789")
    answer(**claude)
    answer(provider=Provider("p", base_url=server.root, api="anthropic"))
    own, other = (request.headers for request in server.requests)
    assert (own["authorization"], own["x-team"]) == (f"Bearer {OWN_KEY}", "ours-0123")
    assert other["anthropic-version"] and "0123" not in str(other)
    assert "authorization" not in other


@pytest.mark.parametrize("deltas", [False, True])
def test_thinking_goes_back_as_it_came(server, claude, deltas):
    blocks = [
        {"type": "thinking", "thinking": "I should ping", "signature": "SIG"},
        {"type": "redacted_thinking", "data": "sealed"},
        {"type": "text", "text": "Let me see."},
        {"type": "tool_use", "id": "toolu_1", "name": "ping", "input": {}},
    ]
    first = Say(extra={"content": blocks, "stop_reason": "tool_use"})
    replying(server, first, "ok", plugins=[ping], deltas=deltas, **claude)
    assert server.requests[1].body["messages"][1]["content"] == blocks


def test_a_fallback_model_gets_no_foreign_thinking(server, claude):
    settings = {"plugins": [ping], "fallback_models": ["claude-other"], **claude}
    replying(server, THOUGHTFUL, Fail(400), "ok", **settings)
    assert "SIG" not in str(server.requests[2].body)


def marked(request):
    turns = [request.body["system"], *(m["content"] for m in request.body["messages"])]
    return [n for n, blocks in enumerate(turns) if "cache_control" in blocks[-1]]


def test_what_will_be_read_again_is_marked_for_caching(server, claude):
    answer(instructions="Be brief.", **claude)
    replies = THOUGHTFUL, THOUGHTFUL, "ok"
    replying(server, *replies, instructions="Be brief.", plugins=[ping], **claude)
    assert [marked(each) for each in server.requests] == [
        [0],
        [0, 1],
        [0, 1, 3],
        [0, 3, 5],
    ]


def budget(tokens):
    return {"type": "enabled", "budget_tokens": tokens}


@pytest.mark.parametrize(
    "settings, thinking",
    [
        ({}, None),
        ({"enable_thinking": False}, {"type": "disabled"}),
        ({"enable_thinking": True}, {"type": "adaptive"}),
        ({"thinking_budget_tokens": 30000}, budget(30000)),
        ({"thinking_budget_tokens": 10}, budget(1024)),
        ({"thinking_budget_tokens": 9000, "max_output_tokens": 6000}, budget(3000)),
        (
            {"thinking_budget_tokens": 9000, "max_output_tokens": 9},
            {"type": "adaptive"},
        ),
    ],
)
def test_thinking_settings(server, claude, settings, thinking):
    answer(**settings, **claude)
    body = server.requests[0].body
    assert body.get("thinking") == thinking
    assert body["max_tokens"] > (thinking or {}).get("budget_tokens", 0)
    assert body.get("stream", False) == (body["max_tokens"] > 21333)


@pytest.mark.parametrize(
    "settings, takes, effort, warning",
    [
        ({"thinking_budget_tokens": 20000}, "adaptive", "high", None),
        ({"enable_thinking": True}, "enabled", None, None),
        (
            {"thinking_budget_tokens": 9000, "max_output_tokens": 6000},
            "enabled",
            None,
            "budget of 3000 and not 9000",
        ),
        ({"enable_thinking": False}, "adaptive", "low", "ran at low"),
        ({"enable_thinking": True}, None, None, "takes no thinking"),
        ({"thinking_budget_tokens": 2000}, None, None, "takes no thinking"),
    ],
)
def test_a_model_gets_the_thinking_that_it_takes(
    server, claude, settings, takes, effort, warning
):
    def script(request):
        kind = request.body.get("thinking", {}).get("type")
        refusal = f'"thinking.type.{kind}" is not supported for this model.'
        return "ok" if kind == takes else Fail(400, refusal)

    events = []
    assert replying(server, script, events=events, **settings, **claude) == "ok"
    assert server.requests[-1].body.get("output_config", {}).get("effort") == effort
    warned = [event.message for event in of_type(events, "warning")]
    assert warning in warned[0] if warning else not warned


def test_a_models_own_limit_on_output_is_learned(server, claude):
    over = Fail(400, "max_tokens: 21333 > 8192, which is the maximum allowed")
    assert replying(server, over, "ok", **claude) == "ok"
    assert server.requests[1].body["max_tokens"] == 8192


def test_a_schema_has_only_what_the_api_enforces(server, claude):
    class Rating(Record):
        stars: Annotated[int, Field(ge=1)]

    assert replying(server, {"stars": 0}, {"stars": 2}, output=Rating, **claude).stars
    stars = server.requests[0].schema["properties"]["stars"]
    assert "minimum" not in stars and "minimum: 1" in stars["description"]


@pytest.mark.parametrize("deltas", [False, True])
@pytest.mark.parametrize(
    "ending, reason",
    [
        (
            {"stop_reason": "refusal", "stop_details": {"explanation": "No."}},
            "refused: No.",
        ),
        ({"stop_reason": "pause_turn"}, "pause_turn"),
        ({"stop_reason": None}, "none was given"),
        ({"stop_reason": "schema_enforcement_failed"}, "Tried 3 times"),
    ],
)
def test_no_tool_is_called_for_a_reply_that_ends_badly(
    server, claude, ending, reason, deltas
):
    events, reply = [], Say("so", calls=[("ping", {})], extra=ending)
    with pytest.raises(StepFailed, match=reason):
        replying(server, reply, plugins=[ping], events=events, deltas=deltas, **claude)
    assert not of_type(events, "tool_called")


def test_errors(server, claude):
    def error(kind, message):
        return {"type": "error", "error": {"type": kind, "message": message}}

    overloaded = stream_of(error("overloaded_error", "Overloaded"))
    assert replying(server, *[overloaded] * 4, "ok", deltas=True, **claude) == "ok"
    for status, body, said in [
        (
            400,
            error("invalid_request_error", "Your credit balance is low"),
            "of credit",
        ),
        (404, error("not_found_error", "model: claude-test"), "no model named"),
        (
            404,
            error("not_found_error", "Not Found"),
            "ANTHROPIC_BASE_URL, which has no",
        ),
    ]:
        with pytest.raises(StepFailed, match=said):
            replying(server, Raw(json.dumps(body), status=status), **claude)


def test_a_runs_usage_has_its_cached_tokens(server, claude):
    usage = {"input_tokens": 10, "cache_read_input_tokens": 90}
    server.script = lambda request: Say("ok", extra={"usage": usage})
    spent = alone(Agent("A", **claude)).run_sync(Record()).usage
    assert (spent.input_tokens, spent.cached_tokens) == (100, 90)
