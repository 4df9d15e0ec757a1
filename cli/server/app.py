"""The ASGI application."""

import json
from importlib.metadata import version
from pathlib import Path

from fastapi import Depends, FastAPI, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from deixis.cli.output.palette import COLOURS
from deixis.cli.server import (
    browse_routes,
    download_routes,
    duplicate_routes,
    example_routes,
    photo_routes,
    search_routes,
    word_routes,
)
from deixis.cli.server.access import Access
from deixis.cli.server.examples import MAX_UPLOAD_BYTES, Examples
from deixis.cli.server.middleware import AccessMiddleware, BodyLimitMiddleware
from deixis.cli.server.pictures import Pictures
from deixis.cli.server.refusals import Refusal, handle_error
from deixis.cli.server.repeated_values import refuse_repeated_parameters
from deixis.cli.server.responses import json_response
from deixis.cli.server.schema import Limits, Status
from deixis.errors import DeixisError
from deixis.indexer.store.reader import media_counts
from deixis.query.engine import Engine
from deixis.query.language.limits import MAX_EXAMPLES

MAX_REQUEST_BYTES = 128 * 2**10
_LIMITS = Limits(MAX_UPLOAD_BYTES, MAX_EXAMPLES, download_routes.MAX_PHOTOS)


def create_app(engine: Engine, access: Access) -> FastAPI:
    examples, pictures = Examples(engine), Pictures()
    app = FastAPI(
        title="Deixis",
        summary="Spatial photo search: ask what is where, get photos and boxes.",
        version=version("deixis"),
        docs_url=None,  # both viewers load their scripts from other hosts
        redoc_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        exception_handlers=dict.fromkeys((DeixisError, RequestValidationError, HTTPException), handle_error),
        responses={"4XX": {"model": Refusal, "description": "The request is refused, for the cause given."}},
        generate_unique_id_function=lambda route: route.name,
    )
    app.add_middleware(BodyLimitMiddleware, MAX_REQUEST_BYTES)
    app.add_middleware(AccessMiddleware, access)
    for router in (
        search_routes.routes(engine, examples),
        example_routes.routes(examples, pictures),
        photo_routes.routes(engine, pictures),
        duplicate_routes.routes(engine),
        browse_routes.routes(engine),
        download_routes.routes(engine),
        word_routes.routes(engine, access, examples),
    ):
        app.include_router(router, prefix="/api", dependencies=[Depends(refuse_repeated_parameters)])

    @app.get("/api/status", response_model=Status, tags=["photos"])
    def status() -> Response:
        """How many photos and videos are searchable, their sources, and what the server allows."""
        counts = media_counts(engine.stores)
        sources = sorted({root.path for store in engine.stores for root in store.roots()})
        return json_response(
            Status(*counts, sources, engine.notice, word_routes.why_read_only(engine, access), _LIMITS)
        )

    @app.get("/palette.js", include_in_schema=False)
    async def palette() -> Response:
        return Response(f"export default {json.dumps(COLOURS)};", media_type="text/javascript")

    app.frontend("/", directory=Path(__file__).parents[1] / "page", fallback=None)
    return app
