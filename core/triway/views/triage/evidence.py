"""The evidence shown to a reviewer about a case, on its card and on review sheets."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from triway.common.frames import concat_columns
from triway.common.number_format import format_significant
from triway.common.text_format import format_list
from triway.project.triage.arrival_dates import find_date_column, get_arrival_dates
from triway.project.triage.batches import red_flags
from triway.project.triage.normalization import normalize_features
from triway.project.triage.results import Batch, ModelVersion
from triway.project.triage.snapshot import TriageSnapshot
from triway.storage.metadata import ModelMetadata
from triway.triage.profiles import ColumnProfile
from triway.views.triage.notes import format_word_evidence, highlight_notes
lazy from triway.triage.predictor import nearest
lazy from triway.triage.predictor.notes import WeightedSpan

MAX_SIMILAR_CASES, MAX_SIMILAR_ON_CARD = 5, 3
MAX_EARLIER_CASES = 3
MIN_NOTE_LENGTH = 40
"""The length in characters from which a cell is displayed as a note."""


@dataclass(frozen=True)
class ValueScale:
    """A numeric `value` with the typical range of each class."""

    value: float
    ranges: list[tuple[float, float] | None]


@dataclass(frozen=True)
class CaseCard:
    """The content of a case's card. Only `prediction`, `word_evidence` and `contributions` could bias a reviewer."""

    details: str
    notes_html: str
    """The free text, with influential words highlighted regardless of their direction."""
    values: pd.DataFrame
    """One row per feature, in table order, with a column for this case and for each of the most similar past cases."""
    scales: list[ValueScale | None]
    class_labels: list[str]
    """The label of each range in a `ValueScale`."""
    similar_cases: pd.DataFrame
    summary: str
    prediction: str
    word_evidence: str
    contributions: pd.Series[float]


class CaseLookup:
    """Finds similar and earlier cases, caching embeddings and patient IDs between cards."""

    def __init__(self, state: TriageSnapshot) -> None:
        self._state = state
        self._cache: dict[int, tuple[pd.DataFrame, np.ndarray]] = {}

    def find_similar(self, version: ModelVersion | None, rows: pd.DataFrame) -> list[pd.DataFrame]:
        """Return, for each of `rows`, its nearest neighbors among the training cases of `version`."""
        if version is None or not len(version.training.row_ids):
            return [pd.DataFrame()] * len(rows)
        if version.number not in self._cache:
            state, class_names = self._state, np.array(self._state.get_class_names(version), dtype=object)
            outcomes = pd.Series(class_names[version.training.true_class], version.training.row_ids)
            past = state.get_values(outcomes.index, version.columns).dropna(how="all")  # Drops the erased rows.
            labels = pd.DataFrame({"Past case": state.get_labels(past.index), "Outcome": outcomes.loc[past.index]})
            self._cache[version.number] = concat_columns(labels, past), version.model.embed(normalize_features(past))
        past, embeddings = self._cache[version.number]
        queries = version.model.embed(normalize_features(rows))
        return [past.iloc[nearest(query, embeddings, MAX_SIMILAR_CASES)] for query in queries]

    @cached_property
    def _patient_ids(self) -> pd.Series:
        state, column = self._state, self._state.setup.patient
        if not column:
            return pd.Series(dtype=float)
        row_ids = state.cases.index.append(state.past_table.frame.index) if state.past_table else state.cases.index
        return normalize_features(state.get_values(row_ids, [column]))[column].dropna()

    def format_earlier_cases(self, state: TriageSnapshot, row_id: int) -> str:
        """List the earlier cases of the patient in `row_id`, and the earlier revisions of this case."""
        patient_ids, revision_ids = self._patient_ids, pd.Index(find_earlier_revisions(state, row_id), dtype=int)
        earlier_ids = patient_ids.index[patient_ids == patient_ids.get(row_id, np.nan)].union(revision_ids)
        if not len(earlier_ids := earlier_ids[earlier_ids < row_id].sort_values(ascending=False)):
            return ""
        column = find_date_column(state)
        past_dates = state.get_values(earlier_ids, [column])[column] if column else pd.NaT
        dates = get_arrival_dates(state).reindex(earlier_ids).fillna(past_dates)
        past_values = state.get_values(earlier_ids.difference(state.batch_rows.index), [state.setup.outcome])
        true_outcomes = state.get_true_outcomes(earlier_ids).fillna(state.setup.get_outcomes(past_values))
        reviewed = "reviewed as " + state.reviews.confirmed.reindex(earlier_ids)
        outcomes, labels = true_outcomes.fillna(reviewed).fillna("outcome not known"), state.get_labels(earlier_ids)
        items = [
            f"{labels[earlier_id]} ({', '.join(filter(None, [format_cell(dates[earlier_id]), outcomes[earlier_id]]))})"
            for earlier_id in earlier_ids
        ]
        return format_list(items, MAX_EARLIER_CASES)


