"""Which server a model call goes to, and with which credentials."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal
from urllib.parse import urlsplit

from flowc_runtime.definitions.settings import Provider
from flowc_runtime.environment.variables import Address, Environment

_OPENAI = "https://api.openai.com/v1"
_OWN_HOSTS = (
    ".api.openai.com",
    ".openai.azure.com",
    ".openai.azure.us",
    ".openai.azure.cn",
    ".cognitiveservices.azure.com",
    ".api.cognitive.microsoft.com",
    ".services.ai.azure.com",
)
_OLLAMA_PORT = 11434
_HOW_TO_SET = (
    "Set OPENAI_API_KEY; or OPENAI_BASE_URL, for any compatible server; or "
    "AZURE_OPENAI_ENDPOINT and AZURE_OPENAI_API_KEY; or OLLAMA_HOST. "
    "To try the workflow without a model, pass --demo"
)


@dataclass(frozen=True, repr=False)
class Endpoint:
    address: Address
    headers: tuple[tuple[str, str], ...]
    url_setting: str
    key_setting: str
    """With `url_setting`, what an error tells the user to check."""
    chosen_api: Literal["chat", "responses"] | None = None
    is_ollama: bool = False
    extra_body: Mapping[str, Any] = field(default_factory=dict, compare=False)

    @cached_property
    def is_own(self) -> bool:
        """Whether OpenAI or Azure itself answers here."""
        return f".{urlsplit(self.address.url).hostname}".endswith(_OWN_HOSTS)

    @property
    def api(self) -> Literal["chat", "responses"]:
        return self.chosen_api or ("responses" if self.is_own else "chat")

    @property
    def lacks_key(self) -> bool:
        sent = dict(self.headers)
        return self.is_own and not (sent.get("authorization") or sent.get("api-key"))

    @property
    def hosts_code(self) -> bool:
        return self.is_own and self.api == "responses"


def declared_endpoint(provider: Provider, environment: Environment) -> Endpoint:
    place = f"providers.{provider.name}"
    url_setting, key_setting = f"{place}.baseUrl", f"{place}.apiKey"
    url = environment.expand(provider.base_url or _OPENAI, url_setting).strip()
    address = environment.address(url, url_setting)
    key = environment.required(provider.api_key or "", key_setting, secret=True)
    named = environment.expand_all(provider.headers, f"{place}.headers")
    return Endpoint(
        address,
        _headers(environment, address, key, named, place),
        url_setting,
        key_setting,
        provider.api,
        extra_body=provider.extra_body,
    )


def default_endpoint(environment: Environment) -> Endpoint | None:
    get = environment.get
    if get("OPENAI_BASE_URL") or get("OPENAI_API_KEY"):
        url_setting, key_setting = "OPENAI_BASE_URL", "OPENAI_API_KEY"
        address = environment.address(get(url_setting) or _OPENAI, url_setting)
        key, named = get(key_setting, secret=True), _openai_headers(environment)
    elif get("AZURE_OPENAI_ENDPOINT") and get("AZURE_OPENAI_API_KEY"):
        url_setting, key_setting = "AZURE_OPENAI_ENDPOINT", "AZURE_OPENAI_API_KEY"
        address = environment.address(get(url_setting), url_setting)
        address = _azure(address)
        key = get(key_setting, secret=True)
        named = {"api-key": key}
    elif get("OLLAMA_HOST"):
        url_setting, key_setting = "OLLAMA_HOST", "OLLAMA_API_KEY"
        address = _ollama(get(url_setting), environment)
        key, named = get(key_setting, secret=True), {}
    else:
        return None
    headers = _headers(environment, address, key, named, key_setting)
    is_ollama = url_setting == "OLLAMA_HOST"
    return Endpoint(address, headers, url_setting, key_setting, is_ollama=is_ollama)


def why_no_provider(environment: Environment) -> str:
    pair = ("AZURE_OPENAI_ENDPOINT", "AZURE_OPENAI_API_KEY")
    for one, other in (pair, pair[::-1]):
        if environment.get(one):
            return f"{one} is set, but {other} is not. {_HOW_TO_SET}"
    return f"no model provider is set. {_HOW_TO_SET}"


def _headers(
    environment: Environment,
    address: Address,
    key: str,
    named: Mapping[str, str],
    place: str,
) -> tuple[tuple[str, str], ...]:
    authorization = address.authorization or (key and f"Bearer {key}")
    implied = {"authorization": authorization} if authorization else {}
    return tuple(environment.headers({**implied, **named}, place).items())


def _openai_headers(environment: Environment) -> dict[str, str]:
    """What the SDK would send to every server, and flowc sends to this one only."""
    headers = {
        "openai-organization": environment.get("OPENAI_ORG_ID"),
        "openai-project": environment.get("OPENAI_PROJECT_ID"),
    }
    for line in environment.get("OPENAI_CUSTOM_HEADERS").splitlines():
        name, _, value = (part.strip() for part in line.partition(":"))
        headers[name] = value
        environment.note_secret(f"OPENAI_CUSTOM_HEADERS.{name}", value)
    return {name: value for name, value in headers.items() if value}


def _azure(address: Address) -> Address:
    """The portal shows the resource's root, or a whole URL of one deployment."""
    parts = urlsplit(address.url)
    prefix = f"{parts.path}/".partition("/openai/")[0].rstrip("/")
    query = "&".join(
        pair for pair in address.query.split("&") if not pair.startswith("api-version=")
    )
    url = f"{parts.scheme}://{parts.netloc}{prefix}/openai/v1"
    return address._replace(url=url, query=query)


def _ollama(host: str, environment: Environment) -> Address:
    """Ollama's own rules: the scheme, the host and the port may each be left out."""
    bare = "://" not in host
    if bare:
        host = f"http://127.0.0.1{host}" if host.startswith(":") else f"http://{host}"
    address = environment.address(host, "OLLAMA_HOST")
    parts = urlsplit(address.url)
    server = (
        f"{parts.netloc}:{_OLLAMA_PORT}" if bare and not parts.port else parts.netloc
    )
    if parts.hostname == "0.0.0.0":
        server = server.replace("0.0.0.0", "127.0.0.1")
    prefix = parts.path.rstrip("/").removesuffix("/v1")
    return address._replace(url=f"{parts.scheme}://{server}{prefix}/v1")
