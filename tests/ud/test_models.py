"""`ud:` names in place of models."""

import logging
from concurrent.futures import ThreadPoolExecutor

import pytest

import pluggable_parser as pp
from pluggable_parser.pipeline import ud_models
from pluggable_parser.ud import cache, download
from pluggable_parser.ud.download import fetch_treebank

NAME = "ud:en@2.18"


def test_concurrent_first_uses_download_and_train_once(server, caplog, invoke, monkeypatch):
    caplog.set_level(logging.INFO, "pluggable_parser")
    # Each thread opens the lock file itself, so they exclude each other as processes do.
    with ThreadPoolExecutor(2) as executor:
        parsers = list(executor.map(lambda name: pp.load(name, jobs=1), [NAME, "ud:english@2.18"]))
    assert [parser.info["sentences"] for parser in parsers] == [20, 20]
    assert (len(server.requested_paths), caplog.text.count("Training a pipeline")) == (2, 1)
    assert caplog.text.count("Licence: CC BY-SA 4.0") == 1
    assert "expect low accuracy" in caplog.text

    # A filled cache needs neither the server nor the lock, which precedes every write.
    caplog.clear()
    for module in (ud_models, download):
        monkeypatch.delattr(module, "lock_directory")
    assert "2\tferry\t" in invoke(f"parse {NAME} --format raw --jobs 1", "The ferry left early.")
    assert "# sent_id" in invoke(f"select {NAME} - --words 5 --format raw", "The ferry left early.")
    assert "Licence: CC BY-SA 4.0. Credit: Natalia" in invoke(f"info {NAME}")
    assert (len(server.requested_paths), caplog.text.count("Licence")) == (2, 0)

    spacy = pytest.importorskip("spacy")
    nlp = spacy.blank("xx")
    nlp.add_pipe("pluggable_parser", config={"model": NAME})
    assert "ROOT" in [token.dep_ for token in nlp("The ferry left early.")]


@pytest.mark.parametrize("sentence_count", [0, 20], ids=["missing", "same as train"])
def test_unusable_dev_file_is_omitted(server, sentences, caplog, sentence_count):
    _, dev_path, _ = server.files
    server.files[dev_path] = b"".join(sentences[:sentence_count]) or None
    assert pp.load(NAME, jobs=1).info["sentences"] == 20
    assert "has no held-out dev set" in caplog.text


def test_large_treebank_is_sampled(server, caplog, monkeypatch):
    monkeypatch.setattr(ud_models, "MAX_TRAINING_WORDS", 100)
    info = pp.load(NAME, jobs=1).info
    assert info["sentences"] < 20 and 50 < info["words"] < 150
    assert "a random sample of about 100 is used" in caplog.text


def test_cache_key_depends_on_data_code_and_libraries(server, sentences, tmp_path, monkeypatch):
    package = tmp_path / "package"
    for directory in ("stages", "cli"):
        (package / directory).mkdir(parents=True)
    monkeypatch.setattr(ud_models, "_PACKAGE_DIRECTORY", package)

    def compute_key():
        return ud_models._compute_key(fetch_treebank(NAME))

    keys = [compute_key()]
    (package / "cli" / "parse.py").write_text("x = 1")
    assert compute_key() == keys[0]
    for name in ("tagger.py", "spec.toml"):
        (package / "stages" / name).write_text("x = 1")
        keys.append(compute_key())
    cache.clear_cache()
    server.files = dict.fromkeys(server.files, b"".join(reversed(sentences[:20])))
    keys.append(compute_key())
    monkeypatch.setattr(ud_models, "get_library_versions", lambda: {"python": "", "numpy": "9"})
    keys.append(compute_key())
    assert len(set(keys)) == 5
