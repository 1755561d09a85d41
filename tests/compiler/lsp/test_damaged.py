"""Whatever is half typed, the server answers, and runs none of the user's code."""

import json
import random
from pathlib import Path

import pytest
import yaml
from lsprotocol import types as lsp

SPECS = sorted(
    path
    for path in (Path(__file__).parents[3] / "specs").glob("*.yaml")
    if not path.stem.endswith(".test")
)
SCRAPS = [*"\"'{}[]:,|.#&*-\\\t\n 🎉\0\u2028", "{{ ", "{% for x in ", " == '", "\r\n"]
ROUNDS = 10


def damaged(text, rng):
    """With the place of the last damage."""
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(len(text) + 1)
        line_end = text.find("\n", at) % (len(text) + 1)
        rest = rng.choice([at, at, at + rng.randint(1, 9), line_end, len(text)])
        scrap = rng.choice(["", *SCRAPS])
        text = text[:at] + scrap + text[rest:]
    return text, at + len(scrap)


@pytest.mark.parametrize("suffix", [".yaml", ".json"])
@pytest.mark.parametrize("path", SPECS, ids=lambda path: path.stem)
def test_damaged_examples(desk, path, suffix):
    rng, whole = random.Random(path.stem + suffix), path.read_text("utf-8")
    if suffix == ".json":
        whole = json.dumps(yaml.load(whole, yaml.CSafeLoader), indent=2)
    desk.folder, editor = path.parent, desk.editor
    for _ in range(ROUNDS):
        text, at = damaged(whole, rng)
        names = [
            i + 1 for i in range(len(text)) if text.startswith(("{{ ", "name: "), i - 6)
        ]
        for cursor in (at, rng.randint(0, len(text)), rng.choice(names or [0])):
            typed = f"{text[:cursor]}‸{text[cursor:]}"
            uri, position = desk.open(typed, f"damaged{suffix}")
            for item in editor.completion(uri, position):
                span = item.text_edit.range
                assert span.start.line == span.end.line == position.line
                assert span.start <= position <= span.end
            if hover := editor.hover(uri, position):
                assert hover.range.start <= position <= hover.range.end
        for news in editor.changed_diagnostics():
            assert all(p.range.start <= p.range.end for p in news.diagnostics)
    assert editor.completion(uri, lsp.Position(10**6, 10**6)) is not None


def test_user_code_is_never_imported(desk, monkeypatch):
    (desk.folder / "trap.py").write_text("open(__file__ + '.ran', 'w').close()")
    monkeypatch.syspath_prepend(desk.folder)
    text = """\
workflowType: Sequential
steps: [{name: F, function: "trap:f", output: {n: integer}}]
output: "{{ F.‸n }}"
"""
    assert list(desk.offers(text)) == ["n"]
    assert "integer" in desk.hover(text)
    assert desk.news() == {"job.yaml": []}
    assert not (desk.folder / "trap.py.ran").exists()
