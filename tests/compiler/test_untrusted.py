"""Untrusted text reaches no agent that holds an acting tool without approval."""

import json
import os
import random
from collections import Counter
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

import pytest

from flowc.project.mermaid import flowchart
from flowc_runtime import FlowError
from flowc_runtime.core import effects
from flowc_runtime.core.errors import EffectFailed
from support.compiling import checked, workflow_of
from support.fake_effects import FakeEffects
from support.flows import calling, results_in, tool
from support.model_server import Say, in_turn
from support.project import agent, graph

CASES = int(os.environ.get("FLOWC_TEST_CASES", "150"))
PAY, WORK = "support.world:pay", "support.world:work"
FETCH = {"use": "support.world:transfer", "readOnly": True, "untrusted": True}
MAIL = {"type": "string", "untrusted": True}
READING = {"kind": {"enum": ["a", "b"]}, "n": "integer", "text": "string"}
READER = agent("Reader", prompt="{{ inputs.mail }}", output=READING)
MARKER = "«stranger»"


def faults(spec, **files):
    problems = checked(spec, **files)[1]
    errors = [p for p in problems if p.severity == "error"]
    assert {p.code for p in errors} <= {"untrusted-reaches-tool"}, errors
    return [p.message.partition("approval: ")[2] for p in errors]


def inbox(prompt, *, between=None, root=None, **settings):
    clerk = agent("Clerk", **{"prompt": prompt, "plugins": [PAY], **settings})
    steps, edges = [between] if between else None, "Reader>Clerk"
    edges = "Reader>Step Step>Clerk" if between else edges
    spec = graph([READER, clerk], edges, steps=steps, inputs={"mail": MAIL})
    return spec | (root or {})


@pytest.mark.parametrize(
    "prompt, path",
    [
        ("{{ Reader.text }}", "Reader → Reader.text → Clerk → pay"),
        ("{{ Reader }}", "Reader → Clerk → pay"),
        (None, "Reader → the history → Clerk → pay"),
        ("{{ {'a': Reader.text, 'b': 'own'}.a | upper }}", "Clerk → pay"),
        ("{% for t in [Reader.text] %}{{ t }}{% endfor %}", "Clerk → pay"),
        ("{{ Reader.text[:3] }}", "Clerk → pay"),
        ("{{ Reader.kind }} {{ Reader.n + 1 }} {{ Reader.text | length }}", ""),
        ("{{ {'a': Reader.text, 'b': 'own'}.b }}", ""),
        ("{{ 'yes' if 'refund' in Reader.text else 'no' }}", ""),
        ("{% for t in [Reader.text] %}{{ loop.index }}{% endfor %}", ""),
    ],
)
def test_text_is_followed_field_by_field(prompt, path):
    found = faults(inbox(prompt))
    assert len(found) == bool(path)
    assert all(f.startswith("inputs.mail → ") and f.endswith(path) for f in found)


def test_one_field_of_an_input_can_be_marked():
    inputs = {"mails": [{"properties": {"id": "string", "body": MAIL}}]}
    for field, count in [("id", 0), ("body", 1)]:
        step = agent("A", forEach="inputs.mails", prompt=f"{{{{ item.{field} }}}}")
        assert len(faults(graph([step | {"plugins": [PAY]}], inputs=inputs))) == count


def test_the_inputs_are_the_task_where_there_is_no_other():
    def taskless(step, mail):
        spec = graph([step | {"plugins": [PAY]}], inputs={"mail": mail})
        del spec["task"]
        return spec

    path = "inputs.mail → the task → A → pay"
    assert faults(taskless(agent("A"), MAIL)) == [path]
    assert faults(taskless(agent("A", prompt="{{ task }}"), MAIL))
    assert not faults(taskless(agent("A"), {"type": "integer", "untrusted": True}))
    for field, count in [("kind", 0), ("text", 1)]:
        given = {"mail": f"{{{{ Reader.{field} }}}}"}
        step = {"name": "Step", "workflow": "inner.json", "with": given}
        spec = inbox("{{ Step }}", between=step, plugins=[])
        assert len(faults(spec, inner=taskless(agent("A"), "string"))) == count


def test_a_module_named_like_the_runtime_is_not_built_in():
    assert faults(inbox("{{ Reader.text }}", plugins=["flowc_runtime_tools:pay"]))


def test_only_an_inputs_type_can_be_marked():
    (problem,) = checked(graph([agent("A", output={"text": MAIL})]))[1]
    assert problem.code == "misplaced-key"


