"""End-to-end tests of candidate selection, driven by mouse and keyboard events."""

import pandas as pd
from tests.tables import create_selection_project, fill_sheet, make_applicants, read_sheet_frame, read_workbook_text

from triway.selection import Criterion, Decision
from triway_desktop.selection.steps.criteria import HIGHER_COLUMN, LOWER_COLUMN, WEIGHT_COLUMN


def test_selection_from_spreadsheet_to_report_with_three_assessors(user, tmp_path):
    make_applicants(180).to_excel(tmp_path / "list.xlsx", index=False)
    user.click("Open a list of candidates", tmp_path / "list.xlsx")
    assert "Rows: 180, columns: 5." in user.get_text()
    user.click("Continue")

    user.click("Go to round 1")
    assert "Choose what the candidates are scored on" in user.step.banner.text
    user.select_criteria("Test", "Task", places=12)
    user.fill_field("Reassess in round 2", 9)
    user.click_cell(user.step.columns, 0, WEIGHT_COLUMN)
    user.type_text("2\n")
    user.click("Add a criterion")
    user.fill_field("Lowest allowed score", 1)
    user.fill_field("Highest allowed score", 5)
    user.click("Apply")
    assert "Nobody is accepted before round 2" in user.step.preview_label.text()
    user.fill_field("Accept from round", 1)
    assert "9 deferred" in user.step.preview_label.text()
    assert [(c.name, c.weight) for c in user.state.rules.criteria] == [("Test", 2), ("Task", 1), ("Interview", 1)]

    user.click("Go to round 1")
    user.click_cell(user.step.table, 40, 0)
    assert "Rejected (not yet confirmed)" in user.get_text()
    user.click("Override")
    user.select_option("Decision", "Defer")
    user.click("Override")
    assert "Give a reason" in user.active_window.banner.text
    user.fill_field("Reason", "Ill on the day")
    user.click("Override")
    user.click("Confirm round 1")

    user.click("Export score sheets")
    user.fill_field("Assessors", "Ann; Bo; Cy")
    user.click("Choose a folder", tmp_path)
    sheets = sorted(tmp_path.glob("*scores by*"))
    for offset, sheet in enumerate(sheets):
        fill_sheet(
            sheet, lambda code, offset=offset: {"Interview": 1 + (user.state.find_candidate(code) + offset // 2) % 5}
        )
    user.click("Bring in score sheets", *sheets)
    assert "Scores brought in: 30" in user.step.banner.text
    user.click("Propose round 2")
    user.click("Confirm round 2")
    user.go_to_step("Scores")

    user.click_cell(user.step.grid, 0, 4)
    user.type_text("50\n60\n")
    user.click("Propose round 3")
    user.click("Keep their earlier scores")
    user.select_option("Round to show", "Round 1")
    assert len(user.step.table.frame_model.row_indices) == 180
    user.click("Go to round 3")
    user.click("Confirm round 3")
    assert "finished, with 12 places filled" in user.get_text()

    user.click_cell(user.step.table, 0, 0)
    user.click_menu_item("This candidate", "Export their feedback", tmp_path / "feedback.xlsx")
    user.click_menu_item("This candidate", "Withdraw")
    user.click("Withdraw")
    user.click("Offer the place")
    user.click("Export report", tmp_path / "report.xlsx")
    results = read_sheet_frame(tmp_path / "report.xlsx", "Results")["Result"]
    assert results.value_counts().to_dict() == {"Rejected": 167, "Accepted": 12, "Withdrawn": 1}
    assert "Ill on the day" in read_workbook_text(tmp_path / "report.xlsx")
    assert "Result: Accepted" in read_workbook_text(tmp_path / "feedback.xlsx")
    user.go_to_step("Fairness")
    assert user.step.table.frame_model.frame["People"].sum() == 179
    user.go_to_step("History")
    user.click("Verify")
    assert "gave the stored result" in user.step.banner.text


def test_sample_shows_result_in_two_clicks_and_finishes(user):
    user.click("Try made-up applicants")
    user.click("Go to round 1")
    assert user.step.chart.rendered is not None
    for round_number in (1, 2):
        user.click(f"Confirm round {round_number}")
        user.click("Use the made-up scores")
        user.click("Propose round")
    user.click("Confirm round 3")
    assert len(user.state.get_candidates_by_decision(Decision.ACCEPTED)) == 12


def test_rating_order_is_confirmed_and_tie_is_broken_manually(user, tmp_path):
    frame = pd.DataFrame({"ID": list("ABCD"), "Errors": [1, 1, 5, 9], "Panel": ["Good", "Good", "Poor", "Excellent"]})
    create_selection_project(tmp_path / "job.triway", frame, places=1, rounds=1).close()
    user.open_file(tmp_path / "job.triway")
    user.toggle_checkbox(user.step.columns, "Errors", LOWER_COLUMN)
    user.toggle_checkbox(user.step.columns, "Panel", HIGHER_COLUMN)
    user.click("Apply")
    errors, panel = user.state.rules.criteria
    assert errors.lower_is_better
    assert panel.levels == ("Poor", "Good", "Excellent")

    user.click("Go to round 1")
    user.click("Settle the tie")
    user.select_option("Settle it", "By hand")
    user.click_cell(user.find_widget("Who gets a place"), 1, 0)
    user.type_text(" ")
    user.fill_field("Reason", "Panel vote")
    user.click("Settle")
    user.click("Confirm round 1")
    assert user.state.get_labels(user.state.get_candidates_by_decision(Decision.ACCEPTED)).tolist() == ["B"]


def test_round_is_confirmed_on_first_click_after_rejected_override(user):
    user.click("Try made-up applicants")
    user.click("Go to round 1")
    user.click_cell(user.step.table, 0, 0)
    for button in ("Override", "Override", "Cancel", "Confirm round 1"):
        user.click(button)
    assert len(user.state.standing.rounds) == 1


def test_blank_scores_lead_to_the_grid_before_the_first_round(user, tmp_path):
    frame = make_applicants(12)
    frame.loc[4, "Task"] = None
    create_selection_project(tmp_path / "job.triway", frame).close()
    user.open_file(tmp_path / "job.triway")
    user.click("Go to round 1")
    user.click("Propose round 1")
    assert '"C004" (cell E6)' in user.step.banner.text
    user.click_cell(user.step.grid, 4, 3)
    user.type_text("66\n")
    user.click("Propose round 1")
    assert user.state.proposal.values.loc[4, "Task"] == 66


def test_blind_mode_hides_identities_on_every_step(scoring_user):
    scoring_user.go_to_step("Criteria")
    scoring_user.click("Blind mode")
    for step, attribute in (("Scores", "grid"), ("Rounds", "table"), ("Results", "table")):
        scoring_user.go_to_step(step)
        view = getattr(scoring_user.step, attribute)
        scoring_user.click_cell(view, 0, 1)
        assert "Person" not in view.frame_model.frame.to_csv() + scoring_user.get_text()
        assert view.frame_model.get_text(0, 0).startswith("Candidate ")


def test_user_orders_ratings_with_unknown_order(user, tmp_path):
    create_selection_project(tmp_path / "job.triway", make_applicants().assign(Tier=["Oak", "Elm", "Ash"] * 10)).close()
    user.open_file(tmp_path / "job.triway")
    user.toggle_checkbox(user.step.columns, "Tier", HIGHER_COLUMN)
    user.click("Apply")
    assert "Only you know the order" in user.active_window.banner.text
    for level in ("Elm", "Oak", "Ash"):
        user.select_option("Next best", level)
    user.click("Apply")
    assert user.state.rules.get_criterion("Tier").levels == ("Ash", "Oak", "Elm")


def test_a_correction_after_the_last_round_offers_to_reopen_it(user, tmp_path):
    create_selection_project(tmp_path / "job.triway", rounds=1, criteria=(Criterion("Test"),)).close()
    user.open_file(tmp_path / "job.triway")
    user.click("Go to round 1")
    user.click("Confirm round 1")
    user.click_cell(user.step.table, 29, 0)
    candidate_id = user.step.table.current_key
    user.click_menu_item("This candidate", "Correct")
    user.fill_field("Right score", 99)
    user.fill_field("Reason", "Slip")
    user.click("Correct")
    assert f"C{candidate_id:03} would be accepted, not rejected" in user.step.banner.text
    user.click("Reopen round 1")
    user.fill_field("Reason", "Appeal")
    user.click("Reopen")
    assert candidate_id in user.state.proposal.get_candidates(Decision.ACCEPTED)


def test_there_is_no_score_to_correct_before_any_criterion_is_chosen(user, tmp_path):
    make_applicants().to_csv(tmp_path / "list.csv", index=False)
    user.click("Open a list", tmp_path / "list.csv")
    user.click("Continue")
    user.go_to_step("Results")
    user.click_cell(user.step.table, 0, 0)
    user.click_menu_item("This candidate", "Correct a score")
    assert "not been scored" in user.step.banner.text
