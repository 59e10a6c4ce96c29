"""Load a file, unpack or decrypt its container, and reject unsupported or corrupt files with the reason."""

import io
import re
import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from xml.etree.ElementTree import ParseError
from xml.parsers.expat import ExpatError
from zipfile import BadZipFile, ZipFile

lazy import msoffcrypto

from triway.common.errors import InputError, WorkbookPasswordError
from triway.common.number_format import format_number
from triway.common.progress import Progress
from triway.tables.limits import MAX_FILE_BYTES, MAX_UNCOMPRESSED_BYTES, create_size_error

ZIP_SIGNATURE = b"PK\x03\x04"
OLE_SIGNATURE = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"
_ZIPPED_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".ods")
_TEXT_SUFFIXES = (".csv", ".tsv", ".txt")
_UNSUPPORTED_SIGNATURES = {
    rb"%PDF": "a PDF document",
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a": "a picture",
    rb"SQLite format 3": "a database or a Triway project",
    rb"\x1f\x8b|7z\xbc\xaf|Rar!": "a compressed archive",
    rb"\{\\rtf": "a word processor's document",
    rb"(?i)(\xef\xbb\xbf)?\s*mime-version:": "a saved e-mail or a single-file web page",
    rb'(\xef\xbb\xbf)?\s*(\[\s*)?\{\s*"': "a JSON file",
}
_FORMAT_ERRORS = (BadZipFile, ParseError, ExpatError, struct.error, zlib.error)
_BUILT_IN_ERRORS = (EOFError, LookupError, OSError, OverflowError, RuntimeError, StopIteration, ValueError)


def read_file(path: Path) -> bytes:
    try:
        if (size := path.stat().st_size) > MAX_FILE_BYTES:
            raise create_size_error(f"{format_number(size // 10**6)} MB, and the limit is {MAX_FILE_BYTES // 10**6} MB")
        if not path.is_file():
            raise InputError(f'"{path.name}" is not a file. Choose a spreadsheet.')
        return path.read_bytes()
    except FileNotFoundError:
        raise InputError(f'There is no file "{path}". It may have been moved or renamed.') from None
    except OSError as error:
        raise InputError(f'Cannot open "{path.name}" ({error.strerror}). Close it in any other program.') from None


def check_format(name: str, data: bytes, *, is_text: bool) -> None:
    """Raise InputError if `data` is unsupported or contradicts the suffix of `name`."""
    suffix = Path(name).suffix.lower()
    if not data:
        raise InputError(f'"{name}" is empty.')
    if name.startswith("~$") and len(data) < 1000:
        raise InputError(f'"{name}" is the lock file that Excel keeps for an open workbook. Open "{name[2:]}".')
    if description := _describe_unsupported(data):
        advice = "Put the table into Excel and save it as a workbook."
        raise InputError(f'"{name}" is {description}, not a spreadsheet; it may have been renamed. {advice}')
    if is_text and suffix in _ZIPPED_SUFFIXES:  # Excel rejects these too, but opens text that is named ".xls".
        advice = "If it is text, rename it to end in .csv."
        raise InputError(f'"{name}" is not a workbook: it is damaged, or is text renamed to {suffix}. {advice}')
    if _is_encrypted_ods(data):
        raise InputError(f'"{name}" is password-protected. Save a copy without the password.')
    if suffix in _TEXT_SUFFIXES and data.startswith((ZIP_SIGNATURE, OLE_SIGNATURE)):
        expected_suffix = ".xlsx" if data.startswith(ZIP_SIGNATURE) else ".xls"
        raise InputError(f'"{name}" is a workbook that was renamed to {suffix}. Rename it to end in {expected_suffix}.')


