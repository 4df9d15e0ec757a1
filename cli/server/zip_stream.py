"""Writes photos' files as one zip while it is being sent, in memory that does not grow with their size."""

import re
import unicodedata
import zipfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from io import RawIOBase
from itertools import chain
from pathlib import PurePath
from typing import Any, NamedTuple

from deixis.cli.output.pictures import OfflineError

MISSING = "MISSING.txt"
_LONGEST_STEM, _LONGEST_SUFFIX = 200, 16  # bytes; file systems stop at 255
_DEVICES = re.compile(r"(con|prn|aux|nul|com\d|lpt\d) *(\..*)?", re.IGNORECASE)  # Windows has no such files


class Member(NamedTuple):
    path: str
    size: int
    taken: datetime | None
    parts: Iterator[bytes]


class _Pipe(RawIOBase):
    """Holds what was written until it is taken."""

    def __init__(self) -> None:
        self._parts: list[bytes] = []

    def write(self, data: Any) -> int:
        self._parts.append(bytes(data))
        return len(data)

    def take(self) -> bytes:
        parts, self._parts = self._parts, []
        return b"".join(parts)


def zip_parts(members: Iterable[Callable[[], Member]]) -> Iterator[bytes]:
    """Yield a zip of the members, each of which is opened when its turn comes.

    One that is offline then is listed in `MISSING`. One that fails after its first part raises OfflineError,
    since what has been sent cannot be taken back.
    """
    pipe, names, missing = _Pipe(), Counter([MISSING.casefold()]), list[str]()
    with zipfile.ZipFile(pipe, "w") as archive:  # photos and videos are compressed already
        for open_member in members:
            try:
                member = open_member()
                first = next(member.parts, b"")
            except OfflineError as error:
                missing.append(str(error))
                continue
            entry = _entry(_distinct(safe_name(member.path), names), member.taken)
            entry.file_size = member.size  # which decides whether it needs zip64
            with archive.open(entry, "w") as file:
                for part in chain([first], member.parts):
                    file.write(part)
                    yield pipe.take()
        if missing:
            lines = ["These files are not in this zip:", "", *map(_printable, missing), ""]
            archive.writestr(_entry(MISSING, None), "\r\n".join(lines))
    yield pipe.take()


def safe_name(path: str) -> str:
    """Return a file's name in a form that Windows, macOS and Linux all unpack as one visible file."""
    name = re.sub(r'[<>:"/\\|?*]', "_", _printable(unicodedata.normalize("NFC", PurePath(path).name)))
    name = PurePath(name.strip(". ") or "photo")
    stem, suffix = _cut(name.stem, _LONGEST_STEM), _cut(name.suffix, _LONGEST_SUFFIX)
    return "_" * bool(_DEVICES.fullmatch(name.name)) + stem + suffix


def _printable(text: str) -> str:
    """Return text without control characters, changes of direction, or bytes that are not UTF-8."""
    return "".join("_" if unicodedata.category(letter) in ("Cc", "Cf", "Cs") else letter for letter in text)


def _cut(text: str, size: int) -> str:
    return text.encode()[:size].decode(errors="ignore")


def _distinct(name: str, used: Counter[str]) -> str:
    """Return the name, numbered if need be, and count it as used. Many disks ignore case."""
    parts, key = PurePath(name), name.casefold()
    while name.casefold() in used:
        used[key] += 1
        name = f"{parts.stem} ({used[key]}){parts.suffix}"
    used[name.casefold()] = 1
    return name


def _entry(name: str, time: datetime | None) -> zipfile.ZipInfo:
    time = time if time and 1980 <= time.year <= 2107 else datetime.now()  # the years that a zip can hold
    entry = zipfile.ZipInfo(name, time.timetuple()[:6])
    entry.external_attr = 0o100644 << 16
    return entry
