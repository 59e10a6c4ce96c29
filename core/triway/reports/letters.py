"""Letters rendered from Word templates, and the mail-merge sheet."""

import io
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pandas as pd
lazy import docx
lazy from docx.document import Document
lazy from docx.enum.style import WD_STYLE_TYPE
lazy from docx.shared import Mm

from triway.common.errors import InputError
from triway.common.files import (
    create_directory,
    delete_on_error,
    find_unused_path,
    to_file_stem,
    translate_os_errors,
    write_atomically,
)
from triway.common.progress import Progress, ignore_progress, iterate_with_progress
from triway.common.text_format import format_quoted_list
from triway.project.export_passwords import issue_candidate_password, issue_password
from triway.project.selection.rounds import letters
from triway.project.selection.snapshot import SelectionProject, SelectionSnapshot
from triway.reports.encryption import encrypt_document
from triway.reports.workbook import create_workbook
from triway.storage.records import LetterType
from triway.views.selection.letters import NumberField, build_letter_fields, build_merge_table, get_default_paragraphs
lazy from triway.reports.word_template import WordTemplate

MERGE_SHEET_STEM = "Mail merge"
OUTDATED_DIRECTORY = "Outdated"
_COPY_NUMBER = re.compile(r" \(\d+\)$")


def _create_blank_document() -> Document:
    """Create an A4 document without python-docx's hundreds of table styles, which would dominate rendering time."""
    document = docx.Document()
    document.core_properties.author = document.core_properties.comments = ""
    document.styles["Normal"].font.name = "Calibri"
    document.sections[0].page_width, document.sections[0].page_height = Mm(210), Mm(297)
    for style in list(document.styles):
        if style.type == WD_STYLE_TYPE.TABLE and style.name != "Normal Table":
            style.delete()
    for key, relationship in list(document.part.rels.items()):
        if relationship.reltype.endswith("/stylesWithEffects"):
            document.part.drop_rel(key)
    return document


def get_template(state: SelectionSnapshot, letter_type: LetterType) -> bytes:
    """Return the .docx template for `letter_type`: the one stored in the project, or else the default."""
    if custom := state.records.templates.get(letter_type):
        return custom.document
    document, buffer = _create_blank_document(), io.BytesIO()
    for text in get_default_paragraphs(letter_type):
        document.add_paragraph(text)
    document.save(buffer)
    return buffer.getvalue()


def _save_document(paths: list[Path], path: Path, content: bytes) -> None:
    """Write `content` to `path`, and append that to `paths`."""
    with write_atomically(path) as temp_path:
        temp_path.write_bytes(content)
    paths.append(path)


def write_letters(
    project: SelectionProject, output_directory: Path, progress: Progress = ignore_progress
) -> list[Path]:
    """Write one letter per candidate to `output_directory`. Return their paths, followed by the mail-merge sheet's.

    The earlier letters to these candidates and to their duplicate entries are moved to `OUTDATED_DIRECTORY` in it.
    """
    state = project.get_export_state(find_unused_path(output_directory, MERGE_SHEET_STEM, ".xlsx"))
    letter_types = letters.get_letter_types(state)
    fields = build_letter_fields(state, letter_types, project.user)
    templates = {
        key: WordTemplate(get_template(state, key), key.label, list(fields.columns))
        for key in map(LetterType, letter_types.unique())
    }
    used_fields = {name for template in templates.values() for name in template.field_names}
    names = dict(zip(letter_types.index, state.get_display_names(letter_types.index), strict=True))
    recipients = [*names.values(), *state.get_display_names(pd.Index(list(state.kept_ids_by_duplicate), dtype=int))]
    paths: list[Path] = []
    create_directory(output_directory)
    with _move_outdated_letters(output_directory, recipients), delete_on_error(paths), project.transaction():
        for (candidate_id, name), _ in iterate_with_progress(progress, names.items()):
            letter_type = LetterType(letter_types[candidate_id])
            document = _render_letter(templates[letter_type], fields.loc[candidate_id], name)
            path = find_unused_path(output_directory, _format_stem(letter_type, name), ".docx")
            password = issue_candidate_password(project, path, candidate_id)
            _save_document(paths, path, encrypt_document(document, password))
        paths.append(find_unused_path(output_directory, MERGE_SHEET_STEM, ".xlsx"))
        password = issue_password(project, paths[-1], "mail merge")
        with create_workbook(paths[-1], MERGE_SHEET_STEM, password) as workbook:
            workbook.add_table("Letters", build_merge_table(state, fields, used_fields))
        letters.record_letters(project, letter_types)
    return paths


