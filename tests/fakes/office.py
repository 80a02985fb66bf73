"""Builders for the container formats of Office files."""

import io
import struct
import zipfile
from itertools import pairwise

_SECTOR_BYTES = 512
_MIN_STREAM_BYTES = 4096  # Shorter streams would need a mini stream.
_NO_ENTRY, _END_OF_CHAIN, _FAT_SECTOR = 0xFFFFFFFF, 0xFFFFFFFE, 0xFFFFFFFD
_FAT_SECTOR_COUNT = 4


def create_zip(members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


def create_compound_file(tree):
    """Returns an OLE file. In `tree`, a dict is a storage, and bytes are a stream that is padded with zeros."""
    fat = [_FAT_SECTOR] * _FAT_SECTOR_COUNT
    sectors = bytearray()
    entries = []

    def allocate_sectors(data):
        start = len(fat)
        sector_count = -(-len(data) // _SECTOR_BYTES)
        fat.extend([*range(start + 1, start + sector_count), _END_OF_CHAIN])
        sectors.extend(data.ljust(sector_count * _SECTOR_BYTES, b"\0"))
        return start

    def add_entry(name, content):
        index = len(entries)
        entry = {"name": name, "type": 1 if index else 5, "right": _NO_ENTRY, "child": _NO_ENTRY}
        entries.append(entry | {"start": _END_OF_CHAIN, "size": 0})
        if isinstance(content, bytes):
            data = content.ljust(_MIN_STREAM_BYTES, b"\0")
            entries[index] |= {"type": 2, "start": allocate_sectors(data), "size": len(data)}
        else:
            children = [
                add_entry(key, content[key]) for key in sorted(content, key=lambda key: (len(key), key.upper()))
            ]
            entries[index]["child"] = children[0]
            for child, sibling in pairwise(children):
                entries[child]["right"] = sibling
        return index

    add_entry("Root Entry", tree)
    directory = b""
    for entry in entries:
        name = f"{entry['name']}\0".encode("utf-16-le")
        links = (_NO_ENTRY, entry["right"], entry["child"])
        directory += struct.pack(
            "<64sHBB3I36xIQ", name, len(name), entry["type"], 1, *links, entry["start"], entry["size"]
        )
    directory_start = allocate_sectors(directory)
    header = bytes.fromhex("d0cf11e0a1b11ae1") + struct.pack("<16x5H6x", 0x3E, 3, 0xFFFE, 9, 6)
    header += struct.pack("<9I", 0, _FAT_SECTOR_COUNT, directory_start, 0, 4096, _END_OF_CHAIN, 0, _END_OF_CHAIN, 0)
    header += struct.pack(f"<{_FAT_SECTOR_COUNT}I", *range(_FAT_SECTOR_COUNT))
    table = struct.pack(f"<{len(fat)}I", *fat).ljust(_FAT_SECTOR_COUNT * _SECTOR_BYTES, b"\xff")
    return header.ljust(_SECTOR_BYTES, b"\xff") + table + bytes(sectors)
