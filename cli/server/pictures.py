"""Serves photos as JPEGs of two sizes, from a cache that the browser's own is checked against."""

from collections.abc import Callable
from enum import StrEnum

from anyio import Semaphore, to_thread
from cachetools import LRUCache
from fastapi import Request, Response

from deixis.hardware import core_count

CACHE_BYTES = 128 * 2**20


class Size(StrEnum):
    SMALL = "small"
    LARGE = "large"


_SIDES = {Size.SMALL: 640, Size.LARGE: 2_048}


class Pictures:
    """It is used from the event loop alone."""

    def __init__(self) -> None:
        self._cache = LRUCache[str, bytes](CACHE_BYTES, len)
        # Half of the cores are left to searches. A large picture does not queue behind a page of small ones.
        self._slots = {Size.SMALL: Semaphore(max(1, core_count() // 2)), Size.LARGE: Semaphore(1)}

    async def respond(self, request: Request, id: str, size: Size, make: Callable[[int], bytes]) -> Response:
        """Return a picture, which `make` draws given its longest side, or 304 if the client has it.

        The caller checks first that the photo may still be shown. A browser asks each time, so it does too.
        """
        tag = f'"{id}-{size}"'
        if tag in request.headers.get("if-none-match", ""):
            return Response(status_code=304, headers={"etag": tag})
        if tag not in self._cache:
            async with self._slots[size]:
                if await request.is_disconnected():  # the visitor has gone on to another search
                    return Response(status_code=204, headers={"cache-control": "no-store"})
                if tag not in self._cache:
                    self._cache[tag] = await to_thread.run_sync(make, _SIDES[size])
        return Response(self._cache[tag], headers={"etag": tag}, media_type="image/jpeg")
