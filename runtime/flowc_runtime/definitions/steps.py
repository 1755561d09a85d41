"""The steps that a generated module declares. They say what a step is, not when it runs."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from hashlib import sha256
from types import MethodType
from typing import Any, ClassVar, Generic, cast

from typing_extensions import TypeForm, TypeVar

from flowc_runtime.definitions.files import File
from flowc_runtime.definitions.settings import McpServer, Provider
from flowc_runtime.definitions.tool_names import by_tool_name
from flowc_runtime.definitions.values import plain

T = TypeVar("T", default=str)
Choice = TypeVar("Choice", bound=str, default=str)

_TEXT = cast(Any, str)


def function_name(function: object) -> str:
    """`module:name`, of a function or a class, or else of an object's class."""
    named = function if hasattr(function, "__qualname__") else type(function)
    return f"{getattr(named, '__module__', '')}:{getattr(named, '__qualname__', '')}"


def _is_same(one: object, other: object) -> bool:
    """A bound method is a new object each time that it is named."""
    return one is other or (isinstance(one, MethodType) and one == other)


def is_built_in(source: str) -> bool:
    """flowc's own tools only read, and remember nothing."""
    return source.startswith("flowc_runtime.")


DELEGATE = "$delegate"
"""The source of a tool that calls a delegate."""
INPUTS = "$inputs"
ValuePath = tuple[str | int | None, ...]
"""A step's name or `INPUTS`, then keys and indexes. None stands for any."""


@dataclass(frozen=True, eq=False)
class Plugin:
    """A plugin with settings. One without stands in an agent's list by itself."""

    use: object
    _: KW_ONLY
    name: str = ""
    """The spec's, where its own `__name__` cannot be relied on."""
    read_only: bool = False
    keywords: Sequence[str] = ()
    """The parameters that the flow fills, which the model neither sees nor can set."""
    arguments: Mapping[str, Any] = field(default_factory=dict)
    """Their values as JSON data, from `Agent.with_arguments`."""
    suffix: str = ""
    """Tells it from another plugin of the same class."""

    @property
    def source(self) -> str:
        return function_name(self.use) + self.suffix


@dataclass(frozen=True, eq=False)
class Validator:
    """Is called with each answer. A `ValueError` sends the answer back to the model."""

    use: Callable[..., object]
    _: KW_ONLY
    keywords: Sequence[str] = ()
    """The further arguments that it will be given."""
    arguments: Mapping[str, object] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Step:
    kind: ClassVar[str]
    name: str
    _: KW_ONLY
    description: str = ""
    max_visits: int | None = None
    """None means 10, or no bound in a team that counts its own rounds."""
    max_parallel: int = 8
    timeout_seconds: float | None = None
    retries: int = 0
    continue_on_error: bool = False
    """Read by teams. In a graph, the flow itself says what follows a failure."""
    sees_untrusted: bool = False
    """If it fails as a delegate, its caller is not told why: that may quote the text."""
    items_from: Sequence[Sequence[str | int | None]] = ()
    """The `ValuePath`s of the lists that its `forEach` reads."""

    @property
    def item_paths(self) -> set[ValuePath]:
        return {tuple(path) for path in self.items_from}


