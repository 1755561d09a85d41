import base64
import subprocess
import sys

import pytest

from flowc_runtime import (
    Agent,
    Function,
    Hook,
    McpServer,
    Provider,
    Record,
    SetupError,
    Subworkflow,
)
from flowc_runtime.live import NoProvider, Setup, checked_setup
from flowc_runtime.plugins import SerperSearchPlugin, TimePlugin
from support.flows import workflow_of
from support.live_runs import KEY, alone, answer


@pytest.fixture
def no_provider(server, monkeypatch):
    monkeypatch.delenv("OPENAI_BASE_URL")
    monkeypatch.delenv("OPENAI_API_KEY")


def check(*steps, model=None, **bind):
    return checked_setup(workflow_of(None, *steps), model=model, bind=bind)


def test_every_problem_is_named_at_once(no_provider):
    served = McpServer("s", command="x", env={"A": "${UNSET_A}", "B": "${UNSET_B:-ok}"})
    with pytest.raises(NoProvider) as refusal:
        check(
            Agent("A", mcp_servers=[served], plugins=[SerperSearchPlugin, 3]),
            Agent("B", model="${UNSET_C}", provider=Provider("p", base_url="host:80")),
            Agent("C", plugins=[TimePlugin], approve_tools=["GetTime"]),
            Function("Open"),
            Function("Narrow", lambda a: a, keywords=["b"]),
            Hook("Pick", lambda a, b: a),
            Typo=print,
        )
    said = str(refusal.value)
    for words in (
        "OPENAI_API_KEY",
        "--demo",
        "UNSET_A is not set, and mcpServers.s.env",
        "UNSET_C",
        "SERPER_API_KEY",
        "the plugin int has no tools",
        "providers.p.baseUrl is not a URL",
        "approveTools names GetTime, but its tools are: GetCurrentTime",
        "Open has `function: $bind`",
        "Narrow: <lambda>(a) cannot be called with (b=…)",
        "Pick: <lambda>(a, b)",
        "bind names 'Typo'",
    ):
        assert words in said
    assert "UNSET_B" not in said


def test_what_is_bound_or_replaced_needs_nothing(no_provider, server):
    needy = Agent("A", model="${UNSET}", plugins=[SerperSearchPlugin])
    sub = Subworkflow("Sub", alone(needy))
    assert not check(needy, A=str).endpoints
    assert not check(sub, Sub=str).endpoints
    assert not check(sub, **{"Sub/A": str}).endpoints
    assert not check(Function("F", str)).endpoints
    local = Agent("A", model="${UNSET}", provider=Provider("p", base_url=server.url))
    assert check(local, model="smol").models == {"smol": "smol"}
    assert Setup.offline(alone(needy)).secrets.mask("text") == "text"


