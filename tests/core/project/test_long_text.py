"""Long statements can be read in full on a score sheet, and do not lengthen the printed report."""

import re
from dataclasses import replace
from zipfile import ZipFile

import pandas as pd
import pytest
from tests.tables import create_selection_project, import_sheets, make_applicants, read_sheet_frame, read_workbook_text

from triway.project.selection import settings
from triway.reports.report import write_report
from triway.reports.score_sheets import write_score_sheets
from triway.reports.styles import MAX_COLUMN_WIDTH, MAX_ROW_HEIGHT, compute_row_heights, split_long_columns

STATEMENT = " ".join(f"word{index}" for index in range(500))


@pytest.mark.parametrize(
    ("text", "part_count"),
    [("Short", 1), (STATEMENT, 3), ("A line\n" * 40, 2), ("語" * 1500, 2)],
    ids=["short", "prose", "lines", "wide characters"],
)
def test_a_long_text_continues_in_cells_that_fit_a_row(text, part_count):
    parts = split_long_columns(pd.DataFrame({"Statement": [text, None]}))
    assert parts.shape[1] == part_count
    assert "".join("".join(parts.iloc[0]).split()) == "".join(text.split())
    assert max(compute_row_heights(parts, [MAX_COLUMN_WIDTH] * part_count)) < MAX_ROW_HEIGHT


@pytest.fixture
def project(path):
    frame = make_applicants(4).assign(Notes=[f"{STATEMENT} end{index}" for index in range(4)])
    with create_selection_project(path, frame, places=1) as project:
        settings.update_setup(project, replace(project.state.setup, visible_columns=("Notes",)))
        yield project


def test_a_score_sheet_continues_a_statement_and_can_be_returned(project, tmp_path):
    (sheet,) = write_score_sheets(project, tmp_path)
    assert "Notes (part 3)" in read_workbook_text(sheet)
    (returned,) = import_sheets(project, [project.open_source(sheet)])
    assert returned.comments.empty


def test_the_report_keeps_a_statement_outside_the_print_area(project, tmp_path):
    write_report(project, report := tmp_path / "report.xlsx")
    results = read_sheet_frame(report, "Results")
    assert results.iloc[0, -1].startswith(STATEMENT)
    with ZipFile(report) as archive:
        (last_letter,) = re.findall(r"Results!\$A\$1:\$(\w)\$5", archive.read("xl/workbook.xml").decode())[-1:]
    assert ord(last_letter) - ord("A") == results.shape[1] - 2
