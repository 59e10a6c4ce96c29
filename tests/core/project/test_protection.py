"""Password protection: no plaintext on disk, and no loss of access."""

import io
import tempfile

import apsw
import docx
import msoffcrypto
import pytest
from tests.tables import (
    create_selection_project,
    finish_selection,
    make_applicants,
    make_name,
    open_new_project,
    read_sheet_frame,
    run_round,
    set_rules,
    to_source,
)

from triway import InputError
from triway.common.errors import CorruptProjectError, ProjectPasswordError, SaveError, WorkbookPasswordError
from triway.project.export_passwords import issue_report_password
from triway.project.opening import open_project, restore_project
from triway.project.selection.rounds.verification import verify_rounds
from triway.project.selection.snapshot import SelectionSnapshot
from triway.project.triage.models import handover
from triway.reports.letters import write_letters
from triway.reports.report import write_report
from triway.reports.score_sheets import write_score_sheets
from triway.selection import Criterion
from triway.storage.keys import EncryptionKey
from triway.tables import open_source

PASSWORD = "café au lait 7"
PLAINTEXT_MARKERS = (b"SQLite format", b"CREATE TABLE", b"Organiser", b"Person N", b"PK\3\4")


def find_plaintext_files(directory):
    files = [file for file in directory.rglob("*") if file.is_file()]
    return [file.name for file in files if any(marker in file.read_bytes() for marker in PLAINTEXT_MARKERS)]


def decrypt_office_file(path, password=PASSWORD):
    file = msoffcrypto.OfficeFile(io.BytesIO(path.read_bytes()))
    file.load_key(password=password, verify_password=True)
    file.decrypt(plaintext := io.BytesIO(), verify_integrity=True)
    return plaintext


@pytest.fixture
def protected_project(selection_project):
    selection_project.set_password(PASSWORD)
    return selection_project


def test_no_plaintext_is_ever_written_to_disk(path, monkeypatch):
    file_names, directory = set(), path.parent

    def assert_no_plaintext(*_):
        file_names.update(file.name for file in directory.rglob("*"))
        assert find_plaintext_files(directory) == []

    monkeypatch.setattr(tempfile, "tempdir", str(directory))
    monkeypatch.setattr(apsw, "connection_hooks", [lambda db: db.set_commit_hook(lambda: bool(assert_no_plaintext()))])
    table = to_source(make_applicants(8)).read()
    with open_new_project(SelectionSnapshot, path, table, password=PASSWORD, user="Organiser") as project:
        pass
    with project:
        set_rules(project, places=2, criteria=(Criterion("Test"),))
        finish_selection(project)
        write_report(project, directory / "report.xlsx", assert_no_plaintext)
        project.copy_to(directory / "copy.triway")
    assert_no_plaintext()
    assert {"job.triway-journal", "draft", "Triway backups"} <= file_names


def test_setting_a_password_encrypts_backups_and_removing_it_loses_nothing(selection_project, path):
    finish_selection(selection_project)
    assert len(find_plaintext_files(path.parent)) == 2
    selection_project.set_password(PASSWORD)
    assert find_plaintext_files(path.parent) == []
    selection_project.remove_password()
    selection_project.close()
    with open_project(path) as project:
        assert project.state.is_finished
        assert verify_rounds(project.state) == []


def test_a_wrong_password_is_reported_and_changes_nothing(protected_project, path):
    protected_project.close()
    before = {file: file.read_bytes() for file in path.parent.rglob("*.*")}
    for password, message in {"": "protected by a password", "café au lait 8": "wrong password"}.items():
        with pytest.raises(ProjectPasswordError, match=message):
            open_project(path, password=password)
    assert before == {file: file.read_bytes() for file in path.parent.rglob("*.*")}


def test_passwords_are_unicode_normalized(protected_project, path):
    protected_project.close()
    with open_project(path, password="cafe\u0301 au lait 7") as project:
        assert not project.read_only_reason


def test_key_derivation_is_stable():
    assert EncryptionKey.from_password(PASSWORD, b"TWAY" + bytes(12)).recovery_key.startswith("6VJ5-7GKU-5OCC-SLVK")


