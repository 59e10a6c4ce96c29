"""Held-out performance of a model under any policy, computed without retraining."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from triway.common.arrays import BoolArray, FloatArray, IndexArray
from triway.triage.assessment import Assessment, CodeArray
from triway.triage.measures import Measures, compute_measures
from triway.triage.operating import OperatingPoint, SubgroupThreshold, compute_min_rule_out_cases, operating_point
from triway.triage.policy import Costs, Policy, ReferralRule
from triway.triage.proportions import Proportion
from triway.triage.subgroup_bounds import find_subgroup_thresholds, share_strictest_threshold
from triway.triage.subgroups import NO_SUBGROUP

MISS_BOUNDS = (0.01, 0.02, 0.03, 0.05, 0.075, 0.1, 0.15, 0.2, 0.3)
"""The values of `Policy.miss_bound` that are offered to the user."""


@dataclass(frozen=True)
class TuningSet:
    """A model's out-of-fold output on its own training rows. Thresholds are chosen from this data only."""

    assessment: Assessment
    true_class: IndexArray
    bound_mask: BoolArray
    """The rows that set the miss bound."""
    rows: IndexArray | None = None
    """The index of each row among all training rows. None in a model that has no subgroups."""
    frozen_thresholds: tuple[SubgroupThreshold, ...] = ()
    """The thresholds in force when subgroup codes were removed. They can no longer be derived, so they are stored."""

    def count_cases(self, class_index: int) -> int:
        return int((self.bound_mask & (self.true_class == class_index)).sum())

    def compute_operating_point(self, rule: ReferralRule, subgroup_codes: CodeArray | None) -> OperatingPoint:
        """Return the thresholds for `rule`. `subgroup_codes` covers all training rows, and only `rows` are read."""
        classes = rule.monitored_classes[0], rule.protected_classes
        point = operating_point(rule.policy, self.assessment, self.true_class, *classes, self.bound_mask)
        if subgroup_codes is None or self.rows is None or not rule.bounded_groupings:
            return point
        held_out, true_class = self.assessment[self.bound_mask], self.true_class[self.bound_mask]
        codes = subgroup_codes[self.rows[self.bound_mask]]
        thresholds = find_subgroup_thresholds(point, rule.policy, held_out, true_class, codes, rule.protected_classes)
        if rule.policy.target_miss_rate:
            frozen = [
                threshold for threshold in self.frozen_thresholds if threshold.class_index in rule.protected_classes
            ]
            thresholds = list(dict.fromkeys([*thresholds, *frozen]))
        bounded = [threshold for threshold in thresholds if threshold.grouping_index in rule.bounded_groupings]
        point = replace(point, subgroup_thresholds=tuple(bounded))
        return share_strictest_threshold(point) if rule.shares_threshold else point


@dataclass(frozen=True)
class ValidationResults:
    """Three-way decisions and the true classes of the same rows."""

    true_class: IndexArray
    predicted_class: IndexArray
    is_referred: BoolArray
    monitored_classes: tuple[int, ...]
    class_count: int

    @property
    def must_not_miss(self) -> int:
        return self.monitored_classes[0]

    def select_rows(self, rows: IndexArray | BoolArray) -> ValidationResults:
        true, predicted, referred = self.true_class[rows], self.predicted_class[rows], self.is_referred[rows]
        return replace(self, true_class=true, predicted_class=predicted, is_referred=referred)

    @cached_property
    def confusion_matrix(self) -> IndexArray:
        """Counts by true class (row) and automatic decision (column). The last column counts referred cases."""
        decision = np.where(self.is_referred, self.class_count, self.predicted_class)
        cells = self.true_class * (self.class_count + 1) + decision
        return np.bincount(cells, minlength=self.class_count * (self.class_count + 1)).reshape(self.class_count, -1)

    def get_decision_rates(self, *, is_positive: bool) -> tuple[Proportion, Proportion, Proportion]:
        """Return the flagged, referred and cleared proportions of positives if `is_positive`, else of negatives."""
        row = self.confusion_matrix[self.must_not_miss]
        row = row if is_positive else self.confusion_matrix.sum(axis=0) - row
        flagged, referred, total = int(row[self.must_not_miss]), int(row[-1]), int(row.sum())
        return (Proportion(flagged, total), Proportion(referred, total), Proportion(total - flagged - referred, total))

    @property
    def miss_rates(self) -> dict[int, Proportion]:
        """For each monitored class, the proportion that was automatically assigned to another class."""
        rows = {label: self.confusion_matrix[label] for label in self.monitored_classes}
        return {label: Proportion(int(row[:-1].sum() - row[label]), int(row.sum())) for label, row in rows.items()}

    @property
    def worst_miss_rate(self) -> Proportion:
        return max(self.miss_rates.values(), key=lambda rate: rate.share if rate.total else -1)

    @property
    def false_alarm_rate(self) -> Proportion:
        """Empty if several classes are monitored, because every error is then a miss."""
        return self.get_decision_rates(is_positive=False)[0] if len(self.monitored_classes) == 1 else Proportion(0, 0)

    @property
    def false_omission_rate(self) -> Proportion:
        """The proportion of cleared cases that are positive."""
        false_negatives = self.get_decision_rates(is_positive=True)[2].count
        true_negatives = self.get_decision_rates(is_positive=False)[2].count
        return Proportion(false_negatives, false_negatives + true_negatives)

    @property
    def review_rate(self) -> Proportion:
        return Proportion(int(self.is_referred.sum()), len(self.true_class))

    def compute_measures(self, costs: Costs | None = None) -> Measures:
        decisions = self.true_class, self.predicted_class, self.is_referred
        return compute_measures(*decisions, self.must_not_miss, self.class_count, costs or Costs())


