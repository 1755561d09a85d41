"""What went wrong with a model call, whether it may pass, and how to mend it."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, Literal
from urllib.parse import urlsplit

from flowc_runtime.providers.rate_limit_headers import requested_wait
from flowc_runtime.providers.request import Request

Kind = Literal["rate limit", "busy", "outage", "broken reply", "no such API", "final"]
"""`busy` is an outage that the provider itself reports, which shows that it is there."""

_LONGEST_QUOTE = 400
_OVERFLOW = re.compile(
    r"context.(length|size|window)|prompt is too long"
    r"|too many (input )?tokens(?!, please wait| per )"  # Those two are rate limits.
)
_NO_MODEL = re.compile(
    r"model_not_found|deploymentnotfound|(unknown|invalid|no such) model"
    r"|model.{0,200}(not found|does not exist)|^model: .*not_found_error"
)
_NO_CREDIT = re.compile(
    r"insufficient.(quota|balance|credit)|credit balance|exceeded_current_quota"
)
NO_FILES = re.compile(
    r"image|(?<![a-z])vision|multi.?modal|mmproj|\bpdf|document(?!ation)"
    r"|content.{0,12}type|input_file"
)
"""In a refusal of a request that holds an image or a PDF."""
_FILTERED = re.compile(r"content_filter|_policy")
# The status that an error's code or type stands for, where it comes without one.
_STATUS_OF_CODE = (
    (r"rate_limit|too_many_requests|no_capacity|resource_exhausted|throttl", 429),
    (r"overloaded|unavailable", 503),
    (r"authentication|permission", 401),
    (r"billing", 402),
    (r"invalid|policy|content_filter|image|residency|not_found", 400),
    (r"server_error|api_error|timeout", 500),
)


class ProviderError(Exception):
    def __init__(
        self,
        message: str,
        kind: Kind = "final",
        *,
        wait: float | None = None,
        server_message: str = "",
    ) -> None:
        super().__init__(message)
        self.kind = kind
        self.wait = wait
        """The seconds that the server asks for before another try."""
        self.server_message = server_message
        """The server's own words, where it found fault with a part of the request."""

    @property
    def retryable(self) -> bool:
        return self.kind not in ("final", "no such API")


class ErrorInReply(Exception):
    """The JSON of an error, in a reply that began as a success. It may be None."""

    def __init__(self, error: Any) -> None:
        self.error = error


