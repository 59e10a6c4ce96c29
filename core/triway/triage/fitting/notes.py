"""Fitting of a TF-IDF logistic regression to a free-text column."""

import warnings
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression

from triway.common.arrays import FloatArray, IndexArray
from triway.common.progress import Progress, iterate_with_progress, scale_progress
from triway.triage.fitting.redaction import redact_notes
from triway.triage.fitting.sample import make_fold_masks
from triway.triage.predictor.notes import Vocabulary, extract_terms, hash_terms, iter_terms, to_strings

MIN_TERM_GROUP_COUNT = 5
"""A term is kept only if it occurs in the notes of at least this many people."""
_MAX_SAMPLED_NOTES = 10_000
_MAX_TERM_COUNT = 50_000
_FOLD_COUNT = 5
_SMOOTHING, _PENALTY = 4.0, 1.5
_MIN_Z_SCORE = 2.5
"""The minimum correlation between held-out scores and the outcome, in standard errors."""


class FittedNote(NamedTuple):
    vocabulary: Vocabulary
    """The mean of the fold models."""
    scores: FloatArray
    """Each row's score from the fold model that saw neither the row nor its group."""


def fit_note(
    cells: pd.Series, names: pd.DataFrame, labels: IndexArray, groups: IndexArray, score_std: float, progress: Progress
) -> FittedNote | None:
    """Fit `cells`, giving scores with mean 0 and deviation `score_std`. Return None if no better than chance."""
    notes, rng = to_strings(cells), np.random.default_rng(0)
    terms = _select_terms(notes, names, groups, rng)
    if not terms:
        return None
    vectorizer = TfidfVectorizer(analyzer=extract_terms, vocabulary=terms, binary=True)
    tfidf = vectorizer.fit_transform(note for note, _ in iterate_with_progress(scale_progress(progress, 0, 0.5), notes))
    one_hot = np.eye(labels.max() + 1)[labels][:, int(labels.max() == 1) :]
    folds = make_fold_masks(labels, groups, _FOLD_COUNT, rng)
    weights, scores = np.zeros((len(terms), one_hot.shape[1])), np.zeros(one_hot.shape)
    biases = np.zeros(one_hot.shape[1])
    for is_held_out, fold_progress in iterate_with_progress(scale_progress(progress, 0.5, 1), folds):
        train, test = tfidf[~is_held_out], tfidf[is_held_out]
        for label, _ in iterate_with_progress(fold_progress, range(one_hot.shape[1])):
            slopes, bias = _fit_logistic(train, one_hot[~is_held_out, label])
            scores[is_held_out, label] = test @ slopes + bias
            weights[:, label] += slopes / len(folds)
            biases[label] += bias / len(folds)
    means, deviations = scores.mean(axis=0), scores.std(axis=0) + 1e-9
    correlations = ((scores - means) / deviations * one_hot).mean(axis=0) / one_hot.std(axis=0)
    if correlations.max() * np.sqrt(len(np.unique(groups))) < _MIN_Z_SCORE:
        return None
    hashes, scale = hash_terms(terms), score_std / deviations
    order, idf = np.argsort(hashes), vectorizer.idf_
    arrays = idf[order], (weights * idf[:, None] * scale)[order], (biases - means) * scale
    vocabulary = Vocabulary(hashes[order], *(array.astype(np.float32) for array in arrays))
    return FittedNote(vocabulary, (scores - means) * scale)


def _select_terms(notes: Sequence[str], names: pd.DataFrame, groups: IndexArray, rng: np.random.Generator) -> list[str]:
    rows = rng.permutation(np.flatnonzero([bool(note) for note in notes]))[:_MAX_SAMPLED_NOTES]
    columns = [to_strings(cells) for _, cells in names.items()]
    row_names = [". ".join(filter(None, (column[row] for column in columns))) for row in range(len(notes))]
    redacted_notes = redact_notes([notes[row] for row in rows], [row_names[row] for row in rows], list(set(row_names)))
    terms_by_group = defaultdict[int, set[str]](set)
    for group, tokens in zip(groups[rows].tolist(), redacted_notes, strict=True):
        terms_by_group[group].update(term for term, _, _ in iter_terms(tokens))
    group_counts = Counter(term for group_terms in terms_by_group.values() for term in group_terms)
    common = sorted((-count, term) for term, count in group_counts.items() if count >= MIN_TERM_GROUP_COUNT)
    return [term for _, term in common[:_MAX_TERM_COUNT]]


def _fit_logistic(tfidf: Any, target: FloatArray) -> tuple[FloatArray, float]:
    """Fit a logistic regression that penalizes a term less the more its rate differs between the classes of `target`.

    Return the coefficients and the intercept, which excludes the base rate because that differs by fold.
    """
    if target.min() == target.max():
        return np.zeros(tfidf.shape[1]), 0.0
    positive_counts, negative_counts = ((tfidf > 0).T @ side for side in (target, 1 - target))
    share = np.clip(positive_counts.sum() / max(positive_counts.sum() + negative_counts.sum(), 1), 1e-3, 1 - 1e-3)
    ratios = np.log((positive_counts / share + _SMOOTHING) / (negative_counts / (1 - share) + _SMOOTHING))
    scales = 1 + np.abs(ratios)
    model = LogisticRegression(alpha=_PENALTY, class_weight="balanced")
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model.fit(tfidf.multiply(scales).tocsr(), target)
    return model.coef_[0] * scales, float(model.intercept_[0])
