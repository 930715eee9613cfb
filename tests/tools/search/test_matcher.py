"""Compare the matcher with brute force, on random requests and random trees."""

import io
import itertools
import random
from collections import Counter

import pytest
from trees import make_random_tree

import pluggable_parser as pp
from pluggable_parser.tools.search import matcher

VALUES = {
    "form": ["a", "b", "ab"],
    "lemma": ["a", "b", None],
    "upos": ["NOUN", "VERB"],
    "Case": ["Nom", "Acc", None],
}
LABELS = ["obj", "nsubj", "nsubj:pass"]


def make_sentence(rng):
    """Return a list of nodes, of which the first is the anchor. A few words have no head."""
    length = rng.randint(1, 5)
    heads = make_random_tree(rng, length, roots=rng.randint(1, min(2, length)))
    words = [
        {name: rng.choice(values) for name, values in VALUES.items()}
        | ({"head": head, "label": rng.choice(LABELS)} if rng.random() < 0.95 else {})
        for head in heads
    ]
    return [{"form": "__0__"}, *words]


def format_sentence(nodes):
    lines = (
        f"{index}\t{word['form']}\t{word['lemma'] or '_'}\t{word['upos']}\t_\t"
        f"{f'Case={word["Case"]}|X=Y' if word['Case'] else '_'}\t"
        f"{word.get('head', '_')}\t{word.get('label', 'obj')}\t_\t_\n"
        for index, word in enumerate(nodes[1:], 1)
    )
    return "".join(lines) + "\n"


def make_feature_test(rng):
    """Return the text of a test, and a predicate on a node."""
    name = rng.choice(list(VALUES))
    first, second = rng.choices([value for value in VALUES[name] if value], k=2)
    text, accepts = rng.choice(
        [
            (name, lambda value: value is not None),
            (f"!{name}", lambda value: value is None),
            (f"{name}={first}", lambda value: value == first),
            (f'{name}="{first}"|{second}', lambda value: value in (first, second)),
            (f"{name}<>{first}", lambda value: value not in (first, None)),
            (f'{name}=re"{first}.*"', lambda value: (value or "").startswith(first)),
            (f"{name}<>/{first.swapcase()}/i", lambda value: value not in (first, None)),
        ]
    )
    return text, lambda node: accepts(node.get(name))


def make_arrow(rng):
    """Return the text of an arrow, and a predicate on the edge's target."""
    text, labels = rng.choice(
        [
            ("->", LABELS),
            ("->", LABELS),
            ("-[nsubj]->", ["nsubj"]),
            ("-[obj|nsubj:pass]->", ["obj", "nsubj:pass"]),
            ("-[^nsubj]->", ["obj", "nsubj:pass"]),
            ("-[1=nsubj]->", ["nsubj", "nsubj:pass"]),
            ("-[1=nsubj, !2]->", ["nsubj"]),
            ('-[re".*j"]->', ["obj", "nsubj"]),
        ]
    )
    return text, lambda node: node.get("label") in labels


def is_ancestor(nodes, ancestor, descendant):
    while (descendant := nodes[descendant].get("head")) is not None:
        if descendant == ancestor:
            return True
    return False


