import pytest

SUB = """\
workflowType: Sequential
inputs: {topic: string}
agents: [{name: A, output: {score: number}}]
"""
INCLUDER = """\
workflowType: Sequential
steps:
  - {name: Sub, workflow: sub.yaml, with: {topic: x}}
output: "{{ Sub.score }}"
"""


@pytest.mark.parametrize(
    ("template", "signature", "declared"),
    [
        ("{{ Bil‸ling }}", "(agent) Billing: string", "- name: «Billing»"),
        ("{{ Billing‸ }}", "(agent) Billing: string", "- name: «Billing»"),
        (
            "{{ steps['Te‸ch Desk'] }}",
            "(agent) Tech Desk: string",
            "- {name: «Tech Desk», ",
        ),
        ("{{ visits.‸Billing }}", "visits.Billing: integer", "- name: «Billing»"),
        ("{{ Classifier.‸urgent", "(field) urgent: boolean", "«urgent»: boolean"),
        ("{{ inputs.t‸one }}", '(input) tone: "warm" | "dry" = "warm"', "«tone»: "),
        (
            "{{ Classifier.orders[0].buyer.e‸mail }}",
            "(field) email: string",
            "buyer: {properties: {«email»",
        ),
        (
            "{% for o in Classifier.orders %}{{ ‸o.id }}",
            "o: {\n  id: integer",
            'prompt: "{% for «o» in',
        ),
        ("{{ ta‸sk }}", "task: string", "«task»: "),
    ],
)
@pytest.mark.parametrize("closing", ['"', ""])
def test_in_a_template(desk, spec, template, signature, declared, closing):
    text = spec("WRITER", f'"{template}{closing}')
    assert desk.hover(text).startswith(f"```\n{signature}")
    [(_, line)] = desk.definitions(text)
    assert line.startswith(declared)


@pytest.mark.parametrize(
    ("word", "signature", "declared"),
    [
        ("to: Edi‸tor", "(agent) Editor: string", "- name: «Editor»"),
        ("provider: lo‸cal", "(provider) local", "«local»: "),
        ("[g‸it]", "(MCP server) git", "- {name: «git», "),
        (
            "Classifier.cat‸egory",
            '(field) category: "billing" | "technical"',
            "«category»",
        ),
        ("‸id: integer", "(field) id: integer", "«id»: integer"),
    ],
)
def test_elsewhere_below_a_broken_line(desk, spec, word, signature, declared):
    text = spec(word.replace("‸", ""), word).replace('ticket }}"', "ticket")
    assert desk.hover(text) == f"```\n{signature}\n```"
    [(_, line)] = desk.definitions(text)
    assert line.startswith(declared)


def test_previous_leads_to_each_step_before(desk, spec):
    found = desk.definitions(spec("WRITER", "a {{ pre‸vious }}"))
    assert ["«Billing»" in found[0][1], "«Tech Desk»" in found[1][1]] == [True, True]


def test_a_description_stays_text(desk, spec):
    shown = desk.hover(spec("inputs.ticket", "inputs.tic‸ket"))
    assert shown.endswith("```\nWhat the \\*customer\\* wrote.")


def test_prose_is_no_symbol(desk, spec):
    assert desk.hover(spec("WRITER", "Ask Bil‸ling")) is None
    assert desk.hover(spec("WRITER", "a {{ 'Bil‸ling' }}")) is None


def test_across_files(desk):
    (desk.folder / "sub.yaml").write_text(SUB)

    def at(word):
        return INCLUDER.replace(word.replace("‸", ""), word)

    assert desk.definitions(at("sub.y‸aml")) == [
        ("sub.yaml", "«»workflowType: Sequential")
    ]
    assert "result: {\n  score: number\n}" in desk.hover(at("sub.y‸aml"))
    assert desk.definitions(at("to‸pic")) == [("sub.yaml", "inputs: {«topic»: string}")]
    [(name, line)] = desk.definitions(at("sc‸ore"))
    assert name == "sub.yaml" and "«score»" in line


def test_a_step_shows_the_most_that_it_can_cost(desk):
    text = """\
workflowType: Sequential
prices: {m: {input: 0, output: 1000}}
agents: [{name: Rea‸der, modelId: m, maxOutputTokens: 100, output: {n: integer}}]
"""
    said = "1 to 3 (1 answer + 2 repairs). It costs at most $0.30."
    assert desk.hover(text).endswith(said)
    unbounded = desk.hover(text.replace("maxOutputTokens: 100, ", ""))
    assert unbounded.endswith("may be any length: set maxOutputTokens.")
