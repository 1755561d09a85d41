"""A user's scratch folder: write files, and call flowc on them.

    def test_something(project):
        project.model.script = in_turn("first", "second")   # see support.model_server
        assert project.output(graph("AB", "A>B")) == "second"
        project.flowc("runs")                    # in this process, which is fast
        project.call("flowc", "runs")            # as a process of its own
        project.start("python", "job_flow.py")   # the same, without waiting

The fixture makes the folder the working one. Change the environment through
`os.environ`, which is put back afterwards, or for one call with `env`.
"""

import importlib
import json
import os
import re
import subprocess
import sys
import textwrap
import time
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import yaml
from click.testing import CliRunner

API_KEY = "sk-scratch-0123456789"
EXAMPLES = Path(__file__).parents[2] / "specs"
SETTINGS = (
    *(
        "OPENAI_",
        "ANTHROPIC_",
        "AZURE_",
        "OLLAMA_",
        "SERPER_",
        "TAVILY_",
        "OPEN_METEO_",
    ),
    *("OTEL_", "TEMPORAL_", "FLOWC_", "FORCE_COLOR"),
)
NO_PROVIDER = {"OPENAI_BASE_URL": None, "OPENAI_API_KEY": None}


def agent(name, **settings):
    """An agent that `speaker` can recognise."""
    return {"name": name, "instructions": f"You are <{name}>.", **settings}


def speaker(request):
    return found[1] if (found := re.search("You are <(.+?)>", request.system)) else None


def graph(agents, edges="", *, branches=(), start=None, **root):
    """A spec that starts at its first agent, or else its first step. Edges: 'A>B B>C'."""
    agents = [agent(each) if isinstance(each, str) else each for each in agents]
    pairs = (edge.split(">") for edge in edges.split())
    orchestration = {
        "startAgent": start or (agents or root["steps"])[0]["name"],
        "edges": [{"from": source, "to": target} for source, target in pairs],
        "conditionalEdges": list(branches),
    }
    spec = {"workflowType": "Conditional", "task": "the task"}
    spec |= {"agents": agents} if agents else {}
    return spec | {"orchestration": orchestration, **root}


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)


@dataclass
class Done:
    code: int
    stdout: str
    stderr: str

    @property
    def json(self):
        return json.loads(self.stdout)


class Project:
    def __init__(self, folder, model):
        self.folder, self.model = folder, model
        self.provider = {"OPENAI_BASE_URL": model.url, "OPENAI_API_KEY": API_KEY}
        self.provider |= {
            f"{name}_BASE_URL": model.root
            for name in ("SERPER", "TAVILY", "OPEN_METEO")
        }
        self._processes = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self._processes:
            with process:
                process.kill()
        self._forget_modules()

    @property
    def speakers(self):
        return [speaker(request) for request in self.model.requests]

    def write(self, name, content):
        """Writes bytes as they are, text without its indent, and data as YAML or JSON."""
        if isinstance(content, str):
            content = textwrap.dedent(content).lstrip("\n").encode()
        elif not isinstance(content, bytes):
            text = json.dumps(content, indent=2)
            if not name.endswith(".json"):
                text = yaml.safe_dump(json.loads(text), sort_keys=False)
            content = text.encode()
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_bytes(content)
        return name

    def read(self, name):
        return (self.folder / name).read_text(encoding="utf-8")

    def events(self, name="events.jsonl"):
        return [json.loads(line) for line in self.read(name).splitlines()]

    def flowc(self, *args, code=0, env=None, stdin=None):
        """Calls the command in this process. None in `env` removes a variable."""
        from flowc.cli import main

        self._forget_modules()
        with mock.patch.dict(os.environ, _environment(env), clear=True):
            result = CliRunner().invoke(main, args, stdin, catch_exceptions=False)
        return _checked(Done(result.exit_code, result.stdout, result.stderr), code)

    def run(self, spec, *args, **how):
        """`flowc run` on a spec's data, saved as job.yaml, or on a file's name."""
        name = spec if isinstance(spec, str) else self.write("job.yaml", spec)
        return self.flowc("run", name, *args, **how)

    def output(self, spec, *args, **how):
        return self.run(spec, "--json", *args, **how).json["output"]

    def module(self, spec):
        """Builds a spec's data as job_flow.py, and imports it."""
        self.flowc("build", self.write("job.yaml", spec))
        sys.path.insert(0, str(self.folder))
        return importlib.import_module("job_flow")

    def start(self, program, *args, env=None, **streams):
        """Starts `flowc`, `python` or another program of this environment."""
        piped = dict.fromkeys(["stdout", "stderr"], subprocess.PIPE)
        process = subprocess.Popen(
            [Path(sys.executable).with_name(program), *args],
            cwd=self.folder,
            env=_environment(env),
            **{"stdin": subprocess.DEVNULL, "encoding": "utf-8", **piped, **streams},
        )
        self._processes.append(process)
        return process

    def finish(self, process, code=0):
        stdout, stderr = process.communicate(timeout=120)
        return _checked(Done(process.returncode, stdout or "", stderr or ""), code)

    def call(self, program, *args, code=0, **how):
        return self.finish(self.start(program, *args, **how), code)

    def _forget_modules(self):
        """So that each call imports the user's files as they are now."""
        importlib.invalidate_caches()
        for name, module in list(sys.modules.items()):
            file = getattr(module, "__dict__", {}).get("__file__") or ""
            if file.startswith((f"{self.folder}{os.sep}", f"{EXAMPLES}{os.sep}")):
                del sys.modules[name]


def _environment(changes):
    whole = {**os.environ, **(changes or {})}
    return {name: value for name, value in whole.items() if value is not None}


def _checked(done, code):
    assert done.code == code, f"exit {done.code}\n{done.stdout}{done.stderr}"
    assert "Traceback" not in done.stderr, done.stderr
    return done
