"""Every kind of file gives the frames that a player shows, at the times that it shows them."""

import subprocess
import sys
from fractions import Fraction
from io import BytesIO

import av
import numpy as np
import pyarrow
import pytest
from av.video.reformatter import ColorRange, Colorspace
from photofiles import STORED_AS
from PIL import Image
from videofiles import error, film, moments_of, scene, shots, video

from deixis.indexer.video.clip import Clip

SCENES = [scene(seed) for seed in range(4)]
OPEN_GOP = {"x264-params": "open-gop=1:scenecut=0:b-adapt=0", "g": "30"}


def only_picture(data, side=1000, **options):
    with Clip(BytesIO(data)) as clip:
        picture = clip.picture(0, side, **options)
        assert clip.size == (picture.width, picture.height)
    return picture


@pytest.mark.parametrize(
    ("extension", "codec", "options"),
    [
        ("mp4", "h264", {}),
        ("mp4", "h264", {"encoder": OPEN_GOP}),
        ("mp4", "h264", {"muxer": {"movflags": "frag_keyframe+empty_moov"}}),
        ("mp4", "h264", {"cover": True}),
        ("mp4", "av1", {}),
        ("m4v", "h264", {"muxer": {}}),
        ("3gp", "mpeg4", {}),
        ("mov", "hevc", {}),
        ("mkv", "h264", {"muxer": {"output_ts_offset": "100"}}),
        ("mkv", "hevc", {"pix_fmt": "yuv420p10le"}),
        ("webm", "vp9", {}),
        ("webm", "vp9", {"muxer": {"live": "1"}}),  # as browsers record it, with no duration and no index
        ("webm", "av1", {}),
        ("avi", "h264", {}),
        ("avi", "mpeg4", {}),
        ("avi", "mjpeg", {"pix_fmt": "yuvj420p"}),
        ("mts", "h264", {"muxer": {"output_ts_offset": "5000"}, "encoder": OPEN_GOP}),
        ("mts", "h264", {"muxer": {"output_ts_offset": "95440"}}),  # the 33-bit clock wraps in the film
        ("m2ts", "hevc", {}),
    ],
    ids=str,
)
def test_each_shot_has_one_moment_that_can_be_read_again(extension, codec, options):
    data = film(SCENES, 2, extension, codec, rate=25, **options)
    moments = moments_of(data, span=3.3)
    assert [moment.time for moment in moments] == pytest.approx([0.1, 2.1, 4.1, 6.1], abs=0.15)
    with Clip(BytesIO(data)) as clip:
        assert clip.duration == pytest.approx(8, abs=0.15) and clip.size == (160, 120)
        for moment, pixels in reversed([*zip(moments, SCENES, strict=True)]):
            assert error(moment.picture, pixels) < 6
            assert np.array_equal(clip.picture(moment.time, 160).pixels, moment.picture.pixels)


@pytest.mark.parametrize(("extension", "codec"), [("mp4", "h264"), ("mts", "hevc"), ("avi", "mpeg4")])
def test_the_moments_of_a_moving_picture_are_read_again_exactly(extension, codec):
    wide = scene(1, (640, 120))
    data = video([wide[:, 3 * x : 3 * x + 160] for x in range(150)], extension, codec, rate=30)
    moments = moments_of(data, span=1.7)
    assert len(moments) >= 3
    with Clip(BytesIO(data), threads=2) as clip:
        for moment in moments:
            stored_time = float(np.float32(moment.time))
            assert np.array_equal(clip.picture(stored_time, 160).pixels, moment.picture.pixels)


@pytest.mark.parametrize("extension", ["mp4", "mkv"])
@pytest.mark.parametrize("span", [None, 7])
def test_a_variable_frame_rate_keeps_its_times(extension, span):
    """A screen recording has no frames while nothing moves, and a slide show has one for each slide."""
    frames, times = [SCENES[0], SCENES[1], SCENES[1], SCENES[2], SCENES[3]], [0, 5.03, 5.07, 20.5, 21.5]
    moments = moments_of(video([*frames, SCENES[3]], extension, times=[*times, 23]), span)
    assert [moment.time for moment in moments] == [0, 5.07, 20.5, 21.5]


@pytest.mark.parametrize(
    ("orientation", "degrees", "mirror"),
    [
        (2, 0, True),
        (3, 180, False),
        (4, 180, True),
        (5, -90, True),
        (6, -90, False),
        (7, 90, True),
        (8, 90, False),
    ],
)
def test_rotated_and_mirrored_videos_are_upright(orientation, degrees, mirror):
    stored = STORED_AS[orientation](SCENES[0])
    data = video([stored], prepare=lambda stream: stream.set_display_rotation(degrees, hflip=mirror))
    assert error(only_picture(data), SCENES[0]) < 6


