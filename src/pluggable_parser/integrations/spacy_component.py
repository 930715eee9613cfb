"""A spaCy pipeline component: `nlp.add_pipe("pluggable_parser", config={"model": "en.pparse"})`.

spaCy imports this module whenever it creates any pipeline, so the parser is imported lazily.
"""

import itertools
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from spacy.language import Language
from spacy.parts_of_speech import IDS as POS_IDS  # type: ignore[import-not-found]
from spacy.pipeline import Pipe, Sentencizer
from spacy.pipeline.dep_parser import parser_score  # type: ignore[import-not-found]
from spacy.tokens import Doc, MorphAnalysis, Token
from spacy.util import filter_spans, minibatch

from pluggable_parser.core.arrays import Array, compute_offsets
from pluggable_parser.core.files import PathLike, open_atomic_output
from pluggable_parser.errors import InputError, ModelError
from pluggable_parser.stages.options import ParseOptions
from pluggable_parser.treebank.corpus import EMPTY, NO_HEAD, Annotation, Arcs, Column, Treebank
from pluggable_parser.ud import is_ud_name

if TYPE_CHECKING:
    from pluggable_parser.pipeline.parser import Parser
    from pluggable_parser.stages.text.segmentation.segmenter import Segmenter

# Each model column maps to its name in `Doc.to_array` and its `Token` attribute.
_ATTRIBUTES = {
    "form": ("ORTH", "text"),
    "lemma": ("LEMMA", "lemma_"),
    "upos": ("POS", "pos_"),
    "xpos": ("TAG", "tag_"),
    "feats": ("MORPH", "morph"),
}
_ROOT_LABEL, _UNSPECIFIED_LABEL = "ROOT", "dep"  # spaCy's conventional labels
_MORPH_PATTERN = re.compile(r"_|[^=|]+=[^=|]+(\|[^=|]+=[^=|]+)*")  # FEATS that spaCy accepts
_MODEL_FILE = "model.pparse"
_CONFIDENCE_EXTENSION = "arc_confidence"  # a `Token` extension attribute


