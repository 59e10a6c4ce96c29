"""With default settings, no heuristic decides a candidate's result."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import fisher_exact
from tests.tables import (
    create_selection_project,
    enter_scores,
    finish_selection,
    make_applicants,
    open_new_project,
    read_workbook_text,
    run_round,
    set_rules,
    to_source,
)

from triway import InputError
from triway.cli import run_cli
from triway.project.selection import erasure
from triway.project.selection.defaults import infer_rating_levels
from triway.project.selection.rounds import candidates, workflow
from triway.project.selection.rounds.corrections import find_correction_impact
from triway.project.selection.rounds.verification import verify_rounds
from triway.project.selection.scores.store import Score
from triway.project.selection.snapshot import SelectionSnapshot
from triway.reports.feedback import write_feedback
from triway.reports.report import write_report
from triway.selection import Criterion, Decision
from triway.selection.fairness import Gap, compute_fisher_p_values, compute_selection_rates
from triway.views.selection import tables
from triway.views.selection.fairness import build_fairness_table, compute_group_rates, format_fairness_headline

ACCEPTED, DEFERRED, REJECTED, WITHDRAWN = Decision


def test_a_new_selection_has_no_criteria_and_no_places(path):
    with open_new_project(SelectionSnapshot, path, to_source(make_applicants()).read()) as project:
        with pytest.raises(InputError, match="Choose what"):
            workflow.propose_round(project)
        set_rules(project, criteria=(Criterion("Test"),))
        with pytest.raises(InputError, match="how many places"):
            workflow.propose_round(project)


@pytest.fixture
def start_command(tmp_path, capsys):
    def run_start(frame, *options):
        frame.to_csv(tmp_path / "list.csv", index=False)
        path_arguments = [str(tmp_path / "list.csv"), "--project", str(tmp_path / "p.triway")]
        return run_cli(["select", "start", *path_arguments, "--places", "3", *options]), capsys.readouterr().err

    return run_start


@pytest.mark.parametrize(
    "header",
    [
        "absences",
        "Dalc",
        "Total",
        "Rank",
        "Graduation year",
        "LocationLatitude",
        "Applied",
        "Amount requested",
        "Interview room",
    ],
)
def test_start_fails_on_an_unrecognized_numeric_column(start_command, tmp_path, header):
    status, stderr = start_command(make_applicants().assign(**{header: np.random.default_rng(0).permutation(30) + 1}))
    assert status == 1
    assert f'"{header}"' in stderr
    assert not (tmp_path / "p.triway").exists()
    assert stderr.rstrip().endswith('--criteria "Test" "Task"')


@pytest.mark.parametrize(
    "column",
    [lambda frame: (0.3 * frame["Test"] + 0.7 * frame["Task"]).round(1), lambda frame: frame["Test"].round() + 46000],
)
def test_a_score_header_with_implausible_values_is_rejected(start_command, column):
    assert start_command(make_applicants().assign(**{"Final score": column}))[0] == 1


def test_unambiguous_score_columns_are_used_and_reported(start_command):
    status, stderr = start_command(
        make_applicants().assign(Age=range(20, 50), Phone=range(5550000, 5550030), Row=range(1, 31))
    )
    assert status == 0
    assert "Scored: higher Test is better and higher Task is better." in stderr


def test_a_lower_is_better_header_requires_an_explicit_direction(start_command):
    frame = make_applicants().assign(Absences=np.arange(30) % 7)
    assert '--lower-is-better "Absences"' in start_command(frame, "--criteria", "Absences")[1]
    assert "fewer Absences is better" in start_command(frame, "--lower-is-better", "Absences")[1]


def test_an_order_is_proposed_only_where_it_is_known():
    assert infer_rating_levels(pd.Series(["Gold", "Bronze tier", "Plain"])) == (["Bronze tier", "Gold", "Plain"], ())


def test_nobody_is_accepted_or_waitlisted_without_a_required_interview(selection_project):
    interview = Criterion("Interview", required=5, first_round=2)
    set_rules(selection_project, criteria=(*selection_project.state.rules.criteria, interview), rounds=2)
    run_round(selection_project)
    failing, *passing = selection_project.state.deferred_ids
    enter_scores(
        selection_project,
        [Score(failing, "Interview", 4), *(Score(candidate_id, "Interview", 7) for candidate_id in passing)],
    )
    finish_selection(selection_project)

    assert {
        *selection_project.state.get_candidates_by_decision(ACCEPTED),
        *selection_project.state.waitlist.index,
    } == set(passing)
    assert (
        tables.build_results_table(selection_project.state)
        .loc[failing, "Remark"]
        .startswith("Interview must be at least 5")
    )


def test_a_later_requirement_cannot_be_added_after_an_acceptance(selection_project):
    run_round(selection_project)
    with pytest.raises(InputError, match="Reopen round 1 first"):
        set_rules(
            selection_project,
            criteria=(*selection_project.state.rules.criteria, Criterion("Talk", required=5, first_round=2)),
        )


@pytest.fixture
def corrected_id(selection_project):
    finish_selection(selection_project)
    candidate_id = int(selection_project.state.rounds[0].order[-1])
    for name in ("Test", "Task"):
        candidates.correct_score(selection_project, 1, Score(candidate_id, name, 94.5), "Slip")
    return candidate_id


def test_a_correction_that_changes_a_decision_appears_in_every_output(selection_project, corrected_id, tmp_path):
    row = tables.build_results_table(selection_project.state).loc[corrected_id]
    assert row["Result"] == "Rejected"
    assert row["Test"] == 94.5
    assert "corrected scores: accepted" in row["Remark"]
    write_report(selection_project, report := tmp_path / "report.xlsx")
    assert "A correction changes the outcome of round 1" in read_workbook_text(report)
    with pytest.raises(InputError, match="or let it stand"):
        write_feedback(selection_project, corrected_id, tmp_path / "feedback.xlsx")

    workflow.uphold_round(selection_project, "Offers were made")
    write_feedback(selection_project, corrected_id, feedback := tmp_path / "feedback.xlsx")
    assert "and the result accepted" in read_workbook_text(feedback)
    assert "would have lifted" not in read_workbook_text(feedback)


def test_a_corrected_round_can_be_reopened_after_the_last_round(selection_project, corrected_id):
    workflow.reopen_corrected_round(selection_project, "Appeal")
    finish_selection(selection_project)
    assert selection_project.state.get_decision(corrected_id) == ACCEPTED
    assert find_correction_impact(selection_project.state) is None
    assert verify_rounds(selection_project.state) == []


def test_a_candidate_erased_while_deferred_is_never_accepted(selection_project):
    best = workflow.propose_round(selection_project).order[0]
    erasure.erase_candidate(selection_project, best)
    finish_selection(selection_project)
    assert selection_project.state.get_decision(best) == WITHDRAWN
    assert len(selection_project.state.get_candidates_by_decision(ACCEPTED)) == 5


def test_gap_p_values_match_fishers_exact_test():
    expected = [
        fisher_exact([[2, 38], [13, 97]], alternative="less")[1],
        fisher_exact([[13, 97], [2, 38]], alternative="less")[1],
    ]
    assert compute_fisher_p_values(np.array([2, 13]), np.array([40, 110])) == pytest.approx(expected)


def test_the_fairness_false_alarm_rate_is_at_most_5_percent():
    rng, alarm_count = np.random.default_rng(0), 0
    for _ in range(100):
        groups = pd.DataFrame({name: rng.integers(0, size, 150) for name, size in (("A", 2), ("B", 5))})
        ranks = pd.Series(rng.permutation(150))
        alarm_count += (
            compute_selection_rates(groups, {"Overall": ranks < 12, "Round 1": ranks < 40})["gap"] == Gap.SIGNIFICANT
        ).any()
    assert alarm_count <= 5


def test_a_significant_gap_appears_in_the_fairness_headline(path):
    frame = make_applicants(200)
    with create_selection_project(
        path, frame.assign(Test=frame["Test"] - 30 * (frame["Gender"] == "F")), places=40
    ) as project:
        finish_selection(project)
        rates = compute_group_rates(project.state)
    assert format_fairness_headline(rates).startswith('Look closer at Gender "F" (accepted overall)')
    assert build_fairness_table(rates)["Gap"].tolist()[:2] == ["Under four fifths, beyond chance", ""]
