"""Responses that hold JSON or a file."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import quote

from fastapi import Response
from fastapi.responses import StreamingResponse
from starlette.types import Send

from deixis.cli.output.pictures import OfflineError


def to_json(value: object) -> str:
    """Return a value, which may hold dataclasses, as JSON in ASCII, whose escapes carry any file name.

    FastAPI's own encoder fails on names that are not UTF-8, and takes many times as long.
    """
    return json.dumps(value, default=vars, separators=(",", ":"))


def json_response(value: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(to_json(value), status, headers, "application/json")


def binary(media_type: str) -> dict[str, Any]:
    """Return OpenAPI's description of a body that is a file."""
    return {"content": {media_type: {"schema": {"type": "string", "format": "binary"}}}}


class Attachment(StreamingResponse):
    """A file that a browser saves under a name.

    If its source goes offline midway, the response is left unfinished, so the client reports a failure.
    """

    def __init__(self, parts: Iterator[bytes], name: str, media_type: str, size: int | None = None) -> None:
        headers = {"content-disposition": f"attachment; filename*=UTF-8''{quote(os.fsencode(name), safe='')}"}
        if size is not None:
            headers["content-length"] = str(size)
        super().__init__(parts, headers=headers, media_type=media_type)

    async def stream_response(self, send: Send) -> None:
        with suppress(OfflineError):
            await super().stream_response(send)
