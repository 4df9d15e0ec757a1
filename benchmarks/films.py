"""Cuts a film together from photos, with pans, zooms, cuts and fades, and says when each shot is shown."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from av.video.reformatter import Colorspace
from numpy.typing import NDArray
from PIL import Image

from deixis.indexer.decoding.decode import decode

TRANSITIONS = ("cut", "dissolve", "fade")  # a fade goes through black
_TRANSITION_SECONDS = (0.5, 1.2)
_ZOOMS = (1.0, 1.3)  # where 1 is the widest view that fills the frame
_BLACK = (16, 128, 128)  # Y, U and V
_BT709 = 1  # the code of its matrix, primaries and transfer

Planes = list[NDArray[np.uint8]]  # Y, and then U and V at half the size


@dataclass(frozen=True)
class Shot:
    """A photo's time in a film. Where two shots overlap, they are in a transition."""

    photo: Path
    start: float
    end: float
    clear_start: float  # between these two, the photo is shown alone and at full brightness
    clear_end: float
    transition: str  # the one that leads into the shot


def make_film(
    photos: Sequence[Path],
    path: Path,
    *,
    size: tuple[int, int] = (1920, 1080),
    rate: int = 30,
    seconds: float = 4.0,
    noise: float = 0.0,
    crop_portraits: bool = False,
    seed: int = 0,
) -> list[Shot]:
    """Write an H.264 film with a shot of each photo, and return the shots in order.

    A shot lasts `seconds`, give or take a quarter, and moves between two random views of its photo. An
    upright photo stands between black bars, unless `crop_portraits` is set. `noise` is the standard deviation
    of sensor noise in 8-bit levels: 3 gives 1080p about 9 Mbit/s, near a phone's cost of decoding.
    """
    random = np.random.default_rng(seed)
    shots = _plan(photos, seconds, random)
    grain = random.normal(0, noise, (size[1] + 64, size[0] + 64)).round().astype(np.int16)
    with av.open(path, "w") as container:
        # The quickest preset that has what makes real files slow to decode: CABAC, B-frames and deblocking.
        stream = container.add_stream("libx264", rate, {"preset": "superfast", "crf": "23"})
        encoder = stream.codec_context
        encoder.width, encoder.height, encoder.pix_fmt = *size, "yuv420p"
        encoder.colorspace = encoder.color_primaries = encoder.color_trc = _BT709
        for number, (luma, *chroma) in enumerate(_frames(shots, size, rate, crop_portraits, random)):
            if noise:
                x, y = random.integers(0, 64, 2)
                luma = (luma + grain[y : y + size[1], x : x + size[0]]).clip(0, 255).astype(np.uint8)
            packed = np.concatenate([plane.ravel() for plane in (luma, *chroma)]).reshape(-1, size[0])
            frame = av.VideoFrame.from_ndarray(packed, "yuv420p")
            frame.pts, frame.time_base = number, Fraction(1, rate)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return shots


def repeat_film(source: Path, shots: Sequence[Shot], path: Path, seconds: float) -> list[Shot]:
    """Write a film over and over, with no encoding, until it lasts `seconds` or more. Return its shots."""
    repeated: list[Shot] = []
    with av.open(source) as film, av.open(path, "w") as container:
        original = film.streams.video[0]
        copy = container.add_stream_from_template(original)
        length, tick = original.duration or 0, float(original.time_base)
        for offset in range(0, round(seconds / tick), length):
            film.seek(0)
            for packet in film.demux(original):
                if packet.pts is not None and packet.dts is not None:
                    packet.pts, packet.dts, packet.stream = packet.pts + offset, packet.dts + offset, copy
                    container.mux(packet)
            repeated += (_delayed(shot, offset * tick) for shot in shots)
    return repeated


def shot_at(shots: Sequence[Shot], time: float) -> Shot | None:
    """Return the shot that is shown alone at `time`, or None during a transition."""
    return next((shot for shot in shots if shot.clear_start <= time < shot.clear_end), None)


