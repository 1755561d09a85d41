"""Random graphs whose conditions a test can evaluate for itself."""

from dataclasses import dataclass, field

END = "$end"
OUTPUT = {"a": "boolean", "b": "boolean", "k": {"enum": ["x", "y", "z"]}}
GUARDS = {
    "{0}.a": lambda v: v["a"],
    "not {0}.a": lambda v: not v["a"],
    "{0}.b": lambda v: v["b"],
    "{0}.a and {0}.b": lambda v: v["a"] and v["b"],
    '{0}.k == "x"': lambda v: v["k"] == "x",
    '{0}.k == "y"': lambda v: v["k"] == "y",
    '{0}.k in ["y", "z"]': lambda v: v["k"] != "x",
    None: lambda v: True,
}
_ROUTES = [
    ["{0}.a", None],
    ["{0}.a", "not {0}.a"],
    ['{0}.k == "x"', '{0}.k == "y"', None],
    ['{0}.k == "x"', '{0}.k in ["y", "z"]'],
    ["{0}.a and {0}.b", "{0}.b", None],
]


@dataclass
class Graph:
    names: list
    edges: dict = field(default_factory=dict)
    routes: dict = field(default_factory=dict)
    also_first: list = field(default_factory=list)
    on_error: dict = field(default_factory=dict)
    ends: dict = field(default_factory=dict)
    """The steps that are a `return` or a `fail`, with that word."""

    @property
    def first(self):
        return [self.names[0], *self.also_first]

    def agent(self, name):
        route = {"onError": self.on_error[name]} if name in self.on_error else {}
        return {"name": name, **route}

    def targets(self, name):
        ways = [*self.edges.get(name, []), *self.routes.get(name, [])]
        return {self.on_error.get(name, END), *(to for _, to in ways)} - {END}

    def taken(self, name, value):
        """`value` is None if the step has failed."""
        if value is None:
            return {self.on_error[name]} - {END}
        held = [to for when, to in self.edges.get(name, []) if GUARDS[when](value)]
        held += [to for when, to in self.routes.get(name, []) if GUARDS[when](value)][
            :1
        ]
        return set(held) - {END}

    def orchestration(self):
        def way(name, when, to):
            return {"to": to, **({"when": when.format(name)} if when else {})}

        return {
            "startAgent": self.first,
            "edges": [
                {"from": n, **way(n, *e)}
                for n, edges in self.edges.items()
                for e in edges
            ],
            "conditionalEdges": [
                {"from": n, "routes": [way(n, *r) for r in routes]}
                for n, routes in self.routes.items()
            ],
        }


def random_graph(rng, ends_early=False):
    """Many are not valid, which is for the checker to say."""
    graph = Graph([f"S{n}" for n in range(rng.randint(2, 9))])
    for index, name in enumerate(graph.names):
        later = graph.names[index + 1 :]

        def target(may_loop, index=index, later=later):
            if may_loop and rng.random() < 0.3:
                return rng.choice(graph.names[: index + 1])
            return rng.choice(later[:3] * 3 + later + [END])

        kind = rng.random()
        if kind < 0.35:
            graph.routes[name] = [(when, target(True)) for when in rng.choice(_ROUTES)]
        if 0.32 < kind < 0.52:
            whens = rng.sample(list(GUARDS), rng.randint(1, 3))
            graph.edges[name] = [(when, target(when)) for when in whens] + [(None, END)]
        elif kind >= 0.52 and later:
            graph.edges[name] = [
                (None, target(False)) for _ in range(rng.choice([1, 1, 2, 3]))
            ]
    if ends_early:
        _add_early_ends(graph, rng)
    reached = set(graph.first)
    for _ in graph.names:
        reached |= {target for name in reached for target in graph.targets(name)}
    graph.names = [name for name in graph.names if name in reached]
    graph.on_error = {n: to for n, to in graph.on_error.items() if n in reached}
    graph.ends = {n: kind for n, kind in graph.ends.items() if n in reached}
    graph.edges = {name: ways for name, ways in graph.edges.items() if name in reached}
    graph.routes = {
        name: ways for name, ways in graph.routes.items() if name in reached
    }
    return graph


def _add_early_ends(graph, rng):
    """Also error routes, and a second step to start with."""
    names = graph.names
    for index, name in enumerate(names):
        if index and rng.random() < (0.2 if graph.targets(name) else 0.5):
            graph.ends[name] = rng.choice(["return", "return", "fail"])
            graph.edges.pop(name, None)
            graph.routes.pop(name, None)
        elif rng.random() < 0.25:
            graph.on_error[name] = rng.choice([*names[index + 1 :] * 3, *names, END])
    if rng.random() < 0.3:
        graph.also_first = [rng.choice(names[1:])]
