import random
import struct
import subprocess
import sys
import zlib
from datetime import date
from io import BytesIO
from pathlib import Path

import numpy as np
import pytest
import skimage.data
import tifffile
from photofiles import dng, hidden_under_transparency, oriented, save
from PIL import Image, ImageCms
from PIL.ExifTags import IFD, Base

from deixis.indexer.decoding.decode import DecodeError, decode
from deixis.indexer.metadata.read import read_metadata

FORMATS = Path(__file__).parents[4] / "shared/data/formats"
LARGE = np.asarray(Image.fromarray(skimage.data.astronaut()[:384]).resize((704, 528)))
PHOTO = np.asarray(Image.fromarray(LARGE).resize((128, 96)))
GREY = np.asarray(Image.fromarray(PHOTO).convert("L"))
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:PIL")  # as outside pytest
needs_samples = pytest.mark.skipif(not FORMATS.is_dir(), reason="the sample files are not there")


def assert_shows(data, expected, tolerance=5):
    picture = decode(data, 768)
    assert (picture.height, picture.width) == expected.shape[:2]
    shown = np.asarray(Image.fromarray(picture.pixels).resize((picture.width, picture.height)))
    assert np.abs(shown.astype(int) - np.atleast_3d(expected)).mean() <= tolerance


def tiff(pixels, **options):
    tifffile.imwrite(file := BytesIO(), pixels, **options)
    return file.getvalue()


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "HEIF", "AVIF", "GIF", "BMP", "MPO"])
def test_every_format_shows_its_first_frame(kind):
    frames = (
        {} if kind in ("JPEG", "BMP") else {"save_all": True, "append_images": [Image.fromarray(255 - PHOTO)]}
    )
    assert_shows(save(PHOTO, kind, **frames), PHOTO)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "HEIF", "AVIF"])
def test_orientation_is_applied_once(kind, orientation):
    assert_shows(oriented(PHOTO, orientation, kind), PHOTO)
    if kind == "TIFF":  # compressed files go through libtiff instead
        assert_shows(oriented(PHOTO, orientation, kind, compression="tiff_lzw"), PHOTO)


@pytest.mark.parametrize("orientation", [1, 3, 6, 8])
def test_raw_is_read_through_its_preview_or_else_developed(orientation):
    with_preview = dng(255 - LARGE, preview=LARGE, orientation=orientation)
    assert_shows(with_preview, LARGE)
    for data in (
        dng(LARGE, orientation=orientation),
        dng(LARGE, preview=255 - PHOTO, orientation=orientation),
    ):
        assert_shows(data, LARGE, tolerance=20)
        assert captured(data) == captured(with_preview) == date(2015, 6, 7)


DEEP = GREY.astype(np.uint16)
SAME_PICTURE = {
    "16-bit PNG": lambda: (save(DEEP * 257, "PNG"), GREY),
    "16-bit scan": lambda: (tiff(DEEP * 257, extratags=[(Base.Make, "s", 0, "Nikon")]), GREY),
    "16-bit big-endian": lambda: (tiff(DEEP * 257, byteorder=">"), GREY),
    "16-bit white-is-zero": lambda: (tiff(65535 - DEEP * 257, photometric="miniswhite"), GREY),
    "12 bits in 16": lambda: (tiff(DEEP * 16), GREY),
    "16-bit colour": lambda: (tiff(PHOTO.astype(np.uint16) * 257), PHOTO),
    "float": lambda: (tiff(GREY.astype(np.float32) / 255), GREY),
    "CMYK JPEG": lambda: (save(Image.fromarray(PHOTO).convert("CMYK")), PHOTO),
    "CMYK TIFF": lambda: (save(Image.fromarray(PHOTO).convert("CMYK"), "TIFF"), PHOTO),
    "Lab": lambda: (save(Image.fromarray(PHOTO).convert("LAB"), "TIFF"), PHOTO),
    "palette": lambda: (save(Image.fromarray(PHOTO).quantize(), "PNG"), PHOTO),
    "transparency": lambda: hidden_under_transparency(PHOTO, rows=40),
    "grey and alpha": lambda: (save(np.dstack([0 * GREY, 255 - GREY]), "PNG"), GREY),
    "colour key": lambda: (save(0 * GREY, "GIF", transparency=0), 0 * GREY + 255),
    "progressive": lambda: (save(PHOTO, progressive=True), PHOTO),
}


