"""Tells which photos the text of a metadata filter stands for."""

import re
from functools import reduce

import numpy as np
from numpy.typing import NDArray

from deixis.indexer.metadata.fields import LEVEL_SEPARATOR
from deixis.indexer.metadata.terms import SHAPES, Field, fold, shapes, words
from deixis.indexer.store.layout import ID, SIZE
from deixis.indexer.store.postings import read_numbers, read_values, term_key
from deixis.indexer.store.transaction import Transaction

Mask = NDArray[np.bool_]

SAME_PLACE = (
    ("united states", "united states of america", "usa", "us"),
    ("united kingdom", "uk", "great britain", "britain"),
    ("united arab emirates", "uae"),
    ("czech republic", "czechia"),
    ("turkey", "turkiye"),
    ("netherlands", "the netherlands", "holland"),
)
_LEVELS = re.compile(r"\s*[|/>]\s*")  # as photo managers show a nested keyword


def photos_matching(tables: Transaction, field: Field, text: str) -> Mask:
    """Return, by number, which photos have the value. Commas may part values that must all hold."""
    found = _with_any(tables, field, _values_meant(tables, field, text))
    parts = [part for part in text.split(",") if part.strip()]
    if "," not in text or not parts or found.any():
        return found
    return reduce(np.logical_and, (photos_matching(tables, field, part) for part in parts))


def photos_rated(tables: Transaction, stars: int) -> Mask:
    """Return, by number, which photos have at least this many stars. 0 leaves out only the rejected."""
    if stars == 0:
        return ~_with_any(tables, "rating", ["-1"])
    return _with_any(tables, "rating", [str(rating) for rating in range(stars, 6)])


def have_shape(tables: Transaction, shape: str, numbers: NDArray[np.integer]) -> Mask:
    """Return whether each of these photos has the shape. Those not yet in the inverted index are measured."""
    found = _with_any(tables, "shape", [shape])
    if tables.count("metadata") < tables.count("paths"):
        for number in numbers[~_with_any(tables, "shape", list(SHAPES))[numbers]].tolist():
            found[number] = shape in shapes(*SIZE.unpack_from(tables.require("records", ID.pack(number))))
    return found[numbers]


def _values_meant(tables: Transaction, field: Field, text: str) -> list[str]:
    """Return the values that the text names. Part of a name or a camera counts if it is no value itself."""
    folded = fold(text)
    if field == "place":
        return list(next((names for names in SAME_PLACE if folded in names), [text]))
    is_maker = field == "camera" and " " not in folded
    if tables.get("terms", term_key(field, text)) and not is_maker:
        return [text]
    if field == "keyword":
        return [_LEVELS.sub(LEVEL_SEPARATOR, text)]
    wanted = words(text)
    run = f" {' '.join(wanted)} "
    values = read_values(tables, field) if wanted else []
    return [v.text for v in values if wanted[0] in v.folded and run in f" {' '.join(words(v.folded))} "]


def _with_any(tables: Transaction, field: Field, values: list[str]) -> Mask:
    found = np.zeros(tables.meta("next_number"), bool)
    for value in values:
        found[read_numbers(tables, term_key(field, value))] = True
    return found
