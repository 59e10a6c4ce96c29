"""Computes each case's result: the model's prediction, then the safeguards that override it."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from triway.common.arrays import BoolArray, FloatArray, IndexArray
from triway.common.progress import Progress
from triway.project.imported_table import ImportedTable
from triway.project.triage.batches import red_flags
from triway.project.triage.batches.drift_check import check_drift
from triway.project.triage.batches.record_linkage import link_cases
from triway.project.triage.normalization import normalize_features
from triway.project.triage.results import BatchResults, align_columns, apply_conversions
from triway.project.triage.snapshot import TriageSnapshot
from triway.storage.metadata import BatchMetadata, ModelMetadata
from triway.triage.assessment import Reason
from triway.triage.operating import OperatingPoint
from triway.triage.safeguards import Mode

MIN_KEY_IMPORTANCE = 0.05
"""A case is referred if its blank, normally filled columns total this importance: validation does not cover it."""
MAX_RARE_BLANK_RATE = 0.05
CLEARED_CHECK_FRACTION = 0.8
UNCERTAINTY_REASONS = (Reason.CONFLICTING, Reason.BORDERLINE, Reason.NOT_RULED_OUT)
"""Referral reasons that reviewers cannot distinguish from a random check."""


class _Predictions(NamedTuple):
    """The model's result for each row, before safeguards. The first four fields are defined in `BatchResults`."""

    predicted_class: IndexArray
    probability: FloatArray
    risk: FloatArray
    reason: np.ndarray
    is_cleared: BoolArray
    unseen_mask: pd.DataFrame
    operating_point: OperatingPoint | None


def decide_batch(
    state: TriageSnapshot, table: ImportedTable, metadata: BatchMetadata, progress: Progress
) -> tuple[BatchMetadata, BatchResults]:
    """Decide `table` with the active version and settings, and return the updated `metadata` and the results.

    `metadata` supplies the header mapping, the missing columns, the unit conversions and whether drift was accepted.
    """
    frame = apply_conversions(align_columns(table, metadata.headers), metadata.conversions)
    features = frame.reindex(columns=list(state.active_model_metadata.columns))
    drift, shifted_columns = check_drift(state.active_model_metadata, features)
    links = link_cases(state, table, frame, metadata.conversions)
    is_new = links.revision_id == frame.index.to_numpy()
    predictions = _predict_cases(state, frame, normalize_features(features), metadata.missing_columns, progress)
    metadata = replace(
        metadata,
        policy=state.setup.policy,
        red_flags=state.setup.red_flags,
        drift=drift,
        shifted_columns=shifted_columns if is_new.any() else (),
        reused_id_count=links.reused_id_count,
        operating_point=predictions.operating_point or metadata.operating_point,
        unseen_columns=tuple(predictions.unseen_mask.columns),
    )
    case_safeguards = {
        Reason.RED_FLAG: red_flags.evaluate_red_flags(metadata.red_flags, frame).any(axis=1),
        Reason.UNPARSED_VALUE: _has_unparsed_values(state, table, metadata),
        Reason.CHANGED: links.is_changed,
    }
    case_reason = _override_reasons(predictions.reason, case_safeguards)
    reason = _apply_batch_safeguards(state, metadata, case_reason, predictions.is_cleared)
    seed = int(state.metadata.token + table.sha256, 16)
    is_check, priority = _draw_random_checks(predictions, reason, is_new, state.setup.check_share, seed)
    return metadata, BatchResults(
        case_id=links.case_id,
        revision_id=links.revision_id,
        predicted_class=predictions.predicted_class,
        probability=predictions.probability,
        risk=predictions.risk,
        reason=reason,
        referred=reason != Reason.NONE,
        would_refer=case_reason != Reason.NONE,
        random_check=is_check,
        priority=priority + (reason == Reason.RED_FLAG),
        unseen=predictions.unseen_mask.to_numpy(dtype=bool),
    )


