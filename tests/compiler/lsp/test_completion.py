import json

import pytest
import yaml

from flowc.ir.filters import FILTERS
from flowc.lsp.completion import complete
from flowc.source import Source

FIELDS = ["category", "urgent", "orders"]
STEPS = ["Classifier", "Billing", "Tech Desk", "Writer", "Editor"]
ROUTE = '{when: Classifier.category == "billing", to: Billing}'
INCLUDER = """\
workflowType: Sequential
steps:
  - name: Sub
    workflow: sub.yaml
    with:WITH
"""


@pytest.mark.parametrize(
    "written",
    [
        '"{{ Classifier.‸ }}"',
        "'It''s {{ Classifier.u‸ }}'",
        "Say {{ Classifier.‸ }}",
        "|\n      One 🎉\n        {{ Classifier.‸ }}\n      Two",
        ">-\n      One\n      two {{\n      Classifier.‸",
        '"One\\n\n      \\"two\\" {{ Classifier.‸"',
        '"{{ Classifier.‸',
        "'{{ Classifier.‸",
        "{{ Classifier.‸",
        "{{ Classifier.‸ }}",
        '"{{ task and {{ Classifier.‸"',
        '"{% if not Classifier.‸"',
        "\"{{ '}}' ~ Classifier.‸\"",
        "\"{{ steps['Classifier'].‸ }}\"",
        '"{{ previous.‸ }}"',
    ],
)
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_fields_in_every_style_finished_or_not(desk, spec, written, line_end):
    text = spec("BILLING", written).replace("\n", line_end)
    assert list(desk.offers(text)) == FIELDS


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        ("{{ inputs.‸", "ticket tone"),
        ("{{ Classifier.orders[0].‸", "id buyer"),
        ("{{ (Classifier.orders | first).buyer.‸", "email"),
        ("{% for o in Classifier.orders %}{{ o.buyer.‸", "email"),
        (
            "{%- for o in Classifier.orders -%}{{ loop.‸",
            "index index0 first last length",
        ),
        ("{% for o in Classifier.orders %}{% endfor %}{{ o.‸", ""),
        ("{{ Classifier.orders.‸", ""),
        ("{{ Classifier.urgent | ‸", "default tojson"),
        (
            "{{ task | upper | ‸",
            "default length lower upper trim first last tojson replace list",
        ),
        ("{{ Classifier.orders | sort(attribute='‸", "id buyer"),
        ("{{ Classifier.orders[1:] | selectattr('‸", "id buyer"),
        ("{{ (Classifier.orders | max(attribute='id')).‸", "id buyer"),
        ("{{ {'a': task, 'b': 1}.‸", "a b"),
        (
            "{{ Classifier.orders | ‸",
            "default join length first last tojson sum min max sort unique map selectattr rejectattr list",
        ),
        ("{{ Classifier.category == ‸", "billing technical"),
        ("{{ 1 if inputs.tone != 'w‸", "warm dry"),
        ("{{ inputs.tone not in ['warm', ‸", "dry"),
        ("{{ Classifier.urgent == ‸", "true false"),
        ("{{ Billing is ‸", "defined"),
        ("{{ steps.‸", "Classifier Billing"),
        ("{{ visits.‸", "Classifier Billing Writer Editor"),
        ("{% end‸", "if elif else endif for endfor raw"),
        ("{{ task }} Classifier.‸", ""),
        ("{% raw %}{{ Classifier.‸", ""),
        ("{{ 'Classifier.‸", ""),
        ("{{ task ‸", ""),
    ],
)
def test_what_comes_next(desk, spec, template, expected):
    assert list(desk.offers(spec("WRITER", f'"{template}"'))) == expected.split()


def test_only_steps_that_can_be_read(desk, spec):
    common = {"inputs", "task", "previous", "steps", "visits", "Classifier"}
    assert set(desk.offers(spec("BILLING", '"{{ ‸'))) == common
    offers = desk.offers(spec("WRITER", "Say {{ ‸"))
    assert set(offers) == common | {"Billing", 'steps["Tech Desk"]'}
    assert offers["Billing"].detail == "string (agent), may be undefined"
    assert "undefined" not in offers["Classifier"].detail
    assert list(desk.offers(spec("{{ inputs.ticket }}", "{{ ‸"))) == ["inputs"]


