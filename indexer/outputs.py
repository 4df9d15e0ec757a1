"""Checks each file that a user names as an output, so that it replaces only an earlier output of its kind."""

import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO
from zipfile import BadZipFile, ZipFile

from deixis.errors import UsageError
from deixis.indexer.sources import locations
from deixis.indexer.sources.listing import SourceError
from deixis.indexer.sources.locations import Location

DRAWN_ENDING = ".boxes.jpg"  # of the copies that `--draw` writes, which are never indexed


@dataclass(frozen=True)
class OutputKind:
    """A kind of file that a command writes. `recognise` tells one by its content, never by its name."""

    name: str  # with its article: "a contact sheet"
    recognise: Callable[[BinaryIO], bool]


def check_output(
    path: Location, kind: OutputKind, inputs: Mapping[str, Iterable[Location | None]] | None = None
) -> None:
    """Raise DeixisError unless `path` can be written with nothing lost. Call it before the work starts.

    It may be new, empty, a pipe or an earlier output of this kind. It may not be one of the `inputs`, under
    any name or link. They are listed by what they are to the user, as in `{"labels": paths}`.
    """
    path = os.fspath(path)
    on_disk = locations.is_local(path)
    if on_disk and (Path(path).is_fifo() or Path(path).is_char_device()):
        return
    for role, sources in (inputs or {}).items():
        for source in filter(None, sources):
            if _same_file(path, os.fspath(source)):
                raise UsageError(f"{path} would overwrite the {role} {source}; give the output another name")
    if on_disk:
        _check_writable(path)
    else:
        from deixis.indexer.sources import s3  # pyarrow takes a while to import

        with locations.reported(path):
            s3.check_writable(path)
    if _has_content(path):
        with locations.reading(path) as file:
            if not kind.recognise(file):
                raise UsageError(
                    f"{path} exists and is not {kind.name} that Deixis wrote, so it is left as it is. "
                    "Give the output another name, or delete the file first."
                )


def arrays_kind(name: str, array: str) -> OutputKind:
    """Return the kind of the NumPy archives that hold an array of this name."""

    def recognise(file: BinaryIO) -> bool:
        try:
            return f"{array}.npy" in ZipFile(file).namelist()
        except BadZipFile:
            return False

    return OutputKind(name, recognise)


def _same_file(one: str, other: str) -> bool:
    with suppress(OSError):
        return Path(one).samefile(other)
    return locations.absolute(one) == locations.absolute(other)


def _check_writable(path: str) -> None:
    target = Path(os.path.realpath(path))
    with locations.reported(path):
        target.parent.stat()
    if not os.access(target.parent, os.W_OK | os.X_OK) or not target.parent.is_dir():
        raise SourceError(path, "its folder cannot be written")
    if target.exists() and not target.is_file():
        raise SourceError(path, "is a directory" if target.is_dir() else "is not a file")
    if target.exists() and not os.access(target, os.W_OK):
        raise SourceError(path, "is read-only")


def _has_content(path: str) -> bool:
    try:
        size, _ = locations.stat(path)
    except SourceError as error:
        if error.missing:
            return False
        raise
    return size > 0
