"""Made-up files in the export formats of forms, gradebooks, laboratories and applicant systems."""

import math
from datetime import time, timedelta

import pandas as pd
import pytest

from triway.tables import ReadOptions, open_source

NAN = math.nan
PEOPLE = [("Ada Fenn", 72), ("Bo Marsh", 64), ("Cy Okoro", 88), ("Di Vance", 59)]
SCORES = [score for _, score in PEOPLE]


def build_export(header, row_template, footer=""):
    rows = (row_template.format(n=n, name=name, score=score) for n, (name, score) in enumerate(PEOPLE, 1))
    return "\n".join([header, *rows, footer])


@pytest.fixture
def read_column(read_content):
    return lambda *cells, name="X", **options: read_content(
        f"ID,{name}\n" + "".join(f'C{row},"{cell}"\n' for row, cell in enumerate(cells)), **options
    )


EXPORTS = {
    "Qualtrics": (
        'StartDate,ResponseId,Q1,Q2_1\nStart Date,Response ID,Your name,Essay\n"{""ImportId"":""startDate""}",'
        '"{""ImportId"":""_recordId""}","{""ImportId"":""QID1""}","{""ImportId"":""QID2_1""}"',
        "2026-03-1{n} 09:10:00,R_{n}x,{name},{score}",
        [2, 3],
    ),
    "SurveyMonkey": (
        "Respondent ID,Your name,Essay\n,Open-Ended Response,Response",
        "11840{n},{name},{score}",
        [2],
    ),
    "SurveyMonkey, with tick boxes": (
        "Respondent ID,Your name,Skills,,Essay\n,Open-Ended Response,Typing,Filing,Response",
        "11840{n},{name},Typing,Filing,{score}",
        [],
    ),
    "Microsoft Forms": (
        "ID,Start time,Email,Name,Essay,Points - Essay,Feedback - Essay",
        "{n},3/14/26 9:15:00,anonymous,{name},{score},,",
        [],
    ),
    "Google Forms": ("Timestamp,Name,Essay", "2026/03/14 3:05:1{n} PM GMT+1,{name},{score}.00 / 100", []),
    "REDCap": ("record_id,Essay,hb,form_complete", "{n},{score},NASK,2", []),
    "Canvas": (
        "Student,ID,Section,Essay,Final Score\n,,,Manual Posting,\n    Points Possible,,,100.00,(read only)",
        "{name},710{n},BIO 1,{score}.00,{score}",
        [2, 3],
    ),
    "Moodle": ("Surname,State,Time taken,Essay", "{name},Finished,1{n} mins 5 secs,{score}.00", [6]),
    "descriptions": ("CASE,SC01,SD01\nInterview number,Essay,Region", "10{n},{score},North", [2]),
    "types": ("Name,Essay\nstring,integer", "{name},{score}", [2]),
    "maximum marks": ("Name,Essay\nMarks available,100", "{name},{score}", [2]),
    "a merged heading over maximum marks": ("Name,Essay\nName,100", "{name},{score}", [2]),
    "R": ("Name,Essay", "{n},{name},{score}", []),
}


@pytest.mark.parametrize("program", EXPORTS)
def test_export_yields_data_rows_and_scores(read_content, write_workbook, program):
    header, row, expected_excluded = EXPORTS[program]
    table = read_content(build_export(header, row, "Overall average,,,70.75" if program == "Moodle" else ""))
    assert table.frame["Essay"].tolist() == SCORES
    assert [row.row_number for row in table.excluded_rows] == expected_excluded
    assert table.questions == ()
    assert table.unparsed_cells == ()


def test_column_resolves_by_question_code(write_workbook):
    rows = [["ResponseId", "Q1", "Q2"], ["Response ID", "Essay", "Talk"], ["R_1", 5, 6], ["R_2", 7, 8]]
    table = open_source(write_workbook(Data=rows)).read()
    assert table.resolve_name("Q2") == "Talk"
    assert table.frame["Talk"].tolist() == [6, 8]


@pytest.mark.parametrize("first_row", ["Jo Lind,long form,short form", ",100,100", "Max,100,100"])
def test_ambiguous_first_row_is_asked_about_once(read_content, first_row):
    text = build_export(f"Name,Essay,Talk\n{first_row}", "{name},{score},{n}")
    (question,) = read_content(text).questions
    keep, drop = question.answers.values()
    assert len(read_content(text, **keep).frame) == 5
    assert len(read_content(text, **drop).frame) == 4
    next_table = read_content(f"Exported today\n\n{text}", saved=read_content(text, **drop).saved_options)
    assert next_table.frame["Essay"].tolist() == SCORES
    assert next_table.questions == ()


