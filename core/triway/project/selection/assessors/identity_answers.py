"""Actions that answer an `IdentityQuestion`."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from triway.common.errors import InputError
from triway.common.text_format import format_quoted_list
from triway.project.selection.assessors import panel
from triway.project.selection.rounds import identity_questions
from triway.project.selection.rounds.candidates import withdraw_candidate
from triway.project.selection.rounds.identity_questions import IdentityQuestion
from triway.project.selection.rounds.proposals import invalidate_proposal, recompute_proposal
from triway.project.selection.rounds.recording import get_or_create_assessor_id
from triway.project.selection.snapshot import SelectionProject, SelectionSnapshot
from triway.selection import Decision
from triway.storage.events import Event
from triway.storage.records import Assessor, AssessorAlias, Assignment, DuplicateEntry, PanelMember


def parse_question(state: SelectionSnapshot, labels: Sequence[str]) -> IdentityQuestion:
    """Return the question about `labels`: candidates' IDs, two assessors' names, or a name and then an ID."""
    matches = state.match_candidates(pd.Series(labels, dtype="str"), codes_first=state.setup.is_blind)
    if not matches.hasnans and matches.nunique() > 1:
        return IdentityQuestion((), tuple(matches.astype(int).unique().tolist()))
    names = tuple(assessor.name if (assessor := state.match_assessor(label)) else label for label in labels)
    if len(labels) == 2:
        if matches.notna().iloc[1] and (
            state.match_assessor(labels[0]) or matches[1] in state.find_namesakes(names[0])
        ):
            return IdentityQuestion(names[:1], (int(matches[1]),))
        pairs = [set(question.assessors) for question in identity_questions.find_spelling_questions(state, names)]
        if set(names) in pairs or all(map(state.match_assessor, names)):
            return IdentityQuestion(names)
    raise InputError(
        f"{format_quoted_list(labels)} must be candidates' IDs, two assessors' names, or an assessor's name and an ID."
    )


def record_same_person(project: SelectionProject, question: IdentityQuestion) -> None:
    """Withdraw all but the first of duplicate candidates, merge two assessors, or declare a namesake's conflict."""
    assessors, candidate_ids, _ = question
    with project.transaction():
        had_proposal = project.state.proposal is not None
        assessor_ids = [get_or_create_assessor_id(project, name) for name in assessors]
        if not assessors:
            project.remove_records(*filter(None, [project.state.records.duplicate_entries.get(candidate_ids[0])]))
            for candidate_id in candidate_ids[1:]:
                project.log_event(Event.DUPLICATE_FOUND, row_id=candidate_id)
                project.put_records(DuplicateEntry(candidate_id, candidate_ids[0]))
                if project.state.get_decision(candidate_id) is not Decision.WITHDRAWN:
                    withdraw_candidate(project, candidate_id)
        elif candidate_ids:
            panel.declare_conflicts(project, assessors[0], candidate_ids)
        elif len(set(assessor_ids)) > 1:
            _merge_assessors(project, *(project.state.records.assessors[key] for key in assessor_ids))
        if had_proposal and project.state.proposal is None:
            recompute_proposal(project)


def record_different_people(project: SelectionProject, question: IdentityQuestion) -> None:
    with project.transaction():
        panel.store_distinct_people(project, question.assessors, question.candidate_ids)
        entries = project.state.records.duplicate_entries.values()
        project.remove_records(*(entry for entry in entries if set(entry) <= set(question.candidate_ids)))


def keep_duplicates(project: SelectionProject) -> None:
    """Record that every likely duplicate is an application of its own, as when one person may enter twice."""
    with project.transaction():
        for question in identity_questions.find_duplicate_questions(project.state):
            record_different_people(project, question)


def _merge_assessors(project: SelectionProject, kept: Assessor, merged: Assessor) -> None:
    """Move the records of `merged` to `kept`, and then clear the scores that either one's conflicts rule out."""
    state, records = project.state, project.state.records
    confirmed_names = identity_questions.get_confirmed_assessors(state)
    if merged.name in confirmed_names:
        kept, merged = merged, kept
    if merged.name in confirmed_names:
        raise InputError(f"Confirmed rounds have scores from both {kept.name} and {merged.name}. Reopen them first.")
    reviews = state.scores.get_reviews(state.current_round_number)
    scored_ids = reviews.loc[reviews["assessor"].isin([kept.name, merged.name]), "candidate"]
    if len(repeated_ids := scored_ids[scored_ids.duplicated()]):
        raise InputError(
            f"Both {kept.name} and {merged.name} have scored {state.quote_labels(repeated_ids)}. "
            "Delete the scores of one of them first."
        )
    entry_id = project.log_event(Event.ASSESSORS_MERGED, {"assessor": kept.name, "alias": merged.name})
    project.put_records(AssessorAlias(entry_id, kept.assessor_id, merged.name))
    project.remove_records(merged)
    old_id, new_id = merged.assessor_id, kept.assessor_id
    for table in (records.scores, records.comments, records.conflicts, records.messages, records.assessor_aliases):
        project.put_records(*(row._replace(assessor_id=new_id) for row in table.values() if row.assessor_id == old_id))
    for sets in (records.random_assignments, records.distinct_people):
        for row in (row for row in sets.values() if old_id in row.assessor_ids):
            project.put_records(
                row._replace(assessor_ids=np.where(row.assessor_ids == old_id, new_id, row.assessor_ids))
            )
    if old_id in records.panel_members:
        project.remove_records(PanelMember(old_id))
        project.put_records(PanelMember(new_id))
    kept_assignments = {row.round_number: row for row in records.assignments.values() if row.assessor_id == new_id}
    for moved in (row for row in records.assignments.values() if row.assessor_id == old_id):
        target = kept_assignments.get(moved.round_number, moved)
        arrays = np.union1d(target.candidate_ids, moved.candidate_ids), np.union1d(target.sent_ids, moved.sent_ids)
        project.remove_records(moved)
        project.put_records(Assignment(target.key, moved.round_number, new_id, *arrays))
    invalidate_proposal(project)
    conflict_ids = [candidate_id for candidate_id, name in project.state.declared_conflicts if name == kept.name]
    panel.remove_reviews(project, kept.name, conflict_ids)
