"""Formatting of the audit log."""

from tests.tables import create_selection_project, enter_scores, make_applicants, run_batch, run_round, set_rules

from triway.project.opening import open_project
from triway.project.selection.rounds import candidates, offers, overrides, workflow
from triway.project.selection.scores.store import Score
from triway.project.triage.batches import processing
from triway.project.triage.models import lifecycle
from triway.project.triage.reviews import reviewing
from triway.selection import Criterion
from triway.storage.events import Event
from triway.views.audit_log import build_audit_log_table
from triway.views.events import EVENT_FORMATS


def get_log_messages(project):
    """Return the audit log messages of `project`, asserting that reopening its file gives the same ones."""
    messages = build_audit_log_table(project.state)["What happened"].tolist()
    with open_project(project.path) as reopened:
        assert build_audit_log_table(reopened.state)["What happened"].tolist() == messages
    return messages


def test_every_event_has_a_format():
    assert set(EVENT_FORMATS) == set(Event)


def test_selection_entries_use_the_settings_active_when_logged(path):
    criterion = Criterion("Panel", levels=("Poor", "Good"))
    with create_selection_project(
        path, make_applicants(4).assign(Test=[9, 5, 5, 1], Panel="Good"), places=2, rounds=1
    ) as project:
        set_rules(project, criteria=(Criterion("Test"), criterion))
        enter_scores(project, [Score(3, "Panel", 1)])
        workflow.propose_round(project)
        overrides.break_tie_manually(project, [2], "Vote")
        workflow.confirm_round(project)
        candidates.correct_score(project, 1, Score(3, "Test", 1.5), "Slip")
        candidates.withdraw_candidate(project, 0)
        offers.offer_place(project)
        set_rules(project, criteria=(Criterion("Test"),))
        assert get_log_messages(project)[3:] == [
            'Round 1: "Panel" Poor',
            "Proposed round 1: 1 accepted, 2 deferred, 1 rejected",
            "Round 1: a tie was settled by hand",
            "Round 1: Accepted when the tie was settled",
            "Round 1: Rejected when the tie was settled",
            "Proposed round 1: 2 accepted, 0 deferred, 2 rejected",
            "Confirmed round 1: 2 accepted, 0 deferred, 2 rejected",
            'Round 1: "Test" was corrected, 1 → 1.5',
            "Withdrew, which frees a place",
            "Accepted for a free place, from place 1 on the waitlist",
            'Criterion "Panel": weight 1; higher is better; one of Poor, Good → not set',
        ]


def test_braces_in_user_text_are_not_interpolated(selection_project):
    set_rules(
        selection_project, criteria=(*selection_project.state.rules.criteria, Criterion("{round} {0}", first_round=2))
    )
    run_round(selection_project)
    enter_scores(selection_project, [Score(selection_project.state.deferred_ids[0], "{round} {0}", 3)])
    assert get_log_messages(selection_project)[-1] == 'Round 2: "{round} {0}" 3'


def test_triage_entries_are_in_chronological_order(triage_project):
    batch = run_batch(triage_project)
    reviewing.decide_case(triage_project, row_id := reviewing.get_queue(triage_project.state)[0], "Ill")
    reviewing.undo_review(triage_project)
    reviewing.park_case(triage_project, row_id)
    ill_count, well_count = (
        batch.results.query("not referred and not random_check")["predicted_class"].value_counts().sort_index()
    )
    processing.exclude_batch(triage_project, batch, "Wrong file")
    lifecycle.activate_version(triage_project, 1)
    assert get_log_messages(triage_project)[2:] == [
        "Trained version 1 on 240 cases and 4 columns",
        "First Reviewer signed off version 1",
        "Imported 80 rows",
        f'Version 1 decided {ill_count} as "Ill" and {well_count} as "Well", '
        f"and referred {batch.results['referred'].sum()} cases and {batch.results['random_check'].sum()} random checks",
        "First review by First Reviewer: Ill",
        "First review: the last step was undone",
        "First review: parked",
        "Set batch 1 aside",
        "First Reviewer signed off version 1",
    ]
