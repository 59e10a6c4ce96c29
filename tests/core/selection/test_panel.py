"""`triway.Panel`, and uncertainty in rounds."""

import numpy as np
import pandas as pd
import pytest
from tests.benchmarks import panel as benchmark
from tests.tables import create_selection_project, make_applicants

import triway
from triway import InputError
from triway.project.selection.assessors.panel import assign_candidates, set_assessors
from triway.project.selection.assessors.roster import get_review_pairs
from triway.project.selection.rounds.recording import record_scores
from triway.project.selection.rounds.workflow import propose_round
from triway.selection import Criterion, Decision, Reserve, Rules
from triway.selection.panel.assignment import Roster, assign_reviews
from triway.selection.panel.second_opinions import assign_second_opinions, find_borderline
from triway.selection.standing import Standing

CANDIDATES, ASSESSORS = [f"C{n}" for n in range(60)], list("ABCDEF")
QUALITY = pd.Series(np.linspace(8, 2, 60), CANDIDATES)


def add_scores(pairs, seed=0):
    noise = np.random.default_rng(seed).normal(0, 0.7, (2, len(pairs)))
    expected = pairs["candidate"].map(QUALITY) - 2.5 * (pairs["assessor"] == "A")
    return pairs.assign(Plan=expected + noise[0], Team=expected + noise[1])


def test_reviews_go_to_everyone_once_and_then_to_those_near_the_last_place():
    empty = panel = triway.Panel(CANDIDATES, ASSESSORS, 12, conflicts=[("C11", "A"), ("C11", "B")])
    requests = []
    for step, count in enumerate([60, 20, 20, 20]):
        requests.append(panel.ask(count))
        assert len(requests[-1]) == count
        panel = panel.tell(add_scores(requests[-1], step))
    pairs = pd.concat(requests)
    assert sorted(requests[0]["candidate"]) == sorted(CANDIDATES)
    assert not pairs.duplicated().any()
    assert set(pairs.query("candidate == 'C11'")["assessor"]) <= set("CDEF")
    assert np.ptp(pairs["assessor"].value_counts()) <= 2, "the last reviews may have few assessors left"
    assert pairs[60:]["candidate"].isin(CANDIDATES[2:24]).mean() > 0.9
    assert len(set(panel.ranking[:12]) & set(CANDIDATES[:12])) >= 10
    assert panel.leniency["A"] == pytest.approx(-2.5 * 5 / 6, abs=0.4)
    assert panel.chances.sum() == pytest.approx(12)
    assert empty.ranking == CANDIDATES
    assert empty.chances.tolist() == pytest.approx([0.2] * 60)


def test_ask_is_limited_to_the_available_pairs():
    panel = triway.Panel([1, 2, 3], ["A", "B"], 1, [(1, "A")], capacities={"B": 2})
    pairs = panel.ask(100)
    assert len(pairs.drop_duplicates()) == len(pairs) == 4
    assert panel.tell(pairs.assign(mark=3)).ask(5).empty
    assert panel.ask(0).columns.tolist() == ["candidate", "assessor"]


def test_a_blank_review_is_a_recusal():
    panel = triway.Panel(["X", "Y"], ["A", "B"], 1)
    first = panel.ask(2)
    reassigned = panel.tell(first.assign(mark=[np.nan, 4])).ask(1)
    assert reassigned["candidate"][0] == first["candidate"][0]
    assert reassigned["assessor"][0] != first["assessor"][0]


def test_complete_design_ranks_by_unadjusted_means():
    panel = triway.Panel(CANDIDATES, ASSESSORS, 12, weights={"Plan": 2}, lower_is_better=["Team"])
    reviews = add_scores(panel.ask(360)).round()
    expected = (2 * reviews["Plan"] - reviews["Team"]).groupby(reviews["candidate"]).sum()[CANDIDATES]
    assert panel.tell(reviews[100:]).tell(reviews[:100]).scores.rank().tolist() == expected.rank().tolist()


def test_unrequested_reviews_are_adjusted_only_where_they_overlap():
    reviews = add_scores(pd.DataFrame({"candidate": CANDIDATES, "assessor": np.repeat(ASSESSORS, 10)}))
    panel = triway.Panel(CANDIDATES, ASSESSORS, 12).tell(reviews)
    assert panel.scores.to_numpy() == pytest.approx(reviews[["Plan", "Team"]].mean(axis="columns"))
    assert (panel.leniency == 0).all()


def test_a_missing_criterion_follows_the_candidates_other_scores():
    reviews = pd.DataFrame({"candidate": list("XYZ"), "assessor": "A", "Plan": [2, 4, 6], "Team": [1, 3, np.nan]})
    panel = triway.Panel(list("WXYZ"), ["A", "B"], 1).tell(reviews)
    assert panel.scores.tolist() == pytest.approx([np.nan, 1.5, 3.5, 5], nan_ok=True)
    assert panel.scores.dtype == float
    assert panel.ranking == list("ZYXW")
    assert (panel.errors[1:] > 0).all()
    assert panel.chances.sum() == pytest.approx(1)
    assert panel.leniency.to_dict() == {"A": 0, "B": 0}


def run_project_round(directory, pairs=None):
    """Score `pairs`, or else a random assignment, in a real project. Return the reviews and the proposed round."""
    rules = {"rounds": 1, "criteria": (Criterion("Plan"), Criterion("Team")), "pooled": True}
    with create_selection_project(directory / "panel.triway", make_applicants(60), 12, **rules) as project:
        set_assessors(project, dict.fromkeys(ASSESSORS))
        if pairs is None:
            assign_candidates(project, 2)
            pairs = get_review_pairs(project.state)[["candidate", "assessor"]]
        reviews = add_scores(pairs.assign(candidate=QUALITY.index[pairs["candidate"]]))
        reviews["candidate"] = pairs["candidate"]
        for assessor, rows in reviews.set_index("candidate").groupby("assessor"):
            record_scores(project, dict(rows[["Plan", "Team"]].items()), assessor, allow_outliers=True)
        return reviews, propose_round(project)


