"""No process loads both FAISS and PyTorch, which would abort it on macOS.

`sitecustomize.py` aborts such a process here too, so every test that runs a command, a worker or an export is
a test of this. These check the guards themselves, and the places where both libraries are needed.
"""

import json
import os
import signal
import subprocess
import sys

import pytest
from standins import add_photos

from deixis.indexer.ann.manifest import Manifest
from deixis.indexer.store.writer import Writer
from deixis.models.backbone.checkpoints import Backbones


@pytest.fixture
def light_pytorch(tmp_path, monkeypatch):
    """New processes find an empty package in place of PyTorch, which takes seconds to import."""
    (tmp_path / "light" / "torch").mkdir(parents=True)
    (tmp_path / "light" / "torch" / "__init__.py").write_text("import torch._C")
    (tmp_path / "light" / "torch" / "_C.py").touch()
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "light"), prepend=os.pathsep)


def python(*arguments, **options):
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True, **options)


@pytest.mark.parametrize("code", ["import torch, faiss", "import faiss, torch"])
def test_a_process_that_loads_both_is_aborted(light_pytorch, tmp_path, code):
    done = python("-c", code, cwd=tmp_path)
    assert done.returncode == -signal.SIGABRT and "both FAISS and PyTorch" in done.stderr


def test_a_process_with_pytorch_can_publish(light_pytorch, tmp_path):
    """As training does, when it indexes the photos of its labels."""
    code = """import sys, torch
from deixis.indexer.ann.segments import publish
from deixis.indexer.store.reader import Store
publish(Store.open(sys.argv[1]), print)"""
    with Writer.open(tmp_path / "index", Backbones()) as writer:
        add_photos(writer, "/photos", 256)
        done = python("-c", code, tmp_path / "index")
        assert done.stdout == "256 256\n", done.stderr
        assert [segment.photos for segment in Manifest.read(writer.store).segments] == [256]


def test_training_from_python_leaves_its_caller_free_to_load_faiss(tmp_path):
    triplet = {"subject": {"box": [0, 0, 9, 9]}, "relation": "juggling", "object": {"box": [20, 0, 29, 9]}}
    rows = [{"photo": str(row), "width": 99, "height": 99, "triplets": [triplet] * 3} for row in range(20)]
    (tmp_path / "labels.jsonl").write_text("\n".join(map(json.dumps, rows)))
    code = "import deixis, faiss; print(deixis.train('templates', 'labels.jsonl', out='heads.npz'))"
    done = python("-c", code, cwd=tmp_path)
    assert done.stdout == "['templates']\n", done.stderr


def test_pytest_runs_them_apart_and_fails_a_test_that_loads_the_wrong_one(light_pytorch, tmp_path):
    modules = {
        "test_a.py": "import faiss\ndef test_faiss(): pass",
        "test_b.py": "import torch\ndef test_torch(): pass\ndef test_false(): assert False",
    }
    (folder := tmp_path / "suite").mkdir()

    def run(*arguments):
        for name, code in modules.items():
            (folder / name).write_text(code)
        environment = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        return python("-m", "pytest", "-p", "two_processes", *arguments, cwd=folder, env=environment)

    done = run()
    assert done.returncode == 1 and "1 failed, 2 passed" in done.stdout
    modules["test_a.py"] = "def test_hidden(): __import__('torch')"
    done = run("test_a.py")
    assert done.returncode == 1 and "loaded torch" in done.stdout
