"""Questions about who is who, with the command-line options that answer them."""

import pandas as pd

from triway.project.selection.rounds.identity_questions import (
    IdentityError,
    IdentityQuestion,
    find_open_questions,
    format_question,
)
from triway.project.selection.snapshot import SelectionSnapshot
from triway.views.selection.duplicates import describe_entries

MAX_QUESTION_COUNT = 20


def format_identity_error(error: IdentityError) -> str:
    """Return the message of `error` and its options. For duplicate candidates, add a line about each entry."""
    state, question = error.state, error.question
    entries = {} if question.assessors else describe_entries(state, question.candidate_ids)
    lines = (f"  {name}: {text}" for name, text in entries.items())
    return "\n".join([f"{error} Answer with {_format_options(state, question)}.", *lines])


def format_identity_notices(state: SelectionSnapshot) -> list[str]:
    return [
        f'{format_question(state, question)} Answer with "triway select assessors" and '
        f"{_format_options(state, question)}."
        for question in find_open_questions(state)[:MAX_QUESTION_COUNT]
    ]


def _format_options(state: SelectionSnapshot, question: IdentityQuestion) -> str:
    """Return the options that answer `question`. In blind mode, they do not link an assessor's name to a code."""
    labels = [f'"{label}"' for label in state.get_labels(pd.Index(question.candidate_ids, dtype=int))]
    if labels and question.assessors and state.setup.is_blind:
        labels = ["ID"]
    arguments = " ".join([*(f'"{name}"' for name in question.assessors), *labels])
    suffix = "" if question.assessors else ", which keeps the first, or keep all with --keep-duplicates"
    if labels == ["ID"]:
        suffix = ", where ID is that of the candidate with this name in your table"
    return f"--different-people {arguments} or --same-person {arguments}{suffix}"
