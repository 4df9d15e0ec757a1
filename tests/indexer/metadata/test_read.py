"""Reading metadata from a file's bytes and its sidecars."""

import json
import random
from pathlib import Path

import numpy as np
import pytest
from photofiles import STORED_AS, dng, oriented, save
from PIL import Image, PngImagePlugin
from PIL.ExifTags import IFD, Base
from tagging import exiftool, needs_exiftool, region, takeout, write_tags, xmp

from deixis.indexer.decoding.decode import decode
from deixis.indexer.metadata.fields import Metadata
from deixis.indexer.metadata.places import Place, locate, with_place
from deixis.indexer.metadata.read import read_metadata

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:PIL")  # as `decode` has it outside pytest

MEDIA = Path(__file__).parents[4] / "shared/data/media"
PIXELS = np.random.default_rng(0).integers(0, 256, (64, 96, 3), np.uint8)
KINDS = {"jpg": "JPEG", "png": "PNG", "webp": "WEBP", "tif": "TIFF", "heic": "HEIF", "avif": "AVIF"}


def put(folder, extension, *tags):
    path = folder / f"photo.{extension}"
    path.write_bytes(dng(PIXELS) if extension == "dng" else save(PIXELS, KINDS[extension]))
    write_tags(path, *tags)
    return path


def shot_at(time):
    exif = Image.Exif()
    exif[Base.Model] = "One"
    exif.get_ifd(IFD.Exif)[Base.DateTimeOriginal] = time
    return exif.tobytes()


@needs_exiftool
@pytest.mark.parametrize("extension", [*KINDS, "dng"])
def test_every_field_is_read_from_every_format(tmp_path, extension):
    path = put(
        tmp_path,
        extension,
        *("-EXIF:Make=NIKON CORPORATION", "-EXIF:Model=NIKON D500", "-EXIF:ImageDescription=Café 夏"),
        *("-EXIF:DateTimeOriginal=2019:07:04 18:30:05", "-GPS:GPSLatitude=38.5", "-GPSLatitudeRef=S"),
        *("-GPS:GPSLongitude=9.25", "-GPSLongitudeRef=W", "-XMP:Rating=4", "-XMP:Title=Tea"),
        *("-XMP:Subject=São João", "-XMP:HierarchicalSubject=Animals|Dogs", "-XMP:TagsList=Trips/2019"),
        *("-XMP:PersonInImage=Maria", "-XMP:City=Lisboa", "-XMP-iptcCore:Location=Alfama"),
        "-HierarchicalKeywords={Keyword=Food,Children=[{Keyword=Cake}]}",
    )
    assert read_metadata(path.read_bytes()) == Metadata(
        *("2019-07-04T18:30:05", "Tea", "Café 夏", ("São João", "Animals|Dogs", "Trips|2019", "Food|Cake")),
        *(("Maria",), (), 4, "NIKON D500", -38.5, -9.25, "Lisboa", None, None, ("Alfama",)),
    )


@needs_exiftool
@pytest.mark.parametrize("extension", ["jpg", "tif", "dng"])
@pytest.mark.parametrize("charset", ["UTF8", "Latin"])
def test_iptc_alone(tmp_path, extension, charset):
    tags = [
        "-IPTC:Keywords=Zürich",
        "-IPTC:Keywords=lake",
        "-IPTC:ObjectName=Été",
        "-IPTC:DateCreated=1999:01:02",
    ]
    path = put(tmp_path, extension, "-charset", f"iptc={charset}", *tags, "-IPTC:TimeCreated=03:04:05+01:00")
    found = read_metadata(path.read_bytes())
    assert (found.keywords, found.title, found.taken) == (("Zürich", "lake"), "Été", "1999-01-02T03:04:05")


@needs_exiftool
def test_xmp_beats_iptc_until_iptc_is_edited_alone(tmp_path):
    path = put(tmp_path, "jpg", "-IPTC:Keywords=old", "-XMP:Subject=xmp", "-Photoshop:IPTCDigest=new")
    assert read_metadata(path.read_bytes()).keywords == ("xmp",)
    write_tags(path, "-IPTC:Keywords=edited")
    assert read_metadata(path.read_bytes()).keywords == ("edited",)


