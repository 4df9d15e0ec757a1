"""`deixis annotate` as a detector of the classes of the COCO test photos, scored by pycocotools."""

import io
import json
import time
from collections.abc import Iterator
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from deixis.indexer.store.filters import Filters
from deixis.query.annotation.instances import MIN_SCORE
from deixis.query.annotation.job import annotate

from .archives import DATA, real
from .report import Figure, main


def measure(work: Path, quick: bool) -> Iterator[Figure]:
    folder, out, index = (
        DATA / ("coco-train" if quick else "coco-test"),
        work / "boxes.json",
        real(work).folder,
    )
    labels = [json.loads(line) for line in (folder / "labels.jsonl").read_text().splitlines()]
    names = sorted({each["name"] for photo in labels for each in photo["objects"]})[:: 10 if quick else 1]
    start = time.perf_counter()
    summary = annotate(names, out, index, filters=Filters(folder=str(folder)))
    rate = summary.photos * len(names) / (time.perf_counter() - start)
    yield Figure(f"annotate, photos times names, for {len(names)} names", rate, "a second")
    found = json.loads(out.read_text())
    truth = _truth(labels, found)
    for cutoff in (MIN_SCORE, 0.1, 0.3, 0.5):
        scores = _evaluate(truth, [each for each in found["annotations"] if each["score"] >= cutoff])
        for name, value in zip(("AP50", "precision", "recall"), scores, strict=True):
            target = ">= 46" if (name, cutoff) == ("AP50", MIN_SCORE) else ""
            yield Figure(f"annotate, scores from {cutoff}, {name}", 100 * value, "%", target)


def _truth(labels: list[dict[str, Any]], found: dict[str, Any]) -> dict[str, Any]:
    """Return the labels in COCO's form, with the ids of the file that was written."""
    images = {Path(image["file_name"]).name: image["id"] for image in found["images"]}
    categories = {category["name"]: category["id"] for category in found["categories"]}
    annotations = []
    for photo in labels:
        for each in (each for each in photo["objects"] if each["name"] in categories):
            x0, y0, x1, y1 = each["box"]
            ids = {"image_id": images[photo["photo"]], "category_id": categories[each["name"]]}
            box = {"bbox": [x0, y0, x1 - x0, y1 - y0], "area": (x1 - x0) * (y1 - y0), "iscrowd": 0}
            annotations.append({"id": len(annotations) + 1} | ids | box)
    return found | {"annotations": annotations}


def _evaluate(truth: dict[str, Any], detections: list[dict[str, Any]]) -> tuple[float, float, float]:
    """Return the classes' mean average precision at IoU 0.5, and the precision and recall of all boxes."""
    with redirect_stdout(io.StringIO()):
        coco = COCO()
        coco.dataset = truth
        coco.createIndex()
        scorer = COCOeval(coco, coco.loadRes([dict(each) for each in detections]), "bbox")
        scorer.params.iouThrs, scorer.params.maxDets = np.array([0.5]), [100]
        scorer.params.areaRng, scorer.params.areaRngLbl = scorer.params.areaRng[:1], ["all"]
        scorer.evaluate()
        scorer.accumulate()
    right = sum(np.count_nonzero(image["dtMatches"]) for image in scorer.evalImgs if image)
    return scorer.eval["precision"].mean(), right / len(detections), right / len(truth["annotations"])


if __name__ == "__main__":
    main(measure)
