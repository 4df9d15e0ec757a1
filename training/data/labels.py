"""What is known about the photos that models are trained on."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from deixis.errors import DeixisError
from deixis.query.graph import Box, Query


class TooFewLabels(DeixisError):
    """One model cannot be trained on this data. Others may be."""


class Thing(NamedTuple):
    name: str
    box: Box  # in fractions of the frame, as are all boxes here


class Triplet(NamedTuple):
    subject: Thing  # its name may be empty
    relation: str
    object: Thing


class Choice(NamedTuple):
    """A sentence that is true of a photo, and one like it that is false."""

    true: str
    false: str


class Marked(NamedTuple):
    """A phrase of a sentence. It has no boxes if it names nothing that can be seen."""

    text: str
    start: int
    boxes: list[Box]


class Caption(NamedTuple):
    text: str
    phrases: list[Marked]  # empty if none were marked


@dataclass
class Labelled:
    """One photo. Any kind of label may be missing, and so may the photo itself if it has only triplets."""

    path: Path
    place: str  # where it was read: "labels.jsonl, line 7"
    source: Path
    objects: list[Thing] | None = None  # every instance of every name that its source uses
    captions: list[Caption] = field(default_factory=list)
    triplets: list[Triplet] = field(default_factory=list)
    choices: list[Choice] = field(default_factory=list)

    @property
    def is_seen(self) -> bool:
        """Whether training needs its pixels."""
        return bool(self.captions or self.choices) or self.objects is not None


class Judged(NamedTuple):
    """A query and its answers, by file name or by path. Photos that are in neither set are wrong answers."""

    query: Query
    relevant: frozenset[str]
    unjudged: frozenset[str] = frozenset()
    kind: str = "all"
    decoys: frozenset[str] = frozenset()  # wrong answers that hold the right things

    def renamed(self, rename: Callable[[frozenset[str]], Iterable[str]]) -> "Judged":
        """Return the query with each of its sets of photos put through `rename`."""
        relevant, unjudged, decoys = map(frozenset, map(rename, (self.relevant, self.unjudged, self.decoys)))
        return Judged(self.query, relevant, unjudged, self.kind, decoys)
