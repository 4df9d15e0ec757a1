"""Folds the near-duplicates among a search's photos into one each."""

from collections.abc import Iterator, Sequence
from itertools import islice

from deixis.models.backbone.text_encoder import TextEncoder
from deixis.query.collection import Numbered, StageProgress
from deixis.query.duplicates.grouping import group_copies


def stacks[T: Numbered](photos: Iterator[T], count: int, lookahead: int, text: TextEncoder) -> list[list[T]]:
    """Return the first `count` groups of copies, each with the best first, in the order that they are met.

    At least `lookahead` more photos than that are taken, in case they are copies of the earlier ones.
    """
    taken: list[T] = []
    wanted = count + lookahead
    while True:
        taken += islice(photos, wanted - len(taken))
        groups = all_stacks(taken, text)
        if len(groups) >= count or len(taken) < wanted:
            return [[taken[row] for row in group] for group in groups[:count]]
        wanted = max(2 * wanted, wanted * count // len(groups))


def all_stacks(
    photos: Sequence[Numbered], text: TextEncoder, progress: StageProgress | None = None
) -> list[list[int]]:
    """Return the positions of the photos in each group, as they are met. A group may be one."""
    groups = group_copies(photos, text, progress)
    grouped = {row for group in groups for row in group}
    return sorted(groups + [[row] for row in range(len(photos)) if row not in grouped], key=min)
