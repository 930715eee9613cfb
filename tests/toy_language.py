"""A seeded toy language with inflection, abbreviations, quotes and multiword tokens."""

import io
import itertools
import random
from typing import NamedTuple

import pluggable_parser as pp

COLUMNS = "form", "lemma", "upos", "xpos", "feats"
_STEMS = [
    "".join(letters) for letters in itertools.product("bfgkmprtv", "aeiou", "bgklmrt", "aiu", "kmp")
]
random.Random(0).shuffle(_STEMS)
SEEN_STEMS, UNSEEN_STEMS = _STEMS[:150], _STEMS[150:300]


class Word(NamedTuple):
    form: str
    lemma: str
    upos: str
    feats: str
    deprel: str
    no_space_after: bool = False
    multiword_token: str = ""  # the multiword token that this word and the next form

    @property
    def xpos(self):
        return self.upos[:2].lower() + self.feats[-4:].strip("_")


def _generate_noun_phrase(rng, stems, deprel):
    stem, kind = rng.choice(stems), rng.random()
    if kind < 0.15:
        name = stem.capitalize() + "ia"
        return [Word("Dr.", "Dr.", "X", "_", "flat"), Word(name, name, "PROPN", "_", deprel)]
    ending, feats = rng.choice([("o", "Number=Sing"), ("os", "Number=Plur")])
    noun = Word(stem + ending, stem + "o", "NOUN", feats, deprel)
    if kind < 0.25:
        quote = Word('"', '"', "PUNCT", "_", "punct")
        return [quote._replace(no_space_after=True), noun._replace(no_space_after=True), quote]
    return [Word("le", "le", "DET", "_", "det"), noun]


def generate_sentence(rng, stems):
    """A verb ends as a plural noun does, so that only its tag tells its lemma."""
    stem = rng.choice(stems)
    ending, feats = rng.choice([("os", "Tense=Pres"), ("ed", "Tense=Past")])
    verb = Word(stem + ending, stem + "ar", "VERB", feats, "root")
    words = _generate_noun_phrase(rng, stems, "nsubj")
    if rng.random() < 0.3:
        words += [
            verb._replace(multiword_token=verb.form + "lo"),
            Word("lo", "lo", "PRON", "_", "obj"),
        ]
    else:
        words += [verb, *_generate_noun_phrase(rng, stems, "obj")]
    if rng.random() < 0.3:
        noun = rng.choice(stems) + "o"
        words += [
            Word("de", "de", "ADP", "_", "case", multiword_token="du"),
            Word("le", "le", "DET", "_", "det"),
            Word(noun, noun, "NOUN", "Number=Sing", "obl"),
        ]
    if rng.random() < 0.2:
        words[-1] = words[-1]._replace(no_space_after=True)
        words += [Word(",", ",", "PUNCT", "_", "punct"), Word("ya", "ya", "ADV", "_", "advmod")]
    words[0] = words[0]._replace(form=words[0].form.capitalize())
    mark = rng.choice("..!")
    return [
        *words[:-1],
        words[-1]._replace(no_space_after=True),
        Word(mark, mark, "PUNCT", "_", "punct"),
    ]


def generate_sentences(count, stems=SEEN_STEMS, seed=0):
    rng = random.Random(seed)
    return [generate_sentence(rng, stems) for _ in range(count)]


def format_sentence_text(words):
    return "".join(
        (word.multiword_token or word.form * (not previous_word.multiword_token))
        + " " * (not (word.no_space_after or word.multiword_token))
        for previous_word, word in itertools.pairwise([words[-1], *words])
    ).strip()


def format_raw_text(sentences):
    return " ".join(map(format_sentence_text, sentences))


def format_conllu(sentences, blank_columns=(), spacing=True, format_text=format_sentence_text):
    """Every word depends on the root. `format_text` returns the `# text` comment, or is `None`."""
    lines = []
    for words in sentences:
        lines += [f"# text = {format_text(words)}"] if format_text else []
        root = 1 + [word.deprel for word in words].index("root")
        for id, word in enumerate(words, 1):
            miscs = [
                "SpaceAfter=No" if spacing and w.no_space_after else "_"
                for w in words[id - 1 : id + 1]
            ]
            if word.multiword_token:
                lines.append(f"{id}-{id + 1}\t{word.multiword_token}" + "\t_" * 7 + f"\t{miscs[1]}")
            cells = ["_" if name in blank_columns else getattr(word, name) for name in COLUMNS]
            misc = "_" if words[id - 2].multiword_token else miscs[0]
            lines.append(
                "\t".join(map(str, [id, *cells, root * (id != root), word.deprel, "_", misc]))
            )
        lines.append("")
    return "\n".join(lines) + "\n"


def train_pipeline(treebank, **options):
    """`treebank` is CoNLL, or sentences of `Word`s."""
    content = treebank if isinstance(treebank, str) else format_conllu(treebank)
    defaults = {"pipeline": True, "features": {"extends": "fast"}, "jobs": 1}
    return pp.train(io.StringIO(content), **defaults | options)


def get_words(tree):
    return [word for word in tree if isinstance(word["id"], int)]


def get_tokens(tree):
    covered_ids = {
        id
        for row in tree
        if isinstance(row["id"], tuple)
        for id in range(row["id"][0], row["id"][2] + 1)
    }
    return [row for row in tree if row["id"] not in covered_ids]


def get_forms(trees):
    return [[word["form"] for word in get_words(tree)] for tree in trees]


def compute_exact_match(trees, gold, columns=("form",)):
    """Return the fraction of `gold` sentences that `trees` matches in all `columns`."""
    rows = [[line.split("\t") for line in tree.serialize().split("\n")] for tree in trees]
    predicted = {
        tuple(
            row[1 + COLUMNS.index(name)] for row in sentence if row[0].isdigit() for name in columns
        )
        for sentence in rows
    }
    expected = [tuple(getattr(word, name) for word in words for name in columns) for words in gold]
    return sum(sentence in predicted for sentence in expected) / len(expected)
