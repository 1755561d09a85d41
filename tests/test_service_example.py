"""examples/service, through its HTTP interface."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from fastapi.testclient import TestClient

from support.model_server import Say

SOURCE = Path(__file__).parents[1] / "examples/service/src"
TENANTS = [
    {"name": name, "token": f"{name}-token", "api_key": f"sk-of-{name}-0123456789"}
    for name in ("acme", "bolt")
]


def desk(request):
    if "transfer_to_Orders" in request.tools:
        return Say(calls=[("transfer_to_Orders", {})])
    last = request.messages[-1]
    if last["role"] == "tool":
        return last["content"]
    call = (
        ("refund", {"order": 1}) if "Refund" in last["content"] else ("list_orders", {})
    )
    return Say("One moment.", calls=[call])


@pytest.fixture
def client(project, monkeypatch):
    monkeypatch.syspath_prepend(SOURCE)
    from helpdesk.app import app

    project.write("tenants.json", TENANTS)
    project.model.script = desk
    with TestClient(app) as client, closing(sqlite3.connect("shop.sqlite")) as db:
        with db:
            db.execute("INSERT INTO orders VALUES (1, 'acme', 'ann', 'kettle', NULL)")
        yield client


def as_(tenant):
    return {"headers": {"Authorization": f"Bearer {tenant}-token"}}


def send(client, tenant, message):
    response = client.post("/chats/ann", json={"message": message}, **as_(tenant))
    return [json.loads(line) for line in response.text.splitlines()]


def test_its_module_is_current(project):
    project.flowc("check", str(SOURCE), "--strict")
    project.flowc("build", str(SOURCE), "--check")


def test_a_turn_streams_with_the_tenants_key_and_data(project, client):
    *lines, last = send(client, "acme", "What did I buy?")
    shown = ""
    for line in lines:
        shown = "" if line.get("clear") else shown + line["text"]
    assert "kettle" in shown and shown == last["answer"]
    assert send(client, "bolt", "What did I buy?")[-1]["answer"] == "[]"
    keys = [request.headers["authorization"] for request in project.model.requests]
    assert keys == [f"Bearer {each['api_key']}" for each in TENANTS for _ in range(3)]
    assert client.get("/approvals", **as_("nobody")).status_code == 401


def test_a_refund_waits_in_the_inbox(project, client):
    assert send(client, "acme", "Refund it")[-1]["status"] == "waiting"
    busy = client.post("/chats/ann", json={"message": "Well?"}, **as_("acme"))
    assert busy.status_code == 409
    assert client.get("/approvals", **as_("bolt")).json() == []
    (asked,) = client.get("/approvals", **as_("acme")).json()
    path, yes = f"/approvals/{asked['run']}", {
        "question": asked["question"],
        "answer": "approve",
    }
    assert client.post(path, json=yes, **as_("bolt")).status_code == 404
    for _ in range(2):
        done = client.post(path, json=yes, **as_("acme")).json()
        assert done == {"status": "completed", "answer": "Order 1 is refunded."}
    assert '"refunded": true' in send(client, "acme", "Is it done?")[-1]["answer"]
    assert "Order 1 is refunded." in project.model.requests[-1].text
