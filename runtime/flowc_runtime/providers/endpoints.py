"""Which server a model call goes to, and with which credentials."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any
from urllib.parse import urlsplit

from flowc_runtime.definitions.settings import ApiName, Provider
from flowc_runtime.environment.inherited import refuse_inherited, refuse_inherited_in
from flowc_runtime.environment.proxies import Proxy, proxy_for
from flowc_runtime.environment.variables import Address, Environment

_OPENAI = "https://api.openai.com/v1"
_ANTHROPIC = "https://api.anthropic.com"
_AZURE = "azure.ai.openai"
_ANTHROPIC_HOSTS = (".api.anthropic.com",)
_OPENAI_HOSTS = (
    ".api.openai.com",
    ".openai.azure.com",
    ".openai.azure.us",
    ".openai.azure.cn",
    ".cognitiveservices.azure.com",
    ".api.cognitive.microsoft.com",
    ".services.ai.azure.com",
)
_KEY_HEADERS = ("authorization", "api-key", "x-api-key")
_HEADER_VARIABLES = {
    "OPENAI_BASE_URL": ("OPENAI_ORG_ID", "OPENAI_PROJECT_ID", "OPENAI_CUSTOM_HEADERS"),
    "ANTHROPIC_BASE_URL": ("ANTHROPIC_CUSTOM_HEADERS",),
}
_OLLAMA_PORT = 11434
_HOW_TO_SET = (
    "Set OPENAI_API_KEY; or OPENAI_BASE_URL, for any compatible server; or "
    "AZURE_OPENAI_ENDPOINT and AZURE_OPENAI_API_KEY; or OLLAMA_HOST; or "
    "ANTHROPIC_API_KEY, for a claude-… model. "
    "To try the workflow without a model, pass --demo"
)


@dataclass(frozen=True, repr=False)
class Endpoint:
    name: str
    """A declared provider's own, or else as OpenTelemetry's conventions have it."""
    address: Address
    headers: tuple[tuple[str, str], ...]
    url_setting: str
    key_setting: str
    """With `url_setting`, what an error tells the user to check."""
    proxy: Proxy | None = None
    chosen_api: ApiName | None = None
    """Without one, a call may move between OpenAI's two APIs if the server says so."""
    extra_body: Mapping[str, Any] = field(default_factory=dict, compare=False)

    @cached_property
    def is_first_party(self) -> bool:
        """Whether the API's own maker answers here, and no imitation or gateway."""
        hosts = _ANTHROPIC_HOSTS if self.chosen_api == "anthropic" else _OPENAI_HOSTS
        return self._is_at(*hosts)

    @property
    def is_openai(self) -> bool:
        """OpenAI itself, and not Azure."""
        return self._is_at(".api.openai.com")

    @cached_property
    def api(self) -> ApiName:
        has_responses = self.is_first_party or self.name == _AZURE
        return self.chosen_api or ("responses" if has_responses else "chat")

    @property
    def lacks_key(self) -> bool:
        keys = (dict(self.headers).get(name) for name in _KEY_HEADERS)
        return self.is_first_party and not any(keys)

    @property
    def hosts_code(self) -> bool:
        return self.is_first_party and self.api == "responses"

    def _is_at(self, *domains: str) -> bool:
        return f".{urlsplit(self.address.url).hostname}".endswith(domains)


def declared_endpoint(provider: Provider, environment: Environment) -> Endpoint:
    place = f"providers.{provider.name}"
    url_setting, key_setting = f"{place}.baseUrl", f"{place}.apiKey"
    is_anthropic = provider.api == "anthropic"
    url = provider.base_url or (_ANTHROPIC if is_anthropic else _OPENAI)
    sent = [provider.api_key or "", *provider.headers.values()]
    refuse_inherited_in(environment, url, sent)
    url = environment.expand(url, url_setting).strip()
    address = environment.address(url, url_setting)
    key = environment.required(provider.api_key or "", key_setting, secret=True)
    named = environment.expand_all(provider.headers, f"{place}.headers")
    return Endpoint(
        provider.name,
        without_version(address) if is_anthropic else address,
        _headers(environment, address, key, named, place),
        url_setting,
        key_setting,
        proxy_for(address.url, environment),
        provider.api,
        provider.extra_body,
    )


