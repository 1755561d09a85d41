import json
import sys

import pytest
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.semconv._incubating.attributes import gen_ai_attributes

from flowc_runtime import StepFailed
from support.model_server import Fail, Say, in_turn
from support.project import API_KEY, agent, graph, speaker

CAPTURE = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"
TOOLS = '''
    def look(word: str) -> str:
        """Looks a word up."""
        if word == "PRIVATE-BAD":
            raise ValueError(word)
        return "PRIVATE-RESULT"
'''


@pytest.fixture
def finished(monkeypatch):
    """Stands for a host program that has set up an SDK."""
    exporter, provider = InMemorySpanExporter(), TracerProvider(shutdown_on_exit=False)
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    monkeypatch.setattr(trace, "get_tracer_provider", lambda: provider)
    return exporter.get_finished_spans


def run(project, spec):
    module = project.module(spec)
    return module.workflow.run_sync(module.Inputs())


def lineage(spans):
    by_id = {span.context.span_id: span for span in spans}

    def line(span):
        above = f"{line(by_id[span.parent.span_id])} > " if span.parent else ""
        return above + span.name

    return sorted(map(line, spans))


def with_a_tool(project):
    project.write("tools.py", TOOLS)
    calls = [("look", {"word": "PRIVATE-WORD"}), ("look", {"word": "PRIVATE-BAD"})]
    project.model.script = in_turn(Say(calls=calls), f"PRIVATE-ANSWER {API_KEY}")
    return graph([agent("A", plugins=["tools:look"], modelId="m")], task="PRIVATE-TASK")


def test_spans_nest_under_the_callers_and_hold_no_text(project, finished):
    with trace.get_tracer("host").start_as_current_span("request"):
        run(project, with_a_tool(project))
    step = "request > invoke_workflow job > invoke_agent A"
    assert lineage(finished())[2:] == [
        step,
        *[f"{step} > chat m"] * 2,
        *[f"{step} > execute_tool look"] * 2,
    ]
    chat = next(span for span in finished() if span.name == "chat m")
    assert chat.kind is trace.SpanKind.CLIENT
    assert {k: v for k, v in chat.attributes.items() if k.startswith("gen_ai")} == {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": "openai",
        "gen_ai.request.model": "m",
        "gen_ai.response.finish_reasons": ("stop",),
        "gen_ai.usage.input_tokens": 20,
        "gen_ai.usage.output_tokens": 10,
        "gen_ai.usage.cache_read.input_tokens": 0,
    }
    faults = [span.attributes.get("error.type") for span in finished()]
    assert list(filter(None, faults)) == ["tool_error"]
    assert "PRIVATE" not in "".join(span.to_json() for span in finished())


def test_text_is_captured_on_request_but_never_a_secret(project, finished, monkeypatch):
    monkeypatch.setenv(CAPTURE, "true")
    run(project, with_a_tool(project))
    text = "".join(span.to_json() for span in finished())
    assert all(
        f"PRIVATE-{part}" in text for part in ("TASK", "WORD", "RESULT", "ANSWER")
    )
    assert API_KEY not in text
    names = {name for span in finished() for name in span.attributes}
    conventional = {v for v in vars(gen_ai_attributes).values() if isinstance(v, str)}
    assert {name for name in names if name.startswith("gen_ai")} <= conventional


@pytest.mark.parametrize("captures", [False, True])
def test_cost_and_warnings_are_noted(project, finished, monkeypatch, captures):
    monkeypatch.setenv(CAPTURE, str(captures))
    project.model.script = in_turn(Fail(400, "PRIVATE"), "fine")
    agents = [agent("A", continueOnError=True), agent("B", modelId="m", prompt="Go")]
    run(project, graph(agents, "A>B", prices={"m": {"input": 1000, "output": 2000}}))
    costs = {s.name: s.attributes.get("flowc.cost_usd") for s in finished()}
    assert costs["chat m"] == costs["invoke_workflow job"] == 0.04
    whole = finished()[-1]
    assert whole.attributes["flowc.warnings"] == 1
    assert [event.name for event in whole.events] == ["flowc.warning"]
    assert ("PRIVATE" in whole.to_json()) == captures


