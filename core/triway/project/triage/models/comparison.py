"""Comparison of two model versions on cases that were held out from both."""

from dataclasses import replace

import numpy as np
import pandas as pd

from triway.project.triage.normalization import normalize_features
from triway.project.triage.results import ModelVersion
from triway.project.triage.snapshot import TriageSnapshot
from triway.triage.operating import Verdicts
from triway.triage.validation import ValidationResults


def compare_versions(
    state: TriageSnapshot, version: ModelVersion, other: ModelVersion | None
) -> dict[int, ValidationResults]:
    """Return the results of `version` and `other` on their shared held-out cases, by version number, oldest first.

    Only `version` is returned if `other` is None or the same, or if the newer version lacks a class of the older.
    """
    old, new = sorted((version, other or version), key=lambda item: item.number)
    old_names, new_names = state.get_class_names(old), state.get_class_names(new)
    if old is new or not set(old_names) <= set(new_names):
        return {version.number: state.evaluate_version(version)}
    row_ids, verdicts = new.held_out_ids, _to_frame(state.evaluate_version(old), old.held_out_ids)
    if len(unseen_ids := row_ids.difference(pd.Index(old.training.row_ids))):
        assessment = old.model.assess(normalize_features(state.get_values(unseen_ids, old.columns)))
        codes = old.encode_subgroups(state.get_values(unseen_ids, list(old.metadata.setup.subgroups)))
        unseen_verdicts = old.get_operating_point(state.build_rule(old)).decide(assessment, codes)
        verdicts = pd.concat([verdicts, _to_frame(unseen_verdicts, unseen_ids)])
    is_shared = row_ids.isin(verdicts.index)
    new_results, verdicts = state.evaluate_version(new).select_rows(is_shared), verdicts.loc[row_ids[is_shared]]
    predicted_class = np.array([new_names.index(name) for name in old_names])[verdicts["predicted_class"]]
    old_results = replace(new_results, predicted_class=predicted_class, is_referred=verdicts["referred"].to_numpy())
    return {old.number: old_results, new.number: new_results}


def _to_frame(verdicts: ValidationResults | Verdicts, row_ids: pd.Index) -> pd.DataFrame:
    return pd.DataFrame({"predicted_class": verdicts.predicted_class, "referred": verdicts.is_referred}, row_ids)
