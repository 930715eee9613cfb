"""Directories as inputs and outputs, skipped files, and resumed runs."""

import contextlib
import gzip
import io
import os
import random
import shutil

import pytest
import toy_language as toy
from udtools import Validator

import pluggable_parser as pp
from pluggable_parser import sample
from pluggable_parser.pipeline.bulk.directories import expand_inputs
from pluggable_parser.pipeline.bulk.resume import JOURNAL_NAME, Journal
from pluggable_parser.treebank.formats import streams


@pytest.fixture
def texts(tmp_path):
    files = {
        "b.txt": b"Le bako rumed.",
        "a.v2.TXT": b"Le mapo kiled",
        "empty.txt": b"",
        "sub/b.txt.gz": gzip.compress(b"Le tiko taped."),
        "notes.md": b"Not this.",
        "._b.txt": b"\0\5\26\7",
        ".git/c.txt": b"Nor this.",
    }
    for name, content in files.items():
        path = tmp_path / "texts" / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content)
    return tmp_path / "texts"


def read_files(directory):
    files = (path for path in directory.rglob("*") if path.is_file() and path.name != JOURNAL_NAME)
    return {path.relative_to(directory).as_posix(): path.read_bytes() for path in files}


def test_each_file_of_a_directory_is_a_document(pipeline, texts):
    output = io.BytesIO()
    pipeline.parse_file(texts, output, format="raw", offsets=True)
    trees = list(pp.read(io.BytesIO(output.getvalue())))
    assert [
        (tree.metadata["newdoc id"], tree.metadata["sent_id"], tree.metadata["text"])
        for tree in trees
    ] == [
        (str(texts / "a.v2.TXT"), "1", "Le mapo kiled"),
        (str(texts / "b.txt"), "2", "Le bako rumed."),
        (str(texts / "sub/b.txt.gz"), "3", "Le tiko taped."),
    ]
    assert [tree[0]["misc"]["TokenRange"] for tree in trees] == ["0:2"] * 3


def test_each_input_file_has_a_separate_output_file(
    pipeline, pipeline_file, pparse, texts, tmp_path
):
    pparse("parse", pipeline_file, "texts", "--format", "raw", "-o", "new/out/")
    written_files, single_output = read_files(tmp_path / "new/out"), io.BytesIO()
    assert written_files.keys() == {"a.v2.conllu", "b.conllu", "empty.conllu", "sub/b.conllu"}
    pipeline.parse_file(texts / "b.txt", single_output, format="raw")
    expected = single_output.getvalue().replace(b"# newdoc", b"# newdoc id = texts/b.txt")
    assert written_files["b.conllu"] == expected.replace(b"sent_id = ", b"sent_id = b-")


def test_output_directory_may_equal_input_directory(pipeline, texts):
    original_files = read_files(texts)
    assert pipeline.parse_file(texts, texts, format="raw") == 11
    assert original_files.items() < read_files(texts).items()


@pytest.mark.parametrize("kind", ["treebank", "link to the model"])
def test_existing_output_file_is_not_overwritten(pipeline, texts, tmp_path, kind):
    pipeline.save(tmp_path / "model.pparse")
    if kind == "treebank":
        (texts / "b.conllu").write_text("# Years of work.\n")
    else:
        (texts / "b.conllu").symlink_to(tmp_path / "model.pparse")
    original_files = read_files(tmp_path)
    with pytest.raises(pp.UserError, match=r"b\.conllu already exists.*--resume"):
        pipeline.parse_file(texts, texts, format="raw")
    with pytest.raises(pp.UserError, match=r"b\.conllu was not written by an earlier run"):
        pipeline.parse_file(texts, texts, format="raw", resume=True)
    assert read_files(tmp_path) == original_files


