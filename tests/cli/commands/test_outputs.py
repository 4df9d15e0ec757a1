"""One rule for every output: it replaces its own earlier output, and nothing else."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
from scans import names
from servers import read_file
from typer.testing import CliRunner

from deixis.cli.app import app
from deixis.errors import DeixisError, UsageError
from deixis.indexer.sources.locations import writing
from deixis.indexer.sources.scan import Scan

# For each output, its name and a command that writes it.
COMMANDS = {
    "sheet.html": ["search", "a flag", "--html", "sheet.html"],
    "001-upright.boxes.jpg": ["search", "a flag", "--until", "2021", "--draw", "."],
    "input.boxes.jpg": ["ground", "input.jpg", "a flag", "--draw", "."],
    "hits.csv": ["batch", "queries.txt", "--out", "hits.csv"],
    "hits.summary.jsonl": ["batch", "queries.txt", "--out", "hits.jsonl"],
    "hits.parquet": ["batch", "queries.txt", "--out", "hits.parquet"],
    "boxes.jsonl": ["ground", "--requests", "requests.jsonl", "--out", "boxes.jsonl"],
    "export.parquet": ["export", "--out", "export.parquet"],
    "maps.jpg": ["templates", "above", "--out", "maps.jpg"],
    "maps.png": ["templates", "above", "--out", "maps.png"],
    "maps.webp": ["templates", "above", "--out", "maps.webp"],
}


@pytest.fixture
def run(gallery, tmp_path, monkeypatch):
    """Runs a command in this process, in a folder that holds the inputs of `COMMANDS`."""
    monkeypatch.chdir(tmp_path)
    shutil.copy(gallery.upright, "input.jpg")
    Path("queries.txt").write_text("a flag")
    Path("requests.jsonl").write_text(json.dumps({"path": "input.jpg", "sentence": "a flag"}))

    def invoke(*arguments):
        done = CliRunner().invoke(app, [*arguments, "--index", str(gallery.index)], catch_exceptions=False)
        assert done.exit_code == 0, done.stderr

    return invoke


def contents():
    return {path.name: path.read_bytes() for path in Path().iterdir()}


@pytest.mark.parametrize("name", COMMANDS)
def test_a_photo_is_never_replaced_under_any_name(run, name):
    shutil.copy("input.jpg", "other.jpg")
    for put in (Path(name).symlink_to, Path(name).hardlink_to, lambda photo: shutil.copy(photo, name)):
        put("other.jpg")
        before = contents()
        with pytest.raises(UsageError, match="left as it is"):
            run(*COMMANDS[name])
        assert contents() == before
        Path(name).unlink()


@pytest.mark.parametrize("name", COMMANDS)
def test_the_same_command_replaces_its_output_and_keeps_it_private(run, name):
    run(*COMMANDS[name])
    Path(name).chmod(0o600)
    first = Path(name).stat()
    run(*COMMANDS[name])
    assert Path(name).stat().st_ino != first.st_ino
    assert Path(name).stat().st_mode == first.st_mode


def test_a_file_of_the_same_format_is_of_another_kind(run):
    Path("sheet.html").write_text("<!doctype html><title>My site</title>")
    run("export", "--out", "hits.parquet")
    run("batch", "queries.txt", "--out", "export.parquet")
    run(*COMMANDS["hits.csv"])
    pd.read_csv("hits.csv").assign(notes="use this one").to_csv("hits.csv", index=False)
    shutil.copy("requests.jsonl", "boxes.jsonl")
    before = contents()
    for name in ("sheet.html", "hits.parquet", "export.parquet", "hits.csv", "boxes.jsonl"):
        with pytest.raises(UsageError, match="left as it is"):
            run(*COMMANDS[name])
    assert contents() == before


def test_an_earlier_output_is_kept_while_it_is_an_input(run):
    run(*COMMANDS["hits.csv"])
    Path("again.csv").hardlink_to("hits.csv")
    with pytest.raises(UsageError, match="would overwrite the list"):
        run("batch", "again.csv", "--out", "hits.csv")


@pytest.mark.parametrize("model", ["templates", "parser"])
@pytest.mark.usefixtures("run")
def test_training_replaces_neither_its_labels_nor_a_photo(deixis, model):
    """It runs in a process of its own, since it loads PyTorch."""
    for out, cause in (("requests.jsonl", "would overwrite"), ("input.jpg", "left as it is")):
        assert (
            cause in deixis("train", model, "requests.jsonl", "--out", out, status=2, cwd=Path.cwd()).stderr
        )


@pytest.mark.parametrize(
    "output", [["--html", "input.jpg"], ["--html", "no/a.html"], ["--draw", "input.jpg/a"]]
)
def test_outputs_are_checked_before_the_work(run, output):
    with pytest.raises(DeixisError):
        run("search", "a flag", "--photos", ".", "--index", "new-index", *output)
    assert not Path("new-index").exists()


def test_the_rule_holds_in_s3(run, s3):
    for name, command in (("hits.parquet", ["batch", "queries.txt"]), ("export.parquet", ["export"])):
        for _ in range(2):
            run(*command, "--out", f"{s3}/{name}")
        with writing(f"{s3}/{name}") as file:
            file.write(b"someone's work")
        with pytest.raises(UsageError, match="left as it is"):
            run(*command, "--out", f"{s3}/{name}")
        assert read_file(f"{s3}/{name}") == b"someone's work"
    run("ground", "input.jpg", "a flag", "--draw", f"{s3}/drawn")
    assert read_file(f"{s3}/drawn/input.boxes.jpg").startswith(b"\xff\xd8")


def test_a_backup_to_s3_does_not_land_in_a_local_folder(run):
    with pytest.raises(DeixisError, match="cannot be in s3://"):
        run("backup", "s3://bucket/backup")
    assert not Path("s3:").exists()


def test_drawn_copies_are_not_indexed(run):
    run(*COMMANDS["input.boxes.jpg"])
    assert names(Scan(".")) == ["input.jpg"]


@pytest.mark.parametrize(
    "command",
    [
        ["batch", "list.csv", "--out", "hits.csv"],
        ["ground", "--requests", "list.csv", "--out", "boxes.csv"],
        ["describe", "input.jpg", "list.csv"],
        ["eval", "list.csv"],
    ],
)
def test_commands_that_read_a_list_take_its_encoding(run, command):
    Path("list.csv").write_text(
        "query,sentence,path,relevant\na £5 note,a £5 note,input.jpg,upright.jpg", "cp1252"
    )
    with pytest.raises(DeixisError, match="--encoding"):
        run(*command)
    run(*command, "--encoding", "cp1252")
