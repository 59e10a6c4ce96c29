"""Result tables of a selection, shared by the window and the reports."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain

import numpy as np
import pandas as pd

from triway.common.censored_values import round_exact
from triway.common.frames import concat_columns, map_distinct
from triway.common.progress import Progress, ignore_progress
from triway.project.selection.rounds.corrections import compute_corrected_rounds, find_correction_impacts
from triway.project.selection.rounds.rulings import get_disputed_ids
from triway.project.selection.snapshot import SelectionSnapshot
from triway.schema import TableSchema
from triway.selection import Criterion, Decision, Round, Rules
from triway.selection.robustness import compute_robustness
from triway.storage.records import OfferStatus
from triway.views.audit_log import redact_if_blind
from triway.views.events import format_tie_break
from triway.views.selection.settings import DEMOGRAPHICS_LABEL, describe_setup, format_requirement

OVERALL_HEADER = "Overall score"
RESULT_HEADER = "Result"
RUNNING_TOTAL_HEADER = "Running total"
PROBABILITY_HEADER = "Chance of a place"
OFFER_LABELS = {OfferStatus.MADE: "Made", OfferStatus.ACCEPTED: "Accepted", OfferStatus.DECLINED: "Declined"}
PERCENT_HEADERS = ("Rate", "Changed", "Accepted", "Deferred", "Rejected", PROBABILITY_HEADER)
"""The columns that are displayed as percentages."""
_DECISION_LABELS = [decision.label for decision in Decision]


def _to_labels(decisions: np.ndarray) -> pd.Categorical[str]:
    return pd.Categorical.from_codes(decisions, categories=pd.Index(_DECISION_LABELS))


def format_ratings(scores: pd.DataFrame, criteria: Sequence[Criterion]) -> pd.DataFrame:
    """Return `scores` with the numbers of rated `criteria` replaced by their rating labels."""
    formatters = {criterion.name: criterion.format_score for criterion in criteria if criterion.levels}
    return scores.assign(**{name: map_distinct(scores[name], formatter) for name, formatter in formatters.items()})


def build_round_table(state: SelectionSnapshot, round_: Round, *, compact: bool = False) -> pd.DataFrame:
    """Return the candidates of `round_` in rank order. `compact` omits the proposed decisions if none was changed."""
    candidate_ids = round_.values.index
    columns = {"Rank": round_.ranks, RESULT_HEADER: _to_labels(round_.decided), OVERALL_HEADER: round_.closeness}
    results = pd.DataFrame(columns, candidate_ids)
    if round_.probabilities is not None:
        probabilities = round_.probabilities.clip(0.01, 0.99).round(2)
        results[PROBABILITY_HEADER] = np.where(round_.is_contending, probabilities, np.nan)
    if round_.costs is not None:
        funded = pd.Series(round_.costs * (round_.decided == Decision.ACCEPTED), candidate_ids).iloc[round_.order]
        allocated = (round_.rules.budget or 0) - (round_.budget or 0)
        results["Amount"] = round_.costs
        results[RUNNING_TOTAL_HEADER] = (allocated + funded.cumsum()).where(funded > 0)
    values = round_.values if round_.standard_errors is None else round_exact(round_.values, 2)
    remarks = _build_remarks(state, round_).to_frame("Remark")
    if not compact or (round_.proposed != round_.decided).any():
        remarks.insert(0, "Proposed", pd.Series(_to_labels(round_.proposed), candidate_ids))
    identities = state.get_identity_columns(candidate_ids)
    return concat_columns(identities, results, format_ratings(values, round_.criteria), remarks).iloc[round_.order]


def _build_remarks(state: SelectionSnapshot, round_: Round) -> pd.Series[str]:
    remarks = pd.Series("", round_.values.index)
    corrected = compute_corrected_rounds(state)[round_.number - 1].values
    for criterion in round_.criteria:
        used = round_.values[criterion.name]
        if (is_unmet := round_.get_unmet_mask(criterion)).any():
            remarks[is_unmet] += f"{criterion.name} {format_requirement(criterion)}. "
        current = corrected[criterion.name].reindex(used.index).fillna(used)
        if (is_changed := current != used).any():
            texts = current[is_changed].map(criterion.format_score)
            remarks[is_changed] += f"{criterion.name} was since corrected to " + texts + ". "
    if round_.imputed_mask is not None:
        for name, is_imputed in zip(round_.values.columns, round_.imputed_mask.T, strict=True):
            remarks[is_imputed] += f"{name} was blank, and the rule for blanks stood in. "
    if round_ is state.proposal:
        remarks.loc[get_disputed_ids(state)] += "A requirement is in doubt. "
    remarks[round_.is_accepted_by_reserve] += "Got in by a reserved place. "
    if round_.costs is not None:
        remarks[round_.is_rejected_for_cost] += "Passed over for cost. "
    if round_.rules.min_score is not None:
        is_below = round_.is_contending & (round_.closeness < round_.rules.min_score)
        remarks[is_below & (round_.decided == Decision.REJECTED)] += "Under the minimum score for funding. "
    remarks[round_.proposed != round_.decided] = "Moved to fit the places, after a decision by hand about another"
    for candidate_id, override in state.get_overrides(round_.number).items():
        if candidate_id in remarks.index:
            entry = state.records.audit_log[override.entry_id]
            action = "Tie settled" if override.is_tie_break else "Overridden"
            method = format_tie_break(entry.details) if override.is_tie_break else ""
            remarks[candidate_id] = f"{action} by {entry.user}: {redact_if_blind(state, entry.note) or method}"
    remarks.update(_build_duplicate_remarks(state).reindex(remarks.index[round_.proposed == Decision.WITHDRAWN]))
    return remarks


def _build_duplicate_remarks(state: SelectionSnapshot) -> pd.Series[str]:
    kept_ids = state.kept_ids_by_duplicate
    names = state.get_display_names(pd.Index(list(kept_ids.values()), dtype=int))
    return pd.Series([f"Duplicate of {name}." for name in names], pd.Index(list(kept_ids), dtype=int), dtype="str")


def build_results_table(state: SelectionSnapshot) -> pd.DataFrame:
    """Return every candidate's result and imported columns, in the order of `rank_candidates`."""
    standing, order = state.provisional_standing.table, rank_candidates(state)
    labels = pd.Series(_to_labels(standing["decision"].to_numpy()))
    results = labels.where((standing["decision"] != Decision.DEFERRED) | bool(state.rounds)).to_frame(RESULT_HEADER)
    if state.rounds:
        results["In round"] = standing["round"].where(standing["round"] > 0)
        results[OVERALL_HEADER] = standing["closeness"]
    if state.is_finished:
        results["Waitlist place"] = state.waitlist
    if state.rules.cost:
        funded = state.table.frame[state.rules.cost].where(standing["decision"] == Decision.ACCEPTED)
        results[RUNNING_TOTAL_HEADER] = funded.iloc[order].cumsum()
    if state.offers:
        results["Offer"] = pd.Series(state.offers).map(OFFER_LABELS)
    if state.proposal:
        results["Confirmed"] = np.where(standing["round"] == state.proposal.number, "Not yet", "Yes")
    results["Remark"] = _build_final_remarks(state)
    identities, initial_scores = state.get_identity_columns(standing.index), _get_initial_scores(state)
    return concat_columns(identities, results, _get_final_scores(state, initial_scores), initial_scores).iloc[order]


