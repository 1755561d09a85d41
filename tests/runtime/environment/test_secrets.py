import json
import random
from urllib.parse import quote

import pytest

from flowc.analysis.checks import connections
from flowc_runtime import events
from flowc_runtime.environment import secret_names, variables
from flowc_runtime.environment.secrets import Secrets
from flowc_runtime.environment.variables import Environment
from support.model_server import Say
from support.project import agent, graph

KEY, ODD = "sk-0123456789", 'pa"ss/wörd 1'
SECRETS = Secrets({"KEY": KEY, "LONGER": f"{KEY}-more", "ODD": ODD})


def test_a_secret_that_an_error_has_shortened_is_masked():
    key = "sk-live-Zq81mN0pLw7Rt5Yx3Vb9Cd2Ef4Gh6"
    secrets = Secrets({"STRIPE_KEY": key})
    assert secrets.mask(f"value='{key[:24]}...{key[-23:]}'") == "value='***...***'"
    assert secrets.mask(f"'https://a…{key[-9:]}'") == "'https://a…***'"
    assert secrets.mask("Keys start sk-live-abc...") == "Keys start sk-live-abc..."


def test_every_spelling_is_masked():
    text = f"{KEY}-more {ODD} {quote(ODD, safe='')} {json.dumps(ODD)}"
    assert SECRETS.mask(text) == '*** *** *** "***"'


@pytest.mark.parametrize("value", ["1", "true", "debug", "ollama", "not-needed", ""])
def test_a_trivial_value_garbles_nothing(value):
    text = "1 true debug ollama not-needed"
    assert Secrets({"X": value}).mask(text) == Secrets({"X": value}).hide(text) == text


@pytest.mark.parametrize("name", ["PGPASSWORD", "DB_PASS", "MY_TOKEN", "url.password"])
def test_a_short_password_is_masked(name):
    secrets = Secrets({name: "sesame", "MAX_TOKENS": "4096", "BYPASS": "true"})
    assert secrets.mask("open sesame, 4096, true") == "open ***, 4096, true"


def test_hiding_is_reversible_whatever_the_text():
    placeholder = SECRETS.hide(KEY)
    parts = [
        KEY,
        ODD,
        json.dumps(ODD),
        quote(ODD),
        placeholder,
        "${secret:",
        ":",
        "}",
        "$",
    ]
    dice = random.Random(1)
    for _ in range(500):
        value = "".join(dice.choices(parts, k=5))
        text = json.dumps([value], ensure_ascii=dice.random() < 0.5)
        hidden = SECRETS.hide(text)
        assert KEY not in hidden and "rd 1" not in hidden and json.loads(hidden)
        assert SECRETS.reveal(hidden) == text


def test_a_placeholder_follows_its_name():
    hidden = SECRETS.hide(json.dumps(KEY))
    assert json.loads(Secrets({"KEY": ODD}).reveal(hidden)) == ODD
    assert Secrets().reveal(hidden) == hidden


def test_nested_values_are_masked_in_a_copy():
    heard, value = [], {"list": [{KEY: (1, f"a {KEY}")}]}
    SECRETS.masking(heard.append)(events.Output("A", "A#1", value))
    assert heard[0].value == {"list": [{"***": (1, "a ***")}]}
    assert KEY in value["list"][0]


@pytest.mark.parametrize("size", range(1, 9))
def test_a_secret_split_across_deltas(size):
    heard, text = [], f"use {KEY} as keys"
    listener = SECRETS.masking(heard.append)
    for start in range(0, len(text), size):
        for place in "AB":
            listener(events.TextDelta(place, place, text[start : start + size]))
    listener(events.ModelReplied("A", "A", "m", "stop", 1, 1, ""))
    assert "".join(e.text for e in heard[:-1] if e.place == "A") == "use *** as keys"


