"""Excludes the modules and files that PyInstaller collects but Triway never loads."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

from tools.standalone import icu

UNUSED_MODULES = (
    *("tkinter", "pytest", "hypothesis", "mypy", "openpyxl", "setuptools", "pygments", "rich"),
    *("ssl", "_ssl", "sqlite3", "readline", "curses", "_curses", "pydoc_data"),
    *("PySide6.QtNetwork", "PySide6.QtDBus", "PySide6.QtOpenGL", "PySide6.QtTest"),
    *("PIL._avif", "PIL._webp", "PIL._imagingcms", "PIL._imagingft", "PIL._imagingtk", "PIL.ImageQt"),
    *("lxml.objectify", "lxml.html", "lxml.isoschematron", "scipy.io", "scipy.cluster"),
    *("sklearn.datasets", "sklearn.cluster", "sklearn.tree", "sklearn.manifold", "sklearn.gaussian_process"),
    *("matplotlib._qhull", "matplotlib._tri", "matplotlib.pyplot", "contourpy", "pydantic.v1"),
)
_UNUSED_FILES = re.compile(
    r"""PySide6/(Qt/)?translations/ | opengl32sw
    | /plugins/(?!platforms/|platforminputcontexts/|platformthemes/libqxdg|wayland-(shell|decoration)|.*qsvg)
    | /platforms/(lib)?q(eglfs|linuxfb|minimal|vkkhr|vnc|direct2d)
    | mpl-data/(sample_data|images|fonts/(afm|pdfcorefonts|ttf/(cm|STIX|DejaVuSerif|DejaVuSansMono|.*Oblique)))
    | sklearn/datasets/ | \.(pyx|pxd|pxi|tp|pyi|c|cpp|h)$""",
    re.VERBOSE,
)
# Small libraries that Qt needs and a Linux desktop may lack. No other system library is bundled.
_BUNDLED_SYSTEM_LIBRARIES = re.compile(r"libxcb-(cursor|icccm|image|keysyms|render-util|util)\.")


def remove_unused(binaries, datas, temp_directory):
    """Filter `binaries` and `datas`, which are PyInstaller's lists of (name, source, typecode)."""
    binaries, datas = ([entry for entry in entries if _is_used(*entry)] for entries in (binaries, datas))
    if sys.platform == "linux":
        linked = _filter_linked(binaries)
        binaries = [(name, _strip_binary(name, source, temp_directory), kind) for name, source, kind in linked]
    names = {name for name, _, _ in (*binaries, *datas)}
    return binaries, [entry for entry in datas if entry[2] != "SYMLINK" or entry[1] in names]


def _is_used(name, source, kind):
    is_system_library = name.startswith("lib") and source.startswith(("/lib", "/usr/lib")) and "python" not in name
    is_excluded = is_system_library or _UNUSED_FILES.search(Path(name).as_posix())
    return bool(_BUNDLED_SYSTEM_LIBRARIES.match(name)) or not is_excluded


def _filter_linked(binaries):
    """Keep the `binaries` that are extensions, plugins or libpython, and their transitive dependencies."""
    sources_by_name = {Path(name).name: source for name, source, kind in binaries if kind == "BINARY"}
    roots = [entry for entry in binaries if entry[2] == "EXTENSION" or re.search("/plugins/|^libpython", entry[0])]
    pending, needed = [source for _, source, _ in roots], set()
    while pending:
        listing = subprocess.check_output(["objdump", "-p", pending.pop()], text=True)
        new = (sources_by_name.keys() - needed) & set(re.findall(r"NEEDED\s+(\S+)", listing))
        needed |= new
        pending += [sources_by_name[name] for name in new]
    return [entry for entry in binaries if entry in roots or Path(entry[0]).name in needed]


def _strip_binary(name, source, temp_directory):
    """Return a copy of `source` without debug symbols. Skip a wheel's relinked `.libs`, which `strip` can break."""
    if ".libs/" in name:
        return source
    (destination := temp_directory / "stripped" / name).parent.mkdir(parents=True, exist_ok=True)
    if "libicudata" in name and shutil.which("cc"):
        icu.write_reduced_library(Path(source), destination)
    else:
        subprocess.run(["strip", shutil.copy(source, destination)], check=True)
    return str(destination)
