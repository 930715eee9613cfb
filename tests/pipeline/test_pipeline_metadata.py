"""The training metadata of a pipeline model."""

import pytest
from sklearn.linear_model import SGDClassifier

import pluggable_parser as pp
from pluggable_parser import sample
from pluggable_parser.classifiers.learners.naivebayes import NaiveBayes


@pytest.mark.parametrize(
    ("tagger", "name", "settings"),
    [
        (None, "linearsvm", {"tagger.C": 0.1}),
        (NaiveBayes, "naivebayes", {}),
        (SGDClassifier(alpha=0.01), "sklearn.linear_model", {"tagger.alpha": 0.01}),
    ],
)
def test_stored_config_reproduces_the_model(tagger, name, settings):
    parser = pp.train(sample.TEST, pipeline=True, tagger=tagger)
    config = parser.info["config"]
    assert config["tagger"].startswith(name) and config["settings"] == settings
    assert pp.train(sample.TEST, config=config).to_bytes() == parser.to_bytes()
    assert repr(parser) == f"<Parser: linearsvm, arc-eager, pipeline with {config['tagger']}>"


def test_config_printed_by_info_reproduces_the_model(invoke_pparse, tmp_path):
    invoke_pparse("train", sample.TEST, "--pipeline", "--set", "tagger.C=0.5")
    model = tmp_path / "test-linearsvm-pipeline.pparse"
    table, _, config = invoke_pparse("info", model).stdout.partition("\n\n")
    assert "upos, head, deprel" in table
    (tmp_path / "config.toml").write_text(config)
    pp.train(sample.TEST, config=tmp_path / "config.toml").save(tmp_path / "retrained")
    assert (tmp_path / "retrained").read_bytes() == model.read_bytes()


def test_dev_scores_use_predicted_tags():
    parser = pp.train(sample.TRAIN, dev=sample.TEST, pipeline=True)
    scores = pp.evaluate(sample.TEST, parser.parse_all(sample.TEST, retag=True))
    assert parser.info["dev"] == vars(scores) and scores.upos < 100


def test_tagger_spec_is_not_suggested_as_a_parser_spec():
    for features in "nonsense", {"extends": "nonsense"}:
        with pytest.raises(pp.UserError, match="compact") as error:
            pp.train(sample.TEST, features=features)
        assert "pipeline" not in str(error.value)
