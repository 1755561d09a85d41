"""Random specs with gates and payments, under kills, edits, item changes and answers."""

import asyncio
import os
import random
from collections import Counter, defaultdict
from contextlib import suppress
from itertools import count

import pytest

from flowc_runtime import AlreadyAnswered, FlowError, RunChanged, SetupError, Waiting
from flowc_runtime.core.effects import FunctionCall, ToolCall
from flowc_runtime.core.errors import CallInterrupted, EffectFailed, OutcomeUnknown
from flowc_runtime.core.keys import StepKey
from flowc_runtime.durable.store.database import Database
from support.compiling import workflow_of
from support.flows import calling, results_in
from support.random_payments import edit, random_blocks, specs_of

CASES = int(os.environ.get("FLOWC_TEST_CASES", "60"))
RESUMES = 14


class Person:
    """Drives one run, and holds every payment against what they had allowed."""

    def __init__(self, world, seed, monkeypatch):
        self.world, self.rng, self.seen = world, random.Random(seed), Counter()
        self.blocks, self.to = random_blocks(self.rng), ["ann", "bob", "bob"]
        self.run_id, self.names = f"r{seed}", (f"n{n}" for n in count())
        self.paid = defaultdict(list)
        """By step, the payments that went through or may have."""
        self.places, self.shown, self.denied = {}, set(), set()
        self.unsure = defaultdict(list)
        """Those of them whose end the run has not saved."""
        self.may_differ = set()
        self.is_changed = self.is_dead = False
        self.waiting, self.in_doubt, self.answered = (), (), {}
        self.compile()
        world.clear()
        world.script, world.failure, world.delay = self.reply, self.fault, self.begin
        write = Database.write
        monkeypatch.setattr(
            Database, "write", lambda *a, **k: self.is_killed or write(*a, **k)
        )

    @property
    def is_killed(self):
        """After `kill -9` nothing more is saved."""
        return self.is_dead and self.world.moments >= self.world.interrupt_at

    def compile(self):
        spec, files = specs_of(self.blocks)
        self.workflow = workflow_of(spec, **files)

    def reply(self, call):
        if self.rng.random() < 0.15:
            return EffectFailed("down")
        if call.schema:
            return {"total": self.rng.randrange(10), "who": next(self.names)}
        if call.tools and not results_in(call):
            return calling("pay", amount=next(self.names))
        return next(self.names)

    def fault(self, call):
        if call.read_only:
            return None
        self.unsure[call.step].remove(payee(call))
        self.ends.append((asyncio.get_running_loop().time(), call))
        if self.rng.random() > 0.2:
            return None
        if isinstance(call, ToolCall) and self.rng.random() < 0.5:
            return CallInterrupted("its server went away")
        self.paid[call.step].remove(payee(call))
        return EffectFailed("refused")

    def begin(self, effect):
        if self.is_killed and self.world.moments > self.world.interrupt_at:
            return 1000  # The process is gone.
        if isinstance(effect, ToolCall | FunctionCall) and not effect.read_only:
            self.check(effect)
            self.paid[effect.step].append(payee(effect))
            self.unsure[effect.step].append(payee(effect))
            self.seen["payments"] += 1
        return self.rng.choice([0.25, 0.5, 1])  # So that many end at the same moment.

    def check(self, call):
        step, who, before = call.step, payee(call), self.paid[call.step]
        is_item = call.key.visits[-1].item is not None
        again = before.count(who) >= (self.to.count(who) if is_item else 1)
        differs = before and not is_item and step not in self.may_differ
        assert not (again or differs), f"{call.key} pays {who} after {before}"
        scope = call.key.visits[:-1] if step.endswith("Pay") else call.key.visits
        gate = (scope, call.path[-1].removesuffix("Pay"))
        assert gate not in self.denied, f"{call.key} pays after a rejection"
        assert gate not in self.shown, f"{call.key} pays without an answer"
        if isinstance(call, FunctionCall):
            assert self.places.setdefault(call.place, who) == who, call.place

    def attempt(self, start, **options):
        """Whether the run is over."""
        world, rng = self.world, self.rng
        is_cut = rng.random() < 0.35
        world.interrupt_at = world.moments + rng.randint(1, 12) if is_cut else None
        self.is_dead = is_cut and rng.random() < 0.6
        self.waiting, self.in_doubt, self.ends = (), (), []
        try:
            start(self.workflow, self.run_id, inputs={"to": self.to}, **options)
            return not self.is_killed
        except Waiting as waiting:
            self.waiting = () if self.is_killed else waiting.questions
            self.shown |= {gate_of(ask.key) for ask in self.waiting}
        except OutcomeUnknown as error:
            self.in_doubt = error.steps
        except SetupError:
            raise
        except (FlowError, asyncio.CancelledError):
            self.seen["stops"] += 1
        finally:
            for time, call in self.ends:
                if self.is_killed and time == world.interrupted:
                    self.unsure[call.step].append(payee(call))
            self.is_dead = False
        return False

    def resume(self):
        rng, options = self.rng, {}
        if rng.random() < 0.3:
            edit(rng, self.blocks)
            self.compile()
            self.is_changed = True
        if rng.random() < 0.1:
            self.to = rng.sample([*self.to, next(self.names)], 3)
            self.is_changed = True
        if self.in_doubt:
            options["redo"] = self.in_doubt
        asks = [ask for ask in self.waiting if rng.random() < 0.8]
        answers = {ask: rng.choice(["approve", "deny"]) for ask in map(ref, asks)}
        try:
            return self.go_on(answers, options)
        except RunChanged:
            assert self.is_changed, "an unchanged run was refused"
            self.seen["refusals"] += 1
        except SetupError as error:
            assert self.is_changed and "cannot redo" in str(error)
            options = {}
        self.shown.clear()
        self.denied.clear()
        self.may_differ |= set(self.paid)
        return self.go_on({}, options | {"allow_changes": True})

    def go_on(self, answers, options):
        before = set(self.shown), set(self.denied), len(self.world.begun)
        info = self.world.store.info(self.run_id)
        for step in options.get("redo", ()):
            for who in self.unsure.pop(step, ()):
                if who in self.paid[step]:
                    self.paid[step].remove(who)

        def hear(event):
            """An answer counts once the run has taken it."""
            place = StepKey.parse(getattr(event, "place", ""))
            is_answer = event.type == "step_completed" and event.step.endswith("Gate")
            if event.type == "tool_returned" and "denied" in event.result:
                is_denied = True
            else:
                is_denied = is_answer and event.value == "deny"
            if is_denied and not self.is_killed:
                self.denied.add(gate_of(place))

        self.shown -= {
            gate_of(key) for (_, key), a in answers.items() if a == "approve"
        }
        given = {name: answer for (name, _), answer in answers.items()}
        try:
            is_over = self.attempt(
                self.world.resume, answers=given, on_event=hear, **options
            )
        except SetupError:
            self.shown, self.denied, begun = before
            assert self.world.store.info(self.run_id) == info
            assert len(self.world.begun) == begun
            raise
        self.is_changed = False
        self.answered |= given
        return is_over


