import threading

import pytest

from flowc_runtime import RunFailed
from support.project import graph


def test_ask_is_called_and_checked_as_in_a_local_run(project, cluster):
    gate = {"name": "Gate", "ask": "Sure?", "choices": ["go", "stop"]}
    module = project.module(graph(["A"], "A>Gate", steps=[gate]))
    workflow = module.workflow
    cluster.worker()

    with pytest.raises(RunFailed, match="must be go or stop, not 'maybe'") as failed:
        workflow.run_sync(
            module.Inputs(), ask=lambda _: "maybe", temporal=cluster.address
        )
    assert failed.value.run_id

    def loosely_spelt(question):
        assert threading.current_thread() is not threading.main_thread()
        return " GO "

    result = workflow.run_sync(
        module.Inputs(), ask=loosely_spelt, temporal=cluster.address
    )
    assert (result.status, result.output) == ("completed", "go")
