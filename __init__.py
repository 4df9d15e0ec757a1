"""Deixis: spatial photo search. See docs/python.md.

>>> import deixis
>>> deixis.index("photos", "my-index")
>>> deixis.Engine("my-index").search("a dog left of a bicycle")
"""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from deixis.platforms import require_supported

# Both libraries report usage unless told otherwise, and read these when they are first imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

if TYPE_CHECKING:
    from deixis.errors import DeixisError as DeixisError
    from deixis.errors import UsageError as UsageError
    from deixis.indexer.browsing.catalogue import catalogue as catalogue
    from deixis.indexer.browsing.catalogue import explain_no_match as explain_no_match
    from deixis.indexer.store.filters import Filters as Filters
    from deixis.query.annotation.job import annotate as annotate
    from deixis.query.duplicates.report import duplicates as duplicates
    from deixis.query.engine import Engine as Engine
    from deixis.query.graph import Query as Query
    from deixis.query.hit import Hit as Hit
    from deixis.query.language.sketch import sketch as sketch
    from deixis.query.parse import parse as parse
    from deixis.query.retrieval.photo_features import PhotoId as PhotoId
    from deixis.query.teaching.marks import Mark as Mark
    from deixis.query.teaching.teacher import forget as forget
    from deixis.query.teaching.teacher import taught_words as taught_words
    from deixis.query.teaching.teacher import teach as teach
    from deixis.training.train import train as train
    from deixis.workers.batch import batch as batch
    from deixis.workers.indexing.job import index as index
    from deixis.workers.indexing.watching import watch as watch

# Each is imported when it is first used, so that a search never pays for Ray or PyTorch.
_HOMES = {
    "DeixisError": "errors",
    "Engine": "query.engine",
    "Filters": "indexer.store.filters",
    "Hit": "query.hit",
    "Mark": "query.teaching.marks",
    "PhotoId": "query.retrieval.photo_features",
    "Query": "query.graph",
    "UsageError": "errors",
    "annotate": "query.annotation.job",
    "batch": "workers.batch",
    "duplicates": "query.duplicates.report",
    "catalogue": "indexer.browsing.catalogue",
    "explain_no_match": "indexer.browsing.catalogue",
    "forget": "query.teaching.teacher",
    "index": "workers.indexing.job",
    "parse": "query.parse",
    "sketch": "query.language.sketch",
    "taught_words": "query.teaching.teacher",
    "teach": "query.teaching.teacher",
    "train": "training.in_child",
    "watch": "workers.indexing.watching",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'deixis' has no attribute {name!r}")
    require_supported()
    return getattr(import_module(f".{_HOMES[name]}", __name__), name)


def __dir__() -> list[str]:
    return list(_HOMES)
