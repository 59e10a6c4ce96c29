"""The review queue and reviewers' actions: decide, park, annotate and undo."""

import numpy as np
import pandas as pd

from triway.common.errors import InputError
from triway.common.text_format import format_quoted_list
from triway.project.triage.normalization import match_name
from triway.project.triage.snapshot import TriageProject, TriageSnapshot
from triway.storage.events import Event
from triway.storage.records import PredictionView, Review, ReviewStage
from triway.tables import normalize_text


def get_queue(state: TriageSnapshot, stage: ReviewStage = ReviewStage.FIRST) -> pd.Index:
    """Return the row IDs of all batches that belong to `stage`, decided or not.

    The riskiest come first or, at adjudication, the most recently contested.
    """
    cases = state.batch_rows[state.batch_rows["current"] & ~state.batch_rows["erased"]]
    is_sent = cases["referred"] | cases["random_check"]
    if stage is ReviewStage.ADJUDICATION:
        return state.reviews.disagreements[state.reviews.disagreements.isin(cases.index)]
    if stage is ReviewStage.SECOND:
        is_in_stage = cases.index.isin(state.reviews.get_outcomes(ReviewStage.FIRST).index)
    else:
        is_in_stage = is_sent.to_numpy() | cases.index.isin(state.reviews.get_table(ReviewStage.FIRST).index)
    return cases["priority"].where(is_sent, -1)[is_in_stage].sort_values(ascending=False, kind="stable").index


def is_queued(state: TriageSnapshot, row_id: int) -> bool:
    """Return whether `row_id` was referred or drawn as a random check."""
    return bool(state.batch_rows["referred"].loc[row_id] or state.batch_rows["random_check"].loc[row_id])


def get_pending(state: TriageSnapshot, stage: ReviewStage = ReviewStage.FIRST) -> pd.Index:
    """Return the row IDs in the queue for `stage` that have no decision yet."""
    row_ids = get_queue(state, stage)
    return row_ids[~row_ids.isin(state.reviews.get_outcomes(stage).index)]


def find_next_case(
    state: TriageSnapshot, row_ids: pd.Index, stage: ReviewStage, after_id: int | None = None
) -> int | None:
    """Return the first of `row_ids` after `after_id` that is neither decided nor parked, wrapping around."""
    reviewed = state.reviews.get_table(stage)
    open_indices = np.flatnonzero(~row_ids.isin(reviewed.index[reviewed["outcome"].notna() | reviewed["is_parked"]]))
    if not len(open_indices):
        return None
    index = row_ids.get_indexer(pd.Index([-1 if after_id is None else after_id]))[0]
    return int(row_ids[open_indices[np.searchsorted(open_indices, index, side="right") % len(open_indices)]])


def is_first_reviewer(state: TriageSnapshot, row_ids: pd.Index, reviewer: str) -> list[bool]:
    """Return, for each of `row_ids`, whether `reviewer` made its first review."""
    first_reviews = (state.reviews.get_current(row_id, ReviewStage.FIRST) for row_id in row_ids)
    name = normalize_text(reviewer)
    return [review is not None and normalize_text(review.reviewer) == name for review in first_reviews]


def parse_outcome(state: TriageSnapshot, text: str) -> str:
    """Return the outcome that `text` spells, ignoring case and whitespace. Raise `InputError` if there is none."""
    if (outcome := match_name(text, state.outcome_names)) is None:
        raise InputError(f'"{text}" is not an outcome. They are {format_quoted_list(state.outcome_names, 30)}.')
    return outcome


def decide_case(
    project: TriageProject,
    row_id: int,
    outcome: str,
    note: str = "",
    *,
    stage: ReviewStage = ReviewStage.FIRST,
    reviewer: str = "",
) -> None:
    """Record `outcome` as a reviewer's decision on the case of `row_id`. The model's prediction is kept separately."""
    with project.transaction():
        (row_id,) = project.state.get_current_rows(pd.Index([row_id]))
        state, reviewer = project.state, reviewer or project.user
        store_decision(
            project, state, row_id, outcome, _keep_note(state, row_id, stage, reviewer, note), stage, reviewer
        )


def merge_notes(*notes: str) -> str:
    """Join `notes`, leaving out any that another of them contains."""
    notes = tuple(dict.fromkeys(note.strip() for note in notes))
    return "; ".join(note for note in notes if note and not any(note != other and note in other for other in notes))


def _keep_note(state: TriageSnapshot, row_id: int, stage: ReviewStage, author: str, note: str) -> str:
    """Return `note` with the current note of `row_id`, unless `author` is replacing their own."""
    review = state.reviews.get_current(row_id, stage)
    if review is None or (note.strip() and normalize_text(review.author) == normalize_text(author)):
        return note
    return merge_notes(review.note, note)


