"""The label and the message format of each audit log event."""

from collections.abc import Callable, Mapping
from typing import Any

from triway.common.number_format import format_number
from triway.common.text_format import format_count, format_list, format_quoted_list
from triway.selection import Decision
from triway.selection.allocation.decisions import THREE_WAY_DECISIONS
from triway.storage.events import Event
from triway.storage.records import LetterType, ReviewStage

type Details = Mapping[str, Any]


def format_decision_counts(counts: list[int]) -> str:
    pairs = zip(counts, THREE_WAY_DECISIONS, strict=True)
    return ", ".join(f"{format_number(count)} {decision.label.lower()}" for count, decision in pairs)


def format_tie_break(details: Details) -> str:
    if "criterion" in details:
        return f'on "{details["criterion"]}"'
    return "by lottery" if "seed" in details else "by hand"


def _format_import(details: Details) -> str:
    excluded = f", leaving out {format_count(details['left_out'], 'other row')}" if details["left_out"] else ""
    return f"Imported {format_count(details['rows'], 'row')}{excluded}"


def _format_sheet_export(details: Details) -> str:
    recipients = f" for {format_list(details['assessors'], 100)}" if details["assessors"] else ""
    return f"Round {details['round']}: exported {'blind ' if details['blind'] else ''}score sheets{recipients}"


def _format_assessor(details: Details) -> str:
    capacity = details["capacity"]
    limit = "no limit" if capacity is None else f"at most {format_count(capacity, 'review')} a round"
    return f"{details['assessor']} is an assessor, with {limit}"


def _format_distinction(details: Details) -> str:
    match details["assessors"]:
        case []:
            return "Kept as an entry of its own, though it resembles another"
        case [name]:
            return f"The assessor {name} is not this candidate"
    return f"The assessors {format_list(details['assessors'])} are two people"


def _format_assignment(details: Details) -> str:
    per_candidate = f", for {details['each']} of each candidate" if "each" in details else ""
    shortfall = f". Nobody could take {format_number(details['short'])} more" if details["short"] else ""
    return f"Round {details['round']}: dealt {format_count(details['reviews'], 'review')}{per_candidate}{shortfall}"


def _format_manual_assignment(details: Details) -> str:
    action = "given to" if details["reviews"] else "taken from"
    return f"Round {details['round']}: {action} {details['assessor']} by hand"


def _format_scoring(details: Details) -> str:
    prefix, suffix = f"Round {details['round']}: ", f" from {details['assessor']}" if details["assessor"] else ""
    if "count" in details:
        return prefix + format_count(details["count"], "score") + suffix
    return f'{prefix}"{details["criterion"]}" {details["score"] or "cleared"}{suffix}'


def _format_comments(details: Details) -> str:
    return f"Round {details['round']}: {format_count(details['count'], 'comment')} from {details['assessor']}"


def _format_round(details: Details) -> str:
    return f"round {details['round']}: {format_decision_counts(details['counts'])}"


def _format_correction(details: Details) -> str:
    change = f"{details['before'] or 'blank'} → {details['score']}"
    return f'Round {details["round"]}: "{details["criterion"]}" was corrected, {change}'


def _format_ruling(details: Details) -> str:
    verdict = "met" if details["met"] else "not met"
    return f'Round {details["round"]}: a person decided that the requirement for "{details["criterion"]}" was {verdict}'


def _format_override(details: Details) -> str:
    action = "override removed" if details["decision"] is None else f"{Decision(details['decision']).label} by hand"
    return f"Round {details['round']}: proposed {Decision(details['proposed']).label}, {action}"


def _format_tie_resolution(details: Details) -> str:
    sentence = f"Round {details['round']}: a tie was settled {format_tie_break(details)}"
    if "seed" in details:
        tickets = ", ".join(map(str, details["tickets"]))
        sentence += f" (seed {details['seed']}; the tickets are the row numbers {tickets})"
    return sentence


def _format_offer(details: Details) -> str:
    rank = f"from place {details['place']} on" if details["place"] else "though not on"
    return f"Accepted for a free place, {rank} the waitlist"


