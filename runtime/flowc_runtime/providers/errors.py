"""What went wrong with a model call, whether it may pass, and how to mend it."""

from __future__ import annotations

import json
import re
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import urlsplit

from flowc_runtime.providers.request import Request

_LONGEST_QUOTE = 400
_OVERFLOW = re.compile(
    r"context.(length|size|window)|prompt is too long|too many (input )?tokens"
)
_NO_MODEL = re.compile(
    r"model_not_found|deploymentnotfound|(unknown|invalid|no such) model"
    r"|model.{0,200}(not found|does not exist)"
)
_STATUS_OF_CODE = {
    "rate_limit_exceeded": 429,
    "insufficient_quota": 429,
    "invalid_request_error": 400,
    "invalid_prompt": 400,
}


class ProviderError(Exception):
    def __init__(
        self,
        message: str,
        *,
        retryable: bool = False,
        wait: float | None = None,
        server_message: str = "",
    ) -> None:
        super().__init__(message)
        self.retryable, self.wait = retryable, wait
        self.server_message = server_message
        """The server's own words, where it found fault with a part of the request."""


def refused(
    status: int, body: str, headers: Mapping[str, str], request: Request
) -> ProviderError:
    """For an HTTP status that is no success."""
    endpoint = request.endpoint
    if status < 400:
        target = urlsplit(headers.get("location", ""))
        return ProviderError(
            f"{endpoint.address.url} redirects to {target.hostname or ''}{target.path}, "
            f"and keys never follow a redirect; put the right URL in {endpoint.url_setting}"
        )
    try:
        error = json.loads(body)
    except ValueError:
        error = "" if body.lstrip().startswith("<") else body
    return _judge(status, error, _retry_after(headers), request)


def reported(error: Any, request: Request) -> ProviderError:
    """For an error inside a reply that began as a success."""
    status = 500
    for word in (
        (error.get("type"), error.get("code")) if isinstance(error, dict) else ()
    ):
        if isinstance(word, int) and 400 <= word < 600:
            status = word
        status = _STATUS_OF_CODE.get(str(word), status)
    return _judge(status, error, None, request)


def _judge(
    status: int, error: Any, wait: float | None, request: Request
) -> ProviderError:
    endpoint, url = request.endpoint, request.endpoint.address.url
    # Masked before it is cut, which could leave half a secret.
    words = " ".join(request.mask(_words(error)).split())[:_LONGEST_QUOTE]
    said = f"HTTP {status}: {words}" if words else f"HTTP {status}"
    everything = json.dumps(error).lower()
    if "insufficient_quota" in everything or status == 402:
        return ProviderError(
            f"the account at {url} is out of credit ({said}); check its billing"
        )
    if status == 429:
        return ProviderError(
            f"{url} is limiting requests ({said}); lower limits.maxParallel, "
            "or raise settings.retryAttempts",
            retryable=True,
            wait=wait,
        )
    if status in (401, 403):
        return ProviderError(
            f"{url} refused the key ({said}); check {endpoint.key_setting}"
        )
    if _OVERFLOW.search(everything) or status == 413:
        return ProviderError(
            f"the request is too long for {request.model} ({said}); lower "
            "contextBudget.maxInputTokens, or give the server a larger context"
        )
    if status >= 500 or status == 408:
        return ProviderError(f"{url} failed ({said})", retryable=True, wait=wait)
    if _NO_MODEL.search(everything):
        return ProviderError(
            f"{url} has no model named {request.model!r} ({said}); "
            "set modelId, or pass --model"
        )
    if status in (404, 405):
        return ProviderError(
            f"{url} has no {endpoint.api} API ({said}); check {endpoint.url_setting}, "
            "which usually ends in /v1"
        )
    if "content_filter" in everything or "content_policy" in everything:
        return ProviderError(
            f"the provider's content filter stopped the request ({said})"
        )
    return ProviderError(
        f"{url} refused the request ({said})", server_message=everything
    )


def _words(error: Any) -> str:
    if isinstance(error, list) and error:
        return _words(error[0])
    if isinstance(error, dict):
        for key in ("error", "message", "detail"):
            if error.get(key):
                return _words(error[key])
    return error if isinstance(error, str) else json.dumps(error, ensure_ascii=False)


def _retry_after(headers: Mapping[str, str]) -> float | None:
    for name, seconds in (("retry-after-ms", 0.001), ("retry-after", 1)):
        if re.fullmatch(r"\d+(\.\d+)?", value := headers.get(name, "").strip()):
            return float(value) * seconds
    try:
        return max(0, parsedate_to_datetime(value).timestamp() - time.time())
    except ValueError:
        return None