def default_endpoint(model: str, environment: Environment) -> Endpoint | None:
    """Where this model is called for an agent that names no provider."""
    get = environment.get
    api: ApiName | None = None
    if model.startswith("claude-") and _serves_claude(environment):
        name, api = "anthropic", "anthropic"
        url_setting, key_setting = "ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY"
        address = environment.address(get(url_setting) or _ANTHROPIC, url_setting)
        address = without_version(address)
        key = get(key_setting, secret=True)
        named = _custom_headers("ANTHROPIC_CUSTOM_HEADERS", environment)
    elif get("OPENAI_BASE_URL") or get("OPENAI_API_KEY"):
        name, url_setting, key_setting = "openai", "OPENAI_BASE_URL", "OPENAI_API_KEY"
        address = environment.address(get(url_setting) or _OPENAI, url_setting)
        key, named = get(key_setting, secret=True), _openai_headers(environment)
    elif get("AZURE_OPENAI_ENDPOINT") and get("AZURE_OPENAI_API_KEY"):
        name = _AZURE
        url_setting, key_setting = "AZURE_OPENAI_ENDPOINT", "AZURE_OPENAI_API_KEY"
        address = _azure(environment.address(get(url_setting), url_setting))
        key = get(key_setting, secret=True)
        named = {"api-key": key}
    elif get("OLLAMA_HOST"):
        name, url_setting, key_setting = "ollama", "OLLAMA_HOST", "OLLAMA_API_KEY"
        address = _ollama(get(url_setting), environment)
        key, named = get(key_setting, secret=True), {}
    else:
        return None
    _check_own_server(model, environment, url_setting, key_setting)
    headers = _headers(environment, address, key, named, key_setting)
    proxy = proxy_for(address.url, environment)
    return Endpoint(name, address, headers, url_setting, key_setting, proxy, api)


def why_no_provider(model: str, environment: Environment) -> str:
    pair = ("AZURE_OPENAI_ENDPOINT", "AZURE_OPENAI_API_KEY")
    for one, other in (pair, pair[::-1]):
        if environment.get(one):
            return f"{one} is set, but {other} is not. {_HOW_TO_SET}"
    if _serves_claude(environment):
        return (
            f"ANTHROPIC_API_KEY serves only models named claude-…, and not {model}. "
            "Set modelId or pass --model, or set OPENAI_API_KEY too"
        )
    return f"no model provider is set. {_HOW_TO_SET}"


def _check_own_server(model: str, environment: Environment, url: str, key: str) -> None:
    """A server that a run's `env` names is called, and with that run's credentials."""
    variables = environment.variables
    refuse_inherited(environment, [url], [key, *_HEADER_VARIABLES.get(url, ())])
    if any(variables.own.get(name) for name in (url, key)):
        return
    for_claude = ["ANTHROPIC_BASE_URL"] if model.startswith("claude-") else []
    for server in ("AZURE_OPENAI_ENDPOINT", "OLLAMA_HOST", *for_claude):
        if server in variables.changed and environment.get(server):
            first = " and ".join(filter(variables.inherits, (url, key)))
            environment.problems.append(
                f"env gives {server}, but the process's {first} would be used "
                'instead; give "" for that in env'
            )


def _serves_claude(environment: Environment) -> bool:
    """Whoever has named a server of their own means every call to go there."""
    servers = ("OPENAI_BASE_URL", "AZURE_OPENAI_ENDPOINT", "OLLAMA_HOST")
    has_key = bool(environment.get("ANTHROPIC_API_KEY"))
    return has_key and not any(map(environment.get, servers))


def without_version(address: Address) -> Address:
    """For the Messages API, whose path has its own `/v1`, and for Ollama's own API."""
    return address._replace(url=address.url.rstrip("/").removesuffix("/v1"))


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
    headers = {name: value for name, value in headers.items() if value}
    return headers | _custom_headers("OPENAI_CUSTOM_HEADERS", environment)


def _custom_headers(variable: str, environment: Environment) -> dict[str, str]:
    headers = {}
    for line in environment.get(variable).splitlines():
        name, _, value = (part.strip() for part in line.partition(":"))
        headers[name] = value
        environment.note_secret(f"{variable}.{name}", value)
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
