"""The summary card of one candidate, and a side-by-side comparison."""

import pandas as pd

from triway.common.censored_values import round_exact
from triway.common.number_format import format_number, format_score
from triway.project.selection.snapshot import SelectionSnapshot
from triway.selection import Decision, Round
from triway.views.selection.panel import get_round_reviews
from triway.views.selection.tables import OFFER_LABELS, OVERALL_HEADER, PROBABILITY_HEADER, RESULT_HEADER


def build_card(state: SelectionSnapshot, candidate_id: int) -> dict[str, str]:
    """Return the shown columns, acceptance probability and offer status of `candidate_id`, keyed by label."""
    names = dict.fromkeys([*state.setup.visible_columns, *filter(None, [state.rules.cost])])
    details = state.get_detail_columns(pd.Index([candidate_id]), names)
    cells = {str(name): column.iloc[0] for name, column in details.items()}
    fields = {
        name: format_number(cell, ",.10g") if isinstance(cell, float) else str(cell)
        for name, cell in cells.items()
        if pd.notna(cell)
    }
    if (round_ := _find_last_round(state, candidate_id)) and round_.probabilities is not None:
        probability = round_.probabilities[round_.values.index == candidate_id].item()
        fields[PROBABILITY_HEADER] = f"{min(max(probability, 0.01), 0.99):.0%}"
    return fields | ({"Offer": OFFER_LABELS[state.offers[candidate_id]]} if candidate_id in state.offers else {})


def format_reviews(state: SelectionSnapshot, candidate_id: int) -> dict[str, str]:
    """Return each review of `candidate_id` as text, keyed by assessor and round, latest round first."""
    texts = {}
    for round_number in range(state.current_round_number, 0, -1):
        pairs, scores, comments = get_round_reviews(state, round_number, candidate_id)
        for assessor, (_, row), comment in zip(pairs["assessor"], scores.iterrows(), comments.fillna(""), strict=True):
            cells = row.dropna().map(lambda score: score if isinstance(score, str) else format_score(score))
            summary = ", ".join(f"{name} {text}" for name, text in cells.items())
            texts[f"{assessor}, round {round_number}"] = summary + (f" “{comment}”" if comment else "")
    return texts


def build_comparison_table(state: SelectionSnapshot, candidate_ids: pd.Index) -> pd.DataFrame:
    columns, results = {}, state.provisional_standing.table
    for candidate_id, label in zip(candidate_ids.tolist(), state.get_labels(candidate_ids), strict=True):
        fields = {RESULT_HEADER: Decision(results["decision"].loc[candidate_id]).label}
        if round_ := _find_last_round(state, candidate_id):
            fields[OVERALL_HEADER] = format_number(results["closeness"].loc[candidate_id], ".3f")
            for criterion in round_.criteria:
                score = round_.values[criterion.name].loc[candidate_id]
                fields[criterion.name] = criterion.format_score(round_exact(score, 2))
        columns[label] = fields | build_card(state, candidate_id)
    return pd.DataFrame(columns).rename_axis(" ").reset_index()


def _find_last_round(state: SelectionSnapshot, candidate_id: int) -> Round | None:
    return next((round_ for round_ in reversed(state.rounds) if candidate_id in round_.values.index), None)
