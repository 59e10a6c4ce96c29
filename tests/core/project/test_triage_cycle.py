"""Training, batches, the review queue and retraining, and their audit log entries."""

from dataclasses import replace

import numpy as np
import openpyxl
import pandas as pd
import pytest
from tests.tables import (
    create_triage_project,
    fill_sheet,
    make_patients,
    open_new_project,
    read_sheet_rows,
    read_workbook_text,
    run_batch,
    to_source,
)

from triway import InputError
from triway.common.progress import Cancelled
from triway.project.opening import open_project
from triway.project.triage import case_erasure
from triway.project.triage.batches import matching, processing
from triway.project.triage.configuration import protect_outcome
from triway.project.triage.models import handover, learning, lifecycle
from triway.project.triage.results import BatchResults, TrainingRows
from triway.project.triage.reviews import review_sheets, reviewing
from triway.project.triage.reviews.case_status import CaseStatus
from triway.project.triage.snapshot import TriageSnapshot
from triway.reports.report import write_report
from triway.reports.review_sheets import write_review_sheet
from triway.schema import ColumnRole
from triway.storage.records import ReviewStage
from triway.tables import ReadOptions, open_pasted_text, open_source
from triway.triage.policy import Costs, Policy
from triway.views.audit_log import build_audit_log_table
from triway.views.triage import cases, monitoring, validation
from triway.views.triage.batches import build_drift_table, build_flow_table
from triway.views.triage.evidence import CaseLookup, build_case_card
from triway.views.triage.reasons import format_reasons


def get_review_summary(project):
    return monitoring.summarize_reviews(project.state, project.state.cases)


def test_the_proposed_setup_ignores_misleading_columns(path):
    frame = make_patients()
    frame = frame.assign(
        Row=range(len(frame)), Site="X", Dose=np.where(frame["Outcome"] == "Ill", frame["Pressure"], np.nan)
    )
    with create_triage_project(path, frame, should_train=False) as project:
        assert (project.state.setup.outcome, project.state.setup.must_not_miss, project.state.setup.subgroups) == (
            "Outcome",
            "",
            ("Sex",),
        )
        assert project.state.setup.ignored == ("Row", "Site", "Dose")


@pytest.mark.parametrize(
    ("ill_count", "message"), [(1, '"Ill" has 1 and needs 4 more'), (0, "5 more cases with another")]
)
def test_too_few_cases_says_how_many_more_are_needed(path, ill_count, message):
    with pytest.raises(InputError, match=message):
        create_triage_project(
            path,
            make_patients(41).assign(Outcome=["Ill"] * ill_count + ["Well"] * (41 - ill_count)),
            roles={"Outcome": ColumnRole.OUTCOME},
        )
    assert not path.exists()


def test_cancelled_training_changes_nothing(triage_project):
    def cancel_partway(fraction):
        if fraction > 0.3:
            raise Cancelled

    with pytest.raises(Cancelled):
        learning.train_version(triage_project, cancel_partway)
    assert list(triage_project.state.versions) == [1]


def test_a_rare_class_is_not_simply_cleared(path):
    with create_triage_project(path, make_patients(1500, prevalence=0.02)) as project:
        assert project.state.evaluate_version(project.state.required_version).worst_miss_rate.share < 0.15


def test_three_classes_with_blanks_and_a_date(path):
    frame = make_patients(300).assign(Seen=pd.date_range("2024-01-01", periods=300).astype(str))
    frame.loc[frame["Marker"] > 12.3, "Outcome"] = "Critical"
    frame.loc[::7, ["Pressure", "Ward"]] = None
    with create_triage_project(path, frame, roles={"Seen": ColumnRole.EVENT_DATE}, date="Seen") as project:
        assert project.state.required_version.metadata.classes == ("Critical", "Ill", "Well")
        assert project.state.required_version.validation.rows.tolist() == list(range(225, 300))
        run_batch(project)
        assert set(project.state.batch_rows["predicted_class"]) <= {"Critical", "Ill", "Well"}


