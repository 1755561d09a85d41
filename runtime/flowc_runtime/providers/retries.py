"""One model call, tried until it has a whole reply or has failed for good."""

from __future__ import annotations

import asyncio
import random

from flowc_runtime import events
from flowc_runtime.core.effects import Reply
from flowc_runtime.core.errors import EffectFailed
from flowc_runtime.providers.chat import Chat
from flowc_runtime.providers.client import ModelClient
from flowc_runtime.providers.errors import ProviderError
from flowc_runtime.providers.ollama import check_not_cut
from flowc_runtime.providers.quirks import quirk_behind
from flowc_runtime.providers.request import Request
from flowc_runtime.providers.responses import Responses

FIRST_WAIT = 0.5
LONGEST_BACKOFF = 30.0
LONGEST_WAIT = 600.0


async def complete(client: ModelClient, request: Request, retries: int) -> Reply:
    failures = 0
    while True:
        try:
            return await _adapting(client, request)
        except ProviderError as error:
            failures += 1
            reason, wait = request.mask(str(error)), error.wait
            if not error.retryable:
                raise EffectFailed(reason) from None
        if wait is not None and wait > LONGEST_WAIT:
            raise EffectFailed(f"{reason}. It asks for a wait of {wait:.0f} s")
        if failures > retries:
            raise EffectFailed(
                f"{reason}. Tried {failures} times" if retries else reason
            )
        if wait is None:
            backoff = min(FIRST_WAIT * 2 ** min(failures - 1, 16), LONGEST_BACKOFF)
            wait = round(backoff * random.uniform(0.75, 1.25), 2)
        request.emit(events.ModelRetried(request.step, request.call.key, reason, wait))
        await asyncio.sleep(wait)


async def _adapting(client: ModelClient, request: Request) -> Reply:
    """Goes without a setting that the server refuses, and remembers if that helped."""
    endpoint = request.endpoint
    request.quirks |= client.quirks_of(request)
    while True:
        wire = Chat(request) if endpoint.api == "chat" else Responses(request)
        body = wire.body()
        try:
            reply = await client.exchange({**body, **endpoint.extra_body}, wire)
            break
        except ProviderError as error:
            quirk = error.server_message and quirk_behind(
                error.server_message, body, request.quirks
            )
            if not quirk:
                raise
            request.quirks |= {quirk}
    if request.quirks:
        learnt = client.remember_quirks(request)
        if "no temperature" in learnt:
            _notice(request, "temperature")
        if "no thinking" in learnt and request.call.thinking is not False:
            _notice(request, "thinking settings")
    await check_not_cut(client, wire)
    return reply


def _notice(request: Request, setting: str) -> None:
    message = f"{request.step}: {request.model} takes no {setting}, so it runs without"
    request.emit(events.Notice(message))
