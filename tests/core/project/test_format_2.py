"""Format 2 projects open without loss and remain usable. `tests/fixtures/README.md` describes the fixtures.

The tests use the command line wherever it has a command, so that they do not depend on project internals.
"""

import hashlib
import io
import json
import shutil
import sqlite3
from contextlib import closing
from datetime import datetime
from functools import reduce
from operator import getitem
from pathlib import Path

import docx
import numpy as np
import openpyxl
import pytest
from tests.released import FIXTURE_DIRECTORY, PASSWORD, disable_charts, find_differences, load_json, run_command

from triway import InputError
from triway.project.opening import open_project
from triway.project.triage.reviews.review_sheets import import_review_sheet
from triway.storage.events import Event

FORMAT_2_DIRECTORY = FIXTURE_DIRECTORY / "format-2"
PROTECTED_NAME = "protected-reviews"
SCHEMA_KEYS = ("demographics", "outcome", "patient", "ignored")
"""Keys of a setup that format 3 stores as column roles. The report's settings and audit trail show their values."""


def load_expected(path):
    expected = load_json(path)
    if path.stem == "handed-over":  # Format 2 also listed its patient and date columns as left out.
        settings = expected["report"]["Settings"]
        for label in ('Column "Patient number"', 'Column "Sampled"'):
            index = settings["Setting"].index(label)
            del settings["Setting"][index], settings["Value"][index]
    if path.stem == "clinic":
        add_standing_flags(expected)
    drop_round_rates(expected["report"])
    return expected


def drop_round_rates(report):
    """Keep only the overall rates in `report`. Format 2 showed each round's even where they revealed an answer."""
    if sheet := report.get("Fairness"):
        row_count = sheet["Stage"].count("Accepted overall")
        report["Fairness"] = {header: cells[:row_count] for header, cells in sheet.items()}


def add_standing_flags(expected):
    """Add the two flags that format 2 left off its lists: one case's values changed, and the other is disputed."""
    listed = next(record for record in expected["commands"] if record["command"].endswith("flagged"))["output"]["cases"]
    sheet = expected["report"]["Flagged cases"]
    for index, number, day, batch in ((4, "02011", 14, 2), (15, "02003", 6, 1)):
        arrived = f"2026-02-{day:02}T00:00:00"
        cells = [f"K02-{number[2:]}", f"PN{number}", arrived, "Ill", "Ill", "A reviewer", "Not yet", None, batch]
        listed.insert(index, {"case": cells[0]})
        for column, cell in zip(sheet.values(), cells, strict=True):
            column.insert(index, cell)


EXPECTED = {path.stem: load_expected(path) for path in sorted(FORMAT_2_DIRECTORY.glob("*.json"))}