def find_earlier_revisions(state: TriageSnapshot, row_id: int) -> list[int]:
    rows = state.batch_rows
    rows = rows[(rows["case_id"] == rows["case_id"].loc[row_id]) & ~rows["excluded"]]
    return [int(other_id) for other_id in rows.drop_duplicates("revision_id").index if other_id < row_id]


def format_cell(cell: Any) -> str:
    if pd.isna(cell):
        return ""
    if isinstance(cell, pd.Timestamp):
        return f"{cell.day} {cell:%b %Y}"
    return format_significant(cell) if isinstance(cell, float) else str(cell)


def get_model_metadata(state: TriageSnapshot, batch: Batch) -> ModelMetadata:
    return batch.version.metadata if batch.version else state.active_model_metadata


def get_display_columns(state: TriageSnapshot, batch: Batch, row_ids: pd.Index) -> pd.DataFrame:
    """Return the columns of `batch` that are neither features nor the outcome, for `row_ids`."""
    hidden = set(map(batch.metadata.headers.get, (*get_model_metadata(state, batch).columns, state.setup.outcome)))
    names = [name for name in batch.table.frame if name not in hidden and name != state.setup.outcome]
    return concat_columns(batch.table.identities.iloc[:, 1:].loc[row_ids], batch.table.frame.loc[row_ids, names])


def label_unusual_values(batch: Batch, metadata: ModelMetadata, rows: pd.DataFrame) -> pd.DataFrame:
    """Return a label such as "High" or "Rare" for each unusual value in `rows`, and "" for the others."""
    columns = {name: _label_column(metadata.profiles[name], rows[name]) for name in metadata.columns}
    labels = pd.DataFrame(columns, rows.index)
    for name, is_unseen in batch.unseen_mask.loc[rows.index].items():
        labels.loc[is_unseen, name] = "Rare"
    flags = [flag for flag in batch.metadata.red_flags if flag.column in labels]
    for flag, is_raised in zip(flags, red_flags.evaluate_red_flags(flags, rows).T, strict=True):
        labels.loc[is_raised, flag.column] = "Red flag"
    return labels


def _label_column(profile: ColumnProfile, values: pd.Series) -> np.ndarray:
    conditions = {"Blank": values.isna()}
    ranges = _get_typical_ranges(profile) if values.dtype.kind == "f" else []
    if bounds := [bound for interval in ranges if interval for bound in interval]:
        low, high = min(bounds), max(bounds)
        margin = 2 * (high - low) or np.inf
        conditions |= {"Very high": values > high + margin, "Very low": values < low - margin}
        conditions |= {"High": values > high, "Low": values < low}
    return np.select([mask.to_numpy() for mask in conditions.values()], list(conditions), "")


def _get_typical_ranges(profile: ColumnProfile) -> list[tuple[float, float] | None]:
    return [profile.get_class_range(class_index) for class_index in range(len(profile.class_summaries))]


