"""The routes that give out photos. Only an id names one: no path from a request is ever opened."""

from dataclasses import replace
from typing import Annotated

from anyio import CapacityLimiter, to_thread
from fastapi import APIRouter, Query, Request, Response

from deixis.cli.output.originals import Original, locate, read_picture
from deixis.cli.output.pictures import thumbnail
from deixis.cli.server import photo_lookup
from deixis.cli.server.pictures import Pictures, Size
from deixis.cli.server.ranges import file_response
from deixis.cli.server.refusals import RefusedError
from deixis.cli.server.responses import binary, json_response
from deixis.cli.server.schema import ListOptions, Photo
from deixis.indexer.sources.listing import S3_REQUESTS
from deixis.query.engine import Engine


def routes(engine: Engine, pictures: Pictures) -> APIRouter:
    router = APIRouter(prefix="/photos", tags=["photos"])
    checks = CapacityLimiter(S3_REQUESTS)  # a disk that hangs must not take the threads of other routes

    def indexed(id: str) -> Photo:
        if photo := photo_lookup.find(engine.stores, id):
            return photo
        raise RefusedError("not_found", "no photo has that id")

    async def located(id: str) -> Original:
        return await to_thread.run_sync(lambda: locate(engine.stores, indexed(id)), limiter=checks)

    @router.get("", response_model=list[Photo])
    def newest_photos(request: Annotated[ListOptions, Query()]) -> Response:
        """The photos that were indexed last."""
        return json_response(photo_lookup.newest(engine.stores, request.k, request.filters()))

    @router.get("/{id}", response_model=Photo)
    def photo(id: str) -> Response:
        """What the index knows of a photo."""
        return json_response(indexed(id))

    @router.get("/{id}/check", response_model=Original)
    async def check_file(id: str) -> Response:
        """The copy that a download would read. 409 if the photo is offline."""
        return json_response(await located(id))

    @router.get("/{id}/picture", response_class=Response, responses={200: binary("image/jpeg")})
    async def picture(request: Request, id: str, size: Size = Size.SMALL) -> Response:
        """An upright JPEG of at most 640 pixels (small) or 2,048 (large). 409 if the photo is offline."""
        photo = await to_thread.run_sync(indexed, id, limiter=checks)
        original = await to_thread.run_sync(locate, engine.stores, photo, limiter=checks)
        photo = replace(photo, path=original.path, copies=())
        return await pictures.respond(
            request, id, size, lambda side: thumbnail(read_picture(engine.stores, photo, side))
        )

    @router.get("/{id}/file", response_class=Response, responses={200: binary("application/octet-stream")})
    async def original_file(request: Request, id: str) -> Response:
        """The file as it is, or a Range of it. A moment gives its video. 409 if the file is offline."""
        return await to_thread.run_sync(file_response, await located(id), request.headers, limiter=checks)

    return router
