"""GPUs that cannot be used. Ray is told of cards that are not there, and the stand-in model fails on cue."""

import os
import signal
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import pytest
from standins import StandIn, contents, expected, index, put_photos

from deixis.errors import GpuError
from deixis.workers.indexing import dispatch
from deixis.workers.runtime import child_pool, cluster


@dataclass(frozen=True)
class FailsOnGpu(StandIn):
    fault: str = ""

    def __call__(self, backbones, heads, device, threads):
        if device == "cpu":
            return StandIn()
        if self.fault == "hang":
            time.sleep(600)
        if self.fault == "crash":
            os.kill(os.getpid(), signal.SIGKILL)
        return self

    def extract(self, pixels, sizes):
        if self.fault == "kernels":
            raise RuntimeError("no kernel image is available")
        if sizes[0][0] == 16:  # a photo, and not the trial picture
            raise GpuError("there is no room for one photo")
        return super().extract(pixels, sizes)


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("kernels", "no kernel image"),
        ("filled later", "no room"),
        ("crash", "loses its workers"),
        ("hang", "hangs as it loads"),
    ],
)
def test_the_cores_take_over_with_one_message_and_no_photo_is_blamed(tmp_path, monkeypatch, fault, cause):
    monkeypatch.setattr(child_pool, "may_have_gpu", lambda: True)
    if fault == "hang":
        monkeypatch.setattr(dispatch, "_LOAD_SECONDS", 2)
    photos, notices = put_photos(tmp_path / "photos", 5), []
    summary = index(
        photos[0].parent, tmp_path / "index", model=FailsOnGpu(fault=fault), notify=notices.append
    )
    [notice] = notices
    assert cause in notice and notice.endswith("its cores take over")
    assert (summary.failed, summary.dismissed_nodes) == (0, {})
    assert contents(tmp_path / "index") == expected(photos)


@dataclass(frozen=True)
class SignsIn(StandIn):
    """Leaves a file for each worker that loads it, and computes nothing until there are four."""

    folder: Path = Path()

    def __call__(self, backbones, heads, device, threads):
        super().__call__(backbones, heads, device, threads)
        place = os.environ["CUDA_VISIBLE_DEVICES"] if device == "cuda" else f"{threads} core"
        (self.folder / f"{os.environ['NODE']}, {place}, {os.getpid()}").touch()
        deadline = time.monotonic() + 120
        while len(list(self.folder.iterdir())) < 4 and time.monotonic() < deadline:
            time.sleep(0.1)
        return self


def test_each_node_of_a_cluster_works_with_what_it_has(ray_cluster, tmp_path):
    photos, notices = put_photos(tmp_path / "photos", 24), []
    (signed := tmp_path / "workers").mkdir()
    cards = {"CUDA_VISIBLE_DEVICES": "0,1", "FULL_GPUS": "0"}
    ray_cluster.add_node(num_gpus=2, env_vars=cards | {"NODE": "one good card"})
    ray_cluster.add_node(2, num_gpus=2, env_vars=cards | {"NODE": "full cards", "FULL_GPUS": "0 1"})
    ray_cluster.add_node(env_vars={"NODE": "no card"})
    options = {"address": ray_cluster.address, "model": SignsIn(folder=signed), "notify": notices.append}
    summary = index(tmp_path / "photos", tmp_path / "index", **options)
    assert sorted(file.name.rpartition(",")[0] for file in signed.iterdir()) == [
        "full cards, 1 core",
        "full cards, 1 core",
        "no card, 1 core",
        "one good card, 1",
    ]
    assert ["out of memory" in notice for notice in notices] == [True, True]
    assert (summary.devices, summary.dismissed_nodes) == (["cpu", "cuda"], {})
    assert contents(tmp_path / "index") == expected(photos)


@pytest.mark.parametrize(("platform", "gpus"), [("darwin", 0), ("linux", None)])
def test_ray_is_not_left_to_count_a_macs_gpu(tmp_path, monkeypatch, platform, gpus):
    given = {}
    monkeypatch.setattr(cluster, "_init", lambda _, **options: given.update(options))
    monkeypatch.setattr(sys, "platform", platform)
    cluster._start(tmp_path, None)
    assert given["num_gpus"] == gpus
