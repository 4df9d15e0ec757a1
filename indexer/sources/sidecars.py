"""Finds a photo's sidecars among the files of its folder: XMP files, and the JSON of Google Takeout."""

import hashlib
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from deixis.indexer.decoding.formats import DEVELOPED, RAW
from deixis.indexer.sources.paths import fold_name
from deixis.indexer.store.layout import NO_SIDECARS
from deixis.indexer.video.formats import is_video

_TAKEOUT_SUFFIX = "supplemental-metadata"  # any start of it, since Takeout cuts names short
_TAKEOUT_STEM = 46  # characters that Takeout keeps of a name, before a counter and ".json"
_COUNTER = re.compile(r"(.*?)(\(\d+\))?", re.DOTALL)
# An edited copy shares the JSON of its original. The suffix is in the language of the account.
_EDITED = re.compile(
    r"-(edited|bearbeitet|modifié|editado|editada|modificato|bewerkt|edytowane|redigerad|redigert|編集済み)$"
)


class Sidecars(NamedTuple):
    """The sidecars of one photo."""

    names: tuple[str, ...] = ()  # in the photo's folder, weightiest first
    stamp: int = NO_SIDECARS  # changes when any of them is edited, added or deleted


class SidecarFinder:
    """Matches names, whatever their case. `files` holds the size and stamp of each file of a folder."""

    def __init__(self, files: Mapping[str, tuple[int, int]] | None = None) -> None:
        self._files = files = files or {}
        self._xmp: dict[str, str] = {}
        self._json: dict[tuple[str, str], str] = {}  # by the start of the photo's name, and the counter
        self._raw_stems: set[str] = set()
        self._photo_stems: set[str] = set()
        for name in sorted(name for name in files if name.lower().endswith((".xmp", ".json"))):
            stem, _, extension = fold_name(name).rpartition(".")
            if extension == "xmp":
                self._xmp[stem] = name
                continue
            stem, counter = _split_counter(stem)
            photo, dot, suffix = stem.rpartition(".")
            self._json[photo if dot and _TAKEOUT_SUFFIX.startswith(suffix) else stem, counter] = name
        for name in files if self._xmp or self._json else ():
            stem, _, extension = fold_name(name).rpartition(".")
            if extension in RAW:
                self._raw_stems.add(stem)
            if extension in RAW or extension in DEVELOPED:
                self._photo_stems.add(stem)

    def belonging_to(self, photos: Iterable[str]) -> set[str]:
        """Return the names of the sidecars of all these photos."""
        return (
            {name for photo in photos for name in self.of(photo).names} if self._xmp or self._json else set()
        )

    def of(self, photo: str, companions: Sequence[str] = ()) -> Sidecars:
        """Return the sidecars of a photo, and of the RAW files and clips that are skipped in its favour.

        IMG_1.jpg has IMG_1.jpg.xmp and IMG_1.xmp, unless that belongs to a RAW file of another shot.
        IMG_1.mov has IMG_1.xmp only if no photo has that stem.
        """
        if not (self._xmp or self._json):
            return Sidecars()
        owners = [fold_name(name) for name in (photo, *companions)]
        parts = (name.rpartition(".") for name in owners)
        stems = [stem for stem, _, extension in parts if extension in RAW or stem not in self._raw_stems]
        takeout = self._takeout(owners[0])
        if is_video(photo):
            stems = [stem for stem in stems if stem not in self._photo_stems]
            if takeout and fold_name(takeout).rpartition(".")[0] in self._photo_stems:
                takeout = None
        found = [*map(self._xmp.get, owners + stems), takeout]
        if not (names := tuple(dict.fromkeys(filter(None, found)))):
            return Sidecars()
        state = ascii([(name, self._files[name]) for name in names]).encode()
        return Sidecars(names, int.from_bytes(hashlib.sha256(state).digest()[:8]))

    def _takeout(self, photo: str) -> str | None:
        """Return the JSON of a photo. That of IMG(1).jpg is IMG.jpg(1).json, unless that was its own name."""
        whole, dot, extension = photo.rpartition(".")
        bare, counter = _split_counter(whole)
        readings = [(whole, ""), (bare, counter), (_EDITED.sub("", bare), counter)]
        named = [(stem + dot + extension, count) for stem, count in readings]
        # Cutting a name short may cut off its counter, so the readings that keep it go first.
        shortened = [(name[:_TAKEOUT_STEM].removesuffix("."), count) for name, count in reversed(named)]
        return next(filter(None, map(self._json.get, named + shortened + readings)), None)


def _split_counter(stem: str) -> tuple[str, str]:
    match = _COUNTER.fullmatch(stem)
    return (match[1], match[2] or "") if match else (stem, "")
