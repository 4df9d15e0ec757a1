"""Turns a column's type, written with Python's own types, into Arrow's."""

from typing import Any

import pyarrow as pa


def arrow_type(kind: Any) -> Any:
    """Return the type for `int`, `float`, `bool`, `[type]` or `{name: type}`. Anything else is text."""
    if isinstance(kind, list):
        return pa.list_(arrow_type(kind[0]))
    if isinstance(kind, dict):
        return pa.struct({name: arrow_type(inner) for name, inner in kind.items()})
    return {int: pa.int64(), float: pa.float64(), bool: pa.bool_()}.get(kind, pa.string())
