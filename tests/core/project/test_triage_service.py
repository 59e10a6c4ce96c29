"""Monthly operation: true outcomes, monitoring, safeguards and governance."""

from dataclasses import replace
from datetime import date

import numpy as np
import pandas as pd
import pytest
from tests.service import get_cleared_ids, import_outcomes, run_monthly_batch
from tests.tables import create_triage_project, make_patients, read_sheet_frame, read_workbook_text, run_batch

from triway import InputError
from triway.project.opening import open_project
from triway.project.triage.batches import processing
from triway.project.triage.batches.red_flags import parse_red_flag
from triway.project.triage.models import learning, lifecycle, monitoring
from triway.project.triage.models.training_labels import collect_training_labels
from triway.project.triage.reviews import follow_up, reviewing
from triway.project.triage.reviews.outcome_matching import AmbiguousBatchError
from triway.reports.report import write_report
from triway.reports.review_sheets import write_review_sheet
from triway.reports.triage import write_report as write_triage_report
from triway.storage.records import ReviewStage
from triway.triage.monitoring import estimate_decided_share, exceeds_cusum_threshold
from triway.triage.proportions import Proportion
from triway.triage.safeguards import Mode
from triway.views.audit_log import build_audit_log_table
from triway.views.triage import attention, cases, versions
from triway.views.triage import monitoring as monitoring_view
from triway.views.triage.evidence import CaseLookup, build_case_card
from triway.views.triage.governance import Period
from triway.views.triage.reasons import format_reasons


def change_setup(project, **changes):
    lifecycle.update_setup(project, replace(project.state.setup, **changes))


def test_true_outcome_prediction_and_review_are_stored_separately_and_the_outcome_can_be_corrected(
    triage_project, path
):
    run_monthly_batch(triage_project, 1)
    first_id, second_id = get_cleared_ids(triage_project)[:2]
    reviewing.decide_case(triage_project, second_id, "Ill")
    ids = triage_project.state.get_labels(pd.Index([first_id, second_id])).tolist()
    result = import_outcomes(
        triage_project,
        pd.DataFrame({"ID": [ids[0].lower(), ids[1], "Nobody", "P1-099"], "Result": ["ILL", "Ill", "Ill", None]}),
    )
    assert result.matched_count == 2
    assert result.missed_ids == ids[:1]
    assert result.warnings == ['No case has the ID "Nobody".']
    reviewed_case = triage_project.state.cases.loc[second_id]
    assert reviewed_case["predicted_class"] == "Well"
    assert reviewed_case["confirmed"] == "Ill"
    assert reviewed_case["true_class"] == "Ill"

    assert follow_up.count_open_cases(follow_up.list_missed_cases(triage_project.state)) == 1
    follow_up.mark_acted_on(triage_project, [first_id], "Recalled")
    assert follow_up.count_open_cases(follow_up.list_missed_cases(triage_project.state)) == 0
    assert cases.build_missed_table(triage_project.state)[["Acted on", "Note"]].to_numpy().tolist() == [
        ["Yes, by First Reviewer", "Recalled"]
    ]
    assert import_outcomes(triage_project, pd.DataFrame({"ID": ids[:1], "Outcome": "Well"})).corrected_count == 1
    triage_project.close()
    with open_project(path) as reopened:
        assert reopened.state.cases["true_class"][first_id] == "Well"
        assert len(cases.build_missed_table(reopened.state)) == 0
        assert (
            build_audit_log_table(reopened.state)["What happened"].iloc[-1]
            == "Recorded 0 true outcomes, and corrected 1"
        )


@pytest.mark.parametrize(
    ("ids", "outcomes", "message"),
    [
        (["P1-001"], ["Poorly"], 'cell B2 holds "Poorly"'),
        (["P1-001"] * 2, ["Ill", "Well"], "two different"),
        (["X"], ["Ill"], "No row"),
    ],
)
def test_outcomes_that_cannot_be_matched_are_refused(triage_project, ids, outcomes, message):
    run_monthly_batch(triage_project, 1)
    with pytest.raises(InputError, match=message):
        import_outcomes(triage_project, pd.DataFrame({"ID": ids, "Outcome": outcomes}))
    assert triage_project.state.true_outcomes.empty


