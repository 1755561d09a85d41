import pytest
from lsprotocol import types as lsp

from flowc.lsp.editor import Editor

SPEC = """\
workflowType: Conditional
inputs:
  ticket: {type: string, description: What the *customer* wrote.}
  tone: {enum: [warm, dry], default: warm}
task: "{{ inputs.ticket }}"
providers:
  local: {baseUrl: "http://localhost:11434/v1"}
mcpServers:
  - {name: git, command: git-server}
agents:
  - name: Classifier
    description: Sorts tickets.
    output:
      category: {enum: [billing, technical]}
      urgent: boolean
      orders:
        items:
          properties:
            id: integer
            buyer: {properties: {email: string}}
  - name: Billing
    prompt: BILLING
  - {name: Tech Desk, provider: local, mcpServers: [git]}
  - name: Writer
    prompt: WRITER
  - name: Editor
orchestration:
  startAgent: Classifier
  conditionalEdges:
    - from: Classifier
      routes:
        - {when: Classifier.category == "billing", to: Billing}
        - to: Tech Desk
  edges:
    - {from: [Billing, Tech Desk], to: Writer}
    - from: Writer
      to: Editor
"""


class Desk:
    """An editor with files open. In their text, `‸` is the cursor."""

    def __init__(self, folder):
        self.folder, self.editor = folder, Editor()

    def uri(self, name="job.yaml"):
        return (self.folder / name).as_uri()

    def open(self, text, name="job.yaml"):
        self.text = text.replace("‸", "")
        self.editor.write(self.uri(name), self.text, 1)
        lines = text.partition("‸")[0].split("\n")
        units = len(lines[-1].encode("utf-16-le")) // 2
        return self.uri(name), lsp.Position(len(lines) - 1, units)

    def news(self):
        return {
            n.uri.rpartition("/")[2]: n.diagnostics
            for n in self.editor.changed_diagnostics()
        }

    def offers(self, text, name="job.yaml"):
        return {i.label: i for i in self.editor.completion(*self.open(text, name))}

    def accept(self, text, label, name="job.yaml"):
        """The cursor's line once the offer is taken."""
        edit = self.offers(text, name)[label].text_edit
        before, _, after = self.split(self.text, edit.range)
        return (before + edit.new_text + after).strip()

    def hover(self, text):
        found = self.editor.hover(*self.open(text))
        return found and found.contents.value

    def definitions(self, text):
        """Each as its file's name and its line, with the range between `«` and `»`."""
        found = []
        for place in self.editor.definition(*self.open(text)):
            name = place.uri.rpartition("/")[2]
            whole = (
                self.text if name == "job.yaml" else (self.folder / name).read_text()
            )
            found.append(
                (name, "{}«{}»{}".format(*self.split(whole, place.range)).strip())
            )
        return found

    @staticmethod
    def split(text, span):
        assert span.start.line == span.end.line
        line = text.split("\n")[span.start.line].encode("utf-16-le")
        start, end = 2 * span.start.character, 2 * span.end.character
        return [
            p.decode("utf-16-le") for p in (line[:start], line[start:end], line[end:])
        ]


@pytest.fixture
def desk(tmp_path):
    return Desk(tmp_path)


@pytest.fixture
def spec():
    def edited(old="", new=""):
        assert old in SPEC
        return SPEC.replace(old, new, 1)

    return edited
