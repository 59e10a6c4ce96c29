"""The columns that say what each row is about: its ID, its name and, for a review, its assessor and comments."""

from collections.abc import Collection, Mapping

import pandas as pd

from triway.common.text_normalization import normalize_texts
from triway.schema import ColumnRole, ProjectType
from triway.schema.column_words import matches_topic
from triway.schema.text_types import has_person_names, has_recognized_names

SAMPLE_SIZE = 200
MAX_REVIEWS_PER_CANDIDATE = 20
MAX_ASSESSOR_COUNT = 500
MAX_ROWS_PER_ID = 4
"""A code with more rows on average names a post or a team, not a candidate."""
MIN_EXPECTED_COLLISIONS = 4
"""Unrelated columns would repeat at least one pair of values in all but 2% of tables with this expectation."""
MIN_DISTINCT_NAME_SHARE = 0.75
"""Names that repeat more are those of staff, not of each row's own person."""
_NAME_TOPICS: Mapping[ColumnRole, str] = frozendict(
    {ColumnRole.NAME: "name", ColumnRole.GIVEN_NAME: "given_name", ColumnRole.FAMILY_NAME: "family_name"}
)


def infer_key_roles(
    frame: pd.DataFrame,
    project_type: ProjectType,
    chosen: Mapping[str, ColumnRole],
    absent_roles: Collection[ColumnRole],
    labels: Mapping[str, str],
) -> dict[str, ColumnRole]:
    """Return the `chosen` roles, with each key role that is neither among them nor in `absent_roles`."""
    roles = dict(chosen)
    headers = {name: labels.get(name, name) for name in frame.columns}

    def is_open(role: ColumnRole) -> bool:
        return role not in roles.values() and role not in absent_roles

    def get_candidates(role: ColumnRole) -> dict[str, str]:
        """Return the header of the column that has `role`, or else those of all that could take it."""
        holder = None if is_open(role) else role
        return {name: header for name, header in headers.items() if roles.get(name) is holder}

    if project_type is ProjectType.SELECTION:
        candidates = get_candidates(ColumnRole.ID), get_candidates(ColumnRole.ASSESSOR)
        pair = _find_review_keys(frame, *candidates, is_chosen=not is_open(ColumnRole.ASSESSOR))
        roles |= zip(pair, (ColumnRole.ID, ColumnRole.ASSESSOR), strict=False)
    if is_open(ColumnRole.ID) and (name := _find_id_column(frame, get_candidates(ColumnRole.ID))):
        roles[name] = ColumnRole.ID
    for role, topic in _NAME_TOPICS.items():
        if is_open(role) and ColumnRole.NAME not in (*roles.values(), *absent_roles):
            names = [
                name
                for name, header in get_candidates(role).items()
                if matches_topic(header, topic) and not matches_topic(header, "third_party") and _is_name(frame[name])
            ]
            if role is ColumnRole.NAME and all(matches_topic(headers[name], "non_person") for name in names):
                names = [*_find_person_columns(frame, project_type, headers, roles), *names]
            # With no other ID, a name that tells the rows apart serves as one.
            roles |= {
                name: ColumnRole.ID if is_open(ColumnRole.ID) and has_valid_ids(frame[name]) else role
                for name in names[:1]
            }
    if project_type is ProjectType.SELECTION and is_open(ColumnRole.ID):
        names = [name for name, role in roles.items() if role is ColumnRole.NAME]
        roles |= dict.fromkeys(_find_broken_id_columns(frame, get_candidates(ColumnRole.ID), names)[:1], ColumnRole.ID)
    if ColumnRole.ASSESSOR in roles.values():
        roles |= {
            name: ColumnRole.COMMENT
            for name, header in headers.items()
            if name not in roles and matches_topic(header, "comment")
        }
    return roles


def has_valid_ids(cells: pd.Series) -> bool:
    """Return whether `cells` are all filled in and distinct, whatever their case and spacing."""
    return (
        not cells.hasnans
        and (pd.Index(normalize_texts(cells.tolist())) if cells.dtype.kind == "O" else cells).is_unique
    )


def _find_id_column(frame: pd.DataFrame, headers: Mapping[str, str]) -> str | None:
    """Return the column among `headers` that identifies the rows of `frame`, or None.

    One with an ID header and only a few blanks or duplicates is proposed too, so that importing it reports them and
    nobody is counted twice.
    """
    by_header = [
        name for name, header in headers.items() if matches_topic(header, "id") and _is_text_or_integer(frame[name])
    ]
    by_values = [name for name in frame.columns[:3] if name in headers and _has_code_values(frame[name])]
    if (first := frame.columns[0]) in headers and first.startswith("Column ") and _has_serial_values(frame[first]):
        by_values.insert(0, first)
    min_distinct_count = min(0.9 * len(frame), max(len(frame) - 1, 1))
    valid = next((name for name in (*by_header, *by_values) if has_valid_ids(frame[name])), None)
    return valid or next((name for name in by_header if frame[name].nunique() >= min_distinct_count), None)


def _find_broken_id_columns(frame: pd.DataFrame, headers: Mapping[str, str], names: Collection[str]) -> list[str]:
    """Return the columns that would identify the rows of `frame`, were it not that a candidate spans several rows.

    Importing one reports its blanks or repeats, where row numbers would make each such row a candidate.
    """
    id_columns = [
        name
        for name in frame.columns[:3]
        if name in headers
        and _is_text_or_integer(cells := frame[name].dropna())
        and cells.nunique() > max(len(cells) / MAX_ROWS_PER_ID, 2)
        and (
            matches_topic(headers[name], "id")
            or ((cells.is_unique or name == frame.columns[0]) and _has_code_values(cells))
        )
    ]
    return id_columns or [name for name in names if frame[name].hasnans and frame[name].dropna().is_unique]