def _build_final_remarks(state: SelectionSnapshot) -> pd.Series[str]:
    """Return a remark for each result that the scores alone do not explain."""
    remarks = pd.Series("", state.provisional_standing.table.index)
    for round_ in state.rounds:
        remarks.loc[round_.values.index] = _build_remarks(state, round_)
    for impact in find_correction_impacts(state):
        labels = impact.corrected_decisions.map(lambda decision: Decision(decision).label.lower())
        remarks.loc[labels.index] += " With the corrected scores: " + labels + "."
    remarks.update(_build_duplicate_remarks(state))
    return remarks


def _get_initial_scores(state: SelectionSnapshot) -> pd.DataFrame:
    """Return the imported columns with later edits applied. Demographics are omitted: they appear only as totals."""
    frame = state.table.frame.drop(columns=list(state.setup.demographics))
    if state.setup.is_blind:
        names = frame.columns[frame.columns.isin([*state.decision_columns, *state.setup.visible_columns])]
        frame = state.get_detail_columns(frame.index, names)
    for criterion in state.rules.criteria:
        if (name := criterion.name) in frame and state.scores.has_scores_for(name):
            scores = state.scores.get_round_scores(criterion.first_round, frame.index, state.rules)[name]
            rounded = round_exact(scores, 2) if state.scores.get_assessors(criterion.first_round) else scores
            scale = 100 if name in state.table.layout.percent_columns else 1
            frame[name] = map_distinct(scores, criterion.format_score) if criterion.levels else rounded / scale
    return frame


