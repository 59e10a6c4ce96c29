"""Blank scores, new scores, and the export and import of score sheets."""

import re
from dataclasses import replace

import openpyxl
import pandas as pd
import pytest
from tests.tables import (
    create_selection_project,
    enter_scores,
    fill_sheet,
    import_sheets,
    make_applicants,
    read_sheet_rows,
    read_workbook_text,
    run_round,
    set_rules,
    to_source,
)

from triway import InputError
from triway.common.errors import OutlierScoreError, ScoreOverlapError
from triway.common.progress import Cancelled
from triway.project.selection import settings
from triway.project.selection.defaults import infer_rating_levels
from triway.project.selection.rounds import completeness, workflow
from triway.project.selection.scores.store import Score
from triway.reports.score_sheets import write_score_sheets
from triway.selection import CombineMode, Criterion, Decision, Imputation
from triway.views.audit_log import build_audit_log_table
from triway.views.selection import panel as panel_views
from triway.views.selection import tables


@pytest.fixture
def project(selection_project):
    """A selection that is waiting for the scores of round 2."""
    run_round(selection_project)
    return selection_project


def get_deferred_labels(project):
    return project.state.get_labels(project.state.deferred_ids).tolist()


def get_deferred_codes(project):
    return project.state.blind_codes[project.state.deferred_ids].tolist()


def test_a_blank_or_unparsed_score_is_reported_and_never_zero(path):
    frame = make_applicants(12).astype({"Test": object})
    frame.loc[3, "Test"] = "absent"
    others = pd.to_numeric(frame["Test"], errors="coerce")
    with create_selection_project(path, frame) as project:
        with pytest.raises(completeness.InvalidScoresError, match='"C003" \\(cell D5 holds "absent"\\)'):
            workflow.propose_round(project, carry_forward=True)
        for rule, expected in ((Imputation.WORST, others.min()), (Imputation.MEDIAN, others.median())):
            set_rules(project, blanks=rule)
            assert workflow.propose_round(project).values.loc[3, "Test"] == expected
        enter_scores(project, [Score(3, "Test", 77)])
        assert workflow.propose_round(project).values.loc[3, "Test"] == 77


def test_850_is_invalid_with_a_declared_range_and_an_outlier_without_one(project):
    typo = [Score(project.state.deferred_ids[0], "Test", 850)]
    with pytest.raises(OutlierScoreError, match="is 850, but its other scores run from"):
        enter_scores(project, typo)
    set_rules(project, criteria=(Criterion("Test", low=0, high=100),))
    with pytest.raises(InputError, match="must be from 0 to 100"):
        enter_scores(project, typo, allow_outliers=True)


def test_only_the_deferred_get_new_scores(project):
    with pytest.raises(InputError, match="Only the deferred"):
        enter_scores(project, [Score(project.state.get_candidates_by_decision(Decision.REJECTED)[0], "Test", 50)])


def test_a_missing_new_score_is_reported_and_carried_forward_only_on_request(project):
    absent, *present = project.state.deferred_ids
    enter_scores(project, [Score(candidate_id, "Test", 50) for candidate_id in present])
    with pytest.raises(completeness.MissingScoresError, match=f'in "Test" for "C{absent:03}".$'):
        workflow.propose_round(project)
    assert (
        workflow.propose_round(project, carry_forward=True).values.loc[absent, "Test"]
        == make_applicants()["Test"][absent]
    )
    assert build_audit_log_table(project.state, absent)["Action"].tolist() == ["Carry forward"]


@pytest.mark.parametrize("combine", list(CombineMode))
def test_a_new_score_replaces_the_old_or_is_averaged_with_it(project, combine):
    candidate_id = project.state.deferred_ids[0]
    set_rules(project, combine=combine)
    enter_scores(project, [Score(candidate_id, "Test", 50)])
    expected = 50 if combine is CombineMode.REPLACE else (50 + make_applicants()["Test"][candidate_id]) / 2
    assert workflow.propose_round(project, carry_forward=True).values.loc[candidate_id, "Test"] == expected


def test_a_sorted_sheet_with_swapped_columns_is_matched_by_id_and_header(project):
    ids = get_deferred_labels(project)
    rejected_id = project.state.get_labels(project.state.get_candidates_by_decision(Decision.REJECTED)).iloc[0]
    sheet = pd.DataFrame({"task": 60, "id": [*ids, rejected_id, "Z9"], "TEST ": range(50, 52 + len(ids))}).iloc[::-1]
    (parsed,) = import_sheets(project, [to_source(sheet)])

    assert workflow.propose_round(project).values["Test"].tolist() == list(range(50, 50 + len(ids)))
    assert parsed.warnings == [
        'Not in this selection, so not applied: "Z9".',
        f'Already rejected, so not applied: "{rejected_id}".',
    ]


