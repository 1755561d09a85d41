"""An MCP server over HTTP that can misbehave, and is its own OAuth server.

It is written by hand, and speaks the protocol version that has sessions.
"""

import base64
import json
import threading
from hashlib import sha256
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

CLIENT_ID, CLIENT_SECRET = "robot", "robot-secret-1"
SCHEMA = {"type": "object", "properties": {"tags": {"type": "array"}}}
CHANGED = {"jsonrpc": "2.0", "method": "notifications/tools/list_changed"}


class McpHttpServer(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.root = f"http://127.0.0.1:{self.server_port}"
        self.url = f"{self.root}/mcp"
        self.tools, self.calls, self.grants = ["echo"], [], []
        self.sessions, self.tokens = set(), set()
        self.sessions_begun, self.expired_status = 0, 404
        self.needs_token = False
        self.answer = None
        """Takes the handler and the request, to answer a call in its own way."""

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def send(self, status, body="", kind="application/json", **headers):
        data = (body if isinstance(body, str) else json.dumps(body)).encode()
        self.send_response(status)
        headers = {"content_type": kind, "content_length": len(data), **headers}
        for name, value in headers.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        self.wfile.write(data)

    def reply(self, request, result, *before, **headers):
        messages = [*before, {"jsonrpc": "2.0", "id": request["id"], "result": result}]
        body = "".join(f"data: {json.dumps(message)}\n\n" for message in messages)
        self.send(200, body, "text/event-stream", **headers)

    def say(self, request, text, *before):
        self.reply(request, {"content": [{"type": "text", "text": text}]}, *before)

    def refuse(self, request, status, code, message):
        error = {"code": code, "message": message}
        self.send(status, {"jsonrpc": "2.0", "id": request["id"], "error": error})

    def do_DELETE(self):
        self.send(200)

    def do_GET(self):
        root, url = self.server.root, urlsplit(self.path)
        if url.path.startswith("/.well-known/oauth-protected-resource"):
            about = {"resource": self.server.url, "authorization_servers": [root]}
            self.send(200, about)
        elif url.path == "/.well-known/oauth-authorization-server":
            names = ("authorization", "token", "registration")
            about = {f"{name}_endpoint": f"{root}/{name}" for name in names}
            about["response_types_supported"] = ["code"]
            about["code_challenge_methods_supported"] = ["S256"]
            self.send(200, {"issuer": root, **about})
        elif url.path == "/authorization":
            asked = dict(parse_qsl(url.query))
            query = urlencode(
                {"code": asked["code_challenge"], "state": asked["state"]}
            )
            self.send(302, location=f"{asked['redirect_uri']}?{query}")
        else:
            self.send(405)

    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"])).decode()
        token = self.headers.get("authorization", "").removeprefix("Bearer ")
        if self.path == "/registration":
            self.send(201, json.loads(body) | {"client_id": "person"})
        elif self.path == "/token":
            self._grant(dict(parse_qsl(body)))
        elif self.server.needs_token and token not in self.server.tokens:
            self.send(401, www_authenticate="Bearer")
        else:
            self._mcp(json.loads(body))

    def _grant(self, form):
        basic = base64.b64encode(f"{CLIENT_ID}:{CLIENT_SECRET}".encode()).decode()
        proof = sha256(form.get("code_verifier", "").encode()).digest()
        challenge = base64.urlsafe_b64encode(proof).decode().rstrip("=")
        if not {
            "client_credentials": self.headers["authorization"] == f"Basic {basic}",
            "authorization_code": form.get("code") == challenge,
            "refresh_token": form.get("refresh_token") == "refresh-1",
        }[form["grant_type"]]:
            return self.send(401, {"error": "invalid_client"})
        self.server.grants.append(form)
        self.server.tokens.add(token := f"access-token-{len(self.server.grants)}")
        more = {"token_type": "Bearer", "refresh_token": "refresh-1"}
        return self.send(200, {"access_token": token, **more})

    def _mcp(self, request):
        server, method = self.server, request["method"]
        if method == "initialize":
            server.sessions_begun += 1
            server.sessions.add(session := str(server.sessions_begun))
            about = {"serverInfo": {"name": "test", "version": "1"}}
            about |= {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}}
            self.reply(request, about, mcp_session_id=session)
        elif self.headers["mcp-session-id"] not in server.sessions:
            self.send(server.expired_status, "Bad Request", "text/plain")
        elif "id" not in request:
            self.send(202)
        elif method == "tools/list":
            tools = [{"name": name, "inputSchema": SCHEMA} for name in server.tools]
            self.reply(request, {"tools": tools})
        else:
            server.calls.append(arguments := request["params"]["arguments"])
            if server.answer:
                server.answer(self, request)
            else:
                self.say(request, json.dumps(arguments))
