"""Take the screenshots for the docs or, with `--tour DIRECTORY`, one of every screen and dialog.

Run `python -m tools.make_screenshots` on a desktop or under xvfb-run. Set QT_SCALE_FACTOR=2 for 200% scaling.
"""

import argparse
import tempfile
from pathlib import Path

from PySide6.QtWidgets import QApplication
from tests.desktop import tour
from tests.desktop.user import User, isolate_settings

from triway.charts.theme import DARK, LIGHT
from triway_desktop.theme import apply_theme

IMAGE_DIRECTORY = Path(__file__).parents[1] / "docs" / "images"


def visit_selection_screens(user):
    user.click("Try made-up applicants")
    yield "criteria"
    user.click("Go to round 1")
    yield "round"
    user.click_cell(user.step.table, 8, 0)
    yield "why"
    user.click("Confirm round 1")
    user.click_cell(user.step.grid, 0, 4)
    user.type_text("81\t7.5\t16\n77\t8\t15\n")
    yield "scores"
    for round_number in (2, 3):
        user.click("Use the made-up scores")
        user.click("Propose round")
        user.click(f"Confirm round {round_number}")
    yield "results"
    user.go_to_step("Fairness")
    yield "fairness"


def visit_panel_screens(user):
    user.click("Try a grant call")
    user.click("Go to round 1")
    user.click("Use the made-up reviews")
    yield "assessors"


def visit_triage_screens(user):
    user.click("Try a clinical sample")
    yield "past-cases"
    user.click("Train")
    yield "validation"
    user.click("Go to new cases")
    user.click("Sign off")
    user.click("Run the sample")
    yield "preview"
    user.click("Continue")
    yield "new-cases"
    user.click("Review cases")
    user.type_text("22")
    yield "review"
    user.go_to_step("New cases")
    user.click("Run the sample")
    user.click("Continue")
    user.go_to_step("Follow-up")
    for _ in range(2):
        user.click("Use the sample")
        user.click("Continue")
    user.go_to_step("Monitoring")
    yield "monitoring"


def capture_docs_screens():
    user = User((1280, 720))
    for visit_screens in (visit_selection_screens, visit_panel_screens, visit_triage_screens):
        for name in visit_screens(user):
            user.save_screenshot(IMAGE_DIRECTORY / f"{name}.png")
        user.window.close_project()
    user.close_window()


def capture_all_screens(output_directory, temp_directory, awkward):
    output_directory.mkdir(parents=True, exist_ok=True)
    user = User((1366, 700))  # A 1366 x 768 screen, minus the task bar and the title bar.
    for index, name in enumerate(name for part in tour.TOURS for name in part(user, temp_directory, awkward)):
        user.save_screenshot(output_directory / f"{index:02} {name}.png")
    user.close_window()


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--tour", type=Path, metavar="DIRECTORY")
parser.add_argument("--dark", action="store_true")
parser.add_argument("--awkward", action="store_true", help="60 columns, and long names in several scripts")
options = parser.parse_args()
with tempfile.TemporaryDirectory() as temp_directory, isolate_settings(app := QApplication([]), Path(temp_directory)):
    apply_theme(app, DARK if options.dark else LIGHT)
    if options.tour:
        capture_all_screens(options.tour, Path(temp_directory), options.awkward)
    else:
        capture_docs_screens()
