"""End-to-end tests of case triage, driven by mouse and keyboard events."""

import pytest
from PySide6.QtCore import Qt
from tests.tables import create_triage_project, fill_sheet, make_patients, read_sheet_frame, run_batch

from triway.project.triage.reviews import reviewing
from triway.storage.records import ReviewStage
from triway_desktop.triage.steps.past_cases import LEARN_COLUMN


@pytest.fixture
def reviewing_user(user, tmp_path):
    """A user whose window shows the review queue of one batch."""
    with create_triage_project(tmp_path / "job.triway") as project:
        run_batch(project)
    user.open_file(tmp_path / "job.triway")
    user.go_to_step("Review")
    return user


def test_triage_from_past_cases_to_report_and_new_version(user, tmp_path):
    past_cases = make_patients().assign(Row=range(240))
    past_cases.loc[past_cases.index[past_cases["Outcome"] == "Ill"][:3], "Outcome"] = "Ill."
    past_cases.to_csv(tmp_path / "past.csv", index=False)
    make_patients(80, seed=1).drop(columns="Outcome").to_excel(tmp_path / "new.xlsx", index=False)

    user.click("Open past cases", tmp_path / "past.csv")
    user.click("Continue")
    user.click("Count them as one")
    user.toggle_checkbox(user.step.columns, "Pressure", LEARN_COLUMN)
    user.click("Train")
    user.click("Protect it")
    assert "Choose the outcome" in user.get_text()
    assert user.state.versions == {}
    user.select_option("Must not be missed", "Ill")
    user.click("Protect it")
    user.select_option("The cases are", "Patients")
    user.click("Continue")
    assert user.state.required_version.columns == ["Marker", "Ward", "Sex"]
    assert user.step.headline.text().startswith('Of 100 true cases (Outcome "Ill")')

    initial_headline = user.step.headline.text()
    user.step.operating_point.slider.setFocus()
    user.press_key(Qt.Key.Key_Home)
    assert user.state.setup.policy.miss_bound == 0.01
    assert user.step.headline.text() != initial_headline
    user.click_menu_item("Set another way", "By the highest")
    user.fill_field("Miss at most (%)", 1)
    user.click("Apply")
    assert "too small" in user.step.banner.text
    user.click_menu_item("Set another way", "As recommended")
    user.select_tab("Measures")
    headers = set(user.step.measures.frame_model.frame)
    assert headers >= {"Accuracy", "Precision", "Recall", "F1", "Sent to review", "Cost per case"}

    user.click("Go to new cases")
    user.select_in_all_boxes("Yes")
    user.click("Go on")
    user.fill_field("Signed off by", "Dr First")
    user.click("Sign off")
    user.click("Run new cases", tmp_path / "new.xlsx")
    user.click("Continue")
    user.click("Review cases")
    queue = reviewing.get_queue(user.state)
    assert len(user.step.case.similar_table.frame_model.row_indices) == 5
    assert "chance" not in user.get_text()
    user.type_text("n")
    user.type_text("Seen 1 time, per GP\n1")
    user.type_text("g")
    assert "chance" in user.get_text()
    user.type_text("2" * (len(queue) - 1))
    assert "Every case here is reviewed" in user.get_text()

    with user.patch_file_dialogs(tmp_path / "report.xlsx"):
        user.press_ctrl("e")
    review_log = read_sheet_frame(tmp_path / "report.xlsx", "Review log")
    assert review_log["Case"].tolist() == user.state.get_labels(queue).tolist()
    assert review_log.iloc[0][["Decision", "Reviewer", "Note"]].tolist() == ["Ill", "Organiser", "Seen 1 time, per GP"]
    assert review_log["Saw the model's guess"].tolist()[:3] == ["No", "Yes", "No"]

    user.go_to_step("Versions")
    user.click("Retrain")
    assert user.step.comparison.frame_model.frame["Model"].tolist() == ["Version 1", "Version 2"]
    assert user.state.required_version.number == 1
    user.click("Sign off")
    user.fill_field("Signed off by", "Dr Lead")
    user.click("Use version 2")
    assert user.state.required_version.number == 2
    assert user.step.table.frame_model.frame["Signed off by"].tolist() == ["Dr First", "Dr Lead"]


def test_the_sample_shows_a_result_in_two_clicks(user):
    user.click("Try a clinical sample")
    user.click("Train")
    assert 'Diagnosis "Malignant"' in user.step.headline.text()
    user.go_to_step("New cases")
    user.click("Run the sample")
    user.click("Sign off")
    user.click("Continue")
    assert len(user.step.table.frame_model.row_indices) == 149
    user.click("Run the sample")
    user.click("Continue")
    user.go_to_step("Follow-up")
    for _ in range(2):
        user.click("Use the sample")
        user.click("Continue")
    user.go_to_step("Monitoring")
    assert "Outcomes are known for 269 of 269 cases" in user.step.headline.text()


def test_training_can_be_cancelled(user):
    user.click("Try a clinical sample")
    user.click("Train", wait=False)
    user.press_key(Qt.Key.Key_Escape)
    assert user.state.versions == {}
    assert user.step.key == "past"


