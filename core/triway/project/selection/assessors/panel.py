"""Actions that add assessors, assign candidates to them, and reassign after a conflict or a dropout."""

from collections.abc import Collection, Mapping, Set
from typing import Any

import numpy as np
import pandas as pd

from triway.common.errors import InputError
from triway.project.selection.assessors.roster import (
    build_roster,
    find_assessor,
    get_candidate_assessors,
    get_review_pairs,
)
from triway.project.selection.rounds.identity_questions import find_spelling_questions, require_answers
from triway.project.selection.rounds.proposals import invalidate_proposal, require_proposal
from triway.project.selection.rounds.recording import get_or_create_assessor_id, record_scores
from triway.project.selection.snapshot import SelectionProject, SelectionSnapshot
from triway.selection import Decision
from triway.selection.panel import assignment
from triway.selection.panel.second_opinions import assign_second_opinions
from triway.storage.events import Event
from triway.storage.records import (
    Assignment,
    Conflict,
    DistinctPeople,
    ManualAssignment,
    PanelMember,
    RandomAssignment,
    get_next_key,
)

MAX_MANUAL_FRACTION = 0.1
"""Above this fraction of manually chosen pairs, an assessor's candidates no longer count as a random sample."""
_NO_IDS = np.empty(0, np.intp)


def set_assessors(project: SelectionProject, capacities: Mapping[str, int | None]) -> None:
    """Add or update assessors. `capacities` maps each name to its maximum reviews per round, or None for no limit."""
    capacities = {" ".join(name.split()): limit for name, limit in capacities.items() if name.strip()}
    if not capacities or any(limit is not None and limit < 0 for limit in capacities.values()):
        raise InputError("Give each assessor's name, and a capacity of 0 or more if they have one.")
    with project.transaction():
        for name, capacity in capacities.items():
            assessor_id = get_or_create_assessor_id(project, name)
            project.put_records(assessor := project.state.records.assessors[assessor_id]._replace(capacity=capacity))
            project.put_records(PanelMember(assessor.assessor_id))
            project.log_event(Event.ASSESSOR_SET, {"assessor": assessor.name, "capacity": capacity})


def assign_candidates(project: SelectionProject, review_count: int) -> pd.Series[int]:
    """Assign reviews until each deferred candidate has `review_count`. Return the shortfall by candidate ID."""
    state = project.state
    state.require_unfinished()
    require_answers(state, find_spelling_questions(state))
    roster = build_roster(state)
    if roster.assessors.empty:
        raise InputError("Add the assessors first.")
    result = assignment.assign_reviews(roster, review_count)
    with project.transaction():
        entry_id = _add_pairs(project, Event.REVIEWS_ASSIGNED, result, {"each": review_count})
        if not roster.pairs and roster.allows_random_sampling:
            assessor_ids = np.array(list(state.records.assessors), np.intp)
            project.put_records(RandomAssignment(entry_id, state.current_round_number, assessor_ids))
    return result.shortfall


def request_second_opinions(project: SelectionProject, count: int | None = None) -> None:
    """Assign one more review for each borderline candidate, or for the `count` most informative ones."""
    result = assign_second_opinions(require_proposal(project.state), build_roster(project.state), count)
    if result.pairs.empty:
        raise InputError("No further review would help: nobody is too close to call, or no assessor is free for them.")
    with project.transaction():
        _add_pairs(project, Event.SECOND_OPINIONS_REQUESTED, result)


def assign_manually(project: SelectionProject, candidate_id: int, name: str, *, is_assigned: bool) -> None:
    """Assign `candidate_id` to assessor `name`, or remove that assignment if `is_assigned` is False."""
    state, assessor = project.state, find_assessor(project.state, name)
    round_number, label = state.current_round_number, state.quote_labels([candidate_id])
    if state.get_decision(candidate_id) is not Decision.DEFERRED:
        raise InputError(f"{label} is not deferred, so is not reviewed in round {round_number}.")
    if is_assigned and (candidate_id, assessor.name) in state.conflicts:
        raise InputError(f"{assessor.name} has a conflict of interest with {label}.")
    if not is_assigned and _filter_pairs(state, assessor.name, [candidate_id])["returned"].any():
        raise InputError(f"{assessor.name} has marked {label} already. Delete those marks first.")
    with project.transaction():
        details = {"round": round_number, "assessor": assessor.name, "reviews": is_assigned}
        entry_id = project.log_event(Event.MANUALLY_ASSIGNED, details, row_id=candidate_id)
        update_assignment(project, assessor.name, add=[candidate_id], remove=[] if is_assigned else [candidate_id])
        project.put_records(ManualAssignment(entry_id, round_number))
        records = project.state.records
        manual_count = sum(record.round_number == round_number for record in records.manual_assignments.values())
        is_random = any(record.round_number == round_number for record in records.random_assignments.values())
        if is_random and manual_count > MAX_MANUAL_FRACTION * len(get_review_pairs(state)):
            project.put_records(RandomAssignment(entry_id, round_number, _NO_IDS))
            invalidate_proposal(project)


def _filter_pairs(state: SelectionSnapshot, name: str, candidate_ids: Collection[int]) -> pd.DataFrame:
    pairs = get_review_pairs(state)
    return pairs[(pairs["assessor"] == name) & pairs["candidate"].isin(candidate_ids)]


