"""Word tables from `parse_file`, `parse_table`, `pparse parse` and `pparse convert`."""

import csv
import io
import json
import subprocess
import sys
from pathlib import Path

import narwhals as nw
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner

import pluggable_parser as pp
from pluggable_parser import sample
from pluggable_parser.cli import pparse
from pluggable_parser.pipeline.bulk import document_batches
from pluggable_parser.stages.text.segmentation import passages, sentence_builder
from pluggable_parser.treebank.tables import reader, word_table

REVIEWS = {
    "id": ["007", "1e5", "null", "two\nlines", "007"],
    "text": ["The dog slept.\r\nA cat didn't run.", "", None, " Café =1+1 😀 _", "NA"],
    "stars": ["1", "2", "3", "4", "5"],
}
COLUMNS = {"text_column": "text", "id_column": "id", "keep_columns": ["stars"]}


def write_reviews(name, columns=REVIEWS):
    Path(name).parent.mkdir(exist_ok=True)
    if name.endswith(".parquet"):
        pq.write_table(pa.table(columns), name)
    elif name.endswith(".jsonl"):
        Path(name).write_text("\n".join(map(json.dumps, pa.table(columns).to_pylist())))
    else:
        with open(name, "w", newline="", encoding="utf-8") as file:
            rows = [list(columns), *zip(*columns.values(), strict=True)]
            csv.writer(file, delimiter="\t" if name.endswith(".tsv") else ",").writerows(rows)
    return name


def list_words(document, **copied):
    """Return the rows that the word table must have for `document`, from its views."""
    return [
        {
            "document_id": document.id,
            "sentence_id": sentence_id,
            "word_id": word.id,
            **{name: getattr(word, name) for name in ("form", "lemma", "upos", "xpos")},
            "feats": "|".join(map("=".join, word.feats.items())) or None,
            "head": word.head.id if word.head else 0,
            **{name: getattr(word, name) for name in ("deprel", "start_char", "end_char")},
            **copied,
        }
        for sentence_id, sentence in enumerate(document.sentences, 1)
        for word in sentence.words
    ]


def list_expected_words(pipeline, columns=REVIEWS):
    return [
        word
        for id, text, stars in zip(*columns.values(), strict=True)
        for word in list_words(pipeline.parse_document(text or "", id), stars=stars)
    ]


def read_words(path):
    return pq.read_table(path).to_pylist()


