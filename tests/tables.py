"""Factories for made-up tables and small projects, and helpers for exported workbooks."""

from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import openpyxl
import pandas as pd

from triway.common.number_format import set_separators
from triway.project.creation import create_project
from triway.project.selection import settings
from triway.project.selection.assessors import score_sheet_import
from triway.project.selection.rounds import recording, workflow
from triway.project.selection.scores.store import ORGANIZER, group_by_criterion
from triway.project.selection.snapshot import SelectionSnapshot
from triway.project.triage.batches import matching, processing
from triway.project.triage.models import learning, lifecycle
from triway.project.triage.snapshot import TriageSnapshot
from triway.schema import ColumnRole
from triway.selection import Criterion
from triway.tables import open_pasted_text, open_source
from triway.tables.inference import infer_schema
from triway.triage.setup import Setting


def to_source(frame):
    return open_pasted_text(frame.to_csv(sep="\t", index=False))


def make_name(index):
    return "Person N" + str(index).translate(str.maketrans("0123456789", "abcdefghij")) + "x"


def make_applicants(row_count=30, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "ID": [f"C{index:03}" for index in range(row_count)],
            "Name": [make_name(index) for index in range(row_count)],
            "Gender": rng.choice(["F", "M"], row_count),
            "Test": rng.uniform(40, 95, row_count).round(1),
            "Task": rng.uniform(40, 95, row_count).round(1),
        }
    )


def make_patients(row_count=240, seed=0, prevalence=0.35):
    rng = np.random.default_rng(seed)
    is_ill = rng.random(row_count) < prevalence
    return pd.DataFrame(
        {
            "ID": [f"P{seed}-{index:03}" for index in range(row_count)],
            "Marker": (rng.normal(10, 1, row_count) + 1.8 * is_ill).round(2),
            "Pressure": (rng.normal(120, 10, row_count) + 12 * is_ill).round(1),
            "Ward": np.where(rng.random(row_count) < np.where(is_ill, 0.8, 0.2), "A", "B"),
            "Sex": rng.choice(["F", "M"], row_count),
            "Outcome": np.where(is_ill, "Ill", "Well"),
        }
    )


def open_new_project(snapshot_type, path, table, roles=frozendict(), **options):
    """Return the context manager that creates a project from `table`, with its inferred schema."""
    schema = infer_schema(table.frame, snapshot_type.project_type, roles, labels=table.labels)
    return create_project(snapshot_type, path, table, schema, **options)


def create_selection_project(path, frame=None, places=5, **rules):
    table = to_source(make_applicants() if frame is None else frame).read()
    with open_new_project(SelectionSnapshot, path, table, {"ID": ColumnRole.ID}, user="Organiser") as project:
        numeric_columns = project.state.table.frame.select_dtypes("number")
        criteria = tuple(Criterion(name) for name in numeric_columns if name not in project.state.setup.demographics)
        set_rules(project, places=places, **{"criteria": criteria} | rules)
    return project


def create_pass_mark_project(path, sign=1, **rules):
    """Return a proposal for A to H. D has a split verdict, and only the harsh assessor saw G, who is better than H."""
    marks = {"Harsh": [7, 6, 5, 3, 1, 0, 4.5, np.nan], "Generous": [10, 9, 8, 6, 4, 3, np.nan, 5.5]}
    criteria = (Criterion("Task", required=5 * sign, lower_is_better=sign < 0),)
    frame = pd.DataFrame({"ID": list("ABCDEFGH"), "Team": list("xyxyxyxy")})
    project = create_selection_project(path, frame, 4, criteria=criteria, rounds=1, **rules)
    for assessor, scores in marks.items():
        recording.record_scores(project, {"Task": sign * pd.Series(scores).dropna()}, assessor, allow_outliers=True)
    workflow.propose_round(project)
    return project


def set_rules(project, **rules):
    settings.update_setup(project, project.state.setup.with_rules(**rules))


def enter_scores(project, new_scores, assessor=ORGANIZER, allow_outliers=False):
    recording.record_scores(project, group_by_criterion(new_scores), assessor, allow_outliers=allow_outliers)


def import_sheets(project, sources, **answers):
    applied, rejected = score_sheet_import.import_score_sheets(project, sources, **answers)
    for _, error in rejected:
        raise error
    return applied


def run_round(project):
    workflow.propose_round(project, carry_forward=True)
    workflow.confirm_round(project, reassess_tie=True)


def finish_selection(project):
    while not project.state.is_finished:
        run_round(project)


def create_triage_project(path, frame=None, should_train=True, roles=frozendict(), setting=Setting.CLINICAL, **setup):
    table = to_source(make_patients() if frame is None else frame).read()
    with open_new_project(
        TriageSnapshot, path, table, {"ID": ColumnRole.ID, **roles}, user="First Reviewer"
    ) as project:
        defaults = {"known_on_arrival": tuple(table.frame)} | ({"must_not_miss": "Ill"} if frame is None else {})
        lifecycle.update_setup(project, replace(project.state.setup.with_setting(setting), **defaults | setup))
        if should_train:
            lifecycle.activate_version(project, learning.train_version(project).number)
    return project


def run_batch(project, frame=None, **options):
    source = to_source(make_patients(80, seed=1).drop(columns="Outcome") if frame is None else frame)
    return processing.run_batch(project, matching.read_batch(project.state, source), "ID", **options)


def read_sheet_rows(path, name=None):
    book = openpyxl.load_workbook(path)
    return list((book[name] if name else book.active).values)


def read_sheet_frame(path, name):
    header, *rows = read_sheet_rows(path, name)
    return pd.DataFrame(rows, columns=header)


def read_workbook_text(path):
    book = openpyxl.load_workbook(path)
    return "\n".join(str(cell) for sheet in book for row in sheet.values for cell in row if cell is not None)


def fill_sheet(path, get_cells):
    """Fill in the exported sheet at `path` and open it. `get_cells` maps a row's ID to its values by header."""
    book = openpyxl.load_workbook(path)
    header, *rows = book.active.iter_rows(min_row=4)
    columns = {cell.value: index for index, cell in enumerate(header)}
    for row in rows:
        for name, value in get_cells(row[0].value).items():
            row[columns[name]].value = value
    book.save(path)
    return open_source(path)


@contextmanager
def use_number_separators(thousands, decimal):
    set_separators(decimal, thousands)
    try:
        yield
    finally:
        set_separators(".", ",")
