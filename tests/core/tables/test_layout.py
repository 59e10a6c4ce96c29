"""Detection of the header, data rows and columns."""

import pytest

from triway.common.errors import InputError
from triway.tables import ReadOptions, open_pasted_text

DATA_ROWS = "C01,Ann,70,5\nC02,Bo,80,6\nC03,Cy,95,9\n"
CLEAN_CSV = "ID,Name,Test,Talk\n" + DATA_ROWS


@pytest.mark.parametrize(
    "text",
    [
        CLEAN_CSV.replace("\n", "\r\n"),
        CLEAN_CSV.replace("\n", "\r"),
        CLEAN_CSV.replace("\n", "\r\r\n"),
        CLEAN_CSV.replace(",", ";"),
        CLEAN_CSV.replace(",", "\t"),
        CLEAN_CSV.replace(",", "|"),
        CLEAN_CSV.replace(",", " , "),
        "sep=;\n" + CLEAN_CSV.replace(",", ";"),
        CLEAN_CSV.replace("\n", ",,,\n\n") + ",,,,,,\n   \n",
        "".join(f",{line}\n" for line in CLEAN_CSV.splitlines()),
        "Applicants\n\n" + CLEAN_CSV,
        "Applicants,,,\n" + CLEAN_CSV,
        "Applicants, spring, all sites\n\n" + CLEAN_CSV.replace(",", ";"),
        "Site:,North,Year:,2024\nExported:,2024-01-05\n" + CLEAN_CSV,
        "# Exported: today\n# a, b, c, d\n" + CLEAN_CSV,
        "ID,Name,Test,Talk\n,,points,(0-10)\n" + DATA_ROWS,
        CLEAN_CSV.replace("C03", "id,name,test,talk\nC03"),
        CLEAN_CSV.replace("C03", "Subtotal,,150,11\nC03"),
        CLEAN_CSV.replace("C03", "Second day,,,\nC03"),
        CLEAN_CSV + "Average,,81.7,6.7\n",
        CLEAN_CSV + ",Class average,81.7,6.7\n",
        CLEAN_CSV + "TOTAL:,3 people,245,20\n",
        CLEAN_CSV + ",,245,20\n",
        CLEAN_CSV + "Mean,,82,7\nSD,,12,2\nMin,,70,5\nMax,,95,9\n",
        CLEAN_CSV + "Mittelwert,,82,7\n",
        CLEAN_CSV + "\nPrepared by HR\nKey:,1 is poor\n",
        CLEAN_CSV + "* provisional\n",
        CLEAN_CSV + "\nCriterion,,Weight\nTest,,0.5\n",
        "Exported,2024-01-05,Site,4\nBy,Jo,Pages,2\n\n" + CLEAN_CSV,
        "ID,Name,Test,Talk\nMax score,,100,10\nWeight,,0.7,0.3\n" + DATA_ROWS,
        "ID,Name,Test,Talk\n---,----,----,----\n" + DATA_ROWS,
        CLEAN_CSV.replace("C01", '="C01"'),
    ],
)
def test_layout_variants_parse_like_the_clean_file(read_content, text):
    assert read_content(text).frame.equals(read_content(CLEAN_CSV).frame)


@pytest.mark.parametrize(
    "rows",
    [
        "Name,Score\nAnn,1\nBo,2\nMax,9",
        "Name,Score\nAnn,4\nMin,2\nMax,3\nSum,5",
        "Name,Score\nAnn,4\nJo Mean,2\nCy,3\nAl Mean,3",
        "Rating,Score\nPoor,1\nGood,3\nAverage,2",
        "Name,Rating\nAnn,Poor\nBo,Good\nCy,Average",
        "No,Passed,Score\n1,Y,5\n2,N,3\n3,N,2",
        "Operation,Age,Days\nTotal,61,3\nPartial,70,4\nTotal,66,\nPartial,59,2\nTotal,72,5",
        "Operation,Age,Days\nPartial hip,61,3\nTotal knee,70,\nTotal hip,66,2",
        "ID,Test,Talk\nC1,5,6\nC2,7,8\nC3,1,1\n\nC4,,",
        "Name,Test,Talk\nAnn,5,6\nBo,7,8\nMaria Jose Ruiz de la Cruz,,",
        "ID,Test,Talk\nC1,absent,absent\nC2,7,8\nC3,1,1",
        ",Test,Talk\nAnn,absent,absent\nBo,7,8\nCy,1,1",
        "Who,Job,Score\nAnn,Student,5\nBo,Nurse,6",
        "Who,Job\nAnn,Student\nBo,Nurse",
        "Team,2022,2023,2024\nRed,5,6,7\nBlue,1,2,3",
        "Candidate,1,2,3\nAnn,5,6,7\nBo,1,2,3",
        "#,Score\n1,5\n2,6",
        "ID,Score,Note\nC1,,\nC2,,",
        "ID,Score\nC1,5",
        "Score\n5\n6",
        "Name\nAnn\nBo",
        "Name\nLee, Ann\nLi, Bo",
        "Name,Score\nAnn,5\nMax,5",
        "Who,Score\nAnn,5\n\nBo,late\nCy,6\nDi,7\nEd,8",
    ],
)
def test_no_data_row_is_excluded(read_content, rows):
    table = read_content(rows)
    assert table.header_rows == (1,)
    assert len(table.frame) == len(list(filter(None, rows.splitlines()))) - 1


