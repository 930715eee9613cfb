"""Fuzz the readers with corrupt input: `python tests/fuzz.py [ROUNDS] [SEED]`.

Each round must end in a valid result or a `UserError`. numba's bounds checks are enabled, so an
out-of-range index in a kernel raises `IndexError` instead of reading arbitrary memory.
"""

import os

os.environ["NUMBA_BOUNDSCHECK"] = "1"

import collections
import contextlib
import copy
import functools
import io
import logging
import random
import re
import sys
import tempfile
from pathlib import Path

import numpy as np
import toy_language as toy
from trees import get_heads, is_tree, parse_bytes

import pluggable_parser as pp
from pluggable_parser import sample
from pluggable_parser.features.spec import to_toml
from pluggable_parser.pipeline.loading import load
from pluggable_parser.pipeline.storage.model_file import deserialize_model, serialize_model
from pluggable_parser.treebank.formats import streams

CONLLU_SAMPLE = b"\n\n".join(sample.TEST.read_bytes().split(b"\n\n")[:4]) + b"\n\n"
CONLLU_PLUS_SAMPLE = (
    b"# global.columns = ID FORM MY:LEMMA UPOS XPOS FEATS HEAD DEPREL MY:DEPS PRED\n"
    + CONLLU_SAMPLE
)
ENHANCED_SAMPLE = re.sub(
    rb"(?m)^([0-9]+)(\t.*\t)_(\t[^\t]*\n)",
    rb"\1\2\1.1:dep\3\1.1\tgap\t_\tX\t_\t_\t_\t_\t0:root\t_\n",
    CONLLU_SAMPLE,
)
MUTATION_TOKENS = [
    *b'\t \n \n\n \r _ # 0 1 9999999999 - . \xff \xef\xbb\xbf [ ] ( ) , + * | " 1-2'.split(b" "),
    b" ",
    b"",
]
XML_SPEC = rb"""<featuremodels><featuremodel name="nivreeager">
<feature>Merge(InputColumn(FORM, pldesc(Stack[0])), OutputColumn(DEPREL, succ(Input[1])))</feature>
<feature>Split(InputColumn(UPOSTAG, anc(Input[0])),\|)</feature>
<feature>Distance(Stack[0], Input[0], 0|1|5)</feature></featuremodel></featuremodels>"""
TOML_SPEC = b"""templates = ["s0.tag + b0.lower.suffix2", "between(s1, b2).tag + s0.form[*e]",
"rank(s0.head, b0.next).tag", "offset(s0, b0, 0|1|9)", "s0.rdep2.lvalency(0|2)", "s0.tag[Case]"]
label_templates = ["dependent.tag + head.ldesc.prev.deprel"]
min_count = 2"""
INVALID_VALUES = [
    None,
    -1,
    0,
    1,
    2**31,
    2**70,
    1.5,
    True,
    "",
    "x",
    "a\tb",
    [],
    {},
    [[]],
    ["s0.form"],
]
MODEL_PATHS = sorted(Path(__file__).parent.glob("models/*/*.pparse"))


def apply_mutations(rng, content):
    """Return `content` after one to three random insertions, deletions or replacements."""
    for _ in range(rng.randint(1, 3)):
        offset = rng.randrange(len(content) + 1)
        insertion = rng.choice([*MUTATION_TOKENS, content[rng.randrange(offset + 1) :][:30]])
        content = content[:offset] + insertion + content[offset + rng.choice([0, 0, 1, 1, 2, 40]) :]
    return content


def assert_parses_to_trees(parser, text, **options):
    for tree in pp.read(io.BytesIO(parse_bytes(parser, text, force=True, jobs=1, **options))):
        assert is_tree(get_heads(tree), single_root=False)


def fuzz_conll(rng, parser, directory):
    streams.BLOCK_BYTES = rng.choice([64, 700, 1 << 20])
    text = apply_mutations(
        rng,
        rng.choice(
            [
                CONLLU_SAMPLE,
                ENHANCED_SAMPLE,
                CONLLU_PLUS_SAMPLE,
                ENHANCED_SAMPLE + CONLLU_PLUS_SAMPLE,
            ]
        ),
    )
    format = rng.choice(["conll"] * 8 + ["malttab", "text"])
    with contextlib.suppress(pp.UserError):
        parse_bytes(parser, text, format=format, skip_invalid=True, force=True, confidence=True)
    with contextlib.suppress(pp.UserError):
        parse_bytes(parser, text, format=format, skip_invalid=True, force=True, n_best=2)
    with contextlib.suppress(pp.UserError):
        pp.evaluate(io.BytesIO(CONLLU_SAMPLE), io.BytesIO(text))
    if rng.random() < 0.1:
        assert_parses_to_trees(
            pp.train(io.BytesIO(text), features="malt", skip_invalid=True), CONLLU_SAMPLE
        )
    assert_parses_to_trees(
        parser, text, format=format, keep_arcs=rng.random() < 0.5, beam=rng.choice([1, 3])
    )


