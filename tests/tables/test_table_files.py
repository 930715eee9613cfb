"""Reading texts from tables as people save them, and writing tables."""

import csv
import gzip
import io
import json
import random
import re
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from pluggable_parser.core.table_formats import FORMULA_PREFIX, TableColumns
from pluggable_parser.errors import InputError, UserError
from pluggable_parser.treebank.formats import streams
from pluggable_parser.treebank.tables import columns, writer
from pluggable_parser.treebank.tables.reader import TableReader
from pluggable_parser.treebank.tables.writer import write_table

ROWS = [("007", 'Café, "good"; fine'), ("1e5", "NA"), ("x", "two\nlines")]
CLEAN = 'id,text\n007,"Café, ""good""; fine"\n1e5,NA\nx,"two\nlines"\n'


def separate_with(delimiter):
    return re.sub(r"^(\w+),", rf"\1{delimiter}", CLEAN, flags=re.MULTILINE)


def read_rows(name, content=None, encoding="utf-8", id_column="id", skip_invalid=False):
    if content is not None:
        Path(name).write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
    reader = TableReader(name, TableColumns("text", id_column, ()), skip_invalid)
    batches = reader.read_file(name, encoding)
    return [row for batch in batches for row in zip(batch.ids, batch.texts, strict=True)]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.rstrip(),
        CLEAN.replace("id,text", "ID,Text"),
        "\ufeff" + CLEAN.replace("id,text", '"id","text"'),
        separate_with(";"),
        separate_with("\t"),
        separate_with("|"),
        separate_with(", "),
        "sep=;\r\n" + separate_with(";"),
        "sep=^\n" + separate_with("^"),
        "Reviews,\n" + CLEAN,
        "Reviews, March, 2026\n\n" + CLEAN,
        "# exported, by hand, today\n" + CLEAN,
        "Reviews\nExported,today\n" + CLEAN,
        CLEAN.replace("id,text", " id ,text\xa0"),
        CLEAN.replace("1e5", "\n,\n,,,\n  \n1e5") + ",\n\n",
        CLEAN.replace("1e5", "\ufeffid,text\n1e5"),
        CLEAN.replace("id,text", "id,text,,").replace("NA", "NA,"),
        CLEAN + "empty,\nspaces,  \n",
    ],
)
def test_csv_file_variants_yield_identical_rows(content):
    assert read_rows("a.csv", content) == ROWS


@pytest.mark.parametrize("encoding", ["utf-16", "latin-1", "utf-8-sig"])
def test_csv_is_decoded_with_specified_encoding(encoding):
    assert read_rows("a.csv", CLEAN, encoding) == ROWS


def test_format_is_detected_for_gz_and_json_suffixes():
    assert read_rows("a.gz", gzip.compress(CLEAN.encode())) == ROWS
    assert read_rows("a.json", '{"id": 1, "text": "a"}') == [("1", "a")]


@pytest.mark.parametrize("seed", range(30))
def test_rows_written_by_csv_module_round_trip(seed, monkeypatch):
    rng = random.Random(seed)
    monkeypatch.setattr(streams, "BLOCK_BYTES", rng.choice([1, 7, 1000]))
    rows = [
        (f"{index:03}", "".join(rng.choices('a é,;"\n\r\u2028|', k=rng.randrange(12))) + "z")
        for index in range(20)
    ]
    content = io.StringIO()
    csv.writer(
        content,
        delimiter=rng.choice(",;\t"),
        quoting=rng.choice([csv.QUOTE_ALL, csv.QUOTE_MINIMAL]),
    ).writerows([("id", "text"), *rows])
    assert read_rows("a.csv", content.getvalue()) == rows


@pytest.mark.parametrize("sample_lines", [2, 1000])
@pytest.mark.parametrize(
    "texts", [['"Good" he said', '"Fine"'], ['"Open', "plain", 'size 5"'], ["a", '"Open']]
)
def test_quotation_marks_in_unquoted_tsv_file_are_literal(texts, sample_lines, monkeypatch):
    monkeypatch.setattr(columns, "_SAMPLE_LINES", sample_lines)
    rows = [(str(index), text) for index, text in enumerate(["first", *texts])]
    assert read_rows("a.tsv", "\n".join(map("\t".join, [("id", "text"), *rows]))) == rows


def test_single_column_has_no_delimiter_and_empty_cells_are_counted():
    rows = read_rows("a.csv", 'text\nYes, sir; no\n""\ntext\n"a,b"\n', id_column=None)
    assert rows == [("0", "Yes, sir; no"), ("2", "text"), ("3", "a,b")]


def test_data_cell_is_not_misdetected_as_header():
    with pytest.raises(InputError, match=r"are: 'body', 'kind'\. If the header is on line 2"):
        read_rows("a.csv", "body,kind\nHello,text\nBye,image\n", id_column=None)


def test_large_cell_is_read_without_truncation():
    text = "word\n" * 300_000
    assert read_rows("a.csv", f'id,text\n1,"{text}"\n') == [("1", text)]


