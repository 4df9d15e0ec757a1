"""Training every model on a few real photos, and measuring a search."""

import json
import shutil

import numpy as np
import pytest
import torch

from deixis.errors import DeixisError
from deixis.indexer.store.reader import Store
from deixis.models.boxes import iou
from deixis.models.fusion import Fusion
from deixis.models.heads import Heads
from deixis.models.regions import Regions
from deixis.query.engine import Engine
from deixis.training.fitting import Trainer, ranking_loss
from deixis.training.stages import train

# The helmet is called a kettle, which no untrained model would agree with.
LABELS = {
    "astronaut.png": (512, 512, {"woman": [20, 15, 365, 510], "kettle": [278, 345, 505, 505]}),
    "camera.png": (512, 512, {"man": [0, 62, 335, 510], "tripod": [225, 190, 410, 505]}),
    "chelsea.png": (451, 300, {"cat": [0, 0, 420, 300]}),
    "coffee.png": (600, 400, {"cup": [170, 18, 412, 305], "spoon": [322, 65, 425, 328]}),
}


def write_labels(path, boxes=True):
    with path.open("w") as file:
        for photo, (width, height, things) in LABELS.items():
            text = " left of ".join(f"a {name}" for name in things)
            phrases = [{"text": f"a {name}", "boxes": [box]} for name, box in things.items()]
            objects = [{"name": name, "box": box} for name, box in things.items()]
            labels = (
                {"sentences": [{"text": text, "phrases": phrases}], "objects": objects}
                if boxes
                else {"captions": [text]}
            )
            print(json.dumps({"photo": photo, "width": width, "height": height} | labels), file=file)
    return path


def write_judged(path):
    rows = [
        {
            "query": "a man left of a tripod",
            "relevant": ["camera.png"],
            "decoys": ["camera_mirrored.png"],
            "kind": "pair",
        },
        {
            "query": "a cat",
            "relevant": ["chelsea.png", "rocket.jpg"],
            "unjudged": ["coffee.png"],
            "kind": "noun",
        },
        {"query": "a giraffe", "relevant": [], "kind": "absent"},
    ]
    path.write_text("\n".join(map(json.dumps, rows)))
    return path


def categories(folder):
    store = Store.open(folder)
    return Regions(store.records(store.numbers())).category(0)


def test_an_index_takes_every_new_head_and_learns_from_it(deixis, photos, index_copy, tmp_path):
    engine, before = Engine(index_copy), categories(index_copy)
    doubted = engine.search("a kettle", min_score=0)
    (tmp_path / "judged.csv").write_text("query,relevant\na man left of a tripod,camera.png\n")
    options = "--photos", photos, "--index", index_copy, "--queries", tmp_path / "judged.csv"
    done = deixis("train", "all", write_labels(tmp_path / "labels.jsonl"), *options)
    assert "Trained pin, irn, prn, fragments, compatibility." in done.stderr
    assert "Skipped fusion: the fusion needs 20" in done.stderr
    heads = Heads.for_index(index_copy, engine.stores[0].backbones)
    assert Store.open(index_copy).heads_version == heads.version and (categories(index_copy) != before).any()
    for name, (_, _, things) in LABELS.items():
        found = engine.ground(photos / name, " left of ".join(f"a {thing}" for thing in things))
        assert (
            iou(np.float32([m.box for m in found.matches]), np.float32(list(things.values()))) > 0.5
        ).all()
    [hit] = engine.search("a kettle", k=1, min_score=0)
    assert hit.path.endswith("astronaut.png") and hit.score > 2 * next(
        h.score for h in doubted if h.id == hit.id
    )


def test_captions_alone_train_a_grounder(photos, tmp_path, photo_index):
    told, out = [], tmp_path / "weak.npz"
    labels = write_labels(tmp_path / "captions.jsonl", boxes=False)
    with pytest.raises(DeixisError, match="train wpin"):
        train("pin", [labels], index=photo_index, out=out, photos=photos)
    train("wpin", [labels], index=photo_index, out=out, photos=photos, notify=told.append)
    assert told[0].startswith("Dropped irn and prn") and not Heads.path_in(photo_index).exists()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DEIXIS_HEADS", str(out))
        [cup] = Engine(photo_index).ground(photos / "coffee.png", "a cup").matches
    assert iou(np.float32(cup.box), np.float32(LABELS["coffee.png"][2]["cup"])) > 0.5


