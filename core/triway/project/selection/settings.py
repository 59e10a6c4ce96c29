"""Actions that validate and change a selection's settings."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from triway.common.errors import InputError
from triway.common.number_format import format_significant
from triway.common.text_format import format_list, format_quoted_list
from triway.project.selection.pool import compute_reserve_mask, get_decision_columns
from triway.project.selection.rounds.proposals import invalidate_proposal
from triway.project.selection.scores.conversion import extract_scores
from triway.project.selection.snapshot import SelectionProject, SelectionSnapshot
from triway.selection import Criterion, Decision, Method, Rules
from triway.selection.rules import Reserve
from triway.selection.setup import SelectionSetup
from triway.storage.events import Event
from triway.storage.records import SelectionSettings
from triway.tables import normalize_text


def update_setup(project: SelectionProject, setup: SelectionSetup, details: Mapping[str, Any] = frozendict()) -> None:
    """Validate and store `setup`. Confirmed rounds keep the rules that they were run with."""
    state = project.state
    if setup == state.setup:
        return
    _check_setup(state, setup)
    with project.transaction():
        project.put_records(SelectionSettings(project.log_event(Event.SETTINGS_CHANGED, details), setup))
        if setup.rules != state.rules:
            invalidate_proposal(project)


def set_criterion(project: SelectionProject, criterion: Criterion, guidance: str = "", *, is_new: bool = False) -> None:
    """Add or replace `criterion`. `is_new` means that it is not a table column, such as an interview."""
    state = project.state
    used_names = *state.table.layout.column_types, *(existing.name for existing in state.rules.criteria)
    if is_new and normalize_text(criterion.name) in map(normalize_text, used_names):
        raise InputError(f'There is already a column or a criterion called "{criterion.name}". Choose another name.')
    texts = {name: text for name, text in (state.setup.guidance | {criterion.name: guidance.strip()}).items() if text}
    update_setup(project, replace(state.setup.with_criterion(criterion), guidance=texts))


def propose_later_round(state: SelectionSnapshot) -> int | None:
    """Return the default first round of a new criterion, or None if round 1 has no other source of scores."""
    if not (state.standing.rounds or any(criterion.name in state.table.frame for criterion in state.rules.criteria)):
        return None
    return min(max(2, state.current_round_number), state.rules.last_round or state.current_round_number + 1)


def set_reserve(project: SelectionProject, column: str, value: str, count: int) -> None:
    """Reserve `count` places for the candidates who have `value` in `column`. A `count` of 0 removes the reserve."""
    setup = project.state.setup
    others = [reserve for reserve in setup.rules.reserves if (reserve.column, reserve.value) != (column, value)]
    added = [Reserve(column, value, count)] if count and value else []
    update_setup(project, setup.with_rules(reserves=(*others, *added)))


def set_merge_columns(project: SelectionProject, names: Sequence[str]) -> None:
    """Choose the columns or criteria `names` for the mail-merge sheet, in place of any earlier choice."""
    setup = project.state.setup
    known_names = {*setup.schema.by_name, *(criterion.name for criterion in setup.rules.criteria)}
    if unknown_names := [name for name in names if name not in known_names]:
        raise InputError(f"There is no column {format_quoted_list(unknown_names)} to put in the mail-merge sheet.")
    if protected_names := [name for name in names if name in setup.demographics]:
        raise InputError(
            f"Column {format_quoted_list(protected_names)} is demographic, so it cannot be in the mail-merge sheet."
        )
    update_setup(project, replace(setup, merge_columns=tuple(names)))


def set_round_count(project: SelectionProject, round_count: int | None) -> None:
    """Set the number of rounds, and reset the capacities, of which there is one per later round."""
    update_setup(project, project.state.setup.with_rules(rounds=round_count, capacity=None))


def set_method(project: SelectionProject, method: Method) -> None:
    """Set `method`, with its default number of rounds and capacities."""
    update_setup(project, project.state.setup.with_rules(method=method, rounds=None, capacity=None))


def check_costs(state: SelectionSnapshot, rules: Rules) -> None:
    if rules.cost is None:
        return
    amounts = state.table.frame[rules.cost]
    if amounts.dtype.kind != "f":
        raise InputError(f'Column "{rules.cost}" does not hold amounts. Choose a column of numbers as the cost.')
    if len(invalid_ids := amounts.index[~(amounts >= 0)]):
        addresses = format_list([state.table.get_cell_address(row_id, rules.cost) for row_id in invalid_ids[:20]])
        raise InputError(f'"{rules.cost}" must be an amount, zero or more, in cell {addresses}. Correct the table.')


def _check_limits(state: SelectionSnapshot, rules: Rules) -> None:
    check_costs(state, rules)
    accepted_ids = state.get_candidates_by_decision(Decision.ACCEPTED).union(pd.Index(state.offer_holder_ids, int))
    if rules.cost and rules.budget and (spent := state.table.frame[rules.cost].loc[accepted_ids].sum()) > rules.budget:
        raise InputError(f"The budget must be at least {format_significant(spent)}, the amount already awarded.")
    for reserve in rules.reserves:
        if reserve not in state.rules.reserves and not compute_reserve_mask(state.table, reserve).any():
            values = format_quoted_list(state.table.frame[reserve.column].dropna().unique(), 8)
            raise InputError(f"There is no candidate where {reserve}. That column has {values}.")
    if (rules.places or state.candidate_count) < len(accepted_ids):
        raise InputError(
            f"{len(accepted_ids)} are already accepted, so there can't be fewer places. "
            "Withdraw someone or reopen the round."
        )
    accepted_in = state.standing.table.loc[state.get_candidates_by_decision(Decision.ACCEPTED), "round"]
    early = accepted_in[accepted_in < rules.first_acceptance_round]
    if len(early) and rules.first_acceptance_round > state.rules.first_acceptance_round:
        can_waive = rules.accept_from is None and rules.last_requirement_round <= early.min()
        alternative = f', or set "Accept from round" to {early.min()} so that they stay accepted' if can_waive else ""
        raise InputError(
            f"This change allows no acceptance before round {rules.first_acceptance_round}, but "
            f"{state.quote_labels(early.index)} got a place earlier. Reopen round {early.min()} first{alternative}."
        )


def _check_setup(state: SelectionSnapshot, setup: SelectionSetup) -> None:
    rules = setup.rules
    rules.check_candidate_count(state.candidate_count)
    extract_scores(state.table, rules.criteria)
    if unknown := [name for name in setup.demographics if name not in state.table.frame]:
        raise InputError(f"The table has no column {format_quoted_list(unknown)} to use as a demographic.")
    required_columns = *setup.visible_columns, *get_decision_columns(replace(rules, criteria=()))
    if unknown := [name for name in required_columns if name not in state.table.frame]:
        raise InputError(f"The table has no column {format_quoted_list(unknown)}.")
    for criterion in set(rules.criteria) - set(state.rules.criteria):
        if criterion.required is not None and math.isnan(criterion.required):
            raise InputError(f'The requirement for "{criterion.name}" is blank. Give the worst score that meets it.')
    for name in setup.guidance.keys() - state.setup.guidance.keys():
        rules.get_criterion(name)
    _check_limits(state, rules)
    if state.standing.rounds and rules.method != state.rules.method:
        raise InputError("The method can't change once a round is confirmed. Reopen the confirmed rounds first.")
    _check_scored_criteria(state, rules)


def _check_scored_criteria(state: SelectionSnapshot, rules: Rules) -> None:
    scored = {old.name: old for old in state.rules.criteria if state.scores.has_scores_for(old.name)}
    pairs = [(scored[new.name], new) for new in rules.criteria if new.name in scored]
    if names := format_quoted_list([new.name for old, new in pairs if new.first_round > old.first_round]):
        raise InputError(f"Scores were entered for {names}, so it can't move to a later round.")
    if names := format_quoted_list([new.name for old, new in pairs if new.levels != old.levels]):
        raise InputError(f"Scores were entered for {names}, so the order of its ratings can't change.")