def test_reused_ids_require_a_batch(triage_project):
    outcomes = run_monthly_batch(triage_project, 1)
    second = run_batch(triage_project, make_patients(100, 2).drop(columns="Outcome").assign(ID=outcomes["ID"]))
    with pytest.raises(AmbiguousBatchError):
        import_outcomes(triage_project, outcomes)
    import_outcomes(triage_project, outcomes, batch=second)
    assert triage_project.state.cases.groupby("batch")["true_class"].count().tolist() == [0, 100]


def test_retraining_prefers_true_outcomes_to_reviews_and_tests_only_on_representative_cases(triage_project):
    run_batch(triage_project, make_patients(100, 1))
    outcomes = run_monthly_batch(triage_project, 2)
    for row_id in reviewing.get_pending(triage_project.state)[:20]:
        reviewing.decide_case(triage_project, row_id, "Well")
    import_outcomes(triage_project, outcomes[triage_project.state.batches[1].results["referred"].to_numpy()])
    labels = collect_training_labels(triage_project.state)
    assert labels["outcome"].loc[240:339].tolist() == make_patients(100, 1)["Outcome"].tolist()
    assert not labels["from_review"].any()
    assert labels["representative"].sum() == 340

    version = learning.train_version(triage_project)
    assert len(version.validation.true_class) == 340
    assert version.validation.tuning_sets[-1].bound_mask.sum() == 340
    table, verdict = versions.compare_with_active(triage_project.state, version)
    assert table["Cases"].tolist() == [340, 340]
    assert "–" in table["True cases missed"][0]
    assert verdict.startswith("Beside version 1")


def test_random_checks_estimate_the_miss_rate_when_only_reviewed_outcomes_are_known():
    rng, rates = np.random.default_rng(0), []
    stratum = np.repeat([0, 1, 2], [30_000, 4_000, 6_000])  # Cleared, referred and flagged.
    is_cleared, is_referred, probabilities = stratum == 0, stratum == 1, np.array([0.02, 0.3, 0.9])[stratum]
    for _ in range(20):
        is_positive, is_checked = rng.random(40_000) < probabilities, ~is_referred & (rng.random(40_000) < 0.05)
        is_known = is_checked | is_referred
        rates.append(
            estimate_decided_share(
                is_positive & is_known, is_known, is_cleared, is_referred, is_checked, np.full(40_000, 0.5)
            )
        )
    assert np.mean([rate.share for rate in rates]) == pytest.approx(600 / 7200, abs=0.01)
    assert sum(rate.interval[0] < 600 / 7200 < rate.interval[1] for rate in rates) >= 17


def test_cusum_seldom_alarms_on_target_and_good_months_do_not_hide_a_bad_one():
    rng = np.random.default_rng(0)

    def simulate_months(rate, month_count):
        return [Proportion(miss_count, 100) for miss_count in rng.binomial(100, rate, month_count)]

    assert np.mean([exceeds_cusum_threshold(simulate_months(0.05, 12), 0.05) for _ in range(400)]) < 0.04
    assert (
        np.mean(
            [exceeds_cusum_threshold(simulate_months(0.01, 24) + simulate_months(0.2, 2), 0.05) for _ in range(100)]
        )
        > 0.95
    )


def test_a_miss_rate_over_target_stops_clearing_until_resumed(triage_project):
    import_outcomes(triage_project, run_monthly_batch(triage_project, 1))
    assert not triage_project.state.is_clearing_stopped
    import_outcomes(triage_project, run_monthly_batch(triage_project, 2).assign(Outcome="Ill"))
    assert triage_project.state.is_clearing_stopped
    assert "more than the 5% promised" in monitoring_view.format_headline(
        triage_project.state, triage_project.state.cases
    )
    later_outcomes = run_monthly_batch(triage_project, 3)
    assert set(triage_project.state.cases.query("batch == 3")["decision"].dropna()) == {"Ill"}

    monitoring.resume_clearing(triage_project, "The outcomes file was wrong")
    import_outcomes(triage_project, later_outcomes)
    run_monthly_batch(triage_project, 4)
    assert "Well" in set(triage_project.state.cases.query("batch == 4")["decision"])


