"""The theme color name that highlights each result label, in the window and in reports."""

from triway.project.triage.reviews.case_status import CaseStatus
from triway.selection import Decision
from triway.views.triage.statuses import STATUS_LABELS

STATUS_COLORS: dict[str, str] = {
    Decision.ACCEPTED.label: "blue",
    Decision.DEFERRED.label: "amber",
    STATUS_LABELS[CaseStatus.REVIEWED]: "green",
    STATUS_LABELS[CaseStatus.NEEDS_REVIEW]: "amber",
    STATUS_LABELS[CaseStatus.PARKED]: "amber",
    STATUS_LABELS[CaseStatus.DISPUTED]: "red",
    **dict.fromkeys(("High", "Low", "Rare", "Blank"), "amber"),
    **dict.fromkeys(("Very high", "Very low", "Red flag"), "red"),
}
