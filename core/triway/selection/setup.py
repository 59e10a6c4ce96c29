"""The settings of a selection project."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Any

from triway.common.errors import InputError
from triway.common.text_format import format_quoted_list
from triway.schema import ColumnRole, TableSchema
from triway.schema.columns import DEMOGRAPHIC_ROLES, NAME_ROLES
from triway.selection.rules import Rules
from triway.selection.scoring.criteria import Criterion

_OPEN_ROLES = (ColumnRole.SCORE, ColumnRole.DETAIL, ColumnRole.COST, ColumnRole.IGNORED)
_HIDDEN_ROLES = (*DEMOGRAPHIC_ROLES, ColumnRole.ID, *NAME_ROLES)


@dataclass(frozen=True)
class SelectionSetup:
    rules: Rules
    schema: TableSchema = field(default_factory=TableSchema)
    is_blind: bool = False
    has_places: bool = True
    """False until the user has set the number of places or a budget."""
    visible_columns: tuple[str, ...] = ()
    """The columns shown to assessors, on score sheets and on a candidate's card."""
    guidance: dict[str, str] = field(default_factory=dict)
    """Scoring instructions for assessors, by criterion name."""
    waitlist_size: int | None = None
    """With None, the waitlist holds every eligible candidate, and letters do not mention it."""
    title: str = ""
    """The name of the post or program, as used in letters."""
    merge_columns: tuple[str, ...] = ()
    """The columns chosen for the mail-merge sheet, beyond the contact details and those that a template uses."""

    def __post_init__(self) -> None:
        uses = {
            "scored": [criterion.name for criterion in self.rules.criteria],
            "shown to assessors": self.visible_columns,
        }
        for use, names in uses.items():
            if overlap := [name for name in self.demographics if name in names]:
                raise InputError(
                    f"Column {format_quoted_list(overlap)} is demographic, so it cannot be {use}. "
                    "Change its role under Columns."
                )
        if (self.waitlist_size or 0) < 0:
            raise InputError("The length of the waitlist must be 0 or more.")

    @property
    def demographics(self) -> tuple[str, ...]:
        return self.schema.get_columns(*DEMOGRAPHIC_ROLES)

    def check_complete(self) -> None:
        if not self.rules.criteria:
            raise InputError("Choose what the candidates are scored on.")
        if not self.has_places:
            raise InputError("Say how many places there are, or give a budget.")

    def with_rules(self, **changes: Any) -> SelectionSetup:
        """Return a copy with `changes` to its rules. A column that they score or cost takes that role."""
        rules = replace(self.rules, **changes)
        roles = {rules.cost: ColumnRole.COST} | {criterion.name: ColumnRole.SCORE for criterion in rules.criteria}
        schema = self.schema.with_roles(
            {name: roles[name] for name in self.schema.get_columns(*_OPEN_ROLES) if name in roles}
        )
        return replace(self, rules=rules, schema=schema, has_places=self.has_places or "places" in changes)

    def with_budget(self, budget: float | None, cost: str | None, min_score: float | None = None) -> SelectionSetup:
        """Return a copy with `budget`. It substitutes for unset places, and removing it leaves the places unset."""
        has_places = self.has_places and self.rules.places is not None
        places = self.rules.places if has_places else 1 if budget is None else None
        cost, min_score = (None, None) if budget is None else (cost, min_score)
        setup = self.with_rules(places=places, budget=budget, cost=cost, min_score=min_score)
        return replace(setup, has_places=has_places or budget is not None)

    def with_role(self, name: str, role: ColumnRole) -> SelectionSetup:
        """Return a copy in which the column `name` has `role`, and is scored or shown only if that role allows it."""
        setup = self if role is ColumnRole.SCORE else self.without_criterion(name)
        visible = tuple(other for other in self.visible_columns if other != name or role not in _HIDDEN_ROLES)
        return replace(setup, schema=self.schema.with_roles({name: role}), visible_columns=visible)

    def with_demographics(self, names: Collection[str]) -> SelectionSetup:
        """Return a copy whose demographic columns are `names`."""
        roles = {name: ColumnRole.DETAIL for name in self.demographics if name not in names}
        roles |= {name: ColumnRole.PROTECTED for name in names if name not in self.demographics}
        return replace(self, schema=self.schema.with_roles(roles))

    def with_criterion(self, criterion: Criterion) -> SelectionSetup:
        criteria = {existing.name: existing for existing in self.rules.criteria} | {criterion.name: criterion}
        setup = self.with_demographics([name for name in self.demographics if name != criterion.name])
        return setup.with_rules(criteria=tuple(criteria.values()))

    def without_criterion(self, name: str) -> SelectionSetup:
        return self.with_rules(criteria=tuple(criterion for criterion in self.rules.criteria if criterion.name != name))
