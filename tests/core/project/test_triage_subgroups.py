"""Protected characteristics and subgroup bounds in a project."""

import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from tests.tables import create_triage_project, read_workbook_text, run_batch

from triway.cli import run_cli
from triway.common.errors import InputError
from triway.project.opening import open_project
from triway.project.triage import case_erasure
from triway.project.triage.models import handover, lifecycle
from triway.reports.triage import write_report
from triway.triage.setup import Setting
from triway.triage.subgroups import NO_SUBGROUP
from triway.triage.validation import ValidationResults
from triway.views.audit_log import build_audit_log_table
from triway.views.triage import attention, subgroups, validation


def make_applications(row_count=900, seed=0):
    """A test score that predicts the decision for men, and says little about women."""
    rng = np.random.default_rng(seed)
    is_male = rng.random(row_count) < 0.7
    is_hired = rng.random(row_count) < np.where(is_male, 0.5, 0.25)
    return pd.DataFrame(
        {
            "ID": [f"A{seed}-{index:03}" for index in range(row_count)],
            "Sex": np.where(is_male, "Male", "Female"),
            "Religion": rng.choice(["Hindu", "Muslim", "Christian"], row_count),
            "Test": (rng.normal(50, 10, row_count) + is_hired * np.where(is_male, 25, 8)).round(1),
            "Decision": np.where(is_hired, "Hired", "Rejected"),
        }
    )


@pytest.fixture(scope="module")
def screening_path(tmp_path_factory):
    path = tmp_path_factory.mktemp("screening") / "job.triway"
    create_triage_project(path, make_applications(), setting=Setting.EMPLOYMENT, must_not_miss="Hired").close()
    return path


@pytest.fixture
def project(screening_path, path):
    with open_project(shutil.copy(screening_path, path), "Recruiter") as project:
        yield project


def get_female_miss_rate(state):
    version = state.required_version
    table = subgroups.build_subgroup_table(state, version, state.evaluate_version(version))
    return table.set_index("Group")["True cases missed"]["Female"]


def run_twins(project):
    """Return the referral masks of the same applicants as men and as women."""
    frame = make_applications(100, seed=1).drop(columns="Decision")
    twins = pd.concat([frame.assign(Sex=sex, ID=frame["ID"] + sex) for sex in ("Male", "Female")])
    return np.split(run_batch(project, twins).results["would_refer"].to_numpy(), 2)


def test_an_employment_project_learns_from_no_protected_characteristic(project):
    assert project.state.required_version.columns == ["Test"]


def test_only_a_clinical_setting_adds_protected_characteristics(project):
    clinical = project.state.setup.with_setting(Setting.CLINICAL)
    assert clinical.features == ["Sex", "Religion", "Test"]
    assert clinical.with_setting(Setting.OTHER).features == ["Test"]


def test_a_project_trained_before_it_had_a_setting_keeps_its_columns(project):
    lifecycle.update_setup(project, replace(project.state.setup, setting=None, learned_protected=("Sex",)))
    lifecycle.select_setting(project, Setting.CLINICAL)
    assert project.state.setup.features == ["Sex", "Test"]


def test_twins_get_the_same_decision_in_employment(project):
    men, women = run_twins(project)
    assert men.tolist() == women.tolist()


def test_a_clinical_project_tightens_only_the_subgroup(project):
    lifecycle.select_setting(project, Setting.CLINICAL)
    men, women = run_twins(project)
    assert women.sum() > men.sum()


def test_unequal_past_decisions_are_named(project):
    [text] = subgroups.describe_disparities(project.state, project.state.required_version)
    assert 'of Sex "Female" against' in text


def test_unequal_automatic_decisions_are_named_and_reach_the_governance_report(project, tmp_path):
    frame = make_applications(300, seed=1).drop(columns="Decision")
    results = run_batch(project, frame).results
    is_hired = (~results["referred"] & (results["predicted_class"] == 0)).to_numpy()
    expected = f'"Hired" for {is_hired[frame["Sex"] == "Female"].mean():.0%} of Sex "Female" against'
    [notice] = attention.collect_notices(project.state, [attention.NoticeType.UNEQUAL_DECISIONS])
    assert expected in notice.text
    write_report(project, tmp_path / "report.xlsx", anonymous=True)
    assert "Automatic decisions are unequal" in (text := read_workbook_text(tmp_path / "report.xlsx"))
    assert "Past outcomes were unequal" in text


