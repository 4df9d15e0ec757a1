"""The terms under which a photo is found: its tags and their words, without case or accents."""

import re
import unicodedata
from collections.abc import Iterator
from typing import Literal

from deixis.indexer.metadata.fields import LEVEL_SEPARATOR, MAX_LEVELS, Metadata

# "word" holds the words of keywords, titles, captions and file names. The others hold whole values.
type Field = Literal["keyword", "person", "place", "camera", "rating", "shape", "word"]

SHAPES = ("vertical", "horizontal", "square", "panorama")
_SQUARE, _PANORAMA = 1.05, 2  # ratios of the sides

_ACCENTS = re.compile("[\u0300-\u036f]")
# Letters whose accents Unicode does not separate, and the apostrophe as keyboards type it.
_PLAIN = str.maketrans(dict(zip("øłđðħı’", "olddhi'", strict=True)) | {"æ": "ae", "œ": "oe"})
_IDEOGRAPH = "\u3040-\u30ff\u3400-\u9fff"  # these scripts have no spaces, so each character is a word
_WORD = re.compile(rf"[{_IDEOGRAPH}]|[^\W\d_{_IDEOGRAPH}]+|\d+")


def fold(text: str) -> str:
    """Return text as it is compared: in lower case, with no accents, and with single spaces."""
    if not text.isascii():
        bare = _ACCENTS.sub("", unicodedata.normalize("NFKD", text).casefold())
        text = unicodedata.normalize("NFC", bare.translate(_PLAIN))
    return " ".join(text.lower().split())


def words(text: str) -> list[str]:
    """Return the folded words of a text. "IMG_0042" has two, and so has "Lisbon2019"."""
    return _WORD.findall(fold(text))


def shapes(width: int, height: int) -> tuple[str, ...]:
    """Return the shapes of a frame. A panorama is horizontal too."""
    if max(width, height) <= _SQUARE * min(width, height):
        return ("square",)
    if height > width:
        return ("vertical",)
    return ("horizontal", "panorama") if width >= _PANORAMA * height else ("horizontal",)


def terms_of(metadata: Metadata, file_name: str) -> Iterator[tuple[Field, str]]:
    """Yield a file's terms as they are written. A nested keyword yields each level, and each path to one."""
    for keyword in metadata.keywords:
        levels = [level.strip() for level in keyword.split(LEVEL_SEPARATOR) if level.strip()]
        for depth, level in enumerate(levels[:MAX_LEVELS]):
            yield "keyword", level
            yield "keyword", LEVEL_SEPARATOR.join(levels[: depth + 1])
    for name in metadata.people:
        yield "person", name
    for name in metadata.places:
        yield "place", name
    if metadata.camera:
        yield "camera", metadata.camera
    stem = file_name.rpartition(".")[0] or file_name
    texts = filter(None, (*metadata.keywords, metadata.title, metadata.caption, stem))
    for word in words(" ".join(texts)):
        yield "word", word
