"""The variables of one run, read once."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar

from flowc_runtime.core.errors import SetupError

_lent: ContextVar[Snapshot | None] = ContextVar("snapshot", default=None)


class Snapshot(Mapping[str, str]):
    """The process's variables as they are now, with a caller's own laid over them."""

    def __init__(self, own: Mapping[str, str] | None = None) -> None:
        own, process = _checked({} if own is None else own), dict(os.environ)
        self.own, self._values = own, process | own
        self.replaced = {n: process[n] for n in own if process.get(n, own[n]) != own[n]}
        """What the process has instead, which a tool could still read and pass on."""
        self.changed = {n for n in own if process.get(n, "") != own[n]}

    def inherits(self, name: str) -> bool:
        """Whether it has a value, and that comes from the process."""
        return name not in self.own and bool(self.get(name, "").strip())

    @classmethod
    def of(cls, env: Mapping[str, str] | None) -> Snapshot:
        """One that was taken earlier stays as it is."""
        return env if isinstance(env, Snapshot) else cls(env)

    @classmethod
    def current(cls) -> Snapshot:
        """The one that is lent, or else a new one."""
        return _lent.get() or cls()

    @contextmanager
    def lent(self) -> Iterator[None]:
        """To the built-in plugins, which are made without arguments."""
        before = _lent.set(self)
        try:
            yield
        finally:
            _lent.reset(before)

    def __getitem__(self, name: str) -> str:
        return self._values[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)


def _checked(own: object) -> dict[str, str]:
    if not isinstance(own, Mapping):
        raise SetupError('env must be a mapping, such as {"OPENAI_API_KEY": key}')
    for name, value in own.items():
        # To pass over a None would give a tenant without a key the process's own.
        if not (isinstance(name, str) and isinstance(value, str)):
            raise SetupError(
                f"env[{name!r}] must be text, not {type(value).__name__}; "
                'give "" to hide the process\'s value'
            )
    return dict(own)
