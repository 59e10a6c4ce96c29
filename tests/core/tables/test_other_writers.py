"""Workbooks and layouts as programs other than Excel write them."""

import io
import struct
from zipfile import ZipFile

import pandas as pd
import pytest
from tests.core.tables.test_formats import (
    RELATIONSHIP_XML,
    RELATIONSHIPS_XML,
    WORKBOOK_DIRECTORY,
    build_xlsx,
    build_zip,
    pack_record,
    pack_string,
)

from triway.common.errors import InputError

SPREADSHEET_NAMESPACE = "urn:schemas-microsoft-com:office:spreadsheet"
STRIKE_STYLE = (
    '<style:style style:name="Gone"><style:text-properties style:text-line-through-style="solid"/></style:style>'
)


def build_ods_row(*texts, attributes=""):
    cells = "".join(f"<table:table-cell {attributes}><text:p>{text}</text:p></table:table-cell>" for text in texts)
    return f"<table:table-row>{cells}</table:table-row>"


def build_ods(rows, styles=""):
    content = f'<root>{styles}<table:table table:name="S">{rows}</table:table></root>'
    return build_zip({"content.xml": content, "styles.xml": f"<root>{STRIKE_STYLE}</root>"})


def build_xlsb(cells, workbook=b"", styles=b""):
    sheet = pack_record(156, bytes(8) + pack_string("rId1") + pack_string("Data"))
    return build_zip(
        {
            "_rels/.rels": RELATIONSHIPS_XML.format(RELATIONSHIP_XML.format("r", "xl/workbook.bin", "officeDocument")),
            "xl/_rels/workbook.bin.rels": RELATIONSHIPS_XML.format(RELATIONSHIP_XML.format("rId1", "1", "worksheet")),
            "xl/workbook.bin": sheet + workbook,
            "xl/styles.bin": pack_record(47, bytes(16)) + pack_record(47, struct.pack("<HH12x", 0, 14)) + styles,
            "xl/1": cells,
        }
    )


def pack_short_cells():
    cells = pack_record(0, bytes(17))
    cells += b"".join(pack_record(17, bytes(4) + pack_string(name)) for name in ("ID", "Score", "Seen"))
    cells += pack_record(0, struct.pack("<I13x", 1)) + pack_record(6, bytes(8) + pack_string("C1"))
    return cells + pack_record(13, struct.pack("<Ii", 0, -725 << 2 | 3)) + pack_record(16, struct.pack("<Id", 1, 45322))


@pytest.mark.parametrize(("text", "is_blank"), [("#N/A", True), ("#DIV/0!", True), ("###", False)])
def test_an_ods_error_cell_is_blank_despite_its_value(read_content, text, is_blank):
    table = read_content(build_ods(build_ods_row("X") + build_ods_row(text, attributes='office:value="0"')), "a.ods")
    assert table.frame["X"].isna().tolist() == [is_blank]


@pytest.mark.parametrize(
    ("styles", "name", "expected"),
    [
        ("", "Gone", 'struck through: 3 ("C2")'),
        ('<style:style style:name="a" style:parent-style-name="Gone"/>', "a", 'struck through: 3 ("C2")'),
        ('<style:style style:name="a"><style:map style:apply-style-name="Gone"/></style:style>', "a", "Conditional"),
    ],
)
def test_ods_strikethrough_is_inherited_from_named_styles(read_content, styles, name, expected):
    rows = build_ods_row("ID", "X") + build_ods_row("C1", 1)
    rows += build_ods_row("C2", 2, attributes=f'table:style-name="{name}"')
    assert expected in read_content(build_ods(rows, styles), "a.ods").questions[0].text


def test_ods_repeats_are_counted_before_they_are_expanded(read_content):
    row = build_ods_row("x", attributes='table:number-columns-repeated="1000"')
    block = row.replace("<table:table-row>", '<table:table-row table:number-rows-repeated="{}">')
    assert read_content(build_ods(block.format(2)), "a.ods", header_row=0).frame.shape == (2, 1000)
    with pytest.raises(InputError, match="repeated cells"):
        read_content(build_ods(block.format(1000) * 30), "a.ods")


