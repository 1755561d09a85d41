import pytest

from flowc.report import requests
from support.browser import CHROMIUM, Browser
from support.model_server import Say
from support.project import agent, graph
from support.reports import report, requests_on
from support.sample_specs import MAGENTIC, ledger

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="no chromium is on PATH")

MARKUP = '</pre></title></svg></script><img src=x onerror="document.body.remove()">'
NAMES = ".step .name b"
LONG = "Senior compliance reviewer for cross-border payments"


@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    with Browser(tmp_path_factory.mktemp("profile")) as browser:
        yield browser


@pytest.fixture
def browser(chromium):
    yield chromium
    assert not chromium.errors


def show(browser, project, *run, **how):
    page = report(project, *run, **how)
    browser.open(project.folder / "run-r1.html")
    return page


def visible(browser, selector=NAMES):
    found = browser.each(selector, "e.checkVisibility() && e.textContent")
    return [text for text in found if text]


@pytest.fixture
def items(browser, project):
    """Two sub-workflows of two items each, which use more tokens the later they are."""
    scorer = agent(LONG, output={"score": "integer"}, prompt="Rate {{ task }}.")
    project.write("inner.yaml", graph([scorer]))
    steps = [
        {"name": name, "workflow": "inner.yaml", "forEach": f"inputs.{name.lower()}"}
        for name in ("First", "Second")
    ]
    inputs = {"first": ["string"], "second": ["string"], "note": "string"}
    spec = graph([], "First>Second", steps=steps, inputs=inputs, output="done")
    spec["prices"] = {"m": {"input": 1, "output": 1}}

    def script(request):
        number = int(request.text[-2])
        return Say(f'{{"score": {number}}}', usage=(10**number, 5))

    given = 'first=["1", "2"]', 'second=["3", "4"]', "note=a needle (a+b)"
    args = [word for each in given for word in ("--input", each)]
    show(browser, project, spec, script, args=[*args, "--model", "m"])


def test_text_stays_text_and_the_policy_admits_only_our_own(chromium, project):
    page = report(project, graph([agent(MARKUP, prompt=MARKUP)], name=MARKUP), MARKUP)
    stranger = "<script>document.body.remove()</script></body>"
    project.write("page.html", page.replace("</body>", stranger).encode())
    chromium.open(project.folder / "page.html", fragment="#step-1")
    assert visible(chromium, ".step pre").count(MARKUP) == 2
    chromium.type("#filter", "<img src")
    assert chromium.each("mark") and not chromium.each("img")
    (refused,) = chromium.errors
    assert "script-src" in refused


def test_names_and_numbers_are_whole_at_any_width(browser, items):
    fits = (
        "e.checkVisibility() && e.scrollWidth <= e.clientWidth + 1 && "
        "e.getBoundingClientRect().right <= e.closest('.card').getBoundingClientRect().right"
    )
    for width in (390, 900, 1100, 1400):
        browser.resize(width)
        assert all(
            browser.each(f"{NAMES}, .step .number, td:not(:nth-child(3))", fits)
        ), width
        assert min(browser.each(".name", "e.clientWidth")) > 90
        assert browser.run("document.documentElement.scrollWidth") <= width


def test_search_finds_a_field_with_its_value_under_its_own_parents(browser, items):
    for query in ("score 4", "Score: 4", '"score": 4'):
        browser.type("#filter", query)
        assert visible(browser) == ["Second", "item 2", LONG]
        assert browser.each("#count") == ["3 matches"]
    for _ in range(3):
        browser.press_enter()
    assert browser.each("#count") == ["3 of 3"]
    assert visible(browser, "mark.current") == ["score", "4"]
    browser.type("#filter", "Rate 3.")
    assert visible(browser) == ["Second", "item 1", LONG]
    assert visible(browser, ".hits") == ["1 found"]


def test_search_marks_the_top_of_the_page_and_leaves_no_trace(browser, items):
    before = browser.each("pre")
    browser.type("#filter", "needle (a+b)")
    assert visible(browser, ".outcome mark") == ["needle (a+b)"]
    assert browser.each("#count") == ["1 match"] and not visible(browser)
    browser.type("#filter", "e")
    browser.click("#previous")
    browser.type("#filter", " ")
    assert not browser.each("mark") and browser.each("pre") == before
    assert len(visible(browser)) == 10


def test_rows_are_sorted_among_their_siblings(browser, items):
    in_order = visible(browser)
    inside = ["item 2", LONG, "item 1", LONG]
    for key in ("tokens", "cost"):
        browser.click(f"[data-sort={key}]")
        assert visible(browser) == ["Second", *inside, "First", *inside]
        assert browser.each("td a") == [f"Second/{LONG}", f"First/{LONG}"]
        browser.click("[data-sort=order]")
        assert visible(browser) == in_order


def test_the_slowest_step_sorts_first(browser, project):
    show(browser, project, graph("ABC", "A>B B>C"), "a", "b", "c")
    browser.click(".timeline [data-sort=time]")
    times = browser.each(".timeline [data-time]", "Number(e.dataset.time)")
    assert times == sorted(times, reverse=True) and len(set(times)) == 3


def test_a_long_runs_requests_are_laid_out_by_the_script(browser, project, monkeypatch):
    odd = f"one\n\n{MARKUP}\n\n\x1b\x9b=two"
    replies = "facts", "plan", ledger("A"), odd, ledger("B"), "b"
    written = show(browser, project, MAGENTIC, *replies, ledger("A", done=True), "end")
    browser.type("#filter", "=two")
    count = browser.each("#count")
    monkeypatch.setattr(requests, "MOST_WRITTEN_OUT", 0)
    assert not any(requests_on(show(browser, project)))
    browser.type("#filter", "=two")
    assert browser.each("#count") == count == ["5 matches"]
    browser.click("#previous")
    assert visible(browser, ".request mark.current") == ["two"]
    browser.type("#filter", " ")
    browser.click("#toggle")
    parts = "[...e.querySelectorAll('.block')].map((b) => [b.children[0].textContent.trim(), b.children[1].textContent])"
    assert browser.each(".request", parts) == requests_on(written)
