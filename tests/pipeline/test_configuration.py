"""One configuration serves the command line, Python, files and experiments."""

import dataclasses
import json
import tomllib

import pytest
from trees import parse_bytes

import pluggable_parser as pp
from pluggable_parser import cli, sample
from pluggable_parser.stages.options import ParseOptions

TEXT = sample.TEST.read_bytes()
OPTIONS = {"classifier": "logistic", "system": "swap", "columns": ["form", "upos"], "beam": 2}


def test_config_file_equals_keywords_and_keywords_override_it(tmp_path):
    (tmp_path / "spec.toml").write_text('templates = ["s0.tag + s1.tag", "b0.tag"]')
    (file := tmp_path / "config.toml").write_text(
        "".join(f"{key} = {json.dumps(value)}\n" for key, value in OPTIONS.items())
        + 'features = "spec.toml"\n[settings]\nC = 2\nprune = 0\n'
    )
    options = {**OPTIONS, "features": tmp_path / "spec.toml", "settings": {"C": 2, "prune": 0}}
    assert (
        pp.train(sample.TRAIN, config=file).to_bytes()
        == pp.train(sample.TRAIN, **options).to_bytes()
    )
    info = pp.train(sample.TRAIN, config=file, beam=3, settings={"C": 4}, sentences=9).info
    assert (info["beam"], info["config"]["settings"]) == (3, {"C": 4, "prune": 0})


def test_config_printed_by_info_reproduces_the_model(invoke_pparse, tmp_path):
    options = "--classifier", "libsvm", "--set", "split=none", "--sentences", 20, "--seed", 3
    invoke_pparse("train", sample.TRAIN, *options, "--system", "stacklazy", "-o", "first")
    printed_config = invoke_pparse("info", "first").stdout
    (tmp_path / "config.toml").write_text(
        printed_config[printed_config.index("# The configuration") :]
    )
    assert tomllib.loads((tmp_path / "config.toml").read_text())["system"] == "swap"
    invoke_pparse("train", sample.TRAIN, "--config", "config.toml", "-o", "second")
    assert (tmp_path / "first").read_bytes() == (tmp_path / "second").read_bytes()


def test_info_reports_effective_settings(parser):
    info = pp.load(parser.to_bytes()).info
    assert None not in info["settings"].values()
    assert info["settings"]["C"] < info["label_settings"]["left labels"]["C"]


@pytest.mark.parametrize(
    ("spec", "text"),
    [
        (["s0.tag + b0.tag"], 'templates = ["s0.tag + b0.tag"]'),
        ({"extends": "compact", "min_count": 3}, 'extends = "compact"\nmin_count = 3'),
    ],
)
def test_a_spec_in_memory_equals_its_file(spec, text, tmp_path):
    (file := tmp_path / "spec.toml").write_text(text)
    loaded_parser = pp.load(pp.train(sample.TRAIN, features=spec).to_bytes())
    assert parse_bytes(loaded_parser, TEXT) == parse_bytes(
        pp.train(sample.TRAIN, features=file), TEXT
    )
    assert loaded_parser.info["config"]["features"] == spec


def test_commands_accept_every_option():
    def get_command_flags(command):
        return {name for option in cli.pparse.commands[command].params for name in option.opts}

    def get_field_flags(cls):
        return {f"--{field.name}".replace("_", "-") for field in dataclasses.fields(cls)}

    assert get_field_flags(pp.TrainingConfig) - get_command_flags("train") == {
        "--settings",
        "--from-model",
    }
    assert {"--set", "--from"} <= get_command_flags("train")
    assert get_command_flags("train") - {"treebanks"} <= get_command_flags("curve")
    assert get_field_flags(ParseOptions) <= get_command_flags("parse")


def test_learning_curve_matches_train_for_equal_options():
    sentences = list(pp.read(sample.TRAIN))
    options = {"explore": 1, "beam": 3, "sentences": 40, "seed": 2, "features": {"extends": "fast"}}
    curve = pp.learning_curve(sample.TRAIN, test=sample.TEST, sizes=[50], jobs=1, **options)
    (run,) = curve.results
    trees = pp.train(sentences, **options).parse_all(sample.TEST)
    assert (run.sentences, run.las) == (40, pp.evaluate(sample.TEST, trees).las)


def test_misspelled_keyword_error_suggests_valid_name(parser):
    for call, suggestion in [
        (lambda: parser.parse(["Hi"], confidense=True), "confidence"),
        (lambda: pp.train(sample.TRAIN, clasifier="tree"), "classifier"),
    ]:
        with pytest.raises(
            TypeError, match=f"unknown option .* Did you mean '{suggestion}'"
        ) as error:
            call()
        assert isinstance(error.value, pp.UserError)


@pytest.mark.parametrize(
    "text", ["explor = 1", "explore = -1", "order = 3", "skip_invalid = 'no'", "["]
)
def test_config_error_names_the_file(text, tmp_path):
    (file := tmp_path / "config.toml").write_text(text)
    with pytest.raises(pp.UserError, match=r"config\.toml"):
        pp.train(sample.TRAIN, config=file)


def test_models_and_configurations_are_immutable(parser):
    for instance, name in (
        (parser, "stages"),
        (parser.stages[0], "beam"),
        (pp.TrainingConfig(), "seed"),
    ):
        with pytest.raises(dataclasses.FrozenInstanceError):
            setattr(instance, name, 1)
