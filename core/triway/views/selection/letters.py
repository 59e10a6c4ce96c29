"""Default letter text and template fields. A letter contains data about its recipient only."""

import math
import re
from collections.abc import Callable, Collection
from datetime import date
from typing import Self

import pandas as pd

from triway.common.censored_values import round_exact
from triway.common.frames import map_distinct
from triway.common.number_format import format_for_editing, format_number
from triway.project.selection.snapshot import SelectionSnapshot
from triway.schema import ColumnRole
from triway.schema.columns import DEMOGRAPHIC_ROLES, NAME_ROLES
from triway.storage.records import LetterType

STANDARD_FIELDS = (
    "id",
    "name",
    "letter",
    "waitlist_place",
    "amount",
    "application",
    "date",
    "sender",
    "offer_accepted",
)
_OPENING = ["{{ date }}", "Our reference: {{ id }}", "Dear {{ name }},"]
_CLOSING = ["Yours sincerely,", "{{ sender }}"]
_THANKS = "Thank you for {{ application }}, and for the time that you put into it."
_BODIES = {
    LetterType.ACCEPTED: [
        f"{_THANKS} I am pleased to tell you that it was successful"
        "{% if amount %}, for the amount requested of {{ amount }}{% endif %}.",
        "{% if offer_accepted %}Thank you for accepting our offer. We will{% else %}"
        "Please reply to say whether you accept. We will then{% endif %} write to you about the next steps.",
    ],
    LetterType.WAITLISTED: [
        f"{_THANKS} We are not able to make you an offer at present, but you are on our waiting list, "
        "in position {{ waitlist_place }}.",
        "We will write again if that changes. Please let us know if you no longer wish to be considered.",
    ],
    LetterType.REJECTED: [
        f"{_THANKS} It was considered with care, and I am sorry to tell you that it was not successful this time.",
        "If you would like feedback, or think that we have made a mistake, please reply to this letter.",
    ],
    LetterType.UNDECIDED: [
        f"{_THANKS} It is still being considered, and we will write again as soon as we have decided."
    ],
    LetterType.WITHDRAWN: [f"{_THANKS} Our records show that it was withdrawn. If that is not right, please tell us."],
}


