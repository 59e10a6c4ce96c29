"""Reading a Word template's parts, without what its editors left in it: comments, revisions and their names."""

import io
import posixpath
import re
from zipfile import ZipFile

from jinja2 import TemplateError
from lxml import etree

MAX_UNPACKED_BYTES = 50_000_000
MAX_XML_BYTES = 3_000_000
NAMESPACES = {
    "w": "http://schemas.openxmlformats.org/wordprocessingml/2006/main",
    "dc": "http://purl.org/dc/elements/1.1/",
    "cp": "http://schemas.openxmlformats.org/package/2006/metadata/core-properties",
    "ep": "http://schemas.openxmlformats.org/officeDocument/2006/extended-properties",
}
W = f"{{{NAMESPACES['w']}}}"

type Element = etree._Element
type Parts = dict[str, Element | bytes]
"""The members of a .docx by name. XML members are parsed."""

_PRIVATE_RELATIONSHIP = re.compile(
    r"/(comments\w*|people|documenttasks|thumbnail|attachedTemplate|mailMerge\w+|recipientData|custom-properties)$"
)
_PRIVATE_ELEMENTS = """
    //w:tr[w:trPr/w:del] | //w:tc[w:tcPr/w:cellDel] | //w:del | //w:moveFrom | //w:cellIns | //w:cellMerge
    | //w:*[substring(local-name(), string-length(local-name()) - 5) = 'Change']
    | //w:*[starts-with(local-name(), 'comment') or starts-with(local-name(), 'customXmlIns')
        or starts-with(local-name(), 'customXmlDel') or starts-with(local-name(), 'customXmlMove')
        or starts-with(local-name(), 'moveFromRange') or starts-with(local-name(), 'moveToRange')]
    | //w:r[w:rPr/w:vanish[not(@w:val = '0' or @w:val = 'false')] and not(w:fldChar or w:instrText)]
    | //w:trackRevisions | //w:mailMerge | //w:attachedTemplate | //w:docVars
    | //dc:creator[not(contains(., '{{'))] | //dc:description | //cp:lastModifiedBy | //ep:Manager
"""


def read_clean_parts(document: bytes) -> Parts:
    """Return the parts of the .docx `document` with tracked changes accepted, and no comments or hidden text."""
    parts = _read_parts(document)
    _remove_private_parts(parts)
    for root in parts.values():
        if not isinstance(root, bytes):
            joined_paragraphs = find_elements(root, "//w:p[w:pPr/w:rPr[w:del or w:moveFrom]]")
            remove_elements(find_elements(root, _PRIVATE_ELEMENTS))
            remove_elements(find_elements(root, "//w:tbl[not(.//w:tr)]"))
            etree.strip_tags(root, f"{W}ins", f"{W}moveTo")
            for paragraph in joined_paragraphs:
                _join_next_paragraph(paragraph)
    return parts


def find_elements(root: Element, xpath: str) -> list[Element]:
    return list(root.xpath(xpath, namespaces=NAMESPACES))


def remove_elements(elements: list[Element]) -> None:
    for element in elements:
        if (parent := element.getparent()) is not None:
            parent.remove(element)


def _read_parts(document: bytes) -> Parts:
    with ZipFile(io.BytesIO(document)) as archive:
        sizes = {member.filename: member.file_size for member in archive.infolist()}
        xml_sizes = {name: size for name, size in sizes.items() if name.endswith((".xml", ".rels"))}
        for subject, counted, limit in (("it", sizes, MAX_UNPACKED_BYTES), ("its text", xml_sizes, MAX_XML_BYTES)):
            if sum(counted.values()) > limit:
                raise TemplateError(f"{subject} unpacks to more than the limit of {limit // 1_000_000} MB")
        parts: Parts = {}
        for name, size in sizes.items():
            with archive.open(name) as member:
                content = member.read(size)  # The declared size bounds decompression, even if it is false.
            parts[name] = etree.fromstring(content) if name in xml_sizes else content
        return parts


def _remove_private_parts(parts: Parts) -> None:
    """Remove the parts that `_PRIVATE_RELATIONSHIP` matches, with their relationships and content types."""
    for name, root in list(parts.items()):
        if name.endswith(".rels") and not isinstance(root, bytes):
            private = [element for element in root if _PRIVATE_RELATIONSHIP.search(element.get("Type", ""))]
            remove_elements(private)
            for relationship in private:
                target = posixpath.normpath(posixpath.join("/", name, "../..", relationship.get("Target", "")))
                directory, file_name = posixpath.split(target[1:])
                parts.pop(target[1:], None)
                parts.pop(f"{directory}/_rels/{file_name}.rels", None)
                content_types: Element = parts["[Content_Types].xml"]
                remove_elements([entry for entry in content_types if entry.get("PartName") == target])


def _join_next_paragraph(paragraph: Element) -> None:
    """Move the content of `paragraph`, whose paragraph mark was deleted, to the start of the next paragraph."""
    if (following := paragraph.getnext()) is not None and following.tag == paragraph.tag:
        start = len(following.findall(f"{W}pPr"))
        following[start:start] = [child for child in paragraph if child.tag != f"{W}pPr"]
        remove_elements([paragraph])
