"""Invariants of a selection under seeded random sequences of actions."""

import random
from collections import Counter

import pandas as pd
import pytest
from tests.tables import create_selection_project, enter_scores, make_applicants, read_sheet_frame, set_rules, to_source

from triway import InputError
from triway.cli.select import build_status_result
from triway.project.opening import open_project
from triway.project.selection import entrants, erasure
from triway.project.selection.rounds import candidates, letters, offers, overrides, rulings, workflow
from triway.project.selection.rounds.completeness import find_missing_scores
from triway.project.selection.rounds.verification import verify_rounds
from triway.project.selection.scores.store import Score
from triway.reports.selection import write_report
from triway.selection import Criterion, Decision, Method, Reserve
from triway.storage.records import LetterType, OfferStatus
from triway.views.audit_log import build_audit_log_table
from triway.views.selection import consequences, notices, tables
from triway.views.selection.explanation import explain_rounds

ACCEPTED, DEFERRED, REJECTED, WITHDRAWN = Decision
INITIAL_COUNT, MAX_COUNT, STEP_COUNT = 9, 12, 36
LETTER_DECISIONS = {
    LetterType.ACCEPTED: ACCEPTED,
    LetterType.UNDECIDED: DEFERRED,
    LetterType.WAITLISTED: REJECTED,
    LetterType.REJECTED: REJECTED,
    LetterType.WITHDRAWN: WITHDRAWN,
}


