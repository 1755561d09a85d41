"""Tool names that every provider accepts."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence

from flowc_runtime.core.digests import digest
from flowc_runtime.definitions.tool_names import LONGEST_TOOL_NAME

Origin = tuple[str, str]
"""A tool's plugin or server, and its own name there."""

SANDBOX_TOOL: Origin = ("sandbox", "code_interpreter")


def wire_names(local: Sequence[Origin], remote: Sequence[Origin]) -> list[str]:
    """A tool keeps its name, unless it must be told from another by its owner's."""
    among_local = Counter(_safe(name) for _, name in local)
    among_all = among_local + Counter(_safe(name) for _, name in remote)
    names: dict[str, None] = {}
    for origins, uses in ((local, among_local), (remote, among_all)):
        for owner, own in origins:
            name = _safe(own if uses[_safe(own)] == 1 else f"{owner}_{own}")
            while not name or name in names or len(name) > LONGEST_TOOL_NAME:
                suffix = digest(ascii((owner, own, name)))[:8]
                name = f"{name[: LONGEST_TOOL_NAME - 9]}_{suffix}"
            names[name] = None
    return list(names)


def _safe(name: str) -> str:
    """Gemini also wants a letter or `_` first."""
    return re.sub(r"[^A-Za-z0-9_-]|^(?=[0-9-])", "_", name)