def test_signing_off_the_stopped_version_again_does_not_lift_its_stop(triage_project):
    import_outcomes(triage_project, run_monthly_batch(triage_project, 1).assign(Outcome="Ill"))
    with pytest.raises(InputError, match="cannot be signed off again"):
        lifecycle.activate_version(triage_project, 1)
    lifecycle.activate_version(triage_project, learning.train_version(triage_project).number)
    assert not triage_project.state.is_clearing_stopped
    lifecycle.activate_version(triage_project, 1)
    assert triage_project.state.is_clearing_stopped


def test_the_first_model_decides_nothing_until_it_is_signed_off(path):
    with create_triage_project(path, should_train=False) as project:
        learning.train_version(project)
        with pytest.raises(InputError, match="must be signed off"):
            run_batch(project)
        lifecycle.activate_version(project, 1, signed_by="Dr Lead")
        assert run_batch(project).version.number == 1


@pytest.mark.parametrize(("mode", "expected"), [(Mode.SHADOW, set()), (Mode.NEVER_CLEAR, {"Ill"})])
def test_a_model_that_may_not_decide_is_compared_with_reviews_and_true_outcomes(triage_project, mode, expected):
    change_setup(triage_project, mode=mode)
    outcomes = run_monthly_batch(triage_project, 1)
    assert set(triage_project.state.cases["decision"].dropna()) == expected
    for row_id, outcome in zip(
        triage_project.state.cases.query("not would_refer and predicted_class == 'Well'").index,
        ["Ill", "Well"],
        strict=False,
    ):
        reviewing.decide_case(triage_project, row_id, outcome)
    import_outcomes(triage_project, outcomes)
    state = triage_project.state
    assert (
        "(1 of 2;"
        in monitoring_view.summarize_reviews(state, state.cases)[
            "Reviewers flagged, of those that it would have cleared"
        ]
    )
    assert monitoring_view.compute_metrics(state, state.cases).miss_rate.total == (outcomes["Outcome"] == "Ill").sum()


@pytest.mark.parametrize(
    ("rule", "query"), [("pressure over 125", "Pressure > 125"), ("Marker<9", "Marker < 9"), ("Sex is f", "Sex == 'F'")]
)
def test_a_red_flag_is_always_reviewed_and_comes_first(triage_project, rule, query):
    change_setup(triage_project, red_flags=(parse_red_flag(triage_project.state.active_model_metadata.layout, rule),))
    batch = run_batch(triage_project)
    flagged = batch.frame.query(query).index
    assert set(reviewing.get_queue(triage_project.state)[: len(flagged)]) == set(flagged)
    assert format_reasons(batch, flagged, for_reviewers=True).str.startswith("Red flag: ").all()


def test_a_rerun_refers_the_cleared_cases_that_meet_a_new_red_flag(triage_project):
    def list_notices():
        return attention.collect_notices(triage_project.state, [attention.NoticeType.CLEARED_RED_FLAGS])

    batch = run_batch(triage_project, frame := make_patients(100, seed=1).drop(columns="Outcome"))
    reviewed_id, missed_id, *cleared_ids = triage_project.state.cases.query(
        "decision == 'Well' and not random_check"
    ).index
    reviewing.decide_case(triage_project, reviewed_id, "Well")
    import_outcomes(triage_project, pd.DataFrame({"ID": [batch.table.external_ids[missed_id]], "Outcome": "Ill"}))
    layout = triage_project.state.active_model_metadata.layout
    change_setup(triage_project, red_flags=(parse_red_flag(layout, "Marker over -1000"),))
    assert list_notices()[0].text.startswith(f"{len(cleared_ids)} cases already cleared meet a red flag")

    run_batch(triage_project, frame)
    state = triage_project.state
    assert set(state.get_current_rows(pd.Index(cleared_ids))) <= set(reviewing.get_pending(state))
    assert state.cases["confirmed"][reviewed_id] == "Well"
    assert follow_up.list_missed_cases(state).index.tolist() == [missed_id]
    assert list_notices() == []
    run_batch(triage_project, frame)
    assert triage_project.state.cases.index.equals(state.cases.index)


@pytest.mark.parametrize("rule", ["Potassium over 6", "Ward over 6", "Marker over high", "Marker"])
def test_a_red_flag_that_could_never_be_raised_is_refused(triage_project, rule):
    with pytest.raises(InputError):
        parse_red_flag(triage_project.state.active_model_metadata.layout, rule)