def make_clause(rng, names):
    """Return the text of a clause, and a predicate on a sentence and a binding of `names`."""
    left, right = rng.sample(names, 2) if len(names) > 1 and rng.random() < 0.95 else names[:1] * 2
    (arrow, has_label), limit = make_arrow(rng), rng.randint(-2, 2)
    texts, tests = zip(*(make_feature_test(rng) for _ in range(3)), strict=True)
    edge = (
        f"{left} {arrow} {right}",
        lambda nodes, i, j: nodes[j].get("head") == i and has_label(nodes[j]),
    )
    text, predicate = rng.choice(
        [
            *[edge] * 5,
            (f"{left} [{texts[0]}]", lambda nodes, i, j: tests[0](nodes[i])),
            (
                f"{left} [{texts[0]}, {texts[1]}]|[{texts[2]}]",
                lambda nodes, i, j: (
                    (tests[0](nodes[i]) and tests[1](nodes[i])) or tests[2](nodes[i])
                ),
            ),
            (f"* {arrow} {right}", lambda nodes, i, j: has_label(nodes[j])),
            (
                f"{left} {arrow} *",
                lambda nodes, i, j: any(
                    node.get("head") == i and has_label(node) for node in nodes
                ),
            ),
            (f"{left} ->> {right}", is_ancestor),
            (f"{left} < {right}", lambda nodes, i, j: i + 1 == j),
            (f"{left} << {right}", lambda nodes, i, j: i < j),
            (f"{left} > {right}", lambda nodes, i, j: i == j + 1),
            (f"{left} >> {right}", lambda nodes, i, j: i > j),
            (f"{left}.__id__ < {right}.__id__", lambda nodes, i, j: i < j),
            (f"delta({left},{right}) = {limit}", lambda nodes, i, j: j - i == limit),
            (f"delta({left},{right}) < {limit}", lambda nodes, i, j: j - i < limit),
            (f"length({left},{right}) > {limit}", lambda nodes, i, j: abs(j - i) > limit),
            (f"length({left},{right}) <= 2", lambda nodes, i, j: abs(j - i) <= 2),
            (
                f"{left}.form = {right}.lemma",
                lambda nodes, i, j: nodes[i]["form"] == nodes[j].get("lemma"),
            ),
            (
                f"{left}.Case <> {right}.Case",
                lambda nodes, i, j: {nodes[i].get("Case"), nodes[j].get("Case")} == {"Nom", "Acc"},
            ),
        ]
    )
    return text, lambda nodes, binding: predicate(nodes, binding[left], binding[right])


def make_item(rng, keyword, new_names, bound_names):
    """Return the text of an item, and a function that yields its extensions of a binding."""
    clauses = [make_clause(rng, bound_names + new_names) for _ in range(rng.randint(1, 3))]
    texts = [f"{name} []" for name in new_names] + [text for text, _ in clauses]
    rng.shuffle(texts)

    def iter_bindings(nodes, bound):
        for indices in itertools.product(range(len(nodes)), repeat=len(new_names)):
            binding = bound | dict(zip(new_names, indices, strict=True))
            injective = [index for name, index in binding.items() if not name.endswith("$")]
            is_injective = len(set(injective)) == len(injective)
            if is_injective and all(predicate(nodes, binding) for _, predicate in clauses):
                yield binding

    return f"{keyword} {{ {'; '.join(texts)} }}", iter_bindings


@pytest.mark.parametrize("block_size", [3, 1000])
def test_matches_equal_brute_force(block_size, monkeypatch):
    """With small blocks, the kernel is suspended and resumed within a sentence."""
    monkeypatch.setattr(matcher, "MAX_BLOCK_MATCHES", block_size)
    rng, nonempty_count = random.Random(block_size), 0
    sentences = [make_sentence(rng) for _ in range(12)]
    documents = list(pp.read_documents(io.StringIO("".join(map(format_sentence, sentences)))))
    for _ in range(300):
        names = rng.sample(["A", "B", "C", "D$"], rng.randint(1, 3))
        text, iter_bindings = make_item(rng, "pattern", names, [])
        filters = []
        for keyword in rng.choices(["with", "without"], k=rng.randint(0, 2)):
            new_names = rng.sample(["X", "Y", "Z$"], rng.randint(0, 2))
            filter_text, iter_extensions = make_item(rng, keyword, new_names, names)
            text = rng.choice([f"{text} {filter_text}", f"{filter_text} {text}"])
            filters.append((keyword == "with", iter_extensions))
        expected = Counter(
            (number, *(binding[name] for name in names))
            for number, nodes in enumerate(sentences, 1)
            for binding in iter_bindings(nodes, {})
            if all(any(extend(nodes, binding)) == is_positive for is_positive, extend in filters)
        )
        actual = Counter(
            (match.sentence.id, *(match[name].id if match[name] else 0 for name in names))
            for match in pp.search(text, documents)
        )
        assert actual == expected, text
        nonempty_count += bool(expected)
    assert nonempty_count > 100
