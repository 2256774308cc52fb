import pytest

from fastaeg.errors import TableError
from fastaeg.studies.table import MAX_BYTES, MAX_LINE_CHARACTERS, MAX_ROWS, Table


def read(path):
    table = Table(path, lambda cells: 0)
    return table.header, list(table.rows())


def test_rows_are_numbered_as_in_a_spreadsheet(write):
    path = write('Title;;\n\na;b;c\n"two\nlines";1,5;2,5\n\nx;3\ny;4;5\n')
    assert read(path) == (
        ["a", "b", "c"],
        [(4, ["two\nlines", "1,5", "2,5"]), (6, ["x", "3", ""]), (7, ["y", "4", "5"])],
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("a,b\n,\n", "no rows below"),
        ('a,b\nx,1\n"y,2\nz,3\n', "row 3 has a misplaced quote"),
        ("a,b\né,1\n".encode("cp1252"), "not UTF-8.*CSV UTF-8"),
        ("a,b\nx,1\n".encode("utf-16"), "CSV UTF-8"),
        ("a,b\nx,1\n".encode("utf-16-le"), "CSV UTF-8"),
        (b"PK\x03\x04rest", "workbook.*CSV UTF-8"),
        pytest.param("\n" * (MAX_ROWS + 1), "over the limit", id="rows"),
        pytest.param("," * (MAX_LINE_CHARACTERS + 1), "line 1 is over", id="line"),
    ],
)
def test_refusals(write, content, message):
    with pytest.raises(TableError, match=message):
        read(write(content))


def test_missing_and_huge_files(tmp_path):
    path = tmp_path / "big.csv"
    with pytest.raises(TableError, match="cannot read"):
        read(path)
    with path.open("wb") as file:
        file.truncate(MAX_BYTES + 1)
    with pytest.raises(TableError, match="over the limit"):
        read(path)
