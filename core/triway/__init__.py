"""Three-way decisions for candidate selection and case triage: only the uncertain cases go to a person."""

from triway.common.errors import InputError

# pandas and scikit-learn take over a second to import, and the window must paint before that.
lazy from triway.selection import select
lazy from triway.selection.panel.api import Panel
lazy from triway.tables import read_table
lazy from triway.triage.classifier import ShadowedBallClassifier

__all__ = ["InputError", "Panel", "ShadowedBallClassifier", "read_table", "select"]
