"""The shapes with which the page draws a path."""

from __future__ import annotations

import math
import textwrap
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

from flowc.diagnostics import clipped, counted
from flowc.project.rendering import cells
from flowc.project.visits import Visit
from flowc.report.layout import Box, Link, lay_out
from flowc.report.paths import END, START, Path
from flowc.report.timeline import Row

_LETTER = 7.3
"""The width of a letter of the graph's monospaced font, or a little more."""
_LABEL_LETTER = 6.1
_HEIGHT, _GAP = 28, 6
_MOST_ABREAST = 5
_GRID_WIDTH = 330
_WORST_FIRST = ("failed", "waiting", "running", "stopped", "completed")


@dataclass
class Node:
    box: Box
    text: str
    title: str
    state: str
    """A row's state, or `idle`. The start and the end are `end` if they were reached."""
    anchor: str = ""
    is_terminal: bool = False


@dataclass
class Edge:
    link: Link
    lines: list[str]
    title: str
    is_taken: bool


@dataclass
class Drawing:
    scope: str
    nodes: list[Node]
    edges: list[Edge] = field(default_factory=list)
    frames: list[Box] = field(default_factory=list)
    """Each holds steps that have the same edges, and are too many for one row."""
    width: float = 0
    height: float = 0


def draw(path: Path, rows: Mapping[Visit, Row]) -> Drawing:
    ends = {name for pair in path.taken for name in pair}
    nodes = {START: _terminal("start", START in ends)}
    for name, visits in path.visits.items():
        has_items = bool(path.spec and path.spec.steps[name].for_each)
        nodes[name] = _step(name, [rows[visit] for visit in visits], has_items)
    if any(target == END for _, target in path.labels):
        nodes[END] = _terminal("end", END in ends)
    drawing = Drawing(path.scope, list(nodes.values()))
    boxes = {name: node.box for name, node in nodes.items()}
    grids = [
        _Grid([boxes[name] for name in names], names) for names in _grid_groups(path)
    ]
    for grid in grids:
        boxes |= dict.fromkeys(grid.names, grid.frame)
        drawing.frames.append(grid.frame)
    drawing.edges = _edges(path, boxes)
    links = [edge.link for edge in drawing.edges]
    order = list(dict.fromkeys(boxes.values()))
    drawing.width, drawing.height = lay_out(order, links, boxes.get(END))
    for grid in grids:
        grid.place()
    return drawing


def _terminal(word: str, reached: bool) -> Node:
    return Node(Box(52, 20), word, word, "end" if reached else "idle", "", True)


def _step(name: str, rows: list[Row], has_items: bool) -> Node:
    states = [row.state for row in rows]
    state = next((state for state in _WORST_FIRST if state in states), "idle")
    text = clipped(name, 36)
    if len(rows) > 1:
        text += f" ×{len(rows)}"
    items = sum(row.items for row in rows)
    if rows and (items or has_items):
        text += f" ({counted(items, 'item')})"
    box = Box(cells(text) * _LETTER + 22, _HEIGHT)
    if not rows:
        return Node(box, text, f"{name}: did not run", state)
    return Node(box, text, f"{name}: {state}", state, rows[states.index(state)].anchor)


def _edges(path: Path, boxes: Mapping[str, Box]) -> list[Edge]:
    labels: dict[tuple[Box, Box], str] = {}
    times: Counter[tuple[Box, Box]] = Counter()
    for (source, target), label in path.labels.items():
        pair = boxes[source], boxes[target]
        labels[pair] = label
        times[pair] = max(times[pair], path.taken[source, target])
    edges = []
    for pair, label in labels.items():
        count = f"×{times[pair]}" if times[pair] > 1 else ""
        text = f"{label} {count}" if label and pair[0] is not pair[1] else ""
        lines = textwrap.wrap(text, 16, max_lines=3, placeholder="…")
        room = Box(0, 0)
        if lines:
            room = Box(max(map(cells, lines)) * _LABEL_LETTER + 6, 12 * len(lines) + 2)
        title = f"{label} ({f'taken {count}'.strip() if times[pair] else 'not taken'})"
        edges.append(Edge(Link(*pair, room), lines, title.strip(), times[pair] > 0))
    return edges


def _grid_groups(path: Path) -> list[list[str]]:
    """Steps that have the same edges, and are too many for one row."""
    edges: dict[str, set[tuple[str, str, str]]] = defaultdict(set)
    for (source, target), label in path.labels.items():
        edges[source].add(("to", target, label))
        edges[target].add(("from", source, label))
    alike: dict[frozenset[tuple[str, str, str]], list[str]] = defaultdict(list)
    for name in path.visits:
        alike[frozenset(edges[name])].append(name)
    return [names for names in alike.values() if len(names) > _MOST_ABREAST]


class _Grid:
    def __init__(self, boxes: list[Box], names: list[str]) -> None:
        self._boxes = boxes
        self.names = names
        self._cell = max(box.width for box in boxes)
        self._columns = max(1, int(_GRID_WIDTH // (self._cell + _GAP)))
        lines = math.ceil(len(boxes) / self._columns)
        self.frame = Box(
            min(self._columns, len(boxes)) * (self._cell + _GAP) + _GAP,
            lines * (_HEIGHT + _GAP) + _GAP,
        )

    def place(self) -> None:
        left = self.frame.x - self.frame.width / 2 + _GAP + self._cell / 2
        top = self.frame.y - self.frame.height / 2 + _GAP + _HEIGHT / 2
        for index, box in enumerate(self._boxes):
            line, column = divmod(index, self._columns)
            box.width = self._cell
            box.x = left + column * (self._cell + _GAP)
            box.y = top + line * (_HEIGHT + _GAP)
