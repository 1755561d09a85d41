"""Signing in to an MCP server, through the SDK's own OAuth clients."""

from __future__ import annotations

import sys
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path

import click
import httpx2
from mcp.client import oauth

from flowc_runtime.tools.mcp.launch import Credentials


def authorization(
    url: str,
    credentials: Credentials | bool,
    signing_in: Callable[[], AbstractContextManager[None]],
) -> httpx2.Auth:
    """Without credentials, a person signs in once and later runs use the tokens."""
    if isinstance(credentials, Credentials):
        return oauth.ClientCredentialsAuth(url, **credentials._asdict())

    async def sign_in(auth: oauth.UserAuth, challenge: oauth.Challenge | None) -> None:
        with signing_in():
            await oauth.authorize_in_browser(auth, challenge)

    folder = Path(click.get_app_dir("flowc"), "oauth")
    app = oauth.OAuthApp(
        "flowc",
        store=oauth.FileOAuthStore(folder, encryption_key=None),
        authorization_handler=sign_in if _person_is_present() else None,
    )
    return app.auth(url, user_id="local")


def explain(error: oauth.OAuthError) -> str:
    """The SDK's own words name its Python arguments, which a spec does not have."""
    if error.reason == "insecure_server_url":
        return "OAuth needs https:// in `url` and `issuer`, except on this machine"
    if isinstance(error, oauth.PreRegistrationRequiredError):
        return (
            f"{error.issuer} does not let flowc register itself; give `oauth` a client's "
            "credentials, or send a token in `headers`"
        )
    if isinstance(error, oauth.AuthorizationRequiredError):
        return (
            "it needs a person to sign in; run the workflow once at a terminal, or give "
            "`oauth` a client's credentials"
        )
    return f"OAuth failed ({error}); check its `oauth`"


def _person_is_present() -> bool:
    return all(s and not s.closed and s.isatty() for s in (sys.stdin, sys.stderr))
