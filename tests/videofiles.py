"""Small videos, written with PyAV in the many ways that archives hold them."""

import os
from fractions import Fraction
from io import BytesIO
from tempfile import NamedTemporaryFile

import av
import numpy as np
from PIL import Image
from PIL.ExifTags import IFD, Base

from deixis.indexer.video.clip import Clip

os.environ.setdefault("SVT_LOG", "0")  # the AV1 encoder prints its settings

RATE = 10  # frames a second
CONTAINERS = {
    **{"mp4": "mp4", "m4v": "mp4", "mov": "mov", "3gp": "3gp", "avi": "avi"},
    **{"mkv": "matroska", "webm": "webm", "mts": "mpegts", "m2ts": "mpegts"},
}
ENCODERS = {
    "h264": ("libx264", {"preset": "veryfast", "crf": "18"}),
    "hevc": ("libx265", {"preset": "ultrafast", "crf": "18", "x265-params": "log-level=none:pools=none"}),
    "vp9": ("libvpx-vp9", {"deadline": "realtime", "cpu-used": "8", "crf": "20", "b": "0"}),
    "av1": ("libsvtav1", {"preset": "12", "crf": "20", "svtav1-params": "lp=1"}),
    "mpeg4": ("mpeg4", {"qmax": "3", "bf": "2"}),
    "mjpeg": ("mjpeg", {"qmax": "3", "strict": "unofficial"}),
}


def scene(seed, size=(160, 120)):
    """A picture of coloured blotches, which looks like no other seed's."""
    blotches = np.random.default_rng(seed).integers(0, 256, (size[1] // 15, size[0] // 15, 3), np.uint8)
    return np.asarray(Image.fromarray(blotches).resize(size, Image.Resampling.BICUBIC))


def shots(pictures, seconds=2, rate=RATE):
    """The frames of a film that holds each picture (an array, or a Pillow image) still for `seconds`."""
    return [np.asarray(picture) for picture in pictures for _ in range(round(seconds * rate))]


def video(
    frames,
    extension="mp4",
    codec=None,
    *,
    rate=RATE,
    times=None,
    tags=None,
    muxer=None,
    encoder=None,
    prepare=None,
    cover=False,
    **settings,
):
    """The bytes of a video of `frames`, which are RGB arrays of one even size, or PyAV's frames.

    `times` gives each frame's seconds, `tags` the container's metadata, `muxer` and `encoder` FFmpeg's
    options, and `settings` attributes of the codec context. `prepare` is called with the video stream.
    An MP4 or MOV file has its index first, so that a truncated copy can be opened.
    """
    frames = [
        each if isinstance(each, av.VideoFrame) else av.VideoFrame.from_ndarray(np.ascontiguousarray(each))
        for each in frames
    ]
    name, options = ENCODERS[codec or ("vp9" if extension == "webm" else "h264")]
    if muxer is None:
        is_quicktime = CONTAINERS[extension] in ("mp4", "mov", "3gp")
        muxer = {"movflags": "faststart+use_metadata_tags"} if is_quicktime else {}
    if CONTAINERS[extension] == "mpegts":
        muxer = {"mpegts_m2ts_mode": "1"} | muxer
    with NamedTemporaryFile() as file:  # moving the index to the front needs a file with a name
        with av.open(file.name, "w", CONTAINERS[extension], container_options=muxer) as container:
            container.metadata.update(tags or {})
            cover_packets = add_cover(container) if cover else list
            stream = container.add_stream(name, rate, {"g": str(2 * rate)} | options | (encoder or {}))
            context = stream.codec_context
            context.width, context.height, context.thread_count = frames[0].width, frames[0].height, 1
            context.time_base = Fraction(1, 1000 if times else rate)
            for setting, value in ({"pix_fmt": "yuv420p"} | settings).items():
                setattr(context, setting, value)
            if prepare:
                prepare(stream)
            container.mux(cover_packets())
            for number, frame in enumerate(frames):
                frame.pts = round(1000 * times[number]) if times else number
                frame.time_base = context.time_base
                container.mux(stream.encode(frame))
            container.mux(stream.encode())
        return file.read()


def film(pictures, seconds=2, extension="mp4", codec=None, **options):
    """The bytes of a video that cuts from one still picture to the next. Each gets one moment."""
    return video(shots(pictures, seconds, options.get("rate", RATE)), extension, codec, **options)


def add_cover(container, size=(320, 320)):
    """Give an MP4 file that is being written cover art, and return a function that gives its packets."""
    stream = container.add_stream("mjpeg", 1, width=size[0], height=size[1], pix_fmt="yuvj420p")
    stream.disposition = av.stream.Disposition.attached_pic
    return lambda: stream.encode(av.VideoFrame.from_ndarray(scene(99, size)))


def moments_of(data, span=None, side=160):
    """A video's moments, which are taken in spans of `span` seconds, each from a newly opened file."""
    with Clip(BytesIO(data)) as clip:
        duration = clip.duration
    found = []
    for start in np.arange(0, duration, span or duration).tolist():
        with Clip(BytesIO(data)) as clip:
            found += clip.moments(start, min(start + (span or duration), duration), side)
    return found


def error(picture, pixels):
    """The mean difference in levels between a decoded picture and the pixels that it should have."""
    assert picture.pixels.shape == pixels.shape
    return np.abs(picture.pixels.astype(int) - pixels).mean()


def sound_only():
    """The bytes of an MP4 file that holds a second of silence, and cover art as its only picture."""
    with av.open(file := BytesIO(), "w", "mp4") as container:
        stream = container.add_stream("aac", 8000, layout="mono")
        silence = av.AudioFrame.from_ndarray(np.zeros((1, 8000), np.float32), "fltp", "mono")
        silence.sample_rate = 8000
        cover = add_cover(container)
        container.mux([*cover(), *stream.encode(silence), *stream.encode()])
    return file.getvalue()


def live_photo(picture, identifier="0F3B6C1E-7A52-4D09-9C44-2E8D5B1A6F70"):
    """The bytes of a Live Photo's still, as a JPEG, and of its clip, as a MOV."""
    exif = Image.Exif()
    exif.get_ifd(IFD.Exif)[Base.MakerNote] = b"Apple iOS\0\0\1MM" + identifier.encode() + b"\0"
    Image.fromarray(picture).save(still := BytesIO(), "JPEG", exif=exif)
    tags = {"com.apple.quicktime.content.identifier": identifier}
    return still.getvalue(), film([picture], 3, "mov", tags=tags)