def fuzz_spec(rng, parser, directory):
    name, content = rng.choice([("spec.xml", XML_SPEC), ("spec.toml", TOML_SPEC)])
    names = list(re.finditer(rb"\w+", content))
    old_match, new_match = rng.sample(names, 2)
    renamed_content = content[: old_match.start()] + new_match[0] + content[old_match.end() :]
    (directory / name).write_bytes(
        rng.choice([renamed_content, renamed_content, apply_mutations(rng, content)])
    )
    to_toml(str(directory / name), None)
    assert_parses_to_trees(
        pp.train(io.BytesIO(CONLLU_SAMPLE), features=directory / name), CONLLU_SAMPLE
    )


def iter_container_entries(container):
    """Yield (container, key) recursively for all dict entries and the first two list items."""
    for key in list(container) if isinstance(container, dict) else range(min(len(container), 2)):
        yield container, key
        if isinstance(container[key], dict | list):
            yield from iter_container_entries(container[key])


def make_corrupt_array(rng, array):
    """Return a copy of `array` with one changed element, or with another shape or dtype."""
    array = array.copy()
    flat_array = array.reshape(-1)
    if rng.random() < 0.7 and flat_array.size and array.dtype.kind in "iuf":
        value = rng.choice([-3, -1, 0, 1, int(flat_array.max()) + 1, 100, 2**30, 2**62])
        with np.errstate(over="ignore"):
            flat_array[rng.randrange(flat_array.size)] = np.array(
                value % 2**63 if value > 0 else value
            ).astype(array.dtype)
        return array
    return rng.choice(
        [
            flat_array[:-1],
            flat_array[:0],
            np.tile(flat_array, 2),
            array.T,
            array[None],
            array.astype("S1"),
        ]
    )


def load_corrupt_model(rng, content):
    """Corrupt the model file `content`, and load it."""
    if rng.random() < 0.1:
        content = apply_mutations(rng, content)
    else:  # with a valid checksum, so that the corruption reaches the later validation
        stored = deserialize_model(content)
        entries = list(iter_container_entries(stored))
        array_entries = [
            (container, key) for container, key in entries if isinstance(container[key], np.ndarray)
        ]
        container, key = rng.choice(rng.choice([entries, array_entries]))
        if isinstance(container[key], np.ndarray):
            container[key] = make_corrupt_array(rng, container[key])
        elif rng.random() < 0.2:
            del container[key]
        else:
            container[key] = copy.deepcopy(rng.choice(INVALID_VALUES))
        content = serialize_model(stored)
    loaded_parser = load(content)
    assert loaded_parser.info
    return loaded_parser


def fuzz_model(rng, parser, directory):
    loaded_parser = load_corrupt_model(rng, rng.choice(MODEL_PATHS).read_bytes())
    assert_parses_to_trees(loaded_parser, CONLLU_SAMPLE, confidence=rng.random() < 0.5)


@functools.cache
def build_pipeline_model():
    """Return a pipeline with all components, including ambiguous multiword and unspaced tokens."""
    sentences = toy.generate_sentences(60)
    for words in sentences[:20]:
        words[0] = words[0]._replace(form="du", no_space_after=len(words) % 2)
    return toy.train_pipeline(sentences).to_bytes()


def fuzz_pipeline(rng, parser, directory):
    loaded_parser = load_corrupt_model(rng, build_pipeline_model())
    text = (
        toy.format_raw_text(toy.generate_sentences(3) + toy.generate_sentences(3, toy.UNSEEN_STEMS))
        + " “Du” duzwedlo"
    )
    assert_parses_to_trees(loaded_parser, text.encode(), format="raw")
    assert_parses_to_trees(
        loaded_parser, toy.format_conllu(toy.generate_sentences(3), ["lemma", "xpos"]).encode()
    )


def main(round_count=1000, seed=0):
    parser = pp.train(sample.TRAIN, dev=sample.TEST, sentences=30)
    logging.disable()
    outcomes = collections.Counter()
    with tempfile.TemporaryDirectory() as directory:
        for fuzz_target in (fuzz_conll, fuzz_spec, fuzz_model, fuzz_pipeline):
            for round_seed in range(seed, seed + round_count):
                streams.BLOCK_BYTES = 1 << 20
                try:
                    fuzz_target(random.Random(round_seed), parser, Path(directory))
                    outcomes[fuzz_target.__name__, "accepted"] += 1
                except pp.UserError:
                    outcomes[fuzz_target.__name__, "rejected"] += 1
                except Exception as error:
                    error.add_note(f"{fuzz_target.__name__}, seed {round_seed}")
                    raise
    print(*(f"{name} {outcome} {count}" for (name, outcome), count in outcomes.items()), sep="\n")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
