"""A tool's result as a model gets it: text, and the images and PDFs that it names."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from flowc_runtime.core.attachments import as_text, label
from flowc_runtime.core.effects import ToolOutput
from flowc_runtime.definitions.files import File, each_file
from flowc_runtime.definitions.values import text


class ReturnedFiles:
    """Collects the files of one result."""

    def __init__(self) -> None:
        self._files: list[File] = []

    def add(self, file: File) -> str:
        """Gives what stands for it in the text. A text file can be cut and paged there."""
        if file.kind == "text":
            return as_text(file)
        self._files.append(file)
        return label(file)

    def output(self, words: str) -> ToolOutput:
        if not self._files:
            return words
        return {"text": words, "files": [file.reference() for file in self._files]}


def output_of(data: Any) -> ToolOutput:
    """For the JSON data that a Python tool or a delegate gave."""
    returned = ReturnedFiles()
    return returned.output(text(each_file(returned.add, data)))


def text_of(output: ToolOutput) -> str:
    return output if isinstance(output, str) else output["text"]


def with_text(output: ToolOutput, change: Callable[[str], str]) -> ToolOutput:
    if isinstance(output, str):
        return change(output)
    return {"text": change(output["text"]), "files": output["files"]}
