"""A lemma is learned only for the form that it belongs to."""

import io
import json

import pytest
import toy_language as toy

from pluggable_parser.stages.text.lemmatiser import Lemmatiser
from pluggable_parser.treebank.corpus import ALL_COLUMNS
from pluggable_parser.treebank.sources import read_treebank

# FORM, LEMMA, UPOS, FEATS, HEAD, DEPREL and MISC of the words after the first.
ROWS = [
    "Daniel DanielCastagnola PROPN _ 1 dep _",
    "Castagnola _ X _ 2 goeswith _",
    "Amanda AmandaHuble@example.org PROPN _ 1 dep _",
    "bako tiko NOUN Number=Sing|Typo=Yes 1 dep _",
    "rumed kilar VERB Tense=Past 1 dep CorrectForm=kiled",
    "nt not PART Typo=Yes 1 dep CorrectForm=n't",
    "went go VERB Tense=Past 1 dep _",
    "was be AUX Tense=Past 1 dep _",
]
SENTENCE = "1\tya\tya\tADV\t_\t_\t0\troot\t_\t_\n" + "".join(
    "{}\t{}\t{}\t{}\t_\t{}\t{}\t{}\t_\t{}\n".format(word_id, *row.split())
    for word_id, row in enumerate(ROWS, 2)
)


@pytest.fixture(scope="module")
def typo_pipeline():
    return toy.train_pipeline(toy.format_conllu(toy.generate_sentences(100)) + SENTENCE)


def get_lemmatiser(parser):
    return next(stage for stage in parser.stages if isinstance(stage, Lemmatiser))


@pytest.mark.parametrize(
    ("form", "upos", "expected"),
    [
        ("Daniel", "PROPN", "Daniel"),
        ("Amanda", "PROPN", "Amanda"),
        ("bako", "NOUN", "bako"),
        ("rumed", "VERB", "rumar"),
        ("nt", "PART", "not"),
        ("went", "VERB", "go"),
        ("was", "AUX", "be"),
    ],
)
def test_predicted_lemma_corresponds_to_input_form(typo_pipeline, form, upos, expected):
    assert typo_pipeline.parse([(form, upos)])[0]["lemma"] == expected


def test_restore_drops_stored_lemmas_of_other_text(typo_pipeline):
    stored = get_lemmatiser(typo_pipeline).stored()
    valid = {"went\tVERB": "go", "a@example.org\tX": "a@example.org", "at\tADP": "@"}
    invalid = {
        "daniel\tPROPN": "DanielCastagnola@example.org",
        "\tKen\tPROPN\tGW\t_": "KenRice@example.org",
        "\tthe\tDET\tDT\tNumber=Sing|Typo=Yes": "that",
    }
    lexicon = valid | invalid
    stored |= {"words": list(lexicon), "lemmas": list(lexicon.values())}
    stored["edits"] = json.loads(json.dumps(stored["edits"]))
    assert Lemmatiser.restore(stored, ()).lexicon == valid


def test_pointer_network_has_no_target_for_a_corrected_lemma(typo_pipeline):
    noun = toy.generate_sentences(1)[0][1].lemma
    content = "".join(
        f"{word_id}\t{noun}\t{noun}\tNOUN\t_\t{feats}\t{word_id - 1}\tdep\t_\t_\n"
        for word_id, feats in enumerate(["_", "Typo=Yes"], 1)
    )
    treebank = read_treebank(io.StringIO(content), ALL_COLUMNS)
    correct, misspelled = get_lemmatiser(typo_pipeline).encode_edit_scripts(treebank)
    assert (correct >= 0).all()
    assert (misspelled == -1).all()
