"""Spatial templates (Malinowski and Fritz, sections 3.1 and 3.2): how well two boxes stand in a relation.

A template is a map of log-odds centred on the object's box, and pooling (Eq. 1 and 2) over a Dirac image at
the subject's centre is reading one cell of it. A second map adds the boxes' sizes and overlap, and a third
their bottom edges, which tell what is nearer on level ground.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from deixis.models.boxes import area, offset, shared, size
from deixis.models.heads import Heads
from deixis.models.record import Floats, Ints

SIDE = 33  # cells across the map of offsets
REACH = 6.0  # mean box sizes from its middle to its edge
RATIOS, OVERLAPS, DEPTHS = 13, 8, 15
SHAPES = {"offset": (SIDE, SIDE), "contact": (RATIOS, OVERLAPS), "depth": (DEPTHS, 1)}
CELLS = sum(rows * columns for rows, columns in SHAPES.values())

TABLE_PARTS = ("relations", "tables")
ANY = "related to"  # the template of all verbs together, for those with none of their own
DIRECTIONS = {"left of": (-1, 0), "right of": (1, 0), "above": (0, -1), "below": (0, 1)}
MIRRORS = {"left of": "right of", "right of": "left of"}


def cells(subjects: Floats, objects: Floats) -> list[Ints]:
    """Return, for each of the three maps, the index into a template's CELLS at which each pair falls."""
    # Cells are finest near the object, where a small step changes the answer.
    across, down = np.moveaxis(_level(np.arcsinh(2 * offset(subjects, objects)), _EDGE, SIDE), -1, 0)
    first, second = area(subjects), area(objects)
    ratio = _level(np.log(first / second), 4.5, RATIOS)
    overlap = np.ceil(shared(subjects, objects) / np.minimum(first, second) * (OVERLAPS - 1))
    heights = size(subjects)[..., 1] + size(objects)[..., 1]
    depth = _level(np.arcsinh(8 * (subjects[..., 3] - objects[..., 3]) / heights), 2.5, DEPTHS)
    contact = SIDE * SIDE + ratio * OVERLAPS + np.minimum(overlap.astype(np.intp), OVERLAPS - 1)
    return [down * SIDE + across, contact, CELLS - DEPTHS + depth]


def maps(template: Any) -> dict[str, Any]:
    """Split the last axis (CELLS) of an array or a tensor into the three maps, by name."""
    found, start = {}, 0
    for name, (rows, columns) in SHAPES.items():
        found[name] = template[..., start : start + rows * columns].reshape(*template.shape[:-1], rows, -1)
        start += rows * columns
    return found


def cell_offsets() -> Floats:
    """Return the (SIDE,) offsets at the middles of the offset map's rows or columns."""
    return (np.sinh(np.linspace(-_EDGE, _EDGE, SIDE)) / 2).astype(np.float32)


def tables_in(heads: Heads, model: str) -> dict[str, Floats]:
    names, tables = (heads.parts(model).get(part, np.zeros(0)) for part in TABLE_PARTS)
    return dict(zip(names.tolist(), tables, strict=True))


@dataclass(frozen=True)
class Templates:
    tables: Mapping[str, Floats]  # each (CELLS,)

    @classmethod
    def of(cls, heads: Heads) -> "Templates":
        """Return the templates that the heads hold.

        A relation gets its learned pooling weights, else its estimated template, else a half-plane if it is a
        direction.
        """
        tables = {name: _half_plane(*direction) for name, direction in DIRECTIONS.items()}
        return cls(tables | tables_in(heads, "templates") | tables_in(heads, "compatibility"))

    def to_parts(self) -> dict[str, NDArray[Any]]:
        return {"relations": np.array(list(self.tables), str), "tables": np.array(list(self.tables.values()))}

    def logits(self, relation: str, subjects: Floats, objects: Floats) -> Floats:
        """Return the log-odds that the relation holds, against the boxes being two unrelated things."""
        table = self.tables.get(relation, self.tables.get(ANY))
        if table is None:  # untrained: related things are close
            return 2 - 2 * np.abs(offset(subjects, objects)).max(-1)
        first, second, third = cells(subjects, objects)
        return table[first] + table[second] + table[third]


_EDGE = float(np.arcsinh(2 * REACH))


def _level(values: Floats, edge: float, levels: int) -> Ints:
    """Quantise values to even levels from -edge to edge, symmetrically so that mirror images agree."""
    middle = levels // 2
    return np.rint(values * (middle / edge)).clip(-middle, middle).astype(np.intp) + middle


def _half_plane(x: int, y: int) -> Floats:
    table = np.zeros(CELLS, np.float32)
    along = cell_offsets()
    maps(table)["offset"][:] = (8 * (x * along + y * along[:, None] - 0.2)).clip(-6, 6)
    return table
