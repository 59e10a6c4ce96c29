"""The evidence for many cases, as the rows of a review sheet."""

import pandas as pd

from triway.common.frames import concat_columns
from triway.project.triage.results import Batch
from triway.project.triage.reviews.review_sheets import BATCH_HEADER
from triway.project.triage.snapshot import TriageSnapshot
from triway.storage.records import ReviewStage
from triway.views.triage import evidence
from triway.views.triage.reasons import format_earlier_revisions, format_reasons

REASON_HEADER = "Why it needs review"
MAX_LOOKUP_COUNT = 1000
"""Earlier and similar cases are looked up one case at a time, so only for this many of the riskiest."""


def build_sheet_columns(state: TriageSnapshot, row_ids: pd.Index, stage: ReviewStage) -> pd.DataFrame:
    lookup, lookup_ids = evidence.CaseLookup(state), row_ids[:MAX_LOOKUP_COUNT]
    parts = [
        _build_batch_columns(state, state.get_row_batch(group.index[0]), group.index, lookup, lookup_ids)
        for _, group in state.batch_rows.loc[row_ids].groupby("batch")
    ]
    table, history = pd.concat(parts).loc[row_ids], format_earlier_revisions(state, row_ids, stage)
    table[REASON_HEADER] += ("." + history).where(history != "", "")
    return table


def _build_batch_columns(
    state: TriageSnapshot, batch: Batch, row_ids: pd.Index, lookup: evidence.CaseLookup, lookup_ids: pd.Index
) -> pd.DataFrame:
    metadata, subset_ids = evidence.get_model_metadata(state, batch), row_ids.intersection(lookup_ids)
    values = batch.frame.loc[row_ids].reindex(columns=list(metadata.columns))
    class_labels = evidence.get_class_labels(state, metadata)
    unusual = pd.Series("", row_ids, dtype="str")
    for name, labels in evidence.label_unusual_values(batch, metadata, values).items():
        typical = evidence.format_typical_values(metadata.profiles[str(name)], class_labels)
        unusual += (f"{name}: " + labels.str.lower() + f" ({typical}). ").where(labels != "", "")
    similar = lookup.find_similar(batch.version, values.loc[subset_ids]) if len(subset_ids) else []
    earlier = [lookup.format_earlier_cases(state, row_id) for row_id in subset_ids]
    leading = {BATCH_HEADER: batch.number, REASON_HEADER: format_reasons(batch, row_ids, for_reviewers=True)}
    evidence_columns = {
        "Unusual": unusual.str.strip(),
        "Earlier cases": pd.Series(earlier, subset_ids, dtype="str"),
        "Most similar past cases": pd.Series(map(evidence.format_outcome_counts, similar), subset_ids, dtype="str"),
    }
    display_columns = evidence.get_display_columns(state, batch, row_ids)
    return concat_columns(pd.DataFrame(leading), display_columns, pd.DataFrame(evidence_columns, row_ids), values)
