"""The last step of a search: weights every model's term into the log-odds that the query is true.

One set of weights serves every wording. Each term has a weight for a query that only names things and their
geometry, and one for a long description, whose phrases are less sure and whose sentence says more. A query's
own weights lie between the two, by its `verbosity`, so that one more word never changes a score abruptly.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from deixis.models.heads import Heads
from deixis.models.record import Floats

type Terms = dict[str, Floats]  # each (N,)


class Term(NamedTuple):
    share: str  # the part of a hit's `shares` that it adds to
    terse: float  # its untrained weights
    verbose: float
    learned: bool = True


# `query.ranking.terms` and `query.ranking.layout` compute these.
TERMS = {
    # The same for every photo, so they only calibrate. Most count the parts of the query of one kind.
    "prior": Term("prior", 0.5, -3),
    "phrase_count": Term("prior", 0.4, 0.1),
    "familiarity": Term("prior", 0, 0),  # how well the nouns suit the average photo
    "attribute_count": Term("prior", 0, 0),
    "direction_count": Term("prior", 0.5, 0.5),
    "preposition_count": Term("prior", 0, 0),
    "verb_count": Term("prior", 0, 0),
    "place_count": Term("prior", 0.2, 0.2),
    "number_count": Term("prior", 0.2, 0.2),
    "has_other_words": Term("prior", 0, 0),
    "is_unparsed": Term("prior", -5, -5),
    "prn": Term("prn", 0.8, 0.2),
    "prn_confidence": Term("prn", 0.05, 0.02),
    "phrase_cells": Term("fragments", 0.03, 0.03),
    "rival_margin": Term("fragments", 0.05, 0.05),
    "attribute_cells": Term("fragments", 0.25, 0.15),
    "other_words_cells": Term("fragments", 0.15, 0.1),
    "text_cells": Term("fragments", 0.1, 0.1),
    "nouns": Term("scene", 0.05, 0.3),
    "other_words": Term("scene", 0.1, 0.6),
    "text": Term("scene", 0.6, 0.6),
    "directions": Term("relations", 1.2, 1),
    "directions_overall": Term("relations", 0.25, 0.25),
    "prepositions": Term("relations", 0.5, 0.15),
    "prepositions_overall": Term("relations", 0.3, 0.1),
    "verbs": Term("actions", 0.3, 0.1),
    "places": Term("places", 1.2, 1),
    "exact_counts": Term("counts", 0.8, 0.8),
    "least_counts": Term("counts", 0.5, 0.15),
    "specks": Term("prominence", 0.5, 0.1),
    # No label teaches these, so their weights are fixed. An absence or a layout counts alike in any wording.
    "absence_count": Term("prior", 0.5, 0.5, learned=False),
    "absences": Term("absences", 2.5, 2.5, learned=False),
    "composition": Term("prominence", 0.1, 0.05, learned=False),
    "shape": Term("layout", 1.5, 1.5, learned=False),
    "empty_space": Term("layout", 1.2, 1.2, learned=False),
    "close_up": Term("layout", 0.8, 0.8, learned=False),
    "likeness": Term("scene", 0.2, 0.2, learned=False),
}


@dataclass(frozen=True)
class Fusion:
    weights: Mapping[str, tuple[float, float]]  # by term: for a terse query, and for a verbose one
    cutoff: float = 0.25  # the least score of a plausible hit

    @classmethod
    def of(cls, heads: Heads) -> "Fusion":
        learned = json.loads(str(heads.arrays.get("fusion/weights", {})))
        return cls({name: (term.terse, term.verbose) for name, term in TERMS.items()} | learned)

    def to_parts(self) -> dict[str, NDArray[Any]]:
        learned = {name: pair for name, pair in self.weights.items() if TERMS[name].learned}
        return {"weights": np.array(json.dumps(learned))}

    def weight(self, term: str, verbosity: float) -> float:
        terse, verbose = self.weights[term]
        return terse + verbosity * (verbose - terse)

    def shares(self, terms: Terms, verbosity: float) -> Terms:
        """Return each model's part of the log-odds."""
        shares: Terms = {}
        for name, values in terms.items():
            share = TERMS[name].share
            shares[share] = shares.get(share, 0) + self.weight(name, verbosity) * values
        return shares

    def logits(self, terms: Terms, verbosity: float) -> Floats:
        return np.sum(list(self.shares(terms, verbosity).values()), 0)
