"""Default settings give a defensible result or a clear question."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from tests.tables import create_triage_project, make_patients, run_batch

from triway import InputError
from triway.project.opening import open_project
from triway.project.triage import case_erasure
from triway.project.triage.batches import processing
from triway.project.triage.configuration import add_merges, protect_outcome
from triway.project.triage.models import learning, lifecycle
from triway.project.triage.models.training_labels import collect_training_labels
from triway.project.triage.reviews import reviewing
from triway.storage.records import ReviewStage
from triway.triage.assessment import Reason
from triway.triage.drift import measure_drift
from triway.triage.profiles import build_profile
from triway.triage.safeguards import UnitConversion
from triway.views.triage import attention, cases, validation
from triway.views.triage.attention import NoticeType
from triway.views.triage.batches import build_flow_table, count_batch_cases, format_drift
from triway.views.triage.evidence import CaseLookup, build_case_card
from triway.views.triage.reasons import BLINDED_REASON, format_review_reason
from triway.views.triage.settings import format_policy


def make_new_cases(row_count=100, seed=1, **changes):
    return make_patients(row_count, seed).drop(columns="Outcome").assign(**changes)


def make_noisy_cases(row_count, seed, prevalence=0.16):
    frame = make_patients(row_count, seed, prevalence)
    return frame.assign(Marker=frame["Marker"] + np.random.default_rng(seed + 99).normal(0, 2, row_count).round(2))


def get_decisions(project, batch):
    return cases.get_current_cases(project.state, batch)["decision"].reset_index(drop=True)


def get_notice_types(project):
    return [notice.notice_type for notice in attention.collect_notices(project.state)]


def test_every_outcome_is_protected_by_default_and_naming_one_saves_review(path):
    codes = {"Ill": 2, "Well": 1}
    with create_triage_project(path, make_noisy_cases(1200, 0).replace(codes)) as project:
        new_cases = make_noisy_cases(3000, 1).replace(codes)
        decisions, true_outcomes = (
            get_decisions(project, run_batch(project, new_cases.drop(columns="Outcome"))),
            new_cases["Outcome"].astype(str),
        )
        is_wrong = decisions.notna() & (decisions != true_outcomes)
        assert is_wrong.groupby(true_outcomes).mean().between(0.001, 0.08).all()
        assert get_notice_types(project) == [NoticeType.PROTECTION]

        review_count = project.state.evaluate_version(project.state.required_version).review_rate.count
        lifecycle.update_setup(
            project, add_merges(protect_outcome(project.state.setup, "2"), {"2": "Leaves", "1": "Stays"})
        )
        state = project.state
        assert state.outcome_names == ["Stays", "Leaves"]
        assert state.must_not_miss == "Leaves"
        assert get_notice_types(project) == []
        assert state.evaluate_version(state.required_version).review_rate.count <= review_count
        assert '"Leaves"' in validation.format_headline(
            state, state.required_version, state.evaluate_version(state.required_version)
        )


def test_an_outcome_too_rare_to_rule_out_stops_other_decisions_until_it_is_left_unprotected(path):
    frame = make_patients(300)
    frame.loc[:7, "Outcome"] = "Other"
    with create_triage_project(path, frame) as project:
        assert lifecycle.find_rare_outcomes(project.state) == {"Other": 11}
        (notice,) = attention.collect_notices(project.state, [NoticeType.TOO_RARE])
        assert '"Other" (11 more needed)' in notice.text
        assert run_batch(project).results["referred"].all()
        assert lifecycle.can_unprotect_rare_outcomes(project.state)
        lifecycle.unprotect_rare_outcomes(project)
        assert run_batch(project, make_new_cases(seed=2)).results["referred"].mean() < 0.7


def test_an_old_project_that_chose_no_rule_gets_the_bound_and_keeps_its_batches(tmp_path):
    with open_project(
        Path(shutil.copy(Path(__file__).parents[2] / "fixtures/format-1/review-sheet.triway", tmp_path))
    ) as project:
        batch = run_batch(project, make_new_cases(seed=5))
        assert max(batch.metadata.operating_point.ruled_out_below) < 1
        assert [format_policy(item.metadata.policy)[:4] for item in project.state.batches] == ["Revi", "Miss"]
        assert NoticeType.PROTECTION in get_notice_types(project)


def test_a_model_that_saves_no_work_gets_a_warning(path, trained_project_path):
    noise = make_patients(300).assign(Outcome=make_patients(300, seed=7)["Outcome"])
    with (
        create_triage_project(path, noise, must_not_miss="Ill") as project,
        open_project(trained_project_path) as good_project,
    ):
        assert "almost no" in validation.format_weakness(project.state.evaluate_version(project.state.required_version))
        results = good_project.state.evaluate_version(good_project.state.required_version)
        assert validation.format_weakness(results) == ""
        assert sum(validation.count_per_hundred(results).values()) == 100
        cleared = results.confusion_matrix[:, 1]
        rates = validation.summarize_rates(good_project.state, good_project.state.required_version, results)
        assert f"({cleared[0]} of {cleared.sum()};" in rates["Cleared, but true cases"]


def test_a_hold_names_the_category_that_moved_most(path):
    past = make_patients().assign(Ward=lambda frame: frame["Ward"].mask(frame.index % 8 == 0, "C"))
    with create_triage_project(path, past, must_not_miss="Ill") as project:
        batch = run_batch(project, make_patients(80, 1).assign(Ward=["B", "C"] * 40))
        text = format_drift(project.state, batch, "Ward")
    assert text == '"Ward" is "C" in 50% of this batch, but in 12% of the past cases.'


def test_flagged_and_cleared_are_counted_separately(triage_project):
    batch = run_batch(triage_project)
    decisions = cases.build_case_table(triage_project.state, batch)["Decision"]
    flow = build_flow_table(triage_project.state).iloc[0]
    assert flow["Flagged"] == (decisions == "Ill").sum()
    assert flow["Cleared"] == (decisions == "Well").sum()
    assert "Decided" not in flow
    counts = count_batch_cases(triage_project.state, batch)
    assert counts.decided_counts == {"Flagged": flow["Flagged"], "Cleared": flow["Cleared"]}
    assert counts.pending_count == decisions.isna().sum()


@pytest.mark.parametrize("header", ["time", "Follow-up (days)", "days_to_event", "LengthOfStay", "Exit interview"])
def test_a_column_whose_header_suggests_target_leakage_is_ignored(path, header):
    frame = make_patients().assign(
        **{header: make_patients(seed=3)["Pressure"], "OverTime": make_patients(seed=4)["Ward"]}
    )
    with create_triage_project(path, frame, should_train=False) as project:
        assert project.state.setup.ignored == (header,)


def test_important_columns_need_confirmation_and_an_unavailable_one_triggers_retraining(path):
    with create_triage_project(path, known_on_arrival=()) as project:
        unconfirmed = lifecycle.find_unconfirmed_columns(project.state)
        assert unconfirmed[0] == "Marker"
        assert "Sex" not in unconfirmed
        learning.set_feature_availability(project, dict.fromkeys(unconfirmed, True) | {"Marker": False})
        assert project.state.required_version.number == 2
        assert "Marker" not in project.state.required_version.columns


@pytest.mark.parametrize("factor", [0.5, 2, 17.1])
def test_a_shifted_batch_is_held_until_converted_and_the_conversion_is_saved(triage_project, factor):
    def make_shifted_cases(seed):
        return make_new_cases(seed=seed, Marker=lambda frame: frame["Marker"] * factor)

    batch = run_batch(triage_project, make_shifted_cases(1))
    assert get_decisions(triage_project, batch).isna().all()
    assert get_notice_types(triage_project) == [NoticeType.HELD]
    with pytest.raises(InputError, match="still be unlike"):
        processing.convert_column(triage_project, batch, "Marker", UnitConversion(factor))
    processing.convert_column(triage_project, batch, "marker", UnitConversion(1 / factor))
    converted = get_decisions(triage_project, triage_project.state.batches[0])
    assert converted.count() > 50
    assert not run_batch(triage_project, make_shifted_cases(2)).is_held
    original_unit = run_batch(triage_project, make_new_cases(ID=lambda frame: frame["ID"] + "b"))
    assert original_unit.metadata.conversions == {}
    assert get_decisions(triage_project, original_unit).equals(converted)


def test_accepting_a_held_batch_keeps_its_reviews_and_adds_them_to_the_training_labels(triage_project):
    batch = run_batch(triage_project, make_new_cases(Marker=lambda frame: frame["Marker"] - 1.2))
    reviewing.decide_case(triage_project, row_id := batch.results["risk"].idxmin(), "Ill")
    assert len(collect_training_labels(triage_project.state)) == 240
    processing.accept_batch(triage_project, batch, "A healthier clinic")
    assert triage_project.state.cases["decision"][row_id] == "Ill"
    assert triage_project.state.cases["decision"].count() > 50
    assert len(collect_training_labels(triage_project.state)) == 241


def test_a_corrected_table_supersedes_a_held_one(triage_project):
    run_batch(triage_project, make_new_cases(Marker=lambda frame: frame["Marker"] * 10))
    assert get_decisions(triage_project, run_batch(triage_project, make_new_cases())).count() > 50
    assert len(triage_project.state.cases) == 100
    assert get_notice_types(triage_project) == []


@pytest.mark.parametrize("distribution", ["normal", "skewed", "often zero"])
def test_a_factor_of_two_is_detected_and_ordinary_batches_pass(distribution):
    rng = np.random.default_rng(0)

    def sample_values(count):
        sigma = {"normal": 0.1, "skewed": 0.9, "often zero": 0.6}[distribution]
        return pd.Series(rng.lognormal(3, sigma, count) * (rng.random(count) > 0.5 * (distribution == "often zero")))

    reference = build_profile(past := sample_values(500), past, pd.Series(np.zeros(500, int)))
    false_alarm_rate, detection_rate = (
        np.mean(
            [measure_drift(reference, values := sample_values(100) * factor, values, 10).is_shifted for _ in range(200)]
        )
        for factor in (1, 2)
    )
    assert false_alarm_rate <= 0.01
    assert detection_rate >= 0.95


def test_a_case_without_a_key_value_is_not_cleared(triage_project):
    frame = make_new_cases().sort_values("Marker", ignore_index=True)
    frame.loc[:4, "Pressure"] = None
    batch = run_batch(triage_project, frame)
    assert set(batch.results["reason"].iloc[:5]) == {Reason.KEY_VALUE_BLANK}
    assert not batch.is_held
    assert get_decisions(triage_project, batch)[:5].count() == 0
    assert get_decisions(triage_project, batch)[5:15].count() > 5


def test_a_repeated_case_is_one_case_and_keeps_its_review(triage_project):
    first = run_batch(triage_project, make_new_cases())
    reviewing.decide_case(triage_project, row_id := first.results["risk"].idxmin(), "Ill")
    index, pending_ids = first.results.index.get_loc(row_id), reviewing.get_pending(triage_project.state)
    repeated = run_batch(triage_project, make_new_cases(ID=lambda frame: frame["ID"].str.lower()))
    assert get_decisions(triage_project, repeated)[index] == "Ill"
    assert len(triage_project.state.cases) == 100
    assert reviewing.get_pending(triage_project.state).equals(pending_ids)

    changed = run_batch(triage_project, make_new_cases(Pressure=lambda frame: frame["Pressure"] + 1).iloc[[index]])
    (revised_id,) = changed.results.index
    assert get_decisions(triage_project, changed).count() == 0
    assert revised_id in reviewing.get_pending(triage_project.state)
    assert len(triage_project.state.cases) == 100
    card = build_case_card(triage_project.state, revised_id, CaseLookup(triage_project.state))
    assert "reviewed as Ill" in card.summary
    assert "was " in card.values["Unusual"][1]

    (row_ids,) = case_erasure.find_person_rows(triage_project.state, first.table.external_ids[row_id]).values()
    case_erasure.erase_cases(triage_project, row_ids)
    assert len(row_ids) == 3
    assert triage_project.state.get_identities(row_ids)["erased"].all()


def test_a_repeat_becomes_current_once_the_first_batch_is_excluded(triage_project):
    first = run_batch(triage_project, make_new_cases())
    expected, repeated = get_decisions(triage_project, first), run_batch(triage_project, make_new_cases())
    processing.exclude_batch(triage_project, first, "Run twice")
    assert get_decisions(triage_project, repeated).equals(expected)
    assert set(triage_project.state.cases["batch"]) == {2}


def test_reused_ids_are_new_cases(triage_project):
    run_batch(triage_project, make_new_cases())
    second = run_batch(triage_project, make_new_cases(seed=2, ID=make_new_cases()["ID"]))
    assert len(triage_project.state.cases) == 200
    assert second.metadata.reused_id_count == 100
    assert get_decisions(triage_project, second).count() > 50


def test_a_retrained_version_waits_until_it_is_signed_off(triage_project):
    learning.train_version(triage_project)
    assert run_batch(triage_project).version.number == 1
    assert get_notice_types(triage_project) == [NoticeType.VERSION_PENDING]
    with pytest.raises(InputError, match="name"):
        lifecycle.activate_version(triage_project, 2, signed_by=" ")
    lifecycle.activate_version(triage_project, 2)
    assert run_batch(triage_project, make_new_cases(seed=2)).version.number == 2
    assert get_notice_types(triage_project) == []


def test_a_random_check_shows_the_same_accurate_reason_as_a_referral(triage_project):
    results = run_batch(triage_project, make_new_cases(600)).results
    checks = results[results["random_check"]]
    uncertain_ids = results.index[results["reason"].isin([Reason.BORDERLINE, Reason.NOT_RULED_OUT])]
    assert {
        format_review_reason(triage_project.state, row_id, ReviewStage.FIRST)
        for row_id in [*checks.index, *uncertain_ids]
    } == {f"{BLINDED_REASON}."}
    assert set(checks["reason"]) == {Reason.NONE}
    assert (checks["predicted_class"] == 1).mean() >= 0.8


def test_validation_shows_what_the_model_does_when_it_has_only_just_enough_cases(path):
    frame = make_patients(400)
    frame = pd.concat([frame.query("Outcome == 'Ill'")[:20], frame.query("Outcome == 'Well'")]).sample(
        frac=1, random_state=0
    )
    with create_triage_project(path, frame, must_not_miss="Ill") as project:
        assert lifecycle.find_rare_outcomes(project.state) == {}
        assert project.state.evaluate_version(project.state.required_version).false_omission_rate.total > 50


def test_a_case_with_an_unparsed_value_is_not_decided(triage_project):
    frame = make_new_cases().sort_values("Marker", ignore_index=True).astype({"Pressure": object})
    frame.loc[0, "Pressure"] = "see note"
    assert run_batch(triage_project, frame).results["reason"].iloc[0] == Reason.UNPARSED_VALUE


def test_another_spelling_of_what_must_not_be_missed_is_protected_with_it(path):
    frame = make_patients()
    frame.loc[frame.index[frame["Outcome"] == "Ill"][:8], "Outcome"] = "Ill."
    with create_triage_project(path, frame, must_not_miss="Ill") as project:
        assert list(lifecycle.find_rare_outcomes(project.state)) == ["Ill."]
        assert run_batch(project).results["referred"].all()
