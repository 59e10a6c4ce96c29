import io

import numpy as np
import pandas as pd
import pytest
from tests.tables import make_patients, to_source

from triway.schema import Caveat, ColumnRole, DataType, ProjectType
from triway.tables.inference import infer_schema, match_schema


def read_frame(frame):
    return to_source(frame).read()


def infer_selection(frame):
    return infer_schema(read_frame(frame).frame, ProjectType.SELECTION)


def make_reviews(id_header, assessor_header, assessors, candidate_count=30):
    """Return one row per review, with three different assessors for each candidate."""
    rng = np.random.default_rng(0)
    pairs = [(index + 1, name) for index in range(candidate_count) for name in rng.choice(assessors, 3, replace=False)]
    return pd.DataFrame(pairs, columns=[id_header, assessor_header]).assign(Quality=rng.integers(1, 6, len(pairs)))


APPLICATIONS = pd.read_csv(
    io.StringIO(
        """Ref,Last name,First name,Reach me,Q7,Racial group,Geschlecht,D.O.B.,Test,Reference,Amount,CV,Shoe size
A01,Okafor,Chloe,c@example.org,Female,Other,w,1990-03-14,61,Good,1200,chloe.pdf,38
A02,Ruiz,Jose,j@example.org,Male,Other,m,1985-11-23,74,Poor,900,jose.docx,44
A03,Chen,Willow,w@example.org,Female,None,w,1999-07-30,58,Excellent,4000,willow.pdf,36"""
    ),
    keep_default_na=False,
)


@pytest.mark.parametrize(
    ("name", "role", "data_type"),
    [
        ("Ref", ColumnRole.ID, DataType.CATEGORY),
        ("Last name", ColumnRole.FAMILY_NAME, DataType.PERSON_NAME),
        ("First name", ColumnRole.GIVEN_NAME, DataType.PERSON_NAME),
        ("Reach me", ColumnRole.CONTACT, DataType.CATEGORY),
        ("Q7", ColumnRole.PROTECTED, DataType.CATEGORY),
        ("Racial group", ColumnRole.PROTECTED, DataType.CATEGORY),
        ("Geschlecht", ColumnRole.PROTECTED, DataType.CATEGORY),
        ("D.O.B.", ColumnRole.BIRTH_DATE, DataType.DATE),
        ("Test", ColumnRole.SCORE, DataType.NUMBER),
        ("Reference", ColumnRole.DETAIL, DataType.ORDERED_CATEGORY),
        ("Amount", ColumnRole.COST, DataType.NUMBER),
        ("CV", ColumnRole.DOCUMENT, DataType.CATEGORY),
        ("Shoe size", ColumnRole.DETAIL, DataType.NUMBER),
    ],
)
def test_an_application_column_gets_its_role_and_type(name, role, data_type):
    column = infer_selection(APPLICATIONS).by_name[name]
    assert column.role is role
    assert column.data_type is data_type


def test_name_parts_are_in_reading_order():
    assert infer_selection(APPLICATIONS).name_columns == ["First name", "Last name"]


@pytest.mark.parametrize(
    ("id_header", "assessor_header", "assessors"),
    [
        ("Submission no", "Marker", ["AB", "CD", "EF", "GH"]),
        ("Eintrag", "Gelesen von", ["Ada Byron", "Ben Okri", "Cy Young", "Di Prima"]),
        ("Q1", "Q2", ["red", "green", "blue", "amber"]),
    ],
)
def test_one_row_per_review_is_seen_under_any_headers(id_header, assessor_header, assessors):
    schema = infer_selection(make_reviews(id_header, assessor_header, assessors))
    assert schema.id_column == id_header
    assert schema.find_column(ColumnRole.ASSESSOR) == assessor_header


@pytest.mark.parametrize("seed", range(20))
def test_unrelated_repeating_columns_are_not_reviews(seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"Test": rng.integers(40, 70, 60), "Office": rng.choice(["north", "south", "east"], 60)})
    assert infer_selection(frame).find_column(ColumnRole.ASSESSOR) is None