def test_items_sub_workflows_and_summaries_find_their_parents(project, finished):
    inner = graph([agent("I/n", forEach="[1, 2]", modelId="m")])
    project.write("inner.yaml", inner)
    agents = [agent(name, modelId="m") for name in "AB"]
    steps = [{"name": "Sub", "workflow": "inner.yaml"}]
    budget = {"historyWindowMessages": 1}
    run(project, graph(agents, "A>Sub Sub>B", steps=steps, contextBudget=budget))
    chats = [line.split(" > ")[1:-1] for line in lineage(finished()) if "chat" in line]
    assert chats == [
        ["invoke_agent A"],
        *[["invoke_agent B"]] * 2,
        *[["invoke_workflow Sub", "invoke_agent Sub/I/n", "item Sub/I/n"]] * 2,
    ]


def test_a_failure_ends_every_span(project, finished):
    replies = {"S": "go", "Bad": Fail(400, "PRIVATE"), "Slow": Say("x", delay=30)}
    project.model.script = lambda request: replies[speaker(request)]
    with pytest.raises(StepFailed):
        run(project, graph(list(replies), "S>Bad S>Slow", outputFrom=["Bad", "Slow"]))
    ends = {
        span.name: span.attributes.get(
            "error.type", span.attributes.get("flowc.unfinished")
        )
        for span in finished()
        if "chat" not in span.name
    }
    assert ends == {
        "invoke_workflow job": "run_failed",
        "invoke_agent S": None,
        "invoke_agent Bad": "step_failed",
        "invoke_agent Slow": True,
    }
    assert len(finished()) == 7
    assert "PRIVATE" not in "".join(span.to_json() for span in finished())


def test_a_command_exports_as_the_standard_variables_say(project, collector):
    project.write("job.yaml", graph("A"))
    env = collector.env | {
        "OTEL_TRACES_EXPORTER": "otlp,console",
        "OTEL_BSP_SCHEDULE_DELAY": "60000",
        "OTEL_SERVICE_NAME": "helpdesk",
        "OTEL_EXPORTER_OTLP_HEADERS": "x-team=blue",
    }
    done = project.call("flowc", "run", "job.yaml", env=env)
    assert done.stdout == "hello\n"
    assert "invoke_agent A" in done.stderr
    names = [span.name for span in collector.spans]
    assert names == ["chat gpt-6.1-terra", "invoke_agent A", "invoke_workflow job"]
    assert all(part in collector.text for part in ("/v1/traces", "helpdesk", "blue"))


@pytest.mark.parametrize(
    ("env", "mend"),
    [
        ({"OTEL_TRACES_EXPORTER": "nowhere"}, "check OTEL_TRACES_EXPORTER"),
        ({"OTEL_EXPORTER_OTLP_PROTOCOL": "grpc"}, "exporter-otlp-proto-grpc"),
        ({"OTEL_EXPORTER_OTLP_PROTOCOL": "pigeon"}, "http/protobuf or grpc"),
    ],
)
def test_a_bad_setting_does_not_stop_the_run(project, collector, env, mend):
    assert mend in project.run(graph("A"), env=collector.env | env).stderr


def test_a_missing_extra_names_its_install_command(project, collector, monkeypatch):
    monkeypatch.setitem(sys.modules, "opentelemetry.sdk", None)
    assert "flowc[otel]" in project.run(graph("A"), env=collector.env, code=2).stderr
    project.run(graph("A"), env=collector.env | {"OTEL_TRACES_EXPORTER": "none"})


def test_nothing_is_imported_unless_traces_are_wanted(project, collector):
    project.flowc("build", project.write("job.yaml", graph("A")))
    probe = """
        import atexit, json, sys, job_flow
        loaded = lambda: [name for name in sys.modules if "opentelemetry" in name]
        atexit.register(lambda: print(json.dumps(loaded())))
        job_flow.workflow.main()
    """
    project.write("probe.py", probe)
    for env in ({}, collector.env | {"OTEL_SDK_DISABLED": "true"}):
        done = project.call("python", "probe.py", "--demo", env=env)
        assert json.loads(done.stdout.splitlines()[-1]) == []


def test_a_delegate_lies_within_its_caller(project, finished):
    asks = Say(calls=[("ask_B", {"request": "Why?"})])
    project.model.script = in_turn(asks, "because", "done")
    run(
        project,
        graph([agent("A", delegates=["B"], modelId="m"), agent("B", modelId="n")]),
    )
    inside = "invoke_workflow job > invoke_agent A > invoke_agent A/B > chat n"
    assert inside in lineage(finished())
