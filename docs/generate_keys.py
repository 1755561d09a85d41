"""Writes reference/keys.md from the schemas. Run it after you change one."""

from __future__ import annotations

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

Node = dict[str, Any]

DOCS = Path(__file__).parent
PAGE = DOCS / "reference" / "keys.md"

INTRODUCTION = """\
<!-- Generated from schema/ by `python docs/generate_keys.py`. Edit the schemas, not this page. -->

# Keys

This page lists every key of a spec and of an eval file. Your [editor](../guides/editors.md) shows the same
descriptions as you type. For examples, start with [agents and steps](../guides/agents.md).
"""

# Keys that several sections share are described in the first, so agents come early.
FIRST = ["agents", "steps", "orchestration"]
# Mappings that occur under several keys, by their names in `$defs`.
TITLES = {
    "typeDetails": "Types",
    "promptFile": "Prompt files",
    "role": "Research roles",
}
KINDS = {"string": "text", "array": "list", "object": "mapping"}


class Reference:
    """The sections for one schema: one for each mapping that has fixed keys."""

    def __init__(self, name: str) -> None:
        text = (DOCS.parent / "schema" / name).read_text("utf-8")
        self.root: Node = json.loads(text)
        self.definitions: dict[str, Node] = self.root.get("$defs", {})
        self.titles = {
            id(node): TITLES[name]
            for name, node in self.definitions.items()
            if name in TITLES
        }
        self.written: set[int] = set()
        self.described: set[str] = set()

    def target(self, node: Node) -> Node:
        return self.definitions.get(node.get("$ref", "").rpartition("/")[2], {})

    def forms(self, node: Node) -> Iterator[Node]:
        """The alternatives that a value may match."""
        if "$ref" in node:
            yield from self.forms(self.target(node))
        elif "anyOf" in node:
            for option in node["anyOf"]:
                yield from self.forms(option)
        else:
            yield node

    def parts(self, node: Node) -> Iterator[Node]:
        """Those alternatives, and the ones for a list's items or a mapping's values."""
        for form in self.forms(node):
            yield form
            inner = form.get("items") or form.get("additionalProperties")
            if isinstance(inner, dict):
                yield from self.forms(inner)

    def kind(self, node: Node) -> str:
        kinds = []
        for form in self.forms(node):
            types = form.get("type", "any")
            first = types[0] if isinstance(types, list) else types
            kind: str = KINDS.get(first) or first
            if "maximum" in form:
                kind += f", {form['minimum']} to {form['maximum']}"
            kinds.append(kind)
        return " or ".join(dict.fromkeys(kinds))

    def choices(self, node: Node) -> Iterator[str]:
        for form in self.parts(node):
            if "enumDescriptions" in form:
                for value, meaning in zip(form["enum"], form["enumDescriptions"]):
                    yield f"<br>`{value}`: {meaning}"
            elif "enum" in form:
                yield f" Write {' or '.join(f'`{v}`' for v in form['enum'])}."

    def row(self, key: str, node: Node, required: bool) -> str:
        facts = self.target(node) | node
        meaning = facts["description"]
        # The names of types are listed once, under `type`.
        if self.definitions.get("typeDetails", {}) not in list(self.parts(node)):
            meaning += "".join(dict.fromkeys(self.choices(node)))
        default = "required" if required else ""
        if "default" in facts:
            default = "`" + json.dumps(facts["default"]).strip('"') + "`"
        cells = [f"`{key}`", self.kind(node), default, meaning]
        return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"

    def section(self, mapping: Node, title: str, path: str = "") -> Iterator[str]:
        self.written.add(id(mapping))
        keys: dict[str, Node] = mapping["properties"]
        rows, shared = [], []
        for key, node in keys.items():
            if list(node) == ["$ref"]:
                if node["$ref"] in self.described:
                    shared.append(f"`{key}`")
                    continue
                self.described.add(node["$ref"])
            rows.append(self.row(key, node, key in mapping.get("required", [])))

        yield f"## {title}\n"
        if rows:
            header = ["| Key | Type | Default | Meaning |", "| --- | --- | --- | --- |"]
            yield "\n".join([*header, *rows]) + "\n"
        if shared:
            takes = "also takes" if rows else "takes"
            yield f"It {takes} these keys, described above: {', '.join(shared)}.\n"

        for key in dict.fromkeys([*(key for key in FIRST if key in keys), *keys]):
            for part in self.parts(keys[key]):
                if "properties" in part and id(part) not in self.written:
                    title = self.titles.get(id(part), f"`{path}{key}`")
                    yield from self.section(part, title, f"{path}{key}.")


def page() -> str:
    spec, evaluation = Reference("workflow.schema.json"), Reference("eval.schema.json")
    sections = [
        *spec.section(spec.root, "Top level"),
        *evaluation.section(evaluation.root, "Eval files"),
    ]
    return "\n".join([INTRODUCTION, *sections])


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8", newline="\n")