def test_panel_scores_are_the_weighted_mean_of_a_projects_pooled_scores(tmp_path):
    pairs = assign_reviews(Roster(pd.RangeIndex(60), pd.Index(ASSESSORS), seed=1), 2).pairs[:100]
    reviews, round_ = run_project_round(tmp_path, pairs)
    panel = triway.Panel(range(60), ASSESSORS, 12, weights={"Plan": 3}).tell(reviews)
    assert panel.scores.to_numpy() == pytest.approx(round_.values @ [0.75, 0.25], abs=1e-9)


def test_the_benchmark_proposes_the_same_round_as_a_project(tmp_path):
    reviews, expected = run_project_round(tmp_path)
    actual = benchmark.propose_round(reviews, 12)
    assert actual.closeness == pytest.approx(expected.closeness)
    assert actual.probabilities == pytest.approx(expected.probabilities)


def make_review(candidate="X", assessor="A", score=1):
    return pd.DataFrame({"candidate": [candidate], "assessor": [assessor], "mark": [score]})


@pytest.mark.parametrize(
    ("act", "message"),
    [
        (lambda _: triway.Panel(["X", "X"], ["A"], 1), "More than one candidate"),
        (lambda _: triway.Panel(["X"], [], 1), "at least one"),
        (lambda _: triway.Panel(["X"], ["A"], 2), "only 1 candidate"),
        (lambda _: triway.Panel(["X"], ["A"], 0.5), "whole number"),
        (lambda _: triway.Panel(["X"], ["A"], 1, [("A", "X")]), "Not among the panel's candidates"),
        (lambda _: triway.Panel(["X"], ["A"], 1, ("X", "A")), "must be a pair"),
        (lambda panel: panel.ask(-1), "0 or more"),
        (lambda panel: panel.tell(make_review(assessor="Z")), "Not among the panel's assessors"),
        (lambda panel: panel.tell(make_review("Y")), "has a conflict"),
        (lambda panel: panel.tell(make_review()).tell(make_review()), "already reviewed"),
        (lambda panel: panel.tell(make_review(score="good")), "not a number"),
    ],
)
def test_invalid_input_raises_input_error(act, message):
    with pytest.raises(InputError, match=message):
        act(triway.Panel(["X", "Y"], ["A", "B"], 1, [("Y", "A")]))


def make_round(errors, correlation=None, standing=None, **rules):
    values = pd.DataFrame({"Plan": QUALITY, "Team": 10 * QUALITY + np.tile([-3, 3], 30)})
    rules = Rules(rules.pop("places", 12), (Criterion("Plan", 2), Criterion("Team")), **rules)
    errors = None if errors is None else pd.DataFrame(errors, values.index)
    return (standing or Standing(values.index)).propose_next_round(rules, values, errors, correlation)


def test_standard_errors_match_monte_carlo():
    correlation = pd.DataFrame([[1, 0.6], [0.6, 1]], ["Plan", "Team"], ["Plan", "Team"])
    round_ = make_round({"Plan": 0.1, "Team": 2}, correlation)
    noise = np.random.default_rng(0).multivariate_normal([0, 0], correlation, 20_000) * [0.1, 2]
    for row in (10, 31):
        samples = round_.scorer.compute_overall((round_.values.iloc[row].to_numpy() + noise).T)
        assert round_.standard_errors[row] == pytest.approx(samples.std(), rel=0.02)
    assert round_.probabilities.sum() == pytest.approx(12)
    assert make_round(None).standard_errors is None
    assert make_round(None).probabilities is None


def test_deferred_band_shifts_toward_larger_errors():
    def get_center(errors):
        return np.flatnonzero(make_round(errors, capacity=(10, 4)).decided == Decision.DEFERRED).mean()

    upper_errors = np.where(np.arange(60) < 12, 1, 0.3)
    assert get_center({"Plan": upper_errors}) < get_center(None)
    assert get_center({"Plan": 0}) == get_center(None)
    assert get_center({"Plan": 1.3 - upper_errors}) > get_center(None)


def test_probabilities_respect_budget_and_reserves():
    costs, members = np.tile([10.0, 30], 30), (np.arange(60) >= 40)[:, None]
    standing = Standing(QUALITY.index, costs=costs, members=members)
    limits = {"places": None, "budget": 300, "cost": "cost", "reserves": (Reserve("New", "Yes", 3),)}
    probabilities = make_round({"Plan": 0.3}, standing=standing, **limits).probabilities
    assert probabilities @ costs == pytest.approx(300)
    assert probabilities[40:].sum() == pytest.approx(3)


def test_second_opinions_go_to_borderline_candidates():
    round_, empty_roster = make_round({"Plan": 0.5, "Team": 5}), Roster(QUALITY.index, pd.Index(ASSESSORS))
    initial = list(assign_reviews(empty_roster, 2).pairs.itertuples(index=False, name=None))
    roster, borderline = Roster(QUALITY.index, pd.Index(ASSESSORS), initial), find_borderline(round_)
    assert {"C11", "C12"} < set(borderline) < set(CANDIDATES[6:18])
    assert assign_second_opinions(round_, roster).pairs["candidate"].tolist() == borderline.tolist()
    extra = assign_second_opinions(round_, roster, 20).pairs
    assert len(set(extra.itertuples(index=False, name=None)) - set(initial)) == 20
    assert set(extra["candidate"]) < set(CANDIDATES[4:20])
    assert assign_second_opinions(make_round(None), roster, 5).pairs.empty
