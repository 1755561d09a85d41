import json
import random
from urllib.parse import quote

import pytest

from flowc_runtime import events
from flowc_runtime.live import Secrets

KEY, ODD = "sk-0123456789", 'pa"ss/wörd 1'
SECRETS = Secrets({"KEY": KEY, "LONGER": f"{KEY}-more", "ODD": ODD})


def test_every_spelling_is_masked():
    text = f"{KEY}-more {ODD} {quote(ODD, safe='')} {json.dumps(ODD)}"
    assert SECRETS.mask(text) == '*** *** *** "***"'


@pytest.mark.parametrize("value", ["1", "true", "debug", "ollama", "not-needed", ""])
def test_a_trivial_value_garbles_nothing(value):
    text = "1 true debug ollama not-needed"
    assert Secrets({"X": value}).mask(text) == Secrets({"X": value}).hide(text) == text


@pytest.mark.parametrize("name", ["PGPASSWORD", "DB_PASS", "MY_TOKEN", "url.password"])
def test_a_short_password_is_masked(name):
    secrets = Secrets({name: "sesame", "MAX_TOKENS": "4096", "BYPASS": "true"})
    assert secrets.mask("open sesame, 4096, true") == "open ***, 4096, true"


def test_hiding_is_reversible_whatever_the_text():
    placeholder = SECRETS.hide(KEY)
    parts = [
        KEY,
        ODD,
        json.dumps(ODD),
        quote(ODD),
        placeholder,
        "${secret:",
        ":",
        "}",
        "$",
    ]
    dice = random.Random(1)
    for _ in range(500):
        value = "".join(dice.choices(parts, k=5))
        text = json.dumps([value], ensure_ascii=dice.random() < 0.5)
        hidden = SECRETS.hide(text)
        assert KEY not in hidden and "rd 1" not in hidden and json.loads(hidden)
        assert SECRETS.reveal(hidden) == text


def test_a_placeholder_follows_its_name():
    hidden = SECRETS.hide(json.dumps(KEY))
    assert json.loads(Secrets({"KEY": ODD}).reveal(hidden)) == ODD
    assert Secrets().reveal(hidden) == hidden


def test_nested_values_are_masked_in_a_copy():
    heard, value = [], {"list": [{KEY: (1, f"a {KEY}")}]}
    SECRETS.masking(heard.append)(events.Output("A", "A#1", value))
    assert heard[0].value == {"list": [{"***": (1, "a ***")}]}
    assert KEY in value["list"][0]


@pytest.mark.parametrize("size", range(1, 9))
def test_a_secret_split_across_deltas(size):
    heard, text = [], f"use {KEY} as keys"
    listener = SECRETS.masking(heard.append)
    for start in range(0, len(text), size):
        for place in "AB":
            listener(events.TextDelta(place, place, text[start : start + size]))
    listener(events.ModelReplied("A", "A", "m", "stop", 1, 1, ""))
    assert "".join(e.text for e in heard[:-1] if e.place == "A") == "use *** as keys"
