"""Making a run's report, and reading it."""

import html
import re
import shutil
from pathlib import Path

from support.model_server import in_turn


def report(project, spec=None, *replies, args=(), code=0):
    """The page of run r1. With a spec, it is run first."""
    if spec:
        project.model.script = in_turn(*replies)
        project.run(spec, "--run-id", "r1", *args, code=code)
    assert project.flowc("report", "r1").stdout == "run-r1.html\n"
    return project.read("run-r1.html")


def copy_first_releases_runs(project):
    old = Path(__file__).parents[1] / "fixtures" / "v0.1"
    shutil.copytree(old / "specs", project.folder, dirs_exist_ok=True)
    shutil.copytree(old / "store", project.folder / ".flowc")


def nodes(page):
    found = re.findall(r'class="node (\w+)"[^>]*><title>([^:<]+)', page)
    return {name: state for state, name in found}


def words(page):
    body = page.partition("<body>")[2].partition("<script")[0]
    return " ".join(html.unescape(re.sub("<[^>]+>", " ", body)).split())


def requests_on(page):
    """Each request as its labels and texts."""
    requests = re.findall(r'<details class="request".*?</details>', page, re.DOTALL)
    part = re.compile(r"<h3>(.*?) </h3>\s*<pre>\n(.*?)</pre>", re.DOTALL)
    return [[[*map(html.unescape, p)] for p in part.findall(r)] for r in requests]
