"""`File` itself: what it accepts, and what its JSON can reach."""

import zlib

import pytest

from flowc_runtime.core.attachments import PAGE_TOKENS, file_tokens
from flowc_runtime.definitions.files import MAX_FILE_BYTES, File, FileContents
from flowc_runtime.definitions.validation import InvalidAnswer, validate
from flowc_runtime.definitions.values import plain
from support.sample_files import PNG, SCAN


@pytest.mark.parametrize(
    "name, data, media_type",
    [
        ("photo.JPG", PNG, "image/png"),
        ("scan", b"%PDF-1.7", "application/pdf"),
        ("rows.csv", b"\xef\xbb\xbfa,b\r\n", "text/csv"),
        ("README", "Жизнь".encode(), "text/plain"),
        ("marked", b"\xef\xbb\xbf%PDF-1.4", "application/pdf"),
        ("late.pdf", b"Warning: x\r\n%PDF-1.4\n\xff", "application/pdf"),
        ("dot", b"GIF89a\1\0\1\0", "image/gif"),
        ("gif.txt", b"GIF89a is a format", "text/plain"),
        ("pdf.txt", b"%PDF- starts a PDF", "text/plain"),
        ("empty.txt", b"", "text/plain"),
    ],
)
def test_the_kind_comes_from_the_content(tmp_path, name, data, media_type):
    (tmp_path / name).write_bytes(data)
    assert File.read(tmp_path / name) == File(data, media_type, name)


@pytest.mark.parametrize(
    "name, data, reason",
    [
        ("a.docx", b"PK\3\4\0", "a.docx is no image, PDF or UTF-8 text"),
        ("a.png", b"<html>", "a.png is damaged"),
        ("a.txt", "é".encode("utf-16"), "save it as UTF-8"),
        ("a.png", None, "a.png is larger than 20 MB"),
    ],
)
def test_what_is_refused(tmp_path, name, data, reason):
    (tmp_path / name).write_bytes(data or PNG + bytes(MAX_FILE_BYTES))
    with pytest.raises(ValueError, match=reason):
        File.read(tmp_path / name)


def test_json_reaches_no_path_and_no_other_runs_bytes(tmp_path):
    (path := tmp_path / "scan.png").write_bytes(PNG)
    with FileContents().in_use():
        reference = plain(SCAN)
        assert validate(File, reference) == SCAN and "data" not in reference
    with FileContents().in_use():
        assert validate(File, SCAN.inline()) == SCAN
        for data in (reference, str(path), {"path": str(path)}):
            with pytest.raises(InvalidAnswer, match="a path is never read"):
                validate(File, data)


def test_a_pdfs_pages_are_counted_in_compressed_streams_too():
    packed = zlib.compress(b"<</Type/Pages>><</Type/Page>><</Type /Page>>")
    pdf = b"%PDF-1.5 <</Type/Page>> <</Type/ObjStm/N 3>>\nstream\r\n" + packed
    assert file_tokens(File(pdf, "application/pdf"), len) == 3 * PAGE_TOKENS
