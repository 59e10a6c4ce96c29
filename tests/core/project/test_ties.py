"""Ties that a person must settle: equal marks under pooling, and a tie in the last round."""

import json

import pandas as pd
import pytest
from tests.tables import create_selection_project

from triway.cli import run_cli
from triway.project.selection.rounds import recording, workflow
from triway.project.selection.rounds.proposals import replay_round
from triway.project.selection.rounds.verification import verify_rounds
from triway.selection import Criterion, Decision
from triway.selection.panel.aggregation import merge_reviews

QUALITIES = [9, 8, 8, 6, 5, 7, 4, 3, 6.5, 2, 5.5, 4.5]
ASSESSOR_PAIRS = ["WX", "WY", "XZ", "YZ", "WZ", "XY"] * 2


def compute_scores(offsets, restores_ties=True):
    """Pool marks that are biased by each assessor's `offsets`. The plain averages of candidates 1 and 2 are equal."""
    rows = [
        (candidate, assessor, quality + offsets.get(assessor, 0) * (candidate not in (1, 2)))
        for candidate, (quality, pair) in enumerate(zip(QUALITIES, ASSESSOR_PAIRS, strict=True))
        for assessor in pair
    ]
    reviews = pd.DataFrame(rows, columns=["candidate", "assessor", "Quality"])
    options = {"should_pool": True, "is_randomized": True, "restores_ties": restores_ties}
    return merge_reviews(reviews, [Criterion("Quality")], **options).scores["Quality"]


@pytest.mark.parametrize("offsets", [{}, {"Y": 0.3}])
@pytest.mark.parametrize("restores_ties", [True, False])
def test_insignificant_leniency_keeps_equal_marks_tied(offsets, restores_ties):
    scores = compute_scores(offsets, restores_ties)
    assert (scores[1] == scores[2]) == restores_ties


def test_significant_leniency_separates_equal_marks():
    scores = compute_scores({"Y": -5})
    assert scores[1] > scores[2]


@pytest.mark.parametrize(("places", "expected_deferred"), [(2, [1, 2]), (1, [])])
def test_equal_marks_tie_for_the_last_place_or_on_the_waitlist(path, places, expected_deferred):
    frame = pd.DataFrame({"ID": list("ABCDEFGHIJKL"), "Team": list("xy" * 6)})
    with create_selection_project(path, frame, places, criteria=(Criterion("Quality"),), rounds=1) as project:
        for assessor in "WXYZ":
            marks = pd.Series(QUALITIES)[[assessor in pair for pair in ASSESSOR_PAIRS]] + 0.25 * (assessor == "Y")
            marks.loc[marks.index.isin([1, 2])] = 8
            recording.record_scores(project, {"Quality": marks}, assessor, allow_outliers=True)
        round_ = workflow.propose_round(project)
        assert round_.get_candidates(Decision.DEFERRED).tolist() == expected_deferred
        assert round_.ranks[1] == round_.ranks[2]
        assert verify_rounds(project.state) == []
        assert replay_round(project.state, 0, ties_equal_marks=False).ranks[2] == 2
        assert replay_round(project.state, 0, ties_equal_marks=False).ranks[1] == 3


@pytest.fixture
def tied_path(path):
    frame = pd.DataFrame({"ID": list("ABCD"), "Test": [9, 8, 8, 5]})
    with create_selection_project(path, frame, 2, rounds=1) as project:
        workflow.propose_round(project)
    return str(path)


def test_confirm_refuses_a_tie_in_the_last_round(tied_path, capsys):
    assert run_cli(["select", "confirm", tied_path]) != 0
    assert 'the tie of "B" and "C" is not settled' in capsys.readouterr().err
    assert run_cli(["select", "settle", tied_path, "--lottery"]) == 0


def test_reassess_tie_defers_it_to_an_extra_round(tied_path, capsys):
    assert run_cli(["select", "confirm", tied_path, "--reassess-tie", "--json"]) == 0
    output = capsys.readouterr()
    assert json.loads(output.out)["confirmed"]
    assert json.loads(output.out)["deferred"] == ["B", "C"]
    assert "must settle" not in output.err
