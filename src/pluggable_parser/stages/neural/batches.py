"""Convert a batch of sentences to tensors."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from pluggable_parser.core.arrays import Array
from pluggable_parser.stages.neural.lexicon import InputIds
from pluggable_parser.treebank.corpus import Treebank


class Batch(NamedTuple):
    """The input tensors of a batch.

    The `word` axis concatenates all sentences. On the padded `position` axis, 0 is the root.
    """

    lengths: Tensor  # [sentence]
    is_word: Tensor  # [sentence, position]: neither root nor padding
    words: Tensor  # [word, slot]
    tags: Tensor  # [word, slot]
    forms: Tensor  # [word]: row indices into `spellings`
    spellings: Tensor  # [distinct form, character]
    pretrained: Tensor  # [word, dimension]


class NetworkInputs(NamedTuple):
    """The network's input for a whole treebank."""

    treebank: Treebank
    ids: InputIds
    pretrained: Array  # [word, dimension]; dimension is 0 without vectors or an encoder

    def make_batch(self, sentence_indices: Array, device: torch.device) -> Batch:
        """Return the tensors of the sentences at `sentence_indices`, on `device`."""
        word_indices = self.treebank.get_word_indices(sentence_indices)
        lengths = self.treebank.lengths[sentence_indices].astype(np.int64)
        positions = np.arange(lengths.max() + 1)
        distinct_forms, forms = np.unique(self.ids.forms[word_indices], return_inverse=True)
        arrays = (
            lengths,
            (positions > 0) & (positions <= lengths[:, None]),
            self.ids.words[word_indices],
            self.ids.tags[word_indices],
            forms,
            self.ids.spellings[distinct_forms],
            self.pretrained[word_indices],
        )
        return Batch._make(torch.from_numpy(array).to(device) for array in arrays)
