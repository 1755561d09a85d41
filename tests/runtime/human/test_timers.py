import asyncio

import pytest

from flowc_runtime.core.effects import Timer
from flowc_runtime.core.keys import StepKey
from flowc_runtime.human.timers import Timers


@pytest.mark.parametrize("turns", range(5))
def test_a_timer_is_cancelled_even_as_a_question_wakes_it(turns):
    async def main():
        timers = Timers()
        timer = asyncio.create_task(
            timers.wait(Timer(StepKey.parse("A#1:timer"), (), 0.2))
        )
        await asyncio.sleep(0.01)
        with timers.asking(StepKey.parse("B#1:ask")):
            pass
        for _ in range(turns):
            await asyncio.sleep(0)
        timer.cancel()
        await asyncio.wait([timer])
        return timer.cancelled()

    assert asyncio.run(main())
