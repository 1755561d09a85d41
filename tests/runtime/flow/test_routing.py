"""keywordMatch and Vote in a whole run, where an answer is not clear."""

import pytest

from flowc_runtime import RunFailed
from flowc_runtime.core.effects import ModelCall
from support.compiling import workflow_of
from support.project import agent, graph


def choosing(first, **parameters):
    choice = {"from": "Pick", "toOptions": ["Approve", "Reject"]}
    choice |= {"selectionFunction": "keywordMatch", "parameters": parameters}
    agents, steps = ["Approve", "Reject"], []
    (steps if "function" in first else agents).insert(0, first)
    more = {"steps": steps} if steps else {}
    return workflow_of(graph(agents, branches=[choice], start="Pick", **more))


@pytest.mark.parametrize("said", ["Denied.", "I would not approve, so reject"])
def test_an_agent_is_asked_once_to_choose(world, said):
    replies = iter([said, {"choice": "Reject"}, "rejected"])
    world.script = lambda call: next(replies)
    assert world.run(choosing(agent("Pick"))).output == "rejected"
    assert world.keys(ModelCall) == ["Pick#1:turn1", "Pick#1:choose1", "Reject#1:turn1"]


def test_the_default_is_taken_without_asking(world):
    assert (
        world.run(choosing(agent("Pick"), default="Reject")).output == "Reject says hi"
    )
    assert len(world.keys(ModelCall)) == 2


def test_a_function_that_chooses_nothing_fails_the_run(world):
    step = {"name": "Pick", "function": "support.world:work"}
    with pytest.raises(RunFailed, match="does not choose one of Approve, Reject"):
        world.run(choosing(step))


def test_a_tie_leaves_the_run_incomplete(world):
    spec = {
        "workflowType": "Concurrent",
        "task": "Vote.",
        "agents": [agent("A"), agent("B")],
        "orchestration": {
            "concurrent": {"participantAgents": [*"AB"], "aggregationStrategy": "Vote"}
        },
    }
    result = world.run(workflow_of(spec))
    assert (result.status, result.output) == ("incomplete", "A says hi")
    assert "tie" in result.warnings[0]


@pytest.mark.parametrize(
    ("said", "keywords", "warnings"),
    [
        ("Denied.", {"yes": "Approve", "no": "Reject"}, 1),
        ("Yes.", {"yes": "Approve", "no": "Reject"}, 0),
        ("Fine.", {"no": "Reject"}, 0),
    ],
)
def test_falling_to_an_option_that_has_keywords_is_told(
    world, said, keywords, warnings
):
    world.script = lambda call: said if call.step == "Pick" else call.step
    result = world.run(choosing(agent("Pick"), keywords=keywords))
    assert result.output == "Approve" and len(result.warnings) == warnings
    assert all("matches no keyword" in warning for warning in result.warnings)
