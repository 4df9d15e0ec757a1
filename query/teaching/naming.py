"""Names the things in photos from their records, without running a text tower."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from deixis.models.backbone.projection import nouns
from deixis.models.backbone.text_encoder import TextEncoder
from deixis.models.record import Floats, Records
from deixis.query.language.english.things import THINGS
from deixis.query.teaching.learning import noun_log_odds

type Names = NDArray[np.str_]

# All are called "person", since a guess at someone's sex or age is often wrong, and would narrow a search.
_PEOPLE = ("person", "man", "woman", "child")
_PERSON_BONUS = 1.5  # a person is as often right as another thing whose log-odds are this much higher


class NamedRegions(NamedTuple):
    """Both are (N, REGIONS). A name is seldom wrong where its log-odds are over 2."""

    names: Names
    log_odds: Floats


def name_regions(records: Records, text: TextEncoder) -> NamedRegions:
    """Return the one of `THINGS` that suits each region best, by both the detector and the cells."""
    rows = {row: noun for row, noun in enumerate(nouns()) if noun in THINGS or noun in _PEOPLE}
    names = np.array(["person" if noun in _PEOPLE else noun for noun in rows.values()])
    log_odds = noun_log_odds(records, list(rows), text) + np.float32(_PERSON_BONUS) * (names == "person")
    return NamedRegions(names[log_odds.argmax(-1)], log_odds.max(-1))
