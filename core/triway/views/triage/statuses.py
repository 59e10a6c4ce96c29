"""The label of each case status."""

import pandas as pd

from triway.project.triage.reviews.case_status import CaseStatus

STATUS_LABELS: dict[str, str] = {
    CaseStatus.DECIDED: "Decided",
    CaseStatus.REVIEWED: "Reviewed",
    CaseStatus.NEEDS_REVIEW: "Needs review",
    CaseStatus.PARKED: "Parked",
    CaseStatus.DISPUTED: "Disputed",
    CaseStatus.ERASED: "Erased unreviewed",
    CaseStatus.REPEATED: "In another batch",
}


def format_statuses(statuses: pd.Series[str]) -> pd.Series:
    return statuses.cat.rename_categories(STATUS_LABELS)
