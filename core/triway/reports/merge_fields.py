"""Conversion of Word's own mail-merge fields, and of fields in link addresses, to Jinja expressions."""

import re
from collections.abc import Collection

from jinja2 import TemplateError
from lxml import etree

from triway.reports.template_cleaning import Element, W, find_elements, remove_elements
from triway.views.selection.letters import to_field_name

_MERGE_FIELD = re.compile(r'\s*MERGEFIELD\s+(?:"([^"]+)"|(\S+))\s*(?:\\\*\s*(?:MERGEFORMAT|CHARFORMAT)\s*)*', re.I)
_MERGE_INSTRUCTION = re.compile(
    r"\s*(MERGE\w+|ADDRESSBLOCK|GREETINGLINE|IF|NEXT|NEXTIF|SKIPIF|ASK|FILLIN|DATABASE)\b", re.I
)
_LINK_FIELD = re.compile(r"(?:\{|%7b){2}(.*?)(?:\}|%7d){2}", re.I)
_PERCENT_ESCAPES = re.compile(r"(?:%[0-9a-f]{2})+", re.IGNORECASE)


def convert_merge_fields(root: Element, field_names: Collection[str]) -> None:
    """Replace each plain MERGEFIELD in `root`, and each typed «name» among `field_names`, with `{{ name }}`.

    Raise `TemplateError` for any other mail-merge instruction, which only Word could evaluate.
    """
    names_by_key = {name.casefold(): name for name in field_names} | {name: name for name in field_names}

    def format_expression(header: str) -> str:
        name = to_field_name(header)
        return f"{{{{ {names_by_key.get(name) or names_by_key.get(name.casefold(), name)} }}}}"

    for instruction, elements in _find_fields(root):
        if match := _MERGE_FIELD.fullmatch(instruction):
            _replace_with_text(elements, format_expression(match[1] or match[2]))
        elif _MERGE_INSTRUCTION.match(instruction):
            raise TemplateError(f'the Word field "{instruction.strip()}" cannot be filled in, so use {{{{ braces }}}}')
    for element in root.iter(f"{W}t"):
        element.text = re.sub(
            r"«(\w+)»",
            lambda match: format_expression(match[1]) if match[1] in field_names else match[0],
            element.text or "",
        )


def convert_link_fields(root: Element) -> None:
    """Make each field in a link address of `root` URL-encode its value, unless the address starts with the field."""

    def convert_field(match: re.Match[str]) -> str:
        is_prefix = match.string[: match.start()].strip() in ("", 'HYPERLINK "')
        expression = _PERCENT_ESCAPES.sub(lambda run: bytes.fromhex(run[0].replace("%", "")).decode(), match[1])
        return f"{{{{ ({expression}){'' if is_prefix else '|string|urlencode'} }}}}"

    for element in root.iter():
        if element.tag == f"{W}instrText":
            element.text = _LINK_FIELD.sub(convert_field, element.text or "")
        for attribute in ("Target", f"{W}instr"):
            if address := element.get(attribute):
                element.set(attribute, _LINK_FIELD.sub(convert_field, address))


def _find_fields(root: Element) -> list[tuple[str, list[Element]]]:
    """Return the instruction of each Word field in `root`, with its elements. An inner field precedes its outer one."""
    fields = [(element.get(f"{W}instr", ""), [element]) for element in root.iter(f"{W}fldSimple")]
    open_fields: list[list[Element]] = []
    for element in find_elements(root, "//w:r/w:fldChar | //w:r/w:instrText | //w:r/w:t"):
        boundary = element.get(f"{W}fldCharType")
        if boundary == "begin":
            open_fields.append([])
        if open_fields:
            open_fields[-1].append(element)
            if boundary == "end":
                elements = open_fields.pop()
                fields.append(("".join(part.text or "" for part in elements if part.tag == f"{W}instrText"), elements))
    return fields


def _replace_with_text(elements: list[Element], text: str) -> None:
    """Replace the field that consists of `elements` with `text`, in the format of its displayed result."""
    first = elements[0]
    if first.tag == f"{W}fldSimple":
        first.attrib.clear()
        first.tag, first[:] = f"{W}r", first.findall(f"{W}r/{W}rPr")[:1]
        elements = [etree.SubElement(first, f"{W}t")]
    result = next((element for element in elements if element.tag == f"{W}t"), elements[0])
    result.clear()
    result.tag, result.text = f"{W}t", text
    remove_elements([element for element in elements if element is not result])