def test_an_interrupted_training_leaves_the_old_heads(photos, index_copy, tmp_path):
    def interrupt(stage, done, total):
        if stage == "PIN, stage 1" and done == total:
            raise KeyboardInterrupt

    own = Heads.path_in(index_copy)
    own.parent.mkdir()
    Heads.default(Store.open(index_copy).backbones).save(own)
    old, before = own.read_bytes(), categories(index_copy)
    with pytest.raises(KeyboardInterrupt):
        train(
            "pin",
            [write_labels(tmp_path / "labels.jsonl")],
            index=index_copy,
            photos=photos,
            progress=interrupt,
        )
    assert own.read_bytes() == old and (categories(index_copy) == before).all()


def test_a_missing_photo_is_named_by_its_line(deixis, photos, photo_index, tmp_path):
    shutil.copytree(photos, tmp_path / "photos")
    (tmp_path / "photos" / "chelsea.png").unlink()
    done = deixis("train", "pin", write_labels(tmp_path / "labels.jsonl"), "--index", photo_index, status=1)
    assert "labels.jsonl, line 3: there is no photo" in done.stderr


def test_a_seed_settles_the_weights():
    def fitted(seed):
        trainer = Trainer(seed)
        trainer.random()
        line, points = torch.nn.Linear(3, 1), torch.randn(50, 3)
        trainer.fit("", line, np.arange(50), lambda rows: line(points[rows]).square().mean(), 1, batch=8)
        return line.weight.tolist()

    assert fitted(1) == fitted(1) != fitted(2)


def test_the_ranking_loss_ignores_unjudged_photos():
    scores, relevant = torch.tensor([[2.0, 0.0, 9.0]]), torch.tensor([[True, False, False]])
    assert ranking_loss(scores, relevant, torch.tensor([[False, True, False]])).item() == pytest.approx(
        np.log1p(np.exp(-2))
    )


def test_eval_measures_each_kind(deixis, photo_index, tmp_path):
    done = deixis("eval", write_judged(tmp_path / "judged.jsonl"), "--index", photo_index, "--format", "json")
    kinds = json.loads(done.stdout)
    assert [kinds["pair"][name] for name in ("mAP", "R@1", "mean rank", "direction")] == [100, 100, 1, 100]
    order = [
        h.path for h in Engine(photo_index).search("a cat", min_score=0) if not h.path.endswith("coffee.png")
    ]
    rocket = 1 + next(rank for rank, path in enumerate(order) if path.endswith("rocket.jpg"))
    assert kinds["noun"]["mAP"] == pytest.approx(50 * (1 + 2 / rocket), abs=0.06)
    assert kinds["absent"] == {"queries": 1, "empty": 100}


def test_judged_queries_teach_the_fusion_one_kind_and_leave_the_others(photos, photo_index, tmp_path):
    rows = [
        {"query": f"{article} {name}", "relevant": [photo]}
        for photo, (_, _, things) in LABELS.items()
        for name in things
        for article in ("a", "the", "find a", "show me the")
    ]
    (tmp_path / "judged.jsonl").write_text("\n".join(map(json.dumps, rows)))
    labels, told, out = write_labels(tmp_path / "labels.jsonl"), [], tmp_path / "heads.npz"
    train(
        "fusion",
        labels,
        index=photo_index,
        out=out,
        photos=photos,
        queries=tmp_path / "judged.jsonl",
        notify=told.append,
    )
    backbones = Store.open(photo_index).backbones
    old, new = (Fusion.of(heads).weights for heads in (Heads.default(backbones), Heads.load(out, backbones)))
    assert new["literal"] != old["literal"] and new["literal"]["objects"] > 0
    assert new["free"] == old["free"] and "keep their weights" in told[0]
