"""Settings that pass to the runtime as they are.

A field is named as the runtime's keyword argument is, and is None where the spec
leaves it to the runtime's default.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal


@dataclass(frozen=True, eq=False, kw_only=True)
class Settings:
    order: tuple[str, ...] = ()
    """The fields that are set, as the module lists them."""


@dataclass(frozen=True, eq=False, kw_only=True)
class ModelOptions(Settings):
    fallback_models: Sequence[str] | None = None
    temperature: float | None = None
    max_output_tokens: int | None = None
    enable_thinking: bool | None = None
    thinking_budget_tokens: int | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class ToolOptions(Settings):
    approve_tools: Sequence[str] | None = None
    max_tool_rounds: int | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class StepLimits(Settings):
    max_visits: int | None = None
    max_parallel: int | None = None
    timeout_seconds: float | None = None
    retries: int | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class Provider(Settings):
    name: str
    base_url: str | None = None
    api_key: str | None = None
    headers: Mapping[str, str] | None = None
    api: str | None = None
    extra_body: Mapping[str, Any] | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class McpServer(Settings):
    name: str
    transport: Literal["stdio", "http"] | None = None
    command: str | None = None
    args: Sequence[str] | None = None
    env: Mapping[str, str] | None = None
    url: str | None = None
    headers: Mapping[str, str] | None = None
    oauth: bool | Mapping[str, Any] | None = None
    startup_timeout_seconds: float | None = None
    call_timeout_seconds: float | None = None
    allowed_tools: Sequence[str] | None = None
    """An empty list allows none."""
    read_only: bool | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class Budget(Settings):
    max_input_tokens: int | None = None
    max_tool_result_tokens: int | None = None
    history_window_messages: int | None = None
    tokenizer: Literal["tiktoken", "chars"] | None = None
    chars_per_token: float | None = None
    strategy: Literal["summarize", "truncate"] | None = None
    summary_max_tokens: int | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class Limits(Settings):
    max_model_calls: int | None = None
    max_total_tokens: int | None = None
    max_cost_usd: float | None = None
    timeout_seconds: float | None = None
    max_parallel: int | None = None
    requests_per_minute: float | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class Price(Settings):
    input: float
    cached_input: float | None = None
    output: float


@dataclass(frozen=True, eq=False, kw_only=True)
class MagenticOptions(Settings):
    max_rounds: int | None = None
    max_stalls: int | None = None
    max_resets: int | None = None
    plan_review: bool | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class ResearchOptions(Settings):
    max_iterations: int | None = None
    max_parallel: int | None = None
    max_clarifier_turns: int | None = None
    window: int | None = None
    sessions_dir: str | None = None
    reports_dir: str | None = None
    resume_id: str | None = None
