import pytest

COMMON = """\
types:
  Line: {properties: {amount: decimal}}
  Invoice:
    description: A bill.
    properties: {number: string, due: date?, lines: [Line]}
  Tone: {enum: [dry, warm]}
"""
SPEC = """\
workflowType: Conditional
imports: [common.yaml]
types:
  Unreadable: {properties: {reason: string}}
  Reading: {oneOf: [Invoice, Unreadable]}
inputs: {earlier: Invoice?}
agents:
  - {name: Reader, output: Reading}
  - {name: Clerk, prompt: "{{ Reader.lines[0].amount }}"}
orchestration:
  startAgent: Reader
  conditionalEdges:
    - from: Reader
      routes:
        - {when: Reader is Invoice, to: Clerk}
        - {to: $end}
"""


@pytest.fixture(autouse=True)
def common(desk):
    (desk.folder / "common.yaml").write_text(COMMON)


ALL = ["Line", "Invoice", "Tone", "Unreadable", "Reading"]


@pytest.mark.parametrize(
    "old, new, offered",
    [
        ("output: Reading", "output: ‸", ALL),
        ("output: Reading", "output: [In‸]", ALL),
        ("earlier: Invoice?", "earlier: {type: ‸}", ALL),
        ("earlier: Invoice?", "earlier: {type: string, description: ‸}", []),
        ("[Invoice, Unreadable]", "[Invoice, ‸]", ["Line", "Unreadable"]),
        ("Reader is Invoice", "Reader is ‸", ["Invoice", "Unreadable", "defined"]),
        ("Reader.lines[0].amount", "Reader.‸", ["number", "due", "lines"]),
    ],
)
def test_completion(desk, old, new, offered):
    assert list(desk.offers(SPEC.replace(old, new))) == offered


@pytest.mark.parametrize(
    "old, new, file, line",
    [
        ("Invoice?", "Inv‸oice?", "common.yaml", "«Invoice»:"),
        ("[Invoice,", "[Inv‸oice,", "common.yaml", "«Invoice»:"),
        ("is Invoice", "is Inv‸oice", "common.yaml", "«Invoice»:"),
        (
            ".amount",
            ".am‸ount",
            "common.yaml",
            "Line: {properties: {«amount»: decimal}}",
        ),
        ("common.yaml", "com‸mon.yaml", "common.yaml", "«»types:"),
        (
            ": Reading",
            ": Rea‸ding",
            "job.yaml",
            "«Reading»: {oneOf: [Invoice, Unreadable]}",
        ),
    ],
)
def test_definition(desk, old, new, file, line):
    assert desk.definitions(SPEC.replace(old, new)) == [(file, line)]


def test_hover(desk):
    said = desk.hover(SPEC.replace("Invoice?", "Inv‸oice?"))
    assert "(type) Invoice: {\n  number: string\n  due: date?\n  lines: [Line {" in said
    assert said.endswith("A bill.")
    assert "Reader: Invoice | Unreadable" in desk.hover(
        SPEC.replace("from: Re", "from: ‸Re")
    )


def test_an_imported_file_is_served_and_its_mistakes_show_in_the_spec(desk):
    desk.open(SPEC)
    assert desk.news() == {"job.yaml": []}
    desk.open(COMMON.replace("[Line]", "[Lnie]"), "common.yaml")
    news = desk.news()
    assert [d.message for d in news["common.yaml"]] == [
        "`Lnie` is not a type\nDid you mean `Line`?"
    ]
    (echo,) = news["job.yaml"]
    assert echo.range.start.line == 1 and echo.message.startswith("common.yaml:5: ")
    offers = desk.offers(COMMON.replace("[Line]", "[‸]"), "common.yaml")
    assert list(offers) == ["Line", "Tone"]
