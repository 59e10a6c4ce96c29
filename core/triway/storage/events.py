"""What can happen in a project. The history stores these codes, and `views` words them."""

from enum import StrEnum, auto


class Event(StrEnum):
    IMPORTED = auto()
    SETTINGS_CHANGED = auto()
    ERASED = auto()

    SCORE_SHEETS_EXPORTED = auto()
    SCORED = auto()
    CARRIED_FORWARD = auto()
    CORRECTED = auto()
    LET_STAND = auto()
    PROPOSED = auto()
    CONFIRMED = auto()
    REOPENED = auto()
    CHANGE_LAPSED = auto()
    OVERRIDDEN = auto()
    OVERRIDE_LAPSED = auto()
    TIE_SETTLED = auto()
    TIE_DECIDED = auto()
    TIE_LAPSED = auto()
    WITHDREW = auto()
    WITHDRAWAL_UNDONE = auto()
    OFFERED = auto()
    BROUGHT_BACK = auto()

    TRAINED = auto()
    STRESS_TESTED = auto()
    VERSION_CHOSEN = auto()
    HANDED_OVER = auto()
    RECEIVED = auto()
    BATCH_RUN = auto()
    SET_ASIDE = auto()
    DECIDED = auto()
    PARKED = auto()
    NOTED = auto()
    UNDONE = auto()
    GUESS_SHOWN = auto()
    REVIEW_SHEET_EXPORTED = auto()
    REVIEW_SHEET_RETURNED = auto()
