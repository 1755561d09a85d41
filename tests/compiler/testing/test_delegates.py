from support.model_server import Say
from support.project import speaker

INNER = {
    "workflowType": "Sequential",
    "inputs": {"days": "integer", "customer": "integer"},
    "agents": [{"name": "Rater"}],
}
SPEC = {
    "workflowType": "Sequential",
    "task": "Plan.",
    "agents": [
        {"name": "Boss", "delegates": ["Analyst", "Risk"]},
        {"name": "Analyst", "output": {"risk": "integer"}},
    ],
    "steps": [{"name": "Risk", "workflow": "risk.yaml", "with": {"customer": 17}}],
}


def test_a_case_says_whom_an_agent_asks(project, check):
    project.write("risk.yaml", INNER)
    answers = [{"Boss": {"$ask": "Analyst"}}, {"Analyst": {"risk": 7}}, {"Boss": "ok"}]
    holds = ["Analyst.risk == 7", "visits.Risk == 0"]
    expect = {"steps": ["Boss", "Boss/Analyst"], "assert": holds}
    printed = check(SPEC, {"answers": answers, "expect": expect})
    assert "No case took:\n    Boss -> Risk\n" in printed
    assert "never used by Analyst" in check(SPEC, {"answers": answers[1:]}, code=1)
    lacking = [{"Boss": {"$ask": "Risk"}}]
    assert "days" in check(SPEC, {"answers": lacking}, code=1)
    whole = [{"Boss": {"$ask": "Risk", "days": 4}}, {"Risk": "low"}, {"Boss": "ok"}]
    check(SPEC, {"answers": whole})


def test_a_recorded_run_becomes_a_case(project):
    def script(request):
        if speaker(request) != "Boss":
            return {"risk": 7} if speaker(request) == "Analyst" else "low"
        calls = [("ask_Analyst", {"request": "Rate."}), ("ask_Risk", {"days": 4})]
        return "ok" if request.results else Say(calls=calls)

    project.write("risk.yaml", INNER)
    project.model.script = script
    agents = [a | {"instructions": f"You are <{a['name']}>."} for a in SPEC["agents"]]
    project.run(SPEC | {"agents": agents}, "--run-id", "r")
    project.flowc("test", "job.yaml", "--from-run", "r")
    written = project.read("job.test.yaml")
    assert "request: Rate." in written and "Risk/Rater: low" in written