def _format_training(details: Details) -> str:
    cases, columns = format_count(details["cases"], "case"), format_count(details["columns"], "column")
    return f"Trained version {details['version']} on {cases} and {columns}"


def _format_batch_run(details: Details) -> str:
    referred = format_count(details["referred"], "case")
    if details["version"] is None:
        return f"With no model, referred {referred}"
    missing = f", without {format_quoted_list(details['missing'], 100)}" if details["missing"] else ""
    hold = f". Held, for a shift in {format_quoted_list(details['shifted'], 100)}" if details["shifted"] else ""
    counts = [f'{format_number(count)} as "{name}"' for name, count in sorted(details["decided"].items())]
    decided = format_list(counts, 30) or "none"
    checks = f" and {format_count(details['checks'], 'random check')}" if details.get("checks") else ""
    return f"Version {details['version']} decided {decided}, and referred {referred}{checks}{missing}{hold}"


def _format_activation(details: Details) -> str:
    suffix = "" if details["before"] in (None, details["version"]) else f", in place of {details['before']}"
    return f"{details['signed_by']} signed off version {details['version']}{suffix}"


def _format_outcome_import(details: Details) -> str:
    new, corrected = format_count(details["new"], "true outcome"), format_number(details["corrected"])
    return f"Recorded {new}, and corrected {corrected}"


def _format_stage(details: Details) -> str:
    return ReviewStage(details["stage"]).label


def _format_review(details: Details) -> str:
    suffix = " (it had been decided automatically)" if details["was_automatic"] else ""
    return f"{_format_stage(details)} by {details['reviewer']}: {details['outcome']}{suffix}"


def _format_review_sheet(details: Details) -> str:
    if "cases" in details:
        return f"{_format_stage(details)}: exported {format_count(details['cases'], 'case')} for {details['reviewer']}"
    return f"{_format_stage(details)}: brought in the sheet of {details['reviewer']}"


