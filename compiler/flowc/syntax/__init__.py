"""The compiler's front: bytes, to text, to a tree with positions that fits the schema."""

from flowc.syntax.files import decode, is_spec, parse
from flowc.syntax.nodes import Node
from flowc.syntax.reader import MAX_BYTES
from flowc.syntax.validate import read_spec

__all__ = ["MAX_BYTES", "Node", "decode", "is_spec", "parse", "read_spec"]
