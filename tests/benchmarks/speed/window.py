"""Benchmarks of the window: the duration of each action, and the longest stall of the UI thread."""

import time
from contextlib import contextmanager

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QApplication
from tests.benchmarks.speed.harness import Timings, read_memory_gb
from tests.desktop import user as driver

from triway_desktop.selection.steps.criteria import WEIGHT_COLUMN
from triway_desktop.triage.steps.past_cases import LEARN_COLUMN


class UiTimings(Timings):
    """Timings that also record each action's longest stall: the longest gap between ticks of a UI thread timer."""

    def __init__(self, user):
        super().__init__()
        self.user, self.stalls, self._last_tick, self._max_gap = user, {}, 0, 0
        self._timer = QTimer(user.window, interval=1, timerType=Qt.TimerType.PreciseTimer)
        self._timer.timeout.connect(self._on_tick)
        self._timer.start()

    def _on_tick(self):
        now = time.perf_counter()
        self._max_gap, self._last_tick = max(self._max_gap, now - self._last_tick), now

    @contextmanager
    def measure(self, name):
        self._last_tick, self._max_gap = time.perf_counter(), 0
        with super().measure(name):
            yield
        self._on_tick()
        self.stalls[name] = self._max_gap

    def measure_key(self, name, key):
        """Record as `name` the slowest of five times from pressing `key` until its effect is saved and painted."""
        durations = []
        for _ in range(5):
            keys = key() if callable(key) else key
            start = time.perf_counter()
            self.user.press_key(keys, wait=False)
            self.user.window.repaint()
            durations.append(time.perf_counter() - start)
            self.user.wait_until_idle()
        self[name] = max(durations)

    def measure_cancel(self, name, *click_args):
        self.user.click(*click_args, wait=False)
        start = time.perf_counter()
        while time.perf_counter() - start < 1:
            QApplication.processEvents()
            time.sleep(0.002)
        if self.user.window.runner.is_busy:
            with self.measure(name):
                self.user.press_key(Qt.Key.Key_Escape)

    def measure_reopen(self, name):
        path, step = self.user.window.workspace.context.path, self.user.step.key
        self.user.window.close_project()
        with self.measure(name):
            self.user.open_file(path)
        assert self.user.step.key == step