@dataclass(frozen=True, eq=False, kw_only=True)
class Agent(Step, Generic[T]):
    kind = "agent"
    instructions: str = ""
    dynamic_instructions: bool = False
    """Its instructions are not here: the flow writes them from the run's values."""
    model: str | None = None
    """None is its workflow's `default_model`."""
    output: TypeForm[T] = _TEXT
    provider: Provider | None = None
    fallback_models: Sequence[str] = ()
    temperature: float | None = None
    max_output_tokens: int | None = None
    enable_thinking: bool | None = None
    thinking_budget_tokens: int | None = None
    plugins: Sequence[object] = ()
    """Typed functions, and objects or classes whose public methods are tools."""
    mcp_servers: Sequence[McpServer] = ()
    code_interpreter: bool = False
    approve_tools: Sequence[str] = ()
    max_tool_rounds: int = 25
    validator: Validator | None = None
    files: Sequence[File] = ()
    """Go with its task. The flow gives them, by `with_files`."""
    delegates: Sequence[Step] = ()
    """The agents and workflows that it may call as tools."""
    keep_history: bool = False
    digest: str = ""
    """Of what the spec asks of it. A recorded reply stands while this is the same."""

    @cached_property
    def tool_plugins(self) -> list[Plugin]:
        plugins = [p if isinstance(p, Plugin) else Plugin(p) for p in self.plugins]
        sources = [plugin.source for plugin in plugins]
        return [
            (
                replace(p, suffix=f"#{n}")
                if p.keywords and sources.count(p.source) > 1
                else p
            )
            for n, p in enumerate(plugins, start=1)
        ]

    @cached_property
    def delegates_by_tool(self) -> dict[str, Step]:
        steps = {step.name: step for step in self.delegates}
        return by_tool_name("ask_", steps)

    @cached_property
    def all_delegates(self) -> list[Step]:
        """With those of its delegates, and so on."""
        agents = (step for step in self.delegates if isinstance(step, Agent))
        further = (step for agent in agents for step in agent.all_delegates)
        return list(dict.fromkeys([*self.delegates, *further]))

    @cached_property
    def tool_sources(self) -> dict[str, bool]:
        """Each of its plugins and servers, and whether the spec calls it read-only."""
        sources: dict[str, bool] = {}
        declared: list[Plugin | McpServer] = [*self.tool_plugins, *self.mcp_servers]
        for each in declared:
            # Two objects of one class have the same name.
            sources[each.source] = each.read_only and sources.get(each.source, True)
        return sources

    @cached_property
    def approved_plugins(self) -> dict[str, str]:
        """By source, those that `approve_tools` names, and so all of whose tools it holds."""
        plugins = self.tool_plugins if self.approve_tools else ()
        names = {p.source: p.name or getattr(p.use, "__name__", "") for p in plugins}
        return {s: name for s, name in names.items() if name in self.approve_tools}

    def without_tools(self) -> Agent[Any]:
        return replace(
            self,
            plugins=(),
            mcp_servers=(),
            code_interpreter=False,
            approve_tools=(),
            validator=None,
            delegates=(),
        )

    def with_arguments(self, plugin: object, /, **arguments: object) -> Agent[T]:
        """Fills the `keywords` of one of its plugins."""
        filled = [
            (
                replace(each, arguments=plain(arguments))
                if isinstance(each, Plugin) and _is_same(each.use, plugin)
                else each
            )
            for each in self.plugins
        ]
        return replace(self, plugins=filled)

    def with_instructions(self, instructions: str) -> Agent[T]:
        """For instructions that are a template, and so differ from run to run."""
        filled = sha256(ascii((self.digest, instructions)).encode()).hexdigest()
        return replace(
            self, instructions=instructions, dynamic_instructions=False, digest=filled
        )

    def with_files(self, *attached: File | Sequence[File | None] | None) -> Agent[T]:
        """Each is a file or a list of them. A None adds nothing."""
        lists = (a if isinstance(a, Sequence) else [a] for a in attached)
        files = [file for each in lists for file in each if file]
        if not files:
            return self
        given = ascii((self.digest, [file.reference() for file in files]))
        return replace(self, files=files, digest=sha256(given.encode()).hexdigest())

    def with_validator_arguments(self, /, **arguments: object) -> Agent[T]:
        assert self.validator
        return replace(self, validator=replace(self.validator, arguments=arguments))


@dataclass(frozen=True, eq=False)
class Function(Step, Generic[T]):
    kind = "function"
    function: Callable[..., object] | None = None
    """None leaves it to the caller's `bind`."""
    _: KW_ONLY
    keywords: Sequence[str] | None = None
    """The arguments that it will be given; None for one positional value."""
    read_only: bool = False
    output: TypeForm[T] = _TEXT


@dataclass(frozen=True, eq=False)
class Hook(Step):
    """A selection or aggregation function, which is part of the control flow."""

    kind = "hook"
    function: Callable[..., object]


@dataclass(frozen=True, eq=False, kw_only=True)
class Question(Step, Generic[Choice]):
    kind = "question"
    choices: Sequence[Choice] = ()


@dataclass(frozen=True, eq=False)
class Return(Step):
    kind = "return"


@dataclass(frozen=True, eq=False)
class Fail(Step):
    kind = "fail"
