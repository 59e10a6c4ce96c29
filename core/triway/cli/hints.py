"""Hints that name the command-line option that resolves an error."""

from triway.common.errors import (
    AmbiguousInputError,
    CorruptProjectError,
    DisputedRequirementError,
    InputError,
    OutlierScoreError,
    ScoreOverlapError,
)
lazy from triway.cli.identity_hints import format_identity_error
lazy from triway.project.selection.rounds.identity_questions import IdentityError

RULING_HINT = 'Say who does with "triway select requirement", and --met ID or --not-met ID.'
_OPTION_HINTS = {
    "decimal": "--decimal point or --decimal comma",
    "day_first": "--dates day-first or --dates month-first",
    "encoding": "--encoding and a name such as cp1252 (Western European), cp1250 (Central European) or mac_roman",
    "hidden_rows": "--hidden-rows keep or --hidden-rows drop",
    "hidden_columns": "--hidden-columns keep or --hidden-columns drop",
    "struck": "--struck keep, or --struck drop for what was struck by hand",
    "keep_rows": "--keep-rows or --drop-rows, and the row's number",
    "kinds": "--kind COLUMN=number, =date or =text",
    "missing": "--map COLUMN:CODE= for a blank (--missing CODE for every column), or COLUMN:CODE=CODE for a real value",
    "mappings": "--map COLUMN:NEW=PAST for each value, or COLUMN:NEW=NEW for one that is new",
    "cells": "--cell and the address, as in --cell C7=1%",
    "header_row": "--header-row and the header's number, or 0 and --drop-rows if there is none",
    "row_names": "--row-names for the second column, or --no-row-names for the first",
}


def format_error(error: InputError) -> str:
    """Return the message of `error`, followed by the option or command that resolves it, if there is one."""
    match error:
        case AmbiguousInputError():
            return f"{error} Say which, with {_OPTION_HINTS[error.option]}."
        case ScoreOverlapError():
            return f"{error} Say which, with --overlap replace or --overlap average."
        case DisputedRequirementError():
            return f"{error} {RULING_HINT}"
        case OutlierScoreError():
            return f"{error} Correct it, or if it is right, add --allow-unusual."
        case IdentityError():
            return format_identity_error(error)
        case CorruptProjectError():
            return f'{error} To do so, run "triway restore" on it.'
    return str(error)
