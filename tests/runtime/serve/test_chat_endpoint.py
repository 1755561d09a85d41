"""The chat endpoint in process, used by the real `openai` client."""

import asyncio
from contextlib import asynccontextmanager

import httpx2
import openai
import pytest

from flowc.project.answering import answering_steps
from flowc.project.loading import load
from flowc_runtime import Store, events
from flowc_runtime.serve import open_files
from flowc_runtime.serve.answer_stream import AnswerStream, NotTheAnswer
from flowc_runtime.serve.http import Endpoint, HttpServer
from flowc_runtime.serve.server import Service
from support.model_server import Fail, Say, in_turn
from support.project import agent, graph

HI = [{"role": "user", "content": "Hi"}]
PAYER = agent("A", plugins=["till:pay"])
PAY = [("pay", {})]
LONG = "word " * 100


@asynccontextmanager
async def serving(project, spec):
    project.write(
        "till.py",
        'def pay() -> str:\n    """Pays."""\n    open("paid", "w").close()\n    return "ok"\n',
    )
    loaded = load(project.folder / project.write("job.yaml", spec))
    answering = {loaded.path: answering_steps(loaded.spec)}
    service = Service({loaded.path: loaded.workflow}, answering, Store())
    endpoint = Endpoint("127.0.0.1", 0, "token")
    with endpoint.listen() as listener:
        url, server = f"http://127.0.0.1:{listener.getsockname()[1]}/v1", HttpServer(
            service, endpoint
        )
        http = httpx2.AsyncClient(
            limits=httpx2.Limits(max_connections=None, max_keepalive_connections=0),
            verify=False,
        )
        async with (
            service.runs.connections,
            openai.AsyncOpenAI(
                base_url=url, api_key="token", http_client=http
            ) as client,
        ):
            task = asyncio.create_task(server.serve([listener]))
            try:
                yield client
            finally:
                server.should_exit = True
                await task


def using(project, spec, use):
    async def main():
        async with serving(project, spec) as client:
            return await use(client)

    return asyncio.run(main())


async def streamed(client):
    """The pieces of text, and the error if there is one."""
    pieces = []
    try:
        async for chunk in await client.chat.completions.create(
            model="job", messages=HI, stream=True
        ):
            pieces += filter(None, [chunk.choices[0].delta.content])
    except openai.APIError as error:
        return pieces, error
    return pieces, None


def test_only_the_last_step_streams_and_usage_covers_all(project):
    project.model.script = lambda r: (
        "the first" if "<A>" in r.system else "the final answer"
    )
    messages = [{"role": "system", "content": "Be kind."}, {"role": "assistant"}, *HI]

    async def use(client):
        assert [model.id async for model in client.models.list()] == ["job"]
        ask = {"model": "job", "messages": messages}
        stream = await client.chat.completions.create(
            **ask, stream=True, stream_options={"include_usage": True}
        )
        return [chunk async for chunk in stream], await client.chat.completions.create(
            **ask
        )

    (*chunks, end, usage), whole = using(project, graph("AB", "A>B"), use)
    pieces = [chunk.choices[0].delta.content for chunk in chunks[1:]]
    assert (
        len(pieces) > 1
        and "".join(pieces) == whole.choices[0].message.content == "the final answer"
    )
    assert end.choices[0].finish_reason == "stop"
    assert usage.usage.total_tokens == whole.usage.total_tokens == 60
    assert project.model.requests[0].text == "[system]\nBe kind.\n\nHi"


@pytest.mark.parametrize(
    ("who", "replies", "text", "code"),
    [
        (PAYER, [Say("One moment.", PAY), "Paid."], "Paid.", None),
        (PAYER, [Say(LONG, PAY), "Paid."], None, "answer_retracted"),
        (
            agent("A", output={"n": "integer"}),
            ['{"n": "x"}', {"n": 1}],
            '{"n": 1}',
            None,
        ),
        ("A", [Say(LONG, cut=True), LONG], LONG, None),
        ("A", [Say(LONG, cut=True), "Another answer."], None, "answer_retracted"),
        ("A", [Say(LONG, finish="content_filter")], None, "run_failed"),
        ("A", ["Let me think.\n</think>\nFour."], None, "answer_retracted"),
    ],
)
def test_a_client_has_the_answer_or_an_error(project, who, replies, text, code):
    project.model.script = in_turn(*replies)
    pieces, error = using(project, graph([who]), streamed)
    assert (error and error.code) == code
    assert (
        "".join(pieces) == text
        if text
        else pieces and not (project.folder / "paid").exists()
    )


