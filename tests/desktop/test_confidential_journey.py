"""End-to-end tests of password protection, backups, erasure and model export."""

import re
import shutil

from PySide6.QtCore import QSettings
from PySide6.QtWidgets import QApplication
from tests.core.project.test_triage_notes import make_referrals
from tests.tables import create_selection_project, create_triage_project, finish_selection, make_applicants

from triway.project.opening import open_project
from triway.project.selection.rounds import candidates
from triway.project.triage.models.handover import export_model
from triway.tables import open_source

PASSWORD = "blue heron 42"


def enter_new_password(user, password=PASSWORD):
    user.fill_field("New password", password)
    user.type_text(f"{password}\n")


def test_protected_project_is_created_reopened_and_recovered(user, tmp_path):
    make_applicants().to_csv(tmp_path / "list.csv", index=False)
    user.open_file(tmp_path / "list.csv")
    user.click("Protect with a password")
    user.click("Continue")
    user.fill_field("New password", PASSWORD)
    user.type_text("blue heron 43\n")
    assert "passwords differ" in user.get_text()
    user.fill_field("The same again", PASSWORD)
    user.click("Create the project")
    recovery_key = "".join(re.findall(r"[A-Z2-7]{4}-?", user.get_text()))
    user.click("I have kept it")
    assert "list.triway" not in str(QSettings().value("recent"))

    user.press_ctrl("w")
    user.open_file(tmp_path / "list.triway")
    user.type_text("a wrong one\n")
    assert "wrong password" in user.get_text()
    user.fill_field("Password", recovery_key)
    user.click("Open")
    assert "Change the password" in user.get_text()
    enter_new_password(user, "a new password")
    user.click("I have kept it")
    user.press_ctrl("w")
    open_project(tmp_path / "list.triway", password="a new password").close()


def test_sheets_exported_with_separate_password_prompt_for_it_on_import(scoring_user, tmp_path):
    user = scoring_user
    user.window.change_password()
    user.wait_until_idle()
    enter_new_password(user)
    user.click("I have kept it")
    user.press_ctrl("e")
    user.click("Choose where", report := tmp_path / "report.xlsx")
    open_source(report).unlock(PASSWORD)
    assert open_source(report).is_locked

    (directory := tmp_path / "sheets").mkdir()
    user.click("Export score sheets")
    user.click("Choose a folder", directory)
    user.click("Copy all")
    password, file_name = QApplication.clipboard().text().splitlines()[1].split("\t")
    assert password != PASSWORD
    open_source(directory / file_name).unlock(password)
    user.click("Close")

    user.click("Export score sheets")
    user.select_option("Opens with", "Another password")
    user.fill_field("Another password", "for the panel")
    user.click("Choose a folder", tmp_path)
    (sheet,) = tmp_path.glob("*scores*.xlsx")
    user.press_ctrl("w")
    user.open_file(tmp_path / "job.triway")
    user.type_text(f"{PASSWORD}\n")
    user.click("Bring in", sheet)
    assert f"{sheet.name} has a password" in user.get_text()
    user.type_text("for the panel\n")
    assert user.active_window is user.window
    assert "password" not in user.step.banner.text


def test_damaged_project_offers_backup_and_reports_diverged_copy(user, tmp_path):
    create_selection_project(path := tmp_path / "job.triway").close()
    with open_project(shutil.copy(path, tmp_path / "job-LAPTOP.triway")) as diverged:
        candidates.withdraw_candidate(diverged, 0)
    path.write_bytes(path.read_bytes()[:9000])
    user.open_file(path)
    assert "is damaged" in user.get_text()
    user.click("Restore")
    assert user.state.candidate_count == 30
    assert '"job-LAPTOP.triway" is a copy of this project, and the two went separate ways' in user.get_text()
    user.click("Open that one")
    assert user.state.title == "job-LAPTOP"


def test_unsuccessful_candidates_are_erased_in_one_step(user, tmp_path):
    with create_selection_project(tmp_path / "job.triway") as project:
        finish_selection(project)
    user.open_file(tmp_path / "job.triway")
    user.go_to_step("History")
    user.click("Erase the unsuccessful")
    assert "25 candidates" in user.get_text()
    user.click("Erase for good")
    assert user.state.table.rows["erased"].sum() == 25


def test_old_cases_are_counted_before_they_are_erased(user, tmp_path):
    create_triage_project(tmp_path / "job.triway", should_train=False).close()
    user.open_file(tmp_path / "job.triway")
    user.go_to_step("History")
    user.click("Erase old cases")
    user.fill_field("From before", "2020-01-01")
    user.click("Find")
    assert "no decided case from before" in user.get_text()
    user.fill_field("From before", "2999-01-01")
    user.click("Find")
    assert "240 rows" in user.get_text()
    user.click("Erase for good")
    assert user.state.table.rows["erased"].all()


def test_backup_failure_is_reported(user, tmp_path):
    (tmp_path / "Triway backups").touch()
    create_selection_project(tmp_path / "job.triway").close()
    user.open_file(tmp_path / "job.triway")
    assert "no backup" not in user.get_text()
    user.click("Go to round 1")
    assert "no backup could be made" in user.get_text()


def test_exporting_model_trained_on_notes_requires_confirmation(user, tmp_path):
    create_triage_project(tmp_path / "job.triway", make_referrals(240, 0), must_not_miss="Ill").close()
    user.open_file(tmp_path / "job.triway")
    user.go_to_step("Versions")
    user.click("Hand over", export_path := tmp_path / "other.triway")
    assert "words and phrases from notes" in user.get_text()
    assert user.active_window.cancel_button.isDefault()
    assert not export_path.exists()
    user.click("Hand over", export_path)
    assert export_path.exists()


def test_exported_model_prompts_for_must_not_miss_outcome(user, tmp_path):
    with create_triage_project(tmp_path / "job.triway", must_not_miss="") as project:
        export_model(project, tmp_path / "other.triway")
    user.open_file(tmp_path / "other.triway")
    user.go_to_step("New cases")
    user.click("Say which")
    user.select_option("Must not be missed", "Ill")
    user.click("Protect it")
    assert user.state.must_not_miss == "Ill"
