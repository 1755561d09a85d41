"""The workloads on LangGraph, with no checkpointer."""

import asyncio
from functools import cache
from operator import or_
from typing import Annotated, TypedDict

from langchain_core.messages import HumanMessage, SystemMessage
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from workloads import (
    LOOP_MODEL,
    LOOP_WINDOW,
    PARALLEL_MODEL,
    TASK,
    UNEVEN,
    each_item,
    instructions,
    look_up,
    look_up_long,
    names,
)

CONFIG = {"recursion_limit": 1000}


class Answers(TypedDict):
    answers: Annotated[dict[str, str], or_]


@cache
def chat(model):
    return ChatOpenAI(model=model)


def reader(name, model, *sources):
    """A node that sees only the answers of `sources`."""

    async def node(state):
        text = "\n".join(state["answers"][source] for source in sources)
        messages = [SystemMessage(instructions(name)), HumanMessage(text)]
        return {"answers": {name: (await chat(model).ainvoke(messages)).content}}

    return node


def speaker(name, model):
    """A node that sees the whole conversation."""

    async def node(state):
        messages = [SystemMessage(instructions(name)), *state["messages"]]
        return {"messages": [await model.ainvoke(messages)]}

    return node


def answers_of(nodes, wanted):
    """`nodes` gives each node's name, model and sources."""
    builder = StateGraph(Answers)
    for name, model, *sources in nodes:
        builder.add_node(name, reader(name, model, *sources))
        builder.add_edge(sources if sources[1:] else sources[0], name)
    graph = builder.compile()

    async def run():
        state = await graph.ainvoke({"answers": {START: TASK}}, CONFIG)
        return "".join(state["answers"][name] for name in wanted)

    return run


def last_message(builder):
    graph = builder.add_edge(START, "A0").compile()

    async def run():
        state = await graph.ainvoke({"messages": [HumanMessage(TASK)]}, CONFIG)
        return state["messages"][-1].content

    return run


@cache
def chain(size):
    steps = names(size)
    nodes = [(name, "now", before) for name, before in zip(steps, [START, *steps])]
    return answers_of(nodes, steps[-1:])


@cache
def conversation(size):
    nodes = [(name, speaker(name, chat("now"))) for name in names(size)]
    return last_message(StateGraph(MessagesState).add_sequence(nodes))


@cache
def tools(size):
    from langgraph.prebuilt import ToolNode, tools_condition

    builder = StateGraph(MessagesState)
    builder.add_node("A0", speaker("A0", chat(f"tools-{size}").bind_tools([look_up])))
    builder.add_node("tools", ToolNode([look_up]))
    builder.add_conditional_edges("A0", tools_condition).add_edge("tools", "A0")
    return last_message(builder)


def long_loop(kept):
    from langchain.agents import create_agent
    from langchain.agents.middleware import SummarizationMiddleware

    summaries = SummarizationMiddleware(
        chat(LOOP_MODEL),
        trigger=("messages", LOOP_WINDOW + 1),
        keep=("messages", kept),
        trim_tokens_to_summarize=None,
    )
    graph = create_agent(
        chat(LOOP_MODEL),
        [look_up_long],
        system_prompt=instructions("A0"),
        middleware=[summaries],
    )

    async def run():
        state = await graph.ainvoke({"messages": [HumanMessage(TASK)]}, CONFIG)
        return state["messages"][-1].content

    return run


@cache
def parallel(size):
    nodes = [(name, PARALLEL_MODEL, START) for name in names(size)]
    return answers_of(nodes, names(size))


@cache
def stream(model):
    builder = StateGraph(MessagesState).add_node("A0", speaker("A0", chat(model)))
    graph = builder.add_edge(START, "A0").compile()

    async def run():
        state = {"messages": [HumanMessage(TASK)]}
        chunks = graph.astream(state, stream_mode="messages")
        return "|".join([chunk.content async for chunk, _ in chunks if chunk.content])

    return run


@cache
def uneven(_):
    sources = [[START], ["Start"], ["A1"], ["Start"], ["B1"], ["A2", "B2"]]
    nodes = [(*agent, *before) for agent, before in zip(UNEVEN.items(), sources)]
    return answers_of(nodes, ["Join"])


def limited(model):
    return each_item(answers_of([("A0", model, START)], ["A0"]))


if __name__ == "__main__":
    print(asyncio.run(conversation(3)()))
