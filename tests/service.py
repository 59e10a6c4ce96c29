"""Helpers that operate a triage project month by month."""

from tests.tables import make_patients, run_batch, to_source

from triway.project.triage.reviews import outcome_matching, true_outcomes


def run_monthly_batch(project, seed, row_count=100):
    """Run a batch of made-up cases, and return their IDs and true outcomes."""
    frame = make_patients(row_count, seed)
    run_batch(project, frame.drop(columns="Outcome"))
    return frame[["ID", "Outcome"]]


def match_outcomes(project, frame, **options):
    state, table = project.state, to_source(frame).read()
    id_column = outcome_matching.propose_id_column(state, table)
    return true_outcomes.match_outcomes(state, table, id_column, None, outcome_matching.MatchOptions(**options))


def import_outcomes(project, frame, unlisted=None, **options):
    return true_outcomes.import_outcomes(project, match_outcomes(project, frame, **options), unlisted)


def get_cleared_ids(project):
    return project.state.cases.query("not referred and predicted_class == 'Well'").index
