"""Shrinks the 30 MB of ICU data in Qt for Linux. Qt uses its collation and codecs, but not its display names."""

import re
import struct
import subprocess
from pathlib import Path

_UNUSED = re.compile(rb"/(brkitr|curr|lang|rbnf|region|translit|unit|zone)/")
_ALIGNMENT = 16


def write_reduced_library(library: Path, output_path: Path) -> None:
    """Copy `library` to `output_path` without the unused items.

    The library is one symbol: a header, a table of each item's name and data offsets, the names, and the data.
    """
    content = library.read_bytes()
    start = content.index(b"CmnD") - 12
    table_offset = start + struct.unpack_from("<H", content, start)[0]
    (item_count,) = struct.unpack_from("<I", content, table_offset)
    offsets = struct.iter_unpack("<II", content[table_offset + 4 :][: 8 * item_count])
    entries = [(table_offset + name, table_offset + data) for name, data in offsets]
    ends = [data for _, data in entries[1:]] + [len(content)]
    items = {
        content[name : content.index(0, name) + 1]: content[data:end]
        for (name, data), end in zip(entries, ends, strict=True)
    }
    data = output_path.with_name("icu.dat")
    used_items = {name: item for name, item in items.items() if not _UNUSED.search(name)}
    data.write_bytes(content[start:table_offset] + _pack_items(used_items))
    symbol = f"icudt{library.suffix[1:]}_dat"
    source = f'.section .rodata\n.globl {symbol}\n.balign {_ALIGNMENT}\n{symbol}: .incbin "{data}"\n'
    options = ["-shared", "-nostdlib", f"-Wl,-soname,{library.name},-z,noexecstack", "-x", "assembler", "-"]
    subprocess.run(["cc", *options, "-o", output_path], input=source, text=True, check=True)


def _pack_items(items: dict[bytes, bytes]) -> bytes:
    table, names = struct.pack("<I", len(items)), b"".join(items)
    name_offset = 4 + 8 * len(items)
    names += bytes(-(name_offset + len(names)) % _ALIGNMENT)
    data_offset = name_offset + len(names)
    for name, data in items.items():
        table += struct.pack("<II", name_offset, data_offset)
        name_offset, data_offset = name_offset + len(name), data_offset + len(data)
    return table + names + b"".join(items.values())
