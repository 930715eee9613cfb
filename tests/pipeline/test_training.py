"""`pp.train`: determinism, sampling, option errors, and sharing the trained parser."""

import io
import multiprocessing
import pickle
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from trees import format_conll, get_arcs, parse_bytes

import pluggable_parser as pp
from pluggable_parser import sample
from pluggable_parser.pipeline.training_data import sample_sentences
from pluggable_parser.stages.transition_parser.training import examples
from pluggable_parser.treebank.formats import streams
from pluggable_parser.treebank.sources import read_treebank


def test_model_is_independent_of_job_count(monkeypatch):
    monkeypatch.setattr(examples, "MIN_PARALLEL_FEATURE_COUNT", 0)
    assert len({pp.train(sample.TRAIN, jobs=jobs).to_bytes() for jobs in (1, 2, 3)}) == 1


def test_concurrent_training_in_threads_is_deterministic():
    with ThreadPoolExecutor(4) as threads:
        models = list(threads.map(lambda seed: pp.train(sample.TRAIN, seed=seed), [0, 1, 0, 1]))
    weights = [
        model.parsing_stage.classifiers["moves"].scorer.stored()["values"].tobytes()
        for model in models
    ]
    assert weights[0] == weights[2] != weights[1] == weights[3]


def test_parses_are_independent_of_job_count_and_chunk_size(parser, monkeypatch):
    text = sample.TRAIN.read_bytes()
    expected = parse_bytes(parser, text, jobs=1)
    monkeypatch.setattr(streams, "BLOCK_BYTES", 3000)
    assert parse_bytes(parser, text, jobs=4) == expected


def test_samples_are_nested_and_drop_unused_values():
    treebank = read_treebank(sample.TRAIN)
    small_sample, large_sample, reseeded_sample = (
        sample_sentences(treebank, size, "shuffled", seed)
        for size, seed in [(20, 0), (50, 0), (20, 1)]
    )
    assert set(small_sample.line_numbers) < set(large_sample.line_numbers) and set(
        small_sample.line_numbers
    ) != set(reseeded_sample.line_numbers)
    assert set(small_sample.columns["form"].values) == set(small_sample.columns["form"].strings())


def test_sentence_limit_equals_training_on_truncated_file():
    first_sentences = list(pp.read(sample.TRAIN))[:40]
    parsers = pp.train(sample.TRAIN, sentences=40, order="file"), pp.train(first_sentences)
    assert get_arcs(parsers[0].parse_all(sample.TEST)) == get_arcs(
        parsers[1].parse_all(sample.TEST)
    )


def test_dev_scores_equal_evaluate(parser):
    assert parser.info["dev"]["las"] == pp.evaluate(sample.TEST, parser.parse_all(sample.TEST)).las


@pytest.mark.parametrize(
    ("coarse", "fine", "columns", "tag"),
    [
        ("NOUN", "NN", None, "upos"),
        ("N", "NC", None, "xpos"),
        ("N", "_", None, "upos"),
        ("NOUN", "NN", "form,xpos", "xpos"),
        ("NOUN", "NN", "form", None),
    ],
)
def test_tag_column_is_selected_at_training(coarse, fine, columns, tag):
    text = "".join(f"{i + 1}\tw\t_\t{coarse}\t{fine}\t_\t{i}\tx\t_\t_\n" for i in range(3))
    info = pp.train(io.StringIO(text), features="malt", columns=columns).info
    assert info["tag_column"] == tag and info["columns"] == ["form", *filter(None, [tag])]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"system": "arceager"}, "Did you mean 'arc-eager'"),
        ({"classifier": "linearsmv"}, "Did you mean 'linearsvm'"),
        ({"features": "defualt"}, "Did you mean 'default'"),
        ({"columns": "form,pos"}, "unknown column 'pos'"),
        ({"columns": "form,lemma"}, "lemma, but that column is empty in the treebank"),
        ({"pseudo_projective": "heads"}, "Did you mean 'head'"),
        ({"settings": {"c": 1}}, "unknown setting 'c'"),
        ({"settings": {"C": -1}}, "C must be a number > 0"),
        ({"sentences": 10_000}, "--sentences must be at most .* got 10,000"),
        ({"jobs": 0}, "jobs must be an integer >= 1"),
    ],
)
def test_invalid_options_are_rejected(options, message):
    with pytest.raises(pp.UserError, match=message):
        pp.train(sample.TRAIN, **options)