def get_class_labels(state: TriageSnapshot, metadata: ModelMetadata) -> list[str]:
    return list(map(state.setup.resolve_outcome, metadata.classes)) if any(metadata.class_counts) else ["All cases"]


def format_typical_values(profile: ColumnProfile, class_labels: list[str]) -> str:
    pairs = zip(class_labels, profile.class_summaries, strict=True)
    return "; ".join(f"{label}: {profile.format_summary(typical)}" for label, typical in pairs)


def format_outcome_counts(similar_cases: pd.DataFrame) -> str:
    counts = Counter(similar_cases.get("Outcome", ()))
    return format_list([f"{count} {outcome}" for outcome, count in counts.most_common()])


def build_case_card(state: TriageSnapshot, row_id: int, lookup: CaseLookup) -> CaseCard:
    batch, row_ids = state.get_row_batch(row_id), pd.Index([row_id])
    metadata, version = get_model_metadata(state, batch), batch.version
    columns, class_labels = list(metadata.columns), get_class_labels(state, metadata)
    row = batch.frame.loc[row_ids].reindex(columns=columns)
    case_values, labels = row.astype(object).iloc[0], label_unusual_values(batch, metadata, row).iloc[0]
    texts = case_values.map(format_cell)
    if revision_ids := find_earlier_revisions(state, row_id):
        previous = state.get_values(pd.Index(revision_ids[-1:]), columns).astype(object).iloc[0].map(format_cell)
        changes = (labels + ", was " + previous.replace("", "blank")).str.removeprefix(", ")
        labels = labels.mask(previous != texts, changes)
    values = {
        "Column": columns,
        "This case": texts,
        "Unusual": pd.Categorical(labels),
        "Usual range": [format_typical_values(metadata.profiles[name], class_labels) for name in columns],
    }
    (similar,) = lookup.find_similar(version, row)
    for label, outcome, *cells in similar.head(MAX_SIMILAR_ON_CARD).itertuples(index=False):
        values[f"{label}\n{outcome}"] = list(map(format_cell, cells))
    scales = [
        ValueScale(case_values[name], ranges)
        if row[name].dtype.kind == "f" and any(ranges := _get_typical_ranges(metadata.profiles[name]))
        else None
        for name in columns
    ]
    display_values = get_display_columns(state, batch, row_ids).iloc[0]
    display_texts = {name: format_cell(cell) for name, cell in display_values.items()}
    notes = {name: texts[name] for name in columns if metadata.profiles[name].is_note and texts[name]}
    long_texts = {str(name): text for name, text in display_texts.items() if len(text) >= MIN_NOTE_LENGTH}
    details = [f"{name}: {text}" for name, text in display_texts.items() if 0 < len(text) < MIN_NOTE_LENGTH]
    sentences = {
        "Earlier": lookup.format_earlier_cases(state, row_id),
        "Most similar past cases": format_outcome_counts(similar),
    }
    word_spans: dict[str, list[WeightedSpan]] = {}
    prediction, contributions = "There was no model when this case arrived.", pd.Series(dtype=float)
    if version:
        class_index, probability = (batch.results[name].loc[row_id] for name in ("predicted_class", "probability"))
        prediction = f"{class_labels[class_index]}, with a {min(probability, 0.99):.0%} chance"
        features = normalize_features(row).assign(**{name: row[name] for name in notes})
        explanation = version.model.explain(features, int(class_index))
        contributions, word_spans = explanation.influence, explanation.words
    is_in_table = [name not in notes or bool(labels[name]) for name in columns]
    return CaseCard(
        details="   ·   ".join(details),
        notes_html=highlight_notes(notes | long_texts, word_spans),
        values=pd.DataFrame(values, case_values.index)[is_in_table].reset_index(drop=True),
        scales=list(compress(scales, is_in_table)),
        class_labels=class_labels,
        similar_cases=similar,
        summary=" ".join(f"{name}: {text}." for name, text in sentences.items() if text),
        prediction=prediction,
        word_evidence=format_word_evidence(notes, word_spans),
        contributions=contributions,
    )