def test_xml2003_styles_are_inherited_and_link_rows_are_ignored(read_content):
    rows = "".join(
        f'<Row><Cell><Data ss:Type="{data_type}">{value}</Data></Cell></Row>'
        for data_type, value in (("String", "ID"), ("Number", 7))
    )
    table = read_content(
        f'<Workbook xmlns="{SPREADSHEET_NAMESPACE}" xmlns:ss="{SPREADSHEET_NAMESPACE}">'
        '<SupBook xmlns="urn:schemas-microsoft-com:office:excel"><Crn><Row>4</Row></Crn></SupBook><Styles>'
        '<Style ss:ID="a"><NumberFormat ss:Format="000"/></Style><Style ss:ID="b" ss:Parent="a"/></Styles>'
        f'<Worksheet><Table><Column ss:StyleID="b"/>{rows}</Table></Worksheet></Workbook>',
        "a.xls",
    )
    assert table.frame["ID"].tolist() == ["007"]
    assert table.row_numbers.tolist() == [2]


def test_xlsb_short_cell_records_are_read(read_content):
    frame = read_content(build_xlsb(pack_short_cells()), "a.xlsb").frame
    assert frame.to_dict("records") == [{"ID": "C1", "Score": -7.25, "Seen": pd.Timestamp("2024-01-31")}]


def test_xlsb_formulas_are_never_parsed(read_content):
    formula = b"".join(struct.pack("<BH", 0x29, 3 * depth) for depth in range(20_000, -1, -1))
    body = bytes(9) + pack_string("Name") + struct.pack("<I", len(formula)) + formula
    record = bytes([39, len(body) & 127 | 128, len(body) >> 7 & 127 | 128, len(body) >> 14]) + body
    assert read_content(build_xlsb(pack_short_cells(), record), "a.xlsb").frame["ID"].tolist() == ["C1"]


def test_xlsb_conditional_strikethrough_is_asked_about(read_content):
    style = pack_record(507, struct.pack("<4xHHHB", 1, 29, 5, 1))
    data = build_xlsb(pack_short_cells() + pack_record(463, bytes(12)), styles=style)
    assert "Conditional" in read_content(data, "a.xlsb").questions[0].text


def test_xlsx_with_inconsistent_zip_headers_opens(read_content):
    data = bytearray(build_xlsx())
    for member in ZipFile(io.BytesIO(data)).infolist():
        data[member.header_offset + 10] ^= 1  # The modification time in the local header.
    assert len(read_content(bytes(data), "a.xlsx").frame) == 5


@pytest.mark.parametrize("tag", [b'<c r="XFD1048576"', b'<c s="0" r="XFD1048576"'])
def test_a_distant_xlsx_cell_out_of_order_is_not_allocated(read_content, tag):
    data = build_xlsx(transform=lambda xml: xml.replace(b'<c r="B2"', tag))
    assert read_content(data, "a.xlsx").frame["ID"].tolist()[:2] == ["C1", "C2"]


def test_html_spans_beyond_the_column_limit_are_refused(read_content):
    with pytest.raises(InputError, match="2,000 columns"):
        read_content("<table>" + "<tr><td colspan=2000 rowspan=2000>x" * 500, "a.xls")


def test_a_cyclic_xls_stream_is_refused(read_content):
    data = bytearray((WORKBOOK_DIRECTORY / "made-up.xls").read_bytes())
    table_offset = 512 * (1 + struct.unpack_from("<i", data, 60)[0])
    struct.pack_into("<i", data, table_offset + 4, 0)
    with pytest.raises(InputError, match="damaged"):
        read_content(bytes(data), "a.xls")


@pytest.mark.parametrize(
    "lines",
    [
        ["By:,Ann", "On:,2024-01-31", "Period,March", "Site,Team,Area,Staff,Days", "North,A,East,9,8"],
        ["Site,Staff,Q2 - Topics", "Ort,Personal,Q2 - Topics", '"{""Id"":1}","{""Id"":2}","{""Id"":3}"', "North,9,"],
        ["Site,Staff,Result", "discrete,continuous,discrete", ",,class", "North,9,yes"],
        ["Site,Staff,Result", "d,c,yes no", "meta,,class", "North,9,yes"],
    ],
)
def test_the_header_of_a_short_table_is_found(read_content, lines):
    table = read_content("\n".join(lines))
    assert table.frame["Staff"].tolist() == [9]
    assert table.questions == ()


def test_a_possible_header_above_the_table_is_asked_about(read_content):
    text = ",Mark,,Mark\n1,a,1.1,aa\n2,b,2.1,bb"
    (question,) = read_content(text).questions
    assert list(read_content(text, **question.answers["Yes"]).frame)[1] == "Mark"
    assert len(read_content(text, **question.answers["No, leave it out"]).frame) == 2
