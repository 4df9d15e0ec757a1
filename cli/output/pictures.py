"""Reads indexed photos and makes their thumbnails."""

from collections.abc import Iterable
from io import BytesIO

from PIL import Image

from deixis.errors import DeixisError
from deixis.indexer.decoding.decode import Picture
from deixis.indexer.sources.listing import SourceError
from deixis.indexer.sources.locations import read_photo
from deixis.indexer.store.layout import digest


class OfflineError(DeixisError):
    """A photo is in the index, and no file holds it now."""


def read_indexed(id: str, paths: Iterable[str]) -> bytes:
    """Return the first copy that still has the indexed content. Stored boxes would not fit any other."""
    causes = []
    for path in paths:
        try:
            data = read_photo(path)
        except SourceError as error:
            causes.append(str(error))
            continue
        if digest(data).hex() == id:
            return data
        causes.append(f"{path}: changed since it was indexed")
    raise OfflineError("; ".join(causes))


def thumbnail(picture: Picture) -> bytes:
    """Return a picture as a JPEG, with none of its file's metadata."""
    return jpeg(Image.fromarray(picture.pixels))


def jpeg(image: Image.Image, comment: bytes = b"") -> bytes:
    image.save(file := BytesIO(), "JPEG", quality=85, comment=comment)
    return file.getvalue()
