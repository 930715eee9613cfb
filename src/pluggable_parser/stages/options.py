"""The training and parsing options. Each is declared once, as a dataclass field in this module.

Command-line options, Python keyword arguments, `--config` keys, experiment options and the
`Attributes` sections of the docstrings are all generated from those fields.
"""

import inspect
import os
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Self

from pluggable_parser.core.files import PathLike
from pluggable_parser.core.parameters import (
    MAX_BEAM_WIDTH,
    build_options,
    check_beam,
    check_number,
    check_options,
    check_type,
    make_option,
    read_toml,
    to_builtin,
)
from pluggable_parser.errors import UserError

TAGGER_PREFIX = "tagger."  # marks a key of `settings` as a parameter of the tagger's classifier
_TREE_FORMATS_HELP = "The input format. conll: CoNLL-U or CoNLL-X; malttab: Malt-TAB"


def _document_options[Options](cls: type[Options]) -> type[Options]:
    """Append an `Attributes` section, made of the fields' help, to the docstring of `cls`."""
    lines = [inspect.cleandoc(cls.__doc__ or ""), "", "Attributes:"]
    for field in fields(cls):  # type: ignore[arg-type]
        choices = ", ".join(f"`{choice}`" for choice in field.metadata["choices"])
        suffix = f" One of {choices}." if choices else ""
        lines.append(f"    {field.name}: {field.metadata['help']}{suffix}")
    cls.__doc__ = "\n".join(lines)
    return cls


@dataclass(frozen=True, kw_only=True)
class ReadingOptions:
    """The options of every command that reads sentences."""

    format: str = make_option("conll", f"{_TREE_FORMATS_HELP}.", "NAME")
    encoding: str = make_option("utf-8", "The text encoding of the input.", "NAME")


@dataclass(frozen=True, kw_only=True)
class _SharedOptions(ReadingOptions):
    """The options that training and parsing have in common."""

    beam: int | None = make_option(None, "The beam width; 1 is greedy search.", "N")
    device: str = make_option(
        "auto", "The device that runs the pointer network.", choices=("auto", "cpu", "cuda")
    )
    skip_invalid: bool = make_option(False, "Skip and report invalid sentences.")

    def __post_init__(self) -> None:
        check_options(self)
        check_beam(self.beam)

    def require_cpu(self) -> None:
        """Reject `device="cuda"`. Stages that have no GPU implementation call this.

        Raises:
            UserError: If `device` is `cuda`.

        Example:
            >>> import pluggable_parser as pp
            >>> pp.TrainingConfig(device="cuda").require_cpu()  # doctest: +ELLIPSIS
            Traceback (most recent call last):
            pluggable_parser.errors.UserError: --device cuda applies only to the pointer network...
        """
        if self.device == "cuda":
            raise UserError(
                "--device cuda applies only to the pointer network; this model runs on the CPU"
            )


@_document_options
@dataclass(frozen=True, kw_only=True)
class ParseOptions(_SharedOptions):
    """The options of `pparse parse` and of the parsing methods of `Parser`.

    If `beam` is `None`, the beam width stored in the model is used.

    Raises:
        UserError: If a value is invalid, or two options are incompatible.

    Example:
        >>> options = ParseOptions(beam=4, confidence=True)
        >>> options.beam, options.format
        (4, 'conll')
    """

    format: str = make_option(
        "conll",
        f"{_TREE_FORMATS_HELP}; text: one tokenised sentence per line; raw: untokenised text.",
        "NAME",
    )
    confidence: bool = make_option(False, "Write each arc's confidence to MISC.")
    n_best: int | None = make_option(
        None, "Write the N best trees of each sentence, with rank and score.", "N"
    )
    keep_arcs: bool = make_option(False, "Keep the heads and labels that are in the input.")
    keep_deps: bool = make_option(
        False, "Keep the input's DEPS and empty nodes in sentences whose arcs are predicted."
    )
    force: bool = make_option(False, "Parse input that lacks columns or has another tagset.")
    lines: str = make_option(
        "wrapped",
        "Whether a line break in raw text is a space, ends a paragraph or ends a sentence.",
        choices=("wrapped", "paragraphs", "sentences"),
    )
    offsets: bool = make_option(False, "Write each token's character offsets in raw text to MISC.")
    abbreviations: Any = make_option(
        (),
        "A file of abbreviations in raw text, one per line, or in Python also a list. Each is one "
        "token with its period, and does not end a sentence.",
        "FILE",
    )
    token_pattern: Any = make_option(
        (),
        "A regular expression whose matches in raw text are single tokens. May be repeated, or in "
        "Python be a list.",
        "REGEX",
    )
    retag: bool = make_option(False, "Replace the input's tags and lemmas with predicted ones.")

    def __post_init__(self) -> None:
        super().__post_init__()
        # Workers on other machines cannot read the file, so the options hold its content.
        object.__setattr__(self, "abbreviations", _read_abbreviations(self.abbreviations))
        object.__setattr__(self, "token_pattern", _validate_patterns(self.token_pattern))
        if self.n_best is not None:
            if type(self.n_best) is not int or not 0 < self.n_best <= MAX_BEAM_WIDTH:
                raise UserError(
                    f"--n-best must be an integer from 1 to {MAX_BEAM_WIDTH}, got {self.n_best!r}"
                )
            if self.confidence:
                raise UserError(
                    "confidence is computed only for the best tree; "
                    "pass --confidence or --n-best, not both"
                )


