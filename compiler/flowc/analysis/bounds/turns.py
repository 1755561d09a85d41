"""The most that one turn of an agent can use: its answers, and summaries of its history."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from flowc.analysis.bounds import defaults
from flowc.analysis.bounds.bound import ZERO, Bound, Spend, largest, total
from flowc.analysis.bounds.sizes import Sizes, reply_tokens, type_tokens
from flowc.ir import types
from flowc.ir.settings import Budget
from flowc.ir.steps import Agent


class Rates(NamedTuple):
    """Dollars for a token, and for a request."""

    input: float
    output: float
    request: float = 0


RatesOf = Callable[[Agent, str | None], Rates | str]
"""For an agent's model, or None for its own. Gives the model's name if it has no price."""


class Entries(NamedTuple):
    """Some messages of a history."""

    number: Bound
    tokens: Bound
    """Of each."""


NO_ENTRIES = Entries(ZERO, ZERO)


@dataclass(frozen=True)
class Shown:
    """All that a turn starts from, beside the agent's instructions."""

    task: Bound
    newest: Sequence[Entries] = ()
    """The answers directly before, which go whole by default."""
    older: Sequence[Entries] = ()
    """Those that no earlier turn is sure to have fitted into the budget."""
    kept: Entries = NO_ENTRIES
    """The count and the total tokens of those that one has."""
    window: int | None = None


class TurnBound(NamedTuple):
    spend: Spend
    parts: list[str]
    """What its calls are for."""