def test_openai_itself_needs_a_key(no_provider, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", "https://api.openai.com/v1")
    with pytest.raises(SetupError, match="needs a key; set OPENAI_API_KEY"):
        check(Agent("A"))


def test_half_of_azure(no_provider, monkeypatch):
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", "azure-key-1")
    with pytest.raises(NoProvider, match="but AZURE_OPENAI_ENDPOINT is not"):
        check(Agent("A"))


@pytest.mark.parametrize("key", ["", "two\nlines", "“quoted”"])
def test_a_key_that_cannot_be_sent(server, monkeypatch, key):
    monkeypatch.setenv("OWN", key)
    provider = Provider("p", base_url=server.url, api_key="${OWN}")
    with pytest.raises(SetupError, match="providers.p") as refusal:
        check(Agent("A", provider=provider))
    assert not isinstance(refusal.value, NoProvider)


AZURE = "https://r.openai.azure.com"


@pytest.mark.parametrize(
    "name, value, url, api",
    [
        ("OPENAI_API_KEY", "k", "https://api.openai.com/v1", "responses"),
        ("OPENAI_BASE_URL", "https://eu.api.openai.com/v1", None, "responses"),
        ("OPENAI_BASE_URL", "https://api.openai.com.example/v1", None, "chat"),
        ("AZURE_OPENAI_ENDPOINT", f"{AZURE}/", f"{AZURE}/openai/v1", "responses"),
        (
            "AZURE_OPENAI_ENDPOINT",
            f"{AZURE}/openai/deployments/d/chat/completions?api-version=2024-10-21",
            f"{AZURE}/openai/v1",
            "responses",
        ),
        (
            "AZURE_OPENAI_ENDPOINT",
            "https://gateway.example",
            "https://gateway.example/openai/v1",
            "responses",
        ),
        ("OLLAMA_HOST", "0.0.0.0", "http://127.0.0.1:11434/v1", "chat"),
        ("OLLAMA_HOST", ":99", "http://127.0.0.1:99/v1", "chat"),
        ("OLLAMA_HOST", "[::1]", "http://[::1]:11434/v1", "chat"),
        ("OLLAMA_HOST", "https://box.example/v1/", "https://box.example/v1", "chat"),
    ],
)
def test_the_default_provider(no_provider, monkeypatch, name, value, url, api):
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", "k")
    monkeypatch.setenv(name, value)
    if name == "OPENAI_BASE_URL":
        monkeypatch.setenv("OPENAI_API_KEY", "k")
    (endpoint,) = check(Agent("A")).endpoints.values()
    assert (endpoint.address.at(), endpoint.api) == (url or value, api)


def test_each_provider_gets_only_its_own_credentials(server, monkeypatch):
    ambient = ("OPENAI_ORG_ID", "OPENAI_PROJECT_ID", "OPENAI_ADMIN_KEY")
    for name in ambient:
        monkeypatch.setenv(name, "ambient")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Gate: ambient")
    monkeypatch.setenv("OWN", "own-key")
    answer()
    answer(provider=Provider("p", base_url=server.url))
    answer(provider=Provider("p", base_url=server.url, api_key="${OWN}"))
    monkeypatch.delenv("OPENAI_BASE_URL")
    monkeypatch.delenv("OPENAI_API_KEY")
    monkeypatch.setenv("OLLAMA_HOST", server.root)
    answer()
    monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", server.root)
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", "azure-key")
    answer()
    default, *others = (request.headers for request in server.requests)
    assert default["authorization"] == f"Bearer {KEY}"
    assert default["x-gate"] == default["openai-organization"] == "ambient"
    keys = [headers.get("authorization") for headers in others]
    assert keys == [None, "Bearer own-key", None, "Bearer azure-key"]
    assert "ambient" not in str(others)


def test_a_urls_credentials_and_query_are_sent_and_secret(server, monkeypatch):
    url = server.url.replace("//", "//me:p%40ssw0rd@") + "/?sig=abc%2B123"
    monkeypatch.setenv("GATEWAY", url)
    provider = Provider("p", base_url="${GATEWAY}")
    answer(provider=provider)
    (request,) = server.requests
    assert request.path == "/v1/chat/completions?sig=abc%2B123"
    assert base64.b64decode(request.headers["authorization"][6:]) == b"me:p@ssw0rd"
    database = McpServer("db", command="x", args=["postgres://u:db-pass-1@host/db"])
    mask = check(Agent("A", provider=provider, mcp_servers=[database])).secrets.mask
    assert mask("p@ssw0rd, abc%2B123, db-pass-1") == "***, ***, ***"


def test_a_model_from_the_environment(server, monkeypatch):
    monkeypatch.setenv("SIZE", "")
    monkeypatch.setenv("FAMILY", "qwen")
    alone(Agent("A", model="${FAMILY}:${SIZE:-4b}")).run_sync(Record())
    assert server.requests[0].body["model"] == "qwen:4b"


def test_importing_loads_no_sdk():
    heavy = {"openai", "mcp", "httpx2", "aiohttp", "pydantic_monty"}
    code = "import sys, flowc_runtime.live, flowc_runtime.plugins; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "flowc_runtime.live" in loaded and not heavy.intersection(loaded)
