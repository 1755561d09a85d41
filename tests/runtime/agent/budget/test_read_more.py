"""Reading on in tool results that were cut."""

import json
import random
import re

import pytest

from flowc_runtime import Agent, Budget, Record, StepFailed, Subworkflow
from flowc_runtime.core.effects import Call, ListTools, Reply
from flowc_runtime.teams import handoff
from support.budget_oracle import assert_well_formed, size, text_of, tokens
from support.fake_effects import FakeEffects, in_turn
from support.flows import calling, results_in, tool, workflow_of

ROWS = "".join(f"row {n},{n * 3}.50\n" for n in range(1000))
PIECES = ["the ", "数据", "🙂", "\n", "\r\n", "   ", "3.14159", "\ud83d", "x" * 70]
AFTER_PAGE = re.compile(
    r"(\[result (\d+), page \d+\])?(…\[truncated ~(\d+) tokens\])?\Z"
)
USER = Agent("User", plugins=[len], max_tool_rounds=1000)
MORE = calling("read_more")


def alone(agent=USER, **budget):
    return workflow_of(lambda run: run.agent(agent), agent, budget=Budget(**budget))


def world_of(script, **results):
    """Each keyword is a tool, with its result."""
    results = results or {"rows": ROWS}
    return FakeEffects(
        lambda call: "summary" if call.purpose == "summary" else script(call),
        lambda effect: (
            tuple(map(tool, results))
            if isinstance(effect, ListTools)
            else results[effect.name]
        ),
    )


def words_of(page):
    return page[: AFTER_PAGE.search(page, max(0, len(page) - 70)).start()]


def newest_results(call):
    last = max(n for n, message in enumerate(call.messages) if message.calls)
    return [m.content for m in call.messages[last:] if m.role == "tool"]


def offered(call):
    return [tool.name for tool in call.tools]


def to_the_end(call):
    if not results_in(call):
        return calling("rows")
    return MORE if "…[truncated" in results_in(call)[-1] else "done"


def test_pages_end_with_lines_and_say_what_is_left():
    world = world_of(to_the_end)
    result = world.run(alone())
    pages = results_in(world.calls[-1])
    assert "".join(map(words_of, pages)) == ROWS and not result.warnings
    assert all(words_of(page).endswith(".50\n") for page in pages)
    left = int(re.search(r"~(\d+)", pages[0])[1])
    assert left == tokens(ROWS[len(words_of(pages[0])) :], Budget())
    assert [offered(c) for c in world.calls[:2]] == [["rows"], ["rows", "read_more"]]
    assert len(world.of_type("tool_returned")) == len(pages) > 1


@pytest.mark.parametrize("tokenizer", ["chars", "tiktoken"])
@pytest.mark.parametrize("seed", range(25))
def test_no_character_is_lost_or_repeated(tokenizer, seed):
    """Several results, read several pages at a time, which may be cut further to fit."""
    rng = random.Random(seed)
    texts = {
        f"t{n}": "".join(rng.choices(PIECES, k=rng.choice([5, 300, 900])))
        for n in range(rng.randint(1, 3))
    }
    flow = alone(
        max_input_tokens=rng.choice([900, 2000, None]),
        max_tool_result_tokens=rng.choice([100, 700, 4000]),
        history_window_messages=rng.choice([2, 40]),
        summary_max_tokens=50,
        strategy=rng.choice([None, "truncate"]),
        tokenizer=tokenizer,
    )
    read, cut = {}, []

    def script(call):
        if not results_in(call):
            return calling(*texts)
        pages = newest_results(call)
        assert all(
            tokens(p, flow.budget) <= flow.budget.max_tool_result_tokens for p in pages
        )
        if not read:
            read.update(zip(texts, map(words_of, pages)))
            cut.extend(name for name in texts if read[name] != texts[name])
        else:
            for page in pages:
                if not page.startswith("There is no more"):
                    number = AFTER_PAGE.search(page, max(0, len(page) - 70))[2] or 1
                    read[cut[int(number) - 1]] += words_of(page)
        if not cut or pages[-1].startswith("There is no more"):
            return "done"
        return calling(*["read_more"] * rng.randint(1, 3))

    world = world_of(script, **texts)
    assert not world.run(flow).warnings and read == texts
    for call in world.calls:
        assert size(call, flow.budget) <= flow.budget.tokens
        assert_well_formed(call)


