"""No flag, decision or note is lost to new values, to another reviewer's sheet or to another reviewer's undo."""

import pandas as pd
import pytest
from tests.tables import fill_sheet, make_patients, run_batch

from triway import InputError
from triway.project.triage.reviews import follow_up, reviewing
from triway.project.triage.reviews.review_sheets import import_review_sheet
from triway.reports.review_sheets import write_review_sheet
from triway.storage.records import ReviewStage
from triway.views.triage import cases
from triway.views.triage.reasons import format_review_reason

NEW_CASES = make_patients(30, 1).drop(columns="Outcome")


@pytest.fixture
def project(triage_project):
    run_batch(triage_project, NEW_CASES)
    return triage_project


def get_label(project, row_id):
    return project.state.get_labels(pd.Index([row_id])).item()


def rerun_with_new_values(project, row_id):
    """Run the case of `row_id` again with a changed value, and return its new row ID."""
    frame = NEW_CASES[NEW_CASES["ID"] == get_label(project, row_id)]
    return run_batch(project, frame.assign(Pressure=frame["Pressure"] + 1)).results.index[0]


def get_open_flags(project):
    return follow_up.list_flagged_cases(project.state).query("not acted_on").index


def fill_review_sheet(project, directory, reviewer, cells_by_row_id, stage=ReviewStage.FIRST):
    cells = {
        get_label(project, row_id): {"Your decision": outcome, "Your note": note}
        for row_id, (outcome, note) in cells_by_row_id.items()
    }
    return fill_sheet(write_review_sheet(project, stage, reviewer, directory), lambda label: cells.get(label, {}))


@pytest.mark.parametrize("by_reviewer", [False, True])
def test_a_flag_outlives_new_values_until_someone_acts(project, by_reviewer):
    row_id = get_open_flags(project)[0]
    if by_reviewer:
        reviewing.decide_case(project, row_id := reviewing.get_queue(project.state)[0], "Ill")
    new_row_id = rerun_with_new_values(project, row_id)
    assert new_row_id in get_open_flags(project)
    assert cases.build_flagged_table(project.state)["Now"][new_row_id] == "Needs review"
    follow_up.mark_acted_on(project, [new_row_id])
    assert new_row_id not in get_open_flags(project)


def test_a_flag_that_was_acted_on_reopens_only_if_it_is_raised_again(project):
    follow_up.mark_acted_on(project, [row_id := get_open_flags(project)[0]])
    new_row_id = rerun_with_new_values(project, row_id)
    assert new_row_id not in get_open_flags(project)
    reviewing.decide_case(project, new_row_id, "Ill")
    assert new_row_id in get_open_flags(project)


def test_a_reviewer_who_overrules_an_earlier_flag_is_shown_it_with_its_note(project):
    reviewing.decide_case(project, row_id := reviewing.get_queue(project.state)[0], "Ill", "Phone today")
    new_row_id = rerun_with_new_values(project, row_id)
    reason = format_review_reason(project.state, new_row_id, ReviewStage.FIRST)
    assert reason.endswith("It was flagged on its earlier values. Noted then: Phone today")
    reviewing.decide_case(project, new_row_id, "Well")
    assert new_row_id not in get_open_flags(project)


def test_sheets_that_disagree_are_both_kept_and_the_case_heads_the_disagreements(project, tmp_path):
    riskier_id, row_id = reviewing.get_queue(project.state)[:2]
    first = fill_review_sheet(project, tmp_path, "Ann", {row_id: ("Well", "Looks fine")})
    second = fill_review_sheet(project, tmp_path, "Ben", {row_id: ("Ill", "Phone patient today")})
    reviewing.decide_case(project, riskier_id, "Ill")
    reviewing.decide_case(project, riskier_id, "Well", stage=ReviewStage.SECOND, reviewer="Ann")
    counts = [import_review_sheet(project, sheet).decision_count for sheet in (first, second, second, first)]
    assert counts == [1, 1, 0, 0]
    assert reviewing.get_pending(project.state, ReviewStage.ADJUDICATION).tolist() == [row_id, riskier_id]
    reason = format_review_reason(project.state, row_id, ReviewStage.ADJUDICATION)
    assert reason.endswith("Ann said Well (Looks fine). Ben said Ill (Phone patient today).")
    assert cases.build_flagged_table(project.state)["Reviewers' notes"][row_id] == "Looks fine; Phone patient today"


def test_a_late_sheet_reopens_an_agreed_or_settled_case(project, tmp_path):
    agreed_id, settled_id, noted_id = reviewing.get_queue(project.state)[:3]
    cells = {agreed_id: ("Ill", ""), settled_id: ("Ill", ""), noted_id: (None, "Allergic")}
    sheet = fill_review_sheet(project, tmp_path, "Cy", cells)
    for row_id, second_outcome in {agreed_id: "Well", settled_id: "Ill", noted_id: "Well"}.items():
        reviewing.decide_case(project, row_id, "Well")
        reviewing.decide_case(project, row_id, second_outcome, stage=ReviewStage.SECOND, reviewer="Ben")
    reviewing.decide_case(project, settled_id, "Well", stage=ReviewStage.ADJUDICATION)
    import_review_sheet(project, sheet)
    assert reviewing.get_pending(project.state, ReviewStage.ADJUDICATION).tolist() == [agreed_id, settled_id]
    assert "Allergic" in cases.build_review_log(project.state)["Note"][noted_id].tolist()
    reviewing.decide_case(project, settled_id, "Well", stage=ReviewStage.ADJUDICATION)
    import_review_sheet(project, sheet)
    assert project.state.cases["decision"][settled_id] == "Well"


def test_undo_takes_back_only_the_users_own_steps(project):
    own_id, other_id = reviewing.get_queue(project.state)[:2]
    reviewing.decide_case(project, own_id, "Ill")
    reviewing.decide_case(project, other_id, "Ill", "Ben's note", reviewer="Ben")
    reviewing.annotate_case(project, other_id, "Edited")
    assert reviewing.undo_review(project) == other_id
    assert project.state.reviews.get_note(other_id, ReviewStage.FIRST) == "Ben's note"
    assert reviewing.undo_review(project) == own_id
    with pytest.raises(InputError, match="only their own"):
        reviewing.undo_review(project)
    assert project.state.reviews.confirmed.to_dict() == {other_id: "Ill"}