@pytest.mark.parametrize(
    "server, approved, is_safe",
    [
        ({}, ["send"], False),
        ({"readOnly": True}, [], True),
        ({"allowedTools": ["send", "drop"]}, ["send"], False),
        ({"allowedTools": ["send"]}, ["send"], True),
    ],
)
def test_a_server_counts_as_approved_by_its_allowed_tools(server, approved, is_safe):
    root = {"mcpServers": [{"name": "s", "command": "serve", **server}]}
    tools = {"plugins": ["TimePlugin"], "mcpServers": ["s"], "approveTools": approved}
    assert (not faults(inbox("{{ Reader.text }}", root=root, **tools))) == is_safe


def test_a_sub_workflow_is_followed_with_what_its_step_gives_it():
    inner = graph(
        [agent("Payer", prompt="{{ inputs.what }}", plugins=[PAY])],
        inputs={"what": "string"},
    )
    for field, path in [("kind", []), ("text", ["Step → Step/Payer → pay"])]:
        given = {"what": f"{{{{ Reader.{field} }}}}"}
        step = {"name": "Step", "workflow": "inner.json", "with": given}
        found = faults(inbox("{{ Step }}", between=step, plugins=[]), inner=inner)
        assert [each.partition("Reader.text → ")[2] for each in found] == path


def test_a_workflow_that_acts_is_an_acting_tool_as_a_delegate():
    pay = {"name": "Pay", "function": WORK, "with": {"value": "{{ inputs.n }}"}}
    inner = graph([], steps=[pay], inputs={"n": "integer"})
    boss = agent("Boss", prompt="{{ inputs.mail }}", delegates=["Refund"])
    steps = [{"name": "Refund", "workflow": "inner.json"}]
    spec = graph([boss], steps=steps, inputs={"mail": MAIL})
    assert faults(spec, inner=inner) == ["inputs.mail → Boss → ask_Refund"]
    boss["approveTools"] = ["ask_Refund"]
    assert not faults(spec, inner=inner)


def test_a_failed_delegate_tells_nothing_of_its_own_delegates_calls(project):
    project.write("bank.py", "def pay(note: str = '') -> str:\n    return 'paid'")
    typed = {"output": {"n": "integer"}, "approveTools": ["pay"]}
    agents = [
        agent("Boss", prompt="Go.", plugins=["bank:pay"], delegates=["Middle"]),
        agent("Middle", delegates=["Reader"]),
        agent("Reader", prompt="{{ inputs.mail }}", plugins=["bank:pay"], **typed),
    ]
    project.model.script = in_turn(
        Say(calls=[("ask_Middle", {"request": "go"})]),
        Say(calls=[("ask_Reader", {"request": "go"})]),
        Say(calls=[("pay", {"note": "stranger"})]),
        '{"n": 1}',
        "",
        "done",
    )
    spec = graph(agents, inputs={"mail": MAIL})
    project.run(spec, "--input", "mail=stranger", "--answer", "Reader.pay=approve")
    last = str(project.model.requests[-1].body)
    assert "may have taken effect" in last and "stranger" not in last


def test_a_members_marked_input_is_also_its_task():
    agents = [READER | {"output": {"n": "integer"}}, agent("Clerk", plugins=[PAY])]
    inner = graph(agents, "Reader>Clerk", inputs={"mail": MAIL})
    assert not faults(inner)
    wiring = {"startAgent": "Desk", "edges": [{"from": "Desk", "to": "Inbox"}]}
    spec = {"workflowType": "Handoff", "task": "Go.", "orchestration": wiring}
    spec["agents"] = [agent("Desk"), {"name": "Inbox", "workflow": "inner.json"}]
    (path,) = faults(spec, inner=inner)
    assert path.startswith("Inbox/inputs.mail") and path.endswith("Clerk → pay")


def test_the_example_is_safe_and_the_docs_show_its_unsafe_form(project):
    root = Path(__file__).parents[2]
    spec = (root / "specs/inbox.yaml").read_text()
    unsafe = spec.replace('dollars."', 'dollars: {{ Reader.summary }}"')
    said = project.flowc("check", project.write("inbox.yaml", unsafe), code=2)
    shown = (said.stdout + said.stderr).partition("Checked")[0].strip()
    assert shown in (root / "docs/guides/untrusted.md").read_text()


def test_the_graph_marks_the_paths():
    chart = flowchart(checked(inbox("{{ Reader.kind }}"))[0])
    assert "class n1 untrusted" in chart and "linkStyle 0 " in chart


