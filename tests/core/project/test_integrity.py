"""A corrupted or externally modified project file is detected before it is used or written."""

import os
import random
import shutil
import sqlite3
from contextlib import closing, suppress

import pytest
from tests.tables import create_selection_project, finish_selection, run_batch, run_round

from triway import InputError
from triway.common.errors import SaveError
from triway.project.opening import open_project
from triway.project.selection import erasure
from triway.project.selection.rounds import workflow
from triway.project.triage.reviews import reviewing
from triway.reports.report import write_report
from triway.storage.records import TABLES
from triway.storage.serialization import to_row
from triway.storage.stored_keys import SQL_TABLE_NAMES


def execute_sql(path, statement):
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        return db.execute(statement).fetchall()


def get_stored_rows(project):
    records = project.state.records
    return [to_row(record) for name in TABLES for record in getattr(records, name).values()]


def test_each_record_has_its_tables_columns(selection_project):
    for record_type in TABLES.values():
        columns = execute_sql(selection_project.path, f"PRAGMA table_info({SQL_TABLE_NAMES[record_type]})")
        assert tuple(name for _, name, *_ in columns) == record_type._fields


def test_the_audit_log_is_append_only(selection_project):
    for statement in ("DELETE FROM audit_log", "UPDATE audit_log SET user = 'x'"):
        with pytest.raises(sqlite3.IntegrityError, match="append-only"):
            execute_sql(selection_project.path, statement)


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("PRAGMA user_version = 99", "newer Triway"),
        ("PRAGMA application_id = 1", "not a Triway project"),
        ("PRAGMA user_version = 1", "damaged"),
        ("PRAGMA user_version = 2", "damaged"),
        ("DROP TABLE comments", "damaged"),
        ("DELETE FROM checksum", "damaged"),
        ("DELETE FROM selection_settings WHERE entry_id > 0", "damaged"),
        ("""UPDATE selection_settings SET setup = replace(setup, '"places":5', '"places":6')""", "damaged"),
    ],
)
def test_a_newer_foreign_or_damaged_file_is_refused_untouched(path, statement, message):
    create_selection_project(path).close()
    shutil.rmtree(path.parent / "Triway backups")
    execute_sql(path, statement)
    before = path.read_bytes()
    with pytest.raises(InputError, match=message):
        open_project(path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def test_a_memory_error_is_not_reported_as_corruption(path, monkeypatch):
    def raise_memory_error(*_):
        raise MemoryError

    create_selection_project(path).close()
    monkeypatch.setattr("triway.storage.store.from_row", raise_memory_error)
    with pytest.raises(MemoryError):
        open_project(path)


def test_with_a_flipped_bit_a_selection_is_refused_or_holds_the_same_values(selection_project, path):
    finish_selection(selection_project)
    selection_project.close()
    check_bit_flips(path)


def test_with_a_flipped_bit_a_triage_project_is_refused_or_holds_the_same_values(triage_project, path):
    reviewing.decide_case(triage_project, run_batch(triage_project).results.index[0], "Ill", "A note")
    triage_project.close()
    check_bit_flips(path)


def check_bit_flips(path):
    with open_project(path) as project:
        content, expected_rows = path.read_bytes(), get_stored_rows(project)
    rng, rejected_count = random.Random(0), 0
    for offset in rng.sample([offset for offset, byte in enumerate(content) if byte], 150):
        path.write_bytes(content[:offset] + bytes([content[offset] ^ 1 << rng.randrange(8)]) + content[offset + 1 :])
        rejected_count += 1
        with suppress(InputError), open_project(path) as project:
            rejected_count -= 1
            assert get_stored_rows(project) == expected_rows
    assert rejected_count > 100


@pytest.mark.parametrize("arrive", [shutil.copyfile, shutil.copy2, os.replace])
def test_replacing_an_open_project_file_is_detected_before_any_write(selection_project, path, tmp_path, arrive):
    workflow.propose_round(selection_project)
    selection_project.copy_to(other := tmp_path / "other.triway")
    with open_project(other) as project:
        workflow.confirm_round(project)
    other_content = other.read_bytes()
    arrive(other, path)

    for write in (workflow.confirm_round, lambda project: erasure.erase_candidate(project, 0)):
        with pytest.raises(SaveError, match="changed by another window or program"):
            write(selection_project)
    assert path.read_bytes() == other_content
    assert selection_project.state.standing.rounds == ()


def test_a_bit_flip_in_an_open_file_is_detected_before_any_write(selection_project, path):
    path.write_bytes(path.read_bytes().replace(b"C017", b"C217"))
    with pytest.raises(SaveError, match="changed by another"):
        workflow.propose_round(selection_project)


def test_a_file_replaced_by_an_identical_copy_stays_writable(selection_project, path, tmp_path):
    os.replace(shutil.copyfile(path, tmp_path / "synced"), path)  # noqa: PTH105
    run_round(selection_project)
    assert len(selection_project.state.standing.rounds) == 1


def test_after_file_deletion_writes_fail_but_export_and_copy_succeed(selection_project, path, tmp_path):
    run_round(selection_project)
    path.unlink()
    with pytest.raises(SaveError, match="moved or locked"):
        run_round(selection_project)
    write_report(selection_project, tmp_path / "report.xlsx")
    selection_project.copy_to(copy := tmp_path / "copy.triway")
    with open_project(copy) as project:
        assert len(project.state.standing.rounds) == 1
        assert not path.exists()


def test_a_snapshot_is_unchanged_by_later_actions(selection_project):
    before = selection_project.state
    finish_selection(selection_project)
    assert before.rounds == []
    assert not before.is_finished
    assert selection_project.state.is_finished
