"""A server that a run's `env` names never gets the process's credentials."""

import os

import pytest

from flowc_runtime import Agent, McpServer, Provider, Record, SetupError
from flowc_runtime.environment.snapshot import Snapshot
from flowc_runtime.live import checked_setup
from flowc_runtime.plugins import SearchPlugin
from support.live_runs import KEY, alone

TENANT = "http://127.0.0.1:1/tenant"
OURS = "ours-0123456789abcdef"


def mcp(url, **settings):
    return {"mcp_servers": [McpServer("s", transport="http", url=url, **settings)]}


def oauth(issuer):
    return {"issuer": issuer, "clientId": "c", "clientSecret": "${OUR_TOKEN}"}


def provider(url, **settings):
    return {"provider": Provider("p", base_url=url, **settings)}


@pytest.mark.parametrize(
    ("agent", "address", "sent"),
    [
        ({}, "OPENAI_BASE_URL", "OPENAI_API_KEY"),
        ({"model": "claude-x"}, "ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY"),
        ({}, "AZURE_OPENAI_ENDPOINT", "AZURE_OPENAI_API_KEY"),
        ({}, "OLLAMA_HOST", "OLLAMA_API_KEY"),
        (provider("${URL}/v1", api_key="${OUR_TOKEN}"), "URL", "OUR_TOKEN"),
        (provider("${URL:-http://a/b}", headers={"x": "${X}"}), "URL", "X"),
        (provider("${URL}?key=${OUR_TOKEN}"), "URL", "OUR_TOKEN"),
        (mcp("${URL}", headers={"x": "${OUR_TOKEN}"}), "URL", "OUR_TOKEN"),
        (mcp("${URL}", oauth=oauth(TENANT)), "URL", "OUR_TOKEN"),
        (mcp(TENANT, oauth=oauth("${URL}")), "URL", "OUR_TOKEN"),
        ({"plugins": [SearchPlugin]}, "TAVILY_BASE_URL", "TAVILY_API_KEY"),
    ],
)
def test_an_address_needs_its_own_credentials(
    server, monkeypatch, agent, address, sent
):
    if address.startswith(("ANTHROPIC", "AZURE", "OLLAMA")):
        monkeypatch.delenv("OPENAI_BASE_URL")
        monkeypatch.delenv("OPENAI_API_KEY")
    monkeypatch.setenv(sent, OURS)
    workflow = alone(Agent("A", **agent))
    with pytest.raises(SetupError, match=f"env gives {address} but not {sent},"):
        workflow.run_sync(Record(), env={address: TENANT})
    checked_setup(workflow, variables=Snapshot({address: TENANT, sent: "theirs"}))


def test_inherited_headers_count_too_and_an_empty_value_hides_them(server, monkeypatch):
    env = {"OPENAI_BASE_URL": os.environ["OPENAI_BASE_URL"], "OPENAI_API_KEY": ""}
    monkeypatch.setenv("OPENAI_BASE_URL", TENANT)
    monkeypatch.setenv("OPENAI_ORG_ID", "org-ours")
    with pytest.raises(SetupError, match="but not OPENAI_ORG_ID,"):
        alone(Agent("A")).run_sync(Record(), env=env)
    alone(Agent("A")).run_sync(Record(), env=env | {"OPENAI_ORG_ID": ""})
    (request,) = server.requests
    assert KEY not in str(request.headers) and "org-ours" not in str(request.headers)


def test_an_unchanged_server_still_gets_the_inherited_key(server):
    url = os.environ["OPENAI_BASE_URL"]
    alone(Agent("A")).run_sync(Record(), env={"OPENAI_BASE_URL": url})
    in_path = provider(f"{server.root}/${{PART}}", api_key="${OPENAI_API_KEY}")
    alone(Agent("A", **in_path)).run_sync(Record(), env={"PART": "v1"})
    keys = [request.headers["authorization"] for request in server.requests]
    assert keys == [f"Bearer {KEY}"] * 2


@pytest.mark.parametrize(
    "env",
    [
        {"AZURE_OPENAI_ENDPOINT": TENANT, "AZURE_OPENAI_API_KEY": "theirs"},
        {"ANTHROPIC_BASE_URL": TENANT, "ANTHROPIC_API_KEY": "theirs"},
        {"OLLAMA_HOST": TENANT},
    ],
)
def test_an_inherited_provider_does_not_replace_a_runs_own(server, env):
    address, workflow = next(iter(env)), alone(Agent("A", model="claude-x"))
    with pytest.raises(SetupError, match=f"env gives {address}, but the process's"):
        workflow.run_sync(Record(), env=env)
    assert not server.requests
    hidden = env | {"OPENAI_BASE_URL": "", "OPENAI_API_KEY": ""}
    setup = checked_setup(workflow, variables=Snapshot(hidden))
    assert [each.url_setting for each in setup.endpoints.values()] == [address]
