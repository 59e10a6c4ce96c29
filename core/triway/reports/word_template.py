"""A Word template, compiled once and rendered for each recipient."""

import io
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile
from zlib import error as ZlibError

from docxtpl import DocxTemplate
from jinja2 import Template, TemplateError
from lxml import etree

from triway.common.errors import InputError
from triway.common.text_format import format_list, format_quoted_list
from triway.reports.merge_fields import convert_link_fields, convert_merge_fields
from triway.reports.template_cleaning import Element, W, read_clean_parts
from triway.reports.template_sandbox import TemplateSandbox

MAX_TAG_COUNT = 500
_STORY_TAGS = {f"{W}{name}" for name in ("document", "hdr", "ftr", "footnotes", "endnotes")}
_TAG_START = re.compile(r"\{[{%#]")
_EVALUATION_ERRORS = TemplateError, ArithmeticError, LookupError, TypeError, ValueError, RecursionError, SyntaxError


class WordTemplate:
    def __init__(self, document: bytes, name: str, available_fields: Collection[str]) -> None:
        """Compile the .docx `document`. Raise `InputError`, which quotes `name`, unless it can be filled in."""
        self._name, self._sandbox, self._docx = name, TemplateSandbox(), DocxTemplate(None)
        with self._translate_errors():
            try:
                parts = read_clean_parts(document)
            except BadZipFile, ZlibError, KeyError, SyntaxError, RuntimeError, EOFError:
                parts = {}
            self._story_names = [key for key, part in parts.items() if getattr(part, "tag", "") in _STORY_TAGS]
            if not self._story_names:
                raise TemplateError("it is not a Word document (.docx)")
            self._parts = {
                key: part if isinstance(part, bytes) else self._compile_part(key, part, available_fields)
                for key, part in parts.items()
            }
            if unknown := sorted(self.field_names.difference(available_fields)):
                fields = format_list(available_fields, 40)
                raise TemplateError(f"there is no field {format_quoted_list(unknown)}. The fields are {fields}")

    @property
    def field_names(self) -> set[str]:
        """The fields that the template uses."""
        return self._sandbox.field_names

    def render_document(self, fields: Mapping[str, object], context: str = "") -> bytes:
        """Return the .docx with `fields` as escaped text. `context` is appended to the message of an error."""
        values = {name: _to_xml_text(fields[name]) for name in self.field_names}
        self._sandbox.reset_cost()
        with self._translate_errors(context), ZipFile(buffer := io.BytesIO(), "w", ZIP_DEFLATED) as archive:
            for name, part in self._parts.items():
                archive.writestr(name, part if isinstance(part, bytes) else self._render_part(name, part, values))
        return buffer.getvalue()

    def _compile_part(self, name: str, root: Element, available_fields: Collection[str]) -> Template | bytes:
        """Return the template of the XML part `root`, or its serialized form if it has no tags."""
        convert_link_fields(root)
        if name in self._story_names:
            convert_merge_fields(root, available_fields)
        addresses = [element.get(key, "") for element in root.iter("{*}*") for key in ("Target", f"{W}instr", "descr")]
        tag_count = len(_TAG_START.findall("".join([*root.itertext(), *addresses])))
        if not tag_count:
            return _serialize_xml(root)
        if tag_count > MAX_TAG_COUNT:
            raise TemplateError(f"it has more than the limit of {MAX_TAG_COUNT} fields and statements")
        if not (name in self._story_names or name.endswith(".rels") or name.startswith(("docProps/", "customXml/"))):
            raise TemplateError(f'the fields in its part "{name}", such as a chart or a diagram, cannot be filled in')
        return self._sandbox.compile_source(self._docx.patch_xml(etree.tostring(root, encoding="unicode")))

    def _render_part(self, name: str, template: Template, values: Mapping[str, object]) -> bytes:
        xml = self._sandbox.render_template(template, values)
        if name not in self._story_names:
            return _serialize_xml(etree.fromstring(xml))
        return _serialize_xml(self._docx.fix_tables(self._docx.resolve_listing(xml)))

    @contextmanager
    def _translate_errors(self, context: str = "") -> Iterator[None]:
        try:
            yield
        except _EVALUATION_ERRORS as error:
            cause = "a result is too large" if isinstance(error, OverflowError) else str(error).rstrip(".")
            raise InputError(f'The template "{self._name}" has a mistake: {cause}. {context}'.strip()) from error


def _serialize_xml(root: Element) -> bytes:
    return bytes(etree.tostring(root, encoding="UTF-8", xml_declaration=True, standalone=True))


def _to_xml_text(value: object) -> object:
    """Keep the line breaks and tabs of a string `value`, and replace the characters that XML forbids with spaces."""
    if not isinstance(value, str):
        return value
    return re.sub("[\0-\x08\x0b-\x1f\ufffe\uffff]", " ", "\n".join(value.splitlines()))
