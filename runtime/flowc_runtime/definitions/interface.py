"""The version of the interface between generated modules and this package."""

INTERFACE = 1


def built_for(interface: int) -> None:
    if interface != INTERFACE:
        raise ImportError(
            f"this module was built for interface {interface} of flowc_runtime, and "
            f"interface {INTERFACE} is installed: run `flowc build` on its spec"
        )
