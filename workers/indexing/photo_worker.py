"""The worker that turns photos and videos into features, as a Ray actor or in a child process.

A batch takes three calls: `read`, `decode` and `extract`. After the first the driver says which contents
are new, and since it knows which call hung or crashed, it can tell a bad photo from a slow model. Calls for
different batches run side by side, which keeps decoding ahead of the model. Pixels never leave the worker.

For a photo that the index has, but without its cells, only the smaller model runs. For one whose pixels
it has, as when only the tags were edited, none does.

A video is probed and hashed once. Each of its spans then alternates between `decode_span` and `extract`.
"""

import hashlib
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from io import BytesIO
from typing import Protocol

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from deixis.errors import DeixisError, GpuError
from deixis.indexer.decoding.decode import DecodeError, Picture, decode
from deixis.indexer.metadata.read import MAX_SIDECAR_BYTES, read_metadata
from deixis.indexer.sources import locations
from deixis.indexer.sources.listing import PendingFile, SourceError
from deixis.indexer.store.layout import digest
from deixis.indexer.store.videos import Span
from deixis.models.backbone.checkpoints import Backbones
from deixis.models.heads import Heads
from deixis.models.record import Records
from deixis.workers.indexing.replies import (
    Content,
    DecodedMoments,
    Device,
    Features,
    LoadedModel,
    Problem,
    VideoHeader,
)
from deixis.workers.indexing.video_reader import VideoReader

_READERS = 8  # threads; reading waits on disks and networks, so even one core gets several


class Model(Protocol):
    """The part of `Extractor` that indexing uses."""

    @property
    def side(self) -> int: ...
    @property
    def batch(self) -> int: ...
    def extract(
        self, pixels: Sequence[NDArray[np.uint8]], sizes: Sequence[tuple[int, int]], /
    ) -> Records: ...
    def extract_cells(
        self, pixels: Sequence[NDArray[np.uint8]], sizes: Sequence[tuple[int, int]], /
    ) -> NDArray[np.void]: ...


ModelFactory = Callable[[Backbones, Heads, Device, int], Model]  # the last argument is a number of threads


@dataclass(frozen=True)
class ModelConfig:
    """How every worker of a run makes its model. A factory must be importable on the workers."""

    backbones: Backbones
    heads: Heads
    factory: ModelFactory | None = None


