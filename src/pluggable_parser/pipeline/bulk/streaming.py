"""Parse a stream of input chunks on several cores or machines, in order and in bounded memory."""

from collections.abc import Callable, Generator, Iterable
from functools import partial

from pluggable_parser.core.parallel.ordered_map import SizedChunk, map_in_order
from pluggable_parser.pipeline.bulk.input_chunks import AnyInputChunk, parse_input_chunk
from pluggable_parser.pipeline.pipeline import ParsedChunk, Pipeline


def parse_input_chunks(
    pipeline: Pipeline, chunks: Iterable[AnyInputChunk], jobs: int | None, scheduler: str | None
) -> Generator[ParsedChunk]:
    """Yield the CoNLL output for each of `chunks`, as `map_chunks` computes it."""
    return map_chunks(parse_input_chunk, pipeline, chunks, jobs, scheduler)


def map_chunks[Chunk: SizedChunk, Result](
    function: Callable[[Pipeline, Chunk], Result],
    pipeline: Pipeline,
    chunks: Iterable[Chunk],
    jobs: int | None,
    scheduler: str | None,
) -> Generator[Result]:
    """Yield each `function(pipeline, chunk)` in order, on `jobs` cores or at `scheduler`."""
    is_fork_safe = all(stage.is_fork_safe for stage in pipeline.stages)
    parse = partial(function, pipeline)
    return map_in_order(parse, chunks, jobs, scheduler, is_fork_safe=is_fork_safe)
