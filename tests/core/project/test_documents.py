"""Documents are stored in the project, read on demand, and covered by passwords, copies, backups and erasure."""

import random
import shutil

import pytest
from tests.tables import make_name, run_round

from triway import InputError
from triway.project.opening import open_project, restore_project
from triway.project.selection import erasure
from triway.storage.backup_index import BACKUP_DIRECTORY
from triway.storage.events import Event

PASSWORD = "a long password"
CONTENTS = {row_id: random.Random(row_id).randbytes(200_000) for row_id in (3, 4)}


@pytest.fixture
def project(selection_project, path):
    """A selection with a document for each key of `CONTENTS`, backed up."""
    with selection_project.transaction():
        for row_id, content in CONTENTS.items():
            selection_project.put_document(row_id, f"CV {row_id}, referee {make_name(3)}.pdf", content)
        selection_project.log_event(Event.SETTINGS_CHANGED)
    selection_project.close()
    with open_project(path) as reopened:
        yield reopened


def read_contents(project):
    return {document.row_id: project.read_document(document) for document in project.state.records.documents.values()}


def get_excerpt(row_id):
    return CONTENTS[row_id][100_000:100_016]


def find_files_holding(directory, row_id):
    return [path for path in directory.rglob("*") if path.is_file() and get_excerpt(row_id) in path.read_bytes()]


def corrupt_document(path, row_id):
    content = path.read_bytes()
    assert get_excerpt(row_id) in content
    path.write_bytes(content.replace(get_excerpt(row_id), bytes(16)))


def test_documents_survive_reopening(project):
    assert read_contents(project) == CONTENTS


def test_opening_saving_and_later_backups_read_no_document(project, path, monkeypatch):
    project.close()
    monkeypatch.setattr("triway.storage.blobs.read_blob", lambda *_: pytest.fail("A document was read."))
    with open_project(path) as reopened:
        run_round(reopened)
    assert len(find_files_holding(path.parent / BACKUP_DIRECTORY, 3)) == 1


def test_a_copy_has_the_documents(project, tmp_path):
    (directory := tmp_path / "elsewhere").mkdir()
    project.copy_to(directory / "copy.triway")
    with open_project(directory / "copy.triway") as copy:
        assert read_contents(copy) == CONTENTS


def test_a_password_encrypts_documents_and_their_backups(project, path):
    project.set_password(PASSWORD)
    project.close()
    assert not project.has_backup_failed
    assert find_files_holding(path.parent, 3) == []
    shutil.rmtree(path.parent / BACKUP_DIRECTORY)
    with open_project(path, password=PASSWORD) as reopened:
        assert read_contents(reopened) == CONTENTS


def test_erasure_after_a_rename_drops_one_persons_documents_from_every_file(project, path):
    project.close()
    with open_project(path.rename(path.with_stem("renamed"))) as renamed:
        erasure.erase_candidate(renamed, 3)
        assert read_contents(renamed) == {4: CONTENTS[4]}
        assert renamed.state.records.documents[2].name == "CV 4, referee [erased].pdf"
    assert find_files_holding(path.parent, 3) == []


def test_shared_content_is_kept_until_its_last_document_is_removed(project, path):
    shutil.rmtree(path.parent / BACKUP_DIRECTORY)
    with project.transaction():
        duplicate = project.put_document(5, "Same.pdf", CONTENTS[3])
    with project.transaction():
        project.remove_records(project.state.records.documents[1])
    assert project.read_document(duplicate) == CONTENTS[3]
    with project.transaction():
        project.remove_records(duplicate)
    with pytest.raises(InputError, match=r"Same\.pdf"):
        project.read_document(duplicate)


def test_a_corrupt_document_is_read_from_the_backups(project, path):
    corrupt_document(path, 3)
    assert read_contents(project) == CONTENTS


def test_a_corrupt_document_is_named_and_blocks_nothing_else(project, path):
    project.close()
    shutil.rmtree(path.parent / BACKUP_DIRECTORY)
    corrupt_document(path, 3)
    with open_project(path) as reopened:
        erasure.erase_candidate(reopened, 0)
        corrupt, intact = reopened.state.records.documents.values()
        assert reopened.read_document(intact) == CONTENTS[4]
        with pytest.raises(InputError, match=r'"CV 3, .* is damaged'):
            reopened.read_document(corrupt)


def test_adding_a_corrupt_document_again_repairs_it(project, path):
    shutil.rmtree(path.parent / BACKUP_DIRECTORY)
    corrupt_document(path, 3)
    with project.transaction():
        project.put_document(3, "Again.pdf", CONTENTS[3])
    assert read_contents(project) == CONTENTS


@pytest.mark.parametrize("password", ["", PASSWORD])
def test_a_restored_project_has_its_documents(project, path, password):
    if password:
        project.set_password(password)
    project.close()
    path.write_bytes(path.read_bytes()[:5000])
    restore_project(path, password=password).close()
    shutil.rmtree(path.parent / BACKUP_DIRECTORY)
    with open_project(path, password=password) as restored:
        assert read_contents(restored) == CONTENTS