class PhotoWorker:
    def __init__(self, config: ModelConfig, gpu: bool, threads: int) -> None:
        self._config, self._gpu, self._threads = config, gpu, threads
        self._readers, self._decoders = ThreadPoolExecutor(_READERS), ThreadPoolExecutor(threads)
        self._model_lock = threading.Lock()
        self._loaded: LoadedModel | Problem | None = None
        self._files: dict[int, list[bytes]] = {}
        self._pictures: dict[int, list[Picture]] = {}
        self._videos = VideoReader(threads)

    def ping(self) -> None:
        """Do nothing. The reply tells the supervisor that the worker has started."""

    def wake_gpu(self) -> None:
        """Run a kernel, so that a hung driver is not taken for a slow download. `load` names any fault."""
        if not self._config.factory:
            with suppress(Exception):
                from deixis.models.backbone.cuda import require_gpu

                require_gpu()

    def load(self, trial: bool) -> LoadedModel | Problem:
        """Load the model, once. With `trial`, and always on a GPU, also run a test picture through it."""
        with self._model_lock:
            self._loaded = self._loaded or self._load(trial)
        return self._loaded

    def _load(self, trial: bool) -> LoadedModel | Problem:
        try:
            device: Device = "cuda" if self._gpu else "cpu"
            factory = self._config.factory or _extractor
            self._model = factory(self._config.backbones, self._config.heads, device, self._threads)
        except GpuError as error:
            return Problem(f"cannot run the model: {error}")
        except Exception as error:
            return Problem(f"cannot load the model: {_describe(error)}")
        return (self._trial() if trial or self._gpu else None) or LoadedModel(device, self._model.batch)

    def read(self, batch: int, files: Sequence[PendingFile]) -> list[Content | Problem]:
        """Return each file's hash and metadata, or why it cannot be read. The bytes are held for `decode`."""

        def read_one(file: PendingFile) -> tuple[bytes, Content | Problem]:
            try:
                data = locations.read_photo(file.path)
            except SourceError as error:
                return b"", Problem(error.reason)
            sidecars = _read_sidecars(file)
            complete = len(sidecars) == len(file.sidecars.names)
            return data, Content(digest(data), read_metadata(data, sidecars), complete)

        found = list(self._readers.map(read_one, files))
        self._files[batch] = [data for data, _ in found]
        return [outcome for _, outcome in found]

    def decode(self, batch: int, rows: Sequence[int]) -> list[bytes | Problem]:
        """Decode these files of the batch, forget the others, and return a hash of each picture.

        The pictures are held for `extract`.
        """

        def decode_one(data: bytes) -> Picture | Problem:
            try:
                return decode(data, self._model.side)
            except DecodeError as error:
                return Problem(str(error))
            except MemoryError:
                return Problem("there is not enough memory to decode it")

        files = self._files.pop(batch)
        found = list(self._decoders.map(decode_one, (files[row] for row in rows)))
        if pictures := [picture for picture in found if isinstance(picture, Picture)]:
            self._pictures[batch] = pictures
        return list(
            self._decoders.map(lambda one: one if isinstance(one, Problem) else hash_picture(one), found)
        )

    def hash_video(self, path: str) -> bytes | Problem:
        return self._videos.hash(path)

    def probe_video(self, file: PendingFile) -> VideoHeader | Problem:
        return self._videos.probe(file, _read_sidecars(file))

    def decode_span(self, batch: int, path: str, span: Span) -> DecodedMoments | Problem:
        """Decode a span's next moments, as many as the model takes at once. They are held for `extract`."""
        count = self._model.batch  # read once, since a GPU's changes while the span is decoded
        found = self._videos.next_moments(batch, path, span, self._model.side, count)
        if isinstance(found, Problem):
            return found
        moments, damage = found
        if pictures := [moment.picture for moment in moments]:
            self._pictures[batch] = pictures
        times, hashes = [moment.time for moment in moments], list(map(hash_picture, pictures))
        return DecodedMoments(times, hashes, is_last=len(moments) < count, damage=damage)

    def close_span(self, batch: int) -> None:
        """Give up a span before its end."""
        self._videos.close_span(batch)

    def extract(self, batch: int, cells_only: Sequence[bool | None]) -> list[Features | Problem] | Problem:
        """Return an outcome for each picture, or one problem if it is the model that does not work.

        A picture for which `cells_only` holds None is forgotten, and has no outcome.
        """
        pairs = zip(self._pictures.pop(batch), cells_only, strict=True)
        jobs = [(picture, only_cells) for picture, only_cells in pairs if only_cells is not None]
        with self._model_lock:
            try:
                return [*self._features(jobs)]
            except GpuError as error:
                return Problem(f"cannot run the model: {error}")
            except Exception:
                pass  # each picture is then tried alone, which tells whose fault it is
            return self._trial() or [self._extract_one(*job) for job in jobs]

    def _trial(self) -> Problem | None:
        """Run a picture that is known to be good, and return the problem if even that fails."""
        Image.linear_gradient("L").save(file := BytesIO(), "JPEG")
        outcome = self._extract_one(decode(file.getvalue(), self._model.side), cells_only=False)
        return Problem(f"cannot run the model: {outcome.reason}") if isinstance(outcome, Problem) else None

    def _extract_one(self, picture: Picture, cells_only: bool) -> Features | Problem:
        try:
            return self._features([(picture, cells_only)])[0]
        except Exception as error:
            return Problem(_describe(error))

    def _features(self, jobs: Sequence[tuple[Picture, bool]]) -> list[Features]:
        """Return the features of pictures, each of which comes with whether only its cells are wanted."""
        rows: dict[bool, Iterator[np.void]] = {}
        for only_cells in {cells_only for _, cells_only in jobs}:
            pictures = [picture for picture, cells_only in jobs if cells_only == only_cells]
            extract = self._model.extract_cells if only_cells else self._model.extract
            sizes = [(picture.width, picture.height) for picture in pictures]
            rows[only_cells] = iter(extract([picture.pixels for picture in pictures], sizes))
        return [Features(next(rows[cells_only]).tobytes()) for _, cells_only in jobs]


def _read_sidecars(file: PendingFile) -> dict[str, bytes]:
    """Return, by name, the sidecars that can be read. One that is too large is cut just past the limit."""
    folder, contents = file.path.rpartition("/")[0], {}
    for name in file.sidecars.names:
        with suppress(SourceError), locations.reading(f"{folder}/{name}") as sidecar:
            contents[name] = sidecar.read(MAX_SIDECAR_BYTES + 1)
    return contents


def hash_picture(picture: Picture) -> bytes:
    """Return a hash of all that the models are given."""
    hashed = hashlib.sha256(repr((picture.width, picture.height, picture.pixels.shape)).encode())
    hashed.update(np.ascontiguousarray(picture.pixels).data)
    return hashed.digest()


def _extractor(backbones: Backbones, heads: Heads, device: Device, threads: int) -> Model:
    from deixis.models.backbone.extractor import Extractor

    return Extractor(backbones, heads, device, threads)


def _describe(error: Exception) -> str:
    return str(error) if isinstance(error, DeixisError) else f"{type(error).__name__}: {error}"