@pytest.fixture(autouse=True)
def project_directory(name, tmp_path, monkeypatch):
    """Work in a directory with a copy of project `name`, which each test takes as a parameter, and of the tables."""
    shutil.copytree(
        FORMAT_2_DIRECTORY, tmp_path, ignore=shutil.ignore_patterns("*.triway", "*.json"), dirs_exist_ok=True
    )
    shutil.copy(FORMAT_2_DIRECTORY / f"{name}.triway", tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TRIWAY_PASSWORD", EXPECTED[name].get("recovery_key", PASSWORD))  # It skips key derivation.
    disable_charts(monkeypatch)


def run_commands(records):
    """Run the command of each of `records`, and return the results in the same form."""
    return [{"command": record["command"], **run_command(record["command"])._asdict()} for record in records]


def read_report(name, sheet_names):
    """Write the report of project `name`, and return the cells of `sheet_names` by sheet and column header."""
    run_command(f"report {name}.triway report.xlsx --unprotected")
    with closing(openpyxl.load_workbook("report.xlsx", read_only=True)) as workbook:
        report = {
            sheet_name: {
                header: [cell.isoformat() if isinstance(cell, datetime) else cell for cell in cells]
                for header, *cells in zip(*workbook[sheet_name].values, strict=True)
            }
            for sheet_name in sheet_names
        }
    drop_round_rates(report)
    return report


def save_project(name):
    """Run an action that adds one audit log entry to project `name`, and so saves it in the current format."""
    password = EXPECTED[name].get("recovery_key", "")
    with open_project(Path(f"{name}.triway"), "Organiser", password) as project, project.transaction():
        project.log_event(Event.PASSWORD_SET)


def read_tables(path):
    with closing(sqlite3.connect(path)) as db:
        schema = db.execute("SELECT type, name, sql FROM sqlite_schema").fetchall()
        names = [name for object_type, name, _ in schema if object_type == "table"]
        return {"sqlite_schema": schema} | {name: db.execute(f'SELECT * FROM "{name}"').fetchall() for name in names}


def read_stored_json(path):
    """Yield each JSON value in any table of the file at `path`, and each round's archive as a dictionary."""
    for cell in (cell for rows in read_tables(path).values() for row in rows for cell in row):
        if isinstance(cell, str) and cell.startswith(("{", '["')):
            yield json.loads(cell)
        elif isinstance(cell, bytes) and b"closeness.npy" in cell:
            with np.load(io.BytesIO(cell)) as archive:
                yield {
                    key: json.loads(array.tobytes()) if key == "facts" else array.tolist()
                    for key, array in archive.items()
                }


def drop_schema_keys(value):
    """Return the stored JSON `value` without the `SCHEMA_KEYS` of any setup in it."""
    match value:
        case {"setup": setup}:
            return value | {"setup": drop_schema_keys(setup)}
        case {"demographics": _} | {"ignored": _}:
            return {key: item for key, item in value.items() if key not in SCHEMA_KEYS}
    return value


def update_stored_json(path, table, column, key_path, new_items):
    """Add `new_items` to the object at `key_path` in the last row of `table`, and store a valid format 2 checksum."""
    encoder = json.JSONEncoder(default=lambda blob: [hashlib.sha256(blob).hexdigest()])
    with closing(sqlite3.connect(path, autocommit=True)) as db:
        row_id, text = db.execute(f"SELECT rowid, {column} FROM {table} ORDER BY rowid DESC").fetchone()
        reduce(getitem, key_path, value := json.loads(text)).update(new_items)
        db.execute(f"UPDATE {table} SET {column} = ? WHERE rowid = ?", (json.dumps(value), row_id))
        rows = [[name, *row] for name, rows in read_tables(path).items() if name != "seal" for row in rows]
        checksum = sum(int.from_bytes(hashlib.sha256(encoder.encode(row).encode()).digest()) for row in rows)
        db.execute("UPDATE seal SET digest = ?", (f"{checksum % 2**256:064x}",))


@pytest.mark.parametrize("name", EXPECTED)
def test_reading_gives_the_released_results_and_changes_no_byte(name):
    expected, file_name = EXPECTED[name], f"{name}.triway"
    assert list(find_differences(expected["commands"], run_commands(expected["commands"]))) == []
    assert list(find_differences(expected["report"], read_report(name, expected["report"]))) == []
    assert Path(file_name).read_bytes() == (FORMAT_2_DIRECTORY / file_name).read_bytes()


@pytest.mark.parametrize("name", EXPECTED)
def test_a_saved_project_gives_the_released_results(name):
    expected = EXPECTED[name]
    save_project(name)
    report = read_report(name, expected["report"])
    report["Audit trail"] = {header: cells[:-1] for header, cells in report["Audit trail"].items()}
    assert list(find_differences(expected["commands"], run_commands(expected["commands"]))) == []
    assert list(find_differences(expected["report"], report)) == []


@pytest.mark.parametrize("name", [name for name, expected in EXPECTED.items() if "next_commands" in expected])
def test_score_sheets_and_new_batches_give_the_released_scores_and_probabilities(name, monkeypatch):
    monkeypatch.setenv("TRIWAY_PASSWORD", PASSWORD)  # A protected score sheet has no recovery key.
    expected = EXPECTED[name]
    assert list(find_differences(expected["next_commands"], run_commands(expected["next_commands"]))) == []
    assert list(find_differences(expected["next_report"], read_report(name, expected["next_report"]))) == []


@pytest.mark.parametrize("name", ["clinic"])
def test_a_review_sheet_exported_in_format_2_imports(name):
    with open_project(Path(f"{name}.triway"), "Organiser") as project:
        import_review_sheet(project, project.open_source(Path("clinic-sheet.xlsx")))
    expected = EXPECTED[name]["report_after_review_sheet"]
    assert list(find_differences(expected, read_report(name, expected))) == []


@pytest.mark.parametrize("name", [PROTECTED_NAME])
def test_the_password_opens_a_protected_project(name, monkeypatch):
    monkeypatch.setenv("TRIWAY_PASSWORD", PASSWORD)
    assert run_command(f"verify {name}.triway").output["differences"] == []


@pytest.mark.parametrize("name", ["grant-call"])
def test_an_edited_template_survives_saving(name):
    save_project(name)
    run_command(f"select templates {name}.triway .")
    assert docx.Document("Template - Accepted.docx").paragraphs[-1].text == "Please reply within ten working days."


@pytest.mark.parametrize("name", [name for name in EXPECTED if name != PROTECTED_NAME])
def test_every_stored_json_value_survives_saving(name):
    released_values = [drop_schema_keys(value) for value in read_stored_json(f"{name}.triway")]
    save_project(name)
    saved_values = list(read_stored_json(f"{name}.triway"))
    lost_values = [
        value
        for value in released_values
        if all(any(find_differences(value, saved_value, tolerance=0)) for saved_value in saved_values)
    ]
    assert released_values
    assert lost_values == []


@pytest.mark.parametrize(
    ("name", "table", "column", "key_path"),
    [
        ("grant-call", "imports", "layout", ()),
        ("grant-call", "imports", "layout", ("decisions",)),
        ("grant-call", "selection_settings", "setup", ()),
        ("grant-call", "selection_settings", "setup", ("rules",)),
        ("grant-call", "selection_settings", "setup", ("rules", "criteria", 0)),
        ("grant-call", "selection_settings", "setup", ("rules", "losses")),
        ("grant-call", "selection_settings", "setup", ("rules", "reserves", 0)),
        ("clinic", "triage_settings", "setup", ()),
        ("clinic", "triage_settings", "setup", ("policy",)),
        ("clinic", "triage_settings", "setup", ("red_flags", 0)),
        ("clinic", "triage_settings", "setup", ("conversions", "Temperature")),
        ("clinic", "models", "facts", ()),
        ("clinic", "models", "facts", ("profiles", "Marker")),
        ("clinic", "models", "facts", ("comparison", "1")),
        ("clinic", "batches", "facts", ()),
        ("clinic", "batches", "facts", ("point",)),
        ("clinic", "batches", "facts", ("drift", 0)),
    ],
    ids=str,
)
def test_an_unknown_stored_key_is_an_error(name, table, column, key_path):
    path = Path(f"{name}.triway")
    update_stored_json(path, table, column, key_path, {"unknown_key": 1})
    with pytest.raises(InputError, match="is damaged") as raised:
        open_project(path)
    assert "unknown_key" in str(raised.value.__cause__)


@pytest.mark.parametrize("name", ["grant-call"])
def test_an_edited_known_key_loads(name):
    """Show that `update_stored_json` stores a valid checksum, so that only the key causes the errors above."""
    update_stored_json(Path(f"{name}.triway"), "selection_settings", "setup", (), {"waitlist": 0})
    assert run_command(f"select status {name}.triway").output["waitlist"] == []
