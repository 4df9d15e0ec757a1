"""Opens a video's container in such a way that FFmpeg reads the given file and nothing else."""

import os
from typing import BinaryIO, NoReturn

import av
from av.container import InputContainer
from av.error import FFmpegError
from av.stream import Discard, Disposition
from av.video.stream import VideoStream

from deixis.indexer.decoding.decode import DecodeError

MAX_FRAME_PIXELS = 80_000_000  # 8K has 33 million, and 12K just under this limit

_BUFFER_BYTES = 1 << 20  # each read from S3 is a request
# Playlists and scripts are demuxers too (hls, dash, concat), and FFmpeg chooses a demuxer by the content.
_WHITELISTS = {"format_whitelist": "avi,matroska,mov,mpegts", "protocol_whitelist": "none"}
_NOT_FOOTAGE = Disposition.attached_pic | Disposition.timed_thumbnails | Disposition.still_image


class FileReader:
    """A file as FFmpeg reads it: with no name, at a position of its own, and never closed.

    Demuxers take a failed read for the end of the file. The error is kept for `raise_read_error`, so that
    a lost connection is not mistaken for a truncated video.
    """

    def __init__(self, file: BinaryIO) -> None:
        self._file, self._position = file, 0
        self._error: BaseException | None = None
        self.size = file.seek(0, os.SEEK_END)

    def read(self, size: int) -> bytes:
        if self._error or self._position >= self.size:
            return b""
        try:
            self._file.seek(self._position)
            data = self._file.read(size)
        except BaseException as error:
            self._error = error
            return b""
        self._position += len(data)
        return data

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = max(0, offset + (0, self._position, self.size)[whence])
        return self._position

    def tell(self) -> int:
        return self._position

    def raise_read_error(self) -> None:
        if self._error:
            raise self._error


def open_video(reader: FileReader) -> tuple[InputContainer, VideoStream]:
    """Return the container at its start, and its main video stream. All other streams are switched off."""
    if not reader.size:
        raise DecodeError("the file is empty")
    # Opening a file decodes its first frames, so the limit must hold from here on.
    container = _open_container(reader, {"max_pixels": str(MAX_FRAME_PIXELS), "export_xmp": "1"})
    try:
        reader.raise_read_error()
        stream = _main_stream(container)
        if not _pixels(stream):
            _check_stated_size(reader)
    except BaseException:
        container.close()
        raise
    for other in container.streams:
        if other.index != stream.index:
            other.discard = Discard.all
    return container, stream


def _open_container(reader: FileReader, options: dict[str, str]) -> InputContainer:
    reader.seek(0)
    try:
        return av.open(
            reader,
            "r",
            container_options=_WHITELISTS,
            options=options,
            buffer_size=_BUFFER_BYTES,
            io_open=_refuse_other_file,
        )
    except FFmpegError as error:
        reader.raise_read_error()
        raise DecodeError("a damaged video, or not a video in a supported format") from error


def _check_stated_size(reader: FileReader) -> None:
    """Raise if the frames are too large. No decoder runs, since one that refuses a size forgets it."""
    position = reader.tell()
    with _open_container(reader, {"codec_whitelist": "none"}) as container:
        _main_stream(container)
    reader.seek(position)


def _main_stream(container: InputContainer) -> VideoStream:
    """Return the largest video stream, preferring those marked as the default. Cover art does not count."""
    streams = [stream for stream in container.streams.video if not stream.disposition & _NOT_FOOTAGE]
    if not streams:
        raise DecodeError("the file has no picture")
    streams = [stream for stream in streams if stream.codec_context is not None]
    if not streams:
        raise DecodeError("the video's codec is not supported")
    stream = max(streams, key=lambda each: (bool(each.disposition & Disposition.default), _pixels(each)))
    if _pixels(stream) > MAX_FRAME_PIXELS:
        size = f"{stream.codec_context.width} x {stream.codec_context.height}"
        raise DecodeError(f"a frame of {size} is over the limit of {MAX_FRAME_PIXELS // 10**6} megapixels")
    return stream


def _pixels(stream: VideoStream) -> int:
    return stream.codec_context.width * stream.codec_context.height


def _refuse_other_file(url: str, flags: int, options: dict[str, str]) -> NoReturn:
    raise DecodeError("the file only refers to other files")
