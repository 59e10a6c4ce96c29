"""Collects the license texts of everything in the standalone build."""

import json
import re
import shutil
import subprocess
import sys
import sysconfig
from importlib.metadata import distributions
from pathlib import Path

TEXT_DIRECTORY = Path(__file__).with_name("texts")
# These wheels include no license file. LGPL 3 extends GPL 3, so it needs both texts.
EXTRA_LICENSES = {
    "pyside6_essentials": ("LGPL-3.txt", "GPL-3.txt", "Qt.txt"),
    "shiboken6": ("LGPL-3.txt", "GPL-3.txt"),
    "docxtpl": ("LGPL-2.1.txt",),
}
_LICENSE_PATTERN = re.compile("licen[cs]e|copying|notice", re.IGNORECASE)


def write_licenses(sources: set[Path], output_directory: Path) -> None:
    """Write one subdirectory of `output_directory` for each package that provides a file in `sources`."""
    python_paths = [Path(sysconfig.get_path("stdlib"), "LICENSE.txt"), Path(sys.base_prefix, "LICENSE.txt")]
    texts = {"Python": [path for path in python_paths if path.exists()], **dict(_find_wheel_licenses(sources))}
    texts |= dict(_find_conda_licenses(sources)) | dict(_find_debian_licenses(sources))
    if missing := [name for name, paths in texts.items() if not paths]:
        raise SystemExit(f"No licence text was found for {', '.join(missing)}. Add it to {TEXT_DIRECTORY}.")
    for name, paths in texts.items():
        (output_directory / name).mkdir(parents=True)
        for number, path in enumerate(paths, 1):
            destination = output_directory / name / path.name
            if destination.exists():
                destination = destination.with_stem(f"{destination.stem} ({number})")
            shutil.copyfile(path, destination)


def _find_wheel_licenses(sources):
    for wheel in distributions():
        files = {file: Path(file.locate()) for file in wheel.files or ()}
        if wheel.name != "triway" and not sources.isdisjoint(files.values()):
            paths = [path for file, path in files.items() if _LICENSE_PATTERN.search(str(file))]
            extras = [TEXT_DIRECTORY / name for name in EXTRA_LICENSES.get(wheel.name.lower(), ())]
            yield f"{wheel.name} {wheel.version}", [path for path in paths if ".py" not in path.suffix] + extras


def _find_conda_licenses(sources):
    """Yield license paths by conda package. A conda Python has separate packages for OpenSSL, zlib and the like."""
    for record in Path(sys.base_prefix, "conda-meta").glob("*.json"):
        package = json.loads(record.read_bytes())
        if package["name"] != "python" and any(Path(sys.base_prefix, file) in sources for file in package["files"]):
            texts = Path(package["extracted_package_dir"], "info", "licenses").rglob("*")
            yield f"{package['name']} {package['version']}", [path for path in texts if path.is_file()]


def _find_debian_licenses(sources):
    patterns = [f"*/{path.name}" for path in sources if path.is_relative_to("/lib") or path.is_relative_to("/usr/lib")]
    if patterns and shutil.which("dpkg"):
        output = subprocess.run(["dpkg", "--search", *patterns], capture_output=True, text=True).stdout
        for name in re.findall(r"^([\w.+-]+):", output, re.MULTILINE):
            yield name, [Path("/usr/share/doc", name, "copyright")]
