"""`train`: checks the data, fits the models that were asked for, and only then replaces any heads."""

import os
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from pathlib import Path

from deixis.errors import DeixisError, UsageError
from deixis.indexer.sources.locations import Location
from deixis.indexer.sources.outputs import arrays_kind, check_output
from deixis.indexer.store.reader import Store
from deixis.indexer.upkeep.refresh_categories import refresh, save_heads
from deixis.models.backbone.checkpoints import Backbones
from deixis.models.backbone.text_encoder import TextEncoder
from deixis.models.fusion import Fusion
from deixis.models.heads import Heads
from deixis.training.data.corpus import Corpus, split, with_features
from deixis.training.data.judgements import Judgements, read_judged
from deixis.training.data.label_files import read_labels
from deixis.training.data.labels import Judged, Labelled, TooFewLabels
from deixis.training.fitting import Trainer
from deixis.training.fusion import train_fusion
from deixis.training.pirc.grounding import Phrases, train_irn, train_pin, train_prn
from deixis.training.pirc.wpin import train_wpin
from deixis.training.pooling.compatibility import train_unaries
from deixis.training.pooling.fragments import train_fragments
from deixis.training.pooling.pooling_weights import train_pooling
from deixis.training.pooling.templates import train_templates

MODELS = ("templates", "pin", "wpin", "irn", "prn", "fragments", "compatibility", "fusion")

_HEADS_FILE = arrays_kind("a file of heads", "backbones")
_BUILT_ON = {"irn": "pin", "prn": "irn"}
_OUTDATES = {"pin": ("irn", "prn"), "wpin": ("irn", "prn"), "irn": ("prn",)}


def train(
    model: str,
    data: Location | Sequence[Location],
    *,
    index: Location | None = None,
    out: Location | None = None,
    queries: Location | None = None,
    encoding: str | None = None,
    photos: Location | None = None,
    seed: int = 0,
    progress: Callable[[str, int, int], object] = lambda stage, done, total: None,
    notify: Callable[[str], object] = lambda message: None,
) -> list[str]:
    """Train one of `MODELS`, or "all" that the data allows, and return their names.

    It starts from the index's heads, or the default ones, and keeps the models that it does not train.
    The result goes to the file `out`, or else to the index, which takes it without reading a photo.
    """
    if model not in (*MODELS, "all"):
        raise UsageError(f"there is no model {model!r}; choose from {', '.join(MODELS)} and all")
    if index is None and out is None:
        raise UsageError("name an index to train for, or a file to write")
    sources = [data] if isinstance(data, str | os.PathLike) else data
    if out is not None:
        check_output(Path(out), _HEADS_FILE, {"labels": [*sources, queries]})
    store = None if index is None else Store.open(index)
    backbones = store.backbones if store else Backbones()
    heads = Heads.for_index(store.folder, backbones) if store else Heads.default(backbones)
    if (base := _BUILT_ON.get(model)) and base not in heads:
        raise DeixisError(f"{model} is built on {base}, which these heads lack. Train {base} first.")
    labelled = read_labels([Path(source) for source in sources], Path(photos) if photos else None, notify)
    run = _Run(
        labelled,
        read_judged(queries, encoding) if queries else [],
        backbones,
        store,
        Trainer(seed, progress, notify),
    )
    models = run.possible() if model == "all" else [model]
    trained: list[str] = []
    for name in models:
        try:
            heads = run.fit(name, heads)
        except TooFewLabels as error:
            if model != "all":
                raise
            notify(f"Skipped {name}: {error}")
            continue
        trained.append(name)
        if stale := [other for other in _OUTDATES.get(name, ()) if other in heads and other not in models]:
            notify(f"Dropped {' and '.join(stale)}, which were built on the old {name.removeprefix('w')}.")
            heads = _without(heads, stale)
    if not trained:
        raise DeixisError("nothing was trained: the data has too few labels for any model")
    if out is not None:
        heads.save(Path(out))
    elif store is not None:
        save_heads(store.folder, heads)
        try:
            refresh(store.folder, partial(progress, "Applying the heads"))
        except DeixisError as error:  # searches compute what is stale, so the heads work already
            notify(f"The heads are saved, and the next `deixis index` will store their scores: {error}")
    return trained


def _without(heads: Heads, models: list[str]) -> Heads:
    """A fusion that counted on a model is no longer calibrated once it has gone."""
    counted = {term for weights in Fusion.of(heads).weights.values() for term in weights}
    return heads.without(*models, *(["fusion"] if counted.intersection(models) else []))


class _Run:
    def __init__(
        self,
        photos: list[Labelled],
        queries: list[Judged],
        backbones: Backbones,
        store: Store | None,
        trainer: Trainer,
    ) -> None:
        self._photos, self._queries, self._trainer = photos, queries, trainer
        self._backbones, self._store = backbones, store
        self._split = split(photos, queries)
        known = Judgements([[os.fspath(photo.path)] for photo in self._split[1]])
        for judged in queries:
            known.check(judged)

    def possible(self) -> list[str]:
        described, judged = self._split
        captions = any(photo.captions for photo in described)
        marked = any(
            phrase.boxes for photo in described for each in photo.captions for phrase in each.phrases
        )
        boxes = marked or any(photo.objects for photo in described)
        allowed = {
            "templates": any(photo.triplets for photo in self._photos),
            **dict.fromkeys(("pin", "irn", "prn"), boxes),
            "wpin": captions and not boxes,
            "fragments": captions,
            "compatibility": any(photo.objects for photo in judged),
            "fusion": bool(self._queries) or any(photo.captions for photo in judged),
        }
        if not any(allowed.values()):
            raise DeixisError("the data holds no labels")
        return [name for name in MODELS if allowed[name]]

    def fit(self, name: str, heads: Heads) -> Heads:
        trainer = self._trainer
        match name:
            case "templates":
                return train_templates(heads, self._photos, trainer)
            case "pin" | "irn" | "prn":
                return {"pin": train_pin, "irn": train_irn, "prn": train_prn}[name](
                    heads, self._phrases, trainer
                )
            case "wpin" | "fragments":
                fit = train_wpin if name == "wpin" else train_fragments
                return fit(heads, self._described, self._text, trainer)
            case "compatibility":
                corpus = self._judged
                heads = train_unaries(heads, corpus, self._described, self._text, trainer)
                return train_pooling(
                    heads, self._queries, corpus.judgements(), corpus.records, self._text, trainer
                )
            case _:
                return train_fusion(heads, self._judged, self._queries, self._text, trainer)

    @cached_property
    def _text(self) -> TextEncoder:
        return TextEncoder(self._backbones)

    @cached_property
    def _described(self) -> Corpus:
        return with_features(self._split[0], self._backbones, self._store, self._trainer)

    @cached_property
    def _judged(self) -> Corpus:
        return with_features(self._split[1], self._backbones, self._store, self._trainer)

    @cached_property
    def _phrases(self) -> Phrases:
        return Phrases(self._described.photos, self._described.records, self._text)
