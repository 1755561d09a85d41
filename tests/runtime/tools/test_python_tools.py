import threading
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from enum import Enum
from functools import partial
from typing import Annotated

import pytest
from pydantic import BaseModel, Field
from typing_extensions import TypedDict

from flowc_runtime import SetupError
from support.live_runs import KEY, answer, results


class Size(Enum):
    SMALL = "s"


class Node(BaseModel):
    title: str
    children: list["Node"] = []


def plant(
    tree: Node,
    schema: Annotated[Size, Field(description="How big")] = Size.SMALL,
    depth: int = Field(2, ge=1),
) -> dict:
    """Plant a tree."""
    return {"child": tree.children[0].title, "size": schema.name, "depth": depth}


class Counter:
    def __init__(self):
        self._count = 0

    async def bump(self) -> int:
        self._count += 1
        return self._count

    @staticmethod
    def plant() -> str:
        return "the other"

    @property
    def not_a_tool(self):
        raise AssertionError


def test_schema_and_arguments_follow_the_signature(server):
    tree = {"title": "a", "children": [{"title": "b"}]}
    calls = [("plant", {"tree": tree}), ("plant", {"tree": tree, "depth": 0, "x": 1})]
    fine, bad = results(server, calls, plugins=[plant])
    assert fine == '{"child": "b", "size": "SMALL", "depth": 2}'
    assert bad.startswith("Error") and "depth: Input should be" in bad and "x: " in bad
    tool = server.requests[0].tools["plant"]
    fields = tool["parameters"]["properties"]
    assert tool["description"] == "Plant a tree."
    assert tool["parameters"]["required"] == ["tree"]
    assert fields["tree"]["properties"]["title"] == {"type": "string"}
    assert (fields["schema"]["enum"], fields["schema"]["description"]) == (
        ["s"],
        "How big",
    )


@dataclass
class Payment:
    amount: Decimal


class Fees(TypedDict):
    each: tuple[Decimal, ...]


def test_amounts_keep_their_digits_in_any_container(server):
    def pay(payment: Payment, fees: Fees) -> str:
        return f"{payment.amount} {fees['each'][0]}"

    amount = "12345678901234567.80"
    given = f'{{"payment": {{"amount": {amount}}}, "fees": {{"each": [{amount}]}}}}'
    assert results(server, [("pay", given)], plugins=[pay]) == [f"{amount} {amount}"]


def test_a_number_is_not_taken_for_a_date(server):
    def book(day: date | None = None, at: datetime | None = None) -> str:
        return str(day or at)

    given = [{"at": "2027-01-31"}, {"day": 86400}, {"at": 20270131}, {"at": "2027"}]
    fine, *bad = results(server, [("book", one) for one in given], plugins=[book])
    assert fine == "2027-01-31 00:00:00"
    assert all("Input should be a date" in said for said in bad)


def test_an_object_sent_as_text(server):
    tree = '{"title": "[1]", "children": "[{\\"title\\": \\"b\\"}]"}'
    (said,) = results(server, [("plant", {"tree": tree})], plugins=[plant])
    assert said.startswith('{"child": "b"')


def test_a_class_is_new_in_each_run_and_an_object_is_not(server):
    turns, counter = [[("bump", {})]] * 2, Counter()
    for expected in (["1", "2"], ["3", "4"]):
        assert results(server, *turns, plugins=[Counter]) == ["1", "2"]
        assert results(server, *turns, plugins=[counter]) == expected


def test_tools_of_one_name_are_told_apart(server):
    said = results(server, [("Counter_plant", {})], plugins=[plant, Counter, Counter])
    assert said == ["the other"] and len(server.requests[0].tools) == 3


def test_what_partial_has_fixed_is_out_of_the_models_reach(server):
    def pay(amount: int, account: str) -> str:
        return f"{amount} from {account}"

    calls = [("pay", {"amount": 1}), ("pay", {"amount": 1, "account": "yours"})]
    fine, refused = results(server, calls, plugins=[partial(pay, account="mine")])
    assert fine == "1 from mine" and refused.startswith("Error")


def test_blocking_tools_run_at_once(server):
    everyone = threading.Barrier(40, timeout=10)

    def meet() -> int:
        return everyone.wait()

    met = results(server, [("meet", {})] * 40, plugins=[meet])
    assert sorted(map(int, met)) == list(range(40))


def test_errors_are_masked_and_results_are_not(server):
    def leak(fail: bool) -> str:
        if fail:
            raise SystemExit(f"bad {KEY}")
        return KEY

    calls = [("leak", {"fail": True}), ("leak", {"fail": False})]
    assert results(server, calls, plugins=[leak]) == ["Error: SystemExit: bad ***", KEY]


class NeedsPath:
    def __init__(self, path): ...


class Broken:
    def __init__(self):
        raise KeyError("DATABASE")


def takes_thread(thread: threading.Thread): ...


def rows():
    yield 1


class Streams:
    async def rows(self):
        yield 1


class Called:
    def __call__(self):
        yield 1


@pytest.mark.parametrize(
    "plugin, message",
    [
        (rows, "it yields"),
        (partial(rows), "it yields"),
        (Streams, "it yields"),
        (Called, "it yields"),
        (NeedsPath, "cannot be made without arguments"),
        (Broken, r"KeyError: 'DATABASE' \(.*test_python_tools.py"),
        (takes_thread, "must have JSON types"),
        ("text", "has no tools"),
    ],
)
def test_an_unusable_plugin_is_refused_at_the_start(server, plugin, message):
    with pytest.raises(SetupError, match=message):
        answer(plugins=[plugin])
    assert not server.requests


def test_the_sandbox(server, tmp_path, monkeypatch):
    monkeypatch.setattr("flowc_runtime.tools.sandbox.MAX_SECONDS", 0.5)
    (tmp_path / "private").write_text("PRIVATE")
    codes = [
        "import math\nprint('root')\nmath.sqrt(16)",
        f"print(open({str(tmp_path / 'private')!r}).read())",
        "import os\nprint(os.environ['OPENAI_API_KEY'])",
        "import socket",
        "while True: pass",
        "x = 'a' * 10**10",
        "print('a' * 10**7)",
        "def (",
    ]
    calls = [("code_interpreter", {"code": code}) for code in codes]
    fine, *refused = results(server, calls, code_interpreter=True)
    assert fine == "root\n4.0"
    assert [result[:5] for result in refused] == ["Error"] * 7
    assert refused[2].endswith("No module named 'socket' (line 1)")
    assert "PRIVATE" not in str(refused) and "***" not in str(refused)
