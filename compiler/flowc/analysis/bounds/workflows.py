"""The bounds of a whole workflow, and of each of its steps."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import assert_never

from flowc.analysis.bounds.bound import Bound
from flowc.analysis.bounds.histories import Histories
from flowc.analysis.bounds.loops import Loops
from flowc.analysis.bounds.routes import Routes
from flowc.analysis.bounds.sizes import Sizes, reply_tokens
from flowc.analysis.bounds.teams import Teams
from flowc.analysis.bounds.turns import Rates, Shown, Turns
from flowc.analysis.bounds.visits import Estimate, Visits
from flowc.ir.graph import Graph, KeywordMatch
from flowc.ir.settings import Budget, Price
from flowc.ir.spec import DEFAULT_MODEL, Spec
from flowc.ir.step_ref import StepRef
from flowc.ir.steps import Agent, Step, Subworkflow
from flowc.ir.teams import DeepResearch, Handoff, Magentic

ListPrice = Callable[[str, str], Rates | None]
"""Takes a model, and its provider's `baseUrl` if it has one."""


def estimate(spec: Spec, list_price: ListPrice) -> Estimate:
    root = _Workflow(spec, Sizes(spec), spec.budget, spec.prices, list_price)
    found = root.estimate()
    # A run that passes either of these fails.
    dollars = found.most.dollars.at_most(spec.limits.max_cost_usd)
    if tokens := spec.limits.max_total_tokens:
        dollars = dollars.at_most(root.dearest_tokens(tokens, found.most.calls))
    return replace(found, most=replace(found.most, dollars=dollars))


class _Workflow:
    def __init__(
        self,
        spec: Spec,
        sizes: Sizes,
        budget: Budget,
        prices: Mapping[str, Price],
        list_price: ListPrice,
        used: list[Rates | str] | None = None,
        may_outlive: bool = False,
    ) -> None:
        """`may_outlive`: the run can complete although this workflow has failed."""
        self._may_outlive = may_outlive
        self._spec = spec
        self._sizes = sizes
        self._budget = budget
        self._prices = prices
        self._list_price = list_price
        self._used = [] if used is None else used
        self._turns = Turns(budget, sizes, self._rates)
        self._visits = Visits(spec, sizes, self._turns, self._inner)

    def estimate(self) -> Estimate:
        spec = self._spec
        teams = partial(Teams, spec, self._sizes, self._turns, self._visits)
        match spec.flow:
            case Graph():
                found = self._graph(spec.flow)
            case Magentic():
                found = teams().magentic(spec.flow)
            case Handoff():
                found = teams().handoff(spec.flow)
            case DeepResearch():
                found = teams().research(spec.flow)
            case _:
                assert_never(spec.flow)
        most = found.most.cut_to(spec.limits.max_model_calls)
        return replace(found, name=spec.name, most=most)

    def dearest_tokens(self, tokens: int, calls: Bound) -> Bound | None:
        """What so many can cost on the models that `estimate` met, if that is known."""
        known = [rates for rates in self._used if isinstance(rates, Rates)]
        if not known or len(known) < len(self._used):
            return None
        each = max(max(rates.input, rates.output) for rates in known)
        fee = max(rates.request for rates in known)
        return calls.at_most(tokens) * fee + tokens * each

    def _graph(self, graph: Graph) -> Estimate:
        loops = Loops(self._spec, graph)
        histories = Histories(self._spec, graph, loops, self._sizes, self._turns)
        steps = [s for s in self._spec.steps.values() if s.ref in graph.runs]
        each = {
            step.ref: self._choosing(
                graph,
                step,
                self._visits.of(step, histories.shown_to, loops.visits(step.ref)),
            )
            for step in steps
        }
        routes = Routes(graph, loops)
        completes = graph.bdd.all(
            -graph.runs[ref] for ref in each if ref.ends == "fail"
        )
        for ending in [ref for ref in each if ref.ends == "return"]:
            each |= {
                ref: replace(visit, fewest=0)
                for ref, visit in each.items()
                if _may_be_cut_off(graph, ref, ending)
            }
        fewest = {ref: visit.fewest for ref, visit in each.items()}
        parts = [
            visit.times(
                routes.fewest_visits(ref, completes), loops.visits(ref), "visit"
            )
            for ref, visit in each.items()
        ]
        most = routes.most({ref: visit.most for ref, visit in each.items()})
        return Estimate("", routes.fewest(fewest, completes), most, "", parts)

    def _choosing(self, graph: Graph, step: Step, visit: Estimate) -> Estimate:
        """An agent whose answer matches no one keyword is asked to choose."""
        for choice in graph.exits[step.ref].choices:
            if isinstance(step, Agent) and isinstance(choice.selection, KeywordMatch):
                prompt, sizes = step.prompt, self._sizes
                task = sizes.tokens(prompt.expr, step) if prompt else sizes.task()
                shown = Shown(task + reply_tokens(step) * sizes.calls(step))
                turn = self._turns.bound(step, shown, has_tools=False, is_typed=True)
                visit = visit.plus(turn.spend, f"{turn.spend.calls.value} to choose")
        return visit

    def _inner(self, step: Subworkflow) -> Estimate:
        spec, ref = step.spec, step.ref
        may_outlive = self._may_outlive or ref.is_delegate or ref.is_failure_handled
        may_outlive |= bool(step.limits.retries)
        found = _Workflow(
            spec,
            Sizes(spec, (self._sizes, step)),
            spec.budget if spec.budget.order else self._budget,
            {**self._prices, **spec.prices},
            self._list_price,
            self._used,
            may_outlive,
        ).estimate()
        if may_outlive:  # The replies that pass its limit are paid for.
            return found
        dollars = found.most.dollars.at_most(spec.limits.max_cost_usd)
        return replace(found, most=replace(found.most, dollars=dollars))

    def _rates(self, agent: Agent, model: str | None) -> Rates | str:
        model = model or agent.model or DEFAULT_MODEL
        rates: Rates | str
        if price := self._prices.get(model):
            dearer = max(price.input, price.cached_input or 0)
            rates = Rates(dearer / 1e6, price.output / 1e6)
        else:
            url = agent.provider.base_url if agent.provider else None
            rates = self._list_price(model, url or "") or model
        self._used.append(rates)
        return rates


def _may_be_cut_off(graph: Graph, step: StepRef, ending: StepRef) -> bool:
    together = graph.bdd.overlap(graph.runs[step], graph.runs[ending])
    return together and not graph.topology.waits_for(ending, step)
