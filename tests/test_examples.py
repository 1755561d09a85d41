"""The examples are current, and every spec and link in the docs works."""

import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

from flowc.project.loading import find_specs
from support.model_server import Say, in_turn

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md"))]
STAND_IN = {"workflowType": "Sequential", "agents": [{"name": "Only"}]}


def specs_in_docs():
    for page in PAGES:
        blocks = re.findall(
            r"^```yaml\n(.*?)^```", page.read_text("utf-8"), re.MULTILINE | re.DOTALL
        )
        for number, block in enumerate(blocks, 1):
            is_whole = not block.startswith("# …")
            if is_whole and re.search(
                r"^(agents|steps|deepResearch):", block, re.MULTILINE
            ):
                yield pytest.param(block, id=f"{page.name}-{number}")


def test_no_example_is_stale(project):
    project.flowc("check", str(ROOT / "specs"), "--strict")
    project.flowc("build", str(ROOT / "specs"), "--check")


@pytest.mark.parametrize(
    "spec", find_specs([ROOT / "specs"]), ids=lambda path: path.stem
)
def test_an_example_runs_as_a_demo(project, spec):
    assert "[demo]" in project.run(str(spec), "--demo").stdout
    assert not project.model.requests and not list(project.folder.iterdir())


@pytest.mark.parametrize("spec", list(specs_in_docs()))
def test_a_spec_in_the_docs_builds(project, spec):
    for name in re.findall(r"workflow: *([\w./-]+)", spec):
        example = ROOT / "specs" / name
        project.write(name, example.read_bytes() if example.exists() else STAND_IN)
    project.flowc("check", project.write("job.yaml", spec), "--strict")
    project.flowc("build", "job.yaml")


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(
        r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")
    ):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings
            ]


def test_the_index_lists_every_page():
    docs = ROOT / "docs"
    index = docs / "README.md"
    links = re.findall(r"\]\(([^)#]+)", index.read_text("utf-8"))
    assert set(docs.rglob("*.md")) <= {index, *(docs / link for link in links)}


def test_the_reference_of_keys_is_current():
    script = runpy.run_path(str(ROOT / "docs/generate_keys.py"))
    written = script["PAGE"].read_text("utf-8")
    assert written == script["page"](), "Run `python docs/generate_keys.py`."


def test_release_notes_reads_a_real_repository(project):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    subprocess.run(["git", "init", "-q"], check=True)
    commit = ["commit", "-q", "--allow-empty", "-m", "Add a dark mode"]
    subprocess.run(["git", *identity, *commit], check=True)
    changes = {"changes": [{"kind": "feature", "summary": "Dark mode"}]}
    log = Say(calls=[("git_log", {"repo_path": "."})])
    project.model.script = in_turn(log, changes, "The notes")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    spec = str(ROOT / "specs/release-notes.yaml")
    assert project.output(spec, env={"PATH": path}) == "The notes"
    _, historian, writer = project.model.requests
    assert "Add a dark mode" in historian.results[0]
    assert writer.text == "feature: Dark mode\n"
