# The PyInstaller spec of the standalone build, which runs without Python. docs/installing.md has the command.
import sys
from pathlib import Path

ROOT = Path(SPECPATH).parent
sys.path.insert(0, str(ROOT))

from numba.pycc.platform import external_compiler_works
from PyInstaller.utils.hooks import collect_data_files, collect_submodules, copy_metadata
from tools.standalone.kernels import compile_kernels
from tools.standalone.licenses import write_licenses
from tools.standalone.unused import UNUSED_MODULES, remove_unused

PACKAGES = ["triway", "triway_desktop", "triway_resources"]

if precompiled := external_compiler_works():
    compile_kernels(Path(workpath))
else:
    print("No C compiler was found, so the build includes numba and is much larger.")

analysis = Analysis(
    [str(ROOT / "desktop" / "triway_launcher" / "__main__.py")],
    pathex=[workpath, *(str(ROOT / directory) for directory in ("core", "desktop", "resources"))],
    hiddenimports=[module for package in PACKAGES for module in collect_submodules(package)],
    datas=[*(file for package in PACKAGES for file in collect_data_files(package)), *copy_metadata("triway")],
    excludes=[*UNUSED_MODULES, *(["numba", "llvmlite"] if precompiled else [])],
    runtime_hooks=[str(ROOT / "tools" / "standalone" / "without_numba.py")] if precompiled else [],
    optimize=2,  # Strips docstrings.
    hooksconfig={"matplotlib": {"backends": ["Agg"]}},
    # As source files: the LGPL lets users replace docxtpl, and numba caches only what it has the source of.
    module_collection_mode={"docxtpl": "py", "triway": "pyz" if precompiled else "py"},
)
archive = PYZ(analysis.pure)
binaries, datas = remove_unused(analysis.binaries, analysis.datas, Path(workpath))


def build_executable(name, console):
    return EXE(archive, analysis.scripts, [("O", None, "OPTION")] * 2, name=name, console=console, exclude_binaries=True)


# On Windows and macOS a program either has a console or has none, so the command line gets its own.
console_by_name = {"triway": True} if sys.platform == "linux" else {"Triway": False, "triway-cli": True}
collection = COLLECT(*(build_executable(*item) for item in console_by_name.items()), binaries, datas, name="Triway")
kept_names = {name for name, _, _ in (*binaries, *datas, *analysis.pure, *analysis.scripts)}
all_entries = (*analysis.binaries, *analysis.datas, *analysis.pure, *analysis.scripts)
write_licenses({Path(source) for name, source, _ in all_entries if name in kept_names}, Path(collection.name, "Licences"))
if sys.platform == "darwin":
    BUNDLE(collection, name="Triway.app")
