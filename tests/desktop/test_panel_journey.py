"""End-to-end tests of a selection with several assessors, from an unscored list to the letters."""

from functools import partial

from PySide6.QtCore import Qt
from tests.tables import create_pass_mark_project, fill_sheet, make_applicants

from triway.selection import Decision


def test_panel_selection_from_unscored_list_to_letters(user, tmp_path):
    frame = make_applicants(27).assign(Cost=100)
    true_scores = frame.pop("Test").round() // 10
    frame.drop(columns="Task")[:24].to_csv(tmp_path / "list.csv", index=False)
    frame.drop(columns="Task")[24:].to_csv(tmp_path / "late.csv", index=False)
    user.click("Open a list", tmp_path / "list.csv")
    user.click("Continue")
    user.click("Add a criterion")
    user.click("Apply")
    user.click("Budget")
    user.fill_field("Budget", 550)
    user.select_option("Each one's cost is in", "Cost")
    user.click("Apply")
    user.fill_field("Rounds", 1)
    user.click("Late entrants", tmp_path / "late.csv")
    user.click("Continue")

    user.click("Go to round 1")
    user.click("Add assessors")
    user.fill_field("Names", "Ann; Bo; Cy; Di")
    user.click("Add")
    user.click("Deal the candidates")
    user.click("Deal")
    user.click("Export score sheets")

    def score_candidate(offset, code):
        candidate_id = user.state.find_candidate(code)
        return {"Quality": true_scores[candidate_id] + (candidate_id * offset) % 7 / 4}

    def score_and_import_sheets(directory):
        directory.mkdir()
        user.click("Choose a folder", directory)
        sheets = sorted(directory.iterdir())
        for offset, sheet in enumerate(sheets):
            fill_sheet(sheet, partial(score_candidate, offset))
        user.go_to_step("Assessors")
        user.click("Bring in score sheets", *sheets)
        assert user.step.progress.frame_model.frame["Awaited"].sum() == 0
        user.click("Go to the scores")
        user.click("Propose round 1")

    score_and_import_sheets(tmp_path / "first")
    user.click("Get second opinions")
    score_and_import_sheets(tmp_path / "second")
    assert len(user.state.scores.get_reviews(1)) > 54

    user.click_cell(user.step.table, 0, 0)
    assert "Chance of a place" in user.get_text()
    user.press_key(Qt.Key.Key_Down, Qt.KeyboardModifier.ShiftModifier)
    user.select_tab("Compare")
    assert user.step.comparison_table.frame_model.frame.shape[1] == 3
    user.click("Override")
    user.fill_field("Reason", "Agreed by the panel")
    user.click("Override")
    assert len(user.state.get_overrides(1)) == 2
    user.click("Confirm round 1")

    (letter_directory := tmp_path / "letters").mkdir()
    user.click_menu_item("Letters", "Write")
    user.click("Choose a folder", letter_directory)
    assert len(list(letter_directory.glob("*.docx"))) == 27
    assert len(list(letter_directory.glob("Accepted*"))) == 5
    user.click_cell(user.step.table, 0, 0)
    user.click_menu_item("This candidate", "Record the answer")
    user.select_option("The offer was", "Declined")
    user.click("Record")
    assert len(user.state.get_candidates_by_decision(Decision.ACCEPTED)) == 4
    user.go_to_step("History")
    user.click("Verify")
    assert "gave the stored result" in user.step.banner.text


def test_a_requirement_is_ruled_on_and_an_override_names_whom_it_displaces(user, tmp_path):
    create_pass_mark_project(tmp_path / "job.triway").close()
    user.open_file(tmp_path / "job.triway")
    user.go_to_step("Rounds")
    user.click("Decide who meets")
    user.find_widget("Meets it").item(1).setCheckState(Qt.CheckState.Checked)
    user.fill_field("Reason", "Moderated")
    user.click("Record")
    assert user.state.proposal.get_candidates(Decision.ACCEPTED).tolist() == [0, 1, 2, 6]
    user.click_cell(user.step.table, 4, 0)
    user.click("Override")
    assert "Would no longer be accepted: G." in user.get_text()


def test_grant_sample_finishes_within_budget(user):
    user.click("Try a grant call")
    user.click("Go to round 1")
    for round_number in (1, 2):
        user.click("Use the made-up reviews")
        user.click("Go to the scores")
        user.click("Propose round")
        user.click(f"Confirm round {round_number}")
    assert user.state.is_finished
    assert user.state.remaining_capacity.budget >= 0
    assert user.state.remaining_capacity.reserved.sum() == 0
