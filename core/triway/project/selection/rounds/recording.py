"""Validating and recording new scores."""

from typing import Any

import numpy as np
import pandas as pd

from triway.common.errors import InputError, OutlierScoreError
from triway.common.number_format import format_significant
from triway.project.selection.rounds.proposals import invalidate_proposal
from triway.project.selection.scores.conversion import extract_scores
from triway.project.selection.scores.store import ORGANIZER, NewScores
from triway.project.selection.snapshot import SelectionProject, SelectionSnapshot
from triway.selection import Criterion, Decision, Round
from triway.selection.scoring.criteria import MIN_REFERENCE_COUNT
from triway.storage.events import Event
from triway.storage.records import Assessor, Comment, ScoreRecord, get_next_key
from triway.tables import Table


def check_scores(state: SelectionSnapshot, scores: NewScores, *, allow_outliers: bool) -> None:
    def describe_first(name: str, cells: pd.Series[float]) -> str:
        return f'"{name}" for {state.quote_labels(cells.index[:1])} is {format_significant(cells.iloc[0])}'

    for name, cells in scores.items():
        criterion = state.rules.get_criterion(name)
        if len(invalid := cells[criterion.is_out_of_range(np.asarray(cells))]):
            raise InputError(f"{describe_first(name, invalid)}, but it must be {criterion.range_description}.")
        low, high = get_observed_range(state, criterion)
        if not allow_outliers and len(outliers := cells[criterion.is_outlier(np.asarray(cells), low, high)]):
            span = f"from {format_significant(low)} to {format_significant(high)}"
            raise OutlierScoreError(f"{describe_first(name, outliers)}, but its other scores run {span}.")


def check_outliers(state: SelectionSnapshot, round_: Round) -> None:
    """Raise if a criterion first scored in `round_` has an outlier, which would distort its scale for everyone."""
    for criterion in (criterion for criterion in round_.criteria if criterion.first_round == round_.number):
        reviews = state.scores.get_reviews(round_.number).set_index("candidate")
        review_scores = reviews[criterion.name].dropna() if criterion.name in reviews else pd.Series()
        other_scores = round_.values[criterion.name].drop(review_scores.index, errors="ignore")
        scores = pd.concat([other_scores, review_scores.astype(float)])
        if (index := criterion.find_outlier(np.asarray(scores))) is not None:
            label, score = state.quote_labels(scores.index[[index]]), criterion.format_score(scores.iloc[index])
            raise OutlierScoreError(f'"{criterion.name}" for {label} is {score}, far from everyone else\'s.')


def get_observed_range(state: SelectionSnapshot, criterion: Criterion) -> tuple[float, float]:
    """Return the minimum and maximum of `criterion` in the rounds and the table, or else in the current scores."""
    observed = [round_.values[criterion.name] for round_ in state.rounds if criterion.name in round_.values]
    observed.append(extract_scores(state.table, (criterion,))[criterion.name])
    if not any(scores.count() for scores in observed):
        round_scores = state.scores.get_round_scores(state.current_round_number, state.deferred_ids, state.rules)
        current = round_scores.get(criterion.name, observed[-1])
        observed = [current] if current.count() >= MIN_REFERENCE_COUNT else []
    bounds = pd.Series([bound for scores in observed for bound in (scores.min(), scores.max())], dtype=float)
    return bounds.min(), bounds.max()


def update_scores(project: SelectionProject, scores: NewScores, assessor: str, *, allow_outliers: bool) -> NewScores:
    """Record the `scores` that differ from those stored for `assessor`, and return the previous values for undo."""
    changed, previous = {}, {}
    for criterion, values in scores.items():
        stored = project.state.scores.get_column(project.state.current_round_number, assessor, criterion, values.index)
        if (is_changed := (values != stored) & (values.notna() | stored.notna())).any():
            changed[criterion], previous[criterion] = values[is_changed], stored[is_changed]
    record_scores(project, changed, assessor, allow_outliers=allow_outliers)
    return previous


def record_scores(
    project: SelectionProject, scores: NewScores, assessor: str, *, allow_outliers: bool, table: Table | None = None
) -> None:
    """Validate, log and store `scores` from `assessor` for the current round. `table` is the file they came from."""
    state, scores = project.state, {name: cells for name, cells in scores.items() if len(cells)}
    if not scores:
        return
    candidate_ids = pd.concat(scores.values()).index
    if len(decided_ids := candidate_ids[state.standing.decisions[candidate_ids] != Decision.DEFERRED].unique()):
        raise InputError(f"Only the deferred get new scores, and {state.quote_labels(decided_ids)} is not deferred.")
    check_scores(state, scores, allow_outliers=allow_outliers)
    conflict_ids = state.get_conflict_ids(assessor)
    if len(invalid_ids := pd.concat(scores.values()).dropna().index.intersection(conflict_ids)):
        raise InputError(f"{assessor} has a conflict of interest with {state.quote_labels(invalid_ids)}.")
    details: dict[str, Any] = {"count": len(candidate_ids)}
    if len(candidate_ids) == 1:
        ((name, cells),) = scores.items()
        details = {"criterion": name, "score": cells.iloc[0]}
    with project.transaction():
        entry_id = project.log_event(
            Event.SCORED,
            {"round": state.current_round_number, "assessor": assessor, **details},
            row_id=candidate_ids[0] if candidate_ids.min() == candidate_ids.max() else None,
            source_id=project.register_file(table) if table else None,
        )
        store_scores(project, entry_id, state.current_round_number, assessor, scores)
        invalidate_proposal(project)


def store_scores(project: SelectionProject, entry_id: int, round_number: int, assessor: str, scores: NewScores) -> None:
    assessor_id = None if assessor == ORGANIZER else get_or_create_assessor_id(project, assessor)
    for key, (name, cells) in enumerate(scores.items(), get_next_key(project.state.records.scores)):
        arrays = np.array(cells.index, np.intp), np.array(cells, float)
        project.put_records(ScoreRecord(key, entry_id, round_number, assessor_id, name, *arrays))


def store_comments(project: SelectionProject, assessor: str, comments: pd.Series[str]) -> None:
    state, assessor_id = project.state, get_or_create_assessor_id(project, assessor)
    stored = {
        comment.candidate_id: comment.text
        for comment in state.records.comments.values()
        if (comment.round_number, comment.assessor_id) == (state.current_round_number, assessor_id)
    }
    rows = zip(comments.index, comments, strict=True)
    changed = [(candidate_id, text) for candidate_id, text in rows if stored.get(candidate_id) != text]
    for key, (candidate_id, text) in enumerate(changed, get_next_key(state.records.comments)):
        project.put_records(Comment(key, state.current_round_number, assessor_id, candidate_id, text))
    if changed:
        project.log_event(
            Event.COMMENTED, {"round": state.current_round_number, "assessor": assessor, "count": len(changed)}
        )


def get_or_create_assessor_id(project: SelectionProject, name: str) -> int:
    """Return the ID of the assessor called `name`, adding an assessor if the name is new."""
    if (assessor := project.state.match_assessor(name)) is None:
        project.put_records(assessor := Assessor(get_next_key(project.state.records.assessors), name))
    return assessor.assessor_id
