"""Which files an endpoint can take, and how they are laid out beside a message's text."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby

from flowc_runtime.core.attachments import as_text, label
from flowc_runtime.core.effects import Message
from flowc_runtime.definitions.files import File
from flowc_runtime.providers.endpoints import Endpoint

IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")
"""All three APIs take these, and no others."""


def refusal(file: File, endpoint: Endpoint | None) -> str | None:
    """Why the file cannot be sent there, as far as that is known without asking."""
    if file.kind == "image" and file.media_type not in IMAGE_TYPES:
        return (
            f"{file.name} is {file.media_type}, and models take only PNG, JPEG, GIF "
            "and WebP images; convert it"
        )
    if file.kind == "pdf" and endpoint and endpoint.name == "ollama":
        return no_pdf(file, "Ollama")
    return None


def no_pdf(file: File, server: str) -> str:
    return f"{file.name} is a PDF, which {server} cannot read; give its pages as images"


def with_files_after_results(messages: list[Message]) -> Iterator[Message]:
    """Moves the files of a round's tool results into a message of the user's."""
    for is_result, group in groupby(messages, lambda message: message.role == "tool"):
        neighbours = list(group)
        if is_result and (files := tuple(f for m in neighbours for f in m.files)):
            yield from (replace(message, files=()) for message in neighbours)
            yield Message("user", "(From the tool results above.)", files=files)
        else:
            yield from neighbours


def parts(message: Message) -> Iterator[str | File]:
    """The texts, images and PDFs of a message. Models read files best before the question."""
    if message.role == "tool":  # Its text names them.
        yield message.content
        yield from message.files
        return
    for file in message.files:
        if file.kind == "text":
            yield as_text(file)
        else:
            yield from (label(file), file) if message.files[1:] else (file,)
    if message.content.strip():
        yield message.content


def data_url(file: File) -> str:
    return f"data:{file.media_type};base64,{file.base64}"


def pdf_name(file: File) -> str:
    """For a server that tells a file's kind by its name."""
    return file.name if file.name.lower().endswith(".pdf") else f"{file.name}.pdf"
