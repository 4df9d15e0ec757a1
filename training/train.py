"""`train`: checks the data, fits the models that were asked for, and only then replaces any heads."""

import os
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from deixis.errors import DeixisError, UsageError
from deixis.indexer.outputs import arrays_kind, check_output
from deixis.indexer.sources.locations import Location
from deixis.indexer.store.reader import Store
from deixis.indexer.upkeep.own_heads import install_heads
from deixis.indexer.upkeep.refresh_categories import refresh
from deixis.models.backbone.checkpoints import Backbones
from deixis.models.heads import Heads
from deixis.training.data.corpus import with_full_paths
from deixis.training.data.judgements import read_judged
from deixis.training.data.label_files import read_labels
from deixis.training.data.labels import TooFewLabels
from deixis.training.fitting import Trainer
from deixis.training.run import MODELS, NoBetter, TrainingRun

_HEADS_FILE = arrays_kind("a file of heads", "backbones")


def train(
    model: str,
    data: Location | Sequence[Location],
    *,
    index: Location | None = None,
    out: Location | None = None,
    queries: Location | Sequence[Location] | None = None,
    encoding: str | None = None,
    photos: Location | None = None,
    seed: int = 0,
    progress: Callable[[str, int, int], object] = lambda stage, done, total: None,
    notify: Callable[[str], object] = lambda message: None,
) -> list[str]:
    """Train one of `MODELS`, or "all" that the data allows, and return the names of those that changed.

    It starts from the index's heads, or the default ones, and keeps the models that it does not train.
    The result goes to the file `out`, or else to the index, which takes it without reading a photo. An index
    takes only the models that are no worse than its present ones, on photos that are set aside to compare.
    """
    if model not in (*MODELS, "all"):
        raise UsageError(f"there is no model {model!r}; choose from {', '.join(MODELS)} and all")
    if index is None and out is None:
        raise UsageError("name an index to train for, or a file to write")
    sources, query_files = _listed(data), _listed(queries or [])
    if out is not None:
        check_output(Path(out), _HEADS_FILE, {"labels": [*sources, *query_files]})
    store = None if index is None else Store.open(index)
    backbones = store.backbones if store else Backbones()
    heads = Heads.choose(None, store.folder if store else None, backbones)
    labelled = read_labels(list(map(Path, sources)), Path(photos) if photos else None, notify)
    judged = with_full_paths([each for file in query_files for each in read_judged(file, encoding)], labelled)
    run = TrainingRun(
        labelled, judged, backbones, store, Trainer(seed, progress, notify), compare=out is None
    )
    trained, refusals = list[str](), list[str]()
    for names in run.steps(model, heads):
        try:
            heads = run.fit(names, heads)
            trained += names
        except (TooFewLabels, NoBetter) as error:
            refusals.append(f"{', '.join(names)}: {error}")
    if not trained:
        raise DeixisError("\n  ".join(["nothing was changed:", *refusals]))
    for refusal in refusals:
        notify(f"Left {refusal}")
    if out is not None:
        heads.save(Path(out))
    elif store is not None:
        install_heads(store.folder, heads)
        try:
            refresh(store.folder, partial(progress, "Applying the heads"))
        except DeixisError as error:  # searches compute what is stale, so the heads work already
            notify(f"The heads are saved, and the next `deixis index` will store their scores: {error}")
    return trained


def _listed(locations: Location | Sequence[Location]) -> Sequence[Location]:
    return [locations] if isinstance(locations, str | os.PathLike) else locations
