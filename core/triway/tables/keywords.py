"""The cell values that have a meaning to the reader."""

import re


def _parse_keywords(text: str) -> frozenset[str]:
    return frozenset(text.split("|"))


ALWAYS_MISSING_CODES = _parse_keywords("?|??|n/a|n.a.|#na|<na>|(blank)|(null)|\\n")
MISSING_CODES = ALWAYS_MISSING_CODES | _parse_keywords("na|n.a|n/d|nan|nat|null|missing|-|--|---|.|..|...|k.a.")
MISSING_CODES |= _parse_keywords("ni|unk|nask|asku|nav|navu|msk")  # HL7's codes, which REDCap uses.
"""Missing-value codes in number and date columns. In a text column, `NA` may be Namibia and `-` a negative test."""

NO_RESULT_WORDS = _parse_keywords(
    "absent|abs|none|nil|unknown|pending|tbc|tbd|withdrawn|withdrew|no show|dna|dns|dnf|nd|not done|"
    "not tested|not available|not applicable|not recorded|not assessed|exempt|excused|sick|inf|-inf|ex|"
    "not yet graded|needs grading|requires grading|not graded|not submitted|cancelled|canceled|see comment|"
    "haemolysed|hemolyzed|clotted|insufficient|qns|inv|np|qs|qi|trc|unc|der|oth|pinf|ninf"
)
"""Words typed in place of a number. They never cause a column to be inferred as text."""

UNCALCULATED_MARKER = "#FORMULA!"
"""Placeholder for a formula that has no cached result in the workbook."""

STRUCK_MARKER = "#STRUCK!"
"""Placeholder for a struck-through cell that is dropped."""

SURVEY_SUBHEADER = "(open-ended )?response"
"""The subheader that SurveyMonkey writes under a single-part question."""

EXCEL_ERROR = re.compile(r"#(n/a|n/d|nv|name\?|nom\?|getting_data|[¡¿]?[^\W\d_][^\W\d]+(/0)? ?[!?]|##+)|err:\d+")
"""Matches Excel's error values in its various languages, after `normalize_text`."""


def is_missing_or_error(key: str) -> bool:
    """Return whether the normalized text `key` is a missing-value code, a no-result word or an Excel error."""
    return key in MISSING_CODES or key in NO_RESULT_WORDS or bool(EXCEL_ERROR.fullmatch(key))
