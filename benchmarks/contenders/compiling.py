"""flowc's compiler in process, so that start-up does not hide how it grows."""

from functools import cache

import specs

from flowc.analysis.pipeline import check
from flowc.codegen.module import formatted, generate
from flowc.project.loading import read_bytes
from flowc.source import Source


@cache
def source_of(given):
    """`given` is a shape and a size: `loops-500`."""
    shape, size = given.split("-")
    path = specs.write(shape, int(size))
    return Source(path.name, path.read_text())


def checking(given, builds=False):
    source = source_of(given)

    async def run():
        checked, problems = check(source, read_bytes)
        if builds and not problems:
            formatted(generate(checked))
        return "; ".join(problem.message for problem in problems) or "ok"

    return run


def building(given):
    return checking(given, builds=True)
