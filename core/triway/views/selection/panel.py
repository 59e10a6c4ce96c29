"""Tables of the assessors' progress, scores and leniency adjustments."""

import math
from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd

from triway.common.errors import InputError
from triway.common.frames import concat_columns
from triway.project.selection.assessors import roster
from triway.project.selection.rounds.proposals import replay_round
from triway.project.selection.rounds.recording import get_observed_range
from triway.project.selection.snapshot import SelectionSnapshot
from triway.selection import Round
from triway.selection.panel.aggregation import DISAGREEMENT_FRACTION
from triway.selection.panel.pooling import PAIR_COLUMNS
from triway.views.audit_log import redact_if_blind
from triway.views.selection.tables import format_ratings

_CAPACITY_LABELS = {None: "No limit", 0: "Dropped out"}


def build_progress_table(state: SelectionSnapshot) -> pd.DataFrame:
    """Return each assessor's capacity and review counts for the current round."""
    assessors, counts = roster.get_assessors(state).values(), roster.count_reviews(state)
    conflict_counts = Counter(name for _, name in state.conflicts)
    columns = {
        "Assessor": [assessor.name for assessor in assessors],
        "Capacity": [_CAPACITY_LABELS.get(assessor.capacity, str(assessor.capacity)) for assessor in assessors],
        "Dealt": counts["assigned"],
        "Returned": counts["returned"],
        "Awaited": counts["pending"],
        "Not yet sent": counts["unsent"],
        "Conflicts": [conflict_counts[assessor.name] for assessor in assessors],
    }
    return pd.DataFrame(columns, counts.index)


def build_assignment_table(state: SelectionSnapshot) -> pd.DataFrame:
    """Return each deferred candidate with their finished, pending and conflicted assessors."""
    pairs = roster.get_review_pairs(state)
    parts = {
        "Marked by": pairs[pairs["returned"]],
        "Waiting for": pairs[~pairs["returned"]],
        "Conflict with": pd.DataFrame(sorted(state.conflicts), columns=PAIR_COLUMNS),
    }
    names = {header: group.groupby("candidate")["assessor"].agg(", ".join) for header, group in parts.items()}
    identities = state.get_identity_columns(state.deferred_ids, with_codes=True)
    return concat_columns(identities, pd.DataFrame(names).reindex(identities.index).astype("str"))


def find_disagreements(state: SelectionSnapshot, round_number: int, candidate_ids: pd.Index) -> pd.DataFrame:
    """Return a (candidate, criterion) mask of where assessors differ by over a third of the criterion's range."""
    criteria, reviews = state.rules.get_criteria(round_number), state.scores.get_reviews(round_number)
    scores, spans = reviews.reindex(columns=[criterion.name for criterion in criteria]).astype(float), {}
    for criterion in criteria:
        column = scores[criterion.name]
        bounds = np.array([*criterion.bounds, *get_observed_range(state, criterion), column.min(), column.max()])
        spans[criterion.name] = np.ptp(bounds[np.isfinite(bounds)]) if np.isfinite(bounds).any() else math.inf
    grouped = scores.groupby(reviews["candidate"])
    differences = (grouped.max() - grouped.min()).reindex(candidate_ids)
    return differences.gt(pd.Series(spans, dtype=float) * DISAGREEMENT_FRACTION)


def get_round_reviews(
    state: SelectionSnapshot, round_number: int, candidate_id: int | None = None
) -> tuple[pd.DataFrame, pd.DataFrame, pd.Series[str]]:
    """Return the aligned `PAIR_COLUMNS`, unadjusted scores and comments of a round, for one candidate or for all."""
    texts = {
        (comment.candidate_id, state.records.assessors[comment.assessor_id].name): redact_if_blind(state, comment.text)
        for comment in state.records.comments.values()
        if comment.round_number == round_number
    }
    reviews = state.scores.get_reviews(round_number).merge(pd.DataFrame(list(texts), columns=PAIR_COLUMNS), "outer")
    reviews = reviews if candidate_id is None else reviews[reviews["candidate"] == candidate_id]
    criteria = [criterion for criterion in state.rules.get_criteria(round_number) if criterion.name in reviews]
    scores = format_ratings(reviews[[criterion.name for criterion in criteria]], criteria)
    comments = [texts.get(pair) for pair in zip(reviews["candidate"], reviews["assessor"], strict=True)]
    return reviews[PAIR_COLUMNS], scores, pd.Series(comments, reviews.index, dtype="str")