def store_decision(
    project: TriageProject,
    state: TriageSnapshot,
    row_id: int,
    outcome: str,
    note: str,
    stage: ReviewStage,
    reviewer: str,
) -> None:
    """Store a decision within an open transaction. Calls may share one `state`, since cases are independent."""
    outcome = outcome if outcome in state.outcome_names else parse_outcome(state, outcome)
    first_review = state.reviews.get_current(row_id, ReviewStage.FIRST)
    if stage in (ReviewStage.SECOND, ReviewStage.ADJUDICATION) and not (first_review and first_review.outcome):
        raise InputError(f"This case has no first review yet, which must come before its {stage.label.lower()}.")
    if stage is ReviewStage.SECOND and is_first_reviewer(state, pd.Index([row_id]), reviewer)[0]:
        raise InputError(f"{reviewer} made the first review of this case, so the second must be someone else's.")
    _require_no_later_review(state, row_id, stage)
    was_automatic = not is_queued(state, row_id)
    details = {"stage": stage, "reviewer": reviewer, "outcome": outcome, "was_automatic": was_automatic}
    entry_id = project.log_event(Event.DECIDED, details, row_id=row_id, note=note)
    saw_prediction = was_automatic or (row_id, reviewer) in state.reviews.prediction_views
    project.put_records(
        Review(
            entry_id, int(row_id), stage, outcome, False, saw_prediction, reviewer, note=note.strip(), author=reviewer
        )
    )


def _require_no_later_review(state: TriageSnapshot, row_id: int, stage: ReviewStage) -> None:
    """Raise `InputError` if a later stage has a decision, since a change would alter the measured agreement."""
    for review in state.reviews.list_opinions(row_id):
        if stage < review.stage < ReviewStage.EXTRA and review.outcome is not None:
            raise InputError(f"{review.reviewer} made a later review of this case, and must undo it first.")


def log_prediction_view(project: TriageProject, row_id: int) -> None:
    if not (project.read_only_reason or (row_id, project.user) in project.state.reviews.prediction_views):
        with project.transaction():
            entry_id = project.log_event(Event.PREDICTION_SHOWN, row_id=row_id)
            project.put_records(PredictionView(entry_id, int(row_id), project.user))


def park_case(project: TriageProject, row_id: int, note: str = "", *, stage: ReviewStage = ReviewStage.FIRST) -> None:
    """Mark `row_id` to be reviewed later. It stays pending."""
    if (review := project.state.reviews.get_current(row_id, stage)) and review.outcome is not None:
        raise InputError("This case is decided already. Decide it again, or undo the decision.")
    note, user = _keep_note(project.state, row_id, stage, project.user, note).strip(), project.user
    with project.transaction():
        entry_id = project.log_event(Event.PARKED, {"stage": stage}, row_id=row_id, note=note)
        project.put_records(Review(entry_id, int(row_id), stage, None, True, False, user, note=note, author=user))


def annotate_case(project: TriageProject, row_id: int, note: str, *, stage: ReviewStage = ReviewStage.FIRST) -> None:
    """Replace the note on `row_id`, leaving its decision unchanged."""
    store_note(project, project.state, row_id, note, stage, project.user)


def store_note(
    project: TriageProject, state: TriageSnapshot, row_id: int, note: str, stage: ReviewStage, author: str
) -> None:
    review = None if stage is ReviewStage.EXTRA else state.reviews.get_current(row_id, stage)
    if note.strip() != (review.note if review else ""):
        with project.transaction():
            entry_id = project.log_event(Event.NOTED, {"stage": stage}, row_id=row_id, note=note)
            review = review or Review(0, int(row_id), stage, None, False, False, author)
            project.put_records(review._replace(entry_id=entry_id, note=note.strip(), author=author))


def undo_review(project: TriageProject, stage: ReviewStage = ReviewStage.FIRST) -> int:
    """Undo the user's own latest step that is in effect at `stage`, and return its row ID."""
    reviews = project.state.reviews.get_table(stage)
    entry_ids = reviews["entry_id"][reviews["author"].map(normalize_text) == normalize_text(project.user)]
    if entry_ids.empty:
        raise InputError(f"{project.user} has nothing to undo here. Each reviewer can undo only their own steps.")
    row_id = int(entry_ids.sort_values().index[-1])
    _require_no_later_review(project.state, row_id, stage)
    with project.transaction():
        entry_id = project.log_event(Event.UNDONE, {"stage": stage}, row_id=row_id)
        project.put_records(Review(entry_id, row_id, stage, None, False, False, project.user, int(entry_ids.max())))
    return row_id
