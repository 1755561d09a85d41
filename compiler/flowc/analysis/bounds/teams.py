"""What a team can use, whose agents decide who speaks."""

from __future__ import annotations

from dataclasses import replace
from functools import reduce

from flowc.analysis.bounds import defaults
from flowc.analysis.bounds.bound import ONE, ZERO, Bound, Spend, largest, total
from flowc.analysis.bounds.sizes import Sizes, entries_in_a_reply, reply_tokens
from flowc.analysis.bounds.turns import Entries, Shown, Turns, tool_rounds, uses_tools
from flowc.analysis.bounds.visits import Estimate, Visits
from flowc.ir.spec import Spec
from flowc.ir.step_ref import StepRef
from flowc.ir.steps import Agent, Step, Subworkflow
from flowc.ir.teams import DeepResearch, Handoff, Magentic
from flowc.ir.topology import Topology


class Teams:
    def __init__(self, spec: Spec, sizes: Sizes, turns: Turns, visits: Visits) -> None:
        self._spec = spec
        self._sizes = sizes
        self._turns = turns
        self._visits = visits
        self._steps = [step for step in spec.steps.values() if not step.ref.is_delegate]

    def magentic(self, team: Magentic) -> Estimate:
        options = team.options
        manager = self._agent(team.manager)
        members = [step for step in self._steps if step is not manager]
        rounds = _or(options.max_rounds, defaults.MAGENTIC_ROUNDS)
        stalls = _or(options.max_stalls, defaults.MAGENTIC_STALLS)
        resets = _or(options.max_resets, defaults.MAGENTIC_RESETS)
        plans = 1 + min(resets, (rounds - 1) // (stalls + 1))
        own = reply_tokens(manager) + defaults.OWN_WORDS
        longest = largest([own, *map(self._sizes.one_result, members)])
        said = Entries(Bound(2 * rounds), longest)
        about = sum(len(f"{s.ref.name} {s.description}".encode()) for s in members)
        shown = self._shown(self._sizes.task() + about + own, said, recent=2)
        notes = replace(shown, newest=[*shown.newest, Entries(Bound(2), own)])

        writings = Bound(2 * plans + 1)
        if options.plan_review:
            cause = "a person may send the plan back any number of times"
            writings += Bound.unlimited(f"{cause}: set `limits.maxModelCalls`")
        writing = self._visits.of_agent(manager, notes, is_typed=False)
        ledger = self._visits.of_agent(manager, notes, has_tools=False, is_typed=True)
        ledgers = ledger.times(1, rounds, "round")
        managing = writing.times(3, writings, "text").plus(
            ledgers.most, ledgers.drivers
        )
        managing = replace(managing, fewest=4)
        turns = [self._member(step, shown, manager) for step in members]
        speaking = (
            reduce(Spend.or_else, (turn.most for turn in turns), Spend()) * rounds
        )
        parts = [
            turn.times(0, min(rounds, step.limits.max_visits or rounds), "round")
            for step, turn in zip(members, turns)
        ]
        speaking = speaking.within(sum((part.most for part in parts), Spend()))
        return Estimate("", 4, managing.most + speaking, "", [managing, *parts])

    def handoff(self, team: Handoff) -> Estimate:
        spec = self._spec
        arcs = [(edge.source, edge.target) for edge in team.edges]
        # A member that fails gives the conversation back.
        back = [(t, s) for s, t in arcs if t.may_fail and not s.is_start]
        refs = [spec.start, *(step.ref for step in self._steps), spec.end]
        ranks = {ref: rank for rank, ref in enumerate(refs)}
        topology = Topology(spec.start, spec.end, arcs + back, ranks)
        members = [step for step in self._steps if step.ref in topology.index]
        visits = {
            step.ref: (
                (step.limits.max_visits or defaults.MAX_VISITS)
                if step.ref in topology.innermost
                else 1
            )
            for step in members
        }
        senders = [
            step
            for step in members
            if isinstance(step, Agent) and any(s is step.ref for s, _ in arcs)
        ]
        (first,) = topology.targets[spec.start]
        parts = {}
        for step in members:
            sources = [s for s in senders if s.ref in topology.sources[step.ref]]
            before = [
                s
                for s in senders
                if topology.waits_for(step.ref, s.ref)
                or topology.share_a_cycle(step.ref, s.ref)
            ]
            shown = self._handed_over(sources, [(s, visits[s.ref]) for s in before])
            can_call = step in senders or any(map(uses_tools, before))
            role = {"has_tools": True} if can_call else {}
            turn = self._member(step, shown, next(iter(sources), None), **role)
            parts[step.ref] = turn.times(step.ref is first, visits[step.ref], "visit")

        most = sum((part.most for part in parts.values()), Spend())
        if not topology.cycles:
            onward: dict[StepRef, Spend] = {}
            for ref in sorted(parts, key=topology.index.__getitem__, reverse=True):
                later = (onward[target] for target in topology.targets[ref])
                onward[ref] = parts[ref].most + reduce(Spend.or_else, later, Spend())
            most = onward[first]
        return Estimate("", parts[first].fewest, most, "", list(parts.values()))

    def research(self, team: DeepResearch) -> Estimate:
        options, visits = team.options, self._visits
        roles = {key: self._agent(ref) for key, ref in team.roles.items()}
        planner, researcher, critic = (
            roles[key] for key in ("planner", "researcher", "critic")
        )
        rounds = _or(options.max_iterations, defaults.RESEARCH_ITERATIONS)
        window = _or(options.window, defaults.RESEARCH_WINDOW)
        is_new = options.resume_id is None
        topic = self._sizes.task()
        questions = entries_in_a_reply(planner, "questions")
        questions += entries_in_a_reply(critic, "questions") * (rounds - 1)
        if not is_new:
            cause = "the saved findings may hold any number of questions"
            questions += Bound.unlimited(f"{cause}: set `limits.maxModelCalls`")

        def role(agent: Agent, shown: Shown) -> Estimate:
            shown = replace(shown, window=window)
            return visits.of_agent(agent, shown, is_typed=False, has_format=True)

        parts = []
        if (clarifier := roles.get("clarifier")) and is_new:
            turns = _or(options.max_clarifier_turns, defaults.CLARIFIER_TURNS)
            # A person's reply is taken to be no longer than a model's.
            said = Entries(Bound(2 * turns), reply_tokens(clarifier))
            shown = self._shown(topic, said, recent=2)
            parts.append(role(clarifier, shown).times(0, turns, "turn"))
            topic += said.number * said.tokens
        asked = topic + reply_tokens(planner).at_least(reply_tokens(critic))
        found = Entries(ONE, questions * (reply_tokens(researcher) + asked) * 2)
        critique = Entries(ONE, reply_tokens(critic))
        reading = Shown(topic, [found, critique], [found] if rounds > 1 else [])
        parts += [
            role(planner, Shown(topic)).times(is_new, is_new, "plan"),
            role(researcher, Shown(asked)).times(is_new, questions, "question"),
            role(critic, reading).times(1, rounds + (not is_new), "round"),
            role(roles["synthesizer"], reading),
        ]
        most = sum((part.most for part in parts), Spend())
        return Estimate("", sum(part.fewest for part in parts), most, "", parts)

    def _member(
        self, step: Step, shown: Shown, sender: Agent | None, **role: bool
    ) -> Estimate:
        if isinstance(step, Agent):
            return self._visits.of_agent(step, shown, **role)
        found = self._visits.of(step, lambda _: shown)
        if isinstance(step, Subworkflow) and sender:
            summaries = self._turns.summaries_for_a_task(
                sender, shown, step.spec.budget
            )
            if summaries.calls:
                summaries *= 1 + (step.limits.retries or 0)
                return found.plus(summaries, "summaries for its task")
        return found

    def _shown(self, task: Bound, said: Entries, recent: int) -> Shown:
        """In a conversation that each turn fits into the budget."""
        rest = Bound(max(0, said.number.value - recent))
        kept = Entries(rest, (rest * said.tokens).at_most(self._turns.tokens))
        latest = Entries(Bound(recent), said.tokens)
        return Shown(task, [latest], [latest], kept)

    def _handed_over(
        self, sources: list[Agent], before: list[tuple[Agent, int]]
    ) -> Shown:
        """A transfer passes on the sender's remarks, and each of its tool results."""

        def entries(agent: Agent) -> list[Entries]:
            rounds = tool_rounds(agent)
            reply = reply_tokens(agent)
            results = ZERO
            if uses_tools(agent):
                results = entries_in_a_reply(agent, "tool calls") * rounds
            return [
                Entries(ONE, reply * (rounds + 1)),
                Entries(results, reply + self._turns.result_tokens),
            ]

        kept = Entries(Bound(self._turns.window), Bound(self._turns.tokens))
        if len(before) < self._turns.window:
            everything = [(n * k, size) for a, k in before for n, size in entries(a)]
            kept = Entries(
                total(n for n, _ in everything).at_most(kept.number),
                total(n * size for n, size in everything).at_most(kept.tokens),
            )
        latest = [each for agent in sources for each in entries(agent)]
        return Shown(self._sizes.task(), latest, latest * 2, kept)

    def _agent(self, ref: StepRef) -> Agent:
        step = self._spec.steps[ref.name]
        assert isinstance(step, Agent)
        return step


def _or(given: int | None, default: int) -> int:
    return default if given is None else given