class Turns:
    def __init__(self, budget: Budget, sizes: Sizes, rates: RatesOf) -> None:
        self._budget = budget
        self._sizes = sizes
        self._rates = rates
        self.tokens = budget.max_input_tokens or defaults.HISTORY_TOKENS
        self.window = budget.history_window_messages or defaults.HISTORY_MESSAGES
        self.result_tokens = (
            budget.max_tool_result_tokens or defaults.TOOL_RESULT_TOKENS
        )
        self._summary_tokens = budget.summary_max_tokens or defaults.SUMMARY_TOKENS

    def bound(
        self,
        agent: Agent,
        shown: Shown,
        *,
        has_tools: bool | None = None,
        is_typed: bool | None = None,
        has_format: bool = False,
    ) -> TurnBound:
        """The keywords are for a team's roles, whose tools and formats are not their own."""
        has_tools = uses_tools(agent) if has_tools is None else has_tools
        if is_typed is None:
            is_typed = not types.is_free_text(agent.ref.yields)
        rounds = tool_rounds(agent) if has_tools else 0
        may_be_sent_back = is_typed or has_tools or has_format or agent.validator
        repairs = defaults.MAX_REPAIRS if may_be_sent_back else 0
        if is_typed and has_tools:
            repairs += 1
        fallbacks = len(agent.model_options.fallback_models or ())
        requests = 1 + rounds + repairs

        fixed = self._fixed(agent, has_tools, is_typed) + shown.task
        reply = reply_tokens(agent) + defaults.OWN_WORDS
        one_round = (
            reply * 2 + max(self.tokens, self.result_tokens) if rounds else reply
        )
        own = Entries(Bound(requests - 1), one_round)
        history = _tokens([*shown.older, own]) + shown.kept.tokens
        latest = one_round if requests > 1 else ZERO
        sent = fixed + _tokens(shown.newest) + history.at_most(latest + self.tokens)
        sent = sent.at_most(self._budget.max_input_tokens)
        answers = self._call(agent, sent, _output_tokens(agent)) * (
            requests + fallbacks
        )

        counted = history
        if self._budget.max_input_tokens is not None:
            counted += fixed + _tokens(shown.newest)
        messages = total(n for n, _ in (*shown.newest, *shown.older, shown.kept))
        is_crowded = messages.value + 2 * repairs > (shown.window or self.window)
        summaries = ZERO
        if rounds or is_crowded or counted.value > self.tokens:
            # The latest tool round always stays, and without one nothing is summarised.
            leaving = [
                Entries(Bound(rounds - 1), one_round),
                Entries(Bound(repairs), reply),
            ]
            summaries = self._summaries(shown, leaving if rounds else [], requests)
        parts = [
            ("answer", 1),
            ("tool round", rounds),
            ("repair", repairs),
            ("fallback", fallbacks),
            ("call for summaries", summaries.value * defaults.SUMMARY_ATTEMPTS),
        ]
        spend = answers + self._summary(agent) * summaries
        return TurnBound(spend, [counted_as(n, word) for word, n in parts if n])

    def summaries_for_a_task(self, sender: Agent, shown: Shown, inner: Budget) -> Spend:
        """A team's history is fitted into half of the budget for a workflow's task."""
        budget = self._budget
        if limits := [n for b in (budget, inner) if (n := b.max_input_tokens)]:
            is_allowed = budget.strategy is None and inner.strategy == "summarize"
            strategy = "summarize" if is_allowed else budget.strategy
            budget = replace(
                budget, max_input_tokens=min(limits) // 2, strategy=strategy
            )
        turns = Turns(budget, self._sizes, self._rates)
        summary = self._summary(sender)
        pieces = turns._summaries(shown, [], 1)
        fallbacks = len(sender.model_options.fallback_models or ()) if pieces else 0
        return summary * pieces + Spend.of_call(summary.dearest) * fallbacks

    def _fixed(self, agent: Agent, has_tools: bool, is_typed: bool) -> Bound:
        fixed = Bound(defaults.OWN_WORDS)
        if is_typed:
            fixed += 2 * len(repr(agent.ref.yields))
        if agent.instructions:
            fixed += self._sizes.tokens(agent.instructions.expr, agent)
        for attached in agent.attach:
            fixed += type_tokens(attached.type, f"what {agent.ref.name} attaches")
        if has_tools:
            fixed += Bound.unlimited(
                f"the descriptions of {agent.ref.name}'s tools may be any length: "
                "set `contextBudget.maxInputTokens`"
            )
        return fixed

    def _summaries(self, shown: Shown, own: list[Entries], requests: int) -> Bound:
        """The pieces of text that may each need a summary."""
        if self._budget.strategy == "truncate":
            return ZERO
        summary = min(self._summary_tokens, self.tokens // 3)
        room = max(16, self.tokens - summary - 200)

        def pieces(entries: Entries) -> Bound:
            """A piece ends at a line or a word, and so is at least half full."""
            return entries.number * ((entries.tokens * (2 / room)).floor() + 1)

        found = total(map(pieces, [*shown.older, *own]))
        if shown.kept.number:
            found += shown.kept.number.at_most(requests)
            found += (shown.kept.tokens * (2 / room)).floor()
        if self._budget.max_input_tokens is not None:
            # As room gets shorter, what was summarised may have to be again.
            shrinking = Bound(bool(found))
            if self._budget.strategy == "summarize":
                found += total(map(pieces, shown.newest))
                shrinking += total(entries.number for entries in shown.newest)
            found += shrinking * requests
        return found

    def _summary(self, agent: Agent) -> Spend:
        sent = Bound(self.tokens)
        again = defaults.SUMMARY_ATTEMPTS - 1
        first = self._call(agent, sent, Bound(self._summary_tokens))
        return first + self._call(agent, sent, Bound(defaults.LONGEST_REPLY)) * again

    def _call(self, agent: Agent, sent: Bound, written: Bound) -> Spend:
        def dollars(model: str | None) -> Bound:
            if isinstance(rates := self._rates(agent, model), str):
                return Bound.unlimited(
                    f"{rates} has no known price: add it to `prices`"
                )
            return sent * rates.input + written * rates.output + rates.request

        models = [None, *(agent.model_options.fallback_models or ())]
        return Spend.of_call(largest(map(dollars, models)))


def uses_tools(agent: Agent) -> bool:
    return any([agent.plugins, agent.servers, agent.code_interpreter, agent.delegates])


def tool_rounds(agent: Agent) -> int:
    most = agent.tool_options.max_tool_rounds
    return defaults.MAX_TOOL_ROUNDS if most is None else most


def counted_as(number: float, words: str) -> str:
    """`3 tool rounds`, `1 call for summaries`."""
    noun, separator, rest = words.partition(" for ")
    count = "any number of" if number == math.inf else f"{number:,.0f}"
    plural = "" if number == 1 else "s"
    return f"{count} {noun}{plural}{separator}{rest}"


def _tokens(entries: Sequence[Entries]) -> Bound:
    return total(count * tokens for count, tokens in entries)


def _output_tokens(agent: Agent) -> Bound:
    if (most := agent.model_options.max_output_tokens) is None:
        cause = f"the replies of {agent.ref.name} may be any length"
        return Bound.unlimited(f"{cause}: set `maxOutputTokens`")
    return Bound(most)
