"""What the HTML pages of `flowc report` and `flowc eval` share."""

from __future__ import annotations

import base64
import hashlib
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from flowc.project.loading import BadUse
from flowc.project.writing import write_atomically


class Asset(NamedTuple):
    """Our own style or script, with the hash by which the page's policy allows it."""

    text: Markup
    hash: str


def asset(name: str) -> Asset:
    text = files("flowc_templates").joinpath(name).read_text("utf-8")
    digest = base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
    return Asset(Markup(text), f"sha256-{digest}")


def html_environment() -> Environment:
    return Environment(
        loader=PackageLoader("flowc_templates", ""),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )


def may_replace(target: Path, mark: str) -> bool:
    """Whether it is missing, empty, or an earlier page, which starts with the mark."""
    try:
        if not target.is_file():
            return not target.exists()
        with target.open(encoding="utf-8", errors="replace") as file:
            return file.read(len(mark)) in ("", mark)
    except OSError as error:
        raise BadUse(f"cannot write {target}: {error.strerror}.") from None


def write_page(target: Path, html: str) -> None:
    """Only its owner can read it, as it holds prompts and answers."""
    try:
        write_atomically(target, html, private=True)
    except OSError as error:
        raise BadUse(f"cannot write {target}: {error.strerror}.") from None
