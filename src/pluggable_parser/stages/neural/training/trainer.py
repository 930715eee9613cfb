"""The trainer for `--classifier pointer`. Importing this module must not import torch."""

import os
from dataclasses import fields, replace
from typing import TYPE_CHECKING, Any

from pluggable_parser.classifiers.protocol import get_parameter_defaults
from pluggable_parser.core.files import PathLike
from pluggable_parser.core.parameters import check_choice, check_name, check_type
from pluggable_parser.errors import UserError
from pluggable_parser.features.vectors import WordVectors
from pluggable_parser.stages.input_checks import InputChecks
from pluggable_parser.stages.neural.extras import require_encoder, require_torch, supports_int8
from pluggable_parser.stages.neural.hyperparameters import (
    ARCHITECTURE_SETTINGS,
    ENCODER_SETTINGS,
    PRESETS,
    NetworkSettings,
)
from pluggable_parser.stages.neural.pointer_parser import PointerParser
from pluggable_parser.stages.options import TrainingConfig
from pluggable_parser.stages.stage import Trainer, TrainingJob
from pluggable_parser.stages.transition_parser.training.trainers import FitFunction, ParserTrainer
from pluggable_parser.transitions.system import MAX_WORDS_IF_QUADRATIC
from pluggable_parser.treebank.corpus import WORD_COLUMNS

if TYPE_CHECKING:
    from pluggable_parser.stages.neural.model import PointerModel
    from pluggable_parser.stages.neural.pretrained.encoder import Encoder


class PointerNetwork:
    """A neural network that points at each word's head (torch).

    `preset` is `compact`, `fast` or `paper`. `epochs`, `beam` and any other field of
    `NetworkSettings` override it. `vectors` is a text file of word vectors, and `encoder` a
    Hugging Face name or directory.
    """

    def __init__(
        self,
        preset: str = "compact",
        epochs: int | None = None,
        beam: int | None = None,
        device: str = "auto",
        vectors: PathLike | None = None,
        encoder: PathLike | None = None,
        **overrides: Any,
    ) -> None:
        self.preset = preset
        self.epochs = epochs
        self.beam = beam
        self.device = device
        self.vectors = vectors
        self.encoder = encoder
        self.overrides = overrides


