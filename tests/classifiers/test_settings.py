"""How settings reach a classifier, and how inferred settings are recorded."""

import pickle

import numpy as np
import pytest

import pluggable_parser as pp
from pluggable_parser import sample
from pluggable_parser.classifiers import CLASSIFIERS
from pluggable_parser.classifiers.protocol import FitContext, make_classifier
from pluggable_parser.classifiers.scoring import train_scorer
from pluggable_parser.pipeline.loading import load

SETTINGS = {
    "linearsvm": {"C": 0.25, "solver": 1},
    "logistic": {"C": 2, "screen": False},
    "polysvm": {"min_count": 2, "tolerance": 0.25},
    "libsvm": {"kernel": "rbf", "gamma": 0.25, "degree": 3},
    "tree": {"criterion": "entropy", "max_depth": 6},
    "naivebayes": {"alpha": 0.5},
    "knn": {"k": 3, "voting": "majority"},
    "split": {"classifier": "logistic", "settings": {"C": 0.5}, "min_part": 50},
}


def convert_to_numpy(value):
    if isinstance(value, dict):
        return {name: convert_to_numpy(item) for name, item in value.items()}
    return {bool: np.bool_, int: np.int64, float: np.float32, str: np.str_}[type(value)](value)


@pytest.mark.parametrize("name", SETTINGS)
def test_name_class_and_instance_produce_identical_models(name):
    def train_and_parse(classifier, settings=None):
        trained_parser = pp.train(
            sample.TRAIN, classifier=classifier, settings=settings, sentences=8
        )
        parser = load(trained_parser.to_bytes())
        trees = parser.parse_all(sample.TEST, force=True)
        return parser.info, [(word["head"], word["deprel"]) for tree in trees for word in tree]

    cls, settings = CLASSIFIERS.find_class(name), convert_to_numpy(SETTINGS[name])
    first_setting, *remaining_settings = settings.items()
    expected = train_and_parse(name, SETTINGS[name])
    assert train_and_parse(name, settings) == expected
    assert train_and_parse(cls, settings) == expected
    assert train_and_parse(cls(**settings)) == expected
    assert train_and_parse(cls(**dict(remaining_settings)), dict([first_setting])) == expected


class DerivedAttribute:
    def __init__(self, width=1, depth=1, **extras):
        self.width, self.depth, self.extras = width, depth, extras
        self.area = width * depth


def test_instance_settings_pass_through_constructor():
    original_classifier = DerivedAttribute(width=2, colour="red")
    original_classifier.nominal = True
    configured_classifier = make_classifier(original_classifier, {"depth": 3})
    assert (
        configured_classifier.area,
        configured_classifier.extras,
        configured_classifier.nominal,
    ) == (6, {"colour": "red"}, True)
    assert original_classifier.area == 2


def test_constructor_parameter_without_attribute_is_required():
    original_classifier = DerivedAttribute(width=2)
    del original_classifier.width
    with pytest.raises(pp.UserError, match="specify width explicitly in the settings"):
        make_classifier(original_classifier, {"depth": 3})
    assert make_classifier(original_classifier, {"depth": 3, "width": 2}).area == 6


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("linearsvm", {"tolerence": 1}, "tolerance"),
        ("perceptron", {"epochs": 0}, "epochs must be an integer"),
        ("perceptron", {"epochs": np.True_}, "epochs must be an integer >= 1, got True"),
    ],
)
def test_invalid_instance_setting_raises_specific_error(name, settings, message):
    classifier = name if name == "perceptron" else CLASSIFIERS.find_class(name)()
    with pytest.raises(pp.UserError, match=message):
        pp.train(sample.TRAIN, classifier=classifier, settings=settings)


@pytest.mark.parametrize(
    ("name", "settings", "inferred_names"),
    [
        ("linearsvm", {}, {"C", "tolerance", "prune"}),
        ("linearsvm", {"C": 1, "prune": 0}, {"tolerance"}),
        ("logistic", {}, {"prune"}),
        ("polysvm", {}, {"C", "min_count", "prune"}),
        ("naivebayes", {}, set()),
        ("tree", {}, set()),
    ],
)
def test_inferred_settings_reproduce_model(make_dataset, name, settings, inferred_names):
    train = make_dataset()
    scorer = train_scorer(make_classifier(name, settings), train.examples, FitContext())
    inferred_settings = pickle.loads(
        pickle.dumps(scorer)
    ).settings_used  # as a worker process returns it
    assert inferred_settings.keys() == inferred_names and {
        type(value) for value in inferred_settings.values()
    } <= {
        int,
        float,
    }
    retrained_scorer = train_scorer(
        make_classifier(name, settings | inferred_settings), train.examples, FitContext()
    )
    assert retrained_scorer.settings_used == {}
    assert (retrained_scorer.compute_scores(train.ids) == scorer.compute_scores(train.ids)).all()


def test_trained_parser_retains_inferred_settings():
    decisions = pp.train(sample.TRAIN, sentences=8).parsing_stage.classifiers
    assert 0 < decisions["moves"].scorer.settings_used["C"] < 1
