"""Text rendering of trees."""

import re

import click
from conllu import TokenList
from rich.cells import cell_len

from pluggable_parser.drawing.terminal import draw, render_text
from pluggable_parser.drawing.tree_view import Arc, TreeView


def extract_heads(drawing):
    """Recover the heads from `drawing`: follow each word's line left, then to its head's row."""
    rows = [re.match(r"\D*", line)[0] for line in drawing.split("\n")]
    heads = []
    for row_index, row in enumerate(rows):
        if row[0] == "─":
            heads.append(0)
            continue
        column = re.search("[╭├╰]", row).start()
        top = bottom = row_index
        while rows[top][column] not in "╭┬":
            top -= 1
        while rows[bottom][column] not in "╰┴":
            bottom += 1
        [head] = [index for index in range(top, bottom + 1) if rows[index][column] in "┬┼┴"]
        heads.append(head + 1)
    return heads


def test_drawing_round_trips_every_tree(make_sentence, random_heads):
    for heads in random_heads:
        assert extract_heads(draw(make_sentence(heads))) == heads


def test_vertical_line_is_drawn_over_crossing_line(make_sentence):
    assert draw(make_sentence([3, 0, 2, 1])).split("\n") == [
        "    ╭─┬─ 1  w1  dep",
        "──┬─│─│─ 2  w2  dep",
        "  ╰─┴─│─ 3  w3  dep",
        "      ╰─ 4  w4  dep",
    ]


def test_wide_and_combining_characters_preserve_alignment(make_sentence):
    drawing = draw(make_sentence([0, 1, 1, 1], form=["東京", "cafe\u0301", "ספר", "a"]))
    assert len({cell_len(line) for line in drawing.split("\n")}) == 1


def test_control_characters_are_escaped(make_sentence):
    control_strings = ["\x1b[2J", "a\nb", "\u202eab", "\ud800"]
    drawing = draw(
        make_sentence(
            [0, 1, 1, 1], form=control_strings, deprel=control_strings, upos=control_strings
        )
    )
    assert drawing.replace("\n", "", 3).isprintable()
    assert drawing.count(r"\x1b[2J") == 3


def test_invalid_heads_are_annotated(make_sentence):
    lines = draw(make_sentence([2, 1, 9, None, "x", 6, 0])).split("\n")
    assert [line.partition("! ")[2] for line in lines] == [
        *["head 2: a cycle", "head 1: a cycle", "head 9 is missing", ""],
        *["head is not a number", "head 6: a cycle", ""],
    ]


def test_filtered_sentence_retains_word_ids(make_sentence):
    assert draw(make_sentence([2, 0, 4, 2]).filter(id=lambda number: number > 1)) == "\n".join(
        ["──┬─── 2  w2  dep", "  │ ╭─ 3  w3  dep", "  ╰─┴─ 4  w4  dep"]
    )


def test_multiword_tokens_are_omitted():
    tokens = [{"id": (1, "-", 2), "form": "du"}, {"id": 1, "form": "de"}, {"id": 2, "form": "le"}]
    assert draw(TokenList(tokens)).split() == ["1", "de", "2", "le"]
    assert draw(TokenList()) == ""


def test_confidence_is_parsed_from_dict_or_string_misc(make_sentence):
    misc = [
        {"Confidence": "0.25"},
        "A=b=c|Confidence=0.5",
        {"Confidence": "high"},
        "Confidence=nan",
    ]
    view = TreeView.from_sentence(make_sentence([0, 1, 1, 1], misc=misc))
    assert [word.confidence for word in view.words] == [0.25, 0.5, None, None]
    assert view.expected_error_count == 1.25


def test_colour_only_highlights_misparsed_words(make_sentence):
    view = TreeView.from_sentence(make_sentence([0, 1, 1]), "One", {3: Arc(2, 3, "obj")})
    [plain], [coloured] = render_text([view]), render_text([view], colour=True)
    assert click.unstyle(coloured) == plain
    assert re.findall("\x1b\\[31m(.*?)\x1b", coloured) == ["3  w3  dep  ✗ gold: obj of 2 w2"]
