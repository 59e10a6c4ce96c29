"""Erasure of personal data: identities are removed from every table and note, and aggregate results are kept."""

import secrets
from collections.abc import Collection
from dataclasses import replace
from typing import Any

import pandas as pd

from triway.common.frames import map_distinct
from triway.project.imported_table import ImportedTable
from triway.project.project import Project
from triway.project.redaction import Redactor
from triway.storage.events import Event
from triway.storage.metadata import TableLayout
from triway.storage.records import ImportRecord


def erase_rows(
    project: Project[Any],
    row_ids: pd.Index,
    kept_columns: Collection[str],
    *,
    in_bulk: bool = False,
    aligned_frames: Collection[pd.DataFrame] = (),
) -> None:
    """Erase the identities, notes, documents and cells of `row_ids`, except in `kept_columns`. Redact all mentions."""
    records, tables = project.state.records, project.state.imported_tables
    schema, erased_ids = project.state.setup.schema, set(row_ids)
    redactor = Redactor(tables.values(), schema, row_ids, in_bulk=in_bulk, aligned_frames=aligned_frames)

    def redact_text(text: str, row_id: int | None = None) -> str:
        return "" if row_id in erased_ids or not text else redactor.redact_text(text)

    for record in records.imports.values():
        project.put_records(_redact_import(record, tables[record.source_id], row_ids, redactor))
    for column in records.columns.values():
        if column.name not in kept_columns:
            cells = column.cells.mask(tables[column.source_id].frame.index.isin(row_ids))
            cells = map_distinct(cells, redactor.redact_cell) if cells.dtype == "str" else cells
            project.put_records(column._replace(cells=cells))
    project.put_records(
        *(file._replace(name=redact_text(file.name)) for file in records.sources.values()),
        *(document._replace(name=redact_text(document.name)) for document in records.documents.values()),
        *(
            comment._replace(text=redact_text(comment.text, comment.candidate_id))
            for comment in records.comments.values()
        ),
        *(
            award._replace(conditions=redact_text(award.conditions, award.candidate_id))
            for award in records.awards.values()
        ),
        *(sent._replace(summary=redact_text(sent.summary, sent.candidate_id)) for sent in records.messages.values()),
        *(review._replace(note=redact_text(review.note, review.row_id)) for review in records.reviews.values()),
        *(entry._replace(note=redact_text(entry.note, entry.row_id)) for entry in records.audit_log.values()),
    )
    for settings in records.selection_settings.values():
        guidance = {name: redact_text(text) for name, text in settings.setup.guidance.items()}
        setup = replace(settings.setup, title=redact_text(settings.setup.title), guidance=guidance)
        project.put_records(settings._replace(setup=setup))
    for model in records.models.values():
        metadata = replace(model.metadata, layout=_redact_layout(model.metadata.layout, redactor))
        project.put_records(model._replace(metadata=metadata))
    project.remove_records(*(document for document in records.documents.values() if document.row_id in erased_ids))
    for row_id in row_ids:
        project.log_event(Event.ERASED, row_id=row_id)


def _redact_import(record: ImportRecord, table: ImportedTable, row_ids: pd.Index, redactor: Redactor) -> ImportRecord:
    is_erased, rows = table.rows.index.isin(row_ids), record.rows.copy()
    rows.loc[is_erased, "external_id"] = [f"Erased {secrets.token_hex(3).upper()}" for _ in range(is_erased.sum())]
    rows.loc[is_erased, ["name", "erased"]] = "", True
    unparsed = record.unparsed_cells[~record.unparsed_cells["row_id"].isin(row_ids)].reset_index(drop=True)
    unparsed = unparsed.assign(text=map_distinct(unparsed["text"], redactor.redact_text))
    return record._replace(layout=_redact_layout(record.layout, redactor), rows=rows, unparsed_cells=unparsed)


def _redact_layout(layout: TableLayout, redactor: Redactor) -> TableLayout:
    """Redact the sheet's name in `layout`, and drop its digest, from which a guessed name could be confirmed."""
    if not layout.sheet or (sheet := redactor.redact_text(layout.sheet)) == layout.sheet:
        return layout
    return replace(layout, sheet=sheet, saved_options=replace(layout.saved_options, sheet=None))
