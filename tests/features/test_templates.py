"""The values of templates, as `features explain` prints them, and the errors of invalid specs."""

import io
import random

import numpy as np
import pytest
import tomli_w
from trees import find_ancestors, format_conll, make_random_tree

import pluggable_parser as pp
from pluggable_parser import sample
from pluggable_parser.features.extraction import FeatureColumns
from pluggable_parser.features.index import FeatureIndex
from pluggable_parser.tools.explanation.oracle_states import describe_states

SENTENCE = """\
1	The	the	DET	DT	Def=Yes	3	det	3	_
2	Old	old	ADJ	JJ	_	3	amod	3	_
3	Dogs	dog	NOUN	NNS	Num=Pl|Case=Nom	4	nsubj	0	_
4	ran	run	VERB	VB-D	Tense=Past	0	root	3	_
5	far	far	ADV	RB	_	4	advmod	4	_
6	today	today	ADV	RB	_	4	obl	4	_
7	.	.	PUNCT	.	_	4	punct	4	_
"""
EXPECTED_VALUES_AT_FULL_STOP = {
    "s0.form": "ran",
    "s1.form": "(none)",
    "b0.form": ".",
    "b1.tag": "(root)",
    "b2.tag": "(none)",
    "s0.lemma + s0.upos + s0.xpos": "run + VERB + VB-D",
    "s0.ldep.lower": "dogs",
    "s0.ldep.feats": "Case=Nom|Num=Pl",
    "s0.ldep.feats[Num]": "Pl",
    "s0.feats[Num]": "_",
    "s0.ldep.feats[*] + b0.tag": "Case=Nom + PUNCT, Num=Pl + PUNCT",
    "s0.xpos[*-]": "VB, D",
    "s0.ldep.prefix2 + s0.ldep.suffix3 + s0.ldep.lower.prefix1": "Do + ogs + d",
    "s0.xpos.prefix1": "V",
    "s0.ldep2.form": "(none)",
    "s0.ldep.ldep.form + s0.ldep.ldep2.form": "The + Old",
    "s0.rdep.deprel + s0.rdep2.deprel": "obl + advmod",
    "s0.rdep.lsib.form + s0.rdep2.lsib.form + s0.rdep2.rsib.form": "far + (none) + today",
    "s0.rdep.head.form + s0.head.head.form": "ran + (none)",
    "s0.deprel + s0.head.deprel": "(unattached) + (none)",
    "s0.prev.form + s0.next.form + b0.next.form": "Dogs + far + (none)",
    "s0.ldesc.form + s0.ldesc.prev.form": "The + (none)",
    "s0.valency + s0.lvalency + s0.rvalency + s0.valency(0|1|2)": "3 + 1 + 2 + 2..",
    "s0.exists + s0.head.exists": "yes + (none)",
    "distance(s0, b0) + distance(s0, b0, 0|2|5) + distance(s0, b1)": "3 + 2..4 + (root)",
    "offset(s0, b0) + offset(b0, s0)": "+3 + -3",
    "arc(s0, s0.rdep) + arc(s0.rdep, s0) + arc(s0, b0)": "right + left + no",
    "between(s0.ldep, b0).tag": "ADV, VERB",
    "rank(s0, s0.rdep).tag + rank(b0, s0).tag": "+1 + -0",
    "s0.phead_side + s0.ldep.phead_side + phead_arc(s0, b0)": "left + (root) + right",
}


def explain_states(tmp_path, text, templates, **options):
    """Return (state line, value of each template, move line) for each state of the oracle's
    parse.
    """
    spec = tmp_path / "spec.toml"
    spec.write_text(tomli_w.dumps({"templates": list(templates)}))
    blocks = (
        "\n".join(describe_states(io.StringIO(text), features=str(spec), **options))
        .strip()
        .split("\n\n")
    )
    width = 4 + max(map(len, templates))
    return [
        (lines[0], {line[:width].strip(): line[width:].strip() for line in lines[1:-1]}, lines[-1])
        for lines in (block.split("\n") for block in blocks)
    ]


def test_every_atom_kind_has_the_expected_value(tmp_path):
    explained_states = explain_states(tmp_path, SENTENCE, EXPECTED_VALUES_AT_FULL_STOP)
    state, values, move = next(entry for entry in explained_states if "(punct)" in entry[2])
    assert state.endswith("[ran] [. ROOT]") and move == "  Oracle: right-arc, ran -> . (punct)"
    assert values == EXPECTED_VALUES_AT_FULL_STOP


@pytest.mark.parametrize("seed", range(8))
def test_steps_match_definitions_on_non_projective_trees(tmp_path, seed):
    gold = make_random_tree(random.Random(seed), 12)
    rows = [line.split("\t") for line in format_conll([gold]).split("\n")[:-2]]
    text = "".join("\t".join([row[0], row[0], *row[2:]]) + "\n" for row in rows)
    steps = [
        "ldep",
        "rdep",
        "ldep2",
        "rdep2",
        "lsib",
        "rsib",
        "anc",
        "panc",
        "ldesc",
        "rdesc",
        "pldesc",
        "prdesc",
    ]
    templates = ["s0.form", "b0.form", "lcontext0.form", "rcontext1.form"]
    heads, comparison_count = [0] * len(gold), 0
    for _, values, move in explain_states(
        tmp_path, text, templates + [f"s0.{step}.form" for step in steps], system="covington"
    ):
        if values["s0.form"].isdigit() and values["b0.form"].isdigit():
            expected = compute_reference_steps(
                heads, int(values["s0.form"]), int(values["b0.form"])
            )
            expected_forms = [str(words[0]) if words else "(none)" for words in expected]
            assert list(values.values())[2:] == expected_forms
            comparison_count += 1
        if "->" in move and "ROOT" not in move:
            head, _, dependent = move.split(", ")[1].split()[:3]
            heads[int(dependent) - 1] = int(head)
    assert comparison_count > 0