def test_a_parallel_step_is_not_offered(desk):
    text = """\
workflowType: Concurrent
agents: [{name: A}, {name: B, prompt: "{{ ‸"}]
orchestration: {concurrent: {participantAgents: [A, B]}}
"""
    assert not {"A", "B"} & set(desk.offers(text))
    assert {"A", "B"} <= set(desk.offers(text.replace("{{ ‸", "x") + "output: x {{ ‸"))


def test_item(desk, spec):
    each = "\n    forEach: Classifier.orders"
    assert list(desk.offers(spec("BILLING", '"{{ item.‸' + each))) == ["id", "buyer"]
    assert "item" in desk.offers(spec("BILLING", '"{{ ‸"' + each))
    assert list(desk.offers(spec("BILLING", "x\n    forEach: previous.‸"))) == FIELDS


@pytest.mark.parametrize(
    "route",
    [
        "{when: Classifier.‸, to: Billing}",
        "{when: Classifier.‸}",
        "{when: previous.‸",
        '{when: "Classifier.‸',
        "when: Classifier.‸",
        "to: Billing\n          when: task == 'x' or Classifier.‸",
    ],
)
def test_conditions(desk, spec, route):
    assert list(desk.offers(spec(ROUTE, route))) == FIELDS


def test_with_other_lines_broken_too(desk, spec):
    text = spec("BILLING", '"{{ previous.‸').replace("[git]}", "[git")
    text = text.replace("to: Editor", "to: 'Edi").replace("  - name: Editor", "  @ ]")
    assert list(desk.offers(text)) == FIELDS
    later = desk.offers(text.replace("previous.", ""))
    assert "Classifier" in later and not {"Billing", "Writer"} & set(later)


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("startAgent: Classifier", "startAgent: ‸", STEPS),
        ("to: Editor", "to: ‸", [*STEPS, "$end"]),
        ("to: Editor", "to: [Editor, ‸", [*STEPS[:-1], "$end"]),
        ("from: Writer", 'FROM: "Wr‸', STEPS),
        ("to: Billing}", "to: ‸", [*STEPS, "$end"]),
        ("Tech Desk], to: Writer}", "‸", ["Classifier", *STEPS[2:]]),
        ("routes:", "toOptions:\n        - ‸\n      routes:", [*STEPS, "$end"]),
        (
            "routes:",
            "toOptions: [Editor]\n      parameters: {keywords: {a: ‸}}\n      routes:",
            ["Editor"],
        ),
        (
            "routes:",
            "toOptions: [Editor]\n      parameters: {default: ‸}\n      routes:",
            ["Editor"],
        ),
        ("  edges:", "  concurrent: {participantAgents: [‸]}\n  edges:", STEPS),
        ("agents:", "outputFrom: [‸\nagents:", STEPS),
        ("provider: local", "provider: ‸", ["local"]),
        ("[git]}", "[‸", ["git"]),
        ("Sorts tickets.", "{{ ‸ }}", []),
        ("agents:", "# to: ‸\nagents:", []),
    ],
)
def test_names(desk, spec, old, new, expected):
    assert list(desk.offers(spec(old, new))) == expected


