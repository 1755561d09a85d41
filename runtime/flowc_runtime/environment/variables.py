"""Reading `${VAR}`, URLs and headers, while noting secrets and problems."""

from __future__ import annotations

import base64
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple
from urllib.parse import parse_qsl, unquote, urlsplit

from flowc_runtime.environment.secret_names import (
    is_secret,
    secrets_among,
    without_scheme,
)
from flowc_runtime.environment.secrets import Secrets
from flowc_runtime.environment.snapshot import Snapshot

# The compiler's checks/connections.py has the same pattern, as it imports no runtime.
VARIABLE = re.compile(r"\$\{([A-Za-z_][A-Za-z0-9_]*)(?::-([^}]*))?\}")
_URL = re.compile(r"://(?:([^/?#\s]*)@)?[^?#\s]*(?:\?([^#\s]*))?")
_NAMED_VALUE = re.compile(r"(?<![\w-])(?=([\w-]+)(?:=|: ?|(?<=[Bb]earer) )(\S+))")
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
# A date or a number, which would otherwise be masked wherever it appears.
_PUBLIC_PARAMETERS = ("api-version",)


class Address(NamedTuple):
    url: str
    """Without credentials or query, so it is fit to show."""
    query: str = ""
    authorization: str = ""
    """The header that the URL's credentials stand for."""

    def at(self, path: str = "") -> str:
        url = f"{self.url.rstrip('/')}{path}" if path else self.url
        return f"{url}?{self.query}" if self.query else url


class Environment:
    def __init__(self, variables: Snapshot | None = None) -> None:
        self.variables = Snapshot.current() if variables is None else variables
        self.problems: list[str] = []
        self.missing: dict[str, str] = {}
        """Each variable that is not set, and the first place that needs it."""
        self.secrets: dict[str, str] = {}

    def all_secrets(self) -> Secrets:
        """Those noted so far, and every variable whose name says that it is one."""
        replaced = secrets_among(self.variables.replaced)
        others = {f"{name}.process": value for name, value in replaced.items()}
        return Secrets(self.secrets, secrets_among(self.variables) | others)

    def get(self, name: str, *, secret: bool = False) -> str:
        value = self.variables.get(name, "").strip()
        if value and secret:
            self.note_secret(name, value)
        return value

    def expand(self, text: str, place: str, *, secret: bool = False) -> str:
        """A variable that is not set is noted, and left as it is written."""

        def value(found: re.Match[str]) -> str:
            name, default = found.groups()
            given = self.variables.get(name)
            if not given and default is not None:
                return default
            if given is None:
                self.missing.setdefault(name, place)
                return found[0]
            if secret:
                self.note_secret(name, given)
                self.note_urls(given, name)
            return given

        return VARIABLE.sub(value, text) if "${" in text else text

    def required(self, text: str, place: str, *, secret: bool = False) -> str:
        """For a setting that is of no use when its variables are empty."""
        value = self.expand(text, place, secret=secret).strip()
        if not value:
            for name, default in (found.groups() for found in VARIABLE.finditer(text)):
                if default is None:
                    self.missing.setdefault(name, place)
        return value

    def address(self, url: str, place: str) -> Address:
        if any(found[1] in self.missing for found in VARIABLE.finditer(url)):
            return Address("")
        try:
            parts = urlsplit(url)
            valid = parts.scheme in ("http", "https") and parts.port != 0
            valid = valid and bool((parts.hostname or "").encode("idna"))
        except ValueError:
            valid = False
        if not valid or re.search(r"[\x00-\x20]", url):
            # The value is not shown, as its credentials cannot be told from the rest.
            self.problems.append(
                f"{place} is not a URL such as https://host/v1 or http://localhost:8080/v1"
            )
            return Address("")
        self.note_urls(url, place)
        credentials, _, host = parts.netloc.rpartition("@")
        authorization = ""
        if credentials:
            user, _, password = map(unquote, credentials.partition(":"))
            token = base64.b64encode(f"{user}:{password}".encode()).decode()
            self.note_secret(f"{place}.basic", token)
            authorization = f"Basic {token}"
        url = f"{parts.scheme}://{host}{parts.path}"
        return Address(url, parts.query, authorization)

    def note_secret(self, name: str, value: str) -> None:
        value = without_scheme(value)
        # Two sub-workflows may each have a provider or server of the same name.
        while self.secrets.setdefault(name, value) != value:
            name += "_"

    def note_urls(self, text: str, place: str) -> None:
        """Notes the credentials and query of each URL in the text, of any scheme."""
        for credentials, query in _URL.findall(text):
            if credentials:
                user, _, password = credentials.partition(":")
                self.note_secret(f"{place}.password", unquote(password or user))
                if password:
                    self.note_secret(f"{place}.credentials", credentials)
            for name, value in parse_qsl(query, keep_blank_values=True):
                if name not in _PUBLIC_PARAMETERS:
                    label = f"{place}.query.{name if value else ''}"
                    self.note_secret(label, value or name)

    def note_arguments(self, arguments: Sequence[str], place: str) -> None:
        """Notes what follows `--token`, `--api-key=`, `Bearer` and the like."""
        self.note_urls(" ".join(arguments), place)
        for before, argument in zip(["", *arguments], arguments):
            pairs = _NAMED_VALUE.findall(argument)
            if before.startswith("-") and not argument.startswith("-"):
                pairs.append((before, argument))
            for name, value in pairs:
                if name.lower() == "bearer" or is_secret(name, without_scheme(value)):
                    self.note_secret(f"{place}.{name.lstrip('-')}", value)

    def headers(self, given: Mapping[str, str], place: str) -> dict[str, str]:
        """Names come back in lower case, so that a later one replaces an earlier."""
        headers = {name.lower(): value.strip() for name, value in given.items()}
        for name, value in headers.items():
            if not _HEADER_NAME.fullmatch(name):
                self.problems.append(f"{place}: {name!r} is not a header's name")
            elif not (value.isascii() and value.isprintable()):
                self.problems.append(
                    f"{place}: the {name} header would hold a line break or a "
                    "character outside ASCII; check how its value was pasted"
                )
        return headers

    def expand_all(self, values: Mapping[str, str], place: str) -> dict[str, str]:
        """For `headers` and `env`, whose variables are secrets."""
        expanded = {k: self.expand(v, place, secret=True) for k, v in values.items()}
        for name, value in expanded.items():
            if not VARIABLE.search(values[name]) and is_secret(name, value):
                self.note_secret(f"{place}.{name}", value)
        return expanded