@pytest.mark.parametrize(
    "rows",
    [
        DATA_ROWS,
        "1,2\n3,4",
        "5",
        "C1,absent,5\nC2,6,7\nC3,8,9",
        "x,o,win\nx,x,win\no,o,lose\nx,o,win",
        "1,?,?,?\n2,3,4,5",
    ],
)
def test_without_a_header_no_row_is_lost(read_content, rows):
    table = read_content(rows)
    assert table.header_rows == ()
    assert table.columns[0].name == "Column A"
    assert len(table.frame) == len(rows.splitlines())


def test_excluded_rows_are_listed_and_can_be_overridden(read_content):
    text = "Applicants\n\n" + CLEAN_CSV + "Average,,82,7\n"
    assert [(row.row_number, row.reason) for row in read_content(text).excluded_rows] == [
        (1, "Above the table"),
        (7, "Summary row"),
    ]
    table = read_content(text, keep_rows=frozenset({7}), drop_rows=frozenset({4}))
    assert table.row_numbers.tolist() == [5, 6, 7]
    assert table.get_address(0, "talk") == "D5"


def test_the_header_row_can_be_chosen(read_content):
    assert len(read_content(CLEAN_CSV, header_row=0).frame) == 4
    assert list(read_content(CLEAN_CSV, header_row=2).frame) == ["C01", "Ann", "70", "5"]
    with pytest.raises(InputError, match="Row 9 is empty"):
        read_content(CLEAN_CSV, header_row=9)


def test_two_header_rows_are_joined_in_text_too(read_content):
    table = read_content("ID,Test,,Talk,\n,A,B,A,B\nC1,1,2,3,4\nC2,5,6,7,8")
    assert list(table.frame) == ["ID", "Test A", "Test B", "Talk A", "Talk B"]


def test_duplicate_column_names_get_suffixes(read_content):
    frame = read_content("Score,score ,Score (2)\n1,2,3").frame
    assert frame.iloc[0].to_dict() == {"Score": 1, "score (3)": 2, "Score (2)": 3}


def test_a_cell_can_be_corrected_without_changing_the_source():
    source = open_pasted_text("ID\tScore\nC1\tabsent\nC2\t5")
    assert source.read(ReadOptions(cells={"b2": "72"})).frame["Score"].tolist() == [72, 5]
    assert source.read().unparsed_cells[0].address == "B2"
    with pytest.raises(InputError, match="outside the table"):
        source.read(ReadOptions(cells={"Z99": "1"}))


def test_misaligned_rows_are_reported(read_content):
    text = CLEAN_CSV + "C04,Di,72,5,8\nC05,,Ed,60,4\nC06,Flo,50\nC07,Gus,40,3,\n"
    table = read_content(text)
    assert list(table.frame) == ["ID", "Name", "Test", "Talk"]
    assert [cell.address for cell in table.unparsed_cells] == ["B5", "C5", "D5"]
    assert table.frame["Test"].tolist()[4:] == [60, 50, 40]
    assert sorted(note.split()[1] for note in table.warnings) == ["5", "6", "7", "8"]
    assert read_content(text, cells={"C5": "72.5"}).frame["Test"][3] == 72.5
    assert read_content(text, keep_rows=frozenset({5})).frame["Name"][3] == "Di"


def test_quoted_fields_keep_their_separators_and_row_numbers(read_content):
    table = read_content('ID,Note\nC1,"a, b\nand ""c"""\nC2,5\'11" tall\n')
    assert table.frame["Note"].tolist() == ['a, b\nand "c"', "5'11\" tall"]
    assert table.row_numbers.tolist() == [2, 3]


def test_unclosed_quote_raises_with_its_row_number(read_content):
    with pytest.raises(InputError, match="Row 3 has a quotation mark"):
        read_content(CLEAN_CSV.replace("Bo", '"Bo'))
