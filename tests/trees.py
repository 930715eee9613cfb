"""Tree generators for tests, and reference implementations to check the kernels against."""

import io
import itertools
import random

from pluggable_parser.treebank.sources import read_treebank

TAGS = ["NOUN", "VERB", "DET", "ADP", "ADJ"]


def find_ancestors(heads, word):
    """Return the path from `word` up to, but excluding, the root; or None if it has a cycle."""
    ancestors = []
    while word != 0 and word not in ancestors:
        ancestors.append(word)
        word = heads[word - 1]
    return ancestors if word == 0 else None


def is_tree(heads, single_root=True):
    if not all(head is not None and 0 <= head <= len(heads) for head in heads):
        return False
    is_connected = all(find_ancestors(heads, word) for word in range(1, len(heads) + 1))
    return is_connected and (heads.count(0) == 1 or not single_root)


def is_crossing_arc(heads, dependent):
    head = heads[dependent - 1]
    spanned_words = range(min(head, dependent) + 1, max(head, dependent))
    return head != 0 and any(head not in find_ancestors(heads, word) for word in spanned_words)


def is_projective(heads):
    return not any(is_crossing_arc(heads, word) for word in range(1, len(heads) + 1))


def is_two_planar(heads):
    """Return whether the arcs can be split into two sets, neither of which has crossing arcs."""
    arcs = [sorted(arc) for arc in enumerate(heads, 1) if arc[1]]
    pairs = itertools.permutations(enumerate(arcs), 2)
    crossing_pairs = [(i, j) for (i, (a, b)), (j, (c, d)) in pairs if a < c < b < d]
    planes = itertools.product([0, 1], repeat=len(arcs))
    return any(all(plane[i] != plane[j] for i, j in crossing_pairs) for plane in planes)


def iter_all_trees(up_to, single_root=True):
    """Yield the heads of every tree with at most `up_to` words."""
    for length in range(1, up_to + 1):
        for heads in itertools.product(range(length + 1), repeat=length):
            if is_tree(list(heads), single_root):
                yield list(heads)


def make_random_tree(rng, length, roots=1):
    order = rng.sample(range(1, length + 1), length)
    heads = [0] * length
    for index in range(roots, length):
        heads[order[index] - 1] = order[rng.randrange(index)]
    return heads


def make_random_projective_tree(rng, length):
    heads = [0] * length

    def attach_span(low, high, head):
        while low <= high:
            end = rng.randint(low, high) if head else high
            subtree_root = rng.randint(low, end)
            heads[subtree_root - 1] = head
            attach_span(low, subtree_root - 1, subtree_root)
            attach_span(subtree_root + 1, end, subtree_root)
            low = end + 1

    attach_span(1, length, 0)
    return heads


def format_conll(trees, seed=0, labels=("a", "b:c", "d|e", "f%")):
    """Return CoNLL text for `trees` (lists of heads), with random words, tags and labels."""
    rng = random.Random(seed)
    return "".join(
        "".join(
            f"{word}\tw{rng.randrange(20)}\t_\t{rng.choice(TAGS)}\t_\t_\t{head}\t"
            f"{rng.choice(labels) if head else 'TOP'}\t_\t_\n"
            for word, head in enumerate(heads, 1)
        )
        + "\n"
        for heads in trees
    )


def make_treebank(trees, seed=0):
    return read_treebank(io.StringIO(format_conll(trees, seed)))


def split_by_sentence(treebank, values):
    return [list(values[start:stop]) for start, stop in itertools.pairwise(treebank.starts)]


def get_heads(sentence):
    return [word["head"] for word in sentence if isinstance(word["id"], int)]


def get_arcs(sentences):
    return [[(word["head"], word["deprel"]) for word in sentence] for sentence in sentences]


def parse_bytes(parser, content, **options):
    """Return the output of `parser.parse_file` for an input file with the bytes `content`."""
    output = io.BytesIO()
    parser.parse_file(io.BytesIO(content), output, **options)
    return output.getvalue()
