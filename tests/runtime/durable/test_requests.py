import json
from dataclasses import replace

import pytest

from flowc_runtime.core.digests import Identity
from flowc_runtime.core.effects import Message, SentRequest
from flowc_runtime.core.keys import StepKey
from flowc_runtime.durable.records import Record
from flowc_runtime.durable.requests import RequestEncoder, expanded, parts_of
from flowc_runtime.environment.secrets import Secrets


def encoded(requests, mask=str, resumes=False):
    """Each request is its step and the text of its one message."""
    records = []
    encoder = RequestEncoder(records, mask)
    for number, (step, text) in enumerate(requests, 1):
        encoder = RequestEncoder(records, mask) if resumes else encoder
        record = Record(number, StepKey(), step, Identity(), ended=number)
        delta = encoder.encode(record, SentRequest([Message("user", text)], (), None))
        records.append(replace(record, request=json.loads(json.dumps(delta))))
    return records


def texts(records):
    return [parts_of(pieces)[0].text for _, pieces in expanded(records)]


def team(rounds, said):
    """As a team's are: one message that grows in its middle, for several speakers."""
    for number in range(rounds):
        history = "\n\n".join(map(said, range(number)))
        for step in ("Manager", "AB"[number % 2]):
            yield step, f"You are {step}.\n\n{history}\n\nIt is round {number}."


@pytest.mark.parametrize("resumes", [False, True])
@pytest.mark.parametrize("said", ["answer {}".format, lambda n: f"[A]\n\nsame {n % 2}"])
def test_the_space_grows_in_step_with_the_run(said, resumes):
    sizes = []
    for rounds in (15, 60):
        requests = list(team(rounds, said))
        records = encoded(requests, resumes=resumes)
        assert texts(records) == [text for _, text in requests]
        sizes.append(sum(len(json.dumps(record.request)) for record in records))
    assert sizes[1] < 5 * sizes[0]


def test_any_text_comes_back_as_it_was():
    odd = ["", "\n\n\n", "=user \n\n+x", "a\n\n\nb\r\n\r\n", "a\n\na\n\na", "\ud800"]
    assert texts(encoded(("A", text) for text in odd * 2)) == odd * 2


def test_a_secret_that_spans_paragraphs_is_masked():
    mask = Secrets({"KEY": "first-1\n\nsecond-2"}).mask
    assert texts(encoded([("A", "see first-1\n\nsecond-2.")], mask)) == ["see ***."]
