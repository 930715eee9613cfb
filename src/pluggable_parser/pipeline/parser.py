"""`Parser`: the public interface of a trained model."""

# Without this, `inspect.signature` fails on methods whose types are imported only for type checks.
from __future__ import annotations

from collections.abc import Generator, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from pluggable_parser.core.files import File, PathLike, check_output_path, open_atomic_output
from pluggable_parser.core.parameters import build_options
from pluggable_parser.core.progress import Progress
from pluggable_parser.core.table_formats import (
    make_table_columns,
    reject_tables,
    select_output_format,
)
from pluggable_parser.errors import InputError, UserError
from pluggable_parser.pipeline.bulk.directories import (
    TABLE_FILES,
    TEXT_FILES,
    expand_inputs,
    is_directory,
    prepare_output_paths,
)
from pluggable_parser.pipeline.bulk.file_output import FileParser
from pluggable_parser.pipeline.bulk.input_chunks import (
    read_sentence_chunks,
    segment_files,
    segment_texts,
)
from pluggable_parser.pipeline.option_docs import document_options
from pluggable_parser.pipeline.pipeline import Pipeline
from pluggable_parser.pipeline.storage.model_file import (
    FORMAT_VERSION,
    check_replaceable,
    serialize_model,
)
from pluggable_parser.pipeline.storage.provenance import check_not_training_file
from pluggable_parser.pipeline.storage.stage_registry import serialize_stage
from pluggable_parser.stages.options import ParseOptions
from pluggable_parser.stages.stage import Stage
from pluggable_parser.stages.transition_parser.decoding.parsing_stage import ParsingStage
from pluggable_parser.treebank.corpus import Arcs, Treebank
from pluggable_parser.treebank.sources import filter_paths, is_file, to_file_list
from pluggable_parser.treebank.validation import reject_mapping

# The methods import `conllu` lazily, because `parse_file` does not need it.
if TYPE_CHECKING:
    from conllu import TokenList

    from pluggable_parser.documents.views import Document
    from pluggable_parser.treebank.token_lists import Sentence


