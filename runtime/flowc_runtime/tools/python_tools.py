"""Python functions and methods as tools."""

from __future__ import annotations

import inspect
import json
from collections.abc import Callable, Collection, Mapping
from functools import partial
from inspect import Parameter
from typing import Annotated, Any
from weakref import WeakKeyDictionary

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    PydanticUserError,
    TypeAdapter,
    ValidationError,
    create_model,
)

from flowc_runtime.core.effects import ToolOutput
from flowc_runtime.core.errors import EffectFailed, SetupError
from flowc_runtime.core.tool_output import output_of
from flowc_runtime.definitions.exact import ExactData
from flowc_runtime.definitions.tool_schemas import parse_nested_json, wire_schema
from flowc_runtime.definitions.validation import Misfit, explain, validate_with
from flowc_runtime.user_code import calls
from flowc_runtime.user_code.context import Context
from flowc_runtime.user_code.signatures import YIELDS, Signature, definition

_Described = tuple[type[BaseModel], dict[str, Any]]
_described: WeakKeyDictionary[Signature, _Described] = WeakKeyDictionary()
_VARIADIC = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)


class PythonTool:
    def __init__(self, owner: str, name: str, function: Callable[..., object]) -> None:
        self.owner, self.name, self._function = owner, name, function
        self.description = inspect.getdoc(definition(function)) or ""
        self.signature = signature = Signature.of(function)
        if signature not in _described:
            _described[signature] = _describe(signature, _fixed(function))
        self._model, self.parameters = _described[signature]
        self._adapter = TypeAdapter(self._model)

    @property
    def instance(self) -> object:
        """The object that it is a method of, or None for a plain function."""
        is_routine = inspect.isroutine(definition(self._function))
        return getattr(
            self._function, "__self__", None if is_routine else self._function
        )

    def check(self, some: Mapping[str, Any]) -> None:
        """Raises `EffectFailed` if one of its parameters cannot take its value here."""
        for name, field in self._model.model_fields.items():
            if field.alias not in some:
                continue
            alone: dict[str, Any] = {name: (field.annotation, field)}
            try:
                create_model("Tool", **alone).model_validate_json(json.dumps(some))
            except Exception as error:  # The user's own validators may raise anything.
                why = explain(error) if isinstance(error, ValidationError) else error
                raise EffectFailed(
                    f"{self.signature} cannot take what `with` gives it: {why}"
                ) from error

    async def call(
        self, arguments: dict[str, Any], context: Context | None = None
    ) -> ToolOutput:
        arguments = parse_nested_json(arguments, self.parameters)
        try:
            exact = ExactData(self._model, arguments, is_lax=True)
            valid = validate_with(self._adapter, exact)
        except Misfit as error:
            raise EffectFailed(f"bad arguments: {error}") from None
        except Exception as error:  # The user's own validators may raise anything.
            raise EffectFailed(f"bad arguments: {calls.Raised(error)}") from error
        fields = self._model.model_fields.items()
        values = {str(field.alias): getattr(valid, name) for name, field in fields}
        values |= dict.fromkeys(self.signature.contexts, context)
        try:
            return output_of(
                await calls.call(self._function, self.signature.arrange(values))
            )
        except calls.Raised as raised:
            worded = isinstance(raised.error, EffectFailed)
            raise EffectFailed(str(raised.error if worded else raised)) from None


def load_plugin(plugin: Any) -> list[PythonTool]:
    """A class is instantiated here, so that each run has an instance of its own."""
    if inspect.isclass(plugin):
        plugin = _instance(plugin)
    elif inspect.isroutine(definition(plugin)):
        defined = definition(plugin)
        return [PythonTool(defined.__module__ or "", defined.__name__, plugin)]
    owner = type(plugin).__name__
    tools = [
        PythonTool(owner, name, getattr(plugin, name)) for name in _methods(plugin)
    ]
    if not tools and callable(plugin):
        return [PythonTool(owner, owner, plugin)]
    if not tools:
        raise SetupError(
            f"the plugin {getattr(plugin, '__name__', owner)} has no tools: give a "
            "function, or a class or object with public methods"
        )
    return tools


def _instance(plugin: type) -> object:
    if reason := Signature.of(plugin).refusal(0):
        raise SetupError(
            f"the plugin {plugin.__name__} cannot be made without arguments "
            f"({reason}); name an instance of it instead"
        )
    try:
        return plugin()
    except SetupError:
        raise
    except (Exception, SystemExit) as error:
        reason = calls.Raised(error).located
        raise SetupError(f"the plugin {plugin.__name__} raised {reason}") from error


def _methods(plugin: object) -> list[str]:
    """In the order written. What `BaseModel` or `dict` brings along is not a tool."""
    members: dict[str, object] = {}
    for kind in reversed(type(plugin).__mro__):
        if kind.__module__.partition(".")[0] not in ("builtins", "pydantic"):
            members |= vars(kind)
    return [
        name
        for name, member in members.items()
        if not name.startswith("_") and inspect.isfunction(definition(member))
    ]


def _fixed(function: object) -> Collection[str]:
    """What `partial` has settled, such as an account, is not the model's to change."""
    return function.keywords if isinstance(function, partial) else ()


def _describe(signature: Signature, fixed: Collection[str]) -> _Described:
    def unusable(reason: str) -> SetupError:
        return SetupError(f"{signature} cannot be a tool: {reason}")

    if signature.yields:
        raise unusable(YIELDS)
    fields: dict[str, Any] = {}
    for parameter in signature.parameters:
        name, shape = parameter.name, signature.types[parameter.name]
        if parameter.kind in _VARIADIC or name in fixed:
            continue
        if isinstance(shape, str):
            raise unusable(f"the type in `{name}: {shape}` is not defined at run time")
        default = ... if parameter.default is Parameter.empty else parameter.default
        # Aliases let a parameter have a name that pydantic keeps for itself.
        fields[f"field{len(fields)}"] = (Annotated[shape, Field(alias=name)], default)
    try:
        model = create_model("Tool", __config__=ConfigDict(extra="forbid"), **fields)
        return model, wire_schema(model.model_json_schema())
    except PydanticUserError as error:
        cause = error.message.partition(". ")[0]
        raise unusable(f"its parameters must have JSON types ({cause})") from None
