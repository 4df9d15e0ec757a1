"""A bad file gives what it has or a plain cause, and never makes FFmpeg open anything else."""

import socket
import struct
from io import BytesIO

import av
import numpy as np
import pytest
from photofiles import save
from videofiles import RATE, error, film, moments_of, scene, shots, sound_only, video

from deixis.indexer.decoding.decode import DecodeError
from deixis.indexer.video.clip import Clip

SCENES = [scene(seed) for seed in range(6)]


def keyframe_positions(data):
    with av.open(BytesIO(data)) as container:
        return [packet.pos for packet in container.demux(video=0) if packet.is_keyframe]


def scenes_shown(moments):
    """Each moment's scene. A frame that is partly damaged matches none, and fails."""
    errors = [[error(moment.picture, pixels) for pixels in SCENES] for moment in moments]
    assert all(min(row) < 6 for row in errors)
    return [int(np.argmin(row)) for row in errors]


@pytest.mark.parametrize("extension", ["mp4", "mkv", "webm", "avi", "mts"])
def test_a_truncated_video_gives_the_moments_that_it_has(extension):
    data = film(SCENES, 2, extension)
    cut = data[: keyframe_positions(data)[3] + 1500]
    assert scenes_shown(moments_of(cut, span=2.5)) == [0, 1, 2]
    with Clip(BytesIO(cut)) as clip:
        assert list(clip.moments(10, 12, 64)) == []


@pytest.mark.parametrize("extension", ["mp4", "mkv", "mts"])
def test_damage_in_the_middle_costs_only_its_own_shot(extension):
    data = bytearray(film(SCENES, 2, extension))
    start = keyframe_positions(data)[2] + 1000
    data[start : start + 600] = bytes(600)
    assert scenes_shown(moments_of(bytes(data), span=5)) == [0, 1, 3, 4, 5]


def zeroed_frames():
    data = film(SCENES[:1])
    return data[: keyframe_positions(data)[0]].ljust(len(data), b"\0")


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (bytes, "the file is empty"),
        (lambda: b"not a video\n" * 100, "not a video in a supported format"),
        (lambda: save(SCENES[0]), "not a video in a supported format"),
        (lambda: film(SCENES, muxer={})[:-3000], "a damaged video"),  # its index was at the end
        (zeroed_frames, "no frame can be decoded"),
        (sound_only, "the file has no picture"),
        (lambda: video(SCENES[:2], "mkv", times=[0, 49 * 3600]), "49.0 hours is over the limit of 48 hours"),
    ],
)
def test_what_cannot_be_shown_is_refused_with_its_cause(make, cause):
    with pytest.raises(DecodeError, match=cause):
        Clip(BytesIO(make()))


def test_a_video_that_hides_its_length_is_held_to_the_limit():
    data = video(SCENES[:2], "webm", times=[0, 49 * 3600], muxer={"live": "1"})
    with pytest.raises(DecodeError, match="over the limit of 48 hours"):
        moments_of(data)


def test_a_huge_frame_is_refused():
    data = video(SCENES[:1], "avi", "mjpeg", pix_fmt="yuvj420p")
    for layout, size in ((">HH", (120, 160)), ("<II", (160, 120))):  # in the JPEG, and in the AVI header
        data = data.replace(struct.pack(layout, *size), struct.pack(layout, 16000, 16000))
    with pytest.raises(DecodeError, match="16000 x 16000 is over the limit of 80 megapixels"):
        Clip(BytesIO(data))


@pytest.mark.parametrize("extension", ["mp4", "webm", "avi", "mts"])
def test_random_damage_raises_nothing_else(extension):
    data, random, opened = film(SCENES[:2], 1, extension), np.random.default_rng(0), 0
    for _ in range(12):
        damaged = np.frombuffer(data, np.uint8).copy()
        damaged[random.integers(0, len(data), 12)] = random.integers(0, 256, 12)
        try:
            opened += bool(moments_of(damaged.tobytes()))
        except DecodeError as refusal:
            assert str(refusal)
    assert opened


