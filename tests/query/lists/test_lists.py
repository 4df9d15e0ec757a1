"""Query lists as people save them, and result files as other programs read them."""

import csv
import json
import os
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from deixis.errors import DeixisError
from deixis.query.hit import Hit, Match
from deixis.query.lists.query_list import read_queries, write_answers

WANTED = [("007", "a café’s door"), ("8", "(dog, on, sofa)")]
CSV = 'id,query\n007,a café’s door\n8,"(dog, on, sofa)"\n'
TSV = "id\tquery\n007\ta café’s door\n8\t(dog, on, sofa)\n"
JSONL = '{"id": "007", "query": "a café’s door"}\n{"id": "8", "query": "(dog, on, sofa)"}\n'


@pytest.fixture
def read(tmp_path):
    def entries(name, content, encoding=None):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return list(read_queries(str(tmp_path / name), encoding))

    return entries


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("plain.csv", CSV),
        ("bom.csv", CSV.encode("utf-8-sig")),
        ("excel.CSV", CSV.replace("\n", "\r\n").encode("utf-8-sig")),
        ("old-mac.csv", CSV.replace("\n", "\r")),
        ("unicode-text.txt", TSV.replace("\n", "\r\n").encode("utf-16")),
        ("tabs.tsv", TSV),
        ("tabs.csv", TSV),
        ("semicolons.csv", "sep=;\n" + TSV.replace("\t", ";")),
        ("title.csv", "Spring shoot, queries,\n,,\n" + CSV.replace("id,query", ' ID , "Query"')),
        ("gaps.csv", "\n" + CSV.replace("\n", "\n\n,\n")),
        ("extra.csv", 'Note,Query,Query ID,\n"two\nlines",a café’s door,007,\nx,"(dog, on, sofa)",8\n'),
        ("joined.csv", CSV.replace("\n8,", "\n\ufeffid,query\n8,")),
        ("plain.jsonl", JSONL),
        ("powershell.jsonl", JSONL.replace("query", "Query").replace("\n", "\r\n\r\n").encode("utf-16")),
    ],
)
def test_saved_forms_give_the_same_queries(read, name, content):
    assert [(entry.id, entry.text, entry.error) for entry in read(name, content)] == [
        (*w, None) for w in WANTED
    ]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [("собака на диване", "cp1251"), ("ソファの上の犬", "cp932"), ("a piñata", "utf-8")],
)
def test_the_first_accent_may_lie_far_down(read, text, encoding):
    assert read("list.txt", ("\n" * 300_000 + text).encode(encoding))[-1].text == text


@pytest.mark.parametrize(
    ("text", "encoding"),
    [("a £5 note", "cp1252"), ("猫", "cp932"), ("pies na łóżku", "cp1250"), ("a café", "mac_roman")],
)
@pytest.mark.parametrize(("name", "form"), [("a.txt", "{}\r\n"), ("a.csv", "id,query\r\n1,{}\r\n")])
def test_an_unsure_encoding_must_be_named(read, name, form, text, encoding):
    content = form.format(text).encode(encoding)
    with pytest.raises(DeixisError, match="--encoding"):
        read(name, content)
    assert [entry.text for entry in read(name, content, encoding)] == [text]


@pytest.mark.parametrize("encoding", [None, "utf-8"])
def test_a_bad_byte_is_refused_before_the_first_row(tmp_path, encoding):
    (tmp_path / "a.txt").write_bytes("a café\n".encode() * 9_000 + b"a caf\xe9")
    with pytest.raises(DeixisError, match="is not all in utf-8"):
        next(read_queries(str(tmp_path / "a.txt"), encoding))


@pytest.mark.parametrize("encoding", ["klingon", "base64"])
def test_an_unknown_encoding_is_named(read, encoding):
    with pytest.raises(DeixisError, match=f"no text encoding named '{encoding}'"):
        read("a.txt", "a dog", encoding)


@pytest.mark.parametrize(("name", "top"), [("list.txt", "\n"), ("list.csv", "query\n")])
def test_without_ids_a_query_has_its_line_number(read, name, top):
    entries = read(name, f"{top}a dog, no cats\n\n(cup, on, table)\n")
    assert [(entry.id, entry.text) for entry in entries] == [
        ("2", "a dog, no cats"),
        ("4", "(cup, on, table)"),
    ]


@pytest.mark.parametrize(
    "first", ["a sign, text", "text", "query", "an id, text", "id, text", "a box; search"]
)
def test_every_line_of_plain_text_is_a_query(read, first):
    lines = [first, '"stop" sign', "a cat, no people", "search", "a dog; a cat"]
    assert [entry.text for entry in read("list.txt", "\n".join(lines))] == lines


def test_parquet(read, tmp_path):
    pq.write_table(pa.table({"ID": [7.0, None], "Query": ["a dog", "a cat"], "x": [1, 2]}), tmp_path / "list")
    entries = read("list.parquet", (tmp_path / "list").read_bytes())
    assert [(entry.id, entry.text) for entry in entries] == [(7, "a dog"), ("line 2", "a cat")]


