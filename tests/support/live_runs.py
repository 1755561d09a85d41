"""Running hand-written workflows live, against a scripted server."""

import asyncio
import json
import os

import pytest

from flowc_runtime import Agent, Record
from flowc_runtime.core.effects import Message, ModelCall
from flowc_runtime.live import (
    Connections,
    LiveEffects,
    checked_setup,
)
from support.flows import workflow_of
from support.model_server import ModelServer, Say, in_turn

KEY = "sk-test-0123456789"
_SETTINGS = (
    "OPENAI_",
    "ANTHROPIC_",
    "AZURE_",
    "OLLAMA_",
    "SERPER_",
    "TAVILY_",
    "OPEN_METEO_",
)


@pytest.fixture
def server(monkeypatch):
    """The default provider, in an environment that names no other."""
    monkeypatch.setattr("flowc_runtime.providers.retries.FIRST_WAIT", 0.001)
    for name in [name for name in os.environ if name.startswith(_SETTINGS)]:
        monkeypatch.delenv(name)
    with ModelServer() as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        monkeypatch.setenv("OPENAI_API_KEY", KEY)
        yield server


def alone(agent, **settings):
    return workflow_of(lambda run: run.agent(agent), agent, **settings)


def answer(events=None, deltas=False, **settings):
    """What an agent with these settings answers."""
    listener = None if events is None else events.append
    workflow = alone(Agent("A", **settings))
    return workflow.run_sync(Record(), on_event=listener, deltas=deltas).output


def calling(*turns):
    """A script that makes each turn's calls, then answers with all their results."""

    def script(request):
        done = sum("tool_calls" in message for message in request.messages)
        return Say(calls=turns[done]) if turns[done:] else json.dumps(request.results)

    return script


def results(server, *turns, **settings):
    """What the model is told when it makes these turns of tool calls."""
    server.script = calling(*turns)
    return json.loads(answer(**settings))


def replying(server, *replies, **settings):
    server.script = in_turn(*replies)
    return answer(**settings)


def reply_of(provider=None, deltas=False):
    """The `Reply` to one call."""
    setup = checked_setup(alone(Agent("A", model="m", provider=provider)))
    said, name = (Message("user", "hi"),), provider and provider.name

    async def call():
        async with Connections() as shared:
            live = LiveEffects(setup, shared, run_id="r", emit=id, deltas=deltas)
            return await live.perform(ModelCall("A#1:turn1", ("A",), "m", said, name))

    return asyncio.run(call())


def streamed_answer(events):
    text = ""
    for event in events:
        if event.type == "text_delta":
            text += event.text
        elif event.type in ("text_retracted", "model_retried"):
            text = ""
    return text


def of_type(events, kind):
    return [event for event in events if event.type == kind]