def test_json_literals_are_read_verbatim():
    lines = [
        '{"id": 1e5, "text": 1.50}',
        '{"id": 12345678901234567890, "text": "null"}',
        '{"id": 2, "text": null}',
        '{"id": 3, "text": NaN}',
        "",
        '{"id": 4}',
        '{"text": true, "id": "007"}',
    ]
    expected = [("1e5", "1.50"), ("12345678901234567890", "null"), ("007", "true")]
    assert read_rows("a.jsonl", "\ufeff" + "\r\n".join(lines)) == expected


def test_parquet_float_and_dictionary_columns_are_read_as_strings():
    texts = pa.array(["a", None, "b"]).dictionary_encode()
    pq.write_table(pa.table({"id": [7.0, None, 1.5], "text": texts}), "a.parquet")
    assert read_rows("a.parquet") == [("7", "a"), ("1.5", "b")]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "id;body;x\n1;a;b\n", "no column 'text'. Its columns are: 'id', 'body', 'x'"),
        ("a.csv", "id,text,text \n", "2 columns named 'text'"),
        ("a.csv", "", "is empty"),
        ("a.csv", "id,text\n1,a, b\n", "line 2: the row has 3 cells, but the header has 2"),
        ("a.csv", 'id,text\n1,"a\nb"\n2,c\nd\n', "line 5: the row has 1 cell"),
        ("a.csv", 'id,text\n1,"a\n2,b\n', "line 2: a cell starts with a double quote"),
        ("a.csv", 'id,text\n1,"a \\"b\\" c"\n', "line 2: a cell starts with a double quote"),
        ("a.csv", "id,text\n,a\n", "line 2: .* id column 'id' is empty"),
        ("a.csv", CLEAN.encode("utf-16"), "--encoding"),
        ("a.csv", CLEAN.encode("latin-1"), "line 2: .*--encoding"),
        ("a.jsonl", '{"id": 1, "body": "a"}', "Its columns are: 'id', 'body'"),
        ("a.jsonl", '[{"id": 1, "text": "a"}]', "JSON array"),
        ("a.jsonl", '{"id": 1, "text": "a"}\n{"id', "line 2: invalid JSON"),
        ("a.jsonl", '{"id": 1, "text": ["a"]}', "line 1: 'text' must be a string"),
        ("a.jsonl", '{"id": "\\ud83d", "text": "a"}', "line 1: .* not valid Unicode"),
        ("a.jsonl", '{"id": 1, "text": "\\u0000"}', "line 1: .* NUL"),
        ("a.parquet", CLEAN, "not valid Parquet"),
        ("missing.parquet", None, "No such file"),
    ],
)
def test_errors_name_the_cause(name, content, message):
    with pytest.raises(InputError, match=message):
        read_rows(name, content)


def test_skipped_rows_are_reported_and_counted(caplog):
    rows = read_rows("a.csv", "n,text\n1,a,b\n2,c\n", id_column=None, skip_invalid=True)
    assert rows == [("1", "c")]
    assert "a.csv, line 2" in caplog.text


@pytest.mark.parametrize(("name", "delimiter"), [("a.csv", ","), ("a.tsv", "\t")])
def test_formulas_are_escaped_reversibly(name, delimiter):
    rng = random.Random(0)
    cells = ["".join(rng.choices("=+-@\t\r\n '\"a,", k=rng.randrange(5))) for _ in range(500)]
    write_table([{"=name": cells, "number": [-1] * len(cells)}], name)
    with open(name, newline="") as file:
        header, *rows = csv.reader(file, delimiter=delimiter)
    assert header == ["'=name", "number"]
    assert {number for _, number in rows} == {"-1"}
    assert not any(cell.lstrip(" \n").startswith(tuple("=+-@\t\r")) for cell, _ in rows)
    assert [re.sub(f"^'(?={FORMULA_PREFIX})", "", cell) for cell, _ in rows] == cells


def test_json_lines_and_parquet_round_trip_losslessly(monkeypatch):
    monkeypatch.setattr(writer, "_ROW_GROUP_ROWS", 3)
    batch = {"form": ["=1+1", None, '"\n\\é'], "head": [0, None, 2], "tags": [["a"], [], None]}
    expected = pa.table(batch).to_pylist() * 3
    for name in "a.jsonl", "a.parquet":
        write_table([batch] * 3, name)
    assert list(map(json.loads, Path("a.jsonl").read_bytes().splitlines())) == expected
    assert pq.read_table("a.parquet").to_pylist() == expected
    assert pq.read_metadata("a.parquet").num_row_groups == 3


def test_failed_write_preserves_the_previous_file():
    def fail_after_one_batch():
        yield {"a": [1]}
        raise InputError("invalid")

    Path("a.parquet").write_text("previous")
    with pytest.raises(InputError):
        write_table(fail_after_one_batch(), "a.parquet")
    assert [path.read_text() for path in Path().iterdir()] == ["previous"]
    with pytest.raises(UserError, match=r"must end in \.csv"):
        write_table([], "a.xlsx")
