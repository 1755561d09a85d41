"""`flowc serve` as a process, used by the real MCP client."""

import asyncio
import os
import re
import shlex
import signal
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import httpx2
import pytest
from mcp import Client, MCPError, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from support.model_server import Fail, Say
from support.project import API_KEY, NO_PROVIDER, agent, graph, speaker

STEPS = '''
    import asyncio, pathlib, subprocess
    print("at import")

    def noisy(previous):
        print("from a function")
        subprocess.run(["echo", "from a child"])
        return "quiet"

    async def slow(previous):
        pathlib.Path("started").touch()
        try:
            await asyncio.sleep(60)
        finally:
            await asyncio.sleep(0.01)
            pathlib.Path("cleaned").touch()

    class Notes:
        def __init__(self):
            self.notes = []

        def note(self, text: str) -> str:
            """Adds a note, and gives them all."""
            self.notes.append(text)
            return " ".join(self.notes)
'''


@pytest.fixture
def specs(project):
    def function(name):
        return graph([], steps=[{"name": "F", "function": f"steps:{name}"}])

    noter = agent("Noter", plugins=["steps:Notes"])
    question = {"name": "Q", "ask": "Sure?", "choices": ["yes", "no"]}
    specs = {
        "typed": graph(
            [agent("Judge", output={"score": "integer"})],
            name="Rate it",
            description="Rates a text.",
            task="{{ inputs.text }}",
            inputs={"text": "string", "strict": {"type": "boolean", "default": False}},
        ),
        "notes": {"workflowType": "Sequential", "agents": [noter]},
        "broken": graph(["Broken"]),
        "cut": graph([agent("Cut", maxOutputTokens=5)]),
        "limited": {
            "task": "t",
            "agents": [agent("A")],
            "manager": {"maxRoundCount": 1},
        },
        "asking": graph([], steps=[question]),
        "noisy": function("noisy"),
        "slow": function("slow"),
    }
    for name, spec in specs.items():
        project.write(f"specs/{name}.yaml", spec)
    project.write("specs/steps.py", STEPS)
    project.model.script = script
    return "specs"


def script(request):
    match speaker(request):
        case "Judge":
            return {"score": len(request.text)}
        case "Broken":
            return Fail(401, f"bad key {API_KEY}")
        case "Cut":
            return Say("half an", finish="length")
        case "Noter" if request.results:
            return request.results[0]
        case "Noter":
            return Say(calls=[("note", {"text": request.text})], delay=0.1)
    if request.schema:
        flags = {"is_request_satisfied": False, "is_in_loop": False}
        said = {"reason": "so", "next_speaker": "A", "instruction": "Go."}
        return {**flags, "is_progress_being_made": True, **said}
    return "best effort"


def listen(project, *args, **how):
    server = project.start("flowc", "serve", *args, "--http", "0", **how)
    url = next(
        found for line in server.stderr if (found := re.search(r"http\S+", line))
    )
    return server, url[0]


@asynccontextmanager
async def over_http(url, mode="auto", **headers):
    async with (
        httpx2.AsyncClient(headers=headers, timeout=30) as http,
        Client(streamable_http_client(url, http_client=http), mode=mode) as client,
    ):
        yield client


async def until(path):
    async with asyncio.timeout(20):
        while not path.exists():
            await asyncio.sleep(0.02)


async def check_schemas(client):
    tools = {tool.name: tool for tool in (await client.list_tools()).tools}
    rate, notes = tools["Rate_it"], tools["notes"]
    assert rate.description == "Rates a text."
    assert rate.input_schema["required"] == ["text"]
    assert list(rate.input_schema["properties"]) == ["text", "strict"]
    assert rate.output_schema["properties"]["score"]["type"] == "integer"
    assert notes.input_schema["required"] == ["task"]
    assert notes.output_schema["properties"] == {"result": {"type": "string"}}
    assert "required" not in tools["noisy"].input_schema


async def check_results(client):
    heard = []

    async def hear(progress, total, message):
        heard.append((progress, message))

    rated = await client.call_tool("Rate_it", {"text": "four"}, progress_callback=hear)
    assert (rated.is_error, rated.structured_content) == (False, {"score": 4})
    assert rated.content[0].text == '{"score": 4}'
    assert heard == [(1, "Judge started"), (2, "Judge is done")]
    assert (await client.call_tool("noisy")).content[0].text == "quiet"
    assert not rated.content[1:] and "flowc/warnings" not in (rated.meta or {})
    cut = await client.call_tool("cut")
    assert (cut.is_error, cut.structured_content) == (False, {"result": "half an"})
    (warning,) = cut.meta["flowc/warnings"]
    assert "maxOutputTokens" in warning and warning in cut.content[1].text
    calls = (client.call_tool("notes", {"task": f"n{n}"}) for n in range(8))
    outputs = [result.structured_content for result in await asyncio.gather(*calls)]
    assert outputs == [{"result": f"n{n}"} for n in range(8)]


