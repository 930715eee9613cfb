"""Run a model's stages in sequence on a batch of sentences."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from pluggable_parser.core.arrays import Array, Bools
from pluggable_parser.errors import UserError
from pluggable_parser.stages.options import ParseOptions
from pluggable_parser.stages.stage import Stage, apply_stage
from pluggable_parser.stages.transition_parser.decoding.parsing_stage import ParsingStage
from pluggable_parser.treebank.corpus import Annotation, Arcs, Column, Problem, Treebank
from pluggable_parser.treebank.formats.n_best_writer import render_n_best
from pluggable_parser.treebank.formats.reader import Chunk
from pluggable_parser.treebank.formats.writer import render_chunk
from pluggable_parser.treebank.validation import select_valid_sentences

if TYPE_CHECKING:
    from pluggable_parser.treebank.formats.segmented_text import SegmentedChunk


class ParsedChunk(NamedTuple):
    """The CoNLL output for one chunk of input."""

    text: bytes
    sentence_count: int
    word_count: int
    skipped: list[Problem]


@dataclass(frozen=True)
class Pipeline:
    """A model's stages, bound to the options of one call."""

    stages: Sequence[Stage]
    options: ParseOptions

    def __post_init__(self) -> None:
        if self.options.format != "raw" and (
            self.options.offsets or self.options.lines != "wrapped"
        ):
            raise UserError(
                f"--lines and --offsets apply to raw text, but --format is {self.options.format}; "
                "give --format raw too"
            )
        if self.options.format != "raw" and (
            self.options.abbreviations or self.options.token_pattern
        ):
            raise UserError(
                "--abbreviations and --token-pattern apply to raw text, but --format is "
                f"{self.options.format}; give --format raw too"
            )
        for stage in self.stages:
            stage.check_options(self.options)

    @cached_property
    def output_columns(self) -> list[str]:
        """The word columns that the stages fill."""
        return [name for stage in self.stages for name in stage.word_columns]

    @cached_property
    def replaced_columns(self) -> list[str]:
        """The `output_columns` whose input cells are ignored."""
        if self.options.retag:
            return self.output_columns
        if self.options.format == "malttab" and {"upos", "xpos"} <= set(self.output_columns):
            # Malt-TAB's one tag is read into both columns, but belongs in the parser's tag column.
            return ["upos" if self.stages[-1].facts().get("tag_column") == "xpos" else "xpos"]
        return []

    @cached_property
    def input_columns(self) -> list[str]:
        """The columns to read. They include `output_columns`, whose input cells are retained."""
        names = [*(name for stage in self.stages for name in stage.reads), *self.output_columns]
        required_columns = (name for name in names if name not in self.replaced_columns)
        return [*dict.fromkeys(required_columns), *["deprel"] * self.options.keep_arcs]

    @cached_property
    def max_words(self) -> int:
        """The length of the longest sentence that every stage accepts."""
        return min(stage.max_words for stage in self.stages)

    def annotate(self, source: Treebank) -> tuple[list[Annotation], list[Problem]]:
        """Run the stages on `source`.

        Return one annotation per n-best rank, and the problems of the skipped sentences.
        """
        if self.replaced_columns:
            source = source.with_blank_columns(self.replaced_columns)
        treebank, sentence_indices, skipped_sentences = source, np.arange(len(source)), []
        while len(treebank) and (problems := self._find_problems(treebank)):
            selection = select_valid_sentences(treebank, problems, self.options.skip_invalid)
            skipped_sentences += [
                problem._replace(sentence=sentence_indices[problem.sentence])
                for problem in problems
            ]
            treebank, sentence_indices = (
                treebank.select_sentences(selection),
                sentence_indices[selection],
            )
        ranked_parses: list[tuple[Treebank, Array | None]] = [(treebank, None)]
        for stage in self.stages if len(treebank) else ():
            if self.options.n_best and isinstance(stage, ParsingStage):
                ranked_parses = [*stage.predict_n_best(ranked_parses[0][0], self.options)]
            else:
                ranked_parses = [
                    (apply_stage(stage, trees, self.options), scores)
                    for trees, scores in ranked_parses
                ]
        annotations = [
            self._build_annotation(source, trees, scores, sentence_indices)
            for trees, scores in ranked_parses
        ]
        return annotations, sorted(skipped_sentences)

    def parse_chunk(self, chunk: Chunk | SegmentedChunk) -> ParsedChunk:
        """Annotate `chunk` and render it as CoNLL."""
        treebank = chunk.to_treebank(self.input_columns)
        ranked_parses, skipped_sentences = self.annotate(treebank)
        is_n_best = ranked_parses[0].scores is not None
        if isinstance(chunk, Chunk):
            text = (
                render_n_best(chunk, ranked_parses)
                if is_n_best
                else render_chunk(chunk, ranked_parses[0])
            )
        elif is_n_best:
            text = chunk.render_n_best(ranked_parses)
        else:
            text = chunk.with_annotation(ranked_parses[0]).render_conllu()
        return ParsedChunk(text, len(treebank), treebank.word_count, skipped_sentences)

    def _find_problems(self, treebank: Treebank) -> list[Problem]:
        """Return the problems of the first stage that rejects any sentence of `treebank`."""
        predicted_columns: list[str] = []
        # Raw text has no columns to check, and a row of underscores in it is not a blank FORM.
        options = (
            replace(self.options, force=True) if self.options.format == "raw" else self.options
        )
        for stage in self.stages:
            if problems := stage.problems(treebank, options, predicted_columns):
                return problems
            predicted_columns += stage.fills
        return []

    def _build_annotation(
        self,
        source: Treebank,
        parsed_treebank: Treebank,
        scores: Array | None,
        sentence_indices: Array,
    ) -> Annotation:
        """Return the annotation of `source`. `parsed_treebank` holds its `sentence_indices`."""
        columns = {name: parsed_treebank.columns[name] for name in self.output_columns}
        arcs = Arcs(parsed_treebank.heads, parsed_treebank.columns.get("deprel", Column.of([])))
        confidence = parsed_treebank.confidence
        if len(parsed_treebank) < len(source) or not len(parsed_treebank):
            words, word_count = source.get_word_indices(sentence_indices), source.word_count
            columns = {
                name: column.scatter_to(words, word_count) for name, column in columns.items()
            }
            arcs = arcs.scatter_to(words, word_count)
            if self.options.confidence:
                confidence = np.full(word_count, np.nan)
                confidence[words] = parsed_treebank.confidence
        # A skipped sentence retains its cells, even those in `replaced_columns`.
        is_from_input = {name: source.is_annotated(name) | (arcs.heads < 0) for name in columns}
        if self.options.keep_arcs:
            is_from_input["head"] = (
                (source.heads >= 0) & source.columns["deprel"].is_filled() & (arcs.heads >= 0)
            )
        all_scores = None
        if scores is not None:
            all_scores = np.full(len(source), np.nan)
            all_scores[sentence_indices] = scores
        stale_deps = (
            None if self.options.keep_deps else _find_stale_deps(source, arcs, is_from_input)
        )
        # For a model whose features read them, PHEAD and PDEPREL are input, like the tags.
        keep_phead = "phead" in self.input_columns or "pdeprel" in self.input_columns
        return Annotation(
            columns, arcs, confidence, is_from_input, all_scores, stale_deps, keep_phead
        )


def _find_stale_deps(treebank: Treebank, arcs: Arcs, is_from_input: dict[str, Bools]) -> Bools:
    """Return a mask of the words in `treebank` whose sentence has a predicted head or label."""
    is_parsed = arcs.heads >= 0
    if "head" not in is_from_input:
        return is_parsed
    predicted_counts = treebank.count_by_sentence(is_parsed & ~is_from_input["head"])
    is_stale: Bools = predicted_counts[treebank.sentence_indices] > 0
    return is_stale
