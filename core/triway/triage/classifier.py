"""The three-way classifier, as a scikit-learn estimator."""

import json
from collections.abc import Collection
from dataclasses import asdict, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import (
    check_consistent_length,
    check_is_fitted,
    check_random_state,
    column_or_1d,
    validate_data,
)

from triway.common.arrays import BoolArray, FloatArray, IndexArray
from triway.common.errors import InputError
from triway.common.frames import concat_columns
from triway.common.progress import Progress, ignore_progress
from triway.common.text_format import format_count, format_quoted_list
from triway.schema.text_types import has_person_names, is_free_text
from triway.triage.assessment import Assessment
from triway.triage.fitting import fit_predictor
from triway.triage.operating import (
    OperatingPoint,
    SubgroupThreshold,
    Verdicts,
    compute_advised_threshold,
    operating_point,
    select_hardest_rows,
)
from triway.triage.policy import Costs, Policy
from triway.triage.predictor import BallMap, CaseExplanation, Predictor, nearest
from triway.triage.predictor.serialization import DAMAGED_MODEL_MESSAGE, Arrays, Float32Array, are_valid_indices
from triway.triage.setup import METHODS
from triway.triage.subgroup_bounds import find_subgroup_thresholds
from triway.triage.subgroups import Grouping, encode_subgroups, fit_grouping
lazy from triway.storage.migrations.model_of_format_1 import migrate_classifier_arrays

__all__ = ["BallMap", "CaseExplanation", "ShadowedBallClassifier", "nearest"]

Table = pd.DataFrame | ArrayLike

_ENCODED_LABELS_HINT = (
    " If y has other labels, they were encoded as integers before fit, as cross_val_predict, VotingClassifier and"
    " StackingClassifier do. In that case, set must_not_miss to the label's index in numpy.unique(y)."
)


class ShadowedBallClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Three-way classifier on shadowed granular balls: decides clear cases and refers the rest for review.

    Input tables may hold numbers, categories, free text, dates and missing values. Columns are matched by name.

    At most one of `review_share`, `costs` and `max_miss_rate` may be set. With none of them, the committee misses
    on average at most 5% of `must_not_miss` or, if that is None, of each class.

    Parameters
    ----------
    method : {"committee", "published"}, default="committee"
        "published" is 3WC-SGB as in the paper. "committee" is an ensemble of ball spaces in learned metrics.
    review_share : float in [0, 1], optional
        Target fraction of cases to refer.
    random_state : int or None, default=0
        Seed for the inner splits and the metrics.
    costs : Costs, optional
        Costs of a miss, a false alarm and a review. Each case gets the action with the least expected cost.
    max_miss_rate : float in (0, 1), optional
        Upper bound on the fraction of `must_not_miss` cases that are automatically assigned to another class.
    confidence : float in (0, 1), default=0.95
        Confidence level at which `max_miss_rate` holds.
    must_not_miss : class label, optional
        The class whose misses are counted. `costs` requires it. If None, a miss bound applies to every class.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        Class labels.
    predictor_ : Predictor
        The fitted model, which can be used without scikit-learn.
    operating_point_ : OperatingPoint
        The referral thresholds. Its `note` says if the data is too small for the requested bound.
    column_importance_ : ndarray of shape (n_features,)
        Permutation importance of each column. Sums to 1.
    suspect_labels_ : ndarray of int
        Indices of training rows that are probably mislabeled, least likely label first.
    held_out_ : Assessment
        Out-of-fold output for each training row.
    held_out_truth_ : ndarray of shape (n_samples,)
        Class index of each training row.
    held_out_counts_ : ndarray of bool, shape (n_samples,)
        The rows that set the miss bound: one per group and class.
    must_not_miss_ : int
        Index of the class whose misses are counted.
    protected_ : tuple of int
        Indices of the classes whose miss rates are bounded.
    groupings_ : tuple of Grouping
        The subgroups of each column of `subgroups`, which `operating_point_.subgroup_thresholds` refers to.
    """

    operating_point_: OperatingPoint

    def __init__(
        self,
        method: str = "committee",
        review_share: float | None = None,
        random_state: int | None = 0,
        costs: Costs | None = None,
        max_miss_rate: float | None = None,
        confidence: float = 0.95,
        must_not_miss: object = None,
    ) -> None:
        self.method = method
        self.review_share = review_share
        self.random_state = random_state
        self.costs = costs
        self.max_miss_rate = max_miss_rate
        self.confidence = confidence
        self.must_not_miss = must_not_miss

    def fit(
        self,
        X: Table,
        y: ArrayLike,
        groups: ArrayLike | None = None,
        progress: Progress = ignore_progress,
        names: pd.DataFrame | pd.Series | None = None,
        text_columns: Collection[str] | None = None,
        subgroups: Table | str | None = None,
    ) -> Self:
        """Fit the model and choose its operating point.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)
            Training cases.
        y : array-like of shape (n_samples,)
            Class labels, with none missing.
        groups : array-like of shape (n_samples,), optional
            Group labels, such as patient IDs. A group stays on one side of every inner split.
        progress : callable, optional
            Called with the completed fraction. It may raise to cancel.
        names : DataFrame or Series of length n_samples, optional
            Names of the people on each row. Their words are never learned from free text.
        text_columns : collection of str, optional
            The columns of `X` that hold free text. By default they are detected, and so are columns of names.
        subgroups : column name or list of names of `X`, or DataFrame or array-like of length n_samples, optional
            Characteristics such as sex or age. A subgroup that exceeds the miss bound by more than chance gets a
            stricter threshold. It applies to that subgroup if the column is in `X`, and otherwise to every case.

        Returns
        -------
        self : ShadowedBallClassifier
        """
        if self.method not in METHODS:
            raise InputError(f"method must be one of {format_quoted_list(METHODS)}, got {self.method!r}.")
        policy = self._build_policy()
        if policy.costs and self.must_not_miss is None and policy.costs.miss != policy.costs.false_alarm:
            raise InputError("costs gives a miss its own price, so must_not_miss must name the class that is missed.")
        if subgroups is not None and not policy.target_miss_rate:
            raise InputError(
                'subgroups needs a miss bound: max_miss_rate, or the default of method="committee". '
                "review_share and costs set none."
            )
        table = self._validate_training_table(X)
        classes, labels = _encode_classes(y)
        subgroup_table = _select_subgroups(table, subgroups)
        check_consistent_length(table, labels, groups, names, subgroup_table)
        must_not_miss = self._get_must_not_miss_index(classes, labels)
        seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        group_codes = _encode_groups(groups, len(labels))
        is_name = [text_columns is None and has_person_names(column) for _, column in table.items()]
        if text_columns is None:
            text_columns = [str(name) for name, column in table.items() if is_free_text(column.infer_objects())]
        name_frames = table.loc[:, is_name], pd.DataFrame(names)
        person_names = concat_columns(*(frame.reset_index(drop=True) for frame in name_frames))
        predictor, held_out = fit_predictor(
            self.method, table, text_columns, person_names, labels, group_codes, seed, progress
        )
        bound_mask = select_hardest_rows(held_out, labels, group_codes)
        protects_all = self.must_not_miss is None and policy.target_miss_rate is not None
        self._set_fitted_attributes(predictor, classes, held_out, labels, bound_mask, must_not_miss, protects_all)
        self.groupings_ = tuple(fit_grouping(values) for _, values in subgroup_table.items())
        codes = encode_subgroups(self.groupings_, subgroup_table)[bound_mask]
        thresholds = find_subgroup_thresholds(
            self.operating_point_, policy, held_out[bound_mask], labels[bound_mask], codes, self.protected_
        )
        self.operating_point_ = replace(self.operating_point_, subgroup_thresholds=tuple(thresholds))
        progress(1)
        return self

    def assess(self, X: Table, progress: Progress = ignore_progress) -> Assessment:
        """Return the policy-independent `Assessment` of each row of `X`, reporting the fraction done to `progress`."""
        table = self._validate_table(X)
        return self.predictor_.assess(table, progress)

    def verdicts(self, X: Table) -> Verdicts:
        """Return the predicted class, referral flag, reason and referral score of each row of `X`."""
        table = self._validate_table(X)
        codes = encode_subgroups(self.groupings_, self.predictor_.columns.select_columns(table).rename(columns=str))
        return self.operating_point_.decide(self.predictor_.assess(table), codes)

    def predict(self, X: Table) -> NDArray[Any]:
        """Predict a class for every row, including referred rows.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)

        Returns
        -------
        labels : ndarray of shape (n_samples,)
        """
        predicted_class = self.verdicts(X).predicted_class
        return self.classes_[predicted_class]

    def predict_proba(self, X: Table) -> FloatArray:
        """Predict calibrated class probabilities.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)

        Returns
        -------
        probabilities : ndarray of shape (n_samples, n_classes)
            Columns are in the order of `classes_`.
        """
        return self.assess(X).probabilities

    def refer(self, X: Table) -> BoolArray:
        """Select the rows that a person should decide.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)

        Returns
        -------
        is_referred : ndarray of bool, shape (n_samples,)
        """
        return self.verdicts(X).is_referred

    def referral_score(self, X: Table) -> FloatArray:
        """Score each row's need for review.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)

        Returns
        -------
        scores : ndarray of shape (n_samples,)
            Every referred row scores higher than every automatically decided row.
        """
        return self.verdicts(X).referral_score

    def unseen_values(self, X: Table) -> pd.DataFrame:
        """Return a boolean frame that marks the categories in `X` that training saw for fewer than three people."""
        table = self._validate_table(X)
        return self.predictor_.unseen_values(table)

    def explain(self, row: Table) -> CaseExplanation:
        """Explain the prediction for one case.

        Parameters
        ----------
        row : DataFrame or array-like of shape (1, n_features)

        Returns
        -------
        explanation : CaseExplanation
            Each column's `influence`, the case's `region`, and the most influential `words` of each note.
        """
        table = self._validate_table(row)
        return self.predictor_.explain(table, self.verdicts(row).predicted_class[0] if len(table) == 1 else None)

    def embed(self, X: Table) -> Float32Array:
        """Map the rows of `X` to importance-weighted coordinates, in which Euclidean distance measures similarity."""
        table = self._validate_table(X)
        return self.predictor_.embed(table)

    def similar(self, row: Table, past: Table, count: int = 5) -> IndexArray:
        """Find the past cases nearest to one case. For repeated queries, use `embed` and `nearest`.

        Parameters
        ----------
        row : DataFrame or array-like of shape (1, n_features)
        past : DataFrame or array-like of shape (n_samples, n_features)
        count : int, default=5
            Maximum number of cases to return.

        Returns
        -------
        indices : ndarray of int
            Row indices into `past`, nearest first.
        """
        return nearest(self.embed(row), self.embed(past), count)

    def ball_map(self) -> BallMap:
        """Return at most 30 balls that summarize the training data, projected on a plane."""
        check_is_fitted(self)
        return self.predictor_.ball_map()

    def project(self, X: Table) -> FloatArray:
        """Return the coordinates of the rows of `X` on the plane of `ball_map`, shape (n_samples, 2)."""
        table = self._validate_table(X)
        return self.predictor_.project(table)

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        """Serialize the fitted model as numeric and text arrays, which include no training row's features."""
        check_is_fitted(self)
        return {
            "settings": np.array(json.dumps(self._serialize_settings(), default=lambda number: number.item())),
            "classes": np.array(self.classes_.tolist()) if self.classes_.dtype == object else self.classes_,
            "held_out_truth": self.held_out_truth_,
            **{f"held_out.{name}": array for name, array in self.held_out_.to_arrays().items()},
            **self.predictor_.to_arrays(),
        }

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        """Restore a fitted model from the `arrays` of `to_arrays`. Raise `InputError` if they are damaged."""
        try:
            return cls._restore_model(arrays if "outline" in arrays else migrate_classifier_arrays(arrays))
        except InputError:
            raise
        except (LookupError, TypeError, ValueError) as error:
            raise InputError(DAMAGED_MODEL_MESSAGE) from error

    def _serialize_settings(self) -> dict[str, Any]:
        return {
            "method": self.method,
            "random_state": self.random_state if isinstance(self.random_state, int) else None,
            "policy": _serialize_policy(self._build_policy()),
            "must_not_miss": self.must_not_miss_,
            "repeats": np.flatnonzero(~self.held_out_counts_).tolist(),
            "named_class": self.must_not_miss is not None,
            "named_columns": hasattr(self, "feature_names_in_"),
            "object_classes": self.classes_.dtype == object,
            "protects_all": len(self.protected_) > 1,
            "groupings": [asdict(grouping) for grouping in self.groupings_],
            "subgroup_thresholds": self.operating_point_.subgroup_thresholds,
        }

    @classmethod
    def _restore_model(cls, arrays: Arrays) -> Self:
        settings, classes = json.loads(arrays["settings"].item()), np.array(arrays["classes"])
        policy, must_not_miss = Policy(**settings["policy"]), range(len(classes))[settings["must_not_miss"]]
        protects_all = not settings["named_class"] and policy.uses_miss_bound
        settings = {"protects_all": protects_all, "groupings": [], "subgroup_thresholds": []} | settings  # Format 2.
        held_out_arrays = {key.removeprefix("held_out."): arrays[key] for key in arrays if key.startswith("held_out.")}
        held_out, predictor = Assessment.from_arrays(held_out_arrays), Predictor.from_arrays(arrays)
        true_class = arrays["held_out_truth"].astype(np.intp, casting="safe")
        shapes = {(*true_class.shape, *classes.shape), (len(true_class), len(predictor.method.calibration.biases))}
        if shapes != {held_out.probabilities.shape} or not are_valid_indices(true_class, len(classes)):
            raise ValueError("The class labels, held-out results and predictor have inconsistent shapes.")
        classes = classes.astype(object) if settings["object_classes"] else classes
        model = cls(settings["method"], policy.review_share, settings["random_state"], policy.costs)
        model.max_miss_rate, model.confidence = policy.max_miss_rate, policy.confidence
        model.must_not_miss = classes.tolist()[must_not_miss] if settings["named_class"] else None
        model.n_features_in_ = len(predictor.columns.names)
        if settings["named_columns"]:
            model.feature_names_in_ = np.array(predictor.columns.names, object)
        bound_mask = ~np.isin(np.arange(len(true_class)), settings["repeats"])
        model._set_fitted_attributes(
            predictor, classes, held_out, true_class, bound_mask, must_not_miss, settings["protects_all"]
        )
        model.groupings_ = tuple(
            Grouping(stored["column"], tuple(stored["labels"]), tuple(stored["edges"]))
            for stored in settings["groupings"]
        )
        thresholds = tuple(
            SubgroupThreshold(
                range(len(model.groupings_))[grouping], int(code), range(len(classes))[label], float(limit)
            )
            for grouping, code, label, limit in settings["subgroup_thresholds"]
        )
        model.operating_point_ = replace(model.operating_point_, subgroup_thresholds=thresholds)
        if settings.keys() != model._serialize_settings().keys() or settings["policy"] != _serialize_policy(policy):
            raise ValueError("The settings have a missing or unknown key.")
        return model

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "predictor_")

    def _set_fitted_attributes(
        self,
        predictor: Predictor,
        classes: NDArray[Any],
        held_out: Assessment,
        true_class: IndexArray,
        bound_mask: BoolArray,
        must_not_miss: int,
        protects_all: bool,
    ) -> None:
        policy = self._build_policy()
        self.predictor_ = predictor
        self.classes_ = classes
        self.held_out_ = held_out
        self.held_out_truth_ = true_class
        self.must_not_miss_ = must_not_miss
        self.held_out_counts_ = bound_mask
        self.protected_ = tuple(range(len(classes))) if protects_all else (must_not_miss,)
        self.operating_point_ = operating_point(
            policy, held_out, true_class, must_not_miss, self.protected_, bound_mask
        )
        self.column_importance_ = predictor.guards.importance
        self.suspect_labels_ = _find_suspect_labels(held_out, true_class)

    def _build_policy(self) -> Policy:
        policy = Policy(self.review_share, self.costs, self.max_miss_rate, self.confidence)
        return replace(policy, miss_bound=None) if self.method == "published" else policy

    def _get_must_not_miss_index(self, classes: NDArray[Any], labels: IndexArray) -> int:
        if self.must_not_miss is None:
            return int(np.bincount(labels).argmin())
        options: list[object] = classes.tolist()
        if self.must_not_miss not in options:
            message = f"must_not_miss must be one of {format_quoted_list(options)}, got {self.must_not_miss!r}."
            raise InputError(message + (_ENCODED_LABELS_HINT if options == list(range(len(options))) else ""))
        return options.index(self.must_not_miss)

    def _validate_training_table(self, X: Table) -> pd.DataFrame:
        if not isinstance(X, pd.DataFrame):
            return pd.DataFrame(validate_data(self, X, ensure_all_finite="allow-nan"))
        if X.empty:
            raise InputError(f"X must have at least one row and one column, got shape {X.shape}.")
        validate_data(self, X.rename(columns=str), skip_check_array=True)
        return X

    def _validate_table(self, X: Table) -> pd.DataFrame:
        check_is_fitted(self)
        if isinstance(X, pd.DataFrame) and hasattr(self, "feature_names_in_"):
            return X
        values = validate_data(self, X, reset=False, ensure_all_finite="allow-nan")
        return pd.DataFrame(values, columns=list(self.predictor_.columns.names))


