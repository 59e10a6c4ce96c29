"""Workbooks, encodings, unreadable files and size limits."""

import io
from datetime import date
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

import openpyxl
import pandas as pd
import pytest

from triway.common.errors import InputError
from triway.common.progress import Cancelled
from triway.tables import ENCODINGS, ReadOptions, SavedReadOptions, limits, open_source, read_table

ROWS = [["ID", "Score"], ["C1", 5], ["C2", 6]]
EXPECTED_COLUMNS = {"ID": ["C1", "C2"], "Score": [5, 6]}
WORKBOOK_DIRECTORY = Path(__file__).parent / "workbooks"
"""Holds a made-up table, saved by LibreOffice in each format."""
OLE_HEADER = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(504)


def get_rows(table):
    return table.frame.astype(object).where(table.frame.notna(), None).to_numpy().tolist()


def build_zip(parts):
    buffer = io.BytesIO()
    with ZipFile(buffer, "w", ZIP_DEFLATED) as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def rewrite_sheet_xml(path, transform):
    """Return the workbook at `path` with `transform` applied to the XML of its first sheet."""
    with ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    name = "xl/worksheets/sheet1.xml"
    return build_zip(parts | {name: transform(parts[name])})


def test_the_sheet_with_the_table_is_proposed(write_workbook):
    def hide_sheet(book, sheet):
        sheet.hide()

    instructions = [["Step", "What to do"], *[[step, "Fill in the scores"] for step in range(20)]]
    source = open_source(write_workbook(hide_sheet, Instructions=instructions, Empty=[], Data=ROWS, Old=ROWS * 30))
    assert source.sheets == ("Instructions", "Empty", "Data", "Old")
    assert source.read().sheet == "Data"
    assert source.read().frame.to_dict("list") == EXPECTED_COLUMNS
    assert source.read(ReadOptions(sheet="old", header_row=1)).sheet == "Old"
    for sheet, message in (("Empty", "is empty"), ("Gone", 'It has "Instructions"')):
        with pytest.raises(InputError, match=message):
            source.read(ReadOptions(sheet=sheet))


def test_merged_header_is_joined_and_title_and_average_are_excluded(write_workbook):
    def merge_cells(book, sheet):
        for cells, text in {
            "A1:D1": "Intake",
            "A3:A4": "Name",
            "B3:B4": "Team",
            "C3:D3": "Test",
            "B5:B6": "Red",
        }.items():
            sheet.merge_range(cells, text)

    rows = [[], [], [], ["", "", "A", "B"], ["Ann", "", 1, 2], ["Bo", "", 3, 4], ["Average", "", 2, 3]]
    table = open_source(write_workbook(merge_cells, Data=rows)).read()
    assert table.frame.to_dict("list") == {
        "Name": ["Ann", "Bo"],
        "Team": ["Red", "Red"],
        "Test A": [1, 3],
        "Test B": [2, 4],
    }
    assert table.header_rows == (3, 4)
    assert [row.row_number for row in table.excluded_rows] == [1, 7]


@pytest.mark.parametrize("ids", [["C1"], ["C1", "C2", "C3"], [17, 4, 230], ["Ann Lee", "Bo"], ["Row 2", "Row 9"]])
def test_blank_score_sheet_keeps_its_header_and_ids(write_workbook, ids):
    rows = [
        ["Round 2"],
        ["Type a score beside each ID."],
        ["ID", "Test", "Note"],
        *[[external_id] for external_id in ids],
    ]
    table = open_source(write_workbook(Scores=rows)).read()
    assert list(table.frame) == ["ID", "Test", "Note"]
    assert table.get_ids("ID").tolist() == list(map(str, ids))


@pytest.mark.parametrize("distant_address", [None, "XFD1048576", "ALL90000", "XFD5"])
def test_cell_formats_apply_despite_a_distant_cell(write_workbook, distant_address):
    def write_cells(book, sheet):
        for row in (3, 4):
            sheet.write(row, 1, row + 4, book.add_format({"num_format": "000"}))
            sheet.write(row, 2, 0.85, book.add_format({"num_format": "0.0%"}))
        sheet.write_formula("D5", "=1/0", None, "#DIV/0!")
        if distant_address:
            sheet.write(distant_address, "x")

    rows = [[], [], ["", "ID", "Share", "Score", "Day", "Met"]]
    rows += [["", "", "", "72", date(2024, 1, 31), True], ["", "", "", "", "01 Feb 2024", False]]
    table = open_source(write_workbook(write_cells, Data=rows)).read()
    assert get_rows(table) == [
        ["007", 0.85, 72, pd.Timestamp("2024-01-31"), "TRUE"],
        ["008", 0.85, None, pd.Timestamp("2024-02-01"), "FALSE"],
    ]
    assert [column.is_percent for column in table.columns] == [False, True, False, False, False]
    assert [(cell.address, cell.text) for cell in table.unparsed_cells] == [("D5", "#DIV/0!")]