def test_an_invalid_cell_is_reported_and_blocks_no_other_sheet(project):
    valid = pd.DataFrame({"ID": get_deferred_labels(project), "Test": "70"})
    invalid = valid.assign(Test=["70", "absent", *valid["Test"][2:]])
    with pytest.raises(InputError, match='cell B3 holds "absent"'):
        import_sheets(project, [to_source(invalid), to_source(valid)])
    assert project.state.scores.get_reviews(2)["Test"].tolist() == [70] * len(valid)


def test_without_pooling_three_assessors_are_averaged_over_those_who_scored(project, tmp_path):
    set_rules(project, pooled=False, accept_from=1)
    set_rules(project, criteria=(*project.state.rules.criteria, Criterion("Interview", low=1, high=5, first_round=2)))
    first, other, *_ = get_deferred_codes(project)
    paths = write_score_sheets(project, tmp_path, ["Ann", "Bo", "Cy", "Di"])
    scores = ({first: 4, other: 1}, {first: None}, {first: 5, other: 5})
    import_sheets(
        project,
        [
            fill_sheet(path, lambda id_, by_code=by_code: {"Interview": by_code.get(id_, 3)})
            for path, by_code in zip(paths, scores, strict=False)
        ],
    )

    candidate_id = project.state.find_candidate(first)
    first, other, *_ = get_deferred_labels(project)
    assert workflow.propose_round(project).values.loc[candidate_id, "Interview"] == 4.5
    pending_counts = panel_views.build_progress_table(project.state)["Awaited"]
    assert pending_counts.to_dict() == {"Ann": 0, "Bo": 1, "Cy": 0, "Di": 8}
    is_disputed = panel_views.find_disagreements(project.state, 2, project.state.deferred_ids)["Interview"]
    assert project.state.get_labels(is_disputed.index[is_disputed]).tolist() == [other]


def test_a_blind_sheet_is_protected_and_shows_no_names_scores_or_ranking(path, tmp_path):
    ranked = make_applicants(60).assign(Test=range(100, 40, -1), Task=range(100, 40, -1))
    with create_selection_project(path, ranked, places=20, criteria=(Criterion("Test", low=0, high=100),)) as project:
        run_round(project)
        (blind,) = write_score_sheets(project, tmp_path)
        (named,) = write_score_sheets(project, tmp_path, blind=False)
        header, *rows = read_sheet_rows(blind)[3:]

        assert header == ("Blind code", "Test", "Your comment", "Step aside?")
        assert sorted(rows) == sorted((code, None, None, None) for code in get_deferred_codes(project))
        assert [project.state.find_candidate(code) for code, *_ in rows] != project.state.get_candidates_by_decision(
            Decision.DEFERRED
        ).tolist()
        assert not re.search(r"Person|C0\d\d", read_workbook_text(blind))
        assert read_sheet_rows(named)[3] == ("ID", "Name", "Test", "Your comment", "Step aside?", "Earlier Test")
    sheet = openpyxl.load_workbook(blind).active
    rule, *_ = sheet.data_validations.dataValidation
    assert sheet.protection.sheet
    assert sheet["A5"].protection.locked
    assert not sheet["B5"].protection.locked
    assert rule.type == "decimal"
    assert float(rule.formula1) == 0
    assert float(rule.formula2) == 100


def test_in_blind_mode_a_sheet_is_matched_by_code(project, tmp_path):
    settings.update_setup(project, replace(project.state.setup, is_blind=True))
    (sheet,) = write_score_sheets(project, tmp_path)
    import_sheets(project, [fill_sheet(sheet, lambda code: {"Test": 40 + int(code.split()[1])})])
    proposal = workflow.propose_round(project)
    assert proposal.values["Test"].tolist() == [
        40 + int(code.split()[1]) for code in project.state.get_labels(proposal.values.index)
    ]


def test_a_sheet_from_an_earlier_round_or_another_project_is_not_applied(project, tmp_path):
    sheet = fill_sheet(write_score_sheets(project, tmp_path)[0], lambda _: {"Test": 70})
    run_round(project)
    with pytest.raises(InputError, match="a sheet for round 2, not round 3"):
        import_sheets(project, [sheet])
    with (
        create_selection_project(tmp_path / "other.triway") as other,
        pytest.raises(InputError, match="another project"),
    ):
        import_sheets(other, [sheet])


