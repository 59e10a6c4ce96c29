"""Parsing of numbers, dates, text and IDs."""

import math

import pandas as pd
import pytest
from tests.tables import use_number_separators

from triway.common.errors import InputError
from triway.schema import ProjectType
from triway.tables import ColumnType, normalize_text, parse_number, propose_merges, propose_order, read_table
from triway.tables.inference import infer_schema

NAN = math.nan


@pytest.fixture
def read_column(read_content):
    """Return a function that reads `cells` as column B, named "X", of a semicolon-separated file."""
    return lambda *cells, **options: read_content(
        "ID;X\n" + "".join(f"C{row};{cell}\n" for row, cell in enumerate(cells)), **options
    )


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["72,5", "80"], [72.5, 80]),
        (["85%", "7,5 %"], [0.85, 0.075]),
        (["1 200", "1\xa0300,5", "1'400"], [1200, 1300.5, 1400]),
        (["$1,200.50", "-$3", "($4)"], [1200.5, -3, -4]),
        (["$1,200", "$2,500"], [1200, 2500]),
        (["1.200,50 €", "3.400"], [1200.5, 3400]),
        (["1,200", "1,234,567", "12,34,567"], [1200, 1234567, 1234567]),
        (["1,200", "0,125"], [1.2, 0.125]),
        (["−5", "5-", "(5)", "+5", "１２", "1e3", ".5", "'8"], [-5, -5, -5, 5, 12, 1000, 0.5, 8]),
        (["7/10", "8,5/10", "9"], [7, 8.5, 9]),
        (["17", "90+"], [17, 90]),
        (["70 kg", "80kg", "90"], [70, 80, 90]),
        (["5", "?", "NA", "n/a", "-", ""], [5, NAN, NAN, NAN, NAN, NAN]),
        (["85%", "90%", "70", "0.6"], [0.85, 0.9, 0.7, 0.6]),
        (["85%", "90", "70"], [85, 90, 70]),
        (["85%", "0.9", "0.7"], [0.85, 0.9, 0.7]),
    ],
)
def test_number_formats_are_parsed(read_column, cells, expected):
    table = read_column(*cells)
    assert table.frame["X"].tolist() == pytest.approx(expected, nan_ok=True)
    assert not table.questions
    assert not table.unparsed_cells


@pytest.mark.parametrize(
    ("cells", "address"),
    [
        (["5", "absent", "6"], "B3"),
        (["#DIV/0!", "5"], "B2"),
        (["5", "6", "7O"], "B4"),
        (["5 years", "1 year", "6 months"], "B4"),
        (["$5", "$6", "€7"], "B4"),
        (["Yes", "#REF!"], "B3"),
        (["2024-01-05", "2024-02-30"], "B3"),
    ],
)
def test_unparsed_cell_is_reported_and_missing(read_column, cells, address):
    table = read_column(*cells)
    (cell,) = table.unparsed_cells
    assert cell.address == address
    assert cell.text == cells[cell.row_index]
    assert table.frame["X"].isna().tolist() == [index == cell.row_index for index in range(len(cells))]


def test_many_absences_leave_a_column_numeric(read_column):
    assert read_column("5", "absent", "absent", "pending").columns[1].column_type == ColumnType.NUMBER


@pytest.mark.parametrize(
    ("header", "cells", "expected"),
    [
        ("X", ["4 Good", "4 Good", "5 Excellent", "1 Bad"], [4, 4, 5, 1]),
        ("X", ["4", "4", "4 Good", "5 Excellent"], [4, 4, 4, 5]),
        ("X", ["5 = Award", "3.5 = Borderline", "4 = Conference"], [5, 3.5, 4]),
        ("Rating", ["10: Top 5% of papers", "7: Good paper, accept", "3: Reject (clear)"], [10, 7, 3]),
    ],
)
def test_labeled_ratings_are_numbers(read_content, header, cells, expected):
    rows = (f"C{index}\t{cell}" for index, cell in enumerate(cells))
    assert read_content("\n".join([f"ID\t{header}", *rows])).frame[header].tolist() == expected


def test_bounds_and_mixed_percentages_get_notes(read_column):
    table = read_column("<5", "17", ">200")
    assert table.frame["X"].tolist() == pytest.approx([5, 17, 200])
    assert '"<5" and ">200" read as just beyond the limit' in table.columns[1].note
    mixed = read_column("85%", "90%", "70").columns[1]
    assert mixed.is_percent
    assert "cell B4 was read as 70%" in mixed.note


