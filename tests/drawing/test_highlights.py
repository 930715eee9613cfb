"""Highlighted words in each output format."""

import re
from xml.etree import ElementTree

import click
import pytest

from pluggable_parser.drawing import latex, markup, terminal
from pluggable_parser.drawing.tree_view import TreeView


@pytest.fixture
def view(make_sentence):
    return TreeView.from_sentence(make_sentence([2, 0, 2]), highlights={1: "<S_1>\x1b", 3: ""})


def test_text_marks_highlights_with_and_without_colour(view):
    [plain], [coloured] = terminal.render_text([view]), terminal.render_text([view], colour=True)
    assert re.findall(r"(w\d)  dep  ◀ ?(.*)", plain) == [("w1", r"<S_1>\x1b"), ("w3", "")]
    assert click.unstyle(coloured) == plain
    assert re.findall("\x1b\\[7m(\\d)", coloured) == ["1", "3"]


def test_svg_and_html_outline_highlighted_words(view):
    for text in markup.render_svg([view]), markup.render_html_fragment(view):
        words = ElementTree.fromstring(text).findall(".//*[@class='word']")
        outlined = [word.find("*[@class='highlight']") is not None for word in words]
        assert outlined == [True, False, True]
        names = [word.findtext("*[@class='highlight-name']") for word in words]
        assert names == [r"<S_1>\x1b", None, None]


def test_latex_groups_highlighted_words(view):
    source = latex.render_tree(view)
    assert re.findall(r"\\wordgroup\{1\}\{(\d)\}\{\1\}", source) == ["1", "3"]
    assert r"\textless{}S\_1\textgreater{}\textbackslash{}x1b \&  \&  \\" in source
