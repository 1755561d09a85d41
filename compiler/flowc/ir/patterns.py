"""The `pattern` of a text, as the engine that checks it at run time reads it."""

from __future__ import annotations

import re
import warnings
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic_core import SchemaValidator


def pattern_fault(pattern: str) -> str | None:
    """Why it cannot be used. Python must read it too, as a demo's samples come from that."""
    from pydantic_core import SchemaError

    try:
        with warnings.catch_warnings(action="error"):
            re.compile(pattern)
        _validator(pattern)
    except (re.error, Warning, OverflowError, RecursionError) as error:
        return str(error)[:1].lower() + str(error)[1:]
    except SchemaError as error:
        if "size limit" in str(error):
            return "it counts too far; write `+` in place of the count, and set `maxLength`"
        return str(error).splitlines()[-1].rpartition("rror: ")[2].strip(" .")
    return None


def matches(pattern: str, text: str) -> bool:
    return _validator(pattern).isinstance_python(text)


@cache
def _validator(pattern: str) -> SchemaValidator:
    from pydantic_core import SchemaValidator, core_schema

    return SchemaValidator(core_schema.str_schema(pattern=pattern))
