"""Messages that name the candidates who gain or lose a place by the budget or by an action of the user."""

from collections.abc import Collection
from dataclasses import replace
from itertools import compress

import numpy as np
import pandas as pd

from triway.common.arrays import BoolArray
from triway.common.censored_values import round_exact
from triway.common.errors import InputError
from triway.common.number_format import format_number
from triway.common.text_format import format_list
from triway.project.selection.rounds.overrides import preview_override
from triway.project.selection.rounds.proposals import get_holder_decision
from triway.project.selection.rounds.rulings import get_disputed_ids
from triway.project.selection.snapshot import SelectionSnapshot
from triway.selection import Decision, Round
from triway.selection.allocation.limits import Limits
from triway.storage.records import OfferStatus
from triway.views.selection.settings import format_requirement

MAX_NAMED_COUNT = 20


def format_names(state: SelectionSnapshot, candidate_ids: Collection[int]) -> str:
    """List `candidate_ids` as "ID (name)", or by blind code. Those beyond `MAX_NAMED_COUNT` are counted."""
    ids = list(candidate_ids)
    rows = state.get_identity_columns(pd.Index(ids[:MAX_NAMED_COUNT], dtype=int)).to_numpy().tolist()
    names = [f"{label} ({' '.join(rest)})" if any(rest) else label for label, *rest in rows]
    return format_list([*names, *ids[MAX_NAMED_COUNT:]], MAX_NAMED_COUNT)


def _format_groups(state: SelectionSnapshot, groups: dict[str, Collection[int]]) -> str:
    """Return the sentence "heading: names." for each heading in `groups` that has candidate IDs."""
    return " ".join(f"{heading}: {format_names(state, ids)}." for heading, ids in groups.items() if len(ids))


def _get_ranked_ids(round_: Round, mask: BoolArray) -> pd.Index:
    return round_.values.index.take(round_.sort_rows(np.flatnonzero(mask)))


def get_current_limits(state: SelectionSnapshot, round_: Round) -> Limits:
    """Return what remains after `round_` and, if it is confirmed, after later withdrawals, offers and limit changes."""
    return state.remaining_capacity if round_ in state.standing.rounds else round_.remaining_limits


def _get_unchanged_mask(state: SelectionSnapshot, round_: Round) -> BoolArray:
    """Return a mask of the candidates in `round_` with no later withdrawal, offer or reinstatement."""
    changed_ids = [change.candidate_id for change in state.standing.changes if change.after_round >= round_.number]
    return ~round_.values.index.isin(changed_ids)


def format_funding_limit(state: SelectionSnapshot, round_: Round) -> str:
    """Name where funding stops in `round_`, or who was passed over and who was funded below them. "" if neither."""
    if round_.costs is None or round_.count_candidates(Decision.DEFERRED):
        return ""
    is_unchanged = _get_unchanged_mask(state, round_)
    if round_.rules.skips_unaffordable:
        is_skipped = round_.is_rejected_for_cost & is_unchanged
        is_lower = round_.closeness < round_.closeness[is_skipped].max(initial=-np.inf)
        groups = {
            "Passed over for cost": is_skipped,
            "Funded below them": is_lower & is_unchanged & (round_.decided == Decision.ACCEPTED),
        }
        return _format_groups(state, {heading: _get_ranked_ids(round_, mask) for heading, mask in groups.items()})
    overrides, remaining = state.get_overrides(round_.number), get_current_limits(state, round_)
    is_manual = round_.values.index.isin([key for key, override in overrides.items() if not override.is_tie_break])
    is_rejected = round_.is_contending & (round_.decided == Decision.REJECTED) & is_unchanged
    rows, remaining = round_.sort_rows(np.flatnonzero(is_rejected & ~is_manual)), replace(remaining, costs=round_.costs)
    if not len(rows) or remaining.skips_unaffordable or remaining.places < 1 or remaining.is_feasible[row := rows[0]]:
        return ""
    cost, budget = (format_number(amount, ",.10g") for amount in (round_.costs[row], remaining.budget))
    advice = " To pass over them and fund others, set a minimum score." if remaining.is_feasible[rows].any() else ""
    return (
        f"Funding stops at {format_names(state, [round_.values.index[row]])}, with an overall score of "
        f"{format_number(round_.closeness[row], '.3f')}: they need {cost}, and {budget} is left.{advice}"
    )


def format_override_effects(state: SelectionSnapshot, round_: Round) -> str:
    """Name the candidates in `round_` whose override lapsed, or who gained or lost a place by another's."""
    is_other = ~round_.values.index.isin(list(state.get_overrides(round_.number)))
    is_other &= _get_unchanged_mask(state, round_)
    is_lapsed = False if round_.lapsed_mask is None else round_.lapsed_mask
    was_accepted, is_accepted = round_.proposed == Decision.ACCEPTED, round_.decided == Decision.ACCEPTED
    groups = {
        "Your decision by hand no longer fits the limits, and has lapsed": is_other & is_lapsed,
        "No longer accepted, after a decision by hand": is_other & was_accepted & ~is_accepted,
        "Now accepted, after a decision by hand": is_other & is_accepted & ~was_accepted,
    }
    return _format_groups(state, {heading: _get_ranked_ids(round_, mask) for heading, mask in groups.items()})


