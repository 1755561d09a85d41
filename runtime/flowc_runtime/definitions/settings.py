"""The settings of a workflow as a whole. `${VAR}` in them is read when a run starts."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal, NotRequired, TypedDict

ApiName = Literal["chat", "responses", "anthropic"]
HISTORY_TOKENS = 32000


@dataclass(frozen=True, kw_only=True)
class Budget:
    max_input_tokens: int | None = None
    """None bounds only the history, by `HISTORY_TOKENS`."""
    max_tool_result_tokens: int = 4000
    history_window_messages: int = 40
    tokenizer: Literal["tiktoken", "chars"] = "tiktoken"
    chars_per_token: float = 4.0
    strategy: Literal["summarize", "truncate"] | None = None
    """None summarises history, but never the answers directly before a step."""
    summary_max_tokens: int = 1024

    @property
    def tokens(self) -> int:
        return self.max_input_tokens or HISTORY_TOKENS


@dataclass(frozen=True, kw_only=True)
class Limits:
    max_model_calls: int | None = None
    max_total_tokens: int | None = None
    max_cost_usd: float | None = None
    timeout_seconds: float | None = None
    max_parallel: int | None = None
    requests_per_minute: float | None = None


@dataclass(frozen=True, eq=False)
class Provider:
    name: str
    _: KW_ONLY
    base_url: str | None = None
    api_key: str | None = None
    headers: Mapping[str, str] = field(default_factory=dict)
    api: ApiName | None = None
    extra_body: Mapping[str, Any] = field(default_factory=dict)


class OAuthClient(TypedDict):
    issuer: str
    clientId: str
    clientSecret: str
    scopes: NotRequired[Sequence[str]]


@dataclass(frozen=True, eq=False)
class McpServer:
    name: str
    _: KW_ONLY
    transport: Literal["stdio", "http"] = "stdio"
    command: str = ""
    args: Sequence[str] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    url: str = ""
    headers: Mapping[str, str] = field(default_factory=dict)
    oauth: OAuthClient | bool = False
    startup_timeout_seconds: float = 30
    call_timeout_seconds: float = 120
    allowed_tools: Sequence[str] | None = None
    read_only: bool = False

    @property
    def source(self) -> str:
        return f"the MCP server {self.name}"