@dataclass(frozen=True)
class Validation:
    """Held-out rows, each assessed by its fold's model and decided with that model's `TuningSet`."""

    rows: IndexArray
    fold: IndexArray
    true_class: IndexArray
    assessment: Assessment
    baseline_probabilities: FloatArray
    """Predicted by a logistic regression on the same folds."""
    tuning_sets: tuple[TuningSet, ...]
    """One for each fold, followed by the final model's."""
    subgroup_codes: CodeArray | None = None
    """Of shape (training rows, groupings). None in a model that has no subgroups."""
    uncoded_referral_rates: FloatArray | None = None
    """By true class, the fraction that was referred of the rows whose result depends on a removed subgroup code."""

    def compute_final_point(self, rule: ReferralRule) -> OperatingPoint:
        return self.tuning_sets[-1].compute_operating_point(rule, self.subgroup_codes)

    def compute_fold_points(self, rule: ReferralRule) -> list[OperatingPoint]:
        rule = self._adapt_rule_to_folds(rule)
        return [tuning.compute_operating_point(rule, self.subgroup_codes) for tuning in self.tuning_sets[:-1]]

    def remove_subgroup_codes(self, is_removed: BoolArray, rule: ReferralRule | None = None) -> Validation:
        """Return a copy without the codes of the rows `is_removed`. It keeps the thresholds and counts of `rule`."""
        if self.subgroup_codes is None:
            return self
        codes = np.where(is_removed[:, np.newaxis], NO_SUBGROUP, self.subgroup_codes).astype(np.int8)
        if rule is None:
            return replace(self, subgroup_codes=codes)
        points = [*self.compute_fold_points(rule), self.compute_final_point(rule)]
        tuning_sets = tuple(
            replace(
                tuning, frozen_thresholds=tuple(dict.fromkeys(tuning.frozen_thresholds + point.subgroup_thresholds))
            )
            for tuning, point in zip(self.tuning_sets, points, strict=True)
        )
        stripped = replace(self, tuning_sets=tuning_sets, subgroup_codes=codes)
        is_referred = self.evaluate_rule(rule).is_referred
        rows_by_class = stripped._find_uncoded_rows(stripped.compute_fold_points(rule))
        rates = [is_referred[rows].mean() if len(rows) else 1.0 for rows in rows_by_class]
        return replace(stripped, uncoded_referral_rates=np.array(rates))

    def _find_uncoded_rows(self, points: list[OperatingPoint]) -> list[IndexArray]:
        """Return, by true class, the held-out rows that have no subgroup code and that only a subgroup would refer."""
        if self.subgroup_codes is None:
            return []
        is_marginal = np.concatenate(
            [
                point.decide(assessment).is_referred
                & ~replace(point, subgroup_thresholds=()).decide(assessment).is_referred
                for point, assessment in zip(points, self._fold_assessments, strict=True)
            ]
        )
        mask = is_marginal & (self.subgroup_codes[self.rows] == NO_SUBGROUP).all(axis=1)
        return [
            np.flatnonzero(mask & (self.true_class == index)) for index in range(self.baseline_probabilities.shape[1])
        ]

    def evaluate_rule(self, rule: ReferralRule) -> ValidationResults:
        codes, points = self.subgroup_codes, self.compute_fold_points(rule)
        verdicts = [
            point.decide(assessment, None if codes is None else codes[self.rows[self.fold == index]])
            for index, (point, assessment) in enumerate(zip(points, self._fold_assessments, strict=True))
        ]
        predicted_class = np.concatenate([verdict.predicted_class for verdict in verdicts])
        is_referred = np.concatenate([verdict.is_referred for verdict in verdicts])
        if self.uncoded_referral_rates is not None:
            for rows, rate in zip(self._find_uncoded_rows(points), self.uncoded_referral_rates, strict=True):
                is_referred[rows[round(rate * len(rows)) :]] = False
        class_count = self.baseline_probabilities.shape[1]
        return ValidationResults(self.true_class, predicted_class, is_referred, rule.monitored_classes, class_count)

    def _adapt_rule_to_folds(self, rule: ReferralRule) -> ReferralRule:
        """Relax `rule` to the nearest bound that the folds can meet, if only the final model has enough cases for it.

        The folds would otherwise refer every case, and overstate the final model's safety.
        """
        *fold_counts, final_count = (
            min(tuning.count_cases(label) for label in rule.protected_classes) for tuning in self.tuning_sets
        )
        bound = rule.policy.miss_bound if rule.policy.uses_miss_bound else None
        if bound and 0 < min(fold_counts) < compute_min_rule_out_cases(bound) <= final_count:
            return replace(rule, policy=Policy(miss_bound=1 / (min(fold_counts) + 1)))
        return rule

    @cached_property
    def _fold_assessments(self) -> list[Assessment]:
        return [self.assessment[self.fold == index] for index in range(len(self.tuning_sets) - 1)]

    def evaluate_baseline(self, reference: ValidationResults) -> ValidationResults:
        """Evaluate the baseline, referring its least confident cases up to the referral count of `reference`."""
        confidence_rank = np.argsort(np.argsort(self.baseline_probabilities.max(axis=1), kind="stable"))
        is_referred = confidence_rank < reference.review_rate.count
        return replace(reference, predicted_class=self.baseline_probabilities.argmax(axis=1), is_referred=is_referred)

    def compute_tradeoff_curve(self, rule: ReferralRule) -> pd.DataFrame:
        """Return the review rate and the miss rate, with its interval, at each of `MISS_BOUNDS`."""
        points = (self.evaluate_rule(replace(rule, policy=Policy(miss_bound=bound))) for bound in MISS_BOUNDS)
        rates = [(point.review_rate, point.worst_miss_rate) for point in points]
        rows = [(review_rate.share, miss_rate.share, *miss_rate.interval) for review_rate, miss_rate in rates]
        return pd.DataFrame(rows, list(MISS_BOUNDS), ["load", "missed", "low", "high"])

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        arrays: dict[str, NDArray[Any]] = {
            "rows": self.rows,
            "fold": self.fold,
            "truth": self.true_class,
            "baseline": self.baseline_probabilities,
        }
        for index, tuning in enumerate(self.tuning_sets):
            tuning_arrays = tuning.assessment.to_arrays() | {"truth": tuning.true_class, "counts": tuning.bound_mask}
            tuning_arrays |= {} if tuning.rows is None else {"rows": tuning.rows}
            tuning_arrays |= {"frozen": np.array(tuning.frozen_thresholds)} if tuning.frozen_thresholds else {}
            arrays |= {f"tuning{index}.{name}": array for name, array in tuning_arrays.items()}
        arrays |= {} if self.subgroup_codes is None else {"subgroups": self.subgroup_codes}
        arrays |= {} if self.uncoded_referral_rates is None else {"uncoded_rates": self.uncoded_referral_rates}
        return arrays | self.assessment.to_arrays()

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> Self:
        remaining, tuning_sets = dict(arrays), []
        rows, fold, true_class, baseline = (remaining.pop(key) for key in ("rows", "fold", "truth", "baseline"))
        for index in range(int(fold.max()) + 2):
            prefix = f"tuning{index}."
            tuning_arrays = {key.removeprefix(prefix): remaining.pop(key) for key in arrays if key.startswith(prefix)}
            labels, bound_mask = tuning_arrays.pop("truth"), tuning_arrays.pop("counts")
            tuning_rows = tuning_arrays.pop("rows", None)
            frozen = tuple(
                SubgroupThreshold(int(grouping_index), int(code), int(class_index), float(probability))
                for grouping_index, code, class_index, probability in tuning_arrays.pop("frozen", ())
            )
            tuning_sets.append(
                TuningSet(Assessment.from_arrays(tuning_arrays), labels, bound_mask, tuning_rows, frozen)
            )
        codes, rates = remaining.pop("subgroups", None), remaining.pop("uncoded_rates", None)
        return cls(
            rows, fold, true_class, Assessment.from_arrays(remaining), baseline, tuple(tuning_sets), codes, rates
        )
