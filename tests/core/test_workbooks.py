"""Tests of the workbook writer, which read its output with other libraries."""

import errno
import io
import math
from zipfile import ZipFile

import openpyxl
import pandas as pd
import pytest
from tests import excel
from tests.tables import read_sheet_frame

from triway.common.errors import SaveError
from triway.common.progress import Cancelled, ignore_progress
from triway.project.sheet_metadata import SheetMetadata
from triway.reports import rows, workbook
from triway.reports.forms import FormField, write_form
from triway.reports.page import Page
from triway.tables import open_source


@pytest.fixture
def report_path(tmp_path):
    return tmp_path / "report.xlsx"


def round_trip_table(path, **columns):
    """Write `columns` as a table to `path`, and return the sheet as openpyxl reads it."""
    with workbook.create_workbook(path, "Made up", "") as book:
        book.add_table("Rows", pd.DataFrame(columns))
    return openpyxl.load_workbook(path)["Rows"]


def write_one_row_form(path, title, external_id, fields):
    ids, metadata = pd.DataFrame({"ID": [external_id]}), SheetMetadata("token", "Ann", round_number=1)
    write_form(path, "", metadata, title, "Fill in.", ids, fields, ids[[]], ignore_progress)


def test_a_table_over_the_row_limit_continues_on_another_sheet(report_path, monkeypatch):
    monkeypatch.setattr(workbook, "MAX_SHEET_ROWS", 4)
    with workbook.create_workbook(report_path, "Long", "") as book:
        book.add_table("Rows", pd.DataFrame({"n": range(5)}))
    assert read_sheet_frame(report_path, "Rows")["n"].tolist() == [0, 1, 2]
    assert read_sheet_frame(report_path, "Rows (2)")["n"].tolist() == [3, 4]


@pytest.mark.filterwarnings("ignore:The default load_merged_cells")
def test_every_cell_type_round_trips_across_chunks(report_path, monkeypatch):
    monkeypatch.setattr(rows, "CHUNK_CELL_COUNT", 10)
    frame = pd.DataFrame(
        {
            "Text": ["a & b", " padded ", "_x0041_", "{0} {", "line\nbreak", None, "李 " * 60],
            "Number": [0.1, -1e-9, 1e15, None, 3, 3, 2 / 3],
            "When": pd.to_datetime(["2027-01-02 03:04:05", None, *["1999-12-31 00:00:00"] * 5]),
            "Group": pd.Categorical(["Accepted", None, *["Deferred"] * 5]),
        }
    )
    with workbook.create_workbook(report_path, "Kinds", "") as book:
        book.add_table("Rows", frame)
        book.add_table("None", frame.iloc[:0])

    actual = pd.read_excel(report_path, engine="calamine")
    pd.testing.assert_frame_equal(actual, frame, check_dtype=False, check_categorical=False, rtol=1e-15)
    sheet = openpyxl.load_workbook(report_path)["Rows"]
    assert sheet["C2"].number_format == "yyyy-mm-dd hh:mm:ss"
    assert sheet.row_dimensions[8].height == 45
    assert openpyxl.load_workbook(report_path, read_only=True)["Rows"].calculate_dimension() == "A1:D8"


@pytest.mark.parametrize("text", ["=1+1", "{=A1}", "<r><t>x</t></r>", "http://example.invalid", "007", "#N/A"])
def test_text_stays_text_in_tables_and_pages(report_path, text):
    with workbook.create_workbook(report_path, text, "") as book:
        book.add_table("Rows", pd.DataFrame({text: [text]}))
        Page(book, "Page", text).add_key_values({text: text})
    table, page = openpyxl.load_workbook(report_path)
    for cell in (table["A1"], table["A2"], page["A1"], page["A3"], page["B3"]):
        assert cell.value == text
        assert cell.data_type == "s"
        assert cell.hyperlink is None


def test_infinities_and_early_dates_are_written_as_text(report_path):
    dates = pd.to_datetime(["1850-06-01", "1900-02-28", "1900-03-01"])
    assert list(round_trip_table(report_path, Ratio=[math.inf, -math.inf, 1.5], Born=dates).values)[1:] == [
        ("∞", "1850-06-01 00:00:00"),
        ("-∞", "1900-02-28 00:00:00"),
        (1.5, dates[2]),
    ]


def test_long_text_is_truncated_at_a_character_boundary(report_path):
    sheet = round_trip_table(report_path, Note=["😀" * 20_000, "x" * 40_000])
    assert sheet["A2"].value == "😀" * 16_383
    assert sheet["A3"].value == "x" * 32_767
    assert 400 < sheet.row_dimensions[2].height <= 409


def test_no_row_of_a_page_is_taller_than_excel_allows(report_path):
    with workbook.create_workbook(report_path, "Tall", "") as book:
        page = Page(book, "Page", "Tall")
        page.add_text("word " * 2000)
        page.add_key_values({"Note": "word " * 2000})
    heights = openpyxl.load_workbook(report_path)["Page"].row_dimensions
    assert [round(heights[row].height) for row in (3, 4)] == [409, 409]


