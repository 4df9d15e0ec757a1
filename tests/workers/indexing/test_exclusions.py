"""What was excluded or removed stays out of the results until that is lifted."""

import json
import shlex
from pathlib import Path

import pytest

from deixis.errors import UsageError
from deixis.indexer.store.reader import Store
from deixis.indexer.upkeep import source_folders
from deixis.workers.indexing.job import forecast

PUBLIC, PRIVATE = ["a.png", "trip/b.png"], ["private/c.png", "private/deep/d.png"]
ALL = sorted(PUBLIC + PRIVATE)


def test_an_exclusion_holds_until_it_is_lifted(place):
    place.put(*ALL)
    place.index(exclude=["private"])
    children = [place / name for name in ("a.png", "private", "trip")]
    parent = place.root.rpartition("/")[0]
    for sources in ([place.root], children, [place / "private/deep"], [place / "private/c.png"]):
        assert forecast(sources, place.folder).to_read == 0
        place.index(*sources)
        assert place.searchable() == PUBLIC
    place.index(parent, exclude=["new.png"])
    assert place.searchable() == PUBLIC
    with pytest.raises(UsageError, match="no such exclusion"):
        place.index(include=["privat"])
    assert place.index(include=["private"]).added == 2
    assert place.index().skipped == 4


def test_a_removal_holds_until_it_is_lifted(place):
    place.put(*ALL)
    place.index()
    source_folders.remove(place.folder, place / "private")
    source_folders.remove(place.folder, place / "a.png")
    place.index()
    assert [source.path for source in place.index(place / "private").ignored] == [place / "private"]
    assert place.searchable() == ["trip/b.png"]
    assert place.index(include=[place / "private", "a.png"]).reused == 3


def test_a_removed_source_returns_only_when_named_alone(disk):
    disk.put(*ALL)
    disk.index(disk / "private", disk / "trip", exclude=["deep"])
    source_folders.remove(disk.folder, disk / "private")
    disk.index(disk / "private", disk / "trip")
    assert disk.searchable() == ["trip/b.png"]
    disk.index(disk / "private")
    assert disk.searchable() == ["private/c.png", "trip/b.png"]
    source_folders.remove(disk.folder, disk / "private")
    disk.index()
    assert disk.searchable() == PUBLIC


@pytest.mark.parametrize("earlier", ["private", "private/deep", "private/c.png"])
def test_an_exclusion_wins_over_an_earlier_source(place, earlier):
    place.put(*ALL)
    place.index(place / earlier)
    assert place.index(exclude=["private"]).unavailable == []
    assert place.searchable() == PUBLIC
    assert [root.path for root in Store.open(place.folder).roots()] == [place.root]


@pytest.mark.parametrize("pattern", ["private", "/private", "{root}/private", "{root}/priv*/", "PRIVATE/"])
@pytest.mark.parametrize("sources", [["private", "trip"], ["private/c.png", "private/deep", "trip/b.png"]])
def test_an_exclusion_wins_over_an_argument(place, pattern, sources):
    place.put(*ALL)
    sources = [place / name for name in sources]
    place.index(*sources, exclude=[pattern.format(root=place.root)])
    place.index(*sources)
    assert place.searchable() == ["trip/b.png"]


def test_a_file_that_is_named_can_be_excluded_by_its_type(disk):
    disk.put("a.png", "b.gif")
    disk.index(disk / "a.png", disk / "b.gif", exclude="*.gif")
    assert disk.searchable() == ["a.png"]


def test_a_wildcard_speaks_of_what_is_in_a_source(disk):
    disk.put("a.png", "b.gif")
    disk.index(exclude=["*", "!*.png"])
    assert disk.searchable() == ["a.png"]


def test_excluding_every_photo_is_not_taken_for_an_empty_disk(disk):
    disk.put(*ALL)
    disk.index()
    assert (disk.index(exclude=["*.png"]).unavailable, disk.searchable()) == ([], [])


@pytest.mark.parametrize("how", ["private", "{root}/private", "{alias}/private", "remove"])
def test_no_link_leads_past_an_exclusion(disk, tmp_path, how):
    disk.put(*ALL)
    Path(disk / "private/deep").rename(tmp_path / "vault")
    links = {"p/private/deep": "../../vault", "p/best": "private/deep", "p/e.png": "private/c.png"}
    for link, target in (links | {"alias": "p"}).items():
        (tmp_path / link).symlink_to(target)
    disk.index()
    assert "e.png" in disk.searchable()
    if how == "remove":
        source_folders.remove(disk.folder, disk / "private")
        assert "e.png" not in disk.searchable()
    else:
        disk.index(exclude=[how.format(root=disk.root, alias=tmp_path / "alias")])
    disk.index(disk.root, disk / "best", tmp_path / "alias")
    assert [name.removeprefix(f"{tmp_path}/alias/") for name in disk.searchable()] == PUBLIC * 2


@pytest.mark.parametrize("pattern", ["private", "{top}/home/private", "./home/private"])
def test_a_link_out_of_the_source_is_judged_by_where_it_leads(disk, tmp_path, monkeypatch, pattern):
    monkeypatch.chdir(tmp_path)
    disk.put("a.png", "../home/private/deep/d.png")
    Path(disk / "best").symlink_to("../home/private/deep")
    disk.index(exclude=[pattern.format(top=tmp_path)])
    assert disk.searchable() == ["a.png"]


@pytest.mark.parametrize("moved", ["", "/2019"])
def test_exclusions_follow_a_relocated_folder(disk, tmp_path, moved):
    disk.put("2019/a.png", "2019/private/b.png", "2019/tax/c.png", "2019/ex/d.png", "2019/bank/e.png")
    disk.index(exclude=["private", "/20*/tax", disk / "2019/bank"])
    source_folders.remove(disk.folder, disk / "2019/ex")
    new = Path(disk.root + moved).rename(tmp_path / "new")
    source_folders.relocate(disk.folder, disk.root + moved, str(new))
    disk.index(new)
    assert [Path(path).name for path in disk.searchable()] == ["a.png"]


def test_a_dry_run_neither_remembers_nor_lifts(disk):
    disk.put(*ALL)
    disk.index(exclude=["private"])
    plan = forecast(disk.root, disk.folder, exclude=["trip"], include=["private"], prune=True)
    assert (plan.to_read, plan.removed, plan.pruned) == (2, 1, 1)
    disk.index()
    assert disk.searchable() == PUBLIC


def test_the_commands_show_an_exclusion_keep_to_it_and_say_how_to_lift_it(disk, deixis):
    disk.put(*ALL)
    disk.index()
    env = {"DEIXIS_INDEX": str(disk.folder)}
    assert "Excluded: private." in deixis("index", disk.root, "--exclude", "private", env=env).stdout
    deixis("remove", disk / "trip", env=env)
    text = deixis("status", env=env).stdout
    assert f"Excluded    'private' in {disk.root}\nRemoved     {disk / 'trip'}\n" in text
    assert len(json.loads(deixis("status", "--format", "json", env=env).stdout)["excluded"]) == 2
    hits = deixis("search", "a cat", "--photos", disk.root, "--min-score", 0, "--format", "paths", env=env)
    assert hits.stdout.splitlines() == [disk / "a.png"]
    for name in ("private", "trip"):
        advice = deixis("index", disk / name, env=env).stderr.partition("To lift that: deixis ")[2]
        deixis(*shlex.split(advice.splitlines()[0]), env=env)
    assert disk.searchable() == ALL
