import csv

import pytest

from flowc.ir.scalars import SCALARS
from flowc.ir.types import Enum
from flowc.rows.cells import BadCell, Column, Notation
from flowc.rows.data_files import open_data


@pytest.fixture
def read(tmp_path):
    def values(kind, *cells, delimiter=",", mark=None, order=None):
        with (tmp_path / "rows.csv").open("w", encoding="utf-8", newline="") as file:
            rows = [("id", "x"), *enumerate(cells)]
            csv.writer(file, delimiter=delimiter).writerows(rows)
        data = open_data(tmp_path / "rows.csv", ["x"])
        notation = Notation(mark, order, ("mark {}", "order {}"))
        column = Column(data, "x", SCALARS.get(kind, kind), notation)
        return [column.value(row.cells["x"]) for row in data.rows()]

    return values


@pytest.mark.parametrize(
    ("kind", "value", "cells"),
    [
        ("number", 1234.5, ["1234.5", " 1234,5", "1,234.50", "1.234,5", "1 234,5"]),
        ("number", 1234.5, ["1'234.5", "1\u202f234,5", "1.2345e3", "+1,2345E+03"]),
        ("number", -0.125, ["-0.125", "−0,125", "-.125"]),
        ("integer", 1234567, ["1234567", "1,234,567", "1.234.567", "1234567.0"]),
        ("boolean", True, ["true", "TRUE", " Yes", "1"]),
        ("boolean", False, ["false", "N", "0"]),
        ("decimal", "1234.50", ["1234.50", "1.234,50"]),
        ("date", "2026-03-31", ["2026-03-31", "2026/3/31", "31.03.2026", "3/31/2026"]),
        ("date", "2026-03-02", ["2 Mar 2026", "March 2nd, 2026", "02-Mar-2026"]),
        ("date", "2026-03-02", ["20260302", "2026-03-02 00:00:00"]),
        ("datetime", "2026-03-31T00:05:00", ["2026-03-31 0:05", "3/31/2026 12:05 AM"]),
        ("datetime", "2026-03-31T14:30:00+00:00", ["2026-03-31T14:30:00Z"]),
        ("datetime", "2026-03-31T14:30:00+02:00", ["31.03.2026 14:30 +0200"]),
        ("string", " 007", [" 007"]),
        (Enum(("billing", "other")), "billing", ["billing", " Billing "]),
        (Enum((1, 2)), 2, ["2", "2.0"]),
    ],
)
def test_spellings_of_one_value(read, kind, value, cells):
    for cell in cells:
        (found,) = read(kind, cell)
        assert (found, type(found)) == (value, type(value)), cell


def test_other_cells_or_the_user_settle_two_readings(read):
    assert read("number", "1,234", "2,5") == [1.234, 2.5]
    assert read("number", "1,234", "2.5") == [1234, 2.5]
    assert read("number", "1.234", "2,5", delimiter=";") == [1234, 2.5]
    assert read("number", "1.234") == [1.234]
    assert read("number", "1,234", mark=".") == [1234]
    assert read("date", "01/02/2026", "31/03/2026")[0] == "2026-02-01"
    assert read("date", "01/02/2026", order="mdy") == ["2026-01-02"]


@pytest.mark.parametrize(
    ("kind", "cells", "how", "said"),
    [
        ("number", ["1,234"], {}, r"1234 \(mark \.\) or 1\.234 \(mark ,\)"),
        ("number", ["1.234"], {"delimiter": ";"}, "may be"),
        ("number", ["1.234", "2,5", "2.5"], {}, "may be"),
        ("integer", ["1.000"], {}, "may be"),
        ("number", ["2,5"], {"mark": "."}, "does not fit mark"),
        ("number", ["12%"], {}, "not a number"),
        ("number", ["nan"], {}, "not a number"),
        ("number", ["1e999"], {}, "too large"),
        ("integer", ["1.5"], {}, "not an integer"),
        ("integer", ["1.23457E+15"], {}, "lost digits"),
        ("date", ["01/02/2026"], {}, r"2026-02-01 \(order dmy\) or 2026-01-02"),
        ("date", ["31/03/26"], {}, "not a date"),
        ("date", ["2026-02-30"], {}, "not a date"),
        ("date", ["2026-03-31 14:30"], {}, "not a date"),
        ("date", ["46112"], {}, "not a date"),
        ("boolean", ["maybe"], {}, "true or false"),
        (Enum(("billing", "other")), ["biling"], {}, "Did you mean `billing`"),
    ],
)
def test_nothing_is_guessed(read, kind, cells, how, said):
    with pytest.raises(BadCell, match=said):
        read(kind, *cells, **how)


def test_a_decimal_comma_in_another_column_puts_a_point_in_doubt(tmp_path):
    (tmp_path / "rows.tsv").write_text("price\ttotal\n2,50\t1.250\n")
    data = open_data(tmp_path / "rows.tsv", ["total"])
    notation = Notation(None, None, ("mark {}", "order {}"))
    with pytest.raises(BadCell, match="may be 1.250 .* or 1250"):
        Column(data, "total", SCALARS["decimal"], notation).value("1.250")
