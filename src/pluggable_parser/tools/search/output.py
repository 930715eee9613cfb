"""Run a search, and write the output that the options of `pparse search` select."""

import itertools
import logging
import os
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pluggable_parser.core.table_formats import get_table_format
from pluggable_parser.documents.reading import iter_document_batches
from pluggable_parser.drawing.escaping import escape_to_line
from pluggable_parser.errors import UserError
from pluggable_parser.tools.search.grammar import parse_request
from pluggable_parser.tools.search.matcher import MatchBlock
from pluggable_parser.tools.search.request import Request
from pluggable_parser.tools.search.search import (
    BatchMatches,
    count_matches,
    iter_matches,
    search_batches,
)
from pluggable_parser.tools.search.tables import (
    Field,
    Group,
    count_groups,
    iter_match_rows,
    list_match_fields,
    parse_field,
)
from pluggable_parser.treebank.formats.writer import open_output

MAX_PAGE_WORDS = 100_000  # an HTML or SVG file is built in memory
_PAGE_SUFFIXES = (".html", ".htm", ".svg")
_GROUPS_PER_WRITE = 10_000

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class SearchOutput:
    """The output options of `pparse search`."""

    output: str = "-"
    output_format: str | None = None
    count: bool = False
    group_by: Sequence[str] = ()
    columns: Sequence[str] = ()
    trees: bool = False
    first: int | None = None

    def __post_init__(self) -> None:
        if not (self.table_format or self.has_trees or self.suffix in ("", ".txt")):
            raise UserError(
                "-o must end in .csv, .tsv, .jsonl or .parquet for a table, in .html, .svg or .tex "
                f"for trees, or in .txt, got {self.output}"
            )
        is_counting = self.count or self.group_by
        if self.has_trees and (is_counting or self.table_format):
            raise UserError("trees cannot be combined with --count, --group-by or a table output")
        if self.columns and (is_counting or not self.table_format):
            raise UserError("--column applies only to a table of matches, as in -o matches.csv")
        if self.first and is_counting:
            raise UserError("--first cannot be combined with --count or --group-by")

    @property
    def suffix(self) -> str:
        return Path(self.output).suffix.lower()

    @property
    def table_format(self) -> str | None:
        return self.output_format or get_table_format(self.output)

    @property
    def has_trees(self) -> bool:
        return self.trees or self.suffix in (*_PAGE_SUFFIXES, ".tex")


def write_search_results(
    pattern: str, files: Sequence[str], options: SearchOutput, **reading_options: Any
) -> None:
    """Search `files` for `pattern`. `reading_options` are those of `iter_document_batches`."""
    request = parse_request(pattern)
    if options.count and not options.group_by:
        _write_groups([], [((), count_matches(request, files, **reading_options))], options)
        return
    results = search_batches(request, iter_document_batches(files, **reading_options))
    results = _limit_matches(results, options.first)
    if options.group_by:
        fields = [parse_field(name, request) for name in dict.fromkeys(options.group_by)]
        groups = count_groups(fields, results)
        for index, field in enumerate(fields):
            if groups and all(key[index] is None for key, _ in groups):
                logger.warning("%s is undefined in every match.", field.name)
        _write_groups(fields, groups, options)
    elif options.has_trees:
        _write_trees(pattern, request, results, options)
    elif options.table_format:
        fields = list_match_fields(request, options.columns)
        _write_table(fields, iter_match_rows(fields, results), options)
    else:
        from pluggable_parser.tools.search.concordance import render_concordance

        colour = options.output == "-" and sys.stdout.isatty() and not os.environ.get("NO_COLOR")
        _write_text(render_concordance(request.pattern.nodes, results, colour), options.output)


def _limit_matches(results: Iterable[BatchMatches], limit: int | None) -> Iterator[BatchMatches]:
    """Yield the first `limit` matches of `results`, or all. Log a message if there are none."""
    match_count = 0
    for batch, block in results:
        rows = slice(limit and limit - match_count)
        yield BatchMatches(batch, MatchBlock(block.sentences[rows], block.words[rows]))
        match_count += len(block.sentences)
        if limit and match_count >= limit:
            return
    if not match_count:
        logger.info("No matches.")


def _write_text(fragments: Iterable[str], output: str) -> None:
    with open_output(output) as write:
        for fragment in fragments:
            write(fragment.encode())


def _write_table(
    fields: Sequence[Field], batches: Iterable[Mapping[str, Any]], options: SearchOutput
) -> None:
    import pyarrow as pa

    from pluggable_parser.treebank.tables.writer import write_table

    types = {field.name: pa.int64() if field.is_integer else pa.string() for field in fields}
    write_table(batches, options.output, pa.schema(types), options.table_format)


def _write_groups(fields: list[Field], groups: Iterable[Group], options: SearchOutput) -> None:
    batches = itertools.batched(groups, _GROUPS_PER_WRITE, strict=False)
    if not options.table_format:
        _write_text(("".join(map(_format_group, batch)) for batch in batches), options.output)
        return
    fields = [*fields, Field("count", "count")]
    names = [field.name for field in fields]
    columns = (zip(*((*key, count) for key, count in batch), strict=True) for batch in batches)
    _write_table(fields, (dict(zip(names, batch, strict=True)) for batch in columns), options)


def _format_group(group: Group) -> str:
    key, count = group
    cells = ("__undefined__" if value is None else escape_to_line(str(value)) for value in key)
    return "\t".join([str(count), *cells]) + "\n"


def _write_trees(
    pattern: str, request: Request, results: Iterable[BatchMatches], options: SearchOutput
) -> None:
    from pluggable_parser.drawing.tree_view import TreeView
    from pluggable_parser.drawing.tree_writer import write_trees
    from pluggable_parser.tools.search.match_trees import make_tree_view

    def iter_trees() -> Iterator[TreeView]:
        word_count = 0
        # Grouping is by identity, because a file may be given twice.
        for (_, sentence), matches in itertools.groupby(
            iter_matches(request, results), lambda match: (id(match.sentence), match.sentence)
        ):
            word_count += len(sentence)
            if word_count > MAX_PAGE_WORDS and options.suffix in _PAGE_SUFFIXES:
                raise UserError(
                    f"the matching sentences have over {MAX_PAGE_WORDS:,} words, which is the "
                    f"limit for {options.suffix} output. Limit the matches with --first N"
                )
            yield make_tree_view(sentence, matches)

    write_trees(iter_trees(), options.output, title=" ".join(pattern.split()), has_gold=False)
