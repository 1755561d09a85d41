"""Temporal history 2: what it holds, who may write to it, and that it stays readable."""

import asyncio
import random
from pathlib import Path
from types import SimpleNamespace

import pytest
from temporalio.client import WorkflowHistory
from temporalio.worker import Replayer, UnsandboxedWorkflowRunner

from flowc_runtime.temporal import storage
from flowc_runtime.temporal.deduplication import Decoder, Encoder
from flowc_runtime.temporal.history import History
from flowc_runtime.temporal.workflows import ResumeWorkflow, RunWorkflow
from support.project import graph

RECORDED = Path(__file__).parents[2] / "fixtures" / "v0.2" / "histories"


def recorded(name):
    return WorkflowHistory.from_json(name, (RECORDED / f"{name}.json").read_text())


@pytest.mark.parametrize("name", ["answered", "resume", "cancelled"])
def test_the_workflows_replay_recorded_histories(name):
    replayer = Replayer(
        workflows=[RunWorkflow, ResumeWorkflow],
        workflow_runner=UnsandboxedWorkflowRunner(),
    )
    assert asyncio.run(replayer.replay_workflow(recorded(name))).replay_failure is None


def test_a_recorded_history_is_read_whole():
    async def events(**how):
        for event in recorded("answered").events:
            yield event

    history = History(SimpleNamespace(fetch_history_events=events))
    asyncio.run(history.read_until(lambda: False))
    records = history.run.records()
    answers = [r["outcome"]["value"] for r in records if "question" in r]
    assert answers == ["R-17", "approve"]
    assert history.run.info()["inputs"] == {"invoice": "250 for acme"}
    assert history.closing.failure.arguments[0] == "Receipt"


@pytest.mark.parametrize(
    "alphabet", ["01", "0123456789abcdef", "ab cd.\n", "日本語の文"]
)
def test_a_text_that_recurs_anywhere_is_stored_once(alphabet):
    text = "".join(random.Random(1).choices(alphabet, k=200_000)).encode()
    batches = [b"", b"one" + text, b"a longer start " + text + b"end", text[777:] * 3]
    encoder, decoder, sizes = Encoder(), Decoder(), []
    for batch in batches:
        sizes.append(len(encoded := encoder.encode(batch)))
        assert decoder.decode(encoded) == batch
        encoder = Encoder(decoder.chunks)  # As the next worker makes it.
    assert sum(sizes[2:]) < sizes[1] / 3


def test_only_the_latest_attempt_writes_and_a_full_history_goes_on(project, cluster):
    steps = [{"name": "Q", "ask": "Go on?"}]
    project.write("job.yaml", graph("ABCD", "A>Q Q>B B>C C>D", steps=steps))
    project.model.script = lambda request: "said"
    small = "from flowc_runtime.temporal import storage\nstorage.MAX_SIGNALS = 8\n"
    script = project.write("small.py", f"{small}from flowc.cli import main\nmain()\n")
    project.start("python", script, "worker", "job.yaml", *cluster.flags)
    cluster.run(code=3)

    async def compete(run):
        early = await storage.claim(History(run), 1, 2)
        late = await storage.claim(History(run), 1, 3)
        record = {"key": "X#1:call", "step": "X", "identity": []}
        early.write(None, [record | {"id": 100}], ())
        await early.flush()
        early.write(None, [record | {"id": 101}], (), durable=True)
        with pytest.raises(storage.Superseded):
            await early.flush()
        with pytest.raises(storage.Superseded):
            await storage.claim(History(run), 1, 0)
        late.write(None, [record | {"id": 102}], (), durable=True)
        await late.flush()
        return (await storage.claim(History(run), 1, 4)).records()

    assert [r["id"] for r in cluster.on_handle(compete) if r["step"] == "X"] == [102]

    full = cluster.resume("--answer", "Q=yes", code=1)
    assert "resume it, which starts a new history" in full.json["error"]
    assert cluster.resume().json["output"] == "said"
    assert project.speakers == [*"ABCD"]