def _measure_selection_setup(user, timings, directory):
    with timings.measure("preview"):
        user.click("Open a list", directory / "table.csv")
    with timings.measure("correct the reading"):
        user.fill_field("Codes that mean “no value”", "-200")
    with timings.measure("create a selection"):
        user.click("Continue")
    user.select_criteria(*user.state.table.frame.select_dtypes("number"), places=1)
    with timings.measure("change the places, with charts"):
        user.fill_field("Places to fill", int(directory.name) // 8)
    with timings.measure("propose a round"):
        user.click("Go to round 1")
    user.go_to_step("Criteria")
    with timings.measure("change a weight"):
        user.click_cell(user.step.columns, 1, WEIGHT_COLUMN)
        user.type_text("2\n")
    with timings.measure("blind mode"):
        user.click("Blind mode")
    user.click("Blind mode")
    user.click("Go to round 1")


def _measure_decisions(user, timings):
    with timings.measure("explain a candidate"):
        user.click_cell(table := user.step.table, 5, 1)
    with timings.measure("override"):
        user.click("Override")
        user.select_option("Decision", "Defer")
        user.fill_field("Reason", "x")
        user.click("Override")
    user.click_cell(table, 5, 1)
    with timings.measure("sort by name"):
        user.press_key(Qt.Key.Key_Up, Qt.KeyboardModifier.AltModifier)
    with timings.measure("select all and scroll"):
        user.press_ctrl("a")
        for index in range(10):
            table.verticalScrollBar().setValue(index * table.verticalScrollBar().maximum() // 9)
            user.wait_until_idle()
    with timings.measure("copy the table"):
        user.press_ctrl("c")
    with timings.measure("search"):
        user.fill_field("Search Candidates in this round", "ab")
    with timings.measure("robustness"):
        user.select_tab("Robustness")
    with timings.measure("confirm"):
        user.click("Confirm")


def _measure_scoring(user, timings, directory):
    timings.measure_key("edit a score", lambda: user.type_text("55") or Qt.Key.Key_Return)
    QApplication.clipboard().setText("60")
    user.click_cell(grid := user.step.grid, 0, 2)
    grid.selectColumn(2)
    with timings.measure("paste a column"):
        user.press_ctrl("v")
    with timings.measure("undo that"):
        user.press_ctrl("z")
    with timings.measure("export a score sheet"):
        user.click("Export score sheets")
        user.click("Choose a folder", directory)
    with timings.measure("bring in scores"):
        user.click("Bring in", directory / "new.csv")
    with timings.measure("propose round 2"):
        user.click("Propose round 2")


def _measure_results(user, timings, directory):
    for step in ("Fairness", "History"):
        with timings.measure(step.lower()):
            user.go_to_step(step)
    with timings.measure("verify"):
        user.click("Verify")
    with timings.measure("results"):
        user.go_to_step("Results")
    for name, command, ok_text in (("withdraw", "Withdraw", "Withdraw"), ("erase a candidate", "Erase", "Erase for")):
        user.click_cell(user.step.table, 3, 0)
        with timings.measure(name):
            user.click_menu_item("This candidate", command)
            user.click(ok_text)
    with timings.measure("export feedback"):
        user.click_menu_item("This candidate", "Export their", directory / "feedback.xlsx")
    timings.measure_reopen("reopen a selection")
    timings.measure_cancel("cancel a report", "Export report", directory / "cancelled.xlsx")
    with timings.measure("report, selection"):
        user.click("Export report", directory / "window.xlsx")
    user.window.close_project()


def _measure_panel(user, timings, directory):
    with timings.measure("preview and create a panel"):
        user.click("Open a list", directory / "reviews.csv")
        user.click("Continue")
    user.select_criteria("Score 1", "Score 2", "Score 3", places=int(directory.name) // 8)
    with timings.measure("compare the assessors"):
        user.go_to_step("Assessors")
    with timings.measure("propose a pooled round"):
        user.go_to_step("Criteria")
        user.click("Go to round 1")
    with timings.measure("confirm a pooled round"):
        user.click("Confirm")
    user.go_to_step("Assessors")
    with timings.measure("deal"):
        user.click("Deal the candidates")
        user.click("Deal")
    with timings.measure("export every assessor's sheet"):
        user.click("Export score sheets")
        user.click("Choose a folder", directory)
    user.window.close_project()


def _measure_training(user, timings, directory):
    with timings.measure("preview and create a triage job"):
        user.click("Open past", directory / "table.csv")
        user.click("Continue")
    with timings.measure("leave out a column"):
        user.toggle_checkbox(user.step.columns, "Score 16", LEARN_COLUMN)
    user.select_option("The outcome that must not be missed", "Every")
    user.click("Train")
    user.select_option("The cases are", "Patients")
    timings.measure_cancel("cancel training", "Continue")
    user.go_to_step("Past cases")
    with timings.measure("train and validate"):
        user.click("Train")
    user.go_to_step("Validation")
    user.step.operating_point.slider.setFocus()
    timings.measure_key("move the slider", Qt.Key.Key_Right)
    with timings.measure("every validation tab"):
        for tab in ("Measures", "Subgroups", "Columns", "Model card", "Wrong outcomes"):
            user.select_tab(tab)
    with timings.measure("stress test"):
        user.click("Run the stress test")


def _measure_review(user, timings, directory):
    user.go_to_step("New cases")
    with timings.measure("run a batch"):
        user.click("Run new", directory / "new.csv")
        user.click("Sign off")
        user.click("Continue")
    with timings.measure("open the queue"):
        user.click("Review cases")
    timings.measure_key("decide a case", "1")
    with timings.measure("the case's map and guess"):
        user.select_tab("Map")
        user.select_tab("Model's guess")
    with timings.measure("export a review sheet"):
        user.click_menu_item("Review sheets", "Export")
        user.fill_field("Reviewer", "B")
        user.click("Choose a folder", directory)
    with timings.measure("bring in a review sheet"):
        user.click_menu_item("Review sheets", "Bring", *directory.glob("* by B.xlsx"))
    timings.measure_reopen("reopen a triage job")
    with timings.measure("report, triage"):
        user.click("Export report", directory / "triage.xlsx")
    with timings.measure("retrain"):
        user.go_to_step("Versions")
        user.click("Retrain")
    user.go_to_step("History")
    with timings.measure("erase a case"):
        user.click("Erase a person")
        user.fill_field("Who", "R0-0000007")
        user.click("Find")
        user.click("Erase for good")


def benchmark_window(directory):
    driver.TIMEOUT_SECONDS = 3600
    with driver.isolate_settings(QApplication([]), directory):
        user = driver.User()
        user.click("Try made-up")  # Loads the core, whose import time is measured separately.
        user.window.close_project()
        timings = UiTimings(user)
        _measure_selection_setup(user, timings, directory)
        _measure_decisions(user, timings)
        _measure_scoring(user, timings, directory)
        _measure_results(user, timings, directory)
        _measure_panel(user, timings, directory)
        _measure_training(user, timings, directory)
        _measure_review(user, timings, directory)
        user.close_window()
    long_stalls = {f"  stall in {name}": stall for name, stall in timings.stalls.items() if stall > 0.08}
    return timings | {"longest stall": max(timings.stalls.values()), "peak GB": read_memory_gb()} | long_stalls
