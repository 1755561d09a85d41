import os
from datetime import date
from decimal import Decimal
from typing import Literal

import pytest
from pydantic import Field

from flowc_runtime import Record, SetupError
from flowc_runtime.cli.flags import Flags
from flowc_runtime.cli.inputs import read_inputs, samples
from flowc_runtime.cli.streams import load_env
from support.project import graph


class Inputs(Record):
    from_: str = Field(alias="from")
    size: Literal["1", "true"] = "1"
    count: int = Field(default=1, ge=1)
    tags: list[str] = Field(default=[])


def read(files=(), **given):
    return read_inputs(Inputs, Flags(inputs=tuple(given.items()), input_files=files))


def test_text_is_taken_as_it_is_and_the_rest_as_json():
    given = {"from": '"1.10"', "size": "true", "count": "3", "tags": '["a"]'}
    assert read(**given) == {
        "from": '"1.10"',
        "size": "true",
        "count": 3,
        "tags": ["a"],
    }


def test_decimals_keep_their_digits_and_null_is_a_word_except_for_text():
    class Typed(Record):
        sums: list[Decimal]
        fee: Decimal
        day: date | None
        nick: str | None

    given = {
        "sums": "[0.10]",
        "fee": "12345678901234567.89",
        "day": "null",
        "nick": "null",
    }
    assert read_inputs(Typed, Flags(inputs=tuple(given.items()))) == given | {
        "sums": ["0.10"],
        "day": None,
    }


def test_every_fault_is_named_together():
    with pytest.raises(SetupError) as raised:
        read(sise="1", count="three", tags="[1]", size="2")
    assert sorted(str(raised.value).splitlines()) == [
        "input count: 'three' is not JSON; expected integer",
        "input from: it is missing; give it with --input from=<text>",
        "input sise: there is no such input; did you mean size?",
        "input size: Input should be '1' or 'true'",
        "input tags[0]: Input should be a valid string",
    ]


def test_files_as_editors_save_them(project):
    saved = {"from": "é\r\nb\r\n", "size": "true\r\n", "tags": '[\r\n"a"]\r\n'}
    files = [
        (n, project.write(n, text.encode("utf-8-sig"))) for n, text in saved.items()
    ]
    assert read(files) == {"from": "é\nb\n", "size": "true", "tags": ["a"]}


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_other_encodings_are_refused(project, encoding):
    with pytest.raises(SetupError, match="input from: x is not UTF-8"):
        read([("from", project.write("x", "café".encode(encoding)))])
    project.write(".env", "NAME=café".encode(encoding))
    with pytest.raises(SetupError, match=".env is not UTF-8"):
        load_env()


def test_an_env_file_with_a_null_character(project):
    project.write(".env", b"NAME=a\0b")
    with pytest.raises(SetupError, match="what no variable can"):
        load_env()


def test_a_missing_file(project):
    with pytest.raises(
        SetupError, match="^input from: cannot read x: No such file[^\n]*$"
    ):
        read([("from", "x")])


def test_a_demo_makes_up_only_what_is_required_and_missing():
    assert samples(Inputs, Flags()) == {"from": "[demo] from"}
    assert samples(Inputs, Flags(inputs=(("from", "me"),))) == {}


def test_dotenv_as_people_write_it(project):
    lines = [
        "export T_A='x y'",
        "# note",
        'T_B="p$ss${T_A}" # why',
        "T_C=a#b",
        "T_SET=file",
        "T_C=b#c",
    ]
    project.write(".env", "\r\n".join(lines).encode("utf-8-sig"))
    os.environ["T_SET"] = ""
    load_env()
    values = [os.environ[f"T_{name}"] for name in ("A", "B", "C", "SET")]
    assert values == ["x y", "p$ss${T_A}", "b#c", ""]


def test_a_broken_dotenv_line_is_placed_but_not_shown(project):
    project.write(".env", 'T_A=1\n\nT_KEY="hunter2\n')
    with pytest.raises(SetupError, match=r"^\.env:3: ") as raised:
        load_env()
    assert "hunter2" not in str(raised.value)


def test_a_folder_named_dotenv_is_passed_over(project):
    project.write(".env/pyvenv.cfg", "T_A=1")
    load_env()
    assert "T_A" not in os.environ


def test_an_input_that_python_cannot_name_is_known_by_the_specs_name(project):
    spec = graph("A", inputs={"class": "string"}, output="{{ inputs.class }}")
    assert project.output(spec, "--demo") == "[demo] class"
    project.flowc("build", "job.yaml")
    shown = project.call("python", "job_flow.py", "--help").stdout
    assert shown.splitlines()[-1].strip() == "class=<text>"