def test_with_no_past_outcomes_reviews_build_a_first_model_that_waits_for_sign_off(path, tmp_path):
    first = make_patients(150)
    with create_triage_project(path, first.drop(columns="Outcome"), should_train=False) as project:
        processing.start_without_outcomes(project, ["Ill", "Well"], "ill")
        run_monthly_batch(project, 1, 50)
        assert len(reviewing.get_pending(project.state)) == 200
        assert "25 more" in versions.summarize_trial_model(project.state)
        write_report(project, tmp_path / "report.xlsx")
        write_review_sheet(project, ReviewStage.FIRST, "Colleague", tmp_path)
        with project.transaction():
            for row_id, outcome in first["Outcome"].items():
                reviewing.decide_case(project, row_id, outcome)
        assert "enough to begin" in versions.summarize_trial_model(project.state)
        learning.train_version(project)
        assert project.state.active_version is None
        lifecycle.activate_version(project, 1)
        run_monthly_batch(project, 2)
        assert len(get_cleared_ids(project)) > 20


@pytest.fixture
def clinic_project(path):
    def make_referrals(row_count, seed, start):
        names = [f"Patient {chr(65 + row % 26)}{chr(97 + row // 26)}{'x' * seed}" for row in range(row_count)]
        return make_patients(row_count, seed).assign(
            **{"Name": names, "NHS number": [f"H{70000 + row}" for row in range(row_count)]},
            Received=pd.date_range(start, periods=row_count, freq="12h").strftime("%Y-%m-%d"),
            Letter=[f"Please see {name}, who has been tired since the spring." for name in names],
        )

    with create_triage_project(
        path, make_referrals(240, 0, "2025-01-01").drop(columns="Name"), must_not_miss="Ill"
    ) as project:
        run_batch(project, make_referrals(120, 1, "2026-07-01"))
        yield project


def test_the_card_and_the_review_sheet_show_the_same_evidence(clinic_project, tmp_path):
    state = clinic_project.state
    row_id = reviewing.get_queue(state)[0]
    card, name = (
        build_case_card(state, row_id, CaseLookup(state)),
        state.get_identities(pd.Index([row_id]))["name"].item(),
    )
    assert card.values["Column"].tolist() == ["Marker", "Pressure", "Ward", "Sex"]
    assert name in card.details
    assert "2026" in card.details
    assert "tired" in card.notes_html
    assert f"Earlier: P0-{row_id - 240:03} (" in card.summary
    assert [scale and len(scale.ranges) for scale in card.scales] == [2, 2, None, None]

    text = read_workbook_text(write_review_sheet(clinic_project, ReviewStage.FIRST, "Colleague", tmp_path))
    for part in (f"Please see {name}", f"P0-{row_id - 240:03} (", "Most similar", ": high (Ill: "):
        assert part in text


def test_the_governance_report_counts_its_period_and_names_nobody(clinic_project, tmp_path):
    reviewing.decide_case(clinic_project, get_cleared_ids(clinic_project)[0], "Ill", "Spoke to Dr Private")
    periods = monitoring_view.compute_period_metrics(clinic_project.state, clinic_project.state.cases)
    assert [metrics.case_count for metrics in periods.values()] == [62, 58]
    july = Period(date(2026, 7, 1), date(2026, 7, 31))
    write_triage_report(clinic_project, report := tmp_path / "report.xlsx", period=july, anonymous=True)
    text = read_workbook_text(report)
    assert "Cases\n62, in 1 batch" in text
    assert "overridden\n1\n" in text
    assert "Aug" not in text
    for private_text in ("P1-", "Patient A", "H700", "First Reviewer", "Private", "Pasted"):
        assert private_text not in text

    write_triage_report(clinic_project, report, period=july)
    assert len(read_sheet_frame(report, "Batch 1")) == 62


def test_a_month_without_true_outcomes_changes_no_miss_rate(triage_project):
    outcomes = run_monthly_batch(triage_project, 1)
    import_outcomes(triage_project, outcomes.assign(Outcome=["Ill"] * 10 + outcomes["Outcome"][10:].tolist()))
    expected = monitoring_view.compute_metrics(triage_project.state, triage_project.state.cases).miss_rate
    change_setup(triage_project, policy=replace(triage_project.state.setup.policy, review_share=0.8))
    run_monthly_batch(triage_project, 2, 300)
    assert monitoring_view.compute_metrics(triage_project.state, triage_project.state.cases).miss_rate == expected
    assert expected.count > 0
