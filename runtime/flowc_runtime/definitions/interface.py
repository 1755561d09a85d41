"""The version of this package, and of its interface with generated modules."""

VERSION = "0.2.0"
INTERFACE = 2
IMPORTED_ONLY_BY = {"keyword_match": 1, "vote": 1}
"""The names that are gone, and the last interface that had each."""


def built_for(interface: int) -> None:
    if interface != INTERFACE:
        raise ImportError(
            f"this module was built for interface {interface} of flowc_runtime, and "
            f"interface {INTERFACE} is installed: run `flowc build` on its spec"
        )
