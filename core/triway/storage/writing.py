"""Writing records to a new database, and finding the rows that differ between two sets of records."""

import errno
from collections.abc import Iterator
from pathlib import Path

import apsw

from triway.common.files import check_new_path, write_atomically
from triway.storage import blobs, database
from triway.storage.database import Revision, RowKey
from triway.storage.keys import EncryptionKey
from triway.storage.records import TABLES, Records
from triway.storage.serialization import Row, to_row
from triway.storage.stored_keys import SQL_TABLE_NAMES


def write_new_file(path: Path, records: Records, key: EncryptionKey | None, read_content: blobs.BlobReader) -> Revision:
    """Write `records` atomically to `path`, which must not exist."""
    check_new_path(path)
    with write_atomically(path) as temp_path:
        revision = write_temp_file(temp_path, records, key, read_content)
        check_new_path(path)
    return revision


def write_temp_file(
    path: Path, records: Records, key: EncryptionKey | None, read_content: blobs.BlobReader
) -> Revision:
    try:
        with database.transaction(path, key, writing=True) as db:
            revision = database.create_schema(db)
            revision.advance(0, database.write_rows(db, revision, find_changes(Records(), records)))
            blobs.insert_missing_blobs(db, records.blob_digests, read_content)
    except (apsw.FullError, apsw.IOError, apsw.CantOpenError, apsw.BusyError) as error:
        raise OSError(errno.ENOSPC if isinstance(error, apsw.FullError) else errno.EIO, "the disk failed") from error
    return revision


def find_changes(before: Records, after: Records) -> Iterator[tuple[RowKey, Row | None]]:
    """Yield the row of each record that is new or replaced in `after`, and None for each that is deleted."""
    for name, record_type in TABLES.items():
        old, new, table = getattr(before, name), getattr(after, name), SQL_TABLE_NAMES[record_type]
        if new is not old:
            yield from (((table, int(key)), None) for key in old.keys() - new.keys())
            yield from (
                ((table, int(key)), to_row(record)) for key, record in new.items() if old.get(key) is not record
            )
