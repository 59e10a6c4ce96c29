"""Tests of the import preview, tables, charts and the window's error handling."""

import time
from threading import Event

import pandas as pd
from PySide6.QtCore import QEvent, QMimeData, QPointF, Qt, QUrl
from PySide6.QtGui import QDropEvent, QGuiApplication, QMouseEvent
from PySide6.QtWidgets import QApplication, QLayout, QLayoutItem, QToolTip
from shiboken6 import getAllValidWrappers
from tests.tables import create_selection_project, finish_selection, make_applicants

from triway.charts.theme import DARK, LIGHT
from triway.project.selection.rounds import proposals, workflow
from triway.views.audit_log import build_audit_log_table
from triway_desktop.importing.preview import ROLE_COLUMN
from triway_desktop.selection.dialogs import score_sheets
from triway_desktop.theme import apply_theme
from triway_desktop.widgets.chart import MIN_WIDE_SIZE
from triway_desktop.widgets.dialogs import Form

NO_BUTTONS = (Qt.MouseButton.NoButton, Qt.MouseButton.NoButton, Qt.KeyboardModifier.NoModifier)


def test_preview_shows_parsed_table_and_accepts_corrections(user, tmp_path):
    rows = [f"A{index};{50 + index},5;{index}" for index in range(8)]
    lines = ["Applicants 2027", "", "ID;Test;Task", *rows, "B1;absent;-200", "Average;54;3"]
    (tmp_path / "list.csv").write_text("\n".join(lines))
    user.open_file(tmp_path / "list.csv")
    preview = user.window.preview
    assert "Is it a code for no value?" in preview.banner.text
    user.fill_field("Codes that mean “no value”", "-200")
    assert "Rows left out: 2. Cells not understood, which stay blank: 1." in preview.banner.text

    user.click("Show them")
    user.click_cell(preview.problems, 2, 2)
    user.type_text("61\n")
    user.select_tab("Columns")
    user.click_cell(preview.columns, 2, ROLE_COLUMN)
    user.type_text("Pro\n")
    user.click("Continue")
    assert user.state.table.frame.fillna(0).iloc[[0, -1]].to_numpy().tolist() == [[50.5, 0], [61, 0]]
    assert user.state.rules.criteria == ()
    assert len(user.state.setup.demographics) == 1


def test_ambiguous_pasted_column_prompts_user(user):
    QGuiApplication.clipboard().setText("ID\tPay\nA\t1,200\nB\t2,400\nC\t1,900\n")
    user.press_ctrl("v")
    assert not user.find_button("Continue").isEnabled()
    user.click("Decimal point: 1200")
    user.click("Continue")
    assert user.state.table.frame["Pay"].tolist() == [1200, 2400, 1900]


def test_dropped_file_opens_and_invalid_file_shows_error(user, tmp_path):
    def drop_file(path):
        mime_data = QMimeData()
        mime_data.setUrls([QUrl.fromLocalFile(path)])
        user.window.dropEvent(QDropEvent(QPointF(), Qt.DropAction.CopyAction, mime_data, *NO_BUTTONS[1:]))
        user.wait_until_idle()

    (tmp_path / "bad.triway").write_text("not a project")
    drop_file(tmp_path / "bad.triway")
    assert "not a Triway project" in user.get_text()
    create_selection_project(tmp_path / "good.triway").close()
    drop_file(tmp_path / "good.triway")
    assert user.window.windowTitle() == "good – Triway"


def test_project_open_elsewhere_is_shown_as_read_only(user, tmp_path):
    with create_selection_project(tmp_path / "job.triway"):
        user.open_file(tmp_path / "job.triway")
        assert "read-only here, because it is already open" in user.get_text()
        user.fill_field("Places to fill", 9)
        assert user.state.rules.places == 5
        assert "not changed" in user.step.banner.text
        user.click("Work on a copy", tmp_path / "copy.triway")
        user.fill_field("Places to fill", 9)
        assert user.state.rules.places == 9


def test_report_save_error_offers_another_path(scoring_user, tmp_path):
    scoring_user.click("Export report", tmp_path / "no such folder" / "report.xlsx")
    scoring_user.click("Save elsewhere", tmp_path / "report.xlsx")
    assert (tmp_path / "report.xlsx").exists()


def test_unexpected_exception_shows_message_and_project_stays_usable(scoring_user, qtbot, monkeypatch):
    with monkeypatch.context() as patched, qtbot.capture_exceptions() as exceptions:
        patched.setattr(proposals, "store_proposal", lambda *_: 1 / 0)
        scoring_user.click("Propose round 2")
        scoring_user.click("Keep their earlier scores")
    scoring_user.window.report_crash(exceptions[0][1])
    assert "Something went wrong" in scoring_user.step.banner.text
    assert "Carry forward" not in set(build_audit_log_table(scoring_user.state)["Action"])
    scoring_user.click("Propose round 2")
    scoring_user.click("Keep their earlier scores")
    assert scoring_user.state.proposal.number == 2


