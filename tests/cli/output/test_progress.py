"""Progress as log lines and as a bar."""

import re
import sys

from deixis.cli.output import progress


def test_log_lines_give_each_stage_its_own_count_and_rate(monkeypatch, capsys):
    monkeypatch.setattr(progress, "_LOG_SECONDS", 0)
    with progress.Progress("Scanning") as report:
        for step in (("Indexing", 1, 9), ("Indexing", 2, 9), ("Publishing", 0), ("Publishing", 1200)):
            report.stage(*step)
    printed = capsys.readouterr()
    first, second, *others = (line.partition(" ")[2] for line in printed.err.split("\n"))
    assert first == "Indexing: 1/9 photos"
    assert re.fullmatch(r"Indexing: 2/9 photos, [\d,.]+/s, \d:\d\d:\d\d left", second)
    assert others == ["Publishing: ...", "Publishing: 1,200 photos", ""]
    assert not printed.out


def test_a_terminal_gets_a_bar_only_once_there_is_progress(monkeypatch, capsys):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    with progress.Progress("Exporting") as report:
        assert not capsys.readouterr().err
        report(3, 9)
        assert re.search("Exporting.*3/9 photos", capsys.readouterr().err)
