"""Filtering a spec when the data lacks some of the columns that it reads."""

import logging

import pytest

import pluggable_parser as pp
from pluggable_parser import sample
from pluggable_parser.features.spec import FeatureSpec
from pluggable_parser.pipeline.loading import load
from pluggable_parser.transitions import make_system

SYSTEM = make_system("arc-eager")


@pytest.mark.parametrize(("spec_column", "data_column"), [("xpos", "upos"), ("upos", "xpos")])
def test_missing_tag_column_is_replaced_by_the_available_one(spec_column, data_column, caplog):
    def make_spec(tag, *extra_templates):
        moves = (
            f"s0.{tag} + b0.form",
            f"between(s0, b0).{tag}",
            f"b0.{tag}.prefix1",
            *extra_templates,
        )
        return FeatureSpec("mine", moves, (f"head.{tag}",))

    caplog.set_level(logging.INFO, "pluggable_parser")
    filtered_spec = make_spec(spec_column, "s0.lemma").filter_by_columns(
        SYSTEM, ["form", data_column], data_column
    )
    assert filtered_spec == make_spec(data_column)
    assert caplog.messages == [
        f"The spec reads {data_column} instead of {spec_column}.",
        "Left out the templates that need lemma.",
    ]


def test_tag_column_is_replaced_per_template_list():
    spec = FeatureSpec("mine", ("s0.xpos", "s0.form"), ("head.tag", "dependent.xpos"))
    filtered_spec = spec.filter_by_columns(SYSTEM, ["form", "upos"], "upos")
    assert filtered_spec == FeatureSpec("mine", ("s0.upos", "s0.form"), ("head.tag",))


def test_tag_templates_are_dropped_if_data_has_no_tags():
    spec = FeatureSpec("mine", ("s0.xpos", "b0.tag", "s0.form"))
    assert spec.filter_by_columns(SYSTEM, ["form"], "upos").templates == ("s0.form",)


def test_spec_without_usable_tag_templates_is_rejected():
    spec = FeatureSpec("mine", ("s0.tag + s0.lemma", "s0.form"))
    with pytest.raises(pp.SpecError, match=r"no template that reads a tag uses only.*\(form"):
        spec.filter_by_columns(SYSTEM, ["form", "upos"], "upos")


def test_saved_model_retains_tag_column_replacement(tmp_path):
    (path := tmp_path / "mine.toml").write_text('templates = ["s0.xpos + b0.xpos", "b0.form"]')
    parser = pp.train(sample.TRAIN, features=path, columns="form,upos")
    loaded_parser = load(parser.to_bytes())
    assert loaded_parser.parsing_stage.spec.templates == ("s0.upos + b0.upos", "b0.form")
    assert list(loaded_parser.parse_all(sample.TEST)) == list(parser.parse_all(sample.TEST))
