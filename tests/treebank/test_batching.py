import numpy as np
import pytest

from pluggable_parser.treebank.batching import plan_batches


@pytest.mark.parametrize("rng", [None, np.random.default_rng(0)])
def test_batches_partition_sentences_within_size_limits(rng):
    lengths = np.append(np.random.default_rng(1).integers(1, 40, 500), 2000).astype(np.int32)
    batches = plan_batches(lengths, 300, 32, rng)
    assert sorted(np.concatenate(batches)) == list(range(501))
    assert max(map(len, batches)) == 32
    assert [batch.tolist() for batch in batches if len(batch) * lengths[batch].max() > 300] == [
        [500]
    ]
