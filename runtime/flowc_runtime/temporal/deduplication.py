"""Stores once what recurs in a run's batches, by content-defined chunking.

Data is cut where its own bytes say, so a text is cut the same way wherever it stands:
in a record, in an event, or inside a later prompt. A chunk that was sent before is then
sent as its number. Reading does not depend on where the cuts fall.
"""

from __future__ import annotations

import hashlib
import json
import zlib
from collections.abc import Iterator, Sequence

# Each byte stands for one arbitrary bit, and a chunk ends after this pattern of them.
_BITS = bytes(b"01"[byte & 1] for byte in hashlib.shake_128(b"flowc").digest(256))
_CUT_AFTER = b"00101101"
_SHORTEST, _LONGEST = 64, 16_384


class Encoder:
    def __init__(self, chunks: Sequence[bytes] = ()) -> None:
        """`chunks` are those that the reader has so far."""
        self._numbers = {chunk: number for number, chunk in enumerate(chunks)}

    def encode(self, data: bytes) -> bytes:
        new, ranges = list[bytes](), list[list[int]]()
        for chunk in _chunks(data):
            if (number := self._numbers.get(chunk)) is None:
                number = self._numbers[chunk] = len(self._numbers)
                new.append(chunk)
            if ranges and ranges[-1][1] == number:
                ranges[-1][1] += 1
            else:
                ranges.append([number, number + 1])
        head = json.dumps([[*map(len, new)], ranges], separators=(",", ":"))
        return zlib.compress(b"".join([head.encode(), b"\n", *new]), 3)


class Decoder:
    def __init__(self) -> None:
        self.chunks: list[bytes] = []

    def decode(self, encoded: bytes) -> bytes:
        head, _, new = zlib.decompress(encoded).partition(b"\n")
        sizes, ranges = json.loads(head)
        start = 0
        for size in sizes:
            self.chunks.append(new[start : start + size])
            start += size
        return b"".join(b"".join(self.chunks[first:end]) for first, end in ranges)


def _chunks(data: bytes) -> Iterator[bytes]:
    bits, start = data.translate(_BITS), 0
    while start < len(data):
        found = bits.find(_CUT_AFTER, start + _SHORTEST, start + _LONGEST)
        end = start + _LONGEST if found < 0 else found + len(_CUT_AFTER)
        yield data[start:end]
        start = end