@pytest.mark.parametrize("extension", ["mov", "mkv", "mts"])
def test_wide_pixels_are_made_square(extension):
    stored = np.asarray(Image.fromarray(SCENES[0]).resize((120, 120)))
    data = video([stored] * 5, extension, sample_aspect_ratio=Fraction(4, 3))
    assert error(only_picture(data), SCENES[0]) < 6
    assert only_picture(data, 80, fit=True).pixels.shape == (60, 80, 3)
    assert only_picture(data, 80).pixels.shape == (80, 80, 3)


def test_an_interlaced_frame_shows_no_combs():
    woven = np.repeat(SCENES[0][..., :1], 3, 2)
    top_field = woven.copy()
    woven[1::2] = np.roll(woven, 20, 1)[1::2]
    data = video([woven] * 5, "mts", encoder={"x264-params": "tff=1"})
    assert error(only_picture(data), top_field) < 6


@pytest.mark.parametrize(
    ("size", "matrix", "stated", "levels"),
    [
        ((64, 64), Colorspace.ITU709, 1, ColorRange.MPEG),
        ((64, 64), Colorspace.ITU709, 1, ColorRange.JPEG),
        ((64, 64), Colorspace.BT2020, 9, ColorRange.MPEG),
        ((64, 64), Colorspace.ITU601, 2, ColorRange.MPEG),  # 2 states nothing, and the size decides
        ((64, 64), Colorspace.ITU601, 11, ColorRange.MPEG),  # FFmpeg cannot apply these two
        ((64, 64), Colorspace.BT2020, 10, ColorRange.MPEG),
        ((1280, 720), Colorspace.ITU709, 2, ColorRange.MPEG),
        ((1280, 720), Colorspace.ITU601, 6, ColorRange.MPEG),
    ],
)
def test_the_colour_matrix_and_range_are_obeyed(size, matrix, stated, levels):
    colour = np.full((size[1], size[0], 3), (30, 200, 60), np.uint8)
    frame = av.VideoFrame.from_ndarray(colour).reformat(
        format="yuv420p", dst_colorspace=matrix, dst_color_range=levels
    )
    frame.colorspace = stated
    assert error(only_picture(video([frame], colorspace=stated, color_range=levels), 2000), colour) < 1.5


@pytest.mark.parametrize(("transfer", "grey_card"), [(16, 0.38), (18, 0.38)], ids=["PQ", "HLG"])
def test_hdr_is_tone_mapped(transfer, grey_card):
    """ITU-R BT.2408 puts an 18% grey card at 38% of either signal, which is 26 of paper white's 203 cd/m²."""
    signal = np.full((64, 64, 3), round(255 * grey_card), np.uint8)
    signal[:, 32:] = (110, 70, 70)
    frame = av.VideoFrame.from_ndarray(signal).reformat(
        format="yuv420p10le", dst_colorspace=Colorspace.BT2020
    )
    frame.color_primaries, frame.color_trc = 9, transfer
    colour = {"colorspace": 9, "color_primaries": 9, "color_trc": transfer}
    pixels = only_picture(video([frame], "mov", "hevc", pix_fmt="yuv420p10le", **colour)).pixels.astype(int)
    assert pixels[32, 8] == pytest.approx([100] * 3, abs=3)
    red, green, _ = pixels[32, 56]
    assert red - green > 55  # BT.2020's red lies far outside sRGB's, and the signal differs by only 40


def test_a_span_reads_only_its_part_of_the_file(tmp_path):
    class Counted(BytesIO):
        total = 0

        def read(self, size=-1):
            assert 0 <= size <= 2**21
            self.total += len(data := super().read(size))
            return data

    noise = np.random.default_rng(0).integers(0, 256, (240, 320, 3), np.uint8)
    file = Counted(data := video(shots([noise], 40), "mov", "mjpeg", pix_fmt="yuvj420p"))
    with Clip(file) as clip:
        assert list(clip.moments(30, 31, 64)) == []
    assert file.total < len(data) / 3 and not file.closed


def test_the_files_of_s3_can_be_read():
    with Clip(pyarrow.BufferReader(film(SCENES))) as clip:
        assert [moment.time for moment in clip.moments(3, 8, 64)] == [4, 6]


def test_scanning_for_videos_does_not_import_pyav():
    code = "import sys; from deixis.indexer.video import formats, live_photos; "
    code += "print(formats.available(), 'av' in sys.modules)"
    assert (
        subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "True False\n"
    )
