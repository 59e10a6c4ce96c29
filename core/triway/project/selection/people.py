"""The part of a selection's snapshot that identifies its candidates and assessors, independently of any round."""

from collections.abc import Iterable
from functools import cached_property

import pandas as pd

from triway.common.demographics import to_groups
from triway.common.errors import InputError
from triway.common.frames import concat_columns
from triway.common.text_format import format_quoted_list
from triway.project.imported_table import ImportedTable, concat_tables
from triway.project.selection.blinding import Masker
from triway.project.selection.namesakes import NamesakeIndex
from triway.project.selection.pool import get_decision_columns
from triway.project.state import Snapshot
from triway.schema.identity import match_ids
from triway.selection import Rules
from triway.selection.setup import SelectionSetup
from triway.storage.records import Assessor
from triway.tables import normalize_text

CODE_HEADER = "Blind code"


class PeopleSnapshot(Snapshot):
    """The setup, the candidates with their labels, and the assessors with their conflicts of interest."""

    @cached_property
    def setup(self) -> SelectionSetup:
        return self.records.selection_settings[max(self.records.selection_settings)].setup

    @property
    def rules(self) -> Rules:
        return self.setup.rules

    @property
    def table(self) -> ImportedTable:
        """The imported candidates, including late entrants."""
        return self.get_or_compute(concat_tables, self.imported_tables)

    @property
    def decision_columns(self) -> list[str]:
        """The table's columns that the rules use for criteria, cost or reserves."""
        return [name for name in get_decision_columns(self.rules) if name in self.table.frame]

    @property
    def candidate_count(self) -> int:
        return self.table.layout.row_count

    @property
    def has_panel(self) -> bool:
        """Whether assessors were added or assigned explicitly, rather than only named in imported sheets."""
        return bool(self.records.assignments or self.records.panel_members)

    @cached_property
    def declared_conflicts(self) -> frozenset[tuple[int, str]]:
        """The candidate ID and assessor name of each conflict of interest that was declared."""
        assessors, records = self.records.assessors, self.records.conflicts.values()
        return frozenset((record.candidate_id, assessors[record.assessor_id].name) for record in records)

    @cached_property
    def conflicts(self) -> frozenset[tuple[int, str]]:
        """`declared_conflicts`, and each assessor's namesakes."""
        names = [assessor.name for assessor in self.records.assessors.values()]
        return self.declared_conflicts | {(row_id, name) for name in names for row_id in self.find_namesakes(name)}

    def get_conflict_ids(self, assessor: str) -> pd.Index:
        """Return the IDs of the candidates whom `assessor` must not review."""
        declared_ids = {candidate_id for candidate_id, name in self.declared_conflicts if name == assessor}
        return pd.Index(sorted(declared_ids | self.find_namesakes(assessor)), dtype=int)

    def find_namesakes(self, assessor: str) -> set[int]:
        """Return the IDs of the candidates who may be `assessor`, except those whom the user has told apart."""
        if not assessor:
            return set()
        row_ids = self.get_or_compute(NamesakeIndex, self.table, self.setup.schema).find_rows(assessor)
        return {row_id for row_id in row_ids if not self.are_distinct([assessor], [row_id])}

    def are_distinct(self, assessors: Iterable[str], candidate_ids: Iterable[int]) -> bool:
        """Return whether one answer of the user's keeps all of `assessors` and `candidate_ids` apart."""
        assessor_ids = {assessor and assessor.assessor_id for assessor in map(self.match_assessor, assessors)}
        return any(
            assessor_ids <= set(answer.assessor_ids) and set(candidate_ids) <= set(answer.candidate_ids)
            for answer in self.records.distinct_people.values()
        )

    @cached_property
    def assessors_by_spelling(self) -> dict[str, Assessor]:
        """Each assessor under the normalized text of their name, and of each of their aliases."""
        assessors, aliases = self.records.assessors, self.records.assessor_aliases.values()
        by_alias = {normalize_text(alias.name): assessors[alias.assessor_id] for alias in aliases}
        return by_alias | {normalize_text(assessor.name): assessor for assessor in assessors.values()}

    def match_assessor(self, name: str) -> Assessor | None:
        """Return the assessor who has `name` as their name or as an alias, ignoring case and spacing."""
        return self.assessors_by_spelling.get(normalize_text(name))

    @property
    def blind_codes(self) -> pd.Series[str]:
        """A pseudonym for each candidate that reveals neither identity nor row order."""
        initial_count = self.imported_tables[self.table.source_id].layout.row_count
        return self.get_or_compute(_format_blind_codes, self.table, initial_count)

    @property
    def uses_blind_codes(self) -> bool:
        """Whether score sheets were exported, so that the organizer needs the mapping from codes to candidates."""
        return bool(self.records.sheet_exports)

    @property
    def was_last_export_blind(self) -> bool:
        exports = self.records.sheet_exports
        return not exports or exports[max(exports)].is_blind

    def get_labels(self, row_ids: pd.Index) -> pd.Series[str]:
        return (self.blind_codes if self.setup.is_blind else self.table.external_ids).loc[row_ids]

    def quote_labels(self, candidate_ids: Iterable[int], max_items: int = 5) -> str:
        """Return the quoted labels of `candidate_ids` for a message. Those beyond `max_items` are counted."""
        return format_quoted_list(self.get_labels(pd.Index(list(candidate_ids))), max_items)

    def get_identity_columns(self, candidate_ids: pd.Index, *, with_codes: bool = False) -> pd.DataFrame:
        """Return the ID and name columns for `candidate_ids`, or only the blind code in blind mode.

        `with_codes` adds the blind code column outside blind mode too.
        """
        parts = [] if self.setup.is_blind else [self.table.identities.loc[candidate_ids]]
        if with_codes or self.setup.is_blind:
            parts.append(self.blind_codes.loc[candidate_ids].to_frame(CODE_HEADER))
        return concat_columns(*parts)

    def get_detail_columns(self, candidate_ids: pd.Index, names: Iterable[str], *, blind: bool = False) -> pd.DataFrame:
        """Return the table's columns `names` for `candidate_ids`. If `blind` or in blind mode, mask identities."""
        frame = self.table.frame.loc[candidate_ids, list(names)]
        if not (blind or self.setup.is_blind):
            return frame
        masker = self.get_or_compute(Masker, self.table, self.setup.schema)
        texts = frame.columns.difference([criterion.name for criterion in self.rules.criteria])
        return frame.assign(**{name: masker.mask_column(name, candidate_ids) for name in texts})

    def get_display_names(self, candidate_ids: pd.Index) -> list[str]:
        """Return the identity columns of each of `candidate_ids` as one comma-separated string."""
        rows = self.get_identity_columns(candidate_ids).to_numpy().tolist()
        return [", ".join(filter(None, cells)) for cells in rows]

    def find_candidate(self, label: str) -> int:
        """Return the ID of the candidate whose external ID or blind code is `label`."""
        candidate_id = self.match_candidates(pd.Series([label]), codes_first=self.setup.is_blind).iloc[0]
        if pd.isna(candidate_id):
            raise InputError(f'No candidate has the ID "{label}".')
        return int(candidate_id)

    def match_candidates(
        self, labels: pd.Series[str], *, codes_first: bool, allow_fallback: bool = True
    ) -> pd.Series[float]:
        """Map `labels` (external IDs or blind codes) to candidate IDs, with NaN where none matches.

        One candidate's external ID can equal another's code, so `codes_first` sets which kind is tried first.
        With `allow_fallback`, unmatched labels are then tried as the other kind.
        """
        candidate_ids = pd.Series(float("nan"), labels.index)
        for use_codes in (codes_first, not codes_first)[: 1 + allow_fallback]:
            if candidate_ids.hasnans:
                known_ids = self.blind_codes if use_codes else self.table.external_ids
                candidate_ids = candidate_ids.fillna(match_ids(labels, known_ids))
        return candidate_ids

    @property
    def demographic_groups(self) -> pd.DataFrame:
        return self.get_or_compute(_build_demographic_groups, self.table.frame, self.setup.demographics)


def _format_blind_codes(table: ImportedTable, initial_count: int) -> pd.Series[str]:
    width = len(str(initial_count))
    return pd.Series(["Candidate " + str(code).zfill(width) for code in table.rows["blind_code"].tolist()], dtype="str")


def _build_demographic_groups(frame: pd.DataFrame, demographics: tuple[str, ...]) -> pd.DataFrame:
    return pd.DataFrame({name: to_groups(frame[name]) for name in demographics})
