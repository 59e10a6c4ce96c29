"""Hidden, filtered and struck-through content, which the user must choose to keep or drop."""

from dataclasses import replace

import numpy as np

from triway.common.arrays import BoolArray, IndexArray
from triway.common.text_format import format_list, format_quoted_list, truncate_middle
from triway.schema.column_words import matches_topic
from triway.tables.grid import Grid, to_column_letter
from triway.tables.keywords import STRUCK_MARKER
from triway.tables.layout.header import Header
from triway.tables.options import Question, ReadOptions

_CONDITIONAL_STRIKE_QUESTION = (
    "Conditional formatting may strike rows through in this sheet, and Triway can't see which. "
    "Look at it in Excel, and leave out any row that does not count. Do all the rest count?"
)


class HiddenContent:
    """Applies the options for hidden and struck-through content, which is kept until the user answers."""

    def __init__(self, grid: Grid, header: Header, data_indices: IndexArray, options: ReadOptions) -> None:
        self._grid, self._options = grid, options
        self.questions: list[Question] = []
        self.excluded_rows: dict[int, str] = {}
        """The exclusion reason, by row index."""
        self.applicable_options: set[str] = set()
        """The names of the options that apply to this sheet."""
        is_undecided = np.zeros(len(grid.row_numbers), bool)
        is_undecided[data_indices] = ~np.isin(grid.row_numbers[data_indices], list(options.keep_rows))
        is_hidden = is_undecided & np.isin(grid.row_numbers, grid.hidden_rows)
        self._add_question("hidden_rows", self._flag_rows(is_hidden, "Hidden or filtered out", options.hidden_rows))
        is_undecided &= ~is_hidden | (options.hidden_rows != "drop")
        is_struck = is_undecided & _find_struck_rows(grid, header)
        self._strike_masks = {column: mask & is_undecided & ~is_struck for column, mask in grid.strike_masks.items()}
        struck_rows = {to_column_letter(column): grid.row_numbers[mask] for column, mask in self._strike_masks.items()}
        addresses = [f"{letter}{row}" for letter, rows in struck_rows.items() for row in rows]
        message = self._flag_rows(is_struck, "Struck through", options.struck)
        message += f"Cells that are struck through: {format_list(addresses, 10)}. " if addresses else ""
        if grid.has_conditional_strike and options.struck != "keep":
            answers = {"Count the rest": {"struck": "keep"}}
            self.questions.append(Question(None, message + _CONDITIONAL_STRIKE_QUESTION, "struck", answers))
        else:
            self._add_question("struck", message)

    def _flag_rows(self, mask: BoolArray, reason: str, answer: str | None) -> str:
        """Describe the rows in `mask`, and exclude them for `reason` if `answer` is "drop"."""
        indices = np.flatnonzero(mask).tolist()
        if answer == "drop":
            self.excluded_rows |= dict.fromkeys(indices, reason)
        examples = zip(self._grid.row_numbers[indices], self._grid.get_raw_rows(indices[:5]), strict=False)
        labels = [f'{row_number} ("{truncate_middle(next(filter(None, row), ""))}")' for row_number, row in examples]
        return f"Rows that are {reason.lower()}: {format_list([*labels, *indices[len(labels) :]])}. " if indices else ""

    def _add_question(self, option: str, message: str, column: str | None = None) -> None:
        if message:
            self.applicable_options.add(option)
            if getattr(self._options, option) is None:
                answers = {"Count them": {option: "keep"}, "Leave them out": {option: "drop"}}
                self.questions.append(Question(column, f"{message}Do they count?", option, answers))

    def drop_struck_cells(self, grid: Grid) -> Grid:
        if self._options.struck != "drop":
            return grid
        columns = dict(grid.columns)
        for column, mask in self._strike_masks.items():
            cells = columns[column] = columns[column].copy()
            cells.text[mask], cells.numbers[mask] = STRUCK_MARKER, np.nan
        return replace(grid, columns=columns)

    def resolve_hidden_columns(self, names: dict[int, str], saved: dict[str, bool]) -> dict[str, bool]:
        """Return whether to keep each hidden column, by name. Undecided columns are omitted and get a question."""
        hidden = {name: column for column, name in names.items() if column in self._grid.hidden_columns}
        self.applicable_options |= {"hidden_columns"} if hidden else set()
        if answer := self._options.hidden_columns:
            return dict.fromkeys(hidden, answer == "keep")
        undecided = [name for name in hidden if name not in saved]
        for name in undecided:
            self._add_question("hidden_columns", f"Columns that are hidden: {format_quoted_list(undecided)}. ", name)
        return {name: saved[name] for name in hidden if name in saved}


def _find_struck_rows(grid: Grid, header: Header) -> BoolArray:
    """Return a mask of the rows in which most cells, the ID or the name are struck through."""
    is_struck: BoolArray = 2 * sum(grid.strike_masks.values(), np.zeros(len(grid.row_numbers), int)) > grid.cell_counts
    for column, mask in grid.strike_masks.items():
        is_key = matches_topic(header.labels.get(column, ("",))[-1], "id", "name", "given_name", "family_name")
        if is_key or column == min(grid.columns):
            is_struck |= mask
    return is_struck