def test_a_sidecar_beats_the_file_field_by_field():
    data = save(PIXELS, exif=shot_at("2001:02:03 04:05:06"), xmp=xmp(["inside"], xmp_Rating=2))
    found = read_metadata(data, {"a.xmp": xmp(["beside"], xmp_CreateDate="2020-01-01")})
    assert (found.keywords, found.rating, found.taken) == (("beside",), 2, "2001-02-03T04:05:06")
    corrected = xmp(
        exif_DateTimeOriginal="1999-12-31T23:00+09:00",
        exif_GPSLatitude="38,30.0N",
        exif_GPSLongitude="9,15,0W",
    )
    found = read_metadata(data, {"a.XMP": corrected.decode().encode("utf-16")})
    assert (found.taken, found.latitude, found.longitude) == ("1999-12-31T23:00:00", 38.5, -9.25)


def test_takeouts_time_in_utc_gives_way_to_the_cameras_unless_it_was_corrected():
    data = save(PIXELS, exif=shot_at("2003:08:12 23:37:14"), xmp=xmp(people=["Ana"]))
    about = {"description": "Hi", "people": [{"name": "Bo"}], "geoData": {"latitude": 0.0, "longitude": 0.0}}
    found = read_metadata(data, {"a.json": takeout(1060699034, title="a.jpg", **about)})
    assert found == Metadata("2003-08-12T23:37:14", caption="Hi", people=("Ana", "Bo"), camera="One")
    assert read_metadata(data, {"a.json": takeout(-86400)}).taken == "1969-12-31T00:00:00"


def stored_box(orientation):
    """The left, top, width and height, in the stored pixels, of the upright box (0.1, 0.2, 0.4, 0.8)."""
    upright = np.zeros((10, 10), bool)
    upright[2:8, 1:4] = True
    rows, columns = np.nonzero(STORED_AS[orientation](upright))
    return columns.min() / 10, rows.min() / 10, (np.ptp(columns) + 1) / 10, (np.ptp(rows) + 1) / 10


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "HEIF", "AVIF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_region_turns_with_its_photo(kind, orientation):
    x, y, w, h = stored_box(orientation)
    sidecar = xmp(extra=region("Maria", x + w / 2, y + h / 2, w, h))
    found = read_metadata(oriented(PIXELS, orientation, kind), {"a.xmp": sidecar})
    assert (found.people, found.regions[0].box) == (("Maria",), (0.1, 0.2, 0.4, 0.8))


@needs_exiftool
def test_microsofts_regions_and_regions_measured_on_the_upright_photo(tmp_path):
    (path := tmp_path / "turned.jpg").write_bytes(oriented(PIXELS, 6))
    rectangle = "|, ".join(map(str, stored_box(6)))
    write_tags(path, f"-RegionInfoMP={{Regions=[{{PersonDisplayName=Bo,Rectangle={rectangle}}}]}}")
    assert [(one.name, one.box) for one in read_metadata(path.read_bytes()).regions] == [
        ("Bo", (0.1, 0.2, 0.4, 0.8))
    ]
    frame, area = "AppliedToDimensions={W=96,H=64,Unit=pixel}", "Area={X=0.25,Y=0.5,W=0.3,H=0.6}"
    write_tags(path, "-RegionInfoMP=", f"-RegionInfo={{{frame},RegionList=[{{Name=Ana,{area}}}]}}")
    assert read_metadata(path.read_bytes()).regions[0].box == (0.1, 0.2, 0.4, 0.8)


@needs_exiftool
def test_xmp_that_spans_several_jpeg_segments(tmp_path):
    path = put(tmp_path, "jpg", *(f"-XMP:Subject={number:0200}" for number in range(500)))
    assert len(read_metadata(path.read_bytes()).keywords) == 500


def test_raw_containers_that_are_not_plain_tiff():
    exif = shot_at("2001:02:03 04:05:06")
    tiff = exif.removeprefix(b"Exif\0\0")
    files = {
        "ORF": b"MMOR" + tiff[4:],
        "RAF": b"FUJIFILMCCD-RAW".ljust(84) + (88).to_bytes(4) + save(PIXELS, exif=exif),
        "MRW": b"\0MRM\0\0\0\0\0TTW\0\0\0\0" + tiff,
        "CR3": b"\0\0\0\x0cftypcrx \0\0\0\0CMT1" + tiff,
    }
    expected = Metadata("2001-02-03T04:05:06", camera="One")
    assert {kind: read_metadata(data) for kind, data in files.items()} == dict.fromkeys(files, expected)


