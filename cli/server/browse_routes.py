"""The routes that tell what the indexes hold, so that a visitor can pick a filter or a query."""

from dataclasses import dataclass, replace
from functools import lru_cache
from heapq import nlargest
from itertools import islice
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Response
from pydantic import AfterValidator, Field

from deixis.cli.server.repeated_values import refuse_repeated_fields
from deixis.cli.server.responses import json_response
from deixis.cli.server.schema import FilterOptions, ListOptions
from deixis.indexer.browsing.catalogue import Catalogue, Cataloguer, explain_no_match
from deixis.indexer.browsing.folder_tree import Folder, subfolders
from deixis.indexer.store.filters import FILTERS, Filters
from deixis.query.engine import Engine
from deixis.query.language.limits import MAX_K, MAX_QUERY_LENGTH
from deixis.query.suggestions import Suggester, Suggestion

_MAX_SUGGESTIONS = 50


class OverviewOptions(FilterOptions):
    limit: int | None = Field(None, ge=1, description="The most values of each kind but years.")


class FolderOptions(FilterOptions):
    parent: Annotated[str, AfterValidator(FILTERS["folder"].parse)] | None = Field(
        None, description="The folder to look in. Without it, the sources are listed."
    )
    limit: int = Field(500, ge=1, le=MAX_K, description="The most folders. The largest are kept.")


@dataclass(frozen=True)
class Folders:
    folders: list[Folder]
    more: int  # that the limit left out


@dataclass(frozen=True)
class FilterCheck:
    """`notice` says why no photo passes the filters, and names the closest values. It is null if any does."""

    notice: str | None


def routes(engine: Engine) -> APIRouter:
    router, cataloguer, suggester = APIRouter(tags=["browse"]), Cataloguer(engine.stores), Suggester(engine)
    posted = [Depends(refuse_repeated_fields)]

    @lru_cache(16)
    def cached_folders(parent: str | None, filters: Filters, _generations: tuple[int, ...]) -> list[Folder]:
        return subfolders(engine.stores, parent, filters)

    @router.get("/overview", response_model=Catalogue)
    def overview(request: Annotated[OverviewOptions, Query()]) -> Response:
        """The years, places, people, cameras and keywords of the photos that pass the filters, counted."""
        found = cataloguer.count(request.filters())
        kinds = ("places", "people", "cameras", "keywords")
        commonest = {kind: dict(islice(getattr(found, kind).items(), request.limit)) for kind in kinds}
        return json_response(replace(found, **commonest))

    @router.get("/folders", response_model=Folders)
    def folders(request: Annotated[FolderOptions, Query()]) -> Response:
        """One level of the tree of folders, with the counts of the photos that pass the filters."""
        generations = tuple(store.generation() for store in engine.stores)
        found = cached_folders(request.parent or None, request.filters(), generations)
        largest = set(nlargest(request.limit, found, key=lambda folder: folder.photos))
        return json_response(Folders([each for each in found if each in largest], len(found) - len(largest)))

    @router.post("/overview", response_model=Catalogue, dependencies=posted)
    def posted_overview(request: OverviewOptions) -> Response:
        """The same. JSON can name a folder whose name is not UTF-8, which an address cannot."""
        return overview(request)

    @router.post("/folders", response_model=Folders, dependencies=posted)
    def posted_folders(request: FolderOptions) -> Response:
        """The same. JSON can name a folder whose name is not UTF-8, which an address cannot."""
        return folders(request)

    @router.get("/filters", response_model=FilterCheck)
    def check_filters(request: Annotated[ListOptions, Query()]) -> Response:
        """Why no photo passes these filters, if none does."""
        return json_response(FilterCheck(explain_no_match(engine.stores, request.filters())))

    @router.get("/suggestions", response_model=list[Suggestion])
    def suggestions(
        q: Annotated[str, Query(max_length=MAX_QUERY_LENGTH)] = "",
        limit: Annotated[int, Query(ge=1, le=_MAX_SUGGESTIONS)] = 8,
    ) -> Response:
        """Ways to complete a query's last words, or with no query some to start from."""
        return json_response(suggester.suggest(q, limit))

    return router
