"""The Python objects that a spec names."""

from __future__ import annotations

import keyword
import unicodedata
from dataclasses import dataclass

RUNTIME = "flowc_runtime"
PLUGINS = "flowc_runtime.plugins"


@dataclass(frozen=True)
class Import:
    module: str
    name: str

    def __str__(self) -> str:
        return f"{self.module}:{self.name}"


def is_plain_name(name: str) -> bool:
    """Whether Python reads it as an identifier, and as just that one."""
    stable = unicodedata.normalize("NFKC", name) == name and not name.startswith("__")
    return name.isidentifier() and stable and not keyword.iskeyword(name)
