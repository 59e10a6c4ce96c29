"""Proposing a table's schema, and matching a later table to it. Both go by values first and header words second."""

from triway.tables.inference.matching import SchemaMatch, match_schema
from triway.tables.inference.proposal import infer_schema
from triway.tables.inference.selection_roles import suggests_lower_is_better
from triway.tables.inference.triage_roles import is_patient_header, replace_outcome

__all__ = [
    "SchemaMatch",
    "infer_schema",
    "is_patient_header",
    "match_schema",
    "replace_outcome",
    "suggests_lower_is_better",
]