def format_override_preview(state: SelectionSnapshot, candidate_ids: Collection[int], decision: Decision | None) -> str:
    """Name the others who would gain or lose a place if `candidate_ids` got `decision`. "" if it would be refused."""
    try:
        round_ = preview_override(state, candidate_ids, decision)
    except InputError:
        return ""
    before = state.rounds[-1].get_candidates(Decision.ACCEPTED).difference(list(candidate_ids))
    after = round_.get_candidates(Decision.ACCEPTED).difference(list(candidate_ids))
    groups: dict[str, Collection[int]] = {
        "Would no longer be accepted": before.difference(after),
        "Would now be accepted": after.difference(before),
    }
    return f"{format_ended_offers(state, candidate_ids, decision)} {_format_groups(state, groups)}".strip()


def format_ended_offers(state: SelectionSnapshot, candidate_ids: Collection[int], decision: Decision | None) -> str:
    """Name those of `candidate_ids` whose accepted offer would be ended by an override to `decision`."""
    if state.proposal is None or decision is get_holder_decision(state.proposal):
        return ""
    holder_ids = [key for key in state.offer_holder_ids if key in candidate_ids]
    return _format_groups(state, {"Accepted an offer, which this ends": holder_ids})


def format_offer_effects(state: SelectionSnapshot, round_: Round) -> str:
    """Name the candidates whose offer, made before the proposal `round_`, is kept or contradicted by it."""
    if round_ is not state.proposal:
        return ""
    decisions, offers = state.provisional_standing.decisions, state.records.offers.values()
    is_unplaced = (decisions == Decision.DEFERRED) | (decisions == Decision.REJECTED)
    groups: dict[str, Collection[int]] = {
        "Accepted an offer, which stands unless you override it": state.deferred_ids.intersection(
            state.offer_holder_ids
        ),
        "Offered a place earlier, but not accepted in this proposal": [
            key for key, status in offers if status is OfferStatus.MADE and is_unplaced[key]
        ],
    }
    return _format_groups(state, groups)


def format_disputes(state: SelectionSnapshot, round_: Round) -> str:
    heading = "A split verdict, harsh marking or a score such as <5 leaves a requirement in doubt, so you must decide"
    return _format_groups(state, {heading: get_disputed_ids(state)}) if round_ is state.proposal else ""


def describe_disputes(state: SelectionSnapshot) -> dict[int, str]:
    """Return, by candidate ID, the name and marks of each candidate who needs a ruling."""
    if (round_ := state.proposal) is None or round_.disputed_mask is None:
        return {}
    candidate_ids, descriptions = get_disputed_ids(state), {}
    reviews = pd.concat([state.scores.get_reviews(number) for number in range(1, round_.number + 1)])
    for candidate_id, row in zip(candidate_ids, round_.values.index.get_indexer(candidate_ids), strict=True):
        parts = []
        for criterion in compress(round_.criteria, round_.disputed_mask[row]):
            marks = reviews[reviews["candidate"] == candidate_id].get(criterion.name, pd.Series()).dropna()
            score = criterion.format_score(round_exact(round_.values[criterion.name].iloc[row], 2))
            given = format_list(list(map(criterion.format_score, marks)), MAX_NAMED_COUNT)
            text = f"Marked {given}, ranked as {score}" if given else f"Given as {score}"
            parts.append(f"{criterion.name} {format_requirement(criterion)}. {text}.")
        descriptions[candidate_id] = f"{format_names(state, [candidate_id])}: {' '.join(parts)}"
    return descriptions


def format_reopening_preview(state: SelectionSnapshot, round_number: int) -> str:
    """Name the candidates whose offer or place is affected by reopening the rounds from `round_number` on."""
    changes = [change for change in state.standing.changes if change.after_round >= round_number]
    accepted_ids, holder_ids = state.get_candidates_by_decision(Decision.ACCEPTED), state.offer_holder_ids
    promoted_ids = accepted_ids.intersection([c.candidate_id for c in changes if c.decision is Decision.ACCEPTED])
    reinstated_ids = state.deferred_ids.intersection(
        [c.candidate_id for c in changes if c.decision is Decision.DEFERRED]
    )
    reopened_ids = accepted_ids[state.standing.table["round"].loc[accepted_ids] >= round_number]
    open_ids = reopened_ids.difference(promoted_ids).difference(holder_ids)
    erased_ids = open_ids[state.table.rows["erased"].loc[open_ids]]
    groups: dict[str, Collection[int]] = {
        "Accepted an offer, which stands": reopened_ids.union(promoted_ids).intersection(holder_ids),
        "Offered a place, and to be decided again": open_ids.difference(erased_ids).intersection(list(state.offers)),
        "Given a free place, which is taken back": promoted_ids.difference(holder_ids),
        "Brought back, which is undone": reinstated_ids.difference(holder_ids),
        "Erased, so their place is taken back": erased_ids,
    }
    return _format_groups(state, groups)
