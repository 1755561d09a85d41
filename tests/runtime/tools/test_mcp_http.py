import asyncio
import json
import time

import httpx2
import pytest

from flowc_runtime import McpServer, SetupError, StepFailed
from flowc_runtime.core.errors import CallInterrupted, EffectFailed
from flowc_runtime.environment.variables import Environment
from flowc_runtime.tools.mcp.launch import read_launch
from flowc_runtime.tools.mcp.pool import SharedServer
from support.live_runs import answer, calling, results
from support.mcp_http_server import CHANGED, CLIENT_ID, CLIENT_SECRET, McpHttpServer
from support.model_server import Fail
from support.project import agent, graph

ECHO = [("echo", {})]


@pytest.fixture
def remote():
    with McpHttpServer() as remote:
        yield remote


@pytest.fixture
def guarded(remote, monkeypatch, tmp_path):
    remote.needs_token = True
    for name in ("HOME", "XDG_CONFIG_HOME"):
        monkeypatch.setenv(name, str(tmp_path))
    return remote


def settings(remote, **more):
    return McpServer("far", transport="http", url=remote.url, **more)


def using(remote, use):
    """What `use` gives for a server that has started."""

    async def main():
        shared = SharedServer(read_launch(settings(remote), Environment()))
        try:
            await shared.tools()
            return await use(shared)
        finally:
            await shared.close()

    return asyncio.run(main())


async def echo(shared, **arguments):
    return await shared.call("echo", arguments, seconds=20)


@pytest.mark.parametrize("status", [400, 404])
def test_an_expired_session_is_begun_anew(remote, status):
    async def use(shared):
        remote.sessions.clear()
        remote.expired_status = status
        return await asyncio.gather(*(echo(shared, n=n) for n in range(3)))

    assert using(remote, use) == ['{"n": 0}', '{"n": 1}', '{"n": 2}']
    assert (len(remote.calls), remote.sessions_begun) == (3, 2)


STREAM = "text/event-stream"
UNANSWERED = {
    "dropped": lambda to, request: None,
    "cut body": lambda to, request: to.send(200, '{"json', content_length=99),
    "cut stream": lambda to, request: to.send(200, ": wait\n\n", STREAM),
    "garbled stream": lambda to, request: to.send(200, "data: {\n\n", STREAM),
    "garbled body": lambda to, request: to.send(200, "{"),
    "no result": lambda to, request: to.reply(request, {"content": 7}),
    "a page": lambda to, request: to.send(200, "<html>", "text/html"),
    "accepted": lambda to, request: to.send(202),
    "gateway": lambda to, request: to.send(504, "<html>", "text/html"),
    "proxy": lambda to, request: to.refuse(request, 200, -32001, "Request timed out"),
}
REFUSED = {
    "bad request": lambda to, request: to.refuse(request, 400, -32602, "no such tag"),
    "error": lambda to, request: to.refuse(request, 200, -32602, "no such tag"),
    "rate limit": lambda to, request: to.send(429),
}


@pytest.mark.parametrize("case", UNANSWERED | REFUSED)
def test_a_call_is_interrupted_unless_it_was_answered(remote, case):
    remote.answer = (UNANSWERED | REFUSED)[case]
    with pytest.raises(EffectFailed) as failed:
        using(remote, echo)
    assert isinstance(failed.value, CallInterrupted) == (case in UNANSWERED)
    assert (len(remote.calls), remote.sessions_begun) == (1, 1)


def test_a_call_that_reached_no_server_is_not_interrupted(remote):
    async def use(shared):
        remote.__exit__()
        await echo(shared)

    with pytest.raises(EffectFailed, match="could not be reached, and was not called"):
        using(remote, use)


def test_a_large_result_arrives_whole(remote):
    remote.answer = lambda to, request: to.say(request, "x" * 2_000_000)
    assert len(using(remote, echo)) == 2_000_000


def test_a_list_sent_as_text(remote):
    assert using(remote, lambda shared: echo(shared, tags="[1]")) == '{"tags": [1]}'


def test_a_changed_list_of_tools_is_read_again(remote):
    remote.answer = lambda to, request: to.say(request, "done", CHANGED)

    async def use(shared):
        remote.tools.append("unlocked")
        before = await shared.tools()
        await echo(shared)
        return len(before), len(await shared.tools())

    assert using(remote, use) == (1, 2)


