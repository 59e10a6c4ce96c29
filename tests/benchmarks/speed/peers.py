"""Benchmarks of Triway against the usual libraries for the same work, in one run."""

import subprocess
import sys
import time
import timeit
from functools import partial
from unittest.mock import patch

import numpy as np
import pandas as pd
from pymcdm.methods import TOPSIS
from pymcdm.normalizations import vector_normalization
from tests.benchmarks.speed.harness import make_table, measure_time_and_memory, run_in_subprocess
from tests.tables import create_selection_project, run_round

import triway
from triway.project.opening import open_project
from triway.reports.report import write_report
from triway.reports.workbook import WorkbookWriter

EXIT_ON_PAINT = """
from PySide6.QtCore import QEvent, QObject
from PySide6.QtWidgets import QApplication, QMainWindow
import os, sys
class ExitOnPaint(QObject):
    def eventFilter(self, _, event):
        return event.type() == QEvent.Type.Paint and os._exit(0)
run_event_loop = QApplication.exec
def run_until_painted(app):
    app.installEventFilter(ExitOnPaint(app))
    run_event_loop()
QApplication.exec = run_until_painted
"""
BARE_QT_SCRIPT = EXIT_ON_PAINT + "app = QApplication([]); window = QMainWindow(); window.show(); app.exec()"
TRIWAY_SCRIPT = EXIT_ON_PAINT + "import triway_launcher; triway_launcher.main()"


def measure_startup(code):
    def time_launch():
        start = time.perf_counter()
        subprocess.run([sys.executable, "-c", code], check=True, capture_output=True)
        return time.perf_counter() - start

    return np.median([time_launch() for _ in range(7)])


def measure_triway_report(path):
    with open_project(path) as project:
        return measure_time_and_memory(lambda: write_report(project, path.with_suffix(".xlsx")))


def measure_pandas_report(path):
    """Measure pandas writing the report's tables, without the summary, charts or formats."""
    tables = {}
    with (
        open_project(path) as project,
        patch.object(WorkbookWriter, "add_table", lambda _, name, frame, *__, **___: tables.update({name: frame})),
    ):
        write_report(project, path.with_suffix(".xlsx"))

    def write_tables():
        with pd.ExcelWriter(path.with_suffix(".xlsx"), engine="openpyxl") as writer:
            for name, frame in tables.items():
                frame.to_excel(writer, sheet_name=name, index=False)

    return measure_time_and_memory(write_tables)


def write_mixed_workbook(table, path):
    """Write `table` to `path` with accented names, two date columns, a formula column and a percentage column."""
    rng, row_count = np.random.default_rng(0), len(table)
    table = table.iloc[:, :-4].assign(
        Name=table["Name"] + rng.choice([" Müller", " García", " Nguyễn", " Øst", " Smith"], row_count),
        Applied=pd.Timestamp("2026") + pd.to_timedelta(rng.integers(0, 30_000_000, row_count), unit="s"),
        Born=pd.Timestamp("1960") + pd.to_timedelta(rng.integers(0, 15_000, row_count), unit="D"),
        Total=table["Score 1"] + table["Score 2"],
        Share=rng.random(row_count).round(3),
    )
    with pd.ExcelWriter(path, engine="xlsxwriter") as writer:
        table.to_excel(writer, index=False)
        sheet, percent = writer.sheets["Sheet1"], writer.book.add_format({"num_format": "0.0%"})
        for row, (total, share) in enumerate(zip(table["Total"], table["Share"], strict=True), 2):
            sheet.write_formula(f"S{row}", f"=D{row}+E{row}", None, total)
            sheet.write_number(f"T{row}", share, percent)


def compare_with_peers(directory):
    def measure_best(work, repeat):
        return min(timeit.repeat(work, number=1, repeat=repeat))

    startup_seconds = measure_startup(TRIWAY_SCRIPT), measure_startup(BARE_QT_SCRIPT)
    rows = {"Start to a painted window, s (a bare Qt window)": startup_seconds}
    (table := make_table(100_000)).to_excel(plain := directory / "plain.xlsx", index=False, engine="xlsxwriter")
    write_mixed_workbook(table, mixed := directory / "mixed.xlsx")
    for workbook in (plain, mixed):
        rows[f"Import 100,000 x 20, {workbook.stem}, s (pandas with openpyxl)"] = (
            measure_best(partial(triway.read_table, workbook), 2),
            measure_best(partial(pd.read_excel, workbook, engine="openpyxl"), 2),
        )
    scores, topsis = make_table(200_000).set_index("ID").select_dtypes("number"), TOPSIS(vector_normalization)
    for order, layout in (("C", "by row"), ("F", "by column")):
        matrix = np.array(scores, order=order)
        rows[f"A round on 200,000 x 16, stored {layout}, s (pymcdm's TOPSIS alone)"] = (
            measure_best(partial(triway.select, pd.DataFrame(matrix, scores.index, copy=False), 20_000), 15),
            measure_best(partial(topsis, matrix, np.full(16, 1 / 16), np.ones(16), validation=False), 15),
        )
    with create_selection_project(project_path := directory / "report.triway", table, places=10_000) as project:
        run_round(project)
    measurements = [run_in_subprocess(work, project_path) for work in (measure_triway_report, measure_pandas_report)]
    seconds, memory = zip(*measurements, strict=True)
    rows["Report of 100,000 x 20, s (to_excel with openpyxl)"], rows["Its extra memory, GB"] = seconds, memory
    results = pd.DataFrame(rows, ["Triway", "peer"]).T
    return results.assign(ratio=results["peer"] / results["Triway"])
