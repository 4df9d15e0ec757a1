"""What the search loses on the test sets without each of its models. The fusion is not fitted again."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

from deixis.indexer.store.reader import Store
from deixis.models.heads import Heads
from deixis.models.record import Records
from deixis.query.engine import Engine
from deixis.query.graph import Query
from deixis.query.ranking.ranker import Ranker

from .archives import indexed
from .quality import LISTS, chosen, searched
from .report import Figure, main

_STEP = 3  # one in so many of the spatial queries and the captions is used


def measure(work: Path, quick: bool) -> Iterator[Figure]:
    stores = {name: indexed(work, name) for name in ("coco-test", "rooms-test")}
    shipped, encode = Heads.default(stores["coco-test"].backbones), Ranker.encode
    by_rule = {name: part for name, part in shipped.parts("prn").items() if name != "instances"}
    variants = {
        "as shipped": (shipped, None),
        # Every cell then equals the whole photo, as in an index whose cells are yet to be computed.
        "no spatial fragments": (shipped, patch.object(Store, "records", _without_cells)),
        "no PRN": (shipped.with_model("prn", by_rule), None),  # its linear stand-in scores the regions
        "whole photo alone": (
            shipped,
            patch.object(Ranker, "encode", lambda self, query: encode(self, Query("", query.text))),
        ),
    }
    for variant, (heads, change) in variants.items():
        with ExitStack() as stack:
            if change:
                stack.enter_context(change)
            engines = {
                name: stack.enter_context(Engine(store.folder, heads=heads)) for name, store in stores.items()
            }
            yield from (
                replace(each, name=f"{variant}: {each.name}")
                for each in _figures(engines, 1 + 9 * quick, variant != "whole photo alone")
            )


def _figures(engines: dict[str, Engine], step: int, choices: bool) -> Iterator[Figure]:
    for name in LISTS:
        sparse = _STEP if name.endswith(("spatial", "captions")) else 1
        yield from searched(engines[name.partition("/")[0]], name, step * sparse)[0]
    for name, engine in engines.items() if choices else ():
        yield from chosen(engine, name, step, blind=False)


_read = Store.records


def _without_cells(store: Store, numbers: list[int], cells: bool = True) -> Records:
    return _read(store, numbers, cells=False)


if __name__ == "__main__":
    main(measure)
