"""A run that was given `env=` must not go on with the process's variables by mistake."""

from __future__ import annotations

from flowc_runtime.core.digests import digest_of
from flowc_runtime.core.errors import RunChanged
from flowc_runtime.durable.info import RunInfo
from flowc_runtime.environment.snapshot import Snapshot


def checks_of(run_id: str, variables: Snapshot) -> dict[str, str]:
    return {name: _check(run_id, value) for name, value in variables.own.items()}


def require_again(info: RunInfo, variables: Snapshot) -> None:
    """Each must be given anew, or be the same in the process."""
    if lost := [
        name
        for name, check in info.env.items()
        if name not in variables.own
        and _check(info.id, variables.get(name, "")) != check
    ]:
        raise RunChanged(
            f"run {info.id} was given its own {', '.join(lost)}, and values are not "
            "kept. Pass `env=` again, or set the same values; --allow-changes goes on "
            "with the process's"
        )


def _check(run_id: str, value: str) -> str:
    """Enough to notice another value, and too little to confirm a guess at this one."""
    return digest_of(run_id, value)[:4]
