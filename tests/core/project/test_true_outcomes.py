"""Importing true outcomes: lists of events, patient numbers, and undo."""

import json
import os
import shutil
import sys

import pandas as pd
import pytest
from tests.service import get_cleared_ids, import_outcomes, match_outcomes, run_monthly_batch
from tests.tables import create_triage_project, make_patients, run_batch

from triway import InputError
from triway.cli import run_cli
from triway.project.opening import open_project
from triway.project.triage.models.training_labels import collect_training_labels
from triway.project.triage.reviews import reviewing, true_outcomes
from triway.project.triage.reviews.list_coverage import find_covered_batches
from triway.project.triage.reviews.outcome_matching import (
    AmbiguousKeyError,
    AmbiguousPatientError,
    KeyType,
    MissingOutcomeColumnError,
    PatientCases,
)
from triway.triage.proportions import Proportion
from triway.views.triage.cases import build_missed_table
from triway.views.triage.monitoring import compute_metrics, format_headline
from triway.views.triage.versions import summarize_new_outcomes


def get_miss_rate(project):
    return compute_metrics(project.state, project.state.cases).miss_rate


def get_true_outcomes(project):
    cases = project.state.cases.dropna(subset="true_class")
    return dict(zip(project.state.get_labels(cases.index), cases["true_class"], strict=True))


@pytest.fixture
def outcomes(triage_project):
    """The outcomes of one batch, in which 12 more cleared cases are ill than the model expects."""
    outcomes = run_monthly_batch(triage_project, 1, 200)
    missed_ids = triage_project.state.get_labels(get_cleared_ids(triage_project)[:12])
    return outcomes.assign(Outcome=outcomes["Outcome"].mask(outcomes["ID"].isin(missed_ids), "Ill"))


@pytest.mark.parametrize("well_count", [0, 3])
@pytest.mark.parametrize("unlisted", [None, "well"])
def test_a_list_of_events_gives_the_true_miss_rate_and_stops_clearing(triage_project, outcomes, unlisted, well_count):
    events = outcomes.query("Outcome == 'Ill'")
    import_outcomes(triage_project, pd.concat([events, outcomes.query("Outcome == 'Well'")[:well_count]]), unlisted)
    missed_count = events["ID"].isin(triage_project.state.get_labels(get_cleared_ids(triage_project))).sum()
    assert get_miss_rate(triage_project) == Proportion(missed_count, len(events))
    assert triage_project.state.is_clearing_stopped


def test_only_a_list_of_events_raises_the_question(triage_project, outcomes):
    assert match_outcomes(triage_project, outcomes.query("Outcome == 'Ill'")).is_event_list
    assert match_outcomes(triage_project, outcomes.replace("Well", None)).is_event_list
    assert not match_outcomes(triage_project, outcomes).is_event_list
    assert not match_outcomes(triage_project, outcomes[::3]).is_event_list


def test_unlisted_cases_are_those_of_the_listed_batches_with_no_outcome(triage_project, outcomes):
    run_monthly_batch(triage_project, 2, 20)
    events = outcomes.query("Outcome == 'Ill'")
    import_outcomes(triage_project, events[:1])
    import_outcomes(triage_project, events[1:], "Well")
    assert get_true_outcomes(triage_project) == dict(outcomes.to_numpy())


def test_events_are_learned_from_once_the_unlisted_cases_are_known(triage_project, outcomes):
    import_outcomes(triage_project, events := outcomes.query("Outcome == 'Ill'"))
    assert len(collect_training_labels(triage_project.state)) == 240
    assert "from a list of events" in format_headline(triage_project.state, triage_project.state.cases)
    assert f"from: {len(events)}. Retraining leaves out {len(events)} " in summarize_new_outcomes(triage_project.state)
    import_outcomes(triage_project, events, "Well")
    assert summarize_new_outcomes(triage_project.state).endswith("from: 200.")
    assert collect_training_labels(triage_project.state)["representative"].sum() == 440


def test_undo_restores_the_earlier_outcomes_and_lifts_the_stop_that_the_import_caused(triage_project, path):
    import_outcomes(triage_project, outcomes := run_monthly_batch(triage_project, 1))
    import_outcomes(triage_project, outcomes.assign(Outcome="Ill"))
    assert triage_project.state.is_clearing_stopped
    true_outcomes.undo_import(triage_project)
    triage_project.close()
    with open_project(path) as project:
        assert get_true_outcomes(project) == dict(outcomes.to_numpy())
        assert not project.state.is_clearing_stopped
        assert true_outcomes.undo_import(project) == 100
        with pytest.raises(InputError, match="No import"):
            true_outcomes.undo_import(project)