@pytest.mark.parametrize(
    ("old", "new", "label", "line"),
    [
        ("to: Editor", "to: Tech D‸", "Tech Desk", "to: Tech Desk"),
        ("to: Editor", "to: '$e‸n'", "$end", "to: '$end'"),
        ("agents:", "outputFrom: ‸\nagents:", "Writer", "outputFrom: [Writer]"),
        (
            "WRITER",
            "🎉 {{ Classifier.ur‸g }}",
            "urgent",
            "prompt: 🎉 {{ Classifier.urgent }}",
        ),
        (
            "WRITER",
            '"{{ Te‸ }}"',
            "steps['Tech Desk']",
            "prompt: \"{{ steps['Tech Desk'] }}\"",
        ),
        (
            "WRITER",
            'a {{ steps["Tech ‸"] }}',
            "Tech Desk",
            'prompt: a {{ steps["Tech Desk"] }}',
        ),
        (
            "WRITER",
            '"{{ inputs.tone == \\"w‸\\" }}"',
            "warm",
            'prompt: "{{ inputs.tone == \\"warm\\" }}"',
        ),
        (
            "WRITER",
            "'{{ inputs.tone == ‸ }}'",
            "dry",
            "prompt: '{{ inputs.tone == \"dry\" }}'",
        ),
    ],
)
def test_what_is_inserted(desk, spec, old, new, label, line):
    assert desk.accept(spec(old, new), label) == line


def test_a_name_that_yaml_would_misread_is_quoted(desk, spec):
    text = spec("to: Editor", "to: ‸").replace("name: Editor", "name: 'a: b, #c'")
    assert desk.accept(text, "a: b, #c") == 'to: "a: b, #c"'


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ('"BILLING"', '"\\"\\u00e9\\n {{ Classifier.‸ }}"', FIELDS),
        ('"BILLING"', '"{{ Classifier.‸', FIELDS),
        ('"startAgent": "Classifier"', '"startAgent": ‸', STEPS),
        ('"startAgent": "Classifier"', '"startAgent": "Cl‸', STEPS),
        ('"provider": "local",', '"provider": "‸"', ["local"]),
    ],
)
def test_json(desk, spec, indent, old, new, expected):
    text = json.dumps(yaml.safe_load(spec()), indent=indent).replace(old, new)
    assert list(desk.offers(text, "job.json")) == expected
    cut = text[: text.index("‸") + 1]
    assert set(desk.offers(cut, "job.json")) == set(expected)


def test_json_with_a_brace_left_open(desk):
    text = """{"workflowType": "Sequential", "agents": [{"name": "A"}, {"name": "B"}],
  "orchestration": {"edges": [
    {"from": "A", "to": ‸
    {"from": "B", "to": "$end"}
  ]}}"""
    assert desk.accept(text, "B", "job.json") == '{"from": "A", "to": "B"'


@pytest.mark.parametrize(
    ("written", "label", "others", "line"),
    [
        ("\n      ‸", "ticket", ["tone"], "ticket:"),
        ("\n      tone: dry\n      t‸", "ticket", [], "ticket:"),
        ("\n      to‸: dry", "tone", ["ticket"], "tone: dry"),
        (" {ticket: x, ‸", "tone", [], "with: {ticket: x, tone:"),
        ("\n      tone: ‸", "dry", ["warm"], "tone: dry"),
    ],
)
def test_inputs_of_a_sub_workflow_that_has_errors(
    desk, spec, written, label, others, line
):
    desk.open(spec("WRITER", "'{{ nobody }}'"), "sub.yaml")
    text = INCLUDER.replace("WITH", written)
    assert set(desk.offers(text)) == {label, *others}
    assert desk.accept(text, label) == line


def test_a_filter_comes_with_its_help():
    text = 'agents:\n  - name: A\n    instructions: "{{ task | '
    found = complete(Source("job.yaml", text), len(text), read=None).suggestions
    abouts = {one.label: one.about for one in found}
    assert abouts["trim"] == FILTERS["trim"].help and all(abouts.values())


def test_delegates_and_what_they_can_read(desk):
    head = "workflowType: Sequential\ninputs: {id: integer}\nagents:\n"
    assert list(
        desk.offers(head + "  - {name: A, delegates: [‸]}\n  - {name: B}\n")
    ) == ["B"]
    head += "  - {name: A, delegates: [B]}\n  - name: B\n"
    assert list(desk.offers(head + '    prompt: "{{ ‸ }}"\n')) == ["inputs", "request"]
    plugin = '    plugins: [{use: "a:b", with: {c: "{{ inputs.‸ }}"}}]\n'
    assert list(desk.offers(head + plugin)) == ["id"]
