"""All knowledge of earlier formats. Each migration converts the rows of one format version to the next, in memory."""

from collections.abc import Callable

from triway.storage.database import RowsByTable
from triway.storage.migrations import from_format_1, from_format_2
from triway.storage.migrations.schema_of_format_2 import add_schemas
from triway.storage.migrations.state_of_format_2 import add_state

_MIGRATIONS: dict[int, list[Callable[[RowsByTable], RowsByTable]]] = {
    1: [from_format_1.migrate_rows],
    2: [from_format_2.migrate_rows, add_state, add_schemas],
}
"""The steps that convert each format version to the next, in order."""
AUDIT_LOG_READERS = {1: from_format_1.read_audit_log, 2: from_format_2.read_audit_log}


def apply_migrations(rows: RowsByTable, version: int) -> RowsByTable:
    """Verify `rows`, which were read from a file of format `version`, and convert them to the current format."""
    if version == 2:
        from_format_2.verify_checksum(rows)
    for source_version in range(version, max(_MIGRATIONS) + 1):
        for migrate in _MIGRATIONS[source_version]:
            rows = migrate(rows)
    return rows
