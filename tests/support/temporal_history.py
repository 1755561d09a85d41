"""Re-enacts recorded histories on a Temporal server, which cannot import them.

It plays the client and the worker through raw gRPC, so none of flowc's code takes part.
"""

import asyncio
import uuid

from temporalio.api.command.v1 import Command
from temporalio.api.enums.v1 import CommandType, EventType
from temporalio.api.workflowservice import v1 as api
from temporalio.client import Client, WorkflowHistory

_CALLER = {"namespace": "default", "identity": "worker"}
_COMMANDS = {
    "activity_task_scheduled": "schedule_activity_task",
    "workflow_properties_modified": "modify_workflow_properties",
    "workflow_execution_failed": "fail_workflow_execution",
}
"""By the event that each causes."""


def reenact(address, workflow_id, files):
    """`files` hold the JSON histories of one workflow's executions, oldest first."""

    async def each_in_turn():
        client, run_ids = await Client.connect(address), {}
        for file in files:
            text = file.read_text(encoding="utf-8")
            events = WorkflowHistory.from_json(workflow_id, text).events
            for event in events:
                _replace_run_ids(_attributes(event), run_ids)
            run_id = await _execute(client.workflow_service, workflow_id, events)
            run_ids[_attributes(events[0]).original_execution_run_id] = run_id
            made = await client.get_workflow_handle(workflow_id).fetch_history()
            assert list(map(_kind, made.events)) == list(map(_kind, events))

    asyncio.run(asyncio.wait_for(each_in_turn(), 60))


async def _execute(service, workflow_id, events):
    start = _attributes(events[0])
    start.workflow_id = workflow_id
    request = api.StartWorkflowExecutionRequest(**_CALLER, request_id=str(uuid.uuid4()))
    started = await service.start_workflow_execution(_filled(request, start))
    polling = {**_CALLER, "task_queue": start.task_queue}
    tokens = {}
    for event in events:
        recorded = _attributes(event)
        match _kind(event):
            case "workflow_task_started":
                request = api.PollWorkflowTaskQueueRequest(**polling)
                task = await service.poll_workflow_task_queue(request)
            case "workflow_task_completed":
                request = api.RespondWorkflowTaskCompletedRequest(
                    **_CALLER,
                    task_token=task.task_token,
                    commands=_commands(events, event.event_id),
                    sdk_metadata=recorded.sdk_metadata,
                )
                await service.respond_workflow_task_completed(request)
            case "activity_task_completed":
                wanted = _attributes(events[recorded.scheduled_event_id - 1])
                while wanted.activity_id not in tokens:
                    request = api.PollActivityTaskQueueRequest(**polling)
                    activity = await service.poll_activity_task_queue(request)
                    tokens[activity.activity_id] = activity.task_token
                request = api.RespondActivityTaskCompletedRequest(
                    **_CALLER,
                    task_token=tokens.pop(wanted.activity_id),
                    result=recorded.result,
                )
                await service.respond_activity_task_completed(request)
            case "workflow_execution_signaled":
                request = api.SignalWorkflowExecutionRequest(
                    **_CALLER,
                    workflow_execution={"workflow_id": workflow_id},
                    signal_name=recorded.signal_name,
                    input=recorded.input,
                )
                await service.signal_workflow_execution(request)
    return started.run_id


def _commands(events, task_completed_id):
    """Those with which the worker ended one workflow task."""
    for event in events:
        recorded = _attributes(event)
        cause = getattr(recorded, "workflow_task_completed_event_id", None)
        if cause == task_completed_id:
            name = _COMMANDS[_kind(event)]
            kind = CommandType.Value(f"COMMAND_TYPE_{name.upper()}")
            command = Command(command_type=kind, user_metadata=event.user_metadata)
            _filled(getattr(command, f"{name}_command_attributes"), recorded)
            yield command


def _filled(message, recorded):
    """With the recorded fields whose names it shares."""
    known = message.DESCRIPTOR.fields_by_name
    shared = {f.name: value for f, value in recorded.ListFields() if f.name in known}
    message.MergeFrom(type(message)(**shared))
    return message


def _replace_run_ids(recorded, run_ids):
    """The server gives each execution a new id, and later ones name it in their input."""
    for payload in recorded.input.payloads if hasattr(recorded, "input") else ():
        assert payload.metadata["encoding"] == b"json/plain"
        for old, new in run_ids.items():
            payload.data = payload.data.replace(old.encode(), new.encode())


def _attributes(event):
    return getattr(event, event.WhichOneof("attributes"))


def _kind(event):
    return EventType.Name(event.event_type).removeprefix("EVENT_TYPE_").lower()
