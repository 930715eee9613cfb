"""The HTML page of `audit`."""

import random
import re
from xml.etree import ElementTree

import pytest

from pluggable_parser.tools.annotation.audit import Suspect
from pluggable_parser.tools.annotation.audit_report import render_audit_report
from pluggable_parser.treebank.sources import read_treebank


def render_section(heads, word, column, annotated, suggested, prefix="w"):
    """Return the page's section for one suspect in a sentence with `heads`."""
    sentence = [
        {"form": f"{prefix}{number}", "lemma": "stem", "upos": "X", "head": head, "deprel": "dep"}
        for number, head in enumerate(heads, 1)
    ]
    label = "obl" if column == "head" else None
    treebank = read_treebank([sentence])
    suspect = Suspect("", None, 1, word, "", column, annotated, suggested, label, 0.5, treebank, 0)
    page = render_audit_report([suspect], "Title")
    return ElementTree.fromstring(re.search("<section>.*</section>", page, re.DOTALL)[0])


def get_texts(section, class_name, child=""):
    return [element.text for element in section.iterfind(f".//*[@class='{class_name}']{child}")]


def test_cropped_tree_has_the_suspect_and_both_arcs():
    rng = random.Random(0)
    for _ in range(30):
        heads = [rng.randrange(index + 1) for index in range(rng.choice([3, 15, 90]))]
        word = rng.randint(1, len(heads))
        head = heads[word - 1]
        suggested = rng.choice(sorted(set(range(len(heads) + 1)) - {word, head}))
        section = render_section(heads, word, "head", head, suggested)
        forms = ["root", *(f"w{number}" for number in range(1, len(heads) + 1))]
        assert get_texts(section, "arc wrong", "/{*}title") == [f"dep({forms[head]}, w{word})"]
        assert get_texts(section, "arc gold", "/{*}title") == [f"obl({forms[suggested]}, w{word})"]
        arcs = {f"dep({forms[head]}, w{number})" for number, head in enumerate(heads, 1)}
        assert set(get_texts(section, "arc plain", "/{*}title")) <= arcs
        drawn_forms = get_texts(section, "form")
        assert len(drawn_forms) <= 18
        assert re.fullmatch(" ".join(drawn_forms).replace("…", r"w\d+ .+"), " ".join(forms[1:]))
        text = section.find("p[@class='text']")
        assert "".join(text.itertext()).split() == forms[1:]
        assert text.findtext("mark") == f"w{word}"


@pytest.mark.parametrize(("column", "annotated"), [("upos", "X"), ("lemma", "stem")])
def test_tag_suspect_shows_both_values_as_text(column, annotated):
    section = render_section([0, 1], 2, column, annotated, "<b>\x1b")
    assert get_texts(section, "word", "/{*}text")[-4:] == ["w2", annotated, "2", r"→ <b>\x1b"]
    assert not get_texts(section, "arc gold")


def test_right_to_left_text_and_tree_have_the_same_direction():
    section = render_section(list(range(40)), 35, "deprel", "dep", "obj", prefix="كلمة")
    assert [section.find(path).get("dir") for path in ("p[@class='text']", "div")] == ["rtl"] * 2
    word_xs = [int(form.get("x")) for form in section.iterfind(".//*[@class='form']")]
    assert word_xs == sorted(word_xs, reverse=True)
