"""A join skips the start that its branches share, and that must change nothing."""

import random
from dataclasses import replace
from itertools import count

import pytest

from flowc_runtime.core import branch
from flowc_runtime.core.history import Entry, History


@pytest.mark.parametrize("seed", range(20))
def test_a_join_is_the_same_without_its_shortcut(seed, monkeypatch):
    choose, serials = random.Random(seed), count()
    histories = [History()]
    for _ in range(200):
        history, action = choose.choice(histories[-4:]), choose.random()
        if action < 0.5:
            step = max((entry.order[0] for entry in history.entries), default=0) + 1
            serial = next(serials)
            history = history.after(Entry(order=(step, serial), serial=serial))
        elif action < 0.6 and history.entries:
            entry = choose.choice(history.entries)
            history = history.replacing(entry, entry.with_short(Entry()))
        elif action < 0.7:
            history = replace(history, newest=())
        else:
            branches = choose.choices(histories[-4:], k=3)
            history = branch.join_histories(branches)
            with monkeypatch.context() as patch:
                patch.setattr(branch, "_settled", lambda _: ())
                assert history == branch.join_histories(branches)
        histories.append(history)
