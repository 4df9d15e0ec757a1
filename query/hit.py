"""What a search returns. `dataclasses.asdict` of a hit is its JSON form."""

from dataclasses import dataclass, field
from typing import Literal

from deixis.indexer.metadata.fields import Metadata
from deixis.query.graph import Box


@dataclass(frozen=True)
class Match:
    """The region that a phrase was bound to. A counted phrase has one match for each instance."""

    phrase: str
    box: Box  # pixels of the upright photo
    score: float
    phrase_index: int  # into the query's phrases


@dataclass(frozen=True)
class RelationMatch:
    """How well two matches stand in a relation; `subject` and `object` index the hit's matches."""

    subject: int
    relation: str
    object: int
    score: float


@dataclass(frozen=True)
class Condition:
    """The chance that a phrase is absent, is there as many times as was asked, or lies where was asked."""

    phrase_index: int
    kind: Literal["absent", "count", "place"]
    score: float
    found: int | None = None  # for a count, how many of the hit's matches are instances


@dataclass(frozen=True)
class FragmentMatch:
    """A piece of the query, and the boxes whose cells it was compared with."""

    fragment: str
    boxes: tuple[Box, ...]
    score: float  # what it adds to the hit's log-odds


@dataclass(frozen=True)
class MomentMatch:
    """Another moment of a hit's video that answers the query."""

    id: str
    time: float  # seconds from the start
    score: float


@dataclass(frozen=True)
class Hit:
    """One photo that answers a query, or a video's best moment. `score` is the chance that it is right."""

    rank: int
    path: str  # bytes that are not UTF-8 are kept as `os.fsdecode` keeps them
    score: float
    width: int
    height: int
    matches: tuple[Match, ...]
    relations: tuple[RelationMatch, ...]
    id: str  # a hash of the content, in hex: the same in every index, and after a rename
    captured: str | None = None  # ISO date
    copies: tuple[str, ...] = ()  # other paths that hold the same bytes
    shares: dict[str, float] = field(default_factory=dict)  # each model's part of the score, in log-odds
    fragments: tuple[FragmentMatch, ...] = ()
    duplicates: tuple[str, ...] = ()  # a path for each near-duplicate that was stacked under this hit
    metadata: Metadata = field(default_factory=Metadata)
    conditions: tuple[Condition, ...] = ()
    duplicate_ids: tuple[str, ...] = ()  # in the order of `duplicates`
    time: float | None = None  # the moment's seconds from the start of its video, or None for a photo
    duration: float | None = None  # of the video, in seconds
    moments: tuple[MomentMatch, ...] = ()  # the best of the video's other matching moments, in time order


@dataclass(frozen=True)
class Answer:
    """A search's hits, and what a person should be told about the photos that are not among them."""

    hits: list[Hit]
    more: bool  # whether photos after the k-th pass the cut-off too
    closest: list[Hit]  # the best few photos, if none passes the cut-off


@dataclass(frozen=True)
class Page:
    """A part of a listing."""

    hits: list[Hit]
    total: int  # photos that pass the filters, before stacking; one that two indexes hold counts twice
    next: str | None  # the cursor of the following page, or None if this is the last


@dataclass(frozen=True)
class Grounding:
    """Where a sentence's phrases are in one photo: a match for each phrase, or None if it names nothing."""

    width: int
    height: int
    matches: tuple[Match | None, ...]
    phrases: tuple[str, ...]