def test_a_page_keeps_every_row_around_its_tables(report_path):
    with workbook.create_workbook(report_path, "Page", "") as book:
        page = Page(book, "Page", "Title")
        page.add_table(pd.DataFrame({"Round": ["First"], "Accepted": [3]}))
        page.add_key_values({"Places": 12})
    actual = [row[:2] for row in openpyxl.load_workbook(report_path)["Page"].values]
    assert actual[2:] == [("Round", "Accepted"), ("First", 3), (None, None), ("Places", 12)]


def test_a_form_preserves_choices_and_accepts_any_field_name(report_path):
    fields = {
        "Years\x0b": FormField("Years\x0b\uffff" + "😀" * 200, ["1-2", "3-5"], (1, 2)),
        "Test": FormField("From 0.", limits=(0, math.inf)),
        "Note": FormField("Optional."),
    }
    write_one_row_form(report_path, "Scores\x07", "007", fields)

    form, metadata = openpyxl.load_workbook(report_path)
    assert [cell.number_format for cell in form[5]] == ["General", "@", "General", "@"]
    assert [cell.coordinate for cell in form[5] if cell.protection.locked] == ["A5"]
    choices, number, _ = form.data_validations.dataValidation
    assert choices.formula1 == "Triway!$F$2:$F$3"
    assert choices.prompt == "Years  " + "😀" * 124
    assert [metadata["F2"].value, metadata["F3"].value] == ["1-2", "3-5"]
    assert number.formula1 == "0"
    assert open_source(report_path).read().get_ids("ID").tolist() == ["007"]


def test_progress_increases_and_cancelling_leaves_no_file(report_path, monkeypatch):
    monkeypatch.setattr(rows, "CHUNK_CELL_COUNT", 10)
    fractions = []

    def cancel_late(fraction):
        fractions.append(fraction)
        if fraction > 0.8:
            raise Cancelled

    def write_workbook():
        with workbook.create_workbook(report_path, "Long", "", cancel_late) as book:
            book.add_table("First", pd.DataFrame({"n": range(50)}))
            book.add_table("Second", pd.DataFrame({"n": range(50)}))

    with pytest.raises(Cancelled):
        write_workbook()
    assert fractions == sorted(set(fractions))
    assert len(fractions) > 5
    assert not list(report_path.parent.iterdir())


def test_a_full_disk_is_reported_and_keeps_the_previous_workbook(report_path, monkeypatch):
    def raise_disk_full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    round_trip_table(report_path, n=[1])
    monkeypatch.setattr(ZipFile, "write", raise_disk_full)
    with pytest.raises(SaveError, match="disk is full"):
        round_trip_table(report_path, n=[2])
    assert list(report_path.parent.iterdir()) == [report_path]
    assert read_sheet_frame(report_path, "Rows")["n"].tolist() == [1]


def test_line_feeds_past_excels_limit_become_spaces(report_path):
    note = "a\n" * 300 + "z"
    assert round_trip_table(report_path, Note=[note])["A2"].value == "a\n" * 253 + "a " * 47 + "z"
    with workbook.create_workbook(report_path, "Tall", "") as book:
        Page(book, "Page", "Tall").add_key_values({"Note": note})
    assert openpyxl.load_workbook(report_path)["Page"]["B3"].value.count("\n") == 253


def test_every_written_workbook_is_validated(report_path, workbook_faults):
    with workbook.create_workbook(report_path, "Made up", "") as book:
        book.add_sheet("Rows").write_formula(0, 0, "=1+1")
    assert workbook_faults.pop() == "xl/worksheets/sheet1.xml: a cell holds a formula"


@pytest.mark.parametrize(
    ("valid_xml", "invalid_xml", "message"),
    [
        ("Scores</t>", "\x0b</t>", "not well-formed"),
        ('name="Triway"', 'name="History"', "can't be named"),
        ('name="Triway"', f'name="{"x" * 32}"', "can't be named"),
        ("Scores</t>", "😀" * 16_384 + "</t>", "text is too long"),
        ("Scores</t>", "\n" * 254 + "</t>", "line feeds"),
        (' ht="21"', ' ht="813"', "too tall"),
        ("<v>7</v>", "<v>inf</v>", "not finite"),
        ('r="A5"', 'r="A4"', "out of order"),
        ('prompt="Hint"', f'prompt="{"x" * 256}"', "prompt is too long"),
        ("</mergeCells>", '<mergeCell ref="B2:B3"/></mergeCells>', "merged ranges overlap"),
        ('Target="styles.xml"', 'Target="gone.xml"', "not in the file"),
    ],
    ids=lambda text: ascii(text[:20]),
)
def test_validation_detects_an_invalid_workbook(report_path, valid_xml, invalid_xml, message):
    write_one_row_form(report_path, "Scores", 7, {"Test": FormField("Hint", limits=(0, 9))})
    with ZipFile(report_path) as original, ZipFile(changed := io.BytesIO(), "w") as copy:
        for name in original.namelist():
            copy.writestr(name, original.read(name).replace(valid_xml.encode(), invalid_xml.encode()))
    assert message in " ".join(excel.find_violations(changed))
