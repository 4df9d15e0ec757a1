"""Grounding on the Flickr test photos, after each stage. DEIXIS_HEADS chooses other heads, such as WPIN's."""

from collections.abc import Iterator
from pathlib import Path

from deixis.models.backbone.text_encoder import TextEncoder
from deixis.models.boxes import iou
from deixis.models.heads import Heads
from deixis.training.data.corpus import with_features
from deixis.training.data.label_files import read_labels
from deixis.training.fitting import Trainer
from deixis.training.pirc.grounding import RIGHT_IOU, BoxedPhrases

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
        right = iou(grounder.ranking(stage).best, phrases.targets)[phrases.rows] > RIGHT_IOU
        name = f"grounding, {stage if stage == 'detector' else '+ ' + stage.upper()}"
        yield Figure(name, 100 * right.mean(), "%", ">= 83" if stage == "prn" else "")


if __name__ == "__main__":
    main(measure)
