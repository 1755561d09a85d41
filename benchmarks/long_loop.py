"""What a long tool loop costs at a provider that caches prefixes."""

import json
import re
from os.path import commonprefix

from against_peers import PEERS
from contenders.workloads import LOOP_ROUNDS, answer_of
from table import Row


def loop(bench):
    """One run each, as nothing in it varies. flowc is not told how much to keep."""
    for kept, names in ((20, ("flowc", *PEERS)), (10, PEERS)):
        calls, sent, uncached, lost = {}, {}, {}, {}
        for name in names:
            with bench.worker(name) as run:
                log = run("long_loop", kept, answer_of("A0"))["calls"]
            prompts = [json.dumps(prompt) for prompt, _ in log]
            calls[name] = len(log)
            sent[name] = sum(map(len, prompts)) / 1e6
            uncached[name] = _uncached(prompts) / 1e6
            lost[name] = LOOP_ROUNDS - len(set(re.findall(r"Page\d+", prompts[-1])))
        for what, figures, form, target in (
            ("model calls", calls, "d", 110),
            ("sent (MB)", sent, ".2f", None),
            ("uncached (MB)", uncached, ".2f", 0.61),
            ("results left out", lost, "d", 0),
        ):
            cells = {name: format(figure, form) for name, figure in figures.items()}
            judged = (figures["flowc"], target) if "flowc" in names else ()
            measure = f"Long loop, peers keeping {kept}: {what}"
            yield Row(measure, cells, *(judged if target is not None else ()))


def _uncached(prompts):
    """The bytes that are no prefix of an earlier request."""
    total = 0
    for number, prompt in enumerate(prompts):
        # In sorted order, the longest common prefix is with a neighbour.
        ordered = sorted([*prompts[:number], prompt])
        at = ordered.index(prompt)
        near = [*ordered[max(0, at - 1) : at], *ordered[at + 1 : at + 2]]
        total += len(prompt) - max(
            (len(commonprefix([prompt, other])) for other in near), default=0
        )
    return total
