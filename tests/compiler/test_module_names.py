"""A user's file that is named like a module which Python or flowc has."""

import pytest

from flowc.ir.reserved_modules import NEVER_IMPORTED
from support.project import agent, graph

SEND = "def send(text: str = '') -> str:\n    return 'sent'\n"


def calling(function):
    return graph([], steps=[{"name": "Send", "function": function}])


@pytest.mark.parametrize(
    "file", ["email.py", "json.py", "secrets/__init__.py", "email/out.py", "openai.py"]
)
def test_a_reserved_name_is_an_error(project, file):
    project.write(file, SEND)
    module = file.removesuffix(".py").removesuffix("/__init__").replace("/", ".")
    plugin = graph([agent("A", plugins=[f"{module}:send"])])
    for spec in (plugin, calling(f"{module}:send")):
        said = project.run(spec, code=2).stderr
        assert "bad-import" in said and "Rename the file" in said


def test_a_sub_workflows_folder_counts(project):
    project.write("email/outbox.py", SEND)
    project.write("email/inner.yaml", calling("outbox:send"))
    outer = graph([], steps=[{"name": "Inner", "workflow": "email/inner.yaml"}])
    assert "your `email` has the name" in project.run(outer, code=2).stderr


def test_the_real_module_can_be_named(project):
    assert project.output(calling("string:capwords")) == "The Task"


def test_a_file_that_the_spec_does_not_name(project):
    project.write("secrets.py", "raise SystemExit('the wrong module')")
    project.call("flowc", "run", project.write("job.yaml", graph("A")))
    project.write("outbox.py", f"import secrets\n{SEND}")
    said = project.run(calling("outbox:send"), code=2).stderr
    assert "secrets.py has the name" in said and "Rename it" in said


def test_no_run_imports_the_names_that_stay_free(project):
    everything = f"""
        import importlib, pkgutil, sys, flowc_runtime, openai, tiktoken
        for module in pkgutil.walk_packages(flowc_runtime.__path__, "flowc_runtime."):
            importlib.import_module(module.name)
        print(sorted(sys.modules.keys() & {set(NEVER_IMPORTED)}))
    """
    assert project.call("python", project.write("all.py", everything)).stdout == "[]\n"


@pytest.mark.parametrize("keyword", ["def", "async def"])
def test_a_function_step_that_yields(project, keyword):
    project.write("outbox.py", f"{keyword} send(text):\n    yield text\n")
    assert "it yields" in project.run(calling("outbox:send"), code=2).stderr
