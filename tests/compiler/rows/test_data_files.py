import pytest

from flowc.rows.data_files import BadData, Fault, open_data

CLEAN = [{"id": "007", "ticket": "bill, café\nagain"}, {"id": "2", "ticket": 'a "b"'}]


def read(tmp_path, content, name="rows.csv", wanted=("ticket",)):
    path = tmp_path / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return list(open_data(path, wanted).rows())


@pytest.mark.parametrize(
    "content",
    [
        'id,ticket\n007,"bill, café\nagain"\n2,"a ""b"""\n',
        '\ufeffid;ticket\r\n007;"bill, café\r\nagain"\r\n;\r\n\r\n2;"a ""b"""',
        'id\tticket\r007\t"bill, café\ragain"\r2\ta "b"\r',
        'sep=|\nid|ticket\n007|"bill, café\nagain"\n2|a "b"\n',
        'Export, of Monday;\n;\nid;ticket;;\n007;"bill, café\nagain";;\n2;a "b"\n',
        'Ticket\n\n"id","ticket"\n"007","bill, café\nagain"\n"2","a ""b"""\n',
        'id, ticket\n007, "bill, café\nagain"\n2, a "b"\n',
    ],
    ids=["clean", "excel", "mac", "sep", "title", "title-like-a-column", "typed"],
)
def test_a_file_as_people_save_it_gives_the_same_rows(tmp_path, content):
    assert [row.cells for row in read(tmp_path, content)] == CLEAN


def test_lines_count_titles_empty_rows_and_breaks_in_cells(tmp_path):
    rows = read(tmp_path, 'Title\n\nid,ticket\n1,"a\nb"\n\n2,c\n')
    assert [row.line for row in rows] == [4, 7]


def test_one_column_is_never_split(tmp_path):
    rows = read(tmp_path, "ticket\na, b; c\nd, e; f\n")
    assert [row.cells["ticket"] for row in rows] == ["a, b; c", "d, e; f"]


def test_a_row_that_mentions_the_column_is_no_header(tmp_path):
    rows = read(tmp_path, "ticket\nfirst\nname, ticket, date are needed\nlast\n")
    assert len(rows) == 3


def test_a_comma_in_a_name_is_no_delimiter(tmp_path):
    rows = read(tmp_path, "Name, first;ticket\nAda;a, b, c\nBo;d\n")
    assert rows[1].cells == {"Name, first": "Bo", "ticket": "d"}


def test_no_column_is_lost_for_its_name(tmp_path):
    (row,) = read(tmp_path, ",ticket,note,note\n0,a,b,c\n")
    assert row.cells == {"column 1": "0", "ticket": "a", "note": "b", "note (4)": "c"}


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("rows.csv", "id,ticket\n1,a\n2,b, c\n", "has 3 cells"),
        ("rows.csv", "id,ticket\n1,a\nid,ticket\n", "repeats the header"),
        ("rows.jsonl", '{"a": 1}\n\n[1]\n', "not a JSON object"),
        ("rows.jsonl", '{"a": 1}\n\n{"a": NaN}\n', "no NaN"),
        ("rows.jsonl", '{"a": 1}\n\n{"a": 1, "a": 2}\n', "given twice"),
    ],
)
def test_a_row_that_cannot_be_read_is_a_fault(tmp_path, name, content, cause):
    fault = read(tmp_path, content, name)[-1]
    assert isinstance(fault, Fault) and fault.line == 3 and cause in fault.message


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("rows.csv", 'id,ticket\n1,a\n2,"b\n3,c\n', "rows.csv:3: a quoted cell"),
        ("rows.csv", "ticket\ncafé\n".encode("cp1252"), "not UTF-8"),
        ("rows.csv", "ticket\na\n".encode("utf-16-le"), "not UTF-8"),
        ("rows.csv", "\n,,\n", "is empty"),
        ("rows.xlsx", b"PK", "Save it as CSV"),
    ],
)
def test_a_file_that_cannot_be_read_names_the_cause(tmp_path, name, content, cause):
    with pytest.raises(BadData, match=cause):
        read(tmp_path, content, name)


def test_json_keeps_the_spelling_of_numbers(tmp_path):
    (row,) = read(tmp_path, '{"a": 1.10, "b": [2.50, "x"], "c": "d"}', "rows.jsonl")
    assert row.cells == {"a": "1.10", "b": '[2.50, "x"]', "c": "d"}
