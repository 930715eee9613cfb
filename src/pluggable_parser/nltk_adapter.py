"""A replacement for `nltk.parse.MaltParser` that needs neither Java nor intermediate files."""

import contextlib
import os
import shutil
import sys
import tempfile
import weakref
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from conllu import TokenList
from conllu.serializer import serialize_field

from pluggable_parser.core.files import PathLike
from pluggable_parser.errors import ModelError, UserError, make_missing_extra_error
from pluggable_parser.pipeline.loading import load
from pluggable_parser.pipeline.parser import Parser
from pluggable_parser.pipeline.storage.model_file import MALTPARSER_MODEL_MESSAGE, check_replaceable
from pluggable_parser.treebank.corpus import EMPTY
from pluggable_parser.ud import is_ud_name

try:
    from nltk.data import ZipFilePathPointer
    from nltk.parse import DependencyGraph, ParserI
    from nltk.parse.malt import find_malt_model
except ImportError:
    raise make_missing_extra_error("the NLTK adapter", "nltk") from None

TaggedSentence = Sequence[tuple[str, str]]

_TEMPORARY_MODEL = "malt_temp.pparse"  # in `working_dir`
_NODE_KEYS = {"lemma": "lemma", "upos": "ctag", "xpos": "tag", "feats": "feats"}


