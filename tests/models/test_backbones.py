"""Other checkpoints: tiny seeded ones of the OWLv2 and SigLIP families, which also make batches cheap."""

import json
import shutil

import numpy as np
import pytest
import skimage.data
import torch
import transformers

from deixis.errors import DeixisError, GpuError
from deixis.indexer.store.reader import Store
from deixis.indexer.store.writer import Writer
from deixis.models.backbone.checkpoints import Backbones
from deixis.models.backbone.extractor import Extractor
from deixis.models.backbone.gpu_towers import TorchTowers
from deixis.models.heads import Heads
from deixis.models.regions import Regions
from deixis.workers.indexing.job import index

LAYERS = {"hidden_size": 128, "intermediate_size": 128, "num_hidden_layers": 1, "num_attention_heads": 2}
PICTURES = [skimage.data.coffee(), skimage.data.astronaut(), skimage.data.chelsea()[:, :200]]
SIZES = [picture.shape[1::-1] for picture in PICTURES]


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    """Their folders. The tokenisers and pixel statistics are the default models'."""
    place, defaults = tmp_path_factory.mktemp("tiny"), Backbones()
    vision = LAYERS | {"image_size": 160, "patch_size": 16}
    torch.manual_seed(0)
    detector = transformers.Owlv2Config(
        text_config=LAYERS, vision_config=vision, projection_dim=128, initializer_factor=0.1
    )
    scene = transformers.SiglipConfig(text_config=LAYERS | {"vocab_size": 256_000}, vision_config=vision)
    for name, model, default in [
        ("detector", transformers.Owlv2ForObjectDetection(detector), defaults.detector),
        ("scene", transformers.SiglipModel(scene), defaults.scene),
    ]:
        shutil.copytree(default.folder(), place / name, ignore=shutil.ignore_patterns("*.safetensors"))
        model.save_pretrained(place / name)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DEIXIS_CACHE", str(place / "cache"))
        yield str(place / "detector"), str(place / "scene")


def test_an_index_is_made_and_searched_with_other_backbones(tiny, deixis, photos, tmp_path):
    options = ("--index", tmp_path / "index")
    made = deixis("index", photos / "coffee.png", *options, "--detector", tiny[0], "--scene-model", tiny[1])
    assert "First use of" in made.stderr
    assert Store.open(tmp_path / "index").backbones == Backbones.choose(*tiny)
    found = deixis("search", "a cup left of a spoon", *options, "--min-score", 0, "--format", "jsonl")
    (notice,) = found.stderr.splitlines()
    assert "deixis train" in notice
    boxes = np.array([match["box"] for match in json.loads(found.stdout)["matches"]])
    assert boxes.shape == (2, 4) and (boxes >= 0).all() and (boxes <= [600, 400, 600, 400]).all()


def test_an_index_refuses_other_backbones(tiny, photos, tmp_path):
    with Writer.open(tmp_path, Backbones()):
        pass
    with pytest.raises(DeixisError, match=r"was made with google/owlvit.*new folder"):
        index(photos, tmp_path, detector=tiny[0])


def test_a_model_of_another_family_is_refused(tiny):
    with pytest.raises(DeixisError, match="its type is siglip, not owlvit or owlv2"):
        Backbones.choose(detector=tiny[1])


def test_owlv2_is_padded_alike_on_both_paths(tiny):
    backbones = Backbones.choose(*tiny)
    stored = Regions(Extractor(backbones, Heads(backbones.key), "cpu", 1).extract(PICTURES, SIZES))
    boxes, _, salience, *_ = TorchTowers(backbones, "cpu")(PICTURES, SIZES)
    assert np.abs(stored.salience - salience).mean() < 0.03
    # The first photo covers the top 107 of 160 rows, and its boxes are stored as fractions of those.
    assert stored.boxes[0, 0] == pytest.approx((boxes[0, 0] * ([1, 160 / 107] * 2)).clip(0, 1), abs=0.02)


def test_batches_shrink_when_memory_runs_out_and_stay_so(tiny):
    towers, tried, room = TorchTowers(Backbones.choose(*tiny), "cpu", torch.float32), [], [9]
    pictures, sizes = PICTURES * 3, SIZES * 3

    def small_card(_, inputs):
        tried.append(len(inputs[0]))
        if tried[-1] > room[0]:
            raise torch.OutOfMemoryError

    towers.scene.register_forward_pre_hook(small_card)
    whole = towers(pictures, sizes)
    room[0] = 3
    for column, expected in zip(towers(pictures, sizes), whole, strict=True):
        assert column == pytest.approx(expected, abs=1e-3)
    assert (tried, towers.batch) == ([9, 9, 4, 2, 2, 2, 2, 1], 2)
    room[0] = 0
    with pytest.raises(GpuError, match="no room for one photo"):
        towers(pictures, sizes)
