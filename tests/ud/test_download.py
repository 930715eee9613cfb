"""Downloads, the cache, and `ud:` names in place of treebank paths."""

import hashlib
import json
import random
from pathlib import Path

import pytest

import pluggable_parser as pp
from pluggable_parser.experiments.curves.experiment_file import read_design
from pluggable_parser.experiments.runner.design import ExperimentDesign
from pluggable_parser.experiments.runner.splits import read_splits
from pluggable_parser.ud.cache import list_cached_files
from pluggable_parser.ud.download import fetch_treebank, read_digest, validate_conllu

NAME, URL_PATH = "ud:en@2.18", "/UD_English-EWT/r2.18/en_ewt-ud-train.conllu"


def test_tests_cannot_download_without_the_server_fixture():
    with pytest.raises(pp.InputError, match="cannot download disabled://tests/"):
        fetch_treebank("ud:da")


def test_split_is_downloaded_once_and_licence_is_logged(server, caplog):
    assert [len(list(pp.read(NAME))) for _ in range(2)] == [20, 20]
    assert server.requested_paths == [URL_PATH]
    assert read_digest(fetch_treebank(NAME)) == hashlib.sha256(server.files[URL_PATH]).hexdigest()
    assert len(list(pp.read("ud:en/dev@2.18"))) == 8
    assert caplog.text.count("Licence: CC BY-SA 4.0. Credit: Natalia Silveira") == 1


def test_encoding_option_does_not_apply_to_ud_files(server):
    server.files[URL_PATH] = "1\tøl\t_\tNOUN\t_\t_\t0\troot\t_\t_\n\n".encode()
    assert next(pp.read(NAME, encoding="latin-1"))[0]["form"] == "øl"


def test_multipart_training_set_is_cached_atomically(server, sentences):
    paths = [f"/UD_Russian-SynTagRus/r2.16/ru_syntagrus-ud-train-{part}.conllu" for part in "abc"]
    server.files = dict(zip(paths[:2], sentences, strict=False))
    with pytest.raises(pp.InputError, match=r"train-c\.conllu: HTTP status 404"):
        fetch_treebank("ud:ru_syntagrus@2.16")
    assert list_cached_files() == []
    server.files[paths[2]] = sentences[2]
    assert fetch_treebank("ud:ru_syntagrus@2.16").read_bytes() == b"".join(sentences[:3])


@pytest.mark.parametrize(
    ("corrupt", "missing_bytes", "reason"),
    [
        (lambda content: content, 100, "truncated"),
        (lambda content: content[:-1], 0, "truncated"),
        (lambda content: content[:-9], 0, "truncated"),
        (lambda content: b"", 0, "no sentence"),
        (lambda content: b"<html>\n<p>Sign in</p>\n\n", 0, "line 1 .* not CoNLL-U"),
        (lambda content: content + b"Bad gateway\n\n", 0, "not CoNLL-U"),
        (lambda content: b"# caf\xe9\n" + content, 0, "not UTF-8"),
        (lambda content: None, 0, "HTTP status 404"),
    ],
)
def test_invalid_response_is_not_cached(server, cache_directory, corrupt, missing_bytes, reason):
    content = server.files[URL_PATH]
    server.files[URL_PATH], server.missing_bytes = corrupt(content), missing_bytes
    with pytest.raises(pp.InputError, match=f"{server.url}{URL_PATH}: .*{reason}.*PPARSE_UD_URL"):
        fetch_treebank(NAME)
    assert {path.name for path in cache_directory.glob("*/*")} <= {".lock"}
    server.files[URL_PATH], server.missing_bytes = content, 0
    assert fetch_treebank(NAME).read_bytes() == content


def test_validation_is_independent_of_chunk_boundaries(sentences):
    content, rng = "# text = øl\n".encode() + b"".join(sentences[:3]), random.Random(0)
    for _ in range(50):
        stops = sorted(rng.sample(range(len(content)), 200))
        chunks = [content[a:b] for a, b in zip([0, *stops], [*stops, None], strict=True)]
        assert b"".join(validate_conllu(chunks)) == content


def test_error_omits_credentials(server, monkeypatch):
    monkeypatch.setenv("PPARSE_UD_URL", server.url.replace("//", "//user:secret@"))
    with pytest.raises(pp.InputError, match=f"cannot download {server.url}/UD_Danish-DDT/"):
        fetch_treebank("ud:da")


def test_missing_file_error_for_uncatalogued_release_suggests_alternative(server):
    with pytest.raises(pp.InputError, match=r"may have no train file .* Use ud:en_ewt instead"):
        fetch_treebank("ud:en_pud@9.0")


def test_unwritable_cache_error_names_environment_variable(server, cache_directory):
    cache_directory.touch()
    with pytest.raises(pp.InputError, match="Set PPARSE_CACHE_DIR"):
        fetch_treebank(NAME)


def test_path_object_is_always_a_local_file(server, sentences):
    Path("ud:en").write_bytes(b"".join(sentences[:10]))
    info = pp.train(Path("ud:en"), jobs=1).info
    assert (info["sentences"], "treebanks" in info, server.requested_paths) == (10, False, [])


def test_train_and_parse_commands_accept_names(server, invoke):
    invoke(f"train {NAME} --jobs 1 -q")
    info = json.loads(invoke("info en_ewt-linearsvm.pparse --json"))
    assert [(source["name"], source["release"]) for source in info["treebanks"]] == [
        ("en_ewt", "2.18")
    ]
    assert info["files"][0]["sha256"] == hashlib.sha256(server.files[URL_PATH]).hexdigest()
    invoke("parse en_ewt-linearsvm.pparse ud:en/test@2.18 -o parsed/ --jobs 1")
    assert pp.evaluate("ud:en/test@2.18", "parsed/en_ewt-test-2.18.conllu").sentence_count == 6


def test_curve_uses_held_out_files_by_default(server):
    Path("experiment.toml").write_text(f'treebanks = ["{NAME}"]')
    (split,) = read_splits(read_design("experiment.toml", None, {}))
    assert split.treebank == "en_ewt-2.18"
    assert [len(split.data.train), len(split.data.dev), len(split.data.test)] == [20, 8, 6]


@pytest.mark.parametrize("options", [{"folds": 2}, {"test": "ud:en/dev"}])
def test_curve_adds_no_files_to_folds_or_a_test_set(options):
    (entry,) = ExperimentDesign.from_options({"treebanks": NAME, **options}).treebanks
    assert (entry.test, entry.dev) == (None, None)


def test_tune_uses_dev_file_by_default(server):
    del server.files[URL_PATH.replace("train", "dev")]
    with pytest.raises(pp.InputError, match=r"en_ewt-ud-dev\.conllu: HTTP status 404"):
        pp.tune(NAME, jobs=1)


def test_cache_command_lists_and_removes_only_its_own_files(server, invoke, cache_directory):
    path = fetch_treebank(NAME)
    other_files = [cache_directory / path.name, path.with_name("mine.pparse")]
    for file in other_files:
        file.touch()
    assert "en_ewt@2.18" in invoke("cache")
    assert invoke("cache --clear").startswith("Removed 1 file ")
    assert invoke("cache").startswith("0 files ")
    assert not path.exists() and all(file.exists() for file in other_files)
