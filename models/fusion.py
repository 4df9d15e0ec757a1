"""The last step of a search: every model's term, weighted into one calibrated log-odds."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from deixis.models.heads import Heads
from deixis.models.record import Floats

# Things and their plain geometry; things and relations such as "on", with no other word; any other
# sentence; text that has no phrases; an example photo.
Kind: TypeAlias = Literal["literal", "terse", "free", "whole", "example"]
Terms: TypeAlias = dict[str, Floats]  # each (N,)

PRIORS = ("prior", "phrases", "words")  # the same for every photo, so they only calibrate

_CONDITIONS = {"places": 1.0, "relations": 1.0, "counts": 1.0, "absences": 1.0, "concessions": 0.2}
UNTRAINED: dict[Kind, dict[str, float]] = {
    "literal": {"prior": 2.0, "phrases": 0.3, "objects": 1.1, "clarity": 0.15, **_CONDITIONS},
    "terse": {"prior": 0.0, "scene": 0.5, "objects": 0.6, "clarity": 0.05, **_CONDITIONS},
    "free": {"prior": -1.0, "scene": 0.7, "objects": 0.3, "clarity": 0.05, "actions": 0.2, **_CONDITIONS},
    "whole": {"prior": -2.0, "scene": 0.9},
    "example": {"prior": -11.0, "scene": 0.2},  # even odds at a cosine of 0.65
}


@dataclass(frozen=True)
class Fusion:
    """A term with no weight is not computed."""

    weights: Mapping[Kind, Mapping[str, float]]
    cutoff: float = 0.35  # the least score of a plausible hit

    @classmethod
    def of(cls, heads: Heads) -> "Fusion":
        if "fusion" not in heads:
            return cls(UNTRAINED)
        parts = heads.parts("fusion")
        return cls(UNTRAINED | json.loads(str(parts["weights"])), float(parts["cutoff"]))

    def to_parts(self) -> dict[str, NDArray[Any]]:
        return {"weights": np.array(json.dumps(self.weights)), "cutoff": np.array(self.cutoff)}

    def shares(self, kind: Kind, terms: Terms) -> Terms:
        """Each term's part of the log-odds."""
        shares = {name: weight * terms[name] for name, weight in self.weights[kind].items() if name in terms}
        shares["prior"] = np.sum([shares.pop(name) for name in PRIORS if name in shares], 0)
        return shares

    def logits(self, kind: Kind, terms: Terms) -> Floats:
        return np.sum(list(self.shares(kind, terms).values()), 0)
