"""End-to-end tests of the command line."""

import json
import subprocess
import sys

import pandas as pd
import pytest
from tests.tables import create_triage_project, make_applicants, make_patients, read_sheet_frame

import triway
from triway.cli import run_cli
from triway.project.triage.models.handover import export_model
from triway_launcher import display


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    make_applicants().to_csv("list.csv", index=False)

    def run_command(command, exit_code=0):
        assert run_cli(command.split()) == exit_code, capsys.readouterr().err
        output = capsys.readouterr()
        return output.err if exit_code else json.loads(output.out) if "--json" in command else output.out

    return run_command


@pytest.mark.parametrize("method", ["planned", "published", "losses"])
def test_a_selection_agrees_with_the_api_in_every_round(cli, method):
    scores = make_applicants().set_index("ID")[["Test", "Task"]]
    state = triway.select(scores, 5, method, lower_is_better=["Task"])
    output = cli(f"select start list.csv --project p.triway --places 5 --lower-is-better task --method {method} --json")
    while True:
        for key in ("round", "accepted", "deferred", "rejected", "finished"):
            assert output[key] == getattr(state, key), key
        if state.finished:
            break
        new_scores = make_applicants(seed=state.round).set_index("ID").loc[state.deferred, ["Test", "Task"]]
        new_scores.to_excel("new.xlsx")
        state, output = state.advance(new_scores), cli("select next p.triway new.xlsx --json")
    cli("report p.triway out.xlsx")
    assert read_sheet_frame("out.xlsx", "Results")["ID"].tolist()[:5] == state.accepted
    assert "gave the stored result" in cli("verify p.triway")


def test_a_protected_project_takes_its_passwords_from_the_environment(cli, monkeypatch, tmp_path):
    start = "select start list.csv --project p.triway --places 5 --rounds 1 --protect --json"
    assert "TRIWAY_PASSWORD" in cli(start, exit_code=1)
    monkeypatch.setenv("TRIWAY_PASSWORD", "the first one")
    recovery_key = cli(start)["recovery_key"]
    cli("report p.triway locked.xlsx")
    cli("report p.triway open.xlsx --unprotected")
    assert len(triway.read_table("locked.xlsx", "Results", password="the first one")) == 30
    assert (tmp_path / "open.xlsx").read_bytes()[:2] == b"PK"
    assert (tmp_path / "locked.xlsx").read_bytes()[:2] != b"PK"

    monkeypatch.setenv("TRIWAY_PASSWORD", "a forgotten one")
    assert "wrong password" in cli("verify p.triway", exit_code=1)
    monkeypatch.setenv("TRIWAY_PASSWORD", recovery_key)
    assert "TRIWAY_NEW_PASSWORD" in cli("password p.triway", exit_code=1)
    cli("password p.triway --remove")
    monkeypatch.delenv("TRIWAY_PASSWORD")
    (tmp_path / "p.triway").write_bytes(b"")
    assert "triway restore" in cli("verify p.triway", exit_code=1)
    cli("restore p.triway")
    assert cli("erase p.triway --unsuccessful --json") == {"erased": 25}


def test_a_tie_requires_a_manual_decision(cli):
    pd.DataFrame({"ID": ["007", "7", "NA"], "Test": [9, 9, 1]}).to_csv("tie.csv", index=False)
    output = cli("select start tie.csv --project p.triway --places 1 --rounds 1 --json")
    assert output["deferred"] == ["007", "7"]
    assert output["finished"] is False
    assert output["tie"] is True
    output = cli("select settle p.triway --choose 7 --reason vote --json")
    assert output["accepted"] == ["7"]
    assert output["finished"] is True


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--places 31", "31 places but only 30"),
        ("--places 0", "1 or more"),
        ("--places 3 --criteria Tets", 'no column "Tets"'),
        ("--places 3 --criteria Gender", "order of its ratings"),
        ("--places 3 --id Gender", "same ID"),
        ("--places 3 --range Test=0:50", "must be from 0 to 50"),
        ("--places 3 --weights Test=-1", "zero or more"),
    ],
)
def test_bad_input_prints_one_message_and_leaves_no_project(cli, tmp_path, options, message):
    error = cli(f"select start list.csv --project p.triway {options}", exit_code=1)
    assert message in error
    assert len(error.splitlines()) == 1
    assert [path.name for path in tmp_path.iterdir()] == ["list.csv"]


def test_an_incomplete_round_changes_nothing_until_scores_are_carried_forward(cli, tmp_path):
    deferred = cli("select start list.csv --project p.triway --places 5 --json")["deferred"]
    pd.DataFrame({"ID": deferred[1:], "Test": 70}).to_csv("new.csv", index=False)
    before = (tmp_path / "p.triway").read_bytes()
    assert f'"{deferred[0]}"' in cli("select next p.triway new.csv", exit_code=1)
    assert (tmp_path / "p.triway").read_bytes() == before
    assert cli("select next p.triway new.csv --carry-forward --json")["round"] == 2


def test_an_ambiguous_column_names_the_option(cli, tmp_path):
    (tmp_path / "two.csv").write_text("ID\tScore\nA\t1,200\nB\t1,400\nC\t1,300\n")
    assert "--decimal" in cli("select start two.csv --project p.triway --places 1", exit_code=1)
    output = cli("select start two.csv --project p.triway --places 1 --rounds 1 --decimal point --json")
    assert output["accepted"] == ["B"]