@pytest.mark.parametrize(
    ("inputs", "output", "message"),
    [
        (["texts/b.txt", "texts/sub/b.txt.gz"], "out/", "would both be written"),
        (["texts"], "texts/b.txt", "is an input"),
        (["texts"], "texts/notes.md/", "cannot create the directory"),
        (["texts/b.txt", "-"], "out/", "has no name"),
        (["texts/b.txt", "texts/missing.txt"], "out/", "cannot read texts/missing.txt"),
        (["texts/b.txt", "none"], "out/", "has no .txt files"),
    ],
)
def test_invalid_paths_are_rejected_before_any_write(
    pipeline, texts, tmp_path, monkeypatch, inputs, output, message
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "none").mkdir()
    original_files = read_files(tmp_path)
    with pytest.raises(pp.UserError, match=message):
        pipeline.parse_file(inputs, output, format="raw")
    assert read_files(tmp_path) == original_files


def list_names(*directories):
    return [name.as_posix() for _, name in expand_inputs(directories)]


def read_metadata(key, *paths):
    return [tree.metadata[key] for tree in pp.read(paths) if key in tree.metadata]


def test_symlinked_directories_are_traversed_once(texts, tmp_path):
    external_directory = tmp_path / "external"
    (external_directory / "inner").mkdir(parents=True)
    (external_directory / "inner/c.txt").write_text("Le bako.")
    (texts / "a-alias").symlink_to("sub")
    (texts / "link1").symlink_to(external_directory / "inner")
    (texts / "link2").symlink_to(external_directory)
    (texts / "sub/cycle").symlink_to("..")
    (texts / "parent").symlink_to("..")
    (tmp_path / "sibling.txt").write_text("Le mapo.")
    (external_directory / "inner/cycle").symlink_to(external_directory)
    unlinked_names = ["a.v2.TXT", "b.txt", "empty.txt", "sub/b.txt.gz"]
    assert list_names(texts) == sorted([*unlinked_names, "link1/c.txt"])
    assert list_names(texts, external_directory) == [*unlinked_names, "inner/c.txt"]


def test_unreadable_directory_entries_are_reported(texts, caplog, monkeypatch):
    (texts / "gone.txt").symlink_to("missing.txt")
    (texts / "gone").symlink_to("missing")
    (texts / "loop.txt").symlink_to("loop.txt")
    os.mkfifo(texts / "pipe.txt")
    scandir = os.scandir

    def deny_subdirectory(path):  # chmod has no effect on root
        if path == texts / "sub":
            raise PermissionError(13, "Permission denied")
        return scandir(path)

    with monkeypatch.context() as patch:
        patch.setattr(os, "scandir", deny_subdirectory)
        assert list_names(texts) == ["a.v2.TXT", "b.txt", "empty.txt"]
    assert len(caplog.messages) == 5
    for expected in (
        "gone.txt: a dangling link to missing.txt",
        "gone: a dangling link to missing",
        "loop.txt: a dangling link",
        "pipe.txt: it is not a regular file",
        "sub: Permission denied",
    ):
        assert expected in caplog.text


@pytest.mark.parametrize("format", ["raw", "text"])
@pytest.mark.parametrize("output", ["out/all.conllu", "out/"])
@pytest.mark.parametrize(
    "content",
    [
        b"Le bako rumed.\n\n" * 50 + b"Le caf\xe9.",
        "Le bako.".encode("utf-16"),
        gzip.compress(b"Le bako rumed.\n\n" * 50)[:-5],
        toy.format_conllu(toy.generate_sentences(1)).encode(),
    ],
    ids=["late latin-1", "utf-16", "truncated gzip", "conll"],
)
def test_skip_invalid_skips_entire_undecodable_file(
    pipeline, texts, tmp_path, monkeypatch, caplog, content, output, format
):
    monkeypatch.setattr(streams, "BLOCK_BYTES", 200)
    directory, options = tmp_path / "out", {"format": format, "jobs": 1}
    directory.mkdir()
    pipeline.parse_file(texts, f"{tmp_path}/{output}", **options)
    expected = read_files(directory)
    shutil.rmtree(directory)
    directory.mkdir()
    (texts / "az.txt").write_bytes(content)
    with pytest.raises(pp.InputError, match=r"az\.txt"):
        pipeline.parse_file(texts, f"{tmp_path}/{output}", **options)
    options |= {"skip_invalid": True, "resume": output.endswith("/")}
    pipeline.parse_file(texts, f"{tmp_path}/{output}", **options)
    assert read_files(directory) == expected
    assert caplog.text.count("Skipped a file") == 1 and "az.txt" in caplog.text


