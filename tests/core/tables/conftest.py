import pytest
import xlsxwriter

from triway.tables import ReadOptions, open_source


@pytest.fixture
def read_content(tmp_path):
    """Return a function that writes `content` (text or bytes) to the file `name` and reads it as a table."""

    def read_content(content, name="table.csv", **options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode("utf_8_sig"))
        return open_source(path).read(ReadOptions(**options))

    return read_content


@pytest.fixture
def write_workbook(tmp_path):
    """Return a function that writes `sheets` of rows to a workbook, and calls `customize` before closing it."""

    def write_workbook(customize=None, **sheets):
        path = tmp_path / "table.xlsx"
        with xlsxwriter.Workbook(path, {"default_date_format": "dd/mm/yyyy"}) as book:
            for name, rows in sheets.items():
                sheet = book.add_worksheet(name)
                for index, row in enumerate(rows):
                    sheet.write_row(index, 0, row)
            if customize:
                customize(book, sheet)
        return path

    return write_workbook