@pytest.mark.parametrize("case", SAME_PICTURE)
def test_depth_and_colour_are_as_a_viewer_shows_them(case):
    assert_shows(*SAME_PICTURE[case]())


def test_an_icc_profile_is_obeyed():
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    red_and_blue_swapped = srgb.replace(b"rXYZ", b"swap").replace(b"bXYZ", b"rXYZ").replace(b"swap", b"bXYZ")
    assert_shows(save(PHOTO[..., ::-1], icc_profile=red_and_blue_swapped), PHOTO)


def with_segment(jpeg, marker, payload):
    return jpeg[:2] + struct.pack(">BBH", 0xFF, marker, len(payload) + 2) + payload + jpeg[2:]


def with_chunk(png, name, payload, damage=0):
    checksum = struct.pack(">I", zlib.crc32(name + payload) ^ damage)
    return png[:33] + struct.pack(">I", len(payload)) + name + payload + checksum + png[33:]


JUNK = {
    "JPEG EXIF": lambda: with_segment(save(PHOTO), 0xE1, b"Exif\0\0II*\0\xff\xff\xff\x7f junk"),
    "JPEG short JFIF": lambda: with_segment(oriented(PHOTO, 6), 0xE0, b"JFIF"),
    "JPEG short ICC": lambda: with_segment(oriented(PHOTO, 6), 0xE2, b"ICC_PROFILE\0"),
    "JPEG Photoshop": lambda: with_segment(oriented(PHOTO, 6), 0xED, b"Photoshop 3.0\x008BIM\4\4"),
    "JPEG MPF": lambda: with_segment(oriented(PHOTO, 6), 0xE2, b"MPF\0II*\0\x08\0\0\0junk"),
    "JPEG ICC": lambda: save(PHOTO, icc_profile=b"junk" * 100),
    "JPEG orientation 9": lambda: oriented(PHOTO, 1).replace(b"\0\3\0\0\0\1\0\1", b"\0\3\0\0\0\1\0\x09", 1),
    "PNG checksum": lambda: with_chunk(oriented(PHOTO, 6, "PNG"), b"tEXt", b"a\0b", damage=1),
    "PNG huge text": lambda: with_chunk(save(PHOTO, "PNG"), b"zTXt", b"a\0\0" + zlib.compress(bytes(10**7))),
    "PNG EXIF": lambda: with_chunk(save(PHOTO, "PNG"), b"eXIf", b"junk"),
    "WEBP EXIF": lambda: save(PHOTO, "WEBP", exif=b"junk" * 9),
    "AVIF EXIF": lambda: save(PHOTO, "AVIF", exif=dated("2001:02:03")).replace(b"MM\0*", b"junk"),
    "HEIF EXIF": lambda: oriented(PHOTO, 6, "HEIF").replace(b"MM\0*", b"junk"),
    "TIFF EXIF": lambda: with_tag(save(PHOTO, "TIFF", tiffinfo={65000: 10**9}), 65000, IFD.Exif),
    "TIFF interoperability": lambda: with_tag(save(PHOTO, "TIFF", tiffinfo={65000: 9}), 65000, IFD.Interop),
    "TIFF XMP": lambda: tiff(PHOTO, extratags=[(Base.XMLPacket, "H", 2, (1, 2))]),
}


def with_tag(data, old, new):
    return data.replace(struct.pack("<H", old), struct.pack("<H", new), 1)


def captured(data):
    time = read_metadata(data).time
    return time and time.date()


def dated(taken):
    exif = Image.Exif()
    exif[Base.DateTime] = "2020:12:31 10:00:00"
    exif.get_ifd(IFD.Exif)[Base.DateTimeOriginal] = taken
    return exif.tobytes()


@pytest.mark.parametrize("case", JUNK)
def test_junk_in_metadata_fails_no_photo(case):
    assert_shows(JUNK[case](), PHOTO)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "HEIF", "AVIF"])
def test_the_capture_date_is_the_shot_and_not_the_edit(kind):
    assert captured(save(PHOTO, kind, exif=dated("2001:02:03 23:59:59"))) == date(2001, 2, 3)


def test_the_capture_date_falls_back():
    unset, xmp = dated("0000:00:00 00:00:00"), b'<x photoshop:DateCreated="1969-07-20T20:17"/>'
    assert captured(save(PHOTO, exif=unset, xmp=xmp)) == date(1969, 7, 20)
    assert captured(save(PHOTO, exif=unset)) == date(2020, 12, 31)
    assert captured(save(PHOTO)) is None


