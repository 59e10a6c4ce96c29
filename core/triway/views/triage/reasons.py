"""Text that explains why a case was decided automatically or referred."""

from itertools import compress

import pandas as pd

from triway.project.triage.batch_rows import get_case_ids
from triway.project.triage.batches import red_flags
from triway.project.triage.batches.decision_pipeline import UNCERTAINTY_REASONS
from triway.project.triage.results import Batch
from triway.project.triage.reviews.follow_up import find_standing_flags
from triway.project.triage.reviews.reviewing import is_queued, merge_notes
from triway.project.triage.snapshot import TriageSnapshot
from triway.storage.records import ReviewStage
from triway.triage.assessment import Reason
from triway.views.triage.settings import format_red_flag

REASON_LABELS = {
    Reason.NONE: "Like past cases with this outcome",
    Reason.CONFLICTING: "Conflicting evidence: it closely resembles past cases with different outcomes",
    Reason.BORDERLINE: "Borderline: it lies between groups of past cases",
    Reason.OUT_OF_DISTRIBUTION: "Unlike any past case",
    Reason.TOO_LITTLE_DATA: "Too little data: too many of its values are blank",
    Reason.NOT_RULED_OUT: "An outcome that must not be missed can't be ruled out",
    Reason.KEY_VALUE_BLANK: "Too little data: a value that the model leans on is blank",
    Reason.RED_FLAG: "Red flag",
    Reason.UNPARSED_VALUE: "One of its values was not understood",
    Reason.CHANGED: "It came before, and its values have changed",
    Reason.BATCH_HELD: "Its batch is held, as unlike the past cases",
    Reason.NO_MODEL: "There is no model yet",
    Reason.SHADOW: "Shadow mode: the model decides nothing",
    Reason.NEVER_CLEARED: "No case is cleared automatically",
    Reason.STOPPED: "Automatic clearing is stopped",
}
BLINDED_REASON = "Left to a person, or drawn as a random check"
_REVEALING_REASONS = (*UNCERTAINTY_REASONS, Reason.SHADOW, Reason.NEVER_CLEARED, Reason.STOPPED)
"""Reasons that would reveal a random check or the model's prediction."""


def format_reasons(batch: Batch, row_ids: pd.Index, *, for_reviewers: bool = False) -> pd.Series[str]:
    """Return the reason for each of `row_ids` in `batch`. `for_reviewers` blinds those that could bias a review."""
    results = batch.results.loc[row_ids]
    codes = results["reason"].where(results["referred"], int(Reason.NONE))
    texts = codes.map(REASON_LABELS).astype("str")
    if len(matching_ids := row_ids[codes == Reason.RED_FLAG]):
        flags = batch.metadata.red_flags
        names = [format_red_flag(flag) + ("" if flag.column in batch.frame else " can't be checked") for flag in flags]
        raised_masks = red_flags.evaluate_red_flags(flags, batch.frame.loc[matching_ids])
        texts[matching_ids] += [": " + "; ".join(compress(names, mask)) for mask in raised_masks]
    if for_reviewers:
        texts = texts.mask(codes.isin(_REVEALING_REASONS) | results["random_check"], BLINDED_REASON)
    for column, is_unseen in batch.unseen_mask.loc[row_ids].items():
        values = batch.frame[column].loc[row_ids[is_unseen]].fillna("").astype("str")
        texts[values.index] += f'. Few or no past cases had {column} "' + values + '"'
    return texts


def format_review_reason(state: TriageSnapshot, row_id: int, stage: ReviewStage) -> str:
    """Explain why `row_id` is up for review. Earlier reviewers' decisions are shown only at adjudication."""
    text = format_reasons(state.get_row_batch(row_id), pd.Index([row_id]), for_reviewers=True).iloc[0] + "."
    if not is_queued(state, row_id):
        outcome = state.setup.resolve_outcome(state.batch_rows["predicted_class"].loc[row_id])
        text = f"Decided automatically: {outcome}. You can override it."
    for review in state.reviews.list_opinions(row_id) if stage is ReviewStage.ADJUDICATION else ():
        if review != state.reviews.get_current(row_id, stage):
            text += f" {review.reviewer} said {review.outcome or 'nothing yet'}" + (
                f" ({review.note})." if review.note else "."
            )
    return text + format_earlier_revisions(state, pd.Index([row_id]), stage).item()


def collect_review_notes(state: TriageSnapshot, row_ids: pd.Index, *, earlier_only: bool = False) -> pd.Series[str]:
    """Join all reviewers' notes on the case of each of `row_ids` or, if `earlier_only`, on its superseded rows."""
    notes = state.reviews.opinions.query("note != ''")["note"]
    if earlier_only:
        notes = notes[~notes.index.isin(state.cases.index)]
    by_case = notes.groupby(get_case_ids(notes.index, state.batch_rows).to_numpy()).agg(lambda part: merge_notes(*part))
    return get_case_ids(row_ids, state.batch_rows).map(by_case).astype("str").fillna("")


def format_earlier_revisions(state: TriageSnapshot, row_ids: pd.Index, stage: ReviewStage) -> pd.Series[str]:
    """Return, for each of `row_ids`, the flag and the notes that its case had before its values changed."""
    rows, texts = state.batch_rows.loc[row_ids], pd.Series("", row_ids, dtype="str")
    if stage is ReviewStage.SECOND or (rows["case_id"] == row_ids).all():
        return texts
    is_flagged = rows["case_id"].map(find_standing_flags(state)["flagged_row_id"]) < row_ids
    notes = collect_review_notes(state, row_ids, earlier_only=True)
    return texts.mask(is_flagged, " It was flagged on its earlier values.") + (" Noted then: " + notes).where(
        notes != "", ""
    )