@pytest.mark.parametrize("first_row", ["C0,off sick,left early", "C0,100,100", "C0,text,"])
def test_first_row_with_an_id_is_data(read_content, first_row):
    table = read_content(build_export(f"ID,Essay,Talk\n{first_row}", "C{n},{score},{n}"))
    assert len(table.frame) == 5
    assert table.questions == ()


@pytest.mark.parametrize("row", [",Ed Roe,,", "TBC,Ed Roe,absent,absent", "X-9,Ed Roe,ill,late", ",Ed Roe,ill,ill"])
def test_row_with_irregular_id_and_no_scores_is_kept(read_content, row):
    header, row_template = "ID,Name,Essay,Talk", "C{n},{name},{score},{n}"
    for text in (build_export(f"{header}\n{row}", row_template), build_export(header, row_template, row)):
        assert len(read_content(text).frame) == 5


def test_question_row_above_text_answers_is_excluded(read_content):
    table = read_content(build_export("Name,Q1,Q2\nYour name,Was it clear?,Was it on time?", "{name},Yes,No"))
    assert list(table.frame) == ["Name", "Was it clear?", "Was it on time?"]
    assert len(table.frame) == 4


def test_notes_inside_table_columns_are_excluded(write_workbook):
    def merge_cells(book, sheet):
        sheet.merge_range("B2:C2", "ask Jo first")

    rows = [["Spring intake"], ["if in doubt"], ["ID", "Name", "Essay"]]
    rows += [[f"C{n}", name, score] for n, (name, score) in enumerate(PEOPLE)]
    rows += [["Checked by", "Jo Lind", "in March"], ["", "", "out of a hundred"]]
    table = open_source(write_workbook(merge_cells, Data=rows)).read()
    assert list(table.frame) == ["ID", "Name", "Essay"]
    assert table.frame["Essay"].tolist() == SCORES
    assert table.questions == ()
    assert table.unparsed_cells == ()


def test_single_word_row_above_a_note_is_ambiguous(read_content):
    (question,) = read_content(
        build_export("Name,Essay,Talk", "{name},{score},{n}", "Marks\n,,are provisional")
    ).questions
    assert question.text.startswith('Row 6 ("Marks")')


def test_single_row_first_sheet_is_skipped(write_workbook):
    assert (
        open_source(write_workbook(Fields=[list("abcdefghijkl")], Data=[["ID", "X"], ["C1", 5]])).read().sheet == "Data"
    )


def test_header_with_one_field_too_few_is_ambiguous(read_content):
    text = build_export("Essay,Talk", "{name},{score},{n}")
    assert read_content(text).questions[0].option == "row_names"
    assert read_content(text, row_names=True).frame["Essay"].tolist() == SCORES


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["4.1", "5.5 H", "2.9 L", "11.2*", "6.8HH", "3.0 (L)", "↑7.5"], [4.1, 5.5, 2.9, 11.2, 6.8, 3, 7.5]),
        (["85 (B+)", "17.00 (85.00 %)", "4.4 (3.5-5.0)"], [85, 17, 4.4]),
        (["5", "5 - Excellent"], [5, 5]),
        (["5.5 H", "2.9 L"], [5.5, 2.9]),
        (["4.1 mmol/L", "5.5 mmol/L H"], [4.1, 5.5]),
        (["3", "1 - Poor", "5 - Excellent"], [3, 1, 5]),
        (["3", "1 (low)", "5 (high)"], [3, 1, 5]),
        (["3", "Poor1", "Excellent\n5"], [3, 1, 5]),
        (["8 / 10", "10 / 10", "7 out of 10"], [8, 10, 7]),
        (["14.00 / 20", "9.50 / 20.00"], [14, 9.5]),
        (["NASK", "NI", "UNK", "13.1"], [NAN, NAN, NAN, 13.1]),
        (["1 hour 5 mins", "45 secs", "12 mins"], [65, 0.75, 12]),
        (["29:00", "8:30"], [1740, 510]),
        (["59:30", "1:02:00"], [59.5, 62]),
    ],
)
def test_annotations_are_stripped_from_numbers(read_column, cells, expected):
    table = read_column(*cells)
    assert table.frame["X"].tolist() == pytest.approx(expected, nan_ok=True)
    assert table.questions == ()
    assert table.unparsed_cells == ()


