"""Workflows whose control flow the models decide."""

from flowc_runtime.teams.handoff_team import handoff
from flowc_runtime.teams.magentic_team import magentic
from flowc_runtime.teams.research.rounds import deep_research

__all__ = ["deep_research", "handoff", "magentic"]
