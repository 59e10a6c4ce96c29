"""File writing that preserves existing data on failure."""

import errno
import ntpath
import os
import re
import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path, PurePath, PureWindowsPath

from triway.common.errors import SaveError

PROJECT_SUFFIX = ".triway"
DRAFT_SUFFIX = ".draft"
MAX_STEM_LENGTH = 60
_MAX_UNEXTENDED_LENGTH = 120
"""Windows limits a path to 259 characters, and the name of a backup can have about 130."""

_ERRNO_MESSAGES = {
    errno.ENOSPC: "the disk is full",
    errno.EROFS: "the folder is read-only",
    errno.EACCES: "the file is open in another program, such as Excel, or the folder is read-only",
    errno.ENOENT: "the folder does not exist",
    errno.EEXIST: "a file of that name already exists",
}


@contextmanager
def translate_os_errors(path: Path) -> Iterator[None]:
    """Re-raise an `OSError` from the block as a `SaveError` that says why `path` cannot be saved."""
    try:
        if os.name == "nt" and ntpath.isreserved(path.name):
            raise OSError(errno.EINVAL, "Windows does not allow that name")
        yield
    except OSError as error:
        cause = _ERRNO_MESSAGES.get(error.errno or 0, error.strerror or "the system refused")
        message = f'"{path.name}" could not be saved: {cause}. Nothing was changed. Try another name or folder.'
        raise SaveError(message) from error


def check_new_path(path: Path) -> None:
    """Raise `SaveError` if `path` exists or its directory does not. Call this before a long operation."""
    with translate_os_errors(path):
        if path.exists():
            raise OSError(errno.EEXIST, "")
        if not path.parent.is_dir():
            raise OSError(errno.ENOENT, "")


@contextmanager
def write_atomically(path: Path, draft_tag: str = "") -> Iterator[Path]:
    """Yield a temporary file, readable only by its owner, that replaces `path` if the block succeeds.

    Its directory has a short name that includes `draft_tag`, by which a caller can find what a killed process left.
    """
    name_hash = zlib.crc32(os.fsencode(path.name))
    temp_directory = to_extended_path(path.parent) / f".{draft_tag}{name_hash:08x}{DRAFT_SUFFIX}"
    shutil.rmtree(temp_directory, ignore_errors=True)  # A killed process may have left it.
    try:
        with translate_os_errors(path):
            temp_directory.mkdir()
            temp_directory.chmod(0o700)  # On Windows, mkdir(mode=0o700) sets an ACL that denies other users.
            temp_path = temp_directory / "draft"
            temp_path.touch(mode=0o600)
            yield temp_path
            with temp_path.open("rb+") as file:
                os.fsync(file.fileno())
            temp_path.replace(path)
        _sync_directory(path.parent)
    finally:
        shutil.rmtree(temp_directory, ignore_errors=True)


def _sync_directory(path: Path) -> None:
    """Make a rename in `path` survive a power failure. Windows and some network drives cannot sync a directory."""
    with suppress(OSError):
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def to_extended_path[P: PurePath](directory: P) -> P:
    """Add the prefix that lifts Windows' limit on the length of paths, if `directory` is resolved and long."""
    text = str(directory)
    is_resolved = isinstance(directory, PureWindowsPath) and directory.is_absolute() and ".." not in directory.parts
    if not is_resolved or len(text) <= _MAX_UNEXTENDED_LENGTH or text.startswith("\\\\?\\"):
        return directory
    return directory.with_segments(rf"\\?\UNC{text[1:]}" if text.startswith("\\") else rf"\\?\{text}")


@contextmanager
def delete_on_error(paths: list[Path]) -> Iterator[None]:
    """Delete the files in `paths` if the block raises."""
    try:
        yield
    except BaseException:
        for path in paths:
            with suppress(OSError):
                path.unlink()
        raise


def copy_permissions(source: Path, target: Path) -> None:
    """Copy the mode and group of `source` to `target`, where the file system supports them."""
    with suppress(OSError):
        shutil.copymode(source, target)
        if os.name == "posix":
            os.chown(target, -1, source.stat().st_gid)


def create_directory(path: Path) -> None:
    with translate_os_errors(path):
        path.mkdir(parents=True, exist_ok=True)


def to_file_stem(text: str) -> str:
    """Convert `text` to a file name stem of at most `MAX_STEM_LENGTH` characters that is valid on all platforms."""
    stem = re.sub(r'[\x00-\x1f<>:"/\\|?*]', "_", text)[:MAX_STEM_LENGTH].strip(" .") or "Untitled"
    return f"_{stem}" if ntpath.isreserved(stem) else stem


def find_unused_path(directory: Path, stem: str, suffix: str, *, prefix: str = "") -> Path:
    """Return an unused path in `directory`, named after `stem` and as much of `prefix` as fits before it."""
    prefix = prefix[: max(0, MAX_STEM_LENGTH - len(f" - {stem}"))].strip()
    stem = to_file_stem(f"{prefix} - {stem}" if prefix else stem)
    paths = (directory / f"{stem}{f' ({number})' if number > 1 else ''}{suffix}" for number in count(1))
    return next(path for path in paths if not path.exists())
