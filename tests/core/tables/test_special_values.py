"""Missing-value codes, censored values, ambiguous percentages and recoded batch columns."""

import numpy as np
import pandas as pd
import pytest
from tests.tables import create_triage_project, make_patients, read_sheet_rows, run_batch, to_source

from triway.cli import run_cli
from triway.common.censored_values import find_censored
from triway.common.errors import AmbiguousInputError
from triway.common.frames import infer_decimals
from triway.common.number_format import format_number
from triway.project.opening import open_project
from triway.project.triage.batches import matching, processing
from triway.project.triage.batches.red_flags import evaluate_red_flags
from triway.reports.workbook import create_workbook
from triway.selection import Criterion
from triway.tables import ReadOptions, open_pasted_text
from triway.triage.safeguards import Comparison, RedFlag, UnitConversion
from triway.views.triage.evidence import format_cell

SCALE = [1, 2, 3, 4, 5] * 5


def read_cells(cells, options=None):
    rows = (f"C{index}\t{cell}\t99" for index, cell in enumerate(cells))
    return open_pasted_text("\n".join(["ID\tX\tOther", *rows])).read(options or ReadOptions())


@pytest.mark.parametrize("codes", [[99], [99] * 40, ["99.0", 99], [999], [9, 9], [-1, -1], [-99], [88]])
def test_a_missing_code_is_asked_about_and_blanked_in_its_column_only(codes):
    (question,) = read_cells(SCALE + codes).questions
    table = read_cells(SCALE + codes, ReadOptions().apply_answer(question.answers["Yes, read it as blank"]))
    assert table.frame["X"].dropna().tolist() == SCALE
    assert table.frame["Other"].eq(99).all()
    assert not table.questions


def test_each_code_of_a_column_has_its_own_answer():
    cells, options = [*SCALE, 98, 99], ReadOptions()
    for label in ("No, it is a real value", "Yes, read it as blank"):
        options = options.apply_answer(read_cells(cells, options).questions[0].answers[label])
    table = read_cells(cells, options)
    assert table.frame["X"].dropna().tolist() == [*SCALE, 98]
    assert not table.questions


@pytest.mark.parametrize("cells", [[35, 50, 62, 99], [-1, 0, 1, 0, 1, 1], [-9, -4, 3, 12], [*SCALE, 6, 9]])
def test_a_plausible_value_is_not_asked_about(cells):
    assert not read_cells(cells).questions


