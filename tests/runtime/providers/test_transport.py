"""Proxies, and connections that stall. Only loopback is ever connected to."""

import gzip
import json
import os
import socket
import socketserver
import threading
from contextlib import contextmanager, suppress

import pytest

from flowc_runtime import Agent, Provider, SetupError, StepFailed
from flowc_runtime.live import checked_setup
from flowc_runtime.providers import client, transport
from support.live_runs import alone, answer
from support.model_server import ModelServer

HOSTED = Provider("p", base_url="https://model.invalid/v1")
PLAIN = Provider("p", base_url="http://model.invalid/v1")
STREAM = b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\n"


@pytest.fixture(autouse=True)
def no_proxies(server, monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@contextmanager
def listening(first, then=b""):
    """A server that sends `first`, and `then` again and again. Gives what it heard."""
    heard, closing = [], threading.Event()

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            heard.append(self.request.recv(65536).decode().lower())
            with suppress(OSError):
                self.request.sendall(first)
                while not closing.wait(0.01):
                    self.request.sendall(then)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield f"127.0.0.1:{server.server_address[1]}", heard
        finally:
            closing.set()
            server.shutdown()


@pytest.mark.parametrize("provider", [HOSTED, PLAIN])
@pytest.mark.parametrize(
    "status, said", [(407, "wants a valid user and password"), (403, "gave no way to")]
)
def test_a_proxy_that_refuses_is_blamed(monkeypatch, provider, status, said):
    refusal = f"HTTP/1.1 {status} No\r\nContent-Length: 0\r\n\r\n".encode()
    with listening(refusal) as (address, heard):
        monkeypatch.setenv("ALL_PROXY", f"http://me:hunter2222@{address}")
        with pytest.raises(
            StepFailed, match=f"proxy http://{address} {said}.*ALL_PROXY"
        ):
            answer(provider=provider)
    (request,) = heard
    assert "proxy-authorization: basic " in request


def test_a_proxy_that_is_down(monkeypatch):
    with ModelServer() as gone:
        monkeypatch.setenv("https_proxy", gone.root.removeprefix("http://"))
    with pytest.raises(StepFailed, match="through the proxy .*refused.*https_proxy"):
        answer(provider=HOSTED)


@pytest.mark.parametrize("first", [b"", b"HTTP/1.1 200 OK\r\n\r\n"])
def test_a_proxy_that_is_silent_after_connect(monkeypatch, first):
    monkeypatch.setattr(transport, "CONNECT_SECONDS", 0.05)
    with listening(first) as (address, _):
        monkeypatch.setenv("HTTPS_PROXY", address)
        with pytest.raises(
            StepFailed, match="through the proxy .*no connection within"
        ):
            answer(provider=HOSTED)


@pytest.mark.parametrize(
    "proxy, said",
    [("socks5://127.0.0.1:1", "names a SOCKS proxy"), ("no://sense", "is not a URL")],
)
def test_a_proxy_that_cannot_be_used(monkeypatch, proxy, said):
    monkeypatch.setenv("HTTPS_PROXY", proxy)
    with pytest.raises(SetupError, match=f"HTTPS_PROXY {said}"):
        checked_setup(alone(Agent("A", provider=HOSTED)))


@pytest.mark.parametrize(
    "host, no_proxy, direct",
    [
        ("localhost:8080", "", True),
        ("127.0.0.2", "", True),
        ("[::1]:8080", "", True),
        ("model.invalid", "", False),
        ("model.invalid", "*", True),
        ("model.invalid", "other, .INVALID", True),
        ("model.invalid", "del.invalid,", False),
        ("model.invalid:81", "model.invalid:81", True),
        ("192.0.2.7", "192.0.2.0/24", True),
    ],
)
def test_which_hosts_are_reached_directly(monkeypatch, host, no_proxy, direct):
    monkeypatch.setenv("HTTP_PROXY", "127.0.0.1:1")
    monkeypatch.setenv("NO_PROXY", no_proxy)
    agent = Agent("A", provider=Provider("p", base_url=f"http://{host}/v1"))
    (endpoint,) = checked_setup(alone(agent)).endpoints.values()
    assert (endpoint.proxy is None) == direct


@pytest.mark.parametrize(
    "first, then",
    [
        (STREAM, b": keep-alive\n\n"),
        (STREAM, b'data: {"type": "ping"}\n\n'),
        (b"HTTP/1.1 200 OK\r\n\r\n", b"\n"),
    ],
)
def test_keep_alives_do_not_hide_a_stall(monkeypatch, first, then):
    monkeypatch.setattr(client, "LOCAL_SILENCE_SECONDS", 0.1)
    with listening(first, then) as (address, _):
        provider = Provider("p", base_url=f"http://{address}/v1")
        with pytest.raises(StepFailed, match="nothing of an answer for 0.1 s"):
            answer(provider=provider)


def test_a_stream_that_is_left_open_after_its_end(monkeypatch):
    monkeypatch.setattr(client, "TRAILER_SECONDS", 0.05)
    end = {"choices": [{"delta": {"content": "hi"}, "finish_reason": "stop"}]}
    first = STREAM + f"data: {json.dumps(end)}\n\n".encode()
    with listening(first, b": keep-alive\n\n") as (address, _):
        assert answer(provider=Provider("p", base_url=f"http://{address}/v1")) == "hi"


def compressed(status, kind, text):
    body = gzip.compress(text.encode())
    head = f"HTTP/1.1 {status} X\r\nContent-Type: {kind}\r\nContent-Encoding: gzip\r\n"
    return f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body


@pytest.mark.parametrize(
    "kind, field, form",
    [("application/json", "message", "%s"), ("text/event-stream", "delta", "data: %s")],
)
def test_a_compressed_reply(kind, field, form):
    reply = {"choices": [{field: {"content": "hi"}, "finish_reason": "stop"}]}
    with listening(compressed(200, kind, form % json.dumps(reply))) as (address, heard):
        assert answer(provider=Provider("p", base_url=f"http://{address}/v1")) == "hi"
    assert "accept-encoding: gzip" in heard[0]


@pytest.mark.parametrize("api", ["chat", "anthropic"])
def test_a_compressed_error(api):
    error = json.dumps({"error": {"message": "no such thing"}})
    with listening(compressed(400, "application/json", error)) as (address, _):
        provider = Provider("p", base_url=f"http://{address}/v1", api=api)
        with pytest.raises(StepFailed, match="no such thing"):
            answer(provider=provider)


def test_an_idle_connection_is_kept_alive(monkeypatch):
    options, open_socket = [], transport.open_socket

    def observed(address):
        opened = open_socket(address)
        options.append(opened.getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE))
        options.append(opened.getsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE))
        return opened

    monkeypatch.setattr(transport, "open_socket", observed)
    answer()
    assert options == [1, 60]
