"""A malformed project is refused as damaged in every format, even with a valid checksum, and never unpacked."""

import io
import shutil
import sqlite3
import tracemalloc
import zipfile
from contextlib import closing

import numpy as np
import pytest
from tests.released import FIXTURE_DIRECTORY

from triway import InputError
from triway.project.opening import open_project
from triway.storage import database
from triway.storage.arrays import LazyArrays, deserialize_arrays, serialize_arrays

MAX_ALLOCATED_BYTES = 50_000_000
ENDLESS_QUERY = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT max(i) FROM n"
CHECKSUM_TABLES = {2: "seal", 3: "checksum"}


@pytest.fixture(scope="module")
def original_paths(tmp_path_factory):
    """A triage project with a model and a batch, by format version."""
    paths = {1: FIXTURE_DIRECTORY / "format-1/triage.triway", 2: FIXTURE_DIRECTORY / "format-2/resaved-triage.triway"}
    directory = tmp_path_factory.mktemp("originals")
    with open_project(shutil.copy(paths[2], directory / "2.triway")) as project:
        project.copy_to(directory / "3.triway")
    return paths | {3: directory / "3.triway"}


@pytest.fixture(params=[1, 2, 3], ids="format {}".format)
def db(request, original_paths, path):
    shutil.copy(original_paths[request.param], path)
    with closing(sqlite3.connect(path, autocommit=True)) as db:
        yield db


def get_version(db):
    return db.execute("PRAGMA user_version").fetchone()[0]


def update_checksum(db):
    if checksum_table := CHECKSUM_TABLES.get(get_version(db)):
        schema = db.execute("SELECT type, name, sql FROM sqlite_schema").fetchall()
        names = {name for kind, name, _ in schema if kind == "table"} - {checksum_table, "journal", "blobs"}
        rows = {name: db.execute(f"SELECT * FROM {name}").fetchall() for name in names} | {"sqlite_schema": schema}
        db.execute(f"UPDATE {checksum_table} SET digest = ?", (f"{database.compute_checksum(rows):064x}",))


def update_column(db, table, column_index, convert):
    """Pass each value in a column through `convert`. The formats name columns differently, but keep their order."""
    column = db.execute(f"PRAGMA table_info({table})").fetchall()[column_index][1]
    db.create_function("convert", 1, convert)
    db.execute(f"UPDATE {table} SET {column} = convert({column})")


def assert_refused(db, path):
    update_checksum(db)
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match="is damaged"):
            open_project(path)
        assert tracemalloc.get_traced_memory()[1] < MAX_ALLOCATED_BYTES
    finally:
        tracemalloc.stop()


def build_archive(content, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", compression) as archive:
        archive.writestr("cells.npy", content)
    return buffer.getvalue()


def build_header(shape, dtype="<f8"):
    np.lib.format.write_array_header_1_0(
        buffer := io.BytesIO(), {"descr": dtype, "fortran_order": False, "shape": shape}
    )
    return buffer.getvalue()


@pytest.fixture(scope="module")
def compressed_archive():
    return build_archive(build_header((MAX_ALLOCATED_BYTES,), "|u1") + bytes(MAX_ALLOCATED_BYTES), zipfile.ZIP_DEFLATED)


def test_an_edit_with_an_updated_checksum_loads(db, path):
    """Show that only the content causes the errors in the other tests."""
    update_column(db, "sources", 1, lambda _: "edited.csv")
    update_checksum(db)
    with open_project(path) as project:
        assert project.state.table.name == "edited.csv"


@pytest.mark.parametrize(
    "script",
    [
        f"DROP TABLE IF EXISTS journal; CREATE VIEW journal (revision) AS {ENDLESS_QUERY}",
        f"CREATE TRIGGER endless AFTER INSERT ON sources BEGIN {ENDLESS_QUERY}; END",
        "ALTER TABLE sources ADD COLUMN padding BLOB AS (zeroblob(20000000))",
    ],
    ids=["view", "trigger", "generated column"],
)
def test_a_foreign_schema_is_refused(db, path, script):
    db.executescript(script)
    assert_refused(db, path)


def test_a_sibling_with_a_recursive_view_does_not_block_a_project(db, path, original_paths):
    original_path = shutil.copy(original_paths[get_version(db)], path.with_stem("original"))
    table = "meta" if get_version(db) == 1 else "project"
    db.executescript(f"DROP TABLE {table}; CREATE VIEW {table} (token) AS {ENDLESS_QUERY}")
    with open_project(original_path) as project:
        assert project.find_diverged_copies() == []


@pytest.mark.parametrize("text", ["", "null", '{"setup": 1}', "[" * 100_000], ids=["empty", "null", "partial", "deep"])
def test_malformed_json_is_refused(db, path, text):
    update_column(db, "models", 2, lambda _: text)
    assert_refused(db, path)


def test_a_row_count_of_billions_is_refused(db, path):
    table, column_index = ("sources", 3) if get_version(db) == 1 else ("imports", 1)
    column = db.execute(f"PRAGMA table_info({table})").fetchall()[column_index][1]
    db.execute(f"UPDATE {table} SET {column} = json_set({column}, '$.rows', 100000000000)")
    assert_refused(db, path)


@pytest.mark.parametrize(("table", "column_index"), [("models", 3), ("batches", 4)])
def test_a_compressed_archive_is_refused(db, path, compressed_archive, table, column_index):
    update_column(db, table, column_index, lambda _: compressed_archive)
    assert_refused(db, path)


def test_a_column_that_declares_terabytes_is_refused(db, path):
    header = build_header((10**12,))
    blob = b'{"cells": null}\n' + header if get_version(db) == 3 else build_archive(header)
    update_column(db, "columns", 3, lambda _: blob)
    assert_refused(db, path)


@pytest.mark.parametrize(
    "content",
    [
        build_header((10**12,)),
        build_header((10**12, 0)),
        build_header((10**12,), "<U0"),
        build_header((1,), "|O"),
        b"x",
    ],
    ids=["huge", "huge and empty", "no item size", "objects", "no header"],
)
def test_an_array_that_is_decoded_on_first_use_is_reported_as_damaged(content):
    with pytest.raises(InputError, match="is damaged"):
        LazyArrays(build_archive(content))["cells"]


def test_a_missing_array_is_reported_as_damaged():
    arrays = LazyArrays(serialize_arrays({}))
    assert arrays.get("cells") is None
    with pytest.raises(InputError, match=r"^A stored model or batch is damaged"):
        arrays["cells"]


@pytest.mark.parametrize(
    "array",
    [np.arange(6.0).reshape(2, 3).T, np.array("text"), np.array([""]), np.empty((3, 0)), np.zeros(2, "datetime64[us]")],
    ids=["Fortran order", "scalar", "empty text", "no columns", "dates"],
)
def test_an_array_survives_a_round_trip(array):
    np.testing.assert_array_equal(deserialize_arrays(serialize_arrays({"cells": array}))["cells"], array, strict=True)
