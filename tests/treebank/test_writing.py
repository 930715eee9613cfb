import io

import numpy as np
import pytest

import pluggable_parser as pp
from pluggable_parser.treebank.corpus import Annotation, Arcs, Column
from pluggable_parser.treebank.formats.reader import read_chunks
from pluggable_parser.treebank.formats.writer import render_chunk
from pluggable_parser.treebank.token_lists import apply_annotation

ARCS = Arcs(np.array([0, 1, 1], np.int32), Column.of(["root", "dep", "dep"]))
OLD_MISC = ["Confidence=0.9", "A=1|Confidence=0.8|B=", "TagConfidence=0.7"]


def format_sentence(misc=("_",) * 3):
    return (
        "".join(
            f"{word_id}\ta\t_\tX\t_\t_\t_\t_\t_\t{cell}\n" for word_id, cell in enumerate(misc, 1)
        )
        + "\n"
    )


def get_misc_cells(text):
    return [line.split("\t")[-1] for line in text.split("\n") if line]


@pytest.mark.parametrize(
    ("old_misc", "confidence", "is_from_input", "expected"),
    [
        (OLD_MISC, None, None, ["_", "A=1|B=", OLD_MISC[2]]),
        (OLD_MISC, None, [True, False, False], [OLD_MISC[0], "A=1|B=", OLD_MISC[2]]),
        (
            [OLD_MISC[0], OLD_MISC[0], "A=1"],
            [0.5, np.nan, 1],
            [True, False, False],
            ["Confidence=0.500", "_", "A=1|Confidence=1.000"],
        ),
    ],
)
def test_existing_confidence_is_retained_only_on_input_arcs(
    old_misc, confidence, is_from_input, expected
):
    is_from_input = {"head": np.array(is_from_input)} if is_from_input else {}
    annotation = Annotation({}, ARCS, confidence and np.array(confidence), is_from_input)
    chunk = next(read_chunks(io.StringIO(format_sentence(old_misc))))
    assert get_misc_cells(render_chunk(chunk, annotation).decode()) == expected
    trees = list(pp.read(io.StringIO(format_sentence(old_misc))))
    apply_annotation(trees, annotation)
    assert get_misc_cells(trees[0].serialize()) == expected
