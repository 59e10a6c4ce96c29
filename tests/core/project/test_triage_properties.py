"""Invariants of triage under seeded random actions, and the coverage of the stated miss interval."""

from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from tests.service import import_outcomes
from tests.tables import fill_sheet, make_patients, read_sheet_frame, read_sheet_rows, run_batch

from triway import InputError
from triway.project.triage.reviews import follow_up, reviewing, true_outcomes
from triway.project.triage.reviews.review_sheets import import_review_sheet
from triway.reports.report import write_report
from triway.reports.review_sheets import write_review_sheet
from triway.storage.records import ReviewStage, TrueOutcomes
from triway.views.triage import batches, cases, governance
from triway.views.triage.monitoring import compute_metrics

OUTCOMES, REVIEWERS = ["Ill", "Well"], ["Ann", "Ben", "Cy"]
ACTION_COUNT = 24


class RandomService:
    """Takes random actions on `project`. Each returns the IDs of the cases that a person dealt with in it."""

    def __init__(self, project, directory, seed):
        self.project, self.rng, self.notes = project, np.random.default_rng(seed), set()
        self.patients = make_patients(16, seed + 1).set_index("ID", drop=False)
        run_batch(project, self.patients.drop(columns="Outcome"))
        self.sheets = [write_review_sheet(project, ReviewStage.FIRST, name, directory) for name in REVIEWERS]

    def choose_item(self, items):
        return items[self.rng.integers(len(items))]

    def get_labels(self, *row_ids):
        return set(self.project.state.get_labels(pd.Index(row_ids, dtype=int)))

    def create_note(self):
        return f"Note {self.rng.integers(10**6):06}"

    def rerun_cases(self):
        self.patients.loc[self.choose_item(self.patients.index), "Pressure"] += 1
        run_batch(self.project, self.patients.drop(columns="Outcome"))

    def decide_case(self):
        stage = self.choose_item([ReviewStage.FIRST, ReviewStage.SECOND, ReviewStage.ADJUDICATION])
        if not len(pending := reviewing.get_pending(self.project.state, stage)):
            return set()
        reviewing.decide_case(
            self.project, row_id := self.choose_item(pending), self.choose_item(OUTCOMES), stage=stage
        )
        return self.get_labels(row_id)

    def undo_decision(self):
        return self.get_labels(reviewing.undo_review(self.project))

    def import_sheet(self):
        choices = [*OUTCOMES, None]
        cells = {
            label: {"Your decision": self.choose_item(choices), "Your note": self.create_note()}
            for label in self.patients.index
        }
        listed = set()
        source = fill_sheet(self.choose_item(self.sheets), lambda label: listed.add(label) or cells[label])
        pending = self.get_labels(*reviewing.get_pending(self.project.state))
        import_review_sheet(self.project, source)
        self.notes |= {cells[label]["Your note"] for label in listed}
        return pending & listed

    def act_on_case(self):
        follow_up.mark_acted_on(self.project, [row_id := self.choose_item(self.project.state.cases.index)])
        return self.get_labels(row_id)

    def import_events(self):
        events = self.patients.sample(4, random_state=self.rng)[["ID"]].assign(Outcome="Ill")
        import_outcomes(self.project, events, self.choose_item([None, "Well"]))

    def undo_outcomes(self):
        true_outcomes.undo_import(self.project)

    def take_action(self):
        actions = [self.rerun_cases, self.undo_decision, self.act_on_case, self.import_events, self.undo_outcomes]
        self.project.user = self.choose_item(["Dee", "Eli"])
        with suppress(InputError):
            return self.choose_item([*actions, *[self.decide_case, self.import_sheet] * 2])()

    def get_open_flags(self):
        return self.get_labels(*follow_up.list_flagged_cases(self.project.state).query("not acted_on").index)


