"""The network's architecture and training hyperparameters, and their presets."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, Self

from pluggable_parser.core.parameters import check_beam, check_choice, check_number
from pluggable_parser.errors import UserError

SCHEDULES = ("one-cycle", "plateau")

_ZERO_ALLOWED = {"char_filters", "dropout", "word_dropout", "weight_decay", "beta1", "beta2"}
_FRACTION_SETTINGS = {"dropout", "word_dropout", "beta1", "beta2", "decay"}
_MAXIMA = {"layers": 16, "shards": 64, "learning_rate": 1, "weight_decay": 1, "adapter_rate": 1}
_DEFAULT_MAXIMUM = 100_000

ENCODER_SETTINGS = ("encoder_layers", "int8", "finetune", "adapter_rank", "adapter_rate")
# These determine the weight shapes, so a warm-started network (--from) inherits them.
ARCHITECTURE_SETTINGS = (
    *("word_size", "tag_size", "char_size", "char_filters", "pretrained_size", "layers"),
    *("lstm_size", "decoder_input", "decoder_size", "arc_size", "label_size", "shortcuts"),
    *("morphology_size", "encoder_layers", "adapter_rank"),
)


@dataclass(frozen=True)
class NetworkSettings:
    """The hyperparameters that `--set` can override. The defaults are the `compact` preset."""

    word_size: int = 96
    tag_size: int = 64
    char_size: int = 32
    char_filters: int = 64
    pretrained_size: int = 192  # word vectors and encoder states are projected to this size
    layers: int = 3
    lstm_size: int = 112  # in each direction
    decoder_input: int = 64
    decoder_size: int = 64
    arc_size: int = 128
    label_size: int = 48
    # Three additions to the paper's network that make it converge in far fewer epochs: residual
    # connections, the focus word's encoder state as a query input, and a distance score.
    shortcuts: bool = True
    morphology_size: int = 128  # the hidden layer that predicts a pipeline's tags and lemmas

    encoder_layers: int | None = None  # pretrained encoder layers to run; None is two thirds
    int8: bool = True  # run them in 8-bit integers on a CPU; requires onnxruntime
    finetune: bool = False
    adapter_rank: int = 16
    adapter_rate: float = 0.001  # the learning rate of fine-tuning

    epochs: int | None = None  # None derives it from the treebank size
    batch_words: int = 800
    batch_sentences: int = 200
    shards: int = 2  # each batch is split into this many parts, which run in parallel
    dropout: float = 0.3
    word_dropout: float = 0.2
    schedule: str = "one-cycle"
    learning_rate: float = 0.004
    beta1: float = 0.9
    beta2: float = 0.98
    weight_decay: float = 0.05
    clip: float = 1.0
    decay: float = 0.75  # the factor applied to the learning rate on a plateau
    patience: int = 10  # epochs without a better dev score that count as a plateau

    beam: int = 5

    def __post_init__(self) -> None:
        check_beam(self.beam)
        check_choice("schedule", self.schedule, SCHEDULES)
        for field in fields(self):
            name, value = field.name, getattr(self, field.name)
            if field.type is bool:
                check_choice(name, value, (True, False))
            if field.type in (str, bool) or (value is None and field.default is None):
                continue
            is_integer = field.type is not float
            check_number(name, value, 0, inclusive=name in _ZERO_ALLOWED, integer=is_integer)
            if name in _FRACTION_SETTINGS and value >= 1:
                raise UserError(f"the setting {name} must be below 1, got {value}")
            if value > (maximum := _MAXIMA.get(name, _DEFAULT_MAXIMUM)):
                raise UserError(f"the setting {name} must be at most {maximum:,}, got {value}")

    def with_overrides(self, changes: Mapping[str, Any]) -> Self:
        """Return a copy with `changes` applied. A value of `None` leaves the setting unchanged."""
        return replace(self, **{key: value for key, value in changes.items() if value is not None})

    def resolve_epoch_count(self, word_count: int, has_encoder: bool) -> int:
        """Return `epochs`, or a default for a treebank of `word_count` words.

        A small treebank needs more epochs, and they are cheap. An encoder needs fewer.
        """
        default_count = min(max(round(9_000 / word_count**0.5), 10), 60)
        return self.epochs or (default_count // 2 if has_encoder else default_count)


PRESETS = {
    "compact": NetworkSettings(),
    "fast": NetworkSettings(
        word_size=72,
        tag_size=48,
        char_size=24,
        char_filters=40,
        lstm_size=88,
        decoder_input=48,
        decoder_size=48,
        arc_size=112,
        label_size=36,
        dropout=0.25,
    ),
    "paper": NetworkSettings(
        word_size=100,
        tag_size=100,
        char_size=100,
        char_filters=100,
        pretrained_size=100,
        layers=3,
        lstm_size=512,
        decoder_input=256,
        decoder_size=512,
        arc_size=512,
        label_size=128,
        shortcuts=False,
        epochs=200,
        batch_words=5000,
        batch_sentences=32,
        dropout=0.33,
        word_dropout=0.33,
        schedule="plateau",
        learning_rate=0.001,
        beta1=0.9,
        beta2=0.9,
        weight_decay=0.0,
        clip=5.0,
        decay=0.75,
        beam=5,
    ),
}