def declare_conflicts(project: SelectionProject, name: str, candidate_ids: Collection[int]) -> None:
    """Record conflicts between assessor `name` and `candidate_ids`, clear this round's scores, and reassign."""
    declared, assessor = project.state.declared_conflicts, find_assessor(project.state, name)
    new_ids = [int(row_id) for row_id in dict.fromkeys(candidate_ids) if (row_id, assessor.name) not in declared]
    with project.transaction():
        for candidate_id in new_ids:
            entry_id = project.log_event(Event.CONFLICT_DECLARED, {"assessor": assessor.name}, row_id=candidate_id)
            project.put_records(Conflict(entry_id, assessor.assessor_id, candidate_id))
        remove_reviews(project, assessor.name, new_ids)


def remove_reviews(project: SelectionProject, name: str, candidate_ids: Collection[int]) -> None:
    """Clear this round's scores of `candidate_ids` from assessor `name`, and assign those reviews to others."""
    state = project.state
    assigned_ids = _filter_pairs(state, name, candidate_ids)["candidate"]
    scores = state.scores.get_sheet(state.current_round_number, name, pd.Index(assigned_ids), state.rules)
    blanks = {str(criterion): cells.dropna() * np.nan for criterion, cells in scores.items()}
    record_scores(project, blanks, name, allow_outliers=True)
    _reassign_candidates(project, name, assigned_ids)


def store_distinct_people(project: SelectionProject, names: Collection[str], candidate_ids: Collection[int]) -> None:
    """Store and log the user's answer that the assessors `names` and `candidate_ids` are not one person."""
    assessor_ids = np.array([get_or_create_assessor_id(project, name) for name in names], np.intp)
    row_ids: Collection[int | None] = candidate_ids or [None]
    for row_id in row_ids:
        entry_id = project.log_event(Event.KEPT_DISTINCT, {"assessors": list(names)}, row_id=row_id)
    project.put_records(DistinctPeople(entry_id, assessor_ids, np.array(candidate_ids, np.intp)))


def set_candidate_assessors(
    project: SelectionProject, candidate_id: int, assigned: Set[str], conflicted: Set[str]
) -> None:
    """Set the `assigned` and `conflicted` assessors of `candidate_id`. A conflict takes precedence."""
    old_assigned, old_conflicted = get_candidate_assessors(project.state, candidate_id)
    with project.transaction():
        for name in sorted(old_conflicted - conflicted):
            _clear_conflict(project, name, candidate_id)
        for name in sorted((assigned ^ old_assigned) - conflicted):
            assign_manually(project, candidate_id, name, is_assigned=name in assigned)
        for name in sorted(conflicted - old_conflicted):
            declare_conflicts(project, name, [candidate_id])


def _clear_conflict(project: SelectionProject, name: str, candidate_id: int) -> None:
    state, assessor = project.state, find_assessor(project.state, name)
    with project.transaction():
        for conflict in state.records.conflicts.values():
            if (conflict.assessor_id, conflict.candidate_id) == (assessor.assessor_id, candidate_id):
                project.log_event(Event.CONFLICT_CLEARED, {"assessor": assessor.name}, row_id=candidate_id)
                project.remove_records(conflict)
        if candidate_id in state.find_namesakes(assessor.name):
            store_distinct_people(project, [assessor.name], [candidate_id])


def deactivate_assessor(project: SelectionProject, name: str) -> None:
    """Set the capacity of assessor `name` to 0 and reassign their pending reviews. Their scores are kept."""
    assessor = find_assessor(project.state, name)
    pending_ids = get_review_pairs(project.state).query("assessor == @assessor.name and not returned")["candidate"]
    with project.transaction():
        project.log_event(Event.DROPPED_OUT, {"assessor": assessor.name})
        project.put_records(assessor._replace(capacity=0))
        _reassign_candidates(project, assessor.name, pending_ids)


def _reassign_candidates(project: SelectionProject, name: str, candidate_ids: pd.Series[int]) -> None:
    if len(candidate_ids):
        update_assignment(project, name, remove=candidate_ids)
        roster = build_roster(project.state)
        result = assignment.assign_extra_reviews(roster, roster.candidates.get_indexer(pd.Index(candidate_ids)))
        _add_pairs(project, Event.REVIEWS_REASSIGNED, result)


def _add_pairs(
    project: SelectionProject, event: Event, result: assignment.Assignment, details: Mapping[str, Any] = frozendict()
) -> int:
    for name, pairs in result.pairs.groupby("assessor"):
        update_assignment(project, str(name), add=pairs["candidate"])
    counts = {"reviews": len(result.pairs), "short": int(result.shortfall.sum())}
    return project.log_event(event, {"round": project.state.current_round_number, **counts, **details})


def update_assignment(
    project: SelectionProject,
    name: str,
    add: Collection[int] = (),
    remove: Collection[int] = (),
    *,
    is_sent: bool = False,
) -> None:
    """Apply `add`, then `remove`, to the candidates of assessor `name`. `is_sent` marks them all as exported."""
    key = project.state.current_round_number, get_or_create_assessor_id(project, name)
    assignments = project.state.records.assignments
    matches = (record for record in assignments.values() if (record.round_number, record.assessor_id) == key)
    current = next(matches, None) or Assignment(get_next_key(assignments), *key, _NO_IDS, _NO_IDS)
    candidate_ids = np.setdiff1d(np.union1d(current.candidate_ids, np.array(list(add), np.intp)), list(remove))
    sent_ids = candidate_ids if is_sent else np.intersect1d(current.sent_ids, candidate_ids)
    project.put_records(current._replace(candidate_ids=candidate_ids, sent_ids=sent_ids))