@pytest.mark.parametrize(
    ("xmp", "day"),
    [
        (
            b'<x xmp:CreateDate="2022-03-03T10:00" exif:DateTimeOriginal="1975-06-02T10:00"/>',
            date(1975, 6, 2),
        ),
        (b'<x photoshop:DateCreated="2022-03-03" exif:DateTimeOriginal = "1975-06-02"/>', date(1975, 6, 2)),
        (
            b'<x xmp:CreateDate="2022-03-03"><photoshop:DateCreated>1975</photoshop:DateCreated>',
            date(1975, 1, 1),
        ),
        (b'<x xmp:CreateDate="2022-03-03"/>', date(2021, 1, 1)),
    ],
)
def test_the_day_of_the_shot_beats_that_of_the_scan(xmp, day):
    exif = Image.Exif()
    exif.get_ifd(IFD.Exif)[Base.DateTimeDigitized] = "2021:01:01 00:00:00"
    assert captured(save(PHOTO, exif=exif.tobytes(), xmp=xmp)) == day


# Published matrices from linear sRGB: to BT.2020 (ITU-R BT.2087), and to Display P3.
TO_PRIMARIES = {
    9: [[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]],
    12: [[0.8225, 0.1775, 0], [0.0332, 0.9668, 0], [0.0171, 0.0724, 0.9105]],
}
SRGB_CURVE, PQ, HLG = 13, 16, 18


def tagged(light, kind, primaries, transfer):
    """A file of linear sRGB light, in which 1 is 203 cd/m², encoded as its nclx box says."""
    light = light @ np.transpose(TO_PRIMARIES[primaries])
    if transfer == PQ:
        power = (light * 0.0203) ** (2610 / 16384)
        signal = ((3424 + 77216 * power) / (4096 + 76544 * power)) ** (2523 / 32)
    elif transfer == HLG:
        scene = 0.203 * light / (0.203 * light @ [0.2627, 0.678, 0.0593])[..., None] ** (1 / 6)
        bright = 0.17883277 * np.log(np.maximum(12 * scene, 1) - 0.28466892) + 0.55991073
        signal = np.where(scene <= 1 / 12, np.sqrt(3 * scene), bright)
    else:
        signal = 1.055 * light ** (1 / 2.4) - 0.055
    data = save(np.rint(255 * signal).astype(np.uint8), kind)
    start = data.index(b"colrnclx") + 8
    return data[:start] + struct.pack(">HH", primaries, transfer) + data[start + 4 :]


@pytest.mark.parametrize("kind", ["HEIF", "AVIF"])
@pytest.mark.parametrize(
    ("primaries", "transfer"), [(9, PQ), (9, HLG), (12, PQ), (9, SRGB_CURVE), (12, SRGB_CURVE)]
)
def test_nclx_colour_comes_out_as_srgb(kind, primaries, transfer):
    for colour in ((200, 30, 30), (60, 160, 90), (128, 128, 128), (240, 240, 240)):
        light = np.full((64, 64, 3), ((np.array(colour) / 255 + 0.055) / 1.055) ** 2.4)
        shown = decode(tagged(light, kind, primaries, transfer), 64).pixels
        assert shown.mean((0, 1)) == pytest.approx(colour, abs=8)


def test_hdr_highlights_keep_their_detail_and_the_rest_its_brightness():
    light = np.tile(np.repeat([0.216, 1, 2, 8], 32)[:, None], (64, 1, 3))
    grey, paper, cloud, sun = decode(tagged(light, "HEIF", 9, PQ), 128).pixels[32, 16::32, 1].tolist()
    assert grey == pytest.approx(128, abs=3)
    assert 220 < paper < cloud - 5 < sun - 10