def _get_final_scores(state: SelectionSnapshot, initial_scores: pd.DataFrame) -> pd.DataFrame:
    """Return each candidate's final scores, for the criteria where any differs from `initial_scores`."""
    columns, rounds, candidate_ids = {}, compute_corrected_rounds(state), initial_scores.index
    for name, criterion in {criterion.name: criterion for round_ in rounds for criterion in round_.criteria}.items():
        final = pd.Series(np.nan, candidate_ids)
        for round_ in rounds:
            final.loc[round_.values.index] = round_.values.get(name, np.nan)
        rules = Rules(1, (criterion,), rounds=criterion.first_round, pooled=state.rules.pooled)
        rules = replace(rules, pools_requirements=state.rules.pools_requirements)
        initial = state.scores.get_round_scores(criterion.first_round, candidate_ids, rules)[name]
        if (final.notna() & (~np.isclose(final, initial) | (name not in initial_scores))).any():
            cells = map_distinct(final, criterion.format_score) if criterion.levels else round_exact(final, 3)
            columns[f"{name}, last used"] = cells
    return pd.DataFrame(columns, candidate_ids)


def build_accepted_table(state: SelectionSnapshot) -> pd.DataFrame:
    """Return the accepted candidates in rank order, for the first page of a report."""
    standing = state.provisional_standing
    candidate_ids = rank_candidates(state)[: len(standing.get_candidates(Decision.ACCEPTED))]
    columns = {"Who": state.get_display_names(candidate_ids), "In round": standing.table["round"].loc[candidate_ids]}
    if state.rules.cost:
        amounts = state.table.frame[state.rules.cost].loc[candidate_ids]
        columns |= {"Amount": amounts, RUNNING_TOTAL_HEADER: amounts.cumsum()}
    if state.rules.reserves:
        reserve_ids = chain.from_iterable(round_.values.index[round_.is_accepted_by_reserve] for round_ in state.rounds)
        columns["By a reserved place"] = np.where(candidate_ids.isin(list(reserve_ids)), "Yes", "")
    return pd.DataFrame(columns, candidate_ids)


def build_settings_table(state: SelectionSnapshot) -> pd.DataFrame:
    """Return the current settings, with an extra column for each round that used different ones."""

    def describe_rules(rules: Rules) -> dict[str, str]:
        texts = describe_setup(replace(state.setup, rules=rules, schema=TableSchema()), state.candidate_count)
        return {label: text for label, text in texts.items() if label != DEMOGRAPHICS_LABEL}

    columns = {"Value": describe_setup(state.setup, state.candidate_count)}
    for round_ in state.rounds:
        if (texts := describe_rules(round_.rules)) != describe_rules(state.rules):
            columns[f"In round {round_.number}"] = texts
    return pd.DataFrame(columns).rename_axis("Setting").reset_index()


def rank_candidates(state: SelectionSnapshot) -> pd.Index:
    """Return all candidate IDs, best first: accepted by earliest round, others by latest round, then by score."""
    provisional = state.provisional_standing.table
    stage = np.where(provisional["decision"] == Decision.ACCEPTED, provisional["round"], -provisional["round"])
    return provisional.index[np.lexsort((-provisional["closeness"], stage, provisional["decision"]))]


def build_flow_table(state: SelectionSnapshot) -> pd.DataFrame:
    columns = {
        "Round": [round_.number for round_ in state.rounds],
        "State": ["Proposed" if round_ is state.proposal else "Confirmed" for round_ in state.rounds],
        "Assessed": [len(round_.values) for round_ in state.rounds],
        **{decision.label: [round_.count_candidates(decision) for round_ in state.rounds] for decision in Decision},
    }
    return pd.DataFrame(columns)


def build_robustness_table(
    state: SelectionSnapshot, round_: Round, progress: Progress = ignore_progress, *, compact: bool = False
) -> pd.DataFrame:
    """Return the candidates whose decision in `round_` changes under perturbed weights, most frequent first.

    `compact` omits the round number.
    """
    rates = compute_robustness(round_, progress)
    round_column = {} if compact else {"Round": round_.number}
    proposed = pd.DataFrame({**round_column, "Proposed": _to_labels(round_.proposed)}, rates.index)
    changed = rates[rates["Changed"] > 0].sort_values("Changed", ascending=False, kind="stable")
    return concat_columns(state.get_identity_columns(changed.index), proposed.loc[changed.index], changed)