def _plan(photos: Sequence[Path], seconds: float, random: np.random.Generator) -> list[Shot]:
    """Return shots whose transitions are centred on the boundaries between them."""
    boundaries = np.cumsum([0, *random.uniform(0.75, 1.25, len(photos)) * seconds]).tolist()
    kinds = ["cut", *(TRANSITIONS[kind] for kind in random.integers(0, 3, len(photos) - 1)), "cut"]
    halves = [
        0 if kind == "cut" else min(random.uniform(*_TRANSITION_SECONDS), seconds / 3) / 2 for kind in kinds
    ]
    return [
        Shot(photo, start - before, end + after, start + before, end - after, kind)
        for photo, start, end, before, after, kind in zip(
            photos, boundaries, boundaries[1:], halves, halves[1:], kinds, strict=False
        )
    ]


def _delayed(shot: Shot, seconds: float) -> Shot:
    times = ("start", "end", "clear_start", "clear_end")
    return replace(shot, **{name: getattr(shot, name) + seconds for name in times})


def _frames(
    shots: Sequence[Shot], size: tuple[int, int], rate: int, crop_portraits: bool, random: np.random.Generator
) -> Iterator[Planes]:
    cameras = (_Camera(shot, size, crop_portraits, random) for shot in shots)
    current, following = next(cameras), next(cameras, None)
    for time in np.arange(0, shots[-1].end, 1 / rate).tolist():
        if following and time >= current.shot.end:
            current, following = following, next(cameras, None)
        if following is None or time < following.shot.start:
            yield current.view(time)
            continue
        progress = (time - following.shot.start) / (current.shot.end - following.shot.start)
        if following.shot.transition == "dissolve":
            yield _mixed(current.view(time), following.view(time), progress)
        else:
            visible = current if progress < 0.5 else following
            yield _mixed(_black(size), visible.view(time), abs(2 * progress - 1))


class _Camera:
    """Moves at an even speed from one random view of a shot's photo to another."""

    def __init__(
        self, shot: Shot, size: tuple[int, int], crop_portraits: bool, random: np.random.Generator
    ) -> None:
        self.shot, self._size = shot, size
        pixels = decode(shot.photo.read_bytes(), 2 * max(size), fit=True).pixels
        frame = av.VideoFrame.from_ndarray(pixels).reformat(
            format="yuv444p", dst_colorspace=Colorspace.ITU709
        )
        self._planes = [Image.fromarray(plane) for plane in frame.to_ndarray()]
        photo = np.array([frame.width, frame.height])
        has_bars = frame.height >= frame.width and size[0] > size[1] and not crop_portraits
        self._width = 4 * round(size[1] * frame.width / frame.height / 4) if has_bars else size[0]
        shape = np.array([self._width, size[1]])
        extents = shape * (photo / shape).min() / random.uniform(*_ZOOMS, (2, 1))
        corners = random.uniform(0, 1, (2, 2)) * (photo - extents)
        self._first_box, self._last_box = np.hstack([corners, corners + extents])

    def view(self, time: float) -> Planes:
        progress = (time - self.shot.start) / (self.shot.end - self.shot.start)
        box = tuple(self._first_box + progress * (self._last_box - self._first_box))
        planes = _black(self._size)
        for plane, source, step in zip(planes, self._planes, (1, 2, 2), strict=True):
            width, left = self._width // step, (self._size[0] - self._width) // 2 // step
            plane[:, left : left + width] = source.resize((width, len(plane)), Image.Resampling.BILINEAR, box)
        return planes


def _black(size: tuple[int, int]) -> Planes:
    steps = zip(_BLACK, (1, 2, 2), strict=True)
    return [np.full((size[1] // step, size[0] // step), level, np.uint8) for level, step in steps]


def _mixed(first: Planes, second: Planes, weight: float) -> Planes:
    pairs = zip(map(Image.fromarray, first), map(Image.fromarray, second), strict=True)
    return [np.asarray(Image.blend(one, other, weight)) for one, other in pairs]