def test_triage_from_training_to_report(cli):
    make_patients().to_csv("past.csv", index=False)
    new_cases = make_patients(100, seed=1)
    new_cases.drop(columns="Outcome").to_csv("new.csv", sep=";", decimal=",", index=False)
    trained = cli("triage train past.csv --project t.triway --outcome outcome --ignore Sex --json")
    cases = pd.DataFrame(cli("triage run t.triway new.csv --json")["cases"])
    is_decided = cases["decision"].notna()

    assert trained["columns"] == ["Marker", "Pressure", "Ward"]
    assert cases["id"].tolist() == new_cases["ID"].tolist()
    assert 0.6 < is_decided.mean() < 1
    assert (cases["decision"] == new_cases["Outcome"])[is_decided].mean() > 0.85
    assert "needs a selection" in cli("select next t.triway new.csv", exit_code=1)
    assert cli("erase t.triway P1-003 --json") == {"erased": 1}
    cli("report t.triway out.xlsx")
    assert len(read_sheet_frame("out.xlsx", "Batch 1")) == 100


def test_an_unexpected_error_shows_no_traceback(cli, monkeypatch):
    monkeypatch.setattr("triway.cli.common.open_source", lambda path: 1 / 0)
    error = cli("select start list.csv --project p.triway --places 5", exit_code=70)
    assert error.startswith("triway: Something went wrong")


def test_startup_imports_no_numerical_library():
    code = "import sys, triway, triway_launcher, triway_desktop.shell.app; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"numpy", "pandas", "matplotlib", "sklearn", "numba"} & set(modules)


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux can lack a display or Qt's libraries.")
def test_a_missing_display_or_library_is_reported(monkeypatch):
    for name in ("QT_QPA_PLATFORM", "WAYLAND_DISPLAY", "DISPLAY"):
        monkeypatch.delenv(name, raising=False)
    assert "no display" in display.find_display_problem()
    monkeypatch.setenv("DISPLAY", ":0")
    monkeypatch.setitem(display.X11_LIBRARIES, "libnot-there.so.1", "libnot-there1")
    assert "libnot-there1" in display.find_display_problem()


def test_a_triage_service_from_a_held_batch_to_its_governance_report(cli):
    make_patients().replace({"Ill": 2, "Well": 1}).to_csv("past.csv", index=False)
    new_cases = make_patients(100, seed=1)
    new_cases.drop(columns="Outcome").assign(Marker=new_cases["Marker"] * 10).to_csv("new.csv", index=False)
    new_cases[["ID"]].assign(Outcome=2).to_csv("outcomes.csv", index=False)
    cli("triage train past.csv --project t.triway --outcome Outcome --merge 2=Ill 1=Well --must-not-miss ill --json")
    held_batch = cli("triage run t.triway new.csv --json")
    assert held_batch["held"] is True
    assert {case["decision"] for case in held_batch["cases"]} == {None}

    cases = cli("triage convert t.triway 1 Marker 0.1 --json")["cases"]
    cleared = [case["id"] for case in cases if case["decision"] == "Well"]
    cli(f"triage decide t.triway {cleared[0]} ill --json")
    matches = cli("triage outcomes t.triway outcomes.csv --json")
    assert matches["matched"] == 100
    assert matches["missed"] == cleared[1:]
    assert matches["stopped"] is True
    assert cli("triage status t.triway --json")["periods"][0]["missed"] == {"count": len(cleared), "of": 100}
    cli(f"triage acted-on t.triway {cleared[1]} --json")
    assert cli("triage list t.triway missed --json")["cases"][-1]["case"] == cleared[1]
    cli("triage resume t.triway --reason Checked --json")

    assert cli("triage retrain t.triway --json")["in_use"] == 1
    assert cli("triage use t.triway 2 --by Lead --json")["signed_off_by"] == "Lead"
    assert "Marker over 13" in cli("triage set t.triway --mode shadow --red-flag Marker>13 --json")["settings"].values()
    assert cli("report t.triway r.xlsx --from 2020-01-01 --anonymous --json") == {"report": "r.xlsx"}

    started = cli("triage start new.csv --project s.triway --outcomes Ill Well --must-not-miss Ill --json")
    assert started["version"] is None
    assert len(cli("triage list s.triway waiting --json")["cases"]) == 100


def test_an_exported_model_has_no_case_for_an_outcome(cli, tmp_path):
    with create_triage_project(tmp_path / "t.triway") as project:
        export_model(project, tmp_path / "other.triway")
    make_patients()[["ID", "Outcome"]].to_csv("o.csv", index=False)
    assert 'No row of "o.csv" has both an outcome' in cli("triage outcomes other.triway o.csv", exit_code=1)


def test_a_failed_backup_is_reported(cli, tmp_path, capsys):
    (tmp_path / "Triway backups").touch()
    cli("select start list.csv --project p.triway --places 5")
    assert run_cli(["select", "next", "p.triway", "list.csv"]) == 0
    assert "no backup could be made" in capsys.readouterr().err
