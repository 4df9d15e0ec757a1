"""Real photos, and an index of them that the real models build once for all tests."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import skimage.data

PHOTOS = ["astronaut.png", "camera.png", "chelsea.png", "coffee.png", "motorcycle_left.png", "rocket.jpg"]


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_setupnodes():
    """Tests share the cores. OpenMP's threads would spin for each other, and Ray's workers would give way."""
    os.environ.update(OMP_NUM_THREADS="1", RAY_worker_niceness="0")


@pytest.fixture(scope="session", autouse=True)
def isolated_environment(tmp_path_factory):
    """No test touches its user's own index, and the processes that tests start can import their stand-ins."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DEIXIS_INDEX", str(tmp_path_factory.mktemp("default") / "index"))
        patch.setenv("PYTHONPATH", str(Path(__file__).parent), prepend=os.pathsep)
        yield


@pytest.fixture(scope="session")
def photos(tmp_path_factory):
    """A folder of `PHOTOS` and a mirror image of the cameraman. Shared, so never to be changed."""
    from PIL import Image, ImageOps

    folder = tmp_path_factory.mktemp("photos")
    for name in PHOTOS:
        shutil.copy(Path(skimage.data.__file__).with_name(name), folder)
    with Image.open(folder / "camera.png") as image:
        ImageOps.mirror(image).save(folder / "camera_mirrored.png")
    return folder


@pytest.fixture(scope="session")
def photo_index(photos, tmp_path_factory):
    """The folder of an index of `photos`. Shared, so never to be changed."""
    from deixis.workers.indexing.job import index

    folder = tmp_path_factory.mktemp("index")
    assert index(photos, folder).added == len(PHOTOS) + 1
    return folder


@pytest.fixture
def index_copy(photo_index, tmp_path):
    """The same index, for one test to change."""
    return shutil.copytree(photo_index, tmp_path / "index-copy")


@pytest.fixture(scope="session")
def deixis():
    """Run the command as a user does, and require an exit `status` (None for any) and no traceback."""

    def run(*arguments, status=0, env=None, **options):
        command = [Path(sys.executable).with_name("deixis"), *map(str, arguments)]
        done = subprocess.run(
            command,
            capture_output=True,
            encoding="utf-8",
            errors="surrogateescape",
            env=os.environ | (env or {}),
            timeout=900,
            **options,
        )
        assert "Traceback" not in done.stderr, done.stderr
        assert status in (None, done.returncode), done.stderr
        return done

    return run