@pytest.mark.parametrize(
    "cells",
    [
        ["<18", "18-64", ">64"],
        ["007", "012"],
        ["12345678901234567890"],
        ["3A", "3B"],
        ["6/6", "6/9", "6/12", "6/18"],
        ["1 - Excellent", "2", "3", "4", "5 - Poor"],
        ["09:15", "14:30"],
        ["101/24", "102/24"],
        ["1 Urgent", "2 Routine", "2 Routine", "2 Routine"],
    ],
)
def test_codes_and_ranges_are_text(read_column, cells):
    assert read_column(*cells).frame["X"].tolist() == cells


def test_ambiguous_decimal_separator_is_asked_about(read_column):
    table = read_column("1,200", "3,400")
    assert list(table.questions[0].answers.values()) == [{"decimal": "."}, {"decimal": ","}]
    table.require_unambiguous(["ID"])
    with pytest.raises(InputError, match=r'"X".*B2 could be 1200 or 1.2'):
        table.require_unambiguous(["x"])
    assert read_column("1,200", decimal=",").frame["X"][0] == 1.2
    assert read_column("1,200", decimal=".").frame["X"][0] == 1200


def test_other_columns_resolve_the_decimal_separator(read_content):
    assert read_content("A;B\n1.200;7,5").frame["A"][0] == 1200
    assert read_content("A,B\n1.020,7").frame["A"][0] == 1.02
    assert not read_content("A,B\n1.020,7").questions
    assert read_content('A,B\n1.020,"7,5"').questions
    assert read_content("Score\n72,5\n80\n").frame["Score"].tolist() == [72.5, 80]


@pytest.mark.parametrize(
    "text",
    ["2024-01-31", "31/01/2024", "1/31/24", "31.01.2024", "31-Jan-24", "January 31, 2024", "31. Januar 2024",
     "2024/1/31", "2024年1月31日", "2024-01-31T05:30:00+05:30", "1/31/2024 12:00 AM"],
)  # fmt: skip
def test_date_formats_are_parsed(read_column, text):
    assert read_column(text).frame["X"][0] == pd.Timestamp("2024-01-31")


def test_ambiguous_date_order_is_asked_about(read_column):
    with pytest.raises(InputError, match=r"1 February 2024 or 2 January 2024"):
        read_column("01/02/2024").require_unambiguous()
    assert read_column("01/02/2024", day_first=False).frame["X"][0].month == 1
    assert read_column("01/02/2024", "13/02/2024").frame["X"][0].month == 2


def test_serial_dates_are_parsed_only_under_date_headers(read_content):
    frame = read_content("Start date,Salary,Paid to date\n45322,45322,45322").frame
    assert frame.iloc[0].tolist() == [pd.Timestamp("2024-01-31"), 45322, 45322]


def test_missing_codes_and_column_types_can_be_set(read_column):
    assert read_column("-200,0", "-200", "1,5", missing=("-200",)).frame["X"].isna().tolist() == [True, True, False]
    assert read_column("1", "2.0", kinds={"x": ColumnType.TEXT, "Gone": ColumnType.DATE}).frame["X"].tolist() == [
        "1",
        "2.0",
    ]
    assert read_column("007", kinds={"X": ColumnType.NUMBER}).frame["X"][0] == 7


def test_na_and_none_are_kept_in_text_columns(read_column):
    table = read_column("NA", "None", "ZA", "?")
    assert table.frame["X"].fillna("").tolist() == ["NA", "None", "ZA", ""]
    assert '"NA" kept as text' in table.columns[1].note


def test_spelling_variants_are_unified_in_any_order(read_column):
    for cells in (["Yes", "yes ", "YES", "Y"], ["Y", "YES", "yes ", "Yes"]):
        values = set(read_column(*cells).frame["X"])
        assert values == {"Yes", "Y"}
        assert propose_merges(values) == {"Y": "Yes"}
    assert "may mean the same" in read_column("North", "North.").columns[1].note
    assert propose_merges([">50K", ">50K.", "<=50K", "A+", "A-"]) == {">50K.": ">50K"}
    assert normalize_text(" Zoe\u0308\xa0 O’NEIL") == normalize_text("zoë o'neil")


