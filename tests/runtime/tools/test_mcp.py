import asyncio
import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

from flowc_runtime import Agent, McpServer, Record, StepFailed
from flowc_runtime.core import effects
from flowc_runtime.core.keys import StepKey
from flowc_runtime.environment.variables import Environment
from flowc_runtime.live import (
    Connections,
    LiveEffects,
    checked_setup,
)
from flowc_runtime.tools.mcp.launch import read_launch
from flowc_runtime.tools.mcp.pool import SharedServer
from support import mcp_servers
from support.live_runs import alone, answer, calling, results
from support.project import agent, graph


@pytest.fixture
def stdio(tmp_path, monkeypatch):
    """Makes servers, and checks afterwards that none of their processes is left."""
    monkeypatch.setattr("flowc_runtime.tools.mcp.process.GRACE_SECONDS", 0.2)
    args = ["-S", mcp_servers.__file__, "stdio", str(tmp_path)]
    yield lambda name="s", **more: McpServer(
        name, command=sys.executable, args=args, **more
    )
    for pid in noted(tmp_path, "starts") + noted(tmp_path, "children"):
        wait_until(lambda pid=pid: is_gone(pid))


def noted(folder, name):
    return (folder / name).read_text().split() if (folder / name).exists() else []


def is_gone(pid):
    try:
        os.kill(int(pid), 0)
        return " Z " in Path(f"/proc/{pid}/stat").read_text()
    except ProcessLookupError:
        return True
    except FileNotFoundError:
        return False


def wait_until(condition):
    deadline = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def echo(text: str) -> str:
    return "from Python"


def test_a_real_server(server):
    clock = McpServer("time", command=sys.executable, args=["-m", "mcp_server_time"])
    zones = {"source_timezone": "UTC", "target_timezone": "Asia/Tokyo"}
    calls = [("convert_time", {"time": "12:00", **zones}), ("convert_time", {})]
    converted, bad = results(server, calls, mcp_servers=[clock])
    assert "T21:00:00+09:00" in converted and bad.startswith("Error")


def test_names_are_safe_and_distinct(server, stdio):
    calls = [(name, {"text": "hi"}) for name in ("echo", "one_echo", "two_echo")]
    servers = [stdio("one"), stdio("two", allowed_tools=["echo"])]
    said = results(server, calls, mcp_servers=servers, plugins=[echo])
    assert said == ["from Python", "hi", "hi"]
    names = list(server.requests[0].tools)
    assert len(names) == 9 and {"get_variable", "media"} < set(names)


def test_only_the_named_variables_reach_a_server(server, stdio, monkeypatch):
    monkeypatch.setenv("GIVEN", "given-secret")
    calls = [("get_variable", {"text": name}) for name in ("OPENAI_API_KEY", "TOKEN")]
    calls.append(("refuse", {"text": "TOKEN"}))
    said = results(server, calls, mcp_servers=[stdio(env={"TOKEN": "${GIVEN}"})])
    assert said == ["unset", "given-secret", "Error: ***"]


def test_arguments_that_cannot_be_sent_harm_no_other_call(server, stdio):
    calls = [("echo", {"text": text}) for text in ("\ud83d", "é" * 200)]
    broken, long = results(server, calls, mcp_servers=[stdio()])
    assert broken.startswith("Error: bad arguments") and long.startswith("ééé")


def test_no_kind_of_content_is_dropped(server, stdio):
    (said,) = results(server, [("media", {})], mcp_servers=[stdio()])
    assert said.splitlines() == [
        "look",
        "[file: image]",
        "[audio: audio/wav, 2 bytes, which cannot be shown as text]",
        "[resource file:///a]",
        "inside",
        "[resource file:///b: binary, 3 bytes, which cannot be shown as text]",
        "[link to c at file:///c]",
        '{"width": 640}',
    ]
    image, _ = server.requests[-1].messages[-1]["content"]
    assert image["image_url"]["url"].startswith("data:image/png;base64,")


@pytest.mark.parametrize(
    "tool, why", [("crash", "out of cheese"), ("stall", "timed out")]
)
def test_a_dead_server_is_restarted_and_no_call_repeated(
    server, stdio, tmp_path, tool, why
):
    (tmp_path / "spawn").touch()
    turns = [(tool, {})], [("echo", {"text": "back"})]
    lost, back = results(server, *turns, mcp_servers=[stdio(call_timeout_seconds=1)])
    assert lost.startswith("Error") and why in lost and back == "back"
    assert noted(tmp_path, "calls") == [tool, "echo"]
    assert len(noted(tmp_path, "starts")) == 2


