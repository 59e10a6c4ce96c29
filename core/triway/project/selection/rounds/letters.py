"""Choosing each candidate's letter type, and storing letter templates."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from triway.common.errors import InputError
from triway.project.selection.rounds.corrections import require_resolved_corrections
from triway.project.selection.snapshot import SelectionProject, SelectionSnapshot
from triway.selection import Decision
from triway.storage.events import Event
from triway.storage.records import LetterTemplate, LetterType, Offer, OfferStatus


def get_letter_types(state: SelectionSnapshot) -> pd.Series[int]:
    """Return the `LetterType` by candidate ID, from the confirmed rounds. Erased and duplicate entries get none."""
    if not state.standing.rounds:
        raise InputError("No round is confirmed yet. Confirm one before writing letters.")
    if state.setup.is_blind:
        raise InputError("Letters name the candidates. Turn blind mode off first.")
    require_resolved_corrections(state)
    return classify_candidates(state)[~state.table.rows["erased"]].drop(
        list(state.kept_ids_by_duplicate), errors="ignore"
    )


def classify_candidates(state: SelectionSnapshot) -> pd.Series[int]:
    """Return the `LetterType` that states each candidate's result, in a letter or in feedback.

    An accepted offer stands while its round is reopened.
    """
    decisions, candidate_ids = state.standing.decisions, state.standing.candidates
    announces_waitlist = state.is_finished and bool(state.setup.waitlist_size)
    masks = {
        LetterType.ACCEPTED: (decisions == Decision.ACCEPTED) | candidate_ids.isin(state.offer_holder_ids),
        LetterType.WITHDRAWN: decisions == Decision.WITHDRAWN,
        LetterType.UNDECIDED: decisions == Decision.DEFERRED,
        LetterType.WAITLISTED: candidate_ids.isin(state.waitlist.index) & announces_waitlist,
    }
    return pd.Series(np.select(list(masks.values()), list(masks), LetterType.REJECTED), candidate_ids)


def set_templates(project: SelectionProject, documents: Mapping[LetterType, bytes]) -> None:
    with project.transaction():
        for letter, document in documents.items():
            project.log_event(Event.TEMPLATE_SET, {"letter": letter})
            project.put_records(LetterTemplate(letter, document))


def record_letters(project: SelectionProject, letters: pd.Series[int]) -> None:
    """Log that `letters` were written. An acceptance letter also counts as an offer."""
    offers = project.state.offers
    with project.transaction():
        project.log_event(Event.LETTERS_WRITTEN, {"count": len(letters)})
        for candidate_id in letters.index[letters == LetterType.ACCEPTED]:
            if candidate_id not in offers:
                project.log_event(Event.OFFER_MADE, row_id=candidate_id)
                project.put_records(Offer(int(candidate_id), OfferStatus.MADE))
