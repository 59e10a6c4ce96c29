"""The immutable snapshot of a triage project. The actions that change it are in the sub-packages."""

from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from triway.common.errors import InputError
from triway.common.frames import map_distinct
from triway.project.imported_table import ImportedTable
from triway.project.project import Project
from triway.project.state import Snapshot
from triway.project.triage.batch_rows import collect_true_outcomes, concat_batch_rows, get_case_ids
from triway.project.triage.configuration import build_initial_metadata, sort_by_concern
from triway.project.triage.results import Batch, ModelVersion, load_batches, load_versions
from triway.project.triage.review_index import ReviewIndex
from triway.project.triage.scored_cases import add_decisions, find_standing_rows, restore_results
from triway.schema import ProjectType
from triway.storage.metadata import ModelMetadata
from triway.storage.records import get_last_key
from triway.tables import propose_merges
from triway.triage.policy import Policy, ReferralRule
from triway.triage.setup import TriageSetup
from triway.triage.validation import ValidationResults

MAX_EVENT_LIST_RATIO = 0.1
"""In a list of events, the usual outcome has less than this fraction of its share of the past cases."""


class TriageSnapshot(Snapshot):
    project_type = ProjectType.TRIAGE

    def warm_cache(self) -> None:
        _ = self.setup, self.all_batches, self.reviews, self.active_version and self.active_version.validation

    @cached_property
    def setup(self) -> TriageSetup:
        return self.records.triage_settings[max(self.records.triage_settings)].setup

    @cached_property
    def has_past_cases(self) -> bool:
        """False if the project was created from an exported model."""
        return not any(version.metadata.is_exported for version in self.versions.values())

    @property
    def past_table(self) -> ImportedTable | None:
        """The table of past cases. None for an exported model, or if the project began without outcomes."""
        return self.table if self.has_past_cases and not self.setup.outcome_names else None

    @property
    def versions(self) -> dict[int, ModelVersion]:
        return self.get_or_compute(load_versions, self.records.models)

    @property
    def active_version(self) -> ModelVersion | None:
        """The version that decides new batches, if any."""
        return self.versions[self.metadata.active_version] if self.metadata.active_version else None

    @property
    def required_version(self) -> ModelVersion:
        """`active_version`, raising `InputError` if there is none."""
        if self.active_version is None:
            raise InputError("No model is in use yet. Train one on the past cases first.")
        return self.active_version

    @property
    def can_run_batches(self) -> bool:
        return bool(self.active_version or self.setup.outcome_names)

    @property
    def active_model_metadata(self) -> ModelMetadata:
        """The metadata that new batches are checked against. With no model yet, it comes from the first table."""
        if self.active_version is None and self.setup.outcome_names:
            return self.get_or_compute(build_initial_metadata, self.setup, self.table)
        return self.required_version.metadata

    @property
    def effective_setup(self) -> TriageSetup:
        """The setup that decides new batches. Its training settings are those of the active version."""
        trained = self.active_model_metadata.setup
        setup = replace(self.setup, schema=trained.schema, learned_protected=trained.learned_protected)
        return replace(setup, date=trained.date, method=trained.method)

    @property
    def outcome_names(self) -> list[str]:
        """The outcomes that a case can be given, after merging and renaming."""
        classes = self.setup.outcome_names or self.required_version.metadata.classes
        return list(dict.fromkeys(map(self.setup.resolve_outcome, classes)))

    @property
    def watched_outcomes(self) -> list[str]:
        return self.setup.get_monitored_outcomes(self.outcome_names)

    @property
    def must_not_miss(self) -> str | None:
        """The single watched outcome. None if there are several: no decision is then a flag or a clearance."""
        return watched[0] if len(watched := self.watched_outcomes) == 1 else None

    @cached_property
    def usual_outcome(self) -> tuple[str, float]:
        """The outcome that a list of events leaves out, and its share of the past cases."""
        metadata = self.active_model_metadata
        names = [self.setup.resolve_outcome(name) for name in metadata.classes]
        counts = pd.Series(metadata.class_counts, names).groupby(level=0).sum() + 1  # All are 0 before any model.
        name = sort_by_concern([name for name in counts.index if name != self.must_not_miss], dict(counts))[-1]
        return name, counts[name] / counts.sum()

    def is_event_list(self, outcomes: pd.Series[str]) -> bool:
        """Return whether the known `outcomes` all but lack the usual one, and so are no sample of their cases."""
        if not outcomes.count():
            return False
        name, past_share = self.usual_outcome
        return bool((outcomes == name).sum() < MAX_EVENT_LIST_RATIO * past_share * outcomes.count())

    @cached_property
    def event_list_batches(self) -> list[int]:
        """The numbers of the batches for which outcomes are known only as a list of events."""
        groups = self.scored_cases["true_class"].groupby(self.scored_cases["batch"])
        return [int(str(number)) for number, outcomes in groups if outcomes.hasnans and self.is_event_list(outcomes)]

    def get_class_names(self, version: ModelVersion) -> list[str]:
        """Return the outcome that each class of `version` stands for, after merging and renaming."""
        return [self.setup.resolve_outcome(name) for name in version.metadata.classes]

    def build_rule(self, version: ModelVersion, policy: Policy | None = None) -> ReferralRule:
        """Return the decision rule for the classes of `version`, under `policy` or else the configured policy."""
        classes = version.metadata.classes
        counts = dict(zip(classes, version.metadata.class_counts, strict=True))
        watched = tuple(map(classes.index, sort_by_concern(self.setup.get_monitored_outcomes(classes), counts)))
        protects_all = self.setup.protects_all and self.setup.must_not_miss
        # A likely spelling variant of a watched outcome is protected too, until the two are merged.
        pairs = [set(map(classes.index, pair)) for pair in propose_merges(list(classes)).items()]
        variants = {index for pair in pairs if pair & set(watched) for index in pair}
        protected = range(len(classes)) if protects_all else sorted({*watched, *variants})
        groupings = enumerate(version.metadata.groupings)
        bounded = tuple(index for index, grouping in groupings if grouping.column not in self.setup.relaxed_subgroups)
        return ReferralRule(
            policy or self.setup.policy, watched, tuple(protected), bounded, shares_threshold=not self.setup.is_clinical
        )

    def evaluate_version(self, version: ModelVersion, policy: Policy | None = None) -> ValidationResults:
        """Return the results of `version` on its held-out cases, under `policy` or else the configured policy."""
        return version.validation.evaluate_rule(self.build_rule(version, policy))

    @property
    def is_clearing_stopped(self) -> bool:
        """Whether the miss rate stopped automatic clearing, with no resume or version sign-off since."""
        latest = self.records.clearing_changes.get(get_last_key(self.records.clearing_changes))
        return latest is not None and latest.is_stopped and latest.entry_id > get_last_key(self.records.sign_offs)

    @property
    def all_batches(self) -> list[Batch]:
        """Every batch, including excluded ones. Batch number n is at index n - 1."""
        return self.get_or_compute(load_batches, self.records.batches, self.imported_tables, self.versions)

    @property
    def batches(self) -> list[Batch]:
        return [batch for batch in self.all_batches if not batch.stored.is_excluded]

    @property
    def batch_rows(self) -> pd.DataFrame:
        return self.get_or_compute(concat_batch_rows, self.all_batches)

    @property
    def reviews(self) -> ReviewIndex:
        return self.get_or_compute(ReviewIndex, self.records.reviews, self.records.prediction_views)

    @property
    def true_outcomes(self) -> pd.DataFrame:
        return self.get_or_compute(collect_true_outcomes, self.records.true_outcomes, self.batch_rows)

    def get_true_outcomes(self, row_ids: pd.Index) -> pd.Series[str]:
        """Return the true outcome, as recorded, of the case of each of `row_ids`."""
        return self.true_outcomes["outcome"].reindex(get_case_ids(row_ids, self.batch_rows)).set_axis(row_ids)

    @cached_property
    def cases(self) -> pd.DataFrame:
        """Each case's current row of `batch_rows`, with the reviewers' `confirmed` outcome and the `true_class`.

        `decision` is the confirmed outcome, or else the model's unless the case is referred or disputed.
        """
        cases = add_decisions(self.batch_rows[self.batch_rows["current"]], self.reviews, self.setup.resolve_outcome)
        outcomes = self.true_outcomes["outcome"].reindex(cases["case_id"]).set_axis(cases.index)
        return cases.assign(true_class=map_distinct(outcomes, self.setup.resolve_outcome))

    @cached_property
    def scored_cases(self) -> pd.DataFrame:
        """`cases`, under the same index, with the results that stood when each true outcome was recorded.

        Misses and error rates are counted on these, so that no later batch or review removes one.
        """
        if self.true_outcomes.empty:
            return self.cases
        rows = self.batch_rows.assign(
            run_entry_id=self.batch_rows["batch"].map({batch.number: batch.stored.entry_id for batch in self.batches}),
            outcome_entry_id=self.batch_rows["case_id"].map(self.true_outcomes["entry_id"]),
        )
        standing_rows = find_standing_rows(rows, self.records.reviews, self.setup.resolve_outcome)
        return restore_results(self.cases, standing_rows, self.watched_outcomes)

    def get_current_rows(self, row_ids: pd.Index) -> pd.Index:
        """Map each of `row_ids` to the ID of the row that currently represents its case."""
        current = self.batch_rows.loc[self.batch_rows["current"], "case_id"]
        rows = pd.Series(current.index, current.to_numpy()).reindex(self.batch_rows["case_id"].loc[row_ids])
        return pd.Index(np.where(rows.isna(), row_ids, rows), dtype=int)

    @property
    def tables(self) -> list[ImportedTable]:
        return [*filter(None, [self.past_table]), *(batch.table for batch in self.all_batches)]

    def get_row_batch(self, row_id: int) -> Batch:
        return self.all_batches[int(self.batch_rows["batch"].loc[row_id]) - 1]

    def _get_row_batches(self, row_ids: pd.Index) -> list[Batch]:
        batch_numbers = self.batch_rows["batch"].reindex(row_ids).dropna().unique()
        return [self.all_batches[int(number) - 1] for number in batch_numbers]

    def get_identities(self, row_ids: pd.Index) -> pd.DataFrame:
        """Return the `external_id`, `name` and `erased` columns for `row_ids`, from any table."""
        tables = [*filter(None, [self.past_table]), *(batch.table for batch in self._get_row_batches(row_ids))]
        if not tables:
            return pd.DataFrame(index=row_ids, columns=["external_id", "name", "erased"], dtype="str")
        return pd.concat([table.rows for table in tables]).loc[row_ids]

    def get_labels(self, row_ids: pd.Index) -> pd.Series[str]:
        return self.get_identities(row_ids)["external_id"]

    def get_values(self, row_ids: pd.Index, columns: list[str]) -> pd.DataFrame:
        """Return `columns` for `row_ids` from the past table and any batch, under the past table's column names."""
        frames = [table.frame for table in (self.past_table, *self._get_row_batches(row_ids)) if table]
        parts = [frame.loc[row_ids.intersection(frame.index), frame.columns.intersection(columns)] for frame in frames]
        nonempty = [part for part in parts if len(part)] or parts[:1] or [pd.DataFrame()]
        return pd.concat(nonempty).reindex(index=row_ids, columns=columns)


type TriageProject = Project[TriageSnapshot]
