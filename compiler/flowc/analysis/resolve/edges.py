"""Reads `orchestration` into edges between steps."""

from __future__ import annotations

from itertools import pairwise

from flowc.analysis.resolve.declarations import ChoiceDecl, EdgeDecl, SpecDecl
from flowc.analysis.resolve.imports import Imports
from flowc.diagnostics import Problems, similar, suggest
from flowc.ir.graph import KeywordMatch, Selection, SelectionFunction
from flowc.ir.step_ref import StepRef
from flowc.syntax import Node


class EdgeResolver:
    def __init__(self, spec: SpecDecl, imports: Imports, problems: Problems) -> None:
        self._spec = spec
        self._imports = imports
        self._problems = problems
        self._wiring = spec.wiring
        self._section = spec.root.get("orchestration") or Node({}, spec.root.span)
        if self._section.broken or "orchestration" in spec.root.broken or spec.partial:
            self._wiring.whole = False

    def read_graph(self) -> None:
        wiring, section = self._wiring, self._section
        edges, choices = self._list("edges"), self._list("conditionalEdges")
        if start := section.get("startAgent"):
            self._start_together(start, "starts twice")
        elif self._spec.kind == "Sequential" and not edges and not choices:
            steps = self._spec.refs
            listed = self._spec.root.get("agents")
            names = {one.fields["name"].text for one in listed.items} if listed else ()
            chain = [step for step in steps if step.name in names] or steps
            wiring.edges += (
                EdgeDecl(a, b, b.span) for a, b in pairwise([wiring.start, *chain])
            )
            self._refuse_handlers_in(chain)
        else:
            self._missing(
                "startAgent", "Name the first step in `orchestration.startAgent`."
            )
        for node in edges:
            self._read_edges(node)
        for node in choices:
            self._read_choice(node)

    def read_concurrent(self) -> None:
        wiring = self._wiring
        section = self._section.get("concurrent")
        if section is None:
            self._missing(
                "concurrent",
                "List the agents in `orchestration.concurrent.participantAgents`.",
            )
            return
        self._start_together(section.fields["participantAgents"], "takes part twice")
        strategy = section.get("aggregationStrategy")
        match strategy.text if strategy else "Collect":
            case "Collect" | "Merge" | "Vote" as built_in:
                wiring.aggregation = built_in
            case _ if strategy:
                built_ins = ("Collect", "Merge", "Vote")
                wiring.aggregation = self._imports.require(
                    strategy, "strategy", built_ins
                )

    def read_error_routes(self) -> None:
        for step in self._spec.steps.values():
            if "onError" in step.broken:
                self._wiring.whole = False
            name = step.settings.get("onError")
            if name and (target := self.step(name, may_end=True)):
                self._wiring.error_edges.append(EdgeDecl(step.ref, target, name.span))

    def _refuse_handlers_in(self, chain: list[StepRef]) -> None:
        """A later step under `onError` may be meant for failures alone, or as a skip."""
        places = {step.name: place for place, step in enumerate(chain)}
        for place, step in enumerate(chain):
            name = self._spec.steps[step.name].settings.get("onError")
            if name and places.get(name.text, place) > place:
                self._problems.error(
                    name.span,
                    "missing-section",
                    f"without edges, `{name.text}` would also run after a success",
                    "Write `orchestration.startAgent` and `edges`, to say when it runs.",
                )
                self._wiring.whole = False

    def _start_together(self, names: Node, twice: str) -> None:
        first: dict[StepRef, EdgeDecl] = {}
        for name in self._names(names):
            if (step := self.step(name)) in first:
                message = f"`{name.text}` {twice}"
                self._problems.error(
                    name.span, "duplicate-name", message, "List it once."
                )
            elif step:
                first[step] = EdgeDecl(self._wiring.start, step, name.span)
        self._wiring.edges += first.values()

    def step(self, name: Node, may_end: bool = False) -> StepRef | None:
        """A misspelt name stands for the one step that it is close to."""
        steps = self._spec.symbols.steps
        if may_end and name.text.casefold() == "$end":
            return self._wiring.end
        if name.text in steps:
            return steps[name.text]
        if self._takes_no_part(name):
            self._wiring.whole = False
            return None
        options = [*steps, "$end"] if may_end else list(steps)
        if not self._spec.partial:
            hint = suggest(name.text, options, "Declare it under `agents` or `steps`.")
            self._problems.error(
                name.span, "unknown-step", f"there is no step named `{name.text}`", hint
            )
        meant = similar(name.text, options)
        if len(meant) != 1:
            self._wiring.whole = False
            return None
        return steps.get(meant[0], self._wiring.end)

    def _takes_no_part(self, name: Node) -> bool:
        """Reports a name that is declared, but not as one that an edge can reach."""
        spec = self._spec
        declared = self._spec.root.get("steps")
        if name.text in spec.steps:
            code = "bad-delegate"
            message = (
                f"`{name.text}` is a delegate, so it runs only when an agent asks it"
            )
            hint = (
                "Take it out of `delegates` or out of here. For both jobs, declare two."
            )
        elif declared and any(
            n.fields["name"].text == name.text for n in declared.items
        ):
            code = "misplaced-key"
            message = f"`{name.text}` is under `steps`, which is unused in a {spec.kind} workflow"
            hint = "Move a `workflow` under `agents`, and a function under an agent's `plugins`."
        else:
            return False
        if not spec.partial:
            self._problems.error(name.span, code, message, hint)
        return True

    def _missing(self, key: str, hint: str) -> None:
        if self._wiring.whole and "?" not in self._spec.root.broken:
            kind = self._spec.root.get("workflowType")
            span = self._section.key_span or (kind or self._spec.root).span
            message = f"a {self._spec.kind} workflow needs `orchestration.{key}`"
            self._problems.error(span, "missing-section", message, hint)
        self._wiring.whole = False

    def _list(self, key: str) -> list[Node]:
        return self._names(node) if (node := self._section.get(key)) else []

    def _names(self, node: Node) -> list[Node]:
        """One name or a list of them, or any other list's items."""
        items = node.items if isinstance(node.value, list) else [node]
        if node.broken or any(item.broken for item in items):
            self._wiring.whole = False
        return items

    def _read_edges(self, node: Node) -> None:
        sources = [self.step(name) for name in self._names(node.fields["from"])]
        label = node.fields["label"].text if node.get("label") else ""
        for name in self._names(node.fields["to"]):
            target = self.step(name, may_end=True)
            for source in sources:
                if source and target:
                    self._wiring.edges.append(
                        EdgeDecl(source, target, name.span, node.get("when"), label)
                    )

    def _read_choice(self, node: Node) -> None:
        source = self.step(node.fields["from"])
        span = node.fields["from"].span
        routes, options = node.get("routes"), node.get("toOptions")
        selects = options or node.get("selectionFunction") or node.get("parameters")
        if bool(routes) == bool(selects) or not (routes or options):
            if not node.broken:
                message = "a conditional edge has either `routes`, or `toOptions` and their selection"
                self._problems.error(
                    span, "choice-kind", message, "Keep exactly one of the two forms."
                )
            self._wiring.whole = False
            return
        named = (
            [(r.fields["to"], r.get("when")) for r in self._names(routes)]
            if routes
            else []
        )
        named += [(name, None) for name in self._names(options)] if options else []
        found = [(self.step(name, may_end=True), name, when) for name, when in named]
        if source is None:
            return
        edges = [
            EdgeDecl(source, to, name.span, when) for to, name, when in found if to
        ]
        choice = ChoiceDecl(span, edges)
        if options:
            choice.edges = list({edge.target: edge for edge in edges}.values())
            choice.selection = self._selection(node, choice.edges)
        if choice.edges:
            self._wiring.choices.append(choice)

    def _selection(self, node: Node, edges: list[EdgeDecl]) -> Selection:
        function, parameters = node.get("selectionFunction"), node.get("parameters")
        if function and (custom := self._imports.find(function)):
            return SelectionFunction(custom, parameters.plain() if parameters else None)
        if function and function.text != "keywordMatch":
            self._problems.warning(
                function.span,
                "unknown-selection",
                f"`{function.text}` is not under `bindings`, so `keywordMatch` is used",
                "Write `keywordMatch`, or `module:function` for a function of your own.",
            )
        entries = parameters.fields if parameters else {}
        entries = {key.casefold(): value for key, value in entries.items()}
        keywords, default = entries.get("keywords"), entries.get("default")
        default = default if default and default.value not in (None, "") else None
        if keywords and not isinstance(keywords.value, dict | None):
            message = "`keywords` must map each keyword to an option"
            self._problems.error(
                keywords.span,
                "wrong-type",
                message,
                "Write it like `{refund: Billing}`.",
            )
        options = [edge.target.name for edge in edges]
        targets = keywords.fields if keywords else {}
        for target in filter(None, [*targets.values(), default]):
            if target.text not in options and self._wiring.whole:
                message = f"`{target.text}` is not one of `toOptions`"
                self._problems.error(
                    target.span, "unknown-step", message, suggest(target.text, options)
                )
        return KeywordMatch(
            {word: target.text for word, target in targets.items()},
            default.text if default else None,
        )
