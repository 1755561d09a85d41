"""MCP servers for tests to start: `python mcp_servers.py stdio FOLDER` or `http PORT`.

The stdio one is written by hand, so that it starts fast and can misbehave. It has a
child that ignores SIGTERM if FOLDER holds a file named `spawn`.
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

TOKEN = "gate-token-42"
PAGES = [["echo", "get.variable", "refuse"], ["crash", "stall", "media", "x" * 100]]
MEDIA = [
    {"type": "text", "text": "look"},
    {"type": "image", "mimeType": "image/png", "data": "AAAA"},
    {"type": "audio", "mimeType": "audio/wav", "data": "AAA="},
    {"type": "resource", "resource": {"uri": "file:///a", "text": "inside"}},
    {"type": "resource", "resource": {"uri": "file:///b", "blob": "AAAA"}},
    {"type": "resource_link", "uri": "file:///c", "name": "c"},
]


def note(folder, name, line):
    with (folder / name).open("a") as file:
        print(line, file=file)


def outcome(folder, name, text):
    note(folder, "calls", name)
    if name == "crash":
        sys.exit("out of cheese")
    if name == "stall":
        time.sleep(60)
    if name == "media":
        return {"content": MEDIA, "structuredContent": {"width": 640}}
    said = os.environ.get(text, "unset") if name in ("get.variable", "refuse") else text
    return {"content": [{"type": "text", "text": said}], "isError": name == "refuse"}


def respond(folder, method, params):
    if method == "initialize":
        about = {"serverInfo": {"name": "test", "version": "1"}}
        return {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, **about}
    if method == "tools/list":
        page = int(params.get("cursor", 0))
        tools = [{"name": n, "inputSchema": {"type": "object"}} for n in PAGES[page]]
        return {"tools": tools} | ({} if page else {"nextCursor": "1"})
    if method == "tools/call":
        return outcome(folder, params["name"], params["arguments"].get("text", ""))
    return None


def serve_stdio(folder):
    if (folder / "spawn").exists():
        stubborn = subprocess.Popen(["sh", "-c", "trap '' TERM; exec sleep 60"])
        note(folder, "children", stubborn.pid)
    note(folder, "starts", os.getpid())
    if (folder / "mute").exists():
        time.sleep(60)
    print("Server listening on stdio", flush=True)
    for line in sys.stdin:
        request = json.loads(line)
        if "id" in request:
            result = respond(folder, request["method"], request.get("params") or {})
            error = {"error": {"code": -32601, "message": "no such method"}}
            reply = error if result is None else {"result": result}
            print(
                json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True
            )


def serve_http(port):
    import uvicorn
    from mcp.server.mcpserver import Context, MCPServer
    from starlette.responses import Response

    server = MCPServer("test", log_level="ERROR")

    @server.tool()
    def double(number: int) -> int:
        return 2 * number

    @server.tool()
    def crash() -> int:
        os._exit(1)

    @server.tool()
    async def unlock(context: Context) -> str:
        server.add_tool(double, name="unlocked")
        await context.notify_tools_changed()
        return "done"

    app = server.streamable_http_app()

    async def guarded(scope, receive, send):
        admitted = (b"x-token", TOKEN.encode()) in scope.get("headers", ())
        refused = scope["type"] == "http" and not admitted
        await (Response(status_code=401) if refused else app)(scope, receive, send)

    uvicorn.run(guarded, host="127.0.0.1", port=port, log_level="error")


if __name__ == "__main__":
    if sys.argv[1] == "stdio":
        serve_stdio(Path(sys.argv[2]))
    else:
        serve_http(int(sys.argv[2]))