class RandomOrganizer:
    """Runs random actions on a random project, and tracks what those actions promised."""

    def __init__(self, path, seed):
        self.rng = rng = random.Random(seed)
        self.frame = make_applicants(MAX_COUNT, seed).drop(columns="Task")
        self.frame["Test"] //= rng.choice([1, 15])
        self.frame["Cost"] = [rng.choice([10, 20, 30, 70]) for _ in range(MAX_COUNT)]
        self.frame["Early"] = ["Yes", "No", "No"] * (MAX_COUNT // 3)
        round_count = rng.randint(1, 3)
        task = Criterion("Task", required=rng.choice([None, 2]), first_round=rng.randint(1, min(round_count, 2)))
        rules = {"places": 3, "criteria": (Criterion("Test"), task), "rounds": round_count}
        if rng.random() < 0.6:
            rules |= {"places": rng.choice([None, 3]), "budget": 80, "cost": "Cost"}
            rules |= rng.choice([{}, {}, {"min_score": 0.3}, {"stops_funding": False}])
        if rng.random() < 0.4:
            rules["reserves"] = (Reserve("Early", "Yes", 1),)
        self.assessors = rng.choice([[""], ["Ann", "Bo"]])
        initial = self.frame[:INITIAL_COUNT]
        self.project = create_selection_project(path, initial, method=rng.choice(list(Method)), **rules)
        self.holder_ids, self.erased_loser_ids, self.notes = set(), set(), {}

    @property
    def state(self):
        return self.project.state

    def choose_candidate(self, decision=None):
        candidate_ids = (
            self.state.provisional_standing.get_candidates(decision).tolist() if decision is not None else []
        )
        return self.rng.choice(candidate_ids or range(self.state.candidate_count))

    def run_random_action(self):
        actions = [
            *[self.advance_round] * 9,
            *[self.override_decision, self.answer_offer, self.reopen_round] * 3,
            *[self.offer_place] * 2,
            self.withdraw_candidate,
            self.erase_candidate,
            self.add_entrant,
            self.change_limits,
            self.correct_score,
            lambda: workflow.uphold_round(self.project, "Too late"),
            lambda: candidates.undo_withdrawal(self.project, self.choose_candidate(WITHDRAWN)),
            lambda: candidates.reinstate_candidate(self.project, self.choose_candidate(REJECTED), "Appeal"),
            lambda: letters.record_letters(self.project, letters.get_letter_types(self.state)),
        ]
        before = self.state
        try:
            with self.project.transaction():
                self.rng.choice(actions)()
        except InputError:
            assert self.state is before

    def advance_round(self):
        if self.state.proposal is None:
            self.state.require_unfinished()
            missing = find_missing_scores(self.state)["Task"] if self.has_task else pd.Series(dtype=bool)
            for assessor in self.assessors:
                scores = [Score(key, "Task", self.rng.randint(1, 4)) for key in missing.index[missing]]
                enter_scores(self.project, scores, assessor, allow_outliers=True)
            workflow.propose_round(self.project, carry_forward=True)
        elif len(disputed_ids := rulings.get_disputed_ids(self.state)):
            rulings.record_rulings(self.project, {key: self.rng.random() < 0.5 for key in disputed_ids}, "Moderated")
        elif self.state.proposal.has_unresolved_tie:
            deferred_count = self.state.proposal.count_candidates(DEFERRED)
            try:
                overrides.break_tie_by_lottery(self.project)
            except InputError as error:
                raise AssertionError("A lottery must settle any tie.") from error
            assert self.state.proposal.count_candidates(DEFERRED) != deferred_count
        else:
            workflow.confirm_round(self.project, allow_outliers=True)

    @property
    def has_task(self):
        return self.state.rules.get_criterion("Task").first_round <= self.state.current_round_number

    def override_decision(self):
        candidate_id, decision = self.choose_candidate(), self.rng.choice([ACCEPTED, DEFERRED, REJECTED, None])
        before, note = self.state, f"Reason {len(self.notes)}"
        preview = consequences.format_override_preview(before, [candidate_id], decision)
        overrides.override_decision(self.project, candidate_id, decision, note)
        self.notes[note] = candidate_id
        moved_ids = before.proposal.get_candidates(ACCEPTED).symmetric_difference(
            self.state.proposal.get_candidates(ACCEPTED)
        )
        for label in self.state.get_labels(moved_ids.drop(candidate_id, errors="ignore")):
            assert label in preview
        if "which this ends" in preview:
            self.holder_ids.remove(candidate_id)

    def answer_offer(self):
        candidate_id = self.choose_candidate(ACCEPTED)
        status = self.rng.choice([OfferStatus.ACCEPTED, OfferStatus.ACCEPTED, OfferStatus.DECLINED])
        offers.record_offers(self.project, [candidate_id], status)
        (self.holder_ids.add if status is OfferStatus.ACCEPTED else self.holder_ids.discard)(candidate_id)

    def reopen_round(self):
        workflow.reopen_round(self.project, "Audit")

    def offer_place(self):
        offers.offer_place(self.project, self.rng.choice([None, self.choose_candidate(REJECTED)]), "Next")

    def withdraw_candidate(self):
        candidates.withdraw_candidate(self.project, candidate_id := self.choose_candidate())
        self.holder_ids.discard(candidate_id)

    def erase_candidate(self):
        erasure.erase_candidate(self.project, candidate_id := self.choose_candidate())
        if self.state.get_decision(candidate_id) is not ACCEPTED and candidate_id not in self.holder_ids:
            self.erased_loser_ids.add(candidate_id)

    def add_entrant(self):
        if len(row := self.frame[self.state.candidate_count :].head(1)):
            entrants.add_entrants(self.project, to_source(row).read())

    def change_limits(self):
        has_budget = self.state.rules.budget is not None
        set_rules(
            self.project, **{"budget": self.rng.choice([50, 120])} if has_budget else {"places": self.rng.randint(2, 5)}
        )

    def correct_score(self):
        score = Score(self.choose_candidate(), "Test", self.rng.choice(self.frame["Test"].tolist()))
        candidates.correct_score(self.project, self.rng.randint(1, self.state.current_round_number), score, "Typo")


def check_places(organizer):
    state = organizer.state
    standing, rules = state.provisional_standing, state.rules
    accepted_ids = set(standing.get_candidates(ACCEPTED))
    assert len(accepted_ids) <= (rules.places or MAX_COUNT)
    assert state.table.frame["Cost"].loc[list(accepted_ids)].sum() <= (rules.budget or float("inf"))
    acceptances = Counter(key for round_ in state.rounds for key in round_.get_candidates(ACCEPTED))
    acceptances.update(change.candidate_id for change in standing.changes if change.decision is ACCEPTED)
    assert max(acceptances.values(), default=1) == 1
    assert not accepted_ids & {change.candidate_id for change in standing.changes if change.decision is WITHDRAWN}
    assert not accepted_ids & organizer.erased_loser_ids
    assert not organizer.erased_loser_ids & set(state.waitlist.index)
    for round_ in state.rounds:
        assert round_.number >= rules.get_criterion("Task").first_round or not round_.count_candidates(ACCEPTED)
    for candidate_id in organizer.holder_ids:
        assert state.offers[candidate_id] is OfferStatus.ACCEPTED
        assert standing.decisions[candidate_id] in (ACCEPTED, DEFERRED)


def check_views(organizer):
    state = organizer.state
    assert verify_rounds(state) == []
    decisions = pd.Series(state.provisional_standing.decisions)
    totals, status = notices.compute_totals(state), build_status_result(state, []).data
    results = tables.build_results_table(state)[tables.RESULT_HEADER]
    for decision in Decision if state.rounds else ():
        expected_count = (decisions == decision).sum()
        assert totals[decision.label] == expected_count
        assert (results == decision.label).sum() == expected_count
        assert len(status[decision.label.lower()]) == expected_count
    assert set(tables.build_accepted_table(state).index) == set(decisions.index[decisions == ACCEPTED])
    for round_, (_, flow) in zip(state.rounds, tables.build_flow_table(state).iterrows(), strict=True):
        counts = tables.build_round_table(state, round_)[tables.RESULT_HEADER].value_counts()
        assert counts.to_dict() == flow[counts.index].to_dict()
    for candidate_id, letter_type in letters.classify_candidates(state).items():
        assert LETTER_DECISIONS[letter_type] is (
            ACCEPTED if candidate_id in state.offer_holder_ids else state.get_decision(candidate_id)
        )
    consequences.format_reopening_preview(state, len(state.standing.rounds))


def check_feedback(state):
    changed_ids = {change.candidate_id for change in state.standing.changes}
    for candidate_id in set(range(state.candidate_count)) - changed_ids:
        if confirmed := [explained for explained in explain_rounds(state, candidate_id) if explained.is_confirmed]:
            assert confirmed[-1].sentences[0].startswith(state.get_decision(candidate_id).label)


def run_sequence(path, seed):
    organizer = RandomOrganizer(path, seed)
    with organizer.project:
        for step in range(1, STEP_COUNT + 1):
            organizer.run_random_action()
            check_places(organizer)
            if step % 12 == 0:
                check_views(organizer)
        check_feedback(organizer.state)
    history, is_erased = build_audit_log_table(organizer.state).to_csv(), organizer.state.table.rows["erased"]
    assert [note for note, key in organizer.notes.items() if note not in history and not is_erased[key]] == []
    with open_project(path) as reopened:
        pd.testing.assert_frame_equal(*(tables.build_results_table(p.state) for p in (reopened, organizer.project)))
    return organizer.state


@pytest.mark.parametrize("seed", range(6))
def test_random_action_sequences_preserve_invariants(path, seed):
    run_sequence(path, seed)


def test_the_report_agrees_with_the_views_after_random_actions(path, tmp_path):
    state = run_sequence(path, seed=8)
    with open_project(path) as project:
        write_report(project, tmp_path / "report.xlsx")
    views = {"Results": tables.build_results_table(state)}
    views |= {f"Round {round_.number}": tables.build_round_table(state, round_) for round_ in state.rounds}
    for name, view in views.items():
        sheet = read_sheet_frame(tmp_path / "report.xlsx", name)
        assert sheet[tables.RESULT_HEADER].tolist() == view[tables.RESULT_HEADER].tolist()
