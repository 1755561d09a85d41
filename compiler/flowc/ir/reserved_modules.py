"""The module names that a user's file cannot have, as a run imports them itself.

Python has one module of each name, so one of the two would get the other's.
"""

from __future__ import annotations

import sys

NEVER_IMPORTED = frozenset(
    {"chunk", "cmd", "mailbox", "pipes", "profile", "sched", "statistics", "trace"}
    | {"turtle", "wave"}
)
"""Standard modules with everyday names that no run needs."""

_PACKAGES = frozenset(
    {"aiohttp", "anthropic", "anyio", "attr", "attrs", "certifi", "click", "dotenv"}
    | {"flowc", "flowc_runtime", "httpx2", "idna", "jinja2", "jsonschema", "jwt", "mcp"}
    | {"openai", "opentelemetry", "pydantic", "regex", "rich", "starlette"}
    | {"temporalio", "tiktoken", "uvicorn", "yaml", "yarl"}
)

RESERVED_MODULES = (sys.stdlib_module_names - NEVER_IMPORTED) | _PACKAGES
