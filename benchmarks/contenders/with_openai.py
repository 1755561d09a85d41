"""The workloads written by hand on the `openai` SDK, with no framework."""

import asyncio
import json

from openai import AsyncOpenAI
from workloads import (
    PARALLEL_MODEL,
    TASK,
    UNEVEN,
    each_item,
    instructions,
    look_up,
    names,
)

client = AsyncOpenAI()

LOOK_UP = {
    "type": "function",
    "function": {
        "name": "look_up",
        "description": look_up.__doc__,
        "parameters": {
            "type": "object",
            "properties": {"page": {"type": "integer"}},
            "required": ["page"],
        },
    },
}


def opening(name, *texts):
    said = [{"role": "user", "content": text} for text in texts]
    return [{"role": "system", "content": instructions(name)}, *said]


async def ask(name, model, *texts):
    messages = opening(name, *texts)
    reply = await client.chat.completions.create(model=model, messages=messages)
    return reply.choices[0].message.content


def chain(size):
    async def run():
        text = TASK
        for name in names(size):
            text = await ask(name, "now", text)
        return text

    return run


def conversation(size):
    async def run():
        texts = [TASK]
        for name in names(size):
            texts.append(await ask(name, "now", *texts))
        return texts[-1]

    return run


def tools(size):
    async def run():
        messages = opening("A0", TASK)
        while True:
            reply = await client.chat.completions.create(
                model=f"tools-{size}", messages=messages, tools=[LOOK_UP]
            )
            message = reply.choices[0].message
            if not message.tool_calls:
                return message.content
            messages.append(message.model_dump(exclude_none=True))
            for call in message.tool_calls:
                page = await look_up(**json.loads(call.function.arguments))
                result = {"role": "tool", "tool_call_id": call.id, "content": page}
                messages.append(result)

    return run


def parallel(size):
    async def run():
        asking = (ask(name, PARALLEL_MODEL, TASK) for name in names(size))
        return "".join(await asyncio.gather(*asking))

    return run


def stream(model):
    async def run():
        chunks = await client.chat.completions.create(
            model=model, messages=opening("A0", TASK), stream=True
        )
        texts = [c.choices[0].delta.content async for c in chunks if c.choices]
        return "|".join(filter(None, texts))

    return run


def uneven(_):
    async def branch(text, *agents):
        for name in agents:
            text = await ask(name, UNEVEN[name], text)
        return text

    async def run():
        start = await branch(TASK, "Start")
        ends = await asyncio.gather(*(branch(start, f"{b}1", f"{b}2") for b in "AB"))
        return await branch("\n".join(ends), "Join")

    return run


def limited(model):
    return each_item(lambda: ask("A0", model, TASK))


if __name__ == "__main__":
    print(asyncio.run(conversation(3)()))
