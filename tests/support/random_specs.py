"""Random specs that use the whole typed language. Most are nearly right."""

from support.random_graphs import OUTPUT, random_graph

FIELDS = {
    **OUTPUT,
    "n": "integer",
    "r": {"type": "number", "minimum": 0},
    "class": "string",
    "tags": ["string"],
    "rows": [{"properties": {"k": {"enum": ["x", "w"]}, "n": "integer"}}],
}
_PATHS = {
    "bool": [".a", ".b"],
    "enum": [".k"],
    "int": [".n", ".rows[1].n", ".tags | length"],
    "float": [".r"],
    "str": ['["class"]', ".tags[0]", ".tags | last", ".k"],
    "list": [".tags"],
    "rows": [".rows"],
    "any": ["", ".rows", ".rows | first"],
}
_CONSTANTS = {
    "bool": ["true", "false"],
    "enum": ['"x"', '"y"', '"z"'],
    "int": ["0", "2", "-1"],
    "float": ["0.5", "2"],
    "str": ['"x"', "'it\\'s {\"#\\n'", '""', "task"],
    "list": ['["x", "y"]', "[]", "inputs.tags"],
    "rows": ["inputs.rows"],
    "any": ['"-"', "3", "inputs"],
}
_FORMS = {
    "bool": [
        *("not <bool>", "<bool> and <bool>", "<bool> or <bool>", "<bool> == <bool>"),
        *(
            "<enum> == <enum>",
            "<enum> != <enum>",
            '<enum> in ["x", "z"]',
            "<str> == <str>",
        ),
        *("<int> < <float>", "<int> == <int>", "<str> in <list>", "<str> not in <str>"),
        *(
            "<path> is defined",
            "<path> is not defined",
            "<any> == <any>",
            "0 < <int> <= 2",
        ),
    ],
    "enum": ["<enum> if <bool> else <enum>"],
    "int": [
        "<int> + <int>",
        "<int> * <int> - 1",
        "-<int>",
        "<int> // 2",
        "<list> | length",
        "<int> ** 2",
    ],
    "float": ["<int> / 4", "<float> + <int>", "<float> if <bool> else <int>"],
    "str": [
        *(
            "<str> ~ <int>",
            "<str> + <str>",
            "<str> | upper",
            "<str> | trim",
            "<str> or <str>",
        ),
        *(
            '<list> | join(", ")',
            "<str> if <any> else <str>",
            "<any> | tojson",
        ),
    ],
    "list": ["<list> + <list>", "[<str>, <enum>]", "<list> if <bool> else <list>"],
    "rows": ["<rows> + <rows>"],
    "any": [f"<{kind}>" for kind in _PATHS if kind != "any"]
    + ["<any> if <bool> else <any>", "[<any>, <any>]"],
}
_CELLS = [
    *("<step>", "<step> | default([])", "<step> | default(inputs.tags)"),
    *("(<step> | default([])) + inputs.tags", "<step> if <step> is defined else []"),
]
EACH_CELL = "{{ loop.index }}/{{ loop.length }} {{ loop.first }} {{ loop.last }}"
_OVER_NULLS = [
    *("{{ <cells> }}", "{{ <cells> | length }}", "{{ <cells> | tojson }}"),
    *("{{ <cells> | join('+') }}", "{{ <cells> + <cells> }}", "{{ <cells>[0] }}"),
    *("{{ <step>[1] | default('-') }}", "{{ <step>[0].k | default('-') }}"),
    *("{{ <step> | first | default(1) }}", "{{ (<cells> | last).n | default(0) }}"),
    *("{{ 'words' in <cells> }}", "{{ <cells> == <cells> }}", "{{ <cells>[0].k }}"),
    "{% if <step>[-1] is defined %}{{ <step>[-1] }}{% endif %}",
    "{% if <step>[0] is defined %}{{ <step>[0].k == 'x' }}{% endif %}",
    f"{{% for cell in <cells> %}}{EACH_CELL}{{{{ cell }}}}{{% endfor %}}",
    f"{{% for cell in <cells> %}}{EACH_CELL}{{{{ cell.k }}}}{{% endfor %}}",
]
_OVER_PATHS = [
    *("{{ <one> | default(<other>) }}", "{{ <one>.k | default(<other>.k) }}"),
    *("{{ errors.<one> }}", "{{ errors.<one> | default(<one>) }}", "{{ <one> }}"),
    "{{ <one> | default(errors.<other>) }}",
    "{% if errors.<one> is defined %}{{ <other> }}{% else %}{{ <one> }}{% endif %}",
    "{% if <one> is not defined %}{{ <other> }}{% endif %}",
    "{% if visits.<one> > 0 %}{{ <other> }}{% endif %}",
    "{% if visits.<one> %}{{ <one> }}{% endif %}",
]
_VARS = {
    "k": {**OUTPUT["k"], "default": "x"},
    "n": {"type": "integer", "default": "{{ inputs.n }}"},
    "r": {"type": "number", "default": 0.5},
    "tags": {"items": "string", "default": []},
    "rows": {"items": FIELDS["rows"][0], "default": "{{ inputs.rows }}"},
}
DELEGATE = "Helper"
SETS = [
    {"k": "y"},
    {"k": "{{ previous.k }}", "n": "{{ vars.n + 1 }}"},
    {"tags": "{{ vars.tags + [previous.k, vars.k] }}", "k": "z"},
    {"rows": "{{ previous.rows + vars.rows }}"},
    {"n": "{{ vars.tags | length }}", "tags": "{{ ['n' ~ vars.n] }}"},
]


