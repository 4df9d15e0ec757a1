"""Finds *companions*: RAW files and Live Photos' clips that are the same shot as a JPEG or HEIC file.

Cameras reuse names, so a RAW file must also share the time. EXIF writes times as plain text in every
container (TIFF, CR3, RAF, HEIF, JPEG), so they are found without a decoder, which could hang the scan.
"""

import hashlib
import os
import re
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial

from deixis.indexer.decoding.formats import PAIRED_WITH_RAW, RAW
from deixis.indexer.sources import locations
from deixis.indexer.sources.folder_records import FolderRecord
from deixis.indexer.sources.listing import SourceError
from deixis.indexer.sources.paths import fold_name
from deixis.indexer.video.formats import is_video
from deixis.indexer.video.live_photos import CLIP_EXTENSIONS, is_live_photo

_COMPANIONS = RAW | CLIP_EXTENSIONS
_METADATA_BYTES = 2**18  # read from the start of a file and, if they hold no time, from its end
_TOLERANCE = timedelta(seconds=2)  # phones stamp the two files of a shot separately
_EXIF_TIME = re.compile(rb"(\d{4}):(\d\d):(\d\d) (\d\d):(\d\d):(\d\d)")
# As in PXL_20240101_120000123.RAW-01.MP.COVER.jpg and PXL_20240101_120000123.RAW-02.ORIGINAL.dng.
_PIXEL_SUFFIX = re.compile(r"\.raw-\d\d(\..*)?$")


def find_pairs(
    folder: str, files: Mapping[str, tuple[int, int]], before: FolderRecord, record: FolderRecord
) -> dict[str, list[str]]:
    """Return, by the name of each companion, the developed files of the same shot.

    `files` holds each name's size and stamp. The verdicts go into `record`, and those in `before` are
    reused if the files have not changed, so that a rescan opens none.
    """
    pairs = _pairs_by_name(files)
    if not pairs:
        return {}
    state = ascii([(name, files[name]) for pair in pairs for name in pair])
    record.pairs_digest, record.same_shot = hashlib.sha256(state.encode()).hexdigest()[:16], before.same_shot
    if record.pairs_digest != before.pairs_digest:
        verdicts = locations.map_files(folder, partial(_is_same_shot, folder), pairs)
        record.same_shot = "".join("1" if verdict else "0" for verdict in verdicts)
        if None in verdicts:
            record.pairs_digest = ""  # the next scan tries again
    same_shot = defaultdict(list)
    for (companion, developed), verdict in zip(pairs, record.same_shot, strict=True):
        if verdict == "1":
            same_shot[companion].append(developed)
    return dict(same_shot)


def _pairs_by_name(files: Mapping[str, tuple[int, int]]) -> list[tuple[str, str]]:
    others = sorted(name for name in files if name.rpartition(".")[2].lower() in _COMPANIONS)
    developed = defaultdict(list)
    for name in sorted(files) if others else ():
        if name.rpartition(".")[2].lower() in PAIRED_WITH_RAW and files[name][0]:
            developed[_shot_name(name)].append(name)
    return [(other, name) for other in others for name in developed.get(_shot_name(other), ())]


def _shot_name(name: str) -> str:
    return _PIXEL_SUFFIX.sub("", fold_name(name).rpartition(".")[0])


def _is_same_shot(folder: str, pair: tuple[str, str]) -> bool | None:
    """Return whether two files of one name were taken together, or None if one cannot be read."""
    try:
        if is_video(pair[0]):
            clip, still = (locations.reading(f"{folder}/{name}") for name in pair)
            with clip as clip_file, still as still_file:
                return is_live_photo(clip_file, still_file, _capture_time(f"{folder}/{pair[1]}"))
        first, second = (_capture_time(f"{folder}/{name}") for name in pair)
    except SourceError:
        return None
    if first and second:
        return abs(first - second) <= _TOLERANCE
    return all(_PIXEL_SUFFIX.search(fold_name(name)) for name in pair)  # such a name holds the time itself


def _capture_time(path: str) -> datetime | None:
    """Return the earliest EXIF time in a file. Any later one is that of an edit."""
    with locations.reading(path) as file:
        times = _times(file.read(_METADATA_BYTES))
        if not times:
            file.seek(max(0, file.seek(0, os.SEEK_END) - _METADATA_BYTES))
            times = _times(file.read(_METADATA_BYTES))
    return min(times, default=None)


def _times(data: bytes) -> list[datetime]:
    times = []
    for fields in _EXIF_TIME.findall(data):
        year, month, day, hour, minute, second = map(int, fields)
        with suppress(ValueError):  # a clock that was never set reads 0000:00:00
            times.append(datetime(year, month, day, hour, minute, second))
    return times
