"""Labels for the roles, types and caveats of columns."""

from triway.schema import Caveat, ColumnRole, DataType

ROLE_LABELS = {
    ColumnRole.ID: "ID",
    ColumnRole.PATIENT_ID: "Patient or person ID",
    ColumnRole.NAME: "Name",
    ColumnRole.GIVEN_NAME: "First name",
    ColumnRole.FAMILY_NAME: "Last name",
    ColumnRole.CONTACT: "Contact details",
    ColumnRole.BIRTH_DATE: "Date of birth",
    ColumnRole.EVENT_DATE: "Date of the case",
    ColumnRole.PROTECTED: "Protected characteristic",
    ColumnRole.SCORE: "Score",
    ColumnRole.ASSESSOR: "Assessor",
    ColumnRole.COMMENT: "Assessor's comment",
    ColumnRole.COST: "Cost",
    ColumnRole.DOCUMENT: "Document",
    ColumnRole.DETAIL: "Other detail",
    ColumnRole.FEATURE: "Learn from",
    ColumnRole.OUTCOME: "Outcome",
    ColumnRole.KNOWN_AFTERWARDS: "Known only afterwards",
    ColumnRole.IGNORED: "Not used",
}
TYPE_LABELS = {
    DataType.NUMBER: "Numbers",
    DataType.DATE: "Dates",
    DataType.CATEGORY: "Labels",
    DataType.ORDERED_CATEGORY: "Ordered ratings",
    DataType.CODE_LIST: "Lists of codes",
    DataType.FREE_TEXT: "Free text",
    DataType.PERSON_NAME: "People's names",
}
CAVEAT_MESSAGES = {
    None: "",
    Caveat.EMPTY: "Empty.",
    Caveat.CONSTANT: "The same in every case.",
    Caveat.DATE: "A date. New cases will have later dates than any here.",
    Caveat.PERSON_NUMBER: "Looks like a patient's or a person's number.",
    Caveat.UNIQUE_TEXT: "Different in most cases, like a name or an ID.",
    Caveat.ROW_NUMBER: "Looks like a row number or an ID.",
    Caveat.LEAK_BY_HEADER: "By its name, it may only be known afterwards.",
    Caveat.POSSIBLE_LEAK: "May give the outcome away. Is it known on arrival?",
    Caveat.LEAK: "Gives the outcome away. Is it filled in afterwards?",
}
