"""Names, IDs and contacts in free text: masked for blind review, and redacted by erasure."""

from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
from tests.tables import create_selection_project, make_applicants, open_new_project, read_workbook_text, set_rules

from triway.project.redaction import Redactor
from triway.project.selection import settings
from triway.project.selection.assessors import identity_answers
from triway.project.selection.erasure import erase_candidate
from triway.project.selection.rounds.identity_questions import IdentityQuestion
from triway.project.selection.snapshot import SelectionSnapshot
from triway.project.triage import case_erasure
from triway.project.triage.models import handover
from triway.reports.score_sheets import write_score_sheets
from triway.selection import Criterion
from triway.tables import open_source
from triway.views.selection.card import build_card
from triway.views.selection.tables import build_results_table

APPLICATIONS_PATH = Path(__file__).parents[2] / "fixtures" / "cases" / "finance_officer.csv"


def test_blind_sheets_and_blind_mode_show_no_name_id_or_contact(path, tmp_path):
    table = open_source(APPLICATIONS_PATH).read()
    identities = table.frame[["Application ID", "First name", "Last name", "Email", "Phone"]].to_numpy().ravel()
    with open_new_project(SelectionSnapshot, path, table) as project:
        set_rules(project, places=1, criteria=(Criterion("Quality"),))
        visible = ("Supporting statement", "CV file", "Email", "Last name", "Current employer")
        settings.update_setup(project, replace(project.state.setup, visible_columns=visible))
    with project:
        texts = {"sheet": read_workbook_text(*write_score_sheets(project, tmp_path))}
        settings.update_setup(project, replace(project.state.setup, is_blind=True))
        texts["cards"] = str([build_card(project.state, candidate_id) for candidate_id in range(40)])
        texts["results"] = build_results_table(project.state).to_csv()
    for text in texts.values():
        assert [identity for identity in identities if identity in text] == []
        assert "I am writing to apply for the Finance Officer post." in text


MASKED_TEXTS = {
    "Regards, Will O'Brien-Müller": "Regards, [hidden]",
    "MUELLER, Will": "[hidden]",
    "see will_obrien_cv.pdf and MullerCV2.docx": "see [hidden]_cv.pdf and [hidden]CV2.docx",
    "I will lead. Will has led.": "I will lead. [hidden] has led.",
    "Ref app 1001, with Zoe Li": "Ref [hidden], with [hidden]",
    "Mail x@y.example, call +44 (0)20 7946 0001.": "Mail [hidden], call [hidden].",
    "At linkedin.com/in/wob or https://wob.example/me.": "At [hidden] or [hidden].",
    "From 2019-2022 I saved 1,200,000 on 2026-12-01": "From 2019-2022 I saved 1,200,000 on 2026-12-01",
}


@pytest.mark.parametrize(("text", "expected"), MASKED_TEXTS.items())
def test_a_statement_is_masked(path, text, expected):
    frame = pd.DataFrame(
        {
            "ID": ["APP-1001", "APP-1002", "APP-1003"],
            "Name": ["Will O'Brien-Müller", "Zoë Li", "Ada Marsh"],
            "Statement": [text, "I will try", "I will too"],
            "Test": [1, 2, 3],
        }
    )
    with create_selection_project(path, frame, places=1) as project:
        assert project.state.get_detail_columns(pd.Index([0]), ["Statement"], blind=True).iloc[0, 0] == expected


@pytest.fixture(scope="module")
def namesake_state(tmp_path_factory):
    """Each word of the first two names is also in someone else's."""
    names = ["Chen Willow", "José María Núñez", "Chen Park", "Ann Willow", "José Núñez Paz", "María Paz", "Asa Doe"]
    frame = make_applicants(7).assign(Name=names, Phone=[f"07700 90000{index}" for index in range(7)])
    with create_selection_project(tmp_path_factory.mktemp("names") / "job.triway", frame) as project:
        return project.state


@pytest.mark.parametrize(
    ("row_id", "text", "expected"),
    [
        (0, "Spoke to Willow, Chen today", "Spoke to [erased] today"),
        (0, "WILLOW_Chen.pdf, chenwillow, C. Willow", "[erased].pdf, [erased], [erased]"),
        (0, "Chen Park and Ann Willow", "Chen Park and Ann Willow"),
        (0, "Ring +447700900000", "Ring [erased]"),
        (1, "Nunez, Jose Maria, or jose nunez", "[erased], or [erased]"),
        (6, "Asa can do it as a favour", "[erased] can do it as a favour"),
    ],
)
def test_erasure_finds_a_name_however_it_is_written(namesake_state, row_id, text, expected):
    redactor = Redactor(namesake_state.imported_tables.values(), namesake_state.setup.schema, pd.Index([row_id]))
    assert redactor.redact_text(text) == expected


def test_erasure_includes_a_withdrawn_duplicate(path):
    frame = make_applicants(6)
    frame.loc[[0, 5], "Name"] = "Zora Quill"
    with create_selection_project(path, frame, places=1) as project:
        identity_answers.record_same_person(project, IdentityQuestion(candidate_ids=(0, 5)))
        erase_candidate(project, 0)
    assert b"Quill" not in path.read_bytes()


def test_a_person_in_a_sheets_name_is_neither_handed_over_nor_kept_after_erasure(triage_project, path, tmp_path):
    (model,) = triage_project.state.records.models.values()
    layout = replace(model.metadata.layout, sheet="Up to p0_007")
    with triage_project.transaction():
        triage_project.put_records(model._replace(metadata=replace(model.metadata, layout=layout)))
    handover.export_model(triage_project, tmp_path / "model.triway")
    case_erasure.erase_cases(triage_project, *case_erasure.find_person_rows(triage_project.state, "P0-007").values())
    assert b"p0_007" not in (tmp_path / "model.triway").read_bytes()
    assert b"p0_007" not in path.read_bytes()
