"""The API's requests and responses. The OpenAPI schema is made from these."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    create_model,
    model_validator,
)

from deixis.indexer.metadata.fields import Metadata
from deixis.indexer.store.filters import FILTERS, Filter, Filters
from deixis.query.graph import Box, Count, Extreme, Position, Relation, Shape, Tag
from deixis.query.hit import Hit, MomentMatch
from deixis.query.language.limits import MAX_EXAMPLES, MAX_K, MAX_PHRASES
from deixis.query.options import HIT_OPTIONS

UPLOAD_PREFIX = "upload-"
Id = Annotated[
    str,
    Field(pattern=f"^({UPLOAD_PREFIX})?[0-9a-f]{{64}}$", description="A hit's id, or an uploaded example's."),
]


class RequestModel(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, frozen=True)


class Thing(RequestModel):
    label: str = Field(examples=["red car"])
    box: Box = Field(description="x0, y0, x1, y1 in fractions of the frame.", examples=[[0, 0.5, 0.4, 1]])


class Like(RequestModel):
    photo: Id
    box: Box | None = Field(None, description="A region in pixels, else the whole photo.")


def _listed(given: object) -> object:
    return [given] if isinstance(given, dict) else [] if given is None else given


Likes = Annotated[
    list[Like],
    Field(max_length=MAX_EXAMPLES, description="One example, or a list of them."),
    BeforeValidator(_listed, json_schema_input_type=Like | list[Like] | None),
]


class KeptThing(RequestModel):
    label: str = Field(examples=["red car"])
    box: Box = Field(description="x0, y0, x1, y1 in pixels.")


class Arrangement(RequestModel):
    photo: Id
    keep: list[KeptThing] = Field(
        [], max_length=MAX_PHRASES, description="Things to include, by these labels."
    )
    boxes: list[Box] = Field(
        [], max_length=MAX_PHRASES, description="In pixels, else the photo's main things."
    )


def _filter_field(declared: Filter) -> Any:
    """Return the field of a filter, which is read as on the command line. Empty text leaves it unset."""
    parse = AfterValidator(lambda text: declared.parse(text) if text else None)
    return Annotated[str | None, parse], Field(None, description=declared.help, coerce_numbers_to_str=True)


def _hit_field(kind: Any, description: str, default: Any) -> Any:
    return kind, Field(default, description=description)


_FilterFields = create_model(
    "FilterFields", __base__=RequestModel, **{name: _filter_field(each) for name, each in FILTERS.items()}
)


class FilterOptions(_FilterFields):
    def filters(self) -> Filters:
        return Filters(**{name: getattr(self, name) for name in FILTERS})


class ListOptions(FilterOptions):
    k: int = Field(10, ge=1, le=MAX_K, description="The most photos to return.")


_HitFields = create_model(
    "HitFields",
    __base__=ListOptions,
    **{name: _hit_field(*declared) for name, declared in HIT_OPTIONS.items()},
)


class SearchOptions(_HitFields):
    min_score: float | None = Field(None, ge=0, le=1, description="By default, plausible hits only.")
    all: bool = Field(False, description="Stream every hit that passes the cut-off. `k` is then not used.")
    after: str | None = Field(None, description="The `next` of a listing's page, to go on from there.")

    def hit_options(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in HIT_OPTIONS}


class TextSearch(SearchOptions):
    q: str | None = Field(
        None, description="English, or the structured form.", examples=["a dog left of a bicycle"]
    )


class Search(SearchOptions):
    """A search, by `query`, `sketch`, `arrangement`, or `like` and `unlike`, which may join a `query`.

    With none of them, it lists photos.
    """

    query: str | None = Field(None, examples=["a dog left of a bicycle"])
    sketch: list[Thing] | None = None
    like: Likes = Field([])
    unlike: Likes = Field([])
    arrangement: Arrangement | None = None

    @model_validator(mode="after")
    def _has_one_query(self) -> Self:
        examples = self.like or self.unlike or None
        if sum(way is not None for way in (self.query or examples, self.sketch, self.arrangement)) > 1:
            raise ValueError("give only one of query, sketch, like and arrangement, or a query with like")
        return self


@dataclass(frozen=True)
class ReadPhrase:
    """A parsed phrase. `span` is in code points of the query, and `box` in fractions of the frame."""

    text: str
    names: tuple[str, ...]
    negated: bool
    plural: bool
    count: Count | None
    position: Position | None
    extreme: Extreme | None
    span: tuple[int, int] | None
    people: tuple[str, ...]
    box: Box | None


@dataclass(frozen=True)
class Reading:
    """How a query is understood. Each of `corrections` is a word as typed and the word that was searched."""

    phrases: list[ReadPhrase]
    relations: tuple[Relation, ...]
    scene: str
    empty: Position | Literal["anywhere"] | None
    shape: Shape | None
    close_up: bool
    corrections: tuple[tuple[str, str], ...]
    ignored: tuple[str, ...]
    dropped: list[str]
    tags: list[Tag]
    alternatives: list["Reading"]
    taught: list[str]


type Cause = Literal["empty", "filters", "tags", "query"]


@dataclass(frozen=True)
class Results:
    reading: Reading | None  # None for a listing
    notice: str | None  # why there is no hit, unless the cause is the query
    cause: Cause | None  # of there being no hit
    scores: Literal["chance", "rank"] | None  # whether a score is a probability; None for a listing
    total: int | None  # of a listing, as `Page` has them
    next: str | None
    hits: list[Hit]  # last, so that it can be streamed


@dataclass(frozen=True)
class Photo:
    """An indexed photo, or a moment of a video. `width` and `height` are the upright photo's."""

    id: str
    path: str
    width: int
    height: int
    captured: str | None
    copies: tuple[str, ...]
    metadata: Metadata
    time: float | None  # a moment's seconds from the start
    duration: float | None  # of its video
    moments: tuple[MomentMatch, ...] = ()  # as in a hit, and empty since there is no query


@dataclass(frozen=True)
class Example:
    """An uploaded photo, to name in `like` or `arrangement`."""

    id: str
    width: int
    height: int


@dataclass(frozen=True)
class Limits:
    upload_bytes: int
    marks: int  # in each of `like` and `unlike`
    download_photos: int


@dataclass(frozen=True)
class Status:
    photos: int
    videos: int
    sources: list[str]
    notice: str | None
    read_only: str | None  # why no word can be saved
    limits: Limits