@pytest.fixture(scope="module")
def past_cases():
    frame, rng = make_patients(), np.random.default_rng(1)
    columns = {
        "Hospital no": rng.integers(1000, 1150, len(frame)),
        "Referred": pd.Timestamp("2026-01-01") + pd.to_timedelta(rng.integers(0, 300, len(frame)), "D"),
        "Codes": [";".join(rng.choice(["E11.9", "I10", "K76.0"], 2, replace=False)) for _ in range(len(frame))],
        "Drug": np.where(frame["Outcome"] == "Ill", "given", "withheld"),
        "Site": "Main",
    }
    return read_frame(frame.assign(**columns))


@pytest.mark.parametrize(
    ("name", "role", "caveat"),
    [
        ("ID", ColumnRole.ID, None),
        ("Marker", ColumnRole.FEATURE, None),
        ("Sex", ColumnRole.PROTECTED, None),
        ("Outcome", ColumnRole.OUTCOME, None),
        ("Hospital no", ColumnRole.PATIENT_ID, Caveat.PERSON_NUMBER),
        ("Referred", ColumnRole.EVENT_DATE, Caveat.DATE),
        ("Drug", ColumnRole.KNOWN_AFTERWARDS, Caveat.LEAK),
        ("Site", ColumnRole.IGNORED, Caveat.CONSTANT),
    ],
)
def test_a_case_column_gets_its_role_and_caveat(past_cases, name, role, caveat):
    column = infer_schema(past_cases.frame, ProjectType.TRIAGE).by_name[name]
    assert column.role is role
    assert column.caveat is caveat


def find_leaks(frame):
    return infer_schema(frame, ProjectType.TRIAGE).get_columns(ColumnRole.KNOWN_AFTERWARDS)


def test_leaking_columns_are_excluded_and_strong_predictors_are_not():
    frame = make_patients(600)
    is_ill = frame["Outcome"] == "Ill"
    leaks = {"Drug": np.where(is_ill, "given", "none"), "Level": frame["Marker"] + 50 * is_ill}
    assert find_leaks(frame.assign(**leaks, Bill=frame["Pressure"].where(is_ill))) == ("Drug", "Level", "Bill")


def test_well_separated_classes_are_not_reported_as_leaks():
    values = np.random.default_rng(0).normal(size=(100, 3)) + 20 * (np.arange(100) % 2)[:, None]
    assert find_leaks(pd.DataFrame(values, columns=list("xyz")).assign(Outcome=["a", "b"] * 50)) == ()


def test_a_minority_class_indicator_and_its_dependents_are_excluded():
    frame = make_patients(600)
    is_treated = (frame["Outcome"] == "Ill") & (frame.index % 3 > 0)
    plan = np.where(is_treated, "treat", np.where(frame.index % 2, "wait", "discharge"))
    assert find_leaks(frame.assign(Plan=plan, Waiting=(plan == "wait") * 1.0)) == ("Plan", "Waiting")


def test_a_list_of_codes_is_recognized(past_cases):
    assert infer_schema(past_cases.frame, ProjectType.TRIAGE).by_name["Codes"].data_type is DataType.CODE_LIST


def test_a_chosen_role_stands_and_keeps_its_caveat(past_cases):
    column = infer_schema(past_cases.frame, ProjectType.TRIAGE, {"Drug": ColumnRole.FEATURE}).by_name["Drug"]
    assert column.role is ColumnRole.FEATURE
    assert column.caveat is Caveat.LEAK


def test_a_later_table_takes_the_stored_roles_under_its_own_headers(past_cases):
    schema = infer_schema(past_cases.frame, ProjectType.TRIAGE, {"Ward": ColumnRole.IGNORED})
    table = read_frame(
        pd.DataFrame({"WARD": ["A", "B"], "id": ["X1", "X2"], "Name": ["Jo Li", "Al Fa"], "New": [1, 1]})
    )
    match = match_schema(schema, table, ProjectType.TRIAGE)
    assert match.headers == {"ID": "id", "Ward": "WARD"}
    assert match.schema.roles == {
        "WARD": ColumnRole.IGNORED,
        "id": ColumnRole.ID,
        "Name": ColumnRole.NAME,
        "New": ColumnRole.IGNORED,
    }


def test_a_patient_number_is_never_taken_for_the_case_id(past_cases):
    table = read_frame(pd.DataFrame({"Hospital no": [1001, 1002], "Outcome": ["Ill", "Well"]}))
    assert (
        match_schema(infer_schema(past_cases.frame, ProjectType.TRIAGE), table, ProjectType.TRIAGE).schema.id_column
        is None
    )