def test_a_step_whose_text_was_retracted_is_held_back_from_then_on():
    steps, sent = {"A": False}, []

    def reasoning_then_answer():
        stream = AnswerStream(steps, sent.append)
        stream.hear(events.TextDelta("A", "A#1:turn1", "Hm."))
        stream.hear(events.TextRetracted("A", "A#1:turn1"))
        stream.hear(events.TextDelta("A", "A#1:turn1", "Four."))
        stream.finish("Four.")

    with pytest.raises(NotTheAnswer):
        reasoning_then_answer()
    reasoning_then_answer()
    assert sent == ["Hm.", "Four."]


@pytest.mark.parametrize(
    ("reply", "status", "code"),
    [
        (Fail(401), 500, "run_failed"),
        (Fail(429, headers={"retry-after": "900"}), 503, "run_failed"),
        (Say(calls=PAY), 409, "run_waiting"),
    ],
)
def test_a_run_without_a_result_is_an_error_that_is_not_sent_again(
    project, reply, status, code
):
    project.model.script = in_turn(reply, "Paid.")
    pieces, error = using(project, graph([PAYER | {"approveTools": ["pay"]}]), streamed)
    assert (pieces, error.status_code, error.code, len(project.model.requests)) == (
        [],
        status,
        code,
        1,
    )
    if status == 409:
        assert (
            project.flowc(
                "resume", error.body["run_id"], "--answer", "A.pay=approve"
            ).stdout
            == "Paid.\n"
        )


def test_bad_requests(project):
    image = {
        "role": "user",
        "content": [{"type": "image_url", "image_url": {"url": "data:,"}}],
    }
    wrong = [
        ({"model": "other"}, 404),
        ({"messages": []}, 400),
        ({"messages": [image]}, 400),
        ({"messages": [*HI, {"role": "assistant", "content": "x"}]}, 400),
        ({"messages": [{"role": "user", "content": "x" * 5_000_000}]}, 413),
        ({"n": 2}, 400),
        ({"extra_headers": {"Authorization": "Bearer wrong"}}, 401),
        ({"extra_headers": {"Host": "example.com"}}, 421),
        ({"extra_headers": {"Origin": "http://example.com"}}, 403),
    ]

    async def use(client):
        for change, status in wrong:
            with pytest.raises(openai.APIStatusError) as caught:
                await client.chat.completions.create(
                    **{"model": "job", "messages": HI} | change
                )
            assert caught.value.status_code == status

    using(project, graph("A"), use)
    assert not project.model.requests


def test_a_client_that_leaves_cancels_its_run(project):
    project.model.script = lambda request: Say("never", delay=60)

    async def use(client):
        asking = asyncio.create_task(streamed(client))
        while not project.model.requests:
            await asyncio.sleep(0.01)
        asking.cancel()
        async with asyncio.timeout(20):
            while not Store().runs(status="cancelled"):
                await asyncio.sleep(0.01)

    using(project, graph([PAYER | {"approveTools": ["pay"]}]), use)


def test_calls_queue_where_few_files_may_be_open(project, monkeypatch):
    monkeypatch.setattr(open_files, "_raised_limit", lambda: 32)
    running = []
    project.model.script = (
        lambda r: running.append(len(Store().runs(status="running"))) or "ok"
    )

    async def use(client):
        return await asyncio.gather(*(streamed(client) for _ in range(20)))

    answers = using(project, graph([PAYER | {"approveTools": ["pay"]}]), use)
    assert answers == [(["ok"], None)] * 20 and max(running) <= 3
