"""Answers a request for a file, or for a range of its bytes, which is how a browser plays a video."""

import re
from collections.abc import Iterator
from itertools import chain
from pathlib import PurePath

from starlette.datastructures import Headers

from deixis.cli.output.originals import Original, read_parts, read_range
from deixis.cli.server.refusals import RefusedError
from deixis.cli.server.responses import Attachment

_MEDIA_TYPES = {
    # Browsers refuse video/quicktime, though they play the same file as MP4.
    **dict.fromkeys((".mp4", ".m4v", ".mov", ".3gp"), "video/mp4"),
    **dict.fromkeys((".mts", ".m2ts"), "video/mp2t"),
    **{".webm": "video/webm", ".mkv": "video/x-matroska", ".avi": "video/x-msvideo"},
}
_ONE_RANGE = re.compile(r"bytes=(?:(\d{1,18})-(\d{0,18})|-(\d{1,18}))", re.ASCII | re.IGNORECASE)


def file_response(original: Original, headers: Headers) -> Attachment:
    """Return the response for a file. Its first part has been read, so that a failure gets its status."""
    path, tag = PurePath(original.path), f'"{original.sha256}"'
    media_type = _MEDIA_TYPES.get(path.suffix.lower())
    wanted = _range(headers.get("range", ""), original.bytes) if headers.get("if-range", tag) == tag else None
    sent = wanted or range(original.bytes)
    parts: Iterator[bytes] = read_range(original, sent) if wanted or media_type else read_parts(original)
    response = Attachment(
        chain([next(parts, b"")], parts), path.name, media_type or "application/octet-stream", len(sent)
    )
    response.headers.update({"accept-ranges": "bytes", "etag": tag})
    if wanted:
        response.status_code = 206
        response.headers["content-range"] = f"bytes {sent.start}-{sent.stop - 1}/{original.bytes}"
    return response


def _range(header: str, size: int) -> range | None:
    """Return the bytes that a Range header asks for. Several ranges are ignored, as RFC 9110 allows."""
    if not (match := _ONE_RANGE.fullmatch(header.strip())):
        return None
    first, last, suffix = match.groups()
    if suffix:
        wanted = range(max(0, size - int(suffix)), size)
    else:
        wanted = range(int(first), min(int(last) + 1, size) if last else size)
    if not wanted:
        message = f"the range holds none of the file's {size:,} bytes"
        raise RefusedError("bad_range", message, headers={"content-range": f"bytes */{size}"})
    return wanted
