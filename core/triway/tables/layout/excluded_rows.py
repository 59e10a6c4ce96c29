"""Detect rows that are not data: titles, totals, notes and repeated headers."""

import re
from functools import cached_property

import numpy as np

from triway.common.arrays import FloatArray, IndexArray
from triway.common.text_normalization import normalize_text
from triway.tables.grid import Grid, RawColumn
from triway.tables.layout.cell_patterns import VALUE_PATTERN, to_pattern
from triway.tables.layout.header import Header
from triway.tables.options import ColumnType
from triway.tables.values.categories import propose_order
from triway.tables.values.numbers import parse_number_text
from triway.tables.values.parsed_column import FactorizedColumn
from triway.tables.values.type_inference import parse_column

ABOVE_TABLE_REASON = "Above the table"
REPEATED_HEADER_REASON = "Repeats the header"
SUMMARY_REASON = "Summary row"
NOTE_REASON = "Note"
MAYBE_NOTE_REASON = "May be a note"
SECOND_TABLE_REASON = "Another table"
USER_EXCLUDED_REASON = "Left out by you"

_MAX_FOOTER_ROWS = 40
"""The number of final rows that are searched for notes and statistics."""

_TOTAL_WORDS = "totals?|sub-? ?totals?|totale|totaal|gesamt|gesamtergebnis|summe|итого|всего|合计|总计|合計|합계"
_STATISTIC_WORDS = (
    r"averages?|avg|mean|median|minimum|maximum|std\.? ?dev|stdev|standard deviation|"
    "mittelwert|durchschnitt|moyenne|promedio|média|gemiddelde|среднее|平均值?|평균"
)
_LABEL_SUFFIX = r"( scores?| marks?| général| general| (of|for) .*| ?[:(].*)?\W*"
_SCORING_WORDS = r"weights|weight(ing)?|max(imum|\.)? (scores?|marks?|points)|out of|points possible"
_TOTAL_LABEL = re.compile(rf"((.+ )?({_TOTAL_WORDS})|{_SCORING_WORDS}){_LABEL_SUFFIX}")
_STATISTIC_LABEL = re.compile(
    rf"((class|overall|group|column|cohort|team|weighted|grand) )?({_STATISTIC_WORDS}){_LABEL_SUFFIX}"
)
_SUMMARY_KEYWORD = re.compile(rf"\b({_TOTAL_WORDS}|{_STATISTIC_WORDS}|{_SCORING_WORDS})\b")
_SHORT_STATISTIC = re.compile(r"(min|max|sd|std|n|sum|count)\W*")
"""These labels are ambiguous: they are also people's names and initials."""
_NOTE_PREFIX = re.compile(r"[*†]|# |```|(notes?|source|key|legend|n\.?b)\b.*:|end of |page \d|\(?\d+ rows")


def find_excluded_rows(grid: Grid, header: Header) -> dict[int, str]:
    """Return the exclusion reason for each row of `grid` that is not data, by row index."""
    reasons = dict.fromkeys(range(min(header.row_indices, default=header.data_start)), ABOVE_TABLE_REASON)
    reasons |= header.description_rows
    start = header.data_start + len(header.description_rows)
    if start < len(grid.row_numbers):
        classifier = _RowClassifier(grid, start)
        reasons |= (
            classifier.find_trailing_notes()
            | classifier.find_notes()
            | classifier.find_subtotals()
            | classifier.find_footer_rows()
            | classifier.find_second_table(header)
            | classifier.find_repeated_headers(header)
        )
    return reasons


