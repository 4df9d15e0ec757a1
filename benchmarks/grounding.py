"""Grounding on the Flickr test photos, after each stage. DEIXIS_HEADS chooses other heads, such as WPIN's."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from deixis.models.backbone.text_encoder import TextEncoder
from deixis.models.boxes import iou
from deixis.models.heads import Heads
from deixis.models.regions import pick
from deixis.training.data.corpus import with_features
from deixis.training.data.label_files import read_labels
from deixis.training.fitting import Trainer
from deixis.training.pirc.grounding import BoxedPhrases

from .archives import DATA, real
from .report import Figure, main


def measure(work: Path, quick: bool) -> Iterator[Figure]:
    store = real(work)
    photos = read_labels([DATA / "flickr-test"])[:: 10 if quick else 1]
    phrases = BoxedPhrases(
        with_features(photos, store.backbones, store, Trainer()), TextEncoder(store.backbones)
    )
    grounder = phrases.grounder(Heads.default(store.backbones))
    for stage in grounder.stages():
        ranking = grounder.ranking(stage)
        right = pick(iou(ranking.boxes, phrases.targets[:, None]) > 0.5, np.argsort(-ranking.scores, -1))
        for top in (1, 3, 5) if stage in ("detector", "pin") else (1,):
            name = f"grounding, {stage if stage == 'detector' else '+ ' + stage.upper()}, top {top}"
            target = ">= 83" if stage == "prn" else ""
            yield Figure(name, 100 * right[phrases.rows, :top].any(-1).mean(), "%", target)


if __name__ == "__main__":
    main(measure)
