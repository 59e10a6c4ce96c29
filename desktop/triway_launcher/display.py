"""Checks for a display and Qt's system libraries, without which Qt would abort the process."""

import ctypes
import os
import sys

# Maps each system library that Qt loads to the Debian or Ubuntu package that provides it.
QT_LIBRARIES = {
    "libEGL.so.1": "libegl1",
    "libGL.so.1": "libgl1",
    "libdbus-1.so.3": "libdbus-1-3",
    "libfontconfig.so.1": "libfontconfig1",
    "libglib-2.0.so.0": "libglib2.0-0",
    "libxkbcommon.so.0": "libxkbcommon0",
}
X11_LIBRARIES = {
    "libX11-xcb.so.1": "libx11-xcb1",
    "libxcb-cursor.so.0": "libxcb-cursor0",
    "libxcb-icccm.so.4": "libxcb-icccm4",
    "libxcb-image.so.0": "libxcb-image0",
    "libxcb-keysyms.so.1": "libxcb-keysyms1",
    "libxcb-randr.so.0": "libxcb-randr0",
    "libxcb-render-util.so.0": "libxcb-render-util0",
    "libxcb-shape.so.0": "libxcb-shape0",
    "libxcb-xkb.so.1": "libxcb-xkb1",
    "libxkbcommon-x11.so.0": "libxkbcommon-x11-0",
}
NO_DISPLAY_MESSAGE = (
    "there is no display to open the window on. Start Triway from a desktop session, "
    'or use the command line: see "triway --help".'
)


def find_display_problem() -> str:
    """Return a message that says why the window cannot open and how to fix it, or "" if it can open."""
    if sys.platform != "linux":
        return ""
    platform = os.environ.get("QT_QPA_PLATFORM") or ("wayland" if os.environ.get("WAYLAND_DISPLAY") else "xcb")
    if platform == "xcb" and not os.environ.get("DISPLAY"):
        return NO_DISPLAY_MESSAGE
    required = QT_LIBRARIES | (X11_LIBRARIES if platform == "xcb" else {})
    if missing := [package for library, package in required.items() if not _can_load(library)]:
        return (
            "the window needs system libraries that are not installed. On Debian or Ubuntu, run:\n"
            f"  sudo apt install {' '.join(missing)}"
        )
    return ""


def _can_load(library: str) -> bool:
    try:
        ctypes.CDLL(library)
    except OSError:
        return False
    return True