def test_the_operating_point_moves_without_retraining(triage_project):
    low_review, high_review = (
        triage_project.state.evaluate_version(triage_project.state.required_version, Policy(review_share=share))
        for share in (0.05, 0.5)
    )
    assert high_review.worst_miss_rate.count < low_review.worst_miss_rate.count
    assert low_review.review_rate.share == pytest.approx(0.05, abs=0.12)
    assert high_review.review_rate.share == pytest.approx(0.5, abs=0.12)
    assert sum(validation.round_percentages(low_review.get_decision_rates(is_positive=True))) == 100

    default_count = run_batch(triage_project).results["referred"].sum()
    lifecycle.update_setup(triage_project, replace(triage_project.state.setup, policy=Policy(review_share=0.7)))
    assert run_batch(triage_project).results["referred"].sum() > default_count
    assert triage_project.state.batches[0].results["referred"].sum() == default_count


def test_the_same_rows_give_the_same_results_after_reopening(triage_project, path):
    first = run_batch(triage_project).results
    triage_project.close()
    with open_project(path) as reopened:
        shuffled = (
            make_patients(80, seed=1)
            .iloc[::-1, ::-1]
            .rename(columns=str.lower)
            .assign(ward=lambda frame: frame["ward"].str.lower())
        )
        second = run_batch(reopened, shuffled).results.iloc[::-1]
    for name in ("predicted_class", "risk", "referred"):
        assert first[name].tolist() == second[name].tolist()


def test_an_unknown_stored_array_key_is_an_error(triage_project):
    batch = run_batch(triage_project)
    for array_class, arrays in ((BatchResults, batch.stored.results), (TrainingRows, batch.version.stored.training)):
        assert array_class.from_arrays(arrays).to_arrays().keys() == arrays.keys()
        with pytest.raises(ValueError, match=r"unknown keys: \['extra'\]"):
            array_class.from_arrays({**arrays, "extra": np.zeros(1)})


def test_an_unseen_ward_is_stated_and_referred(triage_project):
    batch = run_batch(triage_project, make_patients(3, seed=2).assign(Ward=["A", "C", "B"]))
    case = batch.results.index[1]
    assert batch.results["referred"][case]
    assert 'Few or no past cases had Ward "C"' in format_reasons(batch, batch.results.index)[case]


def test_missing_columns_are_named_and_drift_is_reported(triage_project):
    new_cases = make_patients(200, seed=3).drop(columns="Sex").assign(Pressure=lambda frame: frame["Pressure"] / 7.5)
    with pytest.raises(matching.MissingColumnsError, match='"Sex"'):
        run_batch(triage_project, new_cases)
    drift = build_drift_table(run_batch(triage_project, new_cases, allow_missing=True)).set_index("Column")["Shifted"]
    assert drift.to_dict() == {"Sex": "Missing", "Pressure": "Yes", "Marker": "No", "Ward": "No"}


def test_random_checks_are_blinded_and_estimate_the_error_rate(triage_project):
    batch = run_batch(triage_project, make_patients(200, seed=3))
    check_ids = batch.results.index[batch.results["random_check"]]
    table = cases.build_case_table(triage_project.state, batch, for_reviewers=True).loc[check_ids]
    assert set(check_ids) <= set(reviewing.get_queue(triage_project.state))
    assert set(table["Status"]) == {"Needs review"}
    assert table["Decision"].isna().all()
    assert not table["Reason"].str.startswith("Like").any()
    referred = batch.results.loc[reviewing.get_queue(triage_project.state)].query("referred")
    assert referred["risk"].is_monotonic_decreasing

    predictions = triage_project.state.batch_rows["predicted_class"]
    reviewing.decide_case(triage_project, check_ids[0], {"Ill": "Well", "Well": "Ill"}[predictions[check_ids[0]]])
    for row_id in check_ids[1:4]:
        reviewing.decide_case(triage_project, row_id, predictions[row_id])
    assert "25.0% (1 of 4;" in get_review_summary(triage_project)["Reviewers disagreed with the random checks"]


def test_a_parked_case_is_still_pending_with_its_note_after_reopening(triage_project, path):
    run_batch(triage_project)
    reviewing.park_case(triage_project, row_id := reviewing.get_queue(triage_project.state)[0], "Wait for the scan")
    triage_project.close()
    with open_project(path) as reopened:
        queue = cases.build_queue(reopened.state, ReviewStage.FIRST)
        assert queue.statuses[row_id] == CaseStatus.PARKED
        assert queue.table["Status"][row_id] == "Parked"
        assert queue.table["Note"][row_id] == "Wait for the scan"
        assert row_id in reviewing.get_pending(reopened.state, ReviewStage.FIRST)
        row_ids = reviewing.get_queue(reopened.state)
        assert reviewing.find_next_case(reopened.state, row_ids, ReviewStage.FIRST) == row_ids[1]