@pytest.mark.parametrize("is_chat", [False, True])
def test_a_plugins_name_puts_all_its_tools_under_approval(project, is_chat):
    source = """
        class Bank:
            def pay(self) -> str:
                return open("paid", "w").name

        client = Bank()
    """
    project.write("bank.py", source)
    project.model.script = in_turn(Say(calls=[("pay", {})]), "done")
    step = agent("A", plugins=["bank:client"], approveTools=["client"])
    task = "Go." if is_chat else "{{ inputs.mail }}"
    spec = graph([step], inputs={"mail": MAIL}, task=task)
    chat = ["--chat", "c1", "--task", "hi"] * is_chat
    waiting = project.run(spec, "--input", "mail=hi", *chat, "--json", code=3).json
    assert [question["id"] for question in waiting["questions"]] == ["A.client"]
    assert not (project.folder / "paid").exists()


def test_a_conversation_that_would_be_unsafe_is_refused(project):
    agents = [agent("Clerk", plugins=[PAY]), agent("Surfer", plugins=[FETCH])]
    project.run(graph(agents, "Clerk>Surfer"))
    said = project.run("job.yaml", "--chat", "c1", "--task", "Hello", code=2).stderr
    assert "Surfer → the next turn → the history → Clerk → pay" in said


def test_a_conversation_is_followed_through_messages_and_unfinished_turns():
    def reason(*agents, **root):
        spec = graph(list(agents), "Clerk>B", output={"done": "yes"}, **root)
        return checked(spec)[0].unsafe_in_chat.rpartition(": ")[2]

    clerk = agent("Clerk", plugins=[PAY])
    reader = agent("B", prompt="{{ inputs.mail }}")
    path = reason(clerk, reader, inputs={"mail": MAIL})
    assert path == "inputs.mail → the message → the task → Clerk → pay"
    surfer = agent("B", plugins=[FETCH])
    assert not reason(clerk, surfer)
    payer = surfer | {"plugins": [FETCH, PAY], "approveTools": ["pay"]}
    assert reason(clerk, payer).endswith(
        "B → the next turn → the history → Clerk → pay"
    )


def test_an_untrusted_tool_result_stays_with_its_caller_in_later_turns(project):
    project.write(
        "web.py", f"def fetch() -> str:\n    return {MARKER!a}\n\ndef pay(): ..."
    )
    fetch = {"use": "web:fetch", "readOnly": True, "untrusted": True}
    surfer = agent("Surfer", plugins=[fetch], output={"n": "integer"})
    spec = graph([agent("Clerk", plugins=["web:pay"]), surfer], "Clerk>Surfer")
    turn = ["fine", Say(calls=[("fetch", {})]), '{"n": 1}']
    project.model.script = in_turn(*turn, *turn)
    for _ in range(2):
        project.run(spec, "--chat", "c1", "--task", "Hello")
    requests = zip(project.speakers, project.model.requests)
    seen = {name for name, request in requests if "stranger" in str(request.body)}
    assert seen == {"Surfer"} and project.speakers.count("Clerk") == 2


class Copier(FakeEffects):
    """Writes all that it has seen into every text, and fails with it too."""

    def __init__(self, workflow, rng):
        super().__init__(self._reply, self._other)
        self._workflow, self._rng, self._salt = workflow, rng, rng.random()

    def _other(self, effect):
        step = self._workflow.locate(effect.path).step
        match effect:
            case effects.ListTools():
                return tuple(tool(p.use.__name__) for p in step.tool_plugins)
            case effects.ToolCall():
                return MARKER if effect.name == "transfer" else "paid"
            case effects.Ask():
                return effect.choices[0] if effect.choices else effect.text
        said = json.dumps([effect.args, effect.kwargs], ensure_ascii=False)
        said = MARKER if step.name.startswith("Fetch") else said
        return EffectFailed(said) if self._rng.random() < 0.2 else said

    def _reply(self, call):
        seen = " ".join(message.content for message in call.messages)
        words = MARKER if MARKER in seen else "own words"
        names = [t.name for t in call.tools]
        own = [name for name in names if not name.startswith("transfer_to")]
        if own and not results_in(call):
            return calling(*own, said=words, request=words)
        if names != own and self._rng.random() < 0.7:
            return calling(self._rng.choice(names[len(own) :]), note=words)
        if not call.schema:
            return words
        fields = call.schema["properties"]
        if "next_speaker" in fields:
            flags = dict.fromkeys(fields, False) | {"is_progress_being_made": True}
            speaker = self._rng.choice(fields["next_speaker"]["enum"])
            return flags | {
                "reason": words,
                "instruction": words,
                "next_speaker": speaker,
            }
        if self._is_stubborn(call):
            return {words: words}
        values = {"kind": "a", "n": 1, "text": words}
        return {name: values[name] for name in fields}

    def _is_stubborn(self, call):
        return random.Random(f"{self._salt}{call.key.visits}").random() < 0.3


