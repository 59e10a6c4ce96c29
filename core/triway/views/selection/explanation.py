"""Plain-language explanations of one candidate's result in each round."""

from dataclasses import dataclass, replace

import pandas as pd

from triway.common.number_format import format_number
from triway.common.text_format import format_list
from triway.project.selection.rounds.corrections import compute_corrected_rounds
from triway.project.selection.rounds.letters import classify_candidates
from triway.project.selection.snapshot import SelectionSnapshot
from triway.selection import Decision, Round
from triway.selection.explanation import Explanation, Factor, Obstacle, explain_decision
from triway.storage.events import Event
from triway.storage.records import LetterType
from triway.views.audit_log import format_entry
from triway.views.selection.settings import format_requirement

MIN_REPORTED_EFFECT = 0.0005
MAX_COUNTERFACTUALS = 5
_OBSTACLE_SENTENCES = {
    Obstacle.RESERVE: "Places were reserved for particular groups. Otherwise this score would have been enough.",
    Obstacle.MIN_SCORE: "The overall score was below the minimum for funding.",
    Obstacle.COST: "After those who ranked higher, too little of the budget was left for the amount.",
    Obstacle.FUNDING_STOP: "Funding stopped at a higher rank, where the budget ran out.",
}
_BETWEEN_ROUND_EVENTS = {
    *(Event.WITHDREW, Event.WITHDRAWAL_UNDONE, Event.OFFERED),
    *(Event.RECONSIDERED, Event.CORRECTED, Event.CHANGE_LAPSED, Event.REQUIREMENT_RULED, Event.OFFER_ENDED),
}


@dataclass(frozen=True)
class RoundExplanation:
    """One candidate's result in one round. It contains no data about other candidates."""

    explanation: Explanation
    is_confirmed: bool
    sentences: list[str]


def explain_rounds(state: SelectionSnapshot, candidate_id: int) -> list[RoundExplanation]:
    """Explain each recorded decision about `candidate_id`, with reasons based on the corrected scores."""
    rounds, is_waitlisted = [], classify_candidates(state)[candidate_id] == LetterType.WAITLISTED
    for round_, corrected in zip(state.rounds, compute_corrected_rounds(state), strict=True):
        if candidate_id in round_.values.index:
            original, is_confirmed = _explain_candidate(state, round_, candidate_id), round_ is not state.proposal
            exceptions = _format_exceptions(state, round_, candidate_id, original)
            sentences = [_format_result(original, is_confirmed, is_waitlisted), *exceptions]
            current = original if corrected is round_ else _explain_candidate(state, corrected, candidate_id)
            if (current.closeness, current.decided) != (original.closeness, original.decided):
                sentences.append(_format_correction(original, current))
            if not round_.rules.is_rank_only:  # With a budget or reserves, no score threshold decides the result.
                current = replace(current, adjacent_decision=None)
            reasons = _format_reasons(current) if current.decided == original.decided else []
            rounds.append(RoundExplanation(current, is_confirmed, sentences + reasons))
    return rounds


def _explain_candidate(state: SelectionSnapshot, round_: Round, candidate_id: int) -> Explanation:
    row = int(round_.values.index.get_indexer(pd.Index([candidate_id]))[0])
    return explain_decision(round_, row, state.rounds[: round_.number - 1])


def _format_exceptions(
    state: SelectionSnapshot, round_: Round, candidate_id: int, explanation: Explanation
) -> list[str]:
    sentences, override = [], state.get_overrides(round_.number).get(candidate_id)
    if explanation.decided != explanation.proposed:
        cause = "A person decided otherwise" if override else "This changed after a decision about someone else"
        cause = "The tie for the last place was then settled" if override and override.is_tie_break else cause
        sentences.append(f"The scores alone gave: {explanation.proposed.label.lower()}. {cause}.")
    row_mask = round_.values.index == candidate_id
    if round_.is_accepted_by_reserve[row_mask].any():
        sentences.append("The place was one of those that are reserved.")
    if explanation.obstacle:
        sentences.append(_OBSTACLE_SENTENCES[explanation.obstacle])
    if round_.imputed_mask is not None and len(imputed := round_.values.columns[round_.imputed_mask[row_mask][0]]):
        sentences.append(f"There was no score for {format_list(imputed)}, so the rule for blanks stood in.")
    return sentences


def _format_correction(original: Explanation, current: Explanation) -> str:
    is_changed, score = current.decided != original.decided, format_number(current.closeness, ".3f")
    effect = f"the result {current.decided.label.lower()}" if is_changed else "no change to the result"
    return f"Scores that were corrected since give an overall score of {score}, and {effect}."


def format_candidate_events(state: SelectionSnapshot, candidate_id: int) -> list[str]:
    """Return a sentence for each event about `candidate_id` outside the rounds, omitting notes."""
    entries = (entry for entry in state.records.audit_log.values() if entry.row_id == candidate_id)
    return [f"{format_entry(state, entry)}." for entry in entries if entry.event in _BETWEEN_ROUND_EVENTS]


def _format_result(explanation: Explanation, is_confirmed: bool, is_waitlisted: bool) -> str:
    contender_count = format_number(explanation.contender_count)
    rank = f", rank {format_number(explanation.rank)} of {contender_count}" if explanation.rank else ""
    label = "Not accepted" if is_waitlisted and explanation.decided is Decision.REJECTED else explanation.decided.label
    decision = label + ("" if is_confirmed else " (not yet confirmed)")
    return f"{decision}, with an overall score of {format_number(explanation.closeness, '.3f')}{rank}."


def _format_reasons(explanation: Explanation) -> list[str]:
    sentences = [
        f"Requirement not met: {criterion.name} {format_requirement(criterion)}."
        for criterion in explanation.failed_criteria
    ]
    positive = [factor for factor in explanation.factors if factor.effect > MIN_REPORTED_EFFECT]
    negative = [factor for factor in explanation.factors[::-1] if factor.effect < -MIN_REPORTED_EFFECT]
    if not explanation.is_limited_by_score:
        negative = []
    group = "those in this round" if explanation.round_number == 1 else "those still in this round"
    for prefix, factors in (("Helped most by", positive), ("Held back most by", negative)):
        if factors:
            names = format_list([_format_factor(factor) for factor in factors[:3]])
            sentences.append(f"{prefix} {names}, compared with the average of {group}.")
    if explanation.adjacent_decision is not None and explanation.is_limited_by_score:
        counterfactuals = [
            f"{factor.criterion.format_score(factor.counterfactual_score)} for {factor.criterion.name}"
            for factor in explanation.factors[::-1]
            if factor.counterfactual_score is not None
        ][:MAX_COUNTERFACTUALS]
        verb, extreme = ("lowered", "highest") if explanation.proposed is Decision.ACCEPTED else ("raised", "lowest")
        label = explanation.adjacent_decision.label.lower()
        effect = f"would have {verb} the overall score to that of the {extreme}-scoring {label} candidate"
        if counterfactuals:
            sentences.append(f"With the rest unchanged, {' or '.join(counterfactuals)} {effect}.")
        else:
            sentences.append(f"No one score, in the range that others got, {effect}.")
    return sentences


def _format_factor(factor: Factor) -> str:
    return f"{factor.criterion.name} ({factor.criterion.format_score(factor.score)})"
