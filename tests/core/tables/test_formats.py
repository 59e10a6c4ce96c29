"""One made-up sheet in every format, with zero-padded codes and hidden or struck-through content."""

import io
import re
import struct
from pathlib import Path
from zipfile import ZipFile

import pandas as pd
import pytest
import xlsxwriter

from triway import InputError, read_table
from triway.tables import open_source

WORKBOOK_DIRECTORY = Path(__file__).parent / "workbooks"
HEADER = ["ID", "Test", "Talk", "Old", "Code"]
ROWS = [[f"C{n}", 10 * n, n, 50 + n, n] for n in range(1, 6)]
"""Row C2 and column Old are hidden. Row C3 and C4's Test are struck through. C5's Talk is a struck 7, then 9."""
RELATIONSHIPS_XML = (
    '<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships">{}</Relationships>'
)
RELATIONSHIP_XML = (
    '<Relationship Id="{}" Target="{}" Type="http://schemas.openxmlformats.org/officeDocument/2006/relationships/{}"/>'
)


def build_zip(parts):
    with ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def pack_record(record_type, body=b""):
    return (
        bytes([record_type & 127 | 128, record_type >> 7, len(body)] if record_type > 127 else [record_type, len(body)])
        + body
    )


def pack_string(value):
    return struct.pack("<I", len(value)) + value.encode("utf_16_le")


def build_xlsb(has_distant_cell=False):
    """Build the workbook from raw records, since no library writes xlsb."""
    cells = b""
    for row_index, row in enumerate([HEADER, *ROWS]):
        cells += pack_record(0, struct.pack("<I7xB5x", row_index, 16 * (row_index == 2)))
        for column, value in enumerate(row):
            style = 2 if column == 4 else int(row_index == 3 or (row_index, column) == (4, 1))
            record_type, body = (6, pack_string(value)) if isinstance(value, str) else (5, struct.pack("<d", value))
            record_type, body = (7, bytes(4)) if (row_index, column) == (5, 2) else (record_type, body)
            cells += pack_record(record_type, struct.pack("<II", column, style) + body)
    if has_distant_cell:
        cells += pack_record(0, struct.pack("<I13x", 1_000_000)) + pack_record(
            6, struct.pack("<II", 16_000, 0) + pack_string("x")
        )
    head = pack_record(129) + pack_record(148, struct.pack("<4I", 0, 5, 0, 4))
    head += pack_record(390) + pack_record(60, struct.pack("<4IH", 3, 3, 2000, 0, 1)) + pack_record(391)
    styles = (
        pack_record(278)
        + pack_record(615, b"\1\0\0\0")
        + pack_record(44, struct.pack("<H", 164) + pack_string(r"000\-00"))
        + pack_record(616)
    )
    styles += pack_record(611, b"\2\0\0\0")
    styles += b"".join(
        pack_record(43, struct.pack("<HHH15x", 220, flags, 400) + pack_string("Arial")) for flags in (0, 8)
    )
    styles += pack_record(612) + pack_record(617, b"\3\0\0\0")
    styles += b"".join(
        pack_record(47, struct.pack("<3H10x", 0, *style_fields)) for style_fields in ((0, 0), (0, 1), (164, 0))
    )
    shared = pack_record(159, struct.pack("<II", 1, 1)) + pack_record(
        19, b"\1" + pack_string("79") + struct.pack("<I4H", 2, 0, 1, 1, 0)
    )
    sheets = (
        pack_record(143)
        + pack_record(156, struct.pack("<II", 0, 1) + pack_string("rId1") + pack_string("Data"))
        + pack_record(144)
    )
    return build_zip(
        {
            "_rels/.rels": RELATIONSHIPS_XML.format(
                RELATIONSHIP_XML.format("rId1", "xl/workbook.bin", "officeDocument")
            ),
            "xl/_rels/workbook.bin.rels": RELATIONSHIPS_XML.format(
                RELATIONSHIP_XML.format("rId1", "worksheets/sheet1.bin", "worksheet")
            ),
            "xl/workbook.bin": pack_record(131) + sheets + pack_record(132),
            "xl/styles.bin": styles + pack_record(618) + pack_record(279),
            "xl/sharedStrings.bin": shared + pack_record(160),
            "xl/worksheets/sheet1.bin": head + pack_record(145) + cells + pack_record(146) + pack_record(130),
        }
    )


def build_html():
    rows = [HEADER, *([*row[:4], f"000-0{row[4]}"] for row in ROWS)]
    rows[4][1], rows[5][2] = "<del>40</del>", "<s>7</s>9"
    row_attributes = {2: 'style="display: none"', 3: "class=gone"}
    lines = "".join(
        f"<tr {row_attributes.get(row_index, '')}><td>{a}<td>{b}<td>{c}<td style='display:none'>{d}</td><td>&nbsp;{e}"
        for row_index, (a, b, c, d, e) in enumerate(rows)
    )
    return f"<div><style>.gone {{text-decoration: line-through}}</style><table>{lines}</table></div>".encode()


def build_xml2003():
    lines = ""
    for row_index, row in enumerate([HEADER, *ROWS]):
        lines += f'<Row ss:Hidden="{int(row_index == 2)}">'
        for column, value in enumerate(row):
            style = "code" if column == 4 else "gone" if row_index == 3 or (row_index, column) == (4, 1) else "plain"
            value = "<S>7</S><Font>9</Font>" if (row_index, column) == (5, 2) else value
            data_type = "String" if isinstance(value, str) else "Number"
            lines += f'<Cell ss:StyleID="{style}"><Data ss:Type="{data_type}">{value}</Data></Cell>'
        lines += "</Row>"
    namespace = "urn:schemas-microsoft-com:office:spreadsheet"
    return (
        f'<?xml version="1.0"?><Workbook xmlns="{namespace}" xmlns:ss="{namespace}"><Styles>'
        '<Style ss:ID="gone"><Font ss:StrikeThrough="1"/></Style>'
        '<Style ss:ID="code"><NumberFormat ss:Format="000\\-00"/></Style></Styles><Worksheet ss:Name="Data"><Table>'
        f'<Column ss:Index="4" ss:Hidden="1"/>{lines}</Table></Worksheet></Workbook>'
    ).encode()