def test_api_prints_nothing(capfd):
    list(pp.train(sample.TRAIN, dev=sample.TEST).parse_all(sample.TEST))
    assert capfd.readouterr() == ("", "")


def test_sentence_of_maximum_length_is_parsed(parser):
    output = parse_bytes(parser, format_conll([[0] * 10_000]).encode())
    assert (
        pp.evaluate(io.BytesIO(output), io.BytesIO(output)).word_count == 10_000
    )  # gold must be a tree


def test_threads_share_a_parser(parser):
    sentences = list(pp.read(sample.TRAIN))
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(parser.parse, sentences)) == list(parser.parse_all(sentences))


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_worker_processes_share_a_parser(parser, method):
    sentences = list(pp.read(sample.TEST))
    with multiprocessing.get_context(method).Pool(1) as pool:
        assert pool.map(parser.parse, sentences) == list(parser.parse_all(sentences))


def test_pickle_round_trip_preserves_parser(parser):
    copy = pickle.loads(pickle.dumps(parser))
    assert copy.to_bytes() == parser.to_bytes()


@pytest.mark.parametrize(
    ("template", "label_template", "sees_dependents"),
    [
        ("s1.tag", "head.tag", True),
        ("s0.deprel", "head.tag", False),
        ("s1.tag", "head.deprel", False),
        ("s1.tag", "s1.tag", False),
    ],
)
def test_deferred_labelling_reads_the_complete_tree(
    template, label_template, sees_dependents, tmp_path
):
    """Arc-eager attaches the second word before its own dependent, which decides its label."""
    text = 20 * "".join(
        f"1\ta\t_\tA\t_\t_\t0\troot\t_\t_\n2\tb\t_\tB\t_\t_\t1\t{tag}\t_\t_\n"
        f"3\tc\t_\t{tag}\t_\t_\t2\tx\t_\t_\n\n"
        for tag in "CD"
    )
    (spec := tmp_path / "spec.toml").write_text(
        f'templates = ["s0.tag + b0.tag", "{template}"]\n'
        f'label_templates = ["dependent.tag + dependent.rdep.tag", "{label_template}"]'
    )
    trees = pp.train(io.StringIO(text), features=spec).parse_all(io.StringIO(text))
    assert (pp.evaluate(io.StringIO(text), trees).las == 100) == sees_dependents


def test_parsing_with_a_linear_model_imports_no_learner(model, pparse):
    import_log = pparse("parse", model, sample.TEST, env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    assert "numba" in import_log
    assert not {"sklearn", "scipy.sparse", "liblinear", "torch"} & set(import_log.split())


def test_dev_sentences_in_the_training_data_are_excluded(parser, caplog):
    overlap_parser = pp.train(sample.TRAIN, dev=[sample.TRAIN, sample.TEST])
    assert "dev sentences are in the training data, and are left out" in caplog.text
    assert overlap_parser.info["dev"] == parser.info["dev"]
    text = sample.TEST.read_bytes()
    assert parse_bytes(overlap_parser, text, confidence=True) == parse_bytes(
        parser, text, confidence=True
    )
    with pytest.raises(pp.InputError, match="in the training data, which leaves too few"):
        pp.train(sample.TRAIN, dev=[*pp.read(sample.TRAIN), next(pp.read(sample.TEST))])


def test_a_linear_model_trains_on_the_cpu(parser):
    assert pp.train(sample.TRAIN, device="cpu").info["classifier"] == "linearsvm"
    with pytest.raises(pp.UserError, match="runs on the CPU"):
        pp.train(sample.TRAIN, device="cuda")


class PathSettingClassifier:
    def __init__(self, source=None, nested=None):
        self.source, self.nested = source, nested

    def fit(self, X, y):
        self.coef_ = np.zeros((y.max() + 1, X.shape[1]))

    def predict(self, X):
        return np.zeros(X.shape[0], int)


def test_stored_settings_have_no_directory_names(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("secret").mkdir()
    Path("secret/words.vec").touch()
    nested_settings = {
        "a": tmp_path / "secret/words.vec",
        "b": ["secret/words.vec"],
        "c": "hub/name",
    }
    parser = pp.train(
        sample.TRAIN, classifier=PathSettingClassifier("secret/words.vec", nested_settings)
    )
    assert "secret" not in repr(parser.info)
    assert parser.info["settings"]["source"] == "words.vec"
    assert parser.info["settings"]["nested"]["c"] == "hub/name"
