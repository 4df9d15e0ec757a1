"""`deixis index` beside a stock transformers loop over the same backbones, on the same cores or card."""

import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from deixis.hardware import core_count
from deixis.indexer.store.reader import Store
from deixis.indexer.store.writer import exists
from deixis.models.backbone.checkpoints import Backbones
from deixis.models.exports.cache import prepare
from deixis.workers.node_check.stock import StockLoop

from .report import Figure, main

SAMPLES = Path(__file__).parents[1] / "docs" / "photos"
SIZES = {"640 x 480": (640, 480), "12-megapixel": (4000, 3000)}


def measure(work: Path, quick: bool) -> Iterator[Figure]:
    prepare(Backbones())
    yield from _compare(work, "cpu", (16 if quick else 200) * core_count(), ">= 6")
    if torch.cuda.is_available():
        yield from _compare(work, "cuda", 500 if quick else 5000, ">= 4")


def _compare(work: Path, device: str, photos: int, target: str) -> Iterator[Figure]:
    """Yield both rates on one device. The stock loop gets its best batch size, and its start is not timed."""
    stock = StockLoop(Backbones(), device, core_count())
    hardware = torch.cuda.get_device_name() if device == "cuda" else f"{core_count()} cores"
    for label, size in SIZES.items():
        paths = _write_photos(work / "photos", size, photos)
        baseline = stock.best_rate(paths)
        steady, whole = _rates(work / "photos", work / "index", device, photos)
        name = f"{label} photos on {hardware}"
        yield Figure(f"{name}: stock float32 loop, once started", baseline, "photos/s")
        yield Figure(f"{name}: deixis index, once started", steady, "photos/s")
        yield Figure(f"{name}: deixis index, once started", steady / baseline, "x stock", target)
        yield Figure(f"{name}: the whole command on {photos:,}", whole / baseline, "x stock", ">= 4")
        for folder in ("photos", "index"):
            shutil.rmtree(work / folder)


def _write_photos(folder: Path, size: tuple[int, int], count: int) -> list[Path]:
    """Write the sample photos with noise, to reach a camera's file size. No two have the same pixels."""
    samples = [
        np.asarray(Image.open(path).convert("RGB").resize(size)) for path in sorted(SAMPLES.glob("*.jpg"))
    ]
    noise = np.random.default_rng(0).integers(-6, 7, (size[1], size[0], 1), np.int16)
    folder.mkdir(parents=True)
    paths = [folder / f"{number:05}.jpg" for number in range(count)]
    for number, path in enumerate(paths):
        noisy = samples[number % len(samples)] + np.roll(noise, number)
        Image.fromarray(noisy.clip(0, 255).astype(np.uint8)).save(path, quality=92)
    return paths


def _rates(root: Path, folder: Path, device: str, photos: int) -> tuple[float, float]:
    """Return the photos a second from the first commit to the last, and over the life of the process."""
    command = [Path(sys.executable).with_name("deixis"), "index", root, "--index", folder, "--format", "json"]
    # One card, as the stock loop has.
    card = os.environ.get("CUDA_VISIBLE_DEVICES", "0").partition(",")[0] if device == "cuda" else ""
    reached: dict[int, float] = {}  # a count of photos, and when it was first seen
    began = time.perf_counter()
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, env=os.environ | {"CUDA_VISIBLE_DEVICES": card}
    ) as run:
        store = None
        while run.poll() is None:
            store = store or (Store.open(folder) if exists(folder) else None)
            if store and (count := store.count()):
                reached.setdefault(count, time.perf_counter())
            time.sleep(0.1)
        seconds, summary = time.perf_counter() - began, json.loads(run.communicate()[0])
    if (summary["added"], summary["devices"]) != (photos, [device]):
        raise RuntimeError(f"the run did other work than was to be measured: {summary}")
    first, last = min(reached), max(reached)
    return (last - first) / (reached[last] - reached[first]), photos / seconds


if __name__ == "__main__":
    main(measure)
