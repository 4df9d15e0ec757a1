"""Training every model on a few real photos, and measuring a search."""

import json
import shutil

import numpy as np
import pytest
import torch

from deixis.errors import DeixisError
from deixis.indexer.store.reader import Store
from deixis.indexer.upkeep.own_heads import install_heads
from deixis.indexer.upkeep.refresh_categories import refresh
from deixis.models.boxes import iou
from deixis.models.fusion import Fusion
from deixis.models.heads import Heads
from deixis.models.regions import Regions
from deixis.query.engine import Engine
from deixis.training import run
from deixis.training.data.corpus import Corpus
from deixis.training.data.labels import Caption, Labelled
from deixis.training.data.statements import contrasts
from deixis.training.fitting import Trainer, ranking_loss
from deixis.training.train import train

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


@pytest.fixture
def few_suffice(monkeypatch):
    monkeypatch.setattr(run, "LEAST_PHOTOS", 1)


def test_every_head_is_trained_and_learns_from_the_labels(few_suffice, photos, index_copy, tmp_path):
    engine, before, out = Engine(index_copy), categories(index_copy), tmp_path / "heads.npz"
    doubted = {hit.id: hit.score for hit in engine.search("a kettle", min_score=0)}
    labels, told = write_labels(tmp_path / "labels.jsonl"), []
    trained = train("all", labels, index=index_copy, out=out, photos=photos, notify=told.append)
    assert trained == ["pin", "irn", "prn", "fragments"] and "the fusion needs 20" in told[0]
    heads = Heads.load(out, engine.stores[0].backbones)
    install_heads(index_copy, heads)
    refresh(index_copy)
    assert Store.open(index_copy).heads_version == heads.version and (categories(index_copy) != before).any()
    for name, (_, _, things) in LABELS.items():
        found = engine.ground(photos / name, " left of ".join(f"a {thing}" for thing in things))
        boxes = np.float32([match.box for match in found.matches])
        assert (iou(boxes, np.float32(list(things.values()))) > 0.5).all()
    [hit] = engine.search("a kettle", k=1, min_score=0)
    assert hit.path.endswith("astronaut.png") and hit.score > 2 * doubted[hit.id]


def test_a_handful_of_labels_is_refused(deixis, photos, index_copy, tmp_path):
    labels = write_labels(tmp_path / "labels.jsonl")
    for target in (["--index", index_copy], ["--out", tmp_path / "heads.npz"]):
        done = deixis("train", "all", labels, "--photos", photos, *target, status=1)
        assert "4 labelled photos are too few" in done.stderr
    assert not Heads.path_in(index_copy).exists() and not (tmp_path / "heads.npz").exists()


def test_an_index_refuses_heads_that_are_worse(few_suffice, photos, index_copy, tmp_path, monkeypatch):
    def careless(heads, *_):
        weights = {name: (-terse, -verbose) for name, (terse, verbose) in Fusion.of(heads).weights.items()}
        return heads.with_model("fusion", Fusion(weights).to_parts())

    monkeypatch.setattr(run, "train_fusion", careless)
    monkeypatch.setattr(run, "SET_ASIDE", 2)
    with pytest.raises(
        DeixisError, match=r"worse than before on the 2 photos set aside: mAP of objects fell"
    ):
        train("fusion", write_labels(tmp_path / "labels.jsonl"), index=index_copy, photos=photos)
    assert not Heads.path_in(index_copy).exists()


def test_training_is_shown_and_undone_a_step_at_a_time(deixis, index_copy, tmp_path):
    def teach(relation, across):
        def triplet(x, y):
            subject, object = ([x + dx, y, x + dx + 10, y + 10] for dx in (across, 0))
            return {"subject": {"box": subject}, "relation": relation, "object": {"box": object}}

        places = np.random.default_rng(0).integers(20, 70, (20, 3, 2)).tolist()
        rows = [
            {"photo": str(photo), "width": 100, "height": 100, "triplets": [triplet(*at) for at in three]}
            for photo, three in enumerate(places)
        ]
        (tmp_path / "triplets.jsonl").write_text("\n".join(map(json.dumps, rows)))
        assert train("templates", tmp_path / "triplets.jsonl", index=index_copy) == ["templates"]

    def known():
        return {"juggling", "milking"} & set(engine.ranker.templates.tables)

    engine = Engine(index_copy)
    assert "the shipped ones" in deixis("status", "--index", index_copy).stdout
    teach("juggling", 20)
    teach("milking", -20)
    assert known() == {"juggling", "milking"}
    assert "the index's own, trained 2" in deixis("status", "--index", index_copy).stdout
    deixis("untrain", "--index", index_copy)
    assert known() == {"juggling"}
    assert "the shipped ones" in deixis("untrain", "--index", index_copy).stderr
    assert known() == set() and len(list((index_copy / "heads" / "undone").iterdir())) == 2
    assert "nothing to undo" in deixis("untrain", "--index", index_copy, status=1).stderr


def test_captions_alone_train_a_grounder(few_suffice, photos, tmp_path, photo_index):
    labels, out = write_labels(tmp_path / "captions.jsonl", boxes=False), tmp_path / "weak.npz"
    with pytest.raises(DeixisError, match="train wpin"):
        train("pin", [labels], index=photo_index, out=out, photos=photos)
    train("wpin", [labels], index=photo_index, out=out, photos=photos)
    assert not Heads.path_in(photo_index).exists()
    engine = Engine(photo_index, heads=out)
    [cup] = engine.ground(photos / "coffee.png", "a cup").matches
    assert iou(np.float32(cup.box), np.float32(LABELS["coffee.png"][2]["cup"])) > 0.5
    assert "irn" not in engine.ranker.heads and engine.search("a cup")[0].path.endswith("coffee.png")


def test_an_interrupted_training_leaves_the_old_heads(few_suffice, photos, index_copy, tmp_path):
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


def test_judged_queries_teach_the_terms_that_they_have(few_suffice, photos, photo_index, tmp_path):
    rows = [
        {"query": f"{article} {name}", "relevant": [photo]}
        for photo, (_, _, things) in LABELS.items()
        for name in things
        for article in ("a", "the", "find a", "show me the")
    ]
    files = [tmp_path / "some.jsonl", tmp_path / "more.jsonl"]
    for start, file in enumerate(files):
        file.write_text("\n".join(map(json.dumps, rows[start::2])))
    labels, out = write_labels(tmp_path / "labels.jsonl"), tmp_path / "heads.npz"
    train("fusion", labels, index=photo_index, out=out, photos=photos, queries=files)
    backbones = Store.open(photo_index).backbones
    old, new = (Fusion.of(heads).weights for heads in (Heads.default(backbones), Heads.load(out, backbones)))
    assert new["prn"] != old["prn"] and min(new["prn"]) > 0
    assert new["exact_counts"] == pytest.approx(old["exact_counts"], abs=1e-3)


def test_false_sentences_swap_roles_attributes_and_sides(tmp_path):
    photo = Labelled(tmp_path, "", tmp_path, captions=[Caption("a red cup left of a blue bowl", [])])
    assert [each.false.text for each in contrasts(Corpus([photo], None))] == [
        "a blue bowl left of a red cup",
        "a blue cup left of a red bowl",
        "a red cup right of a blue bowl",
    ]