def build_xlsx(rename=lambda name: name, transform=lambda xml: xml):
    with ZipFile(WORKBOOK_DIRECTORY / "set-aside.xlsx") as archive:
        return build_zip({rename(name): transform(archive.read(name)) for name in archive.namelist()})


FILE_BUILDERS = {
    "a.xlsx": build_xlsx,
    "no xl folder.xlsx": lambda: build_xlsx(
        lambda name: name.removeprefix("xl/"), lambda xml: xml.replace(b'"xl/', b'"')
    ),
    "backslashes and capitals.xlsx": lambda: build_xlsx(
        lambda name: name.replace("/", "\\").replace("shared", "Shared")
    ),
    "no addresses.xlsx": lambda: build_xlsx(transform=lambda xml: re.sub(rb'(<c|<row) r="\w+"', rb"\1", xml)),
    "a.xls": (WORKBOOK_DIRECTORY / "set-aside.xls").read_bytes,
    "a.ods": (WORKBOOK_DIRECTORY / "set-aside.ods").read_bytes,
    "a.xlsb": build_xlsb,
    "a far cell.xlsb": lambda: build_xlsb(has_distant_cell=True),
    "html.xls": build_html,
    "xml.xls": build_xml2003,
}


@pytest.mark.parametrize("name", FILE_BUILDERS)
def test_hidden_and_struck_content_is_asked_about(read_content, name):
    data = FILE_BUILDERS[name]()
    assert [question.text for question in read_content(data, name).questions] == [
        'Rows that are hidden or filtered out: 3 ("C2"). Do they count?',
        'Rows that are struck through: 4 ("C3"). Cells that are struck through: B5. Do they count?',
        'Columns that are hidden: "Old". Do they count?',
    ]
    options = ("hidden_rows", "hidden_columns", "struck")
    kept, dropped = (read_content(data, name, **dict.fromkeys(options, answer)) for answer in ("keep", "drop"))
    assert kept.questions == ()
    assert dropped.questions == ()
    assert kept.frame.to_numpy().tolist() == [
        [*row[:2], 9 if row[2] == 5 else row[2], row[3], f"000-0{row[4]}"] for row in ROWS
    ]
    assert dropped.frame.fillna(-1).to_numpy().tolist() == [
        ["C1", 10, 1, "000-01"],
        ["C4", -1, 4, "000-04"],
        ["C5", 50, 9, "000-05"],
    ]
    assert [row.row_number for row in dropped.excluded_rows][:2] == [3, 4]
    next_table = read_content(data, name, saved=dropped.saved_options)
    assert [question.option for question in next_table.questions] == ["hidden_rows", "struck"]
    assert "Old" not in next_table.frame


@pytest.mark.parametrize("name", ["rules.xlsx", "rules.xls", "rules.ods"])
def test_conditional_strikethrough_is_asked_about(read_content, name):
    """XlsxWriter wrote the xlsx file, and LibreOffice converted it to the others. The rules match C2."""
    data = (WORKBOOK_DIRECTORY / name).read_bytes()
    ambiguous_sheets = [
        sheet for sheet in ("Struck", "Bold", "Coded", "Plain") if read_content(data, name, sheet=sheet).questions
    ]
    assert ambiguous_sheets == ["Struck", "Coded"]
    assert "can't see which" in read_content(data, name, sheet="Struck", struck="drop").questions[0].text
    table = read_content(data, name, sheet="Struck", struck="keep", drop_rows=frozenset({3}))
    assert table.questions == ()
    assert table.frame["ID"].tolist() == ["C1", "C3"]


def test_inline_conditional_strikethrough_is_asked_about(read_content):
    rule = b"<extLst><ext><x:cfRule xmlns:x='x'><x:dxf><font><strike/></font></x:dxf></x:cfRule></ext></extLst>"
    data = build_xlsx(transform=lambda xml: xml.replace(b"</worksheet>", rule + b"</worksheet>"))
    assert "can't see which" in read_content(data, "a.xlsx").questions[1].text


def test_read_table_names_the_option():
    with pytest.raises(InputError, match="hidden_rows='keep' or hidden_rows='drop'"):
        read_table(WORKBOOK_DIRECTORY / "set-aside.xlsx")


def test_padded_codes_and_1904_serial_dates_match_excel(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "mac.xlsx", {"date_1904": True}) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["Number", "Post code", "Code", "Start date"])
        for column, code in enumerate(["000-00-0000", "[$-409]00000", '"C"0000', "General"]):
            sheet.write(1, column, 43860 if code == "General" else 501, book.add_format({"num_format": code}))
    assert open_source(path).read().frame.iloc[0].tolist() == [
        "000-00-0501",
        "00501",
        "C0501",
        pd.Timestamp("2024-01-31"),
    ]


def test_merged_html_header_is_joined(read_content):
    header = "<tr><th rowspan=2>ID<th colspan=2>Test<tr><th>A<th>B"
    table = read_content(
        f"<html><table><tr><td>Report</table><table>{header}<tr><td>Zo&euml;<td>1<td>2</table>", "a.xls"
    )
    assert table.frame.to_dict("list") == {"ID": ["Zoë"], "Test A": [1], "Test B": [2]}
