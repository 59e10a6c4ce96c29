"""Property tests: generated input either parses or raises InputError."""

import math
import random
from contextlib import suppress

from hypothesis import example, given, settings
from hypothesis import strategies as st
from tests.tables import use_number_separators

from triway.common.errors import InputError
from triway.schema import ProjectType
from triway.tables import ColumnType, ReadOptions, normalize_text, normalize_texts, open_pasted_text, parse_number
from triway.tables.inference import infer_schema
from triway.tables.values.numbers import parse_number_text

quick_settings = settings(max_examples=250, deadline=None, derandomize=True, database=None)
numeric_texts = st.text("0123456789.,' -+()%$€<>eE−１²٣\xa0", max_size=10)
SAMPLE_TEXTS = [
    "",
    "",
    "ID",
    "Name",
    "Total",
    "Max",
    "Mean",
    "# a",
    "NA",
    "?",
    "#REF!",
    "5",
    "007",
    "1,200",
    "1.5",
    "85%",
]
cells = (
    st.sampled_from([*SAMPLE_TEXTS, "1/2/2024", "0001-01-01", "Date", "45000", "5 kg"])
    | numeric_texts
    | st.text(max_size=4)
)
row_numbers = st.frozensets(st.integers(0, 9), max_size=2)
options = st.builds(
    ReadOptions,
    header_row=st.none() | st.integers(0, 4),
    missing=st.lists(cells, max_size=1).map(tuple),
    kinds=st.dictionaries(st.sampled_from(["ID", "Column A", "Column B"]), st.sampled_from(ColumnType)),
    keep_rows=row_numbers,
    drop_rows=row_numbers,
    cells=st.dictionaries(st.sampled_from(["A1", "B2"]), cells, max_size=1),
)


@quick_settings
@given(numeric_texts | st.text(), st.sampled_from([",.", ".,"]))
def test_parse_number_never_returns_infinity(text, separators):
    with use_number_separators(*separators), suppress(InputError):
        assert not math.isinf(parse_number(text))


@quick_settings
@given(st.integers(-(10**12), 10**12), st.sampled_from([",.", ".,", " ,", "'."]))
def test_formatted_numbers_round_trip(cents, separators):
    text = f"{cents / 100:,.2f}".translate(str.maketrans(",.", separators))
    with use_number_separators(*separators):
        assert parse_number(text) == cents / 100


@quick_settings
@given(st.from_regex(r"-?[0-9]{1,5}[.,][0-9]{1,4}", fullmatch=True))
@example("-01.200")
def test_vectorized_and_scalar_number_parsing_agree(text):
    number, source = parse_number_text(text), open_pasted_text(f"ID\tX\nC1\t{text}")
    for decimal, preferred, fallback in ((".", number.point, number.comma), (",", number.comma, number.point)):
        assert source.read(ReadOptions(decimal=decimal)).frame["X"][0] == (
            fallback if math.isnan(preferred) else preferred
        )


@quick_settings
@given(st.lists(st.lists(cells, max_size=5), max_size=8), st.sampled_from(",;\t"), st.just(ReadOptions()) | options)
def test_any_text_is_a_consistent_table_or_rejected(rows, separator, options):
    with suppress(InputError):
        table = open_pasted_text("\n".join(map(separator.join, rows))).read(options)
        assert list(table.frame) == [column.name for column in table.columns]
        assert len(table.frame) == len(table.row_numbers) > 0
        assert not {row.row_number for row in table.excluded_rows} & {*table.row_numbers, *table.header_rows}
        assert all(table.frame[cell.column].isna()[cell.row_index] for cell in table.unparsed_cells)
        assert len(table.get_ids(infer_schema(table.frame, ProjectType.SELECTION).id_column)) == len(table.frame)


def test_corrupt_workbook_is_read_or_rejected(write_workbook, read_content):
    data, rng, rejected_count = write_workbook(Data=[["ID", "Score"], ["C1", 5]]).read_bytes(), random.Random(0), 0
    for _ in range(200):
        corrupt = bytearray(data)
        corrupt[rng.randrange(len(data))] = rng.randrange(256)
        try:
            assert read_content(bytes(corrupt), "a.xlsx").frame["Score"][0] == 5
        except InputError:
            rejected_count += 1
    assert rejected_count


@quick_settings
@given(st.lists(st.text()))
def test_batch_and_scalar_normalization_agree(texts):
    assert normalize_texts(texts) == [normalize_text(text) for text in texts]