class Writer:
    def __init__(self, rng, names):
        self.rng, self.names, self.lists = rng, names, []
        self.has_vars = False

    def over_paths(self):
        """A piece that is sound only on some graphs."""
        form = self.rng.choice(_OVER_PATHS)
        one, other = self.rng.choices(self.names, k=2)
        return form.replace("<one>", one).replace("<other>", other)

    def over_nulls(self):
        """A piece that reads the value of a `forEach` step."""
        rng = self.rng
        form = rng.choice(_OVER_NULLS).replace("<step>", rng.choice(self.lists))
        while "<cells>" in form:
            step = rng.choice([*self.lists, *self.lists, "previous"])
            cells = rng.choice(_CELLS).replace("<step>", step)
            form = form.replace("<cells>", f"({cells})", 1)
        return form

    def path(self, kind):
        owners = [
            *self.names,
            "previous",
            "inputs",
            *["vars"] * self.has_vars,
            f"previous.{self.rng.choice(self.names)}",
        ]
        return self.rng.choice(owners) + self.rng.choice(_PATHS[kind])

    def expression(self, kind, depth=2):
        rng = self.rng
        if kind == "path":
            return self.path(rng.choice(["any", "enum", "list"]))
        chance = rng.random()
        if depth and chance < 0.5:
            form = rng.choice(_FORMS[kind])
            for inner in (*_FORMS, "path"):
                while f"<{inner}>" in form:
                    form = form.replace(
                        f"<{inner}>", f"({self.expression(inner, depth - 1)})", 1
                    )
            return form
        if chance < 0.6:
            return rng.choice(
                _CONSTANTS[kind]
                + [f"visits.{rng.choice(self.names)}"] * (kind == "int")
            )
        return self.path(kind) + rng.choice(
            ["", f" | default({rng.choice(_CONSTANTS[kind])})"]
        )

    def piece(self, depth=1):
        rng, chance = self.rng, self.rng.random()
        if self.lists and rng.random() < 0.4:
            return self.over_nulls()
        if self.has_vars and rng.random() < 0.4:
            return self.over_paths()
        if not depth or chance < 0.55:
            return f"{{{{ {self.expression(rng.choice(list(_PATHS)))} }}}}"
        if chance < 0.7:
            name = rng.choice([*self.names, "previous"])
            return f"{{% if {name} is defined %}}{{{{ {name}.k }}}}{self.piece(depth)}{{% endif %}}"
        if chance < 0.88:
            test, inner = self.expression(
                rng.choice(["bool", "bool", "enum", "int"])
            ), self.piece(depth)
            return f"{{% if {test} %}}{inner}{{% elif {self.expression('bool')} %}}é{{% else %}}{self.piece(0)}{{% endif %}}"
        body = "{{ loop.index }}. {{ row.k }}{{ ',' if not loop.last }}"
        return f"{{% for row in {self.expression('rows')} %}}{body}{self.piece(0)}{{% endfor %}}"


def random_spec(rng):
    """The spec, and for each place that takes one, a way to make a template."""
    ends_early = rng.random() < 0.4
    graph = random_graph(rng, ends_early)
    writer = Writer(rng, [name for name in graph.names if name not in graph.ends])
    writer.has_vars = ends_early
    agents = []
    for name in writer.names:
        agent = graph.agent(name) | {"maxVisits": 3, "output": FIELDS}
        if name not in graph.routes and all(
            not when for when, _ in graph.edges.get(name, [])
        ):
            extra = rng.choice(
                [
                    {},
                    {},
                    {"output": {}},
                    {"output": OUTPUT},
                    {"continueOnError": True},
                    {"forEach": "inputs.tags"},
                    {"forEach": "inputs.tags", "continueOnError": True},
                    {"forEach": "inputs.rows", "continueOnError": True, "output": {}},
                ]
            )
            if writer.lists and rng.random() < 0.3:
                extra = extra | {"forEach": f"{writer.lists[-1]} | default([])"}
            writer.lists += [name] * ("forEach" in extra)
            agent |= extra
        is_plain = agent["output"] is FIELDS and "forEach" not in agent
        if ends_early and is_plain and rng.random() < 0.3:
            agent["set"] = rng.choice(SETS)
        if ends_early and "forEach" not in agent and rng.random() < 0.15:
            agent["delegates"] = [DELEGATE]
        agents.append(agent)
    if any("delegates" in agent for agent in agents):
        own = rng.choice([{}, {"keepHistory": True}, *({"set": s} for s in SETS)])
        agents.append({"name": DELEGATE, "output": FIELDS} | own)
    spec = {
        "workflowType": "Conditional",
        "inputs": FIELDS,
        "task": "go {{ inputs.n }}",
        "agents": agents,
        "orchestration": graph.orchestration(),
    }
    if ends_early:
        results = {"return": ["early", {"fixed": 1}, {"n": "{{ vars.n }}"}]}
        spec["vars"] = _VARS
        spec["steps"] = [
            {"name": name, kind: rng.choice(results.get(kind, ["stopped"]))}
            for name, kind in graph.ends.items()
        ]
    if rng.random() < 0.15:
        spec["outputFrom"] = rng.sample(writer.names, min(2, len(writer.names)))
    elif rng.random() < 0.6:
        spec["output"] = {"fixed": "done"}
    return spec, writer