@pytest.mark.parametrize(
    "cells",
    [
        ["500 mL", "250 mL", "2 L"],
        ["5", "7", "2 months"],
        ["5", "7", "8 oz"],
        ["8/10", "9/10", "9/20"],
        ["55", "70", "missed 2"],
    ],
)
def test_number_with_a_different_unit_is_unparsed(read_column, cells):
    assert [cell.text for cell in read_column(*cells).unparsed_cells] == cells[-1:]


def test_a_blood_pressure_is_two_numbers_in_later_batches_too(read_column):
    table = read_column("152/95", "120 / 80", "150/100", name="Reading")
    assert table.frame.iloc[:, 1:].to_dict("list") == {
        "Reading (systolic)": [152, 120, 150],
        "Reading (diastolic)": [95, 80, 100],
    }
    next_table = read_column("60/35", name="Reading", kinds={part.name: part.column_type for part in table.columns})
    assert next_table.frame.iloc[0].tolist() == ["C0", 60, 35]
    assert read_column("152/95", name="BP", kinds={"BP": "text"}).frame["BP"][0] == "152/95"


@pytest.mark.parametrize("cells", [["1,3", "2", "1,4"], ["1", "2", "3", "1;3"], ["1,2,4", "2", "1,3"]])
def test_choice_lists_are_ambiguous(read_column, cells):
    (question,) = read_column(*cells).questions
    assert read_column(*cells, **question.answers["Ticked choices"]).frame["X"].tolist() == cells


def test_decimal_commas_are_not_choice_lists(read_content):
    for text in ('A,B\n"1,3","72,5"\n2,60', "ID;A\nC1;1,5\nC2;2,5\nC3;3,5", 'ID,A\nC1,"1,3"\nC2,"4,2"'):
        assert not read_content(text).questions


def test_a_workbooks_durations_are_minutes(write_workbook):
    def write_durations(book, sheet):
        for row, (lap, shift) in enumerate(
            [(time(0, 11, 30), timedelta(hours=29)), (time(0, 9), timedelta(hours=8))], 1
        ):
            sheet.write(row, 1, lap, book.add_format({"num_format": "mm:ss"}))
            sheet.write(row, 2, shift, book.add_format({"num_format": "[h]:mm"}))

    frame = open_source(write_workbook(write_durations, Data=[["ID", "Lap", "Shift"], ["C1"], ["C2"]])).read().frame
    assert frame["Lap"].tolist() == [11.5, 9]
    assert frame["Shift"].tolist() == [1740, 480]


@pytest.mark.parametrize(
    "text",
    [
        "Sat Mar 14 2026 11:30:00 GMT-0400 (EDT)",
        "Saturday, March 14, 2026 at 3:30:00 PM",
        "2026/03/14 4:30:00 PM GMT+1",
        "14MAR2026:15:30:00",
        "14 March 2026  3:30 PM",
    ],
)
def test_long_timestamps_are_dates(read_column, text):
    assert read_column(text).frame["X"][0] == pd.Timestamp("2026-03-14 15:30")


def test_serial_dates_under_an_event_header_are_ambiguous(read_column):
    (question,) = read_column("46095", "46100", name="Applied").questions
    assert read_column("46095", name="Applied", **question.answers["Dates"]).frame["Applied"][0] == pd.Timestamp(
        "2026-03-14"
    )
    assert not read_column("46000", "45500", "44000", "47250", "45000", name="Salary").questions


def test_saved_options_apply_to_the_next_file(read_content, write_workbook):
    text = "Name;Pay;Day\nAda;1.200;01/02/2026\n"
    saved = read_content(text, decimal=",", day_first=False, names={"B": "Salary"}).saved_options
    next_table = read_content("Day;Name;Pay\n03/04/2026;Bo;2.500\n", saved=saved)
    assert next_table.frame.iloc[0].tolist() == [pd.Timestamp("2026-03-04"), "Bo", 2500]
    assert next_table.questions == ()
    assert list(next_table.frame) == ["Day", "Name", "Salary"]
    assert read_content(text.replace(";", "\t"), saved=saved).questions

    rows = [["a", "b"], ["ID", "2026"], ["C1", 5]]
    saved = open_source(write_workbook(Big=rows * 9, Own=rows)).read(ReadOptions("Own", header_row=2)).saved_options
    next_table = open_source(write_workbook(Big=rows * 9, Own=[["Title"], *rows])).read(ReadOptions(saved=saved))
    assert next_table.sheet == "Own"
    assert next_table.header_rows == (3,)