def compute_reference_steps(heads, word, right):
    """Return the candidate words of each address from its definition. The first is the result."""
    words = range(1, len(heads) + 1)
    left_deps = [
        other_word for other_word in words if heads[other_word - 1] == word and other_word < word
    ]
    right_deps = [
        other_word for other_word in words if heads[other_word - 1] == word and other_word > word
    ][::-1]
    head = heads[word - 1]
    siblings = [
        other_word
        for other_word in words
        if head and heads[other_word - 1] == head and (other_word < head) == (word < head)
    ]
    ancestors = find_ancestors(heads, word)[::-1]
    subtree = [other_word for other_word in words if word in find_ancestors(heads, other_word)]
    descendants = [other_word for other_word in subtree if other_word != word]
    context = [
        other_word
        for other_word in range(word + 1, right)
        if not any(word <= ancestor <= right for ancestor in find_ancestors(heads, other_word)[1:])
    ]
    return [
        *(context, context[::-1][1:]),
        *(left_deps, right_deps, left_deps[1:], right_deps[1:]),
        *(
            [other_word for other_word in siblings if other_word < word][::-1],
            [other_word for other_word in siblings if other_word > word],
        ),
        *(ancestors, ancestors[:-1], subtree, subtree[::-1], descendants, descendants[::-1]),
    ]


@pytest.mark.parametrize("radix", [11, 100_001, 2**31 - 1])
def test_index_assigns_unique_ids_to_frequent_keys(radix):
    rng = np.random.default_rng(0)
    digits = rng.integers(1, radix, 10)
    training_values, query_values = (
        rng.choice(digits, (3, rows)).astype(np.int32) for rows in (1500, 3000)
    )
    arrays = [np.array(values, np.int32) for values in ([0], [0, 3], [0, 1, 2])]
    columns = FeatureColumns(*arrays, np.full(3, radix, np.uint64))
    index = FeatureIndex.restore(
        columns, FeatureIndex.from_values(columns, training_values, min_count=2).stored()
    )
    training_keys = list(map(tuple, training_values.T.tolist()))
    ids = dict(
        zip(
            map(tuple, query_values.T.tolist()),
            index.lookup_ids(query_values)[:, 0].tolist(),
            strict=True,
        )
    )
    assert all(
        (feature_id > 0) == (training_keys.count(key) >= 2) for key, feature_id in ids.items()
    )
    assert len(set(ids.values()) - {0}) == sum(feature_id > 0 for feature_id in ids.values()) > 100


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ('templates = ["s0.tag + b0.upso"]', r"'s0.tag \+ b0.upso'.*Did you mean 'upos'.*lemma"),
        ('templates = ["x0.form"]', r"unknown word 'x0'.*s0, s1"),
        ('templates = ["head.form"]', "unknown word 'head'"),
        ('templates = ["s0.head"]', "address without an attribute"),
        ('templates = ["s0.form +"]', "cannot parse ''"),
        ('templates = ["distance(s0)"]', "takes two words"),
        ('templates = ["distanse(s0, b0)"]', "Did you mean 'distance'"),
        ('templates = ["s0.valency(1|0)"]', r"bins must start at 0.*got '1\|0'"),
        ('templates = ["s0.lemma"]', r"no template uses only the available columns \(form, upos"),
        ('template = ["s0.form"]', "Did you mean 'templates'"),
        ('templates = "s0.form"', "must be a list of strings"),
        ('extends = "defualt"', "arc-eager/default"),
        ('extends = "default"\nmin_count = 0', "`min_count` must be an integer >= 1.*got 0"),
        ("templates = [", "not valid TOML"),
        ("", "`templates` is missing or empty"),
    ],
)
def test_invalid_spec_is_rejected(tmp_path, spec, message):
    (tmp_path / "mine.toml").write_text(spec)
    with pytest.raises(pp.SpecError, match=f"mine.toml.*{message}"):
        pp.train(sample.TRAIN, features=tmp_path / "mine.toml")


def test_spec_with_bom_and_crlf_is_loaded(tmp_path):
    (tmp_path / "mine.toml").write_bytes(
        b'\xef\xbb\xbfextends = "malt"\r\ntemplates = ["b0.suffix2"]\r\n'
    )
    assert pp.train(sample.TRAIN, features=tmp_path / "mine.toml").info["templates"] == 23


@pytest.mark.parametrize(("name", "count"), [("malt", 22), ("malt-libsvm", 14)])
def test_maltparser_specs_have_the_expected_template_counts(name, count):
    info = pp.train(sample.TRAIN, features=name).info
    assert (info["templates"], info["label_templates"]) == (count, 0)