def _select_subgroups(table: pd.DataFrame, subgroups: Any) -> pd.DataFrame:
    """Return the columns that `subgroups` names in `table`, or else holds."""
    if subgroups is None:
        return table.iloc[:, :0]
    names = [subgroups] if isinstance(subgroups, str) else subgroups
    if isinstance(names, list | tuple) and len(names) != len(table):
        if unknown := [name for name in names if np.ndim(name) or name not in table]:
            raise InputError(
                f"subgroups must name columns of X or have {len(table)} rows. X has no {format_quoted_list(unknown)}."
            )
        return table[list(names)].rename(columns=str)
    frame = pd.DataFrame(subgroups)
    # Positional labels would be mistaken for the columns of an array.
    return frame.rename(columns=lambda name: name if isinstance(name, str) else f"subgroups[{name}]")


def _serialize_policy(policy: Policy) -> dict[str, Any]:
    costs = policy.costs
    return {
        "review_share": policy.review_share,
        "costs": costs and {"miss": costs.miss, "false_alarm": costs.false_alarm, "review": costs.review},
        "max_miss_rate": policy.max_miss_rate,
        "confidence": policy.confidence,
        "miss_bound": policy.miss_bound,
    }


def _find_suspect_labels(held_out: Assessment, true_class: IndexArray) -> IndexArray:
    """Return the indices of rows that `held_out` confidently assigns to another class, least likely label first."""
    label_probability = held_out.probabilities[np.arange(len(true_class)), true_class]
    class_means = np.bincount(true_class, label_probability) / np.maximum(np.bincount(true_class), 1)
    is_wrong = held_out.probabilities.argmax(axis=1) != true_class
    is_confident = held_out.uncertainty < compute_advised_threshold(held_out, true_class, level=0.15)
    # Comparing with the class mean avoids listing every row of a rare class whose probabilities are all low.
    is_improbable = label_probability < class_means[true_class]
    suspects = np.flatnonzero(is_wrong & is_confident & is_improbable & ~held_out.is_forced)
    return suspects[np.argsort(label_probability[suspects], kind="stable")]


def _encode_classes(y: ArrayLike) -> tuple[NDArray[Any], IndexArray]:
    outcomes = column_or_1d(y, warn=True)
    if blank_count := int(pd.isna(outcomes).sum()):
        raise InputError(f"y is blank (NaN) in {format_count(blank_count, 'row')}. Label or drop those rows.")
    check_classification_targets(outcomes)
    classes, labels = np.unique(outcomes, return_inverse=True)
    if len(classes) < 2:
        raise InputError(f"The outcomes (y) hold only one class, {format_quoted_list(classes)}. Training needs two.")
    return classes, labels


def _encode_groups(groups: ArrayLike | None, row_count: int) -> IndexArray:
    """Encode `groups` as integers from 0. A row with no group forms its own group."""
    if groups is None:
        return np.arange(row_count)
    codes = pd.factorize(np.asarray(groups))[0]
    codes[codes < 0] = codes.max() + 1 + np.arange(np.count_nonzero(codes < 0))
    if not codes.any():
        raise InputError("All rows have the same patient ID (groups). Training needs cases from at least two patients.")
    return codes
