"""Run spaCy as a process: `train TREEBANK MODEL`, or `parse|annotate MODEL INPUT OUTPUT`.

It trains spaCy's default parser and encoder. The encoder also embeds the gold tags, which the other
parsers receive too.
"""

import random
import sys
from collections.abc import Iterator

import spacy
from spacy.tokens import Doc
from spacy.training import Example

EPOCH_COUNT, BATCH_SIZE = 8, 32
ATTRIBUTES = {"NORM": 5000, "PREFIX": 1000, "SUFFIX": 2500, "SHAPE": 2500, "POS": 500, "TAG": 500}
ENCODER = {
    "@architectures": "spacy.Tok2Vec.v2",
    "embed": {
        "@architectures": "spacy.MultiHashEmbed.v2",
        "width": 96,
        "attrs": list(ATTRIBUTES),
        "rows": list(ATTRIBUTES.values()),
        "include_static_vectors": False,
    },
    "encode": {
        "@architectures": "spacy.MaxoutWindowEncoder.v2",
        "width": 96,
        "depth": 4,
        "window_size": 1,
        "maxout_pieces": 3,
    },
}


def read_docs(path: str, nlp: spacy.Language) -> Iterator[tuple[Doc, list[list[str]]]]:
    """Yield each sentence of the word-line file `path`, as a tagged `Doc` and as its cells."""
    rows: list[list[str]] = []
    with open(path, encoding="utf-8") as file:
        for line in file:
            if line.strip():
                rows.append(line.rstrip("\n").split("\t"))
                continue
            _, words, _, upos, xpos, *_ = map(list, zip(*rows, strict=True))
            starts = [index == 0 for index in range(len(rows))]
            yield Doc(nlp.vocab, words, pos=upos, tags=xpos, sent_starts=starts), rows
            rows = []


def train_model(treebank: str, model: str) -> None:
    spacy.util.fix_random_seed(0)
    nlp = spacy.blank("en")
    nlp.add_pipe("parser", config={"model": {"tok2vec": ENCODER}})
    examples = []
    for doc, rows in read_docs(treebank, nlp):
        heads = [
            int(cells[6]) - 1 if cells[6] != "0" else index for index, cells in enumerate(rows)
        ]
        labels = [cells[7] if cells[6] != "0" else "ROOT" for cells in rows]
        examples.append(Example.from_dict(doc, {"heads": heads, "deps": labels}))
    optimizer = nlp.initialize(lambda: examples)
    for _ in range(EPOCH_COUNT):
        random.shuffle(examples)
        for batch in spacy.util.minibatch(examples, BATCH_SIZE):
            nlp.update(batch, drop=0.1, sgd=optimizer)
    with nlp.use_params(optimizer.averages):
        nlp.to_disk(model)


def parse_file(model: str, source: str, output_path: str) -> None:
    nlp = spacy.load(model)
    with open(output_path, "w", encoding="utf-8") as file:
        for doc, rows in nlp.pipe(read_docs(source, nlp), as_tuples=True, batch_size=256):
            for word, cells in zip(doc, rows, strict=True):
                is_root = word.head.i == word.i
                cells[6:8] = ("0", "root") if is_root else (str(word.head.i + 1), word.dep_)
                file.write("\t".join(cells) + "\n")
            file.write("\n")


def annotate_text(model: str, source: str, output_path: str) -> None:
    """Annotate raw text, one paragraph at a time, with an installed `model` except its NER."""
    nlp = spacy.load(model, exclude=["ner"])
    with open(source, encoding="utf-8") as file:
        paragraphs = [" ".join(paragraph.split()) for paragraph in file.read().split("\n\n")]
    with open(output_path, "w", encoding="utf-8") as file:
        for doc in nlp.pipe(paragraphs, batch_size=64):
            for sentence in doc.sents:
                for word_id, word in enumerate(sentence, 1):
                    head = 0 if word.head.i == word.i else word.head.i - sentence.start + 1
                    tags = word.lemma_, word.pos_, word.tag_, str(word.morph) or "_"
                    print(word_id, word.text, *tags, head, word.dep_, "_", "_", sep="\t", file=file)
                print(file=file)


if __name__ == "__main__":
    {"train": train_model, "parse": parse_file, "annotate": annotate_text}[sys.argv[1]](
        *sys.argv[2:]
    )
