"""A model that costs nothing and misbehaves on cue, for tests of everything around the models.

`python -m standins DELAY ARGUMENTS...` is the `deixis` command with that model.
"""

import ctypes
import hashlib
import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from io import BytesIO

import numpy as np
from numpy.lib.recfunctions import require_fields
from PIL import Image

from deixis.errors import DeixisError, GpuError
from deixis.indexer.decoding.decode import decode
from deixis.indexer.store.edit import FileResult
from deixis.indexer.store.layout import digest
from deixis.indexer.store.reader import Store
from deixis.models.record import CELL_PART, RECORD
from deixis.workers.indexing import job, photo_worker
from deixis.workers.indexing.photo_worker import hash_picture

# A photo of one of these widths has that effect.
HANGS_DECODER, CRASHES_DECODER, FAILS_MODEL, CRASHES_MODEL = 11, 12, 13, 14


@dataclass(frozen=True)
class StandIn:
    """Its own factory. A record depends on the pixels alone.

    A node's STAND_IN variable can break it, and FULL_GPUS lists the cards on which it cannot be loaded.
    """

    delay: float = 0  # seconds a batch
    batch: int = 2
    side: int = 32

    def __call__(self, backbones, heads, device, threads):
        if os.environ.get("STAND_IN") == "missing":
            raise DeixisError("the weights are missing")
        if (
            device == "cuda"
            and os.environ.get("CUDA_VISIBLE_DEVICES") in os.environ.get("FULL_GPUS", "").split()
        ):
            raise GpuError("CUDA error: out of memory")
        photo_worker.decode, photo_worker.hash_picture = fragile_decode, fragile_hash
        return self

    def extract(self, pixels, sizes):
        widths = [width for width, _ in sizes]
        if CRASHES_MODEL in widths or os.environ.get("STAND_IN") == "crashing":
            os.kill(os.getpid(), signal.SIGKILL)
        if FAILS_MODEL in widths or os.environ.get("STAND_IN") == "failing":
            raise ArithmeticError("not a number")
        time.sleep(self.delay)
        records = records_for(picture.tobytes() for picture in pixels)
        records["size"] = sizes
        return records

    def extract_cells(self, pixels, sizes):
        return require_fields(StandIn.extract(self, pixels, sizes), CELL_PART)


def fragile_decode(data, side):
    picture = decode(data, side)
    if picture.width == HANGS_DECODER:
        ctypes.PyDLL(None).sleep(600)  # holding the GIL, as a stuck decoder may
    if picture.width == CRASHES_DECODER:
        os.kill(os.getpid(), signal.SIGKILL)
    return picture


def fragile_hash(picture):
    """A video's frame of one of these heights has that effect, while its span is being decoded."""
    if picture.height == 2 * HANGS_DECODER:
        ctypes.PyDLL(None).sleep(600)
    if picture.height == 2 * CRASHES_DECODER:
        os.kill(os.getpid(), signal.SIGKILL)
    return hash_picture(picture)


def records_for(seeds):
    data = b"".join(hashlib.shake_128(seed).digest(RECORD.itemsize) for seed in seeds)
    records = np.frombuffer(bytearray(data), RECORD)
    for name in RECORD.names:
        if RECORD[name].base.kind == "f":  # random bytes would be NaN now and then
            records[name] = np.signbit(records[name]) / 8 + 1 / 8
    return records


def index(sources, folder, **options):
    return job.index(sources, folder, **{"model": StandIn()} | options)


def put_photo(path, seed, width=16):
    """A small PNG of noise, the same for the same seed."""
    noise = np.random.default_rng(seed).integers(0, 256, (16, width, 3), np.uint8)
    Image.fromarray(noise).save(data := BytesIO(), "PNG")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data.getvalue())
    return path


def put_photos(folder, count):
    return [put_photo(folder / f"{seed:03}.png", seed) for seed in range(count)]


def add_records(writer, paths, records, digests=None, captured=None):
    """Commit features without reading any file. The digests default to the hashes of the paths."""
    digests = digests or [digest(os.fsencode(path)) for path in paths]
    days = captured or [None] * len(paths)
    writer.commit(map(FileResult, paths, digests, (record.tobytes() for record in records), days))


def add_photos(writer, folder, count):
    """Commit features for files that do not exist."""
    paths = [f"{folder}/{number}.jpg" for number in range(count)]
    add_records(writer, paths, records_for(map(str.encode, paths)))


def contents(folder):
    """All that a search could see of an index: the record of each path."""
    store = Store.open(folder)
    numbers = np.flatnonzero(store.live())
    pairs = zip(store.photos(numbers), store.records(numbers), strict=True)
    return {path: record.tobytes() for photo, record in pairs for path in photo.paths}


def expected(paths):
    """The `contents` of an index of these files, worked out without one."""
    pictures = [decode(path.read_bytes(), StandIn.side) for path in paths]
    records = StandIn().extract(
        [one.pixels for one in pictures], [(one.width, one.height) for one in pictures]
    )
    return {str(path): record.tobytes() for path, record in zip(paths, records, strict=True)}


def start(*arguments, delay=0.0, **options):
    """The command, in a process group of its own as a shell would start it."""
    command = [sys.executable, "-m", "standins", str(delay), *map(str, arguments)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(command, start_new_session=True, **pipes | options)


_READER = """
import sys
from deixis.indexer.store.edit import FileResult
from deixis.indexer.store.layout import digest
from deixis.indexer.store.reader import Store
store = None
for _ in sys.stdin:
    store = store or Store.open(sys.argv[1])
    print(eval(sys.argv[2]), flush=True)
"""


@contextmanager
def start_reader(folder, read_only=False, figure="store.count()"):
    """Keep an index open in another process, and give a function that asks it for a figure.

    With `read_only`, that process may write to nothing in the index, even if the tests run as root.
    """
    command = [sys.executable, "-c", _READER, folder, figure]
    if read_only and os.getuid() == 0:
        command = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override", *command]

    def ask():
        modes = {path: path.stat().st_mode for path in (folder, *folder.rglob("*")) if read_only}
        for path, mode in modes.items():
            path.chmod(mode & ~0o222)
        try:
            print(file=reader.stdin, flush=True)
            return int(reader.stdout.readline())
        finally:
            for path, mode in modes.items():
                path.chmod(mode)

    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as reader:
        yield ask


if __name__ == "__main__":
    import standins

    from deixis.cli.app import main

    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits it as ignored
    job.index = partial(job.index, model=standins.StandIn(float(sys.argv.pop(1))))
    main()
