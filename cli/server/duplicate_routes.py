"""The route that lists duplicates."""

from functools import lru_cache
from typing import Annotated

from anyio import Lock, to_thread
from fastapi import APIRouter, Query, Response

from deixis.cli.server.responses import json_response
from deixis.cli.server.schema import FilterOptions
from deixis.indexer.store.filters import Filters
from deixis.query.duplicates.report import DuplicateGroup, find_duplicates
from deixis.query.engine import Engine


def routes(engine: Engine) -> APIRouter:
    router, grouping = APIRouter(tags=["photos"]), Lock()

    @lru_cache(4)
    def groups(filters: Filters, _generations: tuple[int, ...]) -> list[DuplicateGroup]:
        return find_duplicates(engine, filters)

    def respond(filters: Filters) -> Response:
        return json_response(groups(filters, tuple(store.generation() for store in engine.stores)))

    @router.get("/duplicates", response_model=list[DuplicateGroup])
    async def duplicates(request: Annotated[FilterOptions, Query()]) -> Response:
        """The groups of exact and near copies, each with the best first."""
        async with grouping:  # it reads every photo's record, so one runs at a time
            return await to_thread.run_sync(respond, request.filters())

    return router
