import pytest
from tests.tables import (
    create_selection_project,
    create_triage_project,
    make_applicants,
    make_patients,
    run_batch,
    run_round,
)

from triway.common.errors import InputError
from triway.project.columns import set_column_role, set_column_type
from triway.project.opening import open_project
from triway.project.selection.rounds.verification import verify_rounds
from triway.project.triage.models import learning
from triway.schema import ColumnRole, DataType
from triway.selection import Criterion
from triway.views.audit_log import format_entry


@pytest.fixture
def project(path):
    frame = make_applicants(8).assign(Alias=list("STUVWXYZ"), Badge=range(508, 500, -1), Office=["North", "South"] * 4)
    with create_selection_project(
        path, frame, places=2, rounds=1, criteria=(Criterion("Test"), Criterion("Task"))
    ) as project:
        yield project


def test_a_changed_role_is_stored_and_logged(project):
    set_column_role(project, "Office", ColumnRole.PROTECTED)
    with open_project(project.path) as reopened:
        state = reopened.state
        assert state.setup.demographics == ("Gender", "Office")
        last_entry = state.records.audit_log[len(state.records.audit_log)]
        assert format_entry(state, last_entry) == 'Column "Office": set to Protected characteristic'


def test_a_score_that_takes_another_role_is_no_longer_scored(project):
    set_column_role(project, "Task", ColumnRole.IGNORED)
    assert [criterion.name for criterion in project.state.rules.criteria] == ["Test"]


def test_the_name_column_can_change_after_a_round(project):
    names = project.state.table.rows["name"].tolist()
    run_round(project)
    set_column_role(project, "Alias", ColumnRole.NAME)
    with open_project(project.path) as reopened:
        assert reopened.state.table.rows["name"].tolist() == list("STUVWXYZ")
        assert reopened.state.table.frame["Name"].tolist() == names
        assert verify_rounds(reopened.state) == []


def test_the_id_column_can_change_and_change_back(project):
    ids = project.state.table.external_ids.tolist()
    set_column_role(project, "Badge", ColumnRole.ID)
    assert project.state.table.external_ids.tolist() == [str(number) for number in range(508, 500, -1)]
    set_column_role(project, "ID", ColumnRole.ID)
    assert project.state.table.external_ids.tolist() == ids
    assert project.state.table.frame["Badge"].tolist() == list(range(508, 500, -1))


def test_a_column_with_repeats_cannot_be_the_id(project):
    with pytest.raises(InputError, match='"Office" has blank or repeated values'):
        set_column_role(project, "Office", ColumnRole.ID)
    assert project.state.setup.schema.id_column == "ID"


def test_a_column_that_decided_a_round_cannot_be_the_id(project):
    run_round(project)
    with pytest.raises(InputError, match='computed from "Test"'):
        set_column_role(project, "Test", ColumnRole.ID)


def test_first_and_last_names_are_joined(path):
    frame = make_applicants(6).drop(columns="Name").assign(Surname="Okafor", Forename=list("ABCDEF"))
    with create_selection_project(path, frame, places=2) as project:
        assert project.state.table.identities["Name"].tolist()[:2] == ["A Okafor", "B Okafor"]


def test_the_next_version_learns_by_the_changed_schema(path):
    with create_triage_project(path, make_patients(), must_not_miss="Ill") as project:
        set_column_role(project, "Pressure", ColumnRole.KNOWN_AFTERWARDS)
        set_column_type(project, "Ward", DataType.FREE_TEXT)
        version = learning.train_version(project)
        assert version.columns == ["Marker", "Ward", "Sex"]
        assert version.metadata.profiles["Ward"].is_note
        assert project.state.required_version.columns == ["Marker", "Pressure", "Ward", "Sex"]


def test_the_id_column_is_fixed_once_a_batch_is_matched_by_it(path):
    with create_triage_project(path) as project:
        run_batch(project)
        with pytest.raises(InputError, match="ID column cannot change"):
            set_column_role(project, "ID", ColumnRole.IGNORED)
