import pytest
from mcp import types
from pydantic import TypeAdapter

from flowc_runtime.definitions.tool_schemas import parse_nested_json, wire_schema
from flowc_runtime.tools.mcp.content import result_output
from flowc_runtime.tools.names import wire_names

TEXT, NUMBER = {"type": "string"}, {"type": "number"}


def as_field(schema):
    return wire_schema({"properties": {"x": schema}})["properties"]["x"]


def of_type(shape):
    return as_field(TypeAdapter(shape).json_schema())


def test_every_array_has_items():
    pair = {"type": "array", "items": NUMBER, "minItems": 2, "maxItems": 2}
    assert of_type(tuple[float, float]) == pair
    assert of_type(list[tuple[float, float]] | None)["anyOf"][0]["items"] == pair
    assert as_field({"type": ["array", "null"]})["items"] == {}
    older = as_field({"type": "array", "items": [TEXT, NUMBER]})
    for mixed in (of_type(tuple[str, float]), older):
        assert mixed["items"] == {"anyOf": [TEXT, NUMBER]}
        assert mixed["description"].endswith('[{"type": "string"}, {"type": "number"}]')


@pytest.mark.parametrize("key", ["anyOf", "oneOf"])
def test_alternatives_at_the_top_become_one_object(key):
    by_id = {"properties": {"kind": TEXT, "id": NUMBER}, "required": ["kind", "id"]}
    by_name = {"properties": {"kind": TEXT, "id": TEXT}, "required": ["kind"]}
    whole = {key: [{"$ref": "#/$defs/ById"}, by_name], "$defs": {"ById": by_id}}
    schema = wire_schema(whole)
    assert key in schema.pop("description")
    assert schema == {
        "type": "object",
        "properties": {"kind": TEXT, "id": {"anyOf": [NUMBER, TEXT]}},
        "required": ["kind"],
    }


def test_parts_at_the_top_are_joined():
    parts = [{"properties": {name: TEXT}, "required": [name]} for name in "ab"]
    schema = wire_schema({"allOf": parts, "not": {"required": ["c"]}})
    assert list(schema["properties"]) == schema["required"] == ["a", "b"]
    assert not {"allOf", "not"} & schema.keys()


def test_a_definition_used_often_keeps_its_values():
    fields = {f"f{n}": {"$ref": "#/$defs/Size"} for n in range(300)}
    schema = wire_schema({"properties": fields, "$defs": {"Size": {"enum": ["s"]}}})
    assert schema["properties"]["f299"] == {"enum": ["s"]}


def test_a_name_never_starts_with_a_digit():
    names = wire_names([], [("s", "3d.view"), ("1", "x"), ("2", "x")])
    assert names == ["_3d_view", "_1_x", "_2_x"]


@pytest.mark.parametrize(
    "shape, sent, meant",
    [
        (list[int], "[1]", [1]),
        (dict[str, list[int]] | None, '{"a": "[1]"}', {"a": [1]}),
        (list[dict[str, str]], ['{"a": "[1]"}'], [{"a": "[1]"}]),
        (list[int] | str, "[1]", "[1]"),
        (object, "[1]", "[1]"),
        (list[int], "{}", "{}"),
        (list[float], "[NaN]", "[NaN]"),
    ],
)
def test_json_text_is_read_only_where_no_text_is_allowed(shape, sent, meant):
    assert parse_nested_json(sent, of_type(shape)) == meant


@pytest.mark.parametrize(
    "blocks, data, is_same",
    [
        (['{\n "b": 2, "a": 1}'], {"a": 1, "b": 2}, True),
        (["42"], {"result": 42}, True),
        (["a", '{"n": 1}'], {"result": ["a", {"n": 1}]}, True),
        (["the file"], {"content": "the file"}, True),
        (["Order 1042 found"], {"amount": 10, "items": 42}, False),
        (["42"], {"balance": 42}, False),
        (["Done"], {"refund": None, "errors": []}, False),
        (['{"paid": 1}'], {"paid": True}, False),
        ([], {"result": []}, False),
    ],
)
def test_a_structured_result_is_dropped_only_if_the_text_is_it(blocks, data, is_same):
    content = [types.TextContent(text=block) for block in blocks]
    said = result_output(types.CallToolResult(content=content, structured_content=data))
    assert (said == "\n".join(blocks)) == is_same