def test_park_undo_filter_and_resume(reviewing_user):
    user = reviewing_user
    queue, path = reviewing.get_queue(user.state), user.window.workspace.context.path
    user.type_text("p12")
    user.press_ctrl("z")
    assert user.step.row_id == queue[2]
    user.type_text("nHalf a thought")
    user.window.close_project()
    user.open_file(path)

    assert user.step.key == "review"
    assert user.step.row_id == queue[2]
    assert user.step.note.text() == "Half a thought"
    user.select_option("Which cases to list", "Parked")
    assert user.step.queue.table.frame_model.frame.index.tolist() == [queue[0]]


def test_review_queue_includes_every_batch(user, tmp_path):
    with create_triage_project(tmp_path / "job.triway") as project:
        run_batch(project)
        run_batch(project, make_patients(60, seed=2).drop(columns="Outcome"))
    user.open_file(tmp_path / "job.triway")
    user.go_to_step("Review")
    user.type_text("g1")
    queue_frame = user.step.queue.table.frame_model.frame
    assert set(queue_frame["Batch"]) == {1, 2}
    assert user.step.row_id == queue_frame.index[1]


def test_cold_start_without_past_outcomes(user, tmp_path):
    cases = make_patients(150)
    cases.drop(columns="Outcome").iloc[:, [0, 1, 3, 4, 2]].to_csv(tmp_path / "first.csv", index=False)
    cases[["ID", "Outcome"]].to_csv(tmp_path / "outcomes.csv", index=False)
    user.click("Open past cases", tmp_path / "first.csv")
    user.click("Continue")
    user.click("We have no past outcomes")
    user.type_text("Ill\tWell\tP\n")
    assert 'A first one needs 25 more "Ill" and 5 more "Well"' in user.get_text()
    user.click("Review cases")
    user.type_text("12")
    assert len(user.step.queue.table.frame_model.row_indices) == 150
    assert len(user.state.reviews.confirmed) == 2
    user.go_to_step("Follow-up")
    user.click("Bring in true outcomes", tmp_path / "outcomes.csv")
    user.click("Continue")
    user.go_to_step("Versions")
    assert "A model trained now would save" in user.get_text()
    user.click("Train")
    assert user.state.active_version is None
    user.click("Sign off")
    user.click("Use version 1")
    assert user.state.required_version.metadata.true_outcome_count == 150


def test_an_automatic_decision_opens_and_is_overridden(reviewing_user):
    user = reviewing_user
    user.go_to_step("New cases")
    table = user.step.table
    user.click_cell(table, table.frame_model.frame["Decision"].eq("Well").argmax(), 0)
    row_id = table.current_key
    user.click("Open this case")
    assert "Decided automatically: Well" in user.get_text()
    user.type_text("1")
    assert user.state.reviews.confirmed.to_dict() == {row_id: "Ill"}


def test_second_review_by_sheet_and_disagreement_resolution(reviewing_user, tmp_path):
    user = reviewing_user
    user.type_text("12")
    user.select_option("Which review", "Second")
    assert user.step.queue.table.frame_model.frame["Decision"].isna().all()
    user.click_menu_item("Review sheets", "Export")
    user.fill_field("Reviewer", "Colleague")
    user.click("Choose a folder", tmp_path)
    (sheet,) = tmp_path.glob("*Colleague.xlsx")
    fill_sheet(sheet, lambda _: {"Your decision": "Ill"})
    user.click_menu_item("Review sheets", "Bring", sheet)
    user.select_option("Which review", "Disagreements")
    assert "Organiser said Well. Colleague said Ill." in user.get_text()
    user.type_text("1")
    assert user.state.reviews.get_outcomes(ReviewStage.ADJUDICATION).tolist() == ["Ill"]


def test_enter_key_finds_person_but_does_not_confirm_erasure(reviewing_user):
    user = reviewing_user
    user.go_to_step("History")
    user.click("Erase a person")
    user.type_text("P1-003\n\n")
    assert "P1-003" in set(user.state.batches[0].table.external_ids)
    user.click("Erase a person")
    user.type_text("P1-003\n")
    user.click("Erase for good")
    assert "P1-003" not in set(user.state.batches[0].table.external_ids)


def test_outcomes_are_asked_about_and_can_be_undone(user, tmp_path):
    past_cases = make_patients(120).assign(**{"Patient ID": range(5000, 5120)})
    with create_triage_project(tmp_path / "job.triway", past_cases, must_not_miss="Ill") as project:
        run_batch(project, make_patients(3, 1).drop(columns="Outcome").assign(**{"Patient ID": [7, 7, 8]}))
    (tmp_path / "events.csv").write_text("MRN,Diagnosed\n7,2026-11-15\n")
    user.open_file(tmp_path / "job.triway")
    user.go_to_step("Follow-up")
    user.click("Bring in true outcomes", tmp_path / "events.csv")
    user.click("Continue")
    user.select_option("Every listed case is", "Ill")
    user.click("Go on")
    user.select_option("The outcome is for", "The patient's latest")
    user.click("Go on")
    user.select_option("Their outcome", "Well")
    user.click("Go on")
    assert user.state.cases["true_class"].fillna("").tolist() == ["", "Ill", "Well"]
    user.click("Undo outcomes")
    user.click("Take them back")
    assert user.state.true_outcomes.empty