EVENT_FORMATS: dict[Event, tuple[str, str | Callable[[Details], str]]] = {
    Event.IMPORTED: ("Import", _format_import),
    Event.SETTINGS_CHANGED: ("Settings", "{changes}"),
    Event.ERASED: ("Erase", "Erased this person's identity, details and notes"),
    Event.PASSWORD_SET: ("Password", "Set a new password"),
    Event.PASSWORD_REMOVED: ("Password", "Removed the password"),
    Event.RESTORED: ("Restore", "The file was damaged, and was restored from its backup of {at}"),
    Event.SETTINGS_COPIED: ("Settings", "Took over the settings, assessors and letters of an earlier selection"),
    Event.ASSESSOR_SET: ("Assessor", _format_assessor),
    Event.REVIEWS_ASSIGNED: ("Deal", _format_assignment),
    Event.REVIEWS_REASSIGNED: ("Deal again", _format_assignment),
    Event.SECOND_OPINIONS_REQUESTED: ("Second opinions", _format_assignment),
    Event.MANUALLY_ASSIGNED: ("Deal", _format_manual_assignment),
    Event.CONFLICT_DECLARED: ("Conflict", "{assessor} has a conflict of interest, and steps aside"),
    Event.CONFLICT_CLEARED: ("Conflict", "{assessor} has no conflict of interest after all"),
    Event.ASSESSORS_MERGED: ("Identity", '"{alias}" is another spelling of the assessor {assessor}'),
    Event.DUPLICATE_FOUND: ("Identity", "This is a second entry by one person"),
    Event.KEPT_DISTINCT: ("Identity", _format_distinction),
    Event.DROPPED_OUT: ("Assessor", "{assessor} dropped out"),
    Event.COMMENTED: ("Comment", _format_comments),
    Event.SCORE_SHEETS_EXPORTED: ("Score sheets", _format_sheet_export),
    Event.SCORED: ("Score", _format_scoring),
    Event.CARRIED_FORWARD: (
        "Carry forward",
        lambda details: f"Round {details['round']}: kept the earlier {format_quoted_list(details['criteria'], 20)}",
    ),
    Event.CORRECTED: ("Correct", _format_correction),
    Event.REQUIREMENT_RULED: ("Requirement", _format_ruling),
    Event.ROUND_UPHELD: ("Correct", "Round {round} was left as decided, though the corrected scores would change it"),
    Event.PROPOSED: ("Propose", lambda details: f"Proposed {_format_round(details)}"),
    Event.CONFIRMED: ("Confirm", lambda details: f"Confirmed {_format_round(details)}"),
    Event.REOPENED: ("Reopen", "Reopened round {round}"),
    Event.CHANGE_LAPSED: ("Reopen", "The change made after round {round} no longer stands"),
    Event.OVERRIDDEN: ("Override", _format_override),
    Event.OVERRIDE_LAPSED: ("Override", "Round {round}: The override lapsed, since it no longer fits the places"),
    Event.TIE_SETTLED: ("Tie", _format_tie_resolution),
    Event.TIE_DECIDED: (
        "Tie",
        lambda details: f"Round {details['round']}: {Decision(details['decision']).label} when the tie was settled",
    ),
    Event.TIE_LAPSED: ("Override", "Round {round}: The settled tie lapsed, since the round changed"),
    Event.WITHDREW: (
        "Withdraw",
        lambda details: "Withdrew" + (", which frees a place" if details["frees_place"] else ""),
    ),
    Event.WITHDRAWAL_UNDONE: ("Withdraw", "The withdrawal was undone"),
    Event.OFFERED: ("Offer", _format_offer),
    Event.OFFER_MADE: ("Offer", "The offer was made"),
    Event.OFFER_ACCEPTED: ("Offer", "Took up the offer"),
    Event.OFFER_DECLINED: ("Offer", "Declined the offer"),
    Event.OFFER_ENDED: ("Offer", "The offer was ended"),
    Event.TEMPLATE_SET: (
        "Letters",
        lambda details: f'Changed the wording of the letter "{LetterType(details["letter"]).label}"',
    ),
    Event.LETTERS_WRITTEN: ("Letters", lambda details: f"Wrote {format_count(details['count'], 'letter')}"),
    Event.RECONSIDERED: ("Bring back", "Brought into round {round}"),
    Event.TRAINED: ("Train", _format_training),
    Event.STRESS_TESTED: ("Stress test", "Stress-tested version {version}"),
    Event.VERSION_ACTIVATED: ("Version", _format_activation),
    Event.MODEL_EXPORTED: ("Hand over", "Handed over version {version}, without any case"),
    Event.MODEL_RECEIVED: ("Hand over", "Received version {version} of another project's model"),
    Event.BATCH_RUN: ("Run", _format_batch_run),
    Event.BATCH_EXCLUDED: ("Set aside", "Set batch {batch} aside"),
    Event.BATCH_ACCEPTED: (
        "Accept",
        lambda details: f"Accepted batch {details['batch']} as it is. {_format_batch_run(details)}",
    ),
    Event.BATCH_CONVERTED: (
        "Convert",
        lambda details: f'Converted "{details["column"]}" in batch {details["batch"]}. {_format_batch_run(details)}',
    ),
    Event.OUTCOMES_RECORDED: ("True outcomes", _format_outcome_import),
    Event.OUTCOMES_UNDONE: ("Undo", lambda details: f"Took back {format_count(details['count'], 'true outcome')}"),
    Event.CLEARING_STOPPED: (
        "Stop",
        "Automatic clearing stopped, since version {version} misses more than it promised",
    ),
    Event.CLEARING_RESUMED: ("Resume", "Resumed automatic clearing"),
    Event.ACTED_ON: ("Follow up", "Marked as acted on"),
    Event.DECIDED: ("Decide", _format_review),
    Event.PARKED: ("Park", lambda details: f"{_format_stage(details)}: parked"),
    Event.NOTED: ("Note", lambda details: f"{_format_stage(details)}: note changed"),
    Event.UNDONE: ("Undo", lambda details: f"{_format_stage(details)}: the last step was undone"),
    Event.PREDICTION_SHOWN: ("Guess", "Looked at the model's guess"),
    Event.REVIEW_SHEET_EXPORTED: ("Review sheet", _format_review_sheet),
    Event.REVIEW_SHEET_RETURNED: ("Review sheet", _format_review_sheet),
}
