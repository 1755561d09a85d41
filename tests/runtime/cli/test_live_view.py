import asyncio

from flowc_runtime import events
from flowc_runtime.cli.live_view import LiveView


def frame(monkeypatch, *heard):
    async def main():
        view = LiveView()
        for event in heard:
            view.hear(event)
        return [line.plain for line in view._frame()]

    monkeypatch.setenv("COLUMNS", "60")
    monkeypatch.setenv("LINES", "20")
    return asyncio.run(main())


def started(name, place=None):
    return events.StepStarted(name, place or f"{name}#1", 0, "agent", (), "")


def test_a_step_shows_its_text_tool_and_tokens(monkeypatch):
    head, text, footer = frame(
        monkeypatch,
        started("A"),
        events.TextDelta("A", "A#1~1:turn1", "[red]one "),
        events.TextDelta("A", "A#1~1:turn1", "two\x1b[2J"),
        events.ModelReplied("A", "A#1~1:turn1", "m", "stop", 1000, 200, ""),
        events.ToolCalled("A", "A#1~1:turn1.call0", "search", "{}"),
    )
    assert head.endswith("1,200 tokens  calling search")
    assert text == r"  [red]one two\x1b[2J"
    assert footer.endswith("1 model call, 1,200 tokens")


def test_two_hundred_steps_fit_the_screen(monkeypatch):
    names = [f"S{n}" for n in range(200)]
    deltas = [events.TextDelta(name, f"{name}#1:turn1", "語\n" * 500) for name in names]
    lines = frame(monkeypatch, *map(started, names), *deltas)
    assert len(lines) == 17 and lines[-1].startswith("184 more under way")
    assert all(len(line) <= 60 and "\n" not in line for line in lines)


def test_steps_that_a_failure_cancelled_leave_the_view(monkeypatch):
    heard = [started("Sub"), started("Sub/A", "Sub#1/A#1"), started("B")]
    lines = frame(monkeypatch, *heard, events.StepFailed("Sub", "Sub#1", 0, "why"))
    assert [line.split()[1] for line in lines[:-1]] == ["B"]


def test_a_wait_is_shown_while_it_lasts(monkeypatch):
    waits = [events.ModelWaiting(n, f"{n}#1:turn1", "m", "rate_limit") for n in "ABC"]
    ends = events.ModelResumed("A", "A#1:turn1"), events.StepFailed("C", "C#1", 0, "no")
    a, b, summary, _ = frame(monkeypatch, *map(started, "ABC"), *waits, *ends)
    assert "waiting" not in a and b.endswith("waiting for the rate limit of m")
    assert summary == "1 call waits for the rate limit of m"
