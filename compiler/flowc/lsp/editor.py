"""Answers an editor's questions about its open files, in the protocol's terms."""

from __future__ import annotations

import re
from functools import partial

from lsprotocol import types as lsp
from pygls.uris import to_fs_path

from flowc.lsp.bounds import bound_of
from flowc.lsp.buffers import Buffer, Buffers, identity
from flowc.lsp.completion import complete
from flowc.lsp.diagnostics import FileDiagnostic, diagnostics_in_prompt, diagnostics_of
from flowc.lsp.eval_files import eval_diagnostics, is_evaluation
from flowc.lsp.prompt_files import spec_naming, view_in_prompt
from flowc.lsp.symbols import Symbol, symbol_at
from flowc.lsp.view import FindView, view_at
from flowc.source import Span

_KINDS = {
    "step": lsp.CompletionItemKind.Variable,
    "name": lsp.CompletionItemKind.Variable,
    "field": lsp.CompletionItemKind.Field,
    "key": lsp.CompletionItemKind.Property,
    "value": lsp.CompletionItemKind.EnumMember,
    "filter": lsp.CompletionItemKind.Function,
    "keyword": lsp.CompletionItemKind.Keyword,
    "type": lsp.CompletionItemKind.Class,
    "module": lsp.CompletionItemKind.Module,
}
_SEVERITIES = {
    "error": lsp.DiagnosticSeverity.Error,
    "warning": lsp.DiagnosticSeverity.Warning,
}


class Editor:
    def __init__(self) -> None:
        self.buffers = Buffers()
        self._changed: set[str] = set()
        self._needs: dict[str, set[str]] = {}
        """For each URI with published diagnostics, the files that they come from."""

    def write(self, uri: str, text: str, version: int) -> None:
        self.buffers.put(uri, text, version)
        self.touch(uri)

    def close(self, uri: str) -> None:
        self.buffers.pop(uri, None)
        self.touch(uri)

    def touch(self, uri: str) -> None:
        if path := to_fs_path(uri):
            self._changed.add(identity(path))

    def changed_diagnostics(self) -> list[lsp.PublishDiagnosticsParams]:
        """The diagnostics of each open file that the changes since the last call affect."""
        changed = self._changed
        self._changed = set()
        updates = []
        for uri in dict.fromkeys([*self.buffers, *self._needs]):
            buffer = self.buffers.get(uri)
            if buffer and uri in self._needs and not changed & self._needs[uri]:
                continue
            if buffer is None or (checked := self._check(buffer)) is None:
                if self._needs.pop(uri, None):
                    updates.append(lsp.PublishDiagnosticsParams(uri, []))
            else:
                found, needed = checked
                self._needs[uri] = set(map(identity, [buffer.path, *needed]))
                shown = list(map(self._diagnostic, found))
                updates.append(lsp.PublishDiagnosticsParams(uri, shown, buffer.version))
        return updates

    def completion(self, uri: str, position: lsp.Position) -> list[lsp.CompletionItem]:
        buffer = self.buffers.get(uri)
        if buffer is None or (find_view := self._view_finder(buffer)) is None:
            return []
        cursor = self.buffers.offset(buffer, position)
        found = complete(buffer.source, cursor, self.buffers.read, find_view)
        replaced = self.buffers.range(Span(buffer.source, found.start, found.end))
        return [
            lsp.CompletionItem(
                suggestion.label,
                kind=_KINDS[suggestion.kind],
                detail=suggestion.detail or None,
                documentation=suggestion.about or None,
                sort_text=f"{rank:05}",
                text_edit=lsp.TextEdit(replaced, suggestion.text),
            )
            for rank, suggestion in enumerate(found.suggestions)
        ]

    def hover(self, uri: str, position: lsp.Position) -> lsp.Hover | None:
        if (symbol := self._symbol(uri, position)) is None:
            return None
        # Names and descriptions are the user's text, and never become markup.
        ticks = max(map(len, re.findall("`+", symbol.signature)), default=0)
        fence = "`" * max(3, ticks + 1)
        bound = bound_of(symbol.step.ref, self.buffers.read) if symbol.step else ""
        about = "\n\n".join(filter(None, [symbol.about, bound]))
        about = re.sub(r"[\\`*_\[\]<>#&~|]", r"\\\g<0>", about)
        text = f"{fence}\n{symbol.signature}\n{fence}\n{about}".rstrip()
        content = lsp.MarkupContent(lsp.MarkupKind.Markdown, text)
        return lsp.Hover(content, self.buffers.range(symbol.span))

    def definition(self, uri: str, position: lsp.Position) -> list[lsp.Location]:
        symbol = self._symbol(uri, position)
        return list(map(self.buffers.location, symbol.declared)) if symbol else []

    def _check(self, buffer: Buffer) -> tuple[list[FileDiagnostic], list[str]] | None:
        if buffer.is_spec:
            return diagnostics_of(buffer.source, self.buffers.read)
        if is_evaluation(buffer.source):
            return eval_diagnostics(buffer.source, self.buffers.read)
        if (spec := spec_naming(buffer, self.buffers)) is None:
            return None
        own = identity(buffer.path)
        return diagnostics_in_prompt(
            spec, lambda name: identity(name) == own, self.buffers.read
        )

    def _view_finder(self, buffer: Buffer) -> FindView | None:
        """None for a file that is neither a spec nor one's prompt."""
        if buffer.is_spec:
            return view_at
        spec = spec_naming(buffer, self.buffers)
        return partial(view_in_prompt, spec) if spec else None

    def _symbol(self, uri: str, position: lsp.Position) -> Symbol | None:
        buffer = self.buffers.get(uri)
        if buffer is None or (find_view := self._view_finder(buffer)) is None:
            return None
        offset = self.buffers.offset(buffer, position)
        read = self.buffers.read
        # A cursor that is a bar may stand just after the name.
        return symbol_at(buffer.source, offset, read, find_view) or symbol_at(
            buffer.source, max(0, offset - 1), read, find_view
        )

    def _diagnostic(self, diagnostic: FileDiagnostic) -> lsp.Diagnostic:
        problem, related = diagnostic.problem, None
        if diagnostic.origin:
            origin = self.buffers.location(diagnostic.origin)
            related = [lsp.DiagnosticRelatedInformation(origin, "The mistake is here.")]
        return lsp.Diagnostic(
            self.buffers.range(problem.span),
            f"{problem.message}\n{problem.hint}".rstrip(),
            severity=_SEVERITIES[problem.severity],
            code=problem.code,
            source="flowc",
            related_information=related,
        )
