"""Going without what a server refuses."""

import asyncio
import json

import pytest

from flowc_runtime import Agent, Connections, Provider, Record, StepFailed
from support.live_runs import KEY, alone, of_type, replying
from support.model_server import Fail, Raw, in_turn


class Verdict(Record):
    fine: bool


def ping() -> str:
    return "pong"


REFUSALS = {
    "reasoning_effort": '"smol" does not support thinking',
    "chat_template_kwargs": "property 'chat_template_kwargs' is unsupported",
    "temperature": "Unsupported value: 'temperature' does not support 0.2",
    "max_tokens": "'max_tokens' is not supported. Use 'max_completion_tokens' instead.",
    "stream_options": "Unrecognized request argument supplied: stream_options",
    "response_format": "'response_format' of type 'json_schema' is not supported",
}


def test_a_refusal_is_learned_once_and_every_run_is_warned(server):
    def script(request):
        refusals = [why for field, why in REFUSALS.items() if field in request.body]
        return Fail(400, refusals[0]) if refusals else {"fine": True}

    async def twice():
        async with Connections() as shared:
            options = {"connections": shared, "deltas": True, "on_event": id}
            return [await workflow.run(Record(), **options) for _ in range(2)]

    server.script = script
    settings = {"temperature": 0.2, "max_output_tokens": 9, "enable_thinking": True}
    workflow = alone(Agent("A", model="smol", output=Verdict, **settings))
    for result in asyncio.run(twice()):
        assert list(result.warnings) == [
            "A: smol takes no temperature, so it ran without",
            "A: smol takes no thinking settings, so it ran without",
        ]
    assert len(server.requests) == len(REFUSALS) + 2
    last = server.requests[-1]
    assert last.body["max_completion_tokens"] == 9 and '"fine"' in last.system


@pytest.mark.parametrize(
    "error",
    [
        {"message": "Tool call validation failed"},
        {"message": "Invalid `signature` in `thinking` block: unexpected"},
        {"message": "thinking is enabled but reasoning_content is missing"},
        {"message": "Unknown field: foo", "input": {"temperature": 1, "reasoning": 1}},
    ],
)
def test_a_refusal_that_names_no_setting_drops_none(server, error):
    refusal = Raw(json.dumps({"error": error}), status=400)
    with pytest.raises(StepFailed, match="refused the request"):
        replying(server, refusal, "ok", enable_thinking=True, temperature=1)


@pytest.mark.parametrize("api", ["chat", "responses"])
@pytest.mark.parametrize(
    "error",
    [
        {
            "message": "Invalid value: 'none'. Supported values are: 'high', and 'low'.",
            "param": "reasoning_effort",
        },
        {"message": "Reasoning is mandatory for this endpoint and cannot be disabled."},
    ],
)
def test_a_model_that_must_think_thinks_least(server, api, error):
    events, refusal = [], Raw(json.dumps({"error": error}), status=400)
    provider = Provider("p", base_url=server.url, api=api)
    replying(
        server, refusal, "ok", enable_thinking=False, provider=provider, events=events
    )
    body = server.requests[1].body
    assert (
        body.get("reasoning_effort", body.get("reasoning", {}).get("effort")) == "low"
    )
    assert "ran at low" in of_type(events, "warning")[0].message


def gateway(has_responses):
    def script(request):
        if request.is_responses:
            return "responses" if has_responses else Fail(404, "Not Found")
        if request.body.get("reasoning_effort") == "none":
            return "chat"
        return Fail(
            400,
            "Function tools with reasoning_effort are not supported for m in /v1/chat/"
            "completions. Use /v1/responses or set reasoning_effort to 'none'.",
        )

    return script


@pytest.mark.parametrize("thinking", [None, True])
@pytest.mark.parametrize(
    "api, has_responses, used",
    [(None, True, "responses"), (None, False, "chat"), ("chat", True, "chat")],
)
def test_tools_that_chat_completions_refuses(
    server, thinking, api, has_responses, used
):
    events, provider = [], Provider("p", base_url=server.url, api=api)
    settings = {"provider": provider, "plugins": [ping], "enable_thinking": thinking}
    assert replying(server, gateway(has_responses), events=events, **settings) == used
    warned = ["api: responses" in event.message for event in of_type(events, "warning")]
    assert warned == [True] * (used == "chat")


@pytest.mark.parametrize(
    "refusal",
    [
        Fail(400, "The requested operation is unsupported."),
        Fail(404, "Resource not found"),
    ],
)
def test_an_azure_deployment_without_responses(server, monkeypatch, refusal):
    monkeypatch.delenv("OPENAI_BASE_URL")
    monkeypatch.delenv("OPENAI_API_KEY")
    monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", server.root)
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", KEY)
    assert replying(server, refusal, "ok") == "ok"
    assert [request.is_responses for request in server.requests] == [True, False]


def test_an_api_that_was_chosen_is_kept(server):
    server.script = in_turn(Fail(404, "Not Found"), "ok")
    agent = Agent("A", provider=Provider("p", base_url=server.url, api="responses"))
    with pytest.raises(StepFailed, match="has no responses API"):
        alone(agent).run_sync(Record())