@contextmanager
def translate_parse_errors(name: str) -> Iterator[None]:
    """Convert the exceptions that parsing the corrupt workbook `name` can raise to InputError."""
    try:
        yield
    except InputError:
        raise
    except (*_FORMAT_ERRORS, *_BUILT_IN_ERRORS) as error:
        if "limit exceeded" in str(error):
            raise create_size_error("cells spread over too large an area") from None
        cause = "it is damaged or was cut short (truncated), perhaps by an unfinished download"
        raise InputError(f'Cannot read "{name}": {cause}. Get a new copy.') from error


def open_archive(data: bytes, progress: Progress) -> ZipFile:
    """Open `data` as a zip archive, and raise InputError if a part decompresses beyond the size limits."""
    archive = ZipFile(io.BytesIO(data))
    for part in archive.infolist():
        if not part.filename.endswith((".xml", ".bin", ".rels")) or "pivotCache" in part.filename:
            continue
        is_sheet = "worksheets/" in part.filename or part.filename == "content.xml"
        is_zip_bomb = part.file_size > max(50_000_000, 200 * part.compress_size)
        if is_zip_bomb or part.file_size > (MAX_UNCOMPRESSED_BYTES if is_sheet else MAX_FILE_BYTES):
            raise create_size_error(f"a part that unpacks to {format_number(part.file_size // 10**6)} MB")
        if not (is_sheet and part.filename.endswith(".xml")):  # The readers stream those parts themselves.
            with archive.open(part) as stream:  # A part that understates its size fails its checksum.
                while stream.read(1 << 20):
                    progress(0)
    return archive


def _describe_unsupported(data: bytes) -> str | None:
    if data.startswith(OLE_SIGNATURE) and _has_stream(data, "WordDocument") and not _has_stream(data, "Workbook"):
        return "a Word document"
    if names := list_zip_members(data):
        if "word/document.xml" in names:
            return "a Word document"
        if not any(re.search(r"(?i)^(mimetype|content\.xml|xl/)|workbook\w*\.(xml|bin)$", name) for name in names):
            return "a zip archive"
    if re.match(rb"\W*<\?xml", data) and not re.search(rb"(?i)<(\w+:)?(html|table|workbook)\b", data[:100_000]):
        return "an XML document"
    return next((label for pattern, label in _UNSUPPORTED_SIGNATURES.items() if re.match(pattern, data[:1000])), None)


def list_zip_members(data: bytes) -> list[str]:
    if data.startswith(ZIP_SIGNATURE):
        with suppress(BadZipFile, ValueError, NotImplementedError, struct.error):
            return ZipFile(io.BytesIO(data)).namelist()
    return []


def _has_stream(data: bytes, name: str) -> bool:
    return f"{name}\0".encode("utf-16-le") in data


def is_encrypted(data: bytes) -> bool:
    if data.startswith(OLE_SIGNATURE):
        with suppress(Exception):  # The xls reader reports a corrupt file.
            # msoffcrypto rejects a rights-managed package, which `decrypt_workbook` explains.
            return _has_stream(data, "EncryptedPackage") or msoffcrypto.OfficeFile(io.BytesIO(data)).is_encrypted()
    return False


def decrypt_workbook(name: str, data: bytes, password: str) -> bytes:
    """Decrypt `data` with `password` in memory, so that no plaintext is written to disk."""
    try:
        book, output = msoffcrypto.OfficeFile(io.BytesIO(data)), io.BytesIO()
        book.load_key(password=password, **({"verify_password": True} if book.format == "ooxml" else {}))
        book.decrypt(output)
    except msoffcrypto.exceptions.InvalidKeyError:
        raise WorkbookPasswordError(f'That is not the password of "{name}".') from None
    except Exception as error:
        raise InputError(
            f'"{name}" is damaged, or is protected in a way that Triway can\'t open. '
            "Open it in Excel and save a copy without the password."
        ) from error
    return output.getvalue()


def _is_encrypted_ods(data: bytes) -> bool:
    if "META-INF/manifest.xml" in list_zip_members(data):
        with suppress(Exception), ZipFile(io.BytesIO(data)).open("META-INF/manifest.xml") as manifest:
            return b"encryption-data" in manifest.read(1 << 20)
    return False
