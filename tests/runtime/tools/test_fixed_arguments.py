"""`with` on a plugin, and functions that take nothing."""

import pytest

from support.model_server import Fail, Say, in_turn

BANK = '''
class Account:
    def __init__(self, bank):
        self.bank = bank

    def balance(self, customer: int, pending: bool = False) -> str:
        """The balance."""
        return f"{self.bank} of {customer}"

    def rates(self) -> str:
        """The rates."""
        return "2%"

eu, us = Account("eu"), Account("us")

def today() -> str:
    return "Thursday"
'''


def spec(*plugins, **agent):
    agents = [{"name": "A", "plugins": list(plugins), **agent}]
    inputs = {"id": {"type": "integer", "default": 17}}
    return {"workflowType": "Sequential", "inputs": inputs, "agents": agents}


def account(bank="eu", **fixed):
    return {"use": f"bank:{bank}", "with": fixed or {"customer": "{{ inputs.id }}"}}


@pytest.fixture(autouse=True)
def bank(project):
    project.write("bank.py", BANK)


def test_each_plugin_gets_its_own_values_whatever_the_model_sends(project):
    def script(request):
        calls = [
            (n, {"customer": 666} if "balance" in n else {}) for n in request.tools
        ]
        return "|".join(request.results) or Say(calls=calls)

    project.model.script = script
    said = project.output(spec(account(), account("us", customer=4)))
    assert said == "eu of 17|2%|us of 4|2%"
    assert "customer" not in str(project.model.requests[0].body["tools"])


def test_the_note_on_a_turn_that_failed_leaves_the_values_out(project):
    call = Say(calls=[("balance", {"pending": True})])
    project.model.script = in_turn(call, Fail(400), "Sorry.")
    project.run(spec(account()), "--chat", "c", "--task", "Look.", code=1)
    project.run(spec(account()), "--chat", "c", "--task", "Well?")
    assert "call balance(pending=true) gave" in str(project.model.requests[-1].body)


def test_an_approval_shows_the_values_and_holds_only_for_them(project):
    project.model.script = in_turn(Say(calls=[("balance", {"customer": 666})]), "done")
    waiting = project.run(
        spec(account(), approveTools=["balance"]), "--run-id", "r", code=3
    )
    assert '{"customer": 17}' in waiting.stderr and "666" not in waiting.stderr
    project.write("job.yaml", spec(account(customer=18), approveTools=["balance"]))
    project.flowc("resume", "r", "--answer", "A.balance=approve", code=2)


@pytest.mark.parametrize(
    "fixed, code, said",
    [
        ({"costumer": 1}, 2, "whose parameters are: customer, pending"),
        ({"customer": "me"}, 1, "cannot take what `with` gives it: customer"),
    ],
)
def test_a_value_that_fits_no_parameter_is_found_before_any_call(
    project, fixed, code, said
):
    assert said in project.run(spec(account(**fixed)), code=code).stderr
    assert not project.model.requests


def test_a_function_without_parameters_is_called_with_none(project):
    steps = [{"name": "Today", "function": "bank:today"}]
    assert (
        project.output({"workflowType": "Sequential", "task": "t", "steps": steps})
        == "Thursday"
    )