def run_command(*arguments):
    result = CliRunner().invoke(pparse, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(passages, "_MAX_CHARACTERS", 200)
    monkeypatch.setattr(passages, "_SPLIT_WINDOW_CHARACTERS", 100)
    monkeypatch.setattr(sentence_builder, "_CHARACTERS_IN_CHUNK", 300)
    monkeypatch.setattr(document_batches, "_INITIAL_GROUP_CHARACTERS", ())
    monkeypatch.setattr(document_batches, "_GROUP_CHARACTERS", 250)
    monkeypatch.setattr(reader, "BATCH_ROWS", 3)
    monkeypatch.setattr(word_table, "_MAX_BATCH_BYTES", 50)


@pytest.mark.parametrize("name", ["a.csv", "a.tsv", "a.jsonl", "a.parquet"])
def test_each_input_format_yields_expected_word_rows(pipeline, name, caplog):
    word_count = pipeline.parse_file(write_reviews(name), "words.parquet", **COLUMNS)
    words = read_words("words.parquet")
    assert words == list_expected_words(pipeline)
    assert word_count == len(words)
    assert [word["form"] for word in words if word["document_id"] == "two\nlines"][-1] == "_"
    assert "the id '007' is not unique" in caplog.text


@pytest.mark.parametrize("jobs", [1, 2])
def test_copied_columns_and_sentence_ids_are_correct_across_chunks(pipeline, small_chunks, jobs):
    counts = [2, 0, 60, 1, 0, 0, 0, 0, 30, 3, 1]
    columns = {
        "id": [f"d{index}" for index in range(len(counts))],
        "text": ["The dog slept.\n\n" * count for count in counts],
        "stars": list(map(str, counts)),
    }
    expected = list_expected_words(pipeline, columns)
    pipeline.parse_file(write_reviews("a.csv", columns), "words.parquet", jobs=jobs, **COLUMNS)
    assert read_words("words.parquet") == expected

    pipeline.parse_file("a.csv", "parsed.conllu", jobs=jobs, **COLUMNS)
    comments = [tree.metadata for tree in pp.read("parsed.conllu") if "newdoc id" in tree.metadata]
    assert [(metadata["newdoc id"], metadata["meta::stars"]) for metadata in comments] == [
        (f"d{index}", str(count)) for index, count in enumerate(counts) if count
    ]

    for id, text in zip(columns["id"], columns["text"], strict=True):
        Path(id).write_text(text)
    pipeline.parse_file(columns["id"], "words.parquet", format="raw", jobs=jobs)
    assert read_words("words.parquet") == pa.Table.from_pylist(expected).drop("stars").to_pylist()


@pytest.mark.parametrize("make_frame", [pd.DataFrame, pl.DataFrame, pa.table, pa.record_batch])
def test_parse_table_returns_input_frame_type(pipeline, make_frame):
    frame = make_frame(REVIEWS)
    words = pipeline.parse_table(frame, **COLUMNS)
    assert type(words) is type(frame)
    assert pa.table(words).to_pylist() == list_expected_words(pipeline)

    no_words = pipeline.parse_table(frame[:0], **COLUMNS)
    assert (len(no_words), pa.table(no_words).schema) == (0, pa.table(words).schema)


def test_parse_table_accepts_arrow_string_view_columns(pipeline):
    words = pipeline.parse_table(pa.table(pl.DataFrame(REVIEWS)), **COLUMNS)
    assert words.to_pylist() == list_expected_words(pipeline)


def test_parse_table_ignores_pandas_index_skips_nulls_and_preserves_dtypes(pipeline):
    frame = pd.DataFrame(
        {"text": [pd.NA, 42, float("nan"), "Dogs"], "stars": pd.array([1, None, 3, 4], "Int64")},
        index=[9, 9, 3, 0],
    )
    words = pipeline.parse_table(frame, keep_columns=["stars"])
    assert nw.from_native(words).select("document_id", "form").rows() == [
        ("1", "42"),
        ("3", "Dogs"),
    ]
    assert words["stars"].equals(pd.Series([None, 4], dtype="Int64"))


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (pl.DataFrame({"body": ["a"]}), "Its columns are: 'body'"),
        (pl.DataFrame({"text": [["a"]]}), "row index 0: .* must be a string or a number"),
        (pl.LazyFrame({"text": ["a"]}), "collect"),
        (pd.DataFrame([["a", "b"]], columns=["text", "text"]), "duplicate column names"),
        (["a"], "got list"),
    ],
)
def test_invalid_frames_raise_input_error(pipeline, frame, message):
    with pytest.raises(pp.InputError, match=message):
        pipeline.parse_table(frame)


def test_conllu_output_converts_to_the_same_table(pipeline):
    pipeline.save("model.pparse")
    arguments = ["parse", "model.pparse", write_reviews("a.csv"), "--text-column", "text"]
    direct = run_command(*arguments, "--confidence", "--output-format", "csv")
    run_command(*arguments, "--confidence", "--offsets", "-o", "parsed.conllu")
    assert run_command("convert", "parsed.conllu", "--confidence") == direct
    rows = list(csv.DictReader(io.StringIO(direct)))
    assert [*dict.fromkeys(row["document_id"] for row in rows)] == ["0", "3", "4"]
    assert all(0 <= float(row["confidence"]) <= 1 for row in rows)


def test_line_break_in_an_id_is_encoded_in_conllu(pipeline):
    pipeline.parse_file(write_reviews("a.csv"), "parsed.conllu", **COLUMNS)
    ids = [document.id for document in pp.read_documents("parsed.conllu")]
    assert ids == ["007", "two%0Alines", "007"]


def test_table_from_conll_input_matches_conllu_output(parser):
    Path("in.conllu").write_bytes(Path(sample.TEST).read_bytes())
    parser.parse_file("in.conllu", "words.parquet")
    parser.parse_file("in.conllu", "parsed.conllu")
    Path("parsed.conllu").replace("in.conllu")
    run_command("convert", "in.conllu", "-o", "converted.parquet")
    expected = [
        word for document in pp.read_documents("in.conllu") for word in list_words(document)
    ]
    assert read_words("words.parquet") == read_words("converted.parquet") == expected


def test_parse_error_in_conll_input_writes_no_table(parser):
    Path("in.conllu").write_text("1\tDogs\t_\n")
    with pytest.raises(pp.InputError, match=r"in\.conllu, line 1"):
        parser.parse_file("in.conllu", "words.csv")
    assert not Path("words.csv").exists()


def test_empty_table_produces_header_only(pipeline):
    Path("a.csv").write_text("id,text,stars\n")
    assert pipeline.parse_file("a.csv", "words.csv", **COLUMNS) == 0
    assert Path("words.csv").read_text().endswith('"start_char","end_char","stars"\n')


