"""The check of the FAISS build notices a device that gives wrong answers."""

import numpy as np

from deixis.indexer.ann.inverted_file import InvertedFile
from deixis.workers.node_check.faiss_check import check_faiss


def test_vectors_in_the_wrong_lists_fail(tmp_path, monkeypatch):
    nearest = InvertedFile._nearest_lists
    monkeypatch.setattr(InvertedFile, "_nearest_lists", lambda *given: np.roll(nearest(*given), 1))
    assert check_faiss("FAISS", tmp_path).status == "failed"
