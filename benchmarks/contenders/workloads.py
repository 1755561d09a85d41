"""The words that the server and every contender share.

A contender has one function for each workload. It takes the workload's size and does
the set-up, which is not timed. It returns an async function that makes one run.
"""

import asyncio

TASK = "<Task> Review the quarterly report, and say what the board should do next."
WORD = "word "
_FILLER = "Revenue rose in every region, while the cost of support stayed level. " * 3

UNEVEN = {
    "Start": "now",
    "A1": "wait-1000",
    "A2": "wait-100",
    "B1": "wait-100",
    "B2": "wait-1000",
    "Join": "now",
}
"""The model of each agent. Start leads to A1 and B1; A2 and B2 lead to Join."""
CRITICAL_PATH_SECONDS = 1.1
PARALLEL_MODEL = "wait-200"
LIMITED_CALLS, LIMITED_AT_ONCE, LIMITED_CALL_SECONDS = 200, 8, 0.5
LIMITED_IDEAL_SECONDS = 20
LOOP_ROUNDS, LOOP_WINDOW = 100, 40
LOOP_MODEL = f"loop-{LOOP_ROUNDS}"


def names(count):
    return [f"A{number}" for number in range(count)]


def instructions(name):
    return f"You are {name}. Read what you are given, and add your own short analysis."


def answer_of(name):
    return f"<{name}> {_FILLER}"


def summary_of(pages):
    return f"{' '.join(dict.fromkeys(pages))} {_FILLER * 3}"


def each_item(run_one):
    """A peer's fan-out under a limit, in which an item that fails stops no other."""

    async def run():
        slots = asyncio.Semaphore(LIMITED_AT_ONCE)

        async def item():
            async with slots:
                return await run_one()

        items = (item() for _ in range(LIMITED_CALLS))
        answers = await asyncio.gather(*items, return_exceptions=True)
        return "".join(answer for answer in answers if isinstance(answer, str))

    return run


async def look_up(page: int) -> str:
    """Gives one page of the report."""
    return answer_of(f"Page{page}")


async def look_up_long(page: int) -> str:
    """Gives one page of the report."""
    return f"Page{page} {_FILLER * 9}{_FILLER[:70]}"
