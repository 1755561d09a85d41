"""Where in a run something happens, whatever the timing."""

from __future__ import annotations

import re
from typing import NamedTuple


class Place(NamedTuple):
    key: str = ""
    """Such as `Triage#1/Writer#2[0]~1`: steps with their visit, item and attempt."""
    path: tuple[str, ...] = ()
    """The steps' names, from the outermost workflow inwards."""

    @property
    def label(self) -> str:
        return "/".join(self.path)

    @property
    def item_number(self) -> int:
        """For the place of an item, counted from 1."""
        return int(self.key.rpartition("[")[2].rstrip("]")) + 1

    def step(self, name: str, visit: int) -> Place:
        plain = re.sub(r"[%/#:]", lambda found: f"%{ord(found[0]):02X}", name)
        outer = f"{self.key}/" if self.key else ""
        return Place(f"{outer}{plain}#{visit}", (*self.path, name))

    def item(self, index: int) -> Place:
        return Place(f"{self.key}[{index}]", self.path)

    def attempt(self, number: int) -> Place:
        return Place(f"{self.key}~{number}", self.path) if number else self


def is_within(key: str, scope: str) -> bool:
    """Whether `key` is `scope` or lies inside it. `A#10` is not inside `A#1`."""
    rest = key.removeprefix(scope)
    return not scope or (rest != key and rest[:1] in ("", "/", ":", "[", "~"))
