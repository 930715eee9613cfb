"""Group sentences of similar length into batches."""

import numpy as np

from pluggable_parser.core.arrays import Array, Ints


def plan_batches(
    lengths: Ints,
    max_words: int,
    max_sentences: int | None = None,
    rng: np.random.Generator | None = None,
) -> list[Array]:
    """Return the sentence indices of each batch. Every sentence is in exactly one batch.

    Padding counts towards `max_words`, and a longer sentence forms a batch of its own. `rng`
    shuffles the batches and the sentences of equal length.
    """
    jitter = 0 if rng is None else rng.random(len(lengths))
    remaining_indices = np.argsort(lengths + jitter, kind="stable")[::-1].copy()
    batches = []
    while len(remaining_indices):
        batch_size = max(
            1, min(max_words // int(lengths[remaining_indices[0]]), max_sentences or max_words)
        )
        batches.append(remaining_indices[:batch_size])
        remaining_indices = remaining_indices[batch_size:]
    return batches if rng is None else [batches[index] for index in rng.permutation(len(batches))]
