"""A resume under another budget repeats no call, and warns of what was lost then."""

from itertools import permutations

import pytest

from flowc_runtime import Agent, Budget, RunFailed
from flowc_runtime.core.effects import ModelCall, Reply, ToolCall
from flowc_runtime.core.errors import EffectFailed
from flowc_runtime.teams import handoff
from support.budget_oracle import text_of
from support.flows import calling, results_in, workflow_of
from support.world import World, pay

PAYER, NEXT, LAST = Agent("Payer", plugins=[pay]), Agent("Next"), Agent("Last")
BUDGETS = {
    "default": Budget(),
    "pages": Budget(max_tool_result_tokens=300),
    "tight": Budget(max_input_tokens=700, strategy="summarize", summary_max_tokens=50),
}


class LongReceipts(World):
    def _result(self, effect):
        if isinstance(effect, ToolCall):
            return "".join(f"line {n}\n" for n in range(200))
        return super()._result(effect)


def script(fails, reads_on):
    def reply(call):
        name = call.path[-1]
        if call.purpose == "summary":
            return "summary"
        if name == "Last":
            return EffectFailed("down") if fails else "the end"
        if name == "Payer" and not results_in(call):
            return calling("pay", amount=5)
        if call.tools and call.tools[-1].name == "transfer_to_Next":
            return calling("transfer_to_Next")
        if reads_on and call.tools and "line 199" not in text_of(call):
            return calling("read_more")
        return Reply("word " * 900)

    return reply


async def alone(run):
    await run.agent(PAYER)
    await run.agent(NEXT)
    return await run.agent(LAST, "Finish.")


async def handing_over(run):
    await handoff(run, PAYER, {PAYER: [NEXT]})
    return await run.agent(LAST, "Finish.")


@pytest.mark.parametrize(("then", "now"), list(permutations(BUDGETS, 2)))
@pytest.mark.parametrize("reads_on", [True, False])
@pytest.mark.parametrize("flow", [alone, handing_over])
def test_recorded_turns_stand(monkeypatch, tmp_path, flow, reads_on, then, now):
    def job(budget):
        return workflow_of(flow, PAYER, NEXT, LAST, budget=BUDGETS[budget])

    world = LongReceipts(monkeypatch, tmp_path)
    world.script = script(False, reads_on)
    straight = world.run(job(then), "straight")
    world.script = script(True, reads_on)
    with pytest.raises(RunFailed, match="down"):
        world.run(job(then))
    world.clear()
    world.script = script(False, reads_on)
    resumed = world.resume(job(now))
    assert world.keys(ModelCall | ToolCall) == ["Last#1:turn1"]
    assert resumed.warnings == straight.warnings
