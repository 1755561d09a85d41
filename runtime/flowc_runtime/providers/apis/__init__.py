"""The model APIs, by the name that a provider's `api` gives."""

from flowc_runtime.definitions.settings import ApiName
from flowc_runtime.providers.apis.anthropic_messages import AnthropicMessages
from flowc_runtime.providers.apis.chat_completions import ChatCompletions
from flowc_runtime.providers.apis.responses import Responses
from flowc_runtime.providers.protocol import Api

APIS: dict[ApiName, Api] = {
    "chat": ChatCompletions(),
    "responses": Responses(),
    "anthropic": AnthropicMessages(),
}