class MaltParser(ParserI):  # type: ignore[misc]
    """An NLTK parser with the interface of `nltk.parse.MaltParser`.

    Pass a model or a `Parser`, or call `train` before parsing.

    Args:
        parser_dirname: A `Parser` or a model path. MaltParser's directory is accepted and ignored.
        model_filename: A `Parser` or a model path, which takes precedence. The path is also
            searched for in `MALT_MODEL`. For `NAME.mco`, `NAME.pparse` is preferred.
        tagger: A function like `nltk.pos_tag` that uses the tagset of the model's treebank. A
            pipeline model needs none.
        additional_java_args: Ignored.
        trusted: The names that the model may load, as in `pluggable_parser.load`.
        **options: Keyword arguments for `Parser.parse`.

    Raises:
        ModelError: If the model file is missing or cannot be loaded. For a MaltParser `.mco` file,
            the error is raised by the first parse instead.

    Example:
        >>> import pluggable_parser as pp
        >>> from pluggable_parser import sample
        >>> parser = MaltParser(pp.train(sample.TRAIN, pipeline=True))
        >>> print(parser.parse_one("The dog slept .".split()).tree())
        (slept (dog The) .)
    """

    def __init__(
        self,
        parser_dirname: Parser | PathLike = "",
        model_filename: Parser | PathLike | None = None,
        tagger: Callable[[Sequence[str]], TaggedSentence] | None = None,
        additional_java_args: Sequence[str] | None = None,
        *,
        trusted: Collection[str] = (),
        **options: Any,
    ) -> None:
        self.tagger, self.options = tagger, options
        self.additional_java_args = additional_java_args or []
        self.malt_jars: list[str] = []
        self.model = _TEMPORARY_MODEL
        self.parser: Parser | None = None
        self._working_dir: str | None = None
        self._untrained_message = "the parser has no model: pass model_filename, or call train()"

        model = parser_dirname if model_filename is None else model_filename
        if isinstance(model, Parser):
            self.parser = model
        elif is_ud_name(model):
            self._load_model(model, trusted)
        elif model_filename is not None or _is_model_path(Path(model)):
            self._load_model(_find_model_file(model), trusted)
        elif model:
            self._untrained_message += f" (parser_dirname={os.fspath(model)!r} is not a model file)"

    def _load_model(self, path: PathLike, trusted: Collection[str]) -> None:
        """Load `path`. If it is a MaltParser model, defer the error to the first parse."""
        self.model = str(path)
        try:
            self.parser = load(path, trusted=trusted)
        except ModelError as error:
            if MALTPARSER_MODEL_MESSAGE not in str(error):
                raise
            # The caller may be about to retrain it. The new model is saved beside it.
            self.model, self._untrained_message = f"{Path(path).with_suffix('')}.pparse", str(error)

    @property
    def working_dir(self) -> str:
        """The directory of a model that has no `model_filename`. By default it is temporary."""
        if self._working_dir is None:
            self._working_dir = tempfile.mkdtemp(prefix="pparse_malt_")
            weakref.finalize(self, shutil.rmtree, self._working_dir, ignore_errors=True)
        return self._working_dir

    @working_dir.setter
    def working_dir(self, directory: PathLike | None) -> None:
        self._working_dir = None if directory is None else os.fspath(directory)

    def train(self, depgraphs: Iterable[Any], verbose: bool = False, **options: Any) -> None:
        """Train a pipeline on NLTK graphs, and save it as `train_from_file` does.

        Args:
            depgraphs: The `DependencyGraph` of each training sentence.
            verbose: Whether to show progress.
            **options: Keyword arguments for `pluggable_parser.train`.

        Raises:
            UserError: If the graphs or `options` are invalid.
        """
        self._train_model([_convert_graph(graph) for graph in depgraphs], verbose, options)

    def train_from_file(self, conll_file: Any, verbose: bool = False, **options: Any) -> None:
        """Train a pipeline on a treebank file, and save it to the path `self.model`.

        Without a `model_filename`, the model is saved in `working_dir`.

        Args:
            conll_file: A path or an NLTK path pointer.
            verbose: Whether to show progress.
            **options: Keyword arguments for `pluggable_parser.train`.

        Raises:
            UserError: If the treebank or `options` are invalid.

        Example:
            >>> from pluggable_parser import sample
            >>> parser = MaltParser()
            >>> parser.train_from_file(sample.TRAIN, sentences=30)
            >>> Path(parser.working_dir, parser.model).exists()
            True
        """
        is_zipped = isinstance(conll_file, ZipFilePathPointer)
        with conll_file.open() if is_zipped else contextlib.nullcontext(conll_file) as source:
            self._train_model(source, verbose, options)

    def _train_model(self, source: Any, verbose: bool, options: dict[str, Any]) -> None:
        from pluggable_parser.pipeline.training import train

        check_replaceable(path := self._get_model_path())
        # NLTK passes only words and tags, so a pipeline must predict the other columns.
        options = {"pipeline": True, "progress": verbose, **options}
        self.parser = train(source, **options)
        self.parser.save(path)

    def generate_malt_command(
        self,
        inputfilename: PathLike,
        outputfilename: PathLike | None = None,
        mode: str | None = None,
    ) -> list[str]:
        """Build the `pparse malt` command that trains or runs this model.

        Args:
            inputfilename: The treebank to train on or to parse.
            outputfilename: The output file in `parse` mode. By default, standard output.
            mode: `learn` or `parse`.

        Returns:
            The argument list, for `subprocess.run`.

        Raises:
            UserError: If `mode` has any other value.

        Example:
            >>> MaltParser().generate_malt_command("train.conll", mode="learn")[-4:]
            ['-i', 'train.conll', '-m', 'learn']
        """
        if mode not in ("learn", "parse"):
            raise UserError(f"mode must be 'learn' or 'parse', got {mode!r}")
        path = self._get_model_path()
        command = [sys.executable, "-m", "pluggable_parser", "malt"]
        command += ["-w", str(path.parent), "-c", path.name, "-i", os.fspath(inputfilename)]
        if mode == "parse" and outputfilename is not None:
            command += ["-o", os.fspath(outputfilename)]
        return [*command, "-m", mode]

    def _get_model_path(self) -> Path:
        """Return the absolute path to save the model to, which is never an `.mco` file."""
        if self.model == _TEMPORARY_MODEL:
            return Path(self.working_dir, self.model).absolute()
        path = Path(self.model).absolute()
        return path.with_suffix(".pparse") if path.suffix == ".mco" else path

    def _get_parser(self) -> Parser:
        if self.parser is None:
            raise ModelError(self._untrained_message)
        return self.parser

    def parse_sents(
        self,
        sentences: Iterable[Sequence[str]],
        verbose: bool = False,
        top_relation_label: str | None = None,
    ) -> Iterator[Iterator[Any]]:
        """Parse untagged sentences, after applying `tagger` if there is one.

        Args:
            sentences: The word forms of each sentence.
            verbose: Ignored.
            top_relation_label: The label of each graph's root arc. If the tree has no such root
                arc, the model's label is used.

        Returns:
            For each sentence, an iterator over its single `DependencyGraph`.

        Raises:
            ModelError: If the parser has no model.
            InputError: If the model needs tags and there is no `tagger`.
        """
        if self.tagger:
            return self.parse_tagged_sents(map(self.tagger, sentences), verbose, top_relation_label)
        return self._parse_to_graphs(sentences, top_relation_label)

    def parse_tagged_sents(
        self,
        sentences: Iterable[TaggedSentence],
        verbose: bool = False,
        top_relation_label: str | None = None,
    ) -> Iterator[Iterator[Any]]:
        """Parse tagged sentences. A pipeline model accepts either UPOS or XPOS tags.

        Args:
            sentences: The `(form, tag)` pairs of each sentence.
            verbose: Ignored.
            top_relation_label: As in `parse_sents`.

        Returns:
            For each sentence, an iterator over its single `DependencyGraph`.

        Raises:
            ModelError: If the parser has no model.

        Example:
            >>> import pluggable_parser as pp
            >>> from pluggable_parser import sample
            >>> parser = MaltParser(pp.train(sample.TRAIN, sentences=30, columns="form,upos"))
            >>> [[graph]] = parser.parse_tagged_sents([[("Dogs", "NOUN"), ("bark", "VERB")]])
            >>> graph.root["word"]
            'bark'
        """
        parser = self._get_parser()
        if {"upos", "xpos"} <= set(parser.make_pipeline().output_columns):
            return self._parse_to_graphs(_assign_tag_columns(parser, sentences), top_relation_label)
        return self._parse_to_graphs(sentences, top_relation_label)

    def _parse_to_graphs(
        self, sentences: Iterable[Any], root_label: str | None
    ) -> Iterator[Iterator[Any]]:
        trees = self._get_parser().parse_all(sentences, **self.options)
        return (iter([_make_graph(tree, root_label)]) for tree in trees)


