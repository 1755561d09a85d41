"""Where the warnings, and the rule on `maxVisits`, draw their lines."""

import re
from datetime import date
from inspect import getsource
from itertools import product
from time import strptime

import pytest
from anthropic._data import DEPRECATED_MODELS
from openai.types.shared import chat_model

from flowc.analysis.checks.models import SHUTDOWNS
from flowc.ir.spec import DEFAULT_MODEL
from flowc_runtime import LimitReached
from support.compiling import checked, workflow_of
from support.fake_effects import FakeEffects


def codes(spec, **files):
    return [problem.code for problem in checked(spec, **files)[1]]


def test_the_shutdown_dates_are_those_in_the_sdks():
    announced = {
        model: ("Anthropic", date(*strptime(day, "%B %d, %Y")[:3]).isoformat())
        for model, written in DEPRECATED_MODELS.items()
        for day in [re.sub(r"(?<=\d)[a-z]{2}", "", written)]
    }
    for entry in getsource(chat_model).partition("Deprecated values")[2].split("\n- "):
        if day := re.search(r"date:\s+([\d-]{10})", entry):
            models = re.findall(r'"([^"\s]+)"', entry)
            announced |= dict.fromkeys(models, ("OpenAI", day[1]))
    assert SHUTDOWNS == announced


def test_the_default_model_is_known_and_has_no_announced_end():
    assert DEFAULT_MODEL in chat_model.ChatModel.__args__
    assert DEFAULT_MODEL not in SHUTDOWNS


@pytest.mark.parametrize(
    "root, is_read",
    [
        ({"agents": [{"name": "A"}]}, True),
        ({"agents": [{"name": "A", "prompt": "{{ task }}"}]}, True),
        ({"agents": [{"name": "A", "prompt": "{{ previous }}"}]}, True),
        ({"agents": [{"name": "A", "prompt": "{{ inputs | tojson }}"}]}, True),
        ({"agents": [{"name": "A", "prompt": "Hi"}], "output": "{{ inputs.x }}"}, True),
        ({"steps": [{"name": "F", "function": "$bind"}]}, True),
        ({"agents": [{"name": "A"}], "workflowType": "Magentic"}, True),
        ({"agents": [{"name": "A"}], "workflowType": "Magentic", "task": "t"}, False),
        ({"agents": [{"name": "A"}], "task": "t"}, False),
        ({"agents": [{"name": "A", "prompt": "Hi"}]}, False),
    ],
)
def test_which_inputs_are_read(root, is_read):
    spec = {"workflowType": "Sequential", "inputs": {"x": "string"}, **root}
    assert codes(spec) == ["unused-input"] * (not is_read)


@pytest.mark.parametrize(
    "after, root",
    [
        ({"prompt": "{{ previous }}"}, {}),
        ({}, {}),
        ({"prompt": "Go"}, {"outputFrom": ["Gate"]}),
        ({"prompt": "Go"}, {"output": "{{ Gate }}"}),
    ],
)
def test_choices_that_are_read(after, root):
    spec = {
        "workflowType": "Sequential",
        "task": "t",
        "agents": [{"name": "A", **after}],
        "steps": [{"name": "Gate", "ask": "Go?", "choices": ["yes", "no"]}],
        "orchestration": {"startAgent": "Gate", "edges": [{"from": "Gate", "to": "A"}]},
    }
    assert codes(spec | root) == []


@pytest.mark.parametrize("tested, counted, limited", [*product("AB", repeat=3)])
@pytest.mark.parametrize("test", ["> 2", ">= 3", "== 4", "> 3.5", "in [4, 9]", "> 4"])
def test_an_exit_is_refused_just_if_a_run_would_fail(tested, counted, limited, test):
    """The run has the same loop, with a test that the checker cannot follow."""

    def loop(visits):
        other = "AB".replace(tested, "")
        routes = [{"when": f"{visits} {test}", "to": "$end"}, {"to": other}]
        return {
            "workflowType": "Conditional",
            "task": "t",
            "agents": [
                {"name": name, "maxVisits": 3 if name == limited else 9}
                for name in "AB"
            ],
            "orchestration": {
                "startAgent": "A",
                "edges": [{"from": other, "to": tested}],
                "conditionalEdges": [{"from": tested, "routes": routes}],
            },
        }

    try:
        FakeEffects().run(workflow_of(loop(f"visits.{counted} + 0")))
        expected = []
    except LimitReached:
        expected = ["exit-past-max-visits"]
    assert codes(loop(f"visits.{counted}")) == expected
