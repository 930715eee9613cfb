"""Parse input into `conllu.TokenList` objects, for the methods of `Parser` that return trees."""

import itertools
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from conllu import TokenList

from pluggable_parser.drawing.notebook import Tree
from pluggable_parser.pipeline.pipeline import Pipeline
from pluggable_parser.treebank import token_lists
from pluggable_parser.treebank.validation import report_skipped

if TYPE_CHECKING:
    from pluggable_parser.treebank.formats.segmented_text import SegmentedChunk

_WORDS_IN_BATCH = 10_000


def parse_sentence_groups(
    pipeline: Pipeline, groups: Iterable[Iterable[TokenList]]
) -> Iterator[TokenList]:
    """Annotate the sentences of `groups` in place and yield them. No batch spans two groups."""
    sentence_count = 0
    for group in groups:
        for batch in token_lists.iter_sentence_batches(group, _WORDS_IN_BATCH):
            treebank = token_lists.to_treebank(
                batch, pipeline.input_columns, first_number=sentence_count + 1
            )
            ranked_parses, skipped_sentences = pipeline.annotate(treebank)
            report_skipped(skipped_sentences)
            sentence_count += len(batch)
            if ranked_parses[0].scores is None:
                token_lists.apply_annotation(batch, ranked_parses[0])
                yield from batch
            else:
                yield from token_lists.iter_n_best_trees(batch, ranked_parses)


def parse_segmented_chunk(pipeline: Pipeline, chunk: SegmentedChunk) -> Iterator[TokenList]:
    """Annotate `chunk` and yield its trees; with `n_best`, several for each sentence."""
    from pluggable_parser.treebank.formats.n_best_writer import iter_ranking_comments
    from pluggable_parser.treebank.segmented_token_lists import iter_segmented_trees

    ranked_parses, skipped_sentences = pipeline.annotate(chunk.to_treebank(pipeline.input_columns))
    report_skipped(skipped_sentences)
    trees_by_rank = [
        iter_segmented_trees(chunk.with_annotation(annotation), Tree)
        for annotation in ranked_parses
    ]
    if ranked_parses[0].scores is None:
        yield from trees_by_rank[0]
        return
    for *trees, rankings in zip(*trees_by_rank, iter_ranking_comments(ranked_parses), strict=True):
        for tree, ranking in zip(trees, rankings, strict=False):
            tree.metadata.update(ranking)
            yield tree


def iter_document_trees(
    pipeline: Pipeline, chunks: Iterable[SegmentedChunk]
) -> Iterator[list[TokenList]]:
    """Yield the trees of each document in `chunks`. A document may span several chunks."""
    document: list[TokenList] = []
    for chunk in chunks:
        trees = parse_segmented_chunk(pipeline, chunk)
        starts = chunk.layout.find_document_starts().tolist()
        for next_index, (start, stop) in enumerate(itertools.pairwise(starts), 1):
            document += itertools.islice(trees, stop - start)
            if chunk.ends_document or next_index < len(chunk.layout.document_ids):
                # A document's sentence ids must not depend on the documents before it.
                for number, tree in enumerate(document, 1):
                    tree.metadata["sent_id"] = str(number)
                yield document
                document = []
