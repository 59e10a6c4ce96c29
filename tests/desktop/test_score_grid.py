"""Tests of the score grid's Excel-style typing, pasting, validation and undo."""

import pytest
from PySide6.QtCore import QItemSelection, QItemSelectionModel, QLocale, Qt
from PySide6.QtGui import QGuiApplication
from tests.tables import make_applicants

from triway.project.opening import open_project
from triway.project.selection import settings
from triway.selection import Criterion, Decision
from triway_desktop.selection.score_grid.model import format_score_cell
from triway_desktop.shell.app import apply_locale

SELECT = QItemSelectionModel.SelectionFlag.Select


def read_saved_scores(user, row_count=3):
    """Read the first `row_count` rows of round 2 scores from the project file, with 0 for a blank."""
    with open_project(user.window.workspace.context.path) as project:
        candidate_ids = project.state.get_candidates_by_decision(Decision.DEFERRED)
        scores = project.state.scores.get_round_scores(2, candidate_ids, project.state.rules)
    return scores.fillna(0).to_numpy().tolist()[:row_count]


def test_tab_moves_right_and_enter_returns_to_the_first_column_of_the_next_row(scoring_user):
    scoring_user.type_text("61\t62\n63\n64")
    scoring_user.press_key(Qt.Key.Key_Escape)
    assert read_saved_scores(scoring_user) == [[61, 62], [63, 0], [0, 0]]
    model = scoring_user.step.grid.model()
    previous_score = make_applicants()["Test"][model.get_key(0)]
    assert model.index(0, 2).data(Qt.ItemDataRole.UserRole) == f"was {previous_score:g}"


def test_paste_delete_undo_and_redo(scoring_user):
    QGuiApplication.clipboard().setText("61\t62\r\n63\t\r\n65\t66\r\n")
    scoring_user.press_ctrl("v")
    scoring_user.press_key(Qt.Key.Key_Delete)
    assert read_saved_scores(scoring_user) == [[0, 62], [63, 0], [65, 66]]
    scoring_user.press_ctrl("z")
    assert read_saved_scores(scoring_user) == [[61, 62], [63, 0], [65, 66]]
    scoring_user.press_ctrl("z")
    assert read_saved_scores(scoring_user) == [[0, 0]] * 3
    scoring_user.press_ctrl("y")
    assert read_saved_scores(scoring_user)[0] == [61, 62]


def test_block_with_invalid_cell_or_wrong_size_is_not_pasted(scoring_user):
    for text, expected_error in (("61\n6x", "6x"), ("61\t62\t63", "does not fit")):
        QGuiApplication.clipboard().setText(text)
        scoring_user.press_ctrl("v")
        assert expected_error in scoring_user.step.banner.text
        assert read_saved_scores(scoring_user) == [[0, 0]] * 3


def test_outlier_needs_confirmation_and_out_of_range_score_is_rejected(scoring_user):
    scoring_user.type_text("850\n")
    assert read_saved_scores(scoring_user, 1) == [[0, 0]]
    scoring_user.click("It is right")
    assert read_saved_scores(scoring_user, 1) == [[850, 0]]

    setup = scoring_user.state.setup.with_criterion(Criterion("Task", low=0, high=100))
    scoring_user.step.run_action("Saving…", lambda project, _: settings.update_setup(project, setup))
    scoring_user.wait_until_idle()
    scoring_user.click_cell(scoring_user.step.grid, 0, 3)
    scoring_user.type_text("850\n")
    assert "must be from 0 to 100" in scoring_user.step.banner.text


def test_edit_after_sorting_applies_to_displayed_candidate(scoring_user):
    grid = scoring_user.step.grid
    scoring_user.click_cell(grid, 0, 1)
    scoring_user.press_key(Qt.Key.Key_Down, Qt.KeyboardModifier.AltModifier)
    scoring_user.click_cell(grid, 0, 2)
    scoring_user.type_text("55\n")
    names = make_applicants()["Name"][scoring_user.state.get_candidates_by_decision(Decision.DEFERRED)]
    assert [row[0] for row in read_saved_scores(scoring_user, 99)] == [55 * (name == names.max()) for name in names]
    assert names.iloc[0] != names.max()


def test_pending_edit_is_saved_on_close_and_project_reopens_at_same_step(scoring_user):
    path = scoring_user.window.workspace.context.path
    scoring_user.type_text("61\n62")
    scoring_user.window.close_project()
    scoring_user.open_file(path)
    assert scoring_user.step.key == "scores"
    assert read_saved_scores(scoring_user, 2) == [[61, 0], [62, 0]]