@pytest.mark.parametrize("most", [None, 1200])
def test_any_page_of_any_result(most):
    asked = [{"result": 1, "page": 2}, {"result": 1}, {"page": "1"}, {}]
    script = in_turn(
        calling("rows", "other"), *(calling("read_more", **a) for a in asked), "done"
    )
    world = world_of(script, rows=ROWS, other=ROWS.upper())
    result = world.run(alone(max_input_tokens=most, max_tool_result_tokens=1000))
    (a1, _), (a2,), (a3,), (b1,), (b2,) = map(newest_results, world.to("User")[1:])
    assert ROWS.startswith("".join(map(words_of, (a1, a2, a3))))
    assert ROWS.upper().startswith(words_of(b1) + words_of(b2))
    assert "[result 1, page 3]" in a3 and "[result 2, page 2]" in b2
    assert result.status == "completed" and list(result.warnings) == [
        f"User: a result of {name} was cut, and not read to its end"
        for name in ("rows", "other")
    ]


def test_a_page_that_was_skipped_is_warned_of():
    world = world_of(in_turn(calling("rows"), calling("read_more", page=3), "done"))
    result = world.run(alone(max_tool_result_tokens=3500))
    assert results_in(world.calls[-1])[-1].endswith("row 999,2997.50\n")
    assert "not read to its end" in result.warnings[0]


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ('{"page": 1e9}', "result 1 has only 3 pages"),
        ('{"page": 0}', "`page` must be a whole number"),
        ('{"result": true}', "`result` must be a whole number"),
        ('{"result": 2}', "there is no result 2"),
        ('{"offset": 5}', "takes only `result` and `page`"),
        ("[", "takes only `result` and `page`"),
    ],
)
def test_a_bad_request_is_told_why_and_moves_nothing(arguments, complaint):
    bad = Reply("", (Call("c", "read_more", arguments),))
    world = world_of(in_turn(calling("rows"), bad, MORE, MORE, "done"))
    world.run(alone(max_tool_result_tokens=3500))
    first, error, *rest = results_in(world.calls[-1])
    assert error.startswith("Error: ") and complaint in error
    assert "".join(map(words_of, (first, *rest))) == ROWS


def test_a_users_tool_keeps_its_name():
    script = in_turn(MORE, calling("flowc_read_more"), "done")
    world = world_of(script, read_more=ROWS)
    world.run(alone())
    assert offered(world.calls[1]) == ["read_more", "flowc_read_more"]
    assert ROWS.startswith("".join(map(words_of, results_in(world.calls[2]))))


def test_reading_on_takes_tool_rounds_and_ends_with_them():
    agent = Agent("User", plugins=[len], max_tool_rounds=2)
    world = world_of(
        lambda c: "done" if c.messages[4:] and not c.tools[1:] else to_the_end(c)
    )
    result = world.run(alone(agent, max_tool_result_tokens=100))
    assert len(world.calls) == 3 and "not read to its end" in result.warnings[0]
    with pytest.raises(StepFailed, match="maxToolRounds"):
        world_of(to_the_end).run(alone(agent, max_tool_result_tokens=100))


def test_a_result_that_came_without_its_end_is_never_read_to_it():
    world = world_of(
        in_turn(calling("rows"), *[MORE] * 3, "done"),
        rows=ROWS + "…[truncated ~9 tokens]",
    )
    assert "not read to its end" in world.run(alone()).warnings[0]


class Total(Record):
    total: int


def test_a_typed_agent_reads_on_before_its_answer():
    script = lambda call: {"total": 1000} if call.schema else to_the_end(call)
    world = world_of(script)
    result = world.run(alone(Agent("User", plugins=[len], output=Total)))
    assert result.output.total == 1000 and not result.warnings
    assert "row 999," in text_of(world.calls[-1]) and not world.calls[-1].tools


def handing_over(target, first_reads, then):
    first = in_turn(calling("rows"), *[MORE] * first_reads, calling("transfer_to_Next"))
    world = world_of(lambda call: first(call) if call.path == ("User",) else then(call))
    flow = lambda run: handoff(run, USER, {USER: [target]})
    budget = Budget(max_tool_result_tokens=3500)
    return world, world.run(workflow_of(flow, USER, target, budget=budget))


@pytest.mark.parametrize("first_reads", [0, 1, 2])
def test_the_next_agent_reads_on_where_the_last_stopped(first_reads):
    def then(call):
        return json.dumps({"total": 1}) if "row 999," in text_of(call) else MORE

    world, result = handing_over(Agent("Next", output=Total), first_reads, then)
    rows = re.findall(r"row \d+,\d+\.50\n", text_of(world.calls[-1]))
    assert "".join(rows) == ROWS and not result.warnings
    assert len(world.to("Next")) == 3 - first_reads


def test_a_result_that_nobody_in_a_handoff_read_is_warned_of():
    _, result = handing_over(Agent("Next"), 0, in_turn("done"))
    assert list(result.warnings) == [
        "Next: a result of rows was cut, and not read to its end"
    ]


def test_a_workflow_is_handed_whole_results():
    inner = Agent("Inner")
    target = Subworkflow("Next", workflow_of(lambda run: run.agent(inner), inner))
    world, result = handing_over(target, 0, in_turn("done"))
    assert ROWS in text_of(world.calls[-1]) and not result.warnings
