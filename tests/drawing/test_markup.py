"""SVG and HTML rendering, and the layout that they share."""

import itertools
import re
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest

from pluggable_parser.drawing import markup, notebook
from pluggable_parser.drawing.layout import compute_layout
from pluggable_parser.drawing.tree_view import Arc, TreeView

MARKUP_STRINGS = ["<script>alert(1)</script>", '"><img src=x>', "&amp;", "]]>", "{{7*7}}", "$x$"]


class ParsedPage(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.texts = [], set(), []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes.update(name for name, _ in attributes)

    def handle_data(self, text):
        self.texts.append(text)


def extract_arcs(svg, kind):
    """Return each arc as (head, dependent, label), from the words nearest to its endpoints."""
    document = ElementTree.fromstring(svg)
    word_xs = [int(form.get("x")) for form in document.iterfind(".//*[@class='form']")]

    def find_nearest_word(x):
        return 1 + min(range(len(word_xs)), key=lambda index: abs(word_xs[index] - x))

    arcs = set()
    for arc in document.iterfind(f".//*[@class='arc {kind}']"):
        start, end = (int(re.match(r"M(\d+)", path.get("d"))[1]) for path in arc.findall("{*}path"))
        arcs.add(
            (
                0 if start == end else find_nearest_word(start),
                find_nearest_word(end),
                arc.findtext("{*}text"),
            )
        )
    return arcs


@pytest.mark.parametrize("form", ["word", "كلمة"])
def test_svg_round_trips_every_tree(make_sentence, random_heads, form):
    for heads in random_heads:
        labels = [f"l{number}" for number in range(len(heads))]
        view = TreeView.from_sentence(make_sentence(heads, form=[form] * len(heads), deprel=labels))
        assert extract_arcs(markup.render_svg([view]), "plain") == set(
            zip(heads, itertools.count(1), labels, strict=False)
        )


def test_labels_do_not_overlap_or_exceed_bounds(make_sentence, random_heads):
    for heads in random_heads:
        labels = ["x" * (1 + 7 * word % 30) for word in range(len(heads))]
        layout = compute_layout(TreeView.from_sentence(make_sentence(heads, deprel=labels)))
        assert len(layout.arcs) == len(heads)
        for arc in layout.arcs:
            assert arc.label_width / 2 <= arc.label_x <= layout.width - arc.label_width / 2
            assert 7 <= arc.label_y <= layout.height
        for first, second in itertools.combinations(layout.arcs, 2):
            is_separated = (
                abs(first.label_x - second.label_x) >= (first.label_width + second.label_width) / 2
            )
            assert is_separated or abs(first.label_y - second.label_y) >= 14


def test_right_to_left_sentences_start_at_the_right(make_sentence):
    def get_word_xs(*forms):
        return [
            word.x
            for word in compute_layout(
                TreeView.from_sentence(make_sentence([0, 1, 1], form=forms))
            ).words
        ]

    hebrew, english = get_word_xs("הילד", "קרא", "PDF"), get_word_xs("Children", "read", "ספר")
    assert hebrew == sorted(hebrew, reverse=True)
    assert english == sorted(english)


def test_incorrect_arcs_are_rendered_with_gold_arcs(make_sentence):
    svg = markup.render_svg(
        [TreeView.from_sentence(make_sentence([0, 1, 1]), gold_arcs={3: Arc(2, 3, "obj")})]
    )
    assert extract_arcs(svg, "plain") == {(0, 1, "dep"), (1, 2, "dep")}
    assert extract_arcs(svg, "wrong") == {(1, 3, "dep")}
    assert extract_arcs(svg, "gold") == {(2, 3, "obj")}


@pytest.mark.parametrize(
    "render",
    [
        lambda words, name: markup.render_svg([TreeView.from_sentence(words, name)] * 2),
        lambda words, name: markup.render_html_page(
            [TreeView.from_sentence(words, name)], name, has_gold=True
        ),
        lambda words, name: notebook.to_html(words),
    ],
)
def test_markup_escapes_words_and_has_no_external_resources(make_sentence, render):
    heads = list(range(len(MARKUP_STRINGS)))
    page = ParsedPage(
        render(
            make_sentence(heads, form=MARKUP_STRINGS, deprel=MARKUP_STRINGS, upos=MARKUP_STRINGS),
            MARKUP_STRINGS[0],
        )
    )
    assert (
        page.tags == ParsedPage(render(make_sentence(heads, upos=["X"] * len(heads)), "name")).tags
    )
    assert all(page.texts.count(word) >= 3 for word in MARKUP_STRINGS)
    assert "script" not in page.tags
    assert not page.attributes & {"src", "href"}


def test_svg_escapes_characters_that_are_invalid_in_xml(make_sentence):
    svg = markup.render_svg(
        [TreeView.from_sentence(make_sentence([0, 1, 1], form=["\x01", "\uffff", "\ud800"]))]
    )
    forms = ElementTree.fromstring(svg.encode()).iterfind(".//*[@class='form']")
    assert [form.text for form in forms] == [r"\x01", r"\uffff", r"\ud800"]


def test_parsed_sentences_have_html_repr(parser, make_sentence):
    tree = parser.parse([("Dogs", "NOUN"), ("bark", "VERB")])
    assert {"Dogs", "bark", "root"} <= set(ParsedPage(tree._repr_html_()).texts)
    assert "svg" in ParsedPage(notebook.to_html(make_sentence([]))).tags