def ref(ask):
    return ask.id, ask.key


def payee(call):
    return (
        call.arguments["amount"] if isinstance(call, ToolCall) else call.kwargs["who"]
    )


def gate_of(key):
    step = key.path[-1]
    scope = key.visits[:-1] if step.endswith("Gate") else key.visits
    return scope, step.removesuffix("Gate")


def drive(world, seed, monkeypatch):
    with monkeypatch.context() as patch:
        person = Person(world, seed, patch)
        is_over = person.attempt(world.run)
        for _ in range(RESUMES):
            is_over = is_over or person.resume()
        if is_over and person.answered:
            name, answer = person.answered.popitem()
            other = "deny" if answer == "approve" else "approve"
            begun = len(world.begun)
            with suppress(AlreadyAnswered, SetupError):
                world.resume(person.workflow, person.run_id, answers={name: other})
            assert len(world.begun) == begun
    return person.seen + Counter(finished=is_over)


def test_nothing_is_paid_twice_or_after_a_rejection(world, monkeypatch):
    seen = Counter()
    for seed in range(CASES):
        try:
            seen += drive(world, seed, monkeypatch)
        except (AssertionError, FlowError) as error:
            pytest.fail(f"seed {seed}: {error!r}")
    assert min(seen[kind] for kind in ("stops", "refusals", "finished")) >= CASES / 10
    assert seen["payments"] >= 3 * CASES
