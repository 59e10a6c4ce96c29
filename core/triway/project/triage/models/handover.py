"""Export of the active version as a project that holds no case."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from triway.common.errors import InputError
from triway.common.progress import Progress, ignore_progress, iterate_with_progress
from triway.project.export_passwords import issue_generated_password
from triway.project.project import create_empty_project
from triway.project.triage.models.lifecycle import needs_sign_off
from triway.project.triage.snapshot import TriageProject, TriageSnapshot
from triway.storage.events import Event
from triway.storage.records import SignOff, TriageSettings
from triway.triage.predictor import Predictor
from triway.triage.predictor.notes import extract_terms, hash_terms, to_strings

MAX_REMOVED_WEIGHT_FRACTION = 0.2
"""If more of a vocabulary's weight is removed, the stored validation no longer describes the model."""


def list_note_terms(state: TriageSnapshot, progress: Progress = ignore_progress) -> list[str]:
    """Return the active version's terms that still occur in its training notes: words, then stems, then phrases."""
    version, terms = state.required_version, list[str]()
    for index, vocabulary in version.model.features.iter_vocabularies():
        name = version.model.columns.names[index]
        notes = list(set(to_strings(state.get_values(pd.Index(version.training.row_ids), [name])[name])))
        found = list({term for note, _ in iterate_with_progress(progress, notes) for term in extract_terms(note)})
        terms += np.array(found, object)[np.isin(hash_terms(found), vocabulary.hashes)].tolist()
    return sorted(set(terms), key=lambda term: (" " in term, term.endswith("-"), term))


def exclude_terms(terms: Iterable[str], excluded: Collection[str]) -> list[str]:
    """Return `terms` without those `excluded`, their stems, or any phrase that contains one of them."""
    stems = {term for word in excluded if " " not in word for term in extract_terms(word)}
    return [term for term in terms if term not in stems and not any(f" {word} " in f" {term} " for word in excluded)]


def export_model(project: TriageProject, path: Path, approved_terms: Collection[str] = ()) -> None:
    """Create a project at `path` that contains the active version and no cases.

    Of the terms learned from notes, it has only `approved_terms`, which the user chose from `list_note_terms`.
    """
    state = project.state
    version = state.required_version
    predictor = version.model.without_extremes().with_rounded_ranges()
    if state.has_past_cases:  # The terms of a received model were approved by its sender.
        predictor = _restrict_terms(predictor, approved_terms)
    all_rows = np.ones(len(version.validation.tuning_sets[-1].true_class), bool)
    model = version.stored._replace(
        version=1,
        metadata=replace(
            version.metadata, is_exported=True, comparison={}, layout=replace(version.metadata.layout, sheet=None)
        ),
        predictor=predictor.to_arrays(),
        validation=version.validation.remove_subgroup_codes(all_rows, state.build_rule(version)).to_arrays(),
        training=dict.fromkeys(version.stored.training, np.empty(0, dtype=np.intp)),
    )
    with project.transaction(), create_empty_project(TriageSnapshot, path, project.user) as exported:
        project.log_event(Event.MODEL_EXPORTED, {"version": version.number})
        if password := issue_generated_password(project, path, f"model {path.name}"):
            exported.set_password(password)
        entry_id = exported.log_event(Event.MODEL_RECEIVED, {"version": version.number})
        exported.put_records(
            TriageSettings(0, replace(state.effective_setup, outcome_names=())),
            model._replace(entry_id=entry_id),
            exported.state.metadata._replace(active_version=1),
            *([] if needs_sign_off(state) else [SignOff(entry_id, 1, signed_by=None)]),
        )
    exported.close()


def _restrict_terms(predictor: Predictor, terms: Collection[str]) -> Predictor:
    hashes, vocabularies = hash_terms(terms), []
    for index, vocabulary in predictor.features.iter_vocabularies():
        is_kept, weights = np.isin(vocabulary.hashes, hashes), np.abs(vocabulary.weights)
        if weights[~is_kept].sum() > MAX_REMOVED_WEIGHT_FRACTION * weights.sum():
            raise InputError(
                f'The words of "{predictor.columns.names[index]}" that are left out or erased weigh too much: the '
                "model would no longer decide as it was validated. Keep more of them, or train a new version."
            )
        arrays = {name: getattr(vocabulary, name)[is_kept] for name in ("hashes", "idf", "weights")}
        vocabularies.append(replace(vocabulary, **arrays))
    return replace(predictor, features=replace(predictor.features, vocabularies=tuple(vocabularies)))