def test_decide_undo_and_decide_again_are_all_in_the_audit_log(triage_project):
    run_batch(triage_project)
    reviewing.decide_case(triage_project, row_id := reviewing.get_queue(triage_project.state)[0], "Ill")
    assert reviewing.undo_review(triage_project) == row_id
    assert triage_project.state.reviews.confirmed.empty
    reviewing.decide_case(triage_project, row_id, "Well")
    assert build_audit_log_table(triage_project.state, row_id)["Action"].tolist() == ["Decide", "Undo", "Decide"]


def test_an_automatic_decision_can_be_overridden_and_both_are_kept(triage_project):
    batch = run_batch(triage_project)
    row_id = batch.results.index.difference(reviewing.get_queue(triage_project.state))[0]
    prediction = triage_project.state.batch_rows["predicted_class"][row_id]
    reviewing.decide_case(triage_project, row_id, override := {"Ill": "Well", "Well": "Ill"}[prediction], "Lab error")
    row = cases.build_case_table(triage_project.state, batch).loc[row_id]
    assert row["Status"] == "Reviewed"
    assert row["Decision"] == override
    assert row["Model's guess"] == prediction


def test_a_blind_second_review_by_sheet_gives_kappa_and_disagreements(triage_project, tmp_path):
    run_batch(triage_project)
    row_ids = reviewing.get_queue(triage_project.state)[:4]
    for row_id, outcome in zip(row_ids, ["Ill", "Ill", "Well", "Well"], strict=True):
        reviewing.decide_case(triage_project, row_id, outcome, "private thought")
    with pytest.raises(InputError, match="someone else's"):
        reviewing.decide_case(triage_project, row_ids[0], "Ill", stage=ReviewStage.SECOND)
    sheet = write_review_sheet(triage_project, ReviewStage.SECOND, "Second Reviewer", tmp_path)
    assert "private thought" not in read_workbook_text(sheet)

    answers = dict(zip(triage_project.state.get_labels(row_ids), ["ill", "Well", "Well", "WELL "], strict=True))
    filled_sheet = fill_sheet(sheet, lambda external_id: {"Your decision": answers[external_id]})
    assert review_sheets.import_review_sheet(triage_project, filled_sheet).decision_count == 4
    agreement = get_review_summary(triage_project)["Agreement between first and second reviews"]
    assert "Kappa 0.50. 1 disagreement" in agreement
    assert reviewing.get_queue(triage_project.state, ReviewStage.ADJUDICATION).tolist() == [row_ids[1]]
    assert row_ids[1] not in triage_project.state.reviews.confirmed.index
    reviewing.decide_case(triage_project, row_ids[1], "Well", stage=ReviewStage.ADJUDICATION)
    assert triage_project.state.reviews.confirmed[row_ids[1]] == "Well"


def test_a_struck_decision_is_not_applied_and_a_filtered_one_is(triage_project, tmp_path):
    run_batch(triage_project)
    sheet = write_review_sheet(triage_project, ReviewStage.FIRST, "A Colleague", tmp_path)
    fill_sheet(sheet, lambda _: {"Your decision": "Well"})
    workbook = openpyxl.load_workbook(sheet)
    header, first, second, *_ = workbook.active.iter_rows(min_row=4)
    for cell in (first[[header_cell.value for header_cell in header].index("Your decision")], *second):
        cell.font = openpyxl.styles.Font(strike=True)
    workbook.active.row_dimensions[7].hidden = True
    workbook.save(sheet)
    warnings = review_sheets.import_review_sheet(triage_project, open_source(sheet)).warnings
    assert set(triage_project.state.get_labels(reviewing.get_pending(triage_project.state, ReviewStage.FIRST))) == {
        first[0].value,
        second[0].value,
    }
    assert len(warnings) == 2


def test_a_review_sheet_replaces_no_existing_decision_and_names_an_invalid_cell(triage_project, tmp_path):
    batch = run_batch(triage_project)
    sheet = write_review_sheet(triage_project, ReviewStage.FIRST, "Colleague", tmp_path)
    with pytest.raises(InputError, match='cell B5 holds "maybe"'):
        review_sheets.import_review_sheet(triage_project, fill_sheet(sheet, lambda _: {"Your decision": "maybe"}))
    reviewing.decide_case(triage_project, row_id := reviewing.get_queue(triage_project.state)[0], "Ill")
    result = review_sheets.import_review_sheet(triage_project, fill_sheet(sheet, lambda _: {"Your decision": "Well"}))
    assert result.decision_count == len(reviewing.get_queue(triage_project.state))
    assert triage_project.state.reviews.get_outcomes(ReviewStage.FIRST)[row_id] == "Ill"
    assert batch.table.external_ids[row_id] in result.warnings[0]


