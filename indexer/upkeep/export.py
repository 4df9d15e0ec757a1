"""Writes indexes as a Parquet file for other tools: a row for each photo, or moment of a video."""

import json
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import BinaryIO

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow.parquet import ParquetWriter, read_schema

from deixis.errors import DeixisError, UsageError
from deixis.indexer.arrow_types import arrow_type
from deixis.indexer.metadata import fields
from deixis.indexer.outputs import OutputKind, check_output
from deixis.indexer.sources import locations
from deixis.indexer.store.copies import copies_in, merged, shown_first
from deixis.indexer.store.filters import Filters
from deixis.indexer.store.reader import Photo, Store
from deixis.models.packing import unpack_levels
from deixis.models.record import CELL_DIMS, REGION_DIMS, SCENE_DIMS, Records
from deixis.models.regions import Regions

_GROUP_ROWS = 512  # photos in a row group, and so in memory at once
_PHOTO_COLUMNS = {
    "id": pa.string(),
    "path": pa.string(),
    "path_bytes": pa.binary(),
    "copies": pa.list_(pa.string()),
    "copies_bytes": pa.list_(pa.binary()),
    "captured": pa.date32(),
    "width": pa.int32(),
    "height": pa.int32(),
    "boxes": pa.list_(pa.list_(pa.float32(), 4)),
    "salience": pa.list_(pa.float32()),
    **{name: arrow_type(kind) for name, kind in fields.COLUMNS.items()},
    "time": pa.float64(),
    "duration": pa.float64(),
}
_VECTOR_COLUMNS = {
    "region_vectors": pa.list_(pa.list_(pa.float32(), REGION_DIMS)),
    "scene_vector": pa.list_(pa.float32(), SCENE_DIMS),
    "cell_vectors": pa.list_(pa.list_(pa.float32(), CELL_DIMS)),
}


def export(
    indexes: Sequence[str | os.PathLike[str]],
    out: str | os.PathLike[str],
    *,
    filters: Filters | None = None,
    vectors: bool = True,
    progress: Callable[[int, int], object] | None = None,
) -> int:
    """Write the searchable photos to a file or an `s3://` object, whole or not at all, and count the rows.

    Exact copies share a row, in one index or across several. An index may be written to meanwhile.
    """
    out = os.fspath(out)
    if not out.lower().endswith(".parquet"):
        raise UsageError(f"{out}: the output's name must end in .parquet")
    check_output(out, OutputKind("an export", _is_export))
    stores = [Store.open(folder) for folder in indexes]
    for store in stores:
        if store.backbones != stores[0].backbones:
            raise DeixisError(
                f"the indexes in {stores[0].folder} and {store.folder} were made with different models, "
                "so their vectors cannot share a file. Export them one at a time."
            )
    metadata = {"deixis": json.dumps({"backbones": stores[0].backbones.to_json()})}
    schema = pa.schema(_PHOTO_COLUMNS | (_VECTOR_COLUMNS if vectors else {}), metadata=metadata)
    count = 0
    with locations.writing(out) as file, ParquetWriter(file, schema, compression="zstd") as writer:
        for photos, records in _row_groups(stores, filters or Filters(), progress):
            writer.write_table(_table(photos, Regions(records), schema))
            count += len(photos)
    return count


def _is_export(file: BinaryIO) -> bool:
    """Return whether a file is an export. A derived table may keep the metadata, so columns count too."""
    try:
        schema = read_schema(file)
    except pa.ArrowInvalid:
        return False
    return b"deixis" in (schema.metadata or {}) and set(schema.names) <= {*_PHOTO_COLUMNS, *_VECTOR_COLUMNS}


def _row_groups(
    stores: Sequence[Store], filters: Filters, progress: Callable[[int, int], object] | None
) -> Iterator[tuple[list[Photo], Records]]:
    chosen = [(store, store.matching(filters)) for store in stores]
    done, total = 0, sum(int(mask.sum()) for _, mask in chosen)
    for position, (store, mask) in enumerate(chosen):
        for numbers in np.split(
            np.flatnonzero(mask), range(_GROUP_ROWS, np.count_nonzero(mask), _GROUP_ROWS)
        ):
            # Records first: a photo that still has a path afterwards cannot have been pruned in between.
            records = store.records(numbers)
            photos = {
                row: _with_copies(photo, stores[position + 1 :], filters)
                for row, photo in enumerate(store.photos(numbers))
                if photo.paths and not any(_is_selected_in(*earlier, photo) for earlier in chosen[:position])
            }
            if photos:
                yield list(photos.values()), records[list(photos)]
            done += len(numbers)
            if progress:
                progress(done, total)


def _is_selected_in(store: Store, mask: NDArray[np.bool_], photo: Photo) -> bool:
    number = store.number_of_id(photo.id)
    return number is not None and number < len(mask) and bool(mask[number])


def _with_copies(photo: Photo, others: Sequence[Store], filters: Filters) -> Photo:
    """Return the photo with its paths in all indexes, the one to show first."""
    photo = merged([photo, *copies_in(others, photo.id)])
    return replace(photo, paths=shown_first(photo, filters))


def _table(photos: Sequence[Photo], regions: Regions, schema: pa.Schema) -> pa.Table:
    # Arrow's strings must be UTF-8, so a name that is not is escaped there, and exact in the bytes.
    texts = [[path.encode(errors="backslashreplace").decode() for path in photo.paths] for photo in photos]
    exact = [list(map(os.fsencode, photo.paths)) for photo in photos]
    columns = {
        "id": [photo.id for photo in photos],
        "path": [paths[0] for paths in texts],
        "path_bytes": [paths[0] for paths in exact],
        "copies": [paths[1:] for paths in texts],
        "copies_bytes": [paths[1:] for paths in exact],
        "captured": [photo.captured for photo in photos],
        "time": [photo.time for photo in photos],
        "duration": [photo.duration for photo in photos],
        "width": regions.sizes[:, 0].astype(np.int32),
        "height": regions.sizes[:, 1].astype(np.int32),
        "boxes": _for_each_region(regions.boxes * np.tile(regions.sizes, 2)[:, None]),
        "salience": _for_each_region(regions.salience),
    }
    described = [photo.metadata.as_dict() for photo in photos]
    columns |= {name: [row[name] for row in described] for name in fields.COLUMNS}
    if "region_vectors" in schema.names:
        columns |= {
            "region_vectors": _for_each_region(regions.vectors),
            "scene_vector": _rows(regions.scenes),
            "cell_vectors": _cells(regions.records),
        }
    return pa.table(columns, schema)


def _cells(records: Records) -> pa.Array:
    """Return each photo's cells, row by row. The list is empty if they are yet to be computed."""
    computed = records["cell_steps"].any(-1)
    cells = unpack_levels(records["cell_codes"][computed], records["cell_steps"][computed])
    offsets = np.append(0, computed.cumsum()) * cells.shape[1]
    return pa.ListArray.from_arrays(offsets.astype(np.int32), _rows(cells))


def _for_each_region(values: NDArray[np.floating]) -> pa.Array:
    """Return a list for each photo: of numbers from (N, REGIONS), or of rows from (N, REGIONS, D)."""
    offsets = np.arange(len(values) + 1, dtype=np.int32) * values.shape[1]
    return pa.ListArray.from_arrays(offsets, _rows(values) if values.ndim == 3 else values.ravel())


def _rows(values: NDArray[np.floating]) -> pa.Array:
    return pa.FixedSizeListArray.from_arrays(values.astype(np.float32, copy=False).ravel(), values.shape[-1])
