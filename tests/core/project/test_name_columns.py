"""Finding the column of names under any header, and erasing and masking every column of names."""

import pandas as pd
import pytest
from tests.tables import create_selection_project, to_source

from triway.project.selection.erasure import erase_candidate
from triway.schema import ProjectType
from triway.tables.inference import infer_schema

IDS = ["G01", "G02", "G03", "G04"]
LEADS = ["Dr Will Baker", "Dr Anna van der Berg", "Prof. Mei Tan", "Dr Łukasz Nowak"]
REFEREES = ["Peter Quill", "Sarah Cohen", "Sarah Cohen", "Omar Haddad"]
TITLES = ["Soil Carbon Sensors", "Quantum Dots", "Urban Heat Maps", "Coral Reef Recovery"]
ORGANIZATIONS = ["John Moores University", "Thomas Coram Trust", "Acme Labs", "Queen Mary College"]


def infer_name_columns(columns, project_type=ProjectType.SELECTION):
    return infer_schema(to_source(pd.DataFrame(columns)).read().frame, project_type).name_columns


@pytest.mark.parametrize("header", ["Lead applicant", "Principal investigator", "PI", "Project lead", "Antragsteller"])
def test_the_name_column_is_found_under_any_header(header):
    columns = {"ID": IDS, "Name of project": TITLES, "Referee": LEADS[::-1], header: LEADS}
    assert infer_name_columns(columns) == [header]


def test_names_serve_as_ids_in_a_table_without_any():
    assert infer_name_columns({"Who": LEADS, "Score": [1, 5, 3, 2]}) == ["Who"]


def test_names_are_found_where_each_row_is_a_review():
    columns = {"ID": IDS * 2, "Who": LEADS * 2, "Reviewer": ["Bo Chan"] * 4 + ["Al Roy"] * 4}
    assert infer_name_columns(columns) == ["Who"]


@pytest.mark.parametrize(
    ("header", "values"),
    [("Vorhaben", TITLES), ("Host", ORGANIZATIONS), ("Referee", LEADS), ("Name of GP", LEADS), ("Assessor", LEADS)],
)
def test_other_names_are_not_the_name_column(header, values):
    assert infer_name_columns({"ID": IDS, header: values}) == []


def test_an_investigator_is_not_the_patient():
    assert infer_name_columns({"ID": IDS, "Principal investigator": LEADS}, ProjectType.TRIAGE) == []


@pytest.fixture
def project(tmp_path):
    abstracts = [
        "We sample soil.",
        "With Will Baker, after W. Baker (2024).",
        "Peter Quill agrees, as do P. Quill and Dr Quill.",
        "Soil is studied with Sarah Cohen.",
    ]
    columns = {"ID": IDS, "PI": LEADS, "Referee": REFEREES, "Title": TITLES, "Abstract": abstracts}
    with create_selection_project(
        tmp_path / "p.triway", pd.DataFrame(columns).assign(Score=[1, 5, 3, 2]), 1
    ) as project:
        yield project


def test_erasure_covers_every_column_of_names(project):
    erase_candidate(project, 0)
    assert project.state.table.frame["Abstract"][1:].tolist() == [
        "With [erased], after [erased] (2024).",
        "[erased] agrees, as do [erased] and Dr [erased].",
        "Soil is studied with Sarah Cohen.",
    ]


def test_erasure_keeps_a_referee_whom_a_remaining_row_shares(project):
    erase_candidate(project, 1)
    assert project.state.table.frame["Abstract"][3] == "Soil is studied with Sarah Cohen."


def test_masking_covers_every_column_of_names(project):
    row = project.state.get_detail_columns(pd.Index([3]), ["Referee", "Title", "Abstract"], blind=True).iloc[0]
    assert row.tolist() == ["[hidden]", "Coral Reef Recovery", "Soil is studied with [hidden]."]