def test_retraining_adds_only_confirmed_outcomes_and_can_be_rolled_back(triage_project):
    run_batch(triage_project)
    for row_id in reviewing.get_queue(triage_project.state)[:6]:
        reviewing.decide_case(triage_project, row_id, "Ill")
    reviewing.park_case(triage_project, reviewing.get_queue(triage_project.state)[6])
    metadata = learning.train_version(triage_project).metadata

    assert sum(metadata.class_counts) == 246
    assert metadata.reviewed_case_count == 6
    # Reviewed cases are a biased sample, so they are not held out.
    assert [rates.case_count for rates in metadata.comparison.values()] == [240, 240]
    lifecycle.activate_version(triage_project, 2)
    assert run_batch(triage_project).version.number == 2
    lifecycle.activate_version(triage_project, 1)
    run_batch(triage_project)
    assert [batch.version.number for batch in triage_project.state.batches] == [1, 2, 1]


def test_a_cost_policy_requires_a_must_not_miss_outcome(triage_project):
    cost_policy = Policy(costs=Costs(50, 5, 2))
    lifecycle.update_setup(
        triage_project, replace(protect_outcome(triage_project.state.setup, "Ill"), policy=cost_policy)
    )
    assert triage_project.state.setup.policy == cost_policy
    lifecycle.update_setup(triage_project, protect_outcome(triage_project.state.setup, None))
    assert triage_project.state.setup.policy == Policy()
    with pytest.raises(InputError, match="name the outcome"):
        lifecycle.update_setup(triage_project, replace(triage_project.state.setup, policy=cost_policy))


def test_an_exported_model_gives_the_same_results_and_contains_no_case(triage_project, tmp_path):
    handover.export_model(triage_project, export_path := tmp_path / "other.triway")
    assert b"P0-0" not in export_path.read_bytes()
    with open_project(export_path) as exported:
        with pytest.raises(InputError, match="no cases yet"):
            case_erasure.find_person_rows(exported.state, "P0-000")
        batch = run_batch(exported)
        assert batch.results["risk"].tolist() == run_batch(triage_project).results["risk"].tolist()
        assert build_case_card(exported.state, batch.results.index[0], CaseLookup(exported.state)).similar_cases.empty
        with pytest.raises(InputError, match="without its past cases"):
            learning.train_version(exported)
        write_report(exported, tmp_path / "report.xlsx")
    assert "can't show similar past cases" in read_workbook_text(tmp_path / "report.xlsx")


def test_a_copy_of_a_past_case_has_that_case_as_its_nearest_neighbor(triage_project):
    batch = run_batch(triage_project, make_patients().iloc[[17]].assign(ID="new"))
    card = build_case_card(triage_project.state, batch.results.index[0], CaseLookup(triage_project.state))
    assert card.similar_cases["Past case"].iloc[0] == "P0-017"
    assert card.values["P0-017\n" + make_patients()["Outcome"][17]].equals(card.values["This case"])


@pytest.mark.parametrize(("past", "new"), [("{}%", "{}"), ("{}", "{}%")])
def test_a_percent_sign_changes_no_result(path, past, new):
    def format_marker(frame, template):
        return frame.assign(Marker=frame["Marker"].map(template.format))

    with create_triage_project(path, format_marker(make_patients(), past)) as project:
        same_format, other_format = (
            run_batch(project, format_marker(make_patients(40, seed=1), template)) for template in (past, new)
        )
        assert other_format.results["risk"].tolist() == pytest.approx(same_format.results["risk"].tolist())


def test_without_an_influential_column_every_case_is_referred(triage_project):
    frame = make_patients(40, seed=1).assign(Marker=None)
    with pytest.raises(matching.MissingColumnsError, match='no values for "Marker"'):
        run_batch(triage_project, frame)
    assert run_batch(triage_project, frame, allow_missing=True).results["referred"].all()