def test_formulas_that_were_never_calculated_are_not_zero(write_workbook, tmp_path):
    rows = [*ROWS, ["C3", "=B2+B3"]]
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(tmp_path / "other.xlsx")
    for path in (write_workbook(Data=rows), tmp_path / "other.xlsx"):
        table = open_source(path).read()
        assert table.unparsed_cells[0].address == "B4"
        assert "never calculated" in table.unparsed_cells[0].reason
        assert get_rows(table) == [["C1", 5], ["C2", 6], ["C3", None]]


def test_formatted_empty_rows_are_ignored(write_workbook, read_content):
    empty = b"".join(b'<row r="%d"><c r="A%d" s="0"/><c r="Z%d" s="0"/></row>' % (r, r, r) for r in range(4, 2**20, 9))
    data = rewrite_sheet_xml(
        write_workbook(Data=ROWS), lambda xml: xml.replace(b"</sheetData>", empty + b"</sheetData>")
    )
    assert read_content(data, "table.xlsx").frame.to_dict("list") == EXPECTED_COLUMNS


def test_ods_repeats_annotations_and_formats_are_handled(read_content):
    def build_cell(text, attributes=""):
        return f"<table:table-cell {attributes}><text:p>{text}</text:p></table:table-cell>"

    percent_cell = build_cell(
        "85%", 'office:value-type="percentage" office:value="0.85" table:number-columns-repeated="2"'
    )
    rows = [
        build_cell("ID") + build_cell("A") + build_cell("B"),
        build_cell("007", 'office:value="7"') + percent_cell,
        build_cell("C2</text:p><office:annotation><text:p>Late</text:p></office:annotation><text:p>") + percent_cell,
    ]
    xml = "".join(f"<table:table-row>{row}</table:table-row>" for row in rows)
    xml += '<table:table-row table:number-rows-repeated="1000000"/><table:table-row>'
    xml += f'<table:table-cell table:number-columns-repeated="16000"/>{build_cell("x")}</table:table-row>'
    table = read_content(build_zip({"content.xml": f'<table:table table:name="Data">{xml}</table:table>'}), "table.ods")
    assert table.frame.to_dict("list") == {"ID": ["007", "C2"], "A": [0.85, 0.85], "B": [0.85, 0.85]}
    assert table.columns[1].is_percent
    assert table.excluded_rows[0].row_number == 1_000_004


@pytest.mark.parametrize("encoding", ["utf_8", "utf_8_sig", "utf_16", "utf_16_le", "utf_32"])
@pytest.mark.parametrize("template", ["ID,Name\r\nC1,{}\r\n", "<table><tr><td>ID<td>Name<tr><td>C1<td>{}</table>"])
def test_unicode_needs_no_confirmation(read_content, encoding, template):
    table = read_content(template.format("Zoë 王伟").encode(encoding), saved=SavedReadOptions(encoding="cp1250"))
    assert table.frame["Name"][0] == "Zoë 王伟"
    assert table.encoding_question is None
    assert table.notes == ()


@pytest.mark.parametrize(
    "cell", ["£45000", "Zoë O’Neil", "Siân", "Hélène Bègue", "João Muñoz", "5 µg/m²", "37 °C", "Søren Åberg", "Größe"]
)
def test_western_european_text_is_read_by_default(read_content, cell):
    table = read_content(f"ID,Note\nC1,{cell}\nC2,none yet\n".encode("cp1252"))
    assert table.get_raw_text("Note")[0] == cell
    assert table.questions == ()
    assert table.encoding_question.answers["Yes"] == {"encoding": "cp1252"}


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("cp1251", ["Анна Смирнова", "Иван Петров"]),
        ("cp1253", ["Ελένη Παπαδοπούλου", "Νίκος Γεωργίου"]),
        ("cp1254", ["Barış Yılmaz", "Ayşe Doğan"]),
        ("cp932", ["佐藤 さくら", "鈴木 太郎"]),
        ("gb18030", ["张伟 北京大学", "李娜 上海市"]),
        ("cp950", ["陳志明 臺北市", "林美玲 高雄市"]),
        ("cp949", ["김민준", "이서연"]),
    ],
)
def test_other_code_pages_are_read_by_default(read_content, encoding, names):
    table = read_content("ID,Name\nC1,{}\nC2,{}\n".format(*names).encode(encoding))
    assert table.frame["Name"].tolist() == names
    assert table.encoding_question.answers["Yes"] == {"encoding": encoding}


