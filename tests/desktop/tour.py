"""Generators that visit every screen and dialog, yielding its name.

The tables are made up. With `use_long_names` they have 60 columns and long names in several scripts.
"""

import numpy as np
from PySide6.QtGui import QAction
from tests.tables import create_pass_mark_project, make_applicants, make_patients

from triway.project.triage.models import lifecycle
from triway_desktop.selection.steps.criteria import HIGHER_COLUMN

LONG_NAMES = (
    "Maria-Magdalena Wolfeschlegelsteinhausenbergerdorff de la Santísima Trinidad",
    "Александра Константиновна Преображенская-Оболенская",
    "欧阳娜娜 司马相如",
    "عبد الرحمن بن محمد بن خلدون",
    "वेंकटनरसिंहराजुवारिपेटा सुब्रमण्यम",
)
LONG_HEADERS = ("Structured panel interview, communication and teamwork", "筆記試験の総合得点", "Оценка за практику")
LONG_OUTCOMES = {"Ill": "Confirmed by biopsy & follow-up within ninety days", "Well": "Здоров, наблюдение не требуется"}


def _widen_table(table):
    rng = np.random.default_rng(len(table))
    headers = [f"{LONG_HEADERS[index % 3]} {index + 1}" for index in range(60 - table.shape[1])]
    names = [f"{LONG_NAMES[row % 5]} {row + 1}" for row in range(len(table))]
    return table.assign(Name=names, **{header: rng.uniform(0, 100, len(table)).round(1) for header in headers})


def _visit_dialog(user, name):
    yield name
    user.active_window.reject()
    user.wait_until_idle()


def _trigger_action(user, text):
    (action,) = [item for item in user.window.findChildren(QAction) if item.text().replace("&", "").startswith(text)]
    action.trigger()
    user.wait_until_idle()


def _visit_steps(user, stage):
    for number in range(user.find_widget("Steps").count(), 0, -1):
        user.press_ctrl(str(number))
        yield f"{user.step.key}, {stage}"


def _visit_tabs(user, *titles):
    for title in titles:
        user.select_tab(title)
        yield f"{user.step.key}, {title.lower()}"


def visit_start_page(user, directory, use_long_names):
    yield "start"
    for command in ("Keys", "About", "Your name"):
        _trigger_action(user, command)
        yield from _visit_dialog(user, command.lower())
    (invalid_path := directory / f"{LONG_NAMES[0] if use_long_names else 'Letter'}.xlsx").write_text("%PDF")
    user.open_file(invalid_path)
    yield "start, refused file"


def visit_selection(user, directory, use_long_names):
    table = make_applicants(40).assign(Panel=["Good", "Poor", "Excellent", "Good"] * 10)
    table = _widen_table(table) if use_long_names else table
    table.iloc[:8, 3:] = table.iloc[[0] * 8, 3:].to_numpy()
    path = directory / f"{LONG_NAMES[1] + ' ' + LONG_NAMES[0] if use_long_names else 'Applicants'}.csv"
    path.write_text(f"Made-up applicants\n\n{table.to_csv(index=False)}Average,,,70,70\n", encoding="utf-8")
    user.click("Open a list", path)
    for tab in ("Table", "Columns", "Left out"):
        user.select_tab(tab)
        yield f"preview, {tab.lower()}"
    user.click("Continue")
    _trigger_action(user, "Columns")
    yield from _visit_dialog(user, "columns")
    yield from _visit_steps(user, "new")
    yield from _visit_criteria(user)
    yield from _visit_rounds(user, table, directory, LONG_NAMES[:2] if use_long_names else ("Ann", "Bo"))
    yield from _visit_candidate_dialogs(user)
    yield from _visit_steps(user, "finished")
    user.go_to_step("History")
    yield from _visit_protection(user)
    user.window.close_project()


def visit_duplicates(user, directory, use_long_names):
    table = make_applicants(8)
    table.loc[:1, "Name"] = LONG_NAMES[0] if use_long_names else "Ada Marsh"
    table.to_csv(path := directory / "Duplicates.csv", index=False)
    user.click("Open a list", path)
    user.click("Continue")
    user.select_criteria("Test", places=2)
    user.click("Go to round 1")
    yield "rounds, duplicate"
    user.click("One person")
    yield from _visit_dialog(user, "entry to keep")
    user.window.close_project()


