"""The routes that read a query and answer it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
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
from deixis.cli.server.refusals import RefusedError
from deixis.cli.server.repeated_values import refuse_repeated_fields
from deixis.cli.server.responses import json_response
from deixis.cli.server.schema import Cause, Reading, Results, Search, SearchOptions, TextSearch
from deixis.hardware import core_count
from deixis.indexer.browsing.catalogue import explain_no_match
from deixis.indexer.store.copies import file_hash
from deixis.indexer.store.filters import Filters
from deixis.indexer.store.reader import Store
from deixis.query.collection import StageProgress
from deixis.query.engine import Engine
from deixis.query.graph import Query
from deixis.query.hit import Hit, Page
from deixis.query.language.sketch import sketch
from deixis.query.options import Sort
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
            if options.after is not None and (query or options.all):
                raise RefusedError("bad_request", '"after" is only for the pages of a listing', "after")
            return query and engine.read(query)

        def results(query: Query | None, hits: list[Hit], page: Page | None = None) -> dict[str, Any]:
            cause, notice = (None, None) if hits or options.after else _why_no_hits(engine, query, filters)
            only_rank = query and (query.is_pictured or "fusion" not in engine.ranker.heads)
            return {
                "reading": query and reading_json(query, boxes=True),
                "notice": notice,
                "cause": cause,
                "scores": query and ("rank" if only_rank else "chance"),
                "total": page and page.total,
                "next": page and page.next,
                "hits": hits,
            }

        def work() -> Response:
            if query := read():
                hits = engine.search(query, options.k, options.min_score, filters, **order)
                return json_response(results(query, _obeying_marks(hits, options, engine.stores)))
            page = engine.page(options.k, filters, options.after, **order)
            return json_response(results(None, page.hits, page))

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
            return examples.arrangement(request.arrangement)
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


def _obeying_marks(hits: list[Hit], request: SearchOptions, stores: Sequence[Store]) -> list[Hit]:
    """Return the hits with those marked right first and those marked wrong last.

    Learning moves them only part of the way, and a visitor's own word on a photo outranks any score.
    A mark on a moment holds for its video, whose best moment may be another after learning.
    """
    by_score = request.hit_options()["sort"] == Sort.SCORE
    if not (by_score and isinstance(request, Search) and (request.query or request.unlike)):
        return hits
    groups = {file_hash(stores, each.photo): 1 for each in request.unlike}
    groups |= {file_hash(stores, each.photo): -1 for each in request.like}
    if not groups:
        return hits
    ordered = sorted(hits, key=lambda hit: groups.get(file_hash(stores, hit.id), 0))
    return [replace(hit, rank=rank) for rank, hit in enumerate(ordered, 1)]


def _why_no_hits(engine: Engine, query: Query | None, filters: Filters) -> tuple[Cause, str | None]:
    if not any(store.count() for store in engine.stores):
        return "empty", "The index has no photos yet. `deixis index FOLDER` adds some."
    if notice := explain_no_match(engine.stores, filters):
        return "filters", notice
    if (notice := unmet_tags(query)) and not engine.search(query, 1, 0, filters):
        return "tags", notice
    return "query", None


def _parsed(text: str | None) -> Query | None:
    return None if text is None else parse(text)