class ParserComponent(Pipe):
    """A spaCy component that sets heads and labels, and any missing tags and lemmas.

    Tags and lemmas require a pipeline model. Create it with `nlp.add_pipe("pluggable_parser")`.

    Args:
        name: The component's name in the spaCy pipeline.
        model: The path of a model file, which is read on first use. If None, set `parser`.
        force: Whether to parse Docs that lack an input column or use another tagset.
        confidence: Whether to set `token._.arc_confidence`.
        abbreviations: A file or a list of abbreviations. Each is one token, and ends no sentence.
        token_pattern: One or several regular expressions, whose matches are merged into tokens.

    Attributes:
        trusted: The plug-ins and other names that the model may load. It is not a config setting,
            because a saved pipeline includes its config and could then authorise its own code.

    Example:
        >>> import spacy
        >>> import pluggable_parser as pp
        >>> from pluggable_parser import sample
        >>> nlp = spacy.blank("xx")
        >>> component = nlp.add_pipe("pluggable_parser")
        >>> component.parser = pp.train(sample.TRAIN, sentences=30, columns="form,upos")
        >>> doc = Doc(nlp.vocab, ["The", "dog", "slept"], pos=["DET", "NOUN", "VERB"])
        >>> [token.dep_ for token in nlp(doc)]
        ['det', 'nsubj', 'ROOT']
    """

    def __init__(
        self,
        name: str,
        model: PathLike | None,
        *,
        force: bool = False,
        confidence: bool = False,
        abbreviations: PathLike | list[str] | None = None,
        token_pattern: str | list[str] | None = None,
    ) -> None:
        self.name = name
        self.force = force
        self.confidence = confidence
        self._text_options = ParseOptions(
            abbreviations=abbreviations or (), token_pattern=token_pattern or ()
        )
        if confidence and not Token.has_extension(_CONFIDENCE_EXTENSION):
            Token.set_extension(_CONFIDENCE_EXTENSION, default=None)
        self.trusted: Collection[str] = ()
        self.scorer = parser_score
        self._sentencizer = Sentencizer(overwrite=False)
        # Loaded lazily: `spacy.load` first passes the config's path, which may no longer exist,
        # and only then calls `from_disk` with the saved model.
        self._model: Parser | Path | str | bytes | None = None
        if model:
            self._model = model if is_ud_name(model) else Path(model).absolute()

    @property
    def parser(self) -> Parser:
        """The `Parser`, loaded on first access. Assign to it to use a parser in memory.

        Raises:
            ModelError: If no model is set, or it cannot be loaded.
        """
        from pluggable_parser.pipeline.loading import load

        if isinstance(self._model, Path | str | bytes):
            self._model = load(self._model, trusted=self.trusted)
        elif self._model is None:
            raise ModelError(
                f"the {self.name} component has no model: add it with "
                'config={"model": "en.pparse"}, or set its `parser`'
            )
        return self._model

    @parser.setter
    def parser(self, parser: Parser) -> None:
        self._model = parser

    def __call__(self, doc: Doc) -> Doc:
        """Annotate `doc` in place and return it."""
        self._parse_docs([doc])
        return doc

    def pipe(self, stream: Iterable[Doc], *, batch_size: int = 1000) -> Iterator[Doc]:
        """Annotate the Docs of `stream` in place, `batch_size` at a time, and yield them."""
        for docs in minibatch(stream, batch_size):  # type: ignore[no-untyped-call]
            try:
                # A Doc stores string hashes, which only its own vocabulary can resolve.
                for _, same_vocab_docs in itertools.groupby(docs, lambda doc: id(doc.vocab)):
                    self._parse_docs(list(same_vocab_docs))
            except Exception as error:
                self.get_error_handler()(self.name, self, docs, error)
            else:
                yield from docs

    def to_bytes(self, *, exclude: Iterable[str] = ()) -> bytes:
        """Return the content of the model file. `exclude` is ignored."""
        return self._model if isinstance(self._model, bytes) else self.parser.to_bytes()

    def from_bytes(self, bytes_data: bytes, *, exclude: Iterable[str] = ()) -> Self:
        """Use `bytes_data` as the model, to be loaded on first use. `exclude` is ignored."""
        self._model = bytes_data
        return self

    def to_disk(self, path: PathLike, *, exclude: Iterable[str] = ()) -> None:
        """Write the model into the directory `path`. `exclude` is ignored."""
        content = self.to_bytes()
        Path(path).mkdir(parents=True, exist_ok=True)
        with open_atomic_output(Path(path, _MODEL_FILE)) as file:
            file.write(content)

    def from_disk(self, path: PathLike, *, exclude: Iterable[str] = ()) -> Self:
        """Read the model that `to_disk` wrote into `path`. `exclude` is ignored."""
        return self.from_bytes(Path(path, _MODEL_FILE).read_bytes())

    def _parse_docs(self, docs: list[Doc]) -> None:
        """Validate, parse and annotate `docs`, which must share one vocabulary."""
        from pluggable_parser.treebank.validation import find_input_problems

        pipeline = self.parser.make_pipeline(force=self.force, confidence=self.confidence)
        docs = [doc for doc in docs if len(doc)]
        if not docs:
            return
        if unsupported_columns := [
            name for name in pipeline.input_columns if name not in _ATTRIBUTES
        ]:
            raise ModelError(
                f"the model reads {unsupported_columns[0].upper()}, which a Doc does not have"
            )
        if self._text_options.abbreviations or self._text_options.token_pattern:
            for doc in docs:
                _merge_matches(doc, self._text_options)
        self._set_sentence_boundaries(docs, pipeline.max_words)
        batch = _DocBatch(docs, pipeline.input_columns)
        if not self.force:
            profiles = self.parser.parsing_stage.checks.columns
            required_columns = (name for name in profiles if profiles[name].always_filled)
            batch.require_columns(
                [name for name in required_columns if name not in pipeline.output_columns]
            )
        if problems := find_input_problems(batch.treebank, pipeline.max_words):
            raise InputError(f"{problems[0]}. Set more sentence boundaries before {self.name}")
        try:
            [annotation], _ = pipeline.annotate(batch.treebank)
        except InputError as error:
            sources = (f"{name.upper()} is token.{_ATTRIBUTES[name][1]}" for name in batch.values)
            hint = f'In spaCy, {", ".join(sources)}, and --force is config={{"force": True}}.'
            if pipeline.output_columns:
                hint += " For --retag, remove the components that set them."
            raise InputError(f"{error}\n{hint}") from None
        batch.annotate(annotation)

    def _set_sentence_boundaries(self, docs: list[Doc], max_words: int) -> None:
        """Set the sentence boundaries that are still unset in `docs`.

        A pipeline model's segmenter predicts them if the Doc has its original whitespace. Otherwise
        spaCy's rule-based `Sentencizer` does.
        """
        from pluggable_parser.stages.text.segmentation.segmenter import Segmenter

        stage, docs_with_text = self.parser.stages[0], []
        for doc in docs:
            if doc.has_annotation("SENT_START", require_complete=True):
                continue
            if isinstance(stage, Segmenter) and not doc.has_unknown_spaces:
                docs_with_text.append(doc)
            else:
                self._sentencizer.set_annotations([doc], self._sentencizer.predict([doc]))
        if isinstance(stage, Segmenter) and docs_with_text:
            starts = _predict_sentence_starts(stage, docs_with_text, self._text_options, max_words)
            self._sentencizer.set_annotations(docs_with_text, starts)