@_document_options
@dataclass(frozen=True, kw_only=True)
class TrainingConfig(_SharedOptions):
    """The options of `pparse train` and `train`. With the data, they determine the model.

    In Python, `classifier` may also be a class or an estimator, `settings` is a dict, and
    `features` may also be a list of templates or a dict with the keys of a spec file. The names of
    classifiers, systems and specs are validated later, by the trainer that uses them.

    Raises:
        UserError: If a value is invalid, or two options are incompatible.

    Example:
        >>> import pluggable_parser as pp
        >>> from pluggable_parser import sample
        >>> config = pp.TrainingConfig(classifier="knn", settings={"k": 3}, sentences=30)
        >>> pp.train(sample.TRAIN, config=config).info["classifier"]
        'knn'
    """

    classifier: Any = make_option(
        "linearsvm",
        "The classifier: a name from `pparse list`, package.module:Class or file.py:Class.",
        "NAME",
    )
    settings: Any = make_option(
        None, "A parameter of the classifier. May be repeated.", "KEY=VALUE"
    )
    pipeline: bool = make_option(
        False, "Also train a segmenter, a tagger and a lemmatiser, for raw text."
    )
    tagger: Any = make_option(
        None,
        "The classifier of a pipeline's tagger; configure it with --set tagger.KEY=VALUE.  "
        "[default: linearsvm]",
        "NAME",
    )
    tagger_features: Any = make_option(
        None, "A TOML file of feature templates for a pipeline's tagger.", "FILE"
    )
    system: str | None = make_option(None, "The transition system.  [default: arc-eager]", "NAME")
    features: Any = make_option(
        None,
        "The feature spec: a built-in name, a TOML file or MaltParser XML.  "
        "[default: default, or compact]",
        "NAME|FILE",
    )
    columns: Any = make_option(
        None, "The input columns to use, such as form,upos.  [default: all filled]", "LIST"
    )
    vectors: Any = make_option(
        None, "A text file of word vectors: word2vec, GloVe or fastText.", "FILE"
    )
    pseudo_projective: str = make_option(
        "head+leaves",
        "The encoding of crossing arcs: head+leaves, head, path, head+path, baseline or none.",
        "NAME",
    )
    calibrate: bool = make_option(
        False, "Calibrate confidence by cross-validation, which needs no --dev."
    )
    helper_words: int = make_option(
        500_000, "Train on at most N words of a --helper treebank.", "N"
    )
    explore: int = make_option(
        0, "Also train on the states that the parser's own errors lead to, in N rounds.", "N"
    )
    from_model: Any = make_option(
        None, "Continue training from this pointer-network model.", "MODEL", flag="--from"
    )
    sentences: int | None = make_option(None, "Train on a sample of N sentences.", "N")
    order: str = make_option(
        "shuffled",
        "Whether the --sentences sample is random or the first N.",
        choices=("shuffled", "file"),
    )
    seed: int = make_option(0, "The random seed.", "N")

    def __post_init__(self) -> None:
        super().__post_init__()
        check_type("settings", self.settings, Mapping, "a table")
        check_type("vectors", self.vectors, str | os.PathLike, "a path")
        check_type("system", self.system, str, "a name")
        if not self.pipeline and (self.tagger or self.tagger_features or self.tagger_settings):
            raise UserError(
                "--tagger, --tagger-features and tagger.* settings apply only to a pipeline; "
                "give --pipeline too"
            )
        check_number("explore", self.explore, 0, inclusive=True, integer=True)
        check_number("helper_words", self.helper_words, 0, integer=True)
        if self.sentences is not None:
            check_number("sentences", self.sentences, 0, integer=True)
        if type(self.seed) is not int or not 0 <= self.seed < 2**31:
            raise UserError(f"seed must be an integer from 0 to {2**31 - 1}, got {self.seed!r}")
        # Copy the mutable arguments, so that the caller cannot change the configuration later.
        object.__setattr__(self, "settings", to_builtin(dict(self.settings or {})))
        if hasattr(self.columns, "__iter__") and not isinstance(self.columns, str):
            object.__setattr__(self, "columns", tuple(self.columns))

    @property
    def tagger_settings(self) -> dict[str, Any]:
        """The `settings` whose keys start with `tagger.`, with that prefix removed."""
        return {
            key.removeprefix(TAGGER_PREFIX): value
            for key, value in (self.settings or {}).items()
            if str(key).startswith(TAGGER_PREFIX)
        }

    @property
    def parser_settings(self) -> dict[str, Any]:
        """The `settings` of the parser's classifier: all but the `tagger_settings`."""
        return {
            key: value
            for key, value in self.settings.items()
            if not str(key).startswith(TAGGER_PREFIX)
        }

    @classmethod
    def from_options(
        cls, base: TrainingConfig | Mapping[str, Any] | PathLike | None, **changes: Any
    ) -> Self:
        """Return the configuration `base` with `changes` applied.

        Args:
            base: A configuration, a dict of options, the path of a TOML file, or `None` for the
                defaults.
            **changes: Options that override those of `base`. A value of `None` is ignored, and
                `settings` is merged key by key.

        Returns:
            A new configuration.

        Raises:
            UserError: If the file cannot be read, or an option is unknown or invalid.

        Example:
            >>> base = TrainingConfig(settings={"C": 0.1})
            >>> TrainingConfig.from_options(base, settings={"solver": 2}).settings
            {'C': 0.1, 'solver': 2}
        """
        if isinstance(base, str | os.PathLike):
            table = read_toml(base)
            try:
                base = build_options(cls, from_toml_value(table, Path(base).parent), "key")
            except UserError as error:
                raise UserError(f"{base}: {error}") from None
        options = dict(vars(base) if isinstance(base, TrainingConfig) else base or {})
        if options.get("settings") and isinstance(changes.get("settings"), Mapping):
            changes["settings"] = {**options["settings"], **changes["settings"]}
        overrides = {
            key: value for key, value in changes.items() if value is not None or key not in options
        }
        return build_options(cls, options | overrides)


