from __future__ import annotations

import ssl
from functools import cache

from flowc_runtime.core.errors import EffectFailed


def tls_for(url: str) -> ssl.SSLContext:
    """HTTP clients otherwise load every certificate anew, even for plain HTTP."""
    return _context(url.startswith("https:"))


@cache
def _context(secure: bool) -> ssl.SSLContext:
    import httpx2

    if not secure:
        return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # It trusts nobody.
    try:
        return httpx2.create_ssl_context()
    except OSError as error:
        raise EffectFailed(f"cannot load SSL_CERT_FILE: {error.strerror}") from None
