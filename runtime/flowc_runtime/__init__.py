"""All that a generated module imports, and what its callers need."""

from importlib import import_module
from typing import TYPE_CHECKING

from typing_extensions import TypedDict

from flowc_runtime.core.effects import Ask
from flowc_runtime.core.errors import (
    AlreadyAnswered,
    FlowError,
    LimitReached,
    RunChanged,
    RunFailed,
    SetupError,
    StepFailed,
    Waiting,
)
from flowc_runtime.definitions.files import File
from flowc_runtime.definitions.filters import (
    by_time,
    round_down,
    round_half_up,
    round_up,
    unique,
)
from flowc_runtime.definitions.interface import IMPORTED_ONLY_BY, built_for
from flowc_runtime.definitions.settings import Budget, Limits, McpServer, Provider
from flowc_runtime.definitions.steps import (
    Agent,
    Fail,
    Function,
    Hook,
    Plugin,
    Question,
    Return,
    Step,
    Validator,
)
from flowc_runtime.definitions.usage import Price, Usage
from flowc_runtime.definitions.values import (
    Record,
    among,
    as_variant,
    at,
    compare_times,
    defined,
    field_of,
    first_index,
    has_field,
    in_order,
    inputs_as_json,
    last_index,
    non_null_items,
    plain,
    same,
    text,
    to_json,
    without_none,
)
from flowc_runtime.definitions.variables import Variables, convert
from flowc_runtime.definitions.workflow import Subworkflow
from flowc_runtime.flow.endings import EarlyReturn
from flowc_runtime.flow.execute import Result
from flowc_runtime.flow.expressions import item_at, non_empty, non_zero
from flowc_runtime.flow.graph import Graph
from flowc_runtime.flow.run import Run
from flowc_runtime.flow.selection import merge
from flowc_runtime.user_code.context import Context
from flowc_runtime.workflow import Workflow

if TYPE_CHECKING:
    from flowc_runtime.chat.conversation import Chat
    from flowc_runtime.chat.turns import ChatReply
    from flowc_runtime.durable.store import RunBusy, RunNotFound, Store, StoreError
    from flowc_runtime.live import Connections
else:

    def __getattr__(name):
        """Importing a workflow must not pay for what only some runs use."""
        homes = {
            "Chat": "chat.conversation",
            "ChatReply": "chat.turns",
            "Connections": "live",
            "RunBusy": "durable.store",
            "RunNotFound": "durable.store",
            "Store": "durable.store",
            "StoreError": "durable.store",
        }
        if name in IMPORTED_ONLY_BY:
            # An old module's imports come before its own call of `built_for`.
            built_for(IMPORTED_ONLY_BY[name])
        if name not in homes:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{homes[name]}"), name)


__all__ = [
    "Agent",
    "AlreadyAnswered",
    "Ask",
    "Budget",
    "Chat",
    "ChatReply",
    "Connections",
    "Context",
    "EarlyReturn",
    "Fail",
    "File",
    "FlowError",
    "Function",
    "Graph",
    "Hook",
    "LimitReached",
    "Limits",
    "McpServer",
    "Plugin",
    "Price",
    "Provider",
    "Question",
    "Record",
    "Result",
    "Return",
    "Run",
    "RunBusy",
    "RunChanged",
    "RunFailed",
    "RunNotFound",
    "SetupError",
    "Step",
    "StepFailed",
    "Store",
    "StoreError",
    "Subworkflow",
    "TypedDict",
    "Usage",
    "Validator",
    "Variables",
    "Waiting",
    "Workflow",
    "among",
    "as_variant",
    "at",
    "built_for",
    "by_time",
    "compare_times",
    "convert",
    "defined",
    "field_of",
    "first_index",
    "has_field",
    "in_order",
    "inputs_as_json",
    "item_at",
    "last_index",
    "merge",
    "non_empty",
    "non_null_items",
    "non_zero",
    "plain",
    "round_down",
    "round_half_up",
    "round_up",
    "same",
    "text",
    "to_json",
    "unique",
    "without_none",
]