@pytest.mark.parametrize(
    ("name", "bad", "cause"),
    [
        ("a.csv", '2,"(dog, on"', "never closed"),
        ("a.csv", '2,"a dog', "a quotation mark is never closed"),
        ("a.csv", "2,(dog, on, sofa)", "4 cells under 2 headings"),
        ("a.csv", "2,", "the query is empty"),
        ("a.csv", "2", '"query" is missing'),
        ("a.csv", "1,a bus", "line 2 has the same id"),
        ("a.csv", "2," + "x" * 200_000, "the limit is 1,000"),
        ("a.jsonl", '{"id": 2, "query": "a dog"', "not JSON"),
        ("a.jsonl", "[" * 100_000, "not JSON"),
        ("a.jsonl", "[1]", "not a JSON object"),
        ("a.jsonl", '{"id": 2, "query": ["dog"]}', "must be text"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_line_costs_only_itself(read, name, bad, cause):
    around = (
        'id,query\n1,a cat\n{}\n3,"a hat"\n' if name == "a.csv" else '\n"a cat"\n{}\n{{"query": "a hat"}}'
    )
    first, second, third = read(name, around.format(bad))
    assert [entry.query.phrases[0].names for entry in (first, third)] == [("cat",), ("hat",)]
    assert second.query is None
    assert f"{name}, line 3: " in second.error
    assert cause in second.error


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", "", "holds no queries"),
        ("a.csv", "id,query\n", "holds no queries"),
        ("a.csv", "number,wish\n1,a dog\n", 'no column headed "query"'),
        ("a.csv", "id\n007\n", 'no column headed "query"'),
        ("a.csv", b"PK\x03\x04\x14\x00", "is a workbook"),
        ("a.txt", bytes(range(256)) * 9, "not a text file"),
        ("a.csv", "a sign, text\na cat, no people\n", 'no column headed "query"'),
        ("a.txt", CSV, "holds a table"),
        ("a.txt", JSONL, "holds JSON"),
        ("a.xlsx", "x", "must be saved as"),
        ("a.parquet", "PAR1", "not a whole Parquet file"),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_an_unusable_list_is_refused_with_its_cause(read, name, content, cause):
    with pytest.raises(DeixisError, match=cause):
        read(name, content)


ODD_NAME = b'/photos/caf\xe9 "1",\n\xe2\x80\xa8.jpg'
HIT = Hit(1, os.fsdecode(ODD_NAME), 0.5, 640, 480, (Match("a dog", (1, 2, 3, 4), 0.9, 0),), (), "ab12")


@pytest.fixture
def write(read, tmp_path):
    def answers(name):
        entries = read("list.csv", "id,query\n007,=1+1 dog\n-2,a unicorn\n3,dog &\n")
        with write_answers(str(tmp_path / name)) as (record, outcome):
            for entry, hits in zip(entries, ([HIT], [], []), strict=True):
                record(entry, hits)
        assert (outcome.answered, outcome.hits, outcome.first_empty, outcome.refused) == (2, 1, ["-2"], 1)
        return tmp_path / name, outcome.summary

    return answers


def test_json_lines_hold_only_hits_and_the_summary_every_query(write):
    out, summary = write("hits.jsonl")
    (row,) = map(json.loads, out.read_text(encoding="utf-8").splitlines())
    assert (row["query_id"], row["query"], row["rank"], os.fsencode(row["path"])) == (
        "007",
        "=1+1 dog",
        1,
        ODD_NAME,
    )
    assert row["matches"][0]["box"] == [1, 2, 3, 4]
    with Path(summary).open(encoding="utf-8") as lines:
        rows = [(row["query_id"], row["hits"], bool(row["error"])) for row in map(json.loads, lines)]
    assert rows == [("007", 1, False), ("-2", 0, False), ("3", None, True)]


def test_csv_holds_no_formula_and_keeps_names(write):
    out, summary = write("hits.csv")
    with out.open(encoding="utf-8-sig", errors="surrogateescape", newline="") as file:
        (row,) = csv.DictReader(file)
    assert (row["query_id"], row["query"], os.fsencode(row["path"])) == ("007", "'=1+1 dog", ODD_NAME)
    assert json.loads(row["matches"])[0]["box"] == [1, 2, 3, 4]
    assert list(pd.read_csv(summary)["query_id"]) == ["007", "'-2", "3"]


def test_parquet_keeps_names_and_boxes(write):
    (row,) = pd.read_parquet(write("hits.parquet")[0]).to_dict("records")
    assert (row["query_id"], row["path_bytes"], list(row["matches"][0]["box"])) == (
        "007",
        ODD_NAME,
        [1, 2, 3, 4],
    )


@pytest.mark.parametrize("name", ["hits.jsonl", "hits.csv", "hits.parquet"])
def test_an_interrupted_run_leaves_the_old_output(read, tmp_path, name):
    (entry,) = read("list.txt", "a dog")
    with write_answers(str(tmp_path / name)) as (record, _):
        record(entry, [HIT])
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(KeyboardInterrupt), write_answers(str(tmp_path / name)) as (record, _):
        record(entry, [HIT] * 5_000)
        raise KeyboardInterrupt
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