def test_a_retyped_recovery_key_works_until_the_password_changes(protected_project, path):
    retyped_key = protected_project.recovery_key.lower().replace("-", " ").replace("o", "0")
    protected_project.close()
    with open_project(path, password=retyped_key) as project:
        project.set_password("another one")
    for old_password, message in {retyped_key: "wrong recovery key", PASSWORD: "wrong password"}.items():
        with pytest.raises(ProjectPasswordError, match=message):
            open_project(path, password=old_password)
    open_project(path, password="another one").close()


def test_a_short_password_is_refused(selection_project):
    with pytest.raises(InputError, match="8 to 255"):
        selection_project.set_password("short")


def test_a_password_that_failed_to_save_is_not_applied(selection_project, path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(apsw, "connection_hooks", [lambda db: db.pragma("max_page_count", 1)])
        with pytest.raises(SaveError, match="disk is full"):
            selection_project.set_password(PASSWORD)
    run_round(selection_project)
    assert selection_project.password == ""
    open_project(path).close()


@pytest.mark.parametrize("position", [1, 9, 200, 9000])
def test_corruption_of_a_protected_file_is_not_reported_as_a_wrong_password(protected_project, path, position):
    run_round(protected_project)
    protected_project.close()
    data = bytearray(path.read_bytes())
    data[position] ^= 1
    path.write_bytes(data)
    with pytest.raises(CorruptProjectError):
        open_project(path, password=PASSWORD)
    with restore_project(path, password=PASSWORD) as project:
        assert len(project.state.standing.rounds) == 1


def test_exports_are_protected_by_default(path, tmp_path):
    with create_selection_project(path, make_applicants(4), places=1) as project:
        project.set_password(PASSWORD)
        (sheet,) = write_score_sheets(project, tmp_path)
        assert not project.open_source(sheet).is_locked
        finish_selection(project)
        letter, *_ = write_letters(project, tmp_path)
        write_report(project, report := tmp_path / "report.xlsx")
        assert find_plaintext_files(tmp_path) == []
        project.export_password = ""
        write_report(project, plain := tmp_path / "plain.xlsx")
    results = read_sheet_frame(decrypt_office_file(report), "Results")
    assert results.equals(read_sheet_frame(plain, "Results"))
    assert make_name(0) in results["Name"].tolist()
    plain_letter = decrypt_office_file(letter, project.issued_passwords[letter.name])
    assert any("Person N" in paragraph.text for paragraph in docx.Document(plain_letter).paragraphs)
    assert len(set(project.issued_passwords.values()) - {PASSWORD}) == 6  # The sheet, 4 letters and the mail merge.


def test_each_assessors_sheet_has_its_own_password_and_opens_on_return(protected_project, tmp_path):
    first, second = write_score_sheets(protected_project, tmp_path, ["Ann", "Bo"])
    for other_password in (PASSWORD, protected_project.issued_passwords[second.name]):
        with pytest.raises(WorkbookPasswordError):
            open_source(first).unlock(other_password)
    protected_project.set_password("a new password")
    protected_project.close()
    with open_project(protected_project.path, password="a new password") as project:
        assert not project.open_source(second.rename(tmp_path / "returned.xlsx")).is_locked


def test_the_projects_password_is_refused_for_sheets(protected_project, tmp_path):
    protected_project.export_password = PASSWORD
    with pytest.raises(InputError, match="opens the project too"):
        write_score_sheets(protected_project, tmp_path)


def test_a_report_never_has_the_recovery_key_as_its_password(protected_project, tmp_path):
    protected_project.close()
    with open_project(protected_project.path, password=protected_project.recovery_key) as project:
        assert issue_report_password(project, tmp_path / "report.xlsx") == project.derive_password("report")


def test_an_exported_model_has_its_own_password(triage_project, tmp_path):
    triage_project.set_password(PASSWORD)
    handover.export_model(triage_project, model := tmp_path / "model.triway")
    assert find_plaintext_files(tmp_path) == []
    assert triage_project.issued_passwords[model.name] != PASSWORD
    open_project(model, password=triage_project.issued_passwords[model.name]).close()


def test_no_export_replaces_a_protected_project(protected_project, tmp_path):
    protected_project.copy_to(disguised := tmp_path / "project.xlsx")
    with pytest.raises(SaveError, match="your own data"):
        write_report(protected_project, disguised)
