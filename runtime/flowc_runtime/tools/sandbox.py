"""The code interpreter for providers that host none."""

from __future__ import annotations

from pydantic_monty import (
    AsyncMonty,
    CollectString,
    MontyError,
    MontyRuntimeError,
    ResourceLimits,
)

from flowc_runtime.core.errors import EffectFailed

MAX_SECONDS = 10.0
MAX_MEMORY = 256 * 2**20
MAX_OUTPUT = 2**20


async def code_interpreter(code: str) -> str:
    """Run Python and get what it prints, and the value of its last expression.

    Nothing is kept between calls. There are no files, network or third-party
    packages; math, statistics, collections, json and re can be imported.
    """
    printed = CollectString(MAX_OUTPUT)
    limits = ResourceLimits(
        max_feed_duration_secs=MAX_SECONDS,
        max_total_sleep_secs=MAX_SECONDS,
        max_memory=MAX_MEMORY,
    )
    try:
        async with (
            AsyncMonty(max_processes=1, request_timeout=3 * MAX_SECONDS) as pool,
            pool.checkout(limits=limits) as session,
        ):
            value = await session.feed_run(code, print_callback=printed)
    except MontyError as error:
        said = str(error)
        if isinstance(error, MontyRuntimeError) and (frames := error.traceback()):
            said = f"{error.display('type-msg')} (line {frames[-1].line})"
        before = f"\nIt had printed:\n{printed.output}" if printed.output else ""
        raise EffectFailed(f"{said}{before}") from None
    output = printed.output + ("" if value is None else repr(value))
    if len(output) > MAX_OUTPUT:
        raise EffectFailed(f"the output is longer than {MAX_OUTPUT} characters")
    return output or "The code ran and printed nothing."
