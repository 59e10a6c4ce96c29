"""The feedback workbook for one candidate: their result and its explanation, suitable for sending to them."""

from pathlib import Path

import pandas as pd

from triway.charts import selection as charts
from triway.common.errors import InputError
from triway.project.export_passwords import issue_candidate_password
from triway.project.selection.rounds.corrections import require_resolved_corrections
from triway.project.selection.rounds.letters import classify_candidates
from triway.project.selection.snapshot import SelectionProject
from triway.reports.page import Page
from triway.reports.workbook import create_workbook
from triway.storage.records import LetterType
from triway.views.selection.explanation import explain_rounds, format_candidate_events

COMPARISON_NOTE = (
    "Each round compares only the candidates who are still in it, so the same score can help in one round and hold "
    "the result back in another."
)


def write_feedback(project: SelectionProject, candidate_id: int, path: Path) -> None:
    state = project.get_export_state(path)
    require_resolved_corrections(state)
    if (kept_id := state.kept_ids_by_duplicate.get(candidate_id)) is not None:
        duplicate, kept = state.quote_labels([candidate_id]), state.quote_labels([kept_id])
        raise InputError(f"{duplicate} is a duplicate of {kept}. Write the feedback for {kept} instead.")
    rounds = [explained for explained in explain_rounds(state, candidate_id) if explained.is_confirmed]
    if not rounds:
        raise InputError("This candidate has no confirmed round yet. Confirm the round first.")
    (name,) = state.get_display_names(pd.Index([candidate_id]))
    with create_workbook(path, "Feedback", issue_candidate_password(project, path, candidate_id)) as workbook:
        page = Page(workbook, "Feedback", f"Feedback for {name}")
        letter_type = LetterType(classify_candidates(state)[candidate_id])
        page.add_heading(f"Result: {letter_type.label}")
        if letter_type is LetterType.WAITLISTED:
            page.add_text(f"Place {state.waitlist[candidate_id]} on the waitlist.")
        for event in format_candidate_events(state, candidate_id):
            page.add_text(event)
        if len(rounds) > 1:
            page.add_text(COMPARISON_NOTE)
        for explained in rounds:
            factors = explained.explanation.factors
            page.add_heading(f"Round {explained.explanation.round_number}", 420)
            for sentence in explained.sentences:
                page.add_text(sentence)
            rows = [
                (factor.criterion.name, factor.criterion.format_score(factor.score), factor.criterion.weight)
                for factor in factors
            ]
            page.add_table(pd.DataFrame(rows, columns=["Criterion", "Score", "Weight"]))
            if explained.explanation.is_limited_by_score:
                chart, height = charts.plot_factors(explained.explanation), 70 + 20 * min(len(factors), 14)
                page.add_chart(chart, "What helped and what held back, compared with this round's average", height, 520)
