import pytest


@pytest.fixture
def first_party(monkeypatch):
    """Takes the loopback server for OpenAI's and Anthropic's own."""
    for hosts in ("_OPENAI_HOSTS", "_ANTHROPIC_HOSTS"):
        monkeypatch.setattr(f"flowc_runtime.providers.endpoints.{hosts}", ".127.0.0.1")
