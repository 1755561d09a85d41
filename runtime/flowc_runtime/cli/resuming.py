"""What the options of `flowc resume` ask of a run, in a store or on Temporal."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from flowc_runtime.api.options import ResumeOptions
from flowc_runtime.cli.flags import Flags
from flowc_runtime.cli.inputs import read_inputs
from flowc_runtime.definitions.values import json_fields
from flowc_runtime.definitions.workflow import WorkflowDefinition
from flowc_runtime.durable.info import RunInfo
from flowc_runtime.environment.secrets import variables_in


def only_reprints(info: RunInfo, origin: Path, flags: Flags) -> bool:
    """Whether the result can be printed without the spec, which names its secrets."""
    has_secrets_to_restore = variables_in(info.output) and origin.is_file()
    return (
        info.status == "completed" and flags.only_resumes and not has_secrets_to_restore
    )


def changes_of(
    workflow: WorkflowDefinition[Any, Any], flags: Flags, info: RunInfo
) -> ResumeOptions:
    """The options that only a resume has."""
    spare = json_fields(workflow.inputs) if info.status == "completed" else info.inputs
    return ResumeOptions(
        inputs=read_inputs(workflow.inputs, flags, spare=spare),
        redo=flags.redo,
        rerun=flags.rerun,
        allow_changes=flags.allow_changes,
    )