def _is_text_or_integer(cells: pd.Series) -> bool:
    return cells.dtype.kind == "O" or (cells.dtype.kind == "f" and not (cells.dropna() % 1).any())


def _has_code_values(cells: pd.Series) -> bool:
    """Return whether `cells` hold codes such as `C017`, or e-mail addresses."""
    return cells.dtype.kind == "O" and bool(cells.head(SAMPLE_SIZE).str.fullmatch(r"([^\W\d]+ )?\S*[\d@]\S*").all())


def _has_serial_values(cells: pd.Series) -> bool:
    """Return whether `cells` hold long or consecutive integers."""
    is_integer = cells.dtype.kind == "f" and len(cells) > 4 and _is_text_or_integer(cells)
    return is_integer and bool(cells.min() >= 1000 or (cells.diff().iloc[1:] == 1).all())


def _is_name(cells: pd.Series) -> bool:
    return cells.dtype.kind == "O" and not _has_code_values(cells)


def _find_person_columns(
    frame: pd.DataFrame, project_type: ProjectType, headers: Mapping[str, str], roles: Mapping[str, ColumnRole]
) -> list[str]:
    """Return the columns without a role that name each row's own person under a header other than "Name", best first.

    There are none if the ID column holds names, or if the table has columns for the parts of a name.
    """
    id_columns = [name for name, role in roles.items() if role is ColumnRole.ID]
    if any(matches_topic(header, "given_name", "family_name") for header in headers.values()) or any(
        is_named_id(frame[name]) and not matches_topic(name, "non_person") for name in id_columns
    ):
        return []
    rows = frame.drop_duplicates(id_columns) if id_columns and ColumnRole.ASSESSOR in roles.values() else frame
    by_header, by_values = [], []
    for name, header in headers.items():
        if name in roles or not _is_name(cells := rows[name].dropna().head(SAMPLE_SIZE)):
            continue
        if matches_topic(header, "lead_name"):
            # In triage, an investigator is a member of staff.
            if project_type is ProjectType.SELECTION and cells.nunique() > len(cells) / MAX_ROWS_PER_ID:
                by_header.append(name)
        elif (
            cells.nunique() >= MIN_DISTINCT_NAME_SHARE * min(len(rows), SAMPLE_SIZE)
            and not matches_topic(header, "third_party", "non_person", "thing", "free_text")
            and has_recognized_names(cells)
        ):
            by_values.append(name)
    recognized = [name for name in by_header if has_recognized_names(rows[name])]
    return [*recognized, *by_values] or by_header


def is_named_id(cells: pd.Series) -> bool:
    """Return whether the ID column `cells` holds names."""
    has_name_header = matches_topic(str(cells.name), "lead_name", *_NAME_TOPICS.values())
    if has_name_header and cells.dtype.kind == "O":
        return not cells.dropna().head(SAMPLE_SIZE).str.contains(r"[\d@]").all()
    return has_recognized_names(cells)


def _find_review_keys(
    frame: pd.DataFrame, id_headers: Mapping[str, str], assessor_headers: Mapping[str, str], *, is_chosen: bool
) -> tuple[str, ...]:
    """Return the columns of candidates and of assessors, if candidates repeat under different assessors, or else ().

    With `is_chosen`, the user has named the assessor column.
    """
    assessors = {
        name: is_headed
        for name, header in assessor_headers.items()
        if (is_headed := is_chosen or matches_topic(header, "assessor")) or _may_be_assessors(frame[name])
    }
    for assessor in sorted(assessors, key=assessors.__getitem__, reverse=True):
        for name, header in id_headers.items():
            is_id = matches_topic(header, "candidate") or _has_code_values(frame[name])
            is_first = [name] == [other for other in frame.columns[:2] if other != assessor][:1]
            is_possible = name != assessor and (is_id or is_first) and _is_text_or_integer(frame[name])
            if is_possible and _is_review_pair(
                frame[name], frame[assessor], needs_evidence=not (is_id and assessors[assessor])
            ):
                return name, assessor
    return ()


def _may_be_assessors(cells: pd.Series) -> bool:
    return (
        cells.dtype.kind == "O"
        and not cells.hasnans
        and 2 <= cells.nunique() <= min(len(cells) / 3, MAX_ASSESSOR_COUNT)
    )


def _is_review_pair(candidates: pd.Series, assessors: pd.Series, *, needs_evidence: bool) -> bool:
    """Return whether `candidates` repeat, but hardly ever under the same one of `assessors`.

    With `needs_evidence`, the headers do not say so, and the pattern must be one that chance would not give.
    """
    repeated_share = candidates.duplicated().mean()
    if repeated_share <= (0.4 if needs_evidence else 0.1):
        return False
    collision_share = pd.concat([candidates, assessors], axis="columns").duplicated().mean()
    if not needs_evidence:
        return bool(collision_share < 0.1)
    counts, shares = candidates.value_counts(), assessors.value_counts(normalize=True)
    if collision_share or counts.max() > MAX_REVIEWS_PER_CANDIDATE or len(counts) < len(shares):
        return False
    expected_collisions = (counts * (counts - 1) / 2).sum() * (shares**2).sum()
    return bool(expected_collisions >= MIN_EXPECTED_COLLISIONS) or has_person_names(assessors.drop_duplicates())