def to_toml_value(value: Any) -> Any:
    """Return `value` with every `None`, which TOML cannot represent, replaced by `"none"`."""
    if isinstance(value, dict):
        return {key: to_toml_value(item) for key, item in value.items()}
    if isinstance(value, list):
        return [to_toml_value(item) for item in value]
    return "none" if value is None else value


def from_toml_value(value: Any, base_directory: Path, key: str = "") -> Any:
    """Convert the `value` of `key` in a TOML file to an option value.

    Paths of specs, plug-ins, models and vectors are resolved against `base_directory`, the
    directory of that file. In `settings`, `"none"` becomes `None`.
    """
    if isinstance(value, list):
        return [from_toml_value(item, base_directory, key) for item in value]
    if isinstance(value, dict) and key == "settings":
        return {name: _decode_none(item) for name, item in value.items()}
    if isinstance(value, dict):
        return {name: from_toml_value(item, base_directory, name) for name, item in value.items()}
    return str(base_directory / str(value)) if _is_path_option(key, str(value)) else value


def _is_path_option(key: str, value: str) -> bool:
    if key.removesuffix("s") in ("classifier", "system", "tagger"):
        return ".py:" in value
    if key in ("features", "tagger_features", "config"):
        return value.lower().endswith((".toml", ".xml"))
    return key in ("from_model", "vectors")


def _decode_none(value: Any) -> Any:
    if isinstance(value, list):
        return [_decode_none(item) for item in value]
    return None if value == "none" else value


def _read_abbreviations(source: Any) -> tuple[str, ...]:
    """Return the abbreviations in a file or an iterable of strings, each with a final period."""
    location, lines = "abbreviations, item", source
    if isinstance(source, str | os.PathLike):
        location = f"{source}, line"
        try:
            lines = Path(source).read_text("utf-8-sig").splitlines()
        except OSError as error:
            raise UserError(f"cannot read {source}: {error.strerror}") from None
        except UnicodeError:
            raise UserError(f"{source} is not UTF-8 text; save it as UTF-8") from None
    check_type("abbreviations", lines, Iterable, "a path or a list of strings")
    words = []
    for number, line in enumerate(lines, 1):
        word = line.strip() if isinstance(line, str) else None
        if word is not None and word[:1] in ("", "#"):
            continue
        if word is None or not word.isprintable() or " " in word or word[-1] in ",;":
            raise UserError(f"{location} {number}: expected one abbreviation, got {line!r:.60}")
        words.append(unicodedata.normalize("NFC", word.removesuffix(".") + "."))
    return tuple(words)


def _validate_patterns(patterns: Any) -> tuple[str, ...]:
    """Return one or several regular expressions as a tuple, if each is a valid pattern string."""
    patterns = patterns if isinstance(patterns, list | tuple) else [patterns]
    for pattern in patterns:
        import regex  # most runs have no pattern, and `--help` imports this module

        check_type("token_pattern", pattern, str, "a string or a list of strings")
        try:
            regex.compile(pattern)
        except regex.error as error:
            raise UserError(f"token_pattern {pattern!r} is not a valid pattern: {error}") from None
    return tuple(patterns)