@pytest.mark.parametrize(("imported", "returned"), [("{}%", "70"), ("{}", "70%"), ("{}%", "70%")])
def test_a_percent_sign_changes_no_score(path, imported, returned):
    with create_selection_project(
        path, make_applicants().assign(Test=make_applicants()["Test"].map(imported.format))
    ) as project:
        run_round(project)
        import_sheets(project, [to_source(pd.DataFrame({"ID": get_deferred_labels(project), "Test": returned}))])
        assert project.state.rounds[0].values["Test"].tolist() == make_applicants()["Test"].tolist()
        assert set(workflow.propose_round(project).values["Test"]) == {70}


@pytest.mark.parametrize(("overlap", "expected"), [("replace", 80), ("average", 70)])
def test_a_second_unnamed_sheet_never_silently_replaces_the_first(project, overlap, expected):
    first, later = (to_source(pd.DataFrame({"ID": get_deferred_labels(project), "Test": score})) for score in (60, 80))
    import_sheets(project, [first])
    with pytest.raises(ScoreOverlapError):
        import_sheets(project, [later])
    import_sheets(project, [later], overlap=overlap)
    assert set(workflow.propose_round(project).values["Test"]) == {expected}


def test_copies_of_one_sheet_imported_together_are_averaged(project, tmp_path):
    (sheet,) = write_score_sheets(project, tmp_path, ["Panel"])
    import_sheets(project, [fill_sheet(sheet, lambda _, score=score: {"Test": score}) for score in (40, 60, 80)])
    assert set(workflow.propose_round(project).values["Test"]) == {60}


def test_an_imputed_score_is_reported_and_meets_no_requirement(path):
    with create_selection_project(
        path, make_applicants().assign(Task=[None, *make_applicants()["Task"][1:]]), blanks=Imputation.MEDIAN
    ) as project:
        proposal = workflow.propose_round(project)
        assert "Task was blank" in tables.build_round_table(project.state, proposal)["Remark"][0]
        set_rules(project, criteria=(Criterion("Task", required=41),))
        with pytest.raises(completeness.InvalidScoresError):
            workflow.propose_round(project)


def test_an_imported_outlier_and_a_misspelled_rating_are_reported(path):
    frame = make_applicants().assign(
        Test=[850, *make_applicants()["Test"][1:]],
        Panel=["Excelent", *["Poor", "Good", "Excellent"] * 9, "Good", "Poor"],
    )
    with create_selection_project(path, frame) as project:
        workflow.propose_round(project)
        with pytest.raises(OutlierScoreError, match='"Test" for "C000" is 850'):
            workflow.confirm_round(project)
        criterion = Criterion("Panel", levels=infer_rating_levels(project.state.table.frame["Panel"])[1])
        assert criterion.levels == ("Poor", "Good", "Excellent")
        set_rules(project, criteria=(criterion,))
        with pytest.raises(completeness.InvalidScoresError, match='cell F2 holds "Excelent"'):
            workflow.propose_round(project)


def test_a_sheet_imported_twice_counts_once(project):
    first, later = (to_source(pd.DataFrame({"ID": get_deferred_labels(project), "Test": score})) for score in (60, 80))
    for source in (first, first, later):
        import_sheets(project, [source], overlap="average")
    assert set(workflow.propose_round(project).values["Test"]) == {70}


def test_a_score_that_is_blank_in_a_later_sheet_is_kept_with_a_warning(project, tmp_path):
    (sheet,) = write_score_sheets(project, tmp_path, ["Ann"], blind=False)
    first = get_deferred_labels(project)[0]
    import_sheets(project, [fill_sheet(sheet, lambda _: {"Test": 60})])
    (later,) = import_sheets(project, [fill_sheet(sheet, lambda id_: {"Test": None if id_ == first else 60})])
    assert f'earlier score from Ann stays: "{first}".' in later.warnings[0]


def test_a_cancelled_export_leaves_no_score_sheet(project, tmp_path):
    def cancel_midway(fraction):
        if fraction > 0.6:
            raise Cancelled

    with pytest.raises(Cancelled):
        write_score_sheets(project, tmp_path, ["Ann", "Bo", "Cy"], progress=cancel_midway)
    assert not list(tmp_path.glob("*scores*"))


def test_a_blind_sheet_is_matched_by_code_even_if_ids_resemble_codes(path, tmp_path):
    with create_selection_project(
        path, make_applicants().assign(ID=[f"Candidate {n:02}" for n in range(1, 31)])
    ) as project:
        (sheet,) = write_score_sheets(project, tmp_path)
        import_sheets(project, [fill_sheet(sheet, lambda code: {"Test": 50 + int(code[-2:])})])
        assert workflow.propose_round(project).values["Test"].tolist() == [
            50 + int(code[-2:]) for code in project.state.blind_codes
        ]
