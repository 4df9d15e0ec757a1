"""The routes that give out photos. Only an id names one: no path from a request is ever opened."""

import os
from enum import StrEnum
from pathlib import PurePath
from typing import Annotated, Any
from urllib.parse import quote

from anyio import Semaphore, to_thread
from cachetools import LRUCache
from fastapi import APIRouter, HTTPException, Query, Request, Response

from deixis.cli.output.pictures import read_indexed, thumbnail
from deixis.cli.server import photo_lookup
from deixis.cli.server.responses import json_response
from deixis.cli.server.schema import ListOptions, Photo
from deixis.hardware import core_count
from deixis.query.engine import Engine

CACHE_BYTES = 128 * 2**20


class Size(StrEnum):
    SMALL = "small"
    LARGE = "large"


_SIDES = {Size.SMALL: 640, Size.LARGE: 2_048}
_IMMUTABLE = {"cache-control": "private, max-age=604800, immutable"}  # an id is a hash of the content


def binary(media_type: str) -> dict[str, Any]:
    """Return OpenAPI's description of a body that is a file."""
    return {"content": {media_type: {"schema": {"type": "string", "format": "binary"}}}}


def routes(engine: Engine) -> APIRouter:
    router = APIRouter(prefix="/photos", tags=["photos"])
    cache = LRUCache[tuple[str, Size], bytes](CACHE_BYTES, len)  # used from the event loop alone
    # Half of the cores are left to searches. A large picture does not queue behind a page of small ones.
    slots = {Size.SMALL: Semaphore(max(1, core_count() // 2)), Size.LARGE: Semaphore(1)}

    def indexed(id: str) -> Photo:
        if photo := photo_lookup.find(engine.stores, id):
            return photo
        raise HTTPException(404, "no photo has that id")

    def read(id: str) -> bytes:
        photo = indexed(id)
        return read_indexed(id, (photo.path, *photo.copies))

    @router.get("", response_model=list[Photo])
    def newest_photos(request: Annotated[ListOptions, Query()]) -> Response:
        """The photos that were indexed last."""
        return json_response(photo_lookup.newest(engine.stores, request.k, request.filters()))

    @router.get("/{id}", response_model=Photo)
    def photo(id: str) -> Response:
        """What the index knows of a photo."""
        return json_response(indexed(id))

    @router.get("/{id}/picture", response_class=Response, responses={200: binary("image/jpeg")})
    async def picture(request: Request, id: str, size: Size = Size.SMALL) -> Response:
        """An upright JPEG of at most 640 pixels (small) or 2,048 (large). 409 if the photo is offline."""
        await to_thread.run_sync(indexed, id)
        if (id, size) not in cache:
            async with slots[size]:
                if await request.is_disconnected():  # the visitor has gone on to another search
                    return Response(status_code=204)
                if (id, size) not in cache:
                    cache[id, size] = await to_thread.run_sync(lambda: thumbnail(read(id), _SIDES[size]))
        return Response(cache[id, size], headers=_IMMUTABLE, media_type="image/jpeg")

    @router.get("/{id}/file", response_class=Response, responses={200: binary("application/octet-stream")})
    async def original_file(id: str) -> Response:
        """The file as it is, metadata included. 409 if the photo is offline."""
        name = quote(os.fsencode(PurePath((await to_thread.run_sync(indexed, id)).path).name), safe="")
        async with slots[Size.LARGE]:
            data = await to_thread.run_sync(read, id)
        headers = {"content-disposition": f"attachment; filename*=UTF-8''{name}"}
        return Response(data, headers=headers, media_type="application/octet-stream")

    return router
