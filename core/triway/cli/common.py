"""Shared by all commands: opening tables and projects, and the result type."""

import os
from argparse import Namespace
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from triway.cli.passwords import EXPORT_PASSWORD_ENV, read_password
from triway.cli.terminal import print_message
from triway.common.errors import InputError, ProjectPasswordError
from triway.common.text_format import format_list, format_quoted_list
from triway.project.opening import open_project
from triway.project.project import Project
from triway.project.sheet_metadata import FORM_SHEET
from triway.project.state import Snapshot
from triway.schema import ColumnRole, ProjectType, TableSchema
from triway.tables import ColumnType, ReadOptions, Source, Table, open_source
from triway.tables.inference import infer_schema
from triway.tables.layout.excluded_rows import ABOVE_TABLE_REASON
from triway.tables.options import merge_mappings
from triway.views.copies import BACKUP_FAILED_MESSAGE, format_copy_notice


@dataclass(frozen=True)
class CommandResult:
    """The output of a command: `data` is printed with --json, and `text` otherwise."""

    data: dict[str, object]
    text: str
    messages: list[str] = field(default_factory=list)
    """Printed to stderr, so that stdout stays valid JSON."""
    exit_code: int = 0


def open_table_source(path: Path, project: Project[Any] | None = None) -> Source:
    """Open the table file at `path`. If it is encrypted, try the passwords of `project`, then ask for one."""
    source = project.open_source(path) if project else open_source(path)
    if source.is_locked:
        source.unlock(read_password(source.name))
    return source


def parse_read_options(args: Namespace) -> ReadOptions:
    if unknown_types := [column_type for _, column_type in args.kind if column_type not in list(ColumnType)]:
        allowed_types = format_quoted_list(list(ColumnType))
        raise InputError(f"--kind does not accept {format_quoted_list(unknown_types)}. Its values are {allowed_types}.")
    return ReadOptions(
        sheet=args.sheet,
        header_row=args.header_row,
        missing=tuple(args.missing),
        mappings=merge_mappings(*args.map),
        allow_outliers=getattr(args, "allow_unusual", False),
        kinds={name: ColumnType.TEXT for name, _ in getattr(args, "ratings", ())}
        | {name: ColumnType(column_type) for name, column_type in args.kind},
        decimal={"point": ".", "comma": ","}.get(args.decimal),
        day_first=None if args.dates is None else args.dates == "day-first",
        encoding=args.encoding,
        keep_rows=frozenset(args.keep_rows),
        drop_rows=frozenset(args.drop_rows),
        cells=dict(args.cell),
        names={letter.upper(): name for letter, name in args.name},
        hidden_rows=args.hidden_rows,
        hidden_columns=args.hidden_columns,
        struck=args.struck,
        row_names=args.row_names,
    )


def infer_table_schema(
    table: Table,
    project_type: ProjectType,
    roles: Mapping[str | None, ColumnRole],
    absent_roles: Collection[ColumnRole] = (),
) -> TableSchema:
    """Return the schema of `table`, with the `roles` that options gave. An omitted option has the key None."""
    chosen = {table.resolve_name(name): role for name, role in roles.items() if name}
    return infer_schema(table.frame, project_type, chosen, absent_roles=absent_roles, labels=table.labels)


def format_read_messages(table: Table, columns: Collection[str]) -> list[str]:
    """Return the import preview's messages for `table`. Those about a cell or a column are limited to `columns`."""
    excluded_rows = [
        f"row {row.row_number} ({row.reason.rstrip('.')})"
        for row in table.excluded_rows
        if (table.sheet, row.reason) != (FORM_SHEET, ABOVE_TABLE_REASON)  # Triway's own title and instructions.
    ]
    unparsed_cells = [f'{cell.address} "{cell.text}"' for cell in table.unparsed_cells if cell.column in columns]
    return [
        *table.notes,
        *([f"Left out: {format_list(excluded_rows)}."] if excluded_rows else []),
        *([f"Not understood, so blank: cell {format_list(unparsed_cells)}."] if unparsed_cells else []),
        *(f'"{column.name}": {column.note}' for column in table.columns if column.note and column.name in columns),
    ]


@contextmanager
def open_any_project(
    args: Namespace, opener: Callable[[Path, str, str], Project[Any]] = open_project
) -> Iterator[Project[Any]]:
    """Open `args.project` with `opener`, asking for a password if needed. Warn of copies and failed backups."""
    try:
        project = opener(args.project, args.by, "")
    except ProjectPasswordError:
        project = opener(args.project, args.by, read_password(args.project.name))
    if getattr(args, "unprotected", False):
        project.export_password = ""
    elif password := os.environ.get(EXPORT_PASSWORD_ENV):
        project.export_password = password
    with project:
        for copy in project.find_diverged_copies():
            print_message(format_copy_notice(copy))
        yield project
    if project.has_backup_failed:
        print_message(BACKUP_FAILED_MESSAGE)


def add_recovery_key(result: CommandResult, project: Project[Any]) -> CommandResult:
    """Return `result` with the recovery key of `project` added, if it is encrypted."""
    if not (key := project.recovery_key):
        return result
    message = f"If the password is forgotten, nothing but this recovery key opens the project. Keep it apart: {key}"
    return replace(result, data=result.data | {"recovery_key": key}, messages=[*result.messages, message])


def build_export_result(project: Project[Any], data: dict[str, object], text: str) -> CommandResult:
    """Return a command's `data` and `text`, with the passwords that `project` generated for the exported files."""
    if not (passwords := project.issued_passwords):
        return CommandResult(data, text)
    messages = [f'Password of "{name}": {password}' for name, password in passwords.items()]
    return CommandResult(data | {"passwords": passwords}, text, messages)


@contextmanager
def open_project_as[S: Snapshot](args: Namespace, state_type: type[S]) -> Iterator[Project[S]]:
    """Open `args.project`, and raise `InputError` unless its state is a `state_type`."""
    with open_any_project(args) as project:
        if not isinstance(project.state, state_type):
            actual, expected = project.state.project_type, state_type.project_type
            raise InputError(f'"{args.project.name}" is a {actual} project, and this command needs a {expected} one.')
        yield project
