"""Connects the protocol's messages to an `Editor`."""

from __future__ import annotations

import asyncio
from importlib.metadata import version

from lsprotocol import types as lsp
from pygls.lsp.server import LanguageServer

from flowc.lsp.editor import Editor

_SETTLE_SECONDS = 0.05
"""Changes that arrive together are checked once."""
_TRIGGERS = [".", "|", "[", '"', "'", " ", "$"]
_WATCHED = lsp.FileSystemWatcher(
    "**/*.{yaml,yml,json,jsonc,md,txt,j2,jinja,csv,tsv,jsonl}"
)


def create_server() -> LanguageServer:
    # pygls applies partial changes by Python's line ends, which are not the protocol's.
    server = LanguageServer("flowc", version("flowc"), lsp.TextDocumentSyncKind.Full)
    editor = Editor()

    def publish() -> None:
        for update in editor.changed_diagnostics():
            server.text_document_publish_diagnostics(update)

    def publish_soon() -> None:
        asyncio.get_running_loop().call_later(_SETTLE_SECONDS, publish)

    @server.feature(lsp.INITIALIZED)
    def initialized(params: lsp.InitializedParams) -> None:
        editor.buffers.codec = server.workspace.position_codec
        workspace = server.client_capabilities.workspace
        watching = workspace.did_change_watched_files if workspace else None
        if watching and watching.dynamic_registration:
            options = lsp.DidChangeWatchedFilesRegistrationOptions([_WATCHED])
            method = lsp.WORKSPACE_DID_CHANGE_WATCHED_FILES
            wanted = lsp.RegistrationParams(
                [lsp.Registration("specs", method, options)]
            )
            server.client_register_capability(wanted)

    @server.feature(lsp.TEXT_DOCUMENT_DID_OPEN)
    def opened(params: lsp.DidOpenTextDocumentParams) -> None:
        document = params.text_document
        editor.write(document.uri, document.text, document.version)
        publish()

    @server.feature(lsp.TEXT_DOCUMENT_DID_CHANGE)
    def changed(params: lsp.DidChangeTextDocumentParams) -> None:
        document = params.text_document
        text = server.workspace.get_text_document(document.uri).source
        editor.write(document.uri, text, document.version)
        publish_soon()

    @server.feature(lsp.TEXT_DOCUMENT_DID_CLOSE)
    def closed(params: lsp.DidCloseTextDocumentParams) -> None:
        editor.close(params.text_document.uri)
        publish()

    @server.feature(lsp.WORKSPACE_DID_CHANGE_WATCHED_FILES)
    def changed_on_disk(params: lsp.DidChangeWatchedFilesParams) -> None:
        for change in params.changes:
            editor.touch(change.uri)
        publish_soon()

    @server.feature(lsp.TEXT_DOCUMENT_COMPLETION, lsp.CompletionOptions(_TRIGGERS))
    def completion(params: lsp.CompletionParams) -> list[lsp.CompletionItem]:
        return editor.completion(params.text_document.uri, params.position)

    @server.feature(lsp.TEXT_DOCUMENT_HOVER)
    def hover(params: lsp.HoverParams) -> lsp.Hover | None:
        return editor.hover(params.text_document.uri, params.position)

    @server.feature(lsp.TEXT_DOCUMENT_DEFINITION)
    def definition(params: lsp.DefinitionParams) -> list[lsp.Location]:
        return editor.definition(params.text_document.uri, params.position)

    return server