def test_read_table_states_the_assumed_encoding(tmp_path):
    path = tmp_path / "table.csv"
    path.write_text("ID,Name\n" + "C1,John Smith\n" * 30_000 + "C2,Jürgen Müller\nC3,José\n", "cp1252")
    with pytest.warns(UserWarning, match=r'Western European \(cp1252\), which gives "Jürgen" and "José"'):
        assert read_table(path)["Name"].iloc[-2] == "Jürgen Müller"


@pytest.mark.parametrize(
    ("encoding", "name"),
    [
        ("cp1250", "Dvořák"),
        ("cp1250", "Dąbrowska"),
        ("cp1257", "Kalniņš"),
        ("mac_roman", "Müller"),
    ],
)
def test_encoding_is_confirmed_once(read_content, encoding, name):
    data = ("ID,Name\n" + "C1,John Smith\n" * 50 + f"C2,{name}\n").encode(encoding)
    answer = read_content(data).encoding_question.answers[f"{name} ({ENCODINGS[encoding]})"]
    next_table = read_content(data, saved=read_content(data, **answer).saved_options)
    assert next_table.frame["Name"].iloc[-1] == name
    assert next_table.encoding_question is None


def test_saved_unicode_encoding_does_not_apply_to_other_text(read_content):
    table = read_content("Name\nZoë".encode("cp1252"), saved=SavedReadOptions(encoding="UTF-16"))
    assert table.frame["Name"][0] == "Zoë"


