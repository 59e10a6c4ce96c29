"""The open questions of whether two candidates, two assessors, or an assessor and a candidate are one person."""

from collections.abc import Collection, Iterable
from itertools import combinations
from typing import NamedTuple

import pandas as pd

from triway.common.errors import InputError
from triway.common.text_format import format_list, format_quoted_list
from triway.project.selection.namesakes import find_duplicate_candidates
from triway.project.selection.snapshot import SelectionSnapshot
from triway.schema.identity import is_similar_name, split_names
from triway.selection import Decision


class IdentityQuestion(NamedTuple):
    """Whether `assessors` and `candidate_ids` are all one person. If they are, the first of either is kept."""

    assessors: tuple[str, ...] = ()
    candidate_ids: tuple[int, ...] = ()
    evidence: tuple[str, ...] = ("name",)


class IdentityError(InputError):
    """The action depends on `question`, which the user must answer. It arose in `state`."""

    def __init__(self, state: SelectionSnapshot, question: IdentityQuestion, other_count: int = 0) -> None:
        suffix = f" (1 of {other_count + 1} such questions.)" if other_count else ""
        super().__init__(format_question(state, question) + suffix)
        self.state, self.question = state, question


def format_question(state: SelectionSnapshot, question: IdentityQuestion) -> str:
    names = state.get_display_names(pd.Index(question.candidate_ids, dtype=int))
    if not question.assessors:
        return f"{format_quoted_list(names)} have the same {format_list(question.evidence)}. Are they one person?"
    if not names:
        return f"Are the assessors {format_quoted_list(question.assessors)} one person?"
    candidate = "one of the candidates" if state.setup.is_blind else f'the candidate "{names[0]}"'
    return f'Is the assessor "{question.assessors[0]}" also {candidate}? If so, they must not review that application.'


def find_open_questions(state: SelectionSnapshot) -> list[IdentityQuestion]:
    """Return every unanswered question, or none once the selection is finished."""
    if state.is_finished:
        return []
    namesakes = (question for name in _get_names(state) for question in find_namesake_questions(state, name))
    return [*find_duplicate_questions(state), *find_spelling_questions(state), *namesakes]


def find_duplicate_questions(state: SelectionSnapshot) -> list[IdentityQuestion]:
    """Return the groups of likely duplicates, without the candidates who have withdrawn."""
    questions: dict[tuple[int, ...], IdentityQuestion] = {}
    for row_ids, evidence in state.get_or_compute(find_duplicate_candidates, state.table, state.setup.schema):
        active_ids = tuple(row_id for row_id in row_ids if state.get_decision(row_id) is not Decision.WITHDRAWN)
        if len(active_ids) > 1 and not state.are_distinct((), active_ids):
            questions.setdefault(active_ids, IdentityQuestion((), active_ids, evidence))
    return list(questions.values())


def find_spelling_questions(state: SelectionSnapshot, new_names: Collection[str] = ()) -> list[IdentityQuestion]:
    """Return the pairs of similar names among the assessors and `new_names`.

    Two assessors who both have scores in confirmed rounds can no longer be merged, and are left out.
    """
    names = [*_get_names(state), *(name for name in new_names if not state.match_assessor(name))]
    confirmed_names = get_confirmed_assessors(state)
    return [
        IdentityQuestion((name, other))
        for (name, words), (other, other_words) in combinations(zip(names, split_names(names), strict=True), 2)
        if is_similar_name(words, other_words, allow_typo=True)
        and not confirmed_names.issuperset((name, other))
        and not state.are_distinct((name, other), ())
    ]


def find_namesake_questions(state: SelectionSnapshot, assessor: str) -> list[IdentityQuestion]:
    """Return the deferred candidates who may be `assessor`. Each counts as a conflict until it is answered."""
    return [
        IdentityQuestion((assessor,), (candidate_id,))
        for candidate_id in sorted(state.find_namesakes(assessor))
        if state.get_decision(candidate_id) is Decision.DEFERRED
        and (candidate_id, assessor) not in state.declared_conflicts
    ]


def get_confirmed_assessors(state: SelectionSnapshot) -> set[str]:
    """Return the names of the assessors whose scores a confirmed round rests on."""
    return {name for number in range(1, state.current_round_number) for name in state.scores.get_assessors(number)}


def require_answers(state: SelectionSnapshot, questions: Iterable[IdentityQuestion]) -> None:
    if questions := list(questions):
        raise IdentityError(state, questions[0], len(questions) - 1)


def check_round_identities(state: SelectionSnapshot) -> None:
    """Raise `IdentityError` if an open question bears on the current round. A namesake does only by giving a score."""
    reviews = state.scores.get_reviews(state.current_round_number)
    pairs = set(zip(reviews["assessor"], reviews["candidate"], strict=True))
    require_answers(
        state,
        (
            question
            for question in find_open_questions(state)
            if not (question.assessors and question.candidate_ids)
            or (*question.assessors, *question.candidate_ids) in pairs
        ),
    )


def check_sheet_identities(state: SelectionSnapshot, assessor: str, scored_ids: Collection[int]) -> None:
    """Raise `IdentityError` if `assessor` may be another spelling, or may be one of `scored_ids`."""
    spellings = (question for question in find_spelling_questions(state, [assessor]) if assessor in question.assessors)
    namesakes = find_namesake_questions(state, assessor)
    require_answers(
        state, [*spellings, *(question for question in namesakes if question.candidate_ids[0] in scored_ids)]
    )


def _get_names(state: SelectionSnapshot) -> list[str]:
    return [assessor.name for assessor in state.records.assessors.values()]
