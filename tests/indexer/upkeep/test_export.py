import json
import os
import tracemalloc
from datetime import date
from io import BytesIO

import duckdb
import numpy as np
import pandas
import pyarrow
import pytest
from pyarrow import parquet
from servers import read_file
from standins import add_records, records_for

from deixis.errors import DeixisError
from deixis.indexer.store.edit import Edit
from deixis.indexer.store.filters import Filters
from deixis.indexer.store.layout import digest
from deixis.indexer.store.reader import Store
from deixis.indexer.store.writer import Writer
from deixis.indexer.upkeep import source_folders
from deixis.indexer.upkeep.export import export
from deixis.models.backbone.checkpoints import Backbones
from deixis.models.packing import unpack_levels
from deixis.models.regions import Regions


def make_index(folder, contents, days=None):
    """`contents` maps each path to a word that stands for its bytes."""
    seeds = [word.encode() for word in contents.values()]
    records = records_for(seeds)
    records["size"], records["steps"], records["biases"], records["salience"] = (640, 480), 0.5, 1, 2
    with Writer.open(folder, Backbones.choose()) as writer:
        add_records(writer, list(contents), records, list(map(digest, seeds)), days)
    return folder


def many(count):
    return {f"/photos/{number // 100}/{number}.jpg": str(number) for number in range(count)}


def exported(tmp_path, *indexes, **options):
    count = export(indexes, tmp_path / "out.parquet", **options)
    rows = parquet.read_table(tmp_path / "out.parquet").to_pylist()
    assert count == len(rows)
    return rows


def test_pandas_and_duckdb_read_what_the_index_holds(photo_index, photos, deixis, tmp_path):
    out = tmp_path / "photos.parquet"
    assert "Wrote 7 photos" in deixis("export", "--index", photo_index, "--out", out).stderr
    table, store = pandas.read_parquet(out).set_index("path"), Store.open(photo_index)
    assert sorted(table.index) == sorted(map(str, photos.iterdir()))
    row = table.loc[str(photos / "chelsea.png")]
    stored = Regions(store.records([store.number_of_path(photos / "chelsea.png")]))
    assert (row.id, row.width, row.height) == (digest((photos / "chelsea.png").read_bytes()).hex(), 451, 300)
    assert np.allclose(np.stack(row.boxes), stored.boxes[0] * [451, 300, 451, 300], atol=0.01)
    assert np.array_equal(np.stack(row.region_vectors), stored.vectors[0])
    assert np.array_equal(row.salience, stored.salience[0])
    assert np.array_equal(row.scene_vector, stored.scenes[0])
    assert len(table.explode(["boxes", "region_vectors"])) == 7 * len(row.boxes)
    closest, *_ = duckdb.sql(
        f"SELECT a.path, b.path FROM '{out}' a JOIN '{out}' b ON a.path < b.path "
        "ORDER BY list_dot_product(a.scene_vector, b.scene_vector) DESC"
    ).fetchall()
    assert closest == (str(photos / "camera.png"), str(photos / "camera_mirrored.png"))
    about = json.loads(parquet.read_schema(out).metadata[b"deixis"])
    assert Backbones.from_json(about["backbones"]) == store.backbones


def test_cells_are_exported_where_they_have_been_computed(tmp_path):
    folder = make_index(tmp_path / "i", many(3))
    with Writer.open(folder) as writer:
        writer.edit([1], Edit.drop_cells)
    last = writer.store.records([2])[0]
    cells = [row["cell_vectors"] for row in exported(tmp_path, folder)]
    assert [len(one) for one in cells] == [49, 0, 49]
    assert np.array_equal(cells[2], unpack_levels(last["cell_codes"], last["cell_steps"]))


