"""`deixis check-node`, on small towers and a few photos."""

import json
from functools import partial

from typer.testing import CliRunner

from deixis.cli.app import app
from deixis.workers.node_check import job, settings


def test_a_machine_with_no_gpu_is_told_why_and_has_its_cores_checked(monkeypatch, tmp_path):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.setenv("HF_HOME", str(tmp_path))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("DEIXIS_CACHE", str(tmp_path))
    monkeypatch.setattr(settings, "WORKLOADS", [settings.Workload(64, 48, on_gpu=0, per_core=2)])
    small = settings.Architecture(layers=1, width=64, detector_side=320, scene_side=112)
    monkeypatch.setattr(job, "check_node", partial(job.check_node, architecture=small))

    done = CliRunner().invoke(app, ["check-node", "--require-gpu", "--format", "json"])
    assert (done.exit_code, str(done.exception)) == (1, "this node failed these checks: GPU"), done.stdout
    gpu, features, faiss, speed = json.loads(done.stdout)
    assert "none is usable" in gpu["detail"]
    assert features["figures"]["error"] > 0 and features["status"] == faiss["status"] == "passed"
    assert speed["check"] == "Indexing 64 x 48" and "photos a second on cpu" in speed["detail"]
    assert not list(tmp_path.iterdir())
