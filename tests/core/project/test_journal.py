"""An open project loads what another writer has saved."""

import pytest
from tests.tables import run_round

from triway.common.errors import ProjectPasswordError
from triway.project.opening import open_project
from triway.project.selection import erasure
from triway.storage.records import TABLES, Award, Claim, Message
from triway.storage.serialization import to_row

CLAIM = Claim(7, "Ann", "2027-01-08T12:00:00+00:00")


@pytest.fixture
def reader(selection_project, path):
    with open_project(path) as project:
        yield project


def get_stored_rows(project):
    return {name: list(map(to_row, getattr(project.state.records, name).values())) for name in TABLES}


def test_only_changed_records_are_loaded(selection_project, reader):
    before = reader.state.records
    run_round(selection_project)
    reader.load_changes()
    assert get_stored_rows(reader) == get_stored_rows(selection_project)
    assert reader.state.records.columns is before.columns
    assert reader.state.records.audit_log[1] is before.audit_log[1]


def test_a_claim_is_added_replaced_and_removed(selection_project, reader):
    for claim in (CLAIM, CLAIM._replace(owner="Bob")):
        with selection_project.transaction():
            selection_project.put_records(claim)
        reader.load_changes()
        assert reader.state.records.claims == {7: claim}
    with selection_project.transaction():
        selection_project.remove_records(CLAIM)
    reader.load_changes()
    assert reader.state.records.claims == {}


def test_a_reader_behind_the_journal_loads_everything(selection_project, reader, monkeypatch):
    monkeypatch.setattr("triway.storage.database.MAX_JOURNAL_ROWS", 1)
    run_round(selection_project)
    reader.load_changes()
    assert get_stored_rows(reader) == get_stored_rows(selection_project)


def test_an_erasure_reaches_the_reader(selection_project, reader):
    erasure.erase_candidate(selection_project, 3)
    reader.load_changes()
    assert reader.state.table.rows["name"][3] == ""


def test_a_new_password_is_reported_to_the_reader(selection_project, reader):
    selection_project.set_password("a long password")
    with pytest.raises(ProjectPasswordError, match="was changed"):
        reader.load_changes()


def test_awards_and_messages_are_saved_and_their_text_is_erased(selection_project, reader):
    award, message = Award(1, 3, 5000.0, "Ethics approval first"), Message(1, 1, 3, None, "offer", "Offered 5,000")
    with selection_project.transaction():
        selection_project.put_records(award, message)
    reader.load_changes()
    assert reader.state.records.awards == {1: award}
    assert reader.state.records.messages == {1: message}
    erasure.erase_candidate(selection_project, 3)
    reader.load_changes()
    assert reader.state.records.awards == {1: award._replace(conditions="")}
    assert reader.state.records.messages == {1: message._replace(summary="")}