def test_any_name_survives(tmp_path):
    names = [os.fsdecode(name) for name in (b"/p/caf\xe9.jpg", b"/p/\xff.jpg", "/p/猫\n=1.jpg".encode())]
    first, second = exported(tmp_path, make_index(tmp_path / "i", dict(zip(names, "aab", strict=True))))
    assert (first["path"], first["path_bytes"]) == ("/p/caf\\udce9.jpg", b"/p/caf\xe9.jpg")
    assert (first["copies"], first["copies_bytes"]) == (["/p/\\udcff.jpg"], [b"/p/\xff.jpg"])
    assert second["path"] == second["path_bytes"].decode() == names[2]


def test_filters_choose_the_rows_and_the_path_shown(tmp_path, deixis):
    contents = {"/a/1.jpg": "x", "/b/1.jpg": "x", "/b/2.jpg": "y", "/bb/3.jpg": "z"}
    index = make_index(tmp_path / "i", contents, [date(2020, 5, 1)] * 2 + [date(2021, 1, 1), None])
    rows = exported(tmp_path, index, filters=Filters(folder="/b"))
    assert [(row["path"], row["copies"]) for row in rows] == [("/b/1.jpg", ["/a/1.jpg"]), ("/b/2.jpg", [])]
    out = tmp_path / "2020.parquet"
    deixis("export", "--index", index, "--out", out, "--since", "2020", "--until", "2020", "--no-vectors")
    [row] = parquet.read_table(out).to_pylist()
    assert (row["path"], row["captured"], "scene_vector" in row) == ("/a/1.jpg", date(2020, 5, 1), False)
    assert exported(tmp_path, index, filters=Filters(since=date(2030, 1, 1))) == []
    assert "boxes" in pandas.read_parquet(tmp_path / "out.parquet")


def test_several_indexes_export_as_one_would(tmp_path):
    one, two = {"/z/1.jpg": "x", "/z/2.jpg": "y"}, {"/a/1.jpg": "x", "/a/3.jpg": "z"}
    parts = make_index(tmp_path / "one", one), make_index(tmp_path / "two", two)
    whole = make_index(tmp_path / "whole", one | two)
    for filters in (None, Filters(folder="/a"), Filters(folder="/z")):
        assert exported(tmp_path, *parts, parts[0], filters=filters) == exported(
            tmp_path, whole, filters=filters
        )


def test_photos_that_leave_during_an_export_are_left_out(tmp_path):
    index = make_index(tmp_path / "i", many(700))

    def prune(done, total):
        if done < total:
            source_folders.remove(index, "/photos/6", True)

    rows = exported(tmp_path, index, vectors=False, progress=prune)
    assert [row["path"] for row in rows] == list(many(600))


def test_memory_does_not_grow_with_the_index(tmp_path):
    held = []

    def measure(done, total):
        held.append(tracemalloc.get_traced_memory()[0] + pyarrow.total_allocated_bytes())

    index = make_index(tmp_path / "i", many(2560))
    tracemalloc.start()
    try:
        assert export([index], tmp_path / "out.parquet", progress=measure) == 2560
    finally:
        tracemalloc.stop()
    assert len(held) == 5
    assert held[-1] < held[1] + 2**20


def test_a_failure_leaves_the_old_file(tmp_path, deixis):
    index, out = make_index(tmp_path / "i", many(3)), tmp_path / "out" / "a.parquet"
    assert "no such file" in deixis("export", "--index", index, "--out", out, status=1).stderr
    out.parent.mkdir()
    export([index], out, vectors=False)
    old = out.read_bytes()

    def interrupt(done, total):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        export([index], out, progress=interrupt)
    with pytest.raises(DeixisError, match="no index"):
        export([index, tmp_path / "nowhere"], out)
    with pytest.raises(DeixisError, match=r"must end in \.parquet"):
        export([index], out.with_suffix(".csv"))
    assert [(path.name, path.read_bytes()) for path in out.parent.iterdir()] == [("a.parquet", old)]


def test_an_export_goes_to_s3(tmp_path, s3):
    export([make_index(tmp_path / "i", many(3))], f"{s3}/a.parquet")
    assert list(pandas.read_parquet(BytesIO(read_file(f"{s3}/a.parquet"))).path) == list(many(3))
