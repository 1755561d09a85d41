"""Lays a graph out in layers, from top to bottom."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from graphlib import TopologicalSorter
from itertools import pairwise
from statistics import fmean

MARGIN = 12
_BESIDE, _BELOW = 16, 15
_SWEEPS = 4


@dataclass(eq=False)
class Box:
    width: float
    height: float
    x: float = 0
    """Of its centre. Likewise `y`."""
    y: float = 0


@dataclass(eq=False)
class Link:
    source: Box
    target: Box
    label: Box
    """Room that is kept on the way. It may have no size."""
    path: str = field(default="", init=False)
    """SVG path data, from the source to the target."""


def lay_out(
    boxes: Sequence[Box], links: Sequence[Link], last: Box | None = None
) -> tuple[float, float]:
    """Places the boxes, links and labels, with `last` below all. Gives the whole's size."""
    loops = [link for link in links if link.source is link.target]
    links = [link for link in links if link.source is not link.target]
    upward = _upward(boxes, links)
    ends = {
        link: (
            (link.target, link.source) if link in upward else (link.source, link.target)
        )
        for link in links
    }
    ranks = _ranks(boxes, list(ends.values()))
    if last:
        ranks[last] = max(rank for box, rank in ranks.items() if box is not last) + 2
    chains: dict[Link, list[Box]] = {}
    for link, (top, bottom) in ends.items():
        between = [
            link.label,
            *(Box(0, 0) for _ in range(ranks[top] + 2, ranks[bottom])),
        ]
        ranks |= {box: ranks[top] + n for n, box in enumerate(between, start=1)}
        chains[link] = [top, *between, bottom]
    layers: list[list[Box]] = [[] for _ in range(max(ranks.values()) + 1)]
    for box, rank in ranks.items():
        layers[rank].append(box)
    _arrange(layers, list(chains.values()))
    y = float(MARGIN)
    reach = {}
    for layer in layers:
        height = max((box.height for box in layer), default=0)
        for box in layer:
            box.y, reach[box] = y + height / 2, height / 2
        y += height + _BELOW
    _draw(chains, upward, reach)
    for link in loops:
        box = link.source
        link.path = f"M{box.x + box.width / 2:.1f} {box.y - 8:.1f}c22 -10 22 26 1 16"
    right = max(box.x + box.width / 2 for box in ranks) + (10 if loops else 0)
    return right + MARGIN, y - _BELOW + MARGIN


def _upward(boxes: Sequence[Box], links: Sequence[Link]) -> set[Link]:
    """The links that close a loop, found depth first."""
    leaving: dict[Box, list[Link]] = defaultdict(list)
    for link in links:
        leaving[link.source].append(link)
    found = set[Link]()
    seen = set[Box]()
    for root in (box for box in boxes if box not in seen):
        seen.add(root)
        path = {root: iter(leaving[root])}
        while path:
            if (out := next(path[next(reversed(path))], None)) is None:
                path.popitem()
            elif out.target in path:
                found.add(out)
            elif out.target not in seen:
                seen.add(out.target)
                path[out.target] = iter(leaving[out.target])
    return found


def _ranks(boxes: Sequence[Box], ends: list[tuple[Box, Box]]) -> dict[Box, int]:
    """Boxes take the even layers, which leaves the odd ones to labels."""
    above: dict[Box, list[Box]] = {box: [] for box in boxes}
    for top, bottom in ends:
        above[bottom].append(top)
    ranks = dict.fromkeys(boxes, 0)
    for box in TopologicalSorter(above).static_order():
        ranks[box] = max((ranks[top] + 2 for top in above[box]), default=0)
    return ranks


def _arrange(layers: list[list[Box]], chains: list[list[Box]]) -> None:
    """Draws each box towards its neighbours, sweeping up and down."""
    above: dict[Box, list[Box]] = defaultdict(list)
    below: dict[Box, list[Box]] = defaultdict(list)
    for top, bottom in (pair for chain in chains for pair in pairwise(chain)):
        above[bottom].append(top)
        below[top].append(bottom)

    def barycentre(box: Box, neighbours: list[Box]) -> float:
        return fmean(other.x for other in neighbours) if neighbours else box.x

    for sweep in range(2 * _SWEEPS + 1):
        near = below if sweep % 2 else above
        for layer in reversed(layers) if sweep % 2 else layers:
            preferred = {box: barycentre(box, near[box]) for box in layer}
            layer.sort(key=preferred.__getitem__)
            _spread(layer, preferred)
    for _ in range(_SWEEPS):
        for layer in layers:
            _spread(
                layer, {box: barycentre(box, above[box] + below[box]) for box in layer}
            )
    left = min(box.x - box.width / 2 for layer in layers for box in layer)
    for box in (box for layer in layers for box in layer):
        box.x += MARGIN - left


def _spread(layer: list[Box], preferred: dict[Box, float]) -> None:
    """Each box as near its preferred place as its order allows: boxes that collide move as one."""
    offsets = [0.0]
    for left, right in pairwise(layer):
        offsets.append(offsets[-1] + (left.width + right.width) / 2 + _BESIDE)
    blocks: list[tuple[float, int]] = []
    for box, offset in zip(layer, offsets):
        total = preferred[box] - offset
        size = 1
        while blocks and blocks[-1][0] / blocks[-1][1] >= total / size:
            earlier, count = blocks.pop()
            total, size = total + earlier, size + count
        blocks.append((total, size))
    starts = (total / size for total, size in blocks for _ in range(size))
    for box, offset, start in zip(layer, offsets, starts):
        box.x = start + offset


def _draw(
    chains: dict[Link, list[Box]], upward: set[Link], reach: dict[Box, float]
) -> None:
    sides: dict[tuple[Box, bool], list[Box]] = defaultdict(list)
    for chain in chains.values():
        sides[chain[0], True].append(chain[1])
        sides[chain[-1], False].append(chain[-2])
    ports: dict[tuple[Box, Box], float] = {}
    for (box, _), neighbours in sides.items():
        apart = min(14, box.width * 0.7 / len(neighbours))
        for n, other in enumerate(sorted(neighbours, key=lambda other: other.x)):
            ports[box, other] = box.x + (n - (len(neighbours) - 1) / 2) * apart
    for link, (top, *between, bottom) in chains.items():
        start, end = ports[top, between[0]], ports[bottom, between[-1]]
        points = [(start, top.y + top.height / 2), (start, top.y + reach[top])]
        for box in between:
            points += [(box.x, box.y - reach[box]), (box.x, box.y + reach[box])]
        points += [(end, bottom.y - reach[bottom]), (end, bottom.y - bottom.height / 2)]
        # With no label to pass, one curve joins two adjacent rows.
        if len(between) == 1 and not reach[link.label]:
            del points[2:4]
        points = list(dict.fromkeys(points))
        link.path = _curve(points[::-1] if link in upward else points)


def _curve(points: list[tuple[float, float]]) -> str:
    parts = ["M{:.1f} {:.1f}".format(*points[0])]
    for (x, y), (next_x, next_y) in pairwise(points):
        middle = (y + next_y) / 2
        bend = f"C{x:.1f} {middle:.1f} {next_x:.1f} {middle:.1f} "
        parts.append(f"{'L' if x == next_x else bend}{next_x:.1f} {next_y:.1f}")
    return "".join(parts)
