from support.model_server import in_turn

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