def _is_model_path(path: Path) -> bool:
    """Return whether `path` names a model rather than MaltParser's directory."""
    return path.suffix in (".pparse", ".mco") or (path.exists() and not path.is_dir())


def _find_model_file(name: PathLike) -> Path:
    """Find the model `name` on NLTK's paths and `MALT_MODEL`. Prefer `.pparse` to `.mco`."""
    path = Path(name)
    candidates = [path.with_suffix(".pparse"), path] if path.suffix == ".mco" else [path]
    for candidate in candidates:
        if candidate.exists():
            return candidate.absolute()
    for candidate in candidates:
        with contextlib.suppress(LookupError):
            return _find_model_file(find_malt_model(str(candidate)))
    return path  # `load` reports that it is missing


def _assign_tag_columns(parser: Parser, sentences: Iterable[TaggedSentence]) -> Iterator[Any]:
    """Put the tags of `sentences` in UPOS or XPOS, whichever tagset of `parser` covers more."""
    profiles = parser.parsing_stage.checks.columns
    names = dict.fromkeys([parser.training["tag_column"], "upos", "xpos"])  # the first wins a tie
    tagsets = {name: set(profiles[name].known_values if name in profiles else ()) for name in names}
    for sentence in map(list, sentences):
        if not all(isinstance(word, tuple | list) and len(word) == 2 for word in sentence):
            yield sentence  # `parse_all` converts or rejects other kinds of word
            continue
        counts = {name: sum(tag in tagsets[name] for _, tag in sentence) for name in names}
        column = max(counts, key=counts.__getitem__)
        yield [{"form": form, column: tag} for form, tag in sentence]


def _convert_graph(graph: Any) -> list[dict[str, Any]]:
    """Return the words of `graph`. Unlabelled arcs get `root` or `dep`, as in MaltTab."""
    return [
        {"id": address, "form": node["word"], "head": node["head"]}
        | {"deprel": node["rel"] or ("root" if node["head"] == 0 else "dep")}
        | {column: node.get(key) or EMPTY for column, key in _NODE_KEYS.items()}
        for address, node in sorted(graph.nodes.items())
        if node["address"]  # neither the artificial root nor a `defaultdict` placeholder
    ]


def _make_graph(tree: TokenList, root_label: str | None) -> Any:
    """Convert `tree` to a `DependencyGraph`, which has a root even if `root_label` is absent."""
    root_labels = [word["deprel"] for word in tree if word["head"] == 0]
    rows = []
    for word in tree:
        tags = [tag for tag in (word["upos"], word["xpos"]) if tag not in (None, "_")] or ["_"]
        cells = word["id"], word["form"], word["lemma"], tags[0], tags[-1], word["feats"]
        rows.append(
            "\t".join(map(serialize_field, [*cells, word["head"], word["deprel"], "_", "_"]))
        )
    top_label = root_label if root_label in root_labels else next(iter(root_labels), "ROOT")
    return DependencyGraph(rows, cell_separator="\t", top_relation_label=top_label)
