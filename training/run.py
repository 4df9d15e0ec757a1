"""One training run: which models the labels allow, what each learns from, and whether it is kept."""

import os
import zlib
from collections.abc import Sequence
from functools import cached_property

from deixis.errors import DeixisError
from deixis.indexer.store.reader import Store
from deixis.models.backbone.checkpoints import Backbones
from deixis.models.backbone.text_encoder import TextEncoder
from deixis.models.heads import Heads
from deixis.training.comparison import Measures, losses, search_measures, template_measures
from deixis.training.data.corpus import Corpus, split, with_features
from deixis.training.data.labels import Judged, Labelled, TooFewLabels
from deixis.training.fitting import Trainer
from deixis.training.fusion import train_fusion
from deixis.training.pirc.grounding import BoxedPhrases, train_irn, train_pin
from deixis.training.pirc.prn import train_prn
from deixis.training.pirc.wpin import train_wpin
from deixis.training.pooling.fragments import train_fragments
from deixis.training.pooling.pooling_weights import train_pooling_weights
from deixis.training.pooling.templates import train_templates

MODELS = ("templates", "pin", "wpin", "irn", "prn", "fragments", "compatibility", "fusion")
LEAST_PHOTOS = 100  # with labels, for any model but the templates
SET_ASIDE = 5  # one photo in so many is kept for comparing the new heads with the old

_MOST_COMPARED = 1_000  # photos
_PIRC = ("pin", "irn", "prn")  # each reads the one before it


class NoBetter(DeixisError):
    """Newly trained models were not shown to be as good as those in use."""


class TrainingRun:
    """Fits models to labels. With `compare`, it refuses those that do worse on photos that it sets aside."""

    def __init__(
        self,
        photos: list[Labelled],
        queries: list[Judged],
        backbones: Backbones,
        store: Store | None,
        trainer: Trainer,
        compare: bool,
    ) -> None:
        self._backbones, self._store, self._trainer, self._compare = backbones, store, trainer, compare
        self._seen = sum(photo.is_seen for photo in photos)
        # Sorted by a hash of the name, so that the same photos are set aside in any order of the labels.
        shuffled = sorted(photos, key=lambda photo: zlib.crc32(os.fsencode(photo.path.name)))
        self._aside = shuffled[: len(photos) // SET_ASIDE] if compare else []
        aside = {photo.path for photo in self._aside}
        self._photos = [photo for photo in photos if photo.path not in aside]
        self._split = split(self._photos, queries)
        self._compared_photos = [photo for photo in self._aside if photo.is_seen][:_MOST_COMPARED]
        self._queries, self._compared_queries = (
            _restricted_to(queries, self._split[1]),
            _restricted_to(queries, self._compared_photos),
        )
        self._measured: tuple[Heads, Measures] | None = None

    def steps(self, model: str, heads: Heads) -> list[tuple[str, ...]]:
        """Return the groups of models to train in turn. Those of a group are kept or refused together."""
        pirc = _PIRC[next((place for place, name in enumerate(_PIRC) if name not in heads), 2) :]
        if model in _PIRC:
            return [max(pirc, _PIRC[_PIRC.index(model) :], key=len)]
        described, judged = self._split
        captions = [caption for photo in described for caption in photo.captions]
        boxes = any(phrase.boxes for each in captions for phrase in each.phrases)
        objects, statements = (
            any(p.objects for p in described),
            self._queries or any(p.choices for p in judged),
        )
        if model == "compatibility":  # its term for single things is PRN, and the rest are pooling weights
            return [pirc] * objects + [(model,)] * bool(statements or not objects)  # pyright: ignore[reportReturnType]
        if model != "all":
            return [(model,)]
        allowed = {
            ("templates",): any(photo.triplets for photo in self._photos),
            _PIRC: boxes or objects,
            ("wpin",): captions and not (boxes or objects or "pin" in heads),
            ("fragments",): captions,
            ("compatibility",): statements,
            ("fusion",): statements or any(photo.captions or photo.objects for photo in judged),
        }
        if not any(allowed.values()):
            raise DeixisError("the data holds no labels")
        return [names for names, possible in allowed.items() if possible]

    def fit(self, names: tuple[str, ...], heads: Heads) -> Heads:
        """Return the heads with these models trained afresh, or raise TooFewLabels or NoBetter."""
        if names != ("templates",) and self._seen < LEAST_PHOTOS:
            raise TooFewLabels(f"{self._seen} labelled photos are too few: it takes {LEAST_PHOTOS} or more")
        trained = heads
        for name in names:
            trained = self._fit(name, trained)
        if self._compare:
            old, new = self._measure(heads, names), self._measure(trained, names)
            if not old or (names == ("wpin",) and "pin" in heads and "grounding accuracy" not in old):
                raise NoBetter(
                    "these labels cannot compare it with the one in use. --out FILE writes it anyway"
                )
            if worse := losses(old, new):
                raise NoBetter(
                    f"worse than before on the {len(self._aside):,} photos set aside: {'; '.join(worse)}"
                )
        return trained

    def _fit(self, name: str, heads: Heads) -> Heads:
        trainer = self._trainer
        match name:
            case "templates":
                return train_templates(heads, self._photos, trainer)
            case "pin":
                return train_pin(heads, self._phrases, trainer)
            case "irn":
                return train_irn(heads, self._phrases, trainer)
            case "prn":
                return train_prn(heads, self._described, self._phrases, self._text, trainer)
            case "wpin":
                return train_wpin(heads, self._described, self._text, trainer)
            case "fragments":
                return train_fragments(heads, self._described, self._text, trainer)
            case "compatibility":
                return train_pooling_weights(heads, self._judged, self._queries, self._text, trainer)
            case _:
                return train_fusion(heads, self._judged, self._described, self._queries, self._text, trainer)

    def _measure(self, heads: Heads, names: tuple[str, ...]) -> Measures:
        if names == ("templates",):
            return template_measures(heads, self._aside)
        if self._measured is None or self._measured[0] is not heads:
            self._measured = heads, search_measures(heads, self._compared, self._compared_queries, self._text)
        return self._measured[1]

    def _corpus(self, photos: Sequence[Labelled]) -> Corpus:
        return with_features(photos, self._backbones, self._store, self._trainer)

    @cached_property
    def _text(self) -> TextEncoder:
        return TextEncoder(self._backbones)

    @cached_property
    def _described(self) -> Corpus:
        return self._corpus(self._split[0])

    @cached_property
    def _judged(self) -> Corpus:
        return self._corpus(self._split[1])

    @cached_property
    def _compared(self) -> Corpus:
        return self._corpus(self._compared_photos)

    @cached_property
    def _phrases(self) -> BoxedPhrases:
        return BoxedPhrases(self._described, self._text)


def _restricted_to(queries: Sequence[Judged], photos: Sequence[Labelled]) -> list[Judged]:
    """Return the queries with their judgements restricted to these photos."""
    paths = {os.fspath(photo.path) for photo in photos}
    return [judged.renamed(paths.intersection) for judged in queries]
