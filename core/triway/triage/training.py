"""Training of the final model, and of the fold models that validate it."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

from triway.common.arrays import BoolArray, FloatArray, IndexArray
from triway.common.progress import Progress, iterate_with_progress, scale_progress
from triway.triage.assessment import Assessment, CodeArray
from triway.triage.classifier import ShadowedBallClassifier
from triway.triage.policy import ReferralRule
from triway.triage.predictor.notes import extract_terms, to_strings
from triway.triage.splits import Split
from triway.triage.validation import TuningSet, Validation, ValidationResults

NOISE_LEVELS = (0.0, 0.1, 0.2, 0.3)
MAX_BASELINE_ROWS = 20_000


@dataclass(frozen=True)
class TrainingSet:
    """Training data and the method to fit to it."""

    features: pd.DataFrame
    true_class: IndexArray
    groups: IndexArray | None
    method: str
    is_representative: BoolArray
    """False for rows whose outcome is known only because they were referred. They would bias the miss bound."""
    names: pd.DataFrame | None = None
    text_columns: tuple[str, ...] = ()
    subgroup_codes: CodeArray | None = None

    def fit_model(self, rows: IndexArray, progress: Progress) -> ShadowedBallClassifier:
        model = ShadowedBallClassifier(method=self.method)
        groups = None if self.groups is None else self.groups[rows]
        names = None if self.names is None else self.names.iloc[rows]
        return model.fit(self.features.iloc[rows], self.true_class[rows], groups, progress, names, self.text_columns)

    def get_tuning_set(self, model: ShadowedBallClassifier, rows: IndexArray) -> TuningSet:
        bound_mask = model.held_out_counts_ & self.is_representative[rows]
        return TuningSet(
            model.held_out_, model.held_out_truth_, bound_mask, None if self.subgroup_codes is None else rows
        )


def train_model(
    training_set: TrainingSet, splits: Sequence[Split], progress: Progress
) -> tuple[ShadowedBallClassifier, Validation]:
    """Fit a model to all of `training_set`, and validate it with one fold model for each of `splits`."""
    fold_fraction = len(splits) / (len(splits) + 1)
    tuning_sets, assessments, baselines = [], [], []
    for split, step_progress in iterate_with_progress(scale_progress(progress, 0, fold_fraction), splits):
        fold_model = training_set.fit_model(split.train, step_progress)
        tuning_sets.append(training_set.get_tuning_set(fold_model, split.train))
        assessments.append(fold_model.assess(training_set.features.iloc[split.test]))
        baselines.append(_predict_baseline(training_set, split))
    all_rows = np.arange(len(training_set.true_class))
    model = training_set.fit_model(all_rows, scale_progress(progress, fold_fraction, 1))
    rows = np.concatenate([split.test for split in splits])
    return model, Validation(
        rows=rows,
        fold=np.repeat(np.arange(len(splits)), [len(split.test) for split in splits]),
        true_class=training_set.true_class[rows],
        assessment=Assessment.concatenate(assessments),
        baseline_probabilities=np.concatenate(baselines),
        tuning_sets=(*tuning_sets, training_set.get_tuning_set(model, all_rows)),
        subgroup_codes=training_set.subgroup_codes,
    )


def _predict_baseline(training_set: TrainingSet, split: Split) -> FloatArray:
    """Return the class probabilities of the test rows of `split`, from a logistic regression on its training rows."""
    features, true_class = training_set.features, training_set.true_class
    numeric = list(features.select_dtypes("number").columns)
    notes = list(training_set.text_columns)
    categorical = [name for name in features.columns if name not in numeric + notes]
    vectorizer = make_pipeline(FunctionTransformer(to_strings), TfidfVectorizer(analyzer=extract_terms))
    preprocessor = make_column_transformer(
        (make_pipeline(SimpleImputer(add_indicator=True, keep_empty_features=True), StandardScaler()), numeric),
        (OneHotEncoder(handle_unknown="ignore", max_categories=30), categorical),
        *((vectorizer, name) for name in notes),
    )
    baseline = make_pipeline(preprocessor, LogisticRegression(max_iter=200))
    rows = np.random.default_rng(0).permutation(split.train)[:MAX_BASELINE_ROWS]
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        baseline.fit(features.iloc[rows], true_class[rows])
    probabilities = np.zeros((len(split.test), true_class.max() + 1))
    probabilities[:, baseline.classes_] = baseline.predict_proba(features.iloc[split.test])
    return probabilities


def run_noise_test(
    training_set: TrainingSet, split: Split, rule: ReferralRule, progress: Progress
) -> dict[float, ValidationResults]:
    """Refit with each of `NOISE_LEVELS` of the training labels corrupted, and evaluate on the true test labels."""
    true_class, test_features = training_set.true_class, training_set.features.iloc[split.test]
    rng, class_count = np.random.default_rng(0), int(true_class.max()) + 1
    draws, shift = rng.random(len(true_class)), rng.integers(1, class_count, len(true_class))
    results, codes = {}, training_set.subgroup_codes
    for noise, step_progress in iterate_with_progress(progress, NOISE_LEVELS):
        noisy = replace(training_set, true_class=(true_class + shift * (draws < noise)) % class_count)
        if len(np.unique(noisy.true_class[split.train])) < class_count:  # Every row of a rare class was relabeled.
            continue
        fold_model = noisy.fit_model(split.train, step_progress)
        point = noisy.get_tuning_set(fold_model, split.train).compute_operating_point(rule, codes)
        verdicts = point.decide(fold_model.assess(test_features), None if codes is None else codes[split.test])
        results[noise] = ValidationResults(
            true_class[split.test], verdicts.predicted_class, verdicts.is_referred, rule.monitored_classes, class_count
        )
    return results
