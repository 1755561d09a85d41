"""Built modules on a real model. Opt in by naming any compatible endpoint:

    FLOWC_TEST_BASE_URL=http://localhost:11434/v1 FLOWC_TEST_MODEL=qwen3 \\
        pytest tests/test_real_model.py

FLOWC_TEST_API_KEY gives a key, if it needs one, and FLOWC_TEST_SPEC a spec of your own
to run in place of the example. It must take no inputs and call a tool. The checks are of the wire, not of the
model's wits: any model that can call a tool should pass.
"""

import os
import sys
from pathlib import Path

import pytest

BASE_URL, MODEL, API_KEY, SPEC = (
    os.environ.get(f"FLOWC_TEST_{name}")
    for name in ("BASE_URL", "MODEL", "API_KEY", "SPEC")
)
SPEC = SPEC and os.path.abspath(SPEC)
EXAMPLE = Path(__file__).parents[1] / "specs/trip-weather.yaml"

pytestmark = pytest.mark.skipif(
    not (BASE_URL and MODEL), reason="set FLOWC_TEST_BASE_URL and FLOWC_TEST_MODEL"
)


@pytest.fixture(params=["chat", "responses", "anthropic"])
def run(request, project):
    """Builds a spec of one agent and runs it, giving its result and tools' results."""

    def run(task, *, deltas, agent, **root):
        os.environ["REAL_KEY"] = API_KEY or ""
        provider = {
            "baseUrl": BASE_URL,
            "api": request.param,
            "apiKey": "${REAL_KEY:-}",
        }
        settings = {"name": "A", "modelId": MODEL, "provider": "real", **agent}
        spec = {"workflowType": "Sequential", "task": task, "agents": [settings]}
        module = project.module(spec | {"providers": {"real": provider}, **root})
        events = []
        result = module.workflow.run_sync(
            module.Inputs(), deltas=deltas, on_event=events.append
        )
        assert result.usage.input_tokens and result.usage.output_tokens
        assert any(event.type == "text_delta" for event in events) == deltas
        return result.output, [e.result for e in events if e.type == "tool_returned"]

    return run


def test_a_typed_answer(run):
    agent = {"output": {"city": {"enum": ["Rome", "Paris"]}}, "enableThinking": False}
    output, _ = run("Name the capital of France, in JSON.", deltas=False, agent=agent)
    assert output.city == "Paris"


@pytest.fixture
def weather(project):
    place = {"name": "Oslo", "latitude": 59.9, "longitude": 10.7}
    project.model.routes |= {
        "/v1/search": lambda request: {"results": [place]},
        "/v1/forecast": lambda request: {"current": {"temperature_2m": 17}},
    }


def test_a_plugin(run, weather):
    agent = {"plugins": ["WeatherPlugin"]}
    output, results = run("What is the weather in Oslo?", deltas=True, agent=agent)
    assert "Oslo: 17 °C" in results and "17" in output


def test_an_mcp_server(run):
    clock = {
        "name": "time",
        "command": sys.executable,
        "args": ["-m", "mcp_server_time"],
    }
    clock["allowedTools"] = ["get_current_time"]
    output, results = run(
        "What time is it in the Asia/Tokyo timezone?",
        deltas=False,
        agent={"mcpServers": ["time"]},
        mcpServers=[clock],
    )
    assert output and any("+09:00" in result for result in results)


def test_a_whole_workflow(project, weather):
    project.flowc("build", str(SPEC or EXAMPLE), "-o", "real_flow.py")
    options = ["--model", MODEL, "--json", "--events", "events.jsonl"]
    options += [] if SPEC else ["--input", "city=Oslo"]
    provider = {"OPENAI_BASE_URL": BASE_URL, "OPENAI_API_KEY": API_KEY}
    process = project.start("python", "real_flow.py", *options, env=provider)
    result, progress = process.communicate()
    print(progress, result)
    assert process.returncode == 0
    results = [e["result"] for e in project.events() if e["type"] == "tool_returned"]
    assert any(not result.startswith("Error") for result in results)