def test_runs_share_one_server(server, stdio, tmp_path):
    server.script = calling([("echo", {"text": "hi"})])
    workflow = alone(Agent("A", mcp_servers=[stdio()]))

    async def main():
        async with Connections() as shared:
            runs = [workflow.run(Record(), connections=shared) for _ in range(5)]
            await asyncio.gather(*runs)
        return len(asyncio.all_tasks())

    assert asyncio.run(main()) == 1
    assert (len(noted(tmp_path, "starts")), len(noted(tmp_path, "calls"))) == (1, 5)


def test_a_call_needs_no_listing_before_it(server, stdio):
    setup = checked_setup(alone(Agent("A", mcp_servers=[stdio()], plugins=[echo])))

    async def main():
        async with Connections() as connections:
            live = LiveEffects(setup, connections, run_id="r", emit=print, deltas=False)
            return await live.perform(
                effects.ToolCall(StepKey(), ("A",), "s_echo", {"text": "hi"})
            )

    assert asyncio.run(main()) == "hi"


@pytest.mark.parametrize("waiting_for", ["starts", "calls"])
def test_cancelling_again_and_again_leaves_nothing(
    server, stdio, tmp_path, waiting_for
):
    (tmp_path / "spawn").touch()
    if waiting_for == "starts":
        (tmp_path / "mute").touch()
    server.script = calling([("stall", {})])

    async def main():
        run = asyncio.create_task(
            alone(Agent("A", mcp_servers=[stdio()])).run(Record())
        )
        await asyncio.to_thread(wait_until, lambda: noted(tmp_path, waiting_for))
        while run.cancel():
            await asyncio.sleep(0.05)
        assert run.cancelled() and is_gone(noted(tmp_path, "starts")[0])

    asyncio.run(main())


def test_a_busy_server_does_not_outlive_a_killed_run(project, stdio, tmp_path):
    (tmp_path / "spawn").touch()
    project.model.script = calling([("stall", {})])
    server = {"name": "s", "command": sys.executable, "args": stdio().args}
    spec = graph([agent("A", mcpServers=["s"])], mcpServers=[server])
    run = project.start("flowc", "run", project.write("job.yaml", spec))
    wait_until(lambda: noted(tmp_path, "calls"))
    run.kill()
    (first,), (child,) = noted(tmp_path, "starts"), noted(tmp_path, "children")
    wait_until(lambda: is_gone(first) and is_gone(child))


def test_a_server_that_cannot_start(server, stdio, tmp_path, monkeypatch):
    monkeypatch.setenv("GIVEN", "given-secret")
    script = ["-c", "echo no luck with $T >&2; exit 3"]
    failing = McpServer("db", command="sh", args=script, env={"T": "${GIVEN}"})
    for settings, message in [
        (failing, r"(?s)db could not start.*exit code 3.*no luck with \*\*\*"),
        (McpServer("db", command="no-such-program"), "no-such-program cannot be run"),
        (stdio(allowed_tools=["ecko"]), "allowedTools names ecko.* are: echo"),
    ]:
        with pytest.raises(StepFailed, match=message):
            answer(mcp_servers=[settings])
    (tmp_path / "mute").touch()
    with pytest.raises(StepFailed, match=r"startupTimeoutSeconds \(0.2\)"):
        answer(mcp_servers=[stdio(startup_timeout_seconds=0.2)])
    assert not server.requests


async def unlock_and_see_it(settings):
    """The SDK's own server tells of a change only through a subscription."""
    shared = SharedServer(read_launch(settings, Environment()))
    try:
        await shared.call("double", {"number": 1}, seconds=20)
        await shared.tools()
        await shared.call("unlock", {}, seconds=20)
        while "unlocked" not in [tool.name for tool in await shared.tools()]:
            await asyncio.sleep(0.02)
    finally:
        await shared.close()


def test_over_http(server, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    started = []

    def listens():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    def start() -> str:
        command = [sys.executable, mcp_servers.__file__, "http", str(port)]
        started.append(subprocess.Popen(command))
        wait_until(listens)
        return "started"

    headers = {"X-Token": "${TOKEN}"}
    url = f"http://127.0.0.1:{port}/mcp"
    remote = [McpServer("far", transport="http", url=url, headers=headers)]
    monkeypatch.setenv("TOKEN", "wrong-token")
    with pytest.raises(StepFailed, match="far could not start"):
        answer(mcp_servers=remote)
    try:
        start()
        with pytest.raises(StepFailed, match="HTTP 401; check its `headers`"):
            answer(mcp_servers=remote)
        monkeypatch.setenv("TOKEN", mcp_servers.TOKEN)
        double = [("double", {"number": 21})]
        turns = double, [("crash", {})], [("start", {})], double
        before, lost, _, after = results(
            server, *turns, mcp_servers=remote, plugins=[start]
        )
        assert before == after == "42" and lost.startswith("Error")
        asyncio.run(asyncio.wait_for(unlock_and_see_it(remote[0]), 20))
    finally:
        for process in started:
            process.kill()
            process.wait()
