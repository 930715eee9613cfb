"""Write the n best trees of each sentence consecutively, each with its rank and score."""

import re
from collections.abc import Iterator

import numpy as np

from pluggable_parser.treebank.corpus import Annotation
from pluggable_parser.treebank.formats.reader import Chunk
from pluggable_parser.treebank.formats.writer import render_sentences

_RANKING_COMMENTS = re.compile(rb"^# (?:rank|score) = .*\n", re.MULTILINE)
_SECTION_COMMENTS = re.compile(rb"^# *(?:newdoc|newpar|global\.columns)\b.*\n", re.MULTILINE)


def iter_ranking_comments(ranked: list[Annotation]) -> Iterator[list[dict[str, str]]]:
    """Yield each sentence's comments per tree in `ranked`; one empty entry if it is skipped."""
    for scores in np.array([annotation.scores for annotation in ranked]).T.tolist():
        yield [
            {"rank": str(rank), "score": f"{score:.4f}"}
            for rank, score in enumerate(scores, 1)
            if score > -np.inf
        ] or [{}]


def render_n_best(chunk: Chunk, ranked: list[Annotation]) -> bytes:
    """Render `chunk` with each annotation in `ranked`, replacing earlier ranks and scores."""
    sentences_by_rank = [render_sentences(chunk, annotation) for annotation in ranked]
    parts = []
    for trees, ranking in zip(
        zip(*sentences_by_rank, strict=True), iter_ranking_comments(ranked), strict=True
    ):
        for rank, ((comments, words), ranking_comments) in enumerate(
            zip(trees, ranking, strict=False)
        ):
            comments = _RANKING_COMMENTS.sub(b"", comments)
            parts.append(_SECTION_COMMENTS.sub(b"", comments) if rank else comments)
            parts += [f"# {key} = {value}\n".encode() for key, value in ranking_comments.items()]
            parts.append(words)
    return b"".join([*parts, chunk.trailing_comments])
