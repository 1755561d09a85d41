"""Counts what a workflow spends, and holds it to its limits."""

from __future__ import annotations

import asyncio
from abc import ABC, abstractmethod
from typing import NoReturn

from flowc_runtime.core.digests import Identity, digest, digest_of
from flowc_runtime.core.effects import Effects, ModelCall, Reply
from flowc_runtime.core.errors import EffectFailed, LimitReached
from flowc_runtime.core.estimates import Amount, InputEstimate
from flowc_runtime.core.journal import Decision, Journal
from flowc_runtime.core.keys import StepKey
from flowc_runtime.definitions.settings import Limits
from flowc_runtime.definitions.usage import Usage, format_cost


class OverLimit(LimitReached):
    def __init__(self, meter: Meter, message: str, blamed: tuple[StepKey, ...] = ()):
        super().__init__(message, blamed=blamed)
        self.meter = meter


class Meter(ABC):
    """What the meters of a run and of a sub-workflow share.

    Neither refuses a call that is recorded. A new call waits while the calls in flight
    leave no room for its input, and is refused only for what has really been spent.
    """

    def __init__(self, limits: Limits, journal: Journal) -> None:
        self._limits, self._journal = limits, journal
        self.usage, self._spent = Usage(), Amount()
        self._calls = 0
        """Begun, less those that failed without a reply to pay for."""
        self._bounds_input = bool(limits.max_total_tokens or limits.max_cost_usd)
        self._in_flight: dict[InputEstimate, Amount] = {}
        self._reserved = Amount()
        self._queue, self._call_ended = asyncio.Lock(), asyncio.Event()
        self._slots = None
        if limits.max_parallel:
            self._slots = asyncio.Semaphore(limits.max_parallel)

    async def call(
        self, call: ModelCall, recorded: bool, estimate: InputEstimate
    ) -> Reply:
        if self._slots is None:
            return await self._call(call, recorded, estimate)
        async with self._slots:
            return await self._call(call, recorded, estimate)

    @abstractmethod
    def check(self, call: ModelCall, recorded: bool) -> None:
        """After a call, whose output may have passed a limit."""

    @abstractmethod
    async def _call(
        self, call: ModelCall, recorded: bool, estimate: InputEstimate
    ) -> Reply:
        """Admits the call if it is new, and charges it."""

    @abstractmethod
    async def _pass_on(
        self, call: ModelCall, recorded: bool, estimate: InputEstimate
    ) -> Reply:
        """Has the call made, or replayed."""

    @abstractmethod
    def _refused_retry(self, call: ModelCall, reason: str) -> None:
        """The call has failed, since this meter allowed it no further try."""

    async def _charge(
        self, call: ModelCall, recorded: bool, estimate: InputEstimate
    ) -> Reply:
        """For a call that has been admitted."""
        tries, charged = 1, 0
        has_reply = False
        refusal: str | None = None

        def charge_lost_replies() -> None:
            nonlocal charged
            for usage in call.lost_replies[charged:]:
                self._add(usage)
            charged = len(call.lost_replies)

        def check_retry() -> str | None:
            nonlocal tries, refusal
            charge_lost_replies()
            refusal = self._used_up(call)
            if self._bounds_input and not refusal:
                refusal = self._passed(self._spent, estimate.counted, call)
            if not refusal:
                tries += 1
                self._calls += 1
            return refusal

        call.retry_checks.append(check_retry)
        try:
            reply = await self._pass_on(call, recorded, estimate)
            has_reply = True
            self._add(reply.usage)
            return reply
        except EffectFailed:
            if tries > len(call.lost_replies):  # The last try cost nothing.
                tries -= 1
                self._calls -= 1
            if refusal:
                self._refused_retry(call, refusal)
            raise
        finally:
            call.retry_checks.remove(check_retry)
            charge_lost_replies()
            paid_replies = charged + 1 if has_reply else charged
            self._calls += max(0, paid_replies - tries)
            if (reserved := self._in_flight.pop(estimate, None)) is not None:
                self._reserved = self._reserved.minus(reserved)
                self._call_ended.set()

    def _add(self, usage: Usage) -> None:
        self.usage += usage
        self._spent = self._spent.plus(_amount(usage))

    def _used_up(self, call: ModelCall) -> str | None:
        """Why no call at all may begin, if that is so."""
        most = self._limits.max_model_calls
        if most is not None and self._calls >= most:
            return f"limits.maxModelCalls ({most}) is reached at {call.step}"
        return self._passed(self._spent, Amount(1))

    async def _reserve(self, call: ModelCall, estimate: InputEstimate) -> str | None:
        """Holds room for the call's input, or says why there is none."""
        async with self._queue:
            if not self._hold(estimate, estimate.bound):
                self._count_in_flight()
                needed = estimate.counted
                while not self._hold(estimate, needed):
                    if reason := self._passed(self._spent, needed, call):
                        return reason
                    self._call_ended.clear()
                    await self._call_ended.wait()
        return None

    def _hold(self, estimate: InputEstimate, needed: Amount) -> bool:
        reserved = self._reserved.plus(needed)
        if self._passed(self._spent, reserved):
            return False
        self._in_flight[estimate], self._reserved = needed, reserved
        return True

    def _count_in_flight(self) -> None:
        for estimate, held in self._in_flight.items():
            if held is not (counted := estimate.counted):
                self._reserved = self._reserved.minus(held).plus(counted)
                self._in_flight[estimate] = counted

    def _passed(
        self, spent: Amount, needed: Amount | None = None, by: ModelCall | None = None
    ) -> str | None:
        """Names the limit that the two together pass, if any."""
        needed = needed or Amount()
        total, limits = spent.plus(needed), self._limits
        if (tokens := limits.max_total_tokens) and total.tokens > tokens:
            limit, used = f"maxTotalTokens ({tokens})", f"{spent.tokens} were used"
            more = str(needed.tokens)
        elif (dollars := limits.max_cost_usd) and total.dollars > dollars:
            limit = f"maxCostUsd ({dollars:g})"
            used = f"{format_cost(spent.dollars)} was spent"
            more = format_cost(needed.dollars)
        else:
            return None
        ahead = f", and the input of {by.step}'s call takes about {more}" if by else ""
        return f"limits.{limit} is reached: {used}{ahead}"


