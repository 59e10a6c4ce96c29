"""Building a `SelectionSetup` from the options of `triway select start` and `triway select set`."""

from argparse import Namespace
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from triway.common.errors import InputError
from triway.common.text_format import format_quoted_list
from triway.project.selection.defaults import create_criterion, propose_criteria
from triway.project.selection.scores import conversion
from triway.project.selection.snapshot import SelectionSnapshot
from triway.selection import CombineMode, Criterion, Imputation, Losses, Method
from triway.selection.rules import Reserve
from triway.selection.setup import SelectionSetup
from triway.tables import Table, parse_number
from triway.tables.inference import suggests_lower_is_better


def parse_setup(state: SelectionSnapshot, table: Table, args: Namespace) -> SelectionSetup:
    """Apply `args` to `state.setup`, which already holds the settings copied by --like."""
    if (args.losses or args.thresholds) and args.method != Method.LOSSES:
        raise InputError("--losses and --thresholds belong to --method losses.")
    demographics = [table.resolve_name(name) for name in args.demographics]
    if keys := [name for name in demographics if name not in state.table.frame]:
        raise InputError(f"--demographics cannot take {format_quoted_list(keys)}, which identifies a candidate.")
    cost = args.cost and table.resolve_name(args.cost)
    names = [table.resolve_name(name) for name in args.criteria]
    if not (names or args.like or any(round_text == "1" for _, round_text in args.later)):
        names = _infer_criterion_names(state, table, args, [*demographics, cost])
    criteria = _build_criteria(state, table, names, args)
    rule_changes = {
        "criteria": criteria,
        "method": args.method and Method(args.method),
        "rounds": args.rounds,
        "capacity": tuple(args.capacity) or None,
        "losses": args.losses and Losses(*args.losses),
        "thresholds": args.thresholds and tuple(args.thresholds),
        "combine": args.combine and CombineMode(args.combine),
        "blanks": args.blanks and Imputation(args.blanks),
    }
    unscored = [name for name in state.setup.demographics if name not in {criterion.name for criterion in criteria}]
    setup = replace(state.setup, visible_columns=()).with_demographics(unscored)
    rules = {name: value for name, value in rule_changes.items() if value is not None}
    setup = apply_limit_options(setup, args, table.resolve_name, **rules).with_demographics(demographics or unscored)
    return replace(setup, visible_columns=tuple(map(table.resolve_name, args.show)) or state.setup.visible_columns)


def apply_limit_options(
    setup: SelectionSetup, args: Namespace, find_column: Callable[[str], str], **rules: Any
) -> SelectionSetup:
    """Return `setup` with `rules` and the options shared by `select start` and `select set` applied."""
    if args.budget is not None:
        rules |= {"budget": parse_number(args.budget)} | ({} if setup.has_places else {"places": None})
    if args.cost:
        rules["cost"] = find_column(args.cost)
    if args.min_score is not None:
        rules["min_score"] = parse_number(args.min_score) if args.min_score.strip() else None
    if args.accept_from is not None:
        rules["accept_from"] = args.accept_from
    if args.places is not None:
        rules["places"] = args.places
    if args.reserve:
        rules["reserves"] = tuple(_parse_reserve(find_column(column), spec) for column, spec in args.reserve)
    if args.pooling:
        rules["pooled"] = args.pooling == "on"
    if args.waitlist is not None:
        setup = replace(setup, waitlist_size=args.waitlist)
    setup = setup.with_rules(**rules)
    guidance = {setup.rules.get_criterion(name).name: text for name, text in args.guidance}
    return replace(setup, guidance=setup.guidance | guidance)


def _parse_round(name: str, text: str) -> int:
    if not text.strip().isdecimal():
        raise InputError(f'--later must have the form NAME=ROUND, with a round number, not "{name}={text}".')
    return int(text)


def _parse_reserve(column: str, spec: str) -> Reserve:
    value, _, count = spec.rpartition(":")
    if not (value and count.strip().isdecimal()):
        raise InputError(f'--reserve must have the form COL=VALUE:N, not "{column}={spec}".')
    return Reserve(column, value, int(count))


def _infer_criterion_names(state: SelectionSnapshot, table: Table, args: Namespace, unscored: list[str]) -> list[str]:
    """Return the columns that `args` uses as criteria, and all other numeric columns outside `unscored`.

    Raise `InputError` if one of those is not clearly a score.
    """
    later_names = [name for name, _ in args.later]
    pairs = (*args.weights, *args.ratings, *args.require)
    mentioned = (*args.lower_is_better, *args.higher_is_better, *(name for name, _ in pairs))
    explicit = [table.resolve_name(name) for name in mentioned if name not in later_names]
    scores, unclear = ([name for name in names if name not in unscored] for names in propose_criteria(state))
    if ambiguous := [name for name in unclear if name not in (*explicit, *later_names)]:
        raise InputError(
            f"Nothing was scored, since only you can say whether {format_quoted_list(ambiguous, 8)} should count, and "
            "which way. Name what counts, and add --lower-is-better for any in which less is better: "
            f"--criteria {_quote_arguments(scores or ambiguous)}"
        )
    numeric = [name for name in state.table.frame.columns if name in (*scores, *unclear)]
    if not (names := list(dict.fromkeys([*numeric, *explicit]))):
        raise InputError(f'"{table.name}" has no column of scores. Name the criteria with --criteria.')
    return names


def _build_criteria(state: SelectionSnapshot, table: Table, names: list[str], args: Namespace) -> tuple[Criterion, ...]:
    inherited = {} if names else {criterion.name: criterion for criterion in state.rules.criteria}
    criteria = {name: create_criterion(state, name) for name in names} | inherited
    criteria |= {name: Criterion(name, first_round=_parse_round(name, text)) for name, text in args.later}

    def get_criterion(name: str) -> Criterion:
        if (resolved := name if name in criteria else table.resolve_name(name)) not in criteria:
            raise InputError(f'"{resolved}" is not among the criteria: {format_quoted_list(criteria, 20)}.')
        return criteria[resolved]

    def update_criterion(name: str, **changes: object) -> None:
        criteria[get_criterion(name).name] = replace(get_criterion(name), **changes)  # type: ignore[arg-type]

    for name in args.lower_is_better:
        update_criterion(name, lower_is_better=True)
    for name, levels in args.ratings:
        update_criterion(name, levels=tuple(level.strip() for level in levels.split(",")))
    for name, weight in args.weights:
        update_criterion(name, weight=parse_number(weight))
    for name, bounds in args.range:
        low, high = (parse_number(bound) if bound else None for bound in bounds.partition(":")[::2])
        update_criterion(name, low=low, high=high)
    for name, score in args.require:
        update_criterion(name, required=conversion.parse_score(score, get_criterion(name)))
    directed = {get_criterion(name).name for name in (*args.lower_is_better, *args.higher_is_better)}
    if ambiguous := [
        name for name in criteria if name not in (*directed, *inherited) and suggests_lower_is_better(name)
    ]:
        raise InputError(
            f"Is less better in {format_quoted_list(ambiguous)}? "
            f"Add --lower-is-better {_quote_arguments(ambiguous)}, or else --higher-is-better."
        )
    return tuple(criteria.values())


def _quote_arguments(names: list[str]) -> str:
    return " ".join(f'"{name}"' for name in names)
