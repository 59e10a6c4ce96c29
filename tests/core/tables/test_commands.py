"""How the command line reports ambiguous input."""

import io

import openpyxl
import pytest
from msoffcrypto.format.ooxml import OOXMLFile
from openpyxl.styles import Font
from tests.tables import create_selection_project, make_applicants, make_patients

from triway import read_table
from triway.cli import run_cli
from triway.cli.common import format_read_messages
from triway.reports.score_sheets import write_score_sheets
from triway.selection import Criterion
from triway.tables import open_source


@pytest.fixture
def invoke_command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run_command(command):
        status = run_cli(command.split())
        return capsys.readouterr().err if status else None

    return run_command


def save_with_hidden_content(frame, path, hidden_column=None):
    frame.to_excel(path, index=False)
    sheet = (book := openpyxl.load_workbook(path)).active
    sheet.row_dimensions[2].hidden, sheet["A3"].font = True, Font(strike=True)
    if hidden_column:
        sheet.column_dimensions[hidden_column].hidden = True
    book.save(path)


def assert_requires_row_options(cli, command, answer):
    assert "--hidden-rows keep" in cli(command)
    assert "--struck keep" in cli(f"{command} --hidden-rows {answer}")
    assert cli(f"{command} --hidden-rows {answer} --struck {answer}") is None


def test_a_selection_asks_about_hidden_and_struck_rows_each_time(invoke_command):
    save_with_hidden_content(make_applicants()[["ID", "Test", "Task"]], "list.xlsx")
    assert_requires_row_options(invoke_command, "select start list.xlsx --project p.triway --places 5", "drop")
    save_with_hidden_content(make_applicants(seed=1)[["ID", "Test", "Task"]], "new.xlsx")
    assert_requires_row_options(invoke_command, "select next p.triway new.xlsx", "keep")


def test_triage_asks_about_rows_each_time_and_about_a_hidden_column_once(invoke_command):
    save_with_hidden_content(past := make_patients(), "past.xlsx", "B")
    train = f"triage train past.xlsx --project p.triway --outcome {past.columns[-1]}"
    assert "--hidden-columns keep" in invoke_command(f"{train} --hidden-rows drop --struck drop")
    assert_requires_row_options(invoke_command, f"{train} --hidden-columns keep", "drop")
    save_with_hidden_content(make_patients(seed=1).iloc[:20, :-1], "new.xlsx", "B")
    assert_requires_row_options(invoke_command, "triage run p.triway new.xlsx", "drop")
    save_with_hidden_content(make_patients(seed=1).iloc[:20], "outcomes.xlsx")
    assert_requires_row_options(invoke_command, "triage outcomes p.triway outcomes.xlsx", "drop")


def test_a_workbook_with_a_password_opens_and_leaves_no_copy(invoke_command, tmp_path, monkeypatch):
    make_applicants().to_excel(buffer := io.BytesIO(), index=False)
    with (tmp_path / "list.xlsx").open("wb") as encrypted:
        OOXMLFile(buffer).encrypt("séance", encrypted)
    start = "select start list.xlsx --project p.triway --places 5"
    assert "TRIWAY_PASSWORD" in invoke_command(start)
    monkeypatch.setenv("TRIWAY_PASSWORD", "seance")
    assert "not the password" in invoke_command(start)
    assert len(read_table("list.xlsx", password="séance")) == len(make_applicants())
    assert [path.name for path in tmp_path.iterdir()] == ["list.xlsx"]
    monkeypatch.setenv("TRIWAY_PASSWORD", "séance")
    assert invoke_command(start) is None


def test_commands_state_the_assumed_or_saved_encoding(invoke_command, tmp_path, capsys):
    (tmp_path / "list.csv").write_bytes("Name,Test\nDvořák,5\nSmith,6\nLee,7\n".encode("cp1250"))
    (tmp_path / "late.csv").write_bytes("Name,Test\nJiří,8\nKim,4\n".encode("cp1250"))
    assert invoke_command("select start list.csv --project a.triway --places 1") is None
    assert 'Western European (cp1252), which gives "Dvoøák"' in capsys.readouterr().err
    assert invoke_command("select start list.csv --project b.triway --places 1 --encoding cp1250") is None
    assert invoke_command("select add b.triway late.csv") is None
    assert 'Central European (cp1250), which gives "Jiří"' in capsys.readouterr().err


def test_undecodable_file_error_names_the_option(invoke_command, tmp_path):
    (tmp_path / "list.csv").write_bytes("Name,Test\nŠťastný,5\nSmith,6\nLee,7\n".encode("cp1250"))
    assert "--encoding" in invoke_command("select start list.csv --project p.triway --places 1 --encoding cp1252")


def test_the_instructions_on_a_score_sheet_are_not_reported_as_left_out(tmp_path):
    with create_selection_project(tmp_path / "p.triway", criteria=(Criterion("Interview"),)) as project:
        (path,) = write_score_sheets(project, tmp_path, ["Bo Chan"])
    assert not any("Left out" in message for message in format_read_messages(open_source(path).read(), ()))
