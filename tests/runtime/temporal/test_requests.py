import asyncio

from flowc_runtime.durable.recorder import restored
from flowc_runtime.durable.requests import expanded, parts_of
from flowc_runtime.environment.secrets import Secrets
from support.model_server import Fail, in_turn
from support.project import graph


def test_the_history_has_each_request_across_a_resume(project, cluster):
    from flowc_runtime.temporal.connecting import connect
    from flowc_runtime.temporal.executions import find

    async def stored():
        found = await find(await connect(cluster.address), cluster.run_id)
        return [restored(data, Secrets()) for data in found.run.records()]

    project.write("job.yaml", graph("ABC", "A>B B>C"))
    project.model.script = in_turn("one\n\ntwo", "three", Fail(400), "four")
    cluster.worker()
    cluster.run(code=1)
    cluster.resume()
    kept = [parts_of(pieces) for _, pieces in expanded(asyncio.run(stored()))]
    assert [[(part.kind, part.text) for part in parts] for parts in kept] == [
        [(message["role"], message["content"]) for message in request.messages]
        for request in project.model.requests
    ]