def test_the_commands_ask_about_unlisted_cases_and_undo(triage_project, outcomes, path, tmp_path, capsys):
    triage_project.close()
    (events := outcomes.query("Outcome == 'Ill'")).to_csv(tmp_path / "events.csv", index=False)
    command = ["triage", "outcomes", str(path), str(tmp_path / "events.csv"), "--json"]
    run_cli(command)
    assert "--unlisted OUTCOME" in capsys.readouterr().err
    run_cli([*command, "--unlisted-unknown"])
    assert "--unlisted OUTCOME" not in capsys.readouterr().err
    run_cli([*command, "--unlisted", "Well"])
    assert json.loads(capsys.readouterr().out)["unlisted"] == 200 - len(events)
    run_cli(["triage", "undo-outcomes", str(path), "--json"])
    assert json.loads(capsys.readouterr().out) == {"undone": 200 - len(events), "stopped": True}


@pytest.fixture(scope="module")
def numbered_project_path(tmp_path_factory):
    """Cases 1001 to 1005 belong to patients 1002, 1001, 7, 7 and 9434765919."""
    path, patients = tmp_path_factory.mktemp("numbered") / "job.triway", [1002, 1001, 7, 7, 9434765919]
    past = make_patients(120).assign(ID=range(1, 121), **{"Patient ID": range(5000, 5120)})
    with create_triage_project(path, past, must_not_miss="Ill") as project:
        new = make_patients(5, 1).drop(columns="Outcome")
        run_batch(project, new.assign(ID=range(1001, 1006), **{"Patient ID": patients}))
    return path


@pytest.fixture
def numbered_project(numbered_project_path, path):
    with open_project(shutil.copy(numbered_project_path, path)) as project:
        yield project


@pytest.mark.parametrize("header", ["Patient ID", "MRN", "Hospital no"])
def test_patient_numbers_are_never_matched_against_case_ids(numbered_project, header):
    frame = pd.DataFrame({header: ["01001", "1003", "943 476 5919", "5000"], "Outcome": ["Ill", "Ill", "Well", "Ill"]})
    result = import_outcomes(numbered_project, frame)
    assert get_true_outcomes(numbered_project) == {"1002": "Ill", "1005": "Well"}
    assert result.warnings == ['No case has the ID "1003" and "5000".']


@pytest.mark.parametrize(("key_type", "expected_id"), [(KeyType.CASE, "1001"), (KeyType.PATIENT, "1002")])
def test_numbers_that_could_be_either_are_asked_about(numbered_project, key_type, expected_id):
    frame = pd.DataFrame({"Number": [1001], "Outcome": "Ill"})
    with pytest.raises(AmbiguousKeyError):
        import_outcomes(numbered_project, frame)
    import_outcomes(numbered_project, frame, key_type=key_type)
    assert get_true_outcomes(numbered_project) == {expected_id: "Ill"}


@pytest.mark.parametrize(
    ("patient_cases", "expected"),
    [
        (PatientCases.LATEST, [None, "Ill"]),
        (PatientCases.EARLIEST, ["Ill", None]),
        (PatientCases.ALL, ["Ill", "Ill"]),
        (PatientCases.NONE, [None, None]),
    ],
)
def test_a_patient_with_several_cases_is_asked_about(numbered_project, patient_cases, expected):
    frame = pd.DataFrame({"Patient ID": [7, 1001], "Outcome": "Ill"})
    with pytest.raises(AmbiguousPatientError, match='"7"'):
        import_outcomes(numbered_project, frame)
    import_outcomes(numbered_project, frame, "Well", patient_cases=patient_cases)
    assert list(map(get_true_outcomes(numbered_project).get, ["1003", "1004"])) == expected


@pytest.mark.parametrize("is_outcome_first", [True, False])
def test_a_miss_survives_changed_values_and_a_later_review(triage_project, is_outcome_first):
    run_monthly_batch(triage_project, 1)
    row_id = get_cleared_ids(triage_project)[0]
    events = pd.DataFrame({"ID": triage_project.state.get_labels(pd.Index([row_id])), "Outcome": "Ill"})
    changed = make_patients(100, 1).drop(columns="Outcome").merge(events["ID"]).assign(Pressure=121.23)
    if is_outcome_first:
        import_outcomes(triage_project, events)
    run_batch(triage_project, changed)
    import_outcomes(triage_project, events)
    reviewing.decide_case(triage_project, row_id, "Ill")
    missed = build_missed_table(triage_project.state)
    assert missed[["Decided as", "By", "Batch"]].to_numpy().tolist() == [["Well", "The model", 1]]
    assert get_miss_rate(triage_project) == Proportion(1, 1)


def test_a_reviewers_miss_survives_an_undo(triage_project):
    run_monthly_batch(triage_project, 1)
    row_ids = reviewing.get_pending(triage_project.state)[:1]
    reviewing.decide_case(triage_project, row_ids[0], "Well")
    import_outcomes(triage_project, pd.DataFrame({"ID": triage_project.state.get_labels(row_ids), "Outcome": "Ill"}))
    reviewing.undo_review(triage_project)
    assert build_missed_table(triage_project.state)["By"].tolist() == ["A reviewer"]