def test_tables_search_and_copy_as_text_for_excel(user, tmp_path):
    frame = pd.DataFrame({"ID": ["=1+1", "<b>x</b>", "C"], "Test": [-1.5, 2, 3]})
    with create_selection_project(tmp_path / "job.triway", frame, places=3) as project:
        finish_selection(project)
    user.open_file(tmp_path / "job.triway")
    user.go_to_step("Results")
    user.click_cell(user.step.table, 1, 0)
    assert user.step.candidate_card.name.textFormat() == Qt.TextFormat.PlainText
    user.press_ctrl("a")
    user.press_ctrl("c")
    copied = [line.split("\t") for line in QGuiApplication.clipboard().text().splitlines()]
    assert [line[0] for line in copied] == ["ID", "C", "<b>x</b>", "'=1+1"]
    assert [line[-1] for line in copied] == ["Test", "3.0", "2.0", "-1.5"]
    user.fill_field("Search Everyone's result", "<B")
    assert len(user.step.table.frame_model.row_indices) == 1


def test_charts_follow_theme_and_label_points(scoring_user, qapp):
    scoring_user.go_to_step("Rounds")
    chart, first_round = scoring_user.step.chart, scoring_user.state.rounds[0]
    tooltip = chart.rendered.find_tooltip(*chart.rendered.tooltip_points[0])
    assert tooltip.startswith(f"C{first_round.order[0]:03}: Accepted")
    for theme in (DARK, LIGHT):
        apply_theme(qapp, theme)
        scoring_user.wait_until_idle()
        assert "#" + bytes(chart.rendered.rgba[0, 0, :3]).hex() == theme.surface


def test_every_step_renders_with_single_candidate(user, tmp_path):
    with create_selection_project(tmp_path / "job.triway", make_applicants(1), places=1) as project:
        finish_selection(project)
    user.open_file(tmp_path / "job.triway")
    for step_number in range(1, 7):
        user.press_ctrl(str(step_number))
        assert user.find_widget("Steps").currentRow() == step_number - 1


def test_background_task_started_from_dialog_can_be_cancelled(scoring_user, monkeypatch, qtbot, tmp_path):
    def run_forever(*_, progress, **__):
        while True:
            progress(0.5)

    monkeypatch.setattr(score_sheets, "write_score_sheets", run_forever)
    scoring_user.click("Export score sheets")
    scoring_user.click("Choose a folder", tmp_path, wait=False)
    qtbot.waitUntil(lambda: scoring_user.active_window is scoring_user.window)
    scoring_user.click("Cancel")
    assert not scoring_user.window.runner.is_busy
    assert scoring_user.window.findChildren(Form) == []


def test_no_wrapper_is_made_for_a_layout_item_since_it_would_outlive_the_item(scoring_user, tmp_path):
    scoring_user.click("Export report", tmp_path / "report.xlsx")
    assert scoring_user.find_button("Show folder")
    assert all(isinstance(wrapper, QLayout) for wrapper in getAllValidWrappers() if isinstance(wrapper, QLayoutItem))


def test_closing_during_action_commits_it_and_skips_its_callback(scoring_user):
    def propose_after_delay(project, _):
        started.set()
        time.sleep(0.2)
        workflow.propose_round(project, carry_forward=True)

    path, started, results = scoring_user.window.workspace.context.path, Event(), []
    scoring_user.step.context.run_action("Ranking…", propose_after_delay, results.append)
    started.wait()
    scoring_user.window.close_project()
    scoring_user.open_file(path)
    assert scoring_user.state.proposal.number == 2
    assert results == []


def test_a_table_of_settings_copies_to_excel(scoring_user):
    scoring_user.go_to_step("Criteria")
    scoring_user.click_cell(scoring_user.step.columns, 0, 0)
    scoring_user.press_key("c", Qt.KeyboardModifier.ControlModifier | Qt.KeyboardModifier.ShiftModifier)
    header, *_, test_row, _, gender_row = QGuiApplication.clipboard().text().splitlines()
    assert header.split("\t")[:2] == ["Column", "Its values"]
    assert gender_row == "Gender\tM, F\t\t\t✓\t\t"
    assert test_row.endswith("\t✓\t\t\t1\thigher Test is better")


def test_keyboard_navigation_from_preview_to_override(user, tmp_path):
    make_applicants().to_csv(tmp_path / "list.csv", index=False)
    user.click("Open a list", tmp_path / "list.csv")
    user.find_widget("Use this table to").setFocus()
    user.press_key(Qt.Key.Key_Tab)
    assert QApplication.focusWidget().accessibleName() == "Header row"
    user.click("Back")
    user.click("Open a list", tmp_path / "list.csv")
    user.type_text("\n")
    user.select_criteria("Test", places=3)
    user.click("Go to round 1")
    user.click_cell(user.step.table, 29, 0)
    user.click("Override")
    user.type_text("\t\n")
    assert "Give a reason" in user.active_window.banner.text
    user.type_text("Appeal\n")
    overrides = user.state.get_overrides(1).values()
    assert [user.state.records.audit_log[override.entry_id].note for override in overrides] == ["Appeal"]


def test_tooltip_finds_point_on_scaled_down_chart(scoring_user):
    scoring_user.go_to_step("Rounds")
    chart = scoring_user.step.chart
    chart.setFixedSize(200, 200)
    scoring_user.wait_until_idle()
    position = QPointF(*chart.rendered.tooltip_points[0] * 200 / MIN_WIDE_SIZE.width())
    QApplication.sendEvent(chart, QMouseEvent(QEvent.Type.MouseMove, position, position, *NO_BUTTONS))
    assert f"C{scoring_user.state.rounds[0].order[0]:03}: Accepted" in QToolTip.text()
