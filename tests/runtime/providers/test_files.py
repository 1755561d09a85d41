"""Files reach a model in each API's own form, or the run says that they did not."""

import json

import pytest

from flowc_runtime import Agent, Budget, Provider, Record, StepFailed
from flowc_runtime.definitions.files import File
from flowc_runtime.providers.apis import APIS
from support.flows import workflow_of
from support.live_runs import alone
from support.model_server import Fail, Raw, Say, in_turn
from support.sample_files import LETTER, NOTES, SCAN, TIFF
from support.wire_formats import anthropic_reply

IMAGE_URL = f"data:image/png;base64,{SCAN.base64}"
PDF_URL = f"data:application/pdf;base64,{LETTER.base64}"
PARTS = {
    "chat": [
        {"type": "image_url", "image_url": {"url": IMAGE_URL}},
        {"type": "file", "file": {"filename": "a.pdf", "file_data": PDF_URL}},
    ],
    "responses": [
        {"type": "input_image", "image_url": IMAGE_URL, "detail": "auto"},
        {"type": "input_file", "filename": "a.pdf", "file_data": PDF_URL},
    ],
    "anthropic": [
        {
            "type": "image",
            "source": {
                "type": "base64",
                "media_type": "image/png",
                "data": SCAN.base64,
            },
        },
        {
            "type": "document",
            "title": "a.pdf",
            "source": {
                "type": "base64",
                "media_type": "application/pdf",
                "data": LETTER.base64,
            },
        },
    ],
}
LOOKS = Say(calls=[("look", {})])


def look() -> File:
    return SCAN


def run(*files, budget=None, **settings):
    agent = Agent("A", **settings).with_files(files)
    return alone(agent, budget=budget or Budget()).run_sync(Record())


def last_turn(request):
    return (request.body.get("messages") or request.body["input"])[-1]


@pytest.mark.parametrize("api", APIS)
def test_attached_files_come_before_the_task(server, api):
    run(SCAN, LETTER, NOTES, provider=Provider("p", base_url=server.url, api=api))
    image, pdf = PARTS[api]
    assert [
        part.get("text", part) for part in last_turn(server.requests[0])["content"]
    ] == [
        *("[file: scan.png]", image, "[file: a.pdf]", pdf),
        *("[file: notes.txt]\none\ntwo", "THE-TASK"),
    ]


@pytest.mark.parametrize("api", APIS)
def test_a_tools_image_reaches_the_model(server, api):
    server.script = in_turn(LOOKS, "seen")
    result = run(plugins=[look], provider=Provider("p", base_url=server.url, api=api))
    sent = json.dumps(last_turn(server.requests[1]))
    assert json.dumps(PARTS[api][0]) in sent and not result.warnings
    assert server.requests[1].results == ["[file: scan.png]"]


@pytest.mark.parametrize("api", ["responses", "anthropic"])
def test_an_apis_maker_gets_it_within_the_result(server, first_party, api):
    server.script = in_turn(LOOKS, "seen")
    run(
        plugins=[look],
        provider=Provider("p", base_url=server.url, api=api, api_key="k"),
    )
    assert server.requests[1].results[0][1] == PARTS[api][0]


def test_a_tools_text_file_is_part_of_its_result(server):
    def look() -> dict[str, File]:
        return {"found": NOTES}

    server.script = in_turn(LOOKS, "seen")
    run(plugins=[look])
    assert json.loads(server.requests[1].results[0]) == {
        "found": "[file: notes.txt]\none\ntwo"
    }


def test_a_model_without_eyes_goes_on_without_a_tools_image_and_warns(server):
    server.script = in_turn(LOOKS, Fail(500, "image input is not supported"), "blind")
    assert "cannot take scan.png" in run(plugins=[look]).warnings[0]
    assert "cannot be shown to you" in server.requests[2].results[0]


@pytest.mark.parametrize(
    "fault",
    [
        Fail(500, "The provisioned revision is starting."),
        Fail(400, "Unsupported parameter: temperature. See the documentation."),
    ],
)
def test_a_tools_image_is_left_out_only_if_the_refusal_names_it(server, fault):
    server.script = in_turn(LOOKS, fault, "seen")
    run(plugins=[look], temperature=0.5)
    assert server.requests[2].messages == server.requests[1].messages


def test_an_attached_file_is_never_left_out(server):
    server.script = in_turn(Fail(500, "image input is not supported"))
    with pytest.raises(StepFailed, match="does not take scan.png"):
        run(SCAN)
    assert len(server.requests) == 1


def test_a_kind_that_no_model_takes_is_not_sent(server):
    with pytest.raises(StepFailed, match="fax.tiff is image/tiff"):
        run(TIFF)
    assert not server.requests


def test_a_server_that_is_known_to_skip_a_pdf_fails_the_step(server):
    body = json.dumps(anthropic_reply(Say("Nothing there.")))
    server.script = in_turn(Raw(body, headers={"Server": "llama.cpp"}))
    with pytest.raises(StepFailed, match="a.pdf is a PDF, which llama.cpp cannot read"):
        run(LETTER, provider=Provider("p", base_url=server.url, api="anthropic"))


def test_files_count_in_the_budget(server):
    run(SCAN, budget=Budget(max_input_tokens=2000))
    with pytest.raises(StepFailed, match="the task with its files.*maxInputTokens"):
        run(SCAN, LETTER, budget=Budget(max_input_tokens=4000))
    assert len(server.requests) == 1


def test_base64_is_not_taken_for_tokens(server):
    server.script = in_turn(Say("ok", usage=None))
    large = File(SCAN.data + bytes(1_000_000), "image/png")
    assert 1600 < run(large).usage.input_tokens < 1800


def test_trimming_keeps_attached_files_and_names_a_tools_that_left(server):
    server.script = in_turn(*[LOOKS] * 3, "done")
    budget = Budget(history_window_messages=2, strategy="truncate")
    result = run(LETTER, plugins=[look], budget=budget)
    assert all(LETTER.base64 in json.dumps(r.body) for r in server.requests)
    assert result.warnings == [
        "A: the file scan.png had left its history when it answered"
    ]


def test_a_kept_conversation_has_each_file_once(server):
    agent = Agent("A", keep_history=True)

    async def flow(run):
        await run.agent(agent.with_files(SCAN, LETTER), "First?")
        return await run.agent(agent.with_files(SCAN), "Second?")

    workflow_of(flow, agent).run_sync(Record())
    first, _, last = server.requests[1].messages
    assert [part["type"] for part in first["content"]] == ["file", "text"]
    assert [part["type"] for part in last["content"]] == ["image_url", "text"]
