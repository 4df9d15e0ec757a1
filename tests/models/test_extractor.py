"""The int8 exports and the GPU's path, each against transformers' own float32 models on a real photo.

The GPU's path runs on the card where there is one, and else on PyTorch's CPU device.
"""

from dataclasses import replace

import numpy as np
import pytest
import skimage.data
import torch
import transformers
from PIL import Image
from torchvision.ops import box_convert, box_iou

from deixis.errors import DeixisError
from deixis.models.backbone.checkpoints import Backbones
from deixis.models.backbone.extractor import Extractor
from deixis.models.backbone.gpu_towers import TorchTowers
from deixis.models.backbone.projection import nouns
from deixis.models.backbone.text_encoder import SentenceEncoder, TextEncoder
from deixis.models.exports.cache import prepare
from deixis.models.heads import Heads
from deixis.models.packing import pack, pack_cells, set_cells
from deixis.models.pooling.fragments import SpatialFragments, pooling_weights
from deixis.models.regions import Regions

PHOTO, SIZE = skimage.data.coffee(), (600, 400)
NAMES, SENTENCE = ["cup", "spoon", "saucer"], "a cup of coffee on a wooden table"
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


@pytest.fixture(scope="module")
def stock():
    """Each name's best box and its logit, and the vectors of the photo and of the sentence."""

    def run(checkpoint, kind, text, **options):
        processor = transformers.AutoProcessor.from_pretrained(checkpoint.folder())
        inputs = processor(text=text, images=Image.fromarray(PHOTO), return_tensors="pt", **options)
        with torch.inference_mode():
            return kind.from_pretrained(checkpoint.folder())(**inputs)

    found = run(Backbones().detector, transformers.OwlViTForObjectDetection, [[f"a {n}" for n in NAMES]])
    whole = run(Backbones().scene, transformers.AutoModel, [SENTENCE], padding="max_length", max_length=64)
    logits, best = found.logits[0].max(0)
    boxes = box_convert(found.pred_boxes[0, best], "cxcywh", "xyxy")
    return boxes, logits.numpy(), whole.image_embeds[0].numpy(), whole.text_embeds[0].numpy()


@pytest.fixture(scope="module")
def text():
    return TextEncoder(Backbones())


@pytest.fixture(scope="module")
def towers():
    return TorchTowers(Backbones(), DEVICE)


@pytest.fixture(scope="module")
def features(towers):
    int8 = Extractor(Backbones(), Heads(Backbones().key), "cpu", 2).extract([PHOTO], [SIZE])
    outputs = towers([PHOTO], [SIZE])
    half = pack([SIZE], *outputs[:4])
    set_cells(half, pack_cells(*outputs[4:]))
    return {"int8": Regions(int8), "half": Regions(half)}


def best(regions, text):
    logits = text.phrases(NAMES) @ regions.vectors[0].T
    return torch.tensor(regions.boxes[0, logits.argmax(1)]), logits.max(1)


@pytest.mark.parametrize("path", ["int8", "half"])
def test_stored_features_give_the_stock_models_answers(features, stock, text, path):
    boxes, logits = best(features[path], text)
    assert box_iou(boxes, stock[0]).diagonal().min() > 0.9
    assert logits == pytest.approx(stock[1], abs=1)  # 512 dimensions became 128, at four bits
    assert features[path].scenes[0] @ stock[2] > 0.98


def test_the_sentence_tower_gives_the_stock_vector(stock, text):
    assert text.sentences([SENTENCE])[0] @ stock[3] > 0.99


def test_features_from_both_paths_can_share_an_index(features, text):
    (boxes, logits), (other_boxes, other_logits) = (best(regions, text) for regions in features.values())
    assert box_iou(boxes, other_boxes).diagonal().min() > 0.9
    assert logits == pytest.approx(other_logits, abs=0.5)
    assert features["int8"].scenes[0] @ features["half"].scenes[0] > 0.98


def test_both_paths_give_the_same_cells_and_put_things_in_their_places(features, text):
    names = text.sentences(["wooden table", "coffee"])
    int8, half = (
        SpatialFragments(each.records).cosines(each.cosines(names), names @ text.vocabulary.axes)[0]
        for each in features.values()
    )
    assert np.corrcoef(int8.ravel(), half.ravel())[0, 1] > 0.9
    corner, cup = np.float32([[0, 0, 0.15, 0.3], [0.35, 0.15, 0.6, 0.45]])
    table, coffee = int8 @ (pooling_weights(cup) - pooling_weights(corner))
    assert table < min(0, coffee) - 0.01


def test_the_shipped_vocabulary_is_what_the_text_tower_gives(text):
    fresh = SentenceEncoder(prepare(Backbones()) / "text", 2).encode(nouns()[::400])
    assert np.vecdot(fresh, text.vocabulary.nouns[::400]).min() > 0.99


def test_a_node_with_another_version_computes_nothing():
    other = replace(Backbones(), recipe=Backbones().recipe + 1)
    with pytest.raises(DeixisError, match="same version on every node"):
        Extractor(other, Heads(other.key), "cpu", 1)