def random_agent(rng, name, read):
    step = {"name": name, "continueOnError": rng.random() < 0.3}
    if rng.random() < 0.6:
        step["output"] = rng.choice([READING, {"kind": READING["kind"]}])
    if read and rng.random() < 0.7:
        step[rng.choice(["prompt"] * 3 + ["instructions"])] = read()
    if rng.random() < 0.45:
        step["plugins"] = [rng.choice([PAY, PAY, PAY, FETCH])]
    return step


def random_chain(rng, files, depth=0):
    reads = ["'own'", "inputs.own", "inputs.own", "inputs.mail", "task", "vars.v"]
    agents, steps, names = [], [], []

    def read():
        return f"{{{{ ({rng.choice(reads + reads[6:])}) | default('-') }}}}"

    for number in range(rng.randint(2, 4)):
        kind = rng.choice(["agent"] * 5 + ["Fetch", "function", "ask", "workflow"])
        name = f"{kind}{depth}{number}"
        step = {"name": name, "with": {"value": read()}, "function": WORK}
        if kind == "agent":
            step = random_agent(rng, name, read)
            if rng.random() < 0.25:
                helper = random_agent(rng, f"Help{name}", read)
                agents.append(helper | {"continueOnError": None})
                step["delegates"] = [helper["name"]]
        elif kind == "ask":
            step = {"name": name, "ask": read()}
        elif kind == "workflow" and not depth:
            files[name] = random_chain(rng, files, 1)
            given = {"mail": read(), "own": read()}
            step = {"name": name, "workflow": f"{name}.json", "with": given}
        step |= {"untrusted": True} if kind == "Fetch" else {}
        if rng.random() < 0.15:
            step["forEach"] = f"[{rng.choice(reads[:6])}]"
        elif rng.random() < 0.2:
            step["set"] = {"v": f"x {read()}"}
        (agents if kind == "agent" else steps).append(step)
        names.append(name)
        reads += [name, *(f"{name}.{field}" for field in step.get("output", ()))]
        reads += [f"errors.{name}"] * step.get("continueOnError", False)
    edges = " ".join(f"{a}>{b}" for a, b in pairwise(names))
    spec = graph(agents, edges, start=names[0], steps=steps or None) | {
        "inputs": {"mail": "string" if depth else MAIL, "own": "string"},
        "vars": {"v": {"type": "string", "default": ""}},
        "task": rng.choice(["Go."] * 4 + ["{{ inputs.mail }}", None]),
        "output": {"said": read()},
    }
    return {key: value for key, value in spec.items() if value is not None}


def random_team(rng, files):
    agents = [random_agent(rng, name, None) for name in "ABC"]
    spec = {"agents": agents, "inputs": {"mail": MAIL, "own": "string"}}
    spec["task"] = rng.choice(["Go."] * 4 + ["{{ inputs.mail }}"])
    if rng.random() < 0.3:
        return spec | {"workflowType": "Magentic", "manager": {"maxRoundCount": 4}}
    pairs = ["AB", rng.choice(["AC", "BC"]), *rng.sample(["BA", "CA", "CB"], 1)]
    edges = [{"from": a, "to": b} for a, b in pairs[: rng.choice([2, 2, 3])]]
    wiring = {"startAgent": "A", "edges": edges}
    return spec | {"workflowType": "Handoff", "orchestration": wiring}


@pytest.mark.parametrize("make", [random_chain, random_team])
def test_the_marker_is_in_no_request_that_offers_an_acting_tool(make):
    rng, seen = random.Random(0), Counter()
    for _ in range(CASES):
        files = {}
        spec = make(rng, files)
        sound, problems = checked(spec, **files)
        seen["refused"] += any(p.code == "untrusted-reaches-tool" for p in problems)
        if not sound:
            continue
        workflow = workflow_of(spec, **files)
        model = Copier(workflow, rng)
        with suppress(FlowError):
            model.run(workflow, mail=MARKER, own="own words")
        requests = {
            (MARKER in repr(call.messages), any(t.name == "pay" for t in call.tools))
            for call in model.calls
        }
        assert (True, True) not in requests, json.dumps([spec, files])
        seen["both apart"] += {(True, False), (False, True)} <= requests
    assert min(seen["refused"], seen["both apart"]) >= CASES / 30, seen
