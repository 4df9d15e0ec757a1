"""Files of heads that an earlier release wrote."""

import numpy as np
import pytest

from deixis.models import heads as heads_module
from deixis.models.backbone.checkpoints import Backbones
from deixis.models.heads import Heads
from deixis.models.pooling.templates import CELLS, Templates
from deixis.query.engine import Engine

OLD = {
    "templates/relations": np.array(["juggling"]),
    "templates/tables": np.ones((1, CELLS), np.float32),
    "prn/reranker": np.arange(9, dtype=np.uint8),
    "fusion/weights": np.array('{"literal": {"objects": 1}}'),
}


@pytest.fixture
def old_index(index_copy):
    Heads.path_in(index_copy).parent.mkdir()
    np.savez(Heads.path_in(index_copy), backbones=Backbones().key, **OLD)
    return index_copy


def test_outdated_models_are_named_and_the_others_still_apply(deixis, old_index):
    engine = Engine(old_index)
    assert "juggling" in Templates.of(engine.ranker.heads).tables
    assert engine.search("a cat")[0].path.endswith("chelsea.png")
    assert "prn, fusion are from an earlier release" in deixis("status", "--index", old_index).stdout


def test_shipped_models_stand_in_only_where_the_file_already_held_some(old_index, monkeypatch):
    assert "prn" not in Heads.for_index(old_index, Backbones())
    monkeypatch.setattr(heads_module, "_ONCE_SHIPPED", {heads_module._digest(OLD["prn/reranker"])})
    engine = Engine(old_index)
    assert "prn/instances" in engine.ranker.heads.arrays and "stand in for prn, fusion" in engine.notice
