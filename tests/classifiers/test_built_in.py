"""Behaviour that every built-in learner must have."""

import copy
import pickle
import subprocess
import sys

import numpy as np
import pytest

import pluggable_parser as pp
from pluggable_parser import sample
from pluggable_parser.classifiers.protocol import FitContext, make_classifier
from pluggable_parser.classifiers.scoring import deserialize_scorer, train_scorer
from pluggable_parser.transitions import SYSTEMS

LEARNERS = ["libsvm", "polysvm", "logistic", "tree", "naivebayes", "knn", "split"]


def parse_test_set(parser):
    trees = parser.parse_all(sample.TEST)
    return [[(word["head"], word["deprel"]) for word in tree] for tree in trees]


@pytest.mark.parametrize("name", [*LEARNERS, "linearsvm"])
def test_learner_passes_conformance_check(name):
    pp.check_classifier(name)


@pytest.mark.parametrize("system", SYSTEMS.built_in)
@pytest.mark.parametrize("name", LEARNERS)
def test_learner_trains_with_every_system(name, system):
    parser = pp.train(sample.TRAIN, classifier=name, system=system, sentences=50, jobs=1)
    assert pp.evaluate(sample.TEST, parser.parse_all(sample.TEST)).las > 55


def test_saved_models_parse_identically_without_scikit_learn(tmp_path):
    expected = {}
    for name in LEARNERS:
        parser = pp.train(sample.TRAIN, classifier=name, sentences=50, jobs=1)
        parser.save(tmp_path / name)
        parser.parse_file(sample.TEST, tmp_path / "output")
        expected[name] = (tmp_path / "output").read_bytes()
    program = (
        "import sys; sys.modules['sklearn'] = sys.modules['liblinear'] = None\n"
        "import pluggable_parser as pp\n"
        f"for name in {LEARNERS}: pp.load(name).parse_file({str(sample.TEST)!r}, name + '.out')"
    )
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)
    assert {name: (tmp_path / f"{name}.out").read_bytes() for name in LEARNERS} == expected


@pytest.mark.parametrize("name", LEARNERS)
def test_parser_is_picklable(name):
    parser = pp.train(sample.TRAIN, classifier=name, sentences=20, jobs=1)
    assert parse_test_set(pickle.loads(pickle.dumps(parser))) == parse_test_set(parser)


@pytest.mark.parametrize(("alias", "name"), [("j48", "tree"), ("timbl", "knn")])
def test_alias_resolves_to_canonical_name(alias, name):
    info = pp.train(sample.TRAIN, classifier=alias, sentences=5).info
    assert (info["classifier"], info["features"]) == (name, "compact")


@pytest.mark.parametrize("name", LEARNERS)
def test_learner_trains_on_one_sentence(name):
    parser = pp.train(sample.TRAIN, classifier=name, sentences=1)
    assert len(parser.parse([("Go", "VERB"), ("home", "NOUN")], force=True)) == 2


@pytest.mark.parametrize(
    ("name", "setting", "value"),
    [
        ("libsvm", "kernel", "cubic"),
        ("libsvm", "degree", 1.5),
        ("libsvm", "gamma", 0),
        ("libsvm", "coef0", "one"),
        ("libsvm", "min_part", 0),
        ("polysvm", "min_count", 0),
        ("polysvm", "C", -1),
        ("logistic", "solver", 4),
        ("logistic", "tolerance", "low"),
        ("tree", "criterion", "c45"),
        ("tree", "smoothing", -1),
        ("tree", "max_depth", 0),
        ("naivebayes", "alpha", 0),
        ("knn", "k", 0),
        ("knn", "k", 10**6),
        ("knn", "voting", "loud"),
        ("split", "settings", "C=1"),
    ],
)
def test_invalid_setting_error_names_the_setting(name, setting, value):
    with pytest.raises(pp.UserError, match=rf"\b{setting} must"):
        pp.train(sample.TRAIN, classifier=name, settings={setting: value}, sentences=5)


def find_arrays(stored):
    """Yield the container and the key of each array in a serialised scorer."""
    for key, value in stored.items() if isinstance(stored, dict) else enumerate(stored):
        if isinstance(value, np.ndarray):
            yield stored, key
        elif isinstance(value, dict | list):
            yield from find_arrays(value)


def corrupt_array(array, rng):
    """Yield copies of `array` with a wrong dtype, shape or value."""
    yield array.astype(np.complex64)
    yield array[None]
    if array.ndim and array.size:
        yield array[:-1]
        for value in (-(2**31), -2, 2**26, 2**31 - 1) if array.dtype.kind == "i" else (np.nan,):
            if array.dtype.kind in "if":
                corrupted_array = array.copy()
                corrupted_array.flat[rng.integers(array.size)] = value
                yield corrupted_array


@pytest.mark.parametrize("name", ["libsvm", "polysvm", "tree", "knn"])
def test_corrupted_arrays_are_rejected_or_safe(name, make_dataset):
    examples, rng = make_dataset(row_count=120).examples, np.random.default_rng(0)
    settings = {"min_part": 50, "split": "a"} if name == "libsvm" else {}
    stored = train_scorer(make_classifier(name, settings), examples, FitContext()).stored()
    rejected_count = 0
    for container, key in find_arrays(stored):
        original_value = container[key]
        for container[key] in corrupt_array(original_value, rng):
            try:
                scorer = deserialize_scorer(copy.deepcopy(stored), examples.layout, 4, ())
            except ValueError, IndexError, pp.PluginError:
                rejected_count += 1
            else:
                # Some numbers, such as a count or the code in a rule, have no invalid value.
                assert key in ("counts", "rules"), key
                assert np.isfinite(scorer.compute_scores(examples.ids)).all()
        container[key] = original_value
    assert rejected_count > 10


@pytest.mark.parametrize("solver", [1, 2, 3, 5])
def test_default_tolerance_converges_for_every_solver(parser, solver):
    trained_parser = pp.train(sample.TRAIN, dev=sample.TEST, settings={"solver": solver, "C": 0.1})
    assert trained_parser.info["dev"]["las"] > parser.info["dev"]["las"] - 5
