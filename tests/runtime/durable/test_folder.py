import sqlite3
import stat
import subprocess
from contextlib import closing

import pytest

from flowc_runtime import Agent, Question, Store, StoreError, Waiting
from flowc_runtime.core.effects import ModelCall
from flowc_runtime.durable.store import database
from support.flows import workflow_of

A, B, GATE = Agent("A"), Agent("B"), Question("Gate")
SECRET = "sk-world-0123456789"


async def gated(run):
    said = await run.agent(A)
    await run.ask(GATE, said)
    return said + await run.agent(B)


WORKFLOW = workflow_of(gated, A, GATE, B)
YES = {"Gate": "yes"}


def waiting_run(world, run_id="r1", **options):
    with pytest.raises(Waiting):
        world.run(WORKFLOW, run_id, **options)
    return world.store.folder / "runs" / run_id / "run.sqlite"


def test_it_is_private_and_ignored_by_git(world, tmp_path):
    def look(event):
        paths = [world.store.folder, *world.store.folder.rglob("*")]
        modes.update(stat.S_IMODE(path.stat().st_mode) for path in paths)

    modes = set()
    waiting_run(world, on_event=look)
    assert modes == {0o600, 0o700}
    subprocess.run(["git", "init", "-q"], cwd=tmp_path, check=True)
    assert subprocess.check_output(["git", "status", "-s"], cwd=tmp_path) == b""


def test_a_folder_with_other_things_in_it_is_not_hidden_from_git(world, tmp_path):
    (tmp_path / "notes.txt").touch()
    world.store = Store(tmp_path)
    waiting_run(world)
    assert [p.parent.name for p in tmp_path.rglob(".gitignore")] == ["runs"]


def test_secrets_are_not_stored_and_come_back_on_replay(world):
    world.script = lambda call: f"[{SECRET}]"
    waiting_run(world, task=f"use {SECRET}")
    first = world.resume(WORKFLOW, answers={"Gate": SECRET})
    assert first.output == f"[{SECRET}][{SECRET}]" and len(world.begun) == 2
    assert world.resume(WORKFLOW) == first
    files = (path for path in world.store.folder.rglob("*") if path.is_file())
    assert not any(SECRET.encode() in path.read_bytes() for path in files)


@pytest.mark.parametrize(
    "run_id", ["", "..", "../x", "a/b", "-x", "a b", "x" * 101, "a\n"]
)
def test_an_unsafe_id_is_refused(world, run_id):
    with pytest.raises(StoreError, match="cannot be a run's id"):
        world.run(WORKFLOW, run_id)
    assert not world.store.folder.exists()


def test_a_taken_id_is_refused_and_its_run_kept(world):
    waiting_run(world)
    with pytest.raises(StoreError, match="already a run r1"):
        world.run(WORKFLOW)
    assert world.store.info("r1").status == "waiting"


def test_one_run_has_one_driver(world):
    waiting_run(world)
    with world.store.reopen("r1"):
        with pytest.raises(StoreError, match="still running"):
            world.resume(WORKFLOW, answers=YES)
        with pytest.raises(StoreError, match="still running"):
            world.store.delete("r1")
        waiting_run(world, "r2")
    assert world.resume(WORKFLOW, answers=YES).status == "completed"


DAMAGE = {
    "overwritten": lambda data: b"junk" * 500,
    "emptied": lambda data: b"",
    "cut short": lambda data: data[:9000],
    "one letter": lambda data: data.replace(b"A says hi", b"A says ho"),
}


@pytest.mark.parametrize("how", DAMAGE)
def test_a_damaged_record_is_refused_and_left_alone(world, how):
    file = waiting_run(world)
    waiting_run(world, "r2")
    file.write_bytes(damaged := DAMAGE[how](file.read_bytes()))
    with pytest.raises(StoreError, match="damaged.*--delete r1"):
        world.resume(WORKFLOW, answers=YES)
    assert file.read_bytes() == damaged
    statuses = {run.id: run.status for run in world.store.runs()}
    assert statuses == {"r1": "unreadable", "r2": "waiting"}
    world.store.delete("r1")
    assert [run.id for run in world.store.runs()] == ["r2"]


def test_another_format_is_refused(world):
    with closing(sqlite3.connect(waiting_run(world))) as sql:
        sql.execute("PRAGMA user_version = 3")
    with pytest.raises(StoreError, match="has format 3"):
        world.resume(WORKFLOW)


def test_a_full_disk_stops_the_run_and_loses_nothing(world, monkeypatch):
    connect = database.connect

    def cramped(*args, **options):
        sql = connect(*args, **options)
        sql.execute("PRAGMA max_page_count = 12")
        return sql

    world.script = lambda call: "long " * 20_000 if call.path == ("B",) else "short"
    monkeypatch.setattr(database, "connect", cramped)
    with pytest.raises(StoreError, match="disk is full.*free space"):
        world.run(WORKFLOW, answers=YES)
    monkeypatch.setattr(database, "connect", connect)
    world.clear()
    assert world.resume(WORKFLOW).output.startswith("shortlong")
    assert world.keys(ModelCall) == ["B#1:turn1"]
