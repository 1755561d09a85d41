"""A prompt file is checked and completed as a part of the spec that names it."""

import pytest

PROMPT = "prompts/writer.md"


@pytest.fixture
def filed(desk, spec):
    text = spec("prompt: WRITER", f"prompt: {{file: {PROMPT}}}")
    (desk.folder / "job.yaml").write_text(text)
    (desk.folder / "prompts").mkdir()
    (desk.folder / PROMPT).write_text("Write.")
    return text


def test_a_mistake_shows_in_the_file_and_on_its_path(desk, filed):
    desk.open("Dear customer,\n{{ Classifier.urgnt }}", PROMPT)
    (alone,) = desk.news()["writer.md"]
    assert (alone.code, alone.range.start.line) == ("unknown-field", 1)
    desk.open(filed)
    (shown,) = [d for d in desk.news()["job.yaml"] if d.code == "unknown-field"]
    assert desk.split(filed, shown.range)[1] == PROMPT
    desk.open("{{ Classifier.urgent }}", PROMPT)
    news = desk.news()
    assert not news["writer.md"] and not [
        d for d in news["job.yaml"] if d.severity == 1
    ]


def test_completion_knows_the_step(desk, filed):
    offers = desk.offers("Hello.\n{{ ‸", PROMPT)
    assert "Classifier" in offers and "Editor" not in offers
    assert (
        desk.accept("é {{ Classifier.ur‸ }}", "urgent", PROMPT)
        == "é {{ Classifier.urgent }}"
    )
    assert not desk.offers("Plain ‸", PROMPT)


def test_hover_and_definition_lead_out_of_the_file(desk, filed):
    place = desk.open("Hello.\n{{ Classifier.ur‸gent }}", PROMPT)
    assert "urgent: boolean" in desk.editor.hover(*place).contents.value
    (declared,) = desk.editor.definition(*place)
    assert (
        declared.uri == desk.uri() and desk.split(filed, declared.range)[1] == "urgent"
    )


def test_the_path_leads_into_the_file(desk, filed):
    at_path = filed.replace("writer.md", "wri‸ter.md")
    (found,) = desk.editor.definition(*desk.open(at_path))
    assert found.uri == desk.uri(PROMPT) and "Write." in desk.hover(at_path)


def test_any_other_markdown_file_is_left_alone(desk, filed):
    assert not desk.offers("{{ ‸", "prompts/notes.md") and not desk.news()


def test_attach_and_a_validators_arguments_are_completed(desk, spec):
    for key in (
        "attach: [inputs.‸]",
        'validate: {use: "a:b", with: {x: "{{ inputs.‸ }}"}}',
    ):
        assert "ticket" in desk.offers(spec("prompt: WRITER", key))
