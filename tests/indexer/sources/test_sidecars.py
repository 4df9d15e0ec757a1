import pytest

from deixis.indexer.sources.sidecars import SidecarFinder

LONG = "Screenshot_20190704-183005_Some Very Long Application"


@pytest.mark.parametrize(
    ("photo", "own", "others"),
    [
        ("a.JPG", ["a.jpg.XMP", "A.xmp"], ["ab.xmp", "a.png.xmp"]),
        ("a.jpg", [], ["a.xmp", "a.cr2"]),
        ("a.cr2", ["a.xmp"], ["a.jpg"]),
        ("a.jpg", ["a.jpg.json"], ["a.jpg(1).json", "metadata.json"]),
        ("a.jpg", ["a.jpg.supplemental-metadata.json"], ["a.jpg.supplemental-metadata(1).json"]),
        ("a(1).jpg", ["a.jpg(1).json"], ["a.jpg.json"]),
        ("a(2).jpg", ["a.jpg.supplemental-metadata(2).json"], ["a.jpg.supplemental-metadata(1).json"]),
        ("a(1).jpg", ["a(1).jpg.json"], ["a.jpg.json"]),
        ("a(1).jpg", [], ["a.jpg.json"]),
        ("a-edited.jpg", ["a.jpg.json"], []),
        ("a-edited(1).jpg", ["a.jpg(1).json"], ["a.jpg.json"]),
        (f"{LONG[:35]}.jpg", [f"{LONG[:35]}.jpg.supple.json"], []),
        (f"{LONG[:41]}.jpg", [f"{LONG[:41]}.jpg..json"], []),
        (f"{LONG[:43]}.jpg", [f"{LONG[:43]}.jp.json"], []),
        (f"{LONG[:47]}.jpg", [f"{LONG[:46]}.json"], []),
        (f"{LONG[:47]}(1).jpg", [f"{LONG[:46]}(1).json"], [f"{LONG[:46]}.json"]),
    ],
)
def test_a_photo_gets_its_own_sidecars_and_no_others(photo, own, others):
    assert list(SidecarFinder(dict.fromkeys([photo, *own, *others], (1, 1))).of(photo).names) == own


def test_a_jpeg_gets_the_sidecars_of_the_raw_file_that_it_stands_for():
    finder = SidecarFinder(dict.fromkeys(["a.jpg", "a.cr2", "a.cr2.xmp", "a.xmp"], (1, 1)))
    assert finder.of("a.jpg", ["a.cr2"]).names == ("a.cr2.xmp", "a.xmp")