class PointerTrainer(ParserTrainer):
    """Validates the settings of a `PointerNetwork` and trains a `PointerParser` with them."""

    systems = ("left-to-right", "top-down")
    settings_class = PointerNetwork
    max_words = MAX_WORDS_IF_QUADRATIC
    saves_checkpoints = True
    can_warm_start = True

    def __init__(self, config: TrainingConfig) -> None:
        super().__init__(config)
        network = self.learner
        require_torch()
        if config.system not in (None, *self.systems):
            raise UserError(
                f"this classifier works with the systems {', '.join(self.systems)} only, "
                f"got {config.system!r}"
            )
        if config.features is not None:
            raise UserError(
                f"features must be unset for the pointer network, which learns its features, "
                f"got {config.features!r}"
            )
        check_choice("preset", network.preset, PRESETS)
        check_type("encoder", network.encoder, str | os.PathLike, "a name or a path")
        valid_names = [
            *get_parameter_defaults(PointerNetwork),
            *(field.name for field in fields(NetworkSettings)),
        ]
        for name in network.overrides:
            check_name("setting", name, dict.fromkeys(valid_names))
        self.overrides = {"epochs": network.epochs, "beam": network.beam}
        self.overrides |= network.overrides
        self.settings = PRESETS[network.preset].with_overrides(self.overrides)
        if network.encoder is not None:
            self._configure_encoder()
        elif config.from_model is None:
            for name in network.overrides.keys() & set(ENCODER_SETTINGS):
                raise UserError(
                    f"the setting {name} requires an encoder, but encoder is unset; "
                    "pass --set encoder=NAME"
                )
        self._encoder: Encoder | None = None
        self.config = replace(self.config, system=config.system or self.systems[0])

    def _configure_encoder(self) -> None:
        """Check the encoder's dependencies. Without onnxruntime, `int8` defaults to false."""
        require_encoder(UserError, adapters=self.settings.finetune)
        if supports_int8():
            return
        if self.overrides.get("int8"):
            raise UserError(
                "int8=true requires the packages onnx and onnxruntime, which the `encoder` extra "
                "installs on Python 3.14 only. Omit the setting to run the encoder in float32"
            )
        self.settings = replace(self.settings, int8=False)

    def make_custom_text_trainers(self) -> list[Trainer]:
        """Return only a segmenter trainer, since the network predicts tags and lemmas itself."""
        from pluggable_parser.stages.neural.encoder_segmenter import EncoderSegmenterTrainer

        return [EncoderSegmenterTrainer(self.config, self._get_encoder)]

    def get_trusted_names(self) -> list[str]:
        return [] if self.learner.encoder is None else [os.fspath(self.learner.encoder)]

    def plan_training(self, job: TrainingJob) -> tuple[list[str], FitFunction]:
        """Return the input columns for `job` and the function that trains the parser."""
        columns = [name for name in WORD_COLUMNS if name in job.columns]
        if not columns:
            raise UserError(
                f"columns must include one of {', '.join(WORD_COLUMNS)} for the pointer network, "
                f"got {list(job.columns)}"
            )
        if (self._get_encoder(job) or self._has_vectors(job)) and "form" not in columns:
            raise UserError(
                f"columns must include form for word vectors or an encoder, got {columns}"
            )
        return [
            name for name in columns if name != "lemma" or not self.config.pipeline
        ], self._fit_parser

    def _fit_parser(self, job: TrainingJob, checks: InputChecks) -> PointerParser:
        from pluggable_parser.stages.neural.tagging import MorphologyPredictor
        from pluggable_parser.stages.neural.training.fitting import (
            PretrainedComponents,
            fit_pointer_model,
        )
        from pluggable_parser.stages.text.text_trainers import LemmatiserTrainer, TaggerTrainer

        vectors, morphology, input_treebank = self._get_vectors(job), None, job.treebank
        if self.config.pipeline:
            trainers = TaggerTrainer(self.config), LemmatiserTrainer(self.config)
            if any(trainer.can_train(job) for trainer in trainers):
                morphology, input_treebank = MorphologyPredictor.fit(job, *trainers)
        components = PretrainedComponents(
            vectors, self._get_encoder(job), morphology, _get_initial_model(job)
        )
        job = replace(job, columns=list(checks.columns))
        model = fit_pointer_model(
            job, self.config, self._resolve_settings(job), components, input_treebank
        )
        return PointerParser(model=model, labels=model.labels, checks=checks)

    def _resolve_settings(self, job: TrainingJob) -> NetworkSettings:
        """Return the settings for `job`. With `--from`, use the initial model's architecture."""
        if not (initial_model := _get_initial_model(job)):
            return self.settings
        architecture = {
            name: getattr(initial_model.settings, name) for name in ARCHITECTURE_SETTINGS
        }
        for name, value in architecture.items():
            if self.overrides.get(name) not in (None, value):
                raise UserError(
                    f"the network of --from has {name}={value}, which cannot be overridden"
                )
        return replace(self.settings, **architecture)

    def _get_encoder(self, job: TrainingJob) -> Encoder | None:
        """Return the encoder of the initial model of `job` or of the settings, loaded once."""
        from pluggable_parser.stages.neural.pretrained.encoder import Encoder

        name, initial_model = self.learner.encoder, _get_initial_model(job)
        if self._encoder is None and initial_model and initial_model.encoder:
            self._configure_encoder()
            self._encoder = initial_model.encoder.with_config(int8=self.settings.int8)
        settings = self._resolve_settings(job)
        if (
            initial_model
            and name is not None
            and not (initial_model.encoder and initial_model.encoder.has_name(name))
        ):
            raise UserError(f"the network of --from was not trained with the encoder {name}")
        if self._encoder is None and name is not None:
            self._encoder = Encoder.from_pretrained(
                os.fspath(name), settings.encoder_layers, settings.int8
            )
        if self._encoder is None and settings.finetune:
            raise UserError("finetune=true, but the network of --from has no encoder to fine-tune")
        return self._encoder

    def _has_vectors(self, job: TrainingJob) -> bool:
        return bool(
            job.embeddings or ((initial_model := _get_initial_model(job)) and initial_model.vectors)
        )

    def _get_vectors(self, job: TrainingJob) -> WordVectors | None:
        """Return the word vectors of `job`, or else those of the initial model."""
        initial_model = _get_initial_model(job)
        if not job.embeddings:
            return initial_model.vectors if initial_model else None
        vectors = job.embeddings.vectors
        if (
            initial_model
            and (dimension := initial_model.vectors.dimension if initial_model.vectors else 0)
            != vectors.dimension
        ):
            raise UserError(
                f"the network of --from has word vectors of dimension {dimension}, "
                f"got {vectors.dimension}"
            )
        return vectors


def _get_initial_model(job: TrainingJob) -> PointerModel | None:
    """Return the model of `job.initial_stage` (`--from`), or None."""
    if job.initial_stage is not None and not isinstance(job.initial_stage, PointerParser):
        raise UserError(
            "--from takes a model that was trained with --classifier pointer, "
            f"got a model with a {type(job.initial_stage).__name__}"
        )
    return job.initial_stage.model if job.initial_stage else None