def test_directory_of_parquet_files_resumes(pipeline):
    options = {"text_column": "text", "output_format": "parquet", "resume": True}
    write_reviews("in/a.csv")
    first_count = pipeline.parse_file("in", "in/out/", **options)
    write_reviews("in/b.jsonl", {"text": ["Dogs"]})
    assert pipeline.parse_file("in", "in/out/", **options) == 1
    assert pipeline.parse_file("in", "in/out/", **options) == 0
    words = read_words("in/out")
    assert len(words) == first_count + 1
    assert (words[0]["document_id"], words[-1]["document_id"]) == ("in/a.csv:0", "in/b.jsonl:0")
    with pytest.raises(pp.UserError, match=r"cannot resume.*id_column"):
        pipeline.parse_file("in", "in/out/", id_column="id", **options)


def test_cluster_writes_expected_rows_to_parquet_directory(pipeline):
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(
        n_workers=1,
        processes=False,
        protocol="tcp",
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
    ) as cluster:
        address = cluster.scheduler_address
        pipeline.parse_file(write_reviews("a.csv"), "words.parquet/", scheduler=address, **COLUMNS)
    assert read_words("words.parquet/a.parquet") == list_expected_words(pipeline)


def test_parquet_output_has_plain_strings_and_the_types_of_copied_columns(pipeline):
    copied = {
        "time": pa.array([1], pa.timestamp("ns", "Europe/Oslo")),
        "duration": pa.array([1], pa.duration("s")),
        "tags": pa.array([["a"]]),
    }
    write_reviews("a.parquet", {"text": ["Dogs"], **copied})
    pipeline.parse_file("a.parquet", "words.parquet", text_column="text", keep_columns=copied)
    words = pq.read_table("words.parquet")
    assert words.select(copied).equals(pq.read_table("a.parquet").select(copied))
    assert words["form"].type == pa.string()
    assert pl.read_parquet("words.parquet").schema["form"] == pl.String


def test_copied_column_must_have_one_type(pipeline):
    inputs = [write_reviews("a.csv"), write_reviews("b.parquet", REVIEWS | {"stars": [1] * 5})]
    with pytest.raises(pp.InputError, match=r"b\.parquet: the column 'stars' has the type int64"):
        pipeline.parse_file(inputs, "words.parquet", **COLUMNS)


@pytest.mark.parametrize(
    ("name", "output", "options", "message"),
    [
        ("a.csv", "out", {"format": "raw"}, "--text-column"),
        ("a.jsonl", "out", {"format": "raw"}, "--text-column"),
        ("a.csv", "out", {}, "--text-column"),
        ("a.parquet", "out", {}, "--text-column"),
        ("a.csv", "out", {"id_column": "id"}, "pass --text-column"),
        ("a.csv", "out", {"text_column": "text", "format": "text"}, "omit --format text"),
        ("a.csv", "out", {"text_column": "text", "keep_columns": ["form"]}, "cannot keep"),
        ("a.csv", "out", {"text_column": "text", "n_best": 2}, "--n-best"),
        ("a.csv", "out", {"text_column": "text", "output_format": "xml"}, "unknown output format"),
        ("a.csv", "out.xlsx", {"text_column": "text"}, "not supported"),
        ("a.csv", "a.csv", {"text_column": "text"}, "is an input"),
        ("a.csv", io.StringIO(), {"text_column": "text", "output_format": "parquet"}, "binary"),
    ],
)
def test_invalid_parse_file_arguments_are_rejected_without_output(
    pipeline, name, output, options, message
):
    with pytest.raises(pp.UserError, match=message):
        pipeline.parse_file(write_reviews(name), output, **options)
    assert [path.name for path in Path().iterdir()] == [name]


def test_skipped_conll_sentence_is_reported_once(pipeline, caplog):
    line = "1\t{}\t_\tNOUN\t_\t_\t_\t_\t_\t_\n\n"
    Path("a.conllu").write_text(line.format("Dogs") + "1\tmalformed\n\n" + line.format("Cats"))
    pipeline.parse_file("a.conllu", "words.parquet", skip_invalid=True)
    (message,) = (message for message in caplog.messages if "Skipped a sentence" in message)
    assert "a.conllu, line 3" in message
    assert pq.read_table("words.parquet")["form"].to_pylist() == ["Dogs", "Cats"]


@pytest.mark.skipif(sys.platform != "linux", reason="workers are forked only on Linux")
def test_table_parsing_allows_forking_and_does_not_import_pandas(pipeline):
    pipeline.save("model.pparse")
    script = f"""
import sys, pluggable_parser as pp
from pluggable_parser.core.parallel.process_pool import can_fork
parser = pp.load("model.pparse")
assert "pyarrow" not in sys.modules
parser.parse_file({write_reviews("a.parquet")!r}, "words.parquet", **{COLUMNS})
assert can_fork() and "pandas" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)