def _render_letter(template: WordTemplate, fields: pd.Series, recipient: str) -> bytes:
    context = f'The letter is for "{recipient}".'
    if blanks := sorted(name for name in template.field_names if not str(fields[name])):
        test = f"{{% if {blanks[-1]} %}}"
        context += f" They have a blank for {format_quoted_list(blanks)}. Test for one first, as in {test}."
    return template.render_document(dict(fields), context)


def _format_stem(letter_type: LetterType, recipient: str) -> str:
    return to_file_stem(f"{letter_type.label} - {recipient}")


def _find_copies(directory: Path, stems: set[str], suffix: str) -> list[Path]:
    """Return the files in `directory` that `find_unused_path` could have named after one of `stems`."""
    return [path for path in directory.glob(f"*{suffix}") if {path.stem, _COPY_NUMBER.sub("", path.stem)} & stems]


@contextmanager
def _move_outdated_letters(directory: Path, recipients: Collection[str]) -> Iterator[None]:
    """Move the letters to `recipients` and their mail-merge sheet out of `directory`, and back if the block raises."""
    stems = {_format_stem(letter_type, recipient) for recipient in recipients for letter_type in LetterType}
    outdated = _find_copies(directory, stems, ".docx")
    with ExitStack() as rollback:
        if outdated:
            create_directory(directory / OUTDATED_DIRECTORY)
            outdated += _find_copies(directory, {MERGE_SHEET_STEM}, ".xlsx")
        for path in outdated:
            with translate_os_errors(path):
                moved = path.rename(find_unused_path(directory / OUTDATED_DIRECTORY, path.stem, path.suffix))
            rollback.callback(moved.rename, path)
        yield
        rollback.pop_all()


def write_templates(state: SelectionSnapshot, output_directory: Path) -> list[Path]:
    paths: list[Path] = []
    create_directory(output_directory)
    with delete_on_error(paths):
        for letter_type in LetterType:
            path = find_unused_path(output_directory, f"Template - {letter_type.label}", ".docx")
            _save_document(paths, path, get_template(state, letter_type))
    return paths


def import_templates(project: SelectionProject, paths: Sequence[Path]) -> None:
    """Store the templates at `paths` after a test render. Each file name must contain one `LetterType` label."""
    state, documents = project.state, {}
    for path in paths:
        matches = [member for member in LetterType if re.search(rf"\b{member.label}\b", path.stem, re.IGNORECASE)]
        if len(matches) != 1:
            labels = format_quoted_list([letter_type.label for letter_type in LetterType])
            raise InputError(f'The file name "{path.name}" must contain exactly one of {labels}. Rename the file.')
        try:
            documents[matches[0]] = document = path.read_bytes()
        except OSError as error:
            raise InputError(f'"{path.name}" could not be opened: {error.strerror}.') from error
        fields = build_letter_fields(state, pd.Series(matches[0], state.table.rows.index), project.user)
        template = WordTemplate(document, matches[0].label, list(fields.columns))
        template.render_document({name: _get_sample_value(fields[name]) for name in template.field_names})
    letters.set_templates(project, documents)


def _get_sample_value(values: pd.Series) -> object:
    """Return the first of `values` that is not blank or zero. A field that is still empty is tried as a number."""
    return next(filter(None, values), NumberField(1, "1"))