def test_commands_stop_at_a_missing_code(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame({"ID": [f"C{index}" for index in range(27)], "Interview": [*SCALE, 99, 99]}).to_csv(
        "a.csv", index=False
    )
    start = ["select", "start", "a.csv", "--places", "2", "--project"]
    assert run_cli([*start, "a.triway"])
    assert '"99" in 2 cells, starting at B27' in capsys.readouterr().err
    assert run_cli([*start, "b.triway", "--map", "interview:99=99"]) == 0
    assert run_cli([*start, "c.triway", "--allow-unusual"]) == 0


@pytest.mark.parametrize("cells", [["85%", "90%", "1"], ["85%", "70", "64", "1", "55%"]])
def test_a_plain_one_among_percentages_is_asked_about(cells):
    (question,) = read_cells(cells).questions
    table = read_cells(cells, ReadOptions().apply_answer(question.answers["1%"]))
    assert table.frame["X"].min() == 0.01


def test_a_plain_one_among_fractions_is_not_asked_about():
    assert not read_cells(["0.9", "0.7", "1", "85%"]).questions


def test_a_censored_score_is_compared_by_its_sign():
    scores = read_cells(["<5", "5", ">=5", "5+", ">5"]).frame["X"].to_numpy()
    assert Criterion("X", required=5).fails_requirement(scores).tolist() == [True, False, False, False, False]
    assert list(map(Criterion("X").format_score, scores)) == ["<5", "5", "≥5", "≥5", ">5"]


@pytest.mark.parametrize(
    ("comparison", "limit", "expected"),
    [
        (Comparison.OVER, 6.0, [True, False, False, True]),
        (Comparison.OVER, 6.5, [True, False, False, True]),
        (Comparison.UNDER, 2.5, [False, False, True, False]),
        (Comparison.IS, 2.0, [False, False, True, False]),
        (Comparison.IS, 6.0, [False, True, False, True]),
    ],
)
@pytest.mark.parametrize("factor", [1, 0.001])
def test_a_censored_value_raises_each_red_flag_that_it_could(comparison, limit, expected, factor):
    values = UnitConversion(factor).convert_values(read_cells([">6.0", "6.0", "<3", "≥6"]).frame["X"])
    is_raised = evaluate_red_flags([RedFlag("X", comparison, limit * factor)], values.to_frame())
    assert is_raised[:, 0].tolist() == expected


def test_a_censored_value_is_displayed_with_its_sign():
    values = read_cells([">6.0", "<5", "4.5"]).frame["X"]
    assert list(map(format_cell, values)) == [">6", "<5", "4.5"]
    assert [format_number(value, f".{infer_decimals(values)}f") for value in values] == [">6", "<5", "4.5"]


@pytest.mark.parametrize(
    ("cells", "expected"), [([">6.0", "<5", "4.5"], [">6", "<5", 4.5]), ([">95%", "<5%", "40%"], [">95%", "<5%", 0.4])]
)
def test_a_censored_value_is_written_to_a_sheet_with_its_sign(tmp_path, cells, expected):
    with create_workbook(path := tmp_path / "report.xlsx", "Report", "") as workbook:
        workbook.add_table("Cases", read_cells(cells).frame[["X"]], ["X"] if "%" in cells[0] else [])
    assert [value for (value,) in read_sheet_rows(path)[1:]] == expected


def test_a_computed_value_is_not_censored():
    assert not find_censored(np.random.default_rng(0).random(200_000)).any()


def make_cases(row_count, seed, pain, smoker):
    indices = np.arange(row_count)
    return make_patients(row_count, seed).assign(
        Pain=np.take(pain, indices % 12 == 0), Smoker=np.take(smoker, indices % 2)
    )


@pytest.fixture(scope="module")
def coded_project_path(tmp_path_factory):
    past = make_cases(120, 0, [0, 1], ["No", "Yes"])
    with create_triage_project(tmp_path_factory.mktemp("coded") / "job.triway", past) as project:
        return project.path


@pytest.mark.parametrize(
    ("pain", "smoker", "column", "answer", "expected"),
    [
        (["No", "Yes"], ["No", "Yes"], "Pain", "No is 0, Yes is 1", [1, 0]),
        (["FALSE", "TRUE"], ["No", "Yes"], "Pain", "FALSE is 0, TRUE is 1", [1, 0]),
        ([0, "Yes"], ["No", "Yes"], "Pain", "Yes is 1", [1, 0]),
        ([0, 1], [0, 1], "Smoker", "0 is no, 1 is yes", ["no", "yes"]),
        ([0, 1], [7, "Yes"], "Smoker", "None of these", ["7", "Yes"]),
        ([0, 1], ["N", "Y"], "Smoker", "N is no, Y is yes", ["no", "yes"]),
    ],
)
def test_a_recoded_batch_column_can_be_mapped(coded_project_path, pain, smoker, column, answer, expected):
    source = to_source(make_cases(30, 1, pain, smoker))
    with open_project(coded_project_path) as project:
        (question,) = matching.read_batch(project.state, source).questions
        table = matching.read_batch(project.state, source, ReadOptions().apply_answer(question.answers[answer]))
    assert table.frame[column].tolist()[:2] == expected
    assert not table.questions


def test_a_mapping_is_remembered_for_later_batches(coded_project_path, tmp_path):
    first, second = (make_cases(30, seed, ["No", "Yes"], ["No", "Yes"]) for seed in (1, 2))
    with open_project(coded_project_path.copy(tmp_path / "job.triway")) as project:
        with pytest.raises(AmbiguousInputError, match='holds "No" and "Yes" where the past cases held 0 and 1'):
            run_batch(project, first)
        options = ReadOptions(mappings={"Pain": {"Yes": "1", "No": "0"}})
        processing.run_batch(project, matching.read_batch(project.state, to_source(first), options), "ID")
    with open_project(project.path) as project:
        assert run_batch(project, second).frame["Pain"].sum() == 3
