import os
import shutil
import signal
import sys

import pytest

from flowc_runtime.environment.secret_names import secrets_among
from support.model_server import ModelServer
from support.project import SETTINGS, Project
from support.temporal import dev_server


@pytest.fixture(autouse=True, scope="session")
def without_the_developers_secrets():
    """Each would be masked wherever a test's text happens to hold it."""
    with pytest.MonkeyPatch.context() as patch:
        for name in secrets_among(os.environ):
            patch.delenv(name, raising=False)
        yield


@pytest.fixture
def project(tmp_path, monkeypatch):
    """A scratch working folder, with a scripted server as the only provider."""
    environment = dict(os.environ)
    for name in environment:
        if name.upper().startswith(SETTINGS):
            del os.environ[name]
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    # The children of a background job would otherwise ignore Ctrl+C.
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with ModelServer() as model, Project(tmp_path, model) as project:
            os.environ.update(project.provider)
            yield project
    finally:
        signal.signal(signal.SIGINT, handler)
        os.environ.clear()
        os.environ.update(environment)


@pytest.fixture
def world(tmp_path, monkeypatch):
    """Runs whole sessions in process, on a virtual clock, with no server."""
    from support.world import World

    return World(monkeypatch, tmp_path)


@pytest.fixture
def collector():
    """Receives OpenTelemetry traces. Give a command its `env`, and read its `spans`."""
    from support.otlp import receiver

    with receiver() as server:
        yield server


@pytest.fixture(scope="session")
def address():
    """Of a Temporal server that all tests share."""
    pytest.importorskip("temporalio", reason="pip install '.[temporal]'")
    if not shutil.which("temporal"):
        pytest.skip(
            "the `temporal` command is not on PATH (conda-forge: temporalio-cli)"
        )
    with dev_server() as address:
        yield address