def from_response(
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
        # A provider explains itself in JSON. Over HTTPS, a proxy cannot step in here.
        is_plain = endpoint.address.url.startswith("http:")
        if endpoint.proxy and is_plain and status in (403, 407):
            return from_proxy(status, request)
        error = "" if body.lstrip().startswith("<") else body
    return _classify(status, f"HTTP {status}", error, headers, request)


def from_reply(
    error: Any, headers: Mapping[str, str], request: Request
) -> ProviderError:
    """For an `ErrorInReply`."""
    codes = _codes(error, "code", "type")
    statuses = [int(code) for code in codes if re.fullmatch(r"[45]\d\d", code)]
    statuses += [s for c in codes for name, s in _STATUS_OF_CODE if re.search(name, c)]
    if not statuses and requested_wait(headers, _message(error)) is not None:
        statuses = [429]
    label = codes[0] if codes else "an error in its reply"
    return _classify(next(iter(statuses), 0), label, error, headers, request)


def from_proxy(status: int, request: Request) -> ProviderError:
    url, proxy = request.endpoint.address.url, request.endpoint.proxy
    assert proxy
    if status == 407:
        return ProviderError(
            f"the proxy {proxy.address.url} wants a valid user and password (HTTP 407); "
            f"put them in {proxy.setting}, as http://user:password@host:port"
        )
    return ProviderError(
        f"the proxy {proxy.address.url} gave no way to {url} (HTTP {status}); "
        f"check {proxy.setting}, or add the host to NO_PROXY",
        "outage" if status >= 500 else "final",
    )


def url_advice(request: Request) -> str:
    ending = "has no /v1" if request.api == "anthropic" else "usually ends in /v1"
    return f"check {request.endpoint.url_setting}, which {ending}"


def _classify(
    status: int, label: str, error: Any, headers: Mapping[str, str], request: Request
) -> ProviderError:
    endpoint, url = request.endpoint, request.endpoint.address.url
    message = _message(error)
    # Masked before it is cut, which could leave half a secret.
    quote = " ".join(request.mask(message).split())[:_LONGEST_QUOTE]
    said = f"{label}: {quote}" if quote else label
    # Not the whole error, which may repeat the request or what the model wrote.
    cause = " ".join([message, *_codes(error, "param", "code", "type")]).lower()
    wait = requested_wait(headers, json.dumps(error))
    if status == 402 or _NO_CREDIT.search(cause):
        return ProviderError(
            f"the account at {url} is out of credit ({said}); check its billing"
        )
    binary = [file.name for file in request.files if file.kind != "text"]
    # llama.cpp answers a picture that it cannot take with 500.
    if (
        binary
        and (status == 413 or status in (400, 415, 422, 500) and NO_FILES.search(cause))
        and not _FILTERED.search(cause)
    ):
        return ProviderError(
            f"{request.model} at {url} does not take {', '.join(binary)} ({said}); "
            "use a model that does, or a file of another kind or size",
            server_message=cause,
        )
    if status == 429 and "request too large" in cause:
        return ProviderError(
            f"the request is more than {url} allows in a whole minute ({said}); lower "
            "contextBudget.maxInputTokens or maxOutputTokens"
        )
    if status == 429:
        return ProviderError(
            f"{url} is limiting requests ({said})", "rate limit", wait=wait
        )
    if status in (401, 403):
        return ProviderError(
            f"{url} refused the key ({said}); check {endpoint.key_setting}"
        )
    if "tool_use_failed" in cause:
        return ProviderError(
            f"{request.model} wrote a tool call that {url} could not read ({said})",
            "broken reply",
        )
    if status == 413 or _OVERFLOW.search(cause):
        return ProviderError(
            f"the request is too long for {request.model} ({said}); lower "
            "contextBudget.maxInputTokens, or give the server a larger context"
        )
    if status >= 500 or status == 408:
        kind: Kind = "busy" if status in (503, 529) else "outage"
        return ProviderError(f"{url} failed ({said})", kind, wait=wait)
    if status in (0, 409):  # Both makers' SDKs try again after a conflict.
        return ProviderError(f"{url} failed ({said})", "broken reply")
    if _NO_MODEL.search(cause):
        return ProviderError(
            f"{url} has no model named {request.model!r} ({said}); "
            "set modelId, or pass --model"
        )
    if status in (404, 405) and "container" not in cause:
        return ProviderError(
            f"{url} has no {request.api} API ({said}); {url_advice(request)}",
            "no such API",
        )
    if _FILTERED.search(cause):
        return ProviderError(
            f"the provider's content filter stopped the request ({said})"
        )
    return ProviderError(f"{url} refused the request ({said})", server_message=cause)


def _message(error: Any) -> str:
    if isinstance(error, list) and error:
        return _message(error[0])
    if isinstance(error, dict):
        for key in ("error", "message", "detail"):
            if error.get(key):
                return ": ".join(filter(None, [_message(error[key]), _upstream(error)]))
        error = {key: value for key, value in error.items() if key != "input"}
    if error is None or isinstance(error, str):
        return error or ""
    return json.dumps(error, ensure_ascii=False)


def _upstream(error: dict[str, Any]) -> str:
    """OpenRouter passes on the error of the provider behind it."""
    match error:
        case {"metadata": {"raw": raw}}:
            with suppress(TypeError, ValueError):
                raw = json.loads(raw)
            return _message(raw)
    return ""


def _codes(error: Any, *fields: str) -> list[str]:
    if isinstance(error, list) and error:
        return _codes(error[0], *fields)
    if not isinstance(error, dict):
        return []
    own = [str(error[f]).lower() for f in fields if error.get(f) not in (None, "error")]
    return _codes(error.get("error"), *fields) + own
