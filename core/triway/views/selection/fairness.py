"""Aggregate selection rates by demographic group."""

import pandas as pd

from triway.common.number_format import format_number
from triway.common.text_format import format_count
from triway.project.selection.snapshot import SelectionSnapshot
from triway.selection import Decision
from triway.selection.fairness import Gap, compute_publishable_rates

_HEADERS = {
    "stage": "Stage",
    "grouping": "By",
    "group": "Group",
    "size": "People",
    "selected_count": "Selected",
    "rate": "Rate",
    "impact_ratio": "Impact ratio",
    "gap": "Gap",
}
_GAP_LABELS = {
    Gap.NONE: "",
    Gap.NOT_SIGNIFICANT: "Under four fifths, within chance",
    Gap.SIGNIFICANT: "Under four fifths, beyond chance",
    Gap.WITHHELD: "Withheld, to protect individuals",
}


def compute_group_rates(state: SelectionSnapshot) -> pd.DataFrame:
    """Return each group's acceptance rate overall and non-rejection rate per round, excluding withdrawals."""
    if not (state.setup.demographics and state.rounds):
        return pd.DataFrame()
    stages = {"Accepted overall": (state.provisional_standing.table["decision"], Decision.ACCEPTED)} | {
        f"Not rejected in round {round_.number}": (pd.Series(round_.decided, round_.values.index), Decision.DEFERRED)
        for round_ in state.rounds
    }
    is_included = state.provisional_standing.table["decision"] != Decision.WITHDRAWN
    selected = {
        stage: decisions[is_included.loc[decisions.index] & (decisions != Decision.WITHDRAWN)] <= cutoff
        for stage, (decisions, cutoff) in stages.items()
    }
    return compute_publishable_rates(state.demographic_groups, selected) if is_included.any() else pd.DataFrame()


def build_fairness_table(rates: pd.DataFrame) -> pd.DataFrame:
    """Return the `rates` from `compute_group_rates` with the headers and labels that users see."""
    return rates.replace({"gap": _GAP_LABELS}).rename(columns=_HEADERS)


def format_fairness_headline(rates: pd.DataFrame) -> str:
    significant = rates[rates["gap"] == Gap.SIGNIFICANT]
    if significant.empty and not rates["impact_ratio"].count():
        return "Groups cannot be compared without revealing someone's answer, so the counts are withheld."
    if significant.empty:
        comparisons = format_count(int(rates["impact_ratio"].count()), "comparison")
        suffix = " Others are withheld, to protect individuals." * (rates["gap"] == Gap.WITHHELD).any().item()
        return f"No group was selected less often than chance can explain, in {comparisons}.{suffix}"
    first = significant.iloc[0]
    others = f", as with {format_count(len(significant) - 1, 'other comparison')}" if len(significant) > 1 else ""
    finding = "its rate is under four fifths"
    if pd.notna(first["impact_ratio"]):
        share = f"{format_number(int(first['selected_count']))} of {format_number(int(first['size']))}"
        finding = f"{share} is {format_number(first['impact_ratio'], '.2f')}"
    return (
        f'Look closer at {first["grouping"]} "{first["group"]}" ({first["stage"].lower()}): {finding} '
        f"of the highest rate, and chance does not explain it{others}."
    )