@pytest.mark.parametrize(
    "order",
    [
        ("Poor", "Good", "Excellent"),
        ("No", "Yes"),
        ("low", "Medium", "VERY_HIGH"),
        ("C", "B-", "A+"),
        ("2 - Poor", "3 - So-so", "10 - Excellent"),
        ("3 - Poor", "2 - Good", "1 - Excellent"),
        ("5 - Poor", "4", "2", "1 - Excellent"),
        ("Third", "2:2", "2:1", "First"),
        ("Pass", "3rd", "2.2", "2:i", "1st"),
        ("Lower Second Class Honours", "Upper second (2:1)", "First-class (Hons)"),
        ("1-2 years", "3-5 years", "10+ years"),
    ],
)
def test_ratings_are_sorted(order):
    assert propose_order(order[::-1]) == order


def test_unknown_words_have_no_order():
    assert propose_order(["Red", "Good"]) is None
    for values in (
        ["M", "F"],
        ["1 - Top", "2 - Next"],
        ["1st", "3rd"],
        ["6 months", "2 years"],
        ["1 Good", "2 Poor", "3 Excellent"],
    ):
        assert propose_order(values) is None


def test_ids_stay_as_typed(read_content):
    table = read_content("ID,Score\n007,1\n7,2\nNA,3")
    assert table.get_ids(infer_schema(table.frame, ProjectType.SELECTION).id_column).tolist() == ["007", "7", "NA"]
    assert table.frame["ID"].tolist() == ["007", "7", "NA"]


def test_duplicate_and_blank_ids_are_reported(read_content):
    table = read_content("ID,Score\nC01,1\nC02,2\nc01 ,3")
    with pytest.raises(InputError, match=r"Rows 2 and 4.*A2.*A4"):
        table.get_ids(infer_schema(table.frame, ProjectType.SELECTION).id_column)
    with pytest.raises(InputError, match="blank in A3"):
        read_content("ID,Score\nC01,1\n,2\nC03,9").get_ids("ID")


def test_duplicate_names_fall_back_to_row_numbers(read_content):
    table = read_content("Name,Score\nJo Li,1\nJo Li,2")
    assert infer_schema(table.frame, ProjectType.SELECTION).id_column is None
    assert infer_schema(table.frame, ProjectType.SELECTION).name_columns == ["Name"]
    assert table.get_ids(None).tolist() == ["Row 2", "Row 3"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Score,Name,EmployeeNumber\n1,Ann,17\n2,Bo,12", "EmployeeNumber"),
        ("Score,Name\n1,Ann\n2,Bo", "Name"),
        ("Who,Score\nC1,1\nC2,2", "Who"),
        ("Score,Talk\n1,5\n2,6", None),
    ],
)
def test_an_id_is_proposed(read_content, text, expected):
    assert infer_schema(read_content(text).frame, ProjectType.SELECTION).id_column == expected


def test_column_lookup_ignores_case_and_separators(read_content):
    table = read_content("ID,Test score\nC1,5")
    assert table.resolve_name(" TEST  SCORE") == "Test score"
    assert table.resolve_name("test_score") == "Test score"
    with pytest.raises(InputError, match='nearest: "Test score"'):
        table.resolve_name("Test scor")


def test_parse_number_uses_the_locale_and_rejects_non_numbers():
    with use_number_separators(".", ","):
        assert parse_number("72,5") == 72.5
    assert parse_number(" 72.5") == 72.5
    assert parse_number("٧٥٫٥") == 75.5
    assert parse_number("57%") == 0.57
    assert math.isnan(parse_number(" "))
    for text in ("72,5", "absent", "nan", "1e999", "<5", "1_000"):
        with pytest.raises(InputError, match="not a number"):
            parse_number(text)


def test_read_table_warns_once_and_refuses_to_guess(tmp_path):
    path = tmp_path / "table.csv"
    path.write_text("A;B\n1,200;absent\n3,400;5\n")
    with pytest.raises(InputError, match="decimal=','"):
        read_table(path)
    with pytest.warns(UserWarning, match="B2") as warnings:
        assert read_table(path, decimal=",")["A"].tolist() == [1.2, 3.4]
    assert len(warnings) == 1
