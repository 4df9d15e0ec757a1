"""The routes that give chosen photos as a zip or as a list.

A selection is posted first, since it may not fit in an address. A browser then saves it by a plain link.
"""

import secrets
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from io import BytesIO
from typing import Annotated

from anyio import Lock, to_thread
from cachetools import TTLCache
from fastapi import APIRouter, Depends, Response
from pydantic import Field

from deixis.cli.output.originals import Original, locate, read_parts
from deixis.cli.output.pictures import OfflineError
from deixis.cli.server import photo_lookup
from deixis.cli.server.refusals import RefusedError
from deixis.cli.server.repeated_values import refuse_repeated_fields
from deixis.cli.server.responses import Attachment, binary, json_response
from deixis.cli.server.schema import Photo, RequestModel
from deixis.cli.server.zip_stream import Member, zip_parts
from deixis.indexer.metadata import fields
from deixis.indexer.sources.listing import S3_REQUESTS
from deixis.query.engine import Engine
from deixis.query.language.limits import MAX_K
from deixis.query.lists.table_writer import Columns, write_csv

MAX_PHOTOS = MAX_K
_MAX_BODY_BYTES = 2**20
_KEPT, _KEPT_SECONDS = 64, 3_600
_COLUMNS: Columns = {
    **{"path": bytes, "id": str, "width": int, "height": int, "captured": str, "copies": [str]},
    **fields.COLUMNS,
    "time": float,
}


class Selection(RequestModel):
    photos: list[Annotated[str, Field(pattern="^[0-9a-f]{64}$")]] = Field(min_length=1, max_length=MAX_PHOTOS)


@dataclass(frozen=True)
class Missing:
    id: str
    path: str | None  # None if the photo is not in the index
    detail: str


@dataclass(frozen=True)
class Download:
    """`photos` and `bytes` count the files that the zip will hold. The addresses are relative to the page."""

    id: str
    photos: int
    bytes: int
    missing: list[Missing]
    zip: str
    csv: str


def routes(engine: Engine) -> APIRouter:
    router, checking = APIRouter(prefix="/downloads", tags=["photos"]), Lock()
    selections = TTLCache[str, list[str]](_KEPT, _KEPT_SECONDS)  # used from the event loop alone

    def selected(id: str) -> list[str]:
        if ids := selections.get(id):
            return ids
        raise RefusedError("download_expired", "this download has expired. Go back, and start it again")

    def indexed(id: str) -> Photo:
        if photo := photo_lookup.find(engine.stores, id):
            return photo
        raise OfflineError(f"the photo {id} is not in the index")

    def check(id: str) -> Original | Missing:
        photo = None
        try:
            return locate(engine.stores, photo := indexed(id))
        except OfflineError as error:
            return Missing(id, photo and photo.path, str(error))

    def check_all(ids: list[str]) -> list[Original | Missing]:
        with ThreadPoolExecutor(S3_REQUESTS) as pool:
            return list(pool.map(check, ids))

    def member(id: str) -> Member:
        original = locate(engine.stores, photo := indexed(id))
        return Member(original.path, original.bytes, photo.metadata.time, read_parts(original))

    def members(ids: list[str]) -> Iterator[Callable[[], Member]]:
        """Yield a function that opens each file. Several moments of one video give it once."""
        paths: set[str] = set()
        for id in ids:
            path = photo.path if (photo := photo_lookup.find(engine.stores, id)) else id
            if path not in paths:
                paths.add(path)
                yield partial(member, id)

    def table(ids: list[str]) -> bytes:
        with write_csv(file := BytesIO(), _COLUMNS) as write:
            for id in ids:
                photo = photo_lookup.find(engine.stores, id)
                write(vars(photo) | photo.metadata.as_dict() if photo else {"id": id})
        return file.getvalue()

    @router.post(
        "",
        response_model=Download,
        max_body_size=_MAX_BODY_BYTES,
        dependencies=[Depends(refuse_repeated_fields)],
    )
    async def prepare_download(request: Selection) -> Response:
        """Checks the photos' files, and gives the addresses of their zip and their list."""
        id, ids = secrets.token_urlsafe(16), list(dict.fromkeys(request.photos))
        async with checking:
            checked = await to_thread.run_sync(check_all, ids)
        selections[id] = ids
        found = {each for each in checked if isinstance(each, Original)}
        missing = [each for each in checked if isinstance(each, Missing)]
        size, address = sum(each.bytes for each in found), f"api/downloads/{id}/photos"
        return json_response(Download(id, len(found), size, missing, f"{address}.zip", f"{address}.csv"))

    @router.get("/{id}/photos.zip", response_class=Response, responses={200: binary("application/zip")})
    async def zip_of_photos(id: str) -> Response:
        """The original files. MISSING.txt names any that is offline."""
        parts = zip_parts(members(selected(id)))
        return Attachment(parts, "photos.zip", "application/zip")

    @router.get("/{id}/photos.csv", response_class=Response, responses={200: binary("text/csv")})
    async def list_of_photos(id: str) -> Response:
        """A row for each photo, with its metadata."""
        data = await to_thread.run_sync(table, selected(id))
        return Attachment(iter([data]), "photos.csv", "text/csv", len(data))

    return router
