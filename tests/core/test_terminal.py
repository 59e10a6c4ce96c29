"""Commands print control characters as text."""

import json

import pytest
from tests.tables import make_applicants

from triway.cli import run_cli
from triway.cli.terminal import escape_controls


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("C1\x1b[2J", r"C1\x1b[2J"),
        ("C1\x9b2J\x07", r"C1\x9b2J\x07"),
        ("C1\rC2\x08", r"C1\rC2\x08"),
        ("\u202e1C", r"\u202e1C"),
        ("José\tمی\u200cرود\n李", "José\tمی\u200cرود\n李"),
    ],
)
def test_only_control_characters_are_escaped(text, expected):
    assert escape_controls(text) == expected


def test_results_errors_and_json_have_no_escape_character(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    applicants = make_applicants(8)
    applicants.iloc[:, 0] += "\x1b[2J"
    applicants.to_csv("list.csv", index=False)
    run_cli(["select", "start", "list.csv", "--project", "p.triway", "--places", "2", "--rounds", "1"])
    assert r"\x1b[2J" in capsys.readouterr().out
    run_cli(["erase", "p.triway", "nobody\x1b[2J"])
    assert r"nobody\x1b[2J" in capsys.readouterr().err
    run_cli(["select", "status", "p.triway", "--json"])
    assert json.loads(capsys.readouterr().out)["accepted"][0].endswith("\x1b[2J")


def test_a_usage_error_has_no_escape_character(capsys):
    with pytest.raises(SystemExit):
        run_cli(["verify", "p.triway", "C1\x1b[2J"])
    assert r"C1\x1b[2J" in capsys.readouterr().err
