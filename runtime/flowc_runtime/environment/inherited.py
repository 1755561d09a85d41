"""Keeps the process's credentials from a server that a run's own `env` names."""

from __future__ import annotations

import re
from collections.abc import Iterable

from flowc_runtime.environment.secret_names import is_secret
from flowc_runtime.environment.variables import VARIABLE, Environment

_ORIGIN = re.compile(r"(?:[^/]*//)?[^/?#]*")


def refuse_inherited(
    environment: Environment, address: Iterable[str], sent: Iterable[str]
) -> None:
    """Given the variables that say where a server is, and those that are sent to it."""
    variables = environment.variables
    changed = next((name for name in address if name in variables.changed), None)
    inherited = [name for name in dict.fromkeys(sent) if variables.inherits(name)]
    if changed and inherited:
        environment.problems.append(
            f"env gives {changed} but not {' or '.join(inherited)}, so the process's "
            'own would be sent to that server; give each in env too, or "" for none'
        )


def refuse_inherited_in(
    environment: Environment, url: str, settings: Iterable[str]
) -> None:
    """The same for a spec's URL and settings, before their `${VAR}` are expanded."""
    # A default may hold slashes, and a variable in the path names no other server.
    origin = _ORIGIN.match(VARIABLE.sub(r"${\1}", url))
    secrets = [name for name in _names(url) if is_secret(name, environment.get(name))]
    address = _names(origin[0] if origin else "")
    refuse_inherited(environment, address, [*secrets, *_names(*settings)])


def _names(*texts: str) -> list[str]:
    return [found[1] for text in texts for found in VARIABLE.finditer(text)]
