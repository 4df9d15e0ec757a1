"""The search engine's public class, which searches one or more indexes as one."""

import os
from collections.abc import Generator, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, Self

from deixis.errors import UsageError
from deixis.indexer.sources.locations import Location
from deixis.indexer.store.filters import Filters
from deixis.indexer.store.reader import Store
from deixis.models.backbone.checkpoints import Backbones
from deixis.models.backbone.text_encoder import TextEncoder
from deixis.models.heads import Heads, HeadsChoice
from deixis.models.regions import Regions
from deixis.query.annotation.instances import MIN_SCORE, AnnotatedPhoto, InstanceFinder, name_queries
from deixis.query.archive.resolver import Resolver
from deixis.query.archive.retriever import ArchiveRetriever
from deixis.query.collection import Numbered, StageProgress, check_backbones
from deixis.query.graph import Box, Query
from deixis.query.grounding import single_photo
from deixis.query.hit import Answer, Grounding, Hit, Page
from deixis.query.language import examples
from deixis.query.language.limits import check_k, check_phrases
from deixis.query.lists.grouped_search import one_by_one, search_in_groups
from deixis.query.options import HitOptions, Sort
from deixis.query.parse import parse, parse_caption
from deixis.query.ranking.ranker import Ranker
from deixis.query.retrieval.all_matches import AllMatches
from deixis.query.retrieval.hits import as_hits
from deixis.query.retrieval.listing import Cursor, next_page
from deixis.query.retrieval.photo_features import PhotoFeatures, PhotoId, PhotoRef
from deixis.query.retrieval.selection import Selection, Selector
from deixis.query.teaching.lexicon import Lexicon, TaughtWord, WordFile
from deixis.query.teaching.marks import Mark, examples_of
from deixis.query.teaching.names import plain_name
from deixis.query.teaching.one_search import query_from, things_named
from deixis.query.teaching.teacher import Existing, save_word

_CLOSEST = 3  # photos that are offered when none passes the cut-off
_PRESUMED_RIGHT = 5