class _ColumnProfile:
    """Statistics of a column, estimated from a sample of its cells."""

    def __init__(self, cells: RawColumn, start: int, full_rows: IndexArray) -> None:
        self._cells, self._start = cells, start
        texts = cells.get_raw_text(full_rows[:: len(full_rows) // 200 + 1])
        self.sample = [normalize_text(text) for text in texts if text]
        self.median_word_count = float(np.median([len(text.split()) for text in self.sample] or [0]))
        self.has_codes = 2 * sum(VALUE_PATTERN in to_pattern(text) for text in self.sample) > len(self.sample)
        """Whether most cells are numbers, dates or codes such as C01, so that a word is an outlier."""

    def has_category(self, label: str) -> bool:
        """Return whether `label` is an ordinary value of the column, as "Average" is among ratings."""
        values = set(self.sample)
        is_recurring = self.sample.count(label) > 1 and 2 * len(values) <= len(self.sample)
        is_rating = len(values - {label}) > 0 and propose_order({*values, label}) is not None
        return not self.has_codes and "sub" not in label and (is_recurring or is_rating)

    @cached_property
    def numbers(self) -> FloatArray:
        """The numeric values by row index, with NaN above the first data row."""
        indices = np.arange(len(self._cells.text))
        column = FactorizedColumn(self._cells, indices, frozenset(), indices < self._start, is_1904_epoch=False)
        parsed = parse_column("", column, ColumnType.NUMBER)
        return parsed.get_values(parsed.evidence != {False})


class _RowClassifier:
    def __init__(self, grid: Grid, start: int) -> None:
        self.grid, self.start = grid, start
        self.indices = np.arange(start, len(grid.row_numbers))
        self.median_cell_count = int(np.quantile(grid.cell_counts[start:], 0.5, method="higher"))
        """The typical number of non-empty cells in a data row."""
        self.cells = list(grid.columns.values())
        self.first_columns: IndexArray = grid.is_filled.argmax(axis=1)
        """The column of each row's first non-empty cell."""
        self.key_column = int(np.bincount(self.first_columns[start:]).argmax())
        """The most frequent value of `first_columns`."""
        self._profiles: dict[int, _ColumnProfile] = {}

    def get_profile(self, column: int) -> _ColumnProfile:
        if column not in self._profiles:
            full_rows = self.indices[self.grid.cell_counts[self.start :] >= self.median_cell_count]
            self._profiles[column] = _ColumnProfile(self.cells[column], self.start, full_rows)
        return self._profiles[column]

    @cached_property
    def first_texts(self) -> list[str]:
        """The case-folded text of each row's first non-empty cell."""
        texts = np.full(len(self.grid.row_numbers), "", object)
        for column in np.unique(self.first_columns[self.start :]):
            indices = self.indices[self.first_columns[self.start :] == column]
            texts[indices] = self.cells[column].get_strings(indices)
        return list(map(str.casefold, texts))

    def _get_rows(self, indices: list[int]) -> list[tuple[int, list[str]]]:
        """Return each of `indices` with the displayed text of its row."""
        return list(zip(indices, self.grid.get_raw_rows(indices), strict=True))

    def find_repeated_headers(self, header: Header) -> dict[int, str]:
        reasons = {}
        for labels in self.grid.get_raw_rows(header.row_indices):
            first_text, keys = next(filter(None, labels), "").casefold(), list(map(normalize_text, labels))
            candidates = [index for index, text in enumerate(self.first_texts) if text and text == first_text]
            for index, row in self._get_rows(candidates):
                if list(map(normalize_text, row)) == keys:
                    reasons[index] = REPEATED_HEADER_REASON
        return reasons

    def find_notes(self) -> dict[int, str]:
        """Find divider lines and single-cell remarks. A person with no scores also has one cell, and is kept."""
        single_cell = self.indices[self.grid.cell_counts[self.start :] == 1].tolist()
        if self.median_cell_count == 1:
            single_cell = [index for index in single_cell[-3:] if self.grid.has_gap_above(index) and index > self.start]
        candidates = [index for index, text in enumerate(self.first_texts) if text.startswith(("---", "===", ":--"))]
        dividers = [index for index, row in self._get_rows(candidates) if not "".join(row).strip("-=:")]
        return dict.fromkeys([*filter(self._is_remark, single_cell), *dividers], NOTE_REASON)

    def find_trailing_notes(self) -> dict[int, str]:
        """Find notes below the last data row that span several of the table's columns."""
        footer = self.indices[(len(self.indices) + 1) // 2 :][-_MAX_FOOTER_ROWS:].tolist()
        reasons: dict[int, str] = {}
        for index, row in reversed(self._get_rows(footer)):
            if not (reason := self._classify_trailing_row(index, row, has_note_below=bool(reasons))):
                break
            reasons[index] = reason
            if reason == MAYBE_NOTE_REASON:
                break
        return reasons

    def _classify_trailing_row(self, index: int, row: list[str], *, has_note_below: bool) -> str | None:
        key, has_codes = row[self.key_column], self.get_profile(self.key_column).has_codes
        if (has_codes and VALUE_PATTERN in to_pattern(key)) or any(map(parse_number_text, row)):
            return None
        text_columns = [column for column, text in enumerate(row) if column != self.key_column and _is_text(text)]
        is_misplaced = [self.get_profile(column).has_codes for column in text_columns]
        if self._is_remark(index) or key.endswith(":") or (not key and is_misplaced and all(is_misplaced)):
            return NOTE_REASON
        if any(is_misplaced) and (has_codes or not key):
            return MAYBE_NOTE_REASON
        if not has_note_below or has_codes or self.grid.cell_counts[index] != 1:
            return None
        # The cell is either a name with no scores, or the start of the note in the next row.
        is_joined = self.first_columns[index + 1] != self.key_column and not self.grid.has_gap_above(index + 1)
        return MAYBE_NOTE_REASON if is_joined else None

    def _is_remark(self, index: int) -> bool:
        text, profile = self.first_texts[index], self.get_profile(int(self.first_columns[index]))
        if _NOTE_PREFIX.match(text):
            return True
        if profile.has_codes:
            return len(text.split()) > profile.median_word_count and to_pattern(text) not in ("", VALUE_PATTERN)
        # A long name differs from a remark in that most of its words are capitalized.
        words = self.cells[self.first_columns[index]].text[index].split()
        return len(words) > profile.median_word_count + 1 and 2 * sum(map(str.islower, words)) >= len(words)

    def find_subtotals(self) -> dict[int, str]:
        """Find summary rows anywhere in the table whose label cannot belong to a data row."""
        candidates = [index for index, text in enumerate(self.first_texts) if _SUMMARY_KEYWORD.search(text)]
        reasons = {}
        for index, row in self._get_rows(candidates):
            label = self._get_summary_label(index, row)
            if _TOTAL_LABEL.fullmatch(label) or (label and self._is_outlier_label(index, label)):
                reasons[index] = SUMMARY_REASON
        return reasons

    def _get_summary_label(self, index: int, row: list[str]) -> str:
        """Return the first cell of `row` if it could label a summary row, or else ""."""
        text, column = normalize_text(self.first_texts[index]), int(self.first_columns[index])
        if not (_SUMMARY_KEYWORD.search(text) or _SHORT_STATISTIC.fullmatch(text)):
            return ""
        profile = self.get_profile(column)
        is_plain_total = text.rstrip(":") in ("total", "grand total") and profile.has_codes
        if (any(map(_is_text, row[column + 1 :])) and not is_plain_total) or profile.has_category(text):
            return ""
        return text

    def _is_outlier_label(self, index: int, label: str) -> bool:
        """Return whether `label` is in a column of codes, or starts outside `key_column`."""
        if _SHORT_STATISTIC.fullmatch(label) or _STATISTIC_LABEL.fullmatch(label):
            return self.first_columns[index] != self.key_column or self.get_profile(self.key_column).has_codes
        return self.get_profile(int(self.first_columns[index])).has_codes and not any(map(str.isdigit, label))

    def find_second_table(self, header: Header) -> dict[int, str]:
        """Find a smaller table at the bottom, which follows a blank row and has its own header."""
        footer = self.indices[(len(self.indices) + 1) // 2 :][-_MAX_FOOTER_ROWS:-1].tolist()
        starts = [index for index in footer if self.grid.has_gap_above(index)]
        header_keys = {normalize_text(label) for labels in header.labels.values() for label in labels}
        for index, row in self._get_rows(starts):
            labels = {column: normalize_text(text) for column, text in enumerate(row) if text}
            is_header = all(_is_text(text) and VALUE_PATTERN not in to_pattern(text) for text in labels.values())
            is_new_header = is_header and not header_keys.issuperset(labels.values())
            if is_new_header and sum(self.get_profile(column).has_codes for column in labels) > 1:
                return dict.fromkeys(range(index, len(self.grid.row_numbers)), SECOND_TABLE_REASON)
        return {}

    def find_footer_rows(self) -> dict[int, str]:
        """Find the summary rows and notes after the last complete data row."""
        footer = self.indices[1:][-_MAX_FOOTER_ROWS:].tolist()
        tail: list[tuple[int, list[str], str]] = []
        for index, row in reversed(self._get_rows(footer)):
            label = self._get_summary_label(index, row)
            if not label and row[self.key_column] and 2 * self.grid.cell_counts[index] > self.median_cell_count:
                break
            tail.insert(0, (index, row, label))
        reasons, is_detached = {}, False
        labels = {index: label for index, _, label in tail if label}
        has_range = {"min", "max"} <= {label[:3] for label in labels.values()}
        for index, row, label in tail:
            is_detached = is_detached or self.grid.has_gap_above(index)
            numbers = self._sample_numbers(index, row, end=min([index, *labels]))
            is_known = _TOTAL_LABEL.fullmatch(label) or _STATISTIC_LABEL.fullmatch(label)
            if is_known or (label and self._is_outlier_label(index, label)):
                is_summary = True
            elif label.startswith(("min", "max")):
                # "Max" is a name, unless the row is among other statistics and holds the columns' extremes.
                has_extremes = all(value in (above.min(), above.max()) for value, above in numbers)
                is_summary = (is_detached or has_range) and has_extremes
            elif label:
                is_summary = is_detached or _is_aggregate(numbers)
            else:
                is_summary = not row[self.key_column] and not any(map(_is_text, row)) and _is_aggregate(numbers)
            if is_summary:
                reasons[index], is_detached = SUMMARY_REASON, True
            elif is_detached and self._is_fragment(index, row):
                reasons[index] = NOTE_REASON if any(map(_is_text, row)) else SUMMARY_REASON
        return reasons

    def _sample_numbers(self, index: int, row: list[str], end: int) -> list[tuple[float, FloatArray]]:
        """Return up to three numbers of `row`, each with the numbers in its column above row `end`."""
        columns = [column for column, text in enumerate(row) if to_pattern(text) == VALUE_PATTERN][:3]
        profiles = map(self.get_profile, columns)
        pairs = [(profile.numbers[index], profile.numbers[:end]) for profile in profiles]
        return [(value, above[~np.isnan(above)]) for value, above in pairs if not np.isnan(above).all()]

    def _is_fragment(self, index: int, row: list[str]) -> bool:
        """Return whether `row` has few cells and nothing that resembles an ID."""
        key = row[self.key_column]
        if 2 * self.grid.cell_counts[index] > max(self.median_cell_count, 2):
            return False
        is_word = _is_text(key) and VALUE_PATTERN not in to_pattern(key)
        return not key or key.endswith(":") or (is_word and self.get_profile(self.key_column).has_codes)


def _is_aggregate(numbers: list[tuple[float, FloatArray]]) -> bool:
    """Return whether `numbers` are the sums of their columns, or the means of at least two columns."""
    varied = [(value, above) for value, above in numbers if len(above) > 2 and np.ptp(above)]
    sums = [np.isclose(value, above.sum(), 1e-4) and value > above.max() for value, above in varied]
    means = [np.isclose(value, above.mean(), 1e-3) for value, above in varied]
    return (any(sums) and all(sums)) or (len(means) > 1 and all(means))


def _is_text(text: str) -> bool:
    return to_pattern(text) not in ("", VALUE_PATTERN)