def test_numbers_follow_the_locale_in_tables_sentences_and_charts(scoring_user):
    apply_locale(QLocale("de_DE"))
    try:
        scoring_user.type_text("72,5\n")
        assert read_saved_scores(scoring_user, 1) == [[72.5, 0]]
        assert scoring_user.step.grid.frame_model.get_text(0, 2) == "72,5"
        scoring_user.go_to_step("Rounds")
        scoring_user.click_cell(scoring_user.step.table, 0, 0)
        best_score = f"{scoring_user.state.rounds[0].closeness.max():.3f}".replace(".", ",")
        chart = scoring_user.step.chart.rendered
        assert f"overall score of {best_score}" in scoring_user.get_text()
        assert chart.find_tooltip(*chart.tooltip_points[0]).endswith(best_score)
    finally:
        apply_locale(QLocale("en_GB"))


def test_rejected_score_shifts_no_later_score_and_blocks_proposal_until_corrected(scoring_user):
    scoring_user.type_text("71\n7o\n73\n")
    scoring_user.click("Propose round 2")
    assert read_saved_scores(scoring_user) == [[71, 0], [0, 0], [73, 0]]
    assert "7o" in scoring_user.step.banner.text
    scoring_user.click_cell(scoring_user.step.grid, 1, 2)
    scoring_user.type_text("70\n")
    assert read_saved_scores(scoring_user)[1] == [70, 0]
    assert scoring_user.step.banner.text == ""


def test_only_the_selected_cells_are_deleted_and_a_row_repeats_down_a_selection(scoring_user):
    grid = scoring_user.step.grid
    grid.selectionModel().select(QItemSelection(grid.model().index(0, 2), grid.model().index(2, 3)), SELECT)
    QGuiApplication.clipboard().setText("61\t62")
    scoring_user.press_ctrl("v")
    scoring_user.click_cell(grid, 0, 2)
    grid.selectionModel().select(grid.model().index(2, 3), SELECT)
    scoring_user.press_key(Qt.Key.Key_Delete)
    assert read_saved_scores(scoring_user) == [[0, 62], [61, 62], [61, 0]]


def test_typing_continues_in_same_column_after_search(scoring_user):
    state = scoring_user.state
    second_label = state.get_labels(state.get_candidates_by_decision(Decision.DEFERRED)).iloc[1]
    scoring_user.find_widget("Search Scores").setFocus()
    scoring_user.type_text(second_label)
    scoring_user.type_text("\n55\n")
    assert read_saved_scores(scoring_user) == [[0, 0], [55, 0], [0, 0]]


def test_arrow_key_commits_edit_except_after_f2(scoring_user):
    scoring_user.type_text("61")
    scoring_user.press_key(Qt.Key.Key_Right)
    scoring_user.type_text("7")
    scoring_user.press_key(Qt.Key.Key_Escape)
    scoring_user.press_key(Qt.Key.Key_F2)
    scoring_user.type_text("2")
    scoring_user.press_key(Qt.Key.Key_Left)
    scoring_user.type_text("7\n")
    assert read_saved_scores(scoring_user, 1) == [[61, 72]]


def test_typing_past_the_last_cell_overwrites_nothing(scoring_user):
    scoring_user.click_cell(grid := scoring_user.step.grid, grid.model().rowCount() - 1, 2)
    scoring_user.type_text("61\t62\t63\n")
    assert read_saved_scores(scoring_user, 99)[-1] == [61, 62]
    assert "no next cell" in scoring_user.step.banner.text


def test_unconfirmed_outlier_persists_across_steps_and_is_undone_first(scoring_user):
    scoring_user.type_text("71\n850\n")
    scoring_user.go_to_step("Rounds")
    scoring_user.go_to_step("Scores")
    scoring_user.click("Propose round 2")
    assert scoring_user.state.proposal is None
    assert "850" in scoring_user.step.banner.text
    scoring_user.step.grid.setFocus()
    scoring_user.press_ctrl("z")
    assert read_saved_scores(scoring_user, 2) == [[71, 0], [0, 0]]
    assert scoring_user.step.banner.text == ""


def test_undo_stops_at_imported_scores(scoring_user, tmp_path):
    scoring_user.type_text("71\n")
    make_applicants().assign(Task=50).drop(columns="Test").to_csv(tmp_path / "scores.csv", index=False)
    scoring_user.click("Bring in", tmp_path / "scores.csv")
    scoring_user.press_ctrl("z")
    assert read_saved_scores(scoring_user, 1) == [[71, 50]]


@pytest.mark.parametrize(
    ("score", "expected"),
    [(10 / 3, "3.33"), (0.1 / 3, "0.0333"), (0.1 + 0.2, "0.3"), (7.125, "7.125"), (123456.78, "123456.78")],
)
def test_a_mean_is_rounded_and_a_typed_score_is_not(score, expected):
    assert format_score_cell(score, Criterion("Task")) == expected