@pytest.mark.parametrize("output", ["all.conllu", "out/"])
def test_skipping_every_file_is_an_error(pipeline, texts, tmp_path, output):
    inputs = [texts / "b.txt", texts / "c.txt"]
    for path in inputs:
        path.write_bytes(b"caf\xe9")
    with pytest.raises(pp.InputError, match="every input file was skipped"):
        pipeline.parse_file(inputs, f"{tmp_path}/{output}", format="raw", skip_invalid=True)
    assert not list(tmp_path.rglob("*.conllu"))


@pytest.mark.parametrize("format", ["raw", "text"])
@pytest.mark.parametrize("output", ["all.conllu", "out/"])
def test_ids_are_unique_and_outputs_are_valid(pipeline, tmp_path, monkeypatch, format, output):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(streams, "BLOCK_BYTES", 8)
    plain_names = ["a b", "a  b", "a%20b", "a_b", "a", "a-1", "a/b/c", "a:b/c", "文 = #"]
    document_ids = {name: name for name in plain_names} | {
        "a\nb": "a%0Ab",
        "a\u2028b": "a%E2%80%A8b",
        "e\u0301x": "\xe9x",
        os.fsdecode(b"\xe9"): "%E9",
    }
    for name in document_ids:
        path = tmp_path / f"in/{name}.txt"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("\n" * 10 + "Le bako rumed .\n\n Le\tmapo  kiled !\n")
    pipeline.parse_file("in", output, format=format, jobs=1)
    paths = sorted(tmp_path.rglob("*.conllu"))
    assert sorted(read_metadata("newdoc id", *paths)) == sorted(
        f"in/{name}.txt" for name in document_ids.values()
    )
    assert len(set(read_metadata("sent_id", *paths))) == 2 * len(document_ids)
    assert set(read_metadata("text", *paths)) == {"Le bako rumed .", "Le mapo kiled !"}
    report = io.StringIO()
    state = Validator(lang="ud", level=2, output=report).validate_files([*map(str, paths)])
    assert state.passed(), report.getvalue()


@pytest.mark.parametrize("format", ["raw", "text"])
def test_single_file_in_a_directory_has_a_document_id(pipeline, texts, tmp_path, format):
    pipeline.parse_file(texts / "sub", tmp_path / "all.conllu", format=format)
    assert read_metadata("newdoc id", tmp_path / "all.conllu") == [str(texts / "sub/b.txt.gz")]


def test_resume_parses_only_new_and_changed_inputs(pipeline, pipeline_file, texts, tmp_path):
    output = f"{tmp_path}/out/"
    assert pipeline.parse_file(texts, output, format="raw", resume=True) == 11
    assert pp.load(pipeline_file).parse_file(texts, output, format="raw", resume=True) == 0
    status = (texts / "b.txt").stat()
    (texts / "b.txt").write_bytes(b"Le tiko rumed.")  # the same size and modification time
    os.utime(texts / "b.txt", ns=(status.st_atime_ns, status.st_mtime_ns))
    (texts / "0.txt").write_bytes(b"Le bako")
    assert pipeline.parse_file(texts, output, format="raw", resume=True) == 6
    pipeline.parse_file(texts, f"{tmp_path}/expected/", format="raw")
    assert read_files(tmp_path / "out") == read_files(tmp_path / "expected")


def test_resume_removes_the_output_of_an_input_that_is_now_skipped(pipeline, texts, caplog):
    pipeline.parse_file(texts, texts, format="raw")
    (texts / "b.txt").write_bytes(b"caf\xe9")
    (texts / "a.v2.TXT").unlink()
    assert pipeline.parse_file(texts, texts, format="raw", resume=True, skip_invalid=True) == 0
    assert not (texts / "b.conllu").exists()
    assert "a.v2.conllu is from an earlier run" in caplog.text