# Defined after the class, because spaCy evaluates these annotations when it registers the factory.
@Language.factory(
    "pluggable_parser",
    default_config={
        "model": None,
        "force": False,
        "confidence": False,
        "abbreviations": None,
        "token_pattern": None,
    },
    assigns=["token.dep", "token.head", "token.is_sent_start", "doc.sents"],
    default_score_weights={"dep_uas": 0.5, "dep_las": 0.5},
)
def make_component(
    nlp: Language,
    name: str,
    model: str | None,
    force: bool,
    confidence: bool,
    abbreviations: str | list[str] | None,
    token_pattern: str | list[str] | None,
) -> ParserComponent:
    """Create the component from its config. spaCy calls this from `nlp.add_pipe`."""
    return ParserComponent(
        name,
        model,
        force=force,
        confidence=confidence,
        abbreviations=abbreviations,
        token_pattern=token_pattern,
    )


def _merge_matches(doc: Doc, options: ParseOptions) -> None:
    """Merge the tokens of `doc` that overlap one abbreviation or one match of a token pattern."""
    from pluggable_parser.stages.text.segmentation.protected_spans import compile_patterns

    spans = [
        doc.char_span(
            run.start() + match.start(), run.start() + match.end(), alignment_mode="expand"
        )
        for pattern, _ in compile_patterns(options.token_pattern, options.abbreviations)
        for run in re.finditer(r"\S+", doc.text)
        for match in pattern.finditer(run[0])
    ]
    with doc.retokenize() as retokenizer:
        for span in filter_spans(span for span in spans if span and len(span) > 1):
            retokenizer.merge(span)


def _predict_sentence_starts(
    segmenter: Segmenter, docs: list[Doc], options: ParseOptions, max_words: int
) -> list[list[bool]]:
    """Return, for each token in `docs`, whether `segmenter` starts a sentence there.

    A predicted boundary is dropped if it is inside a spaCy token, or follows a period that spaCy
    attaches to its word, as in "Mrs.".
    """
    texts = [f"{doc.text}\n\n" for doc in docs]
    text, text_offsets = "".join(texts), compute_offsets(list(map(len, texts)))
    doc_offsets = compute_offsets(lengths := [len(doc) for doc in docs])
    is_start = np.zeros(doc_offsets[-1] + 1, np.bool_)
    is_start[doc_offsets] = True
    tokens = segmenter.segment_text(text, options, max_words)
    finals = np.flatnonzero(tokens.ends_sentence[:-1])
    mark_offsets, start_offsets = tokens.starts[finals], tokens.starts[finals + 1]
    token_offsets = np.concatenate([doc.to_array("IDX") for doc in docs]).astype(np.int64)
    token_offsets += text_offsets[:-1].repeat(lengths)
    is_period = np.array([tokens.forms[index] == "." for index in finals.tolist()], np.bool_)
    is_abbreviation = is_period & ~np.isin(mark_offsets, token_offsets)
    is_valid = np.isin(start_offsets, token_offsets) & ~is_abbreviation
    # A Doc's first sentence starts at its first token, even if that is whitespace.
    doc_indices = text_offsets.searchsorted([mark_offsets, start_offsets], "right")
    is_retained = (is_valid | tokens.ends_paragraph[finals]) & (doc_indices[0] == doc_indices[1])
    is_start[token_offsets.searchsorted(start_offsets[is_retained])] = True
    return [is_start[start:stop].tolist() for start, stop in itertools.pairwise(doc_offsets)]


