"""A virtual environment for each contender but flowc, which uses the current one."""

import subprocess
import sys
import venv
from importlib.metadata import version

PACKAGES = {
    "agent_framework": ["agent-framework-core", "agent-framework-openai"],
    "langgraph": ["langgraph", "langchain", "langchain-openai"],
    "openai": [],
}
_VERSIONS = (
    "import sys, importlib.metadata as m;"
    "print(', '.join(f'{name} {m.version(name)}' for name in sys.argv[1:]))"
)


def install(folder):
    """Each contender's Python. All get the SDK and the pydantic that flowc has."""
    pythons = {"flowc": sys.executable}
    same = [f"{name}=={version(name)}" for name in ("openai", "pydantic")]
    for name, packages in PACKAGES.items():
        home, wanted = folder / name, [*packages, *same]
        python = pythons[name] = str(home / "bin" / "python")
        stamp, state = home / "installed", f"{sys.version} {wanted}"
        if not stamp.exists() or stamp.read_text() != state:
            print(f"Installing {' '.join(wanted)} in {home}", file=sys.stderr)
            venv.create(home, clear=True, symlinks=True, with_pip=True)
            subprocess.run([python, "-m", "pip", "install", "-q", *wanted], check=True)
            stamp.write_text(state)
    return pythons


def versions(pythons):
    named = {"flowc": ["flowc", "openai", "pydantic", "aiohttp"]} | PACKAGES
    return ", ".join(
        subprocess.check_output(
            [pythons[name], "-c", _VERSIONS, *packages], text=True
        ).strip()
        for name, packages in named.items()
        if packages
    )
