"""`deixis search`: its ways to ask, and all that it prints and writes."""

import base64
import json
import os
import re
import shutil
import subprocess
from html.parser import HTMLParser
from io import BytesIO
from pathlib import Path
from urllib.parse import unquote_to_bytes

import numpy as np
import pytest
from gallery import FLAG, HELMET, MARKUP, fractions, overlap
from PIL import Image, ImageColor
from typer.testing import CliRunner

from deixis.cli.app import app
from deixis.cli.output.drawing import SIDE, copy_path, draw_boxes
from deixis.cli.output.palette import colour
from deixis.cli.output.results import print_table
from deixis.errors import UsageError
from deixis.indexer.decoding.decode import decode
from deixis.query.hit import FragmentMatch, Hit, Match

ALL = ("--min-score", 0)
QUERY = "a helmet right of a flag"


@pytest.fixture
def search(gallery):
    """The command in this process, which spares each test Python's start."""

    def run(*arguments, index=gallery.index, env=None):
        arguments = ["search", "--index", index, *arguments]
        done = CliRunner().invoke(app, list(map(str, arguments)), env=env, catch_exceptions=False)
        assert done.exit_code == 0, done.stderr
        return done

    return run


@pytest.fixture
def hits(search):
    def run(*arguments):
        return list(map(json.loads, search(*arguments, "--format", "jsonl").stdout.splitlines()))

    return run


def paths(hits):
    return [Path(hit["path"]) for hit in hits]


def test_one_command_goes_from_a_folder_to_an_answer(deixis, gallery, tmp_path):
    done = deixis("search", "a flag", "--photos", gallery.upright, "--index", tmp_path, "--format", "paths")
    assert done.stdout == f"{gallery.upright}\n"
    assert "1 added" in done.stderr


def test_json_lines_have_boxes_on_the_upright_photo(hits, gallery):
    found = hits(QUERY, "-k", 2, *ALL)
    assert set(paths(found)) == {gallery.upright, gallery.turned}
    for rank, hit in enumerate(found, 1):
        helmet, flag = (fractions(match["box"], hit) for match in hit["matches"])
        assert (hit["rank"], hit["width"], hit["height"]) == (rank, 600, 500)
        assert min(overlap(helmet, HELMET), overlap(flag, FLAG)) > 0.6
        assert hit["relations"][0]["relation"] == "right of"
        assert "shares" not in hit


def test_the_shares_explain_the_score(hits, search):
    (hit,) = hits(QUERY, "-k", 1, "--explain", *ALL)
    assert 1 / (1 + np.exp(-sum(hit["shares"].values()))) == pytest.approx(hit["score"], abs=0.01)
    table = search(QUERY, "-k", 1, "--explain", *ALL).stdout
    assert re.search(r"relation +[\d.]+  a helmet right of a flag", table)
    assert re.findall(r"share +\S+  (.+)", table) == list(hit["shares"])


def test_an_explanation_shows_the_regions_of_each_fragment(capsys):
    bound = FragmentMatch("riding, man, horse", ((1, 2, 3, 4), (5, 6, 7, 8)), -0.5)
    print_table([Hit(1, "/a.jpg", 0.5, 9, 9, (), (), "00", fragments=(bound,))], 1, explain=True)
    assert "fragment  -0.50  riding, man, horse [1, 2, 3, 4] [5, 6, 7, 8]" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("filters", "expected"),
    [(("--since", "2022"), "turned"), (("--until", "2021-03"), "upright"), (("--folder", "trip"), "turned")],
)
def test_filters_come_before_the_cut(hits, gallery, monkeypatch, filters, expected):
    monkeypatch.chdir(gallery.upright.parent)
    assert paths(hits("a cat", "-k", 1, *ALL, *filters)) == [getattr(gallery, expected)]


def test_several_indexes_are_searched_as_one(hits, photo_index):
    assert len(hits("a flag", "-k", 20, *ALL, "--index", photo_index)) == 5 + 7


def test_a_sketch_and_an_example_stand_in_for_words(hits, gallery):
    pair, corners = {gallery.upright, gallery.turned}, ",".join(map(str, FLAG))
    assert set(paths(hits("--sketch", f"flag={corners}", "-k", 2, *ALL))) == pair
    assert set(paths(hits("--like", gallery.upright, "-k", 2, *ALL))) == pair
    boxes = ("--box", "[0, 0, 120, 500]", "--box", "324,332,594,500")
    for way, things in (("--like", [FLAG]), ("--arrangement", [FLAG, HELMET])):
        (hit,) = hits(way, gallery.upright, *boxes[: 2 * len(things)], "--since", 2022, *ALL)
        found = [fractions(match["box"], hit) for match in hit["matches"]]
        assert min(overlap(*both) for both in zip(found, things, strict=True)) > 0.6


@pytest.mark.parametrize(
    ("arguments", "hint"),
    [(("a giraffe on a snowboard",), "--min-score 0"), (("a flag", "--since", "2030"), "passes the filters")],
)
def test_nothing_found_is_an_answer(search, arguments, hint):
    done = search(*arguments)
    assert done.stdout == ""
    assert re.search(f"Nothing found.*{hint}", done.stderr)


def test_the_closest_photos_are_shown_to_people_and_not_to_programs(search, gallery):
    done = search(QUERY, "--min-score", 1)
    assert done.stdout == "" and "below the cut-off" in done.stderr
    closest = re.findall(r"^~ +[\d.]+  (.*)", done.stderr, re.MULTILINE)
    assert len(closest) == 3 and set(closest[:2]) == {str(gallery.upright), str(gallery.turned)}
    for options in (["--format", "jsonl"], ["--format", "paths"], ["-0"]):
        done = search(QUERY, "--min-score", 1, *options)
        assert done.stdout == "" and len(done.stderr.splitlines()) == 1


