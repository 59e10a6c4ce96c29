"""Verification that replaying a selection's stored inputs reproduces its stored results."""

import numpy as np

from triway.common.errors import InputError
from triway.common.progress import Progress, ignore_progress
from triway.project.selection.rounds.proposals import apply_overrides, replay_round
from triway.project.selection.snapshot import SelectionSnapshot
from triway.selection import Round

TOLERANCE = 1e-9
VERIFIED_MESSAGE = "Every round was replayed from its stored inputs, and gave the stored result."


def verify_rounds(state: SelectionSnapshot, progress: Progress = ignore_progress) -> list[str]:
    """Replay every stored round and return a message for each difference. An empty list means success."""
    differences = []
    for round_index, round_ in enumerate(state.rounds):
        progress(round_index / len(state.rounds))
        try:
            messages = _compare_rounds(state, round_, apply_overrides(state, replay_round(state, round_index)))
        except InputError as error:
            messages = [f"it can't be replayed. {error}"]
        differences += [f"Round {round_.number}: {difference}" for difference in messages]
    return differences


def _compare_rounds(state: SelectionSnapshot, stored: Round, replayed: Round) -> list[str]:
    candidate_ids, replayed_ids = stored.values.index, replayed.values.index
    if not candidate_ids.equals(replayed_ids):
        return [
            f"it should hold other candidates: {state.quote_labels(candidate_ids.symmetric_difference(replayed_ids))}."
        ]
    is_close = [np.isclose(stored.values[name], replayed.values[name], rtol=TOLERANCE) for name in stored.values]
    masks = {
        "the scores differ": ~np.all(is_close, axis=0),
        "the overall score differs": ~np.isclose(stored.closeness, replayed.closeness, rtol=0, atol=TOLERANCE),
        "the proposal differs": stored.proposed != replayed.proposed,
        "the decision differs": stored.decided != replayed.decided,
    }
    return [f"{text} for {state.quote_labels(candidate_ids[mask])}." for text, mask in masks.items() if mask.any()]