def _visit_protection(user):
    _trigger_action(user, "Password")
    user.fill_field("New password", "a long password")
    user.fill_field("The same again", "a long password")
    yield "password"
    user.click("Save")
    yield from _visit_dialog(user, "recovery key")
    _trigger_action(user, "Export report")
    user.select_option("Opens with", "Another")
    yield from _visit_dialog(user, "protected export")
    user.step.exporter.show_passwords({"Round 1 scores by Ann.xlsx": "ABCD-EFGH-JKLM-NPQR"})
    user.wait_until_idle()
    yield from _visit_dialog(user, "recipients' passwords")
    path = user.window.workspace.context.path
    user.window.close_project()
    path.write_bytes(path.read_bytes()[:9000])
    user.open_file(path)
    yield "asking for the password"
    user.type_text("a long password\n")
    yield "restore"
    user.click("Restore")


def _visit_criteria(user):
    user.select_criteria("Test", "Task", places=4)
    user.click("Add a criterion")
    yield from _visit_dialog(user, "add a criterion")
    user.toggle_checkbox(user.step.columns, "Panel", HIGHER_COLUMN)
    yield "ratings"
    user.click("Apply")
    user.click_cell(user.step.columns, 1, 0)
    user.click("Range and")
    yield from _visit_dialog(user, "range")
    user.select_option("Cut each round", "At fixed")
    user.click("Thresholds")
    yield from _visit_dialog(user, "thresholds")
    user.select_option("Cut each round", "To fit")
    for command in ("Budget", "Reserve"):
        user.click(command)
        yield from _visit_dialog(user, command.lower())
    user.fill_field("Rounds", 2)
    user.fill_field("Places to fill", 12)


def _visit_rounds(user, table, directory, assessors):
    user.click("Go to round 1")
    user.click_cell(user.step.table, 0, 0)
    yield from _visit_tabs(user, "Chart", "Candidate", "Compare", "Robustness", "Details")
    user.click("Override")
    user.click("Override")
    yield from _visit_dialog(user, "override, refused")
    user.click("Confirm round 1")
    user.click("Export score sheets")
    user.find_widget("Assessors").setText("; ".join(assessors))
    yield "score sheets"
    user.click("Choose a folder", directory)
    user.type_text("seven\n")
    yield "scores, refused"
    user.press_ctrl("z")
    tied = table.drop(columns=["Name", "Gender"])
    tied.iloc[:, 1:] = tied.iloc[[0] * len(tied), 1:].to_numpy()
    tied.to_csv(directory / "scores.csv", index=False)
    user.click("Bring in", directory / "scores.csv")
    yield "scores, brought in"
    user.go_to_step("Assessors")
    yield from _visit_tabs(user, "Who reviews", "Progress")
    for command in ("Add", "Change a capacity", "Someone", "Deal"):
        user.click_menu_item("Assessors", command)
        yield from _visit_dialog(user, f"assessors, {command.lower()}")
    user.go_to_step("Scores")
    user.click("Propose round 2")
    yield "rounds, tied"
    user.click("Settle the tie")
    user.select_option("Settle it", "By hand")
    yield "tie"
    user.select_option("Settle it", "By a recorded")
    user.click("Settle")
    user.click("Confirm round 2")
    user.go_to_step("Rounds")
    user.click("Reopen")
    yield from _visit_dialog(user, "reopen")


def _visit_candidate_dialogs(user):
    user.go_to_step("Results")
    user.click_cell(user.step.table, 0, 0)
    for command in ("Correct", "Bring back", "Offer", "Record", "Erase", "Withdraw"):
        user.click_menu_item("This candidate", command)
        yield from _visit_dialog(user, command.lower())
    user.click_menu_item("This candidate", "Withdraw")
    user.click("Withdraw")
    user.click_menu_item("Letters", "Write")
    yield from _visit_dialog(user, "letters")
    user.select_tab("Summary")


def visit_pass_mark(user, directory, use_long_names):
    create_pass_mark_project(directory / "pass mark.triway").close()
    user.open_file(directory / "pass mark.triway")
    user.go_to_step("Rounds")
    yield "rounds, requirement in doubt"
    user.click("Decide who meets")
    yield from _visit_dialog(user, "requirement")


