"""A sketch: labelled boxes on a blank frame, as a query graph."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from deixis.errors import UsageError
from deixis.query.graph import Phrase, Query
from deixis.query.language.limits import check_phrases, check_text
from deixis.query.parse import parse, read_phrase


def sketch(things: Iterable[tuple[str, Sequence[float]]]) -> Query:
    """Return the query for photos that have each thing about where its box is.

    A box is x0, y0, x1, y1 in fractions of the frame, from its top left corner. A label may recur:
    `sketch([("dog", (0, 0.5, 0.4, 1)), ("dog", (0.6, 0.5, 1, 1))])` asks for two dogs.
    """
    drawn = [(label.strip(), box) for label, box in things]
    if not drawn:
        raise UsageError("the sketch is empty; it needs a box with a label")
    check_phrases(len(drawn))
    if not all(any(map(str.isalnum, label)) for label, _ in drawn):
        raise UsageError("every box of a sketch needs a label, such as 'dog' or 'red car'")
    text = ", ".join(label for label, _ in drawn)
    check_text(text)
    return Query(text, phrases=tuple(_phrase(label, box) for label, box in drawn))


def _phrase(label: str, box: Sequence[float]) -> Phrase:
    if len(box) != 4 or not (0 <= box[0] < box[2] <= 1 and 0 <= box[1] < box[3] <= 1):
        raise UsageError(
            f"the box of {label!r} must be x0, y0, x1, y1 in fractions of the frame, "
            f"with 0 <= x0 < x1 <= 1 and 0 <= y0 < y1 <= 1, not {', '.join(map(str, box))}"
        )
    if any(phrase.negated for phrase in parse(label).phrases):
        raise UsageError(f"a sketch shows what is in the photo, so it cannot hold {label!r}")
    x0, y0, x1, y1 = map(float, box)
    # One box is one region, and the box alone says where.
    return replace(
        read_phrase(label), count=None, position=None, extreme=None, span=None, box=(x0, y0, x1, y1)
    )