def test_a_list_that_k_cuts_says_that_there_are_more(search, gallery):
    assert "There are more" in search("a flag", *ALL, "-k", len(gallery.ids) - 1).stderr
    assert "There are more" not in search("a flag", *ALL, "-k", len(gallery.ids)).stderr
    assert "There are more" not in search(QUERY, "-k", 2).stderr  # the third is below the cut-off


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["dog", "--arrangement", "a.jpg"], "give one of"),
        ([" "], "empty"),
        (["(dog, left of"], "malformed"),
        (["dog " * 300], "limit"),
        (["dog", "-k", 10_001], "10,000"),
        (["dog", "--since", 2024, "--until", 2023], "after"),
        (["dog", "--box", "0,0,9,9"], "goes with"),
        (["dog", "-0", "--format", "jsonl"], "cannot go with"),
        (["dog", "--explain", "--format", "paths"], "needs"),
        (["--sketch", "dog"], "a label and a box"),
        (["--sketch", "dog=0,0,2,1"], "fractions"),
        (["--like", "a.jpg", "--box", "0,0,inf,9"], "four numbers"),
        (["--like", "a.jpg", "--box", "0,0,9,9", "--box", "1,1,9,9"], "takes one"),
    ],
)
def test_a_bad_request_is_refused_before_anything_is_opened(search, gallery, tmp_path, arguments, cause):
    with pytest.raises(UsageError, match=cause):
        search(*arguments, "--photos", gallery.upright, index=tmp_path / "index")
    assert not (tmp_path / "index").exists()


def test_odd_names_pass_through_json_and_xargs(deixis, hits, gallery):
    assert set(paths(hits("a cat", *ALL))) == set(gallery.ids)
    listed = deixis("search", "a cat", "--index", gallery.index, *ALL, "-k", 1, "-0").stdout
    read = subprocess.run(["xargs", "-0", "cat"], input=os.fsencode(listed), capture_output=True, check=True)
    assert read.stdout == gallery.cat.read_bytes()


def test_a_line_of_paths_is_always_one_photo(search, gallery):
    done = search("a cat", *ALL, "--format", "paths")
    lines = done.stdout_bytes.splitlines()
    assert len(lines) == len(gallery.ids)
    assert os.fsencode(gallery.coffee) in lines
    assert "-0" in done.stderr


def test_the_table_spells_names_out_and_links_to_the_files(search, gallery):
    plain = search("a cat", *ALL).stdout
    assert MARKUP in plain
    assert r"caf\xe9 \x1b[31m\n.jpg" in plain
    assert "\x1b" not in plain
    shown = search("a cat", *ALL, env={"FORCE_COLOR": "1", "TERM": "xterm-256color"}).stdout
    links = re.findall(r"\x1b\]8;[^;]*;file://([^\x1b]+)", shown)
    assert set(map(unquote_to_bytes, links)) == set(map(os.fsencode, gallery.ids))


def test_the_contact_sheet_is_self_contained_and_keeps_text_as_text(search, gallery, tmp_path):
    search("a flag <script>alert(1)</script>", *ALL, "--html", tmp_path / "sheet.html")
    tags, texts, parser = [], [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.handle_data = texts.append
    parser.feed((tmp_path / "sheet.html").read_text("utf-8"))
    assert {MARKUP, "a flag <script>alert(1)</script>", "Offline"} <= set(texts)
    assert not {"script", "link"} & {tag for tag, _ in tags}
    sources = [found["src"].removeprefix("data:image/jpeg;base64,") for _, found in tags if "src" in found]
    sizes = sorted(Image.open(BytesIO(base64.b64decode(source))).size for source in sources)
    assert sizes == [(451, 300), (600, 400), (600, 500), (600, 500)]


def test_drawn_boxes_lie_on_the_upright_photo(hits, search, gallery, tmp_path):
    done = search(QUERY, *ALL, "--draw", tmp_path / "drawn")
    assert f"Not drawn: {gallery.rocket}" in done.stderr
    assert len(list((tmp_path / "drawn").iterdir())) == len(gallery.ids) - 1
    hit = next(hit for hit in hits(QUERY, *ALL) if hit["path"] == str(gallery.turned))
    drawn = np.asarray(Image.open(tmp_path / "drawn" / f"{hit['rank']:03}-turned.boxes.jpg"), int)
    assert drawn.shape == (500, 600, 3)
    x0, y0, _, y1 = map(round, hit["matches"][0]["box"])
    edge = drawn[y0 + 30 : y1 - 5, x0 : x0 + 2].mean((0, 1))
    palette = np.array([ImageColor.getrgb(colour(index)) for index in (0, 1)])
    assert np.abs(edge - palette[0]).mean() < 60 < np.abs(edge - palette[1]).mean()


def test_a_drawing_takes_the_longest_name_and_leaves_the_photo_alone(gallery, tmp_path):
    photo = Path(shutil.copy(gallery.upright, tmp_path / ("é" * 125 + ".jpg")))
    copy = copy_path(str(tmp_path), photo.stem, [str(photo)])
    draw_boxes(decode(photo.read_bytes(), SIDE, fit=True), [Match("a flag", (0, 0, 120, 500), 0.9, 1)], copy)
    assert Image.open(copy).size == (600, 500)
    assert photo.read_bytes() == gallery.upright.read_bytes()


def test_the_shell_completes_options(deixis):
    line = {"_DEIXIS_COMPLETE": "complete_bash", "COMP_WORDS": "deixis search --format j", "COMP_CWORD": "3"}
    assert deixis(env=line).stdout.split() == ["jsonl"]
