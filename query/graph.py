"""The query graph. English, the structured form, a sketch and an example photo all become one."""

from dataclasses import dataclass, field
from typing import Literal

type Box = tuple[float, float, float, float]  # x0, y0, x1, y1

type Position = Literal[
    "left", "right", "top", "bottom", "centre",
    "top left", "top right", "bottom left", "bottom right",
    "foreground", "background",
]  # fmt: skip

type Extreme = Literal[
    "largest", "smallest", "tallest", "shortest", "widest", "narrowest",
    "leftmost", "rightmost", "highest", "lowest", "nearest", "farthest",
]  # fmt: skip

type Shape = Literal["vertical", "horizontal", "square", "panorama"]

# "words" match anywhere in a photo's keywords, title, caption and path. "text" must match there in order.
type TagKind = Literal["person", "place", "date", "camera", "keyword", "words", "text"]


@dataclass(frozen=True)
class Count:
    """How many of a thing the photo holds. `most` is None for "at least"."""

    least: int
    most: int | None


@dataclass(frozen=True)
class LearnedWord:
    """A name whose vectors were learned from examples, in place of those that the text towers would give."""

    name: str
    resembles: str  # the noun that stands in for it among other words, as in "a red ..."
    detector: tuple[float, ...] = field(repr=False)
    scene: tuple[float, ...] = field(repr=False)
    taught: bool = True  # it is kept in an index, and was not learned for one search


@dataclass(frozen=True)
class Phrase:
    """One thing to find, or to rule out."""

    text: str  # as typed: "two red cars"
    names: tuple[str, ...]  # what the detector is asked for, any one of which will do: ("red car",)
    negated: bool = False
    plural: bool = False
    count: Count | None = None
    position: Position | None = None
    extreme: Extreme | None = None
    span: tuple[int, int] | None = None  # characters of the query's text
    people: tuple[str, ...] = ()  # whom it names, as the archive writes them; any one will do
    box: Box | None = None  # where a sketch wants it, in fractions of the frame
    example: tuple[float, ...] | None = field(default=None, repr=False)  # a query vector, in place of names
    learned: tuple[LearnedWord, ...] = ()  # the learned words that occur in its names


@dataclass(frozen=True)
class Relation:
    """`subject` stands in `relation` to `object`; both index the query's phrases.

    With a negated phrase at one end, it narrows what is ruled out: "a table with no cup on it".
    """

    subject: int
    relation: str  # a canonical name such as "left of", else the verb or preposition itself
    object: int
    negated: bool = False  # "a dog not on a sofa"
    second_object: int | None = None  # for "between" alone

    @property
    def ends(self) -> tuple[int, ...]:
        """The indexes of the phrases that it joins, the subject first."""
        return (self.subject, self.object, *([] if self.second_object is None else [self.second_object]))


@dataclass(frozen=True)
class Tag:
    """Something that a query asks of a photo's metadata."""

    kind: TagKind
    text: str  # as typed: "Maria"
    values: tuple[str, ...]  # any one of some names or ISO periods, or all of some words: ("Maria Silva",)
    span: tuple[int, int] | None = None  # characters of the query's text
    negated: bool = False
    required: bool = True  # if false, a photo may match either by this tag or by what the models see
    chance: float = 1.0  # the probability that a photo with this tag is what was meant


@dataclass(frozen=True)
class Query:
    """What to search for. With no phrases, the text or the example is matched against whole photos."""

    text: str  # as typed
    scene: str = ""  # what the whole-photo model reads: no filler, and nothing that is negated
    phrases: tuple[Phrase, ...] = ()
    relations: tuple[Relation, ...] = ()
    example: tuple[float, ...] | None = field(default=None, repr=False)  # an example photo's vector
    empty: Position | Literal["anywhere"] | None = None  # where the photo should have empty space
    shape: Shape | None = None  # of the photo's frame
    close_up: bool = False  # the subject should fill the frame
    corrections: tuple[tuple[str, str], ...] = ()  # each misspelt word, and the word that is searched
    ignored: tuple[str, ...] = ()  # words of purpose, such as "for the cover", which are not searched
    tags: tuple[Tag, ...] = ()
    alternatives: tuple["Query", ...] = ()  # other readings of the text; a photo is ranked by its best

    @property
    def related(self) -> set[int]:
        """The indexes of the phrases that take part in a relation."""
        return {end for link in self.relations for end in link.ends}

    @property
    def uses_metadata(self) -> bool:
        return bool(self.tags or self.alternatives) or any(phrase.people for phrase in self.phrases)

    @property
    def has_learned_words(self) -> bool:
        return any(phrase.learned for phrase in self.phrases)

    @property
    def is_settled(self) -> bool:
        """Whether a photo's tags alone decide this reading, so that the models need not score it."""
        judged = self.scene or self.relations or self.empty or self.shape or self.close_up
        return (
            bool(self.tags) and not (judged or self.is_pictured) and all(one.people for one in self.phrases)
        )

    @property
    def is_pictured(self) -> bool:
        """Whether it is a sketch or an example. Such a query ranks every photo, and has no cut-off."""
        unsaved = any(not word.taught for phrase in self.phrases for word in phrase.learned)
        return bool(self.example or unsaved or any(phrase.box or phrase.example for phrase in self.phrases))
