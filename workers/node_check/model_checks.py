"""The part of a node's check that needs PyTorch, which runs in a child process of its own."""

import logging
from collections.abc import Callable, Sequence
from pathlib import Path

import torch

from deixis.errors import GpuError
from deixis.hardware import core_count, may_have_gpu
from deixis.models.backbone import cuda
from deixis.models.backbone.checkpoints import Backbones
from deixis.models.backbone.extractor import ExportedTowers
from deixis.models.backbone.gpu_towers import TorchTowers
from deixis.models.exports.cache import prepare
from deixis.workers.node_check import feature_checks
from deixis.workers.node_check.feature_checks import check_features, check_recovery, outputs
from deixis.workers.node_check.seeded_models import write_models
from deixis.workers.node_check.settings import Architecture, Result, Workload
from deixis.workers.node_check.speed import Baseline
from deixis.workers.node_check.stock import StockLoop
from deixis.workers.node_check.synthetic_photos import write_photos


def check_models(
    folder: Path,
    architecture: Architecture,
    workloads: Sequence[Workload],
    require_gpu: bool,
    report: Callable[[Result], object],
    stage: Callable[[str], object],
) -> list[Baseline]:
    """Report on the GPU and the features. Then write each workload's photos, and time the stock loop."""
    logging.getLogger("deixis").setLevel(logging.WARNING)  # else the export would announce a download
    stage("Making the seeded models")
    torch.set_num_threads(core_count())
    backbones = write_models(folder, architecture)
    stage("Comparing features")
    device = _check_features(backbones, require_gpu, report)
    stock, baselines = StockLoop(backbones, device, core_count()), []
    for workload in workloads:
        stage("Timing the stock loop")
        size = f"{workload.width} x {workload.height}"
        count = workload.on_gpu if device == "cuda" else workload.per_core * core_count()
        paths = write_photos(folder / size, (workload.width, workload.height), count)
        baselines.append(Baseline(folder / size, count, backbones, device, stock.best_rate(paths)))
    return baselines


def _check_features(backbones: Backbones, require_gpu: bool, report: Callable[[Result], object]) -> str:
    """Report on the GPU and on the features of each device, and return the device that would index."""
    towers = _gpu_towers(backbones, require_gpu, report)
    reference = outputs(TorchTowers(backbones, "cpu", torch.float32))
    if towers:
        report(
            check_features("GPU features", outputs(towers), reference, feature_checks.HALF_PRECISION_LIMIT)
        )
        report(check_recovery("GPU memory", towers))
    int8 = outputs(ExportedTowers(prepare(backbones) / "image", core_count()))
    report(check_features("CPU int8 features", int8, reference, feature_checks.INT8_LIMIT))
    return "cuda" if towers else "cpu"


def _gpu_towers(
    backbones: Backbones, required: bool, report: Callable[[Result], object]
) -> TorchTowers | None:
    """Return the towers on the GPU, if they run there. A card that is present and cannot run them fails."""
    try:
        name, towers = cuda.require_gpu(), TorchTowers(backbones, "cuda")
        outputs(towers, 1)
    except (GpuError, RuntimeError) as error:
        status = "failed" if required or may_have_gpu() else "skipped"
        report(Result("GPU", status, f"none is usable, so the cores are checked: {cuda.cause(error)}"))
        return None
    report(Result("GPU", "passed", name))
    return towers
