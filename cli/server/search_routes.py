"""The routes that read a query and answer it."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from typing import Annotated, Any

import fastapi
from anyio import CapacityLimiter, to_thread
from fastapi import APIRouter, Depends, Request, Response

from deixis.cli.commands.parse import reading_json
from deixis.cli.output.tags import unmet_tags
from deixis.cli.server.all_hits import stream_all_hits
from deixis.cli.server.examples import Examples
from deixis.cli.server.repeated_values import refuse_repeated_fields
from deixis.cli.server.responses import json_response
from deixis.cli.server.schema import Reading, Results, Search, SearchOptions, TextSearch
from deixis.hardware import core_count
from deixis.indexer.upkeep.catalogue import explain_no_match
from deixis.query.collection import StageProgress
from deixis.query.engine import Engine
from deixis.query.graph import Query
from deixis.query.hit import Hit
from deixis.query.language.sketch import sketch
from deixis.query.parse import parse


def routes(engine: Engine, examples: Examples) -> APIRouter:
    router = APIRouter(tags=["search"])
    # More searches at once would only take more memory. Pictures have threads of their own.
    limiter = CapacityLimiter(core_count())
    scans = CapacityLimiter(1)  # each uses every core, and must not hold up the searches for a few hits

    async def respond(
        build_query: Callable[[], Query | None], options: SearchOptions, connection: Request
    ) -> Response:
        filters, order = options.filters(), options.hit_options()

        def read() -> Query | None:
            query = build_query()
            return query and engine.read(query)

        def results(query: Query | None, hits: list[Hit]) -> dict[str, Any]:
            notice = None if hits else explain_no_match(engine.stores, filters)
            if not (hits or notice) and unmet_tags(query) and not engine.search(query, 1, 0, filters):
                notice = unmet_tags(query)
            return {"reading": query and reading_json(query, boxes=True), "notice": notice, "hits": hits}

        def work() -> Response:
            query = read()
            hits = engine.search(query, options.k, options.min_score, filters, **order)
            return json_response(results(query, hits))

        def scan(progress: StageProgress) -> tuple[dict[str, Any], Iterator[Hit]]:
            query = read()
            hits = engine.search_all(query, options.min_score, filters, progress=progress, **order)
            return results(query, list(islice(hits, 1))), hits

        if options.all:
            return await stream_all_hits(scan, connection, scans)
        return await to_thread.run_sync(work, limiter=limiter)

    def query_of(request: Search) -> Query | None:
        if request.like or request.unlike:
            return examples.learn(request.like, request.unlike, _parsed(request.query))
        if request.arrangement:
            return examples.arrangement(request.arrangement.photo, request.arrangement.boxes)
        if request.sketch is not None:
            return sketch((thing.label, thing.box) for thing in request.sketch)
        return _parsed(request.query)

    @router.get("/search", response_model=Results)
    async def search_by_text(
        request: Annotated[TextSearch, fastapi.Query()], connection: Request
    ) -> Response:
        """The best photos for a query, or with none those that pass the filters. No hits is an answer."""
        return await respond(partial(_parsed, request.q), request, connection)

    @router.post("/search", response_model=Results, dependencies=[Depends(refuse_repeated_fields)])
    async def search(request: Search, connection: Request) -> Response:
        """The best photos for a query, a sketch, or an example's look or layout."""
        return await respond(partial(query_of, request), request, connection)

    @router.get("/parse", response_model=Reading)
    def read_query(q: str) -> Response:
        """How a query is understood, with no search."""
        return json_response(reading_json(engine.read(q), boxes=True))

    return router


def _parsed(text: str | None) -> Query | None:
    return None if text is None else parse(text)