def assert_counts_agree(state):
    flow, volumes = (
        batches.build_flow_table(state).sum(numeric_only=True),
        governance.summarize_volumes(state, state.cases),
    )
    tiles, metrics = (
        [batches.count_batch_cases(state, batch) for batch in state.batches],
        compute_metrics(state, state.cases),
    )
    pending_count = len(reviewing.get_pending(state)) + len(reviewing.get_pending(state, ReviewStage.ADJUDICATION))
    for label in ("Flagged", "Cleared"):
        assert volumes[f"{label} automatically"] == flow[label]
        assert sum(tile.decided_counts[label] for tile in tiles) == flow[label]
    assert flow["Cases"] == metrics.case_count
    assert sum(tile.case_count for tile in tiles) == metrics.case_count
    assert flow["Flagged"] + flow["Cleared"] + flow["Reviewed"] + pending_count == metrics.case_count
    assert metrics.pending_count == pending_count
    assert sum(tile.pending_count for tile in tiles) == pending_count
    assert volumes["Still waiting"].split(",")[0] == str(pending_count)
    assert volumes["Sent to review"].split(",")[0] == str(metrics.review_rate.count)


@pytest.mark.parametrize("seed", [0])
def test_random_actions_lose_no_flag_or_note_and_every_count_agrees(triage_project, tmp_path, seed):
    service = RandomService(triage_project, tmp_path, seed)
    flags = service.get_open_flags()
    for step in range(ACTION_COUNT):
        previous_flags, handled, flags = flags, service.take_action() or set(), service.get_open_flags()
        assert previous_flags - flags <= handled
        if step % 6 == 5:
            assert_counts_agree(triage_project.state)

    write_report(triage_project, report := tmp_path / "report.xlsx")
    state, logged_notes = triage_project.state, " ".join(read_sheet_frame(report, "Review log")["Note"].dropna())
    assert {note for note in service.notes if note not in logged_notes} == set()
    assert len(read_sheet_frame(report, "Flagged cases")) == len(cases.build_flagged_table(state))
    rows = [[cell for cell in row if cell is not None] for row in read_sheet_rows(report, "Summary")]
    header = next(row for row in rows if row[:2] == ["Batch", "Cases"])
    flow = pd.DataFrame(rows[rows.index(header) + 1 :][: len(state.batches)], columns=header)
    volumes = {row[0]: row[1] for row in read_sheet_rows(report, "Governance")}
    assert int(volumes["Cleared automatically"]) == flow["Cleared"].sum()


def measure_interval_coverage(state, known_for, miss_rate, service_count):
    """Return the share of simulated services whose stated interval holds `miss_rate`, the true one."""
    rng, rows, covered_count = np.random.default_rng(0), state.cases, 0
    is_cleared = ~rows["referred"] & (rows["predicted_class"] == "Well")
    positive_count = rows["risk"][~is_cleared].sum() / (1 - miss_rate)
    risks = rows["risk"].mask(is_cleared, miss_rate * positive_count / is_cleared.sum())
    for _ in range(service_count):
        is_ill = rng.random(len(rows)) < risks
        masks = {"everyone": is_ill | True, "reviewed": rows["referred"] | rows["random_check"], "events": is_ill}
        outcomes = is_ill.map({True: "Ill", False: "Well"})[masks[known_for]]
        record = TrueOutcomes(1, outcomes.index.to_numpy(), outcomes.tolist())
        service = state.with_records(state.records.with_edits({TrueOutcomes: {1: record}}))
        low, high = compute_metrics(service, service.cases).miss_rate.interval
        covered_count += low <= miss_rate <= high
    return covered_count / service_count


def test_the_stated_miss_interval_covers_the_truth_however_outcomes_come(triage_project):
    run_batch(triage_project, make_patients(900, 1).drop(columns="Outcome"))
    for known_for in ("everyone", "reviewed", "events"):
        assert measure_interval_coverage(triage_project.state, known_for, 0.15, 20) >= 0.85, known_for
