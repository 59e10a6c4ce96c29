"""Lookup of all typed, imported and corrected scores, and their aggregation into each round's values."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from triway.project.imported_table import ImportedTable
from triway.project.selection.scores.conversion import extract_scores
from triway.selection import Rules
from triway.selection.panel.aggregation import (
    MergedScores,
    combine_errors,
    combine_rounds,
    compute_imputed_values,
    merge_reviews,
)
from triway.selection.panel.pooling import PAIR_COLUMNS
from triway.storage.records import Assessor, RandomAssignment, RequirementRuling, ScoreRecord

ORGANIZER = ""
"""The assessor name of a score typed by the project's own user. It takes precedence over assessors' scores."""


class Score(NamedTuple):
    candidate_id: int
    criterion: str
    value: float
    """NaN clears the previous score."""


NewScores = Mapping[str, "pd.Series[float]"]
"""A series of scores indexed by candidate ID, for each criterion name."""


def group_by_criterion(scores: Iterable[Score]) -> NewScores:
    table = pd.DataFrame(scores, columns=Score._fields).set_index("candidate_id")
    return {str(name): cells["value"].astype(float) for name, cells in table.groupby("criterion", sort=False)}


class ScoreStore:
    def __init__(
        self,
        table: ImportedTable,
        records: Mapping[int, ScoreRecord],
        assessors: Mapping[int, Assessor],
        random_assignments: Mapping[int, RandomAssignment],
        rulings: Mapping[int, RequirementRuling],
    ) -> None:
        self.rulings = rulings
        self._table = table
        self._records: dict[tuple[int, str, str], list[ScoreRecord]] = {}
        self._reviews: dict[int, pd.DataFrame] = {}
        self._merged: dict[tuple[int, Rules, bool], MergedScores] = {}
        self._random_assignees = {
            assignment.round_number: {assessors[assessor_id].name for assessor_id in assignment.assessor_ids}
            for assignment in random_assignments.values()
        }
        self.last_entry_id = 0
        for record in records.values():
            assessor = ORGANIZER if record.assessor_id is None else assessors[record.assessor_id].name
            self._records.setdefault((record.round_number, assessor, record.criterion), []).append(record)
            self.last_entry_id = record.entry_id

    def get_assessors(self, round_number: int) -> list[str]:
        return sorted({name for number, name, _ in self._records if number == round_number and name != ORGANIZER})

    def has_scores_for(self, criterion: str) -> bool:
        return any(name == criterion for _, _, name in self._records)

    def _get_latest(self, round_number: int, assessor: str, criterion: str) -> pd.Series[float]:
        records = self._records.get((round_number, assessor, criterion), [])
        candidate_ids = np.concatenate([np.empty(0, np.intp), *(record.candidate_ids for record in records)])
        scores = pd.Series(np.concatenate([np.empty(0), *(record.scores for record in records)]), candidate_ids)
        return scores[~scores.index.duplicated(keep="last")].dropna()

    def get_column(self, round_number: int, assessor: str, criterion: str, candidate_ids: pd.Index) -> pd.Series[float]:
        """Return the scores that `assessor` gave `candidate_ids` for `criterion` in one round, with NaN for blanks."""
        if (round_number, assessor, criterion) not in self._records:
            return pd.Series(np.nan, candidate_ids, dtype=float)
        return self._get_latest(round_number, assessor, criterion).reindex(candidate_ids)

    def get_sheet(self, round_number: int, assessor: str, candidate_ids: pd.Index, rules: Rules) -> pd.DataFrame:
        names = [criterion.name for criterion in rules.get_criteria(round_number)]
        columns = {name: self.get_column(round_number, assessor, name, candidate_ids) for name in names}
        return pd.DataFrame(columns, candidate_ids)

    def get_reviews(self, round_number: int) -> pd.DataFrame:
        """Return one row per review in a round: `candidate`, `assessor` and a column per scored criterion."""
        if round_number not in self._reviews:
            scores: dict[str, dict[str, pd.Series[float]]] = {}
            for number, assessor, name in self._records:
                if number == round_number and assessor != ORGANIZER:
                    scores.setdefault(name, {})[assessor] = self._get_latest(round_number, assessor, name)
            table = pd.DataFrame({name: pd.concat(parts, names=PAIR_COLUMNS[::-1]) for name, parts in scores.items()})
            self._reviews[round_number] = table.reset_index() if len(table) else pd.DataFrame(columns=PAIR_COLUMNS)
        return self._reviews[round_number]

    def merge_reviews(self, round_number: int, rules: Rules, *, restores_ties: bool = False) -> MergedScores:
        if (key := (round_number, rules, restores_ties)) not in self._merged:
            is_randomized = set(self.get_assessors(round_number)) <= self._random_assignees.get(round_number, set())
            self._merged[key] = merge_reviews(
                self.get_reviews(round_number),
                rules.get_criteria(round_number),
                should_pool=rules.pooled,
                is_randomized=is_randomized,
                pools_requirements=rules.pools_requirements,
                restores_ties=restores_ties,
            )
        return self._merged[key]

    def get_round_scores(
        self, round_number: int, candidate_ids: pd.Index, rules: Rules, *, restores_ties: bool = False
    ) -> pd.DataFrame:
        """Return the scores of round `round_number` alone. Precedence is typed, then assessors', then imported."""
        scores = self.get_sheet(round_number, ORGANIZER, candidate_ids, rules)
        if self.get_assessors(round_number):
            merged = self.merge_reviews(round_number, rules, restores_ties=restores_ties)
            scores = scores.fillna(merged.scores.reindex(candidate_ids))
        new_criteria = tuple(criterion for criterion in rules.criteria if criterion.first_round == round_number)
        imported = extract_scores(self._table, new_criteria).loc[candidate_ids]
        return scores.fillna(imported) if new_criteria else scores

    def compute_values(
        self, round_number: int, candidate_ids: pd.Index, rules: Rules, *, restores_ties: bool = False
    ) -> pd.DataFrame:
        """Combine the scores of rounds 1 to `round_number`. A value is NaN if it was never scored."""
        names = [criterion.name for criterion in rules.get_criteria(round_number)]
        by_round = [
            self.get_round_scores(number, candidate_ids, rules, restores_ties=restores_ties).reindex(columns=names)
            for number in range(1, round_number + 1)
        ]
        return combine_rounds(by_round, rules.combine) if by_round else pd.DataFrame(index=candidate_ids)

    def compute_errors(
        self, round_number: int, candidate_ids: pd.Index, rules: Rules
    ) -> tuple[pd.DataFrame, pd.DataFrame] | None:
        """Return the standard errors of `compute_values` and their correlation, or None if no round was pooled.

        Scores that were not pooled have zero error.
        """
        numbers = range(1, round_number + 1)
        pooled = {
            number: result
            for number in numbers
            if rules.pooled and (result := self.merge_reviews(number, rules).pooled)
        }
        if not pooled:
            return None
        by_round, names = [], [criterion.name for criterion in rules.get_criteria(round_number)]
        for number in numbers:
            errors = 0 * self.get_round_scores(number, candidate_ids, rules).reindex(columns=names)
            if number in pooled:
                is_typed = self.get_sheet(number, ORGANIZER, candidate_ids, rules).notna()
                errors.update(pooled[number].errors.reindex_like(is_typed).mask(is_typed))
            by_round.append(errors)
        return combine_errors(by_round, rules.combine), pooled[max(pooled)].correlation

    def impute_blanks(self, values: pd.DataFrame, rules: Rules, reference_ids: pd.Index) -> pd.DataFrame:
        """Fill blanks in `values` by `rules.blanks`, using each criterion's first-round scores of `reference_ids`.

        Criteria with a requirement are skipped, since an imputed value must not satisfy one.
        """
        for criterion in map(rules.get_criterion, values.columns):
            if values[criterion.name].hasnans and criterion.required is None:
                first_scores = self.get_round_scores(criterion.first_round, reference_ids, rules)
                values = values.fillna(compute_imputed_values(first_scores[[criterion.name]], rules))
        return values
