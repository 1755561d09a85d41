from types import SimpleNamespace

import pytest

from flowc_runtime.definitions.validation import strict_schema
from flowc_runtime.providers.schema_subset import enforceable
from flowc_runtime.serve.tools import WorkflowTool
from support.compiling import workflow_of

WORKFLOW = workflow_of("""
    workflowType: Sequential
    inputs:
      pattern: {type: string, pattern: '^a', maxLength: 9, description: A code.}
      days: [date?]
      sum: {type: decimal, minimum: 0.10}
      marks: {items: {type: integer, maximum: 5}, maxItems: 2, default: []}
    agents: [{name: A}]
""")


@pytest.mark.parametrize(
    "host, kept",
    [
        ("api.openai.com", [{"pattern"}, {"format"}, {"pattern"}]),
        ("my.openai.azure.com", [set(), set(), set()]),
        ("localhost", [set(), {"format"}, {"pattern"}]),
    ],
)
def test_what_a_server_cannot_enforce_is_said_in_words(host, kept):
    endpoint = SimpleNamespace(
        is_openai=host == "api.openai.com",
        is_first_party=host != "localhost",
        api="responses",
    )
    sent = enforceable(strict_schema(WORKFLOW.inputs), endpoint)["properties"]
    fields = sent["pattern"], sent["days"]["items"]["anyOf"][0], sent["sum"]
    assert [field.keys() - {"type", "description"} for field in fields] == kept
    assert fields[0]["description"].startswith("A code. ")
    assert fields[0]["description"].endswith("It has at most 9 characters.")
    assert fields[2]["description"].endswith("It is at least 0.10.")
    marks, mark = sent["marks"], sent["marks"]["items"]
    if "azure" in host:
        assert mark == {"type": "integer", "description": "It is at most 5."}
        assert marks.keys() == {"type", "items", "description"}
    else:
        assert (marks["maxItems"], mark["maximum"]) == (2, 5)


def test_a_served_tool_takes_a_decimal_only_as_text():
    tool, given = WorkflowTool(WORKFLOW), {"pattern": "a", "days": [None]}
    assert tool.definition.input_schema["properties"]["sum"]["type"] == "string"
    assert str(tool.read(given | {"sum": "0.10"})[0].sum) == "0.10"
    with pytest.raises(Exception, match="sum: .* a float is not exact"):
        tool.read(given | {"sum": 0.1})
