"""The user's rulings on candidates whose failure of a requirement depends on who assessed them."""

from collections.abc import Mapping

import pandas as pd

from triway.common.errors import DisputedRequirementError, InputError
from triway.project.project import require_reason
from triway.project.selection.rounds.proposals import invalidate_proposal, recompute_proposal, require_proposal
from triway.project.selection.scores.requirements import check_requirements
from triway.project.selection.snapshot import SelectionProject, SelectionSnapshot
from triway.storage.events import Event
from triway.storage.records import RequirementRuling


def get_disputed_ids(state: SelectionSnapshot) -> pd.Index:
    """Return the candidates in the proposal who need a ruling. An override also counts as one."""
    if (proposal := state.proposal) is None or proposal.disputed_mask is None:
        return pd.Index([], dtype=int)
    overridden_ids = [
        key for key, override in state.get_overrides(proposal.number).items() if not override.is_tie_break
    ]
    return proposal.values.index[proposal.disputed_mask.any(axis=1) & proposal.is_contending].difference(overridden_ids)


def check_rulings_complete(state: SelectionSnapshot) -> None:
    if len(disputed_ids := get_disputed_ids(state)):
        labels = state.quote_labels(disputed_ids, 20)
        raise DisputedRequirementError(f"First decide whether each of these meets the requirement: {labels}.")


def record_rulings(project: SelectionProject, is_met: Mapping[int, bool], reason: str) -> None:
    """Record, by candidate ID, whether the disputed requirements are met. A ruling lapses if the marks change."""
    state = project.state
    proposal = require_proposal(state)
    results = check_requirements(state.scores, state.rules, proposal.number, state.deferred_ids)
    if not is_met:
        raise InputError("Name at least one candidate who meets the requirement, or who does not.")
    with project.transaction():
        for candidate_id, has_met in is_met.items():
            if not (results and candidate_id in state.deferred_ids and results.is_disputed.loc[candidate_id].any()):
                raise InputError(f"No requirement is in doubt for {state.quote_labels([candidate_id])}.")
            for name in (name for name, is_disputed in results.is_disputed.items() if is_disputed.loc[candidate_id]):
                mark = results.marks[name].loc[candidate_id]
                details = {"round": proposal.number, "criterion": name, "met": has_met}
                entry_id = project.log_event(
                    Event.REQUIREMENT_RULED, details, row_id=candidate_id, note=require_reason(reason)
                )
                project.put_records(RequirementRuling(entry_id, int(candidate_id), str(name), float(mark), has_met))
        invalidate_proposal(project)
        recompute_proposal(project)
