"""Score default pipelines on test sets that are retyped as other genres and programs type text."""

import argparse
import random
import re
from collections.abc import Callable
from pathlib import Path

from conllu import TokenList
from peers import check_target, print_rows, print_targets

import pluggable_parser as pp
from pluggable_parser.stages.text.character_normalization import remove_typography
from pluggable_parser.treebank.running_text import to_raw_text
from pluggable_parser.treebank.sources import read_treebank

SCORES = "words", "sentences", "upos", "ufeats", "lemmas", "las"
CURLY_MARKS = {"'": "’", "...": "…", "--": "—"}
LIGATURES = {"ffi": "ﬃ", "ff": "ﬀ", "fi": "ﬁ", "fl": "ﬂ"}
# Each is inserted in place of a name. `{}` is a random word of the test set.
CLASS_PATTERNS = {
    "URLs": ["https://{}.org/{}?id=7", "www.{}.com", "http://{}.net/{}-{}.html", "{}.com/{}"],
    "addresses": ["{}@{}.org", "{}.{}@{}.com", "{}_7@mail.{}.net"],
    "hashtags": ["#{}", "#{}2019", "#{}_{}"],
}


def replace_all(form: str, replacements: dict[str, str]) -> str:
    return re.sub(
        "|".join(map(re.escape, replacements)), lambda match: replacements[match[0]], form
    )


def curl_marks(form: str, opens_quote: bool) -> str:
    return replace_all(form, CURLY_MARKS | {'"': "“" if opens_quote else "”"})


def insert_character(form: str, character: str) -> str:
    """Insert `character` after the third letter of a form that starts with seven letters."""
    return form[:3] + character + form[3:] if len(form) > 6 and form[:7].isalpha() else form


# Each takes a form, and whether a quote in it is an opening one.
RETYPINGS: dict[str, Callable[[str, bool], str]] = {
    "unchanged": lambda form, _: form,
    "curly marks": curl_marks,
    "ligatures": lambda form, _: replace_all(form, LIGATURES),
    "soft hyphens": lambda form, _: insert_character(form, "\u00ad"),
    "zero-width spaces": lambda form, _: "\u200b" + form if form[0].isupper() else form,
    "capitals": lambda form, _: form.upper(),
    "title case": lambda form, _: form[0].upper() + form[1:],
}


def retype_sentences(path: Path, retype: Callable[[str, bool], str]) -> list[TokenList]:
    sentences = list(pp.read(path))
    for sentence in sentences:
        sentence.metadata.pop("text", None)
        for token in sentence:
            opens_quote = "SpaceAfter" in (token["misc"] or ()) and token["id"] != len(sentence)
            token["form"] = retype(token["form"], opens_quote)
    return sentences


def score_retyping(parser: pp.Parser, sentences: list[TokenList]) -> list[float]:
    text = to_raw_text(read_treebank(sentences, ["form", "pdeprel", "token", "comments"]))
    trees = parser.parse_text(text)
    # The words of multiword tokens are aligned by form, and may carry these characters or not.
    for token in (token for sentence in [*sentences, *trees] for token in sentence):
        token["form"] = remove_typography(token["form"])
    scores = pp.evaluate(sentences, trees)
    return [getattr(scores, name) for name in SCORES]


def measure_intact_rate(parser: pp.Parser, path: Path, patterns: list[str]) -> float:
    """Return the percentage of inserted class tokens that are parsed as exactly one word."""
    rng, sentences = random.Random(0), list(pp.read(path))
    forms = sorted({token["form"].lower() for sentence in sentences for token in sentence})
    words = [form for form in forms if form.isascii() and form.isalpha() and len(form) > 2]
    texts, expected = [], []
    for sentence in sentences:
        for name in sentence.filter(upos="PROPN")[:1]:
            token = rng.choice(patterns).format(*rng.choices(words, k=3))
            pattern = rf"(?<!\S){re.escape(name['form'])}(?=[.,;:!?)]?(?!\S))"
            text, count = re.subn(pattern, token, sentence.metadata["text"], count=1)
            texts += [text] * count
            expected += [token] * count
    is_intact = [
        any(word["form"] == token for tree in trees for word in tree if type(word["id"]) is int)
        for token, trees in zip(expected, parser.parse_texts(texts), strict=True)
    ]
    return 100 * sum(is_intact) / len(is_intact)


def main() -> None:
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("--data", type=Path, required=True, help="The directory of treebanks.")
    arguments.add_argument("--work", type=Path, required=True, help="Where models are cached.")
    arguments.add_argument("--treebanks", nargs="+", default=["en_ewt", "pt_bosque"])
    arguments.add_argument("--split", choices=["dev", "test"], default="test")
    options = arguments.parse_args()
    options.work.mkdir(parents=True, exist_ok=True)
    targets = []
    for name in options.treebanks:
        model, test = (
            options.work / f"{name}.pparse",
            options.data / f"{name}-{options.split}.conllu.gz",
        )
        if not model.exists():
            pp.train(options.data / f"{name}-train.conllu.gz", pipeline=True).save(model)
        parser = pp.load(model)
        rows = {
            kind: score_retyping(parser, retype_sentences(test, retype))
            for kind, retype in RETYPINGS.items()
        }
        print_rows([name, *SCORES], [[kind, *row] for kind, row in rows.items()])
        baseline = rows.pop("unchanged")
        for kind, row in rows.items():
            losses = [before - after for before, after in zip(baseline, row, strict=True)]
            is_case = kind in ("capitals", "title case")
            description = f"{name}, {kind}: {'LAS' if is_case else 'largest'} loss"
            loss, bound = (losses[-1], 4) if is_case else (max(losses), 0.3)
            targets.append(check_target(description, loss, bound, is_upper_bound=True))
        for kind, patterns in CLASS_PATTERNS.items():
            rate = measure_intact_rate(parser, test, patterns)
            targets.append(check_target(f"{name}, {kind} intact, %", rate, 98))
    print_targets(targets)


if __name__ == "__main__":
    main()
