"""Exactly the models whose stored state reaches scikit-learn require `--trust sklearn`."""

import pickle

import pytest
import skops.io
import spacy
from click.testing import CliRunner
from distributed import LocalCluster
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import SGDClassifier
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from spacy.tokens import Doc
from trees import parse_bytes

import pluggable_parser as pp
from pluggable_parser import sample
from pluggable_parser.classifiers.storage import deserialize_classifier, serialize_classifier
from pluggable_parser.cli import pparse as pparse_command
from pluggable_parser.nltk_adapter import MaltParser

TRUST_ERROR_PATTERN = r"--trust sklearn\b"


class Wrapper:
    def __init__(self, value):
        self.value = value


class SVCSubclass(SVC):
    pass


class InterfaceOnly(ClassifierMixin, BaseEstimator):
    def __init__(self, note="sklearn.svm"):
        self.note = note


@pytest.fixture(scope="module")
def tree_parser():
    return pp.train(sample.TRAIN, classifier=DecisionTreeClassifier(), columns="form,upos", jobs=1)


@pytest.fixture(scope="module")
def model_path(tree_parser, tmp_path_factory):
    tree_parser.save(path := tmp_path_factory.mktemp("trust") / "tree.pparse")
    return path


def test_trust_check_precedes_deserialization(model_path, monkeypatch):
    monkeypatch.setattr(skops.io, "loads", lambda *_, **__: pytest.fail("skops loaded the state"))
    with pytest.raises(pp.ModelError, match=TRUST_ERROR_PATTERN):
        pp.load(model_path)


@pytest.mark.parametrize(
    "wrap",
    [Wrapper, lambda svc: Wrapper({(1, 2): [svc]})],
    ids=["attribute", "container"],
)
def test_estimator_inside_registered_plugin_requires_trust(make_dataset, wrap):
    pp.register_classifier("wrapper")(Wrapper)
    train = make_dataset(100)
    stored = serialize_classifier(wrap(SVC().fit(train.X, train.y)))
    with pytest.raises(pp.ModelError, match=TRUST_ERROR_PATTERN):
        deserialize_classifier(stored, trusted=())
    assert type(deserialize_classifier(stored, trusted=["sklearn"])) is Wrapper


def test_registered_estimator_subclass_requires_trust(make_dataset):
    pp.register_classifier("subclass")(SVCSubclass)
    train = make_dataset(100)
    estimator = SVCSubclass().fit(train.X, train.y)
    stored = serialize_classifier(estimator)
    with pytest.raises(pp.ModelError, match=TRUST_ERROR_PATTERN):
        deserialize_classifier(stored, trusted=())
    loaded_classifier = deserialize_classifier(stored, trusted=["sklearn"])
    assert loaded_classifier.predict(train.X).tolist() == estimator.predict(train.X).tolist()


def test_sklearn_trust_does_not_apply_to_plugin_code():
    stored = serialize_classifier(Wrapper(SVC()))
    with pytest.raises(pp.ModelError, match=r"--trust \S+:Wrapper --trust sklearn"):
        deserialize_classifier(stored, trusted=())
    with pytest.raises(pp.ModelError, match=r"--trust \S+:Wrapper \("):
        deserialize_classifier(stored, trusted=["sklearn"])


def test_base_estimator_subclass_requires_no_trust():
    pp.register_classifier("interface-only")(InterfaceOnly)
    assert (
        deserialize_classifier(serialize_classifier(InterfaceOnly()), trusted=()).note
        == "sklearn.svm"
    )


def test_linear_estimator_requires_no_trust():
    parser = pp.train(sample.TRAIN, classifier=SGDClassifier(), sentences=30, jobs=1)
    text = sample.TEST.read_bytes()
    assert parse_bytes(pp.load(parser.to_bytes()), text) == parse_bytes(parser, text)


def test_trusted_parser_runs_after_pickling_and_on_dask(tree_parser, model_path):
    text, parser = sample.TEST.read_bytes(), pp.load(model_path, trusted=["sklearn"])
    expected = parse_bytes(tree_parser, text)
    assert parse_bytes(pickle.loads(pickle.dumps(parser)), text) == expected
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp://"}
    with LocalCluster(n_workers=1, processes=False, **options) as cluster:
        assert parse_bytes(parser, text, scheduler=cluster.scheduler_address) == expected


def test_spacy_component_requires_trust(model_path):
    nlp = spacy.blank("en")
    component = nlp.add_pipe("pluggable_parser", config={"model": str(model_path)})
    words = {"words": ["The", "dog", "slept"], "pos": ["DET", "NOUN", "VERB"]}
    with pytest.raises(pp.ModelError, match=TRUST_ERROR_PATTERN):
        component(Doc(nlp.vocab, **words))
    component.trusted = ["sklearn"]
    doc = pickle.loads(pickle.dumps(component))(Doc(nlp.vocab, **words))
    assert [token.head.i for token in doc] == [1, 2, 2]


def test_nltk_adapter_requires_trust(model_path):
    with pytest.raises(pp.ModelError, match=TRUST_ERROR_PATTERN):
        MaltParser(model_path)
    parser = MaltParser(model_path, trusted=["sklearn"])
    [[graph]] = parser.parse_tagged_sents([[("The", "DET"), ("dog", "NOUN"), ("slept", "VERB")]])
    assert str(graph.tree()) == "(slept (dog The))"


@pytest.mark.parametrize("mode", ["parse", "info", "unpack"])
def test_malt_command_requires_trust(model_path, mode, caplog):
    caplog.set_level("INFO", "pluggable_parser")  # restores the level that the command sets
    arguments = ["malt", "-c", str(model_path), "-m", mode, "-i", str(sample.TEST)]
    with pytest.raises(pp.ModelError, match=TRUST_ERROR_PATTERN):
        CliRunner().invoke(pparse_command, arguments, catch_exceptions=False)
    result = CliRunner().invoke(pparse_command, [*arguments, "--trust", "sklearn"])
    assert result.exit_code == 0, result.exception