class Engine:
    """Searches indexes. It is safe to share between threads, and sees photos and heads that are added later.

    Several indexes must have the same backbones, and are ranked with the first one's heads. With no index
    it has the default models, and can still ground and describe. `heads` is a file of heads, "none" or
    loaded `Heads`, to use in place of the index's own and whatever DEIXIS_HEADS says.
    """

    def __init__(
        self, indexes: Location | Sequence[Location], threads: int | None = None, *, heads: HeadsChoice = None
    ) -> None:
        folders = [indexes] if isinstance(indexes, str | os.PathLike) else indexes
        distinct = dict.fromkeys(os.path.realpath(folder) for folder in folders)
        self.stores = [Store.open(folder) for folder in distinct]
        self._backbones = self.stores[0].backbones if self.stores else Backbones()
        check_backbones({store.folder: store.backbones for store in self.stores})
        self._threads = threads
        self._resolver = Resolver(self.stores)
        self._retrievers = [ArchiveRetriever(store, threads) for store in self.stores]
        self._selector = Selector(self.stores, self._retrievers)
        self._features = PhotoFeatures(self.stores, self._backbones, threads)
        self._text = TextEncoder(self._backbones, threads)
        self._heads = None if heads is None else Heads.choose(heads, None, self._backbones)
        self._loaded: tuple[int | None, Ranker] | None = None
        self._closed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        """Release the threads, the models and the index files. The engine cannot be used afterwards."""
        if self._closed:
            return
        self._closed = True
        for retriever in self._retrievers:
            retriever.close()
        self.stores, self._retrievers, self._loaded, self._heads = [], [], None, None
        del self._resolver, self._selector, self._features, self._text

    @property
    def ranker(self) -> Ranker:
        if self._closed:
            raise UsageError("the engine is closed")
        folder = self.stores[0].folder if self.stores and self._heads is None else None
        stamp = own.stat().st_mtime_ns if folder and (own := Heads.path_in(folder)).exists() else None
        if self._loaded is None or self._loaded[0] != stamp:
            self._loaded = stamp, Ranker(Heads.choose(self._heads, folder, self._backbones), self._text)
        return self._loaded[1]

    @property
    def lexicon(self) -> Lexicon:
        """The words that the indexes have been taught."""
        return self._resolver.lexicon

    @property
    def notice(self) -> str | None:
        """A message about the heads that a user should be shown once, if there is any."""
        heads = self.ranker.heads
        if heads.outdated and "fusion" in heads:
            outdated = ", ".join(heads.outdated)
            return f"The shipped heads stand in for {outdated}, until `deixis train` makes them anew."
        if "fusion" in heads:
            return None
        return (
            "No trained heads suit this index, so it is searched by detector scores and geometry, "
            "and scores are not calibrated. `deixis train` makes heads."
        )

    def read(self, query: str | Query) -> Query:
        """Return the query as it will be searched, resolved against the indexes' metadata and words."""
        if self._closed:
            raise UsageError("the engine is closed")
        return self._resolver.resolve(parse(query) if isinstance(query, str) else query)

    def search(
        self,
        query: str | Query | None = None,
        k: int = 10,
        min_score: float | None = None,
        filters: Filters | None = None,
        explain: bool = False,
        **options: Any,
    ) -> list[Hit]:
        """Return the best `k` photos. Without `min_score` only plausible ones count, so there may be none.

        With no query it lists the photos that pass the filters. `explain` fills in each hit's `fragments`.
        `options` are the fields of `HitOptions`, such as `sort` and `stack`.
        """
        query, min_score = self._checked(query, k, min_score)
        return self._hits(query, Selection(k, min_score, filters, HitOptions(**options)), explain)

    def answer(
        self,
        query: str | Query | None = None,
        k: int = 10,
        min_score: float | None = None,
        filters: Filters | None = None,
        explain: bool = False,
        **options: Any,
    ) -> Answer:
        """Return the hits of `search` and whether there are more, or the closest photos if there is none."""
        query, min_score = self._checked(query, k, min_score)
        plain = Selection(k, 0, filters, HitOptions(), peek=True, moment_min_score=min_score)
        asked = Selection(k, min_score, filters, HitOptions(**options), peek=True)
        # In the plain order, one search gives both the hits and the closest photos.
        best = [] if asked.options == plain.options else self._hits(query, asked, explain)
        best = best or self._hits(query, plain, explain)
        hits = [hit for hit in best if hit.score >= min_score]
        return Answer(hits[:k], more=len(hits) > k, closest=[] if hits else best[: min(k, _CLOSEST)])

    def page(
        self, k: int = 10, filters: Filters | None = None, after: str | None = None, **options: Any
    ) -> Page:
        """Return `k` photos of the listing that `search` gives with no query. `after` is a page's `next`."""
        self._checked(None, k, None)
        chosen, ranker = HitOptions(**options), self.ranker
        order = self._selector.date_order(filters, chosen.sort)
        cursor = None if after is None else Cursor.parse(after)
        found, cursor = next_page(order, cursor, k, chosen.stack, ranker.text)
        hits = list(as_hits(found, self.stores, filters, ranker.fusion, explain=False))
        return Page(hits, len(order), cursor and str(cursor))

    def select(
        self, query: Query, k: int, min_score: float | None, filters: Filters | None, options: HitOptions
    ) -> Sequence[Sequence[Numbered]]:
        """Return the stack of stored photos behind each hit, for a query that `read` has returned."""
        selection = Selection(k, self._cutoff(query, min_score), filters, options)
        return self._selector.select(query, self.ranker, selection)

    def _checked(
        self, query: str | Query | None, k: int, min_score: float | None
    ) -> tuple[Query | None, float]:
        """Return the resolved query and its cut-off. Raise if the request is past a limit."""
        check_k(k)
        if not self.stores:
            raise UsageError("the engine is closed" if self._closed else "a search needs an index")
        if query is None:
            return None, 0
        query = self._within_limits(query)
        return query, self._cutoff(query, min_score)

    def _within_limits(self, query: str | Query) -> Query:
        """Return the resolved query. Raise if it has too many phrases."""
        query = self.read(query)
        check_phrases(len(query.phrases))
        return query

    def _cutoff(self, query: Query, min_score: float | None) -> float:
        if min_score is not None:
            return min_score
        return 0 if query.is_pictured else self.ranker.fusion.cutoff

    def _hits(self, query: Query | None, selection: Selection, explain: bool) -> list[Hit]:
        ranker = self.ranker
        found = self._selector.select(query, ranker, selection)
        return list(as_hits(found, self.stores, selection.filters, ranker.fusion, explain))

    def search_many(
        self,
        queries: Iterable[str | Query],
        k: int = 10,
        min_score: float | None = None,
        filters: Filters | None = None,
        **options: Any,
    ) -> Generator[list[Hit]]:
        """Yield each query's hits in order, as `search` returns them. Up to 1,024 queries are read ahead."""
        self._checked(None, k, min_score)
        chosen = HitOptions(**options)

        def search(query: Query) -> list[Hit]:
            return self._hits(query, Selection(k, self._cutoff(query, min_score), filters, chosen), False)

        checked = map(self._within_limits, queries)
        return search_in_groups(checked, one_by_one(search, self.ranker.prepare), k)

    def search_all(
        self,
        query: str | Query | None = None,
        min_score: float | None = None,
        filters: Filters | None = None,
        explain: bool = False,
        progress: StageProgress | None = None,
        **options: Any,
    ) -> Iterator[Hit]:
        """Yield the hits of `search` with no limit. Every photo that passes the filters is scored."""
        found = self._all_matches(query, min_score, filters, HitOptions(**options), progress)
        return as_hits(found, self.stores, filters, found.ranker.fusion, explain)

    def instances(
        self,
        names: str | Iterable[str],
        min_score: float = MIN_SCORE,
        query: str | Query | None = None,
        query_min_score: float | None = None,
        filters: Filters | None = None,
        stack: bool = False,
        progress: StageProgress | None = None,
    ) -> Iterator[AnnotatedPhoto]:
        """Yield each photo that `search_all` finds, oldest first, with every instance of the names in it.

        Videos are left out, since the tools that read annotations take each file for one picture.
        """
        if filters and filters.media == "videos":
            raise UsageError("only photos can be annotated, and not videos")
        filters = replace(filters or Filters(), media="photos")
        if query is None and query_min_score is not None:
            raise UsageError("a cut-off for the query needs a query")
        found = self._all_matches(query, query_min_score, filters, HitOptions(Sort.OLDEST, stack), progress)
        things = {name: found.ranker.encode(self.read(thing)) for name, thing in name_queries(names).items()}
        finder = InstanceFinder(self._selector, found.ranker, things, min_score)
        return finder.annotate((photos[0] for photos in found), filters)

    def _all_matches(
        self,
        query: str | Query | None,
        min_score: float | None,
        filters: Filters | None,
        options: HitOptions,
        progress: StageProgress | None,
    ) -> AllMatches:
        (query, min_score), ranker = self._checked(query, 1, min_score), self.ranker
        encoded = None if query is None else ranker.encode(query)
        return AllMatches(self._selector, ranker, encoded, min_score, filters, options, progress)

    def like(self, photo: PhotoRef, box: Box | None = None) -> Query:
        """Return a query for photos like this one, or for things like the one at `box`, in pixels."""
        return examples.like(self._regions(photo), self._text, box)

    def learn(self, marks: Iterable[Mark], words: str | Query | None = None) -> Query:
        """Return a query that is learned from right and wrong examples and `words`. Nothing is stored."""
        marks, query = list(marks), None if words is None else self.read(words)
        if query is None and len(marks) == 1 and marks[0].right:
            return self.like(marks[0].photo, marks[0].box)
        if query and marks and not any(mark.right for mark in marks) and not things_named(query):
            # With no thing to refine, the best other hits stand in as right (pseudo-relevance feedback).
            wrong = {self._features.of(mark.photo)["boxes"].tobytes() for mark in marks}

            def is_marked(hit: Hit) -> bool:
                photos = (PhotoId(each.id) for each in (hit, *hit.moments))
                return any(self._features.of(photo)["boxes"].tobytes() in wrong for photo in photos)

            best = self.search(query, len(marks) + _PRESUMED_RIGHT, 0)
            others = [PhotoId(hit.id) for hit in best if not is_marked(hit)]
            if not others:  # every hit is marked wrong, so there is nothing to learn from
                return query
            marks = [*map(Mark, others[:_PRESUMED_RIGHT]), *(Mark(mark.photo, right=False) for mark in marks)]
        return query_from(examples_of(marks, self._features.of), query, self.stores, self.ranker.text)

    def teach(self, name: str, marks: Iterable[Mark], existing: Existing = "add") -> TaughtWord:
        """Learn a word from photos of any of the indexes. The first keeps it, unless another has the word."""
        self._checked(None, 1, None)
        name, new = plain_name(name), examples_of(marks, self._features.of)
        return save_word(WordFile(self.lexicon.home_of(name), name), new, existing, self.stores, self._text)

    def arrangement(
        self, photo: PhotoRef, boxes: Sequence[Box] | None = None, keep: Sequence[tuple[str, Box]] = ()
    ) -> Query:
        """Return a query for the things at `boxes`, or else the photo's main things, in the same layout.

        `keep` holds labelled boxes, such as a hit's matches, which are part of it under those labels.
        """
        return examples.arrangement(self._regions(photo), self._text, boxes, keep)

    def ground(self, photo: PhotoRef, sentence: str, phrases: Sequence[str] | None = None) -> Grounding:
        """Return a box for each of a sentence's `phrases`, which the parser finds if they are not given."""
        marked = single_photo.marked(sentence, phrases, self.lexicon)
        return single_photo.ground(self.ranker, self._regions(photo), marked)

    def describe(self, photo: PhotoRef, sentences: Iterable[str]) -> list[tuple[str, float]]:
        """Return the sentences with their scores for this photo, best first."""
        texts = [sentences] if isinstance(sentences, str) else sentences
        queries = [self.lexicon.read(text, parse_caption) for text in texts]
        return single_photo.describe(self.ranker, self._regions(photo), queries)

    def _regions(self, photo: PhotoRef) -> Regions:
        heads = self.ranker.heads
        records = self._features.of(photo)
        heads.categorise(records)
        return Regions(records)
