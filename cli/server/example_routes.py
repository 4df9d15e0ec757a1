"""The routes that take a photo to search by, and show it again."""

from anyio import Lock, to_thread
from fastapi import APIRouter, Request, Response

from deixis.cli.output.pictures import thumbnail
from deixis.cli.server.examples import MAX_UPLOAD_BYTES, Examples
from deixis.cli.server.pictures import Pictures, Size
from deixis.cli.server.responses import binary, json_response
from deixis.cli.server.schema import Example
from deixis.indexer.decoding.decode import decode


def routes(examples: Examples, pictures: Pictures) -> APIRouter:
    router, decoding = APIRouter(prefix="/examples", tags=["search"]), Lock()

    @router.post(
        "",
        response_model=Example,
        max_body_size=MAX_UPLOAD_BYTES,
        openapi_extra={"requestBody": binary("application/octet-stream") | {"required": True}},
    )
    async def upload_example(request: Request) -> Response:
        """Takes a photo's file as the body, and gives an id to search by. It is not added to the index."""
        data = await request.body()
        async with decoding:  # a decoded photo can be large
            return json_response(await to_thread.run_sync(examples.add, data))

    @router.get("/{id}", response_model=Example)
    async def example(id: str) -> Response:
        """An uploaded photo's size. 404 once it has expired."""
        return json_response(examples.upload(id).example)

    @router.get("/{id}/picture", response_class=Response, responses={200: binary("image/jpeg")})
    async def example_picture(request: Request, id: str, size: Size = Size.SMALL) -> Response:
        """An upright JPEG of an uploaded photo."""
        data = examples.upload(id).data
        response = await pictures.respond(
            request, id, size, lambda side: thumbnail(decode(data, side, fit=True))
        )
        response.headers["cache-control"] = "no-store"  # or a browser would keep the upload on its disk
        return response

    return router
