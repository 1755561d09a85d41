"""The workloads on Microsoft Agent Framework.

Its executors remember their conversation, so each run gets a new workflow.
"""

import asyncio
from typing import Never

from agent_framework import (
    Agent,
    AgentExecutor,
    AgentExecutorResponse,
    SummarizationStrategy,
    WorkflowBuilder,
    WorkflowContext,
    executor,
    tool,
)
from agent_framework.openai import OpenAIChatCompletionClient
from workloads import (
    LOOP_MODEL,
    LOOP_ROUNDS,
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

client = OpenAIChatCompletionClient(
    "now", function_invocation_configuration={"max_iterations": 100}
)


def agent(name, model="now", **more):
    options = {"model": model}
    return Agent(client, instructions(name), name=name, default_options=options, **more)


def after_last(name, model="now"):
    return AgentExecutor(agent(name, model), context_mode="last_agent")


def in_a_row(steps):
    builder = WorkflowBuilder(
        len(steps) + 1, start_executor=steps[0], output_from=steps[-1:]
    )
    return (builder.add_chain(steps) if steps[1:] else builder).build()


def runner(workflow):
    async def run():
        return str((await workflow.run(TASK)).get_outputs()[-1])

    return run


def chain(size):
    return runner(in_a_row([after_last(name) for name in names(size)]))


def conversation(size):
    return runner(in_a_row([agent(name) for name in names(size)]))


def tools(size):
    return runner(in_a_row([agent("A0", f"tools-{size}", tools=[tool(look_up)])]))


def long_loop(kept):
    rounds = {"max_iterations": LOOP_ROUNDS + 1}
    looping = OpenAIChatCompletionClient(
        LOOP_MODEL, function_invocation_configuration=rounds
    )
    strategy = SummarizationStrategy(
        client=looping,
        target_count=kept,
        threshold=LOOP_WINDOW - kept,
        max_summary_input_tokens=None,
    )

    async def after_the_task(messages):
        """Once a summary takes in the task, the tool loop makes one anew for each call."""
        start = 1 + next(n for n, m in enumerate(messages) if m.role == "user")
        rounds = messages[start:]
        changed = await strategy(rounds)
        messages[start:] = rounds
        return changed

    reader = Agent(
        looping,
        instructions("A0"),
        name="A0",
        tools=[tool(look_up_long)],
        compaction_strategy=after_the_task,
    )

    async def run():
        return (await reader.run(TASK)).messages[-1].text

    return run


def parallel(size):
    @executor
    async def dispatch(task: str, ctx: WorkflowContext[str]) -> None:
        await ctx.send_message(task)

    @executor
    async def collect(
        answers: list[AgentExecutorResponse], ctx: WorkflowContext[Never, str]
    ) -> None:
        await ctx.yield_output("".join(a.agent_response.text for a in answers))

    agents = [agent(name, PARALLEL_MODEL) for name in names(size)]
    builder = WorkflowBuilder(start_executor=dispatch, output_from=[collect])
    builder.add_fan_out_edges(dispatch, agents).add_fan_in_edges(agents, collect)
    return runner(builder.build())


def stream(model):
    workflow = in_a_row([agent("A0", model)])

    async def run():
        events = workflow.run(TASK, stream=True)
        texts = [event.data.text async for event in events if event.type == "output"]
        return "|".join(filter(None, texts))

    return run


def uneven(_):
    @executor
    async def both(
        answers: list[AgentExecutorResponse], ctx: WorkflowContext[str]
    ) -> None:
        await ctx.send_message("\n".join(a.agent_response.text for a in answers))

    start, a1, a2, b1, b2, join = (after_last(*pair) for pair in UNEVEN.items())
    builder = WorkflowBuilder(start_executor=start, output_from=[join])
    builder.add_fan_out_edges(start, [a1, b1]).add_edge(a1, a2).add_edge(b1, b2)
    builder.add_fan_in_edges([a2, b2], both).add_edge(both, join)
    return runner(builder.build())


def limited(model):
    return each_item(lambda: runner(in_a_row([agent("A0", model)]))())


if __name__ == "__main__":
    print(asyncio.run(conversation(3)()))