def masked(monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    return Environment().all_secrets().mask(f"<{value}>")


@pytest.mark.parametrize(
    "name, value",
    [
        ("CRM_API_KEY", KEY),
        ("crm_apikey", "onlyletters"),
        ("STRIPE_KEY", KEY),
        ("GITHUB_TOKEN", f"{KEY}\n{KEY}"),
        ("CLIENT_SECRET", "/starts+like/a/path"),
        ("PGPASSWORD", "123456"),
        ("MYSQL_PWD", "sesame"),
        ("SECRET_KEY", "supersecret"),
        ("OPENAI_API_KEY_2", KEY * 2),
        ("AWS_BEARER_TOKEN_BEDROCK", KEY * 2),
    ],
)
def test_a_variable_named_as_a_secret_is_one(monkeypatch, name, value):
    assert masked(monkeypatch, name, value) == "<***>"


@pytest.mark.parametrize(
    "name, value",
    [
        ("SSH_KEY_PATH", "keys/deploy_ed25519.pem"),
        ("SSH_KEY", __file__),
        ("TOKEN_URL", "https://id.example.com/oauth2/token"),
        ("TOKENIZERS_PARALLELISM", "false"),
        ("USE_TOKEN", "False"),
        ("MAX_TOKEN", "4096"),
        ("MAX_TOKEN", "1000000"),
        ("MONKEY", "curious-george-2"),
        ("BYPASS", "localhost:8080"),
        ("SORT_KEY", "created_at"),
        ("JIRA_PROJECT_KEY", "PLATFORM"),
        ("STRIPE_PUBLISHABLE_KEY", "pk_test_01234567890123456789"),
        ("POSTGRES_PASSWORD", "postgres"),
        ("OLDPWD", "/gone/folder"),
    ],
)
def test_a_setting_is_left_alone(monkeypatch, name, value):
    assert masked(monkeypatch, name, value) == f"<{value}>"


def test_credentials_in_any_variables_url(monkeypatch):
    said = masked(monkeypatch, "DATABASE_URL", "postgres://app:hunter2@db/app")
    assert said == "<postgres://***@db/app>"


@pytest.mark.parametrize(
    "arguments",
    [
        ["--token", KEY],
        [f"--api-key={KEY}"],
        ["-e", f"GITHUB_TOKEN={KEY}"],
        [f"--env=GITHUB_TOKEN={KEY}"],
        ["--header", f"Authorization: Bearer {KEY}"],
        ["--header", f"X-Api-Key:{KEY}"],
    ],
)
def test_a_secret_among_a_servers_arguments(arguments):
    environment = Environment()
    environment.note_arguments([*arguments, "--repository", "my-project"], "args")
    assert environment.all_secrets().mask(f"{KEY} my-project") == "*** my-project"


def test_a_placeholder_has_the_name_that_the_spec_uses():
    secrets = Secrets({"MINE": KEY}, {"ALIAS_KEY": KEY})
    assert Secrets({"MINE": KEY}).reveal(secrets.hide(KEY)) == KEY


def test_a_stored_placeholder_opens_though_its_value_is_no_longer_masked():
    assert Secrets({"PASS": "postgres"}).reveal("${secret:PASS:json}") == "postgres"


def test_each_of_many_secrets_is_found_wherever_it_stands():
    dice = random.Random(1)
    values = {f"S{n}": dice.randbytes(4 + n % 12).hex() for n in range(100)}
    secrets = Secrets(values)
    for value in values.values():
        for lead in range(20):
            assert secrets.mask("x" * lead + value) == "x" * lead + "***"
        assert secrets.mask(f"{value[:-1]} " * 3) == f"{value[:-1]} " * 3


def test_a_key_that_a_tool_quotes_goes_nowhere(project):
    project.write(
        "crm.py",
        """
        import os
        def find():
            raise KeyError(os.environ["CRM_API_KEY"])
        """,
    )
    project.model.script = lambda r: "sorry" if r.results else Say(calls=[("find", {})])
    spec, key = graph([agent("A", plugins=["crm:find"])]), "a\\b'c\"-0123456789"
    project.run(spec, "--run-id", "r", "--events", "log", env={"CRM_API_KEY": key})
    project.flowc("report", "r")
    assert project.model.requests[-1].results == ["Error: KeyError: '***'"]
    for file in project.folder.rglob("*"):
        assert file.is_dir() or b"0123456789" not in file.read_bytes()


def test_the_compiler_and_the_runtime_agree():
    assert connections.SECRET_NAME == secret_names.SECRET_NAME
    assert connections.VARIABLE == variables.VARIABLE


@pytest.mark.parametrize(
    "name, value, code",
    [
        ("GITHUB_TOKEN", "x" * 16, 2),
        ("X-Api-Key", "${GIVEN:-0123456789abcdef}", 2),
        ("GITHUB_TOKEN", "x" * 15, 0),
        ("GITHUB_TOKEN", "${A_VARIABLE_WITH_A_LONG_NAME}", 0),
        ("SSH_KEY_PATH", "/home/someone/.ssh/id_rsa", 0),
    ],
)
def test_a_literal_secret_is_never_committed(project, name, value, code):
    stdio = {"command": "x", "env": {name: value}}
    http = {"transport": "http", "url": "http://x", "headers": {name: value}}
    for server in (stdio, http):
        spec = graph(
            [agent("A", mcpServers=["m"])], mcpServers=[{"name": "m", **server}]
        )
        done = project.flowc("check", project.write("job.yaml", spec), code=code)
        assert ("literal-secret" in done.stdout + done.stderr) == bool(code)
