"""Queries on the assessors, conflicts and review pairs of the current round."""

import zlib
from collections.abc import Callable

import pandas as pd

from triway.common.errors import InputError
from triway.common.text_format import format_quoted_list
from triway.project.selection.snapshot import SelectionSnapshot
from triway.selection.panel.assignment import Roster
from triway.selection.panel.pooling import PAIR_COLUMNS
from triway.storage.records import Assessor
from triway.tables import normalize_text


def get_assessors(state: SelectionSnapshot) -> dict[str, Assessor]:
    assessors = sorted(state.records.assessors.values(), key=lambda assessor: normalize_text(assessor.name))
    return {assessor.name: assessor for assessor in assessors}


def get_active_names(state: SelectionSnapshot) -> list[str]:
    """Return the names of the assessors who have not dropped out."""
    return [name for name, assessor in get_assessors(state).items() if assessor.capacity != 0]


def get_last_reviewed_round(state: SelectionSnapshot) -> int:
    """Return the number of the latest round that has assessors' scores, or 1 if none has."""
    return max(filter(state.scores.get_assessors, range(1, state.current_round_number + 1)), default=1)


def find_assessor(state: SelectionSnapshot, name: str) -> Assessor:
    if assessor := state.match_assessor(name):
        return assessor
    names = format_quoted_list(get_assessors(state), 20)
    raise InputError(f'No assessor is called "{name}". {f"They are {names}." if names else "Add the assessors first."}')


def create_name_normalizer(state: SelectionSnapshot) -> Callable[[str], str]:
    """Return a function that maps each spelling of an assessor's name to the stored one, or else the first seen."""
    canonical_names = {key: assessor.name for key, assessor in state.assessors_by_spelling.items()}
    return lambda name: canonical_names.setdefault(normalize_text(name), " ".join(name.split()))


def get_review_pairs(state: SelectionSnapshot) -> pd.DataFrame:
    """Return the assigned or scored pairs of deferred `candidate` and `assessor`, with `sent` and `returned` flags."""
    parts = [state.scores.get_reviews(state.current_round_number)[PAIR_COLUMNS].assign(sent=True, returned=True)]
    for record in state.records.assignments.values():
        if record.round_number == state.current_round_number:
            name = state.records.assessors[record.assessor_id].name
            pairs = pd.DataFrame({"candidate": record.candidate_ids, "assessor": name})
            parts.append(pairs.assign(sent=pairs["candidate"].isin(record.sent_ids), returned=False))
    table = pd.concat(parts).astype({"candidate": int, "sent": bool, "returned": bool})
    table = table[table["candidate"].isin(state.deferred_ids)]
    return table.drop_duplicates(PAIR_COLUMNS).sort_values(PAIR_COLUMNS, ignore_index=True)


def get_candidate_assessors(state: SelectionSnapshot, candidate_id: int) -> tuple[set[str], set[str]]:
    """Return the names of the assessors assigned to `candidate_id`, and of those with a conflict of interest."""
    pairs = get_review_pairs(state)
    conflicted = {name for other_id, name in state.conflicts if other_id == candidate_id}
    return set(pairs.loc[pairs["candidate"] == candidate_id, "assessor"]), conflicted


def count_reviews(state: SelectionSnapshot) -> pd.DataFrame:
    """Return the number of `assigned`, `returned`, `pending` and `unsent` reviews, indexed by assessor name."""
    pairs = get_review_pairs(state)
    flags = pairs.assign(assigned=True, pending=pairs["sent"] & ~pairs["returned"], unsent=~pairs["sent"])
    counts = flags.groupby("assessor")[["assigned", "returned", "pending", "unsent"]].sum()
    return counts.reindex(list(get_assessors(state)), fill_value=0)


def build_roster(state: SelectionSnapshot) -> Roster:
    assessors = get_assessors(state)
    return Roster(
        state.deferred_ids,
        pd.Index(list(assessors), dtype="str"),
        list(get_review_pairs(state)[PAIR_COLUMNS].itertuples(index=False, name=None)),
        sorted(state.conflicts),
        {name: assessor.capacity for name, assessor in assessors.items()},
        seed=zlib.crc32(f"{state.metadata.token} {state.current_round_number}".encode()),
    )