def test_equal_automatic_decisions_are_not_named(project):
    run_twins(project)
    assert "Sex" not in subgroups.describe_unequal_decisions(project.state, project.state.cases)


def test_the_audit_log_names_a_column_that_is_now_learned_from(project):
    lifecycle.update_setup(project, project.state.setup.with_feature("Sex", is_learned=True))
    assert build_audit_log_table(project.state)["What happened"].iloc[-1] == 'Column "Sex": left out → learned from'


@pytest.mark.parametrize(("miss_count", "expected"), [(5, ""), (6, "within chance"), (20, "more than chance")])
def test_the_headline_explains_a_miss_rate_over_the_bound(project, miss_count, expected):
    predicted_class = (np.arange(100) < miss_count).astype(int)
    results = ValidationResults(np.zeros(100, int), predicted_class, np.zeros(100, bool), (0,), 2)
    headline = validation.format_headline(project.state, project.state.required_version, results)
    assert expected in headline
    assert ("5% limit" in headline) == bool(expected)


def test_relaxing_a_bound_takes_a_reason_and_is_recorded(project):
    assert get_female_miss_rate(project.state) < 0.08
    with pytest.raises(InputError, match="reason"):
        lifecycle.relax_subgroups(project, ["Sex"], "")
    lifecycle.relax_subgroups(project, ["sex"], "Agreed by the board")
    assert get_female_miss_rate(project.state) > 0.14
    assert 'Sex "Female"' in subgroups.format_excess_misses(project.state, project.state.required_version)
    assert "Agreed by the board" in build_audit_log_table(project.state).to_csv()


def test_monitoring_gives_each_subgroups_misses(project):
    lifecycle.relax_subgroups(project, ["Sex"], "To have misses to count")
    results = run_batch(project, frame := make_applications(400, seed=2)).results
    is_positive = ((frame["Sex"] == "Female") & (frame["Decision"] == "Hired")).to_numpy()
    expected = (~results["would_refer"] & (results["predicted_class"] == 1))[is_positive].mean()
    table = subgroups.build_monitoring_table(project.state, project.state.cases).set_index("Group")
    assert table["Missed by the model"]["Female"].startswith(f"{expected:.1%}")


def get_confusion_matrix(state):
    return state.evaluate_version(state.required_version).confusion_matrix.tolist()


@pytest.mark.parametrize("setting", [Setting.EMPLOYMENT, Setting.CLINICAL])
def test_an_exported_model_keeps_its_thresholds_but_no_subgroup_code(project, tmp_path, setting):
    lifecycle.select_setting(project, setting)
    handover.export_model(project, tmp_path / "model.triway")
    with open_project(tmp_path / "model.triway") as exported:
        assert run_twins(exported)[0].tolist() == run_twins(project)[0].tolist()
        assert (exported.state.required_version.validation.subgroup_codes == NO_SUBGROUP).all()
        assert get_confusion_matrix(exported.state) == get_confusion_matrix(project.state)


def test_a_bulk_erasure_keeps_the_thresholds_but_no_subgroup_code(project):
    def get_operating_point():
        version = project.state.required_version
        return version.get_operating_point(project.state.build_rule(version))

    lifecycle.select_setting(project, Setting.CLINICAL)
    expected_point, expected_matrix = get_operating_point(), get_confusion_matrix(project.state)
    case_erasure.erase_cases(project, project.state.table.rows.index, in_bulk=True)
    assert (project.state.required_version.validation.subgroup_codes == NO_SUBGROUP).all()
    assert get_operating_point() == expected_point
    assert get_confusion_matrix(project.state) == expected_matrix


def test_erasure_removes_a_persons_subgroup_codes(project):
    case_erasure.erase_cases(project, project.state.table.rows.index[[3]])
    assert project.state.required_version.validation.subgroup_codes[3].tolist() == [NO_SUBGROUP, NO_SUBGROUP]


@pytest.mark.parametrize(
    ("options", "expected"),
    [([], 'Left out as protected characteristics: "Sex" and "Religion"'), (["--setting", "clinical"], 'from "Sex"')],
)
def test_a_command_names_the_protected_characteristics(tmp_path, path, capsys, options, expected):
    make_applications(40).drop(columns="Decision").to_csv(table := tmp_path / "new.csv", index=False)
    run_cli(["triage", "start", str(table), "--project", str(path), "--outcomes", "Hired", "Rejected", *options])
    assert expected in capsys.readouterr().err
