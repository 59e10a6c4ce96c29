"""Whether two rows, two spellings or two IDs are one person."""

import json
import shlex
import shutil
from pathlib import Path

import pandas as pd
import pytest
from tests.tables import create_selection_project, import_sheets, make_applicants, open_new_project, to_source

from triway.cli import run_cli
from triway.common.errors import InputError
from triway.project.opening import open_project
from triway.project.selection.assessors import identity_answers, panel, roster, score_sheets
from triway.project.selection.rounds.identity_questions import IdentityError, find_open_questions
from triway.project.selection.snapshot import SelectionSnapshot
from triway.schema import ProjectType
from triway.schema.identity import find_likely_duplicates, is_similar_name, match_ids, split_names
from triway.tables.inference import infer_schema

CASES_DIRECTORY = Path(__file__).parents[2] / "fixtures" / "cases"
START = "select start --project p.triway --places 2 --rounds 1"


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Run a command on copies of the CSV fixtures. Return its JSON output, or its messages if it fails."""
    monkeypatch.chdir(tmp_path)
    for path in CASES_DIRECTORY.glob("*.csv"):
        shutil.copy(path, tmp_path)

    def run_command(command, exit_code=0):
        actual_code, output = run_cli([*shlex.split(command), "--json"]), capsys.readouterr()
        assert actual_code == exit_code, output.err
        return output.err if exit_code else json.loads(output.out)

    return run_command


def read_reviews():
    with open_project(Path("p.triway"), "") as project:
        reviews = project.state.scores.get_reviews(1)
        return set(zip(reviews["assessor"], project.state.get_labels(pd.Index(reviews["candidate"])), strict=True))


def test_an_open_question_is_printed_with_the_options_that_answer_it(cli, capsys):
    cli(f"{START} same-person-two-ids.csv --keep-duplicates --propose")
    run_cli(["select", "assessors", "p.triway", "Ada Marsh"])
    assert '--different-people "Ada Marsh" "A01" or --same-person "Ada Marsh" "A01"' in capsys.readouterr().err


def test_the_command_line_compares_the_entries_of_a_repeated_candidate(cli):
    assert cli(f"{START} same-person-two-ids.csv", exit_code=1).count("If this entry is kept") == 2


def test_likely_duplicates_are_named_before_a_round_is_confirmed(cli):
    message = cli(f"{START} same-person-two-ids.csv", exit_code=1)
    assert '"A01, Ada Marsh" and "A11, Ada Marsh" have the same name and Email' in message


@pytest.mark.parametrize(
    ("option", "expected"),
    [
        ("--same-person A01 A11", ["A01", "A02"]),
        ("--same-person A11 A01", ["A11", "A02"]),
        ("--different-people A01 A11", ["A01", "A11"]),
        ("--keep-duplicates", ["A01", "A11"]),
    ],
)
def test_the_answer_about_duplicates_decides_the_places(cli, option, expected):
    cli(f"{START} same-person-two-ids.csv --propose")
    assert cli(f"select confirm p.triway {option}")["accepted"] == expected


def test_an_answer_about_duplicates_is_stored(cli):
    cli(f"{START} same-person-two-ids.csv --keep-duplicates")
    cli("select reopen p.triway --reason Check")
    assert cli("select confirm p.triway")["confirmed"]


@pytest.mark.parametrize(
    ("last_row", "expected"),
    [
        (("A9", "RUIZ, Jose", "new@example.org", "07700 900009", ""), [("name",)]),
        (("A9", "Pepe Ruiz", "Jose@Example.org", "", ""), [("Email",)]),
        (("A9", "J. Ruiz", "", "+44 7700 900001", ""), [("Phone",)]),
        (("A9", "José Ruiz", "", "", "1990-01-20"), [("name", "Date of birth")]),
        (("A9", "José Ruiz", "other@example.org", "", "1975-05-25"), []),
        (("A9", "Ana Ruiz", "", "", "1990-01-20"), []),
    ],
)
def test_duplicates_are_found_by_name_contact_and_birth_date(last_row, expected):
    rows = [
        ("A1", "José Ruiz", "jose@example.org", "07700 900001", "1990-01-20"),
        ("A2", "Ben Okoro", "ben@example.org", "07700 900002", "1991-02-21"),
        ("A3", "Cleo Lind", "", "", "1992-03-22"),
        last_row,
    ]
    frame = to_source(pd.DataFrame(rows, columns=["ID", "Name", "Email", "Phone", "Date of birth"])).read().frame
    duplicates = find_likely_duplicates(frame["ID"], frame["Name"], frame, infer_schema(frame, ProjectType.SELECTION))
    assert [duplicate.evidence for duplicate in duplicates] == expected


def test_a_name_alone_is_no_evidence_where_namesakes_are_expected():
    names = [f"{given} {family}" for given in ("Wei", "Li", "Min") for family in ("Wang", "Chen", "Zhao")]
    frame = pd.DataFrame({"ID": [f"A{index}" for index in range(10)], "Name": [*names, names[0]]})
    assert find_likely_duplicates(frame["ID"], frame["Name"], frame, infer_schema(frame, ProjectType.SELECTION)) == []


@pytest.mark.parametrize("headers", [("Submission no", "Marker"), ("Entry", "Read by"), ("Nr", "Gutachter")])
def test_one_row_per_review_gives_one_place_per_candidate(cli, headers):
    markers = ["Ann Lee", "Bo Chan", "Cy Diaz"]
    rows = [
        (101 + index, marker, 9 - index + offset / 4) for index in range(6) for offset, marker in enumerate(markers)
    ]
    pd.DataFrame(rows, columns=[*headers, "Score"]).to_csv("reviews.csv", index=False)
    assert cli(f"{START} reviews.csv")["accepted"] == ["101", "102"]


def test_reviews_are_recognized_with_the_assessor_first():
    rows = [(marker, entry, entry % 5) for entry in range(1, 13) for marker in ("JB", "KL", "MN")]
    frame = to_source(pd.DataFrame(rows, columns=["Who", "Entry", "Score"])).read().frame
    assert infer_schema(frame, ProjectType.SELECTION).id_column == "Entry"


def test_too_few_reviews_to_recognize_are_not_ranked_as_candidates(cli):
    rows = [(f"S{index}", marker, index + len(marker)) for index in range(4) for marker in ("Ann", "Bo")]
    pd.DataFrame(rows, columns=["Entry", "Read by", "Score"]).to_csv("reviews.csv", index=False)
    assert "say which column names the assessor" in cli(f"{START} reviews.csv", exit_code=1)


@pytest.mark.parametrize(
    ("change_frame", "expected"),
    [
        (lambda frame: frame, '"Applicant ID" is blank in A3, A7, A11 and A15'),
        (lambda frame: frame.rename(columns={"Applicant ID": "Dossier"}), '"Dossier" is blank in A3, A7'),
        (lambda frame: frame.drop(columns="Applicant ID"), '"Name" is blank in A3, A7'),
        (lambda frame: frame.ffill(), "Rows 2 and 3 have the same ID"),
    ],
)
def test_continuation_rows_are_named(cli, change_frame, expected):
    change_frame(pd.read_csv("continuation-rows.csv")).to_csv("list.csv", index=False)
    assert expected in cli(f"{START} list.csv", exit_code=1)


@pytest.fixture
def conflicted_panel(cli):
    cli(f"{START} accent-papers.csv --later Quality=1")
    cli('select assessors p.triway "José Ruiz" --conflict "José Ruiz=P06"')


@pytest.mark.usefixtures("conflicted_panel")
def test_a_new_spelling_of_an_assessor_is_asked_about(cli):
    message = cli("select reviews p.triway accent-dropped-reviews.csv", exit_code=1)
    assert 'Are the assessors "José Ruiz" and "Jose Ruiz" one person?' in message
    assert read_reviews() == set()


@pytest.mark.usefixtures("conflicted_panel")
@pytest.mark.parametrize(
    ("option", "assessor", "count"), [("--same-person", "José Ruiz", 5), ("--different-people", "Jose Ruiz", 6)]
)
def test_the_answer_about_a_spelling_decides_whether_the_conflict_applies(cli, option, assessor, count):
    cli(f'select assessors p.triway {option} "José Ruiz" "Jose Ruiz"')
    cli("select reviews p.triway accent-dropped-reviews.csv")
    assert read_reviews() == {(assessor, f"P0{number + 1}") for number in range(count)}


def test_two_spellings_in_the_first_table_are_merged_with_their_conflicts(cli):
    rows = [(f"P{index}", "Ann Lee", 5) for index in range(4)]
    rows += [("P0", "José Ruiz", 4), ("P1", "José Ruiz", 6), ("P2", "Ruiz, Jose", 7), ("P3", "Ruiz, Jose", 3)]
    pd.DataFrame(rows, columns=["Paper ID", "Reviewer", "Quality"]).to_csv("reviews.csv", index=False)
    cli(f"{START} reviews.csv --propose")
    cli('select assessors p.triway --conflict "José Ruiz=P2"')
    assert "one person?" in cli("select next p.triway", exit_code=1)
    cli('select next p.triway --same-person "José Ruiz" "Ruiz, Jose"')
    assert {paper for name, paper in read_reviews() if name != "Ann Lee"} == {"P0", "P1", "P3"}
    assert {name for name, _ in read_reviews()} == {"Ann Lee", "José Ruiz"}
    cli("verify p.triway")


@pytest.mark.parametrize(
    ("name", "other", "expected"),
    [
        ("José Ruiz", "Dr J. Ruiz", True),
        ("José Ruiz", "Jose Ruiz García", True),
        ("José Ruiz", "Jose Riuz", True),
        ("Jörg Müller", "Joerg Mueller", True),
        ("Łukasz O'Neil", "Lukasz ONeil", True),
        ("José Ruiz", "Ana Ruiz", False),
        ("Reviewer 1", "Reviewer 11", False),
        ("Reviewer A", "Reviewer B", False),
        ("Ann", "Ann 2", False),
    ],
)
def test_similar_names(name, other, expected):
    assert is_similar_name(*split_names([name, other]), allow_typo=True) is expected


@pytest.mark.parametrize("name", ["Mei Tan", "Dr Tan, Mei", "mei@example.org"])
def test_an_assessor_is_never_assigned_her_own_application(cli, name):
    cli(f"{START} assessor-is-applicant.csv --later Quality=1")
    cli(f'select assessors p.triway "{name}" "Omar Haddad"')
    pairs = cli("select deal p.triway --each 2")["pairs"]
    assert [pair["assessor"] for pair in pairs if pair["candidate"] == "P04"] == ["Omar Haddad"]


def test_a_namesake_is_assigned_once_the_organiser_says_that_they_are_two_people(cli):
    cli(f"{START} assessor-is-applicant.csv --later Quality=1")
    cli('select assessors p.triway "Mei Tan" --different-people "Mei Tan" P04')
    assert len(cli("select deal p.triway --each 1")["pairs"]) == 6


@pytest.fixture
def project_with_mei(path):
    frame = make_applicants(6)
    frame.loc[3, "Name"] = "Mei Tan"
    with create_selection_project(path, frame, places=2) as project:
        yield project


def test_a_sheet_for_an_unlisted_assessor_omits_her_own_application(project_with_mei):
    assert set(score_sheets.get_sheet_candidates(project_with_mei.state, ["Mei Tan"])["Mei Tan"]) == {0, 1, 2, 4, 5}


def test_a_mark_for_a_namesake_is_asked_about(project_with_mei):
    source = to_source(pd.DataFrame({"ID": ["C002", "C003"], "Assessor": "Mei Tan", "Test": [60, 90]}))
    with pytest.raises(IdentityError) as caught:
        import_sheets(project_with_mei, [source])
    identity_answers.record_same_person(project_with_mei, caught.value.question)
    import_sheets(project_with_mei, [source])
    assert project_with_mei.state.scores.get_reviews(1)["candidate"].tolist() == [2]


def test_clearing_a_namesakes_conflict_says_that_they_are_two_people(project_with_mei):
    panel.set_assessors(project_with_mei, {"Mei Tan": None})
    panel.set_candidate_assessors(project_with_mei, 3, {"Mei Tan"}, set())
    assert roster.get_candidate_assessors(project_with_mei.state, 3) == ({"Mei Tan"}, set())


def test_a_self_review_in_the_first_table_is_asked_about(path):
    rows = [
        (f"P{index}", author, name, 5)
        for index, author in enumerate(["Ada Marsh", "Mei Tan", "Eli Stein"])
        for name in ("Mei Tan", "Bo Chan")
    ]
    table = to_source(pd.DataFrame(rows, columns=["Paper ID", "Author name", "Reviewer", "Quality"])).read()
    with open_new_project(SelectionSnapshot, path, table) as project:
        assert [question[:2] for question in find_open_questions(project.state)] == [(("Mei Tan",), (1,))]
    project.close()


def test_ids_that_lost_their_leading_zeros_are_matched(cli):
    cli("select start zeros-candidates.csv --project p.triway --places 2 --rounds 2 --accept-from 2")
    assert cli("select next p.triway zeros-lost-round2.csv")["accepted"] == ["00003", "00010"]


def test_an_id_matches_exactly_first_and_never_ambiguously():
    matches = match_ids(pd.Series(["7", "07", "12.0", "0013"]), pd.Series(["007", "7", "012", "13"]))
    assert matches.fillna(-1).tolist() == [1, -1, 2, 3]


def test_a_sheet_with_two_spellings_of_one_id_is_refused(path):
    frame = make_applicants(6).assign(ID=[f"00{index}" for index in range(6)])
    with create_selection_project(path, frame, places=2) as project, pytest.raises(InputError, match='"003" twice'):
        import_sheets(project, [to_source(pd.DataFrame({"ID": ["003", "3"], "Test": [60, 70]}))])
