"""The routes that read a query and answer it."""

from collections.abc import Callable
from functools import partial
from typing import Annotated, cast

import fastapi
from anyio import CapacityLimiter, to_thread
from fastapi import APIRouter, Depends, Response

from deixis.cli.commands.parse import reading
from deixis.cli.server.answers import answer
from deixis.cli.server.examples import Examples
from deixis.cli.server.repeats import refuse_repeated_fields
from deixis.cli.server.schema import Options, Reading, Results, Search, TextSearch
from deixis.hardware import core_count
from deixis.query.engine import Engine
from deixis.query.graph import Query
from deixis.query.language.sketch import sketch
from deixis.query.parse import parse


def routes(engine: Engine, examples: Examples) -> APIRouter:
    router = APIRouter(tags=["search"])
    # More searches at once would only take more memory. Pictures have threads of their own.
    searchers = CapacityLimiter(core_count())

    async def respond(question: Callable[[], Query], options: Options) -> Response:
        def work() -> Response:
            filters, query = options.filters(), question()
            hits = engine.search(query, options.k, options.min_score, filters)
            return answer({"reading": _reading(query), "hits": hits})

        return await to_thread.run_sync(work, limiter=searchers)

    def query_of(request: Search) -> Query:
        if request.like:
            return examples.like(request.like.photo, request.like.box)
        if request.arrangement:
            return examples.arrangement(request.arrangement.photo, tuple(request.arrangement.boxes))
        if request.sketch is not None:
            return sketch((thing.label, thing.box) for thing in request.sketch)
        return parse(request.query or "")

    @router.get("/search", response_model=Results)
    async def search_by_text(request: Annotated[TextSearch, fastapi.Query()]) -> Response:
        """The best photos for a query. No hits is an answer."""
        return await respond(partial(parse, request.q), request)

    @router.post("/search", response_model=Results, dependencies=[Depends(refuse_repeated_fields)])
    async def search(request: Search) -> Response:
        """The best photos for a query, a sketch, or an example's look or layout."""
        return await respond(partial(query_of, request), request)

    @router.get("/parse", response_model=Reading)
    def read_query(q: str) -> Response:
        """How a query is understood, with no search."""
        return answer(_reading(parse(q)))

    return router


def _reading(query: Query) -> dict[str, object]:
    """As `deixis parse` gives it, with the boxes that only sketches and arrangements have."""
    read = reading(query)
    phrases = zip(cast(list[dict[str, object]], read["phrases"]), query.phrases, strict=True)
    return read | {"phrases": [fields | {"box": phrase.box} for fields, phrase in phrases]}
