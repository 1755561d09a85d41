"""Measures flowc against its peers and its targets, and prints one table.

    python benchmarks/run.py [MEASURE ...]

It exits 1 if a target is missed. docs/benchmarks.md gives the method.
"""

import argparse
import os
import platform
import sys
from pathlib import Path

import against_peers
import batches
import environments
import growth
import long_loop
import rate_limits
from bench import open_bench
from table import heading

MEASURES = {
    measure.__name__: measure
    for measure in (
        against_peers.steps,
        against_peers.tools,
        against_peers.parallel,
        against_peers.chunks,
        against_peers.uneven,
        against_peers.process,
        against_peers.commands,
        rate_limits.limits,
        long_loop.loop,
        growth.compiler,
        growth.runtime,
        growth.leaks,
        batches.batches,
    )
}


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("measures", nargs="*", help=f"any of {', '.join(MEASURES)}")
    parser.add_argument("--samples", type=int, default=5, choices=range(1, 26))
    parser.add_argument(
        "--environments",
        type=Path,
        default=Path.home() / ".cache" / "flowc-benchmarks",
        help="where the peers are installed (default: %(default)s)",
    )
    given = parser.parse_args()
    if unknown := [name for name in given.measures if name not in MEASURES]:
        parser.error(f"no measure is named {unknown[0]}; try {', '.join(MEASURES)}")
    pythons = environments.install(given.environments.resolve())
    print(f"Python {platform.python_version()}, {environments.versions(pythons)}")
    print(f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.2f}\n\n{heading()}")
    missed = False
    with open_bench(pythons, given.samples) as bench:
        for name in given.measures or MEASURES:
            for row in MEASURES[name](bench):
                print(row, flush=True)
                missed |= row.missed
    sys.exit(missed)


if __name__ == "__main__":
    main()
