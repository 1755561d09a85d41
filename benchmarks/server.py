"""A Chat Completions server on loopback that costs as little as it can.

The model's name says what to do: `now`, `wait-200` (milliseconds), `tools-40` (rounds),
`burst-1000` or `paced-1000` (chunks); or to limit calls: `atonce-5`, or `told-10` and
`bare-10` (a second, with and without `retry-after-ms`). Every text that it writes carries a tag, such as
`<A7>`, and it logs the tags in each request. `GET /log` gives the log and clears it.
`loop-100` is `tools-100`, but logs whole prompts, and its summaries name each page.
It prints its port, and ends with its stdin or at a limit.
"""

import asyncio
import json
import math
import re
import sys
import time
from contextlib import suppress

from contenders.workloads import LIMITED_CALL_SECONDS, WORD, answer_of, summary_of

MAX_REQUESTS = 2_000_000
MAX_SECONDS = 3600
PACE_SECONDS = 0.001

_TAG = re.compile(rb"<\w+>")
_LENGTH = re.compile(rb"content-length: *(\d+)", re.IGNORECASE)
_USAGE = {"prompt_tokens": 50, "completion_tokens": 50, "total_tokens": 100}
_STREAM_HEAD = (
    b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n"
    b"Transfer-Encoding: chunked\r\n\r\n"
)


def whole(data):
    body = json.dumps(data).encode()
    head = b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: %d"
    return head % len(body) + b"\r\n\r\n" + body


def too_many(wait):
    body = (
        b'{"error": {"message": "Too many requests.", "code": "rate_limit_exceeded"}}'
    )
    head = b"HTTP/1.1 429 Too Many Requests\r\nContent-Type: application/json\r\n"
    if wait:
        head += b"retry-after-ms: %d\r\n" % math.ceil(1000 * wait)
    return head + b"Content-Length: %d\r\n\r\n" % len(body) + body


def event(data):
    line = f"data: {data if isinstance(data, str) else json.dumps(data)}\n\n".encode()
    return b"%x\r\n%s\r\n" % (len(line), line)


def tool_call(name, number):
    function = {"name": name, "arguments": json.dumps({"page": number})}
    return {"id": f"call_{number}", "type": "function", "function": function}


class Limit:
    """A rate is a token bucket that holds one second's calls."""

    def __init__(self):
        self.in_flight, self._tokens, self._counted_at = 0, 0, -math.inf

    def refusal(self, kind, most):
        if kind == "atonce":
            return too_many(None) if self.in_flight >= most else None
        now = time.monotonic()
        self._tokens = min(most, self._tokens + (now - self._counted_at) * most)
        self._counted_at = now
        if self._tokens < 1:
            return too_many((1 - self._tokens) / most if kind == "told" else None)
        self._tokens -= 1
        return None


class Server:
    def __init__(self):
        self.log, self.requests, self.limit = [], 0, Limit()
        self.stopped = asyncio.Event()

    async def serve(self, reader, writer):
        with suppress(asyncio.IncompleteReadError, OSError, asyncio.CancelledError):
            while self.requests < MAX_REQUESTS:
                head = await reader.readuntil(b"\r\n\r\n")
                self.requests += 1
                if head.startswith(b"GET /log"):
                    writer.write(whole(self.log))
                    self.log, self.limit = [], Limit()
                else:
                    length = int(_LENGTH.search(head)[1])
                    await self.reply(await reader.readexactly(length), writer)
            self.stopped.set()
        writer.close()

    async def reply(self, body, writer):
        request = json.loads(body)
        model, messages = request["model"], request["messages"]
        speaker = re.search(r"You are (\w+)|$", str(messages[0]["content"]))[1]
        tags = b"".join(sorted(_TAG.findall(body))).decode()
        tools, streams = len(request.get("tools", ())), bool(request.get("stream"))
        self.log.append([f"{speaker} {model} {tools=} {streams=} {tags}", len(body)])

        kind, _, amount = model.partition("-")
        about = {"id": f"chat-{self.requests}", "created": 1, "model": model}
        if kind == "loop":
            self.log[-1][0] = [request.get("tools"), messages]
        if streams:
            await self.stream(about, int(amount), kind == "paced", writer)
            return
        if kind in ("atonce", "told", "bare"):
            if refusal := (limit := self.limit).refusal(kind, int(amount)):
                self.log[-1][0] = "429"
                writer.write(refusal)
                return
            limit.in_flight += 1
            await asyncio.sleep(LIMITED_CALL_SECONDS)
            limit.in_flight -= 1
        if kind == "wait":
            await asyncio.sleep(int(amount) / 1000)
        message = {"role": "assistant", "content": answer_of(speaker or "Summary")}
        if kind == "loop" and not tools:
            message["content"] = summary_of(re.findall(r"Page\d+", body.decode()))
        choice = {"index": 0, "message": message, "finish_reason": "stop"}
        done = int(messages[-1].get("tool_call_id", "call_0").removeprefix("call_"))
        if tools and done < int(amount):
            name = request["tools"][0]["function"]["name"]
            message |= {"content": None, "tool_calls": [tool_call(name, done + 1)]}
            choice["finish_reason"] = "tool_calls"
        about |= {"object": "chat.completion", "usage": _USAGE}
        writer.write(whole(about | {"choices": [choice]}))

    async def stream(self, about, count, paced, writer):
        about = about | {"object": "chat.completion.chunk"}

        def chunk(delta, finish=None):
            choice = {"index": 0, "delta": delta, "finish_reason": finish}
            return event(about | {"choices": [choice]})

        writer.write(_STREAM_HEAD + chunk({"role": "assistant", "content": ""}))
        word = chunk({"content": WORD})
        for _ in range(count):
            writer.write(word)
            if paced:
                await asyncio.sleep(PACE_SECONDS)
        usage = event(about | {"choices": [], "usage": _USAGE})
        writer.write(chunk({}, "stop") + usage + event("[DONE]") + b"0\r\n\r\n")


async def main():
    server = Server()
    listener = await asyncio.start_server(server.serve, "127.0.0.1", 0, backlog=1024)
    print(listener.sockets[0].getsockname()[1], flush=True)
    asyncio.get_running_loop().add_reader(sys.stdin, server.stopped.set)
    with suppress(TimeoutError):
        await asyncio.wait_for(server.stopped.wait(), MAX_SECONDS)


if __name__ == "__main__":
    asyncio.run(main())
