"""Which variables are secrets, as their names say."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping

# The compiler's `literal-secret` check has the same pattern, as it imports no runtime.
SECRET_NAME = re.compile(
    r"(?:(?<!mon|don|tur|hoc|joc|hot)(?<!whis|turn)(?<!public.)(?<!publishable.)key"
    r"|token|secret|passw(?:or)?d|passphrase|[_.-](?:pass|pwd))$",
    re.IGNORECASE,
)
_SECRET_WORD = re.compile(
    r"(?:^|_)(?:API)?(?:KEY|TOKEN|SECRET|PASSWORD)S?(?:_|$)", re.IGNORECASE
)
_ABOUT_A_SECRET = re.compile(r"PUBLI|_(?:PATH|FILE|DIR|NAME|ID)$", re.IGNORECASE)
_GENERATED = re.compile(r"(?=.*\d)(?=.*[A-Za-z])\w[\w+/=.,-]{19,}")
_SURE_KEY = re.compile("API|ACCESS|AUTH|PRIVATE|SECRET", re.IGNORECASE)
_CREDENTIALS = re.compile(r"://([^/?#\s:]*:[^/?#\s]+)@")


def is_secret(name: str, value: str) -> bool:
    """Masking a setting would garble every text that holds the same word or number."""
    if SECRET_NAME.search(name):
        return not _is_setting(name.upper(), value)
    # As in `OPENAI_API_KEY_2`: the name leaves a doubt, which the value settles.
    return bool(
        _SECRET_WORD.search(name)
        and not _ABOUT_A_SECRET.search(name)
        and _GENERATED.fullmatch(value)
    )


def secrets_among(variables: Mapping[str, str]) -> dict[str, str]:
    """A tool may read any variable, whether or not the spec names it."""
    found = {}
    for name, value in variables.items():
        if is_secret(name, value := without_scheme(value)):
            found[name] = value
        elif credentials := _CREDENTIALS.search(value):
            found[f"{name}.credentials"] = credentials[1]
    return found


def without_scheme(value: str) -> str:
    return value.strip().removeprefix("Bearer ").removeprefix("Basic ")


def _is_setting(name: str, value: str) -> bool:
    """`MAX_TOKEN=4096`, `SORT_KEY=created_at` or `SSH_KEY=~/.ssh/id_rsa`."""
    if name.endswith(("KEY", "TOKEN")) and re.fullmatch(r"[\d.]{1,9}", value):
        return True
    is_word = re.fullmatch(r"[A-Za-z_]{1,15}", value)
    if name.endswith("KEY") and is_word and not _SURE_KEY.search(name):
        return True
    return value.startswith(("/", "~/", "./")) and os.path.exists(
        os.path.expanduser(value)
    )