@document_options(ParseOptions)
@dataclass(frozen=True, eq=False)
class Parser:
    """A trained model, as `pp.train` and `pp.load` return it.

    A parser is immutable. Threads may share one, and it can be sent to other processes.

    Its methods take these parse options as keyword arguments:

    {options}

    Attributes:
        stages: The stages, in the order in which they run. Exactly one builds trees.
        training: The training metadata: configuration, input files and library versions.

    Example:
        >>> import pluggable_parser as pp
        >>> from pluggable_parser import sample
        >>> parser = pp.train(sample.TRAIN)
        >>> tree = parser.parse([("The", "DET"), ("dog", "NOUN"), ("slept", "VERB")])
        >>> [(word["head"], word["deprel"]) for word in tree]
        [(2, 'det'), (3, 'nsubj'), (0, 'root')]
    """

    stages: tuple[Stage, ...]
    training: Mapping[str, Any]

    def __post_init__(self) -> None:
        object.__setattr__(self, "stages", tuple(self.stages))
        count = sum(isinstance(stage, ParsingStage) for stage in self.stages)
        if count != 1:
            raise UserError(f"a parser requires exactly one stage that builds trees, got {count}")

    @property
    def parsing_stage(self) -> ParsingStage:
        """The stage that builds trees."""
        return next(stage for stage in self.stages if isinstance(stage, ParsingStage))

    @property
    def info(self) -> dict[str, Any]:
        """The model's configuration, training metadata and dev scores, as `pparse info` shows."""
        info = {**self.training["config"], **self.training, "format_version": FORMAT_VERSION}
        for stage in self.stages:
            facts = stage.facts()
            info |= facts | {"settings": info["settings"] | facts.get("settings", {})}
        return info | {"fills": [name for stage in self.stages for name in stage.fills]}

    def parse_document(
        self, text: str | None, id: str | int | None = None, **options: Any
    ) -> Document:
        """Split raw text into sentences and words, then tag, lemmatise and parse them.

        Args:
            text: The text of one document. None or NaN is an empty text.
            id: The id of the document, which is converted to a string. By default, it is empty.
            **options: The parse options that `pp.Parser` lists, except `n_best` and `format`.

        Returns:
            The parsed document.

        Raises:
            InputError: If `text` is neither a string nor None, or has a NUL or a surrogate.
            UserError: If an option is invalid, or the model was not trained with `pipeline=True`.

        Example:
            >>> import pluggable_parser as pp
            >>> from pluggable_parser import sample
            >>> parser = pp.train(sample.TRAIN, sentences=30, pipeline=True)
            >>> word = parser.parse_document("The dog slept.").words[1]
            >>> word.form, word.deprel, word.head.form
            ('dog', 'nsubj', 'slept')
        """
        ids = ["" if id is None else id]
        (document,) = self.parse_documents([text], ids, jobs=1, **options)
        return document

    def parse_documents(
        self,
        texts: Iterable[str | None],
        ids: Iterable[str | int] | None = None,
        jobs: int | None = None,
        *,
        scheduler: str | None = None,
        **options: Any,
    ) -> Generator[Document]:
        """Parse many raw texts in batches, on all cores.

        Args:
            texts: The texts, from any iterable, even an endless one. None or NaN is an empty text.
            ids: One id per text, each converted to a string. By default, its index in `texts`.
            jobs: The number of cores to use; by default, all.
            scheduler: The address of a Dask scheduler whose workers do the parsing.
            **options: The parse options that `pp.Parser` lists, except `n_best` and `format`.

        Returns:
            A lazy iterator with one document per text, in input order.

        Raises:
            InputError: If `texts` is a string or a mapping, if it has an item that
                `parse_document` would reject, or if `ids` has another length.
            UserError: If an option is invalid, or the model was not trained with `pipeline=True`.

        Example:
            >>> import pluggable_parser as pp
            >>> from pluggable_parser import sample
            >>> parser = pp.train(sample.TRAIN, sentences=30, pipeline=True)
            >>> documents = parser.parse_documents(["The dog slept.", ""], ids=["a", "b"])
            >>> [(document.id, len(document.words)) for document in documents]
            [('a', 4), ('b', 0)]
        """
        from pluggable_parser.pipeline.document_parsing import parse_documents

        return parse_documents(self._make_text_pipeline(options), texts, ids, jobs, scheduler)

    def parse_table[Frame](
        self,
        frame: Frame,
        text_column: str = "text",
        id_column: str | None = None,
        keep_columns: Iterable[str] = (),
        *,
        jobs: int | None = None,
        scheduler: str | None = None,
        progress: bool = False,
        **options: Any,
    ) -> Frame:
        """Parse a column of raw texts into a table with one row per syntactic word.

        Args:
            frame: A pandas or Polars `DataFrame`, or an Arrow `Table` or `RecordBatch`.
            text_column: The column that has the texts. An empty or null text has no words.
            id_column: The column whose values, as strings, become `document_id`. By default,
                that is each row's position, from 0.
            keep_columns: Other columns to copy to each word of their row.
            jobs: The number of cores to use; by default, all.
            scheduler: The address of a Dask scheduler whose workers do the parsing.
            progress: Whether to show progress on standard error.
            **options: The parse options that `pp.Parser` lists, except `n_best` and `format`.

        Returns:
            A frame of the same kind, with the columns `document_id`, `sentence_id`, `word_id`,
            `form`, `lemma`, `upos`, `xpos`, `feats`, `head`, `deprel`, `start_char` and
            `end_char`, then `confidence` if that option is set, and then `keep_columns`.

        Raises:
            InputError: If a column is missing, or a row is invalid and `skip_invalid` is not set.
            UserError: If an option is invalid, or the model was not trained with `pipeline=True`.

        Example:
            >>> import pyarrow as pa
            >>> import pluggable_parser as pp
            >>> from pluggable_parser import sample
            >>> parser = pp.train(sample.TRAIN, sentences=30, pipeline=True)
            >>> frame = pa.table({"id": ["007"], "text": ["The dog slept."]})
            >>> words = parser.parse_table(frame, text_column="text", id_column="id")
            >>> words.select(["document_id", "form", "head"]).to_pylist()[1]
            {'document_id': '007', 'form': 'dog', 'head': 3}
        """
        from pluggable_parser.pipeline.bulk.table_parsing import TableParser
        from pluggable_parser.pipeline.frame_parsing import parse_frame

        pipeline = self._make_text_pipeline(options)
        has_confidence = pipeline.options.confidence
        columns = make_table_columns(text_column, id_column, keep_columns, has_confidence)
        with Progress(progress, animated=False).track_task("Words parsed") as advance:
            table_parser = TableParser(pipeline, jobs, scheduler, advance)
            return cast(Frame, parse_frame(table_parser, frame, columns))

    def _make_text_pipeline(self, options: Mapping[str, Any]) -> Pipeline:
        """Return the pipeline that gives one tree for each sentence of raw text."""
        _reject_n_best(options)
        if (format := options.get("format", "raw")) != "raw":
            raise UserError(
                f"format must be 'raw' for documents, got {format!r}; for tokenised input, use "
                "parse_all or parse_file"
            )
        return self.make_pipeline(**{**options, "format": "raw"})

    def parse(self, sentence: Sentence, **options: Any) -> TokenList:
        """Parse one tokenised sentence.

        Args:
            sentence: A `conllu.TokenList`, or a list of dicts, (word, tag) pairs or strings.
            **options: The parse options that `pp.Parser` lists, except `n_best`.

        Returns:
            A copy of `sentence` with `head` and `deprel` set. A pipeline also fills blank tags
            and lemmas.

        Raises:
            InputError: If `sentence` is malformed or lacks a column that the model reads.
            UserError: If an option is invalid.

        Example:
            >>> import pluggable_parser as pp
            >>> from pluggable_parser import sample
            >>> parser = pp.train(sample.TRAIN, sentences=30)
            >>> tree = parser.parse([("The", "DET"), ("dog", "NOUN"), ("slept", "VERB")])
            >>> [word["head"] for word in tree]
            [2, 3, 0]
        """
        from pluggable_parser.pipeline.sentence_reader import copy_sentence
        from pluggable_parser.pipeline.tree_parsing import parse_sentence_groups

        _reject_n_best(options)
        tree = copy_sentence(sentence, self.training["tag_column"])
        return next(parse_sentence_groups(self.make_pipeline(**options), [[tree]]))

    def parse_all(
        self, sentences: Iterable[Sentence] | File, **options: Any
    ) -> Iterator[TokenList]:
        """Parse many sentences in batches, which is much faster than calling `parse` in a loop.

        Args:
            sentences: Sentences as `parse` takes them, or a path or an open file.
            **options: The parse options that `pp.Parser` lists.

        Returns:
            A lazy iterator over the trees, in input order. With `n_best`, each sentence has
            several, with `rank` and `score` in their metadata.

        Raises:
            InputError: If a sentence is invalid and `skip_invalid` is not set.
            UserError: If an option is invalid.

        Example:
            >>> import pluggable_parser as pp
            >>> from pluggable_parser import sample
            >>> parser = pp.train(sample.TRAIN, sentences=30)
            >>> pp.evaluate(sample.TEST, parser.parse_all(sample.TEST)).las > 50
            True
        """
        from pluggable_parser.pipeline.sentence_reader import copy_input_sentences, iter_chunk_trees
        from pluggable_parser.pipeline.tree_parsing import (
            parse_segmented_chunk,
            parse_sentence_groups,
        )

        reject_mapping(sentences, "sentences")
        pipeline = self.make_pipeline(**options)
        if not is_file(sentences):
            copies = copy_input_sentences(cast(Any, sentences), self.training["tag_column"])
            return parse_sentence_groups(pipeline, [copies])
        reject_tables([sentences], pipeline.options.format)
        # A file is parsed chunk by chunk, so that a producer that waits for output receives it.
        if pipeline.options.format == "raw":
            segmented = segment_files(pipeline, [sentences])
            return (tree for chunk in segmented for tree in parse_segmented_chunk(pipeline, chunk))
        chunks = read_sentence_chunks(pipeline, [sentences])
        groups = (iter_chunk_trees(chunk, pipeline.options.skip_invalid) for chunk in chunks)
        return parse_sentence_groups(pipeline, groups)

    def parse_text(self, text: str, **options: Any) -> list[TokenList]:
        """Split raw text into sentences and words, then tag, lemmatise and parse them.

        Args:
            text: The text of one document.
            **options: The parse options that `pp.Parser` lists, except `n_best`.

        Returns:
            One tree per sentence.

        Raises:
            InputError: If `text` is not a string, or has a NUL or a surrogate character.
            UserError: If the model was not trained with `pipeline=True`.

        Example:
            >>> import pluggable_parser as pp
            >>> from pluggable_parser import sample
            >>> parser = pp.train(sample.TRAIN, sentences=30, pipeline=True)
            >>> [word["form"] for word in parser.parse_text("The dog slept.")[0]]
            ['The', 'dog', 'slept', '.']
        """
        return next(self._parse_named_texts([("text", text)], options))

    def parse_texts(self, texts: Iterable[str], **options: Any) -> Iterator[list[TokenList]]:
        """Parse many raw texts in batches, which is much faster than `parse_text` in a loop.

        Args:
            texts: The texts of the documents. For a dict, pass its `values()`.
            **options: The parse options that `pp.Parser` lists, except `n_best`.

        Returns:
            A lazy iterator with one list of trees per text, in input order.

        Raises:
            InputError: If `texts` is a string or a mapping, or has an item that `parse_text`
                would reject.
            UserError: If the model was not trained with `pipeline=True`.

        Example:
            >>> import pluggable_parser as pp
            >>> from pluggable_parser import sample
            >>> parser = pp.train(sample.TRAIN, sentences=30, pipeline=True)
            >>> [len(trees) for trees in parser.parse_texts(["The dog slept.", ""])]
            [1, 0]
        """
        if isinstance(texts, str | bytes):
            raise InputError(
                f"texts must be an iterable of strings, got one {type(texts).__name__}; "
                "for a single text, use parse_text"
            )
        reject_mapping(texts, "texts")
        named_texts = ((f"the text at index {index}", text) for index, text in enumerate(texts))
        return self._parse_named_texts(named_texts, options)

    def _parse_named_texts(
        self, named_texts: Iterable[tuple[str, object]], options: dict[str, Any]
    ) -> Iterator[list[TokenList]]:
        from pluggable_parser.pipeline.tree_parsing import iter_document_trees

        _reject_n_best(options)
        pipeline = self.make_pipeline(**options | {"format": "raw"})
        yield from iter_document_trees(pipeline, segment_texts(pipeline, named_texts))

    def parse_file(
        self,
        inputs: File | Iterable[File],
        output: File,
        *,
        jobs: int | None = None,
        scheduler: str | None = None,
        progress: bool = False,
        resume: bool = False,
        text_column: str | None = None,
        id_column: str | None = None,
        keep_columns: Iterable[str] = (),
        output_format: str | None = None,
        **options: Any,
    ) -> int:
        """Parse files or directories into one file, or into one file per input.

        This is the fastest way to parse, and its memory use does not grow with the input.

        Args:
            inputs: A path, a directory, an open file, or a list of those. `-` is standard input.
            output: A path, an open file, or a directory. `-` is standard output.
            jobs: The number of cores to use; by default, all.
            scheduler: The address of a Dask scheduler whose workers do the parsing.
            progress: Whether to show progress on standard error.
            resume: Whether to continue a run into an output directory. Only new and changed
                inputs are parsed and counted.
            text_column: If given, the inputs are CSV, TSV, JSON Lines or Parquet tables, and this
                column has one raw text per row.
            id_column: The column that has the document ids. By default, an id is the row's index.
            keep_columns: Other columns of the tables to copy to the output.
            output_format: `conllu`, or a table with one row per word: `csv`, `tsv`, `jsonl` or
                `parquet`. By default, the suffix of `output` names it, or else it is `conllu`.
            **options: The parse options that `pp.Parser` lists.

        Returns:
            The number of words parsed.

        Raises:
            InputError: If an input cannot be read, or is invalid and `skip_invalid` is not set.
            UserError: If an option is invalid, or `output` would replace an input or the
                model's training data.

        Example:
            >>> import io
            >>> import pluggable_parser as pp
            >>> from pluggable_parser import sample
            >>> parser = pp.train(sample.TRAIN, sentences=30, columns=["form"])
            >>> parser.parse_file(io.StringIO("The dog slept ."), io.StringIO(), format="text")
            4
        """
        sources, columns = to_file_list(inputs), None
        output_format = select_output_format(output, output_format, default="conllu")
        if text_column is None:
            if id_column is not None or keep_columns:
                raise UserError("--id-column and --keep-column apply to tables; pass --text-column")
            pipeline, kind = self.make_pipeline(**options), TEXT_FILES
            reject_tables(
                [file for file in sources if not is_directory(file)], pipeline.options.format
            )
        else:
            if (format := options.pop("format", None)) not in (None, "raw"):
                raise UserError(f"--text-column reads raw text; omit --format {format}")
            pipeline, kind = self.make_pipeline(**options, format="raw"), TABLE_FILES
            has_confidence = pipeline.options.confidence
            columns = make_table_columns(text_column, id_column, keep_columns, has_confidence)
        if pipeline.options.n_best and (columns or output_format != "conllu"):
            raise UserError("a table has one tree per sentence; omit --n-best")
        directory = Path(str(output)) if is_directory(output) else None
        if resume and not directory:
            raise UserError("--resume requires an output directory, such as -o parsed/")
        named_files = expand_inputs(sources, kind, directory if columns else None)
        with Progress(progress, animated=False).track_task("Words parsed") as advance:
            file_parser = FileParser(pipeline, jobs, scheduler, advance, columns, output_format)
            if directory:
                outputs = prepare_output_paths(directory, named_files, kind, output_format)
                return file_parser.write_directory(outputs, directory, self._digest, resume)
            files = [file for file, _ in named_files]
            check_output_path(output, files)
            for path in filter_paths([output]):
                check_not_training_file(path, self.training)
            has_document_ids = len(files) > 1 or any(map(is_directory, sources))
            return file_parser.write_file(files, output, has_document_ids)

    @cached_property
    def _digest(self) -> str:
        from pluggable_parser.pipeline.storage.model_digest import hash_stages

        return hash_stages(self.stages)

    def predict(self, treebank: Treebank, **options: Any) -> Arcs:
        """Parse sentences that are already in columnar form.

        Args:
            treebank: A `pluggable_parser.treebank.corpus.Treebank` with the model's input columns.
            **options: The parse options that `pp.Parser` lists.

        Returns:
            The `heads` and `labels` of all words.

        Raises:
            InputError: If a sentence is invalid and `skip_invalid` is not set.

        Example:
            >>> import pluggable_parser as pp
            >>> from pluggable_parser import sample
            >>> from pluggable_parser.treebank.sources import read_treebank
            >>> treebank = read_treebank(sample.TEST, ["form", "upos"])
            >>> arcs = pp.train(sample.TRAIN, sentences=30).predict(treebank)
            >>> len(arcs.heads) == treebank.word_count
            True
        """
        ranked, _ = self.make_pipeline(**options).annotate(treebank)
        return ranked[0].arcs

    def make_pipeline(self, **options: Any) -> Pipeline:
        """Validate parse options and bind them to the model's stages.

        Args:
            **options: The parse options that `pp.Parser` lists.

        Returns:
            The object that runs the stages. Its `input_columns` and `output_columns` name the
            columns that it reads and fills.

        Raises:
            UserError: If an option is unknown, invalid or unsupported by this model.

        Example:
            >>> import pluggable_parser as pp
            >>> from pluggable_parser import sample
            >>> sorted(pp.train(sample.TRAIN, sentences=30).make_pipeline().input_columns)
            ['form', 'upos']
        """
        if not options:
            return self._default_pipeline
        return Pipeline(self.stages, build_options(ParseOptions, options))

    @cached_property
    def _default_pipeline(self) -> Pipeline:
        return Pipeline(self.stages, ParseOptions())

    def save(self, path: PathLike) -> None:
        """Write the model to a file. An existing model is replaced atomically.

        Args:
            path: The output path, conventionally with the suffix `.pparse`.

        Raises:
            ModelError: If a stage or its classifier cannot be serialised.
            UserError: If `path` is a non-empty file that is not a model.

        Example:
            >>> import tempfile
            >>> import pluggable_parser as pp
            >>> from pluggable_parser import sample
            >>> with tempfile.TemporaryDirectory() as directory:
            ...     pp.train(sample.TRAIN, sentences=30).save(f"{directory}/model.pparse")
            ...     pp.load(f"{directory}/model.pparse")
            <Parser: linearsvm, arc-eager>
        """
        check_replaceable(path)
        with open_atomic_output(path) as file:
            file.write(self.to_bytes())

    def to_bytes(self) -> bytes:
        """Serialise the model.

        Returns:
            The content of the model file, which `pp.load` accepts.

        Raises:
            ModelError: If a stage or its classifier cannot be serialised.

        Example:
            >>> import pluggable_parser as pp
            >>> from pluggable_parser import sample
            >>> pp.load(pp.train(sample.TRAIN, sentences=30).to_bytes())
            <Parser: linearsvm, arc-eager>
        """
        return serialize_model(
            {"training": self.training, "stages": [*map(serialize_stage, self.stages)]}
        )

    def __repr__(self) -> str:
        info = self.info
        pipeline = f", pipeline with {info['tagger']}" if info.get("pipeline") else ""
        return f"<Parser: {info['classifier']}, {info['system']}{pipeline}>"


def _reject_n_best(options: Mapping[str, Any]) -> None:
    if options.get("n_best") is not None:
        raise UserError("n_best returns multiple trees per sentence; use parse_all or parse_file")
