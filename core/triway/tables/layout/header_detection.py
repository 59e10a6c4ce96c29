"""Score the first rows of a sheet as header candidates."""

import re
from functools import cached_property
from itertools import pairwise

from triway.common.text_normalization import normalize_text
from triway.schema.column_words import matches_topic, normalize_header
from triway.tables.grid import Grid
from triway.tables.keywords import NO_RESULT_WORDS
from triway.tables.layout.cell_patterns import VALUE_PATTERN, to_pattern

_MAX_SEARCH_ROWS = 40
"""The number of non-empty rows that are searched for the header."""
_COMPARISON_ROWS = 30
"""The number of following rows that each candidate is compared with."""
_MAX_PREAMBLE_ROWS = 15
"""A metadata block above the header has fewer rows than this."""


class HeaderDetector:
    def __init__(self, grid: Grid, offset: int = 0) -> None:
        self.grid, self.offset = grid, offset
        end = min(offset + _MAX_SEARCH_ROWS + _COMPARISON_ROWS, len(grid.row_numbers))
        self.rows = grid.get_raw_rows(range(offset, end))
        self.patterns = [[to_pattern(text) for text in row] for row in self.rows]
        self.cell_counts: list[int] = grid.cell_counts[offset : offset + len(self.rows)].tolist()
        self._votes: dict[int, tuple[int, int]] = {}

    def get_patterns_below(self, index: int) -> list[list[str]]:
        """Return the non-blank patterns below row `index`, by column, skipping repeats of that row."""
        rows = range(index + 1, min(index + 1 + _COMPARISON_ROWS, len(self.rows)))
        is_value = VALUE_PATTERN in self.patterns[index]
        patterns = [self.patterns[row] for row in rows if is_value or self.rows[row] != self.rows[index]]
        return [[row[column] for row in patterns if row[column]] for column in range(len(self.rows[index]))]

    def count_votes(self, index: int) -> tuple[int, int]:
        """Return the votes of the cells in row `index` for being labels, and for being data."""
        if index not in self._votes:
            label_votes = data_votes = 0
            row, patterns = self.rows[index], self.patterns[index]
            first_text, has_years = next(filter(None, row), ""), _has_consecutive_years(row, patterns)
            for text, pattern, below in zip(row, patterns, self.get_patterns_below(index), strict=True):
                if _is_header_word(text, text == first_text) and pattern not in below:
                    label_votes += self.cell_counts[index]
                elif pattern == VALUE_PATTERN and not has_years:
                    data_votes += 1
                elif pattern and (is_mostly_values(below) or _is_value_under_descriptions(below)):
                    label_votes += 1
                elif pattern and 5 * below.count(pattern) > len(below) / 2:
                    data_votes += 1
            self._votes[index] = label_votes, data_votes
        return self._votes[index]

    def is_label_row(self, index: int) -> bool:
        label_votes, data_votes = self.count_votes(index)
        return label_votes >= data_votes and any(self.patterns[index])

    def is_contiguous(self, index: int) -> bool:
        """Return whether row `index` exists and has no blank row directly above it."""
        return 0 < index < len(self.rows) and not self.grid.has_gap_above(self.offset + index)

    def has_no_result_word(self, index: int) -> bool:
        return any(normalize_text(text) in NO_RESULT_WORDS for text in self.rows[index])

    def is_comment(self, index: int) -> bool:
        has_prefix = [next(filter(None, row), "").startswith(("# ", "```")) for row in self.rows[index : index + 2]]
        return has_prefix[0] and (has_prefix[-1] or self.cell_counts[index] != self.median_cell_count)

    @cached_property
    def median_cell_count(self) -> int:
        """The typical number of non-empty cells in a data row."""
        return sorted(self.cell_counts)[len(self.cell_counts) // 2]

    def find_first_row(self) -> tuple[int, bool]:
        """Return the index of the table's first row, and whether that row is a header."""
        searched = range(self._skip_preamble(), min(_MAX_SEARCH_ROWS, len(self.rows)))
        rows = [index for index in searched if not self.is_comment(index)] or [0]
        counts = self.cell_counts
        # Above a short table, the rows of metadata can be the majority.
        final_count = min(counts[-2:]) if len(counts) < 2 * _MAX_PREAMBLE_ROWS else 0
        min_count = min(max(counts[index] for index in rows) // 2 + 1, max(self.median_cell_count, final_count, 2))
        wide_rows = [index for index in rows if counts[index] >= min_count]
        headers: list[int] = []
        for index in wide_rows:
            is_under_header = headers and self.is_contiguous(index) and counts[index] <= counts[headers[-1]]
            if self.is_label_row(index) and not (is_under_header and self.count_votes(index)[1]):
                headers.append(index)
            elif self._is_data(index):
                break
        if headers:
            return max(headers, key=lambda index: (self._score_header(index), -index)), True
        # A first row with many blanks is still data.
        data_rows = [index for index in rows if counts[index] > 1 and self.count_votes(index)[1] > 1]
        return min([(wide_rows or rows)[0], *data_rows]), False

    def may_be_header(self, index: int, *, is_above_header: bool) -> bool:
        """Return whether row `index`, directly above the table, could be its header rather than a title."""
        if not self.is_contiguous(index + 1) or self.is_comment(index) or self.cell_counts[index] < 2:
            return False
        row, is_filled_below = self.rows[index], list(map(bool, self.rows[index + 1]))
        has_labels = VALUE_PATTERN not in self.patterns[index] and not any(":" in text for text in row)
        return has_labels and (not is_above_header or list(map(bool, row)) == is_filled_below)

    def _skip_preamble(self) -> int:
        """Return the index after a detached metadata block (such as an export's date and site), or 0 if none."""
        for index in range(1, min(_MAX_PREAMBLE_ROWS, (len(self.rows) + 1) // 2)):
            is_narrower = self.cell_counts[index] < max(self.cell_counts[:index])
            if self.is_contiguous(index) or is_narrower or self.rows[index] in self.rows[:index]:
                continue
            label_votes, data_votes = self.count_votes(index)
            has_most_votes = all(label_votes > self.count_votes(above)[0] for above in range(index))
            if has_most_votes and not (data_votes or self.has_no_result_word(index)):
                return index if self.patterns[index][0] != self.patterns[index - 1][0] else 0
        return 0

    def _is_data(self, index: int) -> bool:
        is_metadata = next(filter(None, self.rows[index]), "").endswith(":")
        is_wide = self.cell_counts[index] >= 0.75 * self.median_cell_count
        return is_wide and self.is_contiguous(index + 1) and not is_metadata

    def _score_header(self, index: int) -> float:
        # Break ties against a single cell above a blank row, which is a title.
        return self.count_votes(index)[0] - 0.5 * (not self.is_contiguous(index + 1) and self.cell_counts[index] == 1)

    def is_group_row(self, upper: int) -> bool:
        """Return whether row `upper` names groups of the columns that the next row names."""
        lower = upper + 1
        if not (self.is_contiguous(lower) and lower + 1 < len(self.rows)) or self.is_comment(upper):
            return False
        groups, names = self.rows[upper], self.rows[lower]
        is_title = self.cell_counts[upper] == 1 and _find_first_filled(groups) <= _find_first_filled(names)
        if is_title or not self.is_label_row(upper):
            return False
        merges = [merge for merge in self.grid.merges if merge.top == self.grid.row_numbers[self.offset + upper]]
        if any(merge.bottom == merge.top + 1 for merge in merges):
            return True
        pairs = list(zip(groups, names, strict=True))[_find_first_filled(groups) :]
        has_spans = any(name and not group for group, name in pairs)
        below = self.get_patterns_below(lower)[_find_first_filled(groups) :]
        gaps = [column for (group, name), column in zip(pairs, below, strict=True) if group and not name and column]
        has_duplicates = len(set(filter(None, names))) < self.cell_counts[lower]
        label_votes, data_votes = self.count_votes(lower)
        # A survey's second header row is blank in the ID and date columns, and holds choices that recur in the data.
        is_survey = not names[0] and VALUE_PATTERN not in self.patterns[lower] and any(map(is_mostly_values, gaps))
        is_grouped = bool(merges) and not any(_is_remark(group, name) for group, name in pairs)
        has_labels = (label_votes > data_votes or is_survey) and not self.has_no_result_word(lower)
        return has_labels and has_spans and (is_grouped or bool(gaps) or has_duplicates)

    def is_units_row(self, index: int) -> bool:
        """Return whether row `index` has text above numeric columns only."""
        if not self.is_contiguous(index) or VALUE_PATTERN in self.patterns[index] or self.has_no_result_word(index):
            return False
        cells = zip(self.rows[index], self.get_patterns_below(index), strict=True)
        above_values = [is_mostly_values(below) for text, below in cells if text]
        has_only_first = self.cell_counts[index] == 1 and bool(self.rows[index][0])
        is_blank_record = not any(self.patterns[index]) and any(text not in ("", "-") for text in self.rows[index])
        return all(above_values) and not (has_only_first or is_blank_record)


def _is_remark(text: str, name_below: str) -> bool:
    is_lower_case = text[:1].islower() and name_below[:1].isupper()
    return is_lower_case or text.endswith((".", "!")) or ": " in text or len(text.split()) > 6


def _find_first_filled(row: list[str]) -> int:
    return next((index for index, text in enumerate(row) if text), 0)


def is_mostly_values(patterns: list[str]) -> bool:
    return 2 * patterns.count(VALUE_PATTERN) >= len(patterns) > 0


def _is_value_under_descriptions(patterns: list[str]) -> bool:
    """Return whether `patterns` are those of a table with a single value, under a few description rows."""
    return len(patterns) <= 4 and patterns[-1:] == [VALUE_PATTERN]


def _has_consecutive_years(row: list[str], patterns: list[str]) -> bool:
    values = [text for text, pattern in zip(row, patterns, strict=True) if pattern == VALUE_PATTERN]
    if len(values) < 2 or not all(re.fullmatch(r"(19|20)[0-9]{2}", text) for text in values):
        return False
    return all(abs(int(later) - int(earlier)) == 1 for earlier, later in pairwise(values))


def _is_header_word(text: str, is_first: bool) -> bool:
    """Return whether `text` is an ID or name header. Unless `is_first`, "Student" or "Boise ID" may be data."""
    words = normalize_header(text) if len(text) < 30 and not text.endswith(":") else ""
    is_known = words != "no" and matches_topic(words, "id", "name")
    return is_known and (is_first or words in ("id", "name"))
