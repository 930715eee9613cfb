"""Templates that read word vectors, MISC or CoNLL-U Plus columns, and template removal."""

import io
import random
import re

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

import pluggable_parser as pp
from pluggable_parser import sample


def make_sentences(word_numbers, misc="_"):
    """Return a two-word sentence per number. The word `w<number>` is the head if it is even."""
    rows = "1\tw{0}\t_\tX\t_\t_\t{1}\tdep\t_\t{3}\n2\tand\t_\tY\t_\t_\t{2}\tdep\t_\t_\n\n"
    text = "".join(
        rows.format(number, 2 * (number % 2), 1 - number % 2, misc.format(number % 2))
        for number in word_numbers
    )
    return list(pp.read(io.StringIO(text)))


@pytest.fixture
def vectors(tmp_path):
    rng = random.Random(0)
    lines = (
        f"w{number} {number % 2 + rng.gauss(0, 0.1)} {1 - number % 2} {rng.gauss(0, 0.1)}"
        for number in range(200)
    )
    (path := tmp_path / "words.vec").write_text("\n".join(lines) + "\n")
    return path


def compute_reloaded_uas(parser, test_data, trusted=()):
    return pp.evaluate(
        test_data, pp.load(parser.to_bytes(), trusted=trusted).parse_all(test_data)
    ).uas


def test_clusters_generalize_to_unseen_words(vectors):
    spec, test_data = ["s0.form", "s0.cluster2 + b0.tag"], make_sentences(range(100, 200))
    assert (
        compute_reloaded_uas(pp.train(make_sentences(range(100)), features=spec), test_data) == 50
    )
    parser = pp.train(make_sentences(range(100)), features=spec, vectors=vectors)
    assert compute_reloaded_uas(parser, test_data) == 100
    assert str(vectors.parent) not in str(parser.info) and parser.info["word_vectors"] == 200


def test_clusters_match_an_underscore_to_a_space(vectors):
    vectors.write_text(vectors.read_text().replace("w", "w_"))
    training, test = make_sentences(range(100)), make_sentences(range(100, 200))
    for tree in training + test:
        tree[0]["form"] = tree[0]["form"].replace("w", "w ")
    parser = pp.train(training, features=["s0.cluster2 + b0.tag"], vectors=vectors)
    assert compute_reloaded_uas(parser, test) == 100


def test_coverage_counts_tokens_not_distinct_forms(tmp_path):
    # The file covers 1 of 101 distinct forms, but 50% of the tokens.
    (path := tmp_path / "words.vec").write_text("and 1 2\nor 3 4\n")
    parser = pp.train(make_sentences(range(100)), features=["s0.cluster2 + b0.tag"], vectors=path)
    assert parser.info["word_vectors"] == 2


def test_vectors_that_cover_only_punctuation_are_rejected(tmp_path):
    (path := tmp_path / "words.vec").write_text(". 1 2\n, 3 4\nHund 5 6\n")
    with pytest.raises(pp.InputError, match=r"0\.0% of the treebank's alphabetic tokens"):
        pp.train(sample.TRAIN, vectors=path)


def test_plugin_classifier_receives_dense_vectors(vectors):
    recorded_inputs = {}

    class DenseClassifier(LogisticRegression):
        word_vectors = 2

        def fit(self, X, y, context):
            recorded_inputs.update(context.templates, width=X.shape[1])
            return super().fit(X, y)

    options = {"features": ["s0.lower", "b0.tag"], "vectors": vectors}
    parser = pp.train(
        make_sentences(range(100)), classifier=DenseClassifier, savable=False, **options
    )
    assert (
        recorded_inputs["s0.vector"]
        == range(recorded_inputs["width"] - 2, recorded_inputs["width"])
        and "b0.vector" not in recorded_inputs
    )
    test_data = make_sentences(range(100, 200))
    assert pp.evaluate(test_data, parser.parse_all(test_data)).uas == 100
    (estimator := LogisticRegression()).word_vectors = True
    parser = pp.train(make_sentences(range(100)), classifier=estimator, **options)
    assert compute_reloaded_uas(parser, test_data, trusted=["sklearn"]) == 100


def test_the_default_specs_read_clusters_only_with_vectors(tmp_path):
    forms = sorted({word["form"].lower() for tree in pp.read(sample.TRAIN) for word in tree})
    table = np.random.default_rng(0).random((len(forms), 4)).astype(str)
    (path := tmp_path / "v").write_text(
        "".join(f"{form} {' '.join(row)}\n" for form, row in zip(forms, table, strict=True))
    )
    for vectors in None, path:
        *_, tagger, parser = pp.train(
            sample.TRAIN, pipeline=True, vectors=vectors, sentences=30
        ).stages
        for templates in parser.spec.templates, tagger.classifier.fitted.extractor.templates:
            assert any("cluster" in template for template in templates) == bool(vectors)
    with pytest.raises(pp.UserError, match="malt reads no word vectors"):
        pp.train(sample.TRAIN, features="malt", vectors=path)


def test_a_template_reads_a_key_of_misc():
    training_data, test_data = (
        make_sentences(range(number, number + 100), "A=b|Kind={}") for number in (0, 100)
    )
    assert (
        compute_reloaded_uas(
            pp.train(training_data, features=["s0.misc[Kind] + b0.tag"]), test_data
        )
        == 100
    )


def test_a_template_reads_a_column_of_conllu_plus():
    def make_conllu_plus(words, name="MY:KIND"):
        text = "".join(tree.serialize() for tree in make_sentences(words, "a|{}"))
        header = f"# global.columns = ID FORM LEMMA UPOS XPOS FEATS HEAD DEPREL DEPS {name} MISC\n"
        return io.StringIO(header + re.sub(r"(?m)(?<=\S)$", "\t_", text))

    parser = pp.train(make_conllu_plus(range(100)), features=["s0.column[my:kind] + b0.tag"])
    assert compute_reloaded_uas(parser, list(pp.read(make_conllu_plus(range(100, 200))))) == 100
    parser.parse_file(make_conllu_plus(range(100, 200)), output := io.BytesIO())
    assert output.getvalue().decode() == make_conllu_plus(range(100, 200)).read()
    with pytest.raises(pp.InputError, match="unknown column 'MY:KIND'"):
        parser.parse_file(make_conllu_plus([1], "OTHER"), io.BytesIO())


@pytest.mark.parametrize(
    ("pattern", "removed_count"), [("b0.tag+s0.tag", 1), ("*.lower", 7), ("*deprel", 7)]
)
def test_a_spec_can_remove_templates(pattern, removed_count):
    def count_templates(**spec):
        info = pp.train(sample.TRAIN, features={"extends": "compact", **spec}, sentences=5).info
        return info["templates"] + info["label_templates"]

    assert count_templates() - count_templates(remove=[pattern]) == removed_count
    with pytest.raises(pp.SpecError, match=r"has no 's9\.tag' to remove"):
        count_templates(remove=["s9.tag"])


def test_low_coverage_is_accepted_if_most_words_are_in_the_treebank(tmp_path):
    (path := tmp_path / "words.vec").write_text("dog 1 2\ncat 3 4\n")
    assert pp.train(sample.TRAIN, vectors=path).info["word_vectors"] == 2
    path.write_text("dog 1 2\nHund 3 4\nKatze 5 6\n")
    with pytest.raises(pp.InputError, match="expected at least 5%"):
        pp.train(sample.TRAIN, vectors=path)