async def check_failures(client):
    async def refusal(name, **arguments):
        result = await client.call_tool(name, arguments)
        assert result.is_error and result.structured_content is None
        return result.content[0].text

    assert "text: Field required" in await refusal("Rate_it")
    assert "strict" in await refusal("Rate_it", text="x", strict="very")
    assert "task" in await refusal("notes", task=7)
    broken = await refusal("broken")
    assert "Broken failed" in broken and API_KEY not in broken
    limited = await refusal("limited")
    assert "best effort" in limited and "maxRoundCount" in limited
    with pytest.raises(MCPError, match="there is no tool nope"):
        await client.call_tool("nope")
    return await refusal("asking")


async def check_cancelling(client, folder):
    call = asyncio.create_task(client.call_tool("slow"))
    await until(folder / "started")
    call.cancel()
    await until(folder / "cleaned")
    assert not (await client.call_tool("noisy")).is_error


@pytest.mark.parametrize("transport", ["stdio", "http", "http with sessions"])
def test_workflows_are_tools(project, specs, transport, caplog):
    if transport != "stdio":
        mode = "auto" if transport == "http" else "legacy"
        connection = over_http(listen(project, specs)[1], mode)
    else:
        flowc = str(Path(sys.executable).with_name("flowc"))
        how = {"args": ["serve", specs], "env": dict(os.environ)}
        connection = Client(StdioServerParameters(command=flowc, **how))

    async def use():
        async with asyncio.timeout(60), connection as client:
            await check_schemas(client)
            await check_results(client)
            await check_cancelling(client, project.folder)
            return await check_failures(client)

    waiting = asyncio.run(use())
    assert [record for record in caplog.records if record.levelname == "ERROR"] == []
    command = shlex.split(waiting.rpartition(": flowc")[2].replace("yes|no", "no"))
    assert project.flowc(*command).stdout == "no\n"
    assert len(list(project.folder.glob(".flowc/runs/*"))) == 1


def test_http_wants_its_token_and_its_own_host_name(project, specs):
    server, url = listen(project, "specs/slow.yaml", env={"FLOWC_TOKEN": "open-sesame"})
    bearer = {"Authorization": "Bearer open-sesame"}

    def status(**headers):
        return httpx2.post(url, json={}, headers=headers).status_code

    assert status() == status(Authorization="Bearer open-sesam") == 401
    assert status(Authorization="Basic open-sesame") == 401
    assert status(**bearer, Host="rebound.example") == 421
    assert status(**bearer, Origin="http://rebound.example") == 403
    port = str(httpx2.URL(url).port)
    taken = project.flowc("serve", "specs/slow.yaml", "--http", port, code=2)
    assert "cannot listen" in taken.stderr

    async def use():
        async with over_http(url, **bearer) as client:
            call = asyncio.create_task(client.call_tool("slow"))
            await until(project.folder / "started")
            server.terminate()
            result = await call
            assert result.is_error and "stopping" in result.content[0].text

    asyncio.run(use())
    project.finish(server)
    assert (project.folder / "cleaned").exists()


def test_ctrl_c_stops_a_server_whose_stdin_is_still_open(project, specs):
    reading, writing = os.pipe()
    server = project.start("flowc", "serve", "specs/noisy.yaml", stdin=reading)
    os.write(writing, b'{"jsonrpc": "2.0", "id": 1, "method": "ping"}\n')
    assert server.stdout.readline().startswith('{"jsonrpc"')
    server.send_signal(signal.SIGINT)
    assert project.finish(server, 130).stdout == ""
    os.close(reading)
    os.close(writing)


def test_what_could_not_be_served_is_refused_at_the_start(project, specs, monkeypatch):
    monkeypatch.delattr("socket.create_server")

    def refusal(*args, **how):
        return project.flowc("serve", *args, code=2, **how).stderr

    assert "FLOWC_TOKEN" in refusal(
        "specs/noisy.yaml", "--http", "0", "--host", "0.0.0.0"
    )
    assert "OPENAI_API_KEY" in refusal("specs/broken.yaml", env=NO_PROVIDER)
    twin = project.write("noisy.yaml", graph("A"))
    assert "both be the tool noisy" in refusal("specs/noisy.yaml", twin)
    other = project.write("other/loud.yaml", project.read("specs/noisy.yaml"))
    project.write("other/steps.py", "def noisy(previous): return 'loud'")
    assert "both the module steps" in refusal("specs/noisy.yaml", other)
