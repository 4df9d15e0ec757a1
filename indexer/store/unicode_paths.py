"""Matches a typed path with stored ones, whichever way their accented letters are encoded.

Keyboards give "ü" as one code point, and files from a Mac often have it as two. The store keeps each name
as its disk does, since that is what opens the file, and one path can mix both forms.
"""

import os
import re
import unicodedata
from collections.abc import Iterator

from deixis.indexer.sources.paths import is_within
from deixis.indexer.store.layout import KEY_PREFIX, file_name, folder_key
from deixis.indexer.store.transaction import Transaction


def within_any_form(path: bytes, folder: bytes) -> bool:
    """Return whether a path is the folder or lies under it, however either is encoded."""
    return is_within(os.fsdecode(_decomposed(path)), os.fsdecode(_decomposed(folder)))


def equivalent_paths(tables: Transaction, path: bytes) -> list[bytes]:
    """Return the stored files and folders whose path reads as this one, or else the path itself."""
    if path.isascii():
        return [path]
    root, *names = path.split(b"/")
    found = [root]
    for name in names:
        found = [known for folder in found for known in _children_named(tables, folder, name)]
    return found or [path]


def _children_named(tables: Transaction, folder: bytes, name: bytes) -> list[bytes]:
    wanted = _decomposed(name)
    # Every form begins with the plain letters before the first accented one.
    start = re.split(rb"[\x80-\xff]", wanted)[0][:-1]
    names = {*_subfolders(tables, folder, start), *_files(tables, folder, start)}
    return [folder + b"/" + known for known in sorted(names) if _decomposed(known) == wanted]


def _subfolders(tables: Transaction, folder: bytes, start: bytes) -> Iterator[bytes]:
    """Yield the names that begin with `start`, of a folder's subfolders, skipping what lies below them."""
    prefix, position = folder + b"/" + start, b""
    while item := next(tables.items("folder_ids", prefix[:KEY_PREFIX], position), None):
        key, folder_id = item
        path, position = tables.require("folders", folder_id), key + b"\0"
        if path.startswith(prefix):
            name = path[len(folder) + 1 :].partition(b"/")[0]
            yield name
            if len(subfolder := folder + b"/" + name) < KEY_PREFIX:
                position = subfolder + b"0"  # the character after the slash


def _files(tables: Transaction, folder: bytes, start: bytes) -> Iterator[bytes]:
    if folder_id := tables.get("folder_ids", folder_key(folder)):
        for key, value in tables.items("files", folder_id + start[:KEY_PREFIX]):
            yield file_name(key, value)


def _decomposed(path: bytes) -> bytes:
    return path if path.isascii() else os.fsencode(unicodedata.normalize("NFD", os.fsdecode(path)))