@pytest.mark.parametrize("progressive", [False, True])
def test_a_slightly_truncated_jpeg_is_shown(progressive):
    data = oriented(LARGE, 6, progressive=progressive)
    assert_shows(data[: len(data) * 98 // 100], LARGE)


def with_size(data, marker, offset, layout, *size):
    at = data.index(marker) + offset
    return data[:at] + struct.pack(layout, *size) + data[at + struct.calcsize(layout) :]


REFUSED = {
    "the file is empty": lambda: b"",
    "not a photo": lambda: b"<html>404</html>",
    "over half of the picture is missing": lambda: save(LARGE)[:9000],
    "damaged or unsupported JPEG": lambda: save(PHOTO)[:100],
    "damaged or unsupported PNG file: image file is truncated": lambda: save(PHOTO, "PNG")[:9000],
    "damaged RAW": lambda: b"FUJIFILMCCD-RAW" + bytes(500),
    "is over the limit of 1000 megapixels": lambda: with_size(
        save(PHOTO), b"\xff\xc0", 5, ">HH", 50000, 60000
    ),
    "20000 x 15000 pixels is over the limit of 256": lambda: with_size(
        save(PHOTO, progressive=True), b"\xff\xc2", 5, ">HH", 15000, 20000
    ),
    "90000 x 9000 pixels is over the limit of 256": lambda: with_size(
        save(PHOTO, "BMP"), b"BM", 18, "<II", 90000, 9000
    ),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_refusal_names_its_cause(cause):
    with pytest.raises(DecodeError, match=cause):
        decode(REFUSED[cause](), 768)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "HEIF", "AVIF", "GIF"])
def test_random_damage_gives_a_picture_or_a_cause(kind):
    intact, seeded, refused = oriented(PHOTO[:64, :64], 6, kind), random.Random(kind), 0
    for _ in range(40):
        data = bytearray(intact)
        for _ in range(3):
            data[seeded.randrange(600)] = seeded.randrange(256)
        try:
            assert decode(bytes(data[: seeded.choice([None, 700])]), 64).pixels.shape[2] == 3
        except DecodeError:
            refused += 1
    assert refused


def test_pixels_are_little_more_than_was_asked_for():
    data = oriented(np.tile(LARGE, (1, 4, 1)), 6)
    picture = decode(data, 100)
    assert (picture.width, picture.height) == (2816, 528)
    assert all(100 <= length <= 200 for length in picture.pixels.shape[:2])
    assert decode(data, 352, fit=True).pixels.shape == (66, 352, 3)
    assert decode(save(PHOTO), 352, fit=True).pixels.shape == PHOTO.shape


def test_a_jpeg_is_decoded_at_a_scale_that_falls_just_short():
    assert decode(save(LARGE), 135).pixels.shape == (132, 176, 3)
    assert decode(save(LARGE), 140).pixels.shape == (264, 176, 3)
    assert decode(save(LARGE), 180, fit=True).pixels.shape == (135, 180, 3)


def test_a_200_megapixel_panorama_is_never_held_whole(tmp_path):
    # With a restart marker after each row of blocks, rows can be repeated without being encoded again.
    band = np.zeros((16, 40000, 3), np.uint8)
    band[:, 20000:] = 255
    head, marker, scan = save(band, restart_marker_rows=1).partition(b"\xff\xda")
    rows = b"".join(scan[12:-2] + bytes([0xFF, 0xD0 + row % 8]) for row in range(312)) + scan[12:]
    (tmp_path / "wide.jpg").write_bytes(
        with_size(head, b"\xff\xc0", 5, ">H", 313 * 16) + marker + scan[:12] + rows
    )
    script = """
import pathlib, resource, sys, psutil
from deixis.indexer.decoding.decode import decode
limit = psutil.Process().memory_info().vms + 200 * 2**20
resource.setrlimit(resource.RLIMIT_AS, (limit, resource.RLIM_INFINITY))
picture = decode(pathlib.Path(sys.argv[1]).read_bytes(), 768)
print(picture.width, picture.height, picture.pixels[-1, 0, 0], picture.pixels[-1, -1, 0])
"""
    output = subprocess.check_output([sys.executable, "-c", script, tmp_path / "wide.jpg"], text=True)
    assert output.split() == ["40000", "5008", "0", "255"]


@needs_samples
def test_every_sample_file_decodes():
    files = [path for path in FORMATS.rglob("*.*") if path.is_file()]
    assert len(files) > 200
    for path in files:
        picture = decode(path.read_bytes(), 64, fit=True)
        assert picture.pixels.shape[0] / picture.pixels.shape[1] == pytest.approx(
            picture.height / picture.width, 0.05
        )


@needs_samples
@pytest.mark.parametrize("pattern", ["*/Landscape_?.jpg", "*/hopper_orientation_?.webp", "*/rot?mir?.avif"])
def test_samples_in_every_orientation_look_alike(pattern):
    first, *others = (
        decode(path.read_bytes(), 64, fit=True).pixels.astype(int) for path in FORMATS.glob(pattern)
    )
    assert len(others) >= 6
    assert all(np.abs(first - other).mean() < 4 for other in others)
