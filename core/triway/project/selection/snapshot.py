"""The immutable snapshot of a selection. The other modules of this package hold the actions that change it."""

from dataclasses import replace
from functools import cached_property

import pandas as pd

from triway.project.project import Project
from triway.project.selection.people import PeopleSnapshot
from triway.project.selection.pool import build_standing, count_missed_rounds, map_import_entries
from triway.project.selection.scores.store import ScoreStore
from triway.schema import ProjectType
from triway.selection import Decision, Round
from triway.selection.allocation.limits import Limits
from triway.selection.standing import Standing
from triway.storage.records import OfferStatus, Override, RoundState, StoredRound


class SelectionSnapshot(PeopleSnapshot):
    """The scores, rounds, waitlist and offers."""

    project_type = ProjectType.SELECTION

    def warm_cache(self) -> None:
        _ = self.scores, self.waitlist, self.provisional_standing.table

    @property
    def scores(self) -> ScoreStore:
        inputs = self.table, self.records.scores, self.records.assessors, self.records.random_assignments
        return self.get_or_compute(ScoreStore, *inputs, self.records.requirement_rulings)

    def get_scores_as_of(self, entry_id: int) -> ScoreStore:
        """Return the scores as they were at audit log entry `entry_id`."""
        records = {key: record for key, record in self.records.scores.items() if record.entry_id <= entry_id}
        random_assignments = {key: record for key, record in self.records.random_assignments.items() if key <= entry_id}
        rulings = {key: record for key, record in self.records.requirement_rulings.items() if key <= entry_id}
        return ScoreStore(self.table, records, self.records.assessors, random_assignments, rulings)

    @cached_property
    def stored_rounds(self) -> list[StoredRound]:
        """The records of `rounds`."""
        return [stored for stored in self.records.rounds.values() if stored.state is not RoundState.REOPENED]

    @property
    def rounds(self) -> list[Round]:
        """The confirmed rounds, which are `standing.rounds`, then `proposal` if there is one."""
        return [stored.round for stored in self.stored_rounds]

    @property
    def proposal(self) -> Round | None:
        return next((stored.round for stored in self.stored_rounds if not stored.is_confirmed), None)

    @property
    def current_round_number(self) -> int:
        """The 1-based number of the round that is being scored or proposed."""
        return sum(stored.is_confirmed for stored in self.stored_rounds) + 1

    @property
    def standing(self) -> Standing:
        """Every candidate's decision after the confirmed rounds."""
        inputs = self.table, self.rules, self._import_entry_ids, self.records.changes
        return self.get_or_compute(build_standing, *inputs, *self.stored_rounds[: self.current_round_number - 1])

    @cached_property
    def provisional_standing(self) -> Standing:
        """What `standing` would be if `proposal` were confirmed."""
        if self.proposal is None:
            return self.standing
        return build_standing(self.table, self.rules, self._import_entry_ids, self.records.changes, *self.stored_rounds)

    def get_standing_before(self, round_index: int) -> Standing:
        """Return the standing from which `rounds[round_index]` was computed."""
        records, imports = self.stored_rounds, self._import_entry_ids
        stored = records[round_index]
        changes = {key: change for key, change in self.records.changes.items() if key < stored.entry_id}
        standing = build_standing(self.table, stored.round.rules, imports, changes, *records[:round_index])
        return replace(standing, joined_after=count_missed_rounds(self.table, imports, records))

    @property
    def _import_entry_ids(self) -> dict[int, int]:
        """The audit log entry ID of each import, keyed by its first candidate ID."""
        return self.get_or_compute(map_import_entries, self.records.imports)

    def get_candidates_by_decision(self, decision: Decision) -> pd.Index:
        return self.standing.get_candidates(decision)

    @property
    def deferred_ids(self) -> pd.Index:
        """The candidates of the current round."""
        return self.standing.get_candidates(Decision.DEFERRED)

    def get_decision(self, candidate_id: int) -> Decision:
        return Decision(self.standing.decisions[candidate_id])

    @property
    def free_places(self) -> int:
        return self.standing.count_free_places(self.rules)

    @property
    def capacities(self) -> tuple[int, ...]:
        return self.rules.compute_capacities(self.candidate_count, self.standing.estimate_places(self.rules))

    @property
    def remaining_capacity(self) -> Limits:
        """The unallocated places and budget."""
        return self.standing.get_remaining_limits(self.rules)

    @property
    def is_finished(self) -> bool:
        return self.standing.is_finished

    def require_unfinished(self) -> None:
        self.standing.check_unfinished("Reopen the last round to change it.")

    @cached_property
    def waitlist_exclusions(self) -> list[int]:
        """Those rejected by override, erased, not fully assessed, under `min_score` or past `waitlist_size`."""
        last_round, rules = self.standing.table["round"], self.rules
        required_round = rules.first_acceptance_round if rules.accept_from is None else rules.last_requirement_round
        overridden = [
            override.candidate_id
            for override in self.records.overrides.values()
            if override.decision is Decision.REJECTED
            and not override.is_tie_break
            and override.round_number == last_round[override.candidate_id]
        ]
        excluded = [
            *overridden,
            *last_round.index[last_round.between(1, required_round - 1)],
            *last_round.index[self.standing.table["closeness"] < (rules.min_score or 0)],
            *self.table.rows.query("erased").index,
        ]
        if self.setup.waitlist_size is None:
            return excluded
        ranks = self.standing.rank_waitlist(excluded)
        offer_count = sum(change.decision is Decision.ACCEPTED for change in self.standing.changes)
        return [*excluded, *ranks.index[ranks > self.setup.waitlist_size - offer_count]]

    @cached_property
    def waitlist(self) -> pd.Series[int]:
        return self.standing.rank_waitlist(self.waitlist_exclusions)

    @cached_property
    def waitlist_leaders(self) -> pd.Index:
        """The candidates tied for the best waitlist rank, among those who can be given a place now."""
        return self.standing.find_next_on_waitlist(self.rules, self.waitlist_exclusions)

    @property
    def can_accept_all_leaders(self) -> bool:
        """Whether all `waitlist_leaders` fit the remaining capacity. If not, the user must choose among them."""
        return self.remaining_capacity.count_affordable(self.waitlist_leaders.to_numpy()) == len(self.waitlist_leaders)

    @cached_property
    def offers(self) -> dict[int, OfferStatus]:
        """The offer status by candidate ID, where it still agrees with the candidate's decision."""
        decisions = {
            OfferStatus.MADE: [Decision.ACCEPTED],
            OfferStatus.ACCEPTED: [Decision.ACCEPTED, Decision.DEFERRED],  # It stands while a round is reopened.
            OfferStatus.DECLINED: [Decision.WITHDRAWN],
        }
        offers = self.records.offers.values()
        return {key: status for key, status in offers if self.get_decision(key) in decisions[status]}

    @property
    def offer_holder_ids(self) -> list[int]:
        """The candidates who accepted an offer. They keep their places unless the user overrides or withdraws them."""
        return [candidate_id for candidate_id, status in self.offers.items() if status is OfferStatus.ACCEPTED]

    @cached_property
    def kept_ids_by_duplicate(self) -> dict[int, int]:
        """The ID of the entry that was kept, by the ID of each entry that is withdrawn as its duplicate."""
        entries = self.records.duplicate_entries.values()
        return {key: kept_id for key, kept_id in entries if self.get_decision(key) is Decision.WITHDRAWN}

    def get_overrides(self, round_number: int) -> dict[int, Override]:
        return {
            override.candidate_id: override
            for override in self.records.overrides.values()
            if override.round_number == round_number
        }


type SelectionProject = Project[SelectionSnapshot]
