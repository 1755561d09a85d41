"""Random specs over unions, null, decimals and dates. Most are nearly right.

In their templates, `d'0.10'` is a decimal constant and `t'2027-01-31'` a date.
"""

import json
import re

from support.random_graphs import random_graph

_SHARED = {"a": "boolean", "b": "boolean", "sum": "Money", "note": "string?"}
TYPES = {
    "Money": {"type": "decimal", "minimum": -100},
    "Cash": {"properties": {"coins": "integer", "tip": "decimal?"}},
    "Step": {"properties": {"card": "string"}},
    "Paid": {"oneOf": ["Cash", "Step"]},
    "X": {"properties": {**_SHARED, "date": "date", "due": "date?", "by": "Paid"}},
    "Y": {"properties": {**_SHARED, "parts": ["Paid?"], "due": "date", "or": "Paid?"}},
    "Z": {"properties": {**_SHARED, "class": {"enum": ["p", "q"]}, "at": "datetime?"}},
    "Shape": {"oneOf": ["X", "Y", "Z"]},
}
INPUTS = {"shape": "Shape", "maybe": "Shape?", "all": ["Shape"], "cap": "decimal?"}
_ROUTES = {
    '.k == "x"': " is X",
    '.k == "y"': " is Y",
    '.k in ["y", "z"]': " is not X",
}
_FORMS = {
    "test": [
        *("<v> is X", "<v> is Y", "<v> is not Z", "<v> is X or <v> is Y", "<v>.a"),
        *("<v>.due is defined", "<v>.note is not defined", "<v> is defined"),
        *("<v> is defined and <v> is Z", "<v> is X and <v>.by is Cash", "<v> == <v>"),
        *("<v> is Y and <v>['or'] is defined and <v>['or'] is Step", "not (<test>)"),
        *("<test> and <test>", "<test> or <test>", "<money> > <money>"),
        *("<money> == <money>", "<money> in [d'0.1', d'2']", "<day> <= <day>"),
        *("<v> is Z and <v>['class'] == 'p'", "<v>.by is Step", "<day> != <day>"),
    ],
    "money": [
        *("<v>.sum", "<v>.sum", "<v>.sum + d'0.10'", "(<money>) * 3", "-<v>.sum"),
        *("(<money>) - (<money>)", "inputs.cap | default(d'0')", "<v>.by.tip"),
        *("<v>.by.tip | default(d'1.50')", "<v>.by.coins * <v>.sum", "inputs.cap"),
        *("(<v>.sum if <test> else d'0.00000001')", "<v>.sum * d'1.075'"),
    ],
    "day": ["<v>.date", "<v>.due", "<v>.due | default(t'2027-01-31')"],
    "any": [
        *("<money>", "<day>", "<test>", "<v>", "<v>.note", "<v>.note | default('-')"),
        *("<v>.by", "<v>.by.card", "<v>['class']", "<v>.parts", "<v>['or'].card"),
        *("<v>.at | default('never')", "<v>.parts[0].coins | default(0)", "<v>.at"),
        *("<v>.date if <v> is X else <v>.sum", "<v>.by.card | default(<v>.sum)"),
        "(<v> if <v> is X else inputs.shape).sum",
    ],
    "piece": [
        *("{{ <any> }}", "{{ <any> }}", "{{ <money> }}"),
        *("{% if <test> %}<piece>{% else %}<piece>{% endif %}",) * 2,
        "{% if <v> is X %}<piece>{% elif <v> is Y %}<piece>{% else %}<piece>{% endif %}",
        "{% for one in inputs.all %}{{ one.due if one is Y else one.sum }}{% endfor %}",
        "{% for one in <v>.parts %}{{ one.coins if one is Cash else one.card }}{% endfor %}",
    ],
}


def random_text(rng, kind, owners):
    """Mostly about one value, so that its tests narrow its reads."""
    usual = rng.choice(owners)

    def filled(kind, depth):
        if kind == "v":
            return usual if rng.random() < 0.9 else rng.choice(owners)
        forms = [f for f in _FORMS[kind] if depth < 3 or f"<{kind}>" not in f]
        return re.sub(r"<(\w+)>", lambda m: filled(m[1], depth + 1), rng.choice(forms))

    return filled(kind, 0)


def for_flowc(spec):
    text = re.sub(r"\bd'([\d.]+)'", r"\1", json.dumps(spec))
    return json.loads(re.sub(r"\bt('[\d-]+')", r"\1", text))


def random_typed_spec(rng):
    graph = random_graph(rng)
    orchestration = json.dumps(graph.orchestration())
    for old, new in _ROUTES.items():
        orchestration = orchestration.replace(json.dumps(old)[1:-1], new)
    agents = [{"name": n, "maxVisits": 3, "output": "Shape"} for n in graph.names]
    for agent in agents:
        ways = graph.edges.get(agent["name"], [])
        if agent["name"] not in graph.routes and not any(when for when, _ in ways):
            agent |= rng.choice([{}, {"output": "Shape?"}, {"forEach": "inputs.all"}])
    return {
        "workflowType": "Conditional",
        "types": TYPES,
        "inputs": INPUTS,
        "task": "go",
        "agents": agents,
        "orchestration": json.loads(orchestration),
        "output": {"fixed": "done"},
    }
