"""What reopening, corrections and later criteria do to the places that were given."""

import pandas as pd
import pytest
from tests.tables import create_selection_project, enter_scores, run_round, set_rules

from triway import InputError
from triway.project.selection import erasure
from triway.project.selection.rounds import candidates, corrections, offers, overrides, workflow
from triway.project.selection.rounds.verification import verify_rounds
from triway.project.selection.scores.store import Score
from triway.selection import Criterion, Decision
from triway.storage.records import OfferStatus
from triway.views.selection.consequences import format_override_preview, format_reopening_preview
from triway.views.selection.notices import collect_status_notices, compute_totals

A, B, C, D, E, F, G, H = range(8)
FRAME = pd.DataFrame({"ID": list("ABCDEFGH"), "Test": [90, 80, 70, 60, 50, 40, 30, 20]})
WITH_INTERVIEW = (Criterion("Test"), Criterion("Interview", first_round=2))


@pytest.fixture
def project(path):
    with create_selection_project(path, FRAME, places=2, rounds=1) as project:
        run_round(project)
        yield project


def get_accepted(project):
    return project.state.provisional_standing.get_candidates(Decision.ACCEPTED).tolist()


def correct_test(project, round_number, candidate_id, score):
    candidates.correct_score(project, round_number, Score(candidate_id, "Test", score), "Typing error")


@pytest.mark.parametrize(("rules", "expected"), [({}, []), ({"accept_from": 1}, [A])])
def test_nobody_is_accepted_before_the_interview_unless_the_organizer_says_so(path, rules, expected):
    with create_selection_project(path, FRAME, 2, criteria=WITH_INTERVIEW, rounds=2, capacity=(2,), **rules) as project:
        run_round(project)
        assert get_accepted(project) == expected


def test_the_waitlist_omits_those_who_had_no_interview(path):
    with create_selection_project(path, FRAME, 2, criteria=WITH_INTERVIEW, rounds=2, capacity=(3,)) as project:
        run_round(project)
        enter_scores(project, [Score(candidate_id, "Interview", 5 - candidate_id) for candidate_id in (A, B, C)])
        run_round(project)
        assert project.state.waitlist.index.tolist() == [C]


def test_an_interview_added_after_an_acceptance_names_the_accepted(path):
    with create_selection_project(path, FRAME, 2, rounds=2, capacity=(2,)) as project:
        run_round(project)
        with pytest.raises(InputError, match='"A" got a place earlier'):
            set_rules(project, criteria=WITH_INTERVIEW)
        set_rules(project, criteria=WITH_INTERVIEW, accept_from=1)
        assert get_accepted(project) == [A]


def test_the_next_in_line_wins_instead_of_an_erased_candidate(project):
    erasure.erase_candidate(project, C)
    candidates.withdraw_candidate(project, A)
    with pytest.raises(InputError, match="was erased"):
        offers.offer_place(project, C, "Next in line")
    workflow.reopen_round(project, "A withdrew")
    workflow.confirm_round(project)
    assert get_accepted(project) == [B, D]
    assert verify_rounds(project.state) == []


def test_an_accepted_offer_stands_until_it_is_overridden(project):
    offers.record_offers(project, [B], OfferStatus.ACCEPTED)
    correct_test(project, 1, C, 85)
    assert format_reopening_preview(project.state, 1) == "Accepted an offer, which stands: B."
    workflow.reopen_round(project, "Correction")
    assert get_accepted(project) == [A, B]
    assert "Accepted an offer, which this ends: B." in format_override_preview(project.state, [B], None)
    overrides.override_decision(project, B, None, "Made in error")
    assert get_accepted(project) == [A, C]
    assert project.state.offers == {}


def test_an_unanswered_offer_is_named_when_the_proposal_drops_it(project):
    offers.record_offers(project, [B], OfferStatus.MADE)
    correct_test(project, 1, C, 85)
    workflow.reopen_round(project, "Correction")
    assert "Offered a place earlier, but not accepted in this proposal: B." in collect_status_notices(project.state)


def test_an_accepted_offer_from_the_waitlist_survives_reopening_every_round(path):
    with create_selection_project(path, FRAME, 2, rounds=2, capacity=(2,)) as project:
        run_round(project)
        run_round(project)
        offers.record_offers(project, [A], OfferStatus.DECLINED)
        offers.offer_place(project, G, "Appeal")
        offers.record_offers(project, [G], OfferStatus.ACCEPTED)
        for _ in range(2):
            workflow.reopen_round(project, "Audit")
            assert G in get_accepted(project)
            assert verify_rounds(project.state) == []


def test_lapsed_overrides_are_named_before_the_round_is_confirmed(project):
    workflow.reopen_round(project, "Appeals")
    overrides.override_decision(project, [C, D], Decision.ACCEPTED, "Appeal")
    set_rules(project, places=1)
    workflow.propose_round(project)
    workflow.confirm_if_settled(project, allow_outliers=False)
    assert not project.state.is_finished
    assert collect_status_notices(project.state)[0].endswith("has lapsed: C and D.")


def test_a_second_correction_is_shown_after_the_first_was_upheld(path):
    with create_selection_project(path, FRAME, 2, rounds=2, capacity=(2,)) as project:
        run_round(project)
        run_round(project)
        correct_test(project, 1, H, 75)
        workflow.uphold_round(project, "Too late")
        correct_test(project, 2, C, 88)
        impact = corrections.find_correction_impact(project.state)
        assert impact.round_number == 2
        assert impact.is_unresolved
        assert sum("A correction changes" in notice for notice in collect_status_notices(project.state)) == 2


def test_scores_that_are_carried_forward_are_not_reassessments(path):
    with create_selection_project(path, FRAME, 2, rounds=2, capacity=(4,)) as project:
        run_round(project)
        enter_scores(project, [Score(B, "Test", 80)])
        run_round(project)
        assert compute_totals(project.state)["Reassessments"] == 1
