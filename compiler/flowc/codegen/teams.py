"""The body of a team workflow's function: one call of its executor."""

from __future__ import annotations

from collections import defaultdict
from typing import assert_never

from flowc.codegen import calls
from flowc.codegen.code import Code, call, dict_of, list_of
from flowc.codegen.declarations import keywords_of
from flowc.codegen.endings import return_result
from flowc.codegen.frame import Frame
from flowc.codegen.functions import names_read
from flowc.codegen.symbols import Unit
from flowc.ir.expressions import Name, Result, StepValue, Vars
from flowc.ir.step_ref import StepRef
from flowc.ir.steps import Step, Subworkflow, expressions_of
from flowc.ir.teams import PLAN_REVIEW, DeepResearch, Handoff, Magentic, Team


def team_body(unit: Unit, team: Team) -> list[str]:
    frame = Frame(unit)
    library = unit.module.library
    run = Code("run")
    lines, members = [], {}
    for step in unit.spec.steps.values():
        if step.ref.is_delegate:
            continue
        members[step.ref] = code = calls.instance(step, frame)
        if isinstance(step, Subworkflow) and step.arguments:
            inputs = dict_of(calls.arguments(step, frame))
            code = call(f"{code.source}.with_inputs", inputs)
        elif code == unit.step(step.ref):
            continue
        if _may_change(step, unit):
            code = call("run.each_turn", Code(f"lambda: {code.source}"))
        members[step.ref] = Code(unit.variable(StepValue(step.ref)))
        lines.append(f"{members[step.ref].source} = {code.source}")
    match team:
        case Magentic(manager, options):
            others = list_of(code for s, code in members.items() if s is not manager)
            keywords = keywords_of(options)
            code = library.call(
                "magentic",
                run,
                members[manager],
                others,
                keywords=keywords,
                spread=True,
            )
        case DeepResearch(roles):
            keywords = {key: members[step] for key, step in roles.items()}
            keywords |= keywords_of(team.options)
            code = library.call("deep_research", run, keywords=keywords, spread=True)
        case Handoff(edges):
            transfers: dict[StepRef, dict[Code, None]] = defaultdict(dict)
            for edge in edges:
                if not edge.target.is_end:
                    transfers[edge.source][members[edge.target]] = None
            (first,) = transfers.pop(unit.spec.start)
            table = "".join(
                f"{members[s].source}: {list_of(to).source}, "
                for s, to in transfers.items()
            )
            code = library.call("handoff", run, first, Code(f"{{{table}}}"))
        case _:
            assert_never(team)
    output = unit.spec.output
    if output is None and isinstance(team, Handoff):
        # Which member answers, and so the type, is not in the executor's signature.
        output = Result(unit.spec.result)
    return [*lines, *return_result(frame, Code(f"await {code.source}"), output)]


def _may_change(member: Step, unit: Unit) -> bool:
    """Whether it reads variables, which a delegate may set between its turns."""
    is_set = any(step.assignments for step in unit.spec.steps.values())
    read = names_read(expressions_of(member), Frame(unit))
    return is_set and Vars(unit.spec.vars) in read


def team_reads(unit: Unit) -> list[Name]:
    written = [one for step in unit.spec.steps.values() for one in expressions_of(step)]
    return names_read([*written, *filter(None, [unit.spec.output])], Frame(unit))


def questions(team: Team) -> list[str]:
    """The names of what the team may ask a person, which `--answer` accepts."""
    match team:
        case Magentic(options=options):
            return [PLAN_REVIEW] if options.plan_review else []
        case DeepResearch(roles):
            return [roles["clarifier"].name] if "clarifier" in roles else []
        case Handoff():
            return []
        case _:
            assert_never(team)