def test_a_tool_that_a_call_unlocks_is_offered_and_replayed(project, remote):
    def unlock(to, request):
        remote.tools[:] = ["echo", "unlocked"]
        to.say(request, request["params"]["name"], CHANGED)

    remote.answer = unlock
    server = {"name": "far", "transport": "http", "url": remote.url}
    spec = graph([agent("A", mcpServers=["far"])], mcpServers=[server])
    script = calling(ECHO, [("unlocked", {})], ECHO)
    project.model.script = lambda r: Fail(400) if r.results[2:] else script(r)
    project.run(spec, "--run-id", "r", code=1)
    project.model.script = script
    said = project.flowc("resume", "r").stdout
    assert json.loads(said) == ["echo", "unlocked", "echo"] and len(remote.calls) == 3
    assert [len(r.body["tools"]) for r in project.model.requests] == [1, 2, 2, 2, 2]


def test_a_new_list_without_an_allowed_tool_replaces_none(server, remote):
    def leave(to, request):
        remote.tools[:] = ["other"]
        to.say(request, "done", CHANGED)

    remote.answer = leave
    far = settings(remote, allowed_tools=["echo"])
    assert results(server, ECHO, ECHO, mcp_servers=[far]) == ["done", "done"]


def client_of(remote, **more):
    return {"issuer": remote.root, "clientId": CLIENT_ID, "clientSecret": "${S}"} | more


def test_a_service_signs_in_with_its_credentials(project, guarded):
    guarded.answer = lambda to, request: to.say(request, to.headers["authorization"])
    oauth = client_of(guarded, scopes=["read", "write"])
    server = {"name": "far", "transport": "http", "url": guarded.url, "oauth": oauth}
    spec = graph([agent("A", mcpServers=["far"])], mcpServers=[server])
    project.model.script = calling(ECHO)
    assert "S is not set" in project.run(spec, code=2).stderr
    refused = project.run(spec, env={"S": "wrong-secret"}, code=1).stderr
    assert "invalid_client" in refused and "check its `oauth`" in refused
    output = project.output(spec, "--events", "log", env={"S": CLIENT_SECRET})
    assert output == '["Bearer ***"]' and guarded.grants[0]["scope"] == "read write"
    stored = [f.read_bytes() for f in project.folder.rglob("*") if f.is_file()]
    assert not any(b"access-token" in data or b"secret-1" in data for data in stored)
    oauth["clientSecret"] = CLIENT_SECRET
    assert "literal-secret" in project.run(spec, code=2).stderr


def test_a_person_signs_in_once(server, guarded, monkeypatch, tmp_path):
    def browse(url):
        time.sleep(1.2)  # Longer than the server has to start.
        httpx2.get(url, follow_redirects=True)

    monkeypatch.setattr("webbrowser.open", browse)
    servers = [settings(guarded, oauth=True)]
    with pytest.raises(StepFailed, match="once at a terminal"):
        answer(mcp_servers=servers)
    with monkeypatch.context() as terminal:
        terminal.setattr(
            "flowc_runtime.tools.mcp.oauth._person_is_present", lambda: True
        )
        hasty = settings(guarded, oauth=True, startup_timeout_seconds=1)
        assert results(server, ECHO, mcp_servers=[hasty]) == ["{}"]
    guarded.tokens.clear()
    assert results(server, ECHO, mcp_servers=servers) == ["{}"]
    grants = [grant["grant_type"] for grant in guarded.grants]
    assert grants == ["authorization_code", "refresh_token"]
    (tokens,) = tmp_path.rglob("oauth.sqlite3")
    assert tokens.stat().st_mode & 0o777 == 0o600


def test_a_server_that_wants_oauth_says_so(server, guarded):
    with pytest.raises(StepFailed, match="HTTP 401; check its `headers` or `oauth`"):
        answer(mcp_servers=[settings(guarded)])
    both = settings(guarded, oauth=True, headers={"Authorization": "Bearer x"})
    with pytest.raises(SetupError, match="remove one"):
        answer(mcp_servers=[both])
