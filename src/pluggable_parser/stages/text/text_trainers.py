"""Train the stages of a pipeline, each only if the treebank annotates its columns."""

from collections.abc import Mapping
from importlib import resources
from typing import Any

from pluggable_parser.classifiers.conformance import check_savable
from pluggable_parser.classifiers.protocol import (
    check_required_methods,
    is_parallel,
    make_classifier,
)
from pluggable_parser.core.parameters import read_toml
from pluggable_parser.errors import InputError, SpecError, UserError, format_unknown_name
from pluggable_parser.stages.options import TrainingConfig
from pluggable_parser.stages.stage import Trainer, TrainingJob
from pluggable_parser.stages.tagsets import TAGSET_COLUMNS
from pluggable_parser.stages.text.lemmatiser import Lemmatiser
from pluggable_parser.stages.text.segmentation.segmenter import Segmenter
from pluggable_parser.stages.text.tagger import Tagger
from pluggable_parser.stages.text.word_classifier import (
    SPEC_COLUMNS,
    TrainingContext,
    parse_templates,
)

# Few features fire on a rare word, so these classifiers need less regularisation than the parser's.
_DEFAULT_CLASSIFIER, _DEFAULT_SETTINGS = "linearsvm", {"C": 0.1}


class TextTrainer(Trainer):
    """Base class of the trainers that use the `tagger` classifier and its templates."""

    def __init__(self, config: TrainingConfig) -> None:
        super().__init__(config)
        try:
            name = config.tagger or _DEFAULT_CLASSIFIER
            defaults = _DEFAULT_SETTINGS if name == _DEFAULT_CLASSIFIER else {}
            self.learner = make_classifier(name, defaults | config.tagger_settings)
            check_required_methods(self.learner)
        except UserError as error:
            raise UserError(f"--tagger: {error}") from None
        self.is_thread_safe = is_parallel(self.learner)
        self.spec = load_text_spec(config.tagger_features, is_fast=config.features == "fast")

    def check_savable(self) -> None:
        check_savable(self.learner)

    def make_context(self, job: TrainingJob) -> TrainingContext:
        return TrainingContext(self.learner, self.spec, self.config.seed, job)

    def select_tag_columns(self, job: TrainingJob) -> list[str]:
        """Return the tag columns to predict.

        The parser ignores a tag column that duplicates the other, but the output needs both.
        """
        names, columns = set(job.columns), job.treebank.columns
        if self.config.columns is None and job.tag_column in names:
            upos, xpos = columns["upos"], columns["xpos"]
            names |= {"upos", "xpos"} if (upos.get_codes_in(xpos) == xpos.codes).all() else set()
        return [name for name in TAGSET_COLUMNS if name in names]


class SegmenterTrainer(TextTrainer):
    """Trains the stage that splits raw text."""

    def train(self, job: TrainingJob) -> Segmenter:
        if "form" not in job.columns:
            raise InputError(f"a pipeline requires the column form, got columns={job.columns}")
        return Segmenter.fit(job.treebank, self.make_context(job))


class TaggerTrainer(TextTrainer):
    """Trains the stage that fills UPOS, XPOS and FEATS."""

    def can_train(self, job: TrainingJob) -> bool:
        return bool(self.select_tag_columns(job))

    def train(self, job: TrainingJob) -> Tagger:
        return Tagger.fit(job.treebank, self.select_tag_columns(job), self.make_context(job))


class LemmatiserTrainer(TextTrainer):
    """Trains the stage that fills LEMMA."""

    def can_train(self, job: TrainingJob) -> bool:
        return "lemma" in job.columns

    def train(self, job: TrainingJob) -> Lemmatiser:
        return Lemmatiser.fit(job.treebank, self.select_tag_columns(job), self.make_context(job))


TEXT_TRAINERS = SegmenterTrainer, TaggerTrainer, LemmatiserTrainer


def load_text_spec(overrides: Any, is_fast: bool = False) -> dict[str, list[str]]:
    """Return the built-in template lists, updated from `overrides`: a dict, a TOML path or None."""
    directory = resources.files("pluggable_parser.feature_specs")
    spec = read_toml(str(directory / "pipeline.toml"))
    if is_fast:
        spec |= read_toml(str(directory / "pipeline-fast.toml"))
    if overrides:
        spec |= overrides if isinstance(overrides, Mapping) else read_toml(overrides)
    for name, templates in spec.items():
        if name not in SPEC_COLUMNS:
            raise SpecError(format_unknown_name("list of templates", name, SPEC_COLUMNS))
        is_list = isinstance(templates, list | tuple)
        if not is_list or not all(isinstance(template, str) for template in templates):
            raise SpecError(f"`{name}` must be a list of strings, got {templates!r}")
        if templates or name != "guesses":
            parse_templates(name, templates)
    if not spec["guesses"]:
        spec["tags"] = [template for template in spec["tags"] if ".guess" not in template]
    return spec
