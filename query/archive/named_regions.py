"""Puts the regions that photos name in the place of the detector's candidates for a named phrase."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from deixis.indexer.metadata.fields import NamedRegion
from deixis.indexer.metadata.terms import fold
from deixis.models.boxes import area, centre, iou, shared, size
from deixis.models.odds import log_sigmoid
from deixis.models.pooling.templates import DIRECTIONS
from deixis.models.record import Floats, Ints
from deixis.query.graph import Query
from deixis.query.ranking.assignment import Candidates

# Log-odds that a box is the person: their own region, at best a guess where they have none, and any other.
_TAGGED, _GUESSED, _NOT_THEM = 6.0, 1.0, -30.0
_MOST_REGIONS = 16  # of a photo that are considered, those of the query's people first
_OWN_NUMBERS = -2000  # and below: region numbers for faces that no detected person has
_BODY = np.array([-1.5, -0.7, 1.5, 6], np.float32)  # from a face's centre, in its widths and heights
_NO_BODY = -7.0  # the fit below which a detected person is not taken for a face's body


class NamedRegions:
    """The named regions of N photos, for one query."""

    def __init__(
        self, query: Query, regions: Sequence[tuple[NamedRegion, ...]], present: dict[int, NDArray[np.bool_]]
    ) -> None:
        """`present` tells, by named phrase, whether each photo is tagged with that person."""
        self._query, self._present = query, present
        people = {number: set(map(fold, query.phrases[number].people)) for number in present}
        wanted = set[str]().union(*people.values())
        shape = len(regions), min(max([1, *map(len, regions)]), _MOST_REGIONS)
        self._boxes = np.tile(np.array([0, 0, 1, 1], np.float32), (*shape, 1))
        names = np.full(shape, "", object)
        for row, some in enumerate(regions):
            if len(some) > _MOST_REGIONS:
                some = sorted(some, key=lambda region: fold(region.name) not in wanted)[:_MOST_REGIONS]
            for column, region in enumerate(some):
                self._boxes[row, column], names[row, column] = region.box, fold(region.name)
        self._exists = names != ""
        self._own = {n: np.any([names == name for name in group], 0) for n, group in people.items()}  # (N, F)

    def pin(self, found: Candidates) -> Candidates:
        """Return the candidates with each named phrase held to its regions.

        In a photo that is tagged with the person but has no region for them, any detected person may be
        them, unless another name's face is on it.
        """
        regions, boxes, logits = found.regions.copy(), found.boxes.copy(), found.logits.copy()
        for number, own in self._own.items():
            bodies, numbers, taken = self._bodies(
                regions[:, number, :-1], boxes[:, number, :-1], logits[:, number, :-1]
            )
            guesses = logits[:, number, :-1] + np.float32(_NOT_THEM) * taken
            guesses = (guesses + (_GUESSED - logits[:, number, :-1].max(-1, keepdims=True)).clip(0)).clip(
                max=_GUESSED
            )
            logits[:, number] = _NOT_THEM  # the last candidate is the whole frame, which nobody is
            unplaced = self._present[number] & ~own.any(-1)
            logits[unplaced, number, :-1] = guesses[unplaced]
            rows, slots, faces = _slots(own, logits.shape[-1])
            boxes[rows, number, slots] = (bodies if self._needs_body(number) else self._boxes)[rows, faces]
            regions[rows, number, slots], logits[rows, number, slots] = numbers[rows, faces], _TAGGED
        return Candidates(regions, boxes, logits)

    def as_tagged(self, pinned: Candidates) -> Candidates:
        """Return the candidates that a hit shows: each region as it was tagged, and no box for a mere guess.

        A guess keeps its box if a relation or a position was judged on it.
        """
        boxes = pinned.boxes.copy()
        for number, own in self._own.items():
            phrase = self._query.phrases[number]
            if not (self._relations(number) or phrase.position or phrase.box):
                boxes[:, number] = np.nan
            rows, slots, faces = _slots(own, boxes.shape[2])
            boxes[rows, number, slots] = self._boxes[rows, faces]
        return Candidates(pinned.regions, boxes, pinned.logits)

    def _relations(self, number: int) -> set[str]:
        links = self._query.relations
        return {link.relation for link in links if number in link.ends}

    def _needs_body(self, number: int) -> bool:
        """Return whether a face will not do. The templates of "holding" and "on" were learned from bodies."""
        return bool(self._query.phrases[number].box or self._relations(number) - {*DIRECTIONS, "between"})

    def _bodies(self, numbers: Ints, boxes: Floats, logits: Floats) -> tuple[Floats, Ints, NDArray[np.bool_]]:
        """Return each face's (N, F, 4) body and (N, F) region number, and which (N, K) people have a face.

        The body is the detected person that holds the face and is most like a body of its size. With no
        such person it is that usual body itself.
        """
        faces, people = self._boxes[:, :, None], boxes[:, None]
        usual = (np.tile(centre(self._boxes), 2) + _BODY * np.tile(size(self._boxes), 2)).clip(0, 1)
        likeness = np.maximum(
            iou(usual[:, :, None], people), iou(faces, people)
        )  # a region may be a whole body
        holds = self._exists[..., None] & (shared(faces, people) > 0.7 * area(faces))
        fits = np.where(holds, log_sigmoid(logits)[:, None] + 2 * np.log(likeness + 1e-6), -np.inf)
        fits[fits < fits.max(1, keepdims=True)] = -np.inf  # a person has one face
        best, has_body = fits.argmax(-1), fits.max(-1) > _NO_BODY
        bodies = np.where(has_body[..., None], np.take_along_axis(boxes, best[..., None], 1), usual)
        own_numbers = _OWN_NUMBERS - np.arange(best.shape[1])
        taken = (has_body[..., None] & (iou(bodies[:, :, None], people) > 0.6)).any(1)
        return bodies, np.where(has_body, np.take_along_axis(numbers, best, 1), own_numbers), taken


def _slots(own: NDArray[np.bool_], count: int) -> tuple[Ints, Ints, Ints]:
    """Return the photo, the place among `count` candidates and the column of each of a phrase's regions."""
    slots = own.cumsum(-1) - 1
    rows, faces = np.nonzero(own & (slots < count))
    return rows, slots[rows, faces], faces
