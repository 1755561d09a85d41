"""What a user's function takes, and fitting JSON data to it."""

from __future__ import annotations

import inspect
import json
import re
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, partial
from inspect import Parameter
from types import NoneType, SimpleNamespace, UnionType
from typing import Any, TypeVar, Union, get_args, get_origin, get_type_hints
from weakref import WeakKeyDictionary

from pydantic import PydanticUserError, TypeAdapter

from flowc_runtime.core.errors import EffectFailed
from flowc_runtime.definitions.exact import ExactData
from flowc_runtime.definitions.files import each_file, files_in, referenced
from flowc_runtime.definitions.validation import Misfit, validate_with
from flowc_runtime.user_code.context import Context

YIELDS = "it yields, and must return its whole result instead, such as a list"
_CONTEXT = re.compile(r"""['"]?(flowc_runtime\.)?Context(\[.*\])?( \| None)?['"]?""")
_ANYTHING = inspect.signature(lambda *args, **kwargs: None)
_of_functions: WeakKeyDictionary[object, Signature] = WeakKeyDictionary()
_of_methods: WeakKeyDictionary[object, Signature] = WeakKeyDictionary()


class Data(dict[str, Any]):
    """A JSON object whose fields can also be read as attributes."""

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            fields = ", ".join(self) or "none"
            raise AttributeError(f"no field {name!r}; there are: {fields}") from None


def _untyped(fields: dict[str, Any]) -> object:
    return referenced(fields) or Data(fields)


class Signature:
    """Holds no reference to its function, so that the cache never keeps one alive."""

    def __init__(self, function: Callable[..., object]) -> None:
        defined = definition(function)
        self.name: str = getattr(defined, "__name__", type(defined).__name__)
        self.yields = any(map(_yields, (function, defined, type(defined).__call__)))
        try:
            self._whole = inspect.signature(function)
        except ValueError:  # Some built-in functions do not say.
            self._whole = _ANYTHING
        every = self._whole.parameters
        self.types = {
            name: _resolve(p.annotation, defined) for name, p in every.items()
        }
        """An annotation that does not resolve stays text."""
        self.contexts = [name for name in every if _is_context(self.types[name])]
        self.needs_deps = any(_needs_deps(self.types[name]) for name in self.contexts)
        self.parameters = [p for name, p in every.items() if name not in self.contexts]
        self._given = self._whole.replace(parameters=self.parameters)

    @classmethod
    def of(cls, function: Callable[..., object]) -> Signature:
        cache = _of_methods if inspect.ismethod(function) else _of_functions
        key = function.__func__ if inspect.ismethod(function) else function
        if not inspect.isfunction(key):
            return cls(function)
        if key not in cache:
            cache[key] = cls(function)
        return cache[key]

    def __str__(self) -> str:
        return f"{self.name}({', '.join(self._whole.parameters)})"

    def refusal(self, positional: int, keywords: Sequence[str] = ()) -> str | None:
        """Why it cannot take such arguments, if it cannot."""
        try:
            self._given.bind(*[None] * positional, **dict.fromkeys(keywords))
        except TypeError as error:
            return str(error)
        return None

    def fit(
        self, args: Sequence[Any], kwargs: Mapping[str, Any], context: Context
    ) -> inspect.BoundArguments:
        """Each argument as its parameter's type, with the context where it is wanted."""
        try:
            # A function without parameters has no use for the previous value.
            given = self._given.bind(
                *args if self.parameters else (), **kwargs
            ).arguments
        except TypeError as error:
            raise EffectFailed(f"{self} cannot be called: {error}") from None
        values: dict[str, Any] = dict.fromkeys(self.contexts, context)
        for name, value in given.items():
            convert = partial(self._convert, name)
            match self._whole.parameters[name].kind:
                case Parameter.VAR_POSITIONAL:
                    values[name] = tuple(map(convert, value))
                case Parameter.VAR_KEYWORD:
                    values[name] = {key: convert(item) for key, item in value.items()}
                case _:
                    values[name] = convert(value)
        return self.arrange(values)

    def arrange(self, values: Mapping[str, Any]) -> inspect.BoundArguments:
        """Values by parameter name, as the arguments of a call."""
        arguments = self._whole.bind_partial()
        arguments.arguments.update(values)
        arguments.apply_defaults()
        return arguments

    def _convert(self, name: str, value: object) -> Any:
        if name not in self._adapters:
            return json.loads(json.dumps(value), object_hook=_untyped)
        try:
            exact = ExactData(self.types[name], value, is_lax=True)
            fitted = validate_with(self._adapters[name], exact)
        except Misfit as error:
            wanted = inspect.formatannotation(self.types[name])
            is_number = self.types[name] is str and isinstance(value, int | float)
            mend = f"; to pass {value} as text, quote it" if is_number else ""
            raise EffectFailed(
                f"the parameter `{name}: {wanted}` of {self.name} cannot take what "
                f"it was given: {error}{mend}"
            ) from None
        # A type such as `dict` says nothing of the files in it.
        return each_file(lambda file: file, fitted) if files_in(fitted) else fitted

    @cached_property
    def _adapters(self) -> dict[str, TypeAdapter[Any]]:
        adapters = {}
        for parameter in self.parameters:
            shape = self.types[parameter.name]
            if shape is Any or shape is object or isinstance(shape, str):
                continue
            with suppress(PydanticUserError):
                adapter = TypeAdapter(shape)
                if adapter.pydantic_complete:
                    adapters[parameter.name] = adapter
        return adapters


def definition(function: Any) -> Any:
    """The function as it was written, beneath decorators and `partial`."""
    function = inspect.unwrap(function)
    return definition(function.func) if isinstance(function, partial) else function


def _yields(function: object) -> bool:
    return inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function)


def _resolve(annotation: object, function: object) -> Any:
    if annotation is Parameter.empty:
        return Any
    module = sys.modules.get(getattr(function, "__module__", ""))
    names = getattr(function, "__globals__", getattr(module, "__dict__", {}))
    holder = SimpleNamespace(__annotations__={"it": annotation})
    try:
        return get_type_hints(holder, names, include_extras=True)["it"]
    except (NameError, AttributeError, SyntaxError, TypeError):
        return str(annotation)


def _is_context(shape: object) -> bool:
    if isinstance(shape, str):
        return bool(_CONTEXT.fullmatch(shape))
    return any(Context in (s, get_origin(s)) for s in (shape, *get_args(shape)))


def _needs_deps(shape: object) -> bool:
    """Whether it is a `Context[T]` whose T does not allow None."""
    if isinstance(shape, str):
        return "[" in shape and not re.search(r"\b(None|Optional|Any|object)\b", shape)
    if get_origin(shape) is not Context:
        return False
    (deps,) = get_args(shape)
    allowed = get_args(deps) if get_origin(deps) in (Union, UnionType) else (deps,)
    loose = (Any, object, None, NoneType)
    return not any(each in loose or isinstance(each, TypeVar) for each in allowed)
