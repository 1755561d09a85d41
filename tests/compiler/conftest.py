import os
import subprocess
import sys
from pathlib import Path

import pytest

import flowc_runtime

# No type of theirs reaches a module, and reading them takes mypy most of its time.
_WITHOUT_SDKS = """
[mypy]
[mypy-openai.*,anthropic.*,mcp.*,temporalio.*,opentelemetry.*,aiohttp.*,rich.*]
follow_imports = skip
"""


@pytest.fixture(scope="session")
def linted(tmp_path_factory):
    """What `mypy --strict` and `ruff check` object to in a folder of modules."""
    cache = tmp_path_factory.mktemp("mypy")
    config = cache / "mypy.ini"
    config.write_text(_WITHOUT_SDKS)
    home = Path(flowc_runtime.__file__).parents[1]
    # mypy cannot follow the import hook of an editable install.
    editable = {} if home.name == "site-packages" else {"MYPYPATH": str(home)}
    environment = os.environ | editable
    commands = [
        [
            "mypy",
            "--strict",
            f"--config-file={config}",
            "--cache-dir",
            cache,
            "--no-error-summary",
            "--follow-imports=silent",
        ],
        [
            "ruff",
            "check",
            "--isolated",
            "--quiet",
            "--no-cache",
            "--output-format=concise",
        ],
    ]

    def objections(folder):
        how = {"cwd": folder, "env": environment, "capture_output": True, "text": True}
        done = [
            subprocess.run([sys.executable, "-m", *c, "."], check=False, **how)
            for c in commands
        ]
        return "".join(each.stdout + each.stderr for each in done)

    return objections