def test_the_encoding_can_be_chosen(read_content):
    data = "Name\nJiří".encode("cp1250")
    assert read_content(data, encoding="cp1250").frame["Name"][0] == "Jiří"
    with pytest.raises(InputError, match="not text in the encoding"):
        read_content(data, encoding="utf_8")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.xlsx", OLE_HEADER + "EncryptedPackage\0".encode("utf_16_le"), "password"),
        ("a.xls", (WORKBOOK_DIRECTORY / "password.xls").read_bytes(), "password"),
        ("a.ods", (WORKBOOK_DIRECTORY / "password.ods").read_bytes(), "password"),
        ("a.csv", bytes(range(256)), "not a spreadsheet"),
        ("a.xls", OLE_HEADER, "cut short"),
        ("a.xlsx", b"ID,Score\nC1,5", "renamed"),
        ("a.xlsx", b"%PDF-1.7", "PDF"),
        ("a.xlsx", build_zip({"word/document.xml": ""}), "Word"),
        ("a.xls", b"<html><table>", "web page"),
        ("a.csv", b"", "empty"),
        ("a.csv", b",,\n\n", "empty"),
        ("a.csv", b"ID,Score\n", "no rows of data"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_unreadable_file_error_names_the_cause(read_content, name, content, message):
    with pytest.raises(InputError, match=message):
        read_content(content, name)


def test_truncated_renamed_and_missing_workbooks_raise(write_workbook, read_content, tmp_path):
    data = write_workbook(Data=ROWS).read_bytes()
    with pytest.raises(InputError, match="cut short"):
        read_content(data[:-200], "a.xlsx")
    with pytest.raises(InputError, match="renamed"):
        read_content(data, "a.csv")
    with pytest.raises(InputError, match="no file"):
        open_source(tmp_path / "gone.xlsx")
    for content in (data, "ID\tScore\nC1\t5\nC2\t6"):
        assert read_content(content, "a.xls").frame.to_dict("list") == EXPECTED_COLUMNS


def test_oversized_files_are_rejected(write_workbook, read_content):
    repeated = '<table:table table:name="A"><table:table-row table:number-rows-repeated="1000000">'
    repeated += '<table:table-cell office:value="1" table:number-columns-repeated="1000"/>'
    for name, content, message in (
        ("a.csv", "1\n" * (limits.MAX_ROWS + 1), "rows"),
        ("a.csv", "1," * (limits.MAX_COLUMNS + 1), "columns"),
        ("a.csv", ("1," * 99 + "1\n") * (limits.MAX_CELLS // 100 + 1), "cells"),
        ("a.xlsx", write_workbook(Data=[[1] * (limits.MAX_COLUMNS + 1)]).read_bytes(), "columns"),
        ("a.xlsx", rewrite_sheet_xml(write_workbook(Data=ROWS), lambda xml: xml + b" " * 60_000_000), "unpacks"),
        ("a.ods", build_zip({"content.xml": repeated}), "cells"),
    ):
        with pytest.raises(InputError, match=f"too large.*{message}"):
            read_content(content, name)


def test_a_cancelled_read_can_be_repeated(write_workbook):
    path, fractions = write_workbook(Data=ROWS), []
    open_source(path).read(progress=fractions.append)
    assert fractions == sorted(fractions)
    for threshold in set(fractions):

        def cancel(fraction, threshold=threshold):
            if fraction >= threshold:
                raise Cancelled

        source = open_source(path)
        with pytest.raises(Cancelled):
            source.read(progress=cancel)
        assert source.read().frame.to_dict("list") == EXPECTED_COLUMNS


@pytest.mark.parametrize("name", ["made-up.xlsx", "made-up.ods", "made-up.xls"])
def test_each_format_gives_the_same_values(name):
    table = open_source(WORKBOOK_DIRECTORY / name).read()
    assert list(table.frame) == ["ID", "Name", "Team", "Applied", "Test", "Share", "Double"]
    assert get_rows(table) == [
        ["007", "Zoë Brontë", "Red", pd.Timestamp("2024-01-31"), 72.5, 0.85, 1.7],
        ["012", "Łukasz Wójcik", "Red", pd.Timestamp("2024-02-01"), None, 0.4, 0.8],
        ["130", "王伟", "Blue", pd.Timestamp("2023-12-05"), -3, 1, 2],
    ]
    assert table.get_column("Share").is_percent
    assert [row.text for row in table.excluded_rows] == ["Made-up applicants", "Total | 69.5"]
    assert [(cell.address, cell.text) for cell in table.unparsed_cells] == [("E5", "absent")]


@pytest.mark.parametrize(
    ("text", "expected_header", "expected_rows"),
    [
        pytest.param(
            "Date;Time;CO;Ozone;;\r\n30/03/2021;18.00.00;2,6;1046;;\r\n01/04/2021;19.00.00;2;955;;\r\n;;;;;\r\n;;;;;\r\n",
            ["Date", "Time", "CO", "Ozone"],
            [[pd.Timestamp("2021-03-30"), "18.00.00", 2.6, 1046], [pd.Timestamp("2021-04-01"), "19.00.00", 2, 955]],
            id="decimal commas, with empty columns and rows",
        ),
        pytest.param(
            "|A remark\n31, Retail, 1200, low.\n47, ?, 0, high.\n52, Retail, 80, low.\n\n",
            ["Column A", "Column B", "Column C", "Column D"],
            [[31, "Retail", 1200, "low."], [47, None, 0, "high."], [52, "Retail", 80, "low."]],
            id="a remark, no header, and spaces after the commas",
        ),
        pytest.param(
            "900101,M,12.5,0.1\n900117,B,?,0.25\n91204,B,9,.5\n",
            ["Column A", "Column B", "Column C", "Column D"],
            [[900101, "M", 12.5, 0.1], [900117, "B", None, 0.25], [91204, "B", 9, 0.5]],
            id="no header, and question marks",
        ),
        pytest.param(
            'site;age;"grade"\n"North";17;"12"\n"South";18;"9"\n',
            ["site", "age", "grade"],
            [["North", 17, 12], ["South", 18, 9]],
            id="quoted numbers",
        ),
        pytest.param(
            "id,count,diabetes\n0,\t6200,\tyes\n1,\t?,yes\n2,7100, no\t\n",
            ["id", "count", "diabetes"],
            [[0, 6200, "yes"], [1, None, "yes"], [2, 7100, "no"]],
            id="stray tabs",
        ),
        pytest.param(
            "Serial No.,Letter ,Chance of Admit \r1,4.5,0.91\r2,3,0.6\r",
            ["Serial No.", "Letter", "Chance of Admit"],
            [[1, 4.5, 0.91], [2, 3, 0.6]],
            id="spaces after the names, and carriage returns alone",
        ),
    ],
)
def test_exports_parse_with_default_options(read_content, text, expected_header, expected_rows):
    table = read_content(text.encode(), "export.data")
    assert list(table.frame) == expected_header
    assert get_rows(table) == expected_rows
    assert table.questions == ()
    assert table.unparsed_cells == ()


def test_blank_rows_blank_columns_and_footer_statistics_are_skipped(write_workbook):
    rows = [["File", "Rate", "", "Class"], [], *[[f"rec{n}.txt", 120 + n, "", n % 3] for n in range(6)]]
    table = open_source(write_workbook(Data=[*rows, [], ["Min", 120, "", 0], ["Max", 125, "", 2]])).read()
    assert get_rows(table) == [[f"rec{n}.txt", 120 + n, n % 3] for n in range(6)]
    assert [row.row_number for row in table.excluded_rows] == [10, 11]
