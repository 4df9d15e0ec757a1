"""The checks that need a card, with PyTorch's CPU device and its own error messages standing in for one."""

import warnings
from types import SimpleNamespace

import numpy as np
import pytest
import torch
import transformers

from deixis.errors import GpuError
from deixis.models.backbone import gpu_towers
from deixis.models.backbone.checkpoints import Backbones
from deixis.models.backbone.gpu_towers import TorchTowers
from deixis.workers.node_check import feature_checks, model_checks
from deixis.workers.node_check.feature_checks import check_features, check_recovery, outputs
from deixis.workers.node_check.seeded_models import configurations, write_models
from deixis.workers.node_check.settings import Architecture

ADVICE = "\nFor debugging consider passing CUDA_LAUNCH_BLOCKING=1"


@pytest.fixture(scope="module")
def backbones(tmp_path_factory):
    folder = tmp_path_factory.mktemp("seeded")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DEIXIS_CACHE", str(folder))
        yield write_models(folder, Architecture(layers=1, width=64, detector_side=320, scene_side=112))


def test_the_seeded_towers_have_the_default_backbones_shapes():
    names = ["hidden_size", "intermediate_size", "num_hidden_layers", "num_attention_heads"]
    names += ["image_size", "patch_size", "hidden_act"]
    defaults = Backbones().detector, Backbones().scene
    for seeded, checkpoint in zip(configurations(Architecture()), defaults, strict=True):
        real = transformers.AutoConfig.from_pretrained(checkpoint.folder()).vision_config
        assert all(getattr(seeded.vision_config, name) == getattr(real, name) for name in names)


@pytest.mark.parametrize(
    ("error", "message"),
    [
        (torch.AcceleratorError(f"CUDA error: no kernel image is available{ADVICE}"), "image is available"),
        (torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 MiB."), "CUDA out of memory"),
    ],
)
def test_a_card_that_is_counted_but_runs_no_kernel_is_refused_in_a_line(monkeypatch, recwarn, error, message):
    def properties(device):
        warnings.warn("Found GPU0 which is of cuda capability 6.1", stacklevel=1)
        return SimpleNamespace(name="GTX 1080", major=6, minor=1)

    def fail(*_, **__):
        raise error

    monkeypatch.setattr(torch.cuda, "get_device_properties", properties)
    monkeypatch.setattr(torch, "ones", fail)
    with pytest.raises(GpuError, match=rf"^GTX 1080 \(compute capability 6.1\): .*{message}$"):
        TorchTowers(Backbones(), "cuda")
    assert not recwarn


@pytest.mark.parametrize(("present", "status"), [(True, "failed"), (False, "skipped")])
def test_only_a_card_that_is_present_fails(backbones, monkeypatch, present, status):
    def old_driver():
        raise RuntimeError("The NVIDIA driver on your system is too old (found version 12040). Please update")

    monkeypatch.setattr(torch.cuda, "_lazy_init", old_driver)
    monkeypatch.setattr(model_checks, "may_have_gpu", lambda: present)
    results = []
    assert model_checks._gpu_towers(backbones, False, results.append) is None
    [result] = results
    assert result.status == status and result.detail.endswith("too old (found version 12040)")


def test_half_precision_passes_and_any_wrong_output_fails(backbones):
    def status(found):
        return check_features("", found, reference, feature_checks.HALF_PRECISION_LIMIT).status

    reference = outputs(TorchTowers(backbones, "cpu", torch.float32))
    half = outputs(TorchTowers(backbones, "cpu"))
    assert status(half) == "passed"
    for number, output in enumerate(half):
        for wrong in (output[[0, 1, 2, 0]], output * np.nan):
            assert status([*half[:number], wrong, *half[number + 1 :]]) == "failed"


@pytest.mark.parametrize(("limit_holds", "status", "batch"), [(True, "passed", 2), (False, "failed", 8)])
def test_recovery_passes_only_if_memory_ran_out(backbones, monkeypatch, limit_holds, status, batch):
    """The card has 100 units, of which the weights take 20 and each picture 5."""
    monkeypatch.setattr(gpu_towers, "_BATCH", 8)
    towers, fractions = TorchTowers(backbones, "cpu", torch.float32), [1.0]

    def allocate(_, inputs):
        if limit_holds and 20 + 5 * len(inputs[0]) > round(100 * fractions[-1]):
            raise RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`")

    towers.regions.register_forward_pre_hook(allocate)
    for name, function in {
        "reset_peak_memory_stats": lambda: None,
        "memory_reserved": lambda: 20,
        "max_memory_reserved": lambda: 60,
        "mem_get_info": lambda: (80, 100),
        "set_per_process_memory_fraction": fractions.append,
    }.items():
        monkeypatch.setattr(torch.cuda, name, function)
    assert (check_recovery("", towers).status, towers.batch, fractions[-1]) == (status, batch, 1)

    monkeypatch.setattr(gpu_towers, "_BATCHES_TO_GROW", 1)
    outputs(towers, 6)
    assert towers.batch == 8