@dataclass(frozen=True)
class _DocTreebank(Treebank):
    """A treebank whose `line_numbers` are the words' indices among all tokens of `docs`."""

    docs: list[Doc] = field(default_factory=list)

    def get_location(self, word: int) -> str:
        doc_offsets = compute_offsets([len(doc) for doc in self.docs])
        index = int(doc_offsets.searchsorted(self.line_numbers[word], "right")) - 1
        token_index = self.line_numbers[word] - doc_offsets[index]
        return f"token {token_index} of {_describe_doc(self.docs[index])}"


class _DocBatch:
    """Converts Docs to a `Treebank`, and writes an annotation back to them.

    Arrays are indexed by token, with all Docs concatenated. Whitespace tokens are hidden from the
    parser: `word_indices` lists the other tokens.
    """

    def __init__(self, docs: list[Doc], columns: list[str]) -> None:
        self.docs = docs
        self.strings = docs[0].vocab.strings
        self.doc_offsets = compute_offsets([len(doc) for doc in docs])
        names: list[Any] = ["SENT_START", "IS_SPACE", "IS_PUNCT"]
        names += [_ATTRIBUTES[name][0] for name in columns]
        starts, is_space, is_punct, *values = np.concatenate(
            [doc.to_array(names) for doc in docs]
        ).T
        self.values = dict(zip(columns, values, strict=True))
        self.is_punct = is_punct != 0
        self.is_start = starts == 1
        self.is_start[self.doc_offsets[:-1]] = True
        self.sentence_indices = np.cumsum(self.is_start) - 1
        self.is_word = is_space == 0
        self.word_indices = np.flatnonzero(self.is_word)
        lengths = np.bincount(self.sentence_indices[self.word_indices])
        self.treebank = _DocTreebank(
            starts=compute_offsets(lengths[lengths > 0]),
            columns={
                name: self._make_column(keys[self.word_indices])
                for name, keys in self.values.items()
            },
            heads=np.full(len(self.word_indices), NO_HEAD, np.int32),
            files=Column.of([""] * int(np.count_nonzero(lengths))),
            line_numbers=self.word_indices,
            docs=docs,
        )

    def _make_column(self, keys: Array) -> Column:
        """Convert the spaCy string hashes `keys` to a `Column`."""
        distinct_keys, codes = np.unique(keys, return_inverse=True)
        values = [self.strings[key] for key in distinct_keys.tolist()]
        return Column(codes.astype(np.int32), values).normalize_values()

    def require_columns(self, columns: list[str]) -> None:
        """Raise `InputError` if any Doc, however short, has no value at all in one of `columns`."""
        doc_indices = self.doc_offsets.searchsorted(self.word_indices, "right") - 1
        for name in columns:
            untagged_docs = np.setdiff1d(
                doc_indices, doc_indices[self.values[name][self.word_indices] != 0]
            )
            if len(untagged_docs):
                raise InputError(
                    f"the model requires {name.upper()}, "
                    f"but token.{_ATTRIBUTES[name][1]} is not set "
                    f"in {_describe_doc(self.docs[untagged_docs[0]])}. Put a component that sets "
                    "it before this one, or train a model that tags: pparse train --pipeline"
                )

    def annotate(self, annotation: Annotation) -> None:
        """Write the arcs, tags, lemmas and confidences of `annotation` to the Docs."""
        arcs, columns = annotation.arcs, dict(annotation.columns)
        if "feats" in columns:
            self._set_morphology(columns.pop("feats"))
        token_indices = np.arange(len(self.is_start))
        heads = self._compute_token_heads(arcs)
        labels = np.full(len(token_indices), self.strings.add(_UNSPECIFIED_LABEL), np.uint64)
        keys = np.array([self.strings.add(label) for label in arcs.labels.values], np.uint64)
        has_head = arcs.heads > 0
        labels[self.word_indices[has_head]] = keys[arcs.labels.codes[has_head]]
        labels[heads == token_indices] = self.strings.add(_ROOT_LABEL)
        names: list[Any] = ["HEAD", "DEP", *(_ATTRIBUTES[name][0] for name in columns)]
        merged_columns = [self._merge_column(name, column) for name, column in columns.items()]
        values: Any = np.column_stack(
            [(heads - token_indices).astype(np.uint64), labels, *merged_columns]
        )
        starts: Any = np.where(self.is_start, 1, -1).astype(np.uint64)
        for doc, (start, stop) in zip(self.docs, itertools.pairwise(self.doc_offsets), strict=True):
            doc.from_array(names, values[start:stop])
            # Setting heads makes spaCy recompute the boundaries, wrongly if arcs cross.
            doc.from_array(["SENT_START"], starts[start:stop])
        if annotation.confidence is not None:
            # Extra roots were attached here, not by the model, so their confidence is 0.
            is_chosen = has_head | (heads == token_indices)[self.word_indices]
            confidences = np.where(is_chosen, annotation.confidence, 0).tolist()
            for token, confidence in zip(self._iter_word_tokens(), confidences, strict=True):
                token._.set(_CONFIDENCE_EXTENSION, confidence)

    def _merge_column(self, name: str, column: Column) -> Array:
        """Return each token's existing value, or else that of `column`, as spaCy keys.

        `token.pos` accepts only universal tags, so other UPOS values stay unset.
        """
        keys = [
            POS_IDS.get(value, 0) if name == "upos" else self.strings.add(value) * (value != EMPTY)
            for value in column.values
        ]
        existing_values = self.values[name]
        predicted: Array = np.zeros_like(existing_values)
        predicted[self.word_indices] = np.array(keys, np.uint64)[column.codes]
        predicted[existing_values != 0] = existing_values[existing_values != 0]
        return predicted

    def _set_morphology(self, feats: Column) -> None:
        """Set each unset `token.morph` from `feats`. `Doc.from_array` would be slower."""
        analyses = [
            MorphAnalysis(self.docs[0].vocab, value) if _MORPH_PATTERN.fullmatch(value) else None
            for value in feats.values
        ]
        for token, code in zip(self._iter_word_tokens(), feats.codes.tolist(), strict=True):
            if analyses[code] is not None and not token.has_morph():
                token.morph = analyses[code]

    def _iter_word_tokens(self) -> Iterator[Token]:
        return itertools.compress(itertools.chain(*self.docs), self.is_word.tolist())

    def _compute_token_heads(self, arcs: Arcs) -> Array:
        """Return each token's head index in `arcs`. Each sentence gets one self-headed root."""
        word_indices, sentence_indices = self.word_indices, self.sentence_indices
        # The root is the first predicted root, preferring non-punctuation. In a sentence
        # without words, it is the first token.
        roots = np.flatnonzero(self.is_start)
        candidates = word_indices[arcs.heads == 0]
        candidates = candidates[np.argsort(self.is_punct[candidates], kind="stable")]
        rooted_sentences, first_candidates = np.unique(
            sentence_indices[candidates], return_index=True
        )
        roots[rooted_sentences] = candidates[first_candidates]
        heads: Array = roots[sentence_indices]

        # Attach whitespace to the preceding word, if its sentence has one.
        previous_words = np.full(len(heads), -1)
        previous_words[word_indices] = word_indices
        previous_words = np.maximum.accumulate(previous_words)
        follows_word = (previous_words >= 0) & (
            sentence_indices[previous_words] == sentence_indices
        )
        follows_word[word_indices] = False
        heads[follows_word] = previous_words[follows_word]

        has_head = arcs.heads > 0
        head_words = self.treebank.starts[self.treebank.sentence_indices] + arcs.heads - 1
        heads[word_indices[has_head]] = word_indices[head_words[has_head]]
        return heads


def _describe_doc(doc: Doc) -> str:
    return f"the Doc that starts {doc[:8].text[:60]!r}"
