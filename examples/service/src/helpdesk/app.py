"""Run it with `uvicorn helpdesk.app:app`, in a folder that holds tenants.json.

Each tenant's own backend calls it, with the tenant's token.
"""

import hmac
import json
import sqlite3
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager, closing
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from fastapi import Body, Depends, FastAPI, HTTPException, Request
from fastapi.responses import JSONResponse, StreamingResponse
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from flowc_runtime import (
    Chat,
    Connections,
    FlowError,
    RunBusy,
    RunNotFound,
    SetupError,
    StepFailed,
    Store,
    Waiting,
    events,
)
from helpdesk.desk_flow import Inputs, workflow
from helpdesk.orders import SCHEMA, Deps


@dataclass(frozen=True)
class Tenant:
    name: str
    token: str
    api_key: str

    @property
    def store(self) -> Store:
        """One for each tenant, so that none can name another's conversation or run."""
        return Store(Path(".flowc", self.name))


@asynccontextmanager
async def lifespan(app: FastAPI) -> AsyncIterator[dict[str, object]]:
    tenants = [Tenant(**each) for each in json.loads(Path("tenants.json").read_bytes())]
    with closing(sqlite3.connect("shop.sqlite")) as db:
        db.execute(SCHEMA)
        async with Connections() as connections:
            yield {"tenants": tenants, "db": db, "connections": connections}


app = FastAPI(lifespan=lifespan)


async def caller(
    request: Request,
    bearer: Annotated[HTTPAuthorizationCredentials, Depends(HTTPBearer())],
) -> Tenant:
    tenants: list[Tenant] = request.state.tenants
    for tenant in tenants:
        if hmac.compare_digest(tenant.token.encode(), bearer.credentials.encode()):
            return tenant
    raise HTTPException(401, "unknown token")


Caller = Annotated[Tenant, Depends(caller)]


async def conversation(
    customer: str, tenant: Caller, request: Request
) -> Chat[Inputs, str]:
    return workflow.chat(
        customer,
        store=tenant.store,
        env={"OPENAI_API_KEY": tenant.api_key},
        deps=Deps(request.state.db, tenant.name, customer),
        connections=request.state.connections,
    )


Conversation = Annotated[Chat[Inputs, str], Depends(conversation)]


@app.post("/chats/{customer}")
async def send(
    chat: Conversation, message: Annotated[str, Body(embed=True)]
) -> StreamingResponse:
    """Streams a turn as JSON Lines. The last holds the answer, or says why there is none."""
    stream = chat.stream(message)
    await anext(stream)  # A turn that cannot start, such as for RunBusy, raises here.

    async def lines() -> AsyncIterator[str]:
        async with aclosing(stream):
            async for event in stream:
                match event:
                    case events.TextDelta():
                        yield _line(agent=event.step, text=event.text)
                    case (
                        events.ModelCalled()
                        | events.ModelRetried()
                        | events.TextRetracted()
                    ):
                        yield _line(clear=True)  # Any text so far was not the answer.
                    case events.RunCompleted():
                        yield _line(
                            status=event.status, answer=event.output, error=event.error
                        )
                        return

    return StreamingResponse(lines(), media_type="application/x-ndjson")


@app.get("/approvals")
def inbox(tenant: Caller) -> list[dict[str, str]]:
    return [
        {"customer": run.chat, "run": run.id, "question": asked.id, "text": asked.text}
        for run in tenant.store.runs(status="waiting", workflow=workflow.name)
        for asked in run.questions
    ]


@app.post("/approvals/{run_id}")
async def decide(
    run_id: str,
    question: Annotated[str, Body()],
    answer: Annotated[Literal["approve", "deny"], Body()],
    tenant: Caller,
    request: Request,
) -> dict[str, str]:
    """By the run's id, so that a stale page cannot approve a later turn's call."""
    customer = tenant.store.info(run_id).chat
    result = await workflow.resume(
        run_id,
        answers={question: answer},
        store=tenant.store,
        env={"OPENAI_API_KEY": tenant.api_key},
        deps=Deps(request.state.db, tenant.name, customer),
        connections=request.state.connections,
    )
    return {"status": result.status, "answer": result.output}


@app.exception_handler(FlowError)
async def refuse(request: Request, error: FlowError) -> JSONResponse:
    match error:
        case Waiting():
            status = 202
        case SetupError():
            status = 400
        case RunNotFound():
            status = 404
        case RunBusy():
            status = 409
        case StepFailed(retryable=True):
            status = 503
        case _:
            status = 500
    return JSONResponse({"error": str(error)}, status)


def _line(**fields: object) -> str:
    return json.dumps(fields) + "\n"