@pytest.mark.parametrize("reads", [0, 1])
def test_a_failed_read_is_not_taken_for_the_end_of_the_video(reads):
    class Dropped(BytesIO):
        left = reads

        def read(self, size=-1):
            self.left -= 1
            if self.left < 0:
                raise ConnectionResetError
            return super().read(size)

    with pytest.raises(ConnectionResetError), Clip(Dropped(film(SCENES))) as clip:
        list(clip.moments(0, 12, 64))


def reference_movie(target):
    """A MOV file that holds no frames, and an alias to the file in the same folder that does."""
    data = target.read_bytes()
    path = b"/" + target.name.encode()
    path += b"\0" * (len(path) % 2)
    alias = bytes(4 + 130) + struct.pack(">hh16xhh", 1, 1, 2, len(path)) + path + struct.pack(">hh", -1, 0)
    entry = struct.pack(">I4s", 8 + len(alias), b"alis") + alias
    header = bytearray(data[data.rindex(b"moov") - 4 :])
    own_entry = header.index(b"dref") + 12
    header[own_entry : own_entry + 12] = entry
    for box in (b"moov", b"trak", b"mdia", b"minf", b"dinf", b"dref"):
        at = header.index(box) - 4
        header[at : at + 4] = (int.from_bytes(header[at : at + 4]) + len(entry) - 12).to_bytes(4)
    return data[: int.from_bytes(data[:4])] + header


@pytest.mark.parametrize("kind", ["concat", "hls", "alias"])
def test_no_other_file_is_opened(kind, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "private.ts").write_bytes(film(SCENES[:1], 2, "mts", muxer={"mpegts_m2ts_mode": "0"}))
    (tmp_path / "private.mov").write_bytes(film(SCENES[:1], 2, "mov", muxer={}))
    path = tmp_path / ("holiday.m3u8" if kind == "hls" else "holiday.mov")
    path.write_bytes(
        {
            "concat": b"ffconcat version 1.0\nfile private.mov\n",
            "hls": playlist("private.ts"),
            "alias": reference_movie(tmp_path / "private.mov"),
        }[kind]
    )
    with av.open(path, container_options={"enable_drefs": "1"} if kind == "alias" else {}) as unguarded:
        assert next(unguarded.decode(video=0)).width == 160
    with path.open("rb") as file, pytest.raises(DecodeError):
        Clip(file)


def playlist(address):
    return f"#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:2,\n{address}\n#EXT-X-ENDLIST\n".encode()


@pytest.mark.parametrize("script", [playlist, lambda url: f"ffconcat version 1.0\nfile {url}\n".encode()])
def test_no_address_is_opened(script, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        path = tmp_path / "holiday.m3u8"
        path.write_bytes(script(f"http://127.0.0.1:{listener.getsockname()[1]}/part.ts"))
        with path.open("rb") as file, pytest.raises(DecodeError, match="not a video in a supported format"):
            Clip(file)
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


def recording(scenes, clock):
    """An MTS file whose clock starts at these seconds."""
    frames = shots(scenes)
    return video(frames, "mts", times=[clock + number / RATE for number in range(len(frames))])


@pytest.mark.parametrize("clocks", [(10, 16), (2**33 / 90_000 - 5, 2**33 / 90_000 + 1)], ids=["on", "wraps"])
def test_joined_parts_whose_clock_runs_on_give_every_shot(clocks):
    data = recording(SCENES[:3], clocks[0]) + recording(SCENES[3:], clocks[1])
    with Clip(BytesIO(data)) as clip:
        clip.check_clock()
    assert scenes_shown(moments_of(data, span=5)) == [*range(6)]


def test_one_damaged_time_is_not_taken_for_another_recording():
    data = bytearray(film(SCENES[:3], 2, "mts"))
    header = data.index(b"\0\0\1\xe0", keyframe_positions(data)[1])
    data[header + 15] ^= 1  # adds 46 seconds to its time of decoding
    with Clip(BytesIO(data)) as clip:
        clip.check_clock()
    with av.open(BytesIO(data)) as container:
        assert max(packet.dts or 0 for packet in container.demux(video=0)) > 40 * 90_000