def test_resume_without_skip_invalid_retains_no_skipped_sentence(pipeline, gold, tmp_path):
    path, output = tmp_path / "in.conllu", f"{tmp_path}/out/"
    path.write_text(toy.format_conllu(gold).replace("\n1\t", "\n7\t", 1))
    pipeline.parse_file(path, output, skip_invalid=True)
    assert pipeline.parse_file(path, output, skip_invalid=True, resume=True) == 0
    with pytest.raises(pp.InputError, match="--skip-invalid"):
        pipeline.parse_file(path, output, resume=True)


def test_resume_rejects_changed_model_options_or_output(pipeline, spaced_pipeline, texts, tmp_path):
    pipeline.parse_file(texts, texts, format="raw")
    (texts / "a.v2.conllu").unlink()
    original_files = read_files(texts)
    with pytest.raises(pp.UserError, match="another model"):
        spaced_pipeline.parse_file(texts, texts, format="raw", resume=True)
    with pytest.raises(pp.UserError, match=r"with the options.*'offsets': True"):
        pipeline.parse_file(texts, texts, format="raw", offsets=True, resume=True)
    with pytest.raises(pp.UserError, match="--resume requires an output directory"):
        pipeline.parse_file(texts, tmp_path / "all.conllu", format="raw", resume=True)
    assert read_files(texts) == original_files
    (texts / "b.txt").write_text("Le mapo.")
    (texts / "b.conllu").write_bytes(original_files["b.conllu"].replace(b"NOUN", b"PROPN"))
    original_files = read_files(texts)
    with pytest.raises(pp.UserError, match="edited since"):
        pipeline.parse_file(texts, texts, format="raw", resume=True)
    assert read_files(texts) == original_files


def test_resume_accepts_only_identical_third_party_estimator_model(tmp_path):
    from sklearn.linear_model import SGDClassifier

    first_parser, second_parser = (
        pp.train(sample.TRAIN, classifier=SGDClassifier(alpha=alpha), sentences=20, jobs=1)
        for alpha in (0.01, 0.1)
    )
    content, output = first_parser.to_bytes(), f"{tmp_path}/out/"
    pp.load(content).parse_file(sample.TEST, output)
    assert pp.load(content).parse_file(sample.TEST, output, resume=True) == 0
    with pytest.raises(pp.UserError, match="another model"):
        second_parser.parse_file(sample.TEST, output, resume=True)


@pytest.mark.parametrize("seed", range(8))
def test_resume_completes_an_interrupted_run(pipeline, texts, tmp_path, monkeypatch, seed):
    """Each run stops while it appends a record, or between that and renaming the output."""
    rng, append_record = random.Random(seed), Journal.append_record
    output, journal_path = f"{tmp_path}/out/", tmp_path / "out" / JOURNAL_NAME

    def append_and_interrupt(*arguments):
        append_record(*arguments)
        if rng.random() < 0.5:
            os.truncate(journal_path, journal_path.stat().st_size - rng.choice([0, 0, 1, 100]))
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Journal, "append_record", append_and_interrupt)
        for _ in range(6):
            (texts / "b.txt").write_text(rng.choice(["Le bako rumed.", "Le mapo kiled."]))
            with contextlib.suppress(KeyboardInterrupt):
                pipeline.parse_file(texts, output, format="raw", resume=True)
    pipeline.parse_file(texts, output, format="raw", resume=True)
    pipeline.parse_file(texts, f"{tmp_path}/expected/", format="raw")
    assert read_files(tmp_path / "out") == read_files(tmp_path / "expected")


def test_file_without_valid_sentences_does_not_abort_run(pipeline, gold, tmp_path, caplog):
    inputs = [tmp_path / "invalid.conllu", tmp_path / "valid.conllu"]
    inputs[0].write_text(toy.format_conllu(gold[:1]).replace("\n1\t", "\n7\t"))
    inputs[1].write_text(toy.format_conllu(gold[:1]))
    pipeline.parse_file(inputs, f"{tmp_path}/out/", skip_invalid=True)
    assert read_files(tmp_path / "out").keys() == {"valid.conllu"}
    assert "invalid.conllu: every sentence was skipped" in caplog.text
