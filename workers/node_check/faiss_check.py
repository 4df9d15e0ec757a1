"""Builds a segment of seeded records, on the GPU if FAISS has one, and checks that searches find them."""

from pathlib import Path

import numpy as np

from deixis.indexer.ann.entries import ENTRY_TYPES, EntryType
from deixis.indexer.ann.inverted_file import gpu_resources
from deixis.indexer.ann.mapped_segment import MappedSegment
from deixis.indexer.ann.segment_builder import build_segment
from deixis.indexer.store.edit import FileResult
from deixis.indexer.store.layout import digest
from deixis.indexer.store.writer import Writer
from deixis.models.backbone.checkpoints import Backbones
from deixis.models.packing import pack
from deixis.models.record import REGION_DIMS, REGIONS, SCENE_DIMS, Floats, Records
from deixis.models.regions import Regions
from deixis.workers.node_check.settings import Result

_PHOTOS, _CLUSTERS, _QUERIES = 1024, 64, 100
_LEAST_FOUND = 0.9


def check_faiss(check: str, folder: Path) -> Result:
    """Search for stored vectors, each of which must give its own photo first. A faulty GPU may abort this."""
    records, gpu = _seeded_records(), gpu_resources() is not None
    with Writer.open(folder, Backbones()) as writer:
        contents = (record.tobytes() for record in records)
        writer.commit(FileResult(f"/{row}.jpg", digest(data), data) for row, data in enumerate(contents))
        segment = MappedSegment(folder, build_segment(writer.store, writer.store.numbers(), int, gpu))
    found = min(_share_found(segment, entry_type, Regions(records[:_QUERIES])) for entry_type in ENTRY_TYPES)
    place = "the GPU" if gpu else "the CPU, as this FAISS finds no CUDA GPU"
    detail = f"built on {place}; {found:.0%} of searches gave the right photo, and {_LEAST_FOUND:.0%} must"
    return Result(check, "passed" if found >= _LEAST_FOUND else "failed", detail, {"found": found})


def _seeded_records() -> Records:
    random = np.random.default_rng(0)

    def clustered(*shape: int) -> Floats:
        """As real vectors are. In pure noise, an inverted file has nothing to go by."""
        centres = random.standard_normal((_CLUSTERS, shape[-1]), np.float32)
        return centres[random.integers(_CLUSTERS, size=shape[:-1])] + random.standard_normal(
            shape, np.float32
        )

    vectors = clustered(_PHOTOS, REGIONS, REGION_DIMS)
    vectors[..., -1] = 0  # the bias, which would favour some regions for every query
    boxes, salience = np.zeros((_PHOTOS, REGIONS, 4), np.float32), np.zeros((_PHOTOS, REGIONS), np.float32)
    return pack((640, 480), boxes, vectors, salience, clustered(_PHOTOS, SCENE_DIMS))


def _share_found(segment: MappedSegment, entry_type: EntryType, regions: Regions) -> float:
    """Return the share of photos that their own first entry finds, probing the fewest lists."""
    photos = np.arange(len(regions))
    right = 0
    for photo, vector in zip(photos, entry_type.vectors_at(regions, 0 * photos, photos), strict=True):
        products, ids = segment.range_search(entry_type, vector, threshold=0, share=0)
        right += bool(len(ids)) and ids["number"][products.argmax()] == photo
    return float(right / len(photos))
