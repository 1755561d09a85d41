"""The body of a team workflow's function: one call of its executor."""

from __future__ import annotations

from collections import defaultdict

from flowc.analysis.expressions.scope import value_of
from flowc.analysis.resolve.model import PLAN_REVIEW, Step
from flowc.codegen import calls
from flowc.codegen.code import Code, call, dict_of, list_of, literal
from flowc.codegen.declarations import settings
from flowc.codegen.frame import Frame
from flowc.codegen.graphs import concluded
from flowc.codegen.symbols import Unit

_MANAGER = {
    "maxRoundCount": "max_rounds",
    "maxStallCount": "max_stalls",
    "maxResetCount": "max_resets",
    "enablePlanReview": "plan_review",
}
_RESEARCH = {
    "maxResearchIterations": "max_iterations",
    "maxParallelResearchers": "max_parallel",
    "maxClarifierTurns": "max_clarifier_turns",
    "chatReducerWindow": "window",
    "sessionsDir": "sessions_dir",
    "reportsDir": "reports_dir",
    "resumeSessionId": "resume_id",
}


def team_body(unit: Unit) -> list[str]:
    spec, frame = unit.checked.spec, Frame(unit)
    unit.uses_task = True
    lines, members = [], {}
    for step in spec.steps.values():
        members[step] = code = calls.declared(step, frame)
        if unit.checked.given[step].arguments:
            code = call(
                f"{code.source}.with_inputs", dict_of(calls.arguments(step, frame))
            )
        if code != unit.step(step):
            members[step] = Code(unit.variable(value_of(step)))
            lines.append(f"{members[step].source} = {code.source}")
    roles, run = {key: members[step] for key, step in spec.roles.items()}, Code("run")
    if spec.kind == "Magentic":
        team = list_of(
            code for step, code in members.items() if step is not spec.roles["manager"]
        )
        limits = settings(spec.section("manager"), _MANAGER)
        code = call(
            "await magentic", run, roles["manager"], team, keywords=limits, spread=True
        )
    elif spec.kind == "DeepResearch":
        keywords = roles | settings(spec.section("deepResearch"), _RESEARCH)
        code = call("await deep_research", run, keywords=keywords, spread=True)
    else:
        transfers: dict[Step, dict[Code, None]] = defaultdict(dict)
        for edge in spec.wiring.edges:
            if edge.target is not spec.wiring.end:
                transfers[edge.source][members[edge.target]] = None
        (first,) = transfers.pop(spec.wiring.start)
        table = "".join(
            f"{members[s].source}: {list_of(to).source}, "
            for s, to in transfers.items()
        )
        code = call("await handoff", run, first, Code(f"{{{table}}}"))
    return [*lines, *concluded(frame, code, is_text=spec.kind != "Handoff")]


def questions(unit: Unit) -> list[str]:
    """The names of what the team may ask a person, which `--answer` accepts."""
    spec = unit.checked.spec
    if spec.kind == "Magentic":
        review = settings(spec.section("manager"), _MANAGER).get("plan_review")
        return [PLAN_REVIEW] if review == literal(True) else []
    return [spec.roles["clarifier"].name] if "clarifier" in spec.roles else []
