"""The tagger's features in training match those in prediction."""

import io

import numpy as np

import pluggable_parser as pp
from pluggable_parser.stages.text.tag_dictionary import TagDictionary
from pluggable_parser.treebank.corpus import Column


def test_untagged_words_add_no_tag_dictionary_entry():
    words = Column.of(["dog", "dog", "dog", "ran", "ran", "ran", "new", "new"])
    tags = Column.of(["NOUN", "NOUN", "NOUN", "VERB", "VERB", "_", "_", "_"])
    tagged_indices = np.flatnonzero(tags.is_filled())
    dictionary, full_tags = TagDictionary.from_columns(
        words.select_words(tagged_indices), {"upos": tags.select_words(tagged_indices)}
    )
    word_ids = dictionary.look_up_words(words)
    classes = dictionary.compute_held_out_classes(
        word_ids, np.append(full_tags, [0] * 3), tags.is_filled()
    )
    expected = ["NOUN"] * 3 + ["VERB"] * 3 + ["_"] * 2
    assert classes.strings() == dictionary.get_ambiguity_classes(word_ids).strings() == expected


def test_rare_xpos_values_share_a_class_and_are_still_predicted(monkeypatch, tmp_path):
    monkeypatch.setattr("pluggable_parser.stages.text.tagger._MAX_XPOS_CLASSES", 4)
    xpos_by_form = {letter * 4: f"N+{letter}" for letter in "abcdefgh"}
    text = "".join(
        f"1\t{form}\t_\tNOUN\t{xpos}\t_\t2\tnsubj\t_\t_\n2\tsing\t_\tVERB\tV\t_\t0\troot\t_\t_\n\n"
        for form, xpos in xpos_by_form.items()
    )
    pp.train(io.StringIO(text * 5), pipeline=True).save(tmp_path / "model.pparse")
    parser = pp.load(tmp_path / "model.pparse")
    (tagger,) = (stage for stage in parser.stages if "xpos" in stage.fills)
    assert len(tagger.dictionary.component_columns["xpos"].values) == 4
    for form, xpos in xpos_by_form.items():
        assert parser.parse([form, "sing"])[0]["xpos"] == xpos
