"""A scripted model server on loopback, which refuses what real servers refuse.

    with ModelServer() as server:
        server.script = in_turn(Say(calls=[("add", {"a": 1, "b": 2})]), "three")
        ...  # OPENAI_BASE_URL=server.url
        assert server.requests[1].results == ["3"]

A script maps a `Request` to text, JSON data, a `Say`, a `Fail` or a `Raw`. Chat
Completions, the Responses API and Anthropic's Messages are served, streamed or whole.
"""

import json
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from support.wire_formats import (
    anthropic_as_chat_messages,
    anthropic_events,
    anthropic_reply,
    as_chat_messages,
    chat_events,
    chat_reply,
    complaint,
    responses_events,
    responses_reply,
)


@dataclass
class Say:
    text: str = ""
    calls: list = field(default_factory=list)
    """(name, arguments) pairs; arguments that are text are sent as they are."""
    finish: str = ""
    reasoning: str = ""
    delay: float = 0
    cut: bool = False
    """The body ends halfway."""
    usage: tuple | None = (20, 10)
    extra: dict = field(default_factory=dict)
    """Further fields at the reply's root."""


@dataclass
class Fail:
    status: int
    message: str = "as scripted"
    code: str | None = None
    headers: dict = field(default_factory=dict)


@dataclass
class Raw:
    body: str
    content_type: str = "application/json"
    status: int = 200
    headers: dict = field(default_factory=dict)
    hang_up: bool = False
    """The connection closes before the promised length is sent."""


def stream_of(*events):
    lines = (e if isinstance(e, str) else json.dumps(e) for e in events)
    return Raw("".join(f"data: {line}\n\n" for line in lines), "text/event-stream")


def in_turn(*replies):
    """Gives each reply once, and the last one from then on."""
    left, lock = list(replies), threading.Lock()

    def script(request):
        with lock:
            reply = left.pop(0) if left[1:] else left[0]
        return reply(request) if callable(reply) else reply

    return script


@dataclass
class Request:
    path: str
    headers: dict
    body: dict

    @property
    def is_responses(self):
        return self.path.partition("?")[0].endswith("/responses")

    @property
    def is_anthropic(self):
        return self.path.partition("?")[0].endswith("/messages")

    @property
    def messages(self):
        """In Chat Completions' form, whichever API was used."""
        if self.is_responses:
            return as_chat_messages(self.body["input"])
        if self.is_anthropic:
            return anthropic_as_chat_messages(self.body)
        return self.body["messages"]

    @property
    def system(self):
        return "".join(self._said_by("system"))

    @property
    def text(self):
        """Everything but the instructions."""
        return "\n".join(self._said_by("user", "assistant", "tool"))

    @property
    def results(self):
        return self._said_by("tool")

    @property
    def tools(self):
        """Each function tool, by name."""
        tools = self.body.get("tools", [])
        if self.is_anthropic:
            return {t["name"]: t | {"parameters": t["input_schema"]} for t in tools}
        tools = [tool for tool in tools if tool["type"] == "function"]
        return {f["name"]: f for f in (t.get("function", t) for t in tools)}

    @property
    def schema(self):
        wanted = self.body.get("response_format", {}).get("json_schema")
        config = self.body.get("text") or self.body.get("output_config", {})
        return (wanted or config.get("format", {})).get("schema")

    def _said_by(self, *roles):
        return [m["content"] or "" for m in self.messages if m["role"] in roles]


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def do_GET(self):
        self.do_POST()

    def do_POST(self):
        sent = self.rfile.read(int(self.headers.get("content-length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        reply = self.server.respond(
            Request(self.path, headers, json.loads(sent or "{}"))
        )
        if isinstance(reply, Fail):
            error = {"error": {"message": reply.message, "code": reply.code}}
            reply = Raw(json.dumps(error), status=reply.status, headers=reply.headers)
        body = reply.body.encode()
        self.send_response(reply.status)
        self.send_header("content-type", reply.content_type)
        self.send_header("content-length", str(len(body) + reply.hang_up))
        for name, value in reply.headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)
        self.close_connection = reply.hang_up


class ModelServer(ThreadingHTTPServer):
    daemon_threads = True
    request_queue_size = 512

    def __init__(self, script=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.script = script or (lambda request: "hello")
        self.routes = {}
        """Other paths, each with a function from a `Request` to JSON, `Fail` or `Raw`."""
        self.requests = []
        self.complaints = []
        """Why requests were refused. Leaving the `with` block asserts there are none."""
        self.root = f"http://127.0.0.1:{self.server_port}"
        self.url = f"{self.root}/v1"
        self._closing = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, kind, *_):
        self.close()
        assert kind or not self.complaints, self.complaints

    def close(self):
        self._closing.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """A client that was cancelled has hung up."""

    def respond(self, request):
        path = request.path.partition("?")[0]
        if path in self.routes:
            reply = self.routes[path](request)
            return reply if isinstance(reply, (Fail, Raw)) else Raw(json.dumps(reply))
        if not path.endswith(("/v1/chat/completions", "/v1/responses", "/v1/messages")):
            return Fail(404, "no such path")
        try:
            if why := complaint(request):
                raise ValueError(why)
            self.requests.append(request)
            reply = self.script(request)
        except Exception as error:  # noqa: BLE001
            self.complaints.append(repr(error))
            return Fail(400, repr(error))
        if isinstance(reply, (Fail, Raw)):
            return reply
        if not isinstance(reply, Say):
            reply = Say(reply if isinstance(reply, str) else json.dumps(reply))
        self._closing.wait(reply.delay)
        return _written(request, reply)


def _written(request, say):
    whole, streamed = chat_reply, chat_events
    if request.is_responses:
        whole, streamed = responses_reply, responses_events
    elif request.is_anthropic:
        whole, streamed = anthropic_reply, anthropic_events
    if request.body.get("stream"):
        events = streamed(request, say)
        return stream_of(*events[: len(events) // 2 - 1 or 1] if say.cut else events)
    body = json.dumps(whole(say))
    return Raw(body[: len(body) // 2] if say.cut else body)
