"""How a workflow looks as a tool: its schemas, its arguments and its results."""

from __future__ import annotations

import json
import re
from typing import Any
from urllib.parse import quote

from mcp import types

from flowc_runtime.core.attachments import label
from flowc_runtime.core.errors import SetupError
from flowc_runtime.definitions.files import File, FileContents, each_file, files_in
from flowc_runtime.definitions.validation import ExactSchema, Misfit, adapter, validate
from flowc_runtime.definitions.values import Record, plain, text
from flowc_runtime.definitions.workflow import WorkflowDefinition
from flowc_runtime.flow.execute import Result

_TASK = {"type": "string", "minLength": 1, "description": "What the workflow is to do."}


class WorkflowTool:
    def __init__(self, workflow: WorkflowDefinition[Any, Any]) -> None:
        self.workflow = workflow
        self.name = re.sub(r"[^A-Za-z0-9_.-]", "_", workflow.name)[:128]
        inputs = workflow.inputs.model_json_schema(schema_generator=ExactSchema)
        self.takes_files = '"contentEncoding"' in json.dumps(inputs)
        fields = inputs.setdefault("properties", {})
        self._takes_task = not fields or (
            workflow.task is None and "task" not in fields
        )
        if self._takes_task:
            fields["task"] = _TASK
            if workflow.task is None:
                inputs["required"] = [*inputs.get("required", ()), "task"]
        output = adapter(workflow.output).json_schema(
            mode="serialization", schema_generator=ExactSchema
        )
        self._wraps = output.get("type") != "object"
        self.definition = types.Tool(
            name=self.name,
            description=workflow.description or f"Runs the workflow {workflow.name}.",
            input_schema=inputs,
            output_schema=_wrapped(output) if self._wraps else output,
        )

    def read(self, arguments: dict[str, Any]) -> tuple[Record, str | None]:
        """The inputs and the task."""
        given = dict(arguments)
        task = given.pop("task", None) if self._takes_task else None
        if task is None and self._takes_task and self.workflow.task is None:
            raise SetupError("the arguments are not valid: task: Field required")
        if task is not None and not (isinstance(task, str) and task.strip()):
            raise SetupError("the arguments are not valid: task: Input should be text")
        try:
            return validate(self.workflow.inputs, given, "forbid"), task
        except Misfit as error:
            raise SetupError(f"the arguments are not valid: {error}") from None

    def present(self, result: Result[Any]) -> types.CallToolResult:
        """Warnings go in the text for a model, and in `_meta` for a program."""
        with FileContents().in_use():
            output, warnings = plain(result.output), result.warnings
            files, said = files_in(output), text(each_file(label, output))
            output = each_file(File.inline, output)
        listed = "".join(f"\n- {warning}" for warning in warnings)
        if result.status == "incomplete":
            presented = failure(
                f"The run is incomplete:{listed}\n\n"
                f"Its best answer so far:\n\n{said}"
            )
        else:
            notes = [f"Warnings about this result:{listed}"] if warnings else []
            presented = types.CallToolResult(
                content=[types.TextContent(text=t) for t in (said, *notes)],
                structured_content={"result": output} if self._wraps else output,
            )
        presented.content += map(_content, files)
        if warnings:
            presented.meta = {"flowc/status": result.status, "flowc/warnings": warnings}
        return presented


def failure(message: str) -> types.CallToolResult:
    return types.CallToolResult(
        content=[types.TextContent(text=message)], is_error=True
    )


def _content(file: File) -> types.ImageContent | types.EmbeddedResource:
    if file.kind == "image":
        return types.ImageContent(data=file.base64, mime_type=file.media_type)
    about: dict[str, Any] = {
        "uri": f"flowc:///{quote(file.name)}",
        "mime_type": file.media_type,
    }
    return types.EmbeddedResource(
        resource=(
            types.TextResourceContents(text=file.text, **about)
            if file.kind == "text"
            else types.BlobResourceContents(blob=file.base64, **about)
        )
    )


def _wrapped(schema: dict[str, Any]) -> dict[str, Any]:
    """Most clients take only an object as structured content."""
    shared = {"$defs": schema.pop("$defs")} if "$defs" in schema else {}
    fields = {"result": schema}
    return {"type": "object", "properties": fields, "required": ["result"], **shared}