@pytest.mark.parametrize(
    ("listed_counts", "expected"),
    [([1, 20], [2]), ([4, 20], [2]), ([15, 20], [1, 2]), ([20, 0, 20], [1, 3]), ([2, 0, 2], [1, 2, 3]), ([1, 2], [2])],
)
def test_a_stray_match_does_not_cover_a_batch(listed_counts, expected):
    batch_numbers = pd.Series(range(80 * len(listed_counts))) // 80 + 1
    row_ids = [80 * index + offset for index, count in enumerate(listed_counts) for offset in range(count)]
    assert find_covered_batches(batch_numbers, pd.DataFrame({"row_id": row_ids, "is_selected": True})) == expected


@pytest.mark.parametrize(("batch_numbers", "earlier_ids"), [(None, set()), ([1, 2], {"1001", "1002"})])
def test_a_returning_patient_does_not_cover_the_earlier_batch(numbered_project, batch_numbers, earlier_ids):
    new = make_patients(3, 2).drop(columns="Outcome")
    run_batch(numbered_project, new.assign(ID=[2001, 2002, 2003], **{"Patient ID": [7, 8, 9]}))
    events = pd.DataFrame({"Patient ID": [7, 8, 9434765919], "Outcome": "Ill"})
    match = match_outcomes(numbered_project, events, patient_cases=PatientCases.LATEST)
    assert true_outcomes.format_unlisted_question(numbered_project.state, match).endswith("(1 case).")
    true_outcomes.import_outcomes(numbered_project, match, "Well", batch_numbers)
    assert get_true_outcomes(numbered_project).keys() == {"1005", "2001", "2002", "2003", *earlier_ids}


def test_a_list_of_case_ids_leaves_the_patients_other_case_unknown(numbered_project):
    result = import_outcomes(numbered_project, pd.DataFrame({"ID": [1003], "Outcome": "Ill"}), "Well")
    assert "1004" not in get_true_outcomes(numbered_project)
    assert result.warnings == ['Left with no outcome, since the patient is on the list: case "1004".']


@pytest.mark.parametrize("columns", [{}, {"Diagnosed": "2026-11-15"}, {"Name": "Ann Lee", "Diagnosed": "2026-11-15"}])
def test_a_register_takes_the_outcome_that_the_user_gives(numbered_project, columns):
    register = pd.DataFrame({"Patient ID": [1001, 1002], **columns})
    with pytest.raises(MissingOutcomeColumnError):
        import_outcomes(numbered_project, register)
    with pytest.raises(InputError, match="holds outcomes"):
        import_outcomes(numbered_project, register.assign(Outcome="Well"), listed_outcome="ill")
    import_outcomes(numbered_project, register, listed_outcome="ill")
    assert get_true_outcomes(numbered_project) == {"1001": "Ill", "1002": "Ill"}


@pytest.mark.parametrize(("name", "expected_count"), [("Ann Lee", 6), ("Bob Ray", 7)])
def test_a_corrected_patient_number_under_the_same_name_is_the_same_case(numbered_project, name, expected_count):
    case = make_patients(1, 2).drop(columns="Outcome").assign(ID=2001)
    run_batch(numbered_project, case.assign(Name="Ann Lee", **{"Patient ID": 81}))
    run_batch(numbered_project, case.assign(Name=name, **{"Patient ID": 18}))
    assert len(numbered_project.state.cases) == expected_count
    import_outcomes(numbered_project, pd.DataFrame({"Patient ID": [18], "Outcome": "Ill"}))
    assert get_true_outcomes(numbered_project) == {"2001": "Ill"}


def test_patient_numbers_are_listed_as_text(numbered_project):
    reviewing.decide_case(numbered_project, numbered_project.state.cases.index[0], "Well")
    import_outcomes(numbered_project, pd.DataFrame({"ID": [1001], "Outcome": "Ill"}))
    assert build_missed_table(numbered_project.state)["Patient ID"].tolist() == ["1002"]


def test_the_hint_omits_a_batch_that_was_given(numbered_project_path, tmp_path, capsys):
    (tmp_path / "register.csv").write_text("MRN,Diagnosed\n7,2026-11-15\n")
    paths = map(str, (numbered_project_path, tmp_path / "register.csv"))
    run_cli(["triage", "outcomes", *paths, "--listed", "Ill", "--batch", "1"])
    assert capsys.readouterr().err.endswith("all or none.\n")


@pytest.mark.skipif(sys.platform == "win32", reason="A closed pipe raises another error on Windows.")
def test_a_closed_pipe_is_no_error(numbered_project_path, monkeypatch):
    read_descriptor, write_descriptor = os.pipe()
    os.close(read_descriptor)
    with os.fdopen(write_descriptor, "w") as stream, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", stream)
        assert run_cli(["triage", "status", str(numbered_project_path)]) == 0