def _predict_cases(
    state: TriageSnapshot,
    frame: pd.DataFrame,
    features: pd.DataFrame,
    missing_columns: tuple[str, ...],
    progress: Progress,
) -> _Predictions:
    """Apply the active version to the normalized `features` of `frame`. With no version, every case is referred."""
    if not (version := state.active_version):
        zeros, no_columns = np.zeros(len(features)), pd.DataFrame(index=features.index)
        reason, is_cleared = np.full(len(features), Reason.NO_MODEL), np.ones(len(features), bool)
        return _Predictions(zeros.astype(np.intp), zeros + np.nan, zeros, reason, is_cleared, no_columns, None)
    rule, assessment = state.build_rule(version), version.model.assess(features, progress=progress)
    verdicts = (point := version.get_operating_point(rule)).decide(assessment, version.encode_subgroups(frame))
    probability = assessment.probabilities[np.arange(len(features)), verdicts.predicted_class]
    # If several outcomes are watched, the risk is that of any error.
    risk = assessment.probabilities[:, rule.monitored_classes[0]] if state.must_not_miss else 1 - probability
    lacks_key_values = _is_missing_key_values(version.metadata, features, missing_columns)
    reason = _override_reasons(verdicts.reason, {Reason.KEY_VALUE_BLANK: lacks_key_values})
    is_cleared = ~np.isin(verdicts.predicted_class, rule.monitored_classes) | (state.must_not_miss is None)
    unseen_mask = version.model.unseen_values(features).loc[:, lambda mask: mask.any()]
    return _Predictions(verdicts.predicted_class, probability, risk, reason, is_cleared, unseen_mask, point)


def _is_missing_key_values(metadata: ModelMetadata, features: pd.DataFrame, missing: tuple[str, ...]) -> BoolArray:
    key_columns = [
        name
        for name in metadata.columns
        if metadata.profiles[name].blank_share < MAX_RARE_BLANK_RATE or name in missing
    ]
    importance = np.array([metadata.importance[name] for name in key_columns])
    return np.asarray(features[key_columns].isna().to_numpy() @ importance >= MIN_KEY_IMPORTANCE)


def _has_unparsed_values(state: TriageSnapshot, table: ImportedTable, metadata: BatchMetadata) -> BoolArray:
    """Return the mask of the rows of `table` with an unparsed cell in a feature or a red flag's column."""
    used_columns = (*state.active_model_metadata.columns, *(flag.column for flag in metadata.red_flags))
    is_used = table.unparsed_cells["column"].isin([metadata.headers.get(name) for name in used_columns])
    return table.rows.index.isin(table.unparsed_cells["row_id"][is_used])


def _apply_batch_safeguards(
    state: TriageSnapshot, metadata: BatchMetadata, reason: np.ndarray, is_cleared: BoolArray
) -> np.ndarray:
    """Return `reason` with the referrals that a drift hold, the mode or an automatic stop adds."""
    is_held, is_decided = bool(metadata.shifted_columns) and not metadata.is_accepted, reason == Reason.NONE
    safeguards = {
        Reason.BATCH_HELD: is_held & (reason != Reason.RED_FLAG),
        Reason.SHADOW: is_decided & (state.setup.mode is Mode.SHADOW),
        Reason.STOPPED: is_decided & is_cleared & state.is_clearing_stopped,
        Reason.NEVER_CLEARED: is_decided & is_cleared & (state.setup.mode is Mode.NEVER_CLEAR),
    }
    return _override_reasons(reason, safeguards)


def _override_reasons(reason: np.ndarray, masks: dict[Reason, BoolArray]) -> np.ndarray:
    """Return, for each row, the first key of `masks` whose mask is true, or else its `reason`."""
    return np.select(list(masks.values()), list(masks), reason).astype(np.int8)


def _draw_random_checks(
    predictions: _Predictions, reason: np.ndarray, is_new: BoolArray, check_rate: float, seed: int
) -> tuple[BoolArray, FloatArray]:
    """Sample `check_rate` of the new automatic decisions, mostly cleared ones. Return their mask and all priorities.

    A row's priority is its risk. A check takes that of an uncertain case, because its own would reveal it as a check.
    """
    rng, risk, is_cleared = np.random.default_rng(seed), predictions.risk, predictions.is_cleared
    is_decided = is_new & (reason == Reason.NONE)
    cleared, flagged = (rng.permutation(np.flatnonzero(is_decided & mask)) for mask in (is_cleared, ~is_cleared))
    check_count = math.ceil(check_rate * is_decided.sum())
    cleared_count = min(max(math.ceil(CLEARED_CHECK_FRACTION * check_count), check_count - len(flagged)), len(cleared))
    sample = np.concatenate([cleared[:cleared_count], flagged[: check_count - cleared_count]])
    uncertain_risks, priority = risk[np.isin(reason, UNCERTAINTY_REASONS)], risk.copy()
    priority[sample] = rng.choice(uncertain_risks if len(uncertain_risks) else risk, len(sample))
    return np.isin(np.arange(len(risk)), sample), priority
