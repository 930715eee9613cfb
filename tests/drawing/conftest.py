import random

import pytest
from conllu import TokenList


@pytest.fixture
def make_sentence():
    """A factory for a sentence with the given `heads`. Each other field is a list too."""

    def build_sentence(heads, **fields):
        forms = [f"w{number}" for number in range(1, len(heads) + 1)]
        columns = {"form": forms, "deprel": ["dep"] * len(heads), "head": heads, **fields}
        rows = zip(*columns.values(), strict=True)
        return TokenList(
            [dict(zip(columns, row, strict=True), id=number) for number, row in enumerate(rows, 1)]
        )

    return build_sentence


@pytest.fixture
def random_heads():
    """The heads of random trees with many crossing arcs, some with several roots."""
    rng = random.Random(0)
    trees = []
    for _ in range(150):
        length = rng.randint(1, 16)
        order = rng.sample(range(1, length + 1), length)
        heads = {word: rng.choice([0, *order[:i] * 5]) for i, word in enumerate(order)}
        trees.append([heads[word] for word in sorted(heads)])
    return trees