def build_assessor_table(state: SelectionSnapshot) -> pd.DataFrame:
    """Return all reviews with the candidates' identities and the criteria on which assessors disagree."""
    parts, disputed = [], []
    for round_number in range(1, state.current_round_number + 1):
        pairs, scores, comments = get_round_reviews(state, round_number)
        if len(candidate_ids := pd.Index(pairs["candidate"], dtype=int)):
            keys = pd.DataFrame({"Round": round_number, "Assessor": pairs["assessor"]})
            parts.append(concat_columns(keys, scores, comments.to_frame("Comment")).set_axis(candidate_ids))
            mask = find_disagreements(state, round_number, candidate_ids)
            disputed += [", ".join(mask.columns[row]) for row in mask.to_numpy()]
    if not parts:
        return pd.DataFrame()
    reviews = pd.concat(parts).dropna(axis="columns", how="all")
    frames = state.get_identity_columns(reviews.index), reviews, pd.DataFrame({"Assessors far apart on": disputed})
    table = concat_columns(*(frame.reset_index(drop=True) for frame in frames))
    return table.take(np.argsort(reviews.index, kind="stable")).reset_index(drop=True)


def compute_leniency(state: SelectionSnapshot, round_number: int) -> pd.DataFrame:
    """Return each assessor's `review_count`, mean `leniency` and its `margin`. Empty if it is not identifiable."""
    pooled = state.scores.merge_reviews(round_number, replace(state.rules, pooled=True)).pooled
    if pooled is None or not pooled.is_adjusted:
        return pd.DataFrame()
    columns = {
        "review_count": state.scores.get_reviews(round_number)["assessor"].value_counts(),
        "leniency": pooled.leniency.mean(axis="columns").round(2),
        "margin": 2 * pooled.leniency_errors.mean(axis="columns").round(2),
    }
    return pd.DataFrame(columns).sort_values("leniency")


def build_leniency_table(estimates: pd.DataFrame) -> pd.DataFrame:
    """Return the `estimates` from `compute_leniency` with the headers that users see."""
    headers = {"review_count": "Reviews", "leniency": "Marks higher by", "margin": "Give or take"}
    return estimates.rename(columns=headers).reset_index(names="Assessor")


def format_pooling_status(state: SelectionSnapshot, round_number: int) -> str:
    pooled = state.scores.merge_reviews(round_number, replace(state.rules, pooled=True)).pooled
    if not state.rules.pooled:
        return "Scores are plain averages, with no allowance for harsh or generous assessors."
    if pooled is None:
        return "Once two assessors have marked, their scores allow for who is harsh and who is generous."
    if not pooled.is_adjusted:
        return "No two assessors saw the same candidate, so harshness can't be told from quality. No allowance is made."
    suffix = "" if pooled.is_connected else " Groups of assessors who share no candidate are not compared."
    return f"Scores allow for who is harsh and who is generous.{suffix}"


def build_leniency_impact_table(state: SelectionSnapshot) -> pd.DataFrame:
    """Return the candidates whom the leniency adjustment moved into or out of the available places."""
    parts = []
    for round_index, pooled in enumerate(state.rounds):
        if pooled.standard_errors is not None:
            try:
                unpooled = replay_round(state, round_index, pooled=False)
            except InputError:
                continue
            pooled_ids = _get_top_candidates(pooled)
            moved_ids = pooled_ids.symmetric_difference(_get_top_candidates(unpooled))
            moves = {"Round": pooled.number, "Moved": np.where(moved_ids.isin(pooled_ids), "In", "Out")}
            parts.append(concat_columns(state.get_identity_columns(moved_ids), pd.DataFrame(moves, moved_ids)))
    return pd.concat(parts) if parts else pd.DataFrame()


def _get_top_candidates(round_: Round) -> pd.Index:
    return round_.values.index.take(
        np.flatnonzero(round_.limits.allocate_places(round_.order[: round_.is_contending.sum()]))
    )
