"""The registry of stage classes, under the stable names that model files store."""

from collections.abc import Callable, Collection

from pluggable_parser.core.arrays import SerializedState, require
from pluggable_parser.core.registry import Registry
from pluggable_parser.stages.stage import Stage

STAGES = Registry(
    "stage",
    group="pluggable_parser.stages",
    built_in={
        "segmenter": "pluggable_parser.stages.text.segmentation.segmenter:Segmenter",
        "form-normalizer": "pluggable_parser.stages.text.form_normalizer:FormNormalizer",
        "tagger": "pluggable_parser.stages.text.tagger:Tagger",
        "lemmatiser": "pluggable_parser.stages.text.lemmatiser:Lemmatiser",
        "encoder-segmenter": "pluggable_parser.stages.neural.encoder_segmenter:EncoderSegmenter",
        "transition-parser": (
            "pluggable_parser.stages.transition_parser.decoding.transition_parser:TransitionParser"
        ),
        "pointer-network": "pluggable_parser.stages.neural.pointer_parser:PointerParser",
    },
)


def register_stage[Class: type](name: str) -> Callable[[Class], Class]:
    """Register a `pp.Stage` subclass, so that model files refer to it by name.

    A model with a registered stage loads without `trusted` wherever that name is registered.

    Args:
        name: The name to store in model files. It must be non-empty and have no colon.

    Returns:
        A class decorator that registers the class and returns it unchanged.

    Raises:
        UserError: If `name` is invalid.

    Example:
        >>> import pluggable_parser as pp
        >>> @pp.register_stage("lowercase-lemmas")
        ... class LowercaseLemmas(pp.Stage):
        ...     reads, fills = ("form",), ("lemma",)
        ...
        ...     def annotate(self, treebank, options):
        ...         return treebank.with_columns(lemma=treebank.columns["form"].map(str.lower))
        ...
        ...     def stored(self):
        ...         return {}
        ...
        ...     @classmethod
        ...     def restore(cls, stored, trusted):
        ...         return cls()
    """
    return STAGES.register(name)


def serialize_stage(stage: Stage) -> SerializedState:
    """Return a reference to the class of `stage`, and its state."""
    return {"class": STAGES.make_reference(type(stage)), "state": stage.stored()}


def restore_stage(stored: SerializedState, trusted: Collection[str]) -> Stage:
    """Invert `serialize_stage`. An unregistered class is imported only if it is in `trusted`."""
    cls = STAGES.resolve_reference(stored["class"], trusted)
    require(issubclass(cls, Stage), f"a stage must be a subclass of Stage, got {cls.__name__}")
    stage: Stage = cls.restore(stored["state"], trusted)
    return stage
