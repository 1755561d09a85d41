import base64
import json
import random

from support.model_server import in_turn
from support.project import agent, graph
from support.sample_files import PNG

SPEC = """
    workflowType: Sequential
    types:
      Invoice: {properties: {total: decimal, due: date?}}
      Unreadable: {properties: {reason: string}}
      Reading: {oneOf: [Invoice, Unreadable]}
    inputs: {fee: decimal}
    agents: [{name: A, output: Reading}]
    steps: [{name: Gate, ask: "Pay {{ A.total | default(0) }}?"}]
    orchestration: {startAgent: A, edges: [{from: A, to: Gate}]}
    output: {sum: "{{ A.total + inputs.fee if A is Invoice else 0 }}", read: "{{ A }}"}
"""


def test_money_stays_exact_across_a_wait(project, cluster):
    project.write("job.yaml", SPEC)
    project.model.script = in_turn('{"value": {"total": 12345678901234567.80}}')
    cluster.worker()
    cluster.run("--input", "fee=0.0000000000001", code=3)
    done = cluster.resume("--answer", "Gate=yes")
    assert '"sum": "12345678901234567.8000000000001"' in done.stdout
    assert '{"total": "12345678901234567.80", "due": null}' in done.stdout


def test_a_conversation_keeps_a_file_that_is_larger_than_a_payload(project, cluster):
    scan = PNG + random.Random(0).randbytes(2_200_000)
    project.write("scan.png", scan)
    keep = {"doc": "{{ inputs.scan }}"}
    first = agent("A", attach=["vars.doc | default([])"])
    keeper = agent("Keep", set=keep)
    branches = [
        {
            "from": "A",
            "routes": [
                {"when": "inputs.scan is defined", "to": "Keep"},
                {"to": "$end"},
            ],
        }
    ]
    project.write(
        "job.yaml",
        graph(
            [first, keeper],
            branches=branches,
            inputs={"scan": "file?"},
            vars={"doc": "file?"},
        ),
    )
    project.model.script = in_turn("seen")
    cluster.worker()
    cluster.run("--chat", "c", "--task", "Keep it", "--input", "scan=scan.png")
    cluster.run("--chat", "c", "--task", "Read it")
    sent = json.dumps(project.model.requests[-1].body)
    assert sent.count(base64.b64encode(scan).decode()) == 1