def visit_triage(user, directory, use_long_names):
    past, new = make_patients(), make_patients(80, seed=1).drop(columns="Outcome")
    if use_long_names:
        past, new = _widen_table(past).replace(LONG_OUTCOMES), _widen_table(new)
    name = f"{LONG_NAMES[0]} {LONG_NAMES[2]}" if use_long_names else "Cases"
    past.to_csv(directory / f"{name}.csv", index=False)
    new.assign(Marker=new["Marker"] * 10).to_csv(directory / f"{name}, March.csv", index=False)
    must_not_miss = LONG_OUTCOMES["Ill"] if use_long_names else "Ill"
    new[["ID"]][:70].assign(Outcome=must_not_miss).to_csv(directory / "outcomes.csv", index=False)
    user.click("Open past", directory / f"{name}.csv")
    user.click("Continue")
    yield from _visit_steps(user, "new")
    user.click("Merge outcomes")
    yield from _visit_dialog(user, "merge")
    user.click("We have no past outcomes")
    yield from _visit_dialog(user, "no past outcomes")
    user.click("Train")
    user.select_option("Must not be missed", must_not_miss)
    yield "must not be missed"
    user.click("Protect it")
    if lifecycle.needs_setting(user.state):
        user.select_option("The cases are", "Patients")
        yield "setting"
        user.click("Continue")
    user.select_tab("Subgroups")
    if user.state.required_version.metadata.groupings:
        user.click("Bound in subgroups")
        yield from _visit_dialog(user, "subgroup bounds")
    yield from _visit_tabs(user, "Measures", "Chances", "Subgroups", "Columns", "Wrong", "Model card", "What to expect")
    for command in ("By the share", "By the highest", "By costs"):
        user.click_menu_item("Set another way", command)
        yield from _visit_dialog(user, command.lower())
    user.click("Go to new cases")
    user.select_in_all_boxes("Yes")
    yield "known on arrival"
    user.click("Go on")
    yield "first sign-off"
    user.click("Sign off")
    user.click("Safeguards")
    user.select_option("New red flag on", "Pressure")
    user.fill_field("Value", 140)
    yield "safeguards"
    user.click("Save")
    user.click("Run new", directory / f"{name}, March.csv")
    yield "preview, batch"
    user.click("Continue")
    yield "batches, held"
    user.click("Accept or convert")
    user.select_option("What is the matter?", "“Marker")
    user.fill_field("Multiply by", 0.1)
    yield "convert"
    user.click("Decide the batch")
    yield from _visit_tabs(user, "Drift", "Flow")
    user.click("Set aside")
    yield from _visit_dialog(user, "set aside")
    yield from _visit_review(user, directory)
    user.window.close_project()
    yield "start, recent projects"


def _visit_follow_up(user, directory):
    user.go_to_step("Follow-up")
    yield "follow-up, flagged"
    user.click("Bring in true outcomes", directory / "outcomes.csv")
    user.click("Continue")
    yield "unlisted cases"
    user.click("Go on")
    user.select_tab("Missed")
    user.click_cell(user.step.missed, 0, 0)
    yield "follow-up, missed"
    user.click("Undo outcomes")
    yield from _visit_dialog(user, "undo outcomes")
    user.click("Mark as acted on")
    yield from _visit_dialog(user, "acted on")
    user.go_to_step("Monitoring")
    yield "monitoring, stopped"
    user.click("Resume")
    yield from _visit_dialog(user, "resume")
    user.click("Governance report")
    yield from _visit_dialog(user, "governance report")


def _visit_review(user, directory):
    user.click("Review cases")
    user.type_text("12p")
    yield from _visit_tabs(user, "Values", "Similar", "Map", "Model's guess")
    user.click_menu_item("Review sheets", "Export")
    yield from _visit_dialog(user, "review sheet")
    yield from _visit_follow_up(user, directory)
    user.go_to_step("Versions")
    user.click("Retrain")
    yield "versions, retrained"
    user.click("Sign off")
    yield from _visit_dialog(user, "use a version")
    user.go_to_step("History")
    yield "history, triage"
    user.click("Erase a person")
    user.fill_field("Who", "P0-001")
    yield "erase, who"
    user.click("Find")
    yield from _visit_dialog(user, "erase, found")
    user.click("Erase old cases")
    user.fill_field("From before", "2999-01-01")
    yield "erase, before"
    user.click("Find")
    yield from _visit_dialog(user, "erase, counted")


TOURS = (visit_start_page, visit_selection, visit_duplicates, visit_pass_mark, visit_triage)
