"""Actions that fit models: training a version and stress-testing it."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from triway.common.errors import InputError
from triway.common.frames import concat_columns
from triway.common.progress import Progress, ignore_progress, scale_progress
from triway.common.text_format import format_quoted_list
from triway.project.triage.models import lifecycle
from triway.project.triage.models.comparison import compare_versions
from triway.project.triage.models.training_labels import collect_training_labels
from triway.project.triage.normalization import normalize_features
from triway.project.triage.results import ModelVersion, TrainingRows
from triway.project.triage.snapshot import TriageProject, TriageSnapshot
from triway.schema import ColumnRole, DataType
from triway.schema.columns import DEMOGRAPHIC_ROLES
from triway.schema.text_types import has_person_names
from triway.storage.events import Event
from triway.storage.metadata import ModelMetadata, ValidationRates
from triway.storage.records import StoredModel
from triway.triage import splits
from triway.triage.data_checks import check_outcomes
from triway.triage.disparities import find_outcome_gaps, find_proxies
from triway.triage.profiles import build_profile
from triway.triage.setup import TriageSetup
from triway.triage.splits import Split
from triway.triage.subgroups import encode_subgroups, fit_grouping
lazy from triway.triage import training  # It takes a second to import, and opening a project does not need it.


def train_version(project: TriageProject, progress: Progress = ignore_progress) -> ModelVersion:
    """Train, validate and store a new version, which needs sign-off. The first from past cases is active meanwhile."""
    state = project.state
    version = fit_version(state, scale_progress(progress, 0, 0.95))
    comparison = compare_versions(state, version, state.active_version)
    rates = {number: ValidationRates.from_results(results) for number, results in comparison.items()}
    metadata = replace(version.metadata, comparison=rates if len(rates) > 1 else {})
    progress(1)
    with project.transaction():
        case_count, column_count = sum(metadata.class_counts), len(version.columns)
        entry_id = project.log_event(
            Event.TRAINED, {"version": version.number, "cases": case_count, "columns": column_count}
        )
        project.put_records(version.stored._replace(entry_id=entry_id, metadata=metadata))
        if not state.can_run_batches or state.active_model_metadata.setup.outcome != state.setup.outcome:
            project.put_records(state.metadata._replace(active_version=version.number))
    return project.state.versions[version.number]


def fit_version(state: TriageSnapshot, progress: Progress = ignore_progress) -> ModelVersion:
    """Fit and validate a version on the current training labels, without storing it."""
    labels, setup = collect_training_labels(state), state.setup
    outcomes = labels["outcome"].rename(setup.outcome)
    check_outcomes(outcomes)
    columns = setup.features
    if not columns:
        raise InputError("Every column is left out, so there is nothing to learn from. Put at least one back.")
    true_class, classes = outcomes.factorize(sort=True)
    if setup.must_not_miss not in ("", *classes):
        known = format_quoted_list(classes, 30)
        raise InputError(f'No case has the outcome "{setup.must_not_miss}". The outcomes are {known}.')
    progress(0)
    rows = TrainingRows(labels.index.to_numpy(), true_class, labels["representative"].to_numpy(), np.empty(0, np.intp))
    training_set, validation_splits = _prepare_training(state, setup, columns, rows, tuple(classes))
    subgroups = state.get_values(outcomes.index, [name for name in setup.subgroups if name != setup.outcome])
    groupings = tuple(fit_grouping(values) for _, values in subgroups.items())
    training_set = replace(training_set, subgroup_codes=encode_subgroups(groupings, subgroups) if groupings else None)
    model, validation = training.train_model(training_set, validation_splits, progress)
    frame, row_classes = state.get_values(outcomes.index, columns), pd.Series(true_class, outcomes.index)
    protected = state.get_values(outcomes.index, list(setup.schema.get_columns(*DEMOGRAPHIC_ROLES)))
    metadata = ModelMetadata(
        setup=setup,
        layout=state.table.layout,
        columns=tuple(columns),
        classes=tuple(classes),
        class_counts=tuple(np.bincount(true_class).tolist()),
        reviewed_case_count=int(labels["from_review"].sum()),
        true_outcome_count=int(labels["from_follow_up"].sum()),
        profiles={
            name: build_profile(frame[name], training_set.features[name], row_classes, is_note=name in setup.notes)
            for name in columns
        },
        importance=dict(zip(columns, model.column_importance_.tolist(), strict=True)),
        flagged_columns=tuple(name for name in columns if setup.schema.by_name[name].caveat),
        groupings=groupings,
        proxies=find_proxies(frame.drop(columns=[*setup.learned_protected, *setup.notes]), protected),
        outcome_gaps=find_outcome_gaps(outcomes, protected),
    )
    rows = replace(rows, suspect_indices=model.suspect_labels_)
    arrays = model.predictor_.to_arrays(), validation.to_arrays(), rows.to_arrays()
    return ModelVersion(StoredModel(len(state.versions) + 1, 0, metadata, *arrays))


def set_feature_availability(
    project: TriageProject, is_known_on_arrival: Mapping[str, bool], progress: Progress = ignore_progress
) -> None:
    """Record which columns are known when a case arrives. If any is not, train and activate a version without it."""
    setup = project.state.setup
    available = [name for name, is_known in is_known_on_arrival.items() if is_known]
    unavailable = [name for name in is_known_on_arrival if name not in available]
    for name in unavailable:
        setup = setup.with_feature(name, is_learned=False, role=ColumnRole.KNOWN_AFTERWARDS)
    with project.transaction():
        lifecycle.update_setup(project, replace(setup, known_on_arrival=(*setup.known_on_arrival, *available)))
        if unavailable:
            reason = f"Without {format_quoted_list(unavailable)}, known only afterwards"
            is_unsigned, number = lifecycle.needs_sign_off(project.state), train_version(project, progress).number
            if is_unsigned:
                project.put_records(project.state.metadata._replace(active_version=number))
            else:
                lifecycle.activate_version(project, number, reason)


def _prepare_training(
    state: TriageSnapshot, setup: TriageSetup, columns: list[str], rows: TrainingRows, classes: tuple[str, ...]
) -> tuple[training.TrainingSet, list[Split]]:
    """Return the training set and its validation splits. Test folds contain only representative cases."""
    row_ids, true_class, is_representative = pd.Index(rows.row_ids), rows.true_class, rows.is_representative
    frame = state.get_values(row_ids, columns)
    features = normalize_features(frame)
    patients = normalize_features(state.get_values(row_ids, [setup.patient]))[setup.patient] if setup.patient else None
    groups = splits.infer_groups(features, true_class, patients)
    if setup.date:
        dates = state.get_values(row_ids, [setup.date])[setup.date]
        if dates.dtype.kind not in "Mf" or dates.isna().all():
            raise InputError(f'"{setup.date}" does not hold dates, so it can\'t be the date column.')
        validation_splits = splits.split_by_time(dates.where(is_representative), groups)
    else:
        validation_splits = splits.split_by_group(true_class, groups)
    for split in validation_splits:
        if absent := [classes[index] for index in np.setdiff1d(true_class, true_class[split.train])]:
            raise InputError(
                f"Holding cases out for validation leaves no {format_quoted_list(absent)} case to learn from. "
                "Add such cases from other patients or earlier dates, or unmark the patient or date column."
            )
    validation_splits = [Split(train, test[is_representative[test]]) for train, test in validation_splits]
    validation_splits = [split for split in validation_splits if len(split.test)]
    names = None
    if note_columns := list(setup.notes):
        features[note_columns] = frame[note_columns]  # Name detection needs the original capitalization.
        names = _collect_names(state, row_ids)
    training_set = training.TrainingSet(
        features, true_class, groups, setup.method, is_representative, names, setup.notes
    )
    return training_set, validation_splits


def _collect_names(state: TriageSnapshot, row_ids: pd.Index) -> pd.DataFrame:
    """Return the personal names that appear in the rows `row_ids`."""
    named = state.setup.schema.get_columns_of_type(DataType.PERSON_NAME)
    columns = [name for name in named if name in state.table.frame and name != state.setup.outcome]
    identities = state.get_identities(row_ids)
    own_names = identities[["name", "external_id"] if has_person_names(identities["external_id"]) else ["name"]]
    return concat_columns(own_names, state.get_values(row_ids, columns))


def run_stress_test(project: TriageProject, progress: Progress = ignore_progress) -> None:
    """Measure the active version's error rates under label noise, and store them in its metadata."""
    state = project.state
    if not state.has_past_cases:
        raise InputError(lifecycle.NO_PAST_CASES_MESSAGE)
    version = state.required_version
    training_set, validation_splits = _prepare_training(
        state, version.metadata.setup, version.columns, version.training, version.metadata.classes
    )
    training_set = replace(training_set, subgroup_codes=version.validation.subgroup_codes)
    results = training.run_noise_test(training_set, validation_splits[0], state.build_rule(version), progress)
    rates = {noise_rate: ValidationRates.from_results(result) for noise_rate, result in results.items()}
    with project.transaction():
        project.log_event(Event.STRESS_TESTED, {"version": version.number})
        project.put_records(version.stored._replace(metadata=replace(version.metadata, stress_test=rates)))