def test_a_renamed_column_is_suggested_and_can_be_mapped(triage_project):
    source = to_source(make_patients(40, seed=1).rename(columns={"Marker": "Marker (2)"}))
    with pytest.raises(matching.MissingColumnsError, match='is it "Marker \\(2\\)"'):
        processing.run_batch(triage_project, matching.read_batch(triage_project.state, source), "ID")
    batch = processing.run_batch(
        triage_project, matching.read_batch(triage_project.state, source, ReadOptions(names={"B": "Marker"})), "ID"
    )
    assert (
        batch.results["risk"].tolist() == run_batch(triage_project, make_patients(40, seed=1)).results["risk"].tolist()
    )


def test_a_batch_with_no_header_or_outcome_is_read_as_the_past_cases_were(path):
    def to_headerless_source(frame):
        return open_pasted_text(frame.assign(Pressure=[999, *frame["Pressure"][1:]]).to_csv(index=False, header=False))

    columns = ["Outcome", "Ward", "Pressure", "Marker"]
    with open_new_project(
        TriageSnapshot, path, to_headerless_source(make_patients()[columns]).read(ReadOptions(missing=("999",)))
    ) as project:
        learning.train_version(project)
        with_outcome, without_outcome = (
            matching.read_batch(project.state, to_headerless_source(make_patients(40, seed=1)[subset]))
            for subset in (columns, columns[1:])
        )
    assert without_outcome.frame.equals(with_outcome.frame.drop(columns="Column A"))
    assert np.isnan(without_outcome.frame["Column C"][0])


@pytest.mark.parametrize("header", ["NHS number", "Ref"])
def test_repeat_patients_are_detected_and_their_numbers_are_not_stored_in_the_model(path, tmp_path, header):
    frame = make_patients(300).assign(**{header: [f"H{70000 + row // 6}" for row in range(300)]})
    with create_triage_project(path, frame) as project:
        assert project.state.setup.patient == header
        handover.export_model(project, tmp_path / "model.triway")
    assert b"h7001" not in (tmp_path / "model.triway").read_bytes().lower()


def test_erasure_treats_one_id_in_two_batches_as_two_people(triage_project):
    first, second = (
        run_batch(triage_project),
        run_batch(triage_project, make_patients(80, seed=2).assign(ID=make_patients(80, seed=1)["ID"])),
    )
    matches = case_erasure.find_person_rows(
        triage_project.state, first.table.external_ids[row_id := reviewing.get_queue(triage_project.state).min()]
    )
    assert len(matches) == 2
    case_erasure.erase_cases(triage_project, next(iter(matches.values())))
    assert row_id not in reviewing.get_queue(triage_project.state)
    assert triage_project.state.batches[1].table.external_ids.equals(second.table.external_ids)


def test_a_batch_run_by_mistake_can_be_excluded(triage_project):
    processing.exclude_batch(triage_project, run_batch(triage_project), "Wrong units")
    assert triage_project.state.batches == []
    assert run_batch(triage_project).number == 2
    assert len(build_flow_table(triage_project.state)) == 1


def test_a_first_review_cannot_change_once_a_second_exists(triage_project):
    run_batch(triage_project)
    reviewing.decide_case(triage_project, row_id := reviewing.get_queue(triage_project.state)[0], "Ill")
    reviewing.decide_case(triage_project, row_id, "Well", stage=ReviewStage.SECOND, reviewer="Other")
    for change in (
        lambda: reviewing.decide_case(triage_project, row_id, "Well"),
        lambda: reviewing.undo_review(triage_project),
        lambda: reviewing.park_case(triage_project, row_id),
    ):
        with pytest.raises(InputError):
            change()
    assert triage_project.state.reviews.disagreements.tolist() == [row_id]


def test_the_report_states_the_effective_settings_and_not_pending_training_settings(triage_project, tmp_path):
    lifecycle.update_setup(triage_project, replace(triage_project.state.setup, method="published"))
    write_report(triage_project, tmp_path / "report.xlsx")
    assert dict(read_sheet_rows(tmp_path / "report.xlsx", "Settings"))["Method"].startswith("Recommended")


def test_running_a_file_again_neither_doubles_its_checks_nor_drops_their_reviews(triage_project):
    first = run_batch(triage_project)
    reviewing.decide_case(triage_project, first.results["random_check"].idxmax(), "Ill")
    expected = get_review_summary(triage_project)
    run_batch(triage_project)
    assert get_review_summary(triage_project) == expected