LAUGHS = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(12))
BAD = {
    "entities": f'<!DOCTYPE x [<!ENTITY e0 "ha">{LAUGHS}]>'.encode() + xmp(["&e12;"]),
    "cut short": xmp(["one"])[:-30],
    "huge": xmp(["x" * (5 << 20)]),
    "deep": b"<a>" * 100_000 + b"</a>" * 100_000,
    "deep JSON": b"[" * 100_000,
    "wrong types": b'{"photoTakenTime": {"timestamp": 1e999}, "people": [1, {"name": []}], "geoData": 3}',
    "wrong values": xmp(
        xmp_Rating="nan", exif_GPSLatitude="inf", exif_GPSLongitude="1", xmp_CreateDate="0000"
    ),
    "unknown encoding": b'<?xml version="1.0" encoding="x"?><a/>',
}


@pytest.mark.parametrize("case", BAD)
def test_bad_metadata_costs_only_itself(case):
    exif, expected = shot_at("2001:02:03 04:05:06"), Metadata("2001-02-03T04:05:06", camera="One")
    assert read_metadata(save(PIXELS, exif=exif), {"a.xmp": BAD[case], "a.json": BAD[case]}) == expected
    (text := PngImagePlugin.PngInfo()).add_itxt("XML:com.adobe.xmp", BAD[case].decode(), zip=True)
    data = save(PIXELS, "PNG", exif=exif, pnginfo=text)
    assert read_metadata(data) == expected and decode(data, 32).width == 96


@pytest.mark.parametrize("kind", ["JPEG", "WEBP", "PNG"])
def test_damage_anywhere_raises_nothing(kind):
    whole = save(
        PIXELS[:8, :8],
        kind,
        exif=shot_at("2001:02:03 04:05:06"),
        xmp=xmp(["a"], extra=region("B", *[0.5] * 4)),
    )
    chance = random.Random(0)
    for _ in range(500):
        data = bytearray(whole)
        data[chance.randrange(len(data))] = chance.randrange(256)
        found = read_metadata(bytes(data))
        assert Metadata.from_json(found.to_json()) == found


@pytest.mark.parametrize(
    ("position", "place"),
    [
        ((38.7139, -9.1334), ("Lisbon", "Lisbon", "Portugal")),
        ((48.8584, 2.2945), ("Paris", "Île-de-France", "France")),
        ((40.758, -73.9855), ("New York City", "New York", "United States")),
        ((37.871, -122.2568), ("Berkeley", "California", "United States")),
        ((37.5665, 126.978), ("Seoul", "Seoul", "South Korea")),
        ((30.0, -40.0), Place()[:3]),
    ],
)
def test_a_position_gives_its_city_and_not_only_its_district(position, place):
    assert locate(*position)[:3] == place


def test_a_written_place_keeps_its_field_and_the_positions_is_added():
    found = with_place(Metadata(latitude=38.7139, longitude=-9.1334, town="Lisboa"))
    assert (found.town, found.country) == ("Lisboa", "Portugal") and "Lisbon" in found.places


@needs_exiftool
@pytest.mark.skipif(not MEDIA.is_dir(), reason="needs the sample files")
def test_real_files_give_what_exiftool_reads():
    tags = (
        "MWG:Keywords MWG:Description MWG:Rating MWG:DateTimeOriginal MWG:CreateDate MWG:ModifyDate MWG:City"
    )
    tags += " MWG:State MWG:Country Title Model RegionName Composite:GPSLatitude Composite:GPSLongitude"
    listed = exiftool(
        "-use", "MWG", "-j", "-n", "--ext", "mp4", "--ext", "mov", *(f"-{t}" for t in tags.split()), MEDIA
    )
    for theirs in json.loads(listed, parse_int=str):
        theirs = {name: value for name, value in theirs.items() if str(value).strip()}
        ours, keywords = read_metadata(Path(theirs["SourceFile"]).read_bytes()), theirs.get("Keywords", [])
        time = theirs.get("DateTimeOriginal") or theirs.get("CreateDate") or theirs["ModifyDate"]
        assert ours.time.strftime("%Y:%m:%d %H:%M:%S") == time[:19]
        assert list(ours.keywords) == (keywords if isinstance(keywords, list) else [keywords])
        texts = ours.title, ours.caption, ours.town, ours.region, ours.country, *(ours.people or [None])
        assert texts == tuple(
            map(theirs.get, ("Title", "Description", "City", "State", "Country", "RegionName"))
        )
        assert str(ours.rating) == str(theirs.get("Rating")) and ours.camera.endswith(theirs["Model"])
        assert (ours.latitude, ours.longitude) == pytest.approx(
            (theirs.get("GPSLatitude"), theirs.get("GPSLongitude"))
        )