class RunMeter(Meter):
    """Starts from all that the run has ever paid for, so a replayed call adds nothing."""

    def __init__(self, limits: Limits, journal: Journal, effects: Effects) -> None:
        super().__init__(limits, journal)
        self._effects, self._replayed = effects, Amount()
        for usage in journal.paid:
            self._add(usage)
        self._calls = self.usage.model_calls

    def check(self, call: ModelCall, recorded: bool) -> None:
        spent = self._replayed if recorded else self._spent
        if self._bounds_input and (reason := self._passed(spent)):
            raise OverLimit(self, reason)

    async def _call(
        self, call: ModelCall, recorded: bool, estimate: InputEstimate
    ) -> Reply:
        if recorded:
            reply = await self._effects.perform(call)
            self._replayed = self._replayed.plus(_amount(reply.usage))
            return reply
        # A limit that is used up must not cut the replay of other branches short.
        await self._journal.until_replayed(call)
        if reason := self._used_up(call):
            raise OverLimit(self, reason)
        self._calls += 1
        if self._bounds_input and (reason := await self._reserve(call, estimate)):
            raise OverLimit(self, reason)
        return await self._charge(call, recorded, estimate)

    async def _pass_on(
        self, call: ModelCall, recorded: bool, estimate: InputEstimate
    ) -> Reply:
        return await self._effects.perform(call)

    def _refused_retry(self, call: ModelCall, reason: str) -> None:
        raise OverLimit(self, reason, (call.key,))


class SubworkflowMeter(Meter):
    """Counts one visit's calls, replayed or new, and charges the outer meter too.

    A run may go on past its failure, so a replay must fail at the same point. It could
    not work that out, as prices and estimates change and lost replies are not replayed,
    so each failure is recorded.
    """

    def __init__(
        self, limits: Limits, journal: Journal, outer: Meter, key: StepKey
    ) -> None:
        super().__init__(limits, journal)
        self._outer, self._key = outer, key
        self._can_fail = self._bounds_input or bool(limits.max_model_calls)

    def check(self, call: ModelCall, recorded: bool) -> None:
        self._outer.check(call, recorded)
        if not self._bounds_input:
            return
        decision = self._decision("after", call)
        earlier = self._journal.recall(decision)
        if recorded and earlier:
            self._fail(decision, earlier["reason"])
        if reason := self._passed(self._spent):
            self._journal.remember(decision, {"reason": reason})
            self._fail(decision, reason)
        if earlier:  # It was for a reply that has now been replaced.
            self._journal.remember(decision, None)

    async def _call(
        self, call: ModelCall, recorded: bool, estimate: InputEstimate
    ) -> Reply:
        if self._can_fail and not recorded:
            await self._admit(call, estimate)
        else:
            self._calls += 1
        return await self._charge(call, recorded, estimate)

    async def _admit(self, call: ModelCall, estimate: InputEstimate) -> None:
        decision = self._decision("before", call)
        if not (refusal := self._journal.recall(decision)):
            if reason := self._used_up(call):
                refusal = {"reason": reason}
            else:
                self._calls += 1
                if not self._bounds_input:
                    return
                await self._journal.until_replayed(call)
                if not (reason := await self._reserve(call, estimate)):
                    return
                refusal = {"reason": reason, "waited": True}
            self._journal.remember(decision, refusal)
        if refusal.get("waited"):
            await self._journal.until_turn(decision)
        self._fail(decision, refusal["reason"])

    async def _pass_on(
        self, call: ModelCall, recorded: bool, estimate: InputEstimate
    ) -> Reply:
        return await self._outer.call(call, recorded, estimate)

    def _refused_retry(self, call: ModelCall, reason: str) -> None:
        """The call's own failure stands, since that is what a replay will find."""

    def _decision(self, when: str, call: ModelCall) -> Decision:
        """It holds for the same call under the same limits."""
        limits = self._limits
        spec, given, model, is_default_model = call.identity
        most = limits.max_model_calls, limits.max_total_tokens, limits.max_cost_usd
        asked = digest_of(spec, "" if is_default_model else model, most)
        part = f"limit-{when}-{digest(call.key.text)[:16]}"
        return Decision(self._key.at(part), Identity(asked, given))

    def _fail(self, decision: Decision, reason: str) -> NoReturn:
        raise OverLimit(self, reason, (decision.key,))


def _amount(usage: Usage) -> Amount:
    return Amount(usage.total_tokens, usage.cost_usd or 0.0)