class NumberField(float):
    """A number that a template can calculate with, and that prints as its `text`."""

    text: str

    def __new__(cls, value: float, text: str) -> Self:
        number = super().__new__(cls, value)
        number.text = text
        return number

    def __str__(self) -> str:
        return self.text

    def __eq__(self, other: object) -> bool:
        """Compare with a string as `text`, so that `Grade == "7"` is not silently false."""
        return self.text == other if isinstance(other, str) else super().__eq__(other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    __hash__ = float.__hash__


def get_default_paragraphs(letter: LetterType) -> list[str]:
    return [*_OPENING, *_BODIES[letter], *_CLOSING]


def to_field_name(header: str) -> str:
    """Convert `header` to an identifier: "Written test" gives `Written_test`."""
    return re.sub(r"\W+|^(?=\d)", "_", header)


def build_letter_fields(state: SelectionSnapshot, letters: pd.Series[int], sender: str) -> pd.DataFrame:
    """Return every field that a template can use, by candidate ID: `STANDARD_FIELDS`, then the columns and criteria.

    A value is a string or a `NumberField`, and a blank is "".
    """
    table, candidate_ids, call_name = state.table, letters.index, state.setup.title
    is_named_by_id = table.layout.name_column == table.layout.id_column is not None
    waitlist = state.waitlist.reindex(candidate_ids).where(letters == LetterType.WAITLISTED)
    fields = {
        "id": table.external_ids,
        "name": (table.external_ids if is_named_by_id else table.rows["name"]).replace("", "applicant"),
        "letter": letters.map(lambda letter: LetterType(letter).label),
        "waitlist_place": _to_field_values(waitlist),
        "amount": _to_number_fields(table.frame[state.rules.cost], _format_amount) if state.rules.cost else "",
        "application": f"your application to {call_name}" if call_name else "your application",
        "date": f"{date.today().day} {date.today():%B %Y}",
        "sender": sender,
        "offer_accepted": pd.Series("Yes", state.offer_holder_ids, dtype=object),
    }
    columns = {to_field_name(name): cells for name, cells in _build_column_fields(state, candidate_ids).items()}
    fields |= {name: cells for name, cells in columns.items() if name not in fields}
    return pd.DataFrame(fields, candidate_ids, dtype=object).fillna("")


def get_optional_merge_columns(state: SelectionSnapshot) -> list[str]:
    """Return the columns and criteria that the mail-merge sheet has only if they are chosen or a template uses them."""
    excluded = state.setup.schema.get_columns(*NAME_ROLES, ColumnRole.CONTACT, *DEMOGRAPHIC_ROLES)
    names = dict.fromkeys([*state.table.frame.columns, *(criterion.name for criterion in state.rules.criteria)])
    return [name for name in names if name not in excluded]


def build_merge_table(state: SelectionSnapshot, fields: pd.DataFrame, used_fields: Collection[str]) -> pd.DataFrame:
    """Return, as text, the `fields` that are standard, part of the name, contact details, chosen or `used_fields`.

    A demographic column is never among them, even if a template uses it or it was chosen before it had that role.
    """
    headers = [*state.setup.schema.get_columns(ColumnRole.GIVEN_NAME, ColumnRole.FAMILY_NAME, ColumnRole.CONTACT)]
    names = {*used_fields, *map(to_field_name, [*headers, *state.setup.merge_columns])}
    names = names.difference(map(to_field_name, state.setup.demographics)).union(STANDARD_FIELDS)
    return fields.loc[:, fields.columns.isin(names)].map(str).astype("str")


def _build_column_fields(state: SelectionSnapshot, candidate_ids: pd.Index) -> dict[str, pd.Series]:
    """Return the field values by header. A criterion has its score after the confirmed rounds, with any correction."""
    table, percent_columns = state.table, state.table.layout.percent_columns
    columns = {str(name): cells.loc[candidate_ids] for name, cells in (*table.identities.items(), *table.frame.items())}
    for name in set(percent_columns).intersection(columns):
        columns[name] = (columns[name] * 100).round(10)
    scores = state.scores.compute_values(max(len(state.standing.rounds), 1), candidate_ids, state.rules)
    for criterion in state.rules.criteria:
        if (name := criterion.name) in scores and (name not in columns or state.scores.has_scores_for(name)):
            formatter = criterion.format_score if criterion.levels else None
            columns[name] = map_distinct(scores[name], formatter) if formatter else scores[name].map(_round_score)
        columns.setdefault(name, pd.Series("", candidate_ids))
    return {name: _to_field_values(cells, "%" * (name in percent_columns)) for name, cells in columns.items()}


def _round_score(score: float) -> float:
    """Round `score` to two decimals if it has more than five, as an average of several marks may."""
    return score if math.isclose(score, round(score, 5)) else round_exact(score, 2)


def _format_amount(amount: float) -> str:
    return format_number(amount, ",.2f").removesuffix(format_number(0, ".2f")[1:])


def _to_field_values(cells: pd.Series, unit: str = "") -> pd.Series:
    if cells.dtype.kind == "M":
        return map_distinct(cells, lambda day: f"{day.day} {day:%B %Y}")
    if cells.dtype.kind in "fi":
        return _to_number_fields(cells, lambda number: format_for_editing(number) + unit)
    return cells.astype("str")


def _to_number_fields(numbers: pd.Series, formatter: Callable[[float], str]) -> pd.Series:
    values = ["" if math.isnan(number) else NumberField(number, formatter(number)) for number in numbers.tolist()]
    return pd.Series(values, numbers.index, dtype=object)
